"""A CP-SAT model of how often a plan takes each op.

This is operator counting (Pommerening and others 2014), with the supports of Imai and Fukunaga
2015. It leaves out the order of the ops, so each sum is linear. For a monotone task that is exact.
For any other it is a relaxation: if it has no solution, there is no plan; and if its best solution
can be put in order, that is the best plan.
"""

from collections.abc import Sequence
from datetime import timedelta

from ortools.sat.python import cp_model

from langgoap.planning.compile.integer_costs import STEPS
from langgoap.planning.compile.macros import Macro, Macros
from langgoap.planning.compile.task import Task
from langgoap.planning.cpsat import sums
from langgoap.planning.cpsat.makespan import Timing
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.relaxation import Estimate


class Counting:
    """The model of one task. A plan takes macro `i` `counts[i]` times, and `chosen[i]` if at all.

    Where times or padding matter, the macros must be the task's own ops, each taken at most once.

    Attributes:
        timing: The ops' times, if the route bounds or ranks the makespan.
        objectives: The route's objectives, signed so that less is better.
        penalty: The cost, with the price of each soft excess.
    """

    def __init__(self, macros: Macros, findings: Findings, root: Estimate) -> None:
        self.macros, self.task = macros, (task := macros.task)
        self.effort = findings.effort
        self.model = model = cp_model.CpModel()
        self.chosen = [model.new_bool_var("") for _ in macros.all]
        self.counts = list(map(self._count, self.chosen, macros.most))
        self._cyclic = _on_cycles(task, macros.all[: len(macros.single)])
        self._require_support()
        self._require_balance()
        for _, landmark in root.landmarks:
            if macros.single.keys() >= landmark:
                self.effort.spend(5 + len(landmark))
                model.add_bool_or([self.chosen[macros.single[op]] for op in sorted(landmark)])
        if task.route.rewards_padding:
            self._require_need()
        self.timing = Timing(task, findings, model, self.chosen) if task.route.timed else None
        self.penalty = self._column(0) + self._apply_bounds()
        self.objectives = [
            self._column(column) if sign > 0 else sums.negated(self._column(column))
            for column, sign in task.costs.ranking
        ]

    def _count(self, chosen: cp_model.IntVar, most: int) -> cp_model.IntVar:
        if most == 1:
            return chosen
        count = self.model.new_int_var(0, most, "")
        self.model.add(count >= chosen)
        self.model.add(count == 0).only_enforce_if(~chosen)
        return count

    def _require_support(self) -> None:
        """Each need of the goal or of a chosen macro has a chosen achiever.

        No op's support is circular. A part's may seem so, since its ops can alternate with others.
        """
        task, macros, model, chosen = self.task, self.macros.all, self.model, self.chosen
        rung = {atom: model.new_int_var(0, len(self._cyclic), "") for atom in sorted(self._cyclic)}
        start, goal = set(task.start), set(self.macros.goal)
        achievers = task.by_atom(it.gives for it in macros)
        for atom, consumers in enumerate(task.by_atom(it.needs for it in macros)):
            if atom in start or not (consumers or atom in goal):
                continue
            self.effort.spend(20 + 5 * (len(consumers) + len(achievers[atom])))
            supports = []
            for i in achievers[atom]:
                ordered = atom in rung and i < len(self.macros.single)
                below = [rung[it] for it in macros[i].needs if it in rung] if ordered else []
                supports.append(model.new_bool_var("") if below else chosen[i])
                if below:
                    model.add_implication(supports[-1], chosen[i])
                for lower in below:
                    model.add(lower < rung[atom]).only_enforce_if(supports[-1])
            if atom in goal:
                model.add_bool_or(supports)
            else:
                held = model.new_bool_var("")
                model.add_bool_or([~held, *supports])
                model.add_bool_and([~chosen[i] for i in consumers]).only_enforce_if(~held)

    def _require_balance(self) -> None:
        """Each part takes one path, and no atom is used up more often than it is there."""
        counts, total = self.counts, cp_model.LinearExpr.weighted_sum
        for parts, paths, _ in self.macros.groups:
            self.effort.spend(10 + 5 * len(paths))
            self.model.add(total([counts[i] for i in paths], [1] * len(paths)) == len(parts))
        for terms, least in self.macros.balances():
            self.effort.spend(10 + len(terms))
            self.model.add(total([counts[i] for i, _ in terms], [it for _, it in terms]) >= least)

    def _require_need(self) -> None:
        """Each chosen op is alone in giving something needed. On cycles, `_solve` sees to that."""
        task, model, chosen, goal = self.task, self.model, self.chosen, set(self.task.goal)
        alone = [model.new_bool_var("") for _ in task.variable]
        for atom, flag in enumerate(alone):
            if atom not in goal:
                model.add_bool_or([~flag, *(chosen[op] for op in task.consumers[atom])])
            if atom not in self._cyclic:
                model.add(sum(chosen[op] for op in task.achievers[atom]) <= 1).only_enforce_if(flag)
        for op, atoms in enumerate(task.add):
            model.add_bool_or([~chosen[op], *(alone[atom] for atom in atoms)])

    def _column(self, column: int) -> list[sums.Term]:
        costs = self.task.costs
        if self.timing and column in costs.makespans:
            tick = self.timing.tick // timedelta.resolution * costs.unit // 10**6
            return [(tick, self.timing.makespan, max(self.timing.makespan.proto.domain))]
        return self._terms([row[column] for row in self.macros.rows])

    def _terms(self, amounts: Sequence[int]) -> list[sums.Term]:
        return [it for it in zip(amounts, self.counts, self.macros.most, strict=True) if it[0]]

    def free_steps(self) -> list[sums.Term]:
        """The steps that cost nothing, less those that a part takes on any path."""
        steps = [row[-1] % STEPS for row in self.macros.rows]
        for _, paths, _ in self.macros.groups:
            fewest = min([steps[i] for i in paths], default=0)
            for i in paths:
                steps[i] -= fewest
        return self._terms(steps)

    def _apply_bounds(self) -> list[sums.Term]:
        """Add the hard bounds, and return what the soft ones cost."""
        penalty: list[sums.Term] = []
        for column, least, most, weight in self.task.costs.bounds:
            terms = self._column(column)
            sides = [] if most is None else [(terms, most)]
            sides += [(sums.negated(terms), -least)] if least else []
            for side, limit in sides:
                if weight is None:
                    sums.at_most(self.model, side, limit)
                    continue
                for factor, variable, top in sums.excess(self.model, side, limit):
                    penalty.append((factor * weight[0] // weight[1], variable, top))
        return penalty


def _on_cycles(task: Task, ops: Sequence[Macro]) -> set[int]:
    """The atoms that may help to reach themselves: those left when the loose ends are peeled."""
    needs, gives = [it.needs for it in ops], [it.gives for it in ops]
    achievers, consumers = task.by_atom(gives), task.by_atom(needs)
    left = set[int]().union(*gives).difference(task.start)
    for into, out_of, before, after in (
        (achievers, consumers, needs, gives),
        (consumers, achievers, gives, needs),
    ):
        atoms_before = [sum(atom in left for atom in atoms) for atoms in before]
        ops_before = [sum(atoms_before[op] > 0 for op in ops) for ops in into]
        loose = [atom for atom in left if not ops_before[atom]]
        for atom in loose:
            for op in out_of[atom]:
                atoms_before[op] -= 1
                for other in () if atoms_before[op] else after[op]:
                    ops_before[other] -= 1
                    if not ops_before[other] and other in left:
                        loose.append(other)
        left.difference_update(loose)
    return left
