"""A run, as one superstep sees and changes it."""

from __future__ import annotations

from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer

from langgoap.compat.checkpoints import Checkpoints
from langgoap.drive import Call, Logic
from langgoap.model.action import ActionSpec
from langgoap.model.copies import PrivateState
from langgoap.model.goal import Goal, facts_named_in, with_constraints
from langgoap.model.plan import Plan
from langgoap.model.result import ActionResult
from langgoap.model.values import State
from langgoap.planning.route import Route
from langgoap.runtime.frontier import Frontier
from langgoap.runtime.progress import Progress
from langgoap.runtime.session import SESSION, Aim, Session
from langgoap.runtime.storage.codec import escape, pack
from langgoap.runtime.storage.definitions import pack_goal, pack_plan
from langgoap.tracing import events
from langgoap.tracing.tracers import contained, hooks

if TYPE_CHECKING:
    from langgoap.runtime.graph import GoapGraph

PLANNER, EXECUTOR, OBSERVER = "planner", "executor", "observer"
OUT_OF_REPLANS = "out_of_replans"  # an ending that is "failed", unless the goal holds by then


class Run:
    """The graph's state and options, and the writes that a node has made so far."""

    def __init__(self, graph: GoapGraph, state: State, config: RunnableConfig) -> None:
        self.graph = graph
        self.catalog = graph.catalog
        self.config = config
        self.session: Session = config["configurable"][SESSION]
        self.progress = Progress.load(state["progress"])
        self.session.run_id = self.progress.run_id

        self.given_goal: Goal = state["goal"]
        self.world: State = state["world_state"]
        self.plan: Plan | None = state["plan"]
        self.replan_count: int = state["replan_count"]
        self.blacklist: list[str] = state["blacklisted_actions"]
        self.spent: dict[str, float] = state["spent"]

        self._pack = pack if self.session.saver else escape
        self._writes: dict[str, Any] = {}

    # What the run is for.

    @property
    def _aim(self) -> Aim:
        known = self.session.aim
        if known is None or known.given is not self.given_goal:
            goal = with_constraints(self.given_goal, self.graph.constraints)
            known = self.session.aim = Aim(
                self.given_goal, goal, Route.all_of(goal), facts_named_in(goal)
            )
        return known

    @property
    def goal(self) -> Goal:
        """The goal, with the host's constraints."""
        return self._aim.goal

    @property
    def route(self) -> Route:
        """The way to the goal that the current plan takes."""
        return self._aim.routes[self.progress.route]

    def is_fact(self, key: str) -> bool:
        return key in self.catalog.fact_keys or key in self._aim.facts

    def goal_is_met(self) -> bool:
        return any(
            self.progress.stage == len(route.parts) - 1 and route.parts[-1].is_met(self.world)
            for route in self._aim.routes
        )

    def pass_subgoals(self) -> None:
        parts, progress = self.route.parts, self.progress
        while progress.stage < len(parts) - 1 and parts[progress.stage].is_met(self.world):
            progress.stage += 1

    # Where it is.

    @property
    def frontier(self) -> Frontier:
        if self.session.frontier is None:
            assert self.plan is not None
            self.session.frontier = Frontier(self.plan, self.progress.cursor, self.progress.ahead)
        return self.session.frontier

    @property
    def ruled_out(self) -> list[str]:
        """The actions that no plan may hold any more."""
        return [*self.blacklist, *self.progress.used_up]

    @property
    def checkpoints(self) -> Checkpoints:
        assert self.session.saver is not None
        return Checkpoints(self.session.saver, self.config)

    def has_asked(self) -> Logic[bool]:
        """Whether this superstep has paused before. If not, no waiting answer is meant for it."""
        return self.session.saver is not None and (yield from self.checkpoints.has_asked())

    def private_world(self) -> dict[str, Any]:
        return PrivateState(self.world)

    def tick(self) -> None:
        self.progress.seconds += self.session.lap()

    # Changes.

    def write(self, **values: Any) -> None:
        self._writes.update({key: self._pack(value) for key, value in values.items()})

    def update_world(self, updates: State) -> None:
        if updates:
            self.world = {**self.world, **updates}
            packed = {key: self._pack(value) for key, value in updates.items()}
            self._writes.setdefault("world_state", {}).update(packed)

    def set_goal(self, goal: Goal) -> None:
        self.given_goal = goal
        self._writes["goal"] = pack_goal(goal, self.catalog) if self.session.saver else goal
        self.progress.stage = self.progress.route = 0

    def set_plan(self, plan: Plan) -> None:
        progress = self.progress
        progress.first_step += len(self.plan.actions) if self.plan else 0
        progress.cursor, progress.ahead, progress.writers = 0, [], {}
        progress.attempts, progress.approval = {}, None
        self.plan, self.session.frontier = plan, None
        self._writes["plan"] = pack_plan(plan) if self.session.saver else plan

    def ban(self, action: ActionSpec, why: str) -> None:
        self.blacklist = [*self.blacklist, action.name]
        self.write(blacklisted_actions=self.blacklist)
        self.progress.blame = {**self.progress.blame, action.name: why}

    def end(self, status: str, reason: str) -> None:
        """End the run, once the calls under way have ended. The first reason stands."""
        self.progress.ending = self.progress.ending or [status, reason]

    def replan(self, reason: str, *, failure: bool) -> None:
        """Plan again, once the calls under way have ended."""
        progress = self.progress
        if progress.replan:
            return
        limit = min(part.policy.max_replans for part in self.route.parts)
        if not failure and progress.free_replans >= limit:
            self.end(OUT_OF_REPLANS, f"The limit of {limit} replans is used up. {reason}")
            return
        progress.free_replans += not failure
        progress.replan = reason

    def record(self, result: ActionResult) -> Logic[None]:
        self._writes.setdefault("execution_history", []).append(self._pack(result))
        yield from self.emit(events.ActionComplete(result))
        if self.graph.history:
            with contained("The history store"):
                yield Call.method(self.graph.history, "record", result)

    def emit(self, event: events.Event) -> Logic[None]:
        if progress := event.progress():
            get_stream_writer()(progress)
        if self.graph.tracer is None:
            return
        for sync, async_ in hooks(self.graph.tracer, event.hook):
            args = [PrivateState(it) if isinstance(it, dict) else it for it in vars(event).values()]
            with contained(event.hook):
                if async_ or iscoroutinefunction(sync):
                    yield Call.of(sync, async_, *args)
                else:
                    sync(*args)

    def writes(self) -> dict[str, Any]:
        self.tick()
        self.write(progress=self.progress.dump())
        return self._writes
