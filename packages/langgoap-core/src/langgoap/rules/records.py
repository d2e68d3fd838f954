"""One record for each step: all that is known about it."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from enum import StrEnum
from itertools import compress
from operator import attrgetter
from typing import Any

from langgoap.model.step import name_of
from langgoap.model.values import State
from langgoap.rules.provenance import Origin


class Phase(StrEnum):
    """Where a step is."""

    OPEN = "open"  # it may be taken up
    ASKING = "asking"  # a person must approve it first, or what it waits for must happen
    STARTED = "started"  # charged, and perhaps called
    PAUSED = "paused"  # stopped by its own interrupt()
    WAITING = "waiting"  # between two attempts
    UNKNOWN = "unknown"  # a FIRE_ONCE call that may or may not have happened
    DONE = "done"
    UNREADABLE = "unreadable"  # it returned, but what it found can't be told
    FAILED = "failed"  # ruled out for its arguments
    DENIED = "denied"
    TO_UNDO = "to_undo"
    UNDONE = "undone"


_GIVEN_UP = {Phase.OPEN, Phase.FAILED}
_TAKEN_UP = {Phase.ASKING, Phase.STARTED, Phase.DONE, Phase.UNKNOWN, *_GIVEN_UP}
_NEXT: dict[Phase, set[Phase]] = {
    Phase.OPEN: {Phase.WAITING, *_TAKEN_UP},
    Phase.ASKING: {Phase.DENIED, Phase.DONE, *_GIVEN_UP},
    Phase.STARTED: {Phase.PAUSED, Phase.WAITING, Phase.UNKNOWN, Phase.DONE, Phase.UNREADABLE}
    | _GIVEN_UP,
    Phase.PAUSED: _TAKEN_UP,
    Phase.WAITING: {Phase.WAITING, *_TAKEN_UP},
    Phase.UNKNOWN: {Phase.DONE, Phase.UNREADABLE, *_GIVEN_UP},
    Phase.DONE: {Phase.TO_UNDO},
    Phase.FAILED: _GIVEN_UP,
    Phase.TO_UNDO: {Phase.UNDONE, Phase.DONE},
}
RETURNED = frozenset({Phase.DONE, Phase.UNREADABLE, Phase.TO_UNDO, Phase.UNDONE})
"""The phases of a step whose call has returned. Another use of its action is another step."""


@dataclass(slots=True)
class StepRecord:
    """Plain data. A field is replaced and never changed in place, since checkpoints share it.

    Attributes:
        id: The step's.
        action: The name of its action; empty for a subgoal's value, which takes no call.
        subgoal: The subgoal that it is for.
        item: Its place in that subgoal's list.
        phase: Where it is. Only `move` changes it.
        position: Its place, counted on through all the plans of the run.
        origin: What it used and gave.
        arguments: Its arguments, where a question or an undo will need them.
        outputs: Its outputs, where an undo will need them; or what it would give, if denied.
        call: A fingerprint of its action, its arguments and what it is about, where it is shared.
        repeat: Its number among the run's equal calls, where a conversation remembers them.
        approved: The fingerprint of the arguments that a person said yes to.
        edited: The arguments that they changed.
        asked: What its own `interrupt()` asked, or what was wrong with the answer to its form.
        attempts: Calls since it was last taken up.
        polled: How many of those came before its last poll, and so use up no retries.
        calls: Calls in all.
        charges: What those calls were charged: `"cost"`, and each resource.
        reported: The part of `charges` that its earlier results have shown.
        usage: Their model calls: `llm_calls`, `tokens` and `model_usd`.
        reserved: The room that the caps keep for its undo.
        started_at: When it was last taken up, in seconds since the epoch.
        due: When its next attempt may start, likewise.
        failures: Failures and missed effects, for the present arguments.
        ruled_out: Why it may not be used with those again.
        error: The text of its last failure.
        error_type: The class of that exception.
        once: Whether it is `FIRE_ONCE`. It is stored, since the action may change in a pause.
        in_doubt: Whether an attempt was lost, which may have done its work.
        reused: Whether its result came from another step or run, with no call of its own.
        needed: Whether it served an earlier goal of a series.
        undoes: The step that it takes back.
        claims: The key of its call in each place that other runs share.
        owner: Its own name in those places.
        rival: The owner of the claim there that stands in its way.
        cleared: The owners of the claims that it may replace.
    """

    id: str
    action: str
    subgoal: str | None = None
    item: int | None = None
    phase: Phase = Phase.OPEN
    position: int = 0
    origin: Origin | None = None
    arguments: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    call: str | None = None
    repeat: int = 0
    approved: str | None = None
    edited: list[str] | None = None
    asked: list[Any] | None = None
    attempts: int = 0
    polled: int = 0
    calls: int = 0
    charges: dict[str, float] = field(default_factory=dict)
    reported: dict[str, float] | None = None
    usage: dict[str, float] | None = None
    reserved: dict[str, float] | None = None
    started_at: float | None = None
    due: float | None = None
    failures: int = 0
    ruled_out: str | None = None
    error: str | None = None
    error_type: str | None = None
    once: bool = False
    in_doubt: bool = False
    reused: bool = False
    needed: bool = False
    undoes: str | None = None
    claims: dict[str, str] | None = None
    owner: str | None = None
    rival: str | None = None
    cleared: list[str] | None = None

    @property
    def name(self) -> str:
        """The name of its ground action."""
        return name_of(self.id, self.action) if self.action else self.id

    def move(self, phase: Phase) -> None:
        if phase not in _NEXT.get(self.phase, ()):
            raise AssertionError(f"Step {self.id!r} can't go from {self.phase} to {phase}.")
        self.phase = phase

    def dump(self) -> dict[str, Any]:
        """The fields that are set, which most are not."""
        data = _set_fields(_FIELDS, _read_fields(self))
        data["phase"] = str(self.phase)
        if self.item is not None:
            data["item"] = self.item
        if origin := self.origin:
            data["origin"] = _set_fields(_ORIGIN, _read_origin(origin))
        return data

    @classmethod
    def load(cls, step_id: str, data: State) -> StepRecord:
        values = {"action": "", **data, "phase": Phase(data["phase"])}
        if "origin" in data:
            values["origin"] = Origin(step_id, **data["origin"])
        return cls(step_id, **values)


# The id is the key under which a record is stored.
_FIELDS = [it.name for it in fields(StepRecord)][1:]
_ORIGIN = [it.name for it in fields(Origin)][1:]
_read_fields, _read_origin = attrgetter(*_FIELDS), attrgetter(*_ORIGIN)


def _set_fields(names: list[str], values: tuple[Any, ...]) -> dict[str, Any]:
    return dict(compress(zip(names, values, strict=True), values))
