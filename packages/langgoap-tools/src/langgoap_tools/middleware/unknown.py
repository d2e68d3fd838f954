"""Settles whether a `FIRE_ONCE` call happened: by its `reconcile`, or by a person."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langgoap.drive import Call, Logic
from langgoap.model.copies import PrivateState
from langgoap.model.display import as_text
from langgoap.model.errors import NotPerformed
from langgoap.model.values import State
from langgoap.rules import unknown
from langgoap.rules.calls import calling
from langgoap.rules.ledger import Report
from langgoap.rules.memory import REPLY, WRITTEN
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.tools import as_action
from langgoap_tools.middleware import outcome
from langgoap_tools.middleware.proposal import Proposal
from langgoap_tools.middleware.thread import Thread


class Unknown:
    """A call whose outcome is unknown.

    Attributes:
        record: Once it is settled, a record that takes the place of the one that was given.
    """

    def __init__(self, thread: Thread, lost: StepRecord, position: int) -> None:
        self._lost = lost
        self._call = call = Proposal(thread, lost.action, (lost.outputs or {})[WRITTEN], position)
        self.record = record = call.record
        record.id, record.call, record.arguments = lost.id, lost.call, lost.arguments
        record.phase, record.attempts = Phase.UNKNOWN, lost.attempts
        call.known.add(record)
        self._outputs = call.rules.catalog.outputs_of(call.action)

    @property
    def is_settled(self) -> bool:
        return self.record.phase is not Phase.UNKNOWN

    def settle(self, ask: Callable[[State], Logic[object]] | None) -> Logic[None]:
        """Try to. `ask` puts a question to a person."""
        if self._call.action.reconcile:
            yield from self._reconcile()
        if ask and not self.is_settled:
            self._hear((yield from ask(self.question())))

    def _reconcile(self) -> Logic[None]:
        call = self._call
        finder, state = as_action(call.action.reconcile), PrivateState(call.state())
        with suppress(Exception):  # the edge of user code: a person is asked instead
            try:
                with calling(call.current(Report())):
                    found = yield Call.of(finder.execute, finder.aexecute, state)
            except NotPerformed:
                call.known.move(self.record, Phase.OPEN)
                return
            self._succeed(outcome.read(call, found))

    def question(self) -> dict[str, Any]:
        call = self._call
        return unknown.question(self._lost, call.written, self._outputs, call.known)

    def _hear(self, answer: object) -> None:
        call, producers = self._call, self._call.rules.catalog.producers
        happened, outputs = unknown.read_answer(answer, self._outputs, producers, call.known)
        if happened:
            effects = call.action.effects_in(PrivateState(call.state()))
            self._succeed(Reading(effects, outputs, outputs))
        elif happened is False:
            call.known.move(self.record, Phase.OPEN)

    def _succeed(self, found: Reading) -> None:
        outcome.succeeded(self._call, found)
        reply = "It did happen." if found.result in (None, {}) else as_text(found.result)
        self.record.outputs = {**(self.record.outputs or {}), REPLY: reply}
