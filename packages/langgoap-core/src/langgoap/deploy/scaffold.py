"""`scaffold_deployment`. Users' text goes only into JSON, where it stays text."""

import json
import os
import re
import sys
import sysconfig
from importlib.machinery import PathFinder
from importlib.util import find_spec
from keyword import iskeyword
from pathlib import Path
from string import Template

from langgoap.deploy.tokens import add_tokens
from langgoap.deploy.wheels import wheel
from langgoap.model import checks
from langgoap.model.errors import DefinitionError

NAME = "goap_agent"
DESCRIPTION = "Plans and runs the cheapest series of steps to a goal, and replans if one fails."

_TEMPLATES = Path(__file__).with_name("templates")
_HTTP = {
    "app": "./langgoap_http.py:app",
    # The store holds the host's data, and a served graph has no use for the other routes.
    **{f"disable_{it}": True for it in ("store", "webhooks", "a2a", "ui", "event_streaming")},
    "cors": {
        "allow_origins": ["https://smith.langchain.com"],
        "allow_methods": ["*"],
        "allow_headers": ["*"],
    },
}
# Under `langgraph dev`, Studio's way in asks for no token, and anyone can take it.
_AUTH = {"path": "./langgoap_auth.py:auth", "disable_studio_auth": True}
_WITH_AUTH = """\
`.env` has two tokens. A caller's starts runs and reads its own threads. An approver's reads all
threads and answers their questions. Send one with each request, over MCP too."""
_WITHOUT_AUTH = """\
**There is no authentication.** Whoever reaches the server can start runs, read other callers'
answers and approve their calls."""
_HEADER = ' \\\n  -H "Authorization: Bearer $LANGGOAP_CALLER_TOKEN"'


def scaffold_deployment(
    out_dir: str | os.PathLike[str],
    *,
    graph_factory_module: str,
    graph_factory_attr: str,
    agent_name: str = NAME,
    agent_description: str = DESCRIPTION,
    auth: bool = True,
    force: bool = False,
) -> Path:
    """Write a folder that `langgraph dev` serves over REST and MCP. Needs `langgoap-tools`.

    Args:
        out_dir: The folder. It is made if it is missing.
        graph_factory_module: Your module, in the current folder or importable. It is not run.
        graph_factory_attr: Its actions, graph or served graph, or a function that returns one.
        agent_name: The name of the assistant, and of the MCP tool.
        agent_description: What an MCP client is told of the tool.
        auth: Ask for a token with each request, and add a caller's and an approver's to `.env`.
        force: Overwrite files of an earlier scaffold, or any others with their names. What
            `.env` holds is always kept.

    Returns:
        The folder.

    Raises:
        DefinitionError: The module can't be found, a value is wrong, or a file is in the way.
    """
    out, module, attribute = Path(out_dir), graph_factory_module, graph_factory_attr
    for field, name in (("graph_factory_module", module), ("graph_factory_attr", attribute)):
        if not all(
            it.isidentifier() and not iskeyword(it) for it in checks.text(field, name).split(".")
        ):
            raise DefinitionError(f"{field} must be a Python name, not {name!r}.")
    if not re.search("[A-Za-z0-9]", checks.text("agent_name", agent_name)):
        raise DefinitionError("agent_name needs an ASCII letter or digit, for its MCP tool's name.")
    description = checks.text("agent_description", agent_description)
    config = {
        "dependencies": list(dict.fromkeys([".", _home(module, out)])),
        "graphs": {agent_name: {"path": "./langgoap_graph.py:graph", "description": description}},
        "env": ".env",
        "python_version": "{}.{}".format(*sys.version_info),
        "http": _HTTP,
        **({"auth": _AUTH} if auth else {}),
    }
    wheels = dict([wheel("langgoap-core", "langgoap"), wheel("langgoap-tools", "langgoap_tools")])
    values = dict(zip(("core", "tools"), wheels, strict=True), module=module, attribute=attribute)
    values |= {"access": _WITH_AUTH if auth else _WITHOUT_AUTH, "header": _HEADER if auth else ""}
    texts = {
        path.stem.replace("dot-", "."): Template(path.read_text("utf-8")).substitute(values)
        for path in sorted(_TEMPLATES.glob("*.in"))
        if auth or path.stem != "langgoap_auth.py"
    }
    texts["langgraph.json"] = json.dumps(config, indent=2) + "\n"
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"wheels/{name}": content for name, content in wheels.items()}
    taken = [name for name in files if os.path.lexists(out / name)]
    if taken and not force:
        raise DefinitionError(
            f"{out} already has {', '.join(taken)}. Choose another folder, or force it."
        )
    (out / "wheels").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / name).write_bytes(content)
    if auth:
        add_tokens(out / ".env")
    return out


def _home(module: str, out: Path) -> str:
    """The folder that `module` is imported from, as seen from `out`; "." if it is installed."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        raise DefinitionError(f"The server would import Python's own {top!r}. Rename your module.")
    spec = find_spec(top) or PathFinder.find_spec(top, [str(Path.cwd()), str(out.resolve())])
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    if not place:
        raise DefinitionError(f"There is no module {module!r} in this folder or this environment.")
    home = Path(place).parent.resolve()
    if home.is_relative_to(Path(sysconfig.get_path("purelib")).resolve()):
        return "."
    relative = Path(os.path.relpath(home, out.resolve())).as_posix()
    return relative if relative.startswith(".") else f"./{relative}"
