"""What callers give the graph, checked and turned into writes."""

from typing import Any
from uuid import uuid4

from langgraph.types import Overwrite, StateSnapshot

from langgoap.compat.checkpoints import Saver
from langgoap.model import checks
from langgoap.model.errors import DefinitionError, GoapError, did_you_mean
from langgoap.model.goal import subgoals_of
from langgoap.model.values import State
from langgoap.rules.records import Phase
from langgoap.rules.undo import standing
from langgoap.rules.values import ABSENT
from langgoap.runtime.options import Options
from langgoap.runtime.progress import Progress
from langgoap.runtime.recheck import observe
from langgoap.runtime.run import Run
from langgoap.runtime.session import Host, Session
from langgoap.runtime.storage.writer import Writer

_KEYS = ("goal", "world_state")


def check_keys(given: object) -> None:
    """Other keys may be an earlier result's. Misspelt, or on their own, they are a mistake."""
    keys = checks.mapping("The input", given).keys()
    for key in sorted(keys - set(_KEYS)):
        hint = did_you_mean(key, set(_KEYS) - keys)
        if hint or keys.isdisjoint(_KEYS):
            raise DefinitionError(f"The input takes {_KEYS}, not {key!r}.{hint}")


def fresh_state(graph: Options, given: object, saver: Saver | None, host: Host) -> dict[str, Any]:
    """A write to every channel, so that nothing carries over from the thread's last run."""
    given = checks.mapping("The input", given)
    wanted = graph.goal if graph.has_fixed_goal or given.get("goal") is None else given["goal"]
    if wanted is None:
        raise DefinitionError("There is no goal: give one in the input, or to GoapGraph.")
    goal = graph.catalog.check_goal(wanted)
    world = graph.catalog.start_state(given.get("world_state"), goal)
    for budget in graph.budgets:
        budget.subject(world)  # it raises if there is none
    writer = Writer(saver, graph.catalog)
    writer.check(checks.mapping("The world state", world))
    for subgoal in subgoals_of(goal):
        writer.check(
            {
                **subgoal.inputs,
                **{key: it for key, it in subgoal.for_each.items() if not callable(it)},
            }
        )
    for key, value in world.items():
        writer.merge("world_state", key, value)
    writer.goal(goal)
    progress = Progress(host.run_id or uuid4().hex, public=list(host.requested))
    writes = writer.take()
    return {
        "goal": writes["goal"],
        "world_state": [writes.get("world_state", {})],
        **{key: [{}] for key in ("subgoals", "steps", "own")},
        **{key: [] for key in ("blacklisted_actions", "undone", "left_standing", "missing_inputs")},
        "status": "executing",
        "reason": None,
        "plan": None,
        "replan_count": 0,
        "execution_history": None,
        "spent": {},
        "progress": progress.dump(),
    }


def edit(graph: Options, values: Any, paused: StateSnapshot, saver: Saver | None) -> dict[str, Any]:
    """The writes for a change to a paused run."""
    values = dict(values)
    if others := sorted(values.keys() - {"world_state"}):
        raise DefinitionError(f"Only 'world_state' can be updated in a run, not {others}.")
    given = values.get("world_state")
    replaces = isinstance(given, Overwrite)
    world = checks.mapping(
        "The world state", given.value if isinstance(given, Overwrite) else given
    )
    if not (paused.next and "progress" in paused.values):
        writer = Writer(saver, graph.catalog)
        writer.check(world)
        for key, value in world.items():
            writer.merge("world_state", key, value)
        packed = writer.take().get("world_state", {})
        return {"world_state": [packed] if replaces else packed}
    run = Run(graph, paused.values, Session(saver))
    run.writer.check(world)
    old = run.known.values.world.keys()
    gone = dict.fromkeys(old - world.keys(), ABSENT) if replaces else {}
    observe(run, {**world, **gone}, echoes=replaces or old <= world.keys())
    run.recheck("The state was updated.", counts=True)
    started = list(run.known.in_phase(Phase.STARTED).values())
    if paused.interrupts and not any(it.once for it in started):
        for record in started:  # the new checkpoint won't show the pause
            run.known.move(record, Phase.PAUSED)
    return run.writes()


def refuse_if_unsettled(graph: Options, state: State, saver: Saver | None) -> None:
    """A new run would forget a `FIRE_ONCE` call that may have happened, or what it has to undo."""
    if state.get("status") != "executing":
        return
    run = Run(graph, state, Session(saver))
    started = [it for it in run.known.in_phase(Phase.STARTED).values() if it.once]
    if record := run.first(Phase.UNKNOWN) or next(iter(started), None):
        raise GoapError(
            f"This thread can't start a new run: the outcome of {record.action!r} is unknown. "
            "Resume it with invoke(None, config), and answer its question first."
        )
    for record in standing(run.known) if graph.undos else ():
        if record.action in graph.undos:
            raise GoapError(
                f"This thread can't start a new run: its last has not ended, and {record.action!r} "
                "may have to be undone. Answer its question, or go on with invoke(None, config)."
            )
