"""What the middleware stores in an agent's state. This is format 2."""

import json
import zlib
from base64 import b64decode, b64encode
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from threading import Lock
from typing import Annotated, Any, NotRequired, Self
from uuid import uuid4

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.channels import UntrackedValue

from langgoap.model.catalog import Catalog
from langgoap.model.errors import GoapError
from langgoap.model.values import State
from langgoap.rules.records import StepRecord
from langgoap.runtime.storage.migration import guarded_thread
from langgoap_tools.middleware.definitions import Definitions
from langgoap_tools.middleware.log import Log, Page, dump, load
from langgoap_tools.middleware.proposal import Situation

FORMAT = 2
# The recent records are stored at each turn, and the archive whenever they move to it. At a
# thousand calls, this many makes the two sums about equal.
_MOST_RECENT = 16
_CACHED_PAGES = 256  # two for each thread that is under way


def _collect(outcomes: dict[str, Any], more: dict[str, Any] | None) -> dict[str, Any]:
    return {} if more is None else outcomes | more


class GuardedState(AgentState[Any]):
    """Private keys: a caller's input can't set them, and a sub-agent can't write them.

    Only the model's turn writes the thread. Its calls run side by side, and report outcomes.
    """

    goap_thread: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    goap_archive: NotRequired[Annotated[list[Any], PrivateStateAttr]]
    goap_outcomes: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, _collect]]
    # The calls of this turn that have begun. It is never stored, so a resume finds it missing.
    goap_begun: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, UntrackedValue]]
    goap_book: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]  # format 1


@dataclass
class Thread:
    """Plain data. A field is replaced and never changed in place, since checkpoints share it.

    Attributes:
        key: Sets this thread's idempotency keys apart from any other's.
        archive: Names the present value of `goap_archive`.
        recent: The records that are not yet in it.
        version: Names the present value of `recent`.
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
    archive: str | None = None
    recent: list[Any] = field(default_factory=list)
    version: str | None = None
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

    def situation(self, state: State, rules: Definitions) -> Situation:
        archive = _pages.get(self.archive, _unsealed(state.get("goap_archive", ())))
        log = Log(archive, _pages.get(self.version, self.recent))
        return Situation(rules, log, self.since, self.key)

    def add(self, record: StepRecord) -> None:
        page = _pages.get(self.version, self.recent).plus(record)
        _pages.forget(self.version)
        self.recent, self.version = [*self.recent, dump(record)], _pages.put(page)

    def next_position(self) -> int:
        self.position += 1
        return self.position - 1

    def as_update(self, state: State, *, is_saved: bool) -> dict[str, Any]:
        update: dict[str, Any] = {"goap_outcomes": None, "goap_begun": {}}
        if len(self.recent) >= _MOST_RECENT:
            stored = state.get("goap_archive", ())
            update["goap_archive"] = [*stored, _sealed(self.recent) if is_saved else self.recent]
            page = _pages.get(self.archive, _unsealed(stored)).plus(*map(load, self.recent))
            _pages.forget(self.archive, self.version)
            self.archive, self.recent, self.version = _pages.put(page), [], None
        if state.get("goap_book"):
            update["goap_book"] = None
        return update | {"goap_thread": {it.name: getattr(self, it.name) for it in fields(self)}}


def _sealed(records: list[Any]) -> Any:
    """Records as one short text, which a saver writes and reads without looking at each."""
    with suppress(TypeError):  # an object that is left to the saver's serializer
        return b64encode(zlib.compress(json.dumps(records).encode())).decode()
    return records


def _unsealed(archive: Iterable[Any]) -> Iterator[State]:
    for it in archive:
        yield from json.loads(zlib.decompress(b64decode(it))) if isinstance(it, str) else it


class _Pages:
    """The indexes that were used last. A name is never given to other records."""

    def __init__(self) -> None:
        self._pages = OrderedDict[str | None, Page]()
        self._lock = Lock()

    def get(self, name: str | None, records: Iterable[State]) -> Page:
        page = self._pages.get(name) or Page(map(load, records))
        if name:
            self.put(page, name)
        return page

    def put(self, page: Page, name: str | None = None) -> str:
        name = name or uuid4().hex
        with self._lock:
            self._pages[name] = page
            self._pages.move_to_end(name)
            if len(self._pages) > _CACHED_PAGES:
                self._pages.popitem(last=False)
        return name

    def forget(self, *names: str | None) -> None:
        with self._lock:
            for name in names:
                self._pages.pop(name, None)


_pages = _Pages()
