"""A real `langgraph dev` is killed in mid-call, and sends the run again when it is back."""

import time

import pytest
from langgraph_sdk import get_sync_client

from tests.deploy.conftest import scaffold, serving

PAY = {"goal": {"conditions": {"paid": True}}, "inputs": {"order_id": 7}}


def until(is_so):
    deadline = time.monotonic() + 180
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def client(server, user):
    return get_sync_client(url=server.url, api_key=None, headers=server.headers[user])


@pytest.mark.xdist_group("langgraph-dev")
def test_j11_a_restart_does_not_charge_again_though_the_checkpoints_are_lost(tmp_path):
    scaffold(tmp_path, "make_slow_till")
    stored = tmp_path / "out/.langgraph_api"
    with serving(tmp_path) as server, client(server, "caller") as caller:
        thread = caller.threads.create()["thread_id"]
        caller.runs.create(thread, "desk", input=PAY)
        until(lambda: server.calls(7))
        # The server stores its queue every 10 s. The run is only sent again if it is in there.
        queue = stored / ".langgraph_ops.pckl"
        until(lambda: queue.exists() and b"order_id" in queue.read_bytes())
    for checkpoints in stored.glob(".langgraph_checkpoint*"):  # as if it had died a moment sooner
        checkpoints.unlink()
    with serving(tmp_path) as server, client(server, "approver") as approver:
        until(lambda: approver.threads.get(thread)["status"] != "busy" or len(server.calls(7)) > 1)
        assert server.calls(7) == ["charge"]
        (asked,) = approver.threads.get_state(thread)["interrupts"]
        assert asked["value"]["type"] == "goap_outcome_unknown"
        result = approver.runs.wait(thread, "desk", command={"resume": {"happened": True}})
        assert (result["answer"]["status"], server.calls(7)) == ("goal_achieved", ["charge"])
