"""Overlap is proven with events and barriers: a step that had to wait would time out and fail."""

import random
import threading
import time
from collections import Counter
from datetime import timedelta

import pytest
from langgraph.types import interrupt

from langgoap import ActionQos, ActionSpec, FunctionalSensor, GoalSpec, GoapGraph
from tests.runtime.kit import Thread, goal, outcomes, question

PATIENCE = 10


def meets(barrier):
    return lambda state: barrier.wait(PATIENCE) * 0 or None


def waits_for(event, result=None):
    def does(state):
        assert event.wait(PATIENCE)
        return result

    return does


class Ended:
    """A tracer with an event for the end of each action."""

    def __init__(self, *names):
        self.events = {name: threading.Event() for name in names}

    def on_action_complete(self, result):
        self.events.get(result.action_name, threading.Event()).set()


class Gauge:
    """Notes the most of each name that was held at once."""

    def __init__(self):
        self.lock, self.held, self.peak = threading.Lock(), Counter(), Counter()

    def hold(self, uses, seconds=0.02):
        with self.lock:
            self.held.update(uses)
            self.peak |= self.held
        time.sleep(seconds)
        with self.lock:
            self.held.subtract(uses)


def fan(calls, width, **options):
    names = [f"x{i}" for i in range(width)]
    return [
        *(calls.step(it, gives=it, **options) for it in names),
        calls.step("join", " ".join(names)),
    ]


@pytest.mark.parametrize(("graph", "action"), [({"parallel": True}, {}), ({}, {"read_only": True})])
@pytest.mark.parametrize("cap", [None, 6])
def test_e1_six_independent_steps_run_at_once(run, calls, graph, action, cap):
    actions = fan(calls, 6, does=meets(threading.Barrier(6)), usd=1, **action)
    result = Thread(run, actions, **graph).start(goal(usd=cap))
    assert outcomes(result) == [(it.name, True) for it in actions]


@pytest.mark.parametrize("cap", [None, 1])
@pytest.mark.parametrize("sensors", [[], [FunctionalSensor("idle", lambda state: None)]])
def test_e2_a_quick_chain_does_not_wait_for_a_slow_neighbour(run, calls, cap, sensors):
    chain_ended = threading.Event()
    actions = [
        calls.step("first", gives="x", usd=1),
        calls.step("second", "x", "y", does=lambda state: chain_ended.set()),
        calls.step("slow", gives="z", does=waits_for(chain_ended)),
    ]
    result = Thread(run, actions, parallel=True, sensors=sensors).start(goal("y z", usd=cap))
    assert result["status"] == "goal_achieved"


@pytest.mark.parametrize(
    ("graph", "action", "capacities", "most"),
    [
        ({"parallel": True}, {"uses": {"gpu": 1}}, {}, 1),
        ({"parallel": True}, {"uses": {"gpu": 1}, "duration": timedelta(1)}, {"gpu": 2}, 2),
        ({"parallel": True, "max_concurrency": 3}, {}, {}, 3),
        ({"parallel": False}, {"read_only": True}, {}, 1),
        ({}, {}, {}, 1),
    ],
)
def test_e3_steps_overlap_no_more_than_they_may(run, calls, graph, action, capacities, most):
    gauge, together = Gauge(), threading.Barrier(most)

    def does(state):
        together.wait(PATIENCE)
        gauge.hold({"steps": 1})

    result = run(
        GoapGraph(fan(calls, 6, does=does, **action), **graph), goal(capacities=capacities)
    )
    assert result["status"] == "goal_achieved"
    assert gauge.peak["steps"] <= most


def test_the_run_hands_out_a_machine_in_the_order_of_the_schedule(run, calls):
    def timed(name, needs, minutes, **options):
        return calls.step(name, needs, name, duration=timedelta(minutes=minutes), **options)

    machine = {"uses": {"press": 1}}
    actions = [
        timed("a_long", "", 10, **machine),
        timed("prep", "", 1),
        timed("urgent", "prep", 1, **machine),
        timed("cure", "urgent", 20),
    ]
    run(GoapGraph(actions, parallel=True), goal("a_long cure"))
    assert calls.index("urgent") < calls.index("a_long")


def test_e5_two_steps_that_declare_one_key_are_ordered(run, calls):
    gauge = Gauge()

    def writes(name):
        return lambda state: gauge.hold({"report": 1}) or {"report": name}

    actions = [calls.step(it, gives=it, does=writes(it), outputs=["report"]) for it in "ab"]
    result = run(GoapGraph(actions, parallel=True), goal("a b"))
    assert (result["world_state"]["report"], gauge.peak["report"]) == ("b", 1)


def test_results_merge_in_plan_order_even_for_a_key_that_was_not_declared(run, calls):
    ended = Ended("b")
    actions = [
        calls.step("a", gives="a", does=waits_for(ended.events["b"], {"note": "a"})),
        calls.step("b", gives="b", does=[{"note": "b"}]),
    ]
    result = run(GoapGraph(actions, parallel=True, tracer=ended), goal("a b"))
    assert (result["world_state"]["note"], outcomes(result)) == ("b", [("a", True), ("b", True)])


def test_a_failure_neither_discards_nor_repeats_the_work_beside_it(run, calls):
    ended = Ended("bad")
    actions = [
        calls.step("bad", gives="x", does=[OSError()]),
        calls.step("slow", gives="y", does=waits_for(ended.events["bad"])),
        calls.step("spare", gives="x", cost=2),
    ]
    result = run(GoapGraph(actions, parallel=True, tracer=ended), goal("x y"))
    assert outcomes(result) == [("bad", False), ("slow", True), ("spare", True)]


def test_a_retry_in_place_does_not_wait_for_its_neighbour(run, calls):
    ended, qos = Ended("flaky"), ActionQos(max_attempts=2, backoff_initial_ms=1)
    actions = [
        calls.step("flaky", gives="x", does=[OSError(), None], qos=qos),
        calls.step("slow", gives="y", does=waits_for(ended.events["flaky"])),
    ]
    result = run(GoapGraph(actions, parallel=True, tracer=ended), goal("x y"))
    assert outcomes(result) == [("flaky", True), ("slow", True)]


@pytest.mark.parametrize("cap", [None, 3])
def test_interrupts_from_parallel_steps_each_get_their_own_answer(run, calls, cap):
    def asks(name):
        return calls.step(
            name, gives=name, does=lambda state: {f"{name}_got": interrupt(name)}, usd=1
        )

    thread = Thread(run, [asks("a"), asks("b"), calls.step("c", gives="c", usd=1)], parallel=True)
    result = thread.start(goal("a b c", usd=cap))
    for _ in "ab":
        pause = result["__interrupt__"][0]
        result = thread.answer({pause.id: question(result).upper()})
    assert (result["world_state"]["a_got"], result["world_state"]["b_got"]) == ("A", "B")
    assert (result["status"], result["spent"]) == ("goal_achieved", {"cost_usd": 3})
    assert Counter(calls) == {"a": 2, "b": 2, "c": 1}


@pytest.mark.parametrize("seed", range(20))
def test_a_parallel_run_ends_as_the_sequential_one_does(run, seed):
    rng, gauge = random.Random(seed), Gauge()

    def action(i):
        reads, writes = rng.sample("pqrst", 2), rng.sample("pqrst", rng.randint(0, 1))
        uses, pause = {"gpu": rng.randint(0, 2)}, rng.random() / 300

        def execute(state):
            gauge.hold(uses, pause)
            return {key: (i, *(state.get(it) for it in reads)) for key in writes}

        return ActionSpec(
            f"a{i}",
            {f"f{j}": True for j in range(i) if rng.random() < 0.15},
            {f"f{i}": True},
            execute=execute,
            optional_inputs=dict.fromkeys(reads, tuple),
            outputs=writes,
            about=[],
            uses=uses,
        )

    actions = [action(i) for i in range(12)]
    wanted = GoalSpec({f"f{i}": True for i in range(12)}, capacities={"gpu": 3})
    alone, together = (run(GoapGraph(actions, parallel=it), wanted) for it in (False, True))
    assert together == alone
    assert alone["status"] == "goal_achieved"
    assert gauge.peak["gpu"] <= 3


def test_a_step_that_returns_the_whole_state_undoes_no_neighbours_work(run, calls):
    actions = [
        calls.step("card", gives="paid", does=[{"log": ["card"]}]),
        calls.step("note", gives="noted", does=lambda state: {**state, "noted": True}),
        calls.step("wire", gives="paid", cost=2),
    ]
    result = run(GoapGraph(actions, parallel=True), goal("paid noted"), {"paid": False, "log": []})
    assert result["world_state"] == {"paid": True, "noted": True, "log": ["card"]}
    assert sorted(calls) == ["card", "note"]
