"""The tracer protocol, and the tracers that need no service."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from traceback import format_exception
from typing import Any, Protocol, runtime_checkable

from langgoap.model.action import ActionSpec
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.protocols import AnyMethod
from langgoap.model.result import ActionResult
from langgoap.model.values import State

logger = logging.getLogger("langgoap")
_LONGEST_TRACEBACK = 20_000  # characters


@runtime_checkable
class PlanningTracer(Protocol, metaclass=AnyMethod):
    """Watches a run. Define only the hooks that you want, sync or as `aon_...`.

    A hook's exception is logged, and never reaches the run.

    Example:
        ```python
        class Progress:
            def on_action_complete(self, result):
                print(result.action_name, result.success)


        GoapGraph(actions, tracer=Progress())
        ```
    """

    def on_plan_start(self, goal: Goal, state: State, strategy_name: str) -> None:
        """Planning begins, for the first plan or a later one."""

    def on_strategy_chosen(self, name: str) -> None:
        """A router has picked the strategy."""

    def on_plan_complete(self, plan: Plan, duration_ms: float) -> None:
        """A plan was found."""

    def on_plan_failed(self, reason: str, duration_ms: float) -> None:
        """No plan was found."""

    def on_replan(self, reason: str, new_plan: Plan) -> None:
        """The plan that was just found replaces an earlier one."""

    def on_action_start(self, action: ActionSpec, state: State) -> None:
        """An action is about to be called."""

    def on_action_retry(
        self, action: ActionSpec, attempt: int, exception: BaseException, backoff_ms: float
    ) -> None:
        """Call number `attempt` failed, and another follows in place."""

    def on_action_complete(self, result: ActionResult) -> None:
        """An action succeeded, failed or was denied."""

    def on_sensor_complete(self, name: str, updates: State) -> None:
        """A sensor has been read."""

    def on_goal_achieved(self, final_state: State) -> None:
        """The run has reached its goal."""


HOOKS = [name for name in vars(PlanningTracer) if name.startswith("on_")]


class NullTracer(PlanningTracer):
    """Does nothing."""


class LoggingTracer(PlanningTracer):
    """Logs plans and outcomes, and never the world state.

    Args:
        logger: The `langgoap` logger unless given.
        level: The level of each record.
    """

    def __init__(self, logger: logging.Logger = logger, level: int = logging.INFO) -> None:
        self._logger = logger
        self._level = level

    def _log(self, message: str, *args: object) -> None:
        self._logger.log(self._level, message, *args)

    def on_strategy_chosen(self, name: str) -> None:
        self._log("Planning with %s", name)

    def on_plan_complete(self, plan: Plan, duration_ms: float) -> None:
        self._log("Planned %s at cost %g, %.1f ms", plan.action_names, plan.total_cost, duration_ms)

    def on_plan_failed(self, reason: str, duration_ms: float) -> None:
        self._log("No plan: %s", reason)

    def on_replan(self, reason: str, new_plan: Plan) -> None:
        self._log("Replanned: %s", reason)

    def on_action_start(self, action: ActionSpec, state: State) -> None:
        self._log("%r started", action.name)

    def on_action_retry(
        self, action: ActionSpec, attempt: int, exception: BaseException, backoff_ms: float
    ) -> None:
        self._log("%r retries in %.0f ms, after %r", action.name, backoff_ms, exception)

    def on_action_complete(self, result: ActionResult) -> None:
        outcome = "succeeded" if result.success else f"failed: {result.error}"
        self._log("%r %s", result.action_name, outcome)

    def on_sensor_complete(self, name: str, updates: State) -> None:
        self._log("Sensor %r read %s", name, list(updates))

    def on_goal_achieved(self, final_state: State) -> None:
        self._log("Goal achieved")


class MultiTracer:
    """Passes each event to several tracers, in order. One's exception does not stop the rest.

    Args:
        tracers: Objects that each have some of the hooks.
    """

    def __init__(self, tracers: Iterable[object]) -> None:
        self.tracers = tuple(tracers)

    def __getattr__(self, name: str) -> Callable[..., None]:
        # For a wrapper that calls the hooks itself. A run calls the members, async ones too.
        if not name.startswith("on_"):
            raise AttributeError(name)

        def call_each(*args: object) -> None:
            for hook, _ in hooks(self, name):
                with contained(name):
                    if hook:
                        hook(*args)

        return call_each


def hooks(tracer: object, name: str) -> Iterator[tuple[Any, Any]]:
    """The sync and the async form of one hook, for each tracer in `tracer` that defines it."""
    if isinstance(tracer, MultiTracer):
        for member in tracer.tracers:
            yield from hooks(member, name)
        return
    sync, async_ = getattr(tracer, name, None), getattr(tracer, f"a{name}", None)
    if getattr(sync, "__func__", None) is getattr(PlanningTracer, name):
        sync = None
    if sync or async_:
        yield sync, async_


@contextmanager
def contained(what: str, mask: Callable[[str], str] = str) -> Iterator[None]:
    """Logs an exception from code that only watches a run, instead of raising it."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the edge of user code
        log_error(logger, logging.ERROR, f"{what} raised, and the run goes on", error, mask)


def log_error(
    log: logging.Logger, level: int, message: str, error: BaseException, mask: Callable[[str], str]
) -> None:
    """Log with the traceback, which goes as masked text if it holds a secret or is long."""
    text = "".join(format_exception(error))
    # A log file can't hold a lone surrogate, and would lose the whole entry.
    message, masked = (
        it.encode(errors="backslashreplace").decode() for it in (message, mask(text))
    )
    if masked == text and len(text) <= _LONGEST_TRACEBACK:
        log.log(level, "%s", message, exc_info=error)
    else:
        log.log(level, "%s\n%s", message, masked[:_LONGEST_TRACEBACK])
