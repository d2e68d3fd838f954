"""Choose a set of ops with CP-SAT (after Imai and Fukunaga 2015). Importing this loads OR-Tools.

The model leaves out that effects can be undone, so the order of the ops does not matter, and each
sum is linear. For a monotone task that is exact. For any other it is a relaxation: if it has no
solution, there is no plan; and if its best solution is a plan, that is the best plan.
"""

import math
from collections.abc import Sequence
from datetime import timedelta

from ortools.sat.python import cp_model

from langgoap.planning.compile.task import Task
from langgoap.planning.cpsat import sums
from langgoap.planning.cpsat.makespan import Timing, scout
from langgoap.planning.effort import MILLISECOND, Exhausted
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation

_DETERMINISTIC_SECOND = 1_500 * MILLISECOND

# The linear relaxation does the proving, and the task is pruned already.
_SETTINGS = {
    "linearization_level": 2,
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
}


class Selection:
    """The model of one task. `chosen[op]` is true if the plan holds that op."""

    def __init__(self, task: Task, findings: Findings, root: Estimate) -> None:
        self.task, self.findings, self.effort = task, findings, findings.effort
        self.relaxation = Relaxation(task, self.effort)
        self.model = model = cp_model.CpModel()
        self.chosen = [model.new_bool_var("") for _ in task.pre]
        self._cyclic = _on_cycles(task)
        self._require_support()
        for _, landmark in root.landmarks:
            self.effort.spend(5 + len(landmark))
            model.add_bool_or([self.chosen[op] for op in sorted(landmark)])
        if task.route.rewards_padding:
            self._require_need()
        self.timing = Timing(task, findings, model, self.chosen) if task.route.timed else None
        self._second = self.timing.second if self.timing else _DETERMINISTIC_SECOND
        self._penalty = self._column(0) + self._apply_bounds()
        self._objectives = [
            self._column(column) if sign > 0 else sums.negated(self._column(column))
            for column, sign in task.costs.ranking
        ]

    def _require_support(self) -> None:
        """Each need of the goal or of a chosen op has a chosen achiever, and none is circular."""
        task, model, chosen = self.task, self.model, self.chosen
        rung = {atom: model.new_int_var(0, len(self._cyclic), "") for atom in sorted(self._cyclic)}
        start, goal = set(task.start), set(task.goal)
        for atom, consumers in enumerate(task.consumers):
            self.effort.spend(20 + 5 * (len(consumers) + len(task.achievers[atom])))
            if atom in start:
                continue
            supports = []
            for op in task.achievers[atom]:
                below = [rung[it] for it in task.pre[op] if it in rung] if atom in rung else []
                supports.append(model.new_bool_var("") if below else chosen[op])
                if below:
                    model.add_implication(supports[-1], chosen[op])
                for lower in below:
                    model.add(lower < rung[atom]).only_enforce_if(supports[-1])
            if atom in goal:
                model.add_bool_or(supports)
            else:
                held = model.new_bool_var("")
                model.add_bool_or([~held, *supports])
                model.add_bool_and([~chosen[op] for op in consumers]).only_enforce_if(~held)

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
        return [(it, self.chosen[op], 1) for op, it in enumerate(costs.columns[column]) if it]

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

    def run(self) -> bool:
        """Offer the best plan, or the whole front. False if the task undid what was chosen."""
        while solver := self._best():
            if not self.timing and not self.task.is_plan(self._read(solver)):
                return False
            if not self.findings.front:
                break
            better = [self.model.new_bool_var("") for _ in self._objectives]
            self.model.add_bool_or(better)
            for flag, terms in zip(better, self._objectives, strict=True):
                value = sum(factor * solver.value(variable) for factor, variable, _ in terms)
                sums.at_most(self.model, terms, value - 1).only_enforce_if(flag)
        return not self.timing or self.timing.exact

    def _best(self) -> cp_model.CpSolver | None:
        """Settle each level of the ranking in turn."""
        model, solver = self.model.clone(), None
        # Times may keep a step that nothing needs, if it is free, so those are counted last.
        free = [(1, self.chosen[op], 1) for op, it in enumerate(self.task.price) if it == 1]
        for terms in [*self._objectives, self._penalty, *([free] if self.timing and free else [])]:
            for level in sums.levels(model, terms):
                model.minimize(level)
                if (solver := self._solve(model, level)) is None:
                    return None
                model.add(level <= solver.value(level))
                _start_from(model, solver)
        return solver

    def _solve(
        self, model: cp_model.CpModel, level: cp_model.LinearExpr
    ) -> cp_model.CpSolver | None:
        """The optimum of `model` among the sets with no padding. Each one found is offered."""
        scouting = self.timing is not None and self.timing.has_choices
        while True:
            solver = self._solver()
            if scouting:
                scout(solver)
            status = solver.solve(model)
            self.effort.used += MILLISECOND + int(solver.deterministic_time * self._second)
            if status == cp_model.INFEASIBLE:
                return None
            if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
                with self.effort.overdraft():
                    ops = self._read(solver)
                    self.findings.offer(self.task, ops, draft=bool(self.timing))
            if status != cp_model.OPTIMAL:
                if not scouting:
                    raise Exhausted
                if status == cp_model.FEASIBLE:
                    model.add(level >= math.floor(solver.best_objective_bound))
                    _start_from(model, solver)
                scouting = False
                continue
            kept = set(ops)
            if not self.task.route.rewards_padding or kept == set(self._ops(solver)):
                return solver
            others = [~flag for op, flag in enumerate(self.chosen) if op not in kept]
            model.add_bool_and(others).only_enforce_if([self.chosen[op] for op in ops])

    def _solver(self) -> cp_model.CpSolver:
        self.effort.spend(len(self.chosen) * 10)
        solver = cp_model.CpSolver()
        solver.parameters.num_workers = 1  # One worker is deterministic.
        solver.parameters.catch_sigint_signal = False
        solver.parameters.absolute_gap_limit = 0
        work = self.effort.limit - self.effort.used
        solver.parameters.max_deterministic_time = work / self._second
        if (seconds := self.effort.seconds_left) is not None:
            solver.parameters.max_time_in_seconds = seconds
        settings = self.timing.settings if self.timing else _SETTINGS
        if self.task.costs.unit > 10**12:
            # With numbers this long, presolve has called a feasible model infeasible.
            settings = {**settings, "cp_model_presolve": False}
        elif self.task.route.rewards_padding and not self.timing:
            settings = {**settings, "cp_model_presolve": True}
        for name, value in settings.items():
            setattr(solver.parameters, name, value)
        return solver

    def _ops(self, solver: cp_model.CpSolver) -> list[int]:
        return [op for op, flag in enumerate(self.chosen) if solver.boolean_value(flag)]

    def _read(self, solver: cp_model.CpSolver) -> Sequence[int]:
        ops = self._ops(solver)
        if not self.timing:
            return self.relaxation.minimal(ops)
        if self.task.route.rewards_padding and len(core := self.relaxation.minimal(ops)) < len(ops):
            return core
        return self.timing.read(solver)


def _start_from(model: cp_model.CpModel, solver: cp_model.CpSolver) -> None:
    model.clear_hints()  # type: ignore[no-untyped-call]
    for index, value in enumerate(solver.response_proto.solution):
        model.add_hint(model.get_int_var_from_proto_index(index), value)


def _on_cycles(task: Task) -> set[int]:
    """The atoms that may help to reach themselves: those left when the loose ends are peeled."""
    left = set(range(len(task.variable))).difference(task.start)
    for into, out_of, before, after in (
        (task.achievers, task.consumers, task.pre, task.add),
        (task.consumers, task.achievers, task.add, task.pre),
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
