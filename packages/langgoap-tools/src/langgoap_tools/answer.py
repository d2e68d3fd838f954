"""What the caller of a run is told: plain data that a model can act on."""

from collections.abc import Collection
from typing import Any, NotRequired

from typing_extensions import TypedDict

from langgoap.model.display import as_text, clip
from langgoap.model.goal import Goal
from langgoap.model.result import ActionResult
from langgoap.model.values import State
from langgoap.rules.secrets import Secrets
from langgoap.runtime.summary import asked_for, results_of, step_of

MAX_PASSING_RESULT_CHARS = 4_000


class Answer(TypedDict):
    """What came of a request.

    Attributes:
        status: The run's status, or `"refused"` if the request gave no goal and nothing ran.
        reason: Why it ended short of the goal.
        changed_goal: What a stuck handler settled for, in place of what was asked.
        steps: Each has `action` and `success`, and may have `subgoal`, `item`, `error`,
            `result`, `reused`, or in a subgoal the arguments that were `edited`.
        results: What the steps wrote, by key.
        spent: The resources charged.
        subgoals: The `status` and `reason` of each subgoal, or of each of its items.
        undone: The actions whose steps were taken back.
        left_standing: Those whose steps were not, though the run fell short or abandoned them.
        unknown_outcomes: The actions of this conversation's calls that may have happened.
        left_by_earlier_runs: Those whose steps stand, of paused runs that a new message dropped.
        missing_inputs: Names that a step needed, and that the request could have given.
        ignored_inputs: Names that the request gave, and had no right to.
        edited_inputs: The arguments that a person changed at an approval.
    """

    status: str
    reason: NotRequired[str]
    changed_goal: NotRequired[list[dict[str, Any]]]
    steps: list[dict[str, Any]]
    results: NotRequired[dict[str, Any]]
    spent: NotRequired[dict[str, float]]
    subgoals: NotRequired[dict[str, Any]]
    undone: NotRequired[list[str]]
    left_standing: NotRequired[list[str]]
    unknown_outcomes: NotRequired[list[str]]
    left_by_earlier_runs: NotRequired[list[str]]
    missing_inputs: NotRequired[list[str]]
    ignored_inputs: NotRequired[list[str]]
    edited_inputs: NotRequired[dict[str, Any]]


def without_steps(status: str, reason: str) -> Answer:
    return Answer(status=status, reason=reason, steps=[])


def report(
    run: State, goal: Goal, host_state: State, secrets: Secrets, open_inputs: Collection[str]
) -> Answer:
    """The answer for a finished run. It holds what the steps wrote, and none of the host's data.

    Args:
        run: Its result.
        goal: The goal that it was given.
        host_state: What it started from.
        secrets: Those that it came across.
        open_inputs: The names that a request may give.
    """
    history = run["execution_history"]
    results = results_of(run, host_state, secrets)
    last = [it.updated for it in history if it.success][-1:]
    for key in results.keys() - asked_for(run).union(*last):
        # What only passed from step to step must not fill the caller's context.
        if len(text := as_text(results[key])) > MAX_PASSING_RESULT_CHARS:
            results[key] = clip(text, MAX_PASSING_RESULT_CHARS)
    falls_short = run["reason"] or run["subgoals"]  # an optional one may be unmet
    is_changed = _asked(run["goal"]) != _asked(goal)
    details = {
        "reason": run["reason"],
        "changed_goal": is_changed and secrets.shown("", _asked(run["goal"])),
        "results": results,
        **{key: run[key] for key in ("spent", "subgoals", "undone", "left_standing")},
        "missing_inputs": falls_short and [it for it in run["missing_inputs"] if it in open_inputs],
        "edited_inputs": {key: it.arguments.get(key) for it in history for key in it.edited},
    }
    answer = Answer(status=run["status"], steps=[_step(result) for result in history])
    return answer | {name: value for name, value in details.items() if value}  # type: ignore[return-value]


def _asked(goal: Goal) -> list[dict[str, Any]]:
    parts = (
        {
            "conditions": it.conditions,
            "outputs": it.outputs,
            "subgoals": [s.name for s in it.subgoals],
        }
        for it in goal.goals
    )
    return [{field: it for field, it in part.items() if it} for part in parts]


def _step(result: ActionResult) -> dict[str, Any]:
    note = "An equal call was made before, so this one was not: this is its result."
    edited = {key: result.arguments.get(key) for key in result.edited} if result.subgoal else None
    notes = {
        "edited": edited or None,
        "result": result.summary,
        "reused": note if result.reused else None,
    }
    return step_of(result) | {name: text for name, text in notes.items() if text is not None}
