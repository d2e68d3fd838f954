"""Opens a thread that the middleware stored in format 1."""

import json
from contextlib import suppress
from typing import Any

from langgoap.model.catalog import Catalog
from langgoap.model.values import State, total
from langgoap.rules.subjects import digest
from langgoap.runtime.storage.codec import pack


def guarded_thread(book: State, outcomes: State, catalog: Catalog) -> dict[str, Any]:
    """A guarded thread in format 2, from its `goap_book` and `goap_outcomes`."""
    records: list[dict[str, Any]] = []

    def record(action: str, phase: str = "open", **fields: Any) -> dict[str, Any]:
        position = len(records) + 1
        step = {"id": f"{action}#{position}", "action": action, "position": position}
        records.append({**step, "phase": phase, **fields})
        return records[-1]

    def learn(key: str, value: Any, about: State) -> None:
        setters = catalog.setters.get(key, ())
        declared = {it.effects[key] for it in setters if not callable(it.effects)}
        origin = {"results": [key], "warnings": [key] * (value is True and declared == {False})}
        giver = setters[0].name if setters else ""
        record(giver, arguments=_subject(about), outputs={key: value}, origin=origin)

    for key, value in book["learnt"].items():
        learn(key, value, book["about"].get(key, {}))
    record("", origin={"results": book["doubted"]})
    for name, charges in book["charges"].items():
        record(name, charges=charges)
    for name in book["used_up"]:
        record(name, "done")
    for name in book["denied"]:
        record(name, "denied", ruled_out="human_approval_denied")
    for name, failures in book["strikes"].items():
        if name in catalog.by_name and failures > catalog.by_name[name].max_retries:
            record(name, "failed", ruled_out="it has failed")

    admitted = {}
    for call_id, call in book["admitted"].items():
        if isinstance(outcome := outcomes.get(call_id), dict):  # a newer call reports a list
            charges = {key: total([it] * outcome["attempts"]) for key, it in call["charge"].items()}
            record(call["action"], "done" if outcome.get("returned") else "open", charges=charges)
            for key, value in outcome.get("updates", {}).items():
                learn(key, value, outcome["about"])
        else:
            admitted[call_id] = call
    settled = list(records)
    for call_id, call in admitted.items():
        charged = {"charges": call["charge"], "calls": 1, "arguments": _subject(call["about"])}
        # Format 1 left no marks, so the call may have begun.
        admitted[call_id] = {
            "record": record(call["action"], "started", origin={}, **charged),
            "lost": 1,
        }
        if "approved" in call:
            admitted[call_id] |= {"approved": pack(call["approved"]), "shown": {}}
    return {
        "recent": settled,
        "position": len(records) + 1,
        "message": book["message_id"],
        "admitted": admitted,
        "answered": {call_id: [why, "refused"] for call_id, why in book["refused"].items()},
    }


def _subject(about: State) -> dict[str, str]:
    """Format 1 kept each argument as text, which for all but a string was its JSON."""
    found = {}
    for name, value in about.items():
        with suppress(ValueError):
            value = json.loads(value)
        found[name] = digest(value)
    return found
