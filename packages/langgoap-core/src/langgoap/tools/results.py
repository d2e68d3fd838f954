"""What a tool's answer says, in whichever wrapping it came."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.types import Command

from langgoap.compat.tools import update_in
from langgoap.model.errors import GoapError
from langgoap.model.values import EMPTY, State
from langgoap.rules.results import from_json_text


class Answer(NamedTuple):
    """What a tool gave.

    Attributes:
        content: What is meant for a model.
        artifact: What is meant for code.
        update: What its `Command` writes.
        blocks: The JSON objects among its content blocks.
    """

    content: Any
    artifact: Any = None
    update: State = EMPTY
    blocks: tuple[State, ...] = ()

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
    if not isinstance(content, list):
        return Answer(content, artifact)
    if content and all(isinstance(it, Command | ToolMessage) for it in content):
        return _from_commands(content, artifact)
    answer = _from_blocks(content)
    if isinstance(artifact, dict) and artifact.keys() == {"structured_content"}:
        return _structured(artifact["structured_content"], answer)
    return answer._replace(artifact=artifact)


def _from_commands(parts: list[Any], artifact: Any) -> Answer:
    update: dict[str, Any] = {}
    replies = []
    for part in parts:
        command = part if isinstance(part, Command) else Command(update={"messages": [part]})
        if command.goto or command.graph or command.resume is not None:
            raise GoapError("A tool's Command may only hold an update: the plan says what is next.")
        if (written := update_in(command)) is None:
            raise GoapError("The update in a tool's Command must be a dict.")
        # These answer a model's tool call. They are the tool's reply, and no part of the world.
        messages = written.pop("messages", [])
        update |= written
        for message in messages if isinstance(messages, list | tuple) else [messages]:
            if isinstance(message, ToolMessage):
                replies.append(unwrap(message, artifact))
    return (replies[-1] if replies else Answer(dict(update), artifact))._replace(update=update)


def _from_blocks(blocks: list[Any]) -> Answer:
    """MCP servers send a dict as a block of JSON text, and a list as a block for each item."""
    first = blocks[0] if blocks else None
    if not (isinstance(first, str) or (isinstance(first, dict) and "type" in first)):
        return Answer(blocks)  # a tool's own rows, which may be many
    texts = [block["text"] for block in blocks if _is_text_block(block)]
    if not texts:
        return Answer(blocks)
    items = [_decoded(block["text"]) if _is_text_block(block) else block for block in blocks]
    data = [
        item
        for block, item in zip(blocks, items, strict=True)
        if item is not block and not isinstance(item, str)
    ]
    objects = tuple(it for it in data if isinstance(it, dict))
    if len(data) > 1:
        return Answer(items, blocks=objects)
    if len(texts) < len(blocks):  # images or files
        return Answer(blocks, blocks=objects)
    if objects and len(blocks) == 1:
        return Answer(objects[0])
    return Answer("\n".join(texts), blocks=objects)


def _decoded(text: str) -> Any:
    """The value that a text spells in JSON, or else the text."""
    found = from_json_text(f"[{text}]")  # in brackets, a number is read too
    return found[0] if isinstance(found, list) and len(found) == 1 else text


def _is_text_block(block: object) -> bool:
    # The id is how LangChain's own blocks differ from a tool's data that happens to look alike.
    return (
        isinstance(block, dict)
        and block.get("type") == "text"
        and str(block.get("id")).startswith("lc_")
    )


def _structured(value: Any, text: Answer) -> Answer:
    # Servers wrap what is no object as {"result": ...}. The text shows whether that happened.
    if not (isinstance(value, Mapping) and value.keys() == {"result"} and value != text.content):
        return Answer(value, blocks=tuple(it for it in text.blocks if it != value))
    is_rows = value["result"] == list(text.blocks)
    return Answer(value["result"], blocks=() if is_rows else text.blocks)
