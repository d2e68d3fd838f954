"""What LangGOAP needs of LangChain's tools beyond their public names."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import copy_context
from functools import cached_property, partial
from inspect import Signature, formatannotation, isawaitable, iscoroutinefunction, signature, unwrap
from types import FunctionType, GenericAlias, NoneType, UnionType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, ref

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, CallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.tools.base import _format_output, _get_runnable_config_param, _is_tool_call
from langgraph.types import Command
from pydantic import ConfigDict

from langgoap.drive import Call, Logic, run_async, run_sync

Parsed: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]
"""The positional and the keyword arguments for a tool's body."""

Shortcut: TypeAlias = Callable[[list[BaseCallbackHandler]], bool]
"""Whether a call may pass by these handlers, which are all that listen."""

_CALLBACKS = re.compile(r"Callback|^'?Any\b|^Optional\[Any\]")
_BUILTIN = frozenset({str, int, float, bool, bytes, list, dict, tuple, set, NoneType})
_SPECIAL = ("run_manager", "callbacks")
_CONFIG = re.compile(r"'*(\w*\.?Optional\[)?[\w.]*RunnableConfig(\]| \| None)?'*")
_SUPPLIED = WeakKeyDictionary[FunctionType, Mapping[str, str]]()
_RUN_SIGNATURE = signature(lambda parsed, config, run_manager=None: None)


def is_builtin(hint: Any) -> bool:
    """Whether a hint is as plain as `list[int] | None`, and so names and marks nothing."""
    if type(hint) is type:
        return hint in _BUILTIN
    if type(hint) is GenericAlias:
        return all(map(is_builtin, (hint.__origin__, *hint.__args__)))
    return type(hint) is UnionType and all(map(is_builtin, hint.__args__))


class Callee:
    """A function, with its signature read once.

    Attributes:
        signature: Empty for a builtin that has none.
        supplied: The parameters that get LangChain's `"config"`, `"run_manager"` or `"callbacks"`.
        is_simple: Whether each has an ordinary name and a builtin type, so that none is injected.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.signature = function, Signature()
        with suppress(ValueError):
            self.signature = signature(function)
        self.parameters = self.signature.parameters
        self.supplied: dict[str, str] = {}
        self.is_simple, may_be_aliased = True, False
        for name, it in self.parameters.items():
            if not (is_special := name in _SPECIAL) and is_builtin(it.annotation):  # most hints
                continue
            self.is_simple = False
            may_be_aliased |= not isinstance(it.annotation, type)
            hint = "Any" if it.annotation is it.empty else formatannotation(it.annotation)
            if is_special and _CALLBACKS.search(hint):
                self.supplied[name] = name
            # By its text, so that a name that is imported only for type checkers counts.
            elif _CONFIG.fullmatch(hint):
                self.supplied[name] = "config"
        if may_be_aliased and (by_hint := _get_runnable_config_param(function)):
            self.supplied[by_hint] = "config"


def _supplied_to(function: Callable[..., Any]) -> Mapping[str, str]:
    if not isinstance(function, FunctionType):  # a bound method is a new object each time
        return Callee(function).supplied
    if function not in _SUPPLIED:
        _SUPPLIED[function] = Callee(function).supplied
    return _SUPPLIED[function]


class Body:
    """A tool's own code.

    LangChain passes a call through `_run(config=, run_manager=)`, which swallows any argument of
    those names, and does not await what a sync function returns. `call` does neither.

    Attributes:
        sync: The function for `invoke`, if there is one.
        async_: The function for `ainvoke`, if there is one.
    """

    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool
        self._last_look: tuple[Callable[[], object], bool] | None = None
        self.sync = _own(tool, "_run", "func")
        self.async_ = _own(tool, "_arun", "coroutine")
        if self.sync and iscoroutinefunction(self.sync):
            self.sync, self.async_ = None, self.async_ or self.sync
        self.function: Callable[..., Any] = self.sync or self.async_ or tool._run

    @property
    def is_async(self) -> bool:
        """Whether it is async, if only beneath a plain decorator."""
        return bool(self.async_) or iscoroutinefunction(unwrap(self.function))

    @cached_property
    def _supplied(self) -> list[Mapping[str, str]]:
        return [_supplied_to(it) if it else {} for it in (self.sync, self.async_)]

    @cached_property
    def is_plain(self) -> bool:
        """Whether it needs nothing of the tool's `run`, beyond its parser."""
        tool = self._tool
        # A subclass or an instrumenting library may have replaced the way to the body.
        for name in ("invoke", "ainvoke", "run", "arun"):
            way = getattr(type(tool), name)
            if hasattr(way, "__wrapped__") or not way.__module__.startswith("langchain_core."):
                return False
        return not (
            any(self._supplied) or tool.callbacks or tool.tags or tool.metadata or tool.verbose
        )

    def is_unwatched(self) -> bool:
        """Whether nothing would notice a call that skips the tool, which is much quicker."""
        if not self.is_plain:
            return False
        config, last = var_child_runnable_config.get(), self._last_look
        given = config.get("callbacks") if config else None
        # The calls of one superstep share a manager, and a look costs as much as a call.
        if last and given is not None and last[0]() is given:
            return last[1]
        handlers = CallbackManager.configure(getattr(given, "handlers", given)).handlers
        is_unwatched = all(it.ignore_agent for it in handlers)
        if isinstance(given, BaseCallbackManager):
            self._last_look = ref(given), is_unwatched
        return is_unwatched

    def call(self, parsed: Parsed, config: RunnableConfig, manager: Any) -> Logic[Any]:
        def start(function: Any, supplied: Mapping[str, str], manager: Any) -> Any:
            values = {"config": config, "run_manager": manager}
            if "callbacks" in supplied:
                values["callbacks"] = manager.get_child()
            return function(*parsed[0], **{it: values[supplied[it]] for it in supplied} | parsed[1])

        in_thread = manager.get_sync() if hasattr(manager, "get_sync") else manager
        result = yield Call(
            self.sync and partial(start, self.sync, self._supplied[0], in_thread),
            self.async_ and partial(start, self.async_, self._supplied[1], manager),
        )
        awaited = None
        while isawaitable(result) and result is not awaited:  # an async client gives itself
            awaited, result = result, (yield Call(None, partial(lambda it: it, result)))
        return result


def _own(tool: BaseTool, method: str, field: str) -> Callable[..., Any] | None:
    bound: Callable[..., Any] = getattr(tool, method)
    plain = getattr(bound, "__func__", bound)
    if plain in (getattr(StructuredTool, method), getattr(Tool, method)):
        return getattr(tool, field, None)
    # A lone `raise NotImplementedError` is how a subclass says that it has no such body.
    refuses = getattr(getattr(plain, "__code__", None), "co_names", ()) == ("NotImplementedError",)
    return None if refuses or plain is BaseTool._arun else bound


class _Direct(StructuredTool):
    """An `intercepted` tool with a shortcut. LangChain's callbacks are most of a quick call."""

    model_config = ConfigDict(defer_build=True)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        has_options = self.handle_tool_error or self.handle_validation_error or self.callbacks
        is_plain = self.response_format == "content" and not (has_options or kwargs)
        if config and is_plain and _is_tool_call(input):
            manager = CallbackManager.configure(config.get("callbacks"), verbose=self.verbose)
            listening = [it for it in manager.handlers if not it.ignore_agent]
            if vars(self)["_shortcut"](listening):
                [parsed], _ = self._to_args_and_kwargs(dict(input["args"]), input["id"])
                context = copy_context()
                context.run(var_child_runnable_config.set, {**config, "callbacks": manager})
                content = context.run(self._run, parsed, config=config)
                return _format_output(content, None, input["id"], self.name, "success")
        return super().invoke(input, config, **kwargs)


def intercepted(
    tool: BaseTool,
    around: Callable[[Logic[Any]], Logic[Any]] = lambda body: body,
    shortcut: Shortcut | None = None,
    sees: Callable[[Any], None] = lambda tool_input: None,
    **fields: Any,
) -> BaseTool:
    """A copy of a tool whose body runs inside `around`, sync or async.

    The original's body is the one that runs, so a tool that keeps state keeps it. It gets each
    argument under its own name, and what it returns is awaited if it can be.

    Args:
        tool: Any LangChain tool.
        around: Takes the body's logic, and gives the logic to run in its place, such as
            `result = yield from body`. It is not reached if the arguments are invalid.
        shortcut: Lets a `ToolNode` call a plain `@tool` with no run of its own.
        sees: Is given each input before it is validated, in whichever thread the call is made.
        **fields: Other fields to change in the copy, such as `tags`.
    """
    body = Body(tool)

    def run(parsed: Parsed, config: RunnableConfig, run_manager: Any = None) -> Any:
        return run_sync(around(body.call(parsed, config, run_manager)))

    async def arun(parsed: Parsed, config: RunnableConfig, run_manager: Any = None) -> Any:
        return await run_async(around(body.call(parsed, config, run_manager)))

    def parse(tool_input: Any, call_id: str | None) -> Parsed:
        sees(tool_input)
        return tool._to_args_and_kwargs(tool_input, call_id)

    for it in (run, arun):  # LangChain reads both again at each call
        it.__annotations__, vars(it)["__signature__"] = {"config": RunnableConfig}, _RUN_SIGNATURE
    fields |= {"_run": run, "_arun": arun, "_injected_args_keys": tool._injected_args_keys}
    if body.is_async and isinstance(tool, StructuredTool | Tool):
        fields["coroutine"] = tool.coroutine or arun  # with none, `ainvoke` goes to a thread
    copy = with_parser(tool, parse, _shortcut=shortcut, **fields)
    if shortcut and type(tool) is StructuredTool and body.is_plain:
        # A method, unlike a field, sees the options of any copy that is made of this one.
        object.__setattr__(copy, "__class__", _Direct)
    return copy


def with_parser(
    tool: BaseTool, parse: Callable[[Any, str | None], Parsed], **fields: Any
) -> BaseTool:
    """A copy of an `intercepted` tool that makes its body's arguments with `parse(input, id)`."""

    def packed(tool_input: Any, tool_call_id: str | None) -> Parsed:
        return (parse(tool_input, tool_call_id),), {}

    return tool.model_copy(update=fields | {"_to_args_and_kwargs": packed})


def parse_input(tool: BaseTool, arguments: dict[str, Any], call_id: str | None) -> Parsed:
    """The arguments for a tool's body, validated as the tool itself does it."""
    return tool._to_args_and_kwargs(arguments, call_id)


def without_injected(tool: BaseTool, tool_input: Any) -> dict[str, Any]:
    """The arguments of a call that its caller wrote, as a trace shows them."""
    return tool._filter_injected_args(tool_input) if isinstance(tool_input, dict) else {}


def has_own_parser(tool: BaseTool) -> bool:
    """Whether a tool does more with its input than validate it against its schema."""
    return any(
        getattr(type(tool), name) is not getattr(BaseTool, name)
        for name in ("_parse_input", "_to_args_and_kwargs")
    )


def update_in(command: Command[Any]) -> dict[str, Any] | None:
    """The keys that a command writes, whatever holds them; `None` if its update has no keys."""
    update = dict(command._update_as_tuples())
    return None if "__root__" in update else update
