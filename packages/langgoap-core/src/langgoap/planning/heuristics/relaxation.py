"""What a task would take if nothing were ever undone: a lower bound, and a guess at a plan.

The bound comes from *landmarks*: sets of ops of which every plan holds one. Each landmark takes a
share of the price of its ops, so the shares add up without counting anything twice. They are cuts
as in LM-cut (Helmert and Domshlak 2009), but found by dual ascent (Wong 1984), which needs one
pass over the task instead of one for each cut.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from langgoap.planning.compile.task import Task
from langgoap.planning.effort import Effort

FREE = -1
"""The supporter of an atom that already holds."""


class Estimate(NamedTuple):
    """What is known of the way from one state to the goal.

    Attributes:
        bound: No plan has a lower price.
        landmarks: Each one's share of the bound, and its ops.
        slack: For each op, the price that no landmark took. A plan costs `bound` plus its slack.
        relaxed_plan: Ops that reach the goal if nothing is undone.
    """

    bound: int
    landmarks: Sequence[tuple[int, set[int]]]
    slack: Sequence[int]
    relaxed_plan: Sequence[int]


class Relaxation:
    """Estimates for the states of one task. Each is given as the atoms that hold in it."""

    def __init__(self, task: Task, effort: Effort) -> None:
        self.task, self.effort = task, effort
        self._needs = list(map(len, task.pre))
        self._unconditional = [op for op, count in enumerate(self._needs) if not count]
        self._work = 10 + (sum(self._needs) + sum(map(len, task.add)) + len(task.variable)) // 6

    def explore(
        self, atoms: Iterable[int], price: Sequence[int], *, summed: bool = False
    ) -> tuple[list[float], dict[int, int], list[int]]:
        """Dijkstra's algorithm, with each op waiting for its dearest precondition (h-max).

        Returns each atom's depth, the op that reaches it first, and each op's unreachable needs.
        With `summed`, an op pays for all its preconditions (h-add): no bound, but a better guide.
        """
        self.effort.spend(self._work)
        pre, add, consumers = self.task.pre, self.task.add, self.task.consumers
        depth = [math.inf] * len(consumers)
        supporter, unmet = dict.fromkeys(atoms, FREE), self._needs.copy()
        for atom in supporter:
            depth[atom] = 0
        queue: list[tuple[float, int]] = [(0, atom) for atom in sorted(supporter)]
        for op in self._unconditional:
            for atom in add[op]:
                if price[op] < depth[atom]:
                    depth[atom], supporter[atom] = price[op], op
                    heappush(queue, (price[op], atom))
        while queue:
            here, reached = heappop(queue)
            if here == depth[reached]:
                for op in consumers[reached]:
                    unmet[op] = left = unmet[op] - 1
                    if not left:
                        there = price[op] + (
                            sum(map(depth.__getitem__, pre[op])) if summed else here
                        )
                        for atom in add[op]:
                            if there < depth[atom]:
                                depth[atom], supporter[atom] = there, op
                                heappush(queue, (there, atom))
        return depth, supporter, unmet

    def reachable(self) -> list[int]:
        """The ops of the actions that could run if nothing were undone."""
        unmet = self.explore(self.task.start, self.task.price)[2]
        return [op for op, action in enumerate(self.task.actions) if action and not unmet[op]]

    def estimate(
        self, atoms: Sequence[int], known: Estimate | None = None, done: Collection[int] = ()
    ) -> Estimate | None:
        """The estimate for a state, or `None` if no plan leaves it.

        If the ops `done` led here from a state with the estimate `known`, the landmarks that they
        did not touch still hold, and only the rest are sought.
        """
        slack, landmarks = list(known.slack if known else self.task.price), []
        for landmark in known.landmarks if known else ():
            share, ops = landmark
            if ops.isdisjoint(done):
                landmarks.append(landmark)
            else:
                for op in ops:
                    slack[op] += share
        for ways in self._unavoidable(atoms):
            if share := slack[ways[0]] if len(ways) == 1 else min(map(slack.__getitem__, ways)):
                landmarks.append((share, set(ways)))
                for op in ways:
                    slack[op] -= share
        depth, supporter, unmet = self.explore(atoms, slack)
        deepest = max(map(depth.__getitem__, self.task.goal), default=0)
        if deepest == math.inf:
            return None
        if deepest:
            supporter = {atom: op for atom, op in supporter.items() if not depth[atom]}
            landmarks += self._ascend(slack, depth, supporter, unmet)
        bound = sum([share for share, _ in landmarks])
        return Estimate(bound, landmarks, slack, self.backchain(supporter))

    def _unavoidable(self, atoms: Iterable[int]) -> Iterator[list[int]]:
        """The achievers of the goal, and of the needs of each op that is the only achiever.

        Rivals are left to dual ascent if one of them gives more than that atom, or may be undone.
        """
        achievers, pre, add = self.task.achievers, self.task.pre, self.task.add
        seen, ops, wanted, monotone = set(atoms), set(), list(self.task.goal), self.task.monotone
        for atom in wanted:
            if atom not in seen:
                seen.add(atom)
                if len(ways := achievers[atom]) != 1:
                    if monotone and ways and sum(map(len, map(add.__getitem__, ways))) == len(ways):
                        yield ways
                elif (op := ways[0]) not in ops:
                    ops.add(op)
                    wanted += pre[op]
                    yield ways

    def _ascend(
        self, slack: list[int], depth: list[float], free: dict[int, int], dead: list[int]
    ) -> Iterator[tuple[int, set[int]]]:
        """Take landmarks out of `slack` until the goal is `free`: reached by ops without slack.

        A zone grows back from a goal atom. The ops that enter it from outside are a landmark. One
        with no slack left hands its deepest unreached need to the zone, or else makes atoms free.
        """
        task = self.task
        pre, add, achievers, consumers = task.pre, task.add, task.achievers, task.consumers
        needs: dict[int, list[int]] = {}  # Of the ops without slack, the deepest last.
        zone: dict[int, int] = {}  # Each atom's place in `trail`.
        trail: list[tuple[int, set[int]]] = []  # Each atom, and the cut before it joined.
        cut: set[int] = set()
        goals, work = sorted(task.goal, key=depth.__getitem__), 0
        while True:
            work += 3 + len(cut) // 4
            if work > 1000:
                self.effort.spend(work)
                work = 0
            if trail:
                op = min(cut, key=slack.__getitem__)
                if share := slack[op]:
                    for member in cut:
                        slack[member] -= share
                    yield share, cut
                if (wanted := needs.get(op)) is None:
                    wanted = needs[op] = sorted(pre[op], key=depth.__getitem__)
            else:
                wanted = goals
            while wanted and wanted[-1] in free:
                wanted.pop()
            if wanted:
                atom = wanted[-1]
                zone[atom] = len(trail)
                trail.append((atom, cut))
                cut = cut.difference(consumers[atom])
                outside = zone.keys().isdisjoint
                cut.update([it for it in achievers[atom] if not dead[it] and outside(pre[it])])
            elif trail:
                gained = [atom for atom in add[op] if atom not in free]
                free.update(dict.fromkeys(gained, op))
                keep = min([zone[atom] for atom in gained if atom in zone])
                while len(trail) > keep:
                    atom, cut = trail.pop()
                    del zone[atom]
            else:
                return self.effort.spend(work)

    def backchain(self, supporter: dict[int, int]) -> list[int]:
        """The supporters that the goal rests on, each after those that it needs."""
        pre, plan, seen = self.task.pre, [], {FREE}
        stack = [(FREE, iter(self.task.goal))]
        while stack:
            for atom in stack[-1][1]:
                if (op := supporter[atom]) not in seen:
                    seen.add(op)
                    stack.append((op, iter(pre[op])))
                    break
            else:
                plan.append(stack.pop()[0])
        return plan[:-1]

    def reach(self, ops: Collection[int]) -> dict[int, int]:
        """The atoms that these ops alone reach from the start, each with its supporter."""
        self.effort.spend(2 * len(ops))
        task, supporter = self.task, dict.fromkeys(self.task.start, FREE)
        waiting: dict[int, list[int]] = {}
        ready = list(ops)
        for op in ready:
            if missing := [atom for atom in task.pre[op] if atom not in supporter]:
                waiting.setdefault(missing[-1], []).append(op)
                continue
            for atom in task.add[op]:
                if atom not in supporter:
                    supporter[atom] = op
                    ready += waiting.pop(atom, ())
        return supporter

    def minimal(self, ops: Collection[int]) -> list[int]:
        """A part of `ops` that reaches the goal, in order, and of which no smaller part does."""
        task = self.task
        plan = self.backchain(self.reach(ops))
        providers = dict.fromkeys(task.start, FREE)
        for op in plan:
            for atom in task.add[op]:
                providers[atom] = FREE if atom in providers else op
        kept, goal = set(plan), set(task.goal)
        for op in sorted(plan, key=task.price.__getitem__, reverse=True):
            alone = [atom for atom in task.add[op] if providers[atom] == op]
            if op not in kept or any(
                atom in goal or not kept.isdisjoint(task.consumers[atom]) for atom in alone
            ):
                continue
            supporter = self.reach([other for other in plan if other != op])
            if supporter.keys() >= goal:
                plan = self.backchain(supporter)
                kept = set(plan)
        return plan
