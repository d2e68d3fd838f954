"""What a run asks before it goes on: may this call be made, and has what it waits for come."""

from langgraph.types import interrupt

from langgoap.drive import Logic
from langgoap.model.errors import GoapError
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction
from langgoap.model.values import State
from langgoap.planning import listed
from langgoap.rules import approval, edits
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime.recheck import observe, read_sensors
from langgoap.runtime.run import Run
from langgoap.runtime.steps import ending
from langgoap.runtime.steps.waiting import wait_or_go_on
from langgoap.runtime.subgoals import before_edit
from langgoap.runtime.telling import report

_NO_ANSWER = object()


def ask(run: Run, record: StepRecord, question: State) -> Logic[object]:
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
    yield from ask(run, record, {"type": "goap_waiting", "action": record.action, "effects": facts})


def _ask_approval(run: Run, step: GroundAction, record: StepRecord) -> Logic[None]:
    known, asked_with, note = run.known, record.arguments or {}, record.asked and record.asked[0]
    action = step.action
    if record.rival:
        action = action.but(description=f"{note} Make it again?")
    if not action.require_human_approval:  # if the gate is gone since, a "no" is still a "no"
        action = action.but(require_human_approval=True)
    answer = yield from ask(run, record, approval.request(action, asked_with, known, note or None))
    if answer is _NO_ANSWER:
        return
    verdict = approval.typed(action, approval.read_answer(action, asked_with, answer, known))
    record.asked, error = None, verdict.error or unstorable(run, verdict.updates)
    if not error and (objection := edits.objection(step, verdict.updates, known)):
        error = f"{approval.DENIED}: {objection}"
    if error and error.startswith(approval.DENIED):
        approval.deny(step, record, f"{error} ({note})" if record.rival else error, known)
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
    step, record = before_edit(run, step, record, verdict.updates.keys() - {form})
    keys = {name: edits.key_of_edit(step, name, known) for name in verdict.updates}
    changed = observe(run, {keys[name]: value for name, value in verdict.updates.items()})
    if changed and changed != [form]:
        run.recheck(f"An edit changed {listed(changed)}.", counts=True)
    record.approved = fingerprint(
        asked_with | {it: verdict.updates[it] for it in keys if it != form}
    )
    record.edited = sorted({*(record.edited or ()), *keys} - {form})
    if record.rival:
        record.cleared = [*(record.cleared or ()), record.rival]


def unstorable(run: Run, updates: State) -> str | None:
    try:
        run.writer.check(updates)
    except GoapError as error:
        return f"{approval.DENIED}: {error}"
    return None
