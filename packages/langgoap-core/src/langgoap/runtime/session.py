"""What one call of `invoke` or `stream` keeps in memory. A resumed run starts without it."""

import time
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp

from langgoap.compat.checkpoints import Saver
from langgoap.compat.claims import OneCaller
from langgoap.model.errors import GoapError
from langgoap.rules.secrets import Secrets
from langgoap.rules.undo import standing
from langgoap.runtime.conversation import Conversation
from langgoap.runtime.costs import Rates
from langgoap.tracing.tracers import contained

SESSION = "__langgoap_session"

HOST = "__langgoap_host"


@dataclass
class Host:
    """What a host, such as the planner tool, tells one run: in its `configurable`, under `HOST`.

    Attributes:
        requested: The keys whose values a request gave.
        memory: The conversation's `FIRE_ONCE` calls.
        run_id: For a run that may be sent again from its start, after its checkpoints were lost.
        secrets: The run sets this, so that the host can mask its answer.
        standing: The run sets this as it stops: by its id, the steps that a pause or error leaves.
    """

    requested: Sequence[str] = ()
    memory: Conversation | None = None
    run_id: str | None = None
    secrets: Secrets | None = None
    standing: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Session:
    saver: Saver | None
    caller: OneCaller | None = None
    host: Host = field(default_factory=Host)
    is_streamed: bool = True  # if so, its reader may stop it after any superstep
    is_read: bool = True  # whether anyone may see its updates and progress events
    breakpoints: Container[str] = ()  # the nodes before or after which the graph stops
    waits_for_parents: bool = False  # false if it has none, or they store nothing until they end
    rates: Rates = field(default_factory=dict)  # prices for the models that the price list lacks
    run: Any = None  # the `Run`, which the first node loads
    run_id: str = ""
    step_id: str | None = None  # the step that the tracers are being told of
    prepaid: set[str] = field(default_factory=set)  # the steps whose `reconcile` has been charged
    clock: float = field(default_factory=time.monotonic)
    cleanups: list[Callable[[], None]] = field(default_factory=list)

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
        if self.host.memory:
            left = standing(self.run.known) if self.run and error else ()
            self.host.standing[self.run_id] = [it.action for it in left]
            self.host.memory.close()
        for cleanup in self.cleanups:
            with contained("A cleanup"):
                cleanup()
        self.run, self.cleanups = None, []  # they refer back to this, and hold the run's values


class CurrentRun(NamedTuple):
    """Where an event or a call comes from.

    Attributes:
        run_id: Tells concurrent runs apart, and lasts through pauses.
        thread_id: LangGraph's thread, if there is one.
        step_id: In a tracer's `on_action_...` hook, the step.
    """

    run_id: str
    thread_id: str | None
    step_id: str | None


def current_run() -> CurrentRun:
    """Tell which run and thread a tracer's hook, a sensor or an action is called from.

    Returns:
        The `run_id`, the `thread_id` and, in a tracer's hook for a step, the `step_id`.

    Raises:
        GoapError: Outside a run.

    Example:
        ```python
        class Audit:
            def on_action_complete(self, result):
                print(current_run().thread_id, result.action_name)
        ```
    """
    try:
        options = get_config()["configurable"]
        session: Session = options[SESSION]
    except (RuntimeError, KeyError):
        raise GoapError("current_run() was called outside a run.") from None
    thread = options.get("thread_id")
    return CurrentRun(session.run_id, None if thread is None else str(thread), session.step_id)


def at_invocation_end(cleanup: Callable[[], None]) -> None:
    """For tracers: call `cleanup` when this invocation ends, pauses or raises."""
    get_config()["configurable"][SESSION].cleanups.append(cleanup)
