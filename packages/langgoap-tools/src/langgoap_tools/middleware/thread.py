"""What the middleware stores in an agent's state. This is format 2."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import lru_cache
from typing import Annotated, Any, NotRequired
from uuid import uuid4

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgoap.compat.checkpoints import saver_in
from langgoap.compat.marks import Marks
from langgoap.model.errors import GoapError
from langgoap.model.values import State
from langgoap.rules.memory import Memory, Page, load
from langgoap.rules.records import StepRecord
from langgoap.runtime.storage.migration import guarded_thread
from langgoap_tools.middleware.definitions import Definitions

FORMAT = 2
# The recent calls are stored at each turn. More would outweigh a long thread's archive.
_MOST_RECENT = 8
_CACHED_PAGES = 1024  # a few for each thread that is under way


class _Outcomes(LastValue[dict[str, Any] | None]):
    """Each call adds its own, and `None` clears them. A reducer would slow every superstep."""

    def update(self, values: Sequence[dict[str, Any] | None]) -> bool:
        for more in values:
            earlier: Any = self.value if self.is_available() else {}
            self.value = {} if more is None else earlier | more
        return bool(values)


class Live(dict[str, Any]):
    """A `Thread`'s data, with what its turn hands on in memory. A resume finds only the data.

    Attributes:
        memory: What the stored pages hold, indexed.
        proposals: The turn's calls as they were admitted, by id, until they begin.
        begun: The records of those that have.
    """

    __slots__ = ("begun", "memory", "proposals")

    def __init__(self, data: State, memory: Memory, proposals: dict[str, Any]) -> None:
        super().__init__(data)
        self.memory, self.proposals = memory, proposals
        self.begun: dict[str, list[StepRecord]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Book(LastValue[dict[str, Any]]):
    """Keeps a `Live` out of checkpoints, even for a saver that would store the very object."""

    def checkpoint(self) -> Any:
        return dict(self.value) if isinstance(self.value, Live) else self.value


class GuardedState(AgentState[Any]):
    """Private keys: a caller's input can't set them, and a sub-agent can't write them.

    Only the model's turn writes the thread. Its calls run side by side, and report outcomes.
    """

    # A `Thread`'s data, under the name that format 1 gave it. Each key slows every superstep.
    goap_book: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, _Book]]
    goap_archive: NotRequired[Annotated[list[Any], PrivateStateAttr]]
    goap_outcomes: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, _Outcomes]]


@dataclass
class Thread:
    """A guarded thread. A field is replaced and never changed in place: checkpoints share it.

    Attributes:
        live: `None` if the agent has been invoked again since the model's last turn.
        serde: The saver's serializer, if there is a saver.
        marks: `None` if a crash leaves no trace.
        key: Sets this thread's idempotency keys apart from any other's.
        position: The next call's.
        since: The position at the person's latest message.
        message: That message's id.
        seen: The id of the model's latest turn.
        admitted: That turn's calls that may be made, by id. Each has its `record`, charged; the
            `digests` of its arguments; `strict`, if a promise rests on its not being repeated;
            and after a person's yes, the digests of what was `shown`, and what was `approved`.
        answered: The text and the status for each of its other calls.
        checkpoint: Where its calls leave their marks.
        has_asked: Whether it has put a question to a person.
    """

    rules: Definitions
    memory: Memory
    live: Live | None
    serde: SerializerProtocol | None
    marks: Marks | None
    _: KW_ONLY  # the rest is stored
    key: str = field(default_factory=lambda: uuid4().hex)
    position: int = 1
    since: int = 0
    message: str | None = None
    seen: str | None = None
    admitted: dict[str, Any] = field(default_factory=dict)
    answered: dict[str, Any] = field(default_factory=dict)
    checkpoint: str | None = None
    has_asked: bool = False

    @classmethod
    def of(cls, state: State, rules: Definitions, config: RunnableConfig | None = None) -> "Thread":
        data = dict(book := state.get("goap_book", ()))
        if data and "format" not in data:
            data = guarded_thread(data, state.get("goap_outcomes", {}), rules.catalog)
        if data.pop("format", FORMAT) > FORMAT:
            raise GoapError("This thread can only be read by a newer release of LangGOAP.")
        recent, live = data.pop("recent", ()), book if isinstance(book, Live) else None
        if live:
            memory = live.memory
        elif "format" in book:
            memory = Memory(*map(_opened, state.get("goap_archive", ())), Page.load(recent))
        else:  # format 1 comes as records
            memory = Memory(Page()).plus(*map(load, recent))
        if config and (saver := saver_in(config)):
            return cls(rules, memory, live, saver.serde, Marks.of(config), **data)
        return cls(rules, memory, live, None, None, **data)

    def next_position(self) -> int:
        self.position += 1
        return self.position - 1

    def remember(self, record: StepRecord) -> None:
        self.memory = self.memory.plus(record)

    def as_update(self, state: State, proposals: dict[str, Any]) -> dict[str, Any]:
        update: dict[str, Any] = {"goap_outcomes": None}
        *pages, page = self.memory.pages
        if page.end - (pages[-1].end if pages else 0) >= _MOST_RECENT:
            # Pages merge as in a log-structured merge tree, so a result is seldom written again.
            while pages and pages[-1].size <= page.size:
                page = pages.pop() | page
            page = page.compacted(self.since)
            older = state.get("goap_archive", ())[: len(pages)]
            update["goap_archive"] = [*older, _sealed(page) if self.serde else page.dump()]
            self.memory = Memory(*pages, page, Page(page.end))
        data = {"format": FORMAT, "recent": self.memory.pages[-1].dump()}
        for name in _STORED:
            data[name] = getattr(self, name)
        return update | {"goap_book": Live(data, self.memory, proposals)}


_STORED = [it.name for it in fields(Thread) if it.kw_only]


def _sealed(page: Page) -> str | list[Any]:
    """A page as one short text, which a saver writes and reads without looking at each entry."""
    with suppress(TypeError):  # an object that is left to the saver's serializer
        return b64encode(zlib.compress(json.dumps(page.dump()).encode())).decode()
    return page.dump()


def _opened(stored: str | list[Any]) -> Page:
    return _unsealed(stored) if isinstance(stored, str) else Page.load(stored)


@lru_cache(_CACHED_PAGES)
def _unsealed(text: str) -> Page:
    return Page.load(json.loads(zlib.decompress(b64decode(text))))
