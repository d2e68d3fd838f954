"""What a tool's answer says, in whichever wrapping it came."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langchain_core.utils.pydantic import is_basemodel_instance
from langgraph.types import Command

from langgoap.model.errors import GoapError
from langgoap.model.values import EMPTY, State


class Answer(NamedTuple):
    """A tool's content (meant for a model), its artifact (meant for code), and its own writes."""

    content: Any
    artifact: Any = None
    update: State = EMPTY

    @property
    def result(self) -> Any:
        return self.content if self.artifact is None else self.artifact


def unwrap(content: Any, artifact: Any = None) -> Answer:
    """The answer inside messages, commands and MCP blocks. An error message is raised."""
    if isinstance(content, ToolMessage):
        if content.status == "error":
            raise ToolException(content.text)
        return unwrap(content.content, artifact if content.artifact is None else content.artifact)
    if isinstance(content, Command):
        return _from_commands([content], artifact)
    if isinstance(content, list):
        if content and all(isinstance(it, Command | ToolMessage) for it in content):
            return _from_commands(content, artifact)
        if isinstance(artifact, dict) and artifact.keys() == {"structured_content"}:
            return Answer(_structured(artifact["structured_content"], _from_text_blocks(content)))
        return Answer(_from_text_blocks(content), artifact)
    return Answer(content, artifact)


def _from_commands(parts: list[Any], artifact: Any) -> Answer:
    update: dict[str, Any] = {}
    replies = []
    for part in parts:
        command = part if isinstance(part, Command) else Command(update={"messages": [part]})
        if command.goto or command.graph or command.resume is not None:
            raise GoapError("A tool's Command may only hold an update: the plan says what is next.")
        update.update(command._update_as_tuples())
        # These answer a model's tool call. They are the tool's reply, and no part of the world.
        messages = update.pop("messages", [])
        for message in messages if isinstance(messages, list | tuple) else [messages]:
            if isinstance(message, ToolMessage):
                replies.append(unwrap(message, artifact))
    if "__root__" in update:
        raise GoapError("The update in a tool's Command must be a dict.")
    return (replies[-1] if replies else Answer(dict(update), artifact))._replace(update=update)


def _from_text_blocks(blocks: list[Any]) -> Any:
    """The text of MCP content; or the object that it spells, as servers send a plain dict."""
    if not blocks or not all(_is_text_block(block) for block in blocks):
        return blocks
    text = "\n".join(block["text"] for block in blocks)
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(text)
    return text


def _is_text_block(block: object) -> bool:
    # The id is how LangChain's own blocks differ from a tool's data that happens to look alike.
    return (
        isinstance(block, dict)
        and block.get("type") == "text"
        and str(block.get("id")).startswith("lc_")
    )


def _structured(value: Any, text: Any) -> Any:
    # Servers wrap what is no object as {"result": ...}. The text shows whether that happened.
    is_wrapped = isinstance(value, dict) and value.keys() == {"result"} and value != text
    return value["result"] if is_wrapped else value


def named_in(result: Any, keys: Iterable[str]) -> dict[str, Any]:
    """The values that a dict, a model, a dataclass or a named tuple holds under these keys."""
    if isinstance(result, Mapping):
        return {key: result[key] for key in keys if key in result}
    if is_basemodel_instance(result) or is_dataclass(result) or hasattr(result, "_fields"):
        found = {key: getattr(result, key) for key in keys if hasattr(result, key)}
        return {key: value for key, value in found.items() if not callable(value)}
    return {}
