"""A thread's step records, one for each call, and an index of what they show."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from langgoap.model.values import State
from langgoap.rules.ledger import added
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


def dump(record: StepRecord) -> dict[str, Any]:
    return {"id": record.id, **record.dump()}


def load(data: State) -> StepRecord:
    return StepRecord.load(data["id"], {key: it for key, it in data.items() if key != "id"})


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
    """The results for one key whose subjects have the same names, oldest first."""

    def __init__(self) -> None:
        self._all: list[Result] = []
        self._by_value: dict[tuple[str, str], list[Result]] = {}

    def copy(self) -> "_Alike":
        twin = _Alike()
        twin._all = self._all.copy()
        twin._by_value = {item: it.copy() for item, it in self._by_value.items()}
        return twin

    def add(self, result: Result) -> None:
        self._all.append(result)
        for item in result.subject.items():
            self._by_value.setdefault(item, []).append(result)

    def latest(self, subject: Subject) -> Result | None:
        lists = [
            self._by_value.get((name, subject[name]), [])
            for name in self._all[0].subject
            if name in subject
        ]
        fewest = reversed(min(lists, key=len, default=self._all))
        return next((it for it in fewest if not disagreement(it.subject, subject)), None)


class Page:
    """Some consecutive records, indexed.

    Attributes:
        results: By key, and then by the names that they are about.
        calls: The latest record of each action with each subject.
        setbacks: Those of them that were denied, ruled out, unreadable or unknown.
        spent: For each action, a record with the sum of its charges.
        happened: The actions that have returned, or may have.
    """

    def __init__(self, records: Iterable[StepRecord] = ()) -> None:
        self.results: dict[str, dict[frozenset[str], _Alike]] = {}
        self.calls: dict[str, StepRecord] = {}
        self.setbacks: dict[str, StepRecord] = {}
        self.happened: set[str] = set()
        self.spent: dict[str, StepRecord] = {}
        for record in records:
            self._add(record)

    def plus(self, *records: StepRecord) -> "Page":
        """A page with more records. This one stays as it is, since turns may share it."""
        page = Page()
        page.results, page.calls, page.spent = (
            dict(self.results),
            dict(self.calls),
            dict(self.spent),
        )
        page.setbacks, page.happened = dict(self.setbacks), set(self.happened)
        for key in {key for it in records if it.origin for key in it.origin.results}:
            page.results[key] = {
                names: it.copy() for names, it in self.results.get(key, {}).items()
            }
        for record in records:
            page._add(record)
        return page

    def _add(self, record: StepRecord) -> None:
        for key in record.origin.results if record.origin else ():
            subject = subject_of(record, key)
            alike = self.results.setdefault(key, {}).setdefault(frozenset(subject), _Alike())
            alike.add(Result(key, record, subject))
        call = _slot(record)
        self.calls[call] = record
        self.setbacks.pop(call, None)
        if record.ruled_out or record.phase is Phase.UNKNOWN:
            self.setbacks[call] = record
        if record.in_doubt or record.phase in (Phase.DONE, Phase.UNREADABLE):
            self.happened.add(record.action)
        if record.charges:
            sums = self.spent.get(record.action) or StepRecord(record.action, record.action)
            self.spent[record.action] = replace(
                sums,
                charges=added(sums.charges, record.charges),
                usage=added(sums.usage, record.usage or {}),
            )


class Log:
    """All of a thread's finished calls: an archive that seldom changes, and the recent ones."""

    def __init__(self, archive: Page, recent: Page) -> None:
        self._archive, self._recent = archive, recent
        self._pages = (archive, recent)

    def keys(self) -> Iterable[str]:
        return self._archive.results.keys() | self._recent.results.keys()

    def result(self, key: str, subject: Subject) -> Result | None:
        """The latest result for a key that agrees with a subject, or a warning that stands."""
        groups = {
            names: found
            for page in self._pages
            for names, alike in page.results.get(key, {}).items()
            if (found := alike.latest(subject))
        }
        latest = max(groups.values(), key=lambda it: it.record.position, default=None)
        for it in groups.values():
            # An all-clear about something else, such as the customer, says nothing of this order.
            if latest and it.is_warning and _is_second_opinion(latest, it):
                return it
        return latest

    def last(self, call: str) -> StepRecord | None:
        return self._recent.calls.get(call) or self._archive.calls.get(call)

    def has_happened(self, action: str) -> bool:
        return any(action in page.happened for page in self._pages)

    def setbacks(self, since: int) -> Iterator[StepRecord]:
        """The unknown outcomes, and what has been ruled out from a position on."""
        for page in self._pages:
            for call, record in page.setbacks.items():
                stands = record.position >= since or record.phase is Phase.UNKNOWN
                if stands and self.last(call) is record:
                    yield record

    def spent(self) -> list[StepRecord]:
        return [it for page in self._pages for it in page.spent.values()]

    def latest(self) -> Mapping[str, Result]:
        """The last result for each key, whatever it is about."""
        found: dict[str, Result] = {}
        for page in self._pages:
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
