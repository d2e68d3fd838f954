"""Take out of a plan the steps that its goal does not need."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import chain

from langgoap.model.action import ActionSpec
from langgoap.model.values import holds, unmet
from langgoap.planning.effort import Effort
from langgoap.strategies.search_node import SearchNode

Steps = Sequence[ActionSpec]


def trimmed(
    origin: SearchNode, steps: Steps, effort: Effort, price: Callable[[Steps], float] | None = None
) -> Steps:
    """`steps`, less each one that can go together with the steps that then can't run.

    Later steps go first. Bounds are not looked at, and a soft goal that is met stays met. With
    `price`, a cut is made only if it does not raise that.
    """
    doubtful: Sequence[int]
    steps, doubtful = (steps, range(len(steps))) if price else _sifted(origin, steps)
    if not doubtful:
        return steps
    end, _ = _followed(origin, steps, effort)
    met = [it.conditions for it in origin.route.soft_goals if not unmet(end.state, it.conditions)]
    pending = list(doubtful)
    while pending:
        cut = pending.pop()
        end, kept = _followed(origin, [*steps[:cut], *steps[cut + 1 :]], effort)
        works = end.arrived and not any(unmet(end.state, it) for it in met)
        if works and (price is None or price(kept) <= price(steps)):
            steps, doubtful = (kept, range(len(kept))) if price else _sifted(origin, kept)
            pending = list(doubtful)
    return steps


def _followed(origin: SearchNode, steps: Steps, effort: Effort) -> tuple[SearchNode, Steps]:
    effort.spend(10 + 4 * len(steps))
    here, taken = origin.copy(), []
    for action in steps:
        if here.can_take(action):
            here.take(action)
            taken.append(action)
    return here, taken


def _sifted(origin: SearchNode, steps: Steps) -> tuple[Steps, Sequence[int]]:
    """The steps that give something needed, and the places of those not proven indispensable.

    This takes linear time, and settles most plans. A fact is a pair here, and data is its key.
    """
    if any(callable(it.effects) for it in steps):
        return steps, range(len(steps))
    catalog, route, start = origin.catalog, origin.route, origin.query.start
    gives: list[set[Hashable]] = [
        {*(effects := it.effects_in(start)).items(), *effects, *catalog.outputs_of(it)}
        for it in steps
    ]
    givers = Counter(chain.from_iterable(gives))
    scarce = {need for need, count in givers.items() if count == 1}.difference(start)
    scarce -= {it for it in scarce if type(it) is tuple and it[0] in start and holds(start, *it)}
    *earlier, last = [{*it.conditions.items(), *it.outputs} for it in route.parts]
    always = set[Hashable]().union(*earlier)
    vital = always | last
    wanted = vital.union(*(it.conditions.items() for it in route.soft_goals))
    kept, proven = [], []
    for action, given in zip(reversed(steps), reversed(gives), strict=True):
        if wanted.isdisjoint(given):
            continue
        needs: set[Hashable] = set(action.preconditions.items())
        if action.inputs:
            needs.update(catalog.dependencies_of(action))
        wanted -= given - always
        wanted |= needs
        if sure := not scarce.isdisjoint(given & vital):
            vital |= needs
        kept.append(action)
        proven.append(sure)
    return kept[::-1], [place for place, sure in enumerate(reversed(proven)) if not sure]
