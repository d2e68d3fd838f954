"""Split a task into small parts that meet only in a few shared variables, such as a lock.

Any split gives a sound relaxation. The rules here only aim for one part for each job.
"""

from collections.abc import Sequence
from typing import NamedTuple

from langgoap.planning.compile.task import Task

_FAN_IN = 3
"""An op that every plan holds, and that waits for this many results, is taken to collect jobs."""

_ONE_JOB = 12
"""Up to this many ops, goals that share a variable count as one job."""

_LARGEST = 32
"""The most ops in a part. A larger one has too many local plans to list."""


class Split(NamedTuple):
    """A task in parts.

    Attributes:
        parts: The ops of each. Every part has a goal; the other ops are in no part.
        shared: The variables that join parts.
        pre: For each op, its needs, less those that became goals.
        goal: Atoms that hold at the end of any plan that stops at its goal.
    """

    parts: list[list[int]]
    shared: set[int]
    pre: Sequence[Sequence[int]]
    goal: set[int]


def split(task: Task) -> Split:
    """The parts; or none, unless there are several and they hold most of the ops."""
    goal, pre = _implied_goal(task)
    variable = task.variable
    users: dict[int, list[int]] = {}
    for op, sets in enumerate(task.sets):
        for var in {*sets, *[variable[atom] for atom in pre[op]]}:
            users.setdefault(var, []).append(op)
    goal_variables = {variable[atom] for atom in goal}
    # A part is named by one of its ops. The variables that few ops use get to join them first.
    name_of = list(range(len(pre)))
    members = {op: [op] for op in name_of}
    with_goal, shared = set[int](), set[int]()
    for var in sorted(users, key=lambda it: len(users[it])):
        names = {name_of[op] for op in users[var]}
        size, jobs = sum([len(members[it]) for it in names]), len(names & with_goal)
        if len(names) > 1 and size > (_ONE_JOB if jobs > 1 else _LARGEST):
            shared.add(var)
            continue
        name = names.pop()
        for other in names:
            for op in members[other]:
                name_of[op] = name
            members[name] += members.pop(other)
        if jobs or var in goal_variables:
            with_goal.add(name)
    parts = sorted(sorted(ops) for name, ops in members.items() if name in with_goal)
    if len(parts) < 2 or 2 * sum(map(len, parts)) < len(pre):
        return Split([], shared, task.pre, goal)
    return Split(parts, shared, pre, goal)


def _implied_goal(task: Task) -> tuple[set[int], list[list[int]]]:
    """The goal with the fact landmarks that stay true; and the needs, less those of collectors."""
    lasting, achievers, start = task.lasting, task.achievers, set(task.start)
    goal, pre = set(task.goal), list(task.pre)
    if len(goal) == 1 and goal.isdisjoint(start) and len(last := achievers[task.goal[0]]) == 1:
        goal.update(it for it in pre[last[0]] if task.variable[it] not in task.sets[last[0]])
        if len(goal) > _FAN_IN:
            pre[last[0]] = [it for it in pre[last[0]] if it not in goal]
    landmarks, seen = list(task.goal), start | set(task.goal)
    for atom in landmarks:
        if atom in start or not achievers[atom]:
            continue
        first, *others = achievers[atom]
        common = set(task.pre[first]).intersection(*[task.pre[op] for op in others])
        landmarks += common - seen
        seen |= common
        goal |= (kept := common & lasting)
        if len(kept) >= _FAN_IN and not others and lasting.issuperset(pre[first]):
            pre[first] = []
    return goal, pre
