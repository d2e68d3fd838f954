"""The facts and data that can't be had at all, each with the chain of actions that needs it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.errors import did_you_mean
from langgoap.model.values import State, holds
from langgoap.planning.compile.problem import Problem
from langgoap.planning.compile.relevance import Index
from langgoap.planning.compile.task import Task
from langgoap.planning.effort import Effort
from langgoap.planning.heuristics.relaxation import Relaxation
from langgoap.scheduling import over_capacity

_DATA = object()
"""In place of a value: any will do."""

Need = tuple[str, Any]


def listed(names: Sequence[object], most: int = 5, last: str = " and ") -> str:
    """Quoted names, with the middle of a long list left out."""
    words = list(map(repr, names))
    if len(words) > most:
        words[most - 2 : -1] = [f"{len(words) - most + 1:,} more"]
    return last.join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def gaps(problem: Problem, task: Task) -> list[str]:
    """A sentence or two for each of the first few gaps; nothing if the goal has none."""
    effort = Effort()
    effort.limit = math.inf
    depth = Relaxation(task, effort).explore(task.start, task.price)[0]
    index = problem.catalog.derived(Index)

    def lacking(conditions: State, data: Sequence[str]) -> Iterator[Need]:
        needs = [it for it in conditions.items() if not holds(task.state, *it)]
        for key, value in needs + [(key, _DATA) for key in data if key not in task.state]:
            atom = task.data.get(key) if value is _DATA else task.atoms.get(key, {}).get(value)
            if atom is None or depth[atom] == math.inf:
                yield key, value

    # For each need, the action that has it, and the need that this action would serve.
    origin: dict[Need, tuple[ActionSpec, Need] | None] = {
        need: None for part in task.route.parts for need in lacking(part.conditions, part.outputs)
    }
    queue, found = list(origin), []
    for need in queue:
        makers = _makers(problem, index, need)
        usable = list(filter(problem.usable, makers))
        if len(usable) < len(makers) or not makers:
            cause = _barred(problem, makers) if makers else _unmade(task, index, need)
            found.append(f"{_chain(need, origin)}, {cause}")
            if len(found) == 3:
                break
        for action in usable:
            for deeper in lacking(action.preconditions, problem.catalog.dependencies_of(action)):
                if deeper not in origin:
                    origin[deeper] = action, need
                    queue.append(deeper)
    if queue and not found:
        circle = "and each action that gives it waits, in the end, on its own result."
        return [f"{_chain(queue[-1], origin)}, {circle}"]
    return found


def _makers(problem: Problem, index: Index, need: Need) -> list[ActionSpec]:
    key, value = need
    if value is _DATA:
        found = [*problem.catalog.producers.get(key, ()), *index.writers(key)]
    else:
        found = list(index.giving(key, value))
    return sorted(found, key=lambda action: action.name)


def _words(need: Need, data: str) -> str:
    key, value = need
    return f"the {data} {key!r}" if value is _DATA else f"{key} = {value!r}"


def _chain(need: Need, origin: dict[Need, tuple[ActionSpec, Need] | None]) -> str:
    links = []
    while source := origin[need]:
        links.append(f"from {source[0].name!r}, which needs {_words(need, 'input')}")
        need = source[1]
    links.reverse()
    if len(links) > 5:
        links[2:-2] = [f"and so on through {len(links) - 4:,} more"]
    return " ".join([f"The goal needs {_words(need, 'output')}", *links])


def _barred(problem: Problem, makers: list[ActionSpec]) -> str:
    clauses = []
    if names := [it.name for it in makers if it.name in problem.blacklisted]:
        verb = "is" if len(names) == 1 else "are"
        clauses.append(f"{listed(names)}, which would give it, {verb} blacklisted")
    for action in makers:
        if len(clauses) < 3 and (clause := over_capacity(action, problem.route.capacities)):
            clauses.append(f"{action.name!r}, which would give it, {clause}")
    return f"but {'; and '.join(clauses)}."


def _unmade(task: Task, index: Index, need: Need) -> str:
    key, value = need
    if key in task.state:
        return "but the state has another value for it, and no action sets this one."
    if values := sorted({repr(it): it for it in index.setters(key)}.items()):
        others = listed([value for _, value in values])
        return f"but it is not in the state, and the actions set it only to {others}."
    known = {*index.changeable, *task.catalog.producers, *map(str, task.state)}
    verb = "writes" if value is _DATA else "sets"
    return f"but it is not in the state, and no action {verb} it.{did_you_mean(key, known)}"
