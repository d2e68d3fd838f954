"""The states of a task, each packed into one integer, and the steps between them.

Bit `atom` is set if that atom holds. Above the atoms, each watched key has a field that numbers
its value. Sets of ops are integers too.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from langgoap.model.values import State
from langgoap.planning.compile.callables import UNCHANGED, View, evaluate
from langgoap.planning.compile.task import OTHER, Task
from langgoap.planning.effort import MILLISECOND, Effort

_FIELD = 32
_CHUNK = 16


def pack(members: Iterable[int]) -> int:
    packed = 0
    for member in members:
        packed |= 1 << member
    return packed


def unpack(packed: int) -> list[int]:
    members = []
    while packed:
        members.append(top := packed.bit_length() - 1)
        packed ^= 1 << top
    members.reverse()
    return members


class StateSpace:
    """Successors for any search.

    Attributes:
        start: The first state.
        goal: A state meets the goal if `state & goal == goal`.
        pre: For each op, the bits that it needs.
        keep: For each op that is not dynamic, the bits that it leaves alone.
        add: And those that it sets.
        weight: The work of storing one state.
    """

    def __init__(self, task: Task, effort: Effort) -> None:
        self.task, self.effort = task, effort
        width = len(task.variable)
        self.weight = 3 + (width + _FIELD * len(task.watched)) // 400
        effort.spend(len(task.pre) * (self.weight + width // 200))
        self.bits_of = dict.fromkeys(task.variable, 0)
        for atom, variable in enumerate(task.variable):
            self.bits_of[variable] |= 1 << atom
        self._shifts = {key: width + _FIELD * i for i, key in enumerate(task.watched)}
        self._values: list[Any] = [UNCHANGED]
        self._numbers: dict[tuple[type, Any], int] = {}
        self._atoms = (1 << width) - 1
        self._all_ops = (1 << len(task.pre)) - 1

        self.start, self.goal = pack(task.start), pack(task.goal)
        self.pre = list(map(pack, task.pre))
        self.keep, self.add = [], []
        for op, sets in enumerate(task.sets):
            static = task.watched and op < len(task.effects) and op not in task.dynamic
            keep, add = self._change(sets, task.effects[op] if static else {})
            self.keep.append(keep)
            self.add.append(add)
        self.consumers = list(map(pack, task.consumers))
        self._blocked: list[tuple[int, dict[int, int]]] = [
            (shift, {}) for shift in range(0, width, _CHUNK)
        ]

    def _change(self, sets: dict[int, int], effects: State) -> tuple[int, int]:
        clear = add = 0
        for variable, atom in sets.items():
            clear |= self.bits_of[variable]
            if atom != OTHER:
                add |= 1 << atom
        for key, value in effects.items():
            if key in self._shifts:
                number = self._numbers.setdefault((type(value), value), len(self._values))
                if number == len(self._values):
                    self._values.append(value)
                clear |= (1 << _FIELD) - 1 << self._shifts[key]
                add |= number << self._shifts[key]
        return ~clear, add

    def atoms(self, state: int) -> list[int]:
        return unpack(state & self._atoms)

    def applicable(self, state: int) -> int:
        """The ops whose needs hold. Those that each chunk of a state blocks are looked up."""
        missing, blocked = ~state & self._atoms, 0
        for shift, known in self._blocked:
            if (ops := known.get(chunk := missing >> shift & (1 << _CHUNK) - 1)) is None:
                ops = 0
                for atom in unpack(chunk):
                    ops |= self.consumers[shift + atom]
                known[chunk] = ops
                self.effort.spend(3 + len(self.pre) // 400)
            blocked |= ops
        return self._all_ops ^ blocked

    def apply(self, state: int, op: int) -> tuple[int, Sequence[int] | None]:
        """The state after `op`; and if that is dynamic, what it adds to each column of costs."""
        task = self.task
        if op not in task.dynamic or (action := task.actions[op]) is None:
            return state & self.keep[op] | self.add[op], None
        self.effort.spend(20 + len(self._shifts))
        field = (1 << _FIELD) - 1
        watched = {key: self._values[state >> shift & field] for key, shift in self._shifts.items()}
        cost, effects = evaluate(action, View(task.state, task.changeable, watched))
        sets = task.sets_of(action, effects)
        if op in task.unused:
            sets[task.unused[op]] = OTHER
        keep, add = self._change(sets, effects)
        return state & keep | add, task.costs.row(action, cost)

    def step(self, state: int, op: int) -> tuple[int, int]:
        """The state after `op`, and its price."""
        after, row = self.apply(state, op)
        return after, self.task.price[op] if row is None else self.task.costs.price(row)

    def gains(self, before: int, after: int) -> bool:
        """Whether a step made an atom true or changed a watched key. No plan needs another kind."""
        return bool(after & ~before) or before ^ after > self._atoms

    def without_detours(self, ops: list[int]) -> list[int]:
        """A plan, less each step that can go together with the steps that then can't run.

        That takes time in the square of the length, so a very long plan is only partly checked.
        """
        with self.effort.at_most(300 * MILLISECOND):
            length = 0
            while len(ops) != length:
                length, position, state = len(ops), 0, self.start
                while position < len(ops):
                    self.effort.spend(1 + (len(ops) - position) * self.weight // 12)
                    rest, after = [], state
                    for op in ops[position + 1 :]:
                        if after & self.pre[op] == self.pre[op]:
                            rest.append(op)
                            after = self.apply(after, op)[0]
                    if after & self.goal == self.goal:
                        ops = ops[:position] + rest
                    else:
                        position, state = position + 1, self.apply(state, ops[position])[0]
        return ops
