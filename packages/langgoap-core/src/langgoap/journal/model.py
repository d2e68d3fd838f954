"""The journal's definitions and answers. They need no database."""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from enum import Enum
from numbers import Integral
from typing import Literal
from uuid import UUID

from langgoap.model import checks
from langgoap.model.action import MAKESPAN
from langgoap.model.errors import DefinitionError, GoapError, did_you_mean
from langgoap.model.values import State


class JournalError(GoapError):
    """The journal's database can't be used. The message names it, without its password."""


@dataclass(frozen=True)
class Budget:
    """A cap on a resource, over all the runs that share a `Journal`.

    Budgets with the same `key` and `by` count the same charges. So a daily and a monthly one
    can stand together, and a change of `max` or `per` forgets nothing.

    Args:
        key: The resource, as in an action's `resources`.
        max: The most that may be spent.
        per: The length of the sliding window. With `None`, a charge counts for ever.
        by: A key of the world state. Each of its values has a budget of its own.

    Example:
        ```python
        Budget("cost_usd", max=50, per=timedelta(days=1), by="user_id")
        ```
    """

    key: str
    _: KW_ONLY
    max: float
    per: timedelta | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        who = f"Budget {checks.text('A key', self.key)!r}:"
        if self.key == MAKESPAN:
            raise DefinitionError(f"{who} a makespan is not a sum, so runs can't share it.")
        checks.settle(self, max=checks.amount(f"{who} max", self.max))
        if checks.span(f"{who} per", self.per) == timedelta(0):
            raise DefinitionError(f"{who} per must be longer than zero.")
        if self.by is not None:
            checks.text(f"{who} by", self.by)

    def __str__(self) -> str:
        per = f" per {self.per}".removesuffix(", 0:00:00") if self.per else ""
        by = f" for each {self.by}" if self.by else ""
        return f"{self.key} <= {self.max:.15g}{per}{by}"

    def subject(self, state: State) -> str | None:
        """Whose budget a run with this world state draws on; `None` if it is everyone's.

        It is text, so that user 42 gets no second budget as `"42"`.

        Raises:
            DefinitionError: The state lacks the key `by`, or its value is no id.
        """
        if self.by is None:
            return None
        value = state.get(self.by)
        if isinstance(value, Enum):
            value = value.value
        if reveal := getattr(value, "get_secret_value", None):
            value = reveal()
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, str | Integral | UUID):
            return str(value)
        who = f"Budget {self.key!r} is kept for each {self.by!r}"
        if value is None:
            hint = did_you_mean(self.by, state.keys() - {self.by})
            raise DefinitionError(f"{who}, which the world state lacks.{hint}")
        raise DefinitionError(
            f"{who}, which must be text, a whole number or a UUID, not a {type(value).__name__}."
        )


@dataclass(frozen=True, slots=True)
class Claim:
    """Where a call that is made at most once stands.

    Attributes:
        status: `"yours"`: make the call. `"done"`: use `result`. `"running"`: a live owner is
            making it, so wait and claim again. `"unknown"`: it may have happened, since its owner
            said so or died. `"earlier"`, from a conversation only: it was made before the person's
            last message, so they are asked.
        owner: Who claimed it.
        since: When it was claimed, or, if it is done, when its result was recorded.
        ticket: Names this one claim, for `Journal.claim(replacing=...)`.
        result: The recorded text, if it is done.
        repeated: It is yours, and already was. A caller with no record of that has lost its
            checkpoints, and may have made the call.
    """

    status: Literal["yours", "done", "running", "unknown", "earlier"]
    owner: str
    since: datetime
    ticket: str
    result: str | None = None
    repeated: bool = False
