"""Stuck handlers get a say when no plan exists."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model import checks
from langgoap.model.copies import PrivateState
from langgoap.model.goal import Goal
from langgoap.model.values import EMPTY, State


@dataclass(frozen=True, slots=True)
class StuckHandlerResult:
    """A handler's answer. Make one with `replan` or `no_resolution`."""

    code: Literal["REPLAN", "NO_RESOLUTION"]
    state_updates: State = EMPTY
    new_goal: Goal | State | None = None
    message: str = ""

    @classmethod
    def replan(
        cls,
        state_updates: State | None = None,
        new_goal: Goal | State | None = None,
        message: str = "",
    ) -> StuckHandlerResult:
        """Plan again, after these updates to the world state or for this goal.

        A new goal keeps each hard cap of the old one that it does not restate by key.
        """
        return cls("REPLAN", checks.mapping("state_updates", state_updates), new_goal, message)

    @classmethod
    def no_resolution(cls, message: str = "") -> StuckHandlerResult:
        """Leave it to the next handler."""
        return cls("NO_RESOLUTION", message=message)


class StuckHandler(Protocol):
    """Is asked when no plan exists. It may call `interrupt()` to ask a person."""

    def handle(self, state: dict[str, Any], reason: str, /) -> StuckHandlerResult:
        """Takes the world state and the explanation. It may be a coroutine, also as `ahandle`."""


class FunctionalStuckHandler:
    """A stuck handler made of a function, sync or async, of the world state and the reason."""

    def __init__(self, name: str, fn: Callable[[dict[str, Any], str], Any]) -> None:
        self.name = checks.text("A stuck handler's name", name)
        checks.function(f"Stuck handler {name!r}: fn", fn)
        self.handle = fn


class MulticastStuckHandler:
    """Asks its handlers in order. The first that says `REPLAN` wins."""

    def __init__(self, handlers: Iterable[StuckHandler]) -> None:
        self.handlers = tuple(handlers)

    def handle(self, state: dict[str, Any], reason: str) -> StuckHandlerResult:
        return run_sync(first_resolution(self.handlers, state, reason))

    async def ahandle(self, state: dict[str, Any], reason: str) -> StuckHandlerResult:
        return await run_async(first_resolution(self.handlers, state, reason))


def first_resolution(
    handlers: Iterable[StuckHandler], state: State, reason: str
) -> Logic[StuckHandlerResult]:
    for handler in handlers:
        answer = yield Call.method(handler, "handle", PrivateState(state), reason)
        if answer is not None:
            result = checks.instance("A stuck handler's answer", answer, StuckHandlerResult)
            if result.code == "REPLAN":
                return result
    return StuckHandlerResult.no_resolution()
