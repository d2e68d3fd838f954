"""A checked set of actions, with the indexes that are worth building once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any, TypeAlias, TypeVar, cast, overload

from langgoap.model import checks
from langgoap.model.action import COST, MAKESPAN, ActionSpec
from langgoap.model.condition import Condition
from langgoap.model.constraints import Measure
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal, GoalSpec, MultiGoal, facts_named_in, subgoals_of
from langgoap.model.limits import MAX_ACTIONS
from langgoap.model.linking import fed_by_type
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import State

T = TypeVar("T")
N = TypeVar("N", ActionSpec, Condition, Subgoal)
Entry: TypeAlias = ActionSpec | Condition | Subgoal
"""What a list of actions may hold."""


class Catalog(Sequence[ActionSpec]):
    """An immutable list of actions with unique names, with any conditions and offered subgoals.

    Whatever takes `actions` takes a catalog too, and then reuses its indexes.

    Args:
        actions: The actions, conditions and subgoals.

    Attributes:
        conditions: The conditions, by name.
        offered: The subgoals, by name.
    """

    def __init__(self, actions: Iterable[Entry]) -> None:
        if not isinstance(actions, Iterable):
            raise DefinitionError(f"actions must be a list, not a {type(actions).__name__}.")
        self.entries = tuple(islice(actions, MAX_ACTIONS + 1))
        if len(self.entries) > MAX_ACTIONS:
            raise DefinitionError(f"There are more than {MAX_ACTIONS:,} actions, the limit.")
        self._actions = cast("tuple[ActionSpec, ...]", self.entries)
        self.conditions: Mapping[str, Condition] = {}
        self.offered: Mapping[str, Subgoal] = {}
        if not all(issubclass(kind, ActionSpec) for kind in set(map(type, self.entries))):
            self._sort_entries()
        # A set is quicker to fill than `by_name`, which a first plan does without.
        if len({it.name for it in self._actions}) < len(self._actions):
            _by_name("actions", self._actions)
        self._derived: dict[Callable[[Catalog], Any], Any] = {}
        if self.conditions or self.offered:
            self._check_conditions()
            self._check_subgoals(list(self.offered.values()))

    def _sort_entries(self) -> None:
        entries = self.entries
        for stray in (it for it in entries if not isinstance(it, Entry)):
            raise DefinitionError(
                f"actions must be ActionSpecs, conditions or Subgoals, not a "
                f"{type(stray).__name__}. Wrap a LangChain tool with goapify_tool()."
            )
        self._actions = tuple(it for it in entries if isinstance(it, ActionSpec))
        self.conditions = _by_name("conditions", [it for it in entries if type(it) is Condition])
        self.offered = _by_name("subgoals", [it for it in entries if isinstance(it, Subgoal)])

    def _check_conditions(self) -> None:
        for name in self.conditions:
            for action in (*self.setters.get(name, ()), *self.producers.get(name, ())):
                raise DefinitionError(
                    f"Action {action.name!r} sets {name!r}, which is a condition: only its own "
                    "function says whether it holds."
                )
        check_no_cycle("Conditions", {name: it.keys for name, it in self.conditions.items()})

    def _check_subgoals(self, subgoals: Sequence[Subgoal]) -> None:
        for it in subgoals:
            who = f"Subgoal {it.name!r}:"
            if it.name in self.fact_keys or it.name in self.producers:
                raise DefinitionError(f"{who} its name is already a key. Give it another.")
            if it.call is not None and it.call not in self.by_name:
                hint = did_you_mean(it.call, self.by_name)
                raise DefinitionError(f"{who} call names {it.call!r}, which is no action.{hint}")
            for key in (key for key in it.own_keys if key in self.conditions):
                raise DefinitionError(f"{who} {key!r} is a condition, which no input can set.")
        check_no_cycle("Subgoals", {it.name: it.keys_read for it in subgoals})

    @classmethod
    def of(cls, actions: Iterable[Entry]) -> Catalog:
        """`actions` itself if it is a catalog, and otherwise a new one."""
        return actions if isinstance(actions, Catalog) else cls(actions)

    @overload
    def __getitem__(self, index: int) -> ActionSpec: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[ActionSpec]: ...
    def __getitem__(self, index: int | slice) -> ActionSpec | Sequence[ActionSpec]:
        return self._actions[index]

    def __iter__(self) -> Iterator[ActionSpec]:
        return iter(self._actions)

    def __len__(self) -> int:
        return len(self._actions)

    def derived(self, build: Callable[[Catalog], T]) -> T:
        """`build(self)`, computed once. This is where the planner keeps its index."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(T, self._derived[build])

    @cached_property
    def by_name(self) -> Mapping[str, ActionSpec]:
        """The actions."""
        return _by_name("actions", self._actions)

    @cached_property
    def fact_keys(self) -> frozenset[str]:
        """Every key that a precondition, an effect or a condition names."""
        named = (key for it in self for key in (*it.preconditions, *it.fact_keys_set))
        asked = (it.conditions for it in self.offered.values())
        return frozenset(named).union(self.conditions, *asked)

    def facts_for(self, goal: Goal) -> frozenset[str]:
        """The one definition of a fact: a key that an action, a condition or the goal names so."""
        named = facts_named_in(goal)
        return self.fact_keys if named <= self.fact_keys else self.fact_keys | named

    @cached_property
    def setters(self) -> Mapping[str, Sequence[ActionSpec]]:
        """For each fact, the actions whose effects may set it."""
        found: dict[str, list[ActionSpec]] = {}
        for action in self:
            for key in action.fact_keys_set:
                found.setdefault(key, []).append(action)
        return found

    @cached_property
    def resource_keys(self) -> frozenset[str]:
        """Every key that a constraint or an objective may name."""
        return frozenset({COST, MAKESPAN}.union(*(it.resources for it in self if it.resources)))

    @cached_property
    def fed_by_type(self) -> Mapping[str, Sequence[str]]:
        """For each action with `returns`, the inputs of that type that nothing writes by name."""
        if not any(action.returns for action in self):
            return {}
        named = {key for it in self for key in (*it.outputs, it.human_input_key) if key}
        return fed_by_type(self._actions, named.union(self.offered))

    def outputs_of(self, action: ActionSpec) -> Sequence[str]:
        """All the data that an action writes: its outputs, its form, and what its type feeds."""
        if not (action.human_input_key or action.returns):
            return action.outputs
        form = [action.human_input_key] if action.human_input_key else []
        return list(dict.fromkeys([*action.outputs, *form, *self.fed_by_type.get(action.name, ())]))

    @cached_property
    def producers(self) -> Mapping[str, Sequence[ActionSpec]]:
        """For each data key, the actions that write it."""
        found: dict[str, list[ActionSpec]] = {}
        for action in [it for it in self if it.outputs or it.human_input_key or it.returns]:
            for key in self.outputs_of(action):
                found.setdefault(key, []).append(action)
        return found

    def dependencies_of(self, action: ActionSpec) -> list[str]:
        """The inputs that another action gives. The rest are looked up at the call."""
        found = []
        for key in action.inputs:
            givers = self.producers.get(key, ())
            if not givers or givers[0].name == action.name:
                givers = [
                    it for it in (*givers, *self.setters.get(key, ())) if it.name != action.name
                ]
            if givers and key != action.human_input_key:
                found.append(key)
        return found

    def named(self, name: str) -> ActionSpec:
        if name not in self.by_name:
            raise DefinitionError(f"No action is named {name!r}.{did_you_mean(name, self.by_name)}")
        return self.by_name[name]

    def check_goal(self, goal: object) -> Goal:
        """`goal`, parsed if it is a JSON dict, once its keys are known to fit these actions."""
        if isinstance(goal, Mapping):
            from langgoap.model.goal_json import parse_goal

            goal = parse_goal(goal)
        if not isinstance(goal, GoalSpec | MultiGoal):
            raise DefinitionError(
                f"A goal must be a GoalSpec, a MultiGoal or a dict, not a {type(goal).__name__}."
            )
        for part in goal.goals:
            self.check_measures([*part.constraints, *part.ranking.values()])
            if part.capacities:
                used = {name for action in self for name in action.uses}
                _check_declared("Goal: capacities", part.capacities, used, "uses")
            if part.subgoals:
                every = _by_name("subgoals", [*self.offered.values(), *part.subgoals])
                self._check_subgoals(list(every.values()))
        return goal

    def check_measures(self, measures: Sequence[Measure]) -> None:
        """Refuse a cap or an objective that would silently bound nothing."""
        if measures:
            keys = [measure.key for measure in measures]
            _check_declared("A constraint or objective", keys, self.resource_keys, "resources")

    def start_state(self, state: State | None, goal: Goal) -> State:
        """`state`, with the goal's inputs under the keys that are missing and are not facts."""
        if not isinstance(state, Mapping):
            state = checks.mapping("The world state", state)
        for it in subgoals_of(goal):
            if it.name in state or any(it.name in part.inputs for part in goal.goals):
                raise DefinitionError(
                    f"Subgoal {it.name!r}: its name is already a key of the world state."
                )
        inputs = {key: value for it in reversed(goal.goals) for key, value in it.inputs.items()}
        if not inputs:
            return state
        facts = self.facts_for(goal)
        return {**{key: value for key, value in inputs.items() if key not in facts}, **state}


def _by_name(what: str, entries: Sequence[N]) -> dict[str, N]:
    found = {it.name: it for it in entries}
    if len(found) < len(entries):
        names = sorted(it.name for it in entries)
        twice = next(name for i, name in enumerate(names) if name == names[i + 1])
        raise DefinitionError(f"Two {what} are named {twice!r}; each name must be unique.")
    return found


def check_no_cycle(what: str, reads: Mapping[str, Iterable[str]]) -> None:
    try:
        TopologicalSorter(reads).prepare()
    except CycleError as error:
        circle = " reads ".join(map(repr, reversed(error.args[1])))
        raise DefinitionError(f"{what} form a cycle: {circle}.") from None


def _check_declared(who: str, keys: Iterable[str], known: Collection[str], field: str) -> None:
    for key in keys:
        if key not in known:
            hint = did_you_mean(key, known)
            raise DefinitionError(f"{who} names {key!r}, which no action has in {field}.{hint}")
