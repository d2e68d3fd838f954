"""The packages as users get them: built, installed in a new environment, and run from there."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import langgoap

ROOT = Path(__file__).parent.parent
DEMO = (ROOT / "examples/demo.py").read_text()
OURS = ["langgoap-core", "langgoap-tools", "langgoap-deepagents"]


def sh(*command, cwd):
    outside = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=outside, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Environment:
    def __init__(self, folder):
        if not shutil.which("uv"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("uv is not on the PATH")
        self.folder, self.python = folder, folder / "venv/bin/python"
        sh("uv", "venv", "--python", sys.executable, "venv", cwd=folder)

    def uv_pip(self, *arguments):
        return sh("uv", "pip", *arguments, "--python", self.python, cwd=self.folder)

    def packages(self):
        return {line.split()[0] for line in self.uv_pip("list").splitlines()}

    def run(self, code):
        (self.folder / "main.py").write_text(code)
        return sh(self.python, "main.py", cwd=self.folder)

    def run_readme(self, package):
        text = (ROOT / "packages" / package / "README.md").read_text()
        blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        assert blocks, f"the README of {package} has no example"
        self.run("\n".join(blocks))

    def run_main_job(self):
        assert "goal_achieved" in self.run(DEMO)

    def import_error(self, name):
        return self.run(f"try: from langgoap import {name}\nexcept ImportError as e: print(e)")


@pytest.fixture
def source(tmp_path):
    """A copy of what the packages are built from."""
    copy = tmp_path / "source"
    shutil.copytree(
        ROOT / "packages", copy / "packages", ignore=shutil.ignore_patterns("__pycache__", ".*")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", "Makefile"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


def test_each_wheel_runs_with_only_what_it_declares(source, environment):
    sh("make", "dist", cwd=source)
    assert len(list(source.glob("dist/*.whl"))) == 4
    root, core, tools, deepagents = (
        shutil.copy(next(source.glob(f"dist/{name.replace('-', '_')}-*.whl")), environment.folder)
        for name in ["langgoap", *OURS]
    )
    shutil.rmtree(source)

    # Each package needs the one before it, so one environment can grow to be each of them alone.
    environment.uv_pip("install", core)
    assert not environment.packages() & {"deepagents", "langchain", "langchain-openai"}
    environment.run_main_job()
    assert "langgoap-deepagents" in environment.import_error("create_goap_subagent")
    assert "langgoap-tools" in environment.import_error("GoalInterpreter")
    assert "plan" in sh("venv/bin/langgoap", "--help", cwd=environment.folder)
    environment.run_readme("langgoap-core")

    environment.uv_pip("install", core, tools)
    assert not environment.packages() & {"deepagents", "langchain-openai"}
    environment.run_readme("langgoap-tools")

    environment.uv_pip("install", core, tools, deepagents)
    environment.run_readme("langgoap-deepagents")
    environment.run_main_job()
    assert len(list(environment.folder.glob("venv/lib/*/site-packages/langgoap*/py.typed"))) == 3

    # `pip install dist/*.whl`, with the source gone. uv leaves pip only our packages.
    environment.uv_pip("install", root, core, tools, deepagents, "pip")
    environment.uv_pip("uninstall", "langgoap", *OURS)
    wheels = environment.folder.glob("*.whl")
    sh(environment.python, "-m", "pip", "install", "--no-index", *wheels, cwd=environment.folder)
    assert environment.packages() >= {"langgoap", *OURS, "langchain-openai"}
    environment.run_main_job()


def test_the_packages_and_the_command_have_one_version():
    projects = [ROOT / "pyproject.toml", *ROOT.glob("packages/*/pyproject.toml")]
    versions = {tomllib.loads(it.read_text())["project"]["version"] for it in projects}
    assert versions == {langgoap.__version__}
    shown = sh(sys.executable, "-m", "langgoap", "--version", cwd=ROOT)
    assert shown == f"langgoap {langgoap.__version__}\n"


def test_the_readmes_pip_command_installs_all_three_from_a_git_url(source, environment):
    assert re.search(r'pip install "git\+[^"#]+"', (ROOT / "README.md").read_text())
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    sh("git", "init", cwd=source)
    sh("git", "add", ".", cwd=source)
    sh("git", *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "test", cwd=source)
    url = f"git+{source.as_uri()}"

    # uv goes first, which leaves pip only our packages: it takes minutes over the others.
    environment.uv_pip("install", f"langgoap[checkpoint-postgres] @ {url}", "pip")
    assert environment.packages() >= {*OURS, "langgraph-checkpoint-postgres"}
    environment.uv_pip("uninstall", "langgoap", "langchain-openai", *OURS)

    sh(environment.python, "-m", "pip", "install", url, cwd=environment.folder)
    shutil.rmtree(source)
    assert environment.packages() >= {*OURS, "langchain-openai"}
    environment.run_main_job()
    assert environment.import_error("create_goap_subagent, create_goap_tool") == ""
