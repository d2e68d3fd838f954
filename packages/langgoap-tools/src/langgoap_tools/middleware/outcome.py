"""What a watched call brought about, and how that travels back with the tool's reply."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from langchain_core.messages import ToolMessage
from langgraph.types import Command

from langgoap.model.action import ActionSpec
from langgoap.model.copies import PrivateState
from langgoap.model.display import plain
from langgoap.model.values import State, unmet
from langgoap.rules.results import named_in
from langgoap.runtime.attempt import error_text
from langgoap.runtime.storage.codec import pack
from langgoap.tools import adapter_of
from langgoap.tools.results import unwrap
from langgoap_tools.middleware.book import Book
from langgoap_tools.middleware.rules import Rules
from langgoap_tools.middleware.watch import Watch

Reply: TypeAlias = ToolMessage | Command[Any] | list[ToolMessage | Command[Any]]


def outcome_of(
    watch: Watch, action: ActionSpec, rules: Rules, book: Book, arguments: State
) -> tuple[State, str | None]:
    """The outcome for the book, and why a result that came back does not count, if so."""
    failed = {"attempts": watch.attempts, "missed": True}
    if watch.result is None:
        return failed, None
    before, catalog = rules.state_for(book, arguments), rules.catalog
    try:
        declared = action.effects_in(PrivateState(before))
        changes = {**declared, **_shown_by(action, catalog.outputs_of(action), *watch.result)}
        validator = action.effect_validator
        if validator and not validator(PrivateState(before), PrivateState(before | changes)):
            raise ValueError("its effect_validator rejected it.")
    except Exception as error:  # noqa: BLE001 - the edge of user code
        return failed | {"returned": True}, error_text(error)
    # An output may be any object, and the agent's saver must be able to store the book.
    updates = {
        key: pack(value if key in catalog.fact_keys else plain(value))
        for key, value in changes.items()
        if key in catalog.fact_keys or key in catalog.producers
    }
    missed = bool(unmet(changes, declared))
    return failed | {"returned": True, "updates": updates, "missed": missed}, None


def _shown_by(action: ActionSpec, outputs: Sequence[str], content: Any, artifact: Any) -> State:
    if isinstance(content, Command):  # here a tool may also steer the agent
        content = Command(update=content.update)
    answer = unwrap(content, artifact)
    if adapter := adapter_of(action):
        shown = adapter.read_result(content, artifact).for_action(action)
    else:
        shown = named_in(answer.content, (*outputs, *action.fact_keys_set)) | dict(answer.update)
    return {**dict.fromkeys(outputs, answer.result), **shown}


def with_note(reply: Reply, note: str, *, failed: bool = False) -> Reply:
    if not isinstance(reply, ToolMessage):
        return reply
    content = reply.content
    noted = f"{content}\n\n{note}" if isinstance(content, str) else [*content, note]
    return reply.model_copy(
        update={"content": noted, "status": "error" if failed else reply.status}
    )


def with_update(reply: Reply, update: dict[str, Any]) -> Reply:
    if isinstance(reply, ToolMessage):
        return Command(update={"messages": [reply], **update})
    if isinstance(reply, Command) and reply.graph is None and isinstance(reply.update, dict):
        return replace(reply, update=reply.update | update)
    return [*(reply if isinstance(reply, list) else [reply]), Command(update=update)]
