"""Steps as CP-SAT intervals. Importing this loads OR-Tools."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import cast

from ortools.sat.python import cp_model

from langgoap.model.errors import DefinitionError
from langgoap.scheduling.project import Project
from langgoap.scheduling.solving import new_solver, solve

_FINE = 20_000
"""Past a horizon of this many ticks, CP-SAT's own capacity constraints can push starts along one
tick at a time, deaf to every limit. At a billion, that goes on for minutes."""

_MOST_IN_PAIRS = 80
"""The most intervals whose pairs make a model of a practical size."""

_LARGEST_SUM = 1 << 61
"""CP-SAT refuses a model whose variables' ranges, or whose terms, add up to about twice this."""

_LONGEST = 1 << 48
"""The most ticks, which is nine years of microseconds. Longer sums of them stall the solver."""


def check_horizon(horizon: int, terms: int) -> None:
    """Refuse times of which a model can't add up this many."""
    if horizon > _LONGEST or horizon * terms > _LARGEST_SUM:
        raise DefinitionError(
            "The durations are too long to be scheduled so finely. "
            "Shorten them, or round them to whole seconds or minutes."
        )


def share(
    model: cp_model.CpModel,
    intervals: Sequence[cp_model.IntervalVar],
    amounts: Mapping[int, int],
    capacity: int,
    horizon: int,
) -> bool:
    """Keep the intervals at the positions in `amounts`, each of a fixed size, within one capacity.

    False if their times had to be rounded for that, which may rule out the best schedule.
    """
    if sum(amounts.values()) <= capacity:
        return True
    users = [intervals[i] for i in amounts]
    if horizon > _FINE:
        if len(users) <= _MOST_IN_PAIRS:
            _share_by_pairs(model, users, list(amounts.values()), capacity)
            return True
        users = [_widened(model, it, horizon // _FINE + 1) for it in users]
    if sum(sorted(amounts.values())[:2]) > capacity:
        model.add_no_overlap(users)
    else:
        model.add_cumulative(users, list(amounts.values()), capacity)
    return horizon <= _FINE


def _start(interval: cp_model.IntervalVar) -> cp_model.LinearExpr:
    return cast(cp_model.LinearExpr, interval.start_expr())


def _size(interval: cp_model.IntervalVar) -> int:
    return cast(int, interval.size_expr())


def _widened(
    model: cp_model.CpModel, interval: cp_model.IntervalVar, step: int
) -> cp_model.IntervalVar:
    """An interval, counted in steps, that holds one of a fixed size."""
    start, size = model.new_int_var(0, _FINE, ""), _size(interval)
    model.add(_start(interval) == step * start).only_enforce_if(interval.presence_literals())
    present = next(iter(interval.presence_literals()), True)
    return model.new_optional_fixed_size_interval_var(start, -(-size // step), present, "")


def _share_by_pairs(
    model: cp_model.CpModel, users: list[cp_model.IntervalVar], amounts: list[int], capacity: int
) -> None:
    """At each start, what is running fits. Of each pair, one starts first, and may overlap."""
    loads: list[list[cp_model.LinearExpr]] = [[] for _ in users]
    for pair in combinations(range(len(users)), 2):
        ways = [~it for i in pair for it in users[i].presence_literals()]
        for first, second in (pair, pair[::-1]):
            earlier, start = _start(users[first]), _start(users[second])
            ways.append(apart := model.new_bool_var(""))
            model.add(earlier + _size(users[first]) <= start).only_enforce_if(apart)
            if amounts[first] + amounts[second] <= capacity:
                ways.append(during := model.new_bool_var(""))
                # The tie-break keeps equal starts from each counting on the other.
                model.add(earlier + int(first > second) <= start).only_enforce_if(during)
                loads[second].append(amounts[first] * during)
        model.add_bool_or(ways)
    for load, amount in zip(loads, amounts, strict=True):
        model.add(sum(load) <= capacity - amount)


def slowness(intervals: int, on_one_capacity: int) -> float:
    """Seconds for each of CP-SAT's deterministic ones, which undercount the work on intervals."""
    return 1.5 + intervals / 400 + on_one_capacity / 40


def shortest(
    project: Project, known: list[int], work: float, seconds: float | None
) -> tuple[list[int], bool]:
    """Start times that are no worse than `known`, and whether they are proven best."""
    model = cp_model.CpModel()
    horizon, lengths = project.makespan(known) - 1, project.lengths
    check_horizon(horizon, 2 + len(lengths))
    makespan = model.new_int_var(project.lower_bound, horizon, "")
    starts = [
        model.new_int_var(head, horizon - tail, "")
        for head, tail in zip(project.heads, project.tails, strict=True)
    ]
    for at, waits in enumerate(project.waits):
        for i in waits:
            model.add(starts[i] + lengths[i] <= starts[at])
        if project.tails[at] == lengths[at]:
            model.add(starts[at] + lengths[at] <= makespan)
    intervals = [
        model.new_fixed_size_interval_var(start, length, "")
        for start, length in zip(starts, lengths, strict=True)
    ]
    exact = [
        share(model, intervals, amounts, project.capacities.get(name, 1), horizon)
        for name, amounts in project.users.items()
    ]
    model.minimize(makespan)

    solver = new_solver()
    solver.parameters.linearization_level = 0  # An LP bounds a makespan poorly, and is slow.
    if seconds is None:
        crowd = max(map(len, project.users.values()))
        solver.parameters.max_deterministic_time = work / slowness(len(starts), crowd)
    else:
        solver.parameters.max_time_in_seconds = max(seconds, 0)
    status = solve(solver, model)
    proven = all(exact) and status in (cp_model.OPTIMAL, cp_model.INFEASIBLE)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return known, proven
    return project.pack([solver.value(it) for it in starts]), proven
