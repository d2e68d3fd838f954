"""Each word of a chain changes which plan is chosen, as its name says."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from langgoap import ActionSpec, ConstraintBuilder, DefinitionError, GoalSpec, GoapGraph, plan

EACH, WHOLE = ConstraintBuilder.for_each_action(), ConstraintBuilder.for_plan()
HOURS, QUALITY = WHOLE.sum_resource("gpu_hours"), WHOLE.sum_resource("quality")


def step(name, needs, gives, cost, site, **resources):
    needs = {needs: True} if needs else {}
    return ActionSpec(name, needs, {gives: True}, cost, resources=resources, metadata={"at": site})


ACTIONS = [
    step("prepare", None, "data", 1, "local", gpu_hours=50),
    step("train_spot", "data", "model", 1, "cloud", gpu_hours=10, quality=1),
    step("train_tuned", "data", "model", 4, "cloud", gpu_hours=4, quality=5),
    step("train_local", "data", "model", 9, "local", gpu_hours=30, quality=9),
]
CLOUD_HOURS = EACH.where(lambda action: action.metadata["at"] == "cloud").sum_resource("gpu_hours")


def goal_of(*chains):
    return GoalSpec.from_builder({"model": True}, ConstraintBuilder.build(*chains))


def trainer(*chains):
    found = plan({}, goal_of(*chains), ACTIONS)
    return found and found.action_names[-1].removeprefix("train_")


@pytest.mark.parametrize(("cap", "chosen"), [(10, "spot"), (4, "tuned"), (3, "local")])
def test_a_narrowed_cap_counts_only_the_matching_actions(cap, chosen):
    assert trainer(CLOUD_HOURS.bounded(max=cap).as_constraint("cloud")) == chosen
    assert trainer(HOURS.bounded(max=cap).as_constraint("all")) is None


def test_every_predicate_must_accept():
    spot_hours = CLOUD_HOURS.where(lambda action: action.cost < 2)
    assert trainer(spot_hours.bounded(max=0).as_constraint("spot")) == "tuned"


def test_both_bounds_hold():
    assert trainer(QUALITY.bounded(min=2).bounded(max=8).as_constraint("quality")) == "tuned"


@pytest.mark.parametrize(("weight", "chosen"), [(0, "spot"), (0.4, "spot"), (1, "tuned")])
def test_penalize_prices_each_unit_over_the_bound(weight, chosen):
    over = CLOUD_HOURS.bounded(max=3)
    assert trainer(over.penalize(weight).as_constraint("cloud")) == chosen
    assert trainer(over.penalize().weight(weight).as_constraint("cloud")) == chosen


def test_penalize_with_no_bound_prices_every_unit():
    found = plan({}, goal_of(CLOUD_HOURS.penalize(0.1).as_constraint("cloud")), ACTIONS)
    assert (found.total_cost, found.score.soft) == (2, -3)
    assert trainer(CLOUD_HOURS.penalize(2).as_constraint("cloud")) == "local"


@pytest.mark.parametrize(
    ("target", "weight", "chosen"),
    [(9, 0.5, "spot"), (9, 1, "tuned"), (9, 2, "local"), (5, 2, "tuned")],
)
def test_reward_pays_for_each_unit_up_to_the_target(target, weight, chosen):
    assert trainer(QUALITY.bounded(min=target).reward(weight).as_constraint("quality")) == chosen


def test_objectives_rank_by_weight_and_then_in_order():
    frugal, good = HOURS.minimize(), QUALITY.maximize()
    assert trainer(frugal.as_objective("hours"), good.as_objective("good")) == "tuned"
    assert trainer(good.as_objective("good"), frugal.as_objective("hours")) == "local"
    assert trainer(frugal.as_objective("hours"), good.weight(2).as_objective("good")) == "local"


def test_a_narrowed_objective_is_reported_by_name():
    found = plan({}, goal_of(CLOUD_HOURS.maximize().as_objective("rented")), ACTIONS)
    assert found.metadata.csp.objective_values == {"rented": 10}


def test_a_narrowed_cap_holds_through_a_failure_and_a_checkpoint(run):
    def preempted(state):
        raise RuntimeError("preempted")

    flaky = ActionSpec(
        "train_flaky",
        {"data": True},
        {"model": True},
        0,
        execute=preempted,
        resources={"gpu_hours": 6},
        metadata={"at": "cloud"},
    )
    graph = GoapGraph([*ACTIONS, flaky]).compile(InMemorySaver())
    goal = goal_of(CLOUD_HOURS.bounded(max=10).as_constraint("cloud"))
    result = run(graph, {"goal": goal}, {"configurable": {"thread_id": "1"}})
    assert result["status"] == "goal_achieved"
    assert result["plan"].action_names == ["train_tuned"]


@pytest.mark.parametrize(
    ("write", "advice"),
    [
        (lambda: WHOLE.where(bool), "for_each_action"),
        (lambda: EACH.where("cloud"), "function of an action"),
        (lambda: HOURS.sum_resource("quality"), "already has a resource"),
        (lambda: HOURS.bounded(), "min, max or both"),
        (lambda: HOURS.bounded(max=1).bounded(max=2), "already has that bound"),
        (lambda: HOURS.minimize().maximize(), r"already has minimize\(\)"),
        (lambda: HOURS.penalize(2).weight(3), "already has a weight"),
        (lambda: HOURS.penalize(-1), "zero or more"),
        (lambda: HOURS.bounded(max=-1).as_constraint("x"), "zero or more"),
        (lambda: HOURS.bounded(max=1).as_constraint(""), "non-empty"),
        (lambda: WHOLE.bounded(max=1).as_constraint("x"), "sum_resource"),
        (lambda: HOURS.as_constraint("x"), "asks for nothing"),
        (lambda: HOURS.bounded(max=1).weight(2).as_constraint("x"), "hard bound has no price"),
        (lambda: HOURS.reward().as_constraint("x"), "up to a target"),
        (lambda: HOURS.bounded(min=1, max=2).reward().as_constraint("x"), "up to a target"),
        (lambda: HOURS.minimize().as_constraint("x"), "as_objective"),
        (lambda: HOURS.penalize().as_objective("x"), "minimize"),
        (lambda: HOURS.bounded(max=1).minimize().as_objective("x"), "no bounds"),
        (lambda: goal_of(HOURS.bounded(max=1)), "as_constraint"),
        (lambda: goal_of(*[HOURS.minimize().as_objective("x")] * 2), "two objectives"),
        (lambda: trainer(WHOLE.sum_resource("gpu_hour").penalize().as_constraint("x")), "hours'"),
    ],
)
def test_a_chain_that_means_nothing_is_refused(write, advice):
    with pytest.raises(DefinitionError, match=advice):
        write()
