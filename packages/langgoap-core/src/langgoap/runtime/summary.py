"""A finished run, as a host shows it to someone who may see neither its data nor its secrets."""

from typing import Any

from langgoap.model.goal import outputs_of, subgoals_of
from langgoap.model.result import ActionResult
from langgoap.model.values import State
from langgoap.rules.secrets import Secrets
from langgoap.rules.values import are_equal


def results_of(run: State, start: State, secrets: Secrets) -> dict[str, Any]:
    """What the steps wrote, and the subgoals' values, as JSON data."""
    state = run["world_state"]
    secrets.learn(state)
    written = [key for it in run["execution_history"] if it.success for key in it.updated]
    return {
        key: secrets.shown(key, state[key])
        for key in dict.fromkeys([*written, *run["subgoals"]])
        # An action may return the whole state with its own changes.
        if key in state and not (key in start and are_equal(start[key], state[key]))
    }


def asked_for(run: State) -> set[str]:
    """The keys of the data that the goal asks for."""
    goal = run["goal"]
    return outputs_of(goal).union(it.name for it in subgoals_of(goal))


def step_of(result: ActionResult) -> dict[str, Any]:
    step = {"action": result.action_name, "success": result.success}
    notes = {"subgoal": result.subgoal, "item": result.item, "error": result.error}
    return step | {name: it for name, it in notes.items() if it is not None}
