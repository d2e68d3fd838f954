"""Sees what a tool really did, beneath whatever other middleware makes of the call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook

from langgoap.model.catalog import Catalog
from langgoap.model.errors import GoapError
from langgoap.model.values import State


class Watch:
    """A copy of a tool that counts the runs of its body, and keeps the raw result.

    A `ToolMessage` can't tell these: it is text, and a reviewer or a cache may have written it.

    Attributes:
        check: Gets the arguments just before the call, when no other middleware can change them.
        result: The content and the artifact, once the body has returned.
    """

    def __init__(self, tool: BaseTool, check: Callable[[State], None], *, once: bool) -> None:
        self.check = check
        self.attempts = 0
        self.result: tuple[Any, Any] | None = None
        self.tag = f"goap_call:{uuid4().hex}"
        self._once = once
        self._error: Exception | None = None
        self._has_artifact = tool.response_format == "content_and_artifact"

        @wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            with self._attempt():
                return self._keep(tool._run(*args, **kwargs))

        @wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            with self._attempt():
                return self._keep(await tool._arun(*args, **kwargs))

        tags = [*(tool.tags or ()), self.tag]
        self.tool = tool.model_copy(update={"_run": run, "_arun": arun, "tags": tags})

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        if self.attempts and self._once:  # a retry by other middleware, which was not admitted
            raise self._error or GoapError("The call was made already, and is not repeated.")
        self.attempts += 1
        self.result = None
        try:
            yield
        except Exception as error:
            self._error = error
            raise

    def _keep(self, returned: Any) -> Any:
        self.result = returned if self._has_artifact else (returned, None)
        return returned


class Trespass(GoapError):
    """A guarded tool was called where the middleware can't check it."""


class _Fence(BaseCallbackHandler):
    raise_error = run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = ignore_custom_event = True

    def __init__(self, catalog: Catalog, watch: Watch | None) -> None:
        self._guarded, self._watch = catalog.by_name, watch

    def on_tool_start(self, serialized: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        # Only a model's call has an id. A planner's run has its own checks.
        name, by_model = serialized.get("name"), kwargs.get("tool_call_id") is not None
        if self._watch and self._watch.tag in kwargs["tags"]:
            self._watch.check(kwargs["inputs"] or {})
        elif by_model and name in self._guarded:
            raise Trespass(f"It was stopped before it called {name!r}. Call that tool yourself.")


_FENCE: ContextVar[_Fence | None] = ContextVar("langgoap_fence", default=None)
register_configure_hook(_FENCE, inheritable=True)


@contextmanager
def fenced(catalog: Catalog, watch: Watch | None = None) -> Iterator[None]:
    """Keeps a sub-agent from the guarded tools: Deep Agents hands it those, and no middleware."""
    token = _FENCE.set(_Fence(catalog, watch))
    try:
        yield
    finally:
        _FENCE.reset(token)
