"""The errors that LangGOAP raises, and the one that tools raise to it."""

from collections.abc import Iterable
from difflib import get_close_matches


class GoapError(Exception):
    """The base of every error that LangGOAP raises."""


class DefinitionError(GoapError, ValueError):
    """An action, a goal or an option is wrong. The message names the cause."""


class PlanningLimitError(GoapError):
    """The planner reached a limit with no plan in hand. One may still exist."""


class InterpretationError(GoapError):
    """A request could not be turned into a goal that the actions can serve."""


class NotPerformed(Exception):
    """Raised by a tool that knows that its call changed nothing, as with a declined card.

    The action is blacklisted and the run replans, even if the action is `FIRE_ONCE`.
    """


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, to append to a message; or nothing."""
    near = get_close_matches(str(name), sorted(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
