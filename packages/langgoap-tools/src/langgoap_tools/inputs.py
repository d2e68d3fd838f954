"""The types of actions' inputs: Python types, or the JSON schemas of MCP tools."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import from_json
from referencing import Registry

from langgoap.model.action import ActionSpec
from langgoap.model.display import as_text
from langgoap.model.values import EMPTY, State, is_hashable


class InputType:
    """What one action takes under one name.

    Attributes:
        schema: Its JSON schema; `None` if JSON can't give such a value, as with an open client.
    """

    def __init__(self, action: ActionSpec, key: str) -> None:
        kind = action.inputs[key] if key in action.inputs else action.optional_inputs[key]
        self._arguments = arguments_schema(action)
        self._adapter: TypeAdapter[Any] | None = None
        self.schema: State | None = kind
        if not isinstance(kind, Mapping):
            self._adapter, self.schema = (_adapt if is_hashable(kind) else _adapt.__wrapped__)(kind)
        if self.schema is not None:  # a tool's own schema adds descriptions and bounds
            self.schema = self._arguments.get("properties", EMPTY).get(key, self.schema)

    def read(self, value: object) -> Any:
        """`value` as this type.

        Raises:
            ValueError: If it is not one.
        """
        for reading in _readings(value):
            if self._adapter is None:
                # The empty registry keeps a `$ref` from being fetched over the network.
                whole = Draft202012Validator(self._arguments, registry=Registry())
                if whole.evolve(schema=self.schema).is_valid(reading):
                    return reading
                continue
            with suppress(ValidationError):
                typed = self._adapter.validate_python(reading)
                # Pydantic would read `true` as order number 1.
                if not isinstance(reading, bool) or isinstance(typed, bool):
                    return typed
        raise ValueError(f"it must fit {as_text(self.schema)}")


def arguments_schema(action: ActionSpec) -> State:
    """The JSON schema of a tool's arguments; empty for an action that is no tool."""
    schema: State = action.metadata.get("args_schema", EMPTY)
    return schema


def _readings(value: object) -> Iterator[object]:
    """A model writes a list or an object as JSON text, and may write a code as a number."""
    yield value
    if isinstance(value, str):
        with suppress(ValueError):
            yield from_json(value, allow_inf_nan=False)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield as_text(value)


@lru_cache(maxsize=1024)
def _adapt(kind: Any) -> tuple[TypeAdapter[Any] | None, State | None]:
    # A model brings its own config, and refuses ours.
    for config in (ConfigDict(allow_inf_nan=False), None):
        with suppress(PydanticUserError):
            adapter = TypeAdapter(kind, config=config)
            return adapter, adapter.json_schema()
    return None, None
