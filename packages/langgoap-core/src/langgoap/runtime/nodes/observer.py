"""The observer node: asks people, hears the stuck handlers, and ends the run."""

from dataclasses import replace

from langgraph.constants import END

from langgoap.drive import Logic
from langgoap.model.errors import GoapError
from langgoap.model.goal import Goal, GoalSpec, map_goals
from langgoap.planning import listed
from langgoap.rules.records import Phase
from langgoap.runtime import subgoals
from langgoap.runtime.nodes import questions, unknown
from langgoap.runtime.nodes.executor import next_node
from langgoap.runtime.recheck import observe
from langgoap.runtime.run import OUT_OF_REPLANS, Run
from langgoap.runtime.steps import undoing
from langgoap.runtime.steps.ending import drop_open_steps
from langgoap.runtime.stuck import first_resolution
from langgoap.runtime.telling import emit
from langgoap.tracing import events


def observer(run: Run) -> Logic[str]:
    progress = run.progress
    is_ending = progress.ending and not progress.undoing
    if record := run.first(Phase.UNKNOWN):
        yield from unknown.find_out(run, record)
    elif progress.stuck:
        yield from _hear_stuck_handlers(run)
    elif not is_ending and (record := run.first(Phase.ASKING)):
        yield from questions.ask_before(run, record)
    elif not progress.ending:
        _judge(run)
    if progress.ending and not (run.has(Phase.UNKNOWN) or progress.undoing):
        yield from _begin_to_end(run, *progress.ending)
    if progress.ending and progress.undoing and not run.has(Phase.TO_UNDO):
        yield from _finish(run, *progress.ending)
        return END
    return next_node(run)


def _judge(run: Run) -> None:
    """The plan is done."""
    subgoals.settle_due(run)
    if run.route_that_is_met():
        run.end("goal_achieved", "")
    else:
        missing = listed(run.missing(run.route.parts[run.progress.stage]))
        run.replan(f"The plan ended without {missing}.", counts=True)


def _begin_to_end(run: Run, status: str, reason: str) -> Logic[None]:
    yield from drop_open_steps(run)
    if status in ("terminated", OUT_OF_REPLANS) and run.route_that_is_met():
        status, reason = "goal_achieved", ""
    run.progress.ending = ["failed" if status == OUT_OF_REPLANS else status, reason]
    undoing.begin(run, reached=status == "goal_achieved")


def _finish(run: Run, status: str, reason: str) -> Logic[None]:
    is_reached = status == "goal_achieved"
    undone, standing, troubles = undoing.outcome(run, reached=is_reached)
    if run.grounding.subgoals:
        subgoals.close(run)
    run.writer.set(status=status)
    if reason or troubles:
        run.writer.set(reason=" ".join(filter(None, [reason, *troubles])))
    if undone or standing:
        run.writer.set(undone=undone, left_standing=standing)
    if is_reached:
        yield from emit(run, events.GoalAchieved(run.known.values.world))


def _hear_stuck_handlers(run: Run) -> Logic[None]:
    progress, graph, known = run.progress, run.graph, run.known
    reason, progress.stuck = progress.stuck or "", None
    if not graph.stuck_handlers or progress.stuck_iterations >= graph.max_stuck_iterations:
        run.end("no_plan", reason)
        return
    yield from run.has_asked()  # a handler may ask a person
    troubles: list[str] = []
    result = yield from first_resolution(
        graph.stuck_handlers,
        dict(known.values.world),
        reason,
        {"goal": run.given_goal, "history": run.history},
        lambda error: troubles.append(known.secrets.error(error)),
        known.secrets.mask,
    )
    try:
        if result.code == "REPLAN":
            run.writer.check(result.state_updates)
            new_goal = None if result.new_goal is None else run.catalog.check_goal(result.new_goal)
            if new_goal:
                run.set_goal(_keeping_caps(run.given_goal, new_goal))
            observe(run, result.state_updates)
            if new_goal:
                filled = run.catalog.start_state({}, new_goal)
                observe(
                    run, {key: it for key, it in filled.items() if key not in known.values.world}
                )
            progress.stuck_iterations += 1
            run.replan(result.message or reason, counts=False)
            return
    except GoapError as error:
        troubles.append(str(error))
    run.end("no_plan", " ".join([reason, *(f"A stuck handler failed: {it}" for it in troubles)]))


def _keeping_caps(old: Goal, new: Goal) -> Goal:
    """`new`, with each hard cap of `old` that it does not restate by key."""
    caps = [it for part in old.goals for it in part.bounds if it.is_cap]

    def keep(part: GoalSpec) -> GoalSpec:
        restated = {it.key for it in part.bounds if it.is_cap and not it.where}
        kept = [replace(cap, min=None) for cap in caps if cap.key not in restated]
        return replace(part, constraints=(*part.constraints, *kept))

    return map_goals(new, keep)
