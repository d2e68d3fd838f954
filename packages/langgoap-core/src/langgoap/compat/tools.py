"""What LangGOAP needs of LangChain's tools beyond their public names."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from inspect import Signature, formatannotation, isawaitable, iscoroutinefunction, signature, unwrap
from types import FunctionType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, ref

from langchain_core.callbacks import BaseCallbackManager, CallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.tools.base import _get_runnable_config_param
from langgraph.types import Command

from langgoap.drive import Call, Logic, run_async, run_sync

Parsed: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]
"""The positional and the keyword arguments for a tool's body."""

_CALLBACKS = re.compile(r"Callback|^'?Any\b|^Optional\[Any\]")
_CONFIG = re.compile(r"'*(\w*\.?Optional\[)?[\w.]*RunnableConfig(\]| \| None)?'*")
_SUPPLIED = WeakKeyDictionary[FunctionType, Mapping[str, str]]()
_RUN_SIGNATURE = signature(lambda parsed, config, run_manager=None: None)


class Callee:
    """A function, with its signature read once.

    Attributes:
        signature: Empty for a builtin that has none.
        supplied: The parameters that get LangChain's `"config"`, `"run_manager"` or `"callbacks"`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.signature = function, Signature()
        with suppress(ValueError):
            self.signature = signature(function)
        self.parameters = self.signature.parameters
        self.supplied: dict[str, str] = {}
        for name, it in self.parameters.items():
            hint = "Any" if it.annotation is it.empty else formatannotation(it.annotation)
            if name in ("run_manager", "callbacks") and _CALLBACKS.search(hint):
                self.supplied[name] = name
            # By its text, so that a name that is imported only for type checkers counts.
            elif _CONFIG.fullmatch(hint):
                self.supplied[name] = "config"
        may_be_aliased = any(not isinstance(it.annotation, type) for it in self.parameters.values())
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
    def _is_plain(self) -> bool:
        tool, kind = self._tool, type(self._tool)
        # A subclass or an instrumenting library may have replaced the way to the body.
        ways = [getattr(kind, name) for name in ("invoke", "ainvoke", "run", "arun")]
        is_stock = all(
            it.__module__.startswith("langchain_core.") and unwrap(it) is it for it in ways
        )
        return is_stock and not (
            any(self._supplied) or tool.callbacks or tool.tags or tool.metadata or tool.verbose
        )

    def is_unwatched(self) -> bool:
        """Whether nothing would notice a call that skips the tool, which is much quicker."""
        if not self._is_plain:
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


def intercepted(
    tool: BaseTool, around: Callable[[Logic[Any]], Logic[Any]] = lambda body: body, **fields: Any
) -> BaseTool:
    """A copy of a tool whose body runs inside `around`, sync or async.

    The original's body is the one that runs, so a tool that keeps state keeps it. It gets each
    argument under its own name, and what it returns is awaited if it can be.

    Args:
        tool: Any LangChain tool.
        around: Takes the body's logic, and gives the logic to run in its place, such as
            `result = yield from body`. It is not reached if the arguments are invalid.
        **fields: Other fields to change in the copy, such as `tags`.
    """
    body = Body(tool)

    def run(parsed: Parsed, config: RunnableConfig, run_manager: Any = None) -> Any:
        return run_sync(around(body.call(parsed, config, run_manager)))

    async def arun(parsed: Parsed, config: RunnableConfig, run_manager: Any = None) -> Any:
        return await run_async(around(body.call(parsed, config, run_manager)))

    for it in (run, arun):  # LangChain reads both again at each call
        it.__annotations__, vars(it)["__signature__"] = {"config": RunnableConfig}, _RUN_SIGNATURE
    fields |= {"_run": run, "_arun": arun, "_injected_args_keys": tool._injected_args_keys}
    if body.is_async and isinstance(tool, StructuredTool | Tool):
        fields["coroutine"] = tool.coroutine or arun  # with none, `ainvoke` goes to a thread
    return with_parser(tool, tool._to_args_and_kwargs, **fields)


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
