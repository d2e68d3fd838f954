"""A conversation's pages lead to the decisions that a search of all its records would."""

import json
import random
from itertools import product

import pytest

from langgoap.rules.memory import Memory, Page, subject_of
from langgoap.rules.provenance import Origin
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.subjects import disagreement

KEYS, ACTIONS, VALUES = ["clean", "paid"], ["check", "pay", "wire"], "123"
SUBJECTS = [
    {name: it for name, it in zip(["order_id", "amount"], values, strict=True) if it}
    for values in product([None, *VALUES], repeat=2)
]
CALLS = {f"{action} {subject}": (action, subject) for action in ACTIONS for subject in SUBJECTS}
SETBACKS = [Phase.FAILED, Phase.DENIED, Phase.UNREADABLE]


def any_record(rng, position):
    action, subject = CALLS[call := rng.choice([*CALLS])]
    phase = rng.choice([Phase.DONE] * 8 + [Phase.OPEN, Phase.UNKNOWN, *SETBACKS])
    record = StepRecord(f"{call}#{position}", action, phase=phase, position=position, call=call)
    record.arguments, record.attempts, record.once = subject, rng.randint(1, 3), action == "wire"
    record.ruled_out = "no" if phase in SETBACKS else None
    if phase is not Phase.DENIED:
        record.charges = {"usd": rng.choice([0.1, 0.2])}
    if phase in (Phase.DONE, Phase.UNREADABLE):
        keys = rng.sample(KEYS, rng.randint(0, 2))
        record.outputs = {key: position for key in keys if phase is Phase.DONE}
        record.origin = Origin(record.id, results=keys, cautious=keys[: rng.randint(0, 2)])
        record.origin.warnings = [it for it in record.origin.cautious if rng.random() < 0.3]
        record.origin.narrowed = {it: ["order_id"] for it in keys if rng.random() < 0.3}
    return record


def searched(records, key, subject):
    """The latest result that agrees, unless it is a second opinion on a warning."""
    by_names = {}
    for it in records:
        about = subject_of(it, key)
        if it.origin and key in it.origin.results and not disagreement(about, subject):
            by_names[frozenset(about)] = it
    found = sorted(by_names.values(), key=lambda it: -it.position)
    if found and (key in found[0].origin.cautious or key not in found[0].outputs):
        about = subject_of(found[0], key)
        warned = (it for it in found if key in it.origin.warnings and key in it.outputs)
        found[:0] = [it for it in warned if not disagreement(subject_of(it, key), about)]
    return (subject_of(found[0], key), found[0].outputs.get(key)) if found else None


def check(memory, records, since):
    for key, subject in product(KEYS, SUBJECTS):
        result = memory.result(key, subject)
        assert (result and (result.subject, result.value)) == searched(records, key, subject)

    last = {(it.call, it.phase is Phase.DENIED): it for it in records}
    for (call, is_denial), record in last.items():
        if is_denial:
            continue
        if record.phase is not Phase.DONE:
            found = memory.last(call)
            assert (found.phase, found.id) == (record.phase, record.id)
            assert found.attempts == record.attempts
        elif record.once or memory.last(call):
            assert memory.last(call).phase is Phase.DONE
    assert {it.id for it in memory.setbacks(since)} == {
        it.id
        for it in last.values()
        if it.phase is Phase.UNKNOWN or (it.ruled_out and it.position >= since)
    }

    def usd(records, action=None):
        return round(
            sum(it.charges.get("usd", 0) for it in records if action in (None, it.action)), 6
        )

    assert usd(memory.spent()) == usd(records)
    for action in ACTIONS:
        assert usd(memory.spent(by_action=True), action) == usd(records, action)
        phases = {it.phase for it in records if it.action == action}
        assert memory.use(action).has_happened == bool(phases & {Phase.DONE, Phase.UNREADABLE})


@pytest.mark.parametrize("seed", range(20))
def test_stored_pages_lead_to_the_decisions_of_the_whole_past(seed):
    rng, records, pages, since = random.Random(seed), [], [], 0
    for start in range(1, 150, 10):
        since = rng.choice([since, since, start + rng.randrange(10)])
        records += (new := [any_record(rng, it) for it in range(start, start + 10)])
        check(memory := Memory(*pages, Page(start - 1)).plus(*new), records, since)
        page = memory.pages[-1]
        while pages and rng.random() < 0.5:
            page = pages.pop() | page
        pages.append(Page.load(json.loads(json.dumps(page.compacted(since).dump()))))
        check(Memory(*pages), records, since)
