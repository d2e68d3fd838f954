"""Steps as CP-SAT intervals. Importing this loads OR-Tools."""

from collections.abc import Mapping, Sequence

from ortools.sat.python import cp_model

from langgoap.scheduling.project import Project


def share(
    model: cp_model.CpModel,
    intervals: Sequence[cp_model.IntervalVar],
    amounts: Mapping[int, int],
    capacity: int,
) -> None:
    """Keep the intervals at the positions in `amounts` within one capacity."""
    if sum(amounts.values()) <= capacity:
        return
    users = [intervals[i] for i in amounts]
    if sum(sorted(amounts.values())[:2]) > capacity:
        model.add_no_overlap(users)
    else:
        model.add_cumulative(users, list(amounts.values()), capacity)


def slowness(intervals: int, on_one_capacity: int) -> float:
    """Seconds for each of CP-SAT's deterministic ones, which undercount the work on intervals."""
    return 1.5 + intervals / 400 + on_one_capacity / 40


def shortest(
    project: Project, known: list[int], work: float, seconds: float | None
) -> tuple[list[int], bool]:
    """Start times that are no worse than `known`, and whether they are proven best."""
    model = cp_model.CpModel()
    horizon, lengths = project.makespan(known) - 1, project.lengths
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
    for name, amounts in project.users.items():
        share(model, intervals, amounts, project.capacities.get(name, 1))
    model.minimize(makespan)

    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.catch_sigint_signal = False
    solver.parameters.linearization_level = 0  # An LP bounds a makespan poorly, and is slow.
    if seconds is None:
        crowd = max(map(len, project.users.values()))
        solver.parameters.max_deterministic_time = work / slowness(len(starts), crowd)
    else:
        solver.parameters.max_time_in_seconds = max(seconds, 0)
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return known, status == cp_model.INFEASIBLE
    return project.pack([solver.value(it) for it in starts]), status == cp_model.OPTIMAL
