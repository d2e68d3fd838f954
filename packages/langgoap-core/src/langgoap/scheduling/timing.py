"""The shortest schedule of given steps."""

from collections.abc import Mapping, Sequence

from langgoap.model.action import ActionSpec
from langgoap.scheduling.project import Project, Schedule

WORK_LIMIT = 6.0
"""About as many seconds, but counted in work, so that load can't change a schedule."""


def schedule(
    steps: Sequence[ActionSpec],
    dependencies: Sequence[Sequence[int]],
    capacities: Mapping[str, int],
    *,
    seconds: float | None = None,
) -> Schedule:
    """The schedule with the least makespan. A step with no duration takes no time.

    Args:
        steps: A plan.
        dependencies: For each step, the earlier steps that it waits for.
        capacities: How much there is of each name in `uses`; 1 if not given.
        seconds: A clock for the search, in place of the work limit. With 0 there is no search.
    """
    project = Project(steps, dependencies, capacities)
    starts = project.quick_starts()
    optimal = project.makespan(starts) == project.lower_bound
    if not optimal and seconds != 0:
        from langgoap.scheduling.intervals import shortest

        starts, optimal = shortest(project, starts, WORK_LIMIT, seconds)
    return project.schedule(starts, optimal)
