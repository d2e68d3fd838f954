"""Solve a counting model one objective at a time, and read plans from its solutions."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ortools.sat.python import cp_model

from langgoap.planning.compile.integer_costs import STEPS
from langgoap.planning.compile.macros import Macros
from langgoap.planning.cpsat import sums
from langgoap.planning.cpsat.counting import Counting
from langgoap.planning.cpsat.makespan import scout
from langgoap.planning.effort import MILLISECOND, Exhausted
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.cutting_planes import CuttingPlanes
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation
from langgoap.planning.heuristics.relaxed_plans import RelaxedPlans
from langgoap.planning.heuristics.sequencing import in_order
from langgoap.scheduling.solving import new_solver, solve

_DETERMINISTIC_SECOND = 1_500 * MILLISECOND
_FIRST_TRY = 0.0004
"""Deterministic seconds for each op. Most tasks need fewer, and are spared the cutting planes."""

_CUTTING = 4_000 * MILLISECOND
"""The most work for cutting planes. This leaves CP-SAT about half of the work limit."""

# The linear relaxation does the proving, and the task is pruned already.
_SETTINGS = {
    "linearization_level": 2,
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
}


class Selection:
    """Chooses the ops of one task."""

    def __init__(self, macros: Macros, findings: Findings, root: Estimate) -> None:
        self.macros, self.task, self._root = macros, macros.task, root
        self.findings, self.effort = findings, findings.effort
        self.relaxation = Relaxation(self.task, self.effort)
        self.counting = counting = Counting(macros, findings, root)
        self.model, self.chosen, self.timing = counting.model, counting.chosen, counting.timing
        self._settings = self.timing.settings if self.timing else _SETTINGS
        self._second = self.timing.second if self.timing else _DETERMINISTIC_SECOND
        self._latest: cp_model.CpSolver | None = None
        self._plan: Sequence[int] | None = None

    def run(self) -> bool:
        """Offer the best plan, or the whole front. False if what was chosen has no order."""
        try:
            while solver := self._best():
                if self._offer() is None:
                    return False
                if not self.findings.front:
                    break
                better = [self.model.new_bool_var("") for _ in self.counting.objectives]
                self.model.add_bool_or(better)
                for flag, terms in zip(better, self.counting.objectives, strict=True):
                    value = sum(factor * solver.value(variable) for factor, variable, _ in terms)
                    sums.at_most(self.model, terms, value - 1).only_enforce_if(flag)
        except Exhausted:
            self._offer()
            raise
        return not self.timing or self.timing.exact

    def _offer(self) -> Sequence[int] | None:
        """The plan in the latest solution, which `findings` now has; `None` if it has no order."""
        solver, self._latest = self._latest, None
        if solver:
            with self.effort.overdraft():
                self._plan = self._read(solver)
                if self._plan is not None:
                    self.findings.offer(self.task, self._plan, draft=bool(self.timing))
        return self._plan

    def _best(self) -> cp_model.CpSolver | None:
        """Settle each level of the ranking in turn."""
        model, solver = self.model.clone(), None
        # A step that nothing needs may be chosen if it is free. Unless the relaxation can take
        # such steps out afterwards, they are counted last.
        free = self.counting.free_steps() if self.timing or not self.task.monotone else []
        columns = [*(column for column, _ in self.task.costs.ranking), 0, None]
        sums_in_order = [*self.counting.objectives, self.counting.penalty, free]
        for terms, column in zip(sums_in_order, columns, strict=True):
            if column is None and not free:
                break
            levels, unit = sums.levels(model, terms)
            is_cost = column == 0 and len(levels) == 1 and self.task.route.ranks_by_cost
            for level in levels:
                if solver:
                    _start_from(model, solver)
                model.minimize(level)
                if (solver := self._solve(model, level, column, unit * is_cost)) is None:
                    return None
                model.add(level <= solver.value(level))
        return solver

    def _solve(
        self,
        model: cp_model.CpModel,
        level: cp_model.LinearExpr,
        column: int | None,
        cost_unit: int,
    ) -> cp_model.CpSolver | None:
        """The optimum of `model` among the sets with no padding.

        `column` is the column of costs that the level follows, if any. If the level is the plan's
        whole cost, `cost_unit` is what each one of it costs; otherwise 0.
        """
        scouting = self.timing is not None and self.timing.has_choices
        padding = self.task.route.rewards_padding
        if self.timing or padding or self.macros.groups:
            column = None
        while True:
            solver = self._solver(math.inf if column is None else _FIRST_TRY * len(self.chosen))
            if scouting:
                scout(solver)
            status = solve(solver, model)
            self.effort.used += MILLISECOND + int(solver.deterministic_time * self._second)
            if status == cp_model.INFEASIBLE:
                return None
            if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
                self._latest = solver
            if cost_unit and not self.timing:
                least = math.floor(solver.best_objective_bound) * cost_unit
                self.findings.raise_bound(self.task, least * STEPS)
            ops = self._offer() if padding or self.timing or status != cp_model.OPTIMAL else None
            if status != cp_model.OPTIMAL:
                if column is not None:
                    self._tighten(model, column, is_cost=bool(cost_unit))
                elif not scouting:
                    raise Exhausted
                elif status == cp_model.FEASIBLE:
                    model.add(level >= math.floor(solver.best_objective_bound))
                    _start_from(model, solver)
                scouting, column = False, None
                continue
            if ops is None or not padding or (kept := set(ops)) == set(self._ops(solver)):
                return solver
            others = [~flag for op, flag in enumerate(self.chosen) if op not in kept]
            model.add_bool_and(others).only_enforce_if([self.chosen[op] for op in ops])

    def _tighten(self, model: cp_model.CpModel, column: int, *, is_cost: bool) -> None:
        """Add the landmarks that bound a column best, and start from the best plan so far."""
        task, costs = self.task, self.task.costs
        RelaxedPlans(self.findings).improve(task, self._root)
        if not (goal := sorted(set(self.macros.goal).difference(task.start))):
            return
        amounts = costs.columns[column]
        planes = CuttingPlanes(task, self.findings, amounts, self._root, goal, costs.caps)
        with suppress(Exhausted):  # The bound so far still counts.
            planes.tighten(_CUTTING)
        if is_cost:
            self.findings.raise_bound(task, planes.bound() * STEPS)
        for landmark in planes.binding:
            model.add_bool_or([self.chosen[op] for op in landmark])
        self._settings = {**self._settings, "cut_level": 0}  # Its own cuts now add little.
        for plan in self.findings.plans[-1:]:
            model.clear_hints()  # type: ignore[no-untyped-call]
            names = {step.name for step in plan.steps}
            for action, flag in zip(task.actions, self.chosen, strict=True):
                if action:
                    model.add_hint(flag, action.name in names)

    def _solver(self, most: float) -> cp_model.CpSolver:
        self.effort.spend(len(self.chosen) * 10)
        solver = new_solver()
        solver.parameters.absolute_gap_limit = 0
        work = self.effort.limit - self.effort.used
        solver.parameters.max_deterministic_time = min(work / self._second, most)
        if (seconds := self.effort.seconds_left) is not None:
            solver.parameters.max_time_in_seconds = seconds
        settings = self._settings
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

    def _read(self, solver: cp_model.CpSolver) -> Sequence[int] | None:
        """The plan in a solution, if an order is found for it."""
        if not self.timing:
            runs = self.macros.runs([solver.value(it) for it in self.counting.counts])
            if not self.task.monotone:
                return in_order(self.task, runs, self.effort)
            ops = [op for run in runs for op in run]
            reached = self.relaxation.reach(ops).keys() >= set(self.task.goal)
            return self.relaxation.minimal(ops) if reached else None
        ops = self._ops(solver)
        if self.task.route.rewards_padding and len(core := self.relaxation.minimal(ops)) < len(ops):
            return core
        return self.timing.read(solver)


def _start_from(model: cp_model.CpModel, solver: cp_model.CpSolver) -> None:
    model.clear_hints()  # type: ignore[no-untyped-call]
    for index, value in enumerate(solver.response_proto.solution):
        model.add_hint(model.get_int_var_from_proto_index(index), value)
