"""Best-first searches for the plan of least price, with no regard to bounds.

Each is a generator that yields after a little work, so that several can take turns. They share a
`Race`, and one that returns has proved that the race's plan is the best, or that there is none.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from heapq import heappop, heappush
from itertools import count, islice
from typing import Any

from langgoap.model.limits import MAX_PLAN_STEPS
from langgoap.planning.compile.state_space import StateSpace, unpack
from langgoap.planning.effort import MILLISECOND, TooLong
from langgoap.planning.heuristics.pattern_databases import PatternDatabases, Tables, distance
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation
from langgoap.planning.search.stubborn_sets import StubbornSets
from langgoap.planning.search.sweep import Graph, Sweep

LONGEST = 2 * MAX_PLAN_STEPS
"""The most ops on a path, with room for bookkeeping."""

_PATIENCE = 150 * MILLISECOND

_LEADING, _LAGGING = 3, 20
"""How many times their own work landmarks wait for patterns. The higher bound tends to win."""

TINY = 16
"""Up to this many ops, blind search will do. With more, landmarks get a head start."""

Trail = tuple[Any, int, int] | None
"""The path so far, its last op, and its length."""


def length_of(path: Trail) -> int:
    return path[2] if path else 0


def ops_of(path: Trail) -> list[int]:
    ops = []
    while path:
        path, op, _ = path
        ops.append(op)
    return ops[::-1]


class Race:
    """What the searches of one task have found: a plan, its price, and a bound below that."""

    def __init__(self, space: StateSpace, on_plan: Callable[[list[int]], object]) -> None:
        self.space, self.task, self.effort = space, space.task, space.effort
        self.stubborn, self.relaxation = StubbornSets(space), Relaxation(space.task, space.effort)
        self.harmless = space.task.harmless()
        self.plan: list[int] | None = None
        self.upper: float = math.inf
        self.lower: float = 0
        self._on_plan = on_plan

    def offer(self, ops: list[int]) -> None:
        state, total = self.space.start, 0
        for op in ops:
            state, price = self.space.step(state, op)
            total += price
        if total <= self.upper and (total < self.upper or len(ops) < len(self.plan or ())):
            self.plan, self.upper = ops, total
            self._on_plan(ops)


def run(race: Race, root: Estimate) -> list[int] | None:
    """The plan of least price. Which search is quickest can't be told, so they take turns."""
    effort, task = race.effort, race.task
    hunt, landmarks = _hunt(race, root), by_landmarks(race, root)
    # Each search: when its turn is due, a tie-break, and how much each unit of its work delays it.
    # Unproven plans are sought first under a clock, and otherwise once the task proves hard.
    turns = [(-_PATIENCE, 0, 2, hunt) if effort.deadline else (_PATIENCE, 0, 6, hunt)]
    turns.append((0, 1, _LEADING, landmarks))
    if not (task.monotone or task.dynamic):
        head_start = _LEADING * MILLISECOND if len(task.pre) > TINY else -1
        turns.append((head_start, 2, 1, by_patterns(race)))
    turns.sort()
    while race.lower < race.upper:
        (due, number, delay, search), before = heappop(turns), effort.used
        if (bound := next(search, None)) is None:
            break
        work = effort.used - before
        if search is landmarks:
            delay = _LEADING if bound >= race.lower else _LAGGING
        if search is not hunt:
            race.lower = max(race.lower, bound)
        elif race.plan is None:
            work //= delay
        else:
            due = max(due, 0)
        heappush(turns, (due + work * delay, number, delay, search))
    return race.plan


def _hunt(race: Race, root: Estimate) -> Iterator[float]:
    """Any plan, and then better ones, by trusting the estimates less and less."""
    for haste in (10**99, 300, 200, 150, 125, 110):
        yield from by_landmarks(race, root, haste)
        if race.plan is None:
            return  # It has seen every state.
    yield from by_landmarks(race, root)


def by_landmarks(race: Race, root: Estimate, haste: int = 100) -> Iterator[float]:
    """A* on the relaxation, with estimates counted at `haste` percent. Above 100, it ends at the
    first plan that beats the race's.

    A state waits under the landmarks of its parent, and gets its own estimate only at its turn.
    Each estimate's guess is also followed as far as it goes, which often ends the search.
    """
    space, price = race.space, race.task.price
    cheapest: dict[int, int] = {}
    queue: list[tuple[int, int, int, int, int, Trail, Estimate, list[int]]] = []
    turn, hasty = count(0, -1), haste > 100

    def push(spent: int, state: int, path: Trail, known: Estimate, done: list[int]) -> None:
        """Queue a state that the ops `done` led to from the one with the estimate `known`."""
        cheapest[state], left = spent, known.bound
        for op in done:
            left -= min(left, price[op] - known.slack[op])
        if spent + left < race.upper:
            key = spent + left * haste // 100
            heappush(queue, (key, left, next(turn), spent, state, path, known, done))

    def follow(ops: Iterable[int], spent: int, state: int, path: Trail, known: Estimate) -> bool:
        """Take each of `ops` that can run, and queue the outcome. False if none could."""
        done = []
        for op in ops:
            if state & space.pre[op] == space.pre[op]:
                after, paid = space.step(state, op)
                if space.gains(state, after):
                    state, spent, path = after, spent + paid, (path, op, length_of(path) + 1)
                    done.append(op)
        if spent < cheapest.get(state, math.inf):
            push(spent, state, path, known, done)
        return bool(done)

    push(0, space.start, None, root, [])
    while queue and (hasty or queue[0][0] < race.upper):
        first, _, _, spent, state, path, known, done = heappop(queue)
        if spent > cheapest[state]:
            continue
        if state & space.goal == space.goal:
            plan = ops_of(path)
            return race.offer(space.without_detours(plan) if hasty else plan)
        if (length := length_of(path)) > LONGEST:
            raise TooLong
        if done:
            if (estimate := race.relaxation.estimate(space.atoms(state), known, done)) is None:
                continue
            known = estimate
            if not hasty and spent + known.bound > first:
                push(spent, state, path, known, [])
                yield first
                continue
        race.effort.spend(
            10 + len(known.relaxed_plan) * space.weight // 2 + len(known.landmarks) // 4
        )
        # A step that every plan holds, and that harms nothing, may as well be taken now.
        sure = {min(ops) for _, ops in known.landmarks if len(ops) == 1} & race.harmless
        if not (
            sure
            and follow(filter(sure.__contains__, known.relaxed_plan), spent, state, path, known)
        ):
            ops = unpack(race.stubborn.fewest(state, space.applicable(state)))
            race.effort.spend(len(ops) * space.weight)
            for op in ops:
                after, paid = space.step(state, op)
                if spent + paid < cheapest.get(after, math.inf) and space.gains(state, after):
                    push(spent + paid, after, (path, op, length + 1), known, [op])
            follow(known.relaxed_plan, spent, state, path, known)
        yield first


def by_patterns(race: Race) -> Iterator[float]:
    """A* on pattern tables. It starts blind, and again with more patterns whenever it is slow."""
    space, effort, allowance = race.space, race.effort, MILLISECOND // 2
    steps = list(zip(count(), space.keep, space.add, race.task.price))
    tables: Tables = []
    patterns = None
    while True:
        weight = space.weight + sum(map(len, tables)) // 12
        ends = space.start, space.goal, space.goal
        graph = Graph(*ends, steps, race.stubborn.ops, partial(distance, tables), weight)
        search, searched, before = Sweep(graph, effort), 0, effort.used
        while search.advance(race.upper):
            searched += effort.used - before
            yield search.bound
            if searched > allowance:
                allowance *= 4
                patterns = patterns or PatternDatabases(space)
                if patterns.grow(allowance // 2):
                    break
            before = effort.used
        else:
            return None if search.way is None else race.offer(search.way)
        samples = list(islice(search.reached, 0, None, len(search.reached) // 20 + 1))
        tables = patterns.tables(race.task.price, samples)
