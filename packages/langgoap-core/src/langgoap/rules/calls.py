"""What an action can learn about the call that it is in, and report on it."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from decimal import Decimal
from functools import cached_property
from numbers import Real
from threading import Lock

from langgoap.drive import Setting
from langgoap.model.action import COST
from langgoap.model.errors import GoapError
from langgoap.rules.ledger import Report, added


class CurrentCall:
    """One attempt of a step, as `current_call()` gives it.

    Attributes:
        attempt: Which attempt this is, from 1.
        subgoal: The name of the subgoal that the step is for, or None.
    """

    def __init__(
        self, attempt: int, subgoal: str | None, key: Callable[[], str], report: Report
    ) -> None:
        self.attempt, self.subgoal = attempt, subgoal
        self._key, self._report = key, report
        self._lock = Lock()

    @cached_property
    def idempotency_key(self) -> str:
        """The same for every attempt of this step with these arguments, and for no other step."""
        return self._key()

    def charge(self, **resources: float) -> None:
        """Report a price that is known only at the call. Several reports add up.

        The attempt costs the larger of what its action declares, and what it reported plus
        its model calls.

        Args:
            **resources: The amount of each resource, as in `cost_usd=0.37`.

        Raises:
            GoapError: If an amount is not a finite number of zero or more.
        """
        if COST in resources:
            raise GoapError(f"charge() takes resources, such as cost_usd, and {COST!r} is not one.")
        for name, amount in resources.items():
            number = isinstance(amount, Real | Decimal) and not isinstance(amount, bool)
            if not (number and math.isfinite(amount) and amount >= 0):
                raise GoapError(f"charge() needs a number of 0 or more for {name}, not {amount!r}.")
        amounts = {name: float(amount) for name, amount in resources.items()}
        with self._lock:
            self._report.charged = added(self._report.charged, amounts)


_current = ContextVar[CurrentCall]("langgoap_current_call")


def current_call() -> CurrentCall:
    """The call that the running action is in.

    Returns:
        Its `attempt`, `subgoal` and `idempotency_key`, and `charge(**resources)`.

    Raises:
        GoapError: Outside an action.

    Example:
        ```python
        def pay(order_id: str) -> str:
            call = current_call()
            receipt = bank.pay(order_id, idempotency_key=call.idempotency_key)
            call.charge(cost_usd=receipt.fee)
            return receipt.id
        ```
    """
    if (call := _current.get(None)) is None:
        raise GoapError(
            "current_call() works only inside an action. In a thread that the action starts, "
            "pass on the object that it returned."
        )
    return call


def calling(call: CurrentCall) -> Setting[CurrentCall]:
    """Make `call` what `current_call()` gives, in this context."""
    return Setting(_current, call)
