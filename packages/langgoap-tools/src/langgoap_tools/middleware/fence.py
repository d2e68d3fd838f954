"""Sees each tool start, beneath whatever other middleware makes of the call."""

from collections.abc import Container
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from langgoap.drive import Setting
from langgoap.model.errors import GoapError
from langgoap.model.values import State


class Trespass(GoapError):
    """A guarded tool was called where the middleware can't check it."""


class Fence(BaseCallbackHandler):
    """Keeps a sub-agent from the guarded tools: Deep Agents hands it those, and no middleware.

    The tool that has its `tag` may start.

    Attributes:
        arguments: That tool's, which are final once it has started.
    """

    raise_error = run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = ignore_custom_event = True

    def __init__(self, guarded: Container[str], arguments: dict[str, Any] | None = None) -> None:
        self._guarded, self.arguments = guarded, arguments or {}
        self.tag = f"goap_call:{id(self)}"

    def raised(self) -> Setting["Fence | None"]:
        return Setting(_FENCE, self)

    def on_tool_start(self, serialized: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        # Only a model's call has an id. A planner's run has its own checks.
        name, by_model = serialized.get("name"), kwargs.get("tool_call_id") is not None
        if self.tag in kwargs["tags"]:
            self.arguments = kwargs["inputs"] or {}
        elif by_model and name in self._guarded:
            raise Trespass(f"It was stopped before it called {name!r}. Call that tool yourself.")

    def hears_nothing_new(self, arguments: State, handlers: list[BaseCallbackHandler]) -> bool:
        """Whether it alone listens, to a call with the very arguments that it has."""
        own = self.arguments
        is_same = arguments.keys() == own.keys() and all(own[it] is arguments[it] for it in own)
        return is_same and handlers == [self]


_FENCE: ContextVar[Fence | None] = ContextVar("langgoap_fence", default=None)
register_configure_hook(_FENCE, inheritable=True)
