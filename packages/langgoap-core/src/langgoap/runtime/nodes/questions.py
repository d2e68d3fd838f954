"""What a run asks before it goes on: may this call be made, did it happen, has it come yet."""

from collections.abc import Mapping
from typing import TypeGuard

from langgraph.errors import GraphBubbleUp
from langgraph.types import interrupt

from langgoap.drive import Logic, Spawn, Wait
from langgoap.model.action import ActionSpec, ToolUpdates
from langgoap.model.errors import GoapError, NotPerformed
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.planning import listed
from langgoap.rules import approval
from langgoap.rules.ledger import Report, declared_price
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime import limits
from langgoap.runtime.costs import CostAccumulator
from langgoap.runtime.recheck import observe, read_sensors
from langgoap.runtime.run import Run
from langgoap.runtime.steps import ending, sharing, undoing
from langgoap.runtime.steps.attempt import LATE, Attempt
from langgoap.runtime.steps.starting import current_call, wait_or_go_on
from langgoap.runtime.telling import log_failure, report
from langgoap.tools import adapter_of, as_action

_NO_ANSWER = object()


def _ask(run: Run, record: StepRecord, question: State) -> Logic[object]:
    """Pause for an answer. One that was waiting before the question was shown is for another."""
    was_shown = yield from run.has_asked()
    scope = {"subgoal": record.subgoal, "item": record.item} if record.subgoal else {}
    answer = interrupt({**question, **scope})
    return answer if was_shown else _NO_ANSWER


def ask_before(run: Run, record: StepRecord) -> Logic[None]:
    if (step := run.step_of(record)) is None:
        run.known.move(record, Phase.OPEN)  # the executor replans
    elif step.action.waits:
        yield from _wait(run, step, record)
    else:
        yield from _ask_approval(run, step, record)


def _wait(run: Run, step: GroundAction, record: StepRecord) -> Logic[None]:
    yield from read_sensors(run)
    yield from wait_or_go_on(run, step, record)
    if record.phase is not Phase.ASKING or run.progress.ending:
        return
    if run.progress.recheck:  # stored first, and another way may have opened
        run.known.move(record, Phase.OPEN)
        return
    facts = approval.shown(step.action.effects_in({}), run.known.secrets)
    yield from _ask(
        run, record, {"type": "goap_waiting", "action": record.action, "effects": facts}
    )


def _ask_approval(run: Run, step: GroundAction, record: StepRecord) -> Logic[None]:
    known, asked_with, note = run.known, record.arguments or {}, record.asked and record.asked[0]
    action = step.action
    if record.rival:
        action = action.but(require_human_approval=True, description=f"{note} Make it again?")
    elif not action.require_human_approval:  # if the gate is gone since, a "no" is still a "no"
        action = action.but(require_human_approval=True)
    answer = yield from _ask(run, record, approval.request(action, asked_with, known, note or None))
    if answer is _NO_ANSWER:
        return
    verdict = approval.typed(action, approval.read_answer(action, asked_with, answer, known))
    record.asked, error = None, verdict.error or _unstorable(run, verdict.updates)
    if error and error.startswith(approval.DENIED):
        approval.deny(step, record, error, known)
        yield from report(run, record, success=False)
        yield from ending.given_up(run, step, record)
        return
    if error:
        record.asked = [known.secrets.error(error)]
        yield from ending.fail(run, step, record, error)
        return
    known.move(record, Phase.OPEN)
    if fingerprint(asked_with) != fingerprint(known.values.arguments(step)):
        return
    form = action.human_input_key
    keys = {it: step.write_key(it) if it == form else step.read_key(it) for it in verdict.updates}
    changed = observe(run, {keys[name]: value for name, value in verdict.updates.items()})
    if changed and changed != [form]:
        run.recheck(f"An edit changed {listed(changed)}.", counts=True)
    record.approved = fingerprint(
        asked_with | {it: verdict.updates[it] for it in keys if it != form}
    )
    record.edited = sorted({*(record.edited or ()), *keys} - {form})
    if record.rival:
        record.cleared = [*(record.cleared or ()), record.rival[1]]


def _unstorable(run: Run, updates: State) -> str | None:
    try:
        run.writer.check(updates)
    except GoapError as error:
        return f"{approval.DENIED}: {error}"
    return None


def find_out(run: Run, record: StepRecord) -> Logic[None]:
    """Settle an unknown outcome: by the call's own late end, by `reconcile`, or by a person."""
    step, key = run.step_of(record), sharing.owner_of(run, record)
    late = LATE.get(key) or next((it for it in run.late if it.record is record), None)
    is_running = bool(late and not late.has_ended)
    if late and step and not is_running and late.error is None:
        yield from _take_result(run, step, record, late.returned, late.world)
    elif late and isinstance(late.error, NotPerformed):
        yield from _did_not_happen(run, record)
    elif step and step.action.reconcile and not record.asked:
        yield from _reconcile(run, step, record, is_running)
    else:
        yield from _ask_what_happened(run, step, record, is_running)
    if not is_running or record.phase is not Phase.UNKNOWN:
        LATE.pop(key, None)
    if not is_running:
        run.late = [it for it in run.late if it is not late]


def _take_result(
    run: Run,
    step: GroundAction,
    record: StepRecord,
    returned: object,
    world: State,
    through: ActionSpec | None = None,
) -> Logic[None]:
    """Take what a call returned as the step's result; `through` is the action that fetched it."""
    try:
        if through and (adapter := adapter_of(step.action)):
            returned = adapter.read_result(returned, None, world)
        elif through and isinstance(returned, ToolUpdates):
            returned = returned.value
        reading = ending.read_result(run, step, returned, world)
    except Exception as error:  # noqa: BLE001 - the edge of user code
        log_failure(run, f"Settling {record.action!r}", error)
    else:
        yield from ending.succeed(run, step, record, reading)


def _reconcile(run: Run, step: GroundAction, record: StepRecord, is_running: bool) -> Logic[None]:
    """It is tried once for each unknown outcome. If it fails, the next superstep asks a person."""
    known, action = run.known, as_action(step.action.reconcile)
    record.asked, price = ["reconciled"], declared_price(action, 0)
    known.touched.add(record.id)
    if known.ledger.broken_cap(limits.caps(run), [(action, price)]):
        return
    known.ledger.charge(record, price)
    arguments, used = record.arguments or {}, Report()
    attempt = Attempt(
        GroundAction(action.name, action),
        record,
        CostAccumulator(cost_per_1k_tokens=run.session.rates),
        current_call(run, record, arguments, used),
        used,
    )
    world = known.values.seen_by(step) | arguments
    if action.timeout is None:
        yield from attempt.call(world)
    else:
        attempt.future = yield Spawn(attempt.call(world))
        yield Wait([attempt.future], attempt.patience)
        attempt.abandon()
    error = attempt.error if attempt.has_ended else TimeoutError("timed out")
    if isinstance(error, GraphBubbleUp):
        raise error
    yield from ending.charge_usage(run, attempt)
    if error is None:
        yield from _take_result(run, step, record, attempt.returned, world, action)
    elif not isinstance(error, NotPerformed):
        log_failure(run, f"Reconciling {record.action!r}", error)
    elif not is_running:
        record.failures += 1
        yield from _did_not_happen(run, record)
        if record.failures > max(step.action.max_retries, 1):  # or it might go round for ever
            yield from ending.fail(run, step, record, record.error or "", final=True)


def _did_not_happen(run: Run, record: StepRecord) -> Logic[None]:
    """One more call is allowed."""
    yield from sharing.free(run, record)
    if record.rival:
        record.cleared = [*(record.cleared or ()), record.rival[1]]
    record.rival = record.asked = None
    run.known.ledger.reserve(record, EMPTY)
    run.known.move(record, Phase.OPEN)
    run.recheck(f"{record.action!r} did not happen.", counts=False)


def _ask_what_happened(
    run: Run, step: GroundAction | None, record: StepRecord, is_running: bool
) -> Logic[None]:
    known, name = run.known, record.action
    trouble = f"{name!r} is FIRE_ONCE, and its outcome is unknown: {record.error}."
    if not run.session.saver:
        record.in_doubt = True
        known.move(record, Phase.FAILED)
        if record.undoes:
            yield from undoing.after(run, record)
        else:
            run.progress.ending = ["failed", trouble]
        return
    how = 'Resume with {"happened": true} or {"happened": false}.'
    if is_running:
        how = 'It is still running. Resume with {"happened": true}, or look again with no input.'
    question = {
        "type": "goap_outcome_unknown",
        "action": name,
        "arguments": approval.shown(record.arguments or {}, known.secrets),
        "outputs": list(run.catalog.outputs_of(step.action)) if step else [],
        "error": record.error,
        "message": f"{trouble} {how}",
    }
    match (yield from _ask(run, record, question)):
        case {"happened": False} if not is_running:
            yield from _did_not_happen(run, record)
        case {"happened": True} if step is None:
            known.move(record, Phase.UNREADABLE)
            run.end("failed", f"{name!r} happened, but is no longer one of the actions.")
        case {"happened": True, **rest} if step:
            outputs = rest.get("outputs") or {}
            if _are_new(outputs, run, step) and not _unstorable(run, outputs):
                effects = step.action.effects_in(known.values.seen_by(step))
                yield from ending.succeed(
                    run, step, record, Reading(effects, outputs, outputs or None)
                )


def _are_new(outputs: object, run: Run, step: GroundAction) -> TypeGuard[State]:
    """Whether each key is the action's own output, or at least no fact and no one else's data."""
    own, known = run.catalog.outputs_of(step.action), run.known
    taken = {*known.values.seen_by(step), *run.grounding.subgoals}
    return isinstance(outputs, Mapping) and all(
        isinstance(key, str) and (key in own or not (known.is_fact(key) or key in taken))
        for key in outputs
    )
