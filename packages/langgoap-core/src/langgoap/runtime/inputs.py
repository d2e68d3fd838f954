"""What callers give the graph, checked and turned into writes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from uuid import uuid4

from langgraph.types import Overwrite, StateSnapshot

from langgoap.model import checks
from langgoap.model.errors import DefinitionError, GoapError, did_you_mean
from langgoap.model.values import State
from langgoap.runtime.progress import Progress
from langgoap.runtime.storage.codec import escape, pack
from langgoap.runtime.storage.definitions import pack_goal

if TYPE_CHECKING:
    from langgoap.runtime.graph import GoapGraph

_KEYS = ("goal", "world_state")


def check_keys(given: object) -> None:
    """Other keys may be an earlier result's. Misspelt, or on their own, they are a mistake."""
    keys = checks.mapping("The input", given).keys()
    for key in sorted(keys - set(_KEYS)):
        hint = did_you_mean(key, set(_KEYS) - keys)
        if hint or keys.isdisjoint(_KEYS):
            raise DefinitionError(f"The input takes {_KEYS}, not {key!r}.{hint}")


def fresh_state(graph: GoapGraph, given: object, stores: bool) -> dict[str, Any]:
    """A write to every channel, so that nothing carries over from the thread's last run."""
    given = checks.mapping("The input", given)
    wanted = graph.goal if graph.has_fixed_goal or given.get("goal") is None else given["goal"]
    if wanted is None:
        raise DefinitionError("There is no goal: give one in the input, or to GoapGraph.")
    goal = graph.catalog.check_goal(wanted)
    world = graph.catalog.start_state(given.get("world_state"), goal)
    return {
        "goal": pack_goal(goal, graph.catalog) if stores else goal,
        "world_state": [_world(world, stores)],
        "status": "executing",
        "reason": None,
        "plan": None,
        "replan_count": 0,
        "blacklisted_actions": [],
        "execution_history": None,
        "spent": {},
        "progress": Progress(run_id=uuid4().hex).dump(),
    }


def edit(values: Any, paused: StateSnapshot) -> dict[str, Any]:
    """The writes for a change to a paused run."""
    values = dict(values)
    if others := sorted(values.keys() - {"world_state"}):
        raise DefinitionError(f"Only 'world_state' can be updated in a run, not {others}.")
    world = values.get("world_state")
    writes: dict[str, Any] = {
        "world_state": [_world(world.value, True)]
        if isinstance(world, Overwrite)
        else _world(world, True)
    }
    if paused.next and "progress" in paused.values:
        progress = Progress.load(paused.values["progress"])
        progress.doubt = progress.doubt or {"reason": "The state was updated.", "failure": False}
        if paused.interrupts and not progress.fired:  # the new checkpoint won't show the pause
            progress.paused, progress.started = {**progress.started, **progress.paused}, {}
        writes["progress"] = pack(progress.dump())
    return writes


def _world(world: object, stores: bool) -> dict[str, Any]:
    encode = pack if stores else escape
    return {key: encode(it) for key, it in checks.mapping("The world state", world).items()}


def refuse_if_unsettled(state: State) -> None:
    """A new run would forget a `FIRE_ONCE` call that may have happened."""
    if "progress" not in state:
        return
    progress = Progress.load(state["progress"])
    if names := [*progress.unknown, *progress.fired]:
        raise GoapError(
            f"This thread can't start a new run: the outcome of {names[0]!r} is unknown. "
            "Resume it with invoke(None, config), and answer its question first."
        )
