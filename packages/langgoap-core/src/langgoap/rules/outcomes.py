"""What the end of a call changes: in its record, in the values, and in what may be tried."""

from collections.abc import Iterable
from typing import NamedTuple

from langgoap.model.display import clip
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.values import State, is_fact_value, is_hashable
from langgoap.rules.admission import may_overwrite
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.ledger import price_of_undo
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.values import ABSENT, are_equal

_FACT_CHARS = 100


class Success(NamedTuple):
    """How a call that returned departed from the plan.

    Attributes:
        missed: What it gave in place of each declared effect and output, in words.
        absent: The outputs that are still not there.
        surprises: The facts and outputs that it changed, and did not declare.
        stale: The results that went stale through it.
    """

    missed: list[str]
    absent: list[str]
    surprises: list[str]
    stale: list[str]


def succeed(
    step: GroundAction,
    record: StepRecord,
    reading: Reading,
    known: Knowledge,
    expected: State | None = None,
) -> Success:
    """Apply a reading. `expected` is what the plan counted on, if not the reading's effects."""
    action, values, origin = step.action, known.values, record.origin
    assert origin is not None
    expected = reading.effects if expected is None else expected
    outputs = known.catalog.outputs_of(action)
    shown, results, undeclared, cautious, warnings = {}, {}, {}, [], []
    for name, value in {**reading.effects, **reading.updates}.items():
        key = step.write_key(name)
        if is_check := reading.effects.get(name) is False:
            cautious.append(key)
        if (value is True or may_overwrite(step, name, known)) and not _is_overtaken(
            key, record, known
        ):
            shown[name] = results[key] = value
            if name not in outputs and name not in expected:
                undeclared[key] = value
            if is_check and is_fact_value(value, True):
                if known.warning_on(key) or not values.holds(key, True):
                    warnings.append(key)
            elif value is True and known.warning_on(key):
                warnings.append(key)  # the same `True` again does not lift another step's
    if step.value_key:
        results[step.value_key] = reading.result
    surprises = departures(undeclared, known) if undeclared else []
    origin.cautious, origin.warnings = tuple(cautious), tuple(warnings)
    stale = known.give(origin, results)
    if action.undo:
        record.outputs = {name: value for name, value in shown.items() if name not in expected}
        known.ledger.reserve(record, {} if record.reused else price_of_undo(action))
    record.ruled_out = record.error = record.error_type = None
    known.move(record, Phase.DONE)

    missed, absent = [], []
    for name, value in expected.items():
        if not is_fact_value(found := values.stored(step.write_key(name)), value):
            missed.append(_instead(name, found, value, known))
    for name in outputs:
        if name not in shown and not values.has(step.write_key(name)):
            absent.append(name)
            missed.append(f"no {name!r}")
    if missed:
        _count_failure(step, record, f"it gave {' and '.join(missed)}", final=bool(warnings))
    return Success(missed, absent, surprises, stale)


def contradiction(step: GroundAction, reading: Reading) -> str | None:
    """Why a reading may not be used: it gives another value than the goal expects."""
    for name, value in step.expected.items():
        if name in reading.updates and not are_equal(reading.updates[name], value):
            return f"{step.action.name!r} gave another {name!r} than the one that was asked for."
    return None


def departures(updates: State, known: Knowledge) -> list[str]:
    """The facts in which `updates` differs from what is known, and the outputs that it adds."""
    values = known.values
    return [
        key
        for key, value in updates.items()
        if (known.is_fact(key) and not (is_hashable(value) and values.holds(key, value)))
        or (unscoped(key) in known.catalog.producers and not values.has(key))
    ]


def _is_overtaken(key: str, record: StepRecord, known: Knowledge) -> bool:
    """Results merge in plan order: what a later step wrote stands, even if it ended first."""
    holder = known.provenance.holders.get(key)
    return holder is not None and known.records[holder.step].position > record.position


def _instead(name: str, found: object, declared: object, known: Knowledge) -> str:
    if found is ABSENT:
        return f"no {name!r}"
    shown = clip(repr(known.secrets.shown(name, found)), _FACT_CHARS)
    return f"{name} = {shown}, not {known.secrets.shown('', declared)!r}"


def note_error(record: StepRecord, error: BaseException | str, known: Knowledge) -> str:
    """Keep an error on a record, with no secret in it. Returns its text."""
    record.error = known.secrets.error(error)
    record.error_type = None if isinstance(error, str) else type(error).__name__
    known.touched.add(record.id)
    return record.error


def fail(
    step: GroundAction,
    record: StepRecord,
    error: BaseException | str,
    known: Knowledge,
    *,
    final: bool = False,
) -> bool:
    """Count a failure against `max_retries`. True if the step is now ruled out."""
    ruled_out = _count_failure(step, record, note_error(record, error, known), final=final)
    known.ledger.reserve(record, {})
    known.move(record, Phase.FAILED if ruled_out else Phase.OPEN)
    return ruled_out


def _count_failure(step: GroundAction, record: StepRecord, why: str, *, final: bool) -> bool:
    record.failures += 1
    record.ruled_out = why if final or record.failures > step.action.max_retries else None
    return record.ruled_out is not None


def rule_out_rivals(
    step: GroundAction, rivals: Iterable[GroundAction], known: Knowledge
) -> list[StepRecord]:
    """A charge that left no receipt still happened. No other provider may be used to get one."""
    action, barred = step.action, []
    for rival in rivals:
        shared = set(rival.action.fact_keys_set).intersection(action.fact_keys_set)
        if rival.name != step.name and (rival.action.fire_once or shared):
            record = known.record_for(rival)
            if record.phase is Phase.OPEN:
                record.origin = None  # so that no change of arguments lifts it
                record.ruled_out = f"it would do again what {action.name!r} has done"
                known.move(record, Phase.FAILED)
                barred.append(record)
    return barred
