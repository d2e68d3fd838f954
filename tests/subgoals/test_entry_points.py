"""Subgoals through each strategy, through `explain`, and from JSON."""

import pytest

from langgoap import (
    ActionSpec,
    AnytimePlanningStrategy,
    AStarStrategy,
    ConstraintSpec,
    CSPRefinementStrategy,
    GoalSpec,
    MCTSStrategy,
    Minimize,
    RepairStrategy,
    StrategyRouter,
    Subgoal,
    UtilityStrategy,
    create_goap_tool,
    explain,
    pareto_plans,
    plan,
)
from langgoap_tools.served import serve
from langgoap_tools.testing import ScriptedGoalModel
from tests.subgoals.desk import Desk, reached

REFUNDED = {"refunded": True}
AS_JSON = {"name": "refunds", "conditions": REFUNDED, "for_each": {"order_id": [1, 2]}}
REFUNDS = GoalSpec(subgoals=[Subgoal(**AS_JSON)])


class Mine:
    def plan(self, start, goal, actions, *, blacklisted_actions=None, **_):
        return plan(start, goal, actions, blacklisted_actions)


@pytest.mark.parametrize(
    "strategy",
    [
        AStarStrategy,
        CSPRefinementStrategy,
        lambda: AnytimePlanningStrategy(5_000),
        RepairStrategy,
        StrategyRouter,
        MCTSStrategy,
        UtilityStrategy,
        Mine,
    ],
)
def test_every_strategy_plans_and_runs_a_list(strategy):
    desk = Desk("specs")
    assert len(strategy().plan({}, REFUNDS, desk.shop()).steps) == 5
    each = Subgoal("summaries", outputs=["summary"], for_each={"url": "hits[].url"}, optional=True)
    goal = GoalSpec(outputs=["report"], constraints=[ConstraintSpec("cost_usd", max=3)])
    result = desk.run([*desk.research("abc", down="a", price=1), each], goal, strategy=strategy())
    assert sum(map(bool, reached(result)["report"])) == 2


def test_a_plan_says_which_subgoal_each_step_is_for():
    steps = plan({}, {"subgoals": [AS_JSON]}, Desk().shop()).steps
    assert [(it.label, dict(it.arguments)) for it in steps[:3]] == [
        ("login", {}),
        ("check (refunds[0])", {"order_id": 1}),
        ("refund (refunds[0])", {"order_id": 1}),
    ]


def ways():
    return [
        ActionSpec(name, {}, REFUNDED, cost, inputs={"order_id": int}, resources={"usd": usd})
        for name, cost, usd in [("card", 1, 3), ("wire", 2, 1)]
    ]


def test_the_pareto_front_mixes_the_ways_of_items():
    goal = GoalSpec(subgoals=REFUNDS.subgoals, objectives={"cost": Minimize, "usd": Minimize})
    front = [it.metadata.csp.objective_values for it in pareto_plans({}, goal, ways())]
    assert [(it["cost"], it["usd"]) for it in front] == [(2, 6), (3, 4), (4, 2)]


def test_an_explanation_speaks_of_subgoals_and_steps():
    assert explain({}, REFUNDS, ways(), "card").reasons == (
        "The best plan is 'card (refunds[0])', then 'card (refunds[1])', at a cost of 2.",
        "'card' was picked because the subgoal 'refunds' needs 'refunded'.",
        "Without it, the best plan is 'wire (refunds[0])', then 'wire (refunds[1])', "
        "at a cost of 4.",
    )
    assert str(explain({}, REFUNDS, ways(), "wire")).endswith("at a cost of 3.")
    told = str(explain({}, REFUNDS, ways(), blacklisted_actions=["card", "wire"]))
    assert "The goal needs the subgoal 'refunds', which needs refunded (refunds[0]) = True" in told


def test_an_explanation_says_what_is_left_unmet_and_what_is_planned_later():
    subgoals = [
        Subgoal(**AS_JSON, optional=True),
        Subgoal("more", REFUNDED, for_each={"order_id": "ids"}),
    ]
    goal = GoalSpec(subgoals=subgoals, constraints=[ConstraintSpec("usd", max=1)])
    told = str(explain({}, goal, [*ways(), ActionSpec("list", outputs=["ids"])], "wire"))
    assert "It leaves item 1 of the optional 'refunds' unmet." in told
    assert "The steps of 'more' are planned once 'ids' is known." in told
    assert "<" not in told and "@" not in told


def test_a_served_graph_takes_subgoals(run):
    desk = Desk()
    answer = run(serve(desk.shop()), {"goal": {"subgoals": [AS_JSON]}})
    assert desk.called("refund") == [1, 2], answer


def test_the_planner_tool_takes_subgoals(run):
    desk = Desk()
    model = ScriptedGoalModel({"subgoals": [AS_JSON]})
    answer = run(create_goap_tool(desk.shop(), llm=model), {"request": "Refund orders 1 and 2."})
    assert desk.called("refund") == [1, 2], answer
