"""What each result is about, and which results go stale when a value is replaced.

A result is about the arguments of its step, and about whatever that step's preconditions were
about. Only the direct links are kept, so a long chain costs no more than its length.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

from langgoap.model.ground import is_id
from langgoap.model.values import EMPTY


@dataclass(slots=True)
class Origin:
    """What one step used and gave, by the run's keys.

    Attributes:
        step: Its id.
        deed: Whether it is not `read_only`.
        about: Its arguments.
        sources: The keys that its bound arguments were computed from.
        relied: For each fact and input that another step gave, that step.
        results: The facts and outputs that it gave.
        order: How many steps had given theirs, with this one.
        narrowed: For a result that `about=` narrows, all that it is about.
        cautious: The results that are declared `False`, as a check's are.
        warnings: Those of them that it showed to be `True`.
        released: The results that something other than a step has replaced or removed since.
        changed: For each key that it used and that no longer holds, the value that was replaced.
        stale: The same for each of its results that is stale.
        excused: The stale results that still count for the goal.
    """

    step: str
    deed: bool = False
    about: Sequence[str] = ()
    sources: Sequence[str] = ()
    relied: dict[str, str] = field(default_factory=dict)
    results: Sequence[str] = ()
    order: int = 0
    narrowed: dict[str, list[str]] = field(default_factory=dict)
    cautious: Sequence[str] = ()
    warnings: Sequence[str] = ()
    released: Sequence[str] = ()
    changed: Mapping[str, str] = EMPTY
    stale: Mapping[str, str] = EMPTY
    excused: Sequence[str] = ()

    @property
    def outdated(self) -> bool:
        """Whether the step would now get other arguments."""
        return any(map(self.takes, self.changed))

    def takes(self, key: str) -> bool:
        """Whether a key that the step used was an argument, and not a precondition."""
        return key in self.about or key in self.sources

    def results_about(self, key: str) -> list[str]:
        """The results that are about a key which the step used."""
        return [it for it in self.results if it not in self.narrowed or key in self.narrowed[it]]


class Provenance:
    """The origins of a run's results. Its fields are replaced, never changed in place.

    Attributes:
        origins: By step id.
        holders: For each key, the origin of its present value, if a step gave that.
        stale: For each stale key, the key that was replaced.
        touched: The steps whose origins have changed since this was last cleared.
    """

    def __init__(self, origins: Iterable[Origin] = ()) -> None:
        self.origins: dict[str, Origin] = {}
        self.holders: dict[str, Origin] = {}
        self.stale: dict[str, str] = {}
        self.touched: set[str] = set()
        self._unindexed: list[Origin] = []  # most runs replace no value, and need no index
        self._users: dict[str, dict[str, None]] = {}
        self._readers: dict[tuple[str, str], dict[str, None]] = {}
        self._subjects: dict[str, set[str]] = {}
        self._finished = 0
        for origin in sorted(origins, key=lambda it: it.order):
            self.begin(origin)
            self._hold(origin)
        self.touched.clear()

    def copy(self) -> Provenance:
        return Provenance(map(copy, self.origins.values()))

    def users(self, key: str) -> list[Origin]:
        """The steps that had `key` as an argument, or one computed from it."""
        for origin in self._unindexed:
            self._index(origin)
        self._unindexed.clear()
        return [self.origins[step] for step in self._users.get(key, ())]

    def begin(self, origin: Origin) -> None:
        """Note what a step uses, as it starts."""
        self.origins[origin.step] = origin
        self.touched.add(origin.step)
        self._unindexed.append(origin)
        self._subjects.pop(origin.step, None)  # that of an earlier attempt

    def _index(self, origin: Origin) -> None:
        for key in (*origin.about, *origin.sources):
            self._users.setdefault(key, {})[origin.step] = None
        for key, giver in origin.relied.items():
            self._readers.setdefault((giver, key), {})[origin.step] = None

    def finish(self, origin: Origin, results: Sequence[str], replaced: Iterable[str]) -> list[str]:
        """Note what a step gave, and which values that replaced. Returns what goes stale."""
        overtaken, spoilt = origin.changed, []  # while it ran
        for key in replaced:
            spoilt += self.replace(key, by=origin)
        origin.results, origin.order, origin.stale = results, self._finished + 1, EMPTY
        for key, cause in overtaken.items():
            origin.stale = {**origin.stale, **dict.fromkeys(origin.results_about(key), cause)}
        self._hold(origin)
        self.touched.add(origin.step)
        return spoilt and [key for key in spoilt if key in self.stale]

    def _hold(self, origin: Origin) -> None:
        self._finished = max(self._finished, origin.order)
        for key in origin.results:
            self.holders[key] = origin
            self.stale.pop(key, None)
            if key in origin.released:
                del self.holders[key]
            elif key in origin.stale:
                self.stale[key] = origin.stale[key]

    def release(self, key: str) -> None:
        """From now on `key` is no step's result: it is about nothing, and never stale."""
        if origin := self.holders.pop(key, None):
            origin.released = [*origin.released, key]
            self.stale.pop(key, None)
            self.touched.add(origin.step)

    def replace(self, key: str, *, by: Origin | None = None, sensed: bool = False) -> list[str]:
        """Mark what is stale now that `key` has another value, and return those keys."""
        if key in self.stale:  # what was about it has been dealt with
            return []
        queue = [(origin, key) for origin in self.users(key) if key in origin.about]
        is_kept, spoilt, seen = self._keeping(by, key), [], set()
        for origin, used in queue:
            origin.changed = {**origin.changed, used: key}
            self.touched.add(origin.step)
            for result in origin.results_about(used):
                if (origin.step, result) in seen:
                    continue
                seen.add((origin.step, result))
                kept = is_kept(origin, result)
                if not (kept or result in origin.stale):
                    origin.stale = {**origin.stale, result: key}
                    if sensed and origin.deed:
                        origin.excused = [*origin.excused, result]
                    if self.holders.get(result) is origin:
                        self.stale[result] = key
                        spoilt.append(result)
                for step in self._readers.get((origin.step, result), ()):
                    # A kept value is still a good argument. A kept fact is still about `key`.
                    reader = self.origins[step]
                    if reader.relied.get(result) == origin.step and not (
                        kept and reader.takes(result)
                    ):
                        queue.append((reader, result))
        return spoilt

    def _keeping(self, by: Origin | None, key: str) -> Callable[[Origin, str], bool]:
        """A step that replaces a value keeps the deeds that it depends on, as ship keeps charge."""
        earlier: list[set[str]] = []

        def is_kept(origin: Origin, result: str) -> bool:
            if by is None or is_id(key) or not origin.deed or result in origin.cautious:
                return False
            if not earlier:
                earlier.append(self.relied_on([by.step]))
            return origin.step in earlier[0]

        return is_kept

    def relied_on(self, steps: Iterable[str]) -> set[str]:
        """These steps, and all that they depend on, by facts or by data."""
        queue = list(found := set(steps))
        for step in queue:
            if step in self.origins:
                queue += (new := set(self.origins[step].relied.values()) - found)
                found |= new
        return found

    def subject(
        self, origin: Origin, result: str | None = None, known: Mapping[str, Iterable[str]] = EMPTY
    ) -> Iterator[tuple[Origin, str]]:
        """Each key that a step or one of its results is about, with the step that had it.

        The walk stops at a step whose keys are `known`.
        """
        queue, seen = [(origin, result)], set()
        for origin, result in queue:
            if result in origin.narrowed:
                keys = origin.narrowed[result or ""]
                yield from ((origin, key) for key in keys if key not in origin.sources)
            elif origin.step not in seen:
                seen.add(origin.step)
                for key in known.get(origin.step, origin.about):
                    yield origin, key
                for key, giver in () if origin.step in known else origin.relied.items():
                    if giver in self.origins and not origin.takes(key):
                        queue.append((self.origins[giver], key))

    def keys_about(self, origin: Origin) -> Collection[str]:
        """All that a step is about. It is kept, so that a chain of steps is walked only once."""
        if all(map(origin.takes, origin.relied)):
            return origin.about
        keys = {key for _, key in self.subject(origin, known=self._subjects)}
        return self._subjects.setdefault(origin.step, keys)
