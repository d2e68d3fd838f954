"""What a tool takes: the arguments that the world state gives, and the injected ones."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from inspect import Parameter, signature
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints
from uuid import uuid4

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, Tool
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.runtime import Runtime, get_runtime
from pydantic import PydanticUserError, TypeAdapter

from langgoap.model.errors import NotPerformed
from langgoap.model.values import is_hashable


class _Argument(NamedTuple):
    name: str
    kind: Any
    required: bool
    notes: tuple[Any, ...] = ()  # what `Annotated` adds: constraints, and marks of injection
    description: str | None = None
    alias: str | None = None


class Arguments:
    """A tool's signature, read once.

    Attributes:
        required: The types of the arguments that the world state must hold, by name.
        optional: The same for those that it may hold.
        schema: Both kinds as a JSON schema, with their descriptions and constraints.
        returns: The tool's return annotation.
    """

    def __init__(self, tool: BaseTool) -> None:
        self._tool_name = tool.name
        body = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        hints = {}
        with suppress(NameError, TypeError):  # a local class named in a string; a partial
            hints = get_type_hints(body, include_extras=True)
        self.returns = _split(hints.pop("return", None))[0]

        declared = {it.name: it for it in _declared(tool, body)}
        self._injected = {it.name: it for it in declared.values() if _injection(it)}
        # A hand-written schema leaves out what is injected, which only the function shows.
        for name, hint in hints.items():
            kind, notes = _split(hint)
            if name not in self._injected and _injection(
                found := _Argument(name, kind, True, notes)
            ):
                required = signature(body).parameters[name].default is Parameter.empty
                self._injected[name] = found._replace(required=required)
        self._plain = [it for it in declared.values() if it.name not in self._injected]

        self.required = {it.name: it.kind for it in self._plain if it.required}
        self.optional = {it.name: it.kind for it in self._plain if not it.required}
        given = tool.args_schema
        self.schema = deepcopy(given) if isinstance(given, dict) else _json_schema(self._plain)
        self.call_id_name = next(
            (name for name, it in self._injected.items() if _injection(it) is InjectedToolCallId),
            None,
        )

    def read(self, state: dict[str, Any]) -> dict[str, Any]:
        """The arguments of one call."""
        values = {it.alias or it.name: state[it.name] for it in self._plain if it.name in state}
        if self._injected:
            values.update(self._inject(state))
        return values

    def _inject(self, state: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        runtime, call_id = _runtime(), f"call_{uuid4().hex}"
        for name, argument in self._injected.items():
            how = _injection(argument)
            key = next(filter(None, (getattr(it, "field", None) for it in argument.notes)), None)
            if how is ToolRuntime:
                yield name, _tool_runtime(runtime, state, call_id)
            elif how is InjectedToolCallId:
                yield name, call_id
            elif how is InjectedStore:
                if runtime.store is not None:
                    yield name, runtime.store
                elif argument.required:
                    raise NotPerformed(f"Tool {self._tool_name!r} needs compile(store=...).")
            elif how is InjectedState and key is None:
                yield name, state
            elif (key := key or name) in state:
                yield name, state[key]
            elif argument.required:
                raise NotPerformed(f"Tool {self._tool_name!r} needs {key!r} in the world state.")


def _declared(tool: BaseTool, body: Callable[..., Any]) -> Iterator[_Argument]:
    """The arguments in a tool's schema, of whichever kind that is."""
    if isinstance(schema := tool.args_schema, dict):
        properties, required = schema.get("properties", {}), schema.get("required", ())
        for name in dict.fromkeys([*properties, *required]):
            yield _Argument(name, properties.get(name, {}), name in required)
        return
    if schema is None and isinstance(tool, Tool):
        yield _Argument("tool_input", str, True)
        return
    model: Any = tool.get_input_schema()
    if not hasattr(model, "model_fields"):  # Pydantic 1
        for name, old in model.__fields__.items():
            kind, notes = _split(old.annotation)
            yield _Argument(name, kind, old.required, notes, old.field_info.description, old.alias)
        return
    model.model_rebuild(raise_errors=False)
    for name, it in model.model_fields.items():
        is_star = name in ("args", "kwargs") and _is_star(signature(body).parameters.get(name))
        if it.annotation is not RunnableConfig and not (is_star and not it.is_required()):
            alias = it.validation_alias if isinstance(it.validation_alias, str) else None
            notes = tuple(it.metadata)
            yield _Argument(name, it.annotation, it.is_required(), notes, it.description, alias)


def _is_star(parameter: Parameter | None) -> bool:
    return bool(parameter and parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD))


def _split(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    if get_origin(hint) is Annotated:
        return get_args(hint)[0], get_args(hint)[1:]
    return hint, ()


def _injection(argument: _Argument) -> type | None:
    """The class that says what is injected into an argument, if anything is."""
    kinds = (argument.kind, *get_args(argument.kind), *argument.notes)
    marks = [get_origin(it) or (it if isinstance(it, type) else type(it)) for it in kinds]
    for how in (ToolRuntime, InjectedToolCallId, InjectedStore, InjectedState, InjectedToolArg):
        if any(how in getattr(mark, "__mro__", ()) for mark in marks):
            # MCP tools ask for the runtime by this name alone.
            return ToolRuntime if (how, argument.name) == (InjectedToolArg, "runtime") else how
    return None


def _runtime() -> Runtime[Any]:
    with suppress(RuntimeError, KeyError):  # outside a graph
        return get_runtime() or Runtime()
    return Runtime()


def _tool_runtime(runtime: Runtime[Any], state: Any, call_id: str) -> ToolRuntime[Any, Any]:
    return ToolRuntime(
        state=state,
        context=runtime.context,
        config=ensure_config(),
        stream_writer=runtime.stream_writer,
        tool_call_id=call_id,
        store=runtime.store,
        execution_info=runtime.execution_info,
        server_info=runtime.server_info,
    )


def _json_schema(arguments: list[_Argument]) -> dict[str, Any]:
    """Built by argument, because types repeat and a whole model's schema takes a millisecond."""
    properties, definitions = {}, {}
    for it in arguments:
        hint = Annotated[(it.kind, *it.notes)] if it.notes else it.kind
        build = _cached_schema if is_hashable(hint) else _cached_schema.__wrapped__
        properties[it.name] = schema = dict(build(hint))
        definitions.update(schema.pop("$defs", {}))
        if it.description:
            schema["description"] = it.description
    required = [it.name for it in arguments if it.required]
    whole = {"type": "object", "properties": properties, "required": required}
    return whole | {"$defs": definitions} if definitions else whole


@lru_cache(maxsize=1024)
def _cached_schema(hint: Any) -> dict[str, Any]:
    try:
        return TypeAdapter(hint).json_schema()
    except PydanticUserError:  # a client or an array has no JSON form
        return {}
