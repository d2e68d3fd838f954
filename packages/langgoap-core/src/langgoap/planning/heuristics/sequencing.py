"""Put chosen ops in an order that works. It is greedy and takes linear time, so it may miss one."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from langgoap.planning.compile.task import Task
from langgoap.planning.effort import Effort

_TRUE, _FALSE, _SPARE = range(3)
"""What an op may wait for: that an atom holds, that it does not, or that no other op needs it."""

_Event = tuple[int, int]


def in_order(task: Task, runs: Sequence[Sequence[int]], effort: Effort) -> list[int] | None:
    """A plan from the ops of `runs`. Each run's own order is tried first, and then any."""
    ops = [op for run in runs for op in run]
    effort.spend(8 * len(ops))
    plan = _Sequencer(task, runs).run()
    if plan is None and len(ops) > len(runs):
        return in_order(task, [[op] for op in ops], effort)
    return plan and _needed(task, plan)


def _needed(task: Task, plan: list[int]) -> list[int]:
    """A plan, less each op that is not the last to give something that is needed after it."""
    kept, needs = [], set(task.goal)
    for op in reversed(plan):
        if not needs.isdisjoint(task.add[op]):
            kept.append(op)
            needs.difference_update(task.add[op])
            needs.update(task.pre[op])
    return kept[::-1]


class _Sequencer:
    """Takes the ops that undo nothing first, and never undoes what can't be brought back.

    A run that can't go on waits for one event, and is not looked at again until then.
    """

    def __init__(self, task: Task, runs: Sequence[Sequence[int]]) -> None:
        self.task, self.plan = task, list[int]()
        self.values = {task.variable[atom]: atom for atom in task.start}
        ops = [op for run in runs for op in run]
        self.demand = Counter([*task.goal, *(atom for op in ops for atom in task.pre[op])])
        self.supply = Counter(it for op in ops for it in task.add[op] if it not in task.pre[op])
        # Each of these has a stack for runs whose next op is harmless, and one for the others.
        self.events: tuple[list[_Event | None], ...] = [None], [None]
        self.waiting = [defaultdict[_Event | None, list[list[int]]](list) for _ in self.events]
        needed = Counter(task.variable[atom] for atom in self.demand)
        self.harmful = {
            op
            for op in ops
            if any(needed[var] > (atom in self.demand) for var, atom in task.sets[op].items())
        }
        for run in reversed(runs):
            self.waiting[run[0] in self.harmful][None].append(list(reversed(run)))

    def run(self) -> list[int] | None:
        while (run := self._next()) is not None:
            while (event := self._obstacle(op := run[-1])) is None:
                self._take(run.pop())
                if not run:
                    break
                if (op := run[-1]) in self.harmful:
                    self.events[True].append(None)
                    break
            if run:
                self.waiting[op in self.harmful][event].append(run)
        return self.plan if all(map(self._holds, self.task.goal)) else None

    def _next(self) -> list[int] | None:
        for events, waiting in zip(self.events, self.waiting, strict=True):
            while events:
                if waiting.get(event := events[-1]) and self._is_so(event):
                    return waiting[event].pop()
                events.pop()
        return None

    def _holds(self, atom: int) -> bool:
        return self.values.get(self.task.variable[atom]) == atom

    def _is_so(self, event: _Event | None) -> bool:
        return event is None or self._holds(event[1]) == (event[0] == _TRUE)

    def _obstacle(self, op: int) -> _Event | None:
        task, pre = self.task, self.task.pre[op]
        # Waiting for the need that fewest ops share spares looking again each time a lock is freed.
        if missing := [atom for atom in pre if not self._holds(atom)]:
            return _TRUE, min(reversed(missing), key=self.demand.__getitem__)
        if task.add[op] and all(map(self._holds, task.add[op])):
            return _FALSE, task.add[op][0]
        for var, atom in task.sets[op].items():
            lost = self.values.get(var, atom)
            if lost != atom and not self.supply[lost] and self.demand[lost] > (lost in pre):
                return _SPARE, lost
        return None

    def _take(self, op: int) -> None:
        task, events = self.task, list[_Event]()
        self.plan.append(op)
        for atom in task.pre[op]:
            self.demand[atom] -= 1
            if self.demand[atom] <= 1:
                for stack, waiting in zip(self.events, self.waiting, strict=True):
                    waiting[None] += waiting.pop((_SPARE, atom), ())
                    stack.append(None)
        for var, atom in task.sets[op].items():
            self.supply[atom] -= atom not in task.pre[op]
            events += [(_FALSE, self.values.get(var, atom)), (_TRUE, atom)]
            self.values[var] = atom
        for stack, waiting in zip(self.events, self.waiting, strict=True):
            stack += [it for it in events if waiting.get(it)]
