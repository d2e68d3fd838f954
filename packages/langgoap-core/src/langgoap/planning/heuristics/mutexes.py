"""Pairs of atoms that never hold together (h², Haslum and Geffner 2000)."""

from collections.abc import Iterable

from langgoap.planning.compile.state_space import StateSpace, unpack


class Mutexes:
    """For a task with no dynamic op. Each pass over the ops adds the pairs that it reaches."""

    def __init__(self, space: StateSpace) -> None:
        task = space.task
        self._reached = space.start
        self._partners = partners = [0] * len(task.variable)
        for atom in task.start:
            partners[atom] = space.start
        last = [0] * len(task.pre)  # What held after each op, the last time.
        changed = True
        while changed:
            changed, work = False, len(task.pre)
            for op, pre in enumerate(task.pre):
                before = self.compatible(pre)
                after = before & space.keep[op] | space.add[op]
                if after == last[op] or before & space.pre[op] != space.pre[op]:
                    continue
                last[op] = after
                self._reached |= after
                for atom in task.add[op]:
                    if new := after & ~partners[atom]:
                        changed, work = True, work + 1 + new.bit_count() // 4
                        partners[atom] |= new
                        for other in unpack(new):
                            partners[other] |= 1 << atom
            space.effort.spend(work * space.weight // 4)

    def compatible(self, atoms: Iterable[int]) -> int:
        """The atoms that may hold together with all of these."""
        found = self._reached
        for atom in atoms:
            found &= self._partners[atom]
        return found
