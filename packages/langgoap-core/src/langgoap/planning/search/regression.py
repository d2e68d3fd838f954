"""Search a monotone task back from its goal: a state is the atoms that are still needed.

A step picks the last op of the plan, which trades what it gives for what it needs. The needs are
settled from the top down, so a deep and narrow task has far fewer states than it has going forward.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import compress, count
from operator import invert

from langgoap.planning.compile.state_space import pack
from langgoap.planning.compile.task import Task
from langgoap.planning.effort import Effort
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation
from langgoap.planning.search.sweep import Graph


class Regression:
    """Bit `i` of a state is the atom `order[i]`. An atom is above its needs, but for cycles."""

    def __init__(self, task: Task, effort: Effort) -> None:
        self.task, self.effort, self.order = task, effort, _needs_first(task)
        self._pass = 10 + len(task.pre) * (2 + len(task.variable) // 1000)
        bits = [0] * len(task.variable)
        for place, atom in enumerate(self.order):
            bits[atom] = 1 << place
        self._start = _union(bits, task.goal)
        self._needs = [_union(bits, it) for it in task.pre]
        self._gives = [_union(bits, it) for it in task.add]
        self._achievers = [pack(task.achievers[atom]) for atom in self.order]
        self._later = self._find_later()

    @property
    def cyclic(self) -> bool:
        """Whether most atoms may rest on themselves, so that needs are settled in any order."""
        return 2 * sum(later >> it & 1 for it, later in enumerate(self._later)) > len(self.order)

    def _find_later(self) -> list[int]:
        """For each bit, the atoms that may rest on one of its achievers."""
        task = self.task
        above, through, changed = [0] * len(task.variable), list(self._gives), True
        while changed:
            self.effort.spend(self._pass)
            changed = False
            for atom in reversed(self.order):
                if (found := _union(through, task.consumers[atom])) != above[atom]:
                    above[atom], changed = found, True
                    for op in task.achievers[atom]:
                        through[op] |= found
        after = [_union(above, it) for it in task.add]
        return [_union(after, task.achievers[atom]) for atom in self.order]

    def _ops(self, state: int) -> int:
        """Ops of which one can come last in any plan for these needs: a stubborn set."""
        todo, ops = 1 << state.bit_length() - 1, 0
        state ^= todo
        while todo:
            place = todo.bit_length() - 1
            ops |= self._achievers[place]
            later = self._later[place] & state
            state ^= later
            todo ^= later | 1 << place
        return ops

    def _crossed(self, landmarks: Sequence[Iterable[int]]) -> list[int]:
        """For each bit, the landmarks that every way to its atom crosses, with a byte for each."""
        task, every = self.task, int.from_bytes(b"\1" * len(landmarks))
        own = [0] * len(task.pre)
        for number, ops in enumerate(landmarks):
            bit = 1 << 8 * number
            for op in ops:
                own[op] |= bit
        found, changed = [0] * len(task.variable), True
        for atom in self.order:
            found[atom] = every
        while changed:
            self.effort.spend(self._pass * (1 + len(landmarks) // 200))
            changed = False
            for atom in self.order:
                crossed = every
                for op in task.achievers[atom]:
                    crossed &= own[op] | _union(found, task.pre[op])
                if crossed != found[atom]:
                    found[atom], changed = crossed, True
        return [found[atom] for atom in self.order]

    def graph(self, root: Estimate, upper: int) -> Graph:
        """The states of the plans with a price below `upper`.

        Each is at least as far from the start as the shares of the landmarks that its needs cross,
        plus the depth of its deepest need at the prices that those leave.
        """
        task, shares = self.task, [share for share, _ in root.landmarks]
        crossed = self._crossed([ops for _, ops in root.landmarks])
        depth = Relaxation(task, self.effort).explore(task.start, root.slack)[0]
        depths, size = [depth[atom] for atom in self.order], len(shares)
        # Reduced-cost fixing: a plan's price is at least the bound plus the slack of its ops.
        useful = pack(
            op
            for op, pre in enumerate(task.pre)
            if root.slack[op] + max(map(depth.__getitem__, pre), default=0) < upper - root.bound
        )
        grain = math.gcd(*task.price) or 1

        def distance(state: int) -> float:
            deepest: float = 0
            ahead = 0
            while state:
                state ^= 1 << (place := state.bit_length() - 1)
                ahead |= crossed[place]
                if depths[place] > deepest:
                    deepest = depths[place]
            if deepest == math.inf:
                return deepest
            far = deepest + sum(compress(shares, ahead.to_bytes(size, "little")))
            return far + -far % grain

        steps = list(zip(count(), map(invert, self._gives), self._needs, task.price))
        return Graph(
            self._start, -1, 0, steps, lambda it: self._ops(it) & useful, distance, 4 + size // 100
        )


def _union(masks: Sequence[int], members: Iterable[int]) -> int:
    found = 0
    for member in members:
        found |= masks[member]
    return found


def _needs_first(task: Task) -> list[int]:
    """The atoms that the goal may need and the start lacks, by their longest chain of needs."""
    level: dict[int, int] = {}
    seen, stack = set(task.start), [(-1, task.goal, iter(task.goal))]
    while stack:
        for atom in stack[-1][2]:
            if atom not in seen:
                seen.add(atom)
                needs = [it for op in task.achievers[atom] for it in task.pre[op]]
                stack.append((atom, needs, iter(needs)))
                break
        else:
            atom, needs, _ = stack.pop()
            level[atom] = 1 + max([level.get(it, 0) for it in needs], default=0)
    del level[-1]
    return sorted(level, key=level.__getitem__)
