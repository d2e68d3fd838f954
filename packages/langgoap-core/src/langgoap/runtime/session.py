"""What one call of `invoke` or `stream` keeps in memory. A resumed run starts without it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp

from langgoap.model.errors import GoapError
from langgoap.tracing.tracers import contained

if TYPE_CHECKING:
    from langgoap.compat.checkpoints import Saver
    from langgoap.model.goal import Goal
    from langgoap.planning.route import Route
    from langgoap.runtime.attempt import Attempt
    from langgoap.runtime.costs import Rates
    from langgoap.runtime.frontier import Frontier

SESSION = "__langgoap_session"


class Aim(NamedTuple):
    """A run's goal as it was given, with the host's constraints, and as ways to reach it."""

    given: Goal
    goal: Goal
    routes: list[Route]
    facts: set[str]  # the keys that it names


@dataclass
class Session:
    saver: Saver | None
    has_breakpoint: bool  # one that stops the graph between two executor supersteps
    waits_for_parents: bool  # false if they store nothing until they end
    rates: Rates  # prices for the models that the price list lacks
    run_id: str = ""
    clock: float = field(default_factory=time.monotonic)
    # An action in `Progress.started` that is missing here was started by a process that is gone.
    attempts: dict[str, Attempt] = field(default_factory=dict)
    retry_at: dict[str, float] = field(default_factory=dict)  # when each backoff ends
    admits_next: bool = False  # whether the next superstep only admits
    frontier: Frontier | None = None
    cleanups: list[Callable[[], None]] = field(default_factory=list)
    aim: Aim | None = None

    @cached_property
    def rng(self) -> Random:
        return Random(0)

    def lap(self) -> float:
        """The seconds since the last lap."""
        before, self.clock = self.clock, time.monotonic()
        return self.clock - before

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        expected = isinstance(error, GoapError | GraphBubbleUp)
        if self.saver and self.run_id and isinstance(error, Exception) and not expected:
            error.add_note(
                "The run stopped, and starts no more calls. Once the cause is mended (is the "
                "checkpointer's database up?), invoke(None, config) resumes it."
            )
        for attempt in self.attempts.values():
            attempt.abandon()
        for cleanup in self.cleanups:
            with contained("A tracer's cleanup"):
                cleanup()


def current_run_id() -> str:
    """Tells concurrent runs apart, in a tracer or an action. It lasts through pauses."""
    session: Session = get_config()["configurable"][SESSION]
    return session.run_id


def at_invocation_end(cleanup: Callable[[], None]) -> None:
    """For tracers: call `cleanup` when this invocation ends, pauses or raises."""
    get_config()["configurable"][SESSION].cleanups.append(cleanup)
