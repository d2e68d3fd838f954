"""What a tool takes, and how the values in the world state become the arguments of its body."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any
from uuid import uuid4

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolRuntime
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainValidator,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    v1,
)
from pydantic.fields import FieldInfo
from pydantic_core import SchemaError

from langgoap.compat.tools import Callee, Parsed, has_own_parser, parse_input
from langgoap.model.errors import DefinitionError, NotPerformed
from langgoap.model.goal_json import field_errors
from langgoap.model.values import is_hashable
from langgoap.tools.declared import STARS, Argument, in_json_schema, in_model, in_signature, split
from langgoap.tools.hints import hints_of
from langgoap.tools.injection import inject
from langgoap.tools.schemas import normalized, with_all_properties

# LangChain leaves a parameter with one of these names out of the schema that it infers.
_DROPPED = ("callbacks", "run_manager", "self", "cls")
_CACHED_TYPES = 1024  # more than a large catalog has


class Arguments(ABC):
    """A tool's signature, read once.

    Attributes:
        required: The types of the arguments that the world state must hold, by name.
        optional: The same for those that it may hold.
        schema: Both kinds as a JSON schema, with their descriptions and constraints.
        returns: The tool's return annotation.
    """

    returns: Any
    schema: dict[str, Any]

    def __init__(self, tool_name: str, arguments: Iterable[Argument]) -> None:
        self._tool_name = tool_name
        self._plain: list[Argument] = []
        self._injected: list[Argument] = []
        for it in arguments:
            (self._injected if it.injection else self._plain).append(it)
        self.required = {it.name: it.kind for it in self._plain if it.required}
        self.optional = {it.name: it.kind for it in self._plain if not it.required}

    def read(self, state: dict[str, Any]) -> dict[str, Any]:
        """The input of one call, as callbacks and traces see it."""
        return {it.alias or it.name: state[it.name] for it in self._plain if it.name in state}

    def parse(self, state: dict[str, Any], given: dict[str, Any], _call_id: object) -> Parsed:
        """The body's arguments: `given` once it is validated, and the injected ones."""
        call_id, injected = None, {}
        if self._injected:
            call_id = f"call_{uuid4().hex}"
            injected = dict(inject(self._tool_name, self._injected, state, call_id))
        try:
            return self._validated(given, injected, call_id)
        except (ValidationError, v1.ValidationError) as error:
            # Only an error from here shows that the body never ran: it may raise the same kind.
            raise self._bad(field_errors(error)) from None  # type: ignore[arg-type]

    def _bad(self, problems: str) -> NotPerformed:
        return NotPerformed(f"Tool {self._tool_name!r} got bad arguments: {problems}")

    @abstractmethod
    def _validated(
        self, given: dict[str, Any], injected: dict[str, Any], call_id: str | None
    ) -> Parsed: ...


class FunctionArguments(Arguments):
    """Those of a plain callable. No model is made of them, so any name will do."""

    def __init__(self, name: str, callee: Callee) -> None:
        hints = hints_of(callee)
        super().__init__(name, in_signature(callee, hints))
        self.returns, self.schema = split(hints["return"])[0], _json_schema(self._plain)
        self._parameters = callee.parameters
        self._validators = {it.name: _for_hint(_validator, it.hint) for it in self._plain}

    def _validated(
        self, given: dict[str, Any], injected: dict[str, Any], call_id: str | None
    ) -> Parsed:
        values = dict(injected)
        problems: list[str] = []
        for name, validator in self._validators.items():
            default = self._parameters[name].default
            if name in given:
                try:
                    values[name] = validator.validate_python((given[name],))[0]
                except ValidationError as error:
                    problems += (
                        f"{'.'.join(map(str, (name, *it['loc'][1:])))}: {it['msg']}"
                        for it in error.errors()
                    )
            elif name in self.required:
                problems.append(f"{name}: Field required")
            elif isinstance(default, FieldInfo):
                values[name] = default.get_default(call_default_factory=True, validated_data=values)
        if problems:
            raise self._bad("; ".join(problems))
        by_position = [it for it in self._parameters.values() if it.kind is it.POSITIONAL_ONLY]
        return tuple(values.pop(it.name, it.default) for it in by_position), values


class ToolArguments(Arguments):
    """Those of a LangChain tool, whose schema validates them."""

    def __init__(self, tool: BaseTool, callee: Callee) -> None:
        hints = hints_of(callee)
        given = tool.args_schema
        schema = with_all_properties(normalized(given)) if isinstance(given, dict) else None
        found = in_model(tool, callee) if schema is None else in_json_schema(schema)
        declared = {it.name: it for it in found}
        # A hand-written schema leaves out what is injected, which only the function shows.
        named = () if callee.is_simple else in_signature(callee, hints)
        injected = {it.name: it for it in named if it.injection}
        if not (callee.is_simple and callee.parameters.keys() <= declared.keys()):
            _check_names(tool.name, callee, declared, injected)
        super().__init__(tool.name, (declared | injected).values())
        self._tool, self._declared = tool, declared
        self.returns = split(hints["return"])[0]
        self.schema = _json_schema(self._plain) if schema is None else schema

    def _validated(
        self, given: dict[str, Any], injected: dict[str, Any], call_id: str | None
    ) -> Parsed:
        tool, schema = self._tool, self._tool.args_schema
        if not (isinstance(schema, type) and issubclass(schema, BaseModel)) or has_own_parser(tool):
            args, kwargs = parse_input(tool, given | injected, call_id)
            return args, kwargs | injected
        # LangChain reads the model back through its serializer, which may drop or rename a field.
        model = schema.model_validate(
            given | {name: it for name, it in injected.items() if name in self._declared},
            by_name=True,
        )
        return (), {name: getattr(model, name) for name in self._declared} | injected


def _check_names(
    tool_name: str,
    callee: Callee,
    declared: dict[str, Argument],
    injected: dict[str, Argument],
) -> None:
    """Refuse an argument that would not reach the body, which would then run with its default."""
    supplied = callee.supplied
    named = [name for name, it in callee.parameters.items() if it.kind not in STARS]
    taken = [name for name, it in injected.items() if it.injection is ToolRuntime]
    lost = [
        *(it for it in (*supplied, *taken) if it in declared and not declared[it].injection),
        *(it for it in named if it in _DROPPED and it not in declared and it not in supplied),
        *(it for it in named if f"v__{it}" in declared),
    ]
    if lost:
        raise DefinitionError(
            f"Tool {tool_name!r}: LangChain uses the name {lost[0]!r} itself, so that argument "
            "would not reach the tool. Rename it, or give goapify_tool() a plain function."
        )


def _json_schema(arguments: list[Argument]) -> dict[str, Any]:
    """Built by argument, because types repeat and a whole model's schema takes a millisecond."""
    properties, definitions = {}, {}
    for it in arguments:
        properties[it.name] = schema = dict(_for_hint(_schema, it.hint))
        definitions.update(schema.pop("$defs", {}))
        if it.description:
            schema["description"] = it.description
    required = [it.name for it in arguments if it.required]
    whole = {"type": "object", "properties": properties, "required": required}
    return whole | {"$defs": definitions} if definitions else whole


def _for_hint(build: Any, hint: Any) -> Any:
    # The repr keeps apart hints that are equal but validate differently: int | str, str | int.
    return (build if is_hashable(hint) else build.__wrapped__)(hint, repr(hint))


@lru_cache(maxsize=_CACHED_TYPES)
def _schema(hint: Any, _key: str) -> dict[str, Any]:
    if not _is_old_model(hint):
        with suppress(PydanticUserError):  # a client or an array has no JSON form
            return TypeAdapter(hint).json_schema()
    return {}


@lru_cache(maxsize=_CACHED_TYPES)
def _validator(hint: Any, _key: str) -> TypeAdapter[Any]:
    """It takes the value in a tuple, since a model's own adapter would refuse our config."""
    if _is_old_model(hint):
        hint = Annotated[Any, PlainValidator(hint.validate)]
    # Pydantic can't check a Protocol, nor `typing.TypedDict` on Python 3.11.
    with suppress(PydanticUserError, SchemaError):
        adapter = TypeAdapter(tuple[hint], config=ConfigDict(arbitrary_types_allowed=True))
        if adapter.pydantic_complete:
            return adapter
    return TypeAdapter(tuple[Any])


def _is_old_model(hint: Any) -> bool:
    return v1.BaseModel in getattr(hint, "__mro__", ())
