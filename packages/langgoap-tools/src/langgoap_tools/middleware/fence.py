"""Sees each tool start, beneath whatever other middleware makes of the call."""

from collections.abc import Container
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from langgoap.drive import Setting
from langgoap.model.errors import GoapError


class Trespass(GoapError):
    """A guarded tool was called where the middleware can't check it."""


class Fence(BaseCallbackHandler):
    """Keeps a sub-agent from the guarded tools: Deep Agents hands it those, and no middleware.

    The tool that has its `tag` may start.
    """

    raise_error = run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = ignore_custom_event = True

    def __init__(self, guarded: Container[str]) -> None:
        self._guarded, self.tag = guarded, f"goap_call:{id(self)}"

    def raised(self) -> Setting["Fence | None"]:
        return Setting(_FENCE, self)

    def on_tool_start(self, serialized: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        # Only a model's call has an id. A planner's run has its own checks.
        name, by_model = serialized.get("name"), kwargs.get("tool_call_id") is not None
        if by_model and name in self._guarded and self.tag not in kwargs["tags"]:
            raise Trespass(f"It was stopped before it called {name!r}. Call that tool yourself.")

    def listens_alone(self, handlers: list[BaseCallbackHandler]) -> bool:
        return handlers == [self]


_FENCE: ContextVar[Fence | None] = ContextVar("langgoap_fence", default=None)
register_configure_hook(_FENCE, inheritable=True)
