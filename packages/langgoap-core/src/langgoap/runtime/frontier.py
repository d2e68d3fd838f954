"""Which steps of a plan may start, and which of its subgoals are due."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

from langgoap.model.action import ActionSpec
from langgoap.model.plan import Plan, PlannedSubgoal


class Frontier:
    """The steps whose dependencies are done. Each step costs the same however long the plan.

    Attributes:
        remaining: The positions of the steps that are not done, in order.
        finished_since: How many steps have been done since this was built.
    """

    def __init__(self, plan: Plan, done: Collection[int]) -> None:
        self._plan, size = plan, len(plan.actions)
        self.remaining = dict.fromkeys(it for it in range(size) if it not in done)
        self.finished_since = 0
        # A subgoal waits as a step does, at a position past the steps'.
        waits = {it: plan.dependencies[it] for it in self.remaining}
        waits |= {size + place: it.after for place, it in enumerate(plan.subgoals)}
        self._waiting: dict[int, int] = {}
        self._followers: dict[int, list[int]] = {}
        self._ready: list[int] = []
        self._due: list[int] = []
        for position, earlier in waits.items():
            self._waiting[position] = 1
            for before in earlier:
                if before not in done:
                    self._waiting[position] += 1
                    self._followers.setdefault(before, []).append(position)
            self._release(position)
        # A schedule is only kept if each shared thing is handed out in the order that it gives.
        self._queues: dict[str, list[int]] = {}
        if schedule := plan.schedule:
            for step in sorted(self.remaining, key=lambda it: (schedule[it].start, it)):
                for name in plan.actions[step].uses:
                    self._queues.setdefault(name, []).append(step)

    def _release(self, position: int) -> None:
        self._waiting[position] -= 1
        if not self._waiting[position]:
            insort(self._ready if position < len(self._plan.actions) else self._due, position)

    @property
    def has_ready(self) -> bool:
        return bool(self._ready)

    def take_due(self) -> list[PlannedSubgoal]:
        """The subgoals whose steps are all done, each given once."""
        due, self._due = self._due, []
        return [self._plan.subgoals[it - len(self._plan.actions)] for it in due]

    def set_aside(self, step: int) -> None:
        """The step will not start in this plan, and so neither will those that wait for it."""
        place = bisect_left(self._ready, step)
        if self._ready[place : place + 1] == [step]:
            del self._ready[place]
            for name in self._plan.actions[step].uses if self._queues else ():
                self._queues[name].remove(step)

    def finish(self, step: int) -> None:
        self.set_aside(step)
        del self.remaining[step]
        self.finished_since += 1
        for follower in self._followers.pop(step, ()):
            self._release(follower)

    def startable(
        self,
        running: Collection[int],
        resting: Collection[int],
        overlaps: Callable[[ActionSpec], bool],
        capacities: Mapping[str, int],
        limit: float,
    ) -> list[int]:
        """The steps to start beside `running`: in plan order, and `limit` at most in all.

        One that is `resting` between two attempts keeps its turn, unless it is a subgoal's.
        """
        actions, steps = self._plan.actions, self._plan.steps
        ready = (it for it in self._ready if it not in resting or not steps[it].subgoal)
        head = next(ready, None)
        first = [] if running or head is None or head in resting else [head]
        if head is None or limit == 1 or len(self._ready) == 1:
            return first
        if not all(overlaps(actions[step]) for step in running or [head]):
            return first
        active = dict.fromkeys(running)
        held: Counter[str] = Counter()
        for step in active:
            if actions[step].uses:
                held.update(actions[step].uses)
        for step in self._candidates(active):
            if len(active) >= limit:
                break
            uses = actions[step].uses
            fits = all(held[name] + need <= capacities.get(name, 1) for name, need in uses.items())
            if fits and step not in resting and overlaps(actions[step]):
                active[step] = None
                for name, need in uses.items():
                    held[name] += need
        # With nothing running, plan order is always a way forward.
        return sorted(step for step in active if step not in running) or first

    def _candidates(self, active: Collection[int]) -> Iterator[int]:
        if not self._queues:
            yield from (step for step in self._ready if step not in active)
            return
        for step in sorted(self._ready, key=lambda it: self._plan.schedule[it].start):
            queues = (self._queues[name] for name in self._plan.actions[step].uses)
            if step not in active and all(
                step == next(it for it in queue if it not in active) for queue in queues
            ):
                yield step
