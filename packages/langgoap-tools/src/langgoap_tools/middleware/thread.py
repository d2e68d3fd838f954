"""What the middleware stores in an agent's state. This is format 2."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, NotRequired, Self
from uuid import uuid4

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.channels import LastValue, UntrackedValue

from langgoap.model.catalog import Catalog
from langgoap.model.errors import GoapError
from langgoap.model.values import State
from langgoap.rules.memory import Memory, Page, dump, load
from langgoap.rules.records import StepRecord
from langgoap.runtime.storage.migration import guarded_thread
from langgoap_tools.middleware.definitions import Definitions
from langgoap_tools.middleware.proposal import Proposal, Situation

FORMAT = 2
# The recent records are stored at each turn. More would outweigh a long thread's archive.
_MOST_RECENT = 8
_CACHED_PAGES = 1024  # a few for each thread that is under way
_OF_THE_ATTEMPT = ("id", "call", "attempts", "calls", "failures")


class _Outcomes(LastValue[dict[str, Any] | None]):
    """Each call adds its own, and `None` clears them. A reducer would slow every superstep."""

    def update(self, values: Sequence[dict[str, Any] | None]) -> bool:
        for more in values:
            earlier: Any = self.value if self.is_available() else {}
            self.value = {} if more is None else earlier | more
        return bool(values)


class GuardedState(AgentState[Any]):
    """Private keys: a caller's input can't set them, and a sub-agent can't write them.

    Only the model's turn writes the thread. Its calls run side by side, and report outcomes.
    """

    goap_thread: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    goap_archive: NotRequired[Annotated[list[Any], PrivateStateAttr]]
    goap_outcomes: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, _Outcomes]]
    # A `Live`. It is never stored, so a resume finds it missing.
    goap_live: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, UntrackedValue]]
    goap_book: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]  # format 1


@dataclass
class Thread:
    """Plain data. A field is replaced and never changed in place, since checkpoints share it.

    Attributes:
        key: Sets this thread's idempotency keys apart from any other's.
        recent: The records that are not yet in `goap_archive`.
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

    format: int = FORMAT
    key: str = field(default_factory=lambda: uuid4().hex)
    recent: list[Any] = field(default_factory=list)
    position: int = 1
    since: int = 0
    message: str | None = None
    seen: str | None = None
    admitted: dict[str, Any] = field(default_factory=dict)
    answered: dict[str, Any] = field(default_factory=dict)
    checkpoint: str | None = None
    has_asked: bool = False

    @classmethod
    def of(cls, state: State, catalog: Catalog) -> Self:
        data = state.get("goap_thread")
        if not data:
            book = state.get("goap_book")
            data = guarded_thread(book, state.get("goap_outcomes", {}), catalog) if book else {}
        if data.get("format", FORMAT) > FORMAT:
            raise GoapError("This thread can only be read by a newer release of LangGOAP.")
        return cls(**data)

    def next_position(self) -> int:
        self.position += 1
        return self.position - 1


class Live(dict[str, Any]):
    """What a turn hands on in memory. To a stream or a trace it is an empty dict.

    Attributes:
        memory: The thread's records, indexed.
        admitted: The turn's calls as they were admitted, by id, until they begin.
        begun: The records of those that have.
    """

    __slots__ = ("admitted", "begun", "memory")

    def __init__(self, memory: Memory, admitted: dict[str, Proposal]) -> None:
        self.memory, self.admitted = memory, admitted
        self.begun: dict[str, list[StepRecord]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()


class OpenThread:
    """A thread in an agent's state, with its records indexed.

    Attributes:
        live: `None` if the agent has been invoked again since the model's last turn.
    """

    def __init__(self, state: State, rules: Definitions) -> None:
        self.state, self.rules = state, rules
        self.stored = Thread.of(state, rules.catalog)
        live = state.get("goap_live")
        self.live = live if isinstance(live, Live) else None
        if self.live is None:
            archive = map(_page, state.get("goap_archive", ()))
            self.memory = Memory(*archive, _page(self.stored.recent))
        else:
            self.memory = self.live.memory

    @property
    def now(self) -> Situation:
        return Situation(self.rules, self.memory, self.stored.since, self.stored.key)

    def add(self, data: dict[str, Any]) -> None:
        """Remember a call, from its dumped record."""
        is_plain_success = data["phase"] == "done" and not ("once" in data or "ruled_out" in data)
        # Nothing will ask for it again, unless it stands in for an earlier record.
        if is_plain_success and not self.memory.last(data.get("call")):
            data = {key: it for key, it in data.items() if key not in _OF_THE_ATTEMPT}
        self.stored.recent = [*self.stored.recent, data]
        self.memory = self.memory.plus(load(data))

    def as_update(self, admitted: dict[str, Proposal], *, is_saved: bool) -> dict[str, Any]:
        update: dict[str, Any] = {"goap_outcomes": None}
        if len(self.stored.recent) >= _MOST_RECENT:
            update["goap_archive"] = self._archive(is_saved)
        if self.state.get("goap_book"):
            update["goap_book"] = None
        return update | {"goap_thread": vars(self.stored), "goap_live": Live(self.memory, admitted)}

    def _archive(self, is_saved: bool) -> list[Any]:
        """Pages merge as in a log-structured merge tree, so a record is seldom written again."""
        *pages, recent = self.memory.pages
        page = recent.compacted(self.stored.since)
        while pages and len(pages[-1].records) <= len(page.records):
            page = Page(page.records, pages.pop()).compacted(self.stored.since)
        self.memory, self.stored.recent = Memory(*pages, page, Page()), []
        records = [*map(dump, page.records)]
        older = self.state.get("goap_archive", ())[: len(pages)]
        return [*older, _sealed(records) if is_saved else records]


def _sealed(records: list[Any]) -> Any:
    """Records as one short text, which a saver writes and reads without looking at each."""
    with suppress(TypeError):  # an object that is left to the saver's serializer
        return b64encode(zlib.compress(json.dumps(records).encode())).decode()
    return records


def _page(stored: str | list[Any]) -> Page:
    return _unsealed(stored) if isinstance(stored, str) else Page(map(load, stored))


@lru_cache(_CACHED_PAGES)
def _unsealed(text: str) -> Page:
    return _page(json.loads(zlib.decompress(b64decode(text))))
