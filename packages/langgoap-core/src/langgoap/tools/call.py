"""One call of a tool or a function, through its own validation and LangChain's callbacks."""

from collections.abc import Callable
from functools import cached_property, partial
from inspect import (
    getdoc,
    isasyncgen,
    isasyncgenfunction,
    iscoroutinefunction,
    isgenerator,
    isgeneratorfunction,
    signature,
)
from typing import Any, get_args

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, StructuredTool

from langgoap.compat.tools import Body, Callee, intercepted, with_parser
from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model.errors import DefinitionError, NotPerformed, UnreadableResult
from langgoap.tools.arguments import Arguments, FunctionArguments, ToolArguments
from langgoap.tools.hints import code_of


class Caller:
    """Calls a tool with arguments from the world state, for its content and artifact as they are.

    Given a call id, LangChain turns a result into text, and facts can't be read from that.
    So the call has none, and goes through a copy of the tool that injects the id itself,
    and lets handled errors out.

    Attributes:
        is_sync: Whether the tool has a sync body.
        is_async: Whether it has an async one.
    """

    def __init__(self, tool: object) -> None:
        self.arguments: Arguments
        if isinstance(tool, BaseTool):
            self.tool, body = tool, Body(tool)
            self.arguments = ToolArguments(tool, Callee(body.function))
        else:
            self.tool, self.arguments = _from_function(tool)
            body = Body(self.tool)
        code = code_of(body.function)
        if isgeneratorfunction(code) or isasyncgenfunction(code):
            raise DefinitionError(
                f"Tool {self.tool.name!r} is a generator, whose body would run only after its "
                "call. Return a list instead."
            )
        self._body, self.is_async = body, body.is_async
        self.is_sync = body.sync is not None or not self.is_async
        self._has_artifact = self.tool.response_format == "content_and_artifact"

    @cached_property
    def _copy(self) -> BaseTool:
        return intercepted(
            self.tool,
            self._finished,
            handle_tool_error=False,
            handle_validation_error=False,
            response_format="content",
        )

    @property
    def returns(self) -> Any:
        """The type that the tool's result is annotated to have."""
        kind = self.arguments.returns
        return (None, *get_args(kind))[-1] if self._has_artifact else kind

    def call(self, state: dict[str, Any]) -> tuple[Any, Any]:
        return self._pair(run_sync(self._call(state)))

    async def acall(self, state: dict[str, Any]) -> tuple[Any, Any]:
        return self._pair(await run_async(self._call(state)))

    def _call(self, state: dict[str, Any]) -> Logic[Any]:
        given = self.arguments.read(state)
        if self._body.is_unwatched():
            parsed = self.arguments.parse(state, given, None)
            return (yield from self._finished(self._body.call(parsed, {}, None)))
        tool = with_parser(self._copy, partial(self.arguments.parse, state))
        call = ToolCall(type="tool_call", name=tool.name, args=given, id=None)
        return (yield Call.method(tool, "invoke", call))

    def _finished(self, body: Logic[Any]) -> Logic[Any]:
        """A function may hand on a generator, and reading that is part of its call."""
        response = yield from body
        if isasyncgen(response):
            raise NotPerformed(f"Tool {self.tool.name!r} gave an async generator; return a list.")
        return list(response) if isgenerator(response) else response

    def _pair(self, response: Any) -> tuple[Any, Any]:
        if not self._has_artifact:
            return response, None
        if not isinstance(response, tuple) or len(response) != 2:
            raise UnreadableResult(
                f"Tool {self.tool.name!r} must return a (content, artifact) pair."
            )
        return response


def _from_function(function: Any) -> tuple[BaseTool, Arguments]:
    if not callable(function):
        raise DefinitionError(
            f"A tool must be a LangChain tool or a callable, not a {type(function).__name__}."
        )
    named: Callable[..., Any] = function
    while isinstance(named, partial) and not hasattr(named, "__name__"):
        named = named.func
    name = getattr(named, "__name__", type(named).__name__)
    if isinstance(named, type) and issubclass(named, BaseTool):
        raise DefinitionError(f"{name} is a class of tools. Give an instance: {name}().")
    try:
        signature(function)
    except ValueError:
        raise DefinitionError(
            f"Tool {name!r} has no signature. Wrap it in a function that names its arguments."
        ) from None
    arguments = FunctionArguments(name, Callee(function))
    body: dict[str, Any] = {
        "coroutine" if iscoroutinefunction(code_of(function)) else "func": function
    }
    description = getdoc(named) or ""
    tool = StructuredTool(name=name, description=description, args_schema=arguments.schema, **body)
    return tool, arguments
