"""Plans and steps as LangSmith runs."""

from collections.abc import Callable
from typing import Any

from langgraph.config import get_config
from langsmith import Client, RunTree

from langgoap.model.action import ActionSpec
from langgoap.model.display import plain
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.result import ActionResult
from langgoap.model.step import step_label
from langgoap.model.values import State
from langgoap.runtime.session import at_invocation_end, current_run
from langgoap.tracing.tracers import PlanningTracer, contained

_PLAN = "plan"


class _Trace:
    """The open runs of one invocation. Without a trace of the graph's, it has a root of its own."""

    def __init__(self, new_root: Callable[[], RunTree]) -> None:
        self.open: dict[str | None, RunTree] = {}  # by step id; planning has none
        self.achieved = False
        self.labels: dict[str | None, str] = {}  # by step id
        self._new_root = new_root
        self._root: RunTree | None = None

    def start(self, name: str, inputs: State) -> RunTree:
        parent = RunTree.from_runnable_config(dict(get_config())) or self._own_root()
        run = parent.create_child(name, inputs=plain(inputs))
        run.post()
        return run

    def _own_root(self) -> RunTree:
        if self._root is None:
            self._root = self._new_root()
            self._root.post()
        return self._root

    def close(self) -> None:
        for run in self.open.values():
            _end(run, {"finished": False})
        if self._root:
            _end(self._root, {"goal_achieved": self.achieved})


class LangSmithTracer(PlanningTracer):
    """Sends each plan, replan, action and sensor reading to LangSmith, and never the world state.

    If the graph itself is traced, they nest under its nodes, in its project. Otherwise each
    invocation is a trace of its own. One tracer can serve concurrent runs.

    Args:
        client: The client for traces of its own; by default, one set up from the environment.
        project_name: The project for those traces.
    """

    def __init__(self, *, client: Client | None = None, project_name: str | None = None) -> None:
        given = {"client": client, "project_name": project_name}
        self._options: dict[str, Any] = {name: it for name, it in given.items() if it is not None}
        self._traces: dict[str, _Trace] = {}

    @property
    def _trace(self) -> _Trace:
        run_id = current_run().run_id

        def new_root() -> RunTree:
            extra = {"metadata": {"goap_run_id": run_id}}
            return RunTree(name="goap_run", extra=extra, **self._options)

        def close() -> None:
            with contained("LangSmithTracer"):
                self._traces.pop(run_id).close()

        if run_id not in self._traces:
            self._traces[run_id] = _Trace(new_root)
            at_invocation_end(close)
        return self._traces[run_id]

    def _start(self, name: str, **inputs: object) -> None:
        trace, step_id = self._trace, current_run().step_id
        if earlier := trace.open.get(step_id):  # the action paused, and starts again
            _end(earlier, {"finished": False})
        trace.open[step_id] = trace.start(name, inputs)

    def _finish(self, name: str, outputs: State, error: str | None = None, **notes: Any) -> None:
        # A denied action never started, and a resumed one started in an earlier invocation.
        trace = self._trace
        run = trace.open.pop(current_run().step_id, None) or trace.start(name, {})
        run.name = name  # after a resume, and for an undo, the subgoal is known only now
        run.add_metadata({key: it for key, it in notes.items() if it is not None})
        _end(run, outputs, error)

    def on_plan_start(self, goal: Goal, state: State, strategy_name: str) -> None:
        goals = [
            {"conditions": it.conditions, "outputs": it.outputs}
            | ({"subgoals": [own.name for own in it.subgoals]} if it.subgoals else {})
            for it in goal.goals
        ]
        self._start(_PLAN, goals=goals, strategy=strategy_name)

    def on_strategy_chosen(self, name: str) -> None:
        self._trace.open[None].add_metadata({"strategy": name})

    def on_plan_complete(self, plan: Plan, duration_ms: float) -> None:
        self._trace.labels |= {it.id: it.label for it in plan.steps if it.subgoal}
        self._finish(_PLAN, plan.to_dict())

    def on_plan_failed(self, reason: str, duration_ms: float) -> None:
        self._finish(_PLAN, {}, reason)

    def on_replan(self, reason: str, new_plan: Plan) -> None:
        _end(self._trace.start("replan", {"reason": reason}), new_plan.to_dict())

    def on_action_start(self, action: ActionSpec, state: State) -> None:
        label = self._trace.labels.get(current_run().step_id, action.name)
        self._start(_span(label), preconditions=action.preconditions)

    def on_action_retry(
        self, action: ActionSpec, attempt: int, exception: BaseException, backoff_ms: float
    ) -> None:
        if run := self._trace.open.get(current_run().step_id):
            run.add_event({"name": "retry", "message": f"Attempt {attempt}: {exception}"})

    def on_action_complete(self, result: ActionResult) -> None:
        outputs = {"attempts": result.attempts, "updated": result.updated}
        name = _span(step_label(result.action_name, result.subgoal, result.item))
        self._finish(name, outputs, result.error, subgoal=result.subgoal, item=result.item)

    def on_sensor_complete(self, name: str, updates: State) -> None:
        _end(self._trace.start(f"sensor:{name}", {}), {"updated": list(updates)})

    def on_goal_achieved(self, final_state: State) -> None:
        self._trace.achieved = True


def _span(label: str) -> str:
    # A traced tool has a run under its bare name already.
    return f"goap:{label}"


def _end(run: RunTree, outputs: State, error: str | None = None) -> None:
    run.end(outputs=plain(outputs), error=error)
    run.patch()
