"""The commands. Each imports what it needs when it is called, so that `--help` is quick."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

import langgoap

if TYPE_CHECKING:
    from langgoap.cli.output import Output
    from langgoap.cli.task import Task

NOT_REACHED, BAD_USAGE = 1, 2

_STRATEGIES = {
    "astar": "AStarStrategy",
    "csp": "CSPRefinementStrategy",
    "mcts": "MCTSStrategy",
    "utility": "UtilityStrategy",
    "router": "StrategyRouter",
}
_SUFFIXES = {".json": "json", ".mmd": "mermaid", ".dot": "dot", ".gv": "dot", ".svg": "svg"}

ActionsArgument = Annotated[
    str,
    Argument(
        help="A list of actions or a GoapGraph, as module:variable or path/file.py:variable.",
    ),
]
GoalArgument = Annotated[
    str | None,
    Argument(
        help="A variable, a JSON file or JSON text. Not needed if the graph has a goal.",
    ),
]
StateOption = Annotated[
    str | None,
    Option(
        "--world-state",
        "-w",
        metavar="STATE",
        help="The state at the start: a variable, a JSON file or JSON text.",
    ),
]
StrategyOption = Annotated[
    str | None,
    Option(
        "--strategy",
        "-s",
        metavar="STRATEGY",
        help=f"{', '.join(_STRATEGIES)}, or a variable. By default the graph's own, or astar.",
    ),
]
FormatOption = Annotated[
    Literal["ascii", "json", "mermaid", "dot", "gantt", "mermaid_gantt", "svg"] | None,
    Option(
        "--format",
        "-f",
        metavar="FORMAT",
        help="ascii, json, mermaid, dot, gantt, mermaid_gantt or svg. "
        "By default it follows the suffix of FILE.",
    ),
]
TextOrJsonOption = Annotated[Literal["text", "json"], Option("--format", "-f", help="The format.")]
FileOption = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")
]

app = Typer(
    help="Find the cheapest sequence of tool calls that reaches a goal, and run it.",
    epilog="Exit status: 0 for success; 1 for no plan, a goal not reached or a mistake found; "
    "2 for bad usage.",
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"langgoap {langgoap.__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command()
def plan(
    actions: ActionsArgument,
    goal: GoalArgument = None,
    state: StateOption = None,
    strategy: StrategyOption = None,
    format: FormatOption = None,
    file: FileOption = None,
) -> None:
    """Show the best plan. No action is called."""
    with _command() as output:
        _draw(output, _task(output, actions, goal, state, strategy), format, file, default="ascii")


@app.command()
def run(
    actions: ActionsArgument,
    goal: GoalArgument = None,
    state: StateOption = None,
    strategy: StrategyOption = None,
    format: TextOrJsonOption = "text",
) -> None:
    """Plan, and call the actions.

    Approvals are asked for at the terminal. With no terminal, they are denied.
    """
    with _command() as output:
        task = _task(output, actions, goal, state, strategy)
        from langgoap.cli.running import run_task

        if not run_task(task, output, format == "json"):
            raise Exit(NOT_REACHED)


@app.command("actions")
def list_actions(actions: ActionsArgument, format: TextOrJsonOption = "text") -> None:
    """List the actions, conditions and subgoals, with what each needs and gives."""
    from langgoap.cli.entries import entry_data, entry_row
    from langgoap.cli.output import as_json
    from langgoap.cli.task import Actions

    with _command() as output:
        catalog = Actions.load(actions).catalog
        if format == "json":
            output.result(as_json([entry_data(it, catalog) for it in catalog.entries]))
        elif catalog.entries:
            output.table([entry_row(it, catalog) for it in catalog.entries])
        else:
            output.note("", f"{actions} is empty.")


@app.command()
def explain(
    actions: ActionsArgument,
    goal: GoalArgument = None,
    state: StateOption = None,
    action: Annotated[
        str | None,
        Option("--action", "-a", metavar="NAME", help="Why this action is in the plan, or not."),
    ] = None,
) -> None:
    """Say why the plan is the best, or why there is none."""
    from langgoap.render import printable

    with _command() as output:
        explanation = _task(output, actions, goal, state).explain(action)
        output.prose("\n".join(printable(output.mask(it)) for it in explanation.reasons))
        if explanation.plan is None:
            raise Exit(NOT_REACHED)


@app.command()
def check(
    actions: ActionsArgument,
    goal: GoalArgument = None,
    state: StateOption = None,
    format: TextOrJsonOption = "text",
) -> None:
    """Find mistakes, and what each failure would lead to. No action is called."""
    from langgoap.cli.output import as_json
    from langgoap.cli.task import load_parts

    with _command() as output:
        source, wanted, world = load_parts(actions, goal, state, output)
        report = langgoap.check(source.graph or source.catalog, wanted, world)
        if format == "json":
            output.result(as_json(report.to_dict()))
        else:
            output.prose(str(report))
        if not report.ok:
            raise Exit(NOT_REACHED)


@app.command()
def visualize(
    actions: ActionsArgument,
    goal: GoalArgument = None,
    state: StateOption = None,
    strategy: StrategyOption = None,
    format: FormatOption = None,
    file: FileOption = None,
) -> None:
    """Draw the plan, as a Gantt chart if it has a schedule."""
    with _command() as output:
        _draw(output, _task(output, actions, goal, state, strategy), format, file, default="auto")


@app.command()
def deploy_init(
    out: Annotated[Path, Argument(help="The folder to write.")],
    graph_factory: Annotated[
        str,
        Option(
            metavar="MODULE:NAME",
            help="Actions, a graph or a served graph, or a function that returns one.",
        ),
    ],
    name: Annotated[
        str | None, Option(metavar="TEXT", help="The name of the assistant and the MCP tool.")
    ] = None,
    description: Annotated[
        str | None, Option(metavar="TEXT", help="What MCP clients are told of it.")
    ] = None,
    no_auth: Annotated[
        bool, Option("--no-auth", help="Ask for no token: anyone can start and approve runs.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Overwrite files.")] = False,
) -> None:
    """Write a folder that `langgraph dev` serves."""
    from shlex import quote

    from langgoap.cli.references import load, load_module, split
    from langgoap.cli.task import Actions
    from langgoap.deploy import scaffold

    with _command() as output:
        source, attribute = split(graph_factory)
        # A factory is not called: it may need keys that only the server has.
        if not callable(factory := load(graph_factory)) and not hasattr(factory, "service"):
            Actions.load(graph_factory)
        scaffold.scaffold_deployment(
            out,
            graph_factory_module=load_module(source).__name__,
            graph_factory_attr=attribute,
            agent_name=scaffold.NAME if name is None else name,
            agent_description=scaffold.DESCRIPTION if description is None else description,
            auth=not no_auth,
            force=force,
        )
        steps = [f"cd {quote(str(out))}", 'pip install ".[dev]"', "langgraph dev"]
        tokens = "" if no_auth else ", with a caller's and an approver's token in its .env"
        output.result("\n  ".join([f"Wrote {out}{tokens}. To serve it:\n", *steps]))


@contextmanager
def _command() -> Iterator[Output]:
    """Turns errors into a message and an exit status, and keeps prints out of the result."""
    from langgoap.cli.output import Output
    from langgoap.cli.references import describe

    output = Output()
    try:
        with redirect_stdout(sys.stderr):
            yield output
    except (Exit, BrokenPipeError):
        raise
    except Exception as error:  # noqa: BLE001 - the edge of user code
        output.note("Error: ", describe(error), "bold red")
        limit = isinstance(error, langgoap.PlanningLimitError)
        raise Exit(NOT_REACHED if limit else BAD_USAGE) from None


def _task(
    output: Output, actions: str, goal: str | None, state: str | None, strategy: str | None = None
) -> Task:
    from langgoap.cli.task import Task

    chosen = None if strategy is None else _strategy(strategy)
    return Task.load(actions, goal, state, chosen, output)


def _strategy(name: str) -> Any:
    from langgoap.cli.references import load
    from langgoap.model import checks

    if ":" not in name:
        return getattr(langgoap, _STRATEGIES[checks.choice("--strategy", name, _STRATEGIES)])()
    strategy = load(name)
    if isinstance(strategy, type) or not hasattr(strategy, "plan"):
        raise langgoap.DefinitionError(f"{name} must be an object with a plan() method.")
    return strategy


def _draw(output: Output, task: Task, format: str | None, file: Path | None, default: str) -> None:
    from langgoap.cli.output import as_json
    from langgoap.render.svg import render_svg

    suffix = file.suffix.lower() if file else ""
    if suffix in (".png", ".jpg", ".jpeg", ".pdf"):
        raise langgoap.DefinitionError(
            f"Can't write {suffix}. Write .svg, or pipe `-f dot` into `dot -T{suffix[1:]}`."
        )
    format = format or _SUFFIXES.get(suffix, default)
    found = task.plan()
    if isinstance(found, str):
        output.note("", found)
        if format == "json":
            nothing = {"action_names": None, "total_cost": None, "optimal": False}
            output.result(as_json({**nothing, "reason": output.mask(found)}), file)
        raise Exit(NOT_REACHED)
    if format == "json":
        output.result(as_json(found.to_dict()), file)
    elif format == "svg":
        output.result(render_svg(found), file)
    elif file or format not in ("auto", "ascii", "gantt"):
        output.result(langgoap.visualize(found, format), file)
    else:
        output.drawing(langgoap.visualize(found, format))
