import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from dotenv import dotenv_values

BIN = Path(sys.executable).parent
DESCRIPTION = 'Refunds "orders" for $5, {braces} \\ and 日本語.\nOn two lines.'


def calls_in(log, order_id):
    rows = map(json.loads, log.read_text().splitlines())
    return [name for name, order in rows if order == order_id]


def scaffold(project, factory):
    shutil.copy(Path(__file__).with_name("desk.py"), project)
    options = ["--graph-factory", f"desk:{factory}", "--name", "desk", "--description", DESCRIPTION]
    subprocess.run([BIN / "langgoap", "deploy-init", "out", *options], cwd=project, check=True)
    (project / "calls").touch()


@contextmanager
def serving(project):
    """A real `langgraph dev` for a folder that `deploy-init` wrote. It ends with `kill -9`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, log, output = f"http://127.0.0.1:{port}", project / "calls", project / "output"
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    options = ["--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", str(port)]
    with output.open("w") as file:
        process = subprocess.Popen(
            [BIN / "langgraph", "dev", *options],
            cwd=project / "out",
            env=os.environ
            | offline
            | {"DESK_LOG": str(log), "LANGGOAP_CALLER_TOKEN_OTHER": "other"},
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 180
        while not _is_up(url):
            assert process.poll() is None and time.monotonic() < deadline, output.read_text()
            time.sleep(0.2)
        env = dotenv_values(project / "out/.env")
        tokens = {it: env[f"LANGGOAP_{it.upper()}_TOKEN"] for it in ("caller", "approver")}
        headers = {
            user: {"Authorization": f"Bearer {token}"}
            for user, token in (tokens | {"other": "other"}).items()
        }
        yield SimpleNamespace(
            url=url, headers=headers, calls=lambda order_id: calls_in(log, order_id)
        )
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    scaffold(project := tmp_path_factory.mktemp("project"), "make_with_model")
    with serving(project) as server:
        yield server


def _is_up(url):
    try:
        return httpx.get(f"{url}/ok", trust_env=False).is_success
    except httpx.TransportError:
        return False
