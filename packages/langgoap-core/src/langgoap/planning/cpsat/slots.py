"""Which ops are alternatives for one piece of work, and whether a plan could need one twice."""

from graphlib import CycleError, TopologicalSorter

from langgoap.planning.compile.task import OTHER, Task


class Slots:
    """Actions' ops in groups of which a plan needs at most one, as the machines for an operation.

    Attributes:
        groups: For each slot, its ops.
        sets: For each slot, what its ops do to the variables.
        needs: For each slot, the atoms that all its ops need.
        sources: For each atom, the slots that add it.
        bookkeeping: The atoms that stand for no fact or data.
        repeats: Whether a plan might gain by running an op twice.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        ops = [op for op, action in enumerate(task.actions) if action]
        once = {} if task.monotone else task.unused
        self.bookkeeping = set(once.values()).union(*task.add[len(ops) :])
        cyclic = set() if task.monotone else _returning(task, ops)
        self.repeats = False
        groups: dict[object, list[int]] = {}
        for op in ops:
            sets = self._real(op)
            lasting = cyclic.isdisjoint(task.variable[atom] for atom in task.add[op])
            groups.setdefault(frozenset(sets.items()) if lasting else op, []).append(op)
            self.repeats |= not lasting and not any(
                (var := task.variable[atom]) not in cyclic and task.sets[op].get(var, atom) != atom
                for atom in task.pre[op]
            )
        self.groups = list(groups.values())
        self.sets = [self._real(group[0]) for group in self.groups]
        self.needs = [
            set(task.pre[first]).intersection(*[task.pre[op] for op in rest])
            for first, *rest in self.groups
        ]
        self.sources: list[list[int]] = [[] for _ in task.variable]
        self._writers: dict[int, list[int]] = {}
        for slot, sets in enumerate(self.sets):
            for var, atom in sets.items():
                self._writers.setdefault(var, []).append(slot)
                if atom != OTHER:
                    self.sources[atom].append(slot)

    def _real(self, op: int) -> dict[int, int]:
        return {var: it for var, it in self.task.sets[op].items() if var not in self.bookkeeping}

    def threats(self, atom: int) -> list[int]:
        """The slots that can make `atom` false. One that needs another value comes too late."""
        variable = self.task.variable
        var = variable[atom]
        return [
            slot
            for slot in self._writers.get(var, ())
            if self.sets[slot][var] != atom
            and not any(variable[it] == var and it != atom for it in self.needs[slot])
        ]

    def sole_source(self, atom: int) -> int | None:
        """The slot that must come before whatever needs `atom`, if there is one."""
        sources = self.sources[atom]
        return sources[0] if len(sources) == 1 and atom not in self.task.start else None

    def required(self) -> set[int]:
        """Slots that every plan fills."""
        found, wanted = set[int](), list(self.task.goal)
        for atom in wanted:
            if (slot := self.sole_source(atom)) is not None and slot not in found:
                found.add(slot)
                wanted += self.needs[slot]
        return found


def _returning(task: Task, ops: list[int]) -> set[int]:
    """The variables that can come back to a value that they have left."""
    moves: dict[int, dict[int | None, set[int | None]]] = {}
    for op in ops:
        needed = {task.variable[atom]: atom for atom in task.pre[op]}
        for var, atom in task.sets[op].items():
            if needed.get(var) != atom:
                moves.setdefault(var, {}).setdefault(atom, set()).add(needed.get(var))
    cyclic = set()
    for var, reached_from in moves.items():
        # A value that needs no other can follow any. Two of them already make a cycle.
        for value in [it for it, origins in reached_from.items() if None in origins][:2]:
            reached_from[value].update(reached_from.keys() - {value})
        try:
            TopologicalSorter(reached_from).prepare()
        except CycleError:
            cyclic.add(var)
    return cyclic
