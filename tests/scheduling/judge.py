"""Slow and plain answers to check the scheduler against. They share no code with it."""

from datetime import timedelta
from itertools import permutations

from langgoap import ActionSpec


def step(name, needs="", gives="", seconds=None, **options):
    """An action whose facts are space-separated flags."""
    needs, gives = (dict.fromkeys(it.split(), True) for it in (needs, gives))
    duration = None if seconds is None else timedelta(seconds=seconds)
    return ActionSpec(name, needs, gives, duration=duration, **options)


def length(action):
    return int(action.duration.total_seconds()) if action.duration else 0


def conflict(a, b):
    def written(it):
        return {*it.fact_keys_set, *it.outputs}

    def touched(it):
        return {*written(it), *it.preconditions, *it.inputs, *it.optional_inputs}

    opaque = any(map(callable, (a.effects, a.cost, b.effects, b.cost)))
    return a is b or opaque or bool(written(a) & touched(b) or written(b) & touched(a))


def conflicts(steps):
    return [[i for i in range(j) if conflict(steps[i], steps[j])] for j in range(len(steps))]


def orders(waits):
    """Every order that the dependencies allow."""
    for order in permutations(range(len(waits))):
        if all(order.index(i) < order.index(j) for j in order for i in waits[j]):
            yield order


def fits(steps, starts, capacities):
    for now in starts.values():
        running = [steps[i] for i, at in starts.items() if at <= now < at + length(steps[i])]
        for name in {name for it in running for name in it.uses}:
            if sum(it.uses.get(name, 0) for it in running) > capacities.get(name, 1):
                return False
    return True


def least_makespan(steps, capacities):
    """Try every order, and put each step in the first place where it fits."""
    waits, found = conflicts(steps), []
    for order in orders(waits):
        starts = {}
        for j in order:
            starts[j] = max([starts[i] + length(steps[i]) for i in waits[j]], default=0)
            while not fits(steps, starts, capacities):
                starts[j] += 1
        found.append(max([at + length(steps[i]) for i, at in starts.items()], default=0))
    return min(found)


def check_schedule(steps, entries, capacities):
    assert [it.action_name for it in entries] == [it.name for it in steps]
    for action, entry, waits in zip(steps, entries, conflicts(steps), strict=True):
        assert entry.end - entry.start == entry.duration == (action.duration or timedelta())
        assert entry.start >= max([entries[i].end for i in waits], default=timedelta())
    assert fits(steps, dict(enumerate(it.start.total_seconds() for it in entries)), capacities)
