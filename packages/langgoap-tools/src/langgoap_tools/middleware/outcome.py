"""The end of a call, as its record: what it showed, or why it does not count."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from langchain_core.tools import ToolException
from langgraph.types import Command

from langgoap.model.action import COST_USD, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.copies import PrivateState, detached
from langgoap.model.display import plain
from langgoap.model.errors import NotPerformed, RetryLater, UnreadableResult
from langgoap.model.values import State
from langgoap.rules import approval, outcomes, reading
from langgoap.rules.ledger import Report
from langgoap.rules.memory import UNPRICED, WRITTEN
from langgoap.rules.provenance import Origin
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.results import from_json_text, named_in
from langgoap.rules.subjects import digest
from langgoap.runtime.costs import CostAccumulator
from langgoap.runtime.storage.codec import pack_somehow
from langgoap.tools import adapter_of
from langgoap.tools.reading import Reader
from langgoap.tools.reading import Reading as ToolReading
from langgoap.tools.results import unwrap
from langgoap_tools.middleware.proposal import Proposal


def begin(call: Proposal, price: Mapping[str, float]) -> StepRecord:
    """Charge a call, and take it up."""
    known, record = call.known, call.record
    assert record.origin is not None
    known.add(record)
    known.provenance.begin(record.origin)
    record.charges, record.calls, record.attempts = dict(price), 1, record.attempts + 1
    known.move(record, Phase.STARTED)
    if record.once:
        record.outputs = {WRITTEN: plain(call.written)}
    return record


def _updates_in(call: Proposal, content: Any, artifact: Any) -> ToolReading:
    """What a tool returned, as its action would read it in a planned run."""
    action, state = call.action, PrivateState(call.state())
    if isinstance(content, Command):  # here a tool may also steer the agent
        content = Command(update=content.update)
    if adapter := adapter_of(action):
        return cast(ToolReading, adapter.read_result(content, artifact, state))
    answer = content.raw if isinstance(content, ToolReading) else unwrap(content, artifact)
    # Such an action has no `result_key`. Its one output is the result, unless that has fields.
    is_whole = len(action.outputs) == 1 and not isinstance(from_json_text(answer.result), Mapping)
    is_whole = is_whole and not named_in(answer.result, action.outputs)
    reader = Reader(result_key=action.outputs[0] if is_whole else None)
    return reader.read(action, answer, state)


def read(call: Proposal, content: Any, artifact: Any = None) -> Reading:
    updates = _updates_in(call, content, artifact)
    updates.result = None  # the model has it, so it needs no summary
    return reading.read(call.step, updates, call.state(), call.known)


def returned(call: Proposal, content: Any, artifact: Any) -> str | None:
    """Apply a result. Returns what the model should be told of it, beyond the result itself."""
    try:
        found = read(call, content, artifact)
    except UnreadableResult as error:
        return unreadable(call, error)
    except Exception as error:  # noqa: BLE001 - the edge of user code
        failed(call, error)
        is_own_error = isinstance(error, ToolException) or error is content
        call.record.in_doubt = not is_own_error and not call.record.once
        return None if is_own_error else f"This result does not count: {call.record.error}"
    success = succeeded(call, found)
    absent = " or ".join(map(repr, success.absent))
    return f"This result has no {absent}, which was expected." if absent else None


def succeeded(call: Proposal, found: Reading) -> outcomes.Success:
    known, record, catalog = call.known, call.record, call.rules.catalog
    success = outcomes.succeed(call.step, record, found, known)
    origin = record.origin
    assert origin is not None
    keys = [it for it in origin.results if known.is_fact(it) or it in catalog.producers]
    record.outputs = {
        key: pack_somehow(detached(known.values.stored(key)), call.thread.serde) for key in keys
    }
    subject = record.arguments = _subject_after(call, keys, found.result)
    for key in subject.keys() & keys:  # a value is not about itself
        origin.narrowed[key] = [it for it in origin.narrowed.get(key, subject) if it != key]
    # An action that requires a warning's `True` has dealt with it, and is no second opinion.
    checks = [it for it in origin.cautious if call.action.preconditions.get(it) is not True]
    record.origin = Origin(record.id, results=keys, narrowed=origin.narrowed)
    record.origin.cautious, record.origin.warnings = checks, origin.warnings
    return success


def _subject_after(call: Proposal, keys: list[str], result: object) -> dict[str, str]:
    """What a call is about, now that it has returned.

    One that replaces a value is about the new one. `about` may name a field of the result, such
    as the id of a new booking.
    """
    subject, origin = dict(call.record.arguments or {}), call.record.origin
    assert origin is not None
    if origin.narrowed:
        named = {it for names in origin.narrowed.values() for it in names}
        absent = named - subject.keys() - call.action.argument_types.keys()
        fields = named_in(from_json_text(result), absent) if absent else {}
        # With no value, it agrees with no call that has one.
        subject |= {name: digest(fields.get(name)) for name in absent}
    for key in keys:
        if key in subject and not call.known.is_fact(key):
            subject[key] = digest(call.known.values.stored(key))
    return subject


def failed(call: Proposal, error: Exception) -> None:
    record, known = call.record, call.known
    known.secrets.learn(call.all_known().values.world)
    if isinstance(error, RetryLater):
        outcomes.note_error(record, error, known)
        known.move(record, Phase.OPEN)
    elif record.once and not isinstance(error, NotPerformed):
        outcomes.note_error(record, error, known)
        known.move(record, Phase.UNKNOWN)
    else:
        outcomes.fail(call.step, record, error, known)


def unreadable(call: Proposal, error: Exception) -> str:
    record = call.record
    call.known.secrets.learn(call.all_known().values.world)
    record.ruled_out = outcomes.note_error(record, error, call.known)
    call.known.move(record, Phase.UNREADABLE)
    _doubt(record, call.action)
    return f"This result does not count: {record.error} Don't repeat the call. Tell the user."


def denied(call: Proposal, why: str) -> StepRecord:
    record, known = call.record, call.known
    known.add(record)
    known.move(record, Phase.ASKING)
    approval.deny(call.step, record, why, known)
    return record


def charge(
    call: Proposal, report: Report, meter: CostAccumulator, state: State, update: object
) -> None:
    """Add what an attempt reported, and its model calls, as far as they pass what it declared.

    What its `Command` adds to the totals in the agent's `state` counts as reported.
    """
    report.count(meter, state, update)
    if meter.unpriced and COST_USD not in (*call.action.resources, *report.charged):
        report.usage[UNPRICED] = 1
    if report.usage or report.charged:
        call.known.ledger.charge_report(call.record, call.action, report)


def cut_off(begun: StepRecord, catalog: Catalog) -> StepRecord:
    """The record of a call that had begun when its turn ended, and may have done its work."""
    record = replace(begun, error="the call was cut off", in_doubt=not begun.once)
    record.move(Phase.UNKNOWN if record.once else Phase.OPEN)
    if record.in_doubt and record.action in catalog.by_name:
        _doubt(record, catalog.by_name[record.action])
    return record


def _doubt(record: StepRecord, action: ActionSpec) -> None:
    """The facts that a call sets are unknown, but for a warning that it was to deal with."""
    keys = [
        key
        for key in action.fact_keys_set
        if callable(action.effects)
        or not (action.effects[key] is False and action.preconditions.get(key) is True)
    ]
    record.origin = record.origin and replace(record.origin, results=keys)
