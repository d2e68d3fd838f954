"""What a conversation remembers of its calls, and which result counts for a later one.

A run has one value for each key. A conversation has one for each key and subject.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from langgoap.model.values import State
from langgoap.rules.ledger import added
from langgoap.rules.provenance import Origin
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

_NOTHING = StepRecord("", "")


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
    """One fact or output of one call."""

    key: str
    record: StepRecord
    subject: Subject

    @property
    def is_warning(self) -> bool:
        return bool(self.record.origin and self.key in self.record.origin.warnings)


class _Alike:
    """The latest result for each subject, of one key and with the same names; oldest first."""

    def __init__(self, names: tuple[str, ...], results: Mapping[tuple[str, ...], Result]) -> None:
        self.names, self.results = names, dict(results)

    def add(self, result: Result) -> None:
        values = tuple(result.subject[it] for it in self.names)
        self.results.pop(values, None)
        self.results[values] = result

    @cached_property
    def _by_value(self) -> dict[tuple[str, str], list[Result]]:
        index: dict[tuple[str, str], list[Result]] = {}
        for result in self.results.values():
            for item in result.subject.items():
                index.setdefault(item, []).append(result)
        return index

    def latest(self, subject: Subject) -> Result | None:
        shared = [(name, subject[name]) for name in self.names if name in subject]
        if len(shared) == len(self.names):
            return self.results.get(tuple(value for _, value in shared))
        if not shared:
            return next(reversed(self.results.values()))
        fewest = min((self._by_value.get(it, []) for it in shared), key=len)
        return next((it for it in reversed(fewest) if not disagreement(it.subject, subject)), None)


class Page:
    """Some consecutive records, indexed: those of an `earlier` page, and then these.

    Attributes:
        results: By key, and then by the names that they are about.
        calls: The latest record of each action with each subject.
        setbacks: Those of them that were denied, ruled out, unreadable or unknown.
        spent: For each action, a record with the sum of its charges.
        total: Likewise, for all of them.
        happened: The actions that have returned, or may have.
    """

    def __init__(self, records: Iterable[StepRecord] = (), earlier: "Page | None" = None) -> None:
        self.records: list[StepRecord] = [*earlier.records] if earlier else []
        self.results: dict[str, dict[tuple[str, ...], _Alike]] = (
            {**earlier.results} if earlier else {}
        )
        self.calls: dict[str, StepRecord] = {**earlier.calls} if earlier else {}
        self.setbacks: dict[str, StepRecord] = {**earlier.setbacks} if earlier else {}
        self.spent: dict[str, StepRecord] = {**earlier.spent} if earlier else {}
        self.total: StepRecord = earlier.total if earlier else _NOTHING
        self.happened: set[str] = {*earlier.happened} if earlier else set()
        self._own: set[str] = set()  # the keys whose results are no longer shared with `earlier`
        for record in records:
            self._add(record)

    def _add(self, record: StepRecord) -> None:
        self.records.append(record)
        for key in record.origin.results if record.origin else ():
            self._add_result(Result(key, record, subject_of(record, key)))
        if call := _slot(record):
            self.calls[call] = record
            self.setbacks.pop(call, None)
            if record.ruled_out or record.phase is Phase.UNKNOWN:
                self.setbacks[call] = record
        if record.in_doubt or record.phase in (Phase.DONE, Phase.UNREADABLE):
            self.happened.add(record.action)
        if record.charges:
            self.spent[record.action] = _sum(self.spent.get(record.action, _NOTHING), record)
            self.total = _sum(self.total, record)

    def _add_result(self, result: Result) -> None:
        key, names = result.key, tuple(sorted(result.subject))
        if key not in self._own:
            self._own.add(key)
            shared = self.results.get(key, {})
            self.results[key] = {it: _Alike(it, alike.results) for it, alike in shared.items()}
        if names not in self.results[key]:
            self.results[key][names] = _Alike(names, {})
        self.results[key][names].add(result)

    def compacted(self, since: int) -> "Page":
        """A page that leads to the same decisions, given the position of the person's message."""
        latest: dict[int, list[str]] = {}
        for alike in (it for groups in self.results.values() for it in groups.values()):
            for result in alike.results.values():
                latest.setdefault(id(result.record), []).append(result.key)
        kept = [self._sums(it) for it in sorted({*self.spent, *self.happened})]
        for record in self.records:
            keys, stands = latest.get(id(record), []), _stands(record, since)
            is_last = self.calls.get(_slot(record)) is record
            is_last = is_last and (stands or record.phase is not Phase.DENIED)
            if is_last and stands:
                kept.append(replace(record, charges={}, usage=None))
            elif is_last or keys:
                kept.append(_remains(record, keys, is_last))
        return Page(kept)

    def _sums(self, action: str) -> StepRecord:
        sums = self.spent.get(action, _NOTHING)
        phase = Phase.DONE if action in self.happened else Phase.OPEN
        return StepRecord("", action, phase=phase, charges=sums.charges, usage=sums.usage)


def _sum(sums: StepRecord, record: StepRecord) -> StepRecord:
    usage = added(sums.usage, record.usage) if record.usage else sums.usage
    return StepRecord("", record.action, charges=added(sums.charges, record.charges), usage=usage)


def _remains(record: StepRecord, keys: list[str], is_last: bool) -> StepRecord:
    """The results for `keys`; and of a call's last record, what a repeat of it must know."""
    kept = StepRecord("", record.action, phase=record.phase, position=record.position)
    if is_last:
        kept.id, kept.call, kept.attempts = record.id, record.call, record.attempts
        if record.phase is Phase.DONE:  # another call is another step
            kept.id, kept.attempts = "", 0
    if keys and (origin := record.origin):
        kept.arguments = record.arguments
        kept.outputs = {key: it for key, it in (record.outputs or {}).items() if key in keys}
        kept.origin = Origin("", results=keys, relied=origin.relied, narrowed=origin.narrowed)
        kept.origin.cautious, kept.origin.warnings = origin.cautious, origin.warnings
    return kept


def _stands(record: StepRecord, since: int) -> bool:
    """The person's next message lifts all but an unknown outcome."""
    return record.position >= since or record.phase is Phase.UNKNOWN


class Memory:
    """All of a conversation's finished calls, in pages from the oldest. It never changes."""

    def __init__(self, *pages: Page) -> None:
        self.pages = pages

    def plus(self, record: StepRecord) -> "Memory":
        return Memory(*self.pages[:-1], Page([record], self.pages[-1]))

    def keys(self) -> Iterable[str]:
        return {key for page in self.pages for key in page.results}

    def result(self, key: str, subject: Subject) -> Result | None:
        """The latest result for a key that agrees with a subject, or a warning that stands."""
        groups = {
            names: found
            for page in self.pages
            if key in page.results
            for names, alike in page.results[key].items()
            if (found := alike.latest(subject))
        }
        if len(groups) < 2:
            return next(iter(groups.values()), None)
        latest, *_ = results = sorted(groups.values(), key=lambda it: -it.record.position)
        # An all-clear about something else, such as the customer, says nothing of this order.
        standing = (it for it in results if it.is_warning)
        return next((it for it in standing if _is_second_opinion(latest, it)), latest)

    def last(self, call: str | None) -> StepRecord | None:
        for page in reversed(self.pages):
            if call in page.calls:
                return page.calls[call]
        return None

    def has_happened(self, action: str) -> bool:
        return any(action in page.happened for page in self.pages)

    def setbacks(self, since: int) -> Iterator[StepRecord]:
        """The unknown outcomes, and what has been ruled out from a position on."""
        for page in self.pages:
            for call, record in page.setbacks.items():
                if _stands(record, since) and self.last(call) is record:
                    yield record

    def spent(self) -> list[StepRecord]:
        return [it for page in self.pages for it in page.spent.values()]

    def latest(self) -> Mapping[str, Result]:
        """The last result for each key, whatever it is about."""
        found: dict[str, Result] = {}
        for page in self.pages:
            for key, groups in page.results.items():
                results = filter(None, (it.latest({}) for it in groups.values()))
                found[key] = max(results, key=lambda it: it.record.position)
        return found


def _slot(record: StepRecord) -> str:
    """A denial lies beside the last attempt at a call, whose outcome must stay known."""
    call = record.call or record.id
    return f"{call} denied" if record.phase is Phase.DENIED else call


def _is_second_opinion(later: Result, warning: Result) -> bool:
    origin = later.record.origin
    is_check = bool(origin and later.key in origin.cautious and later.key not in origin.relied)
    is_unknown = later.key not in (later.record.outputs or ())
    return (is_check or is_unknown) and not disagreement(later.subject, warning.subject)
