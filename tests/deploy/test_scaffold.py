"""What `scaffold_deployment` writes."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from dotenv import dotenv_values

from langgoap import DefinitionError, scaffold_deployment
from tests.deploy.conftest import BIN

MODULE = """
from langgoap import ActionSpec
ACTIONS = [ActionSpec("finish", effects={"done": True})]
"""
FACTORY = {"graph_factory_module": "my_agent", "graph_factory_attr": "ACTIONS"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "my_agent.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def config_of(out):
    return json.loads((out / "langgraph.json").read_text())


def contents(out):
    return {it.relative_to(out): it.read_bytes() for it in out.rglob("*") if it.is_file()}


@pytest.mark.parametrize(("out", "home"), [("out", [".."]), ("a/b c", ["../.."]), (".", [])])
def test_it_points_to_the_users_module(out, home):
    assert config_of(scaffold_deployment(out, **FACTORY))["dependencies"] == [".", *home]


def test_names_and_descriptions_stay_text():
    text = 'a"b\'\'\' """ \\ $module ${x} {root:uri}\n# 日本語'
    plain = contents(scaffold_deployment("plain", **FACTORY))
    out = scaffold_deployment("odd", **FACTORY, agent_name=text, agent_description=text)
    assert config_of(out)["graphs"][text]["description"] == text
    assert [
        str(name) for name, it in contents(out).items() if it != plain[name] and name.name != ".env"
    ] == ["langgraph.json"]


def test_nothing_is_overwritten_without_force(project):
    (out := project / "out").mkdir()
    (out / "README.md").write_text("mine")
    (out / ".env").write_text("KEY=mine")
    before = contents(out)
    with pytest.raises(DefinitionError, match=r"already has README\.md"):
        scaffold_deployment(out, **FACTORY)
    assert contents(out) == before
    scaffold_deployment(out, **FACTORY, force=True)
    assert "my_agent:ACTIONS" in (out / "README.md").read_text()
    env = dotenv_values(out / ".env")
    assert (env["KEY"], len(env)) == ("mine", 3)
    assert dotenv_values(scaffold_deployment(out, **FACTORY, force=True) / ".env") == env


def test_each_folder_gets_its_own_two_tokens_which_only_its_owner_reads():
    files = [scaffold_deployment(name, **FACTORY) / ".env" for name in "ab"]
    tokens = {token for file in files for token in dotenv_values(file).values()}
    assert len(tokens) == 4 and min(map(len, tokens)) >= 32
    assert files[0].stat().st_mode & 0o077 == 0


def test_no_auth_leaves_authentication_out(project):
    command = ["deploy-init", "out", "--graph-factory", "my_agent:ACTIONS", "--no-auth"]
    subprocess.run([BIN / "langgoap", *command], check=True)
    assert "auth" not in config_of(out := project / "out")
    assert not {".env", "langgoap_auth.py"} & {it.name for it in out.iterdir()}
    assert "no authentication" in (out / "README.md").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"graph_factory_module": "absent"}, "no module 'absent'"),
        ({"graph_factory_module": "queue"}, "Python's own"),
        ({"graph_factory_attr": "x; print(1)"}, "Python name"),
        ({"graph_factory_attr": "class"}, "Python name"),
        ({"agent_name": "日本語"}, "MCP"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_written(change, cause, project):
    with pytest.raises(DefinitionError, match=cause):
        scaffold_deployment("out", **FACTORY | change)
    assert not (project / "out").exists()


def test_the_folder_installs_this_project_from_its_own_wheels(project):
    if not shutil.which("uv"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("uv is not on the PATH")
    out = scaffold_deployment("first", **FACTORY).rename("moved here")
    python = project / "venv/bin/python"
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, "venv"], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, "."], cwd=out, check=True)
    installed = {it.name.split("-")[0] for it in project.glob("venv/lib/*/*/langgoap*.dist-info")}
    assert installed == {"langgoap_core", "langgoap_tools", "langgoap_deployment"}
    code = """
import sys
sys.path.append("..")
from langgoap_graph import graph
print(graph.invoke({"goal": {"conditions": {"done": True}}})["answer"]["status"])
"""
    done = subprocess.run([python, "-c", code], cwd=out, capture_output=True, text=True)
    assert done.stdout == "goal_achieved\n", done.stderr

    # A copy that came from wheels can write a folder too.
    again = [python.with_name("langgoap"), "deploy-init", "again"]
    subprocess.run([*again, "--graph-factory", "my_agent:ACTIONS"], check=True)
    assert len(list(project.glob("again/wheels/*.whl"))) == 2


def test_the_langgraph_cli_makes_a_dockerfile_of_it():
    out = scaffold_deployment("out", **FACTORY)
    offline = os.environ | {"LANGGRAPH_CLI_NO_ANALYTICS": "1"}
    subprocess.run(
        [BIN / "langgraph", "dockerfile", "Dockerfile"], cwd=out, env=offline, check=True
    )
    assert "/deps/out/langgoap_graph.py:graph" in (out / "Dockerfile").read_text()
