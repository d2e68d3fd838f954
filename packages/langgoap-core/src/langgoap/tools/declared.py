"""The arguments that a function's signature or a tool's schema declares."""

from collections.abc import Iterator, Mapping
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, Tool
from langgraph.prebuilt import ToolRuntime
from pydantic import AliasChoices
from pydantic.fields import FieldInfo

from langgoap.compat.tools import Callee, is_builtin
from langgoap.tools.hints import MARKS

STARS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_CONFIGS = (RunnableConfig, RunnableConfig | None)


class Argument(NamedTuple):
    name: str
    kind: Any
    required: bool
    notes: tuple[Any, ...] = ()  # what `Annotated` adds: constraints, and marks of injection
    description: str | None = None
    alias: str | None = None

    @property
    def hint(self) -> Any:
        return Annotated[(self.kind, *self.notes)] if self.notes else self.kind

    @property
    def injection(self) -> type | None:
        """The class that says what is injected into it, if anything is."""
        if not self.notes and is_builtin(self.kind):  # most arguments
            return None
        kinds = (self.kind, *get_args(self.kind), *self.notes)
        marks = [get_origin(it) or (it if isinstance(it, type) else type(it)) for it in kinds]
        bases = {base for mark in marks for base in getattr(mark, "__mro__", ())}
        how = next((it for it in MARKS if it in bases), None)
        # MCP tools ask for the runtime by this name alone.
        return ToolRuntime if (how, self.name) == (InjectedToolArg, "runtime") else how


def in_signature(callee: Callee, hints: Mapping[str, Any]) -> Iterator[Argument]:
    """A function's named parameters, without those that LangChain or a partial fills."""
    fixed = callee.function.keywords if isinstance(callee.function, partial) else ()
    for name, it in callee.parameters.items():
        if it.kind in STARS or name in fixed or name in callee.supplied:
            continue
        kind, notes = split(hints[name])
        required, described = it.default is it.empty, notes
        if isinstance(field := it.default, FieldInfo):
            required, described = field.is_required(), (field, *notes)
            notes = (*notes, *field.metadata)
        texts = (getattr(note, "description", note) for note in described)
        description = next((text for text in texts if isinstance(text, str)), None)
        yield Argument(name, kind, required, notes, description)


def in_json_schema(schema: Mapping[str, Any]) -> Iterator[Argument]:
    """The properties of an object's JSON schema. The type of each is its own schema."""
    properties, required = schema.get("properties", {}), schema.get("required", ())
    for name in dict.fromkeys([*properties, *required]):
        yield Argument(name, properties.get(name) or {}, name in required)


def in_model(tool: BaseTool, callee: Callee) -> Iterator[Argument]:
    """The fields of a tool's Pydantic schema, be it given or inferred."""
    if tool.args_schema is None and isinstance(tool, Tool):
        yield Argument("tool_input", str, True)
        return
    model: Any = tool.get_input_schema()
    if not hasattr(model, "model_fields"):  # Pydantic 1
        for name, old in model.__fields__.items():
            kind, notes = split(old.annotation)
            yield Argument(name, kind, old.required, notes, old.field_info.description, old.alias)
        return
    model.model_rebuild(raise_errors=False)
    stars = {name for name, it in callee.parameters.items() if it.kind in STARS}
    by_alias = model.model_config.get("validate_by_alias", True)
    for name, it in model.model_fields.items():
        is_config = not is_builtin(it.annotation) and it.annotation in _CONFIGS
        if not is_config and (it.is_required() or name not in stars):
            alias = next(iter(aliases_of(it)), None) if by_alias and it.validation_alias else None
            notes = tuple(it.metadata)
            yield Argument(name, it.annotation, it.is_required(), notes, it.description, alias)


def aliases_of(field: FieldInfo) -> list[str]:
    """The other names under which a field may be given."""
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [it for it in choices if isinstance(it, str)]


def split(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """A hint's type, and what `Annotated` adds to it."""
    if get_origin(hint) is Annotated:
        return get_args(hint)[0], get_args(hint)[1:]
    return hint, ()
