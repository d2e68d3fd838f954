"""One call of an action."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langgoap.drive import Call, Logic
from langgoap.model.action import ActionSpec
from langgoap.model.copies import PrivateState
from langgoap.model.values import EMPTY, State
from langgoap.runtime.costs import CostAccumulator, metering


@dataclass(eq=False)
class Attempt:
    """A call that has been admitted and charged.

    Attributes:
        time_left: How long a policy lets the run wait for it.
        world: The state that it was called in.
        future: Set once it runs in the background.
        returned: The action's updates, if it ended with no `error`.
    """

    action: ActionSpec
    step: int
    meter: CostAccumulator
    time_left: float = math.inf
    future: Any = field(default=None, init=False)
    expires: float = field(default=math.inf, init=False)
    world: State = field(default=EMPTY, init=False)
    returned: State = field(default=EMPTY, init=False)
    error: Exception | None = field(default=None, init=False)

    @property
    def patience(self) -> float:
        """How long it is waited for, in seconds."""
        timeout = self.action.timeout
        own = math.inf if timeout is None else timeout.total_seconds()
        return min(own, self.time_left)

    def call(self, world: State) -> Logic[None]:
        self.world, self.expires = world, time.monotonic() + self.patience
        return self._call()

    def _call(self) -> Logic[None]:
        action = self.action
        if not (action.execute or action.aexecute):
            return
        try:
            with metering(self.meter):
                returned = yield Call.of(action.execute, action.aexecute, PrivateState(self.world))
            self.returned = checked_updates(returned, repr(action.name))
        except Exception as error:  # noqa: BLE001 - the edge of user code
            self.error = error

    def abandon(self) -> None:
        """Stop waiting. A coroutine is cancelled; a thread can only be left to finish."""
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
