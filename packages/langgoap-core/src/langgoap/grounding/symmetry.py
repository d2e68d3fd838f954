"""Symmetry reduction: of a list's items that are alike, one is planned for all.

Such items write only their own keys. So whatever the shared steps do, each item can go the way that
is cheapest for one, and some best plan treats them all the same. That holds for the least cost, but
not under a cap that binds, where some items may have to go a thriftier way.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from langgoap.grounding.expansion import Expansion, Instance
from langgoap.grounding.scopes import Grounding
from langgoap.model.action import ActionSpec
from langgoap.model.goal import Goal, GoalSpec
from langgoap.model.ground import GroundAction
from langgoap.model.values import exact
from langgoap.planning.route import Route
from langgoap.scheduling.ordering import writes

_FEWEST = 8  # items; fewer are planned as quickly one by one


class Copies(NamedTuple):
    """A step of the item that stands for others, and then the same step of each of those."""

    leader: Instance
    steps: Sequence[GroundAction]


@dataclass
class Symmetry:
    """Which items the planner does not see.

    Attributes:
        copies: By the name of the first step.
        left_out: The names of the others.
        hidden: For each subgoal, the places of their items.
    """

    copies: dict[str, Copies] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    hidden: dict[str, set[int | None]] = field(default_factory=dict)

    def add(self, subgoal: str, alike: Sequence[Instance], grounding: Grounding) -> None:
        """Let the first of these items stand for all, unless its steps reach beyond it."""
        columns = zip(*(it.steps for it in alike), strict=True)
        own = [[grounding.own[name] for name in it] for it in columns if it[0] != it[1]]
        if all(_keeps_to_itself(it[0], it[1], grounding) for it in own):
            self.copies |= {it[0].name: Copies(alike[0], it) for it in own}
            self.left_out.update(step.name for it in own for step in it[1:])
            self.hidden.setdefault(subgoal, set()).update(it.item for it in alike[1:])

    def seen(self, expansion: Expansion) -> Expansion:
        if not (hidden := self.hidden.get(expansion.subgoal.name)):
            return expansion
        return replace(
            expansion, instances=[it for it in expansion.instances if it.item not in hidden]
        )

    def weighted(self, action: ActionSpec) -> ActionSpec:
        """An action at the price of all its copies."""
        if (copies := self.copies.get(action.name)) is None:
            return action
        times = len(copies.steps)
        resources = {key: float(exact(it) * times) for key, it in action.resources.items()}
        return action.but(cost=float(exact(action.cost) * times), resources=resources)

    def unfold(self, steps: dict[int, GroundAction], waits: list[Sequence[int]]) -> dict[int, int]:
        """Add the copies of a plan's steps at its end. Returns the position that each came from."""
        copied = {at: self.copies[it.name] for at, it in steps.items() if it.name in self.copies}
        places: dict[int, list[int]] = {}
        source: dict[int, int] = {}
        for at, copies in copied.items():
            added = dict(enumerate(copies.steps[1:], len(waits) + len(source)))
            steps |= added
            source |= dict.fromkeys(added, at)
            places[at] = [at, *added]
        for at, earlier in enumerate(list(waits)) if copied else ():
            # A copy waits for the steps of its own item. Any other waits for those of all items.
            leader = copied[at].leader if at in copied else None
            own = [it for it in earlier if it in copied and copied[it].leader is leader]
            rest = [each for it in earlier if it not in own for each in places.get(it, [it])]
            rows = zip(places.get(at, [at]), *(places[it] for it in own), strict=True)
            waits[at], *others = [(*rest, *row[1:]) for row in rows]
            waits += others
        return source


def symmetry_of(goal: Goal, grounding: Grounding) -> Symmetry | None:
    """`None` unless there are such items, and the goal is the least cost within some caps."""
    expansions = grounding.expand()
    has_list = any(len(it.instances) >= _FEWEST for it in expansions.values())
    if not (has_list and isinstance(goal, GoalSpec)):
        return None
    route = Route([goal])
    if route.timed or route.soft_goals or route.rewards_padding or not route.ranks_by_cost:
        return None
    if any(it.surely != it.inputs for each in grounding.templates.values() for it in each.patterns):
        return None  # one item's call may serve another
    names = {
        name: [_names(it, grounding) for it in each.instances] for name, each in expansions.items()
    }
    found, counts = Symmetry(), Counter(chain.from_iterable(chain(*names.values())))
    for name in grounding.own.keys() - counts.keys():  # made for an item that has left its list
        counts.update(grounding.own[name].writes.values())
    # What another item has too, or what has been used, tells items apart.
    known = grounding.known
    telling = {name for name, count in counts.items() if count > 1}.union(
        known.uses, known.values.own
    )
    for subgoal in (it.name for it in goal.subgoals if _is_blind_to_values(it.name, grounding)):
        classes: dict[object, list[Instance]] = {}
        for instance, own in zip(expansions[subgoal].instances, names[subgoal], strict=True):
            if instance.is_wanted:
                outline = tuple([it if it in telling else None for it in own])
                classes.setdefault(outline, []).append(instance)
        for alike in (it for it in classes.values() if len(it) >= _FEWEST):
            found.add(subgoal, alike, grounding)
    return found if found.copies else None


def _names(instance: Instance, grounding: Grounding) -> Sequence[str]:
    """Its steps, and the keys of its own that they read or write."""
    names = list(instance.steps)
    for step in filter(None, map(grounding.own.get, instance.steps)):
        names += (*step.reads.values(), *step.writes.values())
    return tuple(dict.fromkeys(names))


def _is_blind_to_values(name: str, grounding: Grounding) -> bool:
    """Whether the planner sees only that an item is there, and not what it is."""
    is_tested = any(map(grounding.known.is_fact, grounding.subgoals[name].own_keys))
    return not is_tested and grounding.templates[name].read.isdisjoint(grounding.catalog.conditions)


def _keeps_to_itself(step: GroundAction, twin: GroundAction, grounding: Grounding) -> bool:
    action = step.action
    written = writes(action, grounding.catalog)
    is_plain = not (callable(action.cost) or callable(action.effects))
    return is_plain and all(step.write_key(it) != twin.write_key(it) for it in written)
