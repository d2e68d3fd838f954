"""What a run shares with others: budgets, and calls that are made at most once.

A call is claimed in each place that remembers it: the conversation's memory, and the journal.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from langgoap.drive import Call, Logic
from langgoap.journal import Budget, Claim
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.display import plain
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction
from langgoap.model.values import State
from langgoap.rules.ledger import Amounts
from langgoap.rules.reading import Reading
from langgoap.rules.records import StepRecord
from langgoap.runtime.run import Run
from langgoap.runtime.storage.codec import pack, unpack
from langgoap.tracing.tracers import contained


def owner_of(run: Run, record: StepRecord) -> str:
    return f"{run.progress.run_id}/{record.id}"


def _do(place: Any, method: str, *args: Any, **options: Any) -> Call:
    forms = (getattr(place, name, None) for name in (method, f"a{method}"))
    sync, async_ = (it and partial(it, *args, **options) for it in forms)
    return Call(sync, async_)


# Budgets.


def what_is_left(run: Run) -> Logic[list[ConstraintSpec]]:
    """Each budget as a cap, for planning."""
    caps = []
    for budget in run.graph.budgets:
        left = yield _do(run.graph.journal, "left", budget, run.known.values.world)
        caps.append(ConstraintSpec(budget.key, max=left, name=f"the budget {budget}"))
    return caps


def charge(
    run: Run, record: StepRecord, amounts: Amounts, *, is_made: bool
) -> Logic[Budget | None]:
    """Reserve a step's next attempt, or raise the charge of the one that `is_made`.

    Returns:
        The budget that has no room for it.
    """
    if not any(amounts.get(it.key) for it in run.graph.budgets):
        return None
    attempt = f"{owner_of(run, record)}/{record.calls + (not is_made)}"
    method = "charge" if is_made else "reserve"
    given = (attempt, amounts, run.graph.budgets, run.known.values.world)
    return (yield _do(run.graph.journal, method, *given))  # type: ignore[no-any-return]


# Calls.


def keys_of(run: Run, step: GroundAction, record: StepRecord, arguments: State) -> dict[str, str]:
    """The key of a `FIRE_ONCE` call in each place that remembers it."""
    action, host, keys = step.action, run.session.host, {}
    if host.memory and not record.undoes:
        keys["memory"] = record.call or ""
        if repeats := run.known.repeats_of(record):  # each call that a run asks for is made
            keys["memory"] += f"#{repeats + 1}"
    if run.graph.journal and action.once_per is not None:
        values = {name: arguments.get(name) for name in action.once_per}
        keys["journal"] = f"{action.name}:{fingerprint(values)}"
    elif run.graph.journal and host.run_id:
        keys["journal"] = owner_of(run, record)
    return keys


def _places(run: Run, record: StepRecord) -> Iterator[tuple[Any, str]]:
    for name, key in (record.claims or {}).items():
        if place := run.graph.journal if name == "journal" else run.session.host.memory:
            yield place, key


def claim(run: Run, record: StepRecord, *, just_looking: bool = False) -> Logic[Claim | None]:
    """Claim a step's call everywhere, or nowhere. Returns what stands in its way."""
    owner, won, obstacle = owner_of(run, record), [], None
    try:
        for place, key in _places(run, record):
            found: Claim = yield _do(place, "claim", key, owner)
            if found.ticket in (record.cleared or ()) and found.status != "yours":
                if just_looking:
                    continue
                found = yield _do(place, "claim", key, owner, replacing=found.ticket)
            if found.status != "yours" or found.repeated:
                return (obstacle := found)
            won.append((place, key))
    except Exception:
        just_looking = True
        raise
    finally:
        for place, key in won if obstacle or just_looking else ():
            with contained("The journal"):
                yield _do(place, "free", key, owner)
    return None


def holding(run: Run, record: StepRecord) -> list[AbstractContextManager[None]]:
    return [place.holding(key, owner_of(run, record)) for place, key in _places(run, record)]


def _tell(run: Run, record: StepRecord, method: str, *args: Any, **options: Any) -> Logic[None]:
    """If a place can't be told, the claim stays there, and later runs ask a person."""
    owners = {
        owner_of(run, record),
        *([record.rival[0]] if record.rival and method == "record" else ()),
    }
    for place, key in _places(run, record):
        for owner in owners:
            with contained("The journal"):
                yield _do(place, method, key, owner, *args, **options)


def keep_result(run: Run, record: StepRecord, reading: Reading) -> Logic[None]:
    if record.claims:
        data = pack([dict(reading.effects), dict(reading.updates), *reading[2:]])
        yield from _tell(run, record, "record", json.dumps(data, default=_as_data))


def result_of(found: Claim) -> Reading:
    return Reading(*unpack(json.loads(found.result or "")))


def _as_data(value: Any) -> Any:
    return value.get_secret_value() if hasattr(value, "get_secret_value") else plain(value)


def mark_unknown(run: Run, record: StepRecord) -> Logic[None]:
    return _tell(run, record, "mark_unknown")


def free(run: Run, record: StepRecord, *, undone: bool = False) -> Logic[None]:
    return _tell(run, record, "free", undone=undone)
