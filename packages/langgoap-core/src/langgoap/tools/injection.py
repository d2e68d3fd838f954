"""The values of a tool's injected arguments, which a `ToolNode` would otherwise fill in."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.runnables import ensure_config
from langchain_core.tools import InjectedToolCallId
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.runtime import Runtime, get_runtime

from langgoap.model.errors import NotPerformed
from langgoap.tools.declared import Argument


def inject(
    tool_name: str, arguments: Iterable[Argument], state: dict[str, Any], call_id: str
) -> Iterator[tuple[str, Any]]:
    """The name and the value of each of these arguments that has one."""
    runtime = _runtime()
    for argument in arguments:
        name, how = argument.name, argument.injection
        key = next(filter(None, (getattr(it, "field", None) for it in argument.notes)), None)
        if how is ToolRuntime:
            yield name, _tool_runtime(runtime, state, call_id)
        elif how is InjectedToolCallId:
            yield name, call_id
        elif how is InjectedStore:
            if runtime.store is not None:
                yield name, runtime.store
            elif argument.required:
                raise NotPerformed(f"Tool {tool_name!r} needs compile(store=...).")
        elif how is InjectedState and key is None:
            yield name, state
        elif (key := key or name) in state:
            yield name, state[key]
        elif argument.required:
            raise NotPerformed(f"Tool {tool_name!r} needs {key!r} in the world state.")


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
