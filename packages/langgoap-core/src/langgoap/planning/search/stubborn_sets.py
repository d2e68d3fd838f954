"""Try steps that commute in one order only: stubborn sets (Wehrle and Helmert 2014).

Guarantee: every plan with no needless step has a reordering that survives, with the same sums.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from operator import and_

from langgoap.planning.compile.state_space import StateSpace, pack
from langgoap.planning.compile.task import OTHER

_SEEDS = 8
"""How many sets are tried for a state. The one with the fewest ops that can run is used."""

_TRIAL = 6
"""After this many states, pruning is judged by what it saved."""

_REST = 10
"""Pruning that did not pay waits for this many times the work that it took."""


class StubbornSets:
    """Chooses the ops to try in each state."""

    def __init__(self, space: StateSpace) -> None:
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
        self._shared: dict[int, int] = {}
        self._trial = self._gain = self._work = self._rest = self._resume_at = 0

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

    def _seeds(self, state: int, applicable: int) -> Iterator[int]:
        """Sets of ops of which every plan holds one: the achievers of an atom that it must add."""
        space, missing, last = self.space, ~state, 0
        todo = seen = space.goal & missing
        while todo:
            todo ^= 1 << (atom := todo.bit_length() - 1)
            if (achievers := self._achievers[atom]) & applicable:
                last = -1
                yield achievers
                continue
            if (shared := self._shared.get(atom)) is None:
                needs = [space.pre[op] for op in space.task.achievers[atom]]
                shared = self._shared[atom] = reduce(and_, needs or [0])
            last = last if last < 0 else atom
            todo |= shared & missing & ~seen
            seen |= todo
        if last >= 0:
            yield self._achievers[last]

    def _grow(self, stubborn: int, state: int, applicable: int, most: int) -> int:
        """Add ops until the first member in any plan can be moved to its front. Returns those that
        can run now; or all that can, if they come to `most`."""
        pre, achievers, clashes = self.space.pre, self._achievers, self._clashes
        todo, missing, work = stubborn, ~state, 1
        while todo and (stubborn & applicable).bit_count() < most:
            work += 1
            op = (todo & applicable or todo).bit_length() - 1
            todo ^= 1 << op
            if unmet := pre[op] & missing:
                more = -1
                while unmet and more:
                    unmet ^= 1 << (atom := unmet.bit_length() - 1)
                    if not (other := achievers[atom] & ~stubborn) & applicable or more < 0:
                        more = other
            else:
                more = (clashes.get(op) or self._clashes_of(op)) & ~stubborn
            stubborn |= more
            todo |= more
        self.space.effort.spend(work * self.space.weight // 3)
        return applicable if todo else stubborn & applicable

    def fewest(self, state: int, applicable: int) -> int:
        """Those of the `applicable` ops to try in a state that does not meet the goal."""
        kept = applicable
        for seed in islice(self._seeds(state, applicable), _SEEDS):
            kept = min(
                kept, self._grow(seed, state, applicable, kept.bit_count()), key=int.bit_count
            )
            if kept.bit_count() <= 1:
                break
        return kept

    def ops(self, state: int) -> int:
        """The ops to try, for a search whose states are so cheap that pruning may not pay."""
        applicable, effort = self.space.applicable(state), self.space.effort
        if (before := effort.used) < self._resume_at:
            return applicable
        kept = self.fewest(state, applicable)
        # Each state votes on whether pruning pays. If it does not, it rests for longer each time.
        self._gain += 2 * applicable.bit_count() - 5 * max(kept.bit_count() - 1, 0) - 2
        self._trial, self._work = self._trial + 1, self._work + effort.used - before
        if self._trial == _TRIAL:
            self._rest = 0 if self._gain >= 0 else 2 * self._rest + _REST * self._work
            self._resume_at = effort.used + self._rest
            self._trial = self._gain = self._work = 0
        return kept
