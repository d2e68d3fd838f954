"""A* over states that are integers, for estimates that are quick. Its loop is the hot one."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from typing import NamedTuple, TypeAlias

from langgoap.planning.compile.state_space import unpack
from langgoap.planning.effort import Effort

Step: TypeAlias = tuple[int, int, int, int]
"""An op, the bits that it keeps, those that it sets, and its price."""

_TURN = 100
"""The work between two looks at the limit."""


class Graph(NamedTuple):
    """What is searched.

    Attributes:
        goal: A state ends the search if `state & mask == goal`.
        ops: The ops to try in a state.
        distance: No way from a state to the goal has a lower price.
        weight: The work of reaching a state.
    """

    start: int
    mask: int
    goal: int
    steps: Sequence[Step]
    ops: Callable[[int], int]
    distance: Callable[[int], float]
    weight: int


class Sweep:
    """One search, with its open states in buckets.

    Attributes:
        reached: For each state, the price of the way to it, the state before, and the op between.
        bound: No way that is yet to be found has a lower price.
        way: The ops of the cheapest way, once that is found.
    """

    def __init__(self, graph: Graph, effort: Effort) -> None:
        self.graph, self.effort = graph, effort
        self.reached: dict[int, tuple[float, int, int]] = {graph.start: (0, 0, 0)}
        self.bound = left = graph.distance(graph.start)
        self.way: list[int] | None = None
        self._keys, self._buckets = [(left, left)], {(left, left): [graph.start]}
        self._steps_in: dict[int, list[Step]] = {}

    def advance(self, upper: float) -> bool:
        """Do a little work. False once the way is found, or none has a price below `upper`."""
        _, mask, goal, steps, ops_in, distance, weight = self.graph
        reached, keys, buckets, steps_in = self.reached, self._keys, self._buckets, self._steps_in
        work, known = 0, len(reached)
        while work < _TURN:
            if not keys or (key := keys[0])[0] >= upper:
                return False
            self.bound, left = key
            bucket, spent = buckets[key], key[0] - left
            while bucket and keys[0] is key and work < _TURN:
                if reached[state := bucket.pop()][0] < spent:
                    continue
                if state & mask == goal:
                    self.way = self._way_to(state)
                    return False
                if (tries := steps_in.get(allowed := ops_in(state))) is None:
                    tries = steps_in[allowed] = [steps[op] for op in unpack(allowed)]
                    work += 2 + len(tries) // 3
                work += 2 + len(tries) // 4
                for op, keep, add, price in tries:
                    after, paid = state & keep | add, spent + price
                    if (old := reached.get(after)) is None or paid < old[0]:
                        reached[after] = (paid, state, op)
                        if paid + (far := distance(after)) >= upper:
                            continue
                        if (waiting := buckets.get(later := (paid + far, far))) is None:
                            buckets[later] = [after]
                            heappush(keys, later)
                        else:
                            waiting.append(after)
            if not bucket and keys[0] is key:
                del buckets[heappop(keys)]
        self.effort.spend(work + 2 + (len(reached) - known) * weight)
        return True

    def _way_to(self, state: int) -> list[int]:
        ops = []
        while state != self.graph.start:
            _, state, op = self.reached[state]
            ops.append(op)
        return ops[::-1]
