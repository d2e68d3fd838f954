"""One call of a LangChain tool, through its own validation and callbacks."""

from collections.abc import Callable
from inspect import getdoc, isasyncgen, iscoroutinefunction, isfunction, isgenerator, ismethod
from typing import Any, get_args

from langchain_core.messages import ToolCall
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool, StructuredTool, Tool
from pydantic import BaseModel, ValidationError
from pydantic.v1 import ValidationError as OldValidationError

from langgoap.model.errors import DefinitionError, GoapError, NotPerformed
from langgoap.model.goal_json import field_errors
from langgoap.tools.arguments import Arguments


def as_tool(tool: object) -> BaseTool:
    """A tool as it is, or a function made into one."""
    if isinstance(tool, BaseTool):
        return tool
    if not (isfunction(tool) or ismethod(tool)):
        raise DefinitionError(
            f"A tool must be a LangChain tool or a function, not a {type(tool).__name__}."
        )
    body: dict[str, Any] = {"coroutine" if iscoroutinefunction(tool) else "func": tool}
    return StructuredTool.from_function(**body, description=getdoc(tool) or "")


class Caller:
    """Calls a tool with arguments from the world state, for its content and artifact as they are.

    Given a call id, LangChain turns a result into text, and facts can't be read from that.
    So the call has none, and goes through a copy of the tool that injects the id itself.
    The copy lets handled errors out, and runs the original's body, which may keep state.
    """

    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self.arguments = Arguments(tool)
        self._has_artifact = tool.response_format == "content_and_artifact"
        self._copy = tool.model_copy(
            update={
                "handle_tool_error": False,
                "handle_validation_error": False,
                "response_format": "content",
                "_to_args_and_kwargs": self._validate,
                "_run": tool._run,
                "_arun": tool._arun,
            }
        )

    @property
    def is_sync(self) -> bool:
        """Whether the tool has a sync body."""
        if type(self.tool)._run in (StructuredTool._run, Tool._run):
            return getattr(self.tool, "func", None) is not None
        return not (self.is_async and _only_refuses(self.tool._run))

    @property
    def is_async(self) -> bool:
        """Whether the tool has an async body."""
        body = type(self.tool)._arun
        if body in (StructuredTool._arun, Tool._arun):
            return getattr(self.tool, "coroutine", None) is not None
        return body is not BaseTool._arun and not _only_refuses(body)

    @property
    def returns(self) -> type[BaseModel] | None:
        """The Pydantic model that the tool's result is annotated to be."""
        kind = self.arguments.returns
        if self._has_artifact:
            kind = (None, *get_args(kind))[-1]
        is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
        return kind if is_model and not issubclass(kind, ToolOutputMixin) else None

    def call(self, state: dict[str, Any]) -> tuple[Any, Any]:
        return self._pair(self._copy.invoke(self._tool_call(state)))

    async def acall(self, state: dict[str, Any]) -> tuple[Any, Any]:
        return self._pair(await self._copy.ainvoke(self._tool_call(state)))

    def _tool_call(self, state: dict[str, Any]) -> ToolCall:
        arguments = self.arguments.read(state)
        return ToolCall(type="tool_call", name=self.tool.name, args=arguments, id=None)

    def _validate(self, arguments: Any, _call_id: str | None) -> Any:
        """Only an error from here shows that the body never ran: it may raise the same kind."""
        name = self.arguments.call_id_name
        try:
            return self.tool._to_args_and_kwargs(arguments, arguments[name] if name else None)
        except (ValidationError, OldValidationError) as error:
            problems = field_errors(error)  # type: ignore[arg-type]
            raise NotPerformed(f"Tool {self.tool.name!r} got bad arguments: {problems}") from None

    def _pair(self, response: Any) -> tuple[Any, Any]:
        # A generator's body runs only as it is read, and that must be part of the call.
        if isgenerator(response):
            response = list(response)
        if isasyncgen(response):
            raise NotPerformed(f"Tool {self.tool.name!r} is an async generator; return a list.")
        if not self._has_artifact:
            return response, None
        if not isinstance(response, tuple) or len(response) != 2:
            raise GoapError(f"Tool {self.tool.name!r} must return a (content, artifact) pair.")
        return response


def _only_refuses(method: Callable[..., Any]) -> bool:
    """Whether a body is just `raise NotImplementedError`: how a subclass says it has none."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_names == ("NotImplementedError",)
