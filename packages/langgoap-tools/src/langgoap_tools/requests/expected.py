"""Values that subgoals expect of a step which they share."""

from dataclasses import replace
from typing import Any

from langgoap.grounding.templates import Template
from langgoap.model.catalog import Catalog
from langgoap.model.display import as_json
from langgoap.model.errors import InterpretationError
from langgoap.model.goal import GoalSpec
from langgoap.model.subgoal import Subgoal


def with_shared_expectations(goal: GoalSpec, catalog: Catalog) -> GoalSpec:
    """`goal`, in which all that share a step expect of it what any of them does.

    Raises:
        InterpretationError: If two expect different values of one step.
    """
    keys = {key for it in goal.subgoals for key in it.expected}
    if not keys:
        return goal
    sources = [_sources(it, keys, catalog) for it in goal.subgoals]
    wanted: dict[tuple[str, str], Any] = {}
    for subgoal, source in zip(goal.subgoals, sources, strict=True):
        for key, value in subgoal.expected.items():
            if wanted.setdefault((key, source[key]), value) != value:
                raise InterpretationError(
                    f"The request has two values for {key!r}, which comes from one step. A "
                    "request can't stand in for an action's output unless it is in open_inputs."
                )
    subgoals = [
        replace(
            it, expected={key: wanted[key, by] for key, by in source.items() if (key, by) in wanted}
        )
        for it, source in zip(goal.subgoals, sources, strict=True)
    ]
    of_the_run = {key: value for (key, source), value in wanted.items() if not source}
    return replace(goal, subgoals=subgoals, expected={**goal.expected, **of_the_run})


def _sources(subgoal: Subgoal, keys: set[str], catalog: Catalog) -> dict[str, str]:
    """For each key, the subgoal's own values that it depends on, as text; empty if none."""
    template = Template(subgoal, catalog)
    own = {**subgoal.inputs, **subgoal.bind, **subgoal.for_each}
    return {
        key: "".join(as_json({name: own[name]}) for name in sorted(template.of_key(key)))
        for key in keys
    }
