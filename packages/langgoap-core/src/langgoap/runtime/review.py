"""Whether the rest of a plan still stands, after the world did something unexpected."""

from collections.abc import Sequence

from langgoap.drive import Call, Logic
from langgoap.model.action import ActionSpec
from langgoap.model.values import State, holds, is_hashable, unmet
from langgoap.planning import find_flaw
from langgoap.runtime import ledger
from langgoap.runtime.attempt import checked_updates, error_text
from langgoap.runtime.run import Run
from langgoap.scheduling.ordering import writes
from langgoap.tracing import events


def read_sensors(run: Run) -> Logic[None]:
    for sensor in run.graph.sensors:
        name = getattr(sensor, "name", type(sensor).__name__)
        try:
            reading = yield Call.method(sensor, "sense", run.private_world())
            updates = checked_updates(reading, "It")
        except Exception as error:  # noqa: BLE001 - the edge of user code
            run.end("failed", f"Sensor {name!r} failed: {error_text(error)}")
            return
        if changed := changed_facts(run, run.world, updates):
            doubt(run, f"Sensor {name!r} changed {listing(changed)}.", failure=False)
        run.update_world(updates)
        yield from run.emit(events.SensorComplete(name, updates))


def changed_facts(run: Run, expected: State, updates: State) -> list[str]:
    """The facts, and the actions' outputs, in which `updates` departs from `expected`."""
    return [
        key
        for key, value in updates.items()
        if (run.is_fact(key) and not (is_hashable(value) and holds(expected, key, value)))
        or (key in run.catalog.producers and key not in expected)
    ]


def doubt(run: Run, reason: str, *, failure: bool) -> None:
    """Have the rest of the plan checked, once the calls under way have ended."""
    run.progress.doubt = run.progress.doubt or {"reason": reason, "failure": failure}


def review(run: Run) -> Logic[None]:
    """Settle a doubt: go on, or replan."""
    progress = run.progress
    if progress.doubt is None or progress.started or progress.paused or progress.unknown:
        return
    cause, progress.doubt = progress.doubt, None
    if run.plan is None or progress.replan or progress.ending:
        return
    run.pass_subgoals()
    rest = [run.plan.actions[step] for step in run.frontier.remaining()]
    goal, catalog = ledger.remaining_goal(run), run.graph.expected_catalog
    flaw = yield Call.of(find_flaw, None, run.world, goal, catalog, rest, run.ruled_out)
    if flaw or _has_idle_step(run, rest):
        run.replan(cause["reason"], failure=cause["failure"])


def _has_idle_step(run: Run, steps: Sequence[ActionSpec]) -> bool:
    """Whether a step would only bring about what is so already, like paying a paid bill."""
    touched: set[str] = set()
    for action in steps:
        outputs = run.catalog.outputs_of(action)
        keys = set(writes(action, run.catalog))
        if (
            not (callable(action.effects) or action.human_input_key)
            and touched.isdisjoint(keys)
            and not unmet(run.world, action.effects)
            and all(key in run.world for key in outputs)
        ):
            return True
        touched |= keys
    return False


def listing(keys: Sequence[str]) -> str:
    return ", ".join(map(repr, keys))
