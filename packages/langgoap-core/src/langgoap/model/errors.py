"""The errors that LangGOAP raises, and those that tools raise to it."""

from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches


class GoapError(Exception):
    """The base of every error that LangGOAP raises."""


class DefinitionError(GoapError, ValueError):
    """An action, a goal or an option is wrong. The message names the cause."""


class PlanningLimitError(GoapError):
    """The planner reached a limit with no plan in hand. One may still exist."""


class InterpretationError(GoapError):
    """A request could not be turned into a goal that the actions can serve."""


class UnreadableResult(GoapError):
    """A call returned, so it may have done its work, but what it found can't be told."""


class NotPerformed(Exception):
    """Raised by a tool that knows that its call changed nothing, as with a declined card.

    The action is blacklisted and the run replans, even if the action is `FIRE_ONCE`.

    Example:
        ```python
        if response.status_code == 402:
            raise NotPerformed("The card was declined")
        ```
    """


class RetryLater(Exception):
    """Raised by a tool to say that nothing happened, and that a later call may work.

    The step waits and is tried again, even under `FIRE_ONCE`: at most five times, unless its
    `qos` has a `max_attempts` above 1.

    Args:
        message: What to report if it never works.
        after: How long to wait. By default, as long as the action's backoff says.

    Example:
        ```python
        if response.status_code == 503:
            raise RetryLater(after=timedelta(seconds=2))
        ```
    """

    def __init__(self, message: str = "", *, after: timedelta | None = None) -> None:
        if after is not None and not isinstance(after, timedelta):
            raise DefinitionError(f"RetryLater: after must be a timedelta, not {after!r}.")
        super().__init__(message or "the tool asked to be tried later")
        self.after = after


def error_text(error: BaseException) -> str:
    if isinstance(error, KeyError):  # its own text is just the key
        return f"KeyError: {error}"
    return str(error) or type(error).__name__


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, to append to a message; or nothing."""
    near = get_close_matches(str(name), sorted(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
