"""The record of one step of a run."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class ActionResult:
    """What came of one time that the executor took up an action.

    Attributes:
        action_name: The action.
        success: Whether its updates were applied.
        error: Why they were not: the exception's text, if there was one.
        attempts: Calls made, with retries in place. Zero if it was denied or lacked an input.
        updated: The keys that the call wrote, beyond its declared effects.
        summary: The start of a tool's result as text, if no key holds that result.
        edited: The arguments that a person changed when they approved it.
        step: The step's position, counted on through all the plans of the run.
    """

    action_name: str
    success: bool
    error: str | None = None
    attempts: int = 1
    updated: tuple[str, ...] = ()
    summary: str | None = None
    edited: tuple[str, ...] = ()
    step: int = field(default=0, compare=False)
