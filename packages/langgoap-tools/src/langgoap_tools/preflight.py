"""Finds a missing input before any step runs. A second try is a new run, and would pay again."""

from contextlib import suppress

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import Goal, with_constraints
from langgoap.model.values import State
from langgoap.planning import plan
from langgoap.runtime.graph import GoapGraph
from langgoap.tools import adapter_of
from langgoap_tools.answer import Answer, without_steps


def doomed(graph: GoapGraph, goal: Goal, world: State) -> Answer | None:
    """The answer, if every plan needs an input that nothing will supply."""
    catalog = graph.expected_catalog
    state = catalog.start_state(world, goal)
    lacking = {key: it for key, it in catalog.derived(_takers).items() if key not in state}
    if not lacking or graph.sensors or graph.stuck_handlers:
        return None
    barred = [name for names in lacking.values() for name in names]
    goal = with_constraints(goal, graph.constraints)
    with suppress(PlanningLimitError):
        best = None if plan(state, goal, catalog, barred) else plan(state, goal, catalog)
        needs: dict[str, str] = {}
        for action in best.actions if best else ():
            needs |= {key: action.name for key in action.inputs if key in lacking}
            if _may_write_anything(action):
                break
        if needs:
            reason = " ".join(f"{name!r} needs the input {key!r}." for key, name in needs.items())
            answer = without_steps("no_plan", f"Nothing ran. {reason}")
            return answer | {"missing_inputs": sorted(needs)}
    return None


def _takers(catalog: Catalog) -> dict[str, list[str]]:
    """For each required input that no action writes, the actions that take it."""
    found: dict[str, list[str]] = {}
    for action in catalog:
        for key in action.inputs:
            if key not in catalog.producers and key not in catalog.fact_keys:
                found.setdefault(key, []).append(action.name)
    return found


def _may_write_anything(action: ActionSpec) -> bool:
    """A function may return keys that it does not declare, as may a tool through a `Command`."""
    adapter = adapter_of(action)
    if adapter is None:
        return bool(action.execute or action.aexecute)
    return bool(adapter.facts) or "Command" in str(adapter.caller.arguments.returns)
