"""The record of one step of a run."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any


@dataclass(frozen=True, slots=True)
class ActionResult:
    """What came of one time that the executor took up a step.

    Attributes:
        action_name: The action.
        success: Whether its updates were applied.
        error: Why they were not: the exception's text, if there was one.
        attempts: Calls made, with retries in place. Zero if it was denied or lacked an input.
        updated: The keys that the call wrote, beyond its declared effects.
        summary: The start of a tool's result as text, if no key holds that result.
        edited: The arguments that a person changed when they approved it.
        step: The step's position, counted on through all the plans of the run.
        arguments: What it was called with, as JSON data: secrets masked, and long values cut.
        subgoal: The name of the subgoal that the step was for.
        item: The step's place in that subgoal's list, under `for_each`.
        started_at: When its first call began, in UTC.
        duration: From then until its last call ended.
        spent: The resources that its calls were charged.
        error_type: The name of the exception's class, if there was one.
        reused: Whether the result is that of an equal call, by another subgoal or an earlier run.
    """

    action_name: str
    success: bool
    error: str | None = None
    attempts: int = 1
    updated: tuple[str, ...] = ()
    summary: str | None = None
    edited: tuple[str, ...] = ()
    step: int = field(default=0, compare=False)
    arguments: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    subgoal: str | None = None
    item: int | None = None
    started_at: datetime | None = field(default=None, compare=False)
    duration: timedelta | None = field(default=None, compare=False)
    spent: dict[str, float] = field(default_factory=dict, compare=False)
    error_type: str | None = field(default=None, compare=False)
    reused: bool = False
