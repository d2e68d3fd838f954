import sys
from pathlib import Path

import pexpect
import pytest
from typer.testing import CliRunner

from langgoap.cli.commands import app

LANGGOAP = str(Path(sys.executable).with_name("langgoap"))

CATALOG = """
from datetime import timedelta
from langgoap import ActionSpec, ConstraintSpec, GoalSpec

print("a print that must stay out of the result")

def step(name, needs, gives, cost, dollars):
    return ActionSpec(name, needs, gives, cost, resources={"cost_usd": dollars})

ACTIONS = [
    step("research", {}, {"brief": True}, 1, 0.1),
    step("write_fast", {"brief": True}, {"draft": True}, 1, 0.5),
    step("write_slow", {"brief": True}, {"draft": True}, 5, 0.2),
]
GOAL = GoalSpec({"draft": True})
TIGHT = GoalSpec({"draft": True}, constraints=[ConstraintSpec("cost_usd", max=0.25)])
BRIEFED = {"brief": True}
TIMED = [ActionSpec("write", {}, {"draft": True}, duration=timedelta(seconds=90))]
NUMBER = 3
"""


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    """Work in a new folder that holds `blog.py`. `write(name, text)` adds a file to it."""

    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    write("blog.py", CATALOG)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    before = set(sys.modules)
    yield write
    for name in set(sys.modules) - before:
        if str(tmp_path) in str(vars(sys.modules[name]).get("__file__")):
            del sys.modules[name]


@pytest.fixture
def cli():
    """Runs a command in this process, with pipes for its streams."""

    def cli(line, *more, input=None):
        return CliRunner().invoke(app, [*line.split(), *more], input, catch_exceptions=False)

    return cli


class Terminal(pexpect.spawn):
    def converse(self, *turns):
        """Answer each prompt, and return the exit status and what came after the last answer."""
        for prompt, answer in turns:
            self.expect_exact(prompt)
            self.sendline(answer)
        rest = self.read()
        return self.wait(), rest


@pytest.fixture
def terminal():
    """Starts the command on a pseudo-terminal."""
    started = []

    def start(arguments):
        started.append(Terminal(LANGGOAP, arguments, encoding="utf-8", timeout=120))
        return started[-1]

    yield start
    for process in started:
        process.close(force=True)
