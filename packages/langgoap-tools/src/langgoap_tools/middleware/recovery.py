"""After a crash, no call is made again without a charge of its own, and a yes of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgoap.compat.marks import Marks
from langgoap.drive import Logic
from langgoap.model.display import as_json
from langgoap.rules import approval
from langgoap.rules.ledger import Amounts
from langgoap.rules.memory import REPLY, load
from langgoap.rules.records import StepRecord
from langgoap_tools.middleware import admission, outcome
from langgoap_tools.middleware.admission import Refusal
from langgoap_tools.middleware.attempts import Attempts
from langgoap_tools.middleware.proposal import Proposal
from langgoap_tools.middleware.thread import Thread
from langgoap_tools.middleware.unknown import Unknown


class HasHappened(Exception):
    """The call that was cut off did its work. The message stands in for its result."""


@dataclass
class Recovery:
    """One admitted call of a turn that has been resumed.

    Attributes:
        turn: The marks of each of the turn's calls.
        records: The call's outcome, to which its lost attempts are added.
    """

    thread: Thread
    call_id: str
    records: list[StepRecord]
    turn: dict[str, Attempts] = field(default_factory=dict)

    def run(
        self, call: Proposal, price: Amounts, marks: Marks, serde: SerializerProtocol | None
    ) -> Logic[Attempts]:
        """Returns the call's marks, if it may be made.

        Raises:
            Refusal: If it may not.
            HasHappened: If it need not.
        """
        checkpoint = self.thread.checkpoint or marks.checkpoint
        found = yield from marks.read(checkpoint)
        self.turn = {it: Attempts(marks, checkpoint, it, found) for it in self.thread.admitted}
        entry, attempts = self.thread.admitted[self.call_id], self.turn[self.call_id]
        lost = [load(entry["record"])] * entry.get("lost", 0) + attempts.begun()
        if attempts.is_paused:
            lost.pop()
        if not lost:
            return attempts
        lost = [outcome.cut_off(it, call.rules.catalog) for it in lost]
        self.records += lost
        try:
            if lost[-1].once:
                yield from self._settle(Unknown(self.thread, lost[-1], call.record.position, serde))
            admission.check_caps(call, price, [*lost, *self._others(call)])
            if "approved" in entry and lost[-1].once:  # one question is all that a call can ask
                raise Refusal("It did not happen. Make the call again, for a person to approve.")
            if "approved" in entry:
                yield from self._approve_again(call)
        except Refusal as refusal:
            raise Refusal(f"An attempt was cut off, and stays charged. {refusal}") from None
        return attempts

    def _others(self, call: Proposal) -> Iterator[StepRecord]:
        """What the turn's other calls may take. The earlier ones have first claim on the caps."""
        for call_id, entry in self.thread.admitted.items():
            if call_id != self.call_id:
                record, begun = load(entry["record"]), self.turn[call_id].begun()
                yield from begun
                if record.position < call.record.position or not begun:
                    yield record

    def _settle(self, unknown: Unknown) -> Logic[None]:
        attempts = self.turn[self.call_id]
        yield from unknown.reconcile()
        if not unknown.is_settled:
            unknown.hear((yield from attempts.answer(unknown.question())))
        if not unknown.is_settled:
            yield from attempts.ask(unknown.question())
        self.records.append(unknown.record)
        if unknown.has_happened:
            raise HasHappened((unknown.record.outputs or {})[REPLY])

    def _approve_again(self, call: Proposal) -> Logic[None]:
        preface = "An attempt at this was cut off."
        question = approval.request(call.action, call.written, call.known, preface=preface)
        question["review_configs"][0]["allowed_decisions"] = ["approve", "reject"]
        answer = yield from self.turn[self.call_id].answer(question)
        verdict = approval.read_answer(call.action, call.written, answer, call.known)
        if verdict.updates:
            edits = as_json(approval.shown(verdict.updates, call.known.secrets))
            raise Refusal(f"A person wants it made with {edits}.")
        if verdict.error:
            self.records.append(outcome.denied(call, verdict.error))
            raise Refusal("A person denied another.")
