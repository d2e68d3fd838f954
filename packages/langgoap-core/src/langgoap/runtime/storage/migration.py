"""Opens what earlier releases stored. Each is brought up to date as it is loaded."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langgoap.grounding.scopes import Grounding
from langgoap.model.action import COST, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import GoapError
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import SCOPE_DIGITS, GroundAction, scoped
from langgoap.model.plan import Plan
from langgoap.model.step import step_id
from langgoap.model.values import State, total
from langgoap.rules import approval
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.subjects import digest
from langgoap.rules.values import ABSENT
from langgoap.runtime.progress import FORMAT, Progress
from langgoap.runtime.storage.codec import pack
from langgoap.runtime.storage.writer import Writer

NEW_RESULT_KEYS: State = {"subgoals": {}, "undone": [], "left_standing": [], "missing_inputs": []}
"""What the result of a format 1 run lacks."""


def load_progress(data: State) -> Progress:
    if data["format"] > FORMAT:
        raise GoapError(
            f"This run was stored in format {data['format']}, and this release of LangGOAP "
            f"reads formats up to {FORMAT}. Resume it with a newer release."
        )
    if data["format"] == FORMAT:
        return Progress(**data)
    same = ("first_step", "stage", "route", "stuck", "ending", "stuck_iterations", "seconds")
    progress = Progress(data["run_id"], **{key: data[key] for key in same if key in data})
    progress.seconds_in_calls = data.get("seconds_in_calls", 0.0)
    progress.counted_replans = data.get("free_replans", 0)
    if doubt := data.get("doubt"):
        progress.recheck = {"reason": doubt["reason"], "counts": not doubt["failure"]}
    if reason := data.get("replan"):  # it was counted when it was asked for
        progress.replan = {"reason": reason, "counts": False, "kind": "sure"}
    return progress


def migrate_run(
    state: State, known: Knowledge, grounding: Grounding, writer: Writer
) -> Plan | None:
    """Make records of what format 1 kept by action name. Returns the plan, with their ids."""
    plan: Plan | None = state["plan"]
    if state["progress"]["format"] == FORMAT:
        return plan
    writer.set(**NEW_RESULT_KEYS)
    old = _Format1(state, known, grounding)
    old.add_charges()
    old.add_finished_steps()
    old.add_open_steps()
    old.add_failures()
    if plan:
        writer.plan(plan := replace(plan, steps=list(old.steps_of(plan))))
    return plan


class _Format1:
    def __init__(self, state: State, known: Knowledge, grounding: Grounding) -> None:
        self.state, self.old, self.known, self.grounding = (
            state,
            state["progress"],
            known,
            grounding,
        )
        self.first = self.old.get("first_step", 0)

    def _step(self, name: str) -> GroundAction:
        """An action that is gone keeps only its name."""
        return self.grounding.find(name) or GroundAction(name, ActionSpec(name))

    def _record(self, name: str, position: int | None = None) -> StepRecord:
        step = self._step(name)
        record = self.known.record_for(step)
        if record.origin is None:
            self.known.begin(step, record)
        record.position = record.position if position is None else position
        return record

    def add_charges(self) -> None:
        """Only sums were kept, so they go on records that stand for no step."""
        old, ledger = self.old, self.known.ledger
        rest = {COST: old.get("cost", 0.0), **self.state["spent"]}
        for name, charges in old.get("itemised", {}).items():
            scope = fingerprint("format 1", SCOPE_DIGITS)
            ledger.charge(self.known.add(StepRecord(scoped(name, scope), name)), charges)
            rest |= {key: total([rest.get(key, 0.0), -it]) for key, it in charges.items()}
        record = self.known.add(StepRecord("=format 1", "", calls=old.get("actions", 0)))
        record.usage = {key: old[key] for key in ("llm_calls", "tokens", "model_usd") if key in old}
        ledger.charge(record, rest)
        ledger.calls, ledger.usage = record.calls, record.usage

    def add_finished_steps(self) -> None:
        """What each was about follows from its definition, and from the edits since."""
        known = self.known
        for result in self.state["execution_history"]:
            self._edited(result.edited)
            if result.success:
                record = self._record(result.action_name, result.step)
                action, origin = self._step(result.action_name).action, record.origin
                assert origin is not None
                given = dict.fromkeys([*action.fact_keys_set, *result.updated])
                effects = {} if callable(action.effects) else action.effects
                origin.cautious = [key for key, value in effects.items() if value is False]
                origin.warnings = [key for key in origin.cautious if known.values.holds(key, True)]
                known.provenance.finish(
                    origin, [it for it in given if known.values.stored(it) is not ABSENT], ()
                )
                record.once, record.needed = action.fire_once, True
                known.move(record, Phase.DONE)

    def _edited(self, keys: Any) -> None:
        for key in keys:
            self.known.provenance.replace(key)
            self.known.provenance.release(key)

    def add_open_steps(self) -> None:
        old, known = self.old, self.known
        if given := old.get("approval"):
            self._edited(given["edited"])
            record = self._record(given["action"], self.first + given["step"])
            record.approved, record.edited = fingerprint(given["arguments"]), given["edited"]
        for name, place, phase, error in self._under_way():
            record = self._record(name, self.first + place)
            record.arguments, record.error = known.values.arguments(self._step(name)), error
            record.once = phase is Phase.UNKNOWN or name in old.get("fired", ())
            record.attempts = old.get("attempts", {}).get(name, 0)
            if record.phase is Phase.OPEN:
                known.move(record, Phase.STARTED if phase is Phase.PAUSED else phase)
            if phase is Phase.PAUSED:
                known.move(record, phase)
        if question := old.get("question"):
            self._record(question["action"]).arguments = dict(question["arguments"])
        for name, asked in {**old.get("form_errors", {}), **old.get("interrupts", {})}.items():
            self._record(name).asked = [asked]

    def _under_way(self) -> Iterator[tuple[str, int, Phase, str | None]]:
        old = self.old
        for phase, field in ((Phase.STARTED, "started"), (Phase.PAUSED, "paused")):
            for name, place in old.get(field, {}).items():
                yield name, place, phase, old.get("retrying", {}).get(name, {}).get("error")
        for phase, field in ((Phase.UNKNOWN, "unknown"), (Phase.WAITING, "retrying")):
            for name, call in old.get(field, {}).items():
                yield name, call["step"], phase, call["error"]
        if question := old.get("question"):
            yield question["action"], question["step"], Phase.ASKING, None

    def add_failures(self) -> None:
        known = self.known
        for name, count in self.old.get("strikes", {}).items():
            (known.uses.get(name) or [self._record(name)])[-1].failures = count
        for name, why in self.old.get("blame", {}).items():
            record = self._record(name)
            record.origin = None  # it was blacklisted for the run, whatever its arguments
            if why.startswith(approval.DENIED):
                known.move(record, Phase.ASKING)
                approval.deny(self._step(name), record, why, known)
            else:
                record.ruled_out = why
                known.move(record, Phase.FAILED)

    def steps_of(self, plan: Plan) -> Iterator[Any]:
        done = {it.position: it.id for it in self.known.in_phase(Phase.DONE).values()}
        uses: dict[str, int] = {}
        for place, step in enumerate(plan.steps):
            name = step.action.name
            if self.first + place not in done:
                uses[name] = uses.get(name, self.known.finished_uses(name) - 1) + 1
            yield replace(step, id=done.get(self.first + place) or step_id(name, uses[name]))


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
