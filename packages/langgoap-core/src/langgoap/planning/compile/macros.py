"""A task as amounts, for operator counting (Pommerening and others 2014).

A *macro* is an op, or one way through a part of the task. Parts that are alike form one group, and
only how many of them go each way is asked: a thousand like jobs are as easy as two.

Guarantee: every plan has counts that fit, and that are no worse in any sum.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import le
from typing import NamedTuple

from langgoap.planning.compile.integer_costs import STEPS
from langgoap.planning.compile.local_plans import LocalPlan, Shape, local_plans, shape_of
from langgoap.planning.compile.parts import Split
from langgoap.planning.compile.task import Task
from langgoap.planning.effort import Effort

_PATHS_PER_OP, _MOST_PATHS = 20, 4_000
"""Past either, to list a shape's paths would take longer than to count its ops one by one."""


class Macro(NamedTuple):
    """Some ops, as the rest of the task sees them.

    Attributes:
        ops: In order. Those of a part are given by their place in it.
        needs: The atoms that must hold at some time.
        gives: The atoms that it adds.
        net: How many more times it adds each atom than it uses it up (the state equation). Under
            `~atom` is the same for a start atom, with one more if the macro leaves it false.
    """

    ops: Sequence[int]
    needs: Collection[int]
    gives: Collection[int]
    net: dict[int, int]


class Group(NamedTuple):
    """Like parts. Each takes one of the `paths`, and any may add `loops`. Both are macros."""

    parts: list[list[int]]
    paths: range
    loops: range


class Macros:
    """The ops that are in no part, and then the macros of each group.

    Attributes:
        all: The macros.
        single: The ops that are in no part, each with its macro.
        groups: The parts.
        goal: The atoms that must hold at last, less those that a part sees to.
        rows: For each macro, what it adds to each column of the task's costs, and then its price.
        most: For each macro, the most times that a plan may need it.
    """

    def __init__(self, task: Task, effort: Effort, split: Split | None = None) -> None:
        """With no `split`, each op is taken at most once, and nothing is used up."""
        self.task, self.effort = task, effort
        self._rows = list(zip(*task.costs.columns, task.price, strict=True))
        self._start = {task.variable[atom]: atom for atom in task.start}
        self._split = split or Split([], set(), task.pre, set(task.goal))
        self._counted = split is not None and not task.monotone
        self.all: list[Macro] = []
        self.rows: list[tuple[int, ...]] = []
        self.most: list[int] = []
        self.groups: list[Group] = []

        shapes: dict[Shape, list[list[int]]] = {}
        for part in self._split.parts:
            effort.spend(6 * len(part))
            shapes.setdefault(shape_of(task, self._split, part, self._start), []).append(part)
        listed = [(parts, ways) for it, parts in shapes.items() if (ways := self._ways(it, parts))]
        inside = {op for parts, _ in listed for part in parts for op in part}
        self.single = {op: i for i, op in enumerate(sorted(set(range(len(task.pre))) - inside))}
        for op in self.single:
            once = not self._counted or task.lasting.issuperset(task.add[op])
            self._add(self._single(op), self._rows[op], 1 if once else STEPS)
        local = {var for op in inside for var in task.sets[op]} - self._split.shared
        self.goal = sorted(atom for atom in self._split.goal if task.variable[atom] not in local)
        macros = [*self.all, *(it for _, ways in listed for kind in ways for it in kind)]
        wanted = set(self.goal).union(*[it.needs for it in macros]).difference(task.start)
        scarce = {atom for it in macros for atom, net in it.net.items() if net < 0}
        for parts, ways in listed:
            paths, loops = (_unbeaten(it, wanted, scarce) for it in ways)
            self._add_groups(parts, paths, [it for it in loops if min(it[0], default=0) < 0])

    def _add(self, macro: Macro, row: tuple[int, ...], most: int) -> None:
        self.all.append(macro)
        self.rows.append(row)
        self.most.append(most)

    def _net(self, op: int) -> Iterator[tuple[int, int]]:
        task = self.task
        yield from ((it, 1) for it in task.add[op] if it not in task.pre[op])
        for atom in task.pre[op]:
            if task.sets[op].get(task.variable[atom], atom) != atom:
                yield atom, -1

    def _single(self, op: int) -> Macro:
        net = dict(self._net(op)) if self._counted else {}
        for var, atom in self.task.sets[op].items() if self._counted else ():
            if var in self._split.shared and (first := self._start.get(var)) is not None:
                net[~first] = net.get(first, 0) + (atom != first)
        return Macro((op,), self._split.pre[op], self.task.add[op], net)

    def _ways(self, shape: Shape, parts: list[list[int]]) -> list[list[Macro]]:
        """The paths and the loops of parts with one shape; nothing if they are too many."""
        if self.task.monotone and len(parts) == 1:
            return []  # Counting its ops is exact already, and no work is saved.
        most = min(_PATHS_PER_OP * len(shape.ops) * len(parts), _MOST_PATHS)
        ways = local_plans(shape, most, self.effort) or ()
        return [[self._macro(parts[0], it) for it in kind] for kind in ways]

    def _macro(self, part: list[int], plan: LocalPlan) -> Macro:
        self.effort.spend(5 + 3 * len(plan.ops))
        task, ops = self.task, [part[it] for it in plan.ops]
        variable, shared = task.variable, self._split.shared
        gives = {it for op in ops for it in task.add[op] if variable[it] in shared}
        needs = {it for op in ops for it in self._split.pre[op] if variable[it] in shared}
        net = Counter({~atom: 1 for atom in plan.changed})
        for op in ops:
            for atom, change in self._net(op):
                if variable[atom] in shared:
                    net[atom] += change
                    net[~atom] += change * (self._start.get(variable[atom]) == atom)
        return Macro(plan.ops, needs.difference(gives, task.start), gives, net)

    def _add_groups(self, parts: list[list[int]], paths: "_Ranked", loops: "_Ranked") -> None:
        alike: dict[tuple[tuple[int, ...], ...], list[list[int]]] = {}
        for part in parts:
            alike.setdefault(tuple([self._rows[op] for op in part]), []).append(part)
        nothing = (0,) * len(self._rows[0])
        for rows, members in alike.items():
            ends = [len(self.all)]
            for ranked, most in ((paths, len(members)), (loops, STEPS)):
                self.effort.spend(len(ranked) * (4 + len(ranked) // 4))
                options = []
                for links, macro in ranked:
                    row = tuple(map(sum, zip(nothing, *[rows[it] for it in macro.ops])))  # noqa: B905
                    options.append(((row[-1], *self.task.costs.signed(row), *links), macro, row))
                for index in _front([it[0] for it in options]):
                    self._add(*options[index][1:], most)
                ends.append(len(self.all))
            self.groups.append(Group(members, range(*ends[:2]), range(*ends[1:])))

    def balances(self) -> Iterator[tuple[list[tuple[int, int]], int]]:
        """For each atom that is used up: the macros with their net change, and its least sum."""
        changes: dict[int, list[tuple[int, int]]] = {}
        for index, macro in enumerate(self.all):
            for atom, net in macro.net.items():
                if net:
                    changes.setdefault(atom, []).append((index, net))
        start, goal = set(self.task.start), set(self.goal)
        for atom, terms in sorted(changes.items()):
            if any(net < 0 for _, net in terms):
                yield terms, (atom in goal) - (atom in start)

    def cheapest(self, priced: Task, ops: Iterable[int]) -> list[list[int]]:
        """The runs of each part's cheapest path at these prices, and of the `ops` in no part."""
        counts = [0] * len(self.all)
        for parts, paths, _ in self.groups:
            prices = {i: priced.price_of(parts[0][it] for it in self.all[i].ops) for i in paths}
            counts[min(prices, key=prices.__getitem__)] = len(parts)
        for op in self.single.keys() & ops:
            counts[self.single[op]] = 1
        return self.runs(counts)

    def runs(self, counts: Sequence[int]) -> list[list[int]]:
        """The ops of each use of a macro, in the order that the macro has them."""
        runs = [[op] for op, index in self.single.items() for _ in range(counts[index])]
        for parts, paths, loops in self.groups:
            taken = [self.all[it] for it in paths for _ in range(counts[it])]
            chosen = list(zip(parts, taken, strict=True))
            chosen += [(parts[0], self.all[it]) for it in loops for _ in range(counts[it])]
            runs += [[part[it] for it in macro.ops] for part, macro in chosen if macro.ops]
        return sorted(runs, key=min)


_Ranked = list[tuple[tuple[int, ...], Macro]]
"""Macros, each after what it means to the rest of the task, signed so that less is better."""


def _unbeaten(macros: list[Macro], wanted: set[int], scarce: set[int]) -> _Ranked:
    """Leave out each macro that holds all the ops of another, and does no more for the rest."""
    needs = sorted(set[int]().union(*[it.needs for it in macros]))
    gives = sorted(set[int]().union(*[it.gives for it in macros]) & wanted)
    nets = sorted(set[int]().union(*[it.net for it in macros]) & scarce)
    places = sorted(set[int]().union(*[it.ops for it in macros]))
    ranked: _Ranked = []
    for it in macros:
        links = [int(atom in it.needs) for atom in needs]
        links += [-(atom in it.gives) for atom in gives] + [-it.net.get(atom, 0) for atom in nets]
        ranked.append((tuple(links), it))
    kept = _front([(*map(it.ops.count, places), *links) for links, it in ranked])
    return [ranked[it] for it in kept]


def _front(rows: list[tuple[int, ...]]) -> list[int]:
    """The positions of the rows that no other is at or below in every column."""
    kept: list[int] = []
    for index in sorted(range(len(rows)), key=rows.__getitem__):
        if not any(all(map(le, rows[it], rows[index])) for it in kept):
            kept.append(index)
    return kept
