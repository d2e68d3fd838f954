import random
from dataclasses import replace
from datetime import timedelta

import pytest

from benchmarks.jobshop import as_planning_task, by_hand, generate
from langgoap import (
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    Maximize,
    Minimize,
    MultiGoal,
    SoftGoal,
    explain,
    pareto_plans,
    plan,
)
from tests.scheduling.judge import check_schedule, least_makespan, step

WRITERS = [
    step("research", "", "brief", 2),
    step("slow", "brief", "draft", 10, cost=1),
    step("quick", "brief", "draft", 3, cost=5),
]


def within(seconds, facts="draft", **options):
    deadline = timedelta(seconds=seconds)
    return GoalSpec(dict.fromkeys(facts.split(), True), deadline=deadline, **options)


@pytest.mark.parametrize(("seconds", "writer"), [(12, "slow"), (11.9, "quick"), (5, "quick")])
def test_e6_a_deadline_picks_the_cheapest_tool_that_meets_it(seconds, writer):
    found = plan({}, within(seconds), WRITERS)
    assert found.action_names == ["research", writer]
    assert found.optimal


def test_an_impossible_deadline_is_explained_with_the_least_makespan():
    assert plan({}, within(4.25), WRITERS) is None
    reason = str(explain({}, within(4.25), WRITERS))
    assert "deadline" in reason
    assert " 5" in reason


def test_the_least_makespan_in_an_explanation_counts_capacities():
    actions = [step(it, "", it, 21, uses={"gpu": 1}) for it in "abc"]
    assert "42" in str(explain({}, within(30, "a b c", capacities={"gpu": 2}), actions))


def test_a_soft_deadline_is_missed_when_that_is_cheaper():
    def writer(weight):
        late = ConstraintSpec("makespan", max=5.5, level="soft", weight=weight)
        return plan({}, GoalSpec({"draft": True}, constraints=[late]), WRITERS).action_names[1]

    assert (writer(0.6), writer(0.62)) == ("slow", "quick")


def test_the_front_of_time_and_cost():
    goal = GoalSpec({"draft": True}, objectives={"makespan": Minimize, "cost": Minimize})
    front = {
        tuple(it.metadata.csp.objective_values.values()) for it in pareto_plans({}, goal, WRITERS)
    }
    assert front == {(5, 6), (12, 2)}


def test_steps_that_conflict_are_put_in_the_quicker_order():
    actions = [
        step("a", "", "x", 5, outputs=["log"]),
        step("b", "", "y", 1, outputs=["log"]),
        step("c", "y", "z", 5),
    ]
    assert plan({}, within(6, "x z"), actions).action_names[0] == "b"


def test_steps_that_take_no_time_cannot_support_each_other():
    actions = [step("a", "y", "x"), step("b", "x", "y"), step("seed", "", "x", 9)]
    assert plan({}, within(1, "y"), actions) is None


@pytest.mark.parametrize("size", [(5, 5, 1), (6, 4, 3)])
def test_a_job_shop_is_as_short_as_under_a_hand_written_model(size):
    jobs = generate(*size)["jobs"]
    goal, actions = as_planning_task(jobs)
    found = plan({}, goal, actions)
    check_schedule(found.actions, found.schedule, {})
    assert (found.metadata.csp.makespan.total_seconds(), found.optimal) == by_hand(jobs)
    assert len(found.actions) == sum(map(len, jobs))
    random.Random(0).shuffle(actions)
    assert plan({}, goal, actions) == found


def test_a_job_shop_whose_stages_replace_each_other():
    jobs = generate(6, 4, 2)["jobs"]
    actions = [
        ActionSpec(
            f"{j} {stage} {way['machine']}",
            {f"job{j}": stage},
            {f"job{j}": stage + 1},
            duration=timedelta(seconds=way["duration"]),
            uses={str(way["machine"]): 1},
        )
        for j, job in enumerate(jobs)
        for stage, ways in enumerate(job)
        for way in ways
    ]
    start = {f"job{j}": 0 for j in range(6)}
    found = plan(
        start, GoalSpec(dict.fromkeys(start, 4), objectives={"makespan": Minimize}), actions
    )
    assert (found.metadata.csp.makespan.total_seconds(), found.optimal) == by_hand(jobs)


@pytest.mark.parametrize("engine", [None, "cpsat"])
def test_an_action_runs_twice_if_that_is_quicker(engine):
    actions = [
        step("mine", "", "gold", 1),
        step("inherit", "", "gold", 9),
        ActionSpec("buy", {"gold": True}, {"gold": False, "item": True}),
    ]
    goal = GoalSpec({"gold": True, "item": True}, objectives={"makespan": Minimize})
    assert plan({}, goal, actions, engine=engine).action_names == ["mine", "buy", "mine"]


@pytest.mark.parametrize("engine", [None, "cpsat"])
def test_a_deadline_with_a_maximised_sum_adds_no_padding(engine):
    actions = [replace(it, resources={"quality": it.duration.seconds}) for it in WRITERS]
    for seconds, writer in [(100, "slow"), (6, "quick")]:
        goal = within(seconds, objectives={"quality": Maximize})
        assert plan({}, goal, actions, engine=engine).action_names == ["research", writer]


def test_a_deadline_bounds_a_whole_series():
    series = MultiGoal([GoalSpec({"draft": True}), within(9, "mail")])
    found = plan({}, series, [*WRITERS, step("send", "draft", "mail", 4)])
    assert found.action_names == ["research", "quick", "send"]


def test_many_calls_under_a_rate_limit_pay_only_for_the_speed_that_they_need():
    actions = [
        step(f"{kind}{i}", "", f"page{i}", seconds, cost=cost, uses={"api": 1})
        for i in range(40)
        for kind, seconds, cost in [("batch", 2, 1), ("rush", 1, 3)]
    ]
    goal = within(15, " ".join(f"page{i}" for i in range(40)), capacities={"api": 4})
    found = plan({}, goal, actions)
    assert (found.total_cost, found.optimal) == (20 * 1 + 20 * 3, True)
    check_schedule(found.actions, found.schedule, goal.capacities)


def random_task(rng, undoing):
    def facts(*sizes):
        keys = rng.sample("abcd", rng.choice(sizes))
        return {key: not undoing or rng.random() < 0.7 for key in keys}

    actions = [
        ActionSpec(
            f"s{i}",
            facts(0, 0, 1, 1, 2),
            facts(1, 1, 2),
            rng.randint(0, 3),
            duration=timedelta(seconds=rng.randint(0, 4)),
            uses={"gpu": rng.randint(0, 2)},
            resources={"usd": rng.randint(0, 3)},
            outputs=["log"] * (rng.random() < 0.2),
            optional_inputs={"log": str} if rng.random() < 0.2 else {},
            can_rerun=not undoing or rng.random() < 0.5,
        )
        for i in range(6)
    ]
    bounds = [
        ConstraintSpec("usd", max=rng.randint(2, 7)),
        ConstraintSpec("makespan", max=rng.randint(1, 5), level="soft", weight=0.5),
    ]
    order = rng.choice([["makespan"], ["makespan", "usd"], ["usd", "makespan"], [], []])
    goal = GoalSpec(
        facts(2, 3),
        constraints=[it for it in bounds if rng.random() < 0.3],
        objectives=dict.fromkeys(order, Minimize),
        soft_goals=[SoftGoal(facts(1, 2), 2)] * (rng.random() < 0.3),
        deadline=timedelta(seconds=rng.randint(2, 8)) if not order or rng.random() < 0.3 else None,
        capacities={"gpu": rng.randint(2, 3)},
    )
    return facts(0, 0, 1), goal, actions


def final_state(state, steps):
    for i, action in enumerate(steps):
        if not action.preconditions.items() <= state.items():
            return None
        if not action.can_rerun and action in steps[:i]:
            return None
        state = {**state, **action.effects}
    return state


def rank(start, goal, steps):
    """Less is better; `None` if the steps are no plan."""
    state = final_state(start, steps)
    if state is None or not goal.is_met(state):
        return None
    used = {
        "makespan": least_makespan(steps, goal.capacities),
        "usd": sum(it.resources["usd"] for it in steps),
    }
    excess = [(it, max(0, used[it.key] - it.max)) for it in goal.bounds]
    if any(over and it.hard for it, over in excess):
        return None
    missed = [it.weight for it in goal.soft_goals if not it.conditions.items() <= state.items()]
    penalty = sum([it.cost for it in steps] + [it.weight * over for it, over in excess] + missed)
    return *map(used.get, goal.objectives), penalty


def sequences(state, actions, longest):
    yield []
    for action in actions if longest else ():
        after = final_state(state, [action])
        if after not in (None, state):
            yield from ([action, *rest] for rest in sequences(after, actions, longest - 1))


@pytest.mark.parametrize("engine", [None, "cpsat"])
@pytest.mark.parametrize("undoing", [False, True])
def test_no_sequence_of_actions_beats_the_plan(undoing, engine):
    for seed in range(200):
        start, goal, actions = random_task(random.Random(seed), undoing)
        ranks = [it for steps in sequences(start, actions, 4) if (it := rank(start, goal, steps))]
        found = plan(start, goal, actions, engine=engine)
        if found is None:
            assert not ranks, seed
            continue
        steps = found.actions
        ours = rank(start, goal, steps)
        assert found.optimal and ours and all(ours <= it for it in ranks), seed
        if steps:
            check_schedule(steps, found.schedule, goal.capacities)
            makespan = found.metadata.csp.makespan.total_seconds()
            assert makespan == least_makespan(steps, goal.capacities), seed
        for i in range(len(steps)):
            without = rank(start, goal, steps[:i] + steps[i + 1 :])
            assert without is None or without > ours, f"{seed}: step {i} is padding"
