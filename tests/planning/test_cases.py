"""What the planner promises, case by case."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import tasks
from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    BendableScore,
    Catalog,
    ConstraintSpec,
    DefinitionError,
    GoalSpec,
    HardSoftScore,
    Maximize,
    Minimize,
    MultiGoal,
    PlanningLimitError,
    SimpleScore,
    SoftGoal,
    explain,
    pareto_plans,
    plan,
)
from langgoap.planning import build_plan, find_flaw
from tests.planning.shorthand import act, goal, run_python


def test_b1_two_cheap_steps_beat_one_dear_one():
    actions = [act("both: -> x y", 0.9), act("one: -> x", 0.1), act("two: -> y", 0.1)]
    found = plan({}, goal("x y"), actions)
    assert (found.total_cost, found.lower_bound, found.optimal) == (0.2, 0.2, True)
    assert found.score == SimpleScore(-0.2)


def test_b2_a_shared_step_is_counted_once():
    actions = [act(f"make_{it}: -> {it}") for it in "xyz"]
    actions += [act("prep: -> prepared"), act("all: prepared -> x y z")]
    assert plan({}, goal("x y z"), actions).action_names == ["prep", "all"]


def test_b3_sums_are_exact_in_decimals():
    actions = [act("a: -> x", usd=0.1), act("b: x -> y", usd=0.2)]
    assert plan({}, goal("y", usd=0.3), actions).metadata.csp.resource_usage == {"usd": 0.3}
    assert plan({}, goal("y", usd=0.2999999999), actions) is None


WRITERS = [act("cheap: -> x", 1, usd=5, latency=9), act("dear: -> x", 4, usd=2, latency=1)]


def test_b4_a_dearer_plan_within_the_cap():
    found = plan({}, goal("x", usd=3), WRITERS)
    assert (found.action_names, found.optimal) == (["dear"], True)
    assert (found.score, found.metadata.csp.status) == (HardSoftScore(0, -4), "optimal")


def test_b5_no_plan_within_the_cap():
    assert plan({}, goal("x", usd=1), WRITERS) is None
    assert "the least that would do is 2." in str(explain({}, goal("x", usd=1), WRITERS))


def test_b6_a_misspelt_cap():
    with pytest.raises(DefinitionError, match="Did you mean 'cost_usd'"):
        plan({}, goal("x", cost_uds=1), [act("a: -> x", cost_usd=1)])


@pytest.mark.parametrize(
    "bounds",
    [
        [ConstraintSpec("usd", min=2, max=4)],
        [ConstraintSpec("usd", max=4), ConstraintSpec("usd", min=2), ConstraintSpec("usd", max=9)],
    ],
)
def test_b7_all_the_bounds_on_a_key_hold(bounds):
    actions = [act("low: -> x", 1, usd=1), act("high: -> x", 2, usd=5), act("mid: -> x", 3, usd=3)]
    assert plan({}, GoalSpec({"x": True}, constraints=bounds), actions).action_names == ["mid"]


def test_b8_an_objective_outranks_cost():
    found = plan({}, GoalSpec({"x": True}, objectives={"latency": Minimize}), WRITERS)
    assert found.action_names == ["dear"]
    assert found.score == BendableScore([0], [-1, -4])
    assert found.metadata.csp.objective_values == {"latency": 1}


@pytest.mark.parametrize("engine", [None, "search", "cpsat"])
def test_b9_a_maximised_sum_is_not_padded(engine):
    actions = [
        act("draft: -> draft", quality=1),
        act("good_draft: -> draft", 5, quality=4),
        act("polish: draft -> polished", quality=9),
        act("redraft: draft -> draft", quality=9),
        act("publish: draft -> url", quality=1),
    ]
    wanted = GoalSpec({"url": True}, objectives={"quality": Maximize})
    assert plan({}, wanted, actions, engine=engine).action_names == ["good_draft", "publish"]
    floor = GoalSpec({"url": True}, constraints=[ConstraintSpec("quality", min=6)])
    assert plan({}, floor, actions, engine=engine) is None


@pytest.mark.parametrize("once", [{"can_rerun": False}, {"qos": FIRE_ONCE}])
def test_b10_a_step_is_repeated_only_if_it_may_be(once):
    mine, buy = act("mine: -> gold"), act("buy: gold -> item !gold")
    assert plan({}, goal("item gold"), [mine, buy]).action_names == ["mine", "buy", "mine"]
    actions = [replace(mine, **once), buy]
    assert plan({}, goal("item gold"), actions) is None
    assert "'mine' may run only once" in str(explain({}, goal("item gold"), actions))


def test_b11_the_same_plan_under_any_hash_seed_and_order():
    script = """
import os, random
from benchmarks.tasks import arguments, capped, mesh, migration
from langgoap import plan
for task in (mesh(30), mesh(200), capped(20), migration(4)):
    for entry in task["actions"]:
        entry["cost"] = 1
    random.Random(os.environ["PYTHONHASHSEED"]).shuffle(task["actions"])
    print(plan(*arguments(task)))
"""
    outputs = {run_python(script, PYTHONHASHSEED=seed) for seed in "123"}
    assert len(outputs) == 1 and outputs.pop().count("optimal=True") == 4


def test_b12_free_steps_that_undo_each_other():
    actions = [act("on: -> lit", 0), act("off: lit -> !lit", 0), act("idle: -> idle", 0)]
    actions.append(act("read: lit -> read", 0))
    assert plan({}, goal("read !lit"), actions).action_names == ["on", "read", "off"]


def test_b13_a_fact_that_nothing_sets():
    actions = [act(f"other_{i}: -> other_{i}") for i in range(1000)]
    actions += [act("ship: packed -> shipped"), act("pack: in_stock -> packed")]
    actions.append(act("count: -> in_stok"))
    assert plan({}, goal("shipped"), actions) is None
    assert str(explain({}, goal("shipped"), actions)) == (
        "There is no plan. The goal needs shipped = True from 'ship', which needs packed = True "
        "from 'pack', which needs in_stock = True, but it is not in the state, and no action "
        "sets it. Did you mean 'in_stok'?"
    )


COUNT = ActionSpec("count", effects=lambda state: {"n": state["n"] + 1}, effect_keys=["n"])


def test_b14_counting_for_ever():
    assert len(plan({"n": 0}, GoalSpec({"n": 40}), [COUNT]).actions) == 40
    with pytest.raises(PlanningLimitError, match="limit"):
        plan({"n": 0}, GoalSpec({"n": -1}), [COUNT])


def test_b15_a_goal_that_holds():
    found = plan({"x": True}, goal("x"), WRITERS)
    assert (found.action_names, found.total_cost, found.optimal) == ([], 0, True)


def test_a_missing_key_is_not_false():
    assert plan({}, goal("paid"), [act("pay: !fraud -> paid")]) is None


def test_blacklists():
    assert plan({}, goal("x"), WRITERS, ["cheap", "gone"]).action_names == ["dear"]
    with pytest.raises(DefinitionError, match="must be a list"):
        plan({}, goal("x"), WRITERS, "cheap")


def test_a_json_goal_and_its_inputs():
    actions = [
        ActionSpec("fetch", outputs=["page"]),
        ActionSpec("sum", inputs={"page": str}, outputs=["gist"]),
    ]
    assert plan({}, {"outputs": ["gist"]}, actions).action_names == ["fetch", "sum"]
    assert plan({}, {"outputs": ["gist"], "inputs": {"page": "."}}, actions).action_names == ["sum"]


def test_data_is_never_copied_or_hashed():
    class Untouchable:
        def _refuse(self, *args):
            raise AssertionError("The planner touched a data value.")

        __hash__ = __eq__ = __copy__ = __deepcopy__ = __repr__ = _refuse

    start = {"client": Untouchable(), "x": np.zeros(3), "n": [1, 2]}
    actions = [act("a: -> x"), act("b: x -> y", lambda state: len(state["n"]))]
    assert plan(start, goal("y"), actions).total_cost == 3
    assert "no action sets" in str(explain(start, goal("y"), actions[1:]))


def test_a_callable_makes_what_it_reads_relevant():
    actions = [act(f"other_{i}: -> other_{i}") for i in range(500)]
    actions += [act("coupon: -> off"), act("buy: -> item", lambda s: 2 if s.get("off") else 9)]
    found = plan({}, goal("item"), actions)
    assert (found.action_names, found.total_cost, found.optimal) == (["coupon", "buy"], 3, True)


def test_a_callable_may_read_the_whole_state():
    actions = [act("tidy: -> !mess"), act("ship: -> sent", lambda s: 9 * sum(dict(s).values()))]
    assert plan({"mess": True}, goal("sent"), actions).action_names == ["tidy", "ship"]


def test_a_callable_cannot_change_the_state():
    def meddle(state):
        state["x"] = True

    start = {}
    with pytest.raises(DefinitionError, match="'a': its cost or effects raised TypeError"):
        plan(start, goal("x"), [act("a: -> x", meddle)])
    assert start == {}


@pytest.mark.parametrize(("weight", "names"), [(2, ["a"]), (4, ["a", "gift"])])
def test_a_soft_goal_is_met_if_it_is_worth_it(weight, names):
    wanted = GoalSpec({"x": True}, soft_goals=[SoftGoal({"wrapped": True}, weight)])
    assert plan({}, wanted, [act("a: -> x"), act("gift: x -> wrapped", 3)]).action_names == names


def test_the_front():
    actions = [
        *WRITERS,
        act("beaten: -> x", 0, usd=5, latency=10),
        act("mid: -> x", usd=3, latency=2),
    ]
    wanted = GoalSpec({"x": True}, objectives={"cost": Minimize, "latency": Minimize})
    assert [it.action_names for it in pareto_plans({}, wanted, actions)] == [
        ["beaten"],
        ["mid"],
        ["dear"],
    ]


DOOR = [act("open: -> ajar"), act("close: ajar -> !ajar"), act("lock: !ajar -> locked")]


@pytest.mark.parametrize(
    ("parts", "names"),
    [
        (["ajar", "!ajar"], ["open", "close"]),
        (["ajar", "!ajar", "ajar"], ["open", "close", "open"]),
        (["ajar", "locked"], ["open", "close", "lock"]),
        (["locked", "ajar"], ["lock", "open"]),
    ],
)
def test_a_series_is_reached_in_order(parts, names):
    found = plan({"ajar": False}, MultiGoal(list(map(goal, parts))), DOOR)
    assert found.action_names == names
    assert found.dependencies == ((), *((i,) for i in range(len(names) - 1)))


def test_a_later_goal_comes_early_only_if_an_earlier_one_needs_it():
    test, deploy = act("test: -> tested"), act("deploy: -> live")
    series = MultiGoal([goal("tested"), goal("live")])
    assert plan({}, series, [deploy, test]).dependencies == ((), (0,))
    assert "before goal 1" in find_flaw({}, series, Catalog([test, deploy]), [deploy, test])
    assert plan({}, series, [deploy, act("test: live -> tested")]).action_names == [
        "deploy",
        "test",
    ]


def test_a_cap_of_one_part_bounds_the_whole_series():
    series = MultiGoal([goal("x"), goal("y", usd=4)])
    assert plan({}, series, [*WRITERS, act("b: -> y", usd=1)]).action_names == ["dear", "b"]


def test_any_takes_the_best_part_under_its_own_caps():
    actions = [*WRITERS, act("b: -> y", 3, usd=9)]
    either = MultiGoal([goal("x", usd=3), goal("y"), goal("nowhere")], mode="any")
    assert plan({}, either, actions).action_names == ["b"]
    assert plan({}, either, actions, ["b"]).action_names == ["dear"]
    assert plan({}, either, actions, ["b", "dear"]) is None


def test_find_flaw_names_each_kind_of_flaw():
    a, b = act("a: -> x", usd=1, can_rerun=False), act("b: x -> y", usd=1)
    source, sink = ActionSpec("source", outputs=["doc"]), ActionSpec("sink", inputs={"doc": str})
    catalog = Catalog([a, b, source, sink])

    def flaw(steps, barred=(), **caps):
        return find_flaw({}, goal("y", **caps), catalog, steps, barred)

    assert flaw([a, b]) is None
    assert "not one of the actions" in flaw([a, replace(b, cost=0)])
    assert "blacklisted" in flaw([a, b], ["b"])
    assert "'b' needs x = True" in flaw([b, a])
    assert "the input 'doc'" in flaw([sink, source, a, b])
    assert "only once" in flaw([a, a, b])
    assert "usd (at most 1.5)" in flaw([a, b], usd=1.5)
    assert "do not reach the goal" in flaw([a])
    assert "10,000 steps" in flaw([a] + [b] * 10_000)
    assert not build_plan({}, goal("y", usd=1.5), catalog, [a, b]).score.is_feasible()


def chain(length):
    return [act(f"step_{i}: s{i} -> s{i + 1}") for i in range(length)]


def test_the_longest_plan_and_one_step_more():
    catalog = Catalog(chain(10_001))
    assert plan({"s1": True}, goal("s10001"), catalog).optimal
    with pytest.raises(PlanningLimitError, match="10,000 steps"):
        plan({"s0": True}, goal("s10001"), catalog)


def test_a_long_plan_with_a_lock_in_it():
    actions = [
        *chain(2_000),
        act("lock: -> held"),
        act("free: -> !held"),
        act("use: held s2000 -> z"),
    ]
    found = plan({"s0": True, "held": False}, goal("z !held"), actions)
    assert (found.total_cost, found.optimal) == (2_003, True)


def test_at_the_work_limit_the_best_plan_so_far_comes_back(monkeypatch):
    task = tasks.mesh(1_500)
    best = plan(*tasks.arguments(task))
    monkeypatch.setattr("langgoap.planning.effort.WORK_LIMIT", 30_000)
    found = plan(*tasks.arguments(task))
    assert not found.optimal and tasks.checked_cost(task, found.action_names) == found.total_cost
    assert 0 < found.lower_bound <= best.total_cost <= found.total_cost


def test_more_work_is_never_worse_under_a_cap(monkeypatch):
    task, costs = tasks.capped(40), []
    task["caps"].pop("tokens")
    for limit in (10_000, 40_000, 160_000):
        monkeypatch.setattr("langgoap.planning.effort.WORK_LIMIT", limit)
        found = plan(*tasks.arguments(task), engine="search")
        costs.append(tasks.checked_cost(task, found.action_names))
    assert costs[0] >= costs[1] >= costs[2] < costs[0]


def test_a_replan_reads_no_bystander():
    reads = []

    class Spy(ActionSpec):
        def __getattribute__(self, name):
            reads.append(name)
            return super().__getattribute__(name)

    catalog = Catalog([*WRITERS, Spy("bystander", effects={"other": True})])
    plan({}, goal("x", usd=9), catalog)
    reads.clear()
    assert plan({}, goal("x", usd=9), catalog, ["cheap"]).action_names == ["dear"]
    assert reads == []


def test_threads_share_a_catalog():
    start, wanted, actions = tasks.arguments(tasks.migration(4))
    catalog = Catalog(actions)
    with ThreadPoolExecutor(4) as pool:
        plans = list(pool.map(lambda _: plan(start, wanted, catalog), range(8)))
    assert plans == [plan(start, wanted, actions)] * 8


def test_small_tasks_load_neither_or_tools_nor_langgraph():
    script = """
import sys
from benchmarks.tasks import arguments, capped, chain, mesh, migration, report
from langgoap import plan
for task in (chain(3, 3), capped(3), report(5), mesh(15), migration(2)):
    assert plan(*arguments(task)).optimal
print([name for name in ("ortools", "langgraph", "numpy") if name in sys.modules])
"""
    assert run_python(script) == "[]\n"
