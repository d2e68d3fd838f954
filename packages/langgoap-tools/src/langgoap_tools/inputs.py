"""The types of actions' inputs: Python types, or the JSON schemas of MCP tools."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import jsonschema
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import SchemaError, SchemaValidator, core_schema, from_json
from referencing import Registry

from langgoap.model.action import ActionSpec
from langgoap.model.display import as_text
from langgoap.model.values import EMPTY, State, is_hashable
from langgoap.tools.schemas import normalized


class InputType:
    """What one action takes under one name.

    Attributes:
        schema: Its JSON schema; `None` if JSON can't give such a value, as with an open client.
        definitions: What the references in `schema` name.
    """

    def __init__(self, action: ActionSpec, key: str) -> None:
        kind = action.inputs[key] if key in action.inputs else action.optional_inputs[key]
        self._adapter: TypeAdapter[Any] | None = None
        self.schema: State | None = kind
        if not isinstance(kind, Mapping):
            self._adapter, self.schema = (_adapt if is_hashable(kind) else _adapt.__wrapped__)(kind)
        whole = arguments_schema(action)
        if self.schema is not None and key in whole.get("properties", EMPTY):
            self.schema = whole["properties"][key] or {}  # it adds descriptions and bounds
        elif self.schema is not None:
            whole = self.schema = self.schema if self._adapter else normalized(self.schema)
        self.definitions: State = whole.get("$defs", EMPTY)

    def read(self, value: object) -> Any:
        """`value` as this type.

        Raises:
            ValueError: If it is not one.
        """
        for reading in _readings(value):
            if self._adapter is None:
                if _fits(reading, {**(self.schema or EMPTY), "$defs": self.definitions}):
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


def _fits(value: Any, schema: State) -> bool:
    # The empty registry keeps a `$ref` from being fetched over the network.
    with suppress(re.error):  # in `patternProperties`; the tool's server has the last word
        return bool(_Validator(schema, registry=Registry()).is_valid(value))
    return True


def _pattern(_: object, pattern: str, value: object, __: object) -> Iterator[Exception]:
    """Python's `re` lacks a part of JSON Schema's syntax, such as `\\p{L}`, which Rust's has."""
    for engine in ("rust-regex", "python-re") if isinstance(value, str) else ():
        with suppress(SchemaError, re.error):
            text = core_schema.str_schema(pattern=pattern, regex_engine=engine)
            if not SchemaValidator(text).isinstance_python(value):
                yield jsonschema.ValidationError(f"it must match {pattern}")
            return


_Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    jsonschema.Draft202012Validator, {"pattern": _pattern}
)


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
