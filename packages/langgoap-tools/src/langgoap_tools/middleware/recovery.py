"""After a crash, no call is made again without a charge of its own, and a yes of its own."""

from collections.abc import Iterator

from langgoap.drive import Logic
from langgoap.model.display import as_json
from langgoap.rules import approval
from langgoap.rules.admission import has_happened
from langgoap.rules.ledger import Amounts
from langgoap.rules.memory import REPLY, load
from langgoap.rules.records import StepRecord
from langgoap_tools.middleware import admission, outcome
from langgoap_tools.middleware.attempts import Attempts, attempts_in
from langgoap_tools.middleware.proposal import Proposal
from langgoap_tools.middleware.replies import Refusal, Reused
from langgoap_tools.middleware.unknown import Unknown


def recover(
    call: Proposal, call_id: str, price: Amounts, records: list[StepRecord]
) -> Logic[Attempts]:
    """Go on with an admitted call, in a turn that has been resumed.

    Its lost attempts are added to `records`. Returns its marks, or raises a `Refusal`.
    """
    turn = yield from attempts_in(call.thread)
    entry, attempts = call.thread.admitted[call_id], turn.pop(call_id)
    begun = [load(entry["record"])] * entry.get("lost", 0) + attempts.begun()
    if attempts.is_paused:
        begun.pop()
    if not begun:
        return attempts
    records += (lost := [outcome.cut_off(it, call.rules.catalog) for it in begun])
    if lost[-1].once:
        unknown = Unknown(call.thread, lost[-1], call.record.position)
        yield from unknown.settle(attempts.answer)
        if not unknown.is_settled:
            yield from attempts.ask(unknown.question())
        records.append(unknown.record)
        if has_happened(unknown.record):
            raise Reused((unknown.record.outputs or {})[REPLY])
    try:
        admission.check_caps(call, price, [*lost, *_others(call, turn)])
        if "approved" in entry and lost[-1].once:  # one question is all that a call can ask
            raise Refusal("It did not happen. Make the call again, for a person to approve.")
        if "approved" in entry:
            yield from _approve_again(call, attempts, records)
    except Refusal as refusal:
        raise Refusal(f"An attempt was cut off, and stays charged. {refusal}") from None
    return attempts


def _others(call: Proposal, others: dict[str, Attempts]) -> Iterator[StepRecord]:
    """What the turn's other calls may take. The earlier ones have first claim on the caps."""
    for call_id, attempts in others.items():
        record, begun = load(call.thread.admitted[call_id]["record"]), attempts.begun()
        yield from begun
        if record.position < call.record.position or not begun:
            yield record


def _approve_again(call: Proposal, attempts: Attempts, records: list[StepRecord]) -> Logic[None]:
    preface = "An attempt at this was cut off."
    question = approval.request(call.action, call.written, call.known, preface=preface)
    question["review_configs"][0]["allowed_decisions"] = ["approve", "reject"]
    answer = yield from attempts.answer(question)
    verdict = approval.read_answer(call.action, call.written, answer, call.known)
    if verdict.updates:
        edits = as_json(approval.shown(verdict.updates, call.known.secrets))
        raise Refusal(f"A person wants it made with {edits}.")
    if verdict.error:
        records.append(outcome.denied(call, verdict.error))
        raise Refusal("A person denied another.")
