"""A lower bound that sees effects being undone, and costs a few look-ups for each state.

A *pattern* is a few variables. The task as seen through one is small enough to solve for all its
states. Each pattern takes only as much of each op's price as its distances need, and leaves the
rest to the next, so the distances add up (saturated cost partitioning; Seipp and Helmert 2018).
"""

import math
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from langgoap.planning.space import Space, unpack

Tables = list[tuple[int, dict[int, float]]]
"""For each pattern, its bits, and the distance to the goal for each value of them."""

_MOST_STATES = 3_000


def distance(tables: Tables, state: int) -> float:
    """No plan from `state` has a lower price. It is infinite if there is none."""
    return sum([table[state & bits] for bits, table in tables])


class Projection:
    """The reachable states of one pattern. Ops that look alike through it form a group."""

    def __init__(self, space: Space, bits: int, ops: Sequence[int]) -> None:
        self.space, self.bits = space, bits
        groups: dict[tuple[int, int, int], list[int]] = {}
        pre, keep, add = space.pre, space.keep, space.add
        for op in ops:
            groups.setdefault((pre[op] & bits, keep[op] & bits, add[op] & bits), []).append(op)
        self.groups = list(groups.values())
        by_need: dict[int, list[tuple[int, int, int]]] = {}
        for group, (needs, kept, added) in enumerate(groups):
            by_need.setdefault(needs, []).append((group, kept, added))
        self.states = [space.start & bits]
        numbers = {self.states[0]: 0}
        self.incoming: list[list[tuple[int, int]]] = [[]]
        for source, state in enumerate(self.states):
            for needs in [needs for needs in by_need if state & needs == needs]:
                for group, kept, added in by_need[needs]:
                    if (target := numbers.get(after := state & kept | added)) is None:
                        target = numbers[after] = len(numbers)
                        self.states.append(after)
                        self.incoming.append([])
                    self.incoming[target].append((source, group))
        self._work = 10 + (len(ops) + len(numbers) + sum(map(len, self.incoming))) // 3
        space.effort.spend(2 * self._work + len(numbers) * len(by_need) // 20)

    def distances(self, price: Sequence[float]) -> list[float]:
        self.space.effort.spend(self._work)
        cheapest = [min(map(price.__getitem__, group)) for group in self.groups]
        goal = self.space.goal & self.bits
        found = [0 if state & goal == goal else math.inf for state in self.states]
        queue = [(far, target) for target, far in enumerate(found) if not far]
        while queue:
            far, target = heappop(queue)
            if far == found[target]:
                for source, group in self.incoming[target]:
                    if (further := far + cheapest[group]) < found[source]:
                        found[source] = further
                        heappush(queue, (further, source))
        return found

    def needs(self, distances: Sequence[float]) -> list[float]:
        """For each group, the least price that keeps these distances."""
        needed: list[float] = [0] * len(self.groups)
        for far, edges in zip(distances, self.incoming, strict=True):
            if far != math.inf:
                for source, group in edges:
                    if (gain := distances[source] - far) > needed[group]:
                        needed[group] = gain
        return needed


def projections(space: Space) -> Iterator[Projection]:
    """Patterns from small to large: a goal variable, and those that its writers tie it to."""
    task = space.task
    writers: dict[int, list[int]] = {variable: [] for variable in space.bits_of}
    tied = dict.fromkeys(space.bits_of, 0)
    for op, sets in enumerate(task.sets):
        needs = 0
        for atom in task.pre[op]:
            needs |= 1 << task.variable[atom]
        for variable in sets:
            writers[variable].append(op)
            tied[variable] |= needs
    patterns = list(dict.fromkeys(1 << task.variable[atom] for atom in task.goal))
    seen = set(patterns)
    for pattern in patterns:
        variables, bits, near = unpack(pattern), 0, 0
        for variable in variables:
            bits, near = bits | space.bits_of[variable], near | tied[variable]
        if math.prod(space.bits_of[it].bit_count() + 1 for it in variables) > _MOST_STATES:
            continue
        yield Projection(space, bits, list(set().union(*[writers[it] for it in variables])))
        larger = [it for variable in unpack(near) if (it := pattern | 1 << variable) not in seen]
        space.effort.spend(len(larger) * space.weight)
        seen.update(larger)
        patterns += larger


def share_out(patterns: Sequence[Projection], price: Sequence[float]) -> Tables:
    """Tables for these patterns. The earlier ones get the first claim on each price."""
    left, tables = list(price), []
    for pattern in patterns:
        distances = pattern.distances(left)
        if any(distances):
            tables.append((pattern.bits, dict(zip(pattern.states, distances, strict=True))))
            for group, needed in zip(pattern.groups, pattern.needs(distances), strict=True):
                if needed:
                    for op in group:
                        left[op] -= needed
    return tables


def some(space: Space, work: int) -> list[Projection]:
    """The patterns that this much work can build."""
    until, found = space.effort.used + work, []
    for pattern in projections(space):
        found.append(pattern)
        if space.effort.used > until:
            break
    return found
