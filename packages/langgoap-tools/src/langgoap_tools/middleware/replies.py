"""The messages that the model gets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.types import Command

from langgoap.model.errors import GoapError

Reply: TypeAlias = ToolMessage | Command[Any] | list[ToolMessage | Command[Any]]


class Refusal(GoapError):
    """Why a call is not made, in words for the model. `more` may plan, once they are wanted."""

    kind = "refused"

    def __init__(self, text: str, more: Callable[[], str] = str) -> None:
        super().__init__(text)
        self._more = more

    def __str__(self) -> str:
        return f"{self.args[0]} {self._more()}".strip()


class Reused(Refusal):
    """The call has been made already, and this is its result."""

    kind = "reused"


def error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


def answer(call: ToolCall, text: str, kind: str) -> ToolMessage:
    """The reply for a `Refusal` of either kind."""
    if kind == Refusal.kind:
        return error(call, f"{call['name']!r} was not called. {text}")
    text = f"{text}\n\nThis call had been made already. It was not repeated: that is its result."
    return ToolMessage(text.strip(), name=call["name"], tool_call_id=call["id"])


def with_note(reply: Reply, note: str) -> Reply:
    if not isinstance(reply, ToolMessage):
        return reply
    content = reply.content
    noted = f"{content}\n\n{note}" if isinstance(content, str) else [*content, note]
    return reply.model_copy(update={"content": noted})


def with_update(reply: Reply, update: dict[str, Any]) -> Reply:
    if isinstance(reply, ToolMessage):
        return Command(update={"messages": [reply], **update})
    if isinstance(reply, Command) and reply.graph is None and isinstance(reply.update, dict):
        return replace(reply, update=reply.update | update)
    return [*(reply if isinstance(reply, list) else [reply]), Command(update=update)]
