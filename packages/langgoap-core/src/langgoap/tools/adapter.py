"""A LangChain tool as an action."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from inspect import iscoroutinefunction
from typing import Any, TypeAlias

from langchain_core.tools import BaseTool

from langgoap.model import checks
from langgoap.model.action import ActionSpec, ToolUpdates
from langgoap.model.errors import DefinitionError, GoapError, did_you_mean
from langgoap.model.values import State
from langgoap.tools.call import Caller, as_tool
from langgoap.tools.results import Answer, named_in, unwrap

Facts: TypeAlias = Callable[[Any], State | None]

OPTIONS = frozenset(field.name for field in fields(ActionSpec)) - {"execute", "aexecute"}


def goapify_tool(
    tool: BaseTool | Callable[..., Any],
    *,
    preconditions: State | None = None,
    effects: State | Callable[[State], State] | None = None,
    cost: float | Callable[[State], float] = 1.0,
    result_key: str | None = None,
    facts: Facts | None = None,
    **action_options: Any,
) -> ActionSpec:
    """Make an action of a tool. Its arguments are read from the world state, by name.

    Args:
        tool: Any LangChain tool, or a plain function.
        preconditions: Facts that must hold before the call.
        effects: Facts expected after it.
        cost: What the planner minimises.
        result_key: Where the raw result is stored. A tool that takes an argument of this name
            is planned after this one.
        facts: A function from the result to the facts that it shows. Without it, a dict or
            model result overrides the declared effects that it names, and sets no other fact.
        **action_options: Any other field of `ActionSpec`, such as `qos` or `resources`.

    Raises:
        DefinitionError: An option is unknown or wrong.
    """
    caller = Caller(as_tool(tool))
    who = f"Tool {caller.tool.name!r}:"
    for option in action_options.keys() - OPTIONS:
        hint = did_you_mean(option, [*OPTIONS, "result_key", "facts"])
        raise DefinitionError(f"{who} {option!r} is not an option of goapify_tool().{hint}")
    checks.function(f"{who} facts", facts)
    if facts and iscoroutinefunction(facts):
        raise DefinitionError(f"{who} facts can't be async.")

    options = {
        "name": caller.tool.name,
        "description": caller.tool.description,
        "returns": caller.returns,
        "preconditions": preconditions,
        "effects": effects,
        "cost": cost,
    } | action_options
    for field, found in {
        "inputs": caller.arguments.required,
        "optional_inputs": caller.arguments.optional,
        "metadata": {"args_schema": caller.arguments.schema},
    }.items():
        options[field] = {**found, **checks.mapping(f"{who} {field}", options.get(field))}
    return ToolAdapter(caller, result_key, facts, options).action


class ToolAdapter:
    """Joins an action to its tool: makes the call, and turns the answer into updates."""

    def __init__(
        self, caller: Caller, result_key: str | None, facts: Facts | None, options: State
    ) -> None:
        self.caller, self.result_key, self.facts = caller, result_key, facts
        who = f"Tool {options['name']!r}:"
        outputs = checks.names(f"{who} outputs", options.get("outputs", ()))
        if result_key is not None:
            outputs = (*outputs, checks.text(f"{who} result_key", result_key))
        self.action = ActionSpec(
            **{**options, "outputs": outputs},
            execute=self._execute if caller.is_sync else None,
            aexecute=self._aexecute if caller.is_async else None,
        )
        if result_key in self.action.fact_keys_set:
            raise DefinitionError(
                f"{who} result_key {result_key!r} is also one of its effects, so the result "
                "would overwrite that fact. Store it under another key."
            )

    def _execute(self, state: dict[str, Any]) -> ToolUpdates:
        return self.read_result(*self.caller.call(state))

    async def _aexecute(self, state: dict[str, Any]) -> ToolUpdates:
        return self.read_result(*await self.caller.acall(state))

    def read_result(self, content: Any, artifact: Any = None) -> ToolUpdates:
        """The updates that a result brings. It may be raw, a `ToolMessage` or a `Command`."""
        return _Reading(self, self.action, unwrap(content, artifact))


class _Reading(ToolUpdates):
    """A tool's answer, read against what an action declares."""

    def __init__(self, adapter: ToolAdapter, action: ActionSpec, answer: Answer) -> None:
        self._adapter, self._action, self._answer = adapter, action, answer
        result_key, facts = adapter.result_key, adapter.facts
        declared = (*action.outputs, *(() if facts else action.fact_keys_set))
        updates = named_in(answer.content, declared) | named_in(answer.artifact, declared)
        if result_key is not None:
            updates[result_key] = answer.result
        updates |= answer.update
        if facts and (shown := facts(answer.result)) is not None:
            if not isinstance(shown, Mapping):
                kind = type(shown).__name__
                raise GoapError(f"Tool {action.name!r}: facts gave a {kind}, not a dict.")
            updates |= shown
            self.shown_facts = list(shown)
        # The result may be shown to a model, which an artifact is not meant for.
        super().__init__(updates, answer.result if action.returns else answer.content)

    def for_action(self, action: ActionSpec) -> State:
        """A copy made by `dataclasses.replace` has this adapter, but may declare other effects."""
        return self if action is self._action else _Reading(self._adapter, action, self._answer)


def adapter_of(action: ActionSpec) -> ToolAdapter | None:
    """The adapter behind an action that `goapify_tool` made."""
    owner = getattr(action.execute or action.aexecute, "__self__", None)
    return owner if isinstance(owner, ToolAdapter) else None
