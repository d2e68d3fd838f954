"""Sees each tool start, beneath whatever other middleware makes of the call."""

from collections.abc import Callable, Container
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from langgoap.drive import Setting
from langgoap.model.errors import GoapError
from langgoap.model.values import State


class Trespass(GoapError):
    """A guarded tool was called where the middleware can't check it."""


class _Fence(BaseCallbackHandler):
    raise_error = run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = ignore_custom_event = True

    def __init__(self, guarded: Container[str], tag: str, note: Callable[[State], None]) -> None:
        self._guarded, self._tag, self._note = guarded, tag, note

    def on_tool_start(self, serialized: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        # Only a model's call has an id. A planner's run has its own checks.
        name, by_model = serialized.get("name"), kwargs.get("tool_call_id") is not None
        if self._tag in kwargs["tags"]:
            self._note(kwargs["inputs"] or {})
        elif by_model and name in self._guarded:
            raise Trespass(f"It was stopped before it called {name!r}. Call that tool yourself.")


_FENCE: ContextVar[_Fence | None] = ContextVar("langgoap_fence", default=None)
register_configure_hook(_FENCE, inheritable=True)


def fenced(
    guarded: Container[str], tag: str = "", note: Callable[[State], None] = lambda inputs: None
) -> Setting[_Fence | None]:
    """Keeps a sub-agent from the guarded tools: Deep Agents hands it those, and no middleware.

    The tool that has `tag` may start, and `note` gets its arguments, which are then final.
    """
    return Setting(_FENCE, _Fence(guarded, tag, note))
