"""What a model picks from: each action as an end result, with the values that the way to it takes.

A model is good at naming the tool that a request is about, and bad at facts and preconditions. So
it names a tool, the goal is what that tool brings about, and the planner picks the steps.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.condition import Condition
from langgoap.model.goal import Goal, facts_named_in, subgoals_of
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, State
from langgoap_tools.requests.parameters import Parameter
from langgoap_tools.requests.policy import RequestPolicy
from langgoap_tools.requests.wording import is_identifier

# In a dense catalog nearly every action leads to every other, and the nearest ones matter most.
MAX_INHERITED_PARAMETERS = 12
MAX_PARAMETERS_OF_A_FIXED_GOAL = 200  # it is the only item
NO_MATCH = "unavailable"  # what the model calls when no item does what is asked


@dataclass(frozen=True, eq=False)
class Item:
    """One thing that a request can ask for.

    Attributes:
        conditions: The facts that asking for it means.
        outputs: The data that it gives.
        counters: The facts that a callable effect sets, for which a request names the value.
        starts: The keys to walk back from, for the values that it needs.
        entry: What it stands for; `None` for a fixed goal.
        parts: The subgoals of a fixed goal, and the actions that they call.
    """

    policy: RequestPolicy
    name: str
    description: str
    conditions: State = EMPTY
    outputs: tuple[str, ...] = ()
    counters: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    entry: Entry | None = None
    parts: tuple[Entry, ...] = ()

    @cached_property
    def own_parameters(self) -> dict[str, Parameter]:
        """The values that its own entry reads."""
        counters = {key: Parameter(key, EMPTY) for key in self.counters}
        return counters | (self._parameters_of(self.entry) if self.entry else {})

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The values to ask for: its own, and those of the steps that may lead to it."""
        inherited: dict[str, Parameter] = {}
        most = MAX_INHERITED_PARAMETERS if self.entry else MAX_PARAMETERS_OF_A_FIXED_GOAL
        items: set[str] = set()  # a fixed goal's lists give these
        for reader in self._readers():
            if isinstance(reader, Subgoal) and not self.entry:
                items.update(reader.for_each)
            for key in _reads(reader):
                is_new = not (key in self.own_parameters or key in inherited or key in items)
                if is_new and (parameter := self._parameter(reader, key)):
                    inherited[key] = parameter
            if len(inherited) >= most:
                break
        # Outputs come last, when the model has already put the request's values in their places.
        found = [*self.own_parameters.items(), *inherited.items()]
        return dict(sorted(found, key=lambda it: it[0] in self.policy.vocabulary.outputs))

    def _parameters_of(self, reader: Entry) -> dict[str, Parameter]:
        return {key: it for key in _reads(reader) if (it := self._parameter(reader, key))}

    def _parameter(self, reader: Entry, key: str) -> Parameter | None:
        kind = self.policy.vocabulary.types.get(key, EMPTY).get(reader.name)
        if kind is None:
            return None
        optional = isinstance(reader, ActionSpec) and key in reader.optional_inputs
        parameter = Parameter(key, kind.schema, kind.definitions, optional)
        if key in self.policy.inputs:
            return parameter
        # An action's output is asked for only so that a request's own value is not passed over.
        may_be_named = (
            reader is self.entry or is_identifier(key) or parameter.type not in ("string", None)
        )
        return parameter if parameter.is_scalar and may_be_named else None

    def _readers(self) -> Iterator[Entry]:
        """Its entry, and then all that may lead to the same result, nearest first."""
        catalog = self.policy.catalog
        queue: list[Entry] = [self.entry] if self.entry else list(self.parts)
        seen_keys, seen = set(self.starts), set(map(id, queue))

        def enqueue(keys: Iterable[str]) -> None:
            for source in (it for key in keys for it in _sources(catalog, key)):
                if id(source) not in seen:
                    seen.add(id(source))
                    queue.append(source)

        enqueue(self.starts)
        for reader in queue:
            yield reader
            needs = [key for key in _needs(catalog, reader) if key not in seen_keys]
            seen_keys.update(needs)
            enqueue(needs)


def items_of(policy: RequestPolicy) -> list[Item]:
    """An item for each action, condition and offered subgoal, by the first of each name."""
    found: dict[str, Item] = {}
    catalog = policy.catalog
    for entry in (*catalog, *catalog.offered.values(), *catalog.conditions.values()):
        found.setdefault(entry.name, _item(policy, entry))
    return list(found.values())


def item_for(policy: RequestPolicy, goal: Goal, description: str) -> Item:
    """The one item of a host whose goal is fixed."""
    ends = [*sorted(facts_named_in(goal)), *(key for it in goal.goals for key in it.outputs)]
    subgoals = subgoals_of(goal)
    parts: list[Entry] = [*subgoals]
    parts += [policy.catalog.by_name[it.call] for it in subgoals if it.call]
    # Only the inputs of the goal that is made for it are used.
    return Item(
        policy, "run", description, {"reached": True}, starts=tuple(ends), parts=tuple(parts)
    )


def _item(policy: RequestPolicy, entry: Entry) -> Item:
    name = f"{NO_MATCH}_" if entry.name == NO_MATCH else entry.name
    if isinstance(entry, Condition):
        about = f"Reach this condition. {entry.reason}"
        return Item(policy, name, about, {name: True}, entry=entry)
    if isinstance(entry, Subgoal):
        return Item(policy, name, "Get this result.", outputs=(name,), entry=entry)
    outputs = tuple(policy.catalog.outputs_of(entry))
    if callable(entry.effects):
        counters = tuple(entry.fact_keys_set)
        return Item(policy, name, entry.description, EMPTY, outputs, counters, counters, entry)
    starts = tuple(entry.effects) or outputs
    return Item(policy, name, entry.description, entry.effects, outputs, (), starts, entry)


def _reads(entry: Entry) -> Iterable[str]:
    if isinstance(entry, ActionSpec):
        return (key for name in entry.argument_types for key in entry.keys_for(name))
    return entry.keys if isinstance(entry, Condition) else entry.keys_read


def _needs(catalog: Catalog, entry: Entry) -> Iterable[str]:
    if isinstance(entry, ActionSpec):
        return (*entry.preconditions, *_reads(entry))
    if isinstance(entry, Condition):
        return entry.keys
    called = _needs(catalog, catalog.by_name[entry.call]) if entry.call else ()
    return (*entry.keys_read, *entry.conditions, *entry.outputs, *called)


def _sources(catalog: Catalog, key: str) -> Iterator[Entry]:
    yield from catalog.setters.get(key, ())
    yield from catalog.producers.get(key, ())
    yield from (it[key] for it in (catalog.conditions, catalog.offered) if key in it)
