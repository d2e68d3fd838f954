"""Landmarks from which no op can be left out (Haslum, Slaney and Thiébaux 2012)."""

from collections.abc import Iterable, Sequence

from langgoap.planning.compile.task import Task


class MinimalLandmarks:
    """Finds landmarks of one task, each in about one pass over it."""

    def __init__(self, task: Task) -> None:
        self.task, start = task, set(task.start)
        self._reached = [atom in start for atom in range(len(task.variable))]
        # An op also waits for its turn, which counts as one more need.
        self._unmet = [1 + len(set(pre) - start) for pre in task.pre]

    def find(
        self, target: int, order: Iterable[int], weights: Sequence[float], limit: float
    ) -> list[int] | None:
        """Ops without which `target` can't be reached, or `None` if they weigh `limit` or more.

        Each op in `order` is allowed, unless that would reach the target. Those are the landmark.
        """
        add, consumers = self.task.add, self.task.consumers
        reached, unmet = self._reached.copy(), self._unmet.copy()
        fatal, landmark = {target}, []
        for op in order:
            unmet[op] = left = unmet[op] - 1
            if left:
                continue
            gained = []
            for atom in add[op]:
                if not reached[atom]:
                    reached[atom] = True
                    gained.append(atom)
            alone, followed = len(gained) == 1, 0
            for atom in gained:
                if atom in fatal:
                    break
                followed += 1
                for consumer in consumers[atom]:
                    unmet[consumer] -= 1
                    if not unmet[consumer]:
                        for other in add[consumer]:
                            if not reached[other]:
                                reached[other] = True
                                gained.append(other)
            else:
                continue
            if (limit := limit - weights[op]) <= 0:
                return None
            for atom in gained[:followed]:
                for consumer in consumers[atom]:
                    unmet[consumer] += 1
            for atom in gained:
                reached[atom] = False
            if alone:
                fatal.add(gained[0])
            unmet[op] += 1
            landmark.append(op)
        return landmark
