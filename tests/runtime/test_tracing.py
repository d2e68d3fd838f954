import logging

import pytest

from langgoap import (
    ActionQos,
    FunctionalSensor,
    GoapGraph,
    LoggingTracer,
    MultiTracer,
    NullTracer,
    PlanningTracer,
)
from tests.runtime.kit import Calls, goal

HOOKS = [name for name in vars(PlanningTracer) if name.startswith("on_")]


def traced(run, tracer):
    calls = Calls()
    qos = ActionQos(max_attempts=2, backoff_initial_ms=0)
    actions = [calls.step("a", does=[OSError("down")], qos=qos), calls.step("b", cost=2)]
    graph = GoapGraph(actions, tracer=tracer, sensors=[FunctionalSensor("s", lambda state: None)])
    result = run(graph, goal(), {"notes": [], "api_key": "sk-1"})
    return result | {"plan": result["plan"].to_dict()}


def tracer_with(hook, prefix=""):
    def bind(name):
        async def awaited(self, *args):
            hook(name, *args)

        return awaited if prefix else lambda self, *args: hook(name, *args)

    return type("Tracer", (NullTracer,), {prefix + name: bind(name) for name in HOOKS})()


@pytest.mark.parametrize("prefix", ["", "a"])
def test_sync_and_async_hooks_get_the_same_events(run, prefix):
    seen = []
    traced(run, tracer_with(lambda name, *args: seen.append(name[3:]), prefix))
    assert [name for name in seen if name != "sensor_complete"] == [
        *("plan_start", "plan_complete", "action_start", "action_retry", "action_complete"),
        *("plan_start", "plan_complete", "replan", "action_start", "action_complete"),
        "goal_achieved",
    ]
    assert seen[0] == "sensor_complete"


@pytest.mark.parametrize("prefix", ["", "a"])
def test_c17_a_tracer_that_raises_and_meddles_changes_nothing(run, prefix, caplog):
    def meddle(name, *args):
        for state in (arg for arg in args if isinstance(arg, dict) and "notes" in arg):
            state["notes"].append(name)
            state.clear()
        raise RuntimeError(name)

    assert traced(run, tracer_with(meddle, prefix)) == traced(run, None)
    assert "RuntimeError: on_goal_achieved" in caplog.text


def test_a_tracer_defines_only_the_hooks_that_it_wants(run):
    class Failures(list):
        def on_plan_failed(self, reason, duration_ms):
            self.append(reason)

    failures = Failures()
    result = run(GoapGraph([], tracer=failures), goal())
    assert failures == [result["reason"]]


def test_a_multi_tracer_reaches_each_member_past_one_that_raises(run, caplog):
    tracer = MultiTracer([tracer_with(lambda *args: 1 / 0), NullTracer(), LoggingTracer()])
    with caplog.at_level(logging.INFO, "langgoap"):
        traced(run, tracer)
        tracer.on_strategy_chosen("Direct")
    for line in ("'a' failed: down", "Replanned", "Goal achieved", "Planning with Direct"):
        assert line in caplog.text
    assert "sk-1" not in caplog.text
