"""The ways through one part of a task, if its needs of shared variables are always met.

Guarantee: the ops that any plan takes from the part are those of one path, and some loops.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langgoap.planning.compile.parts import Split
from langgoap.planning.compile.state_space import unpack
from langgoap.planning.compile.task import OTHER, Task
from langgoap.planning.effort import Effort


class Shape(NamedTuple):
    """A part as bit masks, with its atoms numbered afresh, so that like parts are equal.

    The start value of a shared variable has a bit too. It is off from when the part changes that
    value until the part next needs it or brings it back.

    Attributes:
        ops: For each op, the bits it needs, clears and sets, and whether it gives shared atoms.
        links: For each op, what it needs of shared variables and does to them, as in the task.
        marks: The bit of each such start value, and its atom.
    """

    start: int
    goal: int
    ops: tuple[tuple[int, int, int, bool], ...]
    links: tuple[tuple[int, ...], ...]
    marks: tuple[tuple[int, int], ...]


class LocalPlan(NamedTuple):
    """Ops by their place in the part. `changed` has the shared start atoms that it leaves false."""

    ops: tuple[int, ...]
    changed: tuple[int, ...] = ()


def shape_of(task: Task, split: Split, part: Sequence[int], start: Mapping[int, int]) -> Shape:
    """`start` has each variable's first atom."""
    variable, shared = task.variable, split.shared
    bits: dict[int, int] = {}
    bits_of: dict[int, int] = {}
    for op in part:
        atoms = [it for it in split.pre[op] if variable[it] not in shared]
        for var, atom in task.sets[op].items():
            if var in start:
                atoms.append(start[var])
            if atom != OTHER and var not in shared:
                atoms.append(atom)
        for atom in atoms:
            if atom not in bits:
                bits[atom] = bit = 1 << len(bits)
                bits_of[variable[atom]] = bits_of.get(variable[atom], 0) | bit
    ops, links = [], []
    for op in part:
        needs = clear = add = 0
        link: list[int] = []
        for atom in split.pre[op]:
            if (var := variable[atom]) not in shared:
                needs |= bits[atom]
            else:
                link.append(atom)
                add |= 0 if var in task.sets[op] else bits.get(atom, 0)
        gives = False
        for var, atom in task.sets[op].items():
            clear, add = clear | bits_of.get(var, 0), add | bits.get(atom, 0)
            if var in shared:
                link += (~var, atom)
                gives |= atom != OTHER
        ops.append((needs, clear, add, gives))
        links.append(tuple(link))
    first, goal, marks = 0, 0, []
    for atom, bit in bits.items():
        first |= bit if start.get(variable[atom]) == atom else 0
        if variable[atom] in shared:
            marks.append((bit, atom))
        elif atom in split.goal:
            goal |= bit
    return Shape(first, goal, tuple(ops), tuple(links), tuple(marks))


def local_plans(
    shape: Shape, most: int, effort: Effort
) -> tuple[list[LocalPlan], list[LocalPlan]] | None:
    """The paths to the part's goal, and its loops; `None` if there are over `most` paths.

    A path that reaches a state with all the ops of an earlier one ends there. The rest is a loop.
    """
    count = len(shape.ops)
    # A multiset of ops is a mask, with one more row of bits for each time that an op is repeated.
    queue: list[tuple[int, int, tuple[int, ...]]] = [(shape.start, 0, ())]
    reached, loops = {shape.start: [0]}, dict[tuple[int, ...], None]()
    for state, taken, path in queue:
        for op, (needs, clear, add, gives) in enumerate(shape.ops):
            after = state & ~clear | add
            if state & needs != needs or not (gives or after & ~state):
                continue
            more, rivals = taken | 1 << op + count * path.count(op), reached.setdefault(after, [])
            effort.spend(1 + len(rivals) // 10)
            if (fewer := next((it for it in rivals if not it & ~more), None)) is None:
                rivals.append(more)
                queue.append((after, more, (*path, op)))
            elif fewer != more:
                loops[tuple(sorted(it % count for it in unpack(more ^ fewer)))] = None
        if len(queue) > most:
            return None
    paths = [
        LocalPlan(path, tuple(atom for bit, atom in shape.marks if not state & bit))
        for state, _, path in queue
        if state & shape.goal == shape.goal
    ]
    return paths, list(map(LocalPlan, loops))
