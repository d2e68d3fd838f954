"""What the caller of a run is told: plain data that a model can act on."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from langgoap.model.catalog import Catalog
from langgoap.model.display import as_text, clip, plain
from langgoap.model.result import ActionResult
from langgoap.model.values import State
from langgoap_tools.requests.vocabulary import Vocabulary

MAX_PASSING_RESULT_CHARS = 4_000


class Answer(TypedDict):
    """What came of a request.

    Attributes:
        status: The run's status, or `"refused"` if the request gave no goal and nothing ran.
        reason: Why it ended short of the goal.
        steps: Each has `action` and `success`, and may have `error` or `result`.
        results: What the steps wrote, by key.
        spent: The resources charged.
        missing_inputs: Names that a step needed, and that the request could have given.
        ignored_inputs: Names that the request gave, and had no right to.
        edited_inputs: The arguments that a person changed at an approval.
    """

    status: str
    reason: NotRequired[str]
    steps: list[dict[str, Any]]
    results: NotRequired[dict[str, Any]]
    spent: NotRequired[dict[str, float]]
    missing_inputs: NotRequired[list[str]]
    ignored_inputs: NotRequired[list[str]]
    edited_inputs: NotRequired[dict[str, Any]]


def without_steps(status: str, reason: str) -> Answer:
    return Answer(status=status, reason=reason, steps=[])


def report(run: State, host_state: State, catalog: Catalog, ignored: list[str]) -> Answer:
    """The answer for a finished run. It holds what the steps wrote, and none of the host's data."""
    history, state = run["execution_history"], run["world_state"]
    answer = Answer(status=run["status"], steps=[_step(result) for result in history])
    details = {
        "reason": run["reason"],
        "results": _results(run, host_state),
        "spent": run["spent"],
        "missing_inputs": [] if run["reason"] is None else _missing(history, state, catalog),
        "ignored_inputs": ignored,
        "edited_inputs": {key: plain(state.get(key)) for it in history for key in it.edited},
    }
    return answer | {name: value for name, value in details.items() if value}  # type: ignore[return-value]


def _step(result: ActionResult) -> dict[str, Any]:
    notes = {"error": result.error, "result": result.summary}
    step = {"action": result.action_name, "success": result.success}
    return step | {name: text for name, text in notes.items() if text is not None}


def _results(run: State, host_state: State) -> dict[str, Any]:
    written = [result.updated for result in run["execution_history"] if result.success]
    state = run["world_state"]
    wanted = {key for part in run["goal"].goals for key in part.outputs}.union(*written[-1:])
    results = {}
    for key in dict.fromkeys(key for keys in written for key in keys if key in state):
        value = plain(state[key])
        # An action may return the whole state with its own changes.
        if key in host_state and plain(host_state[key]) == value:
            continue
        # What only passed from step to step must not fill the caller's context.
        if key not in wanted and len(text := as_text(value)) > MAX_PASSING_RESULT_CHARS:
            value = clip(text, MAX_PASSING_RESULT_CHARS)
        results[key] = value
    return results


def _missing(history: list[ActionResult], state: State, catalog: Catalog) -> list[str]:
    uncalled = [catalog.by_name.get(it.action_name) for it in history if not it.attempts]
    lacking = {key for action in uncalled if action for key in action.inputs if key not in state}
    return sorted(lacking & catalog.derived(Vocabulary).inputs.keys())
