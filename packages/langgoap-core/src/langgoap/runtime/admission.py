"""The gate before every attempt: sensors, preconditions, inputs, policies, caps and approval."""

import math
import time
from functools import partial

from langgoap.drive import Logic
from langgoap.model.action import ActionSpec
from langgoap.model.values import unmet
from langgoap.rules.policies import Usage
from langgoap.runtime import ledger, outcome
from langgoap.runtime.approval import arguments_of, same_arguments
from langgoap.runtime.attempt import Attempt
from langgoap.runtime.costs import CostAccumulator
from langgoap.runtime.progress import without
from langgoap.runtime.review import listing, read_sensors, review
from langgoap.runtime.run import Run


def admit(run: Run) -> Logic[None]:
    """Charge and mark as started each step that may start now. Nothing is called yet."""
    now = time.monotonic()
    run.session.retry_at = {name: at for name, at in run.session.retry_at.items() if at > now}
    if run.progress.halted or not (steps := _startable(run)):
        return
    yield from read_sensors(run)
    yield from review(run)
    for step in steps:
        if run.progress.halted:
            return
        action = yield from _callable_action(run, step)
        if action is None:
            return
        cost = ledger.cost_of(run, action)
        usage = ledger.usage(run, action) if run.graph.policy else None
        if _within_limits(run, action, cost, usage) and _approved(run, action, step):
            ledger.charge_attempt(run, action, cost)
            _start(run, action, step, usage)


def resume_paused(run: Run, name: str) -> Logic[None]:
    """Go on with a call that stopped at its own `interrupt()`. It has been charged already."""
    progress = run.progress
    step, progress.paused = progress.paused[name], without(progress.paused, name)
    yield from read_sensors(run)
    action = None if progress.ending else (yield from _callable_action(run, step))
    if action and _approved(run, action, step):
        # The policies admitted it before the pause; only the clock still bounds it.
        _start(run, action, step, Usage(seconds=progress.seconds))


def _startable(run: Run) -> list[int]:
    graph = run.graph
    # A breakpoint ends the invocation, and would lose whatever ran in the background.
    alone = graph.parallel is False or run.session.has_breakpoint
    limit = 1 if alone else graph.max_concurrency or run.config.get("max_concurrency") or math.inf
    running = set(run.progress.started.values())
    overlaps = partial(_overlaps, graph.parallel)
    steps = run.frontier.startable(running, overlaps, run.route.capacities, limit)
    waiting = {
        it["step"] for name, it in run.progress.retrying.items() if name in run.session.retry_at
    }
    return [step for step in steps if step not in waiting]


def _overlaps(parallel: bool | str, action: ActionSpec) -> bool:
    # A question must be the only one open, and must not go stale while other steps end.
    return (parallel is True or action.read_only) and not action.require_human_approval


def _callable_action(run: Run, step: int) -> Logic[ActionSpec | None]:
    assert run.plan is not None
    name = run.plan.actions[step].name
    action = run.catalog.by_name.get(name)
    if action is None:
        run.replan(f"{name!r} is no longer one of the actions.", failure=True)
    elif action.single_use and name in run.progress.used_up:
        run.replan(f"{name!r} may no longer run twice.", failure=True)
    elif keys := unmet(run.world, action.preconditions):
        run.replan(f"{name!r} can't start, because {listing(keys)} has changed.", failure=False)
    elif keys := [
        it for it in action.inputs if it not in run.world and it != action.human_input_key
    ]:
        error = f"{name!r} needs the input {listing(keys)}, which is not in the world state"
        yield from outcome.fail(run, action, step, error, final=True)
    else:
        return action
    return None


def _within_limits(run: Run, action: ActionSpec, cost: float, usage: Usage | None) -> bool:
    policy = run.graph.policy
    if policy and usage and (reason := policy.stop_reason(usage)):
        run.end("terminated", f"Stopped before {action.name!r}: {reason}.")
        return False
    if cap := ledger.broken_cap(run, [(action, cost)]):
        reason = f"{action.name!r} would pass the cap on {cap.name or cap.key!r}."
        run.replan(reason, failure=False)
    return cap is None


def _approved(run: Run, action: ActionSpec, step: int) -> bool:
    if not action.require_human_approval:
        return True
    progress, arguments = run.progress, arguments_of(action, run.world)
    given = progress.approval
    if given and given["step"] == step and same_arguments(given["arguments"], arguments):
        return True
    progress.approval = None
    progress.question = {"action": action.name, "step": step, "arguments": arguments}
    return False


def _start(run: Run, action: ActionSpec, step: int, usage: Usage | None) -> None:
    name, policy, session = action.name, run.graph.policy, run.session
    session.attempts[name] = Attempt(
        action,
        step,
        CostAccumulator(cost_per_1k_tokens=session.rates),
        time_left=policy.seconds_left(usage) if policy and usage else math.inf,
    )
    run.progress.started = {**run.progress.started, name: step}
    if action.fire_once:  # stored, since the action may be gone or changed after a resume
        run.progress.fired = [*run.progress.fired, name]
