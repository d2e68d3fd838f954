"""`Retry-After`, `RetryLater`, `poll` and `wait_for`. A wait is only ever checked from below."""

import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import pairwise

import httpx
import pytest

from langgoap import (
    FIRE_ONCE,
    ActionQos,
    ActionSpec,
    GoapGraph,
    Poll,
    RetryLater,
    Subgoal,
    current_call,
    wait_for,
)
from langgoap.drive import Sleep
from tests.runtime.kit import Thread, goal, outcomes, question
from tests.safety.savers import connect, in_a_new_process

SOON = RetryLater(after=timedelta(milliseconds=1))
QUICK = ActionQos(2, backoff_initial_ms=1)


def too_many(after):
    request = httpx.Request("GET", "http://127.0.0.1/")
    response = httpx.Response(429, headers={"Retry-After": after}, request=request)
    return httpx.HTTPStatusError("429", request=request, response=response)


def wrapped(error):
    outer = RuntimeError("the search failed")
    outer.__cause__ = error
    return outer


@pytest.fixture
def slept(monkeypatch):
    """The run's waits, which take no time: the clock is moved on instead."""
    waits, now = [], time.time

    def sleep(seconds):
        waits.append(seconds)
        return Sleep(0)

    monkeypatch.setattr("langgoap.runtime.nodes.executor.Sleep", sleep)
    monkeypatch.setattr(time, "time", lambda: now() + sum(waits))
    return waits


def timed(times, *results):
    def execute(state):
        times.append(time.time())
        result = results[min(len(times), len(results)) - 1]
        if isinstance(result, Exception):
            raise result
        return result

    return execute


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


@pytest.mark.parametrize(
    "error",
    [
        lambda: too_many("2"),
        lambda: wrapped(too_many("2")),
        lambda: too_many(format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)),
    ],
)
def test_j5_a_retry_waits_for_retry_after(run, calls, slept, error):
    times = []
    search = calls.step("search", does=timed(times, error(), None), qos=QUICK)
    assert run(GoapGraph([search]), goal())["status"] == "goal_achieved"
    assert gaps(times)[0] >= 2


@pytest.mark.parametrize("after", ["soon", "", "-5", "nan"])
def test_a_retry_after_that_says_nothing_leaves_the_backoff(run, calls, slept, after):
    search = calls.step("search", does=[too_many(after), None], qos=QUICK)
    assert run(GoapGraph([search]), goal())["status"] == "goal_achieved"
    assert sum(slept) <= 0.001


def test_a_retry_after_of_a_day_turns_to_another_way(run, calls):
    actions = [calls.step("a", does=[too_many("86400")], qos=QUICK), calls.step("b", cost=2)]
    run(GoapGraph(actions), goal())
    assert calls == ["a", "b"]


def test_j5_retry_later_is_allowed_under_fire_once_with_one_yes_and_one_key(run, calls, slept):
    times, keys = [], set()
    bank = timed(times, RetryLater(after=timedelta(seconds=2)), SOON, None)

    def charge(state):
        keys.add(current_call().idempotency_key)
        bank(state)

    thread = Thread(
        run, [calls.step("pay", does=charge, qos=FIRE_ONCE, require_human_approval=True)]
    )
    thread.start()
    result = thread.answer("yes")
    assert (outcomes(result), len(times), len(keys)) == ([("pay", True)], 3, 1)
    assert gaps(times)[0] >= 2


@pytest.mark.parametrize(("qos", "tries"), [(None, 6), (FIRE_ONCE, 6), (QUICK, 2)])
def test_retry_later_has_an_end_and_leaves_no_doubt(run, calls, qos, tries):
    result = run(
        GoapGraph([calls.step("a", does=[SOON], qos=qos), calls.step("b", cost=2)]), goal()
    )
    assert (calls, result["left_standing"]) == (["a"] * tries + ["b"], [])


def job(calls, times, *results, usd=None, **options):
    poll = Poll(every=timedelta(seconds=50), timeout=timedelta(seconds=275))
    does = timed(times, *results)
    return calls.step("look", does=does, read_only=True, poll=poll, usd=usd, **options)


NOT_YET, READY = {"done": False}, {"done": True}


def test_j6_a_job_is_ready_at_the_fourth_look(run, calls, slept):
    times = []
    result = Thread(run, [job(calls, times, *[NOT_YET] * 3, READY, usd=1)]).start()
    assert (result["status"], result["spent"]) == ("goal_achieved", {"cost_usd": 4})
    assert (outcomes(result), result["replan_count"]) == ([("look", True)], 0)
    assert len(times) == 4 and min(gaps(times)) >= 50


@pytest.mark.parametrize(("usd", "looks"), [(100, 6), (3, 3)])
def test_polling_ends_at_its_timeout_or_at_a_cap(run, calls, slept, usd, looks):
    result = run(GoapGraph([job(calls, [], NOT_YET, usd=1)]), goal(usd=usd))
    assert (result["status"], len(calls)) == ("no_plan", looks)


def test_polls_use_up_no_retries(run, calls, slept):
    look = job(calls, [], *[NOT_YET] * 3, OSError("blip"), READY, qos=QUICK)
    assert run(GoapGraph([look]), goal())["status"] == "goal_achieved"


def test_polling_may_clear_its_own_warning(run, calls, slept):
    does = [{"busy": True}, {"busy": False}]
    look = calls.step("look", "", {"busy": False}, does=does, read_only=True, poll=Poll())
    assert run(GoapGraph([look]), goal({"busy": False}))["status"] == "goal_achieved"


def shop(folder, is_async, given):
    def bank(state):
        return {"paid": (folder / "transfer").exists()}

    def step(name, needs, gives):
        def execute(state):
            with (folder / "log").open("a") as file:
                print(name, file=file)

        return ActionSpec(name, needs, {gives: True}, execute=execute)

    transfer = wait_for("transfer", {"paid": True}, preconditions={"invoiced": True})
    actions = [step("invoice", {}, "invoiced"), transfer, step("ship", {"paid": True}, "done")]
    with connect("sqlite", str(folder / "runs.db"), is_async) as (saver, call):
        graph = GoapGraph(actions, goal=goal(), sensors=[bank]).compile(saver)
        result = call(graph, "invoke", given, {"configurable": {"thread_id": "1"}})
    return question(result) if "__interrupt__" in result else result["status"]


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_j14_a_wait_outlasts_its_process(tmp_path, is_async):
    waiting = {"type": "goap_waiting", "action": "transfer", "effects": {"paid": True}}
    assert in_a_new_process(shop, tmp_path, is_async, {"world_state": {}}) == waiting
    for _ in range(15):  # more looks than a run has replans
        assert shop(tmp_path, is_async, None) == waiting
    (tmp_path / "transfer").touch()
    assert in_a_new_process(shop, tmp_path, is_async, None) == "goal_achieved"
    assert (tmp_path / "log").read_text().split() == ["invoice", "ship"]


def test_an_update_ends_a_wait_and_an_answer_does_not(run, calls):
    gated = calls.step("ship", "paid", require_human_approval=True)
    thread = Thread(run, [wait_for("transfer", {"paid": True}), gated])
    thread.start()
    assert question(thread.answer("yes"))["type"] == "goap_waiting"
    thread.update(paid=True)
    assert question(thread.answer("yes"))["action"] == "ship"
    assert (thread.answer("yes")["status"], calls) == ("goal_achieved", ["ship"])


def test_a_sensor_that_changes_at_each_look_does_not_end_a_wait(run, calls):
    looks = iter(range(1000))
    actions = [wait_for("transfer", {"paid": True}), calls.step("ship", "paid", inputs={"at": int})]
    thread = Thread(run, actions, sensors=[lambda _: {"at": next(looks)}])
    thread.start()
    for _ in range(15):
        assert question(thread.send(None))["type"] == "goap_waiting"


def test_each_item_waits_and_what_came_before_is_not_undone(run, calls):
    invoice = calls.step("invoice", "", "sent", inputs={"order": int}, undo=calls.step("void"))
    transfer = wait_for("transfer", {"paid": True}, preconditions={"sent": True})
    orders = Subgoal("orders", {"paid": True}, for_each={"order": [1, 2]})
    thread = Thread(run, [invoice, transfer])
    assert question(thread.start(goal("", subgoals=[orders])))["item"] == 0
    thread.update(paid=True)
    result = thread.send(None)
    assert (result["status"], result["undone"]) == ("goal_achieved", [])


def test_what_led_up_to_a_wait_is_kept_when_the_run_plans_again(run, calls):
    actions = [
        calls.step("invoice", "", "sent", undo=calls.step("void")),
        wait_for("transfer", {"paid": True}, preconditions={"sent": True}),
        calls.step("post", "paid", does=[OSError("strike")]),
        calls.step("courier", "paid", cost=2),
    ]
    thread = Thread(run, actions)
    thread.start()
    thread.update(paid=True)
    result = thread.send(None)
    assert (result["status"], calls) == ("goal_achieved", ["invoice", "post", "courier"])
