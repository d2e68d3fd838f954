"""A model's arguments as the tool's body will get them: by name, typed, and with defaults."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo

from langgoap.compat.tools import Body, Callee
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.expression import Expression
from langgoap.model.ground import is_id
from langgoap.model.values import State
from langgoap.rules.subjects import Subject, digest
from langgoap.tools import adapter_of
from langgoap.tools.declared import aliases_of


class Signature:
    """What an action says of its tool's arguments."""

    def __init__(self, action: ActionSpec, catalog: Catalog, host_keys: frozenset[str]) -> None:
        self._action, self._catalog, self._host_keys = action, catalog, host_keys
        adapter = adapter_of(action)
        self._tool = adapter.caller.tool if adapter else None
        schema = self._tool and self._tool.args_schema
        self._fields: Mapping[str, FieldInfo] = getattr(schema, "model_fields", {})
        self._names = {alias: name for name, it in self._fields.items() for alias in aliases_of(it)}

    def read(self, written: State) -> tuple[dict[str, Any], dict[str, str]]:
        """The arguments, and their digests. An invalid one is left for the tool to refuse."""
        arguments = dict(self._defaults)
        digests = {name: digest(value) for name, value in arguments.items()}
        for alias, given in written.items():
            if not self._reaches(name := self._names.get(alias, alias)):
                continue
            arguments[name], digests[name] = given, digest(given)
            if name in self._validators:
                validate = self._validators[name].validate_python
                with suppress(Exception):  # the edge of user code, on a model's arguments
                    value = arguments[name] = validate(given)
                    # An object that is equal only to itself, such as a URL, is known by its text.
                    if value is not given and digest(value) == digest(validate(given)):
                        digests[name] = digest(value)
        return arguments, digests

    def _reaches(self, name: str) -> bool:
        """An argument that the tool would drop must not pass for what the thread knows."""
        if name in self._action.argument_types:
            return True
        catalog = self._catalog
        is_taken = name in catalog.producers or name in catalog.fact_keys or name in self._host_keys
        return not is_taken and self._takes_any

    def subject(self, arguments: State, digests: Subject) -> dict[str, str]:
        """The digest of each argument that has a value. One bound to a key takes its name."""
        found: dict[str, str] = {}
        for name, value in arguments.items():
            if value is not None and name not in self._catalog.fact_keys:
                found |= dict.fromkeys(self.names_of(name), digests[name])
        return found

    def names_of(self, argument: str) -> list[str]:
        if (key := self.key_of(argument)) is None:
            return [argument]
        return [key, argument] if is_id(argument) else [key]

    def key_of(self, argument: str) -> str | None:
        """The key that an argument is bound to, if its expression is no more than that."""
        source = self._action.bind.get(argument)
        return (
            source if isinstance(source, str) and (source,) == Expression.of(source).keys else None
        )

    @cached_property
    def _takes_any(self) -> bool:
        return self._tool is None or any(it.kind is it.VAR_KEYWORD for it in self._parameters)

    @cached_property
    def _parameters(self) -> list[Any]:
        return [*Callee(Body(self._tool).function).parameters.values()] if self._tool else []

    @cached_property
    def _validators(self) -> dict[str, TypeAdapter[Any]]:
        found = {}
        for name, kind in self._action.argument_types.items():
            if not isinstance(kind, Mapping):  # a JSON schema converts nothing
                with suppress(PydanticUserError):
                    found[name] = TypeAdapter(kind)
        return {name: it for name, it in found.items() if it.pydantic_complete}

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        optional = self._action.optional_inputs
        found = {it.name: it.default for it in self._parameters if it.default is not it.empty}
        found |= self._fields
        for name, kind in optional.items():
            if isinstance(kind, Mapping) and "default" in kind:
                found[name] = kind["default"]
        # A factory may give another value each time, which would make each call a new one.
        return {
            name: it.default if isinstance(it, FieldInfo) else it
            for name, it in found.items()
            if name in optional
            and not (isinstance(it, FieldInfo) and (it.default_factory or it.is_required()))
        }
