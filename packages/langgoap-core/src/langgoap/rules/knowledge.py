"""All that the rules decide on: the values, a record of each step, and what follows from those."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from itertools import count
from typing import Any

from langgoap.model.catalog import Catalog
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.step import step_id
from langgoap.model.values import EMPTY, State, is_fact_value
from langgoap.rules.ledger import Ledger
from langgoap.rules.provenance import Origin, Provenance
from langgoap.rules.records import RETURNED, Phase, StepRecord
from langgoap.rules.secrets import Secrets
from langgoap.rules.values import ABSENT, Values, are_equal


class Knowledge:
    """What a run, or a guarded thread, knows.

    Args:
        catalog: The definitions.
        world: The world state.
        own: What has been written to the keys of subgoals.
        records: The steps so far.
        facts: The keys that are facts: `catalog.facts_for(goal)`, or with no goal its `fact_keys`.
        public: As for `Secrets`.

    Attributes:
        touched: The ids of the records that have changed since this was last cleared.
    """

    def __init__(
        self,
        catalog: Catalog,
        world: State,
        own: State = EMPTY,
        records: Iterable[StepRecord] = (),
        *,
        facts: Collection[str] | None = None,
        public: Collection[str] = (),
    ) -> None:
        self.catalog, self._facts = catalog, facts
        self.records = {it.id: it for it in records}
        self.provenance = Provenance(it.origin for it in self.records.values() if it.origin)
        self.values = Values(world, own, self.provenance.stale)
        self.touched = self.provenance.touched
        self._public = public
        self._in_phase: dict[Phase, dict[str, StepRecord]] = defaultdict(dict)
        self._uses: dict[str, list[StepRecord]] = {}
        self._calls: dict[str, dict[str, StepRecord]] = {}
        for record in sorted(self.records.values(), key=lambda it: (len(it.id), it.id)):
            self._index(record)
        for record in sorted(self.records.values(), key=lambda it: it.position):
            if record.call:
                self._calls.setdefault(record.call, {})[record.id] = record

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.catalog, self.records.values())

    @cached_property
    def secrets(self) -> Secrets:
        secrets = Secrets(self.catalog, self._public)
        secrets.learn(self.values.world)
        secrets.learn(self.values.own)
        return secrets

    def aim_at(self, facts: Collection[str], public: Collection[str]) -> None:
        """Set what follows from the goal, which a stuck handler may replace."""
        self._facts, self._public = facts, public

    def is_fact(self, key: str) -> bool:
        return unscoped(key) in (self.catalog.fact_keys if self._facts is None else self._facts)

    # Records.

    def _index(self, record: StepRecord) -> None:
        self._in_phase[record.phase][record.id] = record
        self._uses.setdefault(record.name, []).append(record)

    def add(self, record: StepRecord) -> StepRecord:
        self.records[record.id] = record
        self._index(record)
        self.touched.add(record.id)
        return record

    def move(self, record: StepRecord, phase: Phase) -> None:
        del self._in_phase[record.phase][record.id]
        record.move(phase)
        self._in_phase[phase][record.id] = record
        self.touched.add(record.id)

    def in_phase(self, phase: Phase) -> Mapping[str, StepRecord]:
        return self._in_phase[phase]

    @property
    def uses(self) -> Mapping[str, list[StepRecord]]:
        """The records of each ground action, oldest first."""
        return self._uses

    def finished_uses(self, name: str) -> int:
        uses = self._uses.get(name, ())
        return len(uses) - bool(uses and uses[-1].phase not in RETURNED)

    def record_for(self, step: GroundAction) -> StepRecord:
        """The record of the next use of a ground action, which is made if there is none."""
        uses = self._uses.get(step.name, ())
        last = uses[-1] if uses else None
        if last and last.phase not in RETURNED:
            record = last
        else:
            new = StepRecord(
                step_id(step.name, len(uses)), step.action.name, step.subgoal, step.item
            )
            record = self.add(new)
        if last and last.phase in (Phase.FAILED, Phase.DONE):
            record.failures = 0 if last.origin and last.origin.outdated else last.failures
            if record.phase is Phase.FAILED:
                self.move(record, Phase.OPEN)
        return record

    def call_of(self, step: GroundAction, record: StepRecord, *, loosely: bool = False) -> str:
        """Equal for steps of one action with equal arguments that are about the same values.

        `loosely`, an id that a booking has just made counts as that booking's own arguments.
        """
        assert record.origin is not None
        action, values, found = step.action, self.values, set()
        named = [(name, step.read_key(name)) for name in action.argument_types]
        for key in self.provenance.keys_about(record.origin):
            if (name := unscoped(key)) not in action.argument_types:
                named.append((name, key))
        read = self._made_from if loosely else values.fingerprint
        for name, key in named:
            if (value := values.get(key)) is not ABSENT:
                # Where in doubt, a FIRE_ONCE call is not made twice, and any other is.
                has_class = hasattr(value, "__dict__") and not action.fire_once
                found.add((name, read(key), type(value).__name__ if has_class else ""))
        return fingerprint(repr([action.name, *sorted(found)]))

    def _made_from(self, key: str) -> str:
        """A fingerprint of the call that gave a value, if that has an undo; else of the value."""
        holder = self.provenance.holders.get(key)
        action = holder and self.catalog.by_name.get(self.records[holder.step].action)
        if not (holder and action and action.undo):
            return self.values.fingerprint(key)
        older = (it for it in holder.about if self._is_older(it, holder))
        return fingerprint(
            [action.name, sorted((unscoped(it), self._made_from(it)) for it in older)]
        )

    def _is_older(self, key: str, than: Origin) -> bool:
        holder = self.provenance.holders.get(key)
        return self.values.has(key) and (holder is None or holder.order < than.order)

    def number_among_equals(self, record: StepRecord) -> int:
        """The lowest number, from 1, that no other step with this one's `call` has. It keeps it."""
        alike = self._calls[record.call or ""].values()
        taken = {it.repeat for it in alike if it.call == record.call and it is not record}
        record.repeat = next(it for it in count(1) if it not in taken)
        return record.repeat

    def first_to_make(self, record: StepRecord) -> StepRecord:
        """The step that has made this one's `call`, or is making it; failing that, this one."""
        assert record.call is not None
        alike = self._calls.setdefault(record.call, {})
        alike[record.id] = record
        for other in alike.values():
            has_begun = other.calls or other.phase in (Phase.ASKING, Phase.DENIED, Phase.FAILED)
            stands = other.call == record.call and not (other.origin and other.origin.changed)
            if has_begun and stands and other.phase not in (Phase.OPEN, Phase.UNDONE):
                return other
        return record

    # What steps use and give.

    def origin_of(
        self,
        step_id: str,
        step: GroundAction,
        provenance: Provenance | None = None,
        has: Callable[[str], bool] | None = None,
    ) -> Origin:
        """What a step uses if it starts now; or, given the last two, at that point of a plan."""
        action, values = step.action, self.values
        origin = Origin(step_id, deed=not action.read_only)
        holders, has = (provenance or self.provenance).holders, has or values.has
        used = list(step.preconditions)
        if callable(action.effects):  # a counter builds on its last value
            used += map(step.write_key, action.fact_keys_set)
        about = [step.read_key(it) for it in action.argument_types if it != action.human_input_key]
        if action.about is not None:
            for name in (*action.fact_keys_set, *self.catalog.outputs_of(action)):
                if (named := action.about_of(name)) is not None:
                    keys = [*map(step.read_key, named)]
                    behind = [it for key in keys for it in values.sources(key) if it != key]
                    origin.narrowed[step.write_key(name)] = [*keys, *behind]
                    about += keys
        for key in list(used) if values.derived else ():
            if values.is_computed(key):  # a condition is about the data that it reads
                used += values.sources(key)
                about += (it for it in values.derived[key].keys.values() if not self.is_fact(it))
        if about:
            usable = []
            sources: list[str] = []
            for key in dict.fromkeys(about):
                if all(map(has, read := values.sources(key))):
                    usable.append(key)
                    sources += filter(key.__ne__, read)
            origin.about, origin.sources = tuple(usable), tuple(sources)
            used += (*usable, *sources)
        for key in used:
            if key in holders:
                origin.relied[key] = holders[key].step
        return origin

    def begin(self, step: GroundAction, record: StepRecord) -> Origin:
        """Note what a step uses, as it is taken up."""
        record.origin = self.origin_of(record.id, step)
        self.provenance.begin(record.origin)
        if record.origin.sources:  # a bound argument may be a secret by its own name alone
            bound = filter(self.values.is_computed, record.origin.about)
            self.secrets.learn({key: self.values.get(key) for key in bound})
        return record.origin

    def give(self, origin: Origin, results: State) -> list[str]:
        """Store a step's results, by the run's keys. Returns the keys that have gone stale."""
        return self.provenance.finish(origin, tuple(results), self._write(results))

    def observe(self, updates: State, *, sensed: bool = False, echoes: bool = False) -> list[str]:
        """Store values that no step gave: an edit, an update, or a sensor's reading.

        Args:
            updates: By the run's keys. `ABSENT` removes one.
            sensed: They are a sensor's, which takes no finished deed away from the goal.
            echoes: They repeat the whole state, so an equal value vouches for no stale result.

        Returns:
            The keys that have gone stale.
        """
        provenance = self.provenance
        new = {key: it for key, it in updates.items() if not self._is_stored(key, it)}
        spoilt = [it for key in self._write(new) for it in provenance.replace(key, sensed=sensed)]
        for key in updates:
            if key in new or (key in provenance.stale and not echoes):
                provenance.release(key)
        return [key for key in spoilt if key in provenance.stale]

    def _is_stored(self, key: str, value: object) -> bool:
        return are_equal(self.values.stored(key), value)

    def _write(self, updates: State) -> list[str]:
        """Store values. Returns the arguments of earlier steps that now have other ones."""
        values, before = self.values, {}
        for key in updates:
            if values.stored(key) is ABSENT and key not in values.derived:
                continue  # a first value replaces nothing
            for origin in self.provenance.users(key):
                for argument in origin.about:
                    if argument == key or key in values.sources(argument):
                        before[argument] = self._last_value(argument)
        self.secrets.learn(updates)
        for key, value in updates.items():
            values.put(key, value)
        if not before:
            return []
        return [
            key
            for key, value in before.items()
            if value is not ABSENT and not are_equal(value, self._last_value(key))
        ]

    def _last_value(self, key: str) -> Any:
        return self.values.get(key) if key in self.values.derived else self.values.stored(key)

    def value_for_goal(self, key: str) -> Any:
        """As `values.get`, but a sensor's change does not take a finished deed from the goal."""
        holder = self.provenance.holders.get(key)
        return self.values.stored(key) if holder and key in holder.excused else self.values.get(key)

    def for_goal(self, keys: Iterable[str]) -> dict[str, Any]:
        """These keys, as far as they count for the goal."""
        return {key: it for key in keys if (it := self.value_for_goal(key)) is not ABSENT}

    def is_excused(self, key: str, value: object) -> bool:
        """Whether a fact is stale, and counts for the goal all the same."""
        return key in self.provenance.stale and is_fact_value(self.value_for_goal(key), value)

    def warning_on(self, key: str) -> Origin | None:
        """The check that showed `True` for a fact that it declares `False`, while that stands."""
        holder = self.provenance.holders.get(key)
        return holder if holder and key in holder.warnings and key not in holder.stale else None
