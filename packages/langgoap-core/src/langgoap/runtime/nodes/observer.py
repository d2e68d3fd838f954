"""The observer node: asks people, hears the stuck handlers, and ends the run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeGuard

from langgraph.constants import END
from langgraph.errors import GraphBubbleUp
from langgraph.types import interrupt

from langgoap.drive import Logic
from langgoap.model.action import ActionSpec
from langgoap.model.goal import Goal, GoalSpec, map_goals
from langgoap.model.values import State
from langgoap.runtime import approval, outcome
from langgoap.runtime.attempt import error_text
from langgoap.runtime.nodes.executor import next_node
from langgoap.runtime.progress import without
from langgoap.runtime.reading import Reading
from langgoap.runtime.review import doubt, listing
from langgoap.runtime.run import OUT_OF_REPLANS, Run
from langgoap.runtime.stuck import first_resolution
from langgoap.tracing import events

_NO_ANSWER = object()


def observer(run: Run) -> Logic[str]:
    progress = run.progress
    if progress.unknown:
        yield from _ask_what_happened(run)
    elif progress.stuck:
        yield from _hear_stuck_handlers(run)
    elif progress.question and not progress.ending:
        yield from _ask_approval(run, progress.question)
    elif not progress.ending:
        if run.goal_is_met():
            run.end("goal_achieved", "")
        else:
            missing = listing(run.route.parts[progress.stage].missing(run.world))
            run.replan(f"The plan ended without {missing}.", failure=False)
    if progress.ending and not progress.unknown:
        yield from _finish(run, *progress.ending)
        return END
    return next_node(run)


def _finish(run: Run, status: str, reason: str) -> Logic[None]:
    yield from outcome.drop_retries(run)
    if status in ("goal_achieved", "terminated", OUT_OF_REPLANS) and run.goal_is_met():
        run.write(status="goal_achieved")
        yield from run.emit(events.GoalAchieved(run.world))
    else:
        run.write(status="failed" if status == OUT_OF_REPLANS else status, reason=reason)


def _ask(run: Run, question: State) -> Logic[object]:
    """Pause for an answer. One that was waiting before the question was shown is for another."""
    was_shown = yield from run.has_asked()
    answer = interrupt(question)
    return answer if was_shown else _NO_ANSWER


def _ask_approval(run: Run, question: State) -> Logic[None]:
    progress, name, arguments = run.progress, question["action"], question["arguments"]
    action = run.catalog.by_name.get(name)
    if action is None:
        progress.question = None  # the executor replans
        return
    if not action.require_human_approval:  # the gate is gone since, but a "no" is still a "no"
        action = replace(action, require_human_approval=True)
    answer = yield from _ask(
        run, approval.request(action, arguments, progress.form_errors.get(name))
    )
    if answer is _NO_ANSWER:
        return
    progress.question = None
    facts = run.catalog.fact_keys.union(*(part.conditions for part in run.goal.goals))
    verdict = approval.typed(action, approval.read_answer(action, arguments, answer, facts))
    progress.form_errors = without(progress.form_errors, name)
    if verdict.error:
        denied = verdict.error.startswith(approval.DENIED)
        if not denied:
            progress.form_errors = {**progress.form_errors, name: verdict.error}
        yield from outcome.fail(run, action, question["step"], verdict.error, final=denied)
    elif approval.same_arguments(arguments, approval.arguments_of(action, run.world)):
        run.update_world(verdict.updates)
        progress.approval = {
            **question,
            "arguments": approval.arguments_of(action, run.world),
            "edited": [key for key in verdict.updates if key != action.human_input_key],
        }


def _ask_what_happened(run: Run) -> Logic[None]:
    progress = run.progress
    name, call = next(iter(progress.unknown.items()))
    action = run.catalog.by_name.get(name)
    trouble = f"{name!r} is FIRE_ONCE, and its outcome is unknown: {call['error']}."
    if not run.session.saver:
        progress.unknown, progress.ending = {}, ["failed", trouble]
        return
    question = {
        "type": "goap_outcome_unknown",
        "action": name,
        "arguments": approval.shown(approval.arguments_of(action, run.world)) if action else {},
        "outputs": list(run.catalog.outputs_of(action)) if action else [],
        "error": call["error"],
        "message": f'{trouble} Resume with {{"happened": true}} or {{"happened": false}}.',
    }
    match (yield from _ask(run, question)):
        case {"happened": False}:
            doubt(run, f"{name!r} did not happen.", failure=True)
        case {"happened": True} if action is None:
            run.end("failed", f"{name!r} happened, but is no longer one of the actions.")
        case {"happened": True, **rest} if action:
            outputs = rest.get("outputs") or {}
            if not _are_new(outputs, run, action):
                return
            effects = action.effects_in(run.private_world())
            yield from outcome.succeed(run, action, call["step"], Reading(effects, outputs))
        case _:
            return
    progress.unknown = without(progress.unknown, name)


def _are_new(outputs: object, run: Run, action: ActionSpec) -> TypeGuard[State]:
    """Whether each key is the action's own output, or at least no fact and no one else's data."""
    taken = run.catalog.fact_keys.union(run.world).difference(run.catalog.outputs_of(action))
    return isinstance(outputs, Mapping) and all(
        isinstance(key, str) and key not in taken for key in outputs
    )


def _hear_stuck_handlers(run: Run) -> Logic[None]:
    progress, graph = run.progress, run.graph
    reason, progress.stuck = progress.stuck or "", None
    if not graph.stuck_handlers or progress.stuck_iterations >= graph.max_stuck_iterations:
        run.end("no_plan", reason)
        return
    yield from run.has_asked()  # a handler may ask a person
    try:
        result = yield from first_resolution(graph.stuck_handlers, run.world, reason)
        new_goal = None if result.new_goal is None else run.catalog.check_goal(result.new_goal)
    except GraphBubbleUp:
        raise
    except Exception as error:  # noqa: BLE001 - the edge of user code
        run.end("no_plan", f"{reason} A stuck handler failed: {error_text(error)}")
        return
    if result.code != "REPLAN":
        run.end("no_plan", reason)
        return
    progress.stuck_iterations += 1
    run.update_world(result.state_updates)
    if new_goal:
        run.set_goal(_keeping_caps(run.given_goal, new_goal))
        filled = run.catalog.start_state(run.world, new_goal)
        run.update_world({key: value for key, value in filled.items() if key not in run.world})
    run.replan(result.message or reason, failure=True)


def _keeping_caps(old: Goal, new: Goal) -> Goal:
    """`new`, with each hard cap of `old` that it does not restate by key."""
    caps = [it for part in old.goals for it in part.bounds if it.is_cap]

    def keep(part: GoalSpec) -> GoalSpec:
        restated = {it.key for it in part.bounds if it.is_cap and not it.where}
        kept = [replace(cap, min=None) for cap in caps if cap.key not in restated]
        return replace(part, constraints=(*part.constraints, *kept))

    return map_goals(new, keep)
