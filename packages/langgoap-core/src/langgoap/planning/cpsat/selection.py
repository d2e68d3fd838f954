"""Choose how often to take each op with CP-SAT, and then put them in order.

This is operator counting (Pommerening and others 2014), with the supports of Imai and Fukunaga
2015. It leaves out the order of the ops, so each sum is linear. For a monotone task that is exact.
For any other it is a relaxation: if it has no solution, there is no plan; and if its best solution
can be put in order, that is the best plan.
"""

import math
from collections.abc import Sequence
from datetime import timedelta

from ortools.sat.python import cp_model

from langgoap.planning.compile.integer_costs import STEPS
from langgoap.planning.compile.macros import Macro, Macros
from langgoap.planning.compile.task import Task
from langgoap.planning.cpsat import sums
from langgoap.planning.cpsat.cutting_planes import binding_landmarks
from langgoap.planning.cpsat.makespan import Timing, scout
from langgoap.planning.effort import MILLISECOND, Exhausted
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation
from langgoap.planning.heuristics.relaxed_plans import RelaxedPlans
from langgoap.planning.heuristics.sequencing import in_order
from langgoap.scheduling.solving import new_solver, solve

_DETERMINISTIC_SECOND = 1_500 * MILLISECOND
_FIRST_TRY = 0.0004
"""Deterministic seconds for each op. Most tasks need fewer, and are spared the cutting planes."""

# The linear relaxation does the proving, and the task is pruned already.
_SETTINGS = {
    "linearization_level": 2,
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
}


class Selection:
    """The model of one task. A plan takes macro `i` `counts[i]` times, and `chosen[i]` if at all.

    Where times or padding matter, the macros must be the task's own ops, each taken at most once.
    """

    def __init__(self, macros: Macros, findings: Findings, root: Estimate) -> None:
        self.macros, self.task = macros, (task := macros.task)
        self.findings, self.effort = findings, findings.effort
        self.relaxation, self._root = Relaxation(task, self.effort), root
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
        self._settings = self.timing.settings if self.timing else _SETTINGS
        self._second = self.timing.second if self.timing else _DETERMINISTIC_SECOND
        self._penalty = self._column(0) + self._apply_bounds()
        self._objectives = [
            self._column(column) if sign > 0 else sums.negated(self._column(column))
            for column, sign in task.costs.ranking
        ]
        self._latest: cp_model.CpSolver | None = None
        self._plan: Sequence[int] | None = None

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

    def _free_steps(self) -> list[sums.Term]:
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

    def run(self) -> bool:
        """Offer the best plan, or the whole front. False if what was chosen has no order."""
        try:
            while solver := self._best():
                if self._offer() is None:
                    return False
                if not self.findings.front:
                    break
                better = [self.model.new_bool_var("") for _ in self._objectives]
                self.model.add_bool_or(better)
                for flag, terms in zip(better, self._objectives, strict=True):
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
        free = self._free_steps() if self.timing or not self.task.monotone else []
        columns = [*(column for column, _ in self.task.costs.ranking), 0, None]
        for terms, column in zip([*self._objectives, self._penalty, free], columns, strict=True):
            if column is None and not free:
                break
            levels, unit = sums.levels(model, terms)
            is_cost = terms is self._penalty and len(levels) == 1 and self.task.route.ranks_by_cost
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

        If the level is the plan's cost, `cost_unit` is what each one of it costs; otherwise 0.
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
                    self._tighten(model, column)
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

    def _tighten(self, model: cp_model.CpModel, column: int) -> None:
        """Add the landmarks that bound a column best, and start from the best plan so far."""
        task, known = self.task, [ops for _, ops in self._root.landmarks]
        RelaxedPlans(self.findings).improve(task, self._root)
        if not (goal := sorted(set(self.macros.goal).difference(task.start))):
            return
        for landmark in binding_landmarks(task, self.findings, column, known, goal):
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
            runs = self.macros.runs([solver.value(it) for it in self.counts])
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
