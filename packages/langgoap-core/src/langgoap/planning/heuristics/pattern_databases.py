"""A lower bound that sees effects being undone, and costs a few look-ups for each state.

A *pattern* is a few variables. The task as seen through one is small enough to solve for all its
states. Each pattern takes only as much of each op's price as its distances need, and leaves the
rest to the next, so the distances add up (saturated cost partitioning; Seipp and Helmert 2018).
Mutexes tell a pattern of steps that the rest of the task rules out (Haslum and others 2005).
"""

import math
from collections.abc import Sequence
from heapq import heappop, heappush
from operator import ge, itemgetter, or_

from langgoap.planning.compile.state_space import StateSpace, unpack
from langgoap.planning.heuristics.mutexes import Mutexes

Sum = list[tuple[int, dict[int, float]]]
"""For each pattern, its bits, and the distance to the goal for each value of them."""

Tables = list[Sum]

_Groups = dict[tuple[int, int, int, int], list[int]]
"""Ops, by the bits of a pattern that they read, need, keep and set."""


def distance(tables: Tables, state: int) -> float:
    """No plan from `state` has a lower price. It is infinite if there is none."""
    most: float = 0
    for terms in tables:
        far: float = 0
        for bits, table in terms:
            far += table[state & bits]
        if far > most:
            most = far
    return most


class _Projection:
    """The reachable states of one pattern. Ops that look alike through it form a group."""

    def __init__(self, space: StateSpace, bits: int, groups: _Groups, goal_bits: int) -> None:
        """A state meets the goal if, of `goal_bits`, it has just those of the goal."""
        self.space, self.bits, self.groups = space, bits, list(groups.values())
        self._prices = [itemgetter(ops[0], *ops) for ops in self.groups]
        by_need: dict[tuple[int, int], list[tuple[int, int, int]]] = {}
        for group, (read, needs, kept, added) in enumerate(groups):
            by_need.setdefault((read, needs), []).append((group, kept, added))
        tests = [(*key, moves) for key, moves in by_need.items()]
        self.states = states = [space.start & bits]
        self._loops: dict[int, float] = {}  # The groups that may stay in a state, each with 0.
        incoming: list[list[tuple[int, int]]] = [[]]
        numbers, work = {states[0]: 0}, 0
        for source, state in enumerate(states):
            for read, needs, moves in tests:
                if state & read == needs:
                    work += len(moves)
                    for group, kept, added in moves:
                        if (after := state & kept | added) == state:
                            self._loops[group] = 0
                        elif after in numbers:
                            incoming[numbers[after]].append((source, group))
                        else:
                            numbers[after] = len(states)
                            states.append(after)
                            incoming.append([(source, group)])
            space.effort.spend(space.weight + len(tests) // 20 + work)
            work = 0
        self.incoming, goal = incoming, space.goal & bits
        self._goals = [at for at, it in enumerate(states) if it & goal_bits == goal]
        self._work = 10 + len(groups) // 2 + len(states) + sum(map(len, incoming)) // 6

    def solve(self, price: Sequence[float]) -> tuple[list[float], dict[int, tuple[int, int]]]:
        """Each state's distance to the goal, and the group and the state that come next."""
        self.space.effort.spend(self._work)
        cheapest, incoming = [min(prices(price)) for prices in self._prices], self.incoming
        found, onward = [math.inf] * len(incoming), {}
        queue: list[tuple[float, int]] = [(0, target) for target in self._goals]
        for target in self._goals:
            found[target] = 0
        while queue:
            far, target = heappop(queue)
            if far == found[target]:
                for source, group in incoming[target]:
                    if (further := far + cheapest[group]) < found[source]:
                        found[source], onward[source] = further, (group, target)
                        heappush(queue, (further, source))
        return found, onward

    def needs(self, distances: Sequence[float]) -> dict[int, float]:
        """For each group, the least price that keeps these distances. It may be below zero."""
        self.space.effort.spend(self._work // 2)
        needed = self._loops.copy()
        for far, edges in zip(distances, self.incoming, strict=True):
            if far != math.inf:
                for source, group in edges:
                    gain = distances[source] - far
                    if group not in needed or gain > needed[group]:
                        needed[group] = gain
        return needed

    def oversights(self) -> list[int]:
        """The atoms that are lacking when this pattern's own best plan is tried in the task."""
        space, price = self.space, self.space.task.price
        state, here, lacking, onward = space.start, 0, 0, self.solve(price)[1]
        while here in onward:
            group, here = onward[here]
            fits = [
                (price[op], (space.pre[op] & ~state).bit_count(), op) for op in self.groups[group]
            ]
            op = min(fits)[2]
            lacking |= space.pre[op] & ~state
            state = state & space.keep[op] | space.add[op]
        return unpack(lacking)


class PatternDatabases:
    """A collection of patterns, built from the small to the large, for a task with no dynamic op.

    Each begins as one goal variable, and grows by a variable that its own best plan overlooks.
    """

    def __init__(self, space: StateSpace) -> None:
        self.space, task = space, space.task
        mutexes = Mutexes(space)
        # An op also reads the bits that can't be set when it runs, and so does the goal.
        barred = [~mutexes.compatible(it) for it in task.pre]
        self._ops = list(zip(map(or_, space.pre, barred), space.pre, space.keep, space.add))  # noqa: B905
        self._goal_bits = space.goal | ~mutexes.compatible(task.goal)
        self._built: list[_Projection] = []
        self._writers: dict[int, list[int]] = {variable: [] for variable in space.bits_of}
        for op, sets in enumerate(task.sets):
            for variable in () if barred[op] & space.pre[op] else sets:
                self._writers[variable].append(op)
        self._seen = {frozenset([task.variable[atom]]) for atom in task.goal}
        self._queue = sorted(map(self._entry, self._seen))

    def _entry(self, pattern: frozenset[int]) -> tuple[int, list[int]]:
        """A pattern's place in the queue: its most states, doubled for each variable."""
        sizes = [2 * (self.space.bits_of[it].bit_count() + 1) for it in pattern]
        return math.prod(sizes), sorted(pattern)

    def _project(self, variables: Sequence[int]) -> _Projection:
        space, groups = self.space, _Groups()
        bits = sum(space.bits_of[it] for it in variables)
        for op in sorted(set[int]().union(*[self._writers[it] for it in variables])):
            read, needs, kept, added = self._ops[op]
            groups.setdefault((read & bits, needs & bits, kept & bits, added & bits), []).append(op)
        return _Projection(space, bits, groups, self._goal_bits & bits)

    def grow(self, work: int) -> bool:
        """Build the patterns that this much work allows. False if there were none."""
        space, known = self.space, len(self._built)
        until = space.effort.used + work
        while self._queue and space.effort.used < until:
            size, variables = self._queue[0]
            if size >> len(variables) > work:
                break
            heappop(self._queue)
            self._built.append(self._project(variables))
            for atom in self._built[-1].oversights():
                if (larger := frozenset([*variables, space.task.variable[atom]])) not in self._seen:
                    self._seen.add(larger)
                    heappush(self._queue, self._entry(larger))
        return len(self._built) > known

    def tables(self, price: Sequence[int], samples: Sequence[int]) -> Tables:
        """Sums with the small patterns first, and with the large first. One is left out if it is
        no higher for any of the sample states."""
        order = sorted(self._built, key=lambda pattern: len(pattern.states))
        both = [self._share_out(it, price) for it in (order, order[::-1])]
        small, large = ([distance([it], state) for state in samples] for it in both)
        if all(map(ge, small, large)):
            return both[:1]
        return both[1:] if all(map(ge, large, small)) else both

    def _share_out(self, patterns: Sequence[_Projection], price: Sequence[float]) -> Sum:
        """The earlier patterns get the first claim on each price."""
        left, terms = list(price), Sum()
        for pattern in patterns:
            distances = pattern.solve(left)[0]
            if not any(distances):
                continue
            for group, needed in pattern.needs(distances).items():
                for op in pattern.groups[group] if needed else ():
                    left[op] -= needed
            # A table takes in those that it covers, which saves look-ups.
            self.space.effort.spend(len(terms) // 4)
            table = dict(zip(pattern.states, distances, strict=True))
            for bits, covered in [it for it in terms if not it[0] & ~pattern.bits]:
                table = {state: far + covered[state & bits] for state, far in table.items()}
            terms = [*(it for it in terms if it[0] & ~pattern.bits), (pattern.bits, table)]
        return terms
