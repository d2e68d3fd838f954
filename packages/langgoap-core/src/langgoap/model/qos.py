"""How often an action may be attempted before a failure counts."""

from dataclasses import dataclass
from datetime import timedelta
from random import Random

from langgoap.model import checks
from langgoap.model.errors import DefinitionError


@dataclass(frozen=True, slots=True)
class ActionQos:
    """Retries in place, with exponential backoff. Every attempt is charged.

    Attributes:
        max_attempts: Calls in all, the first included.
        backoff_initial_ms: The wait before the second call.
        backoff_multiplier: How much longer each later wait is.
        backoff_max_ms: The longest wait.
        jitter: The share of each wait, from 0 to 1, that may be cut off at random.
        retryable_exceptions: Other exceptions fail at once.
        at_most_once: A call that may have happened is never repeated. See `FIRE_ONCE`.

    Example:
        ```python
        patient = ActionQos(max_attempts=4, retryable_exceptions=(httpx.HTTPStatusError,))
        goapify_tool(get_weather, result_key="degrees", qos=patient)
        ```
    """

    max_attempts: int = 1
    backoff_initial_ms: float = 250
    backoff_multiplier: float = 2
    backoff_max_ms: float = 30_000
    jitter: float = 0
    retryable_exceptions: tuple[type[BaseException], ...] = (Exception,)
    at_most_once: bool = False

    def __post_init__(self) -> None:
        checks.count("ActionQos: max_attempts", self.max_attempts, least=1)
        for name in ("backoff_initial_ms", "backoff_multiplier", "backoff_max_ms"):
            checks.amount(f"ActionQos: {name}", getattr(self, name))
        jitter = float(self.jitter) if isinstance(self.jitter, bool) else self.jitter
        if checks.amount("ActionQos: jitter", jitter) > 1:
            raise DefinitionError(f"ActionQos: jitter must be from 0 to 1, not {self.jitter}.")
        if self.at_most_once and self.max_attempts > 1:
            raise DefinitionError("ActionQos: at_most_once rules out max_attempts above 1.")
        retryable = checks.instances(
            "ActionQos: retryable_exceptions", self.retryable_exceptions, type
        )
        checks.settle(self, retryable_exceptions=retryable)

    def allows_retry(self, attempts: int, error: BaseException) -> bool:
        """Whether another call may follow when call number `attempts` raised `error`."""
        return attempts < self.max_attempts and isinstance(error, self.retryable_exceptions)

    def backoff_ms(self, attempts: int, rng: Random) -> float:
        """The wait after call number `attempts`."""
        growth = self.backoff_multiplier ** min(attempts - 1, 64)
        wait = min(self.backoff_initial_ms * growth, self.backoff_max_ms)
        return wait * (1 - self.jitter * rng.random())


@dataclass(frozen=True, slots=True)
class Poll:
    """Repeats a call until its result shows the action's declared effects. Each call is charged.

    Args:
        every: The wait between two calls.
        timeout: How long after the first call the last may start. Then the last result stands.

    Example:
        ```python
        every_5s = Poll(every=timedelta(seconds=5), timeout=timedelta(minutes=10))
        goapify_tool(job_status, effects={"ready": True}, read_only=True, poll=every_5s)
        ```
    """

    every: timedelta = timedelta(seconds=5)
    timeout: timedelta = timedelta(minutes=10)

    def __post_init__(self) -> None:
        for name in ("every", "timeout"):
            field = f"Poll: {name}"
            checks.span(field, checks.instance(field, getattr(self, name), timedelta))


FIRE_ONCE = ActionQos(at_most_once=True)
"""For calls that can't be undone: at most one in a run, through failures, replans and crashes."""
