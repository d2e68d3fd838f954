"""What happens in a run.

A tracer's hook gets an event's fields in order. `progress()` is the same event for
`stream_mode="custom"`: JSON data with no world state in it, or `None` if it is not streamed.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from langgoap.model.action import ActionSpec
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.result import ActionResult
from langgoap.model.values import State


class Event:
    hook: ClassVar[str]

    def progress(self) -> dict[str, Any] | None:
        return None


@dataclass
class PlanStart(Event):
    hook = "on_plan_start"
    goal: Goal
    state: State
    strategy_name: str


@dataclass
class StrategyChosen(Event):
    hook = "on_strategy_chosen"
    name: str


@dataclass
class PlanComplete(Event):
    hook = "on_plan_complete"
    plan: Plan
    duration_ms: float

    def progress(self) -> dict[str, Any]:
        return {"type": "goap_plan", **_outline(self.plan)}


@dataclass
class PlanFailed(Event):
    hook = "on_plan_failed"
    reason: str
    duration_ms: float

    def progress(self) -> dict[str, Any]:
        return {"type": "goap_plan_failed", "reason": self.reason}


@dataclass
class Replan(Event):
    hook = "on_replan"
    reason: str
    new_plan: Plan

    def progress(self) -> dict[str, Any]:
        return {"type": "goap_replan", "reason": self.reason, **_outline(self.new_plan)}


@dataclass
class ActionStart(Event):
    hook = "on_action_start"
    action: ActionSpec
    state: State

    def progress(self) -> dict[str, Any]:
        return {"type": "goap_action_start", "action": self.action.name}


@dataclass
class ActionRetry(Event):
    hook = "on_action_retry"
    action: ActionSpec
    attempt: int
    exception: BaseException
    backoff_ms: float

    def progress(self) -> dict[str, Any]:
        return {"type": "goap_action_retry", "action": self.action.name, "attempt": self.attempt}


@dataclass
class ActionComplete(Event):
    hook = "on_action_complete"
    result: ActionResult

    def progress(self) -> dict[str, Any]:
        return {
            "type": "goap_action_end",
            "action": self.result.action_name,
            "success": self.result.success,
            "error": self.result.error,
        }


@dataclass
class SensorComplete(Event):
    hook = "on_sensor_complete"
    name: str
    updates: State


@dataclass
class GoalAchieved(Event):
    hook = "on_goal_achieved"
    final_state: State


def _outline(plan: Plan) -> dict[str, Any]:
    outline = {"action_names": plan.action_names, "total_cost": plan.total_cost}
    return outline | {"steps": plan.to_dict()["steps"]} if plan.subgoals else outline
