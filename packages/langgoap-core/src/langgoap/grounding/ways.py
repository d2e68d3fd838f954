"""What a step's call will be about, for each way in which the steps before it can be chosen.

This foresees `Knowledge.call_of`, with keys in place of values. If `cleared` comes from
`check(order_id)` or from `amnesty()`, then `notify()`, which needs it, is about one order or none.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.grounding.templates import keys_about, keys_read
from langgoap.model.ground import GroundAction, unscoped
from langgoap.rules.records import StepRecord
from langgoap.scheduling.ordering import writes

About: TypeAlias = tuple[str, ...]
"""Keys, in order. Data that a step gives counts as that step's action, and what it is about."""

Way: TypeAlias = Mapping[str, About]
"""For each key whose givers differ, what it is about."""

_MOST_WAYS = 32  # for one step; the planner gets up to two actions for each
_MOST_DEPTH = 64  # steps behind one key, well within Python's stack


class Call(NamedTuple):
    """Steps are one call if these are equal."""

    action: str
    about: About


class Ways:
    """Works out the ways on demand. Past a limit, it says that `task` is not exact."""

    def __init__(self, task: GroundTask, grounding: Grounding) -> None:
        self._task, self._grounding, self._catalog = task, grounding, task.catalog
        self._own = {key for it in grounding.templates.values() for key in it.own_keys}
        self._options: dict[str, list[About]] = {}
        self._open: set[str] = set()
        self._held: dict[str, About] = {}

    def givers(self, key: str) -> list[str]:
        catalog = self._catalog
        found = (*catalog.producers.get(key, ()), *catalog.setters.get(key, ()))
        return [it.name for it in found if it.name not in self._task.barred]

    def step(self, name: str) -> GroundAction | None:
        return self._grounding.find(self._task.stands_for.get(name, name))

    def of(self, step: GroundAction) -> list[Way]:
        """There is at least one. With too many, the only one tells nothing."""
        action, catalog = step.action, self._grounding.catalog
        names = keys_read(action, catalog)
        for key in writes(action, catalog):
            names += keys_about(action, key, catalog)
        keys = dict.fromkeys(_keys(step, names))
        options = {key: found for key in keys if len(found := self._options_for(key)) > 1}
        if prod(map(len, options.values())) > _MOST_WAYS:
            self._task.is_exact = False
            return [{key: (key,) for key in options}]
        return [dict(zip(options, it, strict=True)) for it in product(*options.values())]

    def call(self, step: GroundAction, way: Way) -> Call:
        names = keys_read(step.action, self._grounding.catalog)
        return Call(step.action.name, self._about(step, names, way))

    def result(self, step: GroundAction, key: str, way: Way) -> About:
        """What one of a step's results is about."""
        name, known = unscoped(key), self._grounding.known
        about = self._about(step, keys_about(step.action, name, known.catalog), way)
        return about if known.is_fact(name) else tuple(sorted({*about, f"{step.action.name}()"}))

    def taken_by(self, record: StepRecord, step: GroundAction) -> Way:
        """The way that a finished step took, as far as the keys that it read still show it."""
        relied = record.origin.relied if record.origin else {}
        holders = self._grounding.known.provenance.holders
        return {
            key: self.held(key)
            if key not in holders or holders[key].step == relied.get(key)
            else (key,)
            for key in self.of(step)[0]
        }

    def held(self, key: str) -> About:
        """What the present value of a key is about."""
        if key not in self._held:
            known = self._grounding.known
            self._held[key] = () if known.is_fact(key) else (key,)
            if holder := known.provenance.holders.get(key):
                self._held[key], record = (key,), known.records[holder.step]
                if step := self._grounding.find(record.name):
                    self._held[key] = self.result(step, key, self.taken_by(record, step))
        return self._held[key]

    def _about(self, step: GroundAction, names: Iterable[str], way: Way) -> About:
        found = (way[it] if it in way else self._options_for(it)[0] for it in _keys(step, names))
        return tuple(sorted(set[str]().union(*found)))

    def _options_for(self, key: str) -> list[About]:
        if key in self._options:
            return self._options[key]
        known, name = self._grounding.known, unscoped(key)
        if name in known.catalog.conditions:  # the keys that it reads count instead
            return [()]
        if name not in self._own or key in known.values.inputs or known.values.is_computed(key):
            return [(key,)]
        if key in self._open or len(self._open) > _MOST_DEPTH:
            self._task.is_exact = False
            return [(key,)]
        self._open.add(key)
        found = {self.held(key)} if key in self._task.start else set()
        for step in map(self.step, self.givers(key)):
            found |= {self.result(step, key, it) for it in self.of(step)} if step else {(key,)}
        self._open.remove(key)
        if len(found) > 1 and any(map(self._replaces_what_it_reads, self.givers(key))):
            self._task.is_exact = False  # that is a circle too
        return self._options.setdefault(key, sorted(found) or [(key,)])

    def _replaces_what_it_reads(self, name: str) -> bool:
        action = self._catalog.by_name[name]
        return not set(action.inputs).isdisjoint(action.outputs)


def _keys(step: GroundAction, names: Iterable[str]) -> Sequence[str]:
    return [step.own_keys.get(it, it) for it in names]
