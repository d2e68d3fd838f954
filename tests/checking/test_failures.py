"""What `check` says of a step's failure is what a real run does when that step fails."""

import random
from dataclasses import replace

import pytest

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    MultiGoal,
    NotPerformed,
    SoftGoal,
    Subgoal,
    check,
    condition,
    goapify_tool,
)

CANCEL = ActionSpec("cancel")
TRIP = [
    ActionSpec("flight", {}, {"seat": True}, undo=CANCEL, inputs={"city": str}),
    ActionSpec("hotel", {"seat": True}, {"bed": True}, undo=CANCEL),
    ActionSpec("hostel", {"seat": True}, {"bed": True}, 3),
    ActionSpec("pay", {"bed": True}, {"paid": True}, qos=FIRE_ONCE),
    ActionSpec("email", {"paid": True}, {"told": True}),
]


def test_a_trip():
    assert str(check(TRIP, GoalSpec({"told": True}))).splitlines() == [
        "No mistakes",
        "",
        "Plan: 4 steps, cost 4, optimal",
        "If a step fails",
        "  flight: no fallback",
        "  hotel: falls back on hostel, cost 7",
        "  pay, if known not to have happened: no fallback; undoes hotel, flight",
        "  email: no fallback; leaves flight, hotel, pay standing",
    ]


def test_a_fallback_must_fit_what_the_failed_attempt_leaves_of_a_cap():
    def hotel_fails(cap):
        goal = GoalSpec({"told": True}, constraints=[ConstraintSpec("cost", max=cap)])
        return check(TRIP, goal).failures[1]

    assert hotel_fails(7).fallback == ["hostel"]
    assert (hotel_fails(6).fallback, hotel_fails(6).undone) == (None, ["flight"])


def test_a_fallback_that_lacks_an_input_is_none():
    actions = [TRIP[0], ActionSpec("train", {}, {"seat": True}, 2, inputs={"station": str})]
    goal = GoalSpec({"seat": True})
    assert check(actions, goal).failures[0].fallback == ["train"]
    assert check(actions, goal, {"city": "Oslo"}).failures[0].fallback is None


def random_task(rng):
    """Stages with rival providers. The costs are powers of two, so no two plans tie."""
    costs, actions = rng.sample([2**n for n in range(12)], 12), []
    for stage in range(4):
        for rival in range(rng.randint(1, 3)):
            needs = {f"f{n}": True for n in range(stage) if rng.random() < 0.5}
            options = rng.choice(
                [{}, {"read_only": True}, {"qos": FIRE_ONCE}, {"undo": CANCEL}, {"undo": CANCEL}]
            )
            takes = {"inputs": {"thing": int}} if rng.random() < 0.7 else {}
            name, gives = f"a{stage}{rival}", {f"f{stage}": True}
            actions.append(ActionSpec(name, needs, gives, costs.pop(), **options, **takes))
    caps = [ConstraintSpec("cost", max=rng.randint(1000, 6000))] * (rng.random() < 0.4)
    last, other = GoalSpec({"f3": True}, constraints=caps), GoalSpec({"f2": True})
    things = Subgoal("all", {"f3": True}, for_each={"thing": [1, 2]}, optional=rng.random() < 0.5)
    goals = [
        last,
        GoalSpec({"f3": True, "f2": True}, constraints=caps),
        replace(last, soft_goals=[SoftGoal({"f2": True}, weight=300.5)]),
        MultiGoal([other, last]),
        MultiGoal([other, last], "any"),
        GoalSpec(subgoals=[things]),
    ]
    actions = [replace(it, inputs={"thing": int}) if it.name[1] == "3" else it for it in actions]
    return actions, rng.choice(goals)


def run_failing(actions, goal, step):
    def body(name):
        def execute(state):
            if name == step.action.name and (step.item is None or state["thing"] == step.item + 1):
                raise NotPerformed("refused")

        return execute

    real = [replace(it, execute=body(it.name)) for it in actions]
    return GoapGraph(real, parallel=False).invoke(goal, {"thing": 0})


def names(labels):
    return [it.partition(" ")[0] for it in labels]


@pytest.mark.parametrize("seed", [*range(60), 151, 317, 557])  # the last three share a call
def test_each_failure_is_foretold_as_a_real_run_has_it(seed):
    actions, goal = random_task(random.Random(seed))
    report, costs = check(actions, goal, {"thing": 0}), {it.name: it.cost for it in actions}
    steps = {it.label: it for it in report.plan.steps} if report.plan else {}
    # Only a step that reuses another item's call has no failure of its own.
    assert set(names(it.step for it in report.failures)) == set(names(steps))
    for told in report.failures:
        run = run_failing(actions, goal, steps[told.step])
        assert (told.fallback is not None) == (run["status"] == "goal_achieved"), told
        assert names(told.undone) == run["undone"], told
        assert names(told.left_standing) == run["left_standing"], told
        if told.fallback is not None:
            made = [it.action_name for it in run["execution_history"] if it.attempts]
            assert told.total_cost == sum(costs.get(it, 0) for it in made), told


def fetch(url: str) -> str: ...
def mirror(url: str) -> str: ...
def search(question: str) -> list: ...
def digest(page: str) -> str: ...


@condition
def short(page):
    return len(page) < 100


WEB = [
    short,
    goapify_tool(search, result_key="hits", read_only=True),
    goapify_tool(fetch, result_key="page", read_only=True),
    goapify_tool(mirror, result_key="page", read_only=True, cost=2),
    goapify_tool(digest, preconditions={"short": True}, result_key="note", read_only=True),
]


def test_the_last_item_of_a_long_list_stands_for_all():
    urls = [f"u{n}" for n in range(200)]
    pages = Subgoal("pages", outputs=["note"], for_each={"url": urls}, optional=True)
    assert [str(it) for it in check(WEB, GoalSpec(subgoals=[pages])).failures] == [
        "fetch (pages[199]), like 199 before it: falls back on mirror (pages[199]), cost 402",
        "digest (pages[199]), like 199 before it: gives up pages[199], cost 400",
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"for_each": {"url": "hits[].url"}},
        {"for_each": {"hit": "hits"}, "bind": {"url": "hit.url"}, "when": "hit.good"},
        {"for_each": {"url": ["a", "b"]}, "when": "hits"},
        {"inputs": {"url": "a"}, "when": "hits"},
    ],
)
@pytest.mark.parametrize("is_offered", [False, True])
def test_a_list_that_arrives_in_the_run_is_checked_for_one_item(fields, is_offered):
    pages = Subgoal("pages", outputs=["note"], **fields)
    goal = GoalSpec(outputs=["pages"]) if is_offered else GoalSpec(subgoals=[pages])
    report = check([*WEB, *[pages] * is_offered], goal, {"question": "?"})
    fallbacks = {it.step: it.fallback for it in report.failures}
    assert report.ok and "one item stands for them" in str(report)
    assert fallbacks["fetch (pages)"] == ["mirror (pages)"] and fallbacks["search"] is None


def test_a_cost_function_never_sees_a_stand_in_for_data():
    rows = ActionSpec("load", outputs=["rows"])
    cost = lambda state: len(state.get("rows", [1, 2]))  # noqa: E731
    sort = ActionSpec("sort", {}, {"sorted": True}, cost, inputs={"rows": list})
    spare = replace(sort, name="spare", cost=lambda state: 1 + cost(state))
    assert check([rows, sort, spare], GoalSpec({"sorted": True})).failures[1].total_cost == 6
