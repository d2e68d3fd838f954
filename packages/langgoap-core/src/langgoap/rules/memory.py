"""What a conversation remembers of its calls, and which result counts for a later one.

A run has one value for each key. A conversation has one for each key and subject.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias

from langgoap.model.values import EMPTY, State
from langgoap.rules.ledger import Amounts, added
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.subjects import Subject, disagreement

# Here a record's `arguments` are its subject, and its `outputs` are its facts and outputs, packed.
# A key that is among its origin's `results` but not its `outputs` is one that it left unknown.
REPLY = "(reply)"
"""In a `FIRE_ONCE` record's `outputs`: what the model was told, for when it calls again."""
WRITTEN = "(arguments)"
"""Likewise, until it returns: its arguments, for the question of whether it happened."""
UNPRICED = "unpriced"
"""In a record's `usage`: it called a model with no known price, and named no price itself."""

_ALL = "(all)"  # in place of an action's name
_BY_ORDER = attrgetter("order")
_Texts: TypeAlias = tuple[str, ...]


def dump(record: StepRecord) -> dict[str, Any]:
    return {"id": record.id, **record.dump()}


def load(data: State) -> StepRecord:
    fields = dict(data)
    return StepRecord.load(fields.pop("id", ""), fields)


def subject_of(record: StepRecord, key: str) -> Subject:
    """What one result of a call is about."""
    subject = record.arguments or {}
    names = record.origin.narrowed.get(key) if record.origin else None
    return subject if names is None else {it: subject[it] for it in names if it in subject}


class Result(NamedTuple):
    """One fact or output of one call.

    Attributes:
        order: How many calls had ended, with that one.
        kind: A `"check"` declares the fact `False`, and a `"warning"` is one that showed `True`.
            A call that was cut off, or is unreadable, leaves its facts `"unknown"`.
        value: Packed.
    """

    subject: Subject
    order: int
    action: str
    kind: Literal["", "check", "warning", "unknown"]
    value: Any


class Use(NamedTuple):
    """The sum of an action's calls."""

    charges: Amounts = EMPTY
    has_happened: bool = False
    is_unpriced: bool = False


@dataclass
class Page:
    """What some consecutive calls left. An entry hides an earlier page's. It never changes.

    Attributes:
        end: How many calls had ended, with its last.
        results: By key, then by the names that they are about, and then by those names' values.
        calls: The dumped record of each call that a later one may repeat, or be stopped by.
        uses: By action, from the start of the conversation.
    """

    end: int = 0
    results: dict[str, dict[_Texts, dict[_Texts, Result]]] = field(default_factory=dict)
    calls: dict[str, State] = field(default_factory=dict)
    uses: dict[str, Use] = field(default_factory=dict)
    _indexes: dict[tuple[str, _Texts, _Texts], dict[_Texts, Result]] = field(default_factory=dict)

    def __or__(self, later: "Page") -> "Page":
        results = dict(self.results)
        for key, groups in later.results.items():
            results[key] = both = dict(results.get(key, ()))
            for names, alike in groups.items():
                both[names] = both.get(names, {}) | alike
        return Page(later.end, results, self.calls | later.calls, self.uses | later.uses)

    @property
    def size(self) -> int:
        groups = (it for key in self.results.values() for it in key.values())
        return sum(map(len, groups)) + len(self.calls) + len(self.uses)

    def dump(self) -> list[Any]:
        results = [
            [key, *it]
            for key, groups in self.results.items()
            for alike in groups.values()
            for it in alike.values()
        ]
        return [self.end, results, self.calls, [[name, *it] for name, it in self.uses.items()]]

    @classmethod
    def load(cls, data: list[Any]) -> "Page":
        end, results, calls, uses = data
        page = cls(end, calls=calls, uses={name: Use(*it) for name, *it in uses})
        for key, *it in results:
            page._put(key, Result(*it))
        return page

    def _put(self, key: str, result: Result) -> None:
        names = tuple(sorted(result.subject))
        self.results.setdefault(key, {}).setdefault(names, {})[_at(names, result.subject)] = result

    def latest(self, key: str, names: _Texts, subject: Subject) -> Result | None:
        """Of a key's results that are about these names, the last that agrees with a subject."""
        alike, shared = self.results[key][names], tuple(filter(subject.__contains__, names))
        if shared != names:
            if (key, names, shared) not in self._indexes:
                in_order = sorted(alike.values(), key=_BY_ORDER)
                self._indexes[key, names, shared] = {_at(shared, it.subject): it for it in in_order}
            alike = self._indexes[key, names, shared]
        return alike.get(_at(shared, subject))

    @cached_property
    def setbacks(self) -> dict[str, State]:
        """The calls that were denied, ruled out, unreadable or unknown."""
        return {
            call: it
            for call, it in self.calls.items()
            if "ruled_out" in it or it["phase"] == Phase.UNKNOWN
        }

    def compacted(self, since: int) -> "Page":
        """A page that leads to the same decisions, given the position of the person's message."""
        calls = {
            call: it if _stands(it, since) else _for_a_repeat(it)
            for call, it in self.calls.items()
            if _stands(it, since) or it["phase"] != Phase.DENIED
        }
        return Page(self.end, self.results, calls, self.uses)


def _at(names: _Texts, subject: Subject) -> _Texts:
    return tuple(map(subject.__getitem__, names))


def _stands(call: State, since: int) -> bool:
    """The person's next message lifts all but an unknown outcome."""
    return bool(call.get("position", 0) >= since or call["phase"] == Phase.UNKNOWN)


def _for_a_repeat(call: State) -> State:
    """Until a call has returned, a repeat of it is another attempt at the same step."""
    kept = ("phase",) if call["phase"] == Phase.DONE else ("phase", "id", "attempts")
    return {key: call[key] for key in kept if key in call}


class Memory:
    """All of a conversation's finished calls, in pages from the oldest. It never changes."""

    def __init__(self, *pages: Page) -> None:
        self.pages = pages

    def plus(self, *records: StepRecord) -> "Memory":
        memory, earlier = self, self.pages[:-1]
        for record in records:
            memory = Memory(*earlier, memory.pages[-1] | memory._page_for(record))
        return memory

    def _page_for(self, record: StepRecord) -> Page:
        new, origin = Page(self.pages[-1].end + 1), record.origin
        outputs = dict(record.outputs or ())
        for key in origin.results if origin else ():
            subject, kind = subject_of(record, key), _kind(record, key)
            new._put(key, Result(subject, new.end, record.action, kind, outputs.pop(key, None)))

        # A denial lies beside the last attempt at a call, whose outcome must stay known.
        call = f"{record.call or record.id}{' denied' * (record.phase is Phase.DENIED)}"
        if record.phase is not Phase.DONE or record.once or record.ruled_out or self._last(call):
            data = dump(record) | {"outputs": outputs}
            new.calls[call] = {key: it for key, it in data.items() if key != "origin"}

        use = self.use(record.action)
        new.uses[record.action] = Use(
            added(use.charges, record.charges),
            use.has_happened or record.in_doubt or record.phase in (Phase.DONE, Phase.UNREADABLE),
            use.is_unpriced or UNPRICED in (record.usage or ()),
        )
        new.uses[_ALL] = Use(added(self.use(_ALL).charges, record.charges))
        return new

    def keys(self) -> Iterable[str]:
        return {key for page in self.pages for key in page.results}

    def _latest(self, key: str, subject: Subject) -> list[Result]:
        """One for each set of names, if it agrees; the latest first."""
        found = {
            names: result
            for page in self.pages
            for names in page.results.get(key, ())
            if (result := page.latest(key, names, subject))
        }
        return sorted(found.values(), key=_BY_ORDER, reverse=True)

    def result(self, key: str, subject: Subject) -> Result | None:
        """The latest result for a key that agrees with a subject, or a warning that stands."""
        if not (results := self._latest(key, subject)):
            return None
        # An all-clear about something else, such as the customer, says nothing of this order.
        if (latest := results[0]).kind in ("check", "unknown"):
            for it in results:
                if it.kind == "warning" and not disagreement(latest.subject, it.subject):
                    return it
        return latest

    def latest(self) -> Mapping[str, Result]:
        """The last result for each key, whatever it is about."""
        return {key: self._latest(key, EMPTY)[0] for key in sorted(self.keys())}

    def _last(self, call: str) -> State | None:
        for page in reversed(self.pages):
            if call in page.calls:
                return page.calls[call]
        return None

    def last(self, call: str) -> StepRecord | None:
        """A call's latest record, unless that is a success which is free to be repeated."""
        return load(data) if (data := self._last(call)) else None

    def setbacks(self, since: int) -> Iterator[StepRecord]:
        """The unknown outcomes, and what has been ruled out from a position on."""
        for page in self.pages:
            for call, it in page.setbacks.items() if page.calls else ():
                if _stands(it, since) and self._last(call) is it:
                    yield load(it)

    def use(self, action: str) -> Use:
        for page in reversed(self.pages):
            if action in page.uses:
                return page.uses[action]
        return Use()

    def spent(self, *, by_action: bool = False) -> list[StepRecord]:
        """The charges, as records for a `Ledger`."""
        names = {it for page in self.pages for it in page.uses} - {_ALL} if by_action else [_ALL]
        return [StepRecord("", it, charges=dict(self.use(it).charges)) for it in names]


def _kind(record: StepRecord, key: str) -> Literal["", "check", "warning", "unknown"]:
    assert record.origin is not None
    if key not in (record.outputs or ()):
        return "unknown"
    if key in record.origin.warnings:
        return "warning"
    return "check" if key in record.origin.cautious else ""
