"""Tools and a goal in, a compiled graph out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from datetime import timedelta
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph

import langgoap
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.tools.adapter import OPTIONS, ToolAdapter, adapter_of, goapify_tool
from langgoap.tools.call import as_tool

_UNSET = ActionSpec("unset")


def create_goap_agent(
    tools: Iterable[BaseTool | Callable[..., Any] | ActionSpec],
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
    **graph_kwargs: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Build a graph that plans the cheapest calls to a goal, runs them, and replans on failure.

    Each mapping is keyed by tool name.

    Args:
        tools: LangChain tools, plain functions, or ready actions.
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
        **graph_kwargs: Options of `GoapGraph`, and of its `compile`, such as `checkpointer`.

    Returns:
        The compiled graph, with its goal as `goap_goal`.

    Raises:
        DefinitionError: A mapping names no tool, a value is wrong, or a string goal has no `llm`.
    """
    if isinstance(tools, BaseTool | str) or not isinstance(tools, Iterable):
        raise DefinitionError(f"tools must be a list, not a {type(tools).__name__}.")
    listed = [it if isinstance(it, ActionSpec) else as_tool(it) for it in tools]
    options: dict[str, dict[str, Any]] = {it.name: {} for it in listed}
    for argument, option, by_name in (
        ("preconditions", "preconditions", preconditions),
        ("effects", "effects", effects),
        ("resources", "resources", resources),
        ("costs", "cost", costs),
        ("result_keys", "result_key", result_keys),
        ("max_retries", "max_retries", max_retries),
        ("durations", "duration", durations),
        ("effect_validators", "effect_validator", effect_validators),
    ):
        for name, value in checks.mapping(argument, by_name).items():
            if name not in options:
                hint = did_you_mean(name, options)
                raise DefinitionError(f"{argument} names {name!r}, which is not a tool.{hint}")
            options[name][option] = value
    actions = Catalog(
        _amended(it, **options[it.name])
        if isinstance(it, ActionSpec)
        else goapify_tool(it, **options[it.name])
        for it in listed
    )
    if isinstance(goal, str):
        if llm is None:
            raise DefinitionError("A goal in words needs llm= to interpret it. Or give a GoalSpec.")
        goal = langgoap.GoalInterpreter(llm, actions).interpret(goal)
    own = [it.name for it in fields(langgoap.GoapGraph) if it.name in graph_kwargs]
    graph = langgoap.GoapGraph(actions, goal=goal, **{name: graph_kwargs.pop(name) for name in own})
    return graph.compile(**graph_kwargs)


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
        result_key = changes.pop("result_key", adapter.result_key)
        options = {option: getattr(action, option) for option in OPTIONS} | changes
        return ToolAdapter(adapter.caller, result_key, adapter.facts, options).action
    if "result_key" in changes:
        raise DefinitionError(f"result_keys names {action.name!r}, which is an action, not a tool.")
    return replace(action, **changes)
