import subprocess
import sys

import pytest

import langgoap

CORE = """
    ActionQos ActionResult ActionSpec Catalog ConstraintBuilder ConstraintSpec CSPMetadata FIRE_ONCE
    GoalPolicy GoalSpec Maximize Minimize MultiGoal Objective Plan ScheduleEntry SoftGoal
    Poll RetryLater Step Subgoal condition current_run wait_for current_call
    BendableScore HardSoftScore SimpleScore
    DefinitionError GoapError InterpretationError NotPerformed PlanningLimitError
    CheckReport check
    Explanation explain pareto_plans plan
    AnytimePlanningStrategy AStarStrategy CSPRefinementStrategy MCTSStrategy PlanningStrategy
    RepairStrategy StrategyRouter TransitionModel UtilityStrategy
    GoapGraph GoapSubgraph add_goap_subgraph create_goap_agent goapify_tool
    AllOfPolicy FirstOfPolicy MaxActionsPolicy MaxCostPolicy MaxLLMCallsPolicy MaxTokensPolicy
    MaxWallClockPolicy TerminationPolicy Usage CostAccumulator DEFAULT_COST_PER_1K_TOKENS
    FunctionalSensor Sensor StoreExecutionHistory
    FunctionalStuckHandler MulticastStuckHandler StuckHandler StuckHandlerResult
    LoggingTracer MultiTracer NullTracer PlanningTracer
    render_ascii render_ascii_gantt render_dot render_mermaid render_mermaid_gantt visualize
    scaffold_deployment
    Budget Journal
"""
PLUGINS = {
    "langgoap_tools": [
        "GoalInterpreter",
        "GoapMiddleware",
        "LangSmithTracer",
        "choose",
        "create_goap_tool",
    ],
    "langgoap_deepagents": ["create_goap_subagent"],
}


def test_the_public_names_are_these_and_all_import():
    imported = {}
    exec("from langgoap import *", imported)
    assert imported.keys() - {"__builtins__"} == set(CORE.split())


@pytest.mark.parametrize("package", PLUGINS)
def test_a_plugins_names_import_from_core_too(package):
    for name in PLUGINS[package]:
        assert getattr(langgoap, name) is getattr(__import__(package), name)


def test_planning_a_small_task_loads_neither_langgraph_nor_or_tools():
    program = """
import sys
from langgoap import ActionSpec, GoalSpec, plan, render_ascii
render_ascii(plan({}, GoalSpec({"x": 1}), [ActionSpec("a", {}, {"x": 1})]))
print(sorted({"langgraph", "langchain_core", "ortools", "pydantic"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
