import random
import time
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import SecretStr

from langgoap import Budget, DefinitionError, Journal

DAY = timedelta(days=1)


def test_amounts_add_up_as_they_were_typed(journal):
    budget = Budget("usd", max=0.3)
    answers = [journal.reserve(f"a{n}", {"usd": 0.1}, [budget], {}) for n in range(4)]
    assert answers == [None, None, None, budget]
    assert journal.left(budget, {}) == 0


def test_what_is_left_can_always_be_reserved(journal):
    budget = Budget("usd", max=1e15)
    journal.reserve("dust", {"usd": 1e-20}, [budget], {})
    assert journal.reserve("all", {"usd": 1e15}, [budget], {}) == budget
    assert journal.reserve("rest", {"usd": journal.left(budget, {})}, [budget], {}) is None


def test_an_attempt_is_reserved_under_all_budgets_or_none(journal):
    dollars, mails = budgets = [Budget("usd", max=10), Budget("mails", max=1)]
    assert journal.reserve("a", {"usd": 3, "mails": 2}, budgets, {}) == mails
    assert (journal.left(dollars, {}), journal.left(mails, {})) == (10, 1)


def test_a_repeat_adds_nothing_and_a_dearer_attempt_adds_the_difference(journal):
    budget = Budget("usd", max=10, per=DAY)
    for _ in range(2):
        assert journal.reserve("a", {"usd": 6}, [budget], {}) is None
    for cost in (2, 7.5, 7.5):
        journal.charge("a", {"usd": cost}, [budget], {})
    assert journal.left(budget, {}) == 2.5
    journal.charge("a", {"usd": 12}, [budget], {})
    assert journal.left(budget, {}) == 0
    assert journal.left(Budget("usd", max=20, per=timedelta.max), {}) == 8
    assert journal.reserve("free", {"mails": 1}, [budget], {}) is None


def test_a_charge_leaves_the_window(journal):
    brief, daily = Budget("usd", max=5, per=timedelta(seconds=0.05)), Budget("usd", max=8, per=DAY)
    assert journal.reserve("a", {"usd": 5}, [brief, daily], {}) is None
    time.sleep(0.06)
    assert (journal.left(brief, {}), journal.left(daily, {})) == (5, 3)
    assert journal.reserve("b", {"usd": 5}, [brief, daily], {}) == daily


@pytest.mark.parametrize(
    "same", [(42, "42", 42.0, SecretStr("42")), (UUID(int=1), str(UUID(int=1))), ("\0é" * 9999,)]
)
def test_a_subject_has_one_budget_however_its_id_is_typed(journal, same):
    budget = Budget("usd", max=10, by="user")
    for n, user in enumerate(same):
        journal.reserve(f"a{n}", {"usd": 1}, [budget], {"user": user})
    assert journal.left(budget, {"user": same[0]}) == 10 - len(same)
    assert journal.left(budget, {"user": SecretStr("another")}) == 10


@pytest.mark.parametrize(
    ("state", "message"),
    [({"userid": 1}, "lacks. Did you mean 'userid'"), ({"user_id": {"id": 1}}, "not a dict")],
)
def test_no_subject_is_no_free_pass(journal, state, message):
    with pytest.raises(DefinitionError, match=message):
        journal.reserve("a", {"usd": 1}, [Budget("usd", max=5, by="user_id")], state)


@pytest.mark.parametrize(
    "fields",
    [{"max": -1}, {"per": 60}, {"per": timedelta(0)}, {"by": ["user"]}, {"key": "makespan"}],
)
def test_a_wrong_budget_is_refused(fields):
    with pytest.raises(DefinitionError, match=next(iter(fields.keys() - {"key"}), "makespan")):
        Budget(**{"key": "usd", "max": 1, **fields})


@pytest.mark.parametrize("seed", range(3))
def test_random_charges_agree_with_a_plain_sum(seed, tmp_path, monkeypatch):
    rng, journal, now, book = random.Random(seed), Journal(f"sqlite:///{tmp_path}/j.db"), 10**6, []
    monkeypatch.setattr(time, "time_ns", lambda: now * 10**9)
    budgets = [
        Budget("usd", max=3, per=timedelta(seconds=10), by="user"),
        Budget("usd", max=9, per=timedelta(seconds=60), by="user"),
        Budget("usd", max=7, per=timedelta(seconds=15)),
    ]

    def room(budget, user):
        counted = (it for it in book if it[0] > now - budget.per.seconds)
        return int(budget.max) - sum(
            cost for _, who, cost in counted if who == user or not budget.by
        )

    for n in range(150):
        now += rng.randint(1, 3)
        user, cost = rng.choice("abc"), Decimal(rng.randint(1, 200)) / 100
        passed = [it for it in budgets if cost > room(it, user)]
        refusal = journal.reserve(f"a{n}", {"usd": float(cost)}, budgets, {"user": user})
        assert refusal in (passed or [None])
        if not refusal:
            book.append((now, user, cost))
        for budget in budgets:
            assert journal.left(budget, {"user": user}) == float(room(budget, user))
    assert 30 < len(book) < 140
