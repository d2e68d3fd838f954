"""Best-first searches for the plan of least price, with no regard to bounds.

Each is a generator that yields after a little work, so that several can take turns. They share a
`Race`, and one that returns has proved that the race's plan is the best, or that there is none.
"""

import math
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from itertools import count
from typing import Any

from langgoap.model.limits import MAX_PLAN_STEPS
from langgoap.planning import patterns
from langgoap.planning.effort import MILLISECOND, Exhausted
from langgoap.planning.relaxation import Estimate, Relaxation
from langgoap.planning.space import Space, unpack
from langgoap.planning.stubborn import Stubborn

Trail = tuple[Any, int, int] | None
"""The path so far, its last op, and its length."""


def ops_of(path: Trail) -> list[int]:
    ops = []
    while path:
        path, op, _ = path
        ops.append(op)
    return ops[::-1]


class Race:
    """What the searches of one task have found: a plan, its price, and a bound below that."""

    def __init__(self, space: Space, on_plan: Callable[[list[int]], object]) -> None:
        self.space, self.task, self.effort = space, space.task, space.effort
        self.stubborn, self.relaxation = Stubborn(space), Relaxation(space.task, space.effort)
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


def by_landmarks(race: Race, root: Estimate, *, greedy: bool = False) -> Iterator[float]:
    """A* on the relaxation; or, if `greedy`, a search for any plan.

    A state waits under the landmarks of its parent, and gets its own estimate only at its turn.
    Each estimate's guess is also followed as far as it goes, which often ends the search.
    """
    space, price = race.space, race.task.price
    cheapest: dict[int, int] = {}
    queue: list[tuple[int, int, int, int, int, Trail, Estimate, list[int]]] = []
    turn = count(0, -1)

    def push(
        spent: int, left: int, state: int, path: Trail, known: Estimate, done: list[int]
    ) -> None:
        cheapest[state] = spent
        first, second = (left, spent) if greedy else (spent + left, left)
        heappush(queue, (first, second, next(turn), spent, state, path, known, done))

    push(0, root.bound, space.start, None, root, [])
    while queue and (race.plan is None if greedy else queue[0][0] < race.upper):
        first, _, _, spent, state, path, known, done = heappop(queue)
        if spent > cheapest[state]:
            continue
        if state & space.goal == space.goal:
            plan = ops_of(path)
            race.offer(space.without_detours(plan) if greedy else plan)
            continue
        length = path[2] if path else 0
        if length > 2 * MAX_PLAN_STEPS:
            raise Exhausted
        if done:
            if (estimate := race.relaxation.estimate(space.atoms(state), known, done)) is None:
                continue
            known = estimate
            if not greedy and spent + known.bound > first:
                push(spent, known.bound, state, path, known, [])
                yield first
                continue
        ops = unpack(race.stubborn.ops(state))
        race.effort.spend(10 + (len(ops) + len(known.guess)) * space.weight)
        for op in ops:
            after, paid = space.step(state, op)
            if spent + paid < cheapest.get(after, math.inf) and space.gains(state, after):
                left = known.bound - price[op] + known.slack[op]
                push(spent + paid, left, after, (path, op, length + 1), known, [op])

        done, left = [], known.bound
        for op in known.guess:
            if state & space.pre[op] == space.pre[op] and op not in race.task.dynamic:
                state, spent = state & space.keep[op] | space.add[op], spent + price[op]
                left -= price[op] - known.slack[op]
                done.append(op)
                path = (path, op, length + len(done))
        if spent < cheapest.get(state, math.inf):
            push(spent, max(left, 0), state, path, known, done)
        yield 0 if greedy else first


def by_patterns(race: Race) -> Iterator[float]:
    """A* on pattern tables. It starts blind, and starts again with more patterns when it is slow."""
    space, effort = race.space, race.effort
    source, chosen = patterns.projections(space), list[patterns.Projection]()
    allowance = MILLISECOND // 2
    tables: patterns.Tables = []
    while True:
        searched = 0
        for bound, work in _sweep(race, tables):
            yield bound
            searched += work
            if searched > allowance:
                break
        else:
            return
        allowance *= 4
        until = effort.used + allowance // 3
        while effort.used < until and (pattern := next(source, None)):
            chosen.append(pattern)
        tables = patterns.share_out(chosen[::-1], race.task.price)


def _sweep(race: Race, tables: patterns.Tables) -> Iterator[tuple[float, int]]:
    """A* with its open states in buckets. This loop is the hot one, so it calls little."""
    space, ops_in = race.space, race.stubborn.ops
    goal, effort = space.goal, race.effort
    steps = list(zip(count(), space.keep, space.add, race.task.price))
    steps_in: dict[int, list[tuple[int, int, int, int]]] = {}
    reached: dict[int, tuple[int, int, int]] = {space.start: (0, 0, 0)}
    left = patterns.distance(tables, space.start)
    keys, buckets = [(left, left)], {(left, left): [space.start]}
    per_state = space.weight + len(tables) // 12
    while keys and keys[0][0] < race.upper:
        bound, left = key = keys[0]
        bucket, spent, work, known = buckets[key], bound - left, 0, len(reached)
        while bucket and keys[0] is key and work < 200:
            state = bucket.pop()
            if reached[state][0] < spent:
                continue
            if state & goal == goal:
                ops = []
                while state != space.start:
                    _, state, op = reached[state]
                    ops.append(op)
                return race.offer(ops[::-1])
            if (tries := steps_in.get(allowed := ops_in(state))) is None:
                tries = steps_in[allowed] = [steps[op] for op in unpack(allowed)]
                work += 2 + len(tries) // 3
            work += 2 + len(tries) // 4
            for op, keep, add, price in tries:
                after, paid = state & keep | add, spent + price
                if (old := reached.get(after)) is None or paid < old[0]:
                    reached[after] = (paid, state, op)
                    far = sum([table[after & bits] for bits, table in tables]) if tables else 0
                    if (waiting := buckets.get(later := (paid + far, far))) is None:
                        buckets[later] = [after]
                        heappush(keys, later)
                    else:
                        waiting.append(after)
        if not bucket and keys[0] is key:
            del buckets[heappop(keys)]
        work += 2 + (len(reached) - known) * per_state
        effort.spend(work)
        yield bound, work
