import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.types import interrupt

from langgoap import (
    ActionQos,
    AllOfPolicy,
    ConstraintSpec,
    CostAccumulator,
    DefinitionError,
    FirstOfPolicy,
    GoapGraph,
    MaxActionsPolicy,
    MaxCostPolicy,
    MaxLLMCallsPolicy,
    MaxTokensPolicy,
    MaxWallClockPolicy,
    TerminationPolicy,
)
from tests.runtime.kit import Thread, goal, outcomes, question

DOWN = [OSError("down")]
PRICES = {"house": {"input": 0.1, "output": 0.3}}


def ask(name="house"):
    """An action's body that makes one scripted model call: 2,000 tokens, $0.40 at PRICES."""

    def does(state):
        usage = {"input_tokens": 1000, "output_tokens": 1000, "total_tokens": 2000}
        reply = AIMessage("ok", usage_metadata=usage, response_metadata={"model_name": name})
        GenericFakeChatModel(messages=iter([reply])).invoke("hello")

    return does


def chain(calls, length, **options):
    return [
        calls.step(
            f"s{i}", f"f{i}" if i else "", "done" if i == length - 1 else f"f{i + 1}", **options
        )
        for i in range(length)
    ]


def limited(actions, *policies):
    return GoapGraph(actions, termination_policies=policies, cost_per_1k_tokens=PRICES)


def test_c6_a_failed_attempt_is_charged_and_the_replan_gets_what_is_left(run, calls):
    actions = [calls.step("a", does=DOWN, usd=0.6), calls.step("b", cost=2, usd=0.6)]
    result = run(GoapGraph(actions), goal(usd=1))
    assert (result["status"], calls, result["spent"]) == ("no_plan", ["a"], {"cost_usd": 0.6})
    assert "used 0.6 of its cap of 1 on cost_usd" in result["reason"]


@pytest.mark.parametrize(
    "retries", [{"max_retries": 9}, {"qos": ActionQos(max_attempts=9, backoff_initial_ms=0)}]
)
def test_retries_stop_while_the_cap_still_allows_the_goal(run, calls, retries):
    actions = [
        calls.step("flaky", gives="x", does=DOWN, usd=0.1, **retries),
        calls.step("free", gives="x", cost=2),
        calls.step("last", "x", usd=0.1),
    ]
    result = run(GoapGraph(actions), goal(usd=0.4))
    assert calls == ["flaky"] * 3 + ["free", "last"]
    assert (result["status"], result["spent"]) == ("goal_achieved", {"cost_usd": 0.4})


def test_a_cap_on_cost_spans_replans(run, calls):
    actions = [calls.step("a", does=DOWN), calls.step("b", cost=2)]
    result = run(GoapGraph(actions), goal(constraints=[ConstraintSpec("cost", max=2)]))
    assert (result["status"], calls) == ("no_plan", ["a"])


def test_a_narrowed_cap_counts_only_its_actions_across_a_pause(run, calls):
    cap = ConstraintSpec("cost_usd", max=1, where=lambda action: action.name.startswith("gpu"))
    actions = [
        calls.step("load", gives="x", usd=50, require_human_approval=True),
        calls.step("gpu1", "x", does=DOWN, usd=0.5),
        calls.step("gpu2", "x", cost=2, does=DOWN, usd=0.5),
        calls.step("gpu3", "x", cost=3, usd=0.5),
        calls.step("cpu", "x", cost=4, usd=9),
    ]
    thread = Thread(run, actions)
    thread.start(goal(constraints=[cap]))
    assert thread.answer("yes")["status"] == "goal_achieved"
    assert calls == ["load", "gpu1", "gpu2", "cpu"]


def test_the_hosts_cap_binds_a_goal_with_a_looser_one(run, calls):
    graph = GoapGraph([calls.step("a", usd=5)], constraints=[ConstraintSpec("cost_usd", max=1)])
    assert (run(graph, goal(usd=999))["status"], calls) == ("no_plan", [])


def test_retries_in_place_are_one_entry_and_are_all_charged(run, calls):
    qos = ActionQos(max_attempts=5, backoff_initial_ms=1, retryable_exceptions=[OSError])
    action = calls.step("a", does=[OSError(), OSError(), KeyError("bug")], qos=qos, usd=1)
    result = run(GoapGraph([action]), goal())
    assert [entry.attempts for entry in result["execution_history"]] == [3]
    assert (result["status"], result["spent"]) == ("no_plan", {"cost_usd": 3})


def test_c7_no_attempt_starts_whose_declared_cost_would_pass_the_limit(run, calls):
    result = run(limited([calls.step("big", usd=50)], MaxCostPolicy(1.0)), goal())
    assert (result["status"], calls) == ("terminated", [])
    assert "$50" in result["reason"]


@pytest.mark.parametrize("policy", [MaxActionsPolicy(1), MaxCostPolicy(0.4), MaxLLMCallsPolicy(1)])
def test_c8_a_goal_reached_exactly_at_a_limit_is_achieved(run, calls, policy):
    result = run(limited([calls.step("a", does=ask(), usd=0.4)], policy), goal())
    assert result["status"] == "goal_achieved"


@pytest.mark.parametrize(
    ("policy", "made"),
    [
        (MaxActionsPolicy(2), 2),
        (MaxLLMCallsPolicy(3), 3),
        (MaxTokensPolicy(3000), 2),
        (MaxCostPolicy(1.0), 3),
        (MaxWallClockPolicy(0), 0),
        (FirstOfPolicy(MaxActionsPolicy(1), MaxLLMCallsPolicy(3)), 1),
        (AllOfPolicy(MaxActionsPolicy(1), MaxLLMCallsPolicy(3)), 3),
    ],
)
def test_policies_see_model_calls_with_no_wiring(run, calls, policy, made):
    result = run(limited(chain(calls, 5, does=ask()), policy), goal())
    assert (result["status"], len(calls)) == ("terminated", made)
    assert result["world_state"].get("total_tokens", 0) == 2000 * made


@pytest.mark.parametrize(("declared", "spent"), [(0.5, 1.0), (0.1, 0.8)])
def test_no_dollar_is_counted_twice(run, calls, declared, spent):
    result = run(limited(chain(calls, 2, does=ask(), usd=declared), MaxCostPolicy(1)), goal())
    assert (result["status"], result["spent"]) == ("goal_achieved", {"cost_usd": spent})
    assert result["world_state"]["total_cost_usd"] == 0.8


def test_a_hard_cap_sees_model_calls_that_cost_more_than_was_declared(run, calls):
    result = run(limited(chain(calls, 3, does=ask(), usd=0.1)), goal(usd=0.45))
    assert (result["status"], calls) == ("no_plan", ["s0"])


def test_under_a_dollar_cap_an_unpriced_model_is_an_error(run, calls):
    result = run(limited(chain(calls, 2, does=ask("mystery")), MaxCostPolicy(1)), goal())
    assert (result["status"], calls) == ("failed", ["s0"])
    assert "mystery" in result["reason"]


@pytest.fixture
def hang():
    release = threading.Event()
    yield lambda state: release.wait() and None
    release.set()


def test_c9_a_hung_tool_times_out_and_the_run_goes_on(run, calls, hang):
    actions = [calls.step("a", does=hang, timeout=timedelta(seconds=0.05)), calls.step("b", cost=2)]
    result = run(GoapGraph(actions), goal())
    assert outcomes(result) == [("a", False), ("b", True)]
    assert "timed out" in result["execution_history"][0].error


def test_c9_the_wall_clock_ends_a_run_in_mid_call(run, calls, hang):
    actions = [calls.step("a", does=hang), calls.step("b", cost=2)]
    result = run(limited(actions, MaxWallClockPolicy(0.3)), goal())
    assert (result["status"], "b" in calls) == ("terminated", False)


def test_c9_the_process_exits_while_a_tool_still_hangs():
    program = """
import asyncio, datetime, threading
from langgoap import ActionSpec, GoalSpec, GoapGraph
hang = ActionSpec("hang", {}, {"x": 1}, execute=lambda state: threading.Event().wait(),
                  timeout=datetime.timedelta(seconds=0.05))
graph, goal = GoapGraph([hang]), GoalSpec({"x": 1})
print(graph.invoke(goal)["status"], asyncio.run(graph.ainvoke(goal))["status"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.stdout.split() == [b"no_plan", b"no_plan"]


def test_time_spent_paused_is_not_counted(run, calls):
    seen, pause = [], 0.2

    class Watch(TerminationPolicy):
        def stop_reason(self, usage):
            seen.append(usage.seconds)

    thread = Thread(
        run, chain(calls, 1, require_human_approval=True), termination_policies=[Watch()]
    )
    began = time.monotonic()
    thread.start()
    time.sleep(pause)
    thread.answer("yes")
    assert 0 < seen[0] < seen[-1] <= time.monotonic() - began - pause


@pytest.mark.parametrize("cap", [None, 1])
def test_c10_a_tools_own_interrupt_is_a_pause_and_one_charge(run, calls, cap):
    action = calls.step("a", does=lambda state: {"got": [interrupt(1), interrupt(2)]}, usd=1)
    thread = Thread(run, [action])
    assert question(thread.start(goal(usd=cap))) == 1
    assert question(thread.answer("x")) == 2
    result = thread.answer("y")
    assert (outcomes(result), result["blacklisted_actions"]) == ([("a", True)], [])
    assert (result["world_state"]["got"], result["spent"]) == (["x", "y"], {"cost_usd": 1})


def test_breakpoints_work_unless_they_would_look_like_a_crash(run, calls):
    thread = Thread(run, chain(calls, 2, usd=1))
    run(thread.graph, {"goal": goal(usd=2)}, thread.config, interrupt_after=["planner"])
    assert calls == []
    with pytest.raises(DefinitionError, match="breakpoint"):
        run(thread.graph, None, thread.config, interrupt_before=["executor"])
    assert thread.send(None)["spent"] == {"cost_usd": 2}

    for given, made in [({"goal": goal()}, 2), (None, 3), (None, 4)]:
        run(thread.graph, given, thread.config, interrupt_before=["executor"])
        assert len(calls) == made


def test_retries_that_a_policy_cuts_short_are_still_in_the_history(run, calls):
    action = calls.step("a", does=DOWN, qos=ActionQos(max_attempts=5, backoff_initial_ms=0))
    (entry,) = run(limited([action], MaxActionsPolicy(2)), goal())["execution_history"]
    assert (entry.error, entry.attempts) == ("down", 2)


def test_a_run_takes_prices_from_an_accumulator_among_its_callbacks(run, calls):
    mine = CostAccumulator(cost_per_1k_tokens=PRICES)
    graph = GoapGraph(chain(calls, 2, does=ask()), termination_policies=[MaxCostPolicy(1)])
    result = run(graph, goal(), {}, {"callbacks": [mine]})
    assert (result["status"], result["spent"]) == ("goal_achieved", {"cost_usd": 0.8})
    assert mine.total_cost_usd == 0.8


@pytest.mark.parametrize("cap", [None, 1])
def test_an_update_during_a_tools_own_pause_keeps_its_charge_and_its_answer(run, calls, cap):
    action = calls.step("a", does=lambda state: {"got": (interrupt(1), state["note"])}, usd=1)
    thread = Thread(run, [action])
    thread.start(goal(usd=cap))
    thread.update(note=2)
    result = thread.answer("x")
    assert (result["world_state"]["got"], result["spent"]) == (("x", 2), {"cost_usd": 1})


def test_a_long_backoff_ends_with_the_wall_clock(run, calls):
    qos = ActionQos(max_attempts=2, backoff_initial_ms=1e9, backoff_max_ms=1e9)
    result = run(limited([calls.step("a", does=DOWN, qos=qos)], MaxWallClockPolicy(0.3)), goal())
    assert (result["status"], len(calls) < 2) == ("terminated", True)
