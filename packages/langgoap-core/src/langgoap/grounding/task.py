"""What is known, as a plain planning task: a start, a goal, and actions with no scope or memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from langgoap.grounding.symmetry import Symmetry
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import Measure, Objective
from langgoap.model.goal import Goal, GoalSpec, map_goals
from langgoap.model.values import EMPTY, State

M = TypeVar("M", bound=Measure)


@dataclass
class GroundTask:
    """A task in the making. An action that needs no change is the user's own object.

    Attributes:
        definitions: The actions as the user wrote them.
        needed: Gives those of them that the goal may need. Only they are kept in a changed task.
        changed: The actions that replace those of their names, and the new ones.
        barred: The names that no plan may hold.
        stands_for: For a variant, the name of the ground action that it is a variant of.
        bookkeeping: For each action that takes no call, its subgoal, and whether it gives up an
            item and which.
        own_objectives: The objectives that are not the user's.
        symmetry: The items that it leaves out, since others stand for them.
        is_exact: Whether it prices every plan as a run would, and none higher.
    """

    start: dict[str, Any]
    goal: Goal
    definitions: Catalog
    needed: Callable[[], Sequence[ActionSpec]]
    symmetry: Symmetry = field(default_factory=Symmetry)
    changed: dict[str, ActionSpec] = field(default_factory=dict)
    barred: set[str] = field(default_factory=set)
    stands_for: dict[str, str] = field(default_factory=dict)
    bookkeeping: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    own_objectives: Collection[str] = ()
    is_exact: bool = True
    _catalog: Catalog | None = None

    def copy(self) -> "GroundTask":
        return replace(
            self,
            start=dict(self.start),
            changed=dict(self.changed),
            barred=set(self.barred),
            stands_for=dict(self.stands_for),
            bookkeeping=dict(self.bookkeeping),
        )

    @property
    def catalog(self) -> Catalog:
        """The actions, indexed. It is built anew after a change."""
        if self._catalog is None:
            known = self.definitions
            if self.changed or known.conditions or known.offered:
                kept = {it.name: self._unlinked(it) for it in self.needed()}
                known = Catalog((kept | self.changed).values())
            self._catalog = known
        return self._catalog

    def __getitem__(self, name: str) -> ActionSpec:
        return self.changed.get(name) or self.definitions.by_name[name]

    def _unlinked(self, action: ActionSpec) -> ActionSpec:
        """With its links by type spelt out, since other actions would make them differently."""
        if not action.returns:
            return action
        return action.but(outputs=tuple(self.definitions.outputs_of(action)), returns=None)

    def put(self, action: ActionSpec) -> None:
        self.changed[action.name], self._catalog = self._unlinked(action), None

    def lacks(self, action: ActionSpec) -> list[str]:
        """The inputs of an action that are not there, and that no other action gives."""
        absent = [it for it in action.inputs if it not in self.start]
        fetched = {action.human_input_key, *self.catalog.dependencies_of(action)} if absent else ()
        return [it for it in absent if it not in fetched]

    def amend(self, name: str, needs: State = EMPTY, gives: State = EMPTY) -> None:
        """Give an action more preconditions, and more effects."""
        action = self[name]
        action = action.but(preconditions={**action.preconditions, **needs})
        if gives:
            action = with_effects(action, lambda state, effects: {**effects, **gives}, gives)
        self.put(action)

    def change_goals(self, change: Callable[[GoalSpec], GoalSpec]) -> None:
        self.goal = map_goals(self.goal, change)

    def givers(self, key: str) -> list[ActionSpec]:
        catalog = self.catalog
        found = (*catalog.producers.get(key, ()), *catalog.setters.get(key, ()))
        return list({it.name: it for it in found}.values())

    def takers(self, keys: Collection[str]) -> Iterator[tuple[ActionSpec, list[str]]]:
        """Each action that needs some of these keys, as facts or as inputs, with those."""
        for action in self.catalog if keys else ():
            if needed := [key for key in (*action.preconditions, *action.inputs) if key in keys]:
                yield action, needed


def with_effects(
    action: ActionSpec,
    change: Callable[[State, State], State],
    keys: Iterable[str] = (),
    *,
    reads_state: bool = False,
) -> ActionSpec:
    """`action`, with its effects passed through a function of the state and of them."""
    if not (callable(action.effects) or reads_state):
        return action.but(effects=change(EMPTY, action.effects))
    return action.but(
        effects=lambda state: change(state, action.effects_in(state)),
        effect_keys=tuple(dict.fromkeys([*action.fact_keys_set, *keys])),
    )


def with_predicates(goal: GoalSpec, definition: Callable[[str], ActionSpec | None]) -> GoalSpec:
    """`goal`, with each `where` asked about the definition behind an action, if there is one."""

    def lift(measure: M) -> M:
        if (where := measure.where) is None:
            return measure
        return replace(measure, where=lambda it: bool((own := definition(it.name)) and where(own)))

    objectives = {
        name: lift(it) if isinstance(it, Objective) else it for name, it in goal.objectives.items()
    }
    return replace(goal, constraints=[*map(lift, goal.constraints)], objectives=objectives)


class Renamed(Mapping[str, Any]):
    """A state under the names that one action knows."""

    def __init__(self, state: State, keys: Mapping[str, str]) -> None:
        self._state, self._keys = state, keys

    def __getitem__(self, name: str) -> Any:
        return self._state[self._keys.get(name, name)]

    def __iter__(self) -> Iterator[str]:
        yield from (name for name, key in self._keys.items() if key in self._state)
        yield from (key for key in self._state if key not in self._keys)

    def __len__(self) -> int:
        return sum(1 for _ in self)
