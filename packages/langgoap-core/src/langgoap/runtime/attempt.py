"""One call of an action."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from typing import Any

from langgoap.drive import Call, Logic
from langgoap.model.copies import PrivateState
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.rules.calls import CurrentCall, calling
from langgoap.rules.ledger import Amounts, Report
from langgoap.rules.records import StepRecord
from langgoap.runtime.costs import CostAccumulator, metering


@dataclass(eq=False, slots=True)
class Attempt:
    """A call that has been admitted and charged.

    Attributes:
        current: What the action's `current_call()` gives.
        report: What it reports through that.
        time_left: How long a policy lets the run wait for it.
        claims: What keeps its claims in a journal alive while it runs.
        world: The state that it was called in.
        future: Set once it runs in the background.
        excess: What it has been charged beyond its declared price.
        has_ended: Whether the body has returned or raised, which may be after the run gave up.
        returned: What it returned, if it ended with no `error`.
    """

    step: GroundAction
    record: StepRecord
    meter: CostAccumulator
    current: CurrentCall
    report: Report
    time_left: float = math.inf
    claims: Sequence[Callable[[], AbstractContextManager[None]]] = ()
    future: Any = field(default=None, init=False)
    expires: float = field(default=math.inf, init=False)
    world: State = field(default=EMPTY, init=False)
    excess: Amounts = field(default=EMPTY, init=False)
    has_ended: bool = field(default=False, init=False)
    returned: object = field(default=None, init=False)
    error: Exception | None = field(default=None, init=False)

    @property
    def patience(self) -> float:
        """How long it is waited for, in seconds."""
        timeout = self.step.action.timeout
        own = math.inf if timeout is None else timeout.total_seconds()
        return min(own, self.time_left)

    def call(self, world: State) -> Logic[None]:
        self.world, self.expires = world, time.monotonic() + self.patience
        return self._call()

    def _call(self) -> Logic[None]:
        action = self.step.action
        try:
            if action.execute or action.aexecute:
                state, sync, async_ = PrivateState(self.world), action.execute, action.aexecute
                call = Call(
                    sync and partial(self._blocking, state), async_ and partial(async_, state)
                )
                with self._holding_claims(), metering(self.meter), calling(self.current):
                    self.returned = yield call
        except Exception as error:  # noqa: BLE001 - the edge of user code
            self.error = error
        except BaseException:
            if action.aexecute:  # a coroutine ends when it is cancelled; a thread goes on
                self.error, self.has_ended = TimeoutError("it was cancelled"), True
            raise
        self.has_ended = True

    def _blocking(self, state: dict[str, Any]) -> object:
        """Notes its own end, since the task that waits for its thread may have been cancelled."""
        assert self.step.action.execute is not None
        try:
            with self._holding_claims():
                returned = self.returned = self.step.action.execute(state)
        except Exception as error:
            self.error, self.has_ended = error, True
            raise
        self.has_ended = not isawaitable(returned)
        return returned

    def _holding_claims(self) -> AbstractContextManager[object]:
        if not self.claims:
            return nullcontext()
        held = ExitStack()
        for claim in self.claims:
            held.enter_context(claim())
        return held

    def abandon(self) -> None:
        """Stop waiting. A coroutine is cancelled; a thread can only be left to finish."""
        if self.future is not None:
            self.future.cancel()


LATE: dict[tuple[str, str], Attempt] = {}
"""The `FIRE_ONCE` calls of this process that their runs stopped waiting for, by run and step."""
