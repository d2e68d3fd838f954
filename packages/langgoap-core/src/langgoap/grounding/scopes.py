"""The ground actions of a goal: those that all share, and each subgoal's own."""

import re
from collections.abc import Iterable, Mapping

from langgoap.grounding.expansion import Expander, Expansion, expect
from langgoap.grounding.keys import Scope
from langgoap.grounding.templates import template_of
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import check_no_cycle
from langgoap.model.errors import DefinitionError
from langgoap.model.goal import Goal, subgoals_of
from langgoap.model.ground import SCOPE, GroundAction
from langgoap.model.subgoal import Subgoal
from langgoap.rules.knowledge import Knowledge


class Grounding:
    """The ground actions of a goal. It tells `known.values` of the keys that it makes.

    Attributes:
        subgoals: The demanded and the offered ones, by name.
        templates: The template of each.
        expansions: Each subgoal, as `expand` last found it.
        own: The ground actions of subgoals, by name.
        compiled: Those of them that are the same in every plan, as the planner sees them.
    """

    def __init__(self, known: Knowledge, goal: Goal | None = None) -> None:
        self.known, self.catalog = known, known.catalog
        self.subgoals = _by_name(
            [*self.catalog.offered.values(), *subgoals_of(goal)]
            if goal
            else self.catalog.offered.values()
        )
        self.templates = {name: template_of(it, self.catalog) for name, it in self.subgoals.items()}
        self.expansions: dict[str, Expansion] = {}
        self.own: dict[str, GroundAction] = {}
        self.compiled: dict[str, ActionSpec] = {}
        self._shared: dict[str, GroundAction] = {}
        self._labels: dict[str, str] = {}
        parts = goal.goals if goal else ()
        self._expected = {key: it for part in parts for key, it in part.expected.items()}
        self._root = Scope(known)
        for name in self.catalog.conditions:
            self._root.add_condition(name)
        if self.subgoals:
            self._check_no_cycle()
        if self.catalog.offered:
            self._check_no_nesting()
        for name, subgoal in self.subgoals.items():
            for pattern in self.templates[name].patterns if subgoal.expected else ():
                if not pattern.inputs:
                    step = self.shared(pattern.action)
                    expect(step, subgoal.expected, self.catalog)

    def _check_no_cycle(self) -> None:
        """A subgoal waits for those that its expressions read, and that its call takes."""
        waits = {}
        for name, subgoal in self.subgoals.items():
            keys = subgoal.keys_read
            if call := self.templates[name].call:
                taken = (key for it in call.inputs for key in call.keys_for(it))
                keys += (key for key in taken if key not in subgoal.own_keys)
            if others := [
                key for key in keys if key in self.subgoals and key not in self.known.values.world
            ]:
                waits[name] = others
        check_no_cycle("Subgoals", waits)

    def _check_no_nesting(self) -> None:
        """An offered subgoal has one value in a run, so it can't see another subgoal's inputs."""
        offered = self.catalog.offered
        for name, outer in self.subgoals.items():
            for inner in sorted(offered.keys() & self.templates[name].read - {*outer.own_keys}):
                read = self.templates[inner].read.difference(offered[inner].own_keys)
                hidden = (
                    [*outer.inputs, *outer.for_each] if inner in outer.keys_read else outer.own_keys
                )
                for key in (it for it in hidden if it in read and inner != name):
                    raise DefinitionError(
                        f"Subgoal {name!r} has its own {key!r}, and needs the subgoal {inner!r}, "
                        f"which would read the run's. Subgoals don't nest: give {inner!r} its own."
                    )

    def shared(self, action: ActionSpec) -> GroundAction:
        """An action as it is outside any subgoal."""
        if (step := self._shared.get(action.name)) is None:
            step = self._shared[action.name] = GroundAction(action.name, action)
            step.expected = self._expected
            if action.bind:
                step.reads = self._root.bound_keys(action, action.name)
        return step

    def find(self, name: str) -> GroundAction | None:
        """The ground action of this name, unless its definition is gone."""
        if name in self.catalog.by_name:
            return self.shared(self.catalog.by_name[name])
        return self.own.get(name)

    def with_keys(self, action: ActionSpec, name: str, keys: Mapping[str, str]) -> GroundAction:
        """Ground an action that is no part of the catalog, with its own keys for some names."""
        reads = {**keys, **Scope(self.known, keys).bound_keys(action, name)}
        step = self.own[name] = GroundAction(name, action, reads)
        return step

    def rivals(
        self, step: GroundAction, outputs: Iterable[str] | None = None
    ) -> list[GroundAction]:
        """The other ground actions that give one of a step's results, or of these outputs."""
        action, catalog = step.action, self.catalog
        names = [*action.fact_keys_set, *catalog.outputs_of(action)] if outputs is None else outputs
        instances = self.expansions[step.subgoal].instances if step.subgoal else []
        near = instances[step.item or 0 :][:1]
        own = [self.own[name] for it in near for name in it.steps if name in self.own]
        found = {}
        for name in names:
            givers = (*catalog.producers.get(name, ()), *catalog.setters.get(name, ()))
            for it in (*map(self.shared, givers), *own):
                is_giver = any(it.action is giver for giver in givers)
                if is_giver and it.write_key(name) == step.write_key(name) and it.name != step.name:
                    found[it.name] = it
        return list(found.values())

    def expand(self) -> Mapping[str, Expansion]:
        """Each subgoal for the present values. One whose values have not changed is kept."""
        get = self.known.values.get
        for name, subgoal in self.subgoals.items():
            last = self.expansions.get(name)
            if last is None or any(get(key) is not it for key, it in last.decided_by.items()):
                expander = Expander(
                    subgoal, self.templates[name], self.known, self.own, self._labels
                )
                self.expansions[name] = expander.expand()
        return self.expansions

    def readable(self, text: str) -> str:
        """`text`, with each scope written as the subgoal that it was first made for."""

        def label(found: re.Match[str]) -> str:
            return f" ({name})" if (name := self._labels.get(found[1])) else ""

        return SCOPE.sub(label, text)


def _by_name(subgoals: Iterable[Subgoal]) -> dict[str, Subgoal]:
    """The goals of a `MultiGoal` may ask for the same subgoal, but not for two of one name."""
    found: dict[str, Subgoal] = {}
    for it in subgoals:
        if (first := found.setdefault(it.name, it)) is not it and first != it:
            raise DefinitionError(f"Two subgoals are named {it.name!r}; each name must be unique.")
    return found
