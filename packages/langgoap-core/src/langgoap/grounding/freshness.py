"""Follows a plan with the run's own rules, to see whether it would use a stale result."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple

from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.model.action import ActionSpec
from langgoap.model.goal import GoalSpec, routes
from langgoap.model.ground import GroundAction, is_id, unscoped
from langgoap.model.values import EMPTY, State, is_fact_value
from langgoap.rules.values import ABSENT
from langgoap.scheduling.ordering import reads, writes

_NEW: Any = object()
"""The value of an output, or of a computed effect. It is taken to differ from the last."""


class Conflict(NamedTuple):
    """An action replaces a key, and so makes a result stale."""

    action: str
    key: str
    result: str

    def __str__(self) -> str:
        key, result = unscoped(self.key), unscoped(self.result)
        return (
            f"{self.action!r} replaces {key!r}, which makes {result!r} stale. Only a read_only "
            f"action may fetch it again: mark one so, or say with about= that {result!r} is not "
            f"about {key!r}."
        )


class Review(NamedTuple):
    """A plan's conflicts; and for a step that makes results stale, the steps that used them."""

    conflicts: set[Conflict]
    waits: dict[int, list[int]]


class Trace:
    """What is stale after some steps of a plan.

    Attributes:
        spoilt: The stale results.
    """

    def __init__(self, task: GroundTask, grounding: Grounding) -> None:
        self._task, self._grounding = task, grounding
        self._provenance = grounding.known.provenance.copy()
        self._written: dict[str, Any] = {}
        self._steps = 0
        self.spoilt: dict[str, Conflict] = {}

    def copy(self) -> Trace:
        twin = copy(self)
        twin._provenance = self._provenance.copy()
        twin._written, twin.spoilt = dict(self._written), dict(self.spoilt)
        return twin

    def _value(self, key: str) -> Any:
        return self._written.get(key, self._task.start.get(key, ABSENT))

    def _has(self, key: str) -> bool:
        return key in self._written or key in self._task.start

    def shows(self, facts: State, data: Iterable[str] = ()) -> bool:
        """Whether these may hold by now, be they stale or not."""
        found = ((self._value(key), value) for key, value in facts.items())
        return all(it is _NEW or is_fact_value(it, value) for it, value in found) and all(
            map(self._has, data)
        )

    def take(self, action: ActionSpec) -> list[str]:
        """Take one more step. Returns the results that it makes stale."""
        task, known, provenance = self._task, self._grounding.known, self._provenance
        name = task.stands_for.get(action.name, action.name)
        step = self._grounding.find(name) or GroundAction(name, action)
        self._steps += 1
        origin = known.origin_of(f"{self._steps}:", step, provenance, self._has)
        effects = EMPTY if callable(action.effects) else action.effects
        results = {key: effects.get(key, _NEW) for key in writes(action, task.catalog)}
        origin.cautious = [key for key, value in effects.items() if value is False]
        provenance.begin(origin)
        changed = [key for key, value in results.items() if self._replaces(action, key, value)]
        for key, value in results.items():
            # No other action runs to renew a result. To set a fact to another value is no renewal.
            if action.read_only or (value is not _NEW and key in changed):
                self.spoilt.pop(key, None)
        bound = [
            argument
            for key in changed
            for user in provenance.users(key)
            for argument in user.about
            if argument != key and key in known.values.sources(argument)
        ]
        stale = provenance.finish(origin, list(results), dict.fromkeys([*changed, *bound]))
        self.spoilt |= {key: Conflict(action.name, provenance.stale[key], key) for key in stale}
        self._written |= results
        return stale

    def _replaces(self, action: ActionSpec, key: str, value: object) -> bool:
        if value is _NEW:  # an id that is handed back is the same
            return self._has(key) and not (is_id(key) and key in action.inputs)
        return self._has(key) and not is_fact_value(self._value(key), value)

    def summary(self) -> Hashable:
        """Equal for two traces that any further steps would leave with the same stale results."""
        provenance, found = self._provenance, set()
        for key, origin in provenance.holders.items():
            earlier = provenance.relied_on([origin.step])
            kept = (it for it, other in provenance.holders.items() if other.step in earlier)
            sources = (it for step in earlier for it in provenance.origins[step].about)
            subject = (it for _, it in provenance.subject(origin, key))
            givers = ((it, provenance.origins[step].deed) for it, step in origin.relied.items())
            marks = origin.deed, key in origin.cautious, key in provenance.stale
            found.add((key, *marks, *map(frozenset, (kept, sources, subject, givers))))
        return frozenset(found), frozenset(self._written.items()), frozenset(self.spoilt)


def review(task: GroundTask, steps: Sequence[ActionSpec], grounding: Grounding) -> Review:
    """Follow `steps`, assuming that each output that is written gets a new value."""
    found = Review(set(), {})
    if not _replaces_an_argument(task, steps, grounding):
        return found
    trace, ways = Trace(task, grounding), routes(task.goal)
    series = list(ways[0][:-1])
    readers: dict[str, list[int]] = {}

    def conflicts(keys: Iterable[str]) -> set[Conflict]:
        return {trace.spoilt[key] for key in keys if key in trace.spoilt}

    def at_the_end(way: Sequence[GoalSpec]) -> set[Conflict]:
        wishes = [it for part in way for it in part.soft_goals if trace.shows(it.conditions)]
        keys = [*way[-1].keys, *(key for it in wishes for key in it.conditions)]
        return conflicts(it for key in keys for it in grounding.known.values.sources(key))

    for position, action in enumerate(steps):
        while series and trace.shows(series[0].conditions, series[0].outputs):
            found.conflicts.update(conflicts(series.pop(0).keys))
        found.conflicts.update(conflicts([*action.preconditions, *action.inputs]))
        for key in reads(action):
            readers.setdefault(key, []).append(position)
        if stale := trace.take(action):
            earlier = (it for key in stale for it in readers.get(key, ()))
            found.waits[position] = [it for it in earlier if it < position]
    found.conflicts.update(*(conflicts(it.keys) for it in series))
    for way in ways:
        if trace.shows(way[-1].conditions, way[-1].outputs):
            found.conflicts.update(at_the_end(way))
    return found


def _replaces_an_argument(
    task: GroundTask, steps: Sequence[ActionSpec], grounding: Grounding
) -> bool:
    taken, present, catalog = set[str](), set(task.start), task.catalog
    users = grounding.known.provenance.users
    for action in steps:
        written = writes(action, catalog)
        for key in written:
            if key in present and (key in taken or users(key)):
                return True
        present.update(written)
        taken.update(action.inputs, action.optional_inputs)
        if action.about:
            step = grounding.find(action.name) or GroundAction(action.name, action)
            names = (it for key in written for it in action.about_of(unscoped(key)) or ())
            taken.update(map(step.read_key, names))
    return False
