"""Try steps that commute in one order only: stubborn sets (Wehrle and Helmert 2014).

Guarantee: every plan with no needless step has a reordering that survives, with the same sums.
"""

from langgoap.planning.space import Space, pack, unpack
from langgoap.planning.task import OTHER

_TRIAL = 12
"""Pruning is given up if it has saved little after this many states."""


class Stubborn:
    """Chooses the ops to try in each state."""

    def __init__(self, space: Space) -> None:
        self.space, task = space, space.task
        self._achievers = list(map(pack, task.achievers))
        self._writers = dict.fromkeys(task.variable, 0)
        for op, sets in enumerate(task.sets):
            for variable in sets:
                self._writers[variable] |= 1 << op
        self._readers = dict.fromkeys(task.variable, 0)
        for variable, consumers in zip(task.variable, space.consumers, strict=True):
            self._readers[variable] |= consumers
        self._dynamic = pack(task.dynamic)
        self._entangled = pack(filter(task.is_entangled, range(len(task.pre) * bool(task.watched))))
        self._clashes: dict[int, int] = {}
        self._states = self._offered = self._kept = 0

    def _clashes_of(self, op: int) -> int:
        """The ops that may end differently, or not run at all, if `op` goes before them."""
        found = self._entangled if self._entangled >> op & 1 else 0
        for variable, atom in self.space.task.sets[op].items():
            writers, readers = self._writers[variable], self._readers[variable]
            if atom != OTHER:
                writers &= ~self._achievers[atom] | self._dynamic
                readers &= ~self.space.consumers[atom]
            found |= writers | readers
        self._clashes[op] = found
        return found

    def ops(self, state: int) -> int:
        """The ops to try in a state that does not meet the goal."""
        space = self.space
        applicable = space.applicable(state)
        if self._states >= _TRIAL and self._kept > 0.8 * self._offered:
            return applicable
        pre, achievers, clashes, missing = space.pre, self._achievers, self._clashes, ~state
        # Every plan holds an achiever of this goal atom. The set then grows until the first of its
        # members in any plan can be moved to the front.
        stubborn = todo = achievers[next(it for it in space.task.goal if missing >> it & 1)]
        work = 2
        while todo and applicable & ~stubborn:
            work += 1
            op = (todo & applicable or todo).bit_length() - 1
            todo ^= 1 << op
            if unmet := pre[op] & missing:
                more = min([achievers[atom] & ~stubborn for atom in unpack(unmet)[:4]], key=_size)
            else:
                more = (clashes.get(op) or self._clashes_of(op)) & ~stubborn
            stubborn |= more
            todo |= more
        space.effort.spend(work * space.weight // 3)
        self._states += 1
        self._offered += applicable.bit_count()
        self._kept += (applicable & stubborn).bit_count()
        return applicable & stubborn


_size = int.bit_count
