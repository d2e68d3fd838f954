"""A tool's answer, read against what its action declares."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from inspect import iscoroutinefunction
from typing import Any, TypeAlias

from langchain_core.tools import ToolException

from langgoap.model import checks
from langgoap.model.action import ActionSpec, ToolUpdates
from langgoap.model.display import as_text
from langgoap.model.errors import DefinitionError, UnreadableResult
from langgoap.model.values import EMPTY, State
from langgoap.rules.results import from_json_text, misreading, named_in, returned_error
from langgoap.tools.results import Answer

Facts: TypeAlias = Callable[[Any], State | None]

_BOOL_TEXTS = {"true": True, "false": False, "True": True, "False": False}


@dataclass(frozen=True)
class Reader:
    """The options of `goapify_tool` that say how a result is read, in the order of their use."""

    fails_if: Callable[[Any], object] | None = None
    parse: Callable[[Any], Any] | None = None
    result_key: str | None = None
    facts: Facts | None = None

    def check(self, who: str) -> None:
        if self.result_key is not None:
            checks.text(f"{who} result_key", self.result_key)
        for name in ("fails_if", "parse", "facts"):
            if (function := getattr(self, name)) is None:
                continue
            checks.function(f"{who} {name}", function)
            if iscoroutinefunction(function):
                raise DefinitionError(f"{who} {name} can't be async.")

    def read(self, action: ActionSpec, raw: Answer, state: State | None = None) -> "Reading":
        """The updates that an answer brings. `state` is that of the call, if it is known.

        Raises:
            ToolException: The answer is an error.
            UnreadableResult: What it shows can't be told.
        """
        self._raise_if_error(action, raw)
        answer = self._parsed(action, raw)
        facts = self.facts and _apply(action, "facts", self._checked_facts, answer.result)
        keys = (*action.outputs, *(() if self.facts else action.fact_keys_set))
        given = (answer.content,) if answer.artifact is None else (answer.content, answer.artifact)
        sources = [*map(from_json_text, given)] if keys else []
        updates = _named_once(answer.blocks, keys) if answer.blocks else {}
        for source in sources:
            updates |= named_in(source, keys)
        if self.result_key is not None:
            updates[self.result_key] = answer.result
        updates |= {**answer.update, **(facts or EMPTY)}

        unshown = {key: it for key, it in _declared(action, state).items() if key not in updates}
        if unshown and not self.facts:
            updates |= self._from_bool(action, answer.result, unshown)
        for source in [facts] if self.facts else [*sources, answer.blocks]:
            if unshown and (why := misreading(source, action, declared=unshown)):
                raise UnreadableResult(why)
        reading = Reading(updates, answer, action, lambda other: self.read(other, raw, state))
        reading.raw, reading.shown_facts = raw, list(facts or ())
        return reading

    def _raise_if_error(self, action: ActionSpec, raw: Answer) -> None:
        if fails_if := self.fails_if:
            if _apply(action, "fails_if", lambda result: bool(fails_if(result)), raw.result):
                raise ToolException(as_text(raw.content))
            return
        # Of several objects each is a row, and one row's "error" is data.
        for part in (raw.content, raw.artifact, *(raw.blocks if len(raw.blocks) == 1 else ())):
            if part is not None and (error := returned_error(part, action)) is not None:
                raise part if isinstance(part, Exception) else ToolException(error)

    def _parsed(self, action: ActionSpec, raw: Answer) -> Answer:
        # An MCP tool's JSON text arrives decoded.
        is_decoded = self.parse is json.loads and isinstance(raw.result, dict | list)
        if self.parse is None or is_decoded:
            return raw
        result = _apply(action, "parse", self.parse, raw.result)
        if raw.artifact is None or result is None:
            return Answer(result, update=raw.update)
        return Answer(raw.content, result, raw.update)

    def _checked_facts(self, result: Any) -> State | None:
        shown = self.facts(result) if self.facts else None
        if shown is not None and not isinstance(shown, Mapping):
            raise TypeError(f"facts gave a {type(shown).__name__}, not a dict.")
        return shown

    def _from_bool(self, action: ActionSpec, result: object, declared: State) -> State:
        if (verdict := _as_bool(result)) is None:
            return EMPTY
        for key in (key for key, value in declared.items() if value is False):
            raise UnreadableResult(
                f"{action.name!r} returned {verdict}, which may mean either that {key!r} is "
                f"{verdict} or that the check {'passed' if verdict else 'failed'}. Say which "
                f"with facts=, as in facts=lambda result: {{{key!r}: result}}."
            )
        if self.result_key is not None:
            return EMPTY
        return {key: verdict for key, value in declared.items() if value is True}


READER_OPTIONS = tuple(field.name for field in fields(Reader))


class Reading(ToolUpdates):
    """The updates that a tool's answer brings.

    Attributes:
        value: What `result_key` would store. Unlike `result`, it is the artifact if there is one.
        raw: The answer before `parse`.
    """

    raw: Answer

    def __init__(
        self,
        updates: State,
        answer: Answer,
        action: ActionSpec,
        read_for: Callable[[ActionSpec], State],
    ) -> None:
        # The result may be shown to a model, which an artifact is not meant for.
        super().__init__(updates, answer.result if action.returns else answer.content)
        self.value, self._action, self._read_for = answer.result, action, read_for

    def for_action(self, action: ActionSpec) -> State:
        """A copy made by `dataclasses.replace` has this tool, but may declare other effects."""
        own = self._action
        is_alike = (action.effects, action.outputs) == (own.effects, own.outputs)
        return self if is_alike else self._read_for(action)


def _apply(action: ActionSpec, option: str, function: Callable[[Any], Any], result: Any) -> Any:
    try:
        return function(result)
    except Exception as error:
        if action.read_only:  # it changed nothing, so it may be tried again
            raise
        raise UnreadableResult(
            f"{action.name!r} returned, but its {option} function raised "
            f"{type(error).__name__}: {error}. The call may have done its work. Make {option} "
            "handle this result, or set read_only=True if the tool changes nothing."
        ) from error


def _declared(action: ActionSpec, state: State | None) -> State:
    if callable(action.effects):
        return EMPTY if state is None else action.effects_in(state)
    return action.effects


def _named_once(blocks: tuple[State, ...], keys: tuple[str, ...]) -> dict[str, Any]:
    """A key that several blocks hold is a column of rows, and no one value of it is the answer."""
    found = {key: [it[key] for it in blocks if key in it] for key in keys}
    return {key: values[0] for key, values in found.items() if len(values) == 1}


def _as_bool(result: Any) -> bool | None:
    """Python's bool, NumPy's, or the text that an MCP server makes of one."""
    if isinstance(result, str):
        return _BOOL_TEXTS.get(result.strip())
    return bool(result) if type(result).__name__ in ("bool", "bool_") else None
