"""One call of an action."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.values import EMPTY, State
from langgoap.runtime.costs import CostAccumulator, metering
from langgoap.runtime.drive import Call, Sleep, Steps
from langgoap.runtime.view import PrivateState


@dataclass(eq=False)
class Attempt:
    """A call that has been admitted and charged.

    Attributes:
        delay: The backoff to sleep before the call, in seconds.
        time_left: How long a policy lets the run wait for it.
        future: Set once it runs in the background.
        returned: The action's updates, if it ended with no `error`.
    """

    action: ActionSpec
    step: int
    meter: CostAccumulator
    delay: float = 0.0
    time_left: float = math.inf
    future: Any = field(default=None, init=False)
    expires: float = field(default=math.inf, init=False)
    abandoned: bool = field(default=False, init=False)
    returned: State = field(default=EMPTY, init=False)
    error: Exception | None = field(default=None, init=False)

    @property
    def patience(self) -> float:
        """How long it is waited for, in seconds."""
        timeout = self.action.timeout
        own = math.inf if timeout is None else self.delay + timeout.total_seconds()
        return min(own, self.time_left)

    def call(self, world: State) -> Steps[None]:
        self.expires = time.monotonic() + self.patience
        return self._call(world)

    def _call(self, world: State) -> Steps[None]:
        action = self.action
        if self.delay:
            yield Sleep(self.delay)
        if self.abandoned or not (action.execute or action.aexecute):
            return
        try:
            with metering(self.meter):
                returned = yield Call.of(action.execute, action.aexecute, PrivateState(world))
            self.returned = checked_updates(returned, repr(action.name))
        except Exception as error:  # noqa: BLE001 - the edge of user code
            self.error = error

    def abandon(self) -> None:
        """Stop waiting. A coroutine is cancelled; a thread can only be left to finish."""
        self.abandoned = True
        if self.future is not None:
            self.future.cancel()


def checked_updates(returned: object, who: str) -> State:
    """What user code returned, as updates to the world state."""
    if returned is None:
        return EMPTY
    if not isinstance(returned, Mapping) or not all(isinstance(key, str) for key in returned):
        kind = type(returned).__name__
        raise TypeError(f"{who} must return None or a dict with string keys, not this {kind}.")
    return returned


def error_text(error: BaseException) -> str:
    return str(error) or type(error).__name__
