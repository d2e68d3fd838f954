"""The types of actions' inputs: Python types, or the JSON schemas of MCP tools."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import from_json

from langgoap_tools.wire import as_text


class InputType:
    """What one action takes under one name."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        try:
            return TypeAdapter(self._kind, config=ConfigDict(allow_inf_nan=False))
        except PydanticUserError:  # a model brings its own config
            return TypeAdapter(self._kind)

    @cached_property
    def schema(self) -> Mapping[str, Any] | None:
        """Its JSON schema; `None` if text can't describe such a value, as with an open client."""
        if isinstance(self._kind, Mapping):
            return self._kind
        try:
            return self._adapter.json_schema()
        except PydanticUserError:
            return None

    def read(self, value: object) -> Any:
        """`value` as this type. A model writes a list or an object as JSON text.

        Raises:
            ValueError: If it is not one.
        """
        readings = [value]
        if isinstance(value, str):
            with suppress(ValueError):
                readings.append(from_json(value, allow_inf_nan=False))
        elif isinstance(value, int | float) and not isinstance(value, bool):
            readings.append(as_text(value))
        for reading in readings:
            if isinstance(self._kind, Mapping):
                if Draft202012Validator(self._kind).is_valid(reading):
                    return reading
                continue
            with suppress(ValidationError):
                typed = self._adapter.validate_python(reading)
                # Pydantic would read `true` as order number 1.
                if not isinstance(reading, bool) or isinstance(typed, bool):
                    return typed
        raise ValueError(f"it must fit {as_text(self.schema)}")
