"""A plan, and what is known about it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from datetime import timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.score import Score
from langgoap.model.step import Step, step_id
from langgoap.model.values import EMPTY, FrozenDict


@dataclass(frozen=True, slots=True)
class ScheduleEntry:
    """When one step runs, counted from the start of the plan.

    Attributes:
        action_name: The step's action.
        start: When it begins.
        duration: How long it takes.
        end: When it is over.
    """

    action_name: str
    start: timedelta
    duration: timedelta
    end: timedelta


@dataclass(frozen=True, slots=True)
class CSPMetadata:
    """What a plan consumes, and when its steps run.

    Attributes:
        status: `"optimal"` if both the plan and its schedule are proven best.
        resource_usage: The sum of each resource.
        objective_values: The value of each objective, by name.
        schedule: One entry for each step, in plan order; empty if no step has a duration.
        makespan: When the last step ends.
    """

    status: Literal["optimal", "feasible"]
    resource_usage: Mapping[str, float] = EMPTY
    objective_values: Mapping[str, float] = EMPTY
    schedule: Sequence[ScheduleEntry] = ()
    makespan: timedelta | None = None

    def __post_init__(self) -> None:
        checks.settle(
            self,
            resource_usage=FrozenDict(self.resource_usage),
            objective_values=FrozenDict(self.objective_values),
            schedule=tuple(self.schedule),
        )


@dataclass(frozen=True, slots=True)
class PlanMetadata:
    """`csp` is set when there are caps, objectives or durations."""

    csp: CSPMetadata | None = None


@dataclass(frozen=True, slots=True)
class PlannedSubgoal:
    """Where a plan reaches one subgoal.

    Attributes:
        name: The subgoal's.
        after: The positions of the steps that it waits for.
        pending: Its list or its `when` is known only then, so its own steps are planned then.
        given_up: The places of the optional items that the plan leaves unmet; 0 with no list.
    """

    name: str
    after: tuple[int, ...] = ()
    pending: bool = False
    given_up: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class Plan:
    """Steps that reach a goal.

    Attributes:
        actions: The action of each step, in an order that works.
        total_cost: The sum of their costs.
        optimal: Whether it is proven that no plan is better.
        lower_bound: No plan that meets the goal and ranks as high costs less than this.
        score: How the plan ranks; higher is better.
        dependencies: For each step, the positions of the earlier steps that it waits for.
            Left out, each step waits for the one before.
        metadata: Resource usage and the schedule.
        steps: The same steps, each with its id, its subgoal and the arguments that are known.
        subgoals: Where each subgoal is reached.
    """

    actions: Sequence[ActionSpec]
    total_cost: float = 0.0
    _: KW_ONLY
    optimal: bool = False
    lower_bound: float = 0.0
    score: Score | None = None
    dependencies: Sequence[Sequence[int]] = ()
    metadata: PlanMetadata = PlanMetadata()
    steps: Sequence[Step] = ()
    subgoals: Sequence[PlannedSubgoal] = ()

    def __post_init__(self) -> None:
        actions = tuple(self.actions)
        waits = self.dependencies or [(i - 1,) if i else () for i in range(len(actions))]
        steps = tuple(self.steps)
        checks.settle(self, actions=actions, dependencies=tuple(map(tuple, waits)), steps=steps)
        if tuple([it.action for it in steps]) != actions:
            object.__delattr__(self, "steps")

    if not TYPE_CHECKING:  # or a misspelt attribute would pass

        def __getattr__(self, name: str) -> Any:
            """Steps that were not given are numbered on first use. Most plans are only drafts."""
            if name == "steps":
                checks.settle(self, steps=tuple(_numbered(self.actions)))
            return object.__getattribute__(self, name)

    @property
    def action_names(self) -> list[str]:
        return [action.name for action in self.actions]

    @property
    def schedule(self) -> Sequence[ScheduleEntry]:
        """Short for `metadata.csp.schedule`; empty if there is none."""
        return self.metadata.csp.schedule if self.metadata.csp else ()

    def to_dict(self) -> dict[str, Any]:
        """The plan as JSON data, with times in seconds."""
        data = {
            "action_names": self.action_names,
            "total_cost": self.total_cost,
            "optimal": self.optimal,
            "lower_bound": self.lower_bound,
            "dependencies": [list(waits) for waits in self.dependencies],
        }
        data["steps"] = [
            {"id": it.id, "action": it.action.name, "subgoal": it.subgoal, "item": it.item}
            for it in self.steps
        ]
        if self.subgoals:
            data["subgoals"] = [
                asdict(it) | {"after": list(it.after), "given_up": list(it.given_up)}
                for it in self.subgoals
            ]
        if csp := self.metadata.csp:
            data["resource_usage"] = dict(csp.resource_usage)
            data["objective_values"] = dict(csp.objective_values)
            data["schedule"] = [
                {key: _seconds(value) for key, value in asdict(entry).items()}
                for entry in csp.schedule
            ]
            data["makespan"] = _seconds(csp.makespan)
        return data

    def __repr__(self) -> str:
        return f"Plan({self.action_names}, total_cost={self.total_cost}, optimal={self.optimal})"

    def _repr_mimebundle_(self, **_: object) -> object:
        # Notebooks look for this hook on the object, so the renderer is found by name.
        return import_module("langgoap.render").notebook_bundle(self)


def _numbered(actions: Sequence[ActionSpec]) -> Iterator[Step]:
    uses: dict[str, int] = {}
    for action in actions:
        name = getattr(action, "name", "")  # a strategy's plan is judged later, whatever it holds
        yield Step(step_id(name, earlier := uses.get(name, 0)), action)
        uses[name] = earlier + 1


def _seconds(value: object) -> object:
    return value.total_seconds() if isinstance(value, timedelta) else value
