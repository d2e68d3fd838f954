"""A run on paper: each step goes as planned, and its data is there but not known."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Container, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from langgoap.grounding.scopes import Grounding
from langgoap.grounding.search import Search
from langgoap.grounding.task import GroundTask
from langgoap.model.action import MAKESPAN, ActionSpec
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.goal import Goal, routes
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.plan import Plan
from langgoap.model.step import Step
from langgoap.model.values import State, total
from langgoap.planning.compile.callables import PENDING, View, evaluate
from langgoap.planning.route import left_of
from langgoap.rules import outcomes, undo
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase


def _seen(state: State) -> State:
    """For the user's cost and effect functions: without the data that only a run would have."""
    return View(state, (), {})


@dataclass
class Rehearsal(Search):
    """A search from some point of a plan on. The task is compiled once, and then moved along.

    Attributes:
        has_input: Whether to take it that the host gives an input that is not in the state.
        changes: What the steps so far have written, by the run's keys.
        attempts: The ground action and the cost of each attempt so far.
        out: The ground actions that have failed, or may not run again.
        made: The calls so far, as `call_of` names them.
        stage: How many goals of a series are reached.
        seconds: The time that has passed.
    """

    has_input: Callable[[str], bool] = bool
    changes: dict[str, Any] = field(default_factory=dict)
    attempts: list[tuple[ActionSpec, float]] = field(default_factory=list)
    out: set[str] = field(default_factory=set)
    made: set[str] = field(default_factory=set)
    stage: int = 0
    seconds: float = 0.0
    _compiled: dict[tuple[bool, bool], GroundTask] = field(default_factory=dict)

    def task(self, *, may_give_up: bool = False, to_explain: bool = False) -> GroundTask:
        task = self._at_the_start(may_give_up, to_explain).copy()
        task.start |= self.changes
        task.barred |= self.out.union(it for it, own in task.stands_for.items() if own in self.out)
        task.goal = self._left_of(task.goal) if self.attempts else task.goal
        return task

    def _at_the_start(self, may_give_up: bool = False, to_explain: bool = False) -> GroundTask:
        if (may_give_up, to_explain) not in self._compiled:
            task = super().task(may_give_up=may_give_up, to_explain=to_explain)
            catalog, values = task.catalog, self.grounding.known.values
            fetched = {key for it in catalog for key in catalog.dependencies_of(it)}
            read = [key for it in catalog for key in it.inputs]
            read += (it for key in values.derived for it in values.sources(key))
            for key in read:
                is_hosts = not (
                    key in fetched or key in catalog.producers or key in catalog.setters
                )
                if is_hosts and self.has_input(unscoped(key)):
                    task.start.setdefault(key, PENDING)
            self._compiled[may_give_up, to_explain] = task
        return self._compiled[may_give_up, to_explain]

    def _left_of(self, goal: Goal) -> Goal:
        def used(bound: ConstraintSpec) -> float:
            amounts = (bound.amount(*it) for it in self.attempts)
            return self.seconds if bound.key == MAKESPAN else total(filter(None, amounts))

        return left_of(goal, self.stage, used)

    def _state(self) -> State:
        return ChainMap(self.changes, self._at_the_start().start)

    def given(self, inputs: Container[object]) -> Rehearsal:
        """The same from its start, if the host gives these inputs."""
        return replace(self, has_input=inputs.__contains__, _compiled={})

    def call_of(self, name: str) -> str:
        """The same for the steps of several items that are one call."""
        step = self.grounding.own.get(name)
        return step.like if step and step.like and not step.may_differ else name

    def is_reused(self, step: Step) -> bool:
        """Whether the next step takes the result of another item's call, and so can't fail."""
        return step.id == step.name and self.call_of(step.name) in self.made

    def failing(self, step: Step, seconds: float) -> Rehearsal:
        """Where things stand if the next step, begun at that time, is charged and ruled out."""
        action = self._at_the_start()[step.name]
        # No room is kept to undo a call that failed.
        attempt = (
            action.but(resources=step.action.resources),
            evaluate(action, _seen(self._state()))[0],
        )
        call = self.call_of(step.name)
        copies = (it for it in self.grounding.own if self.call_of(it) == call)
        attempts, out = [*self.attempts, attempt], {*self.out, call, *copies}
        return replace(self, attempts=attempts, out=out, seconds=seconds)

    def take(self, step: Step, reached: Sequence[str]) -> None:
        """Go past the next step, and past the subgoals that are `reached` with it."""
        task, state = self._at_the_start(), self._state()
        action = task[step.name]
        cost, effects = evaluate(action, _seen(state))
        self.attempts += [] if self.is_reused(step) else [(action, cost)]
        self.made.add(self.call_of(step.name))
        data = [key for key in (*task.catalog.outputs_of(action), *reached) if key not in state]
        self.changes |= {**dict.fromkeys(data, PENDING), **effects}
        if action.single_use:
            self.out.add(step.name)
        series = routes(task.goal)[0]
        while self.stage < len(series) - 1 and series[self.stage].is_met(state):
            self.stage += 1


class Records:
    """The records that a run would have, for the rules of undo to decide on."""

    def __init__(self, grounding: Grounding, of: Records | None = None) -> None:
        self._grounding = grounding
        source = of.known if of else grounding.known
        records = [replace(it, origin=copy(it.origin)) for it in source.records.values()]
        self.known: Knowledge = Knowledge(
            source.catalog, source.values.world, source.values.own, records
        )
        self.known.values.inputs = source.values.inputs
        self.known.values.derived = source.values.derived
        self._labels: dict[str, str] = dict(of._labels) if of else {}
        self._first: dict[str, str] = dict(of._first) if of else {}  # the step that made each call

    def copy(self) -> Records:
        return Records(self._grounding, self)

    def take(self, planned: Step) -> None:
        known, step = self.known, self._grounding.find(planned.name)
        assert step is not None
        record = known.record_for(step)
        record.position, self._labels[record.id] = len(self._labels), planned.label
        record.once, record.arguments = step.action.fire_once, dict.fromkeys(step.action.inputs)
        origin, call = known.begin(step, record), not step.may_differ and step.like
        first = self._first.setdefault(call or step.name, record.id)
        if known.records[first].name != record.name:
            record.reused, origin.relied = True, {**origin.relied, first: first}
        known.move(record, Phase.STARTED)
        outcomes.succeed(step, record, self._reading(step), known)

    def _reading(self, step: GroundAction) -> Reading:
        action, values = step.action, self.known.values
        outputs = {
            name: values.stored(key) if values.has(key := step.write_key(name)) else PENDING
            for name in self.known.catalog.outputs_of(action)
        }
        state = _seen(values.seen_by(step) if callable(action.effects) else {})
        return Reading(action.effects_in(state), outputs, PENDING)

    def mark_needed(self, keys: Sequence[str]) -> None:
        """The steps behind these keys have served a goal, whatever comes of the next."""
        for step in undo.needed_for(keys, len(self._labels), self.known):
            self.known.records[step].needed = True

    def end(self, plan: Plan | None, keys: Sequence[str]) -> tuple[list[str], list[str]]:
        """What is undone and what is left standing, after a plan that gives these keys, or none."""
        known, since = self.known, len(self._labels)
        for step in plan.steps if plan else ():
            self.take(step)
        sources = [it for key in keys for it in known.values.sources(key)]
        kept = undo.needed_for(sources, since, known) if plan else set()
        undo.mark_for_undo(known, kept)
        undone = []
        while record := undo.next_to_undo(known):
            undo.take_back(record, known)
            undone.append(self._labels[record.id])
        return undone, [self._labels[it.id] for it in undo.standing(known, kept)]
