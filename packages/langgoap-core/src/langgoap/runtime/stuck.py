"""Stuck handlers get a say when no plan exists."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, Literal, Protocol, runtime_checkable

from langgraph.errors import GraphBubbleUp

from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model import checks
from langgoap.model.copies import PrivateState
from langgoap.model.goal import Goal
from langgoap.model.protocols import AnyMethod
from langgoap.model.values import EMPTY, State
from langgoap.tracing.tracers import log_error, logger


@dataclass(frozen=True, slots=True)
class StuckHandlerResult:
    """A handler's answer. Make one with `replan` or `no_resolution`.

    Attributes:
        code: `"REPLAN"`, or `"NO_RESOLUTION"` to leave it to the next handler.
        state_updates: Changes to the world state, made before the replan.
        new_goal: The goal to plan for instead.
        message: A note of your own.
    """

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


@runtime_checkable
class StuckHandler(Protocol, metaclass=AnyMethod):
    """Is asked when no plan exists. It may call `interrupt()` to ask a person."""

    def handle(self, state: dict[str, Any], reason: str, /) -> StuckHandlerResult:
        """Takes the world state and the explanation. It may be a coroutine, also as `ahandle`.

        With further parameters named `goal` or `history`, it gets the run's goal, and its
        `ActionResult`s so far.
        """


class FunctionalStuckHandler:
    """A stuck handler made of a function, sync or async, of the world state and the reason.

    Args:
        name: A name for it.
        fn: Takes what `StuckHandler.handle` does, and returns a `StuckHandlerResult`.

    Example:
        ```python
        def settle(state, reason):
            return StuckHandlerResult.replan(new_goal=GoalSpec({"escalated": True}))


        GoapGraph(actions, stuck_handlers=[FunctionalStuckHandler("settle", settle)])
        ```
    """

    def __init__(self, name: str, fn: Callable[..., Any]) -> None:
        self.name = checks.text("A stuck handler's name", name)
        checks.function(f"Stuck handler {name!r}: fn", fn)
        self.handle = fn


class MulticastStuckHandler:
    """Asks its handlers in order. The first that says `REPLAN` wins.

    Args:
        handlers: Whom to ask.
    """

    def __init__(self, handlers: Iterable[StuckHandler]) -> None:
        self.handlers = tuple(handlers)

    def handle(self, state: dict[str, Any], reason: str) -> StuckHandlerResult:
        return run_sync(first_resolution(self.handlers, state, reason))

    async def ahandle(self, state: dict[str, Any], reason: str) -> StuckHandlerResult:
        return await run_async(first_resolution(self.handlers, state, reason))


def first_resolution(
    handlers: Iterable[StuckHandler],
    state: State,
    reason: str,
    context: State = EMPTY,
    on_error: Callable[[Exception], None] = lambda error: None,
    mask: Callable[[str], str] = str,
) -> Logic[StuckHandlerResult]:
    """Ask each in turn. One that raises is logged, and the next is asked.

    Args:
        handlers: Whom to ask.
        state: The world state.
        reason: Why there is no plan.
        context: What a handler gets if it has parameters of these names.
        on_error: Told of each exception.
        mask: Takes the secrets out of a text.
    """
    for handler in _flat(handlers):
        forms = (getattr(handler, name, None) for name in ("handle", "ahandle"))
        sync, async_ = (it and partial(it, **_taken_by(it, context)) for it in forms)
        try:
            answer = yield Call.of(sync, async_, PrivateState(state), reason)
            if answer is not None:
                result = checks.instance("A stuck handler's answer", answer, StuckHandlerResult)
                if result.code == "REPLAN":
                    return result
        except GraphBubbleUp:
            raise
        except Exception as error:  # noqa: BLE001 - the edge of user code
            log_error(logger, logging.ERROR, "A stuck handler raised", error, mask)
            on_error(error)
    return StuckHandlerResult.no_resolution()


def _flat(handlers: Iterable[StuckHandler]) -> Iterator[StuckHandler]:
    for it in handlers:
        yield from _flat(it.handlers) if type(it) is MulticastStuckHandler else [it]


def _taken_by(handle: Callable[..., Any], context: State) -> State:
    later = list(signature(handle).parameters)[2:]
    return {name: value for name, value in context.items() if name in later}
