"""A graph with a large value, under the real `langgraph dev` and its own saver."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

GRAPH = """
from langgoap import ActionSpec, GoalSpec, GoapGraph

def step(i):
    return ActionSpec(
        f"step{i}", {f"at{i}": True}, {f"at{i + 1}": True},
        execute=lambda state: {f"out{i}": (i, len(state["big"]))}, require_human_approval=i == 20,
    )

graph = GoapGraph([*map(step, range(25))], goal=GoalSpec({"at25": True})).compile()
"""


@pytest.fixture
def client(tmp_path):
    (tmp_path / "app.py").write_text(GRAPH)
    settings = {"dependencies": ["."], "graphs": {"app": "./app.py:graph"}}
    (tmp_path / "langgraph.json").write_text(json.dumps(settings))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", str(port)]
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    server = subprocess.Popen(
        [Path(sys.executable).with_name("langgraph"), "dev", *options],
        cwd=tmp_path,
        env=os.environ | offline,
        start_new_session=True,
    )
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 180
    try:
        while True:
            assert server.poll() is None and time.monotonic() < deadline
            with suppress(httpx.TransportError):
                if httpx.get(f"{url}/ok", trust_env=False).is_success:
                    break
            time.sleep(0.2)
        with get_sync_client(url=url, api_key=None) as client:
            yield client
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_a_large_state_is_paused_read_updated_and_resumed(client):
    thread, big = client.threads.create()["thread_id"], "x" * 50_000
    client.runs.wait(thread, "app", input={"world_state": {"big": big, "at0": True}})
    world = client.threads.get_state(thread)["values"]["world_state"]
    assert (world["big"], world["out19"]) == (big, [19, 50_000])
    history = client.threads.get_history(thread, limit=5)
    assert [it["values"]["world_state"]["big"] for it in history] == [big] * 5

    client.threads.update_state(thread, {"world_state": {"note": 1}})
    client.runs.wait(thread, "app", input=None)
    result = client.runs.wait(thread, "app", command={"resume": "yes"})
    assert (result["status"], len(result["execution_history"])) == ("goal_achieved", 25)
    assert (result["world_state"]["note"], result["world_state"]["out24"]) == (1, [24, 50_000])
    assert client.threads.get(thread)["values"]["world_state"] == result["world_state"]
