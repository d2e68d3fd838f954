"""Tools and a goal in, a compiled graph out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeAlias

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from pydantic import BaseModel

from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.condition import Condition
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.expression import Source
from langgoap.model.goal import Goal
from langgoap.model.qos import ActionQos
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import State
from langgoap.runtime.graph import GoapGraph
from langgoap.tools.adapter import OPTIONS, ToolAdapter, adapter_of, as_action

AnyTool: TypeAlias = BaseTool | Callable[..., Any]

_UNSET = ActionSpec("unset")


def create_goap_agent(
    tools: Iterable[AnyTool | Entry],
    goal: Goal | State | str,
    *,
    llm: BaseChatModel | str | None = None,
    preconditions: Mapping[str, State] | None = None,
    effects: Mapping[str, State] | None = None,
    resources: Mapping[str, Mapping[str, float]] | None = None,
    costs: Mapping[str, float | Callable[[State], float]] | None = None,
    result_keys: Mapping[str, str] | None = None,
    max_retries: Mapping[str, int] | None = None,
    durations: Mapping[str, timedelta] | None = None,
    effect_validators: Mapping[str, Callable[[dict[str, Any], dict[str, Any]], bool]] | None = None,
    require_human_approval: Mapping[str, bool | type[BaseModel]] | Iterable[str] | None = None,
    read_only: Mapping[str, bool] | Iterable[str] | None = None,
    qos: Mapping[str, ActionQos] | None = None,
    bind: Mapping[str, Mapping[str, Source]] | None = None,
    about: Mapping[str, Sequence[str] | Mapping[str, Sequence[str]]] | None = None,
    undo: Mapping[str, AnyTool | ActionSpec] | None = None,
    **graph_kwargs: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Build a graph that plans the cheapest calls to a goal, runs them, and replans on failure.

    Each mapping is keyed by tool name.

    Args:
        tools: LangChain tools, plain callables, ready actions, conditions and subgoals.
        goal: What to reach. A string is interpreted once, now, by `llm`.
        llm: A chat model, or its name. It is used only for a string goal.
        preconditions: Facts that must hold before a call.
        effects: Facts expected after it.
        resources: What each attempt consumes, such as `{"cost_usd": 0.02}`.
        costs: What the planner minimises. A tool costs 1 unless given.
        result_keys: Where a result is stored, for the tools that take an argument of that name.
        max_retries: Failures that are forgiven before a tool is blacklisted.
        durations: How long a call takes, for scheduling.
        effect_validators: Checks of the states before and after a call.
        require_human_approval: The tools that a person must approve: a list of names, or for
            each name `True` or the Pydantic class of a form.
        read_only: The tools that change nothing: a list of names, or a bool for each name.
        qos: Retries in place, or `FIRE_ONCE`.
        bind: For each argument that is not read from the key of its name, an expression.
        about: The arguments that a tool's facts and outputs are about, if not all.
        undo: The tool that takes a call back.
        **graph_kwargs: Options of `GoapGraph`, and of its `compile`, such as `checkpointer`.

    Returns:
        The compiled graph, with its goal as `goap_goal`.

    Raises:
        DefinitionError: A mapping names no tool, a value is wrong, or a string goal has no `llm`.

    Example:
        ```python
        agent = create_goap_agent(
            [check, refund],
            GoalSpec({"refunded": True}),
            effects={"check": {"is_fraud": False}, "refund": {"refunded": True}},
            preconditions={"refund": {"is_fraud": False}},
            read_only=["check"],
        )
        result = agent.invoke({"world_state": {"order_id": 7}})
        ```
    """
    if isinstance(tools, BaseTool | str) or not isinstance(tools, Iterable):
        raise DefinitionError(f"tools must be a list, not a {type(tools).__name__}.")
    listed = [it if isinstance(it, Condition | Subgoal) else as_action(it) for it in tools]
    options: dict[str, dict[str, Any]] = {
        it.name: {} for it in listed if isinstance(it, ActionSpec)
    }
    for argument, option, by_name in (
        ("preconditions", "preconditions", preconditions),
        ("effects", "effects", effects),
        ("resources", "resources", resources),
        ("costs", "cost", costs),
        ("result_keys", "result_key", result_keys),
        ("max_retries", "max_retries", max_retries),
        ("durations", "duration", durations),
        ("effect_validators", "effect_validator", effect_validators),
        ("require_human_approval", "require_human_approval", require_human_approval),
        ("read_only", "read_only", read_only),
        ("qos", "qos", qos),
        ("bind", "bind", bind),
        ("about", "about", about),
        ("undo", "undo", undo),
    ):
        if getattr(_UNSET, option, None) is False and not isinstance(by_name, Mapping | None):
            by_name = dict.fromkeys(checks.names(argument, by_name), True)
        for name, value in checks.mapping(argument, by_name).items():
            if name not in options:
                hint = did_you_mean(name, options)
                raise DefinitionError(f"{argument} names {name!r}, which is not a tool.{hint}")
            options[name][option] = value
    actions = Catalog(
        _amended(it, **options[it.name]) if isinstance(it, ActionSpec) else it for it in listed
    )
    _ = actions.fed_by_type  # an ambiguous link is refused now, and not in the first run
    if isinstance(goal, str):
        if llm is None:
            raise DefinitionError("A goal in words needs llm= to interpret it. Or give a GoalSpec.")
        goal = _interpreter()(llm, actions).interpret(goal)
    own = [it.name for it in fields(GoapGraph) if it.name in graph_kwargs]
    graph = GoapGraph(actions, goal=goal, **{name: graph_kwargs.pop(name) for name in own})
    return graph.compile(**graph_kwargs)


def _interpreter() -> Any:
    """`GoalInterpreter`, which is in a package that builds on this one, and may be missing."""
    try:
        return import_module("langgoap_tools").GoalInterpreter
    except ModuleNotFoundError as error:
        raise ImportError("A goal in words needs the langgoap-tools package.") from error


def _amended(action: ActionSpec, **changes: Any) -> ActionSpec:
    """A ready action with the fields that it left unset. What it did set is never dropped."""
    if not changes:
        return action
    adapter = adapter_of(action)
    for option, value in changes.items():
        holder = adapter if option == "result_key" else action
        if getattr(holder, option, None) not in (getattr(_UNSET, option, None), value):
            raise DefinitionError(f"Action {action.name!r} already has {option}; give it once.")
    if adapter:  # built anew, so that its results are read against the new effects
        reader = replace(adapter.reader, result_key=changes.pop("result_key", adapter.result_key))
        options = {option: getattr(action, option) for option in OPTIONS} | changes
        return ToolAdapter(adapter.caller, reader, options).action
    if "result_key" in changes:
        raise DefinitionError(f"result_keys names {action.name!r}, which is an action, not a tool.")
    return replace(action, **changes)
