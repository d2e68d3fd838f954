"""A checked set of actions, with the indexes that are worth building once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar, cast, overload

from langgoap.model import checks
from langgoap.model.action import COST, MAKESPAN, ActionSpec
from langgoap.model.constraints import Measure
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal, GoalSpec, MultiGoal, facts_named_in
from langgoap.model.limits import MAX_ACTIONS
from langgoap.model.values import State

T = TypeVar("T")


class Catalog(Sequence[ActionSpec]):
    """An immutable list of actions with unique names.

    Whatever takes `actions` takes a catalog too, and then reuses its indexes.
    """

    def __init__(self, actions: Iterable[ActionSpec]) -> None:
        if not isinstance(actions, Iterable):
            raise DefinitionError(f"actions must be a list, not a {type(actions).__name__}.")
        self._actions = tuple(islice(actions, MAX_ACTIONS + 1))
        if len(self._actions) > MAX_ACTIONS:
            raise DefinitionError(f"There are more than {MAX_ACTIONS:,} actions, the limit.")
        if not all(issubclass(kind, ActionSpec) for kind in set(map(type, self._actions))):
            stray = next(it for it in self._actions if not isinstance(it, ActionSpec))
            raise DefinitionError(
                f"actions must be ActionSpecs, not a {type(stray).__name__}. "
                "Wrap a LangChain tool with goapify_tool()."
            )
        self.by_name: Mapping[str, ActionSpec] = {it.name: it for it in self._actions}
        if len(self.by_name) < len(self._actions):
            names = sorted(action.name for action in self._actions)
            twin = next(name for i, name in enumerate(names) if name == names[i + 1])
            raise DefinitionError(f"Two actions are named {twin!r}; each name must be unique.")
        self._derived: dict[Callable[[Catalog], Any], Any] = {}

    @classmethod
    def of(cls, actions: Iterable[ActionSpec]) -> Catalog:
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
    def fact_keys(self) -> frozenset[str]:
        """Every key that a precondition or an effect names."""
        return frozenset(key for it in self for key in (*it.preconditions, *it.fact_keys_set))

    @cached_property
    def resource_keys(self) -> frozenset[str]:
        """Every key that a constraint or an objective may name."""
        return frozenset({COST, MAKESPAN}.union(*(it.resources for it in self if it.resources)))

    @cached_property
    def fed_by_type(self) -> Mapping[str, Sequence[str]]:
        """For each action with `returns`, the inputs of that type that nothing writes by name."""
        sources = [action for action in self if action.returns]
        if not sources:
            return {}
        named = {key for action in self for key in (*action.outputs, action.human_input_key)}
        wanted: dict[type, set[str]] = {}
        for action in self:
            for key, kind in action.inputs.items():
                if isinstance(kind, type) and key not in named:
                    wanted.setdefault(kind, set()).add(key)
        return {it.name: sorted(wanted[it.returns]) for it in sources if it.returns in wanted}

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
        """The inputs that another action writes. The rest are looked up at the call."""
        return [
            key
            for key in action.inputs
            if key != action.human_input_key
            and any(other.name != action.name for other in self.producers.get(key, ()))
        ]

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
        inputs = {key: value for it in reversed(goal.goals) for key, value in it.inputs.items()}
        if not inputs:
            return state
        facts = self.fact_keys | facts_named_in(goal)
        return {**{key: value for key, value in inputs.items() if key not in facts}, **state}


def _check_declared(who: str, keys: Iterable[str], known: Collection[str], field: str) -> None:
    for key in keys:
        if key not in known:
            hint = did_you_mean(key, known)
            raise DefinitionError(f"{who} names {key!r}, which no action has in {field}.{hint}")
