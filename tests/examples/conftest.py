"""Runs an example in this process, so that none pays for a kernel or for importing LangGraph."""

import ast
import asyncio
import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from tests.examples.kit import NOTEBOOKS, cells_of


@pytest.fixture(autouse=True)
def fresh_examples(monkeypatch):
    """No key, no state from an earlier example, and nothing left behind."""
    for name in [it for it in os.environ if it.startswith(("OPENAI_", "TAVILY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(sys, "path", list(sys.path))
    forget_examples()  # another folder's tests may have imported one
    yield
    forget_examples()


def forget_examples():
    for name in [it for it in sys.modules if it.partition(".")[0] == "examples"]:
        del sys.modules[name]


@pytest.fixture
def notebook(monkeypatch, capsys):
    """`notebook(name)` runs its cells, and gives its variables, with what it `printed`."""

    def run(name):
        module = ModuleType("notebook")
        monkeypatch.setitem(sys.modules, "notebook", module)
        monkeypatch.chdir(NOTEBOOKS[name].parent)

        def shell(command):
            command = command.format_map(vars(module))
            done = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
            print(done.stderr + done.stdout)

        module._shell = shell
        for number, cell in enumerate(cells_of(NOTEBOOKS[name], "code"), 1):
            source = re.sub(r"(?m)^!(.*)", lambda it: f"_shell({it[1]!r})", "".join(cell["source"]))
            code = compile(source, f"{name}[{number}]", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(waiting := eval(code, vars(module))):
                asyncio.run(waiting)
        module.printed = capsys.readouterr().out
        return module

    return run


@pytest.fixture
def script(capsys):
    """`script(name)` runs a module as a program, and gives its variables and what it `printed`."""

    def run(name):
        module = ModuleType(name)
        vars(module).update(runpy.run_module(f"examples.{name}", run_name="__main__"))
        module.printed = capsys.readouterr().out
        return module

    return run
