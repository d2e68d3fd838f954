"""What a run shares with others: budgets, and calls that are made at most once.

A call is claimed in each place that remembers it: the conversation's memory, and the journal.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langgoap.drive import Call, Logic
from langgoap.journal import Budget, Claim, JournalError
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction
from langgoap.model.values import State
from langgoap.rules.ledger import Amounts
from langgoap.rules.reading import Reading
from langgoap.rules.records import StepRecord
from langgoap.rules.subjects import digest
from langgoap.runtime.conversation import Conversation
from langgoap.runtime.run import Run
from langgoap.runtime.storage.codec import pack_somehow, unpack
from langgoap.tracing.tracers import contained

_MOST_TELLING_FIRST = ("done", "running", "unknown", "earlier")
_SERDE = JsonPlusSerializer()


def _do(place: Any, method: str, *args: Any, **options: Any) -> Logic[Any]:
    call = partial(getattr(place, method), *args, **options)
    if isinstance(place, Conversation):
        return (yield from call())
    return (yield Call(call))


def journal_is_down(run: Run, error: JournalError, opening: str = "") -> None:
    """End the run, unless it is a server's, which sends it again."""
    if run.session.host.run_id and run.session.saver:
        raise error
    run.end("failed", f"{opening}{error}")


# Budgets.


def what_is_left(run: Run) -> Logic[list[ConstraintSpec]]:
    """Each budget as a cap, for planning."""
    caps = []
    for budget in run.graph.budgets:
        left = yield from _do(run.graph.journal, "left", budget, run.known.values.world)
        caps.append(ConstraintSpec(budget.key, max=left, name=f"the budget {budget}"))
    return caps


def charge(run: Run, amounts: Amounts, *, is_spent: bool = False) -> Logic[Budget | None]:
    """Reserve an attempt's price, or add what `is_spent` already. Gives a budget with no room."""
    budgets = run.graph.budgets
    if not any(amounts.get(it.key) for it in budgets):
        return None
    # A new id each time: a run that goes on from an older checkpoint makes its calls again.
    given = (uuid4().hex, amounts, budgets, run.known.values.world)
    return (yield from _do(run.graph.journal, "charge" if is_spent else "reserve", *given))  # type: ignore[no-any-return]


# Calls.


def owner_of(run: Run, record: StepRecord, arguments: State) -> str:
    """Names a step with its arguments, over all runs. Its idempotency key is made from this."""
    return f"{run.progress.run_id}/{record.id}/{fingerprint(arguments)}"


def have_equal_arguments(owner: str, other: str) -> bool:
    return owner.rpartition("/")[2] == other.rpartition("/")[2]


def name_call(run: Run, step: GroundAction, record: StepRecord, arguments: State) -> None:
    """Note the key of a `FIRE_ONCE` call in each place that remembers it."""
    action, host, keys = step.action, run.session.host, {}
    if host.memory and not record.undoes:
        # Each call that one run asks for is made, so equal ones are numbered.
        call = run.known.call_of(step, record, loosely=True) if run.graph.undos else record.call
        keys["memory"] = f"{action.name}:{call}#{run.known.number_among_equals(record)}"
    if run.graph.journal and action.once_per is not None:
        values = {name: digest(arguments.get(name)) for name in action.once_per}
        keys["journal"] = f"{action.name}:{fingerprint(values)}"
    elif run.graph.journal and host.run_id:
        keys["journal"] = f"{run.progress.run_id}/{record.id}"
    record.claims, record.owner = keys or None, owner_of(run, record, arguments) if keys else None


def _places(run: Run, record: StepRecord) -> Iterator[tuple[Any, str]]:
    for name, key in (record.claims or {}).items():
        if place := run.graph.journal if name == "journal" else run.session.host.memory:
            yield place, key


def look(run: Run, record: StepRecord) -> Logic[Claim | None]:
    """The claim that says most about a step's call, of those that a person has not cleared."""
    found = []
    for place, key in _places(run, record):
        if (it := (yield from _do(place, "look", key))) and not _is_cleared(
            it := _for(record, place, it), record
        ):
            found.append(it)
    return min(found, key=lambda it: _MOST_TELLING_FIRST.index(it.status), default=None)


def _for(record: StepRecord, place: Any, found: Claim) -> Claim:
    """A conversation's call that differs only in a new booking's id may be meant again, or not."""
    is_alike = isinstance(place, Conversation) and found.status == "done"
    if is_alike and not have_equal_arguments(found.owner, record.owner or ""):
        return replace(found, status="earlier")
    return found


def _is_cleared(found: Claim, record: StepRecord) -> bool:
    return found.status in ("unknown", "earlier") and found.owner in (record.cleared or ())


def claim(run: Run, record: StepRecord) -> Logic[Claim | None]:
    """Claim a step's call everywhere, or nowhere. Returns what stands in its way."""
    won: list[tuple[Any, str]] = []
    try:
        for place, key in _places(run, record):
            found = _for(record, place, (yield from _do(place, "claim", key, record.owner)))
            if _is_cleared(found, record):
                found = yield from _do(place, "claim", key, record.owner, replacing=found.ticket)
            if found.status != "yours" or found.repeated:
                yield from _tell(won, "free", record.owner)
                return found
            won.append((place, key))
    except JournalError:
        yield from _tell(won, "free", record.owner)
        raise
    record.cleared = None
    return None


def holding(run: Run, record: StepRecord) -> list[Callable[[], AbstractContextManager[None]]]:
    return [partial(place.holding, key, record.owner) for place, key in _places(run, record)]


def _tell(places: Any, method: str, *args: Any, **options: Any) -> Logic[None]:
    """If a place can't be told, the claim stays there, and later runs ask a person."""
    for place, key in places:
        with contained("Storing the outcome of a FIRE_ONCE call"):
            yield from _do(place, method, key, *args, **options)


def keep_result(run: Run, record: StepRecord, reading: Reading) -> Logic[None]:
    """A step that has settled another's unknown outcome stores the result as that one's."""
    if record.claims:
        owner = record.rival or record.owner
        yield from _tell(_places(run, record), "record", owner, _as_text(reading))


def mark_unknown(run: Run, record: StepRecord) -> Logic[None]:
    """A call that timed out keeps its claims for as long as it runs, so nobody replaces them."""
    if not any(it.record is record and not it.has_ended for it in run.late):
        yield from _tell(_places(run, record), "mark_unknown", record.owner)


def free(run: Run, record: StepRecord, *, undone: bool = False) -> Logic[None]:
    return _tell(_places(run, record), "free", record.owner, undone=undone)


# Results, as text.


def _as_text(reading: Reading) -> str:
    updates = {key: pack_somehow(value, _SERDE) for key, value in reading.updates.items()}
    form, data = _SERDE.dumps_typed(
        [updates, pack_somehow(reading.result, _SERDE), reading.summary]
    )
    return json.dumps([form, b64encode(data).decode()])


def result_of(found: Claim, effects: State) -> Reading:
    form, text = json.loads(found.result or "")
    updates, result, summary = _SERDE.loads_typed((form, b64decode(text)))
    return Reading(
        effects, {key: unpack(it) for key, it in updates.items()}, unpack(result), summary
    )
