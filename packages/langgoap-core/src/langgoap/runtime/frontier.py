"""Which steps of a plan may start."""

from bisect import insort
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from langgoap.model.action import ActionSpec
from langgoap.model.plan import Plan


class Frontier:
    """The steps whose dependencies are done. Each step costs the same however long the plan."""

    def __init__(self, plan: Plan, cursor: int, ahead: Iterable[int]) -> None:
        self._plan = plan
        self.cursor = cursor
        self.ahead = set(ahead)
        self._waiting: dict[int, int] = {}
        self._followers: dict[int, list[int]] = {}
        for step in self.remaining():
            waits = [it for it in plan.dependencies[step] if not self._is_done(it)]
            self._waiting[step] = len(waits)
            for earlier in waits:
                self._followers.setdefault(earlier, []).append(step)
        self._ready = [step for step, count in self._waiting.items() if not count]
        # A schedule is only kept if each shared thing is handed out in the order that it gives.
        self._queues: dict[str, list[int]] = {}
        if schedule := plan.schedule:
            for step in sorted(self._waiting, key=lambda it: (schedule[it].start, it)):
                for name in plan.actions[step].uses:
                    self._queues.setdefault(name, []).append(step)

    def _is_done(self, step: int) -> bool:
        return step < self.cursor or step in self.ahead

    def remaining(self) -> list[int]:
        return [it for it in range(self.cursor, len(self._plan.actions)) if it not in self.ahead]

    @property
    def finished(self) -> bool:
        return not self._ready

    def finish(self, step: int) -> None:
        self._ready.remove(step)
        for follower in self._followers.pop(step, ()):
            self._waiting[follower] -= 1
            if not self._waiting[follower]:
                insort(self._ready, follower)
        for name in self._plan.actions[step].uses if self._queues else ():
            self._queues[name].remove(step)
        self.ahead.add(step)
        while self.cursor in self.ahead:
            self.ahead.remove(self.cursor)
            self.cursor += 1

    def startable(
        self,
        running: Collection[int],
        overlaps: Callable[[ActionSpec], bool],
        capacities: Mapping[str, int],
        limit: float,
    ) -> list[int]:
        """The steps to start beside `running`: in plan order, and `limit` at most in all."""
        actions, first = self._plan.actions, self._ready[:1]
        if not running and (not first or limit == 1 or not overlaps(actions[first[0]])):
            return first
        if len(self._ready) == 1 or not all(overlaps(actions[step]) for step in running):
            return [] if running else first
        active = dict.fromkeys(running)
        held: Counter[str] = Counter()
        for step in active:
            held.update(actions[step].uses)
        for step in self._candidates(active):
            if len(active) >= limit:
                break
            uses = actions[step].uses
            fits = all(held[name] + need <= capacities.get(name, 1) for name, need in uses.items())
            if fits and overlaps(actions[step]):
                active[step] = None
                held.update(uses)
        # With nothing running, plan order is always a way forward.
        return sorted(step for step in active if step not in running) or ([] if running else first)

    def _candidates(self, active: Collection[int]) -> Iterator[int]:
        schedule = self._plan.schedule
        ready = sorted(self._ready, key=lambda it: schedule[it].start) if schedule else self._ready
        for step in ready:
            queues = (self._queues.get(name, [step]) for name in self._plan.actions[step].uses)
            if step not in active and all(
                step == next(it for it in queue if it not in active) for queue in queues
            ):
                yield step
