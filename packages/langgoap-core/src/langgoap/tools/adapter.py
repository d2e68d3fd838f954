"""A LangChain tool as an action."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import fields, is_dataclass
from itertools import filterfalse
from typing import Any, Self, get_args, get_origin

from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool
from pydantic import BaseModel

from langgoap.compat.tools import Callee, is_builtin
from langgoap.model import checks
from langgoap.model.action import ActionSpec, ToolUpdates
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.linking import shapes_of
from langgoap.model.values import State
from langgoap.tools.call import Caller
from langgoap.tools.hints import hints_of
from langgoap.tools.reading import READER_OPTIONS, Facts, Reader, Reading
from langgoap.tools.results import unwrap

OPTIONS = frozenset(field.name for field in fields(ActionSpec)) - {"execute", "aexecute"}


def goapify_tool(
    tool: BaseTool | Callable[..., Any],
    *,
    preconditions: State | None = None,
    effects: State | Callable[[State], State] | None = None,
    cost: float | Callable[[State], float] = 1.0,
    result_key: str | None = None,
    facts: Facts | None = None,
    parse: Callable[[Any], Any] | None = None,
    fails_if: Callable[[Any], object] | None = None,
    **action_options: Any,
) -> ActionSpec:
    """Make an action of a tool. Its arguments are read from the world state, by name.

    Args:
        tool: Any LangChain tool, or any callable that has a signature.
        preconditions: Facts that must hold before the call.
        effects: Facts expected after it.
        cost: What the planner minimises.
        result_key: Where the result is stored. A tool that takes an argument of this name
            is planned after this one.
        facts: A function from the result to the facts that it shows. Without it, a dict, model
            or JSON result overrides the declared effects that it names, and sets no other fact.
        parse: A function from the raw result to the one that is stored and read for facts.
        fails_if: Takes the raw result; true makes the call a failure. It replaces the default
            test, which looks for `"Error: ..."`, `{"error": ...}` and `{"ok": False}`.
        **action_options: Any other field of `ActionSpec`, such as `qos` or `bind`.

    Returns:
        The action.

    Raises:
        DefinitionError: An option is unknown or wrong, or an argument could not reach the tool.

    Example:
        ```python
        def risk(order_id: int) -> float:
            return 0.02


        check = goapify_tool(
            risk,
            effects={"is_fraud": False},
            facts=lambda odds: {"is_fraud": odds > 0.5},
            read_only=True,
        )
        ```
    """
    caller = Caller(tool)
    who = f"Tool {caller.tool.name!r}:"
    for option in filterfalse(OPTIONS.__contains__, action_options):
        hint = did_you_mean(option, [*OPTIONS, *READER_OPTIONS])
        raise DefinitionError(f"{who} {option!r} is not an option of goapify_tool().{hint}")
    reader = Reader(fails_if, parse, result_key, facts)
    checks.function(f"{who} parse", parse)

    options = {
        "name": caller.tool.name,
        "description": caller.tool.description,
        "returns": _if_linkable(_returned_by(parse) if parse else caller.returns),
        "preconditions": preconditions,
        "effects": effects,
        "cost": cost,
    } | action_options
    for field, found in {
        "inputs": caller.arguments.required,
        "optional_inputs": caller.arguments.optional,
        "metadata": {"args_schema": caller.arguments.schema},
    }.items():
        if field in options:
            found = {**found, **checks.mapping(f"{who} {field}", options[field])}
        options[field] = found
    return ToolAdapter(caller, reader, options).action


def as_action(thing: ActionSpec | BaseTool | Callable[..., Any]) -> ActionSpec:
    """An action as it is, and a tool or a function through `goapify_tool`."""
    return thing if isinstance(thing, ActionSpec) else goapify_tool(thing)


class ToolAdapter:
    """Joins an action to its tool: makes the call, and turns the answer into updates."""

    def __init__(self, caller: Caller, reader: Reader, options: State) -> None:
        self.caller, self.reader = caller, reader
        self.result_key, self.facts = reader.result_key, reader.facts
        who = f"Tool {options['name']!r}:"
        reader.check(who)
        outputs = checks.names(f"{who} outputs", options["outputs"]) if "outputs" in options else ()
        if self.result_key is not None:
            outputs = (*outputs, self.result_key)
        self.action = ActionSpec(
            **{**options, "outputs": outputs},
            execute=self._execute if caller.is_sync else None,
            aexecute=self._aexecute if caller.is_async else None,
        )
        if self.result_key in self.action.fact_keys_set:
            raise DefinitionError(
                f"{who} result_key {self.result_key!r} is also one of its effects, so the result "
                "would overwrite that fact. Store it under another key."
            )
        for helper in (self.action.undo, self.action.reconcile):
            if helper is not None:  # refused now, and not when there is something to undo
                as_action(helper)

    def _execute(self, state: dict[str, Any]) -> ToolUpdates:
        return self.read_result(*self.caller.call(state), state)

    async def _aexecute(self, state: dict[str, Any]) -> ToolUpdates:
        return self.read_result(*await self.caller.acall(state), state)

    def read_result(
        self, content: Any, artifact: Any = None, state: State | None = None
    ) -> ToolUpdates:
        """The updates that a result brings.

        Args:
            content: A raw result, a `ToolMessage`, a `Command`, or the updates that another
                tool's action returned, whose raw result is then read as this tool's.
            artifact: The artifact that came with it.
            state: The state of the call. Callable effects are checked only if it is given.
        """
        answer = content.raw if isinstance(content, Reading) else unwrap(content, artifact)
        return self.reader.read(self.action, answer, state)


def adapter_of(action: ActionSpec) -> ToolAdapter | None:
    """The adapter behind an action that `goapify_tool` made."""
    owner = getattr(action.execute or action.aexecute, "__self__", None)
    return owner if isinstance(owner, ToolAdapter) else None


def first_to_write_anything(actions: Sequence[ActionSpec]) -> int:
    """The position after which any input may have been written; with none, the length."""
    return next((at for at, it in enumerate(actions) if _may_write_anything(it)), len(actions))


def _may_write_anything(action: ActionSpec) -> bool:
    """A function may return keys that it does not declare, as may a tool through a `Command`."""
    adapter = adapter_of(action)
    if adapter is None:
        return bool(action.execute or action.aexecute)
    return bool(adapter.facts) or "Command" in str(adapter.caller.arguments.returns)


def _returned_by(parse: Callable[[Any], Any]) -> Any:
    kind = hints_of(Callee(parse))["return"]
    # As with `Order.model_validate_json`.
    return getattr(parse, "__self__", None) if kind is Self else kind


def _if_linkable(kind: Any) -> Any:
    """A type, if it is made of records. A `str` or a `dict` says too little to link by."""
    if is_builtin(kind):  # most hints
        return None
    if get_origin(kind) in (Awaitable, Coroutine):
        kind = get_args(kind)[-1]
    classes = [get_origin(it) or it for _, it in shapes_of(kind)]
    return kind if classes and all(map(_is_record, classes)) else None


def _is_record(kind: Any) -> bool:
    is_typed_dict = hasattr(kind, "__required_keys__")
    has_fields = issubclass(kind, BaseModel) or is_dataclass(kind) or is_typed_dict
    return has_fields and not issubclass(kind, ToolOutputMixin)
