"""Take the most useful step, again and again."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from types import MappingProxyType

from langgoap.model.action import ActionSpec
from langgoap.model.errors import DefinitionError
from langgoap.model.plan import Plan
from langgoap.planning.effort import MILLISECOND, Effort, Exhausted
from langgoap.planning.replay import Replay, best_of
from langgoap.scheduling.ordering import reads, runs_alone, writes
from langgoap.strategies.astar import AStarStrategy
from langgoap.strategies.base import Query, Strategy
from langgoap.strategies.search_node import SearchNode
from langgoap.strategies.trim import trimmed

_WALK_WORK = 2_000 * MILLISECOND
_REMEMBERED = 32
"""How many of its latest states a walk avoids. A longer loop ends with the walk, and is cut."""
_SHORT_WALK = 100
"""A walk may be this long even where the actions are fewer."""


@dataclass(frozen=True)
class UtilityStrategy(Strategy):
    """At each step, takes the applicable action with the highest `utility` less cost.

    It passes over an action that leads to a dead end or past a cap, and leaves out the steps that
    the goal turns out not to need. An action with no `utility` has 0.
    """

    def _solve(self, query: Query) -> Plan | None:
        effort, found = Effort(), []
        for origin in SearchNode.origins(query):
            with suppress(Exhausted):
                if replay := _walked(origin, effort) or _walked(origin, effort, careful=True):
                    found.append(replay)
        return best_of(found).to_plan() if found else query.ask(AStarStrategy())


def _walked(origin: SearchNode, effort: Effort, *, careful: bool = False) -> Replay | None:
    """A walk that is `careful` asks the planner, before each step, if a way on will be left."""
    way_on = origin.best_way(effort) if careful else None
    if careful and not way_on:
        return None
    here, steps, seen = origin, list[ActionSpec](), deque([origin.key()], _REMEMBERED)
    options = _Options(origin, origin.relevant(effort))
    with effort.at_most(_WALK_WORK):
        while not here.arrived and len(steps) < max(options.count, _SHORT_WALK):
            for action in options.ranked(here, effort):
                effort.spend(20 + len(here.state) // 16)
                there = here.after(action)
                if there.overspent or (key := there.key()) in seen:
                    continue
                if not careful or (way := there.best_way(effort)):
                    break
            else:
                break
            here, way_on = there, way if careful else None
            steps.append(action)
            seen.append(key)
            options.wake(action)
    if here.arrived and not way_on:
        way_on = here.best_way(effort)  # for the soft goals
    return way_on and origin.judged(trimmed(origin, [*steps, *way_on.steps], effort))


class _Options:
    """The actions worth looking at. One that is no use sleeps until one of its keys is written."""

    def __init__(self, origin: SearchNode, actions: Sequence[ActionSpec]) -> None:
        self.catalog, self.count = origin.catalog, len(actions)
        self._awake = {action.name: action for action in actions}
        self._by_key = defaultdict(list)
        for action in actions:
            for key in (*reads(action), *writes(action, self.catalog)):
                self._by_key[key].append(action)

    def wake(self, taken: ActionSpec) -> None:
        for key in writes(taken, self.catalog):
            self._awake.update((action.name, action) for action in self._by_key[key])

    def ranked(self, here: SearchNode, effort: Effort) -> Iterator[ActionSpec]:
        effort.spend(5 * len(self._awake))
        scored = []
        for name, action in list(self._awake.items()):
            if here.can_take(action) and not here.is_idle(action):
                scored.append((here.evaluate(action)[0] - _utility(action, here), name, action))
            elif not runs_alone(action):
                del self._awake[name]
        return (action for _, _, action in sorted(scored))


def _utility(action: ActionSpec, here: SearchNode) -> float:
    worth = action.utility or 0.0
    if callable(worth):
        worth = worth(MappingProxyType(here.state))
    if not isinstance(worth, Real) or not math.isfinite(worth):
        raise DefinitionError(
            f"Action {action.name!r}: utility must be a finite number, not {worth!r}."
        )
    return float(worth)
