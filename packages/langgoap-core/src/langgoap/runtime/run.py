"""A run, as one invocation holds it in memory: what it knows, where it is, and what to store."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig

from langgoap.compat.checkpoints import Checkpoints
from langgoap.drive import Logic
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.undos import ground_undos
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.goal import Goal, GoalSpec, outputs_of, with_constraints
from langgoap.model.ground import GroundAction, is_scoped
from langgoap.model.plan import Plan
from langgoap.model.result import ActionResult
from langgoap.model.values import State
from langgoap.planning.route import Route
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import RETURNED, Phase, StepRecord
from langgoap.rules.values import ABSENT
from langgoap.runtime.attempt import Attempt
from langgoap.runtime.frontier import Frontier
from langgoap.runtime.options import Options
from langgoap.runtime.session import Session
from langgoap.runtime.storage.definitions import with_functions
from langgoap.runtime.storage.migration import load_progress, migrate_run
from langgoap.runtime.storage.steps import StoredSteps
from langgoap.runtime.storage.writer import Writer

PLANNER, EXECUTOR, OBSERVER = "planner", "executor", "observer"
OUT_OF_REPLANS = "out_of_replans"  # an ending that is "failed", unless the goal holds by then


class Run:
    """The first node of an invocation loads it, and each node stores what it has changed.

    Attributes:
        attempts: The calls under way, by step. A step that is started and is missing here was
            started by a process that is gone.
        late: The calls that timed out, and may still be running.
        budget_caps: What was left of each budget when the run last planned.
        arguments: Those of each step that has been taken up, until its result is reported.
        lacking: The inputs that a step needed, and that were not there.
    """

    def __init__(self, graph: Options, state: State, session: Session) -> None:
        self.graph, self.catalog, self.session = graph, graph.catalog, session
        self.config: RunnableConfig = {}
        self.writer = Writer(session.saver, self.catalog)
        self.progress = load_progress(state["progress"])
        self.replan_count: int = state["replan_count"]
        self.blacklist: list[str] = state["blacklisted_actions"]
        self.subgoals: dict[str, Any] = dict(state.get("subgoals", {}))
        self.attempts: dict[str, Attempt] = {}
        self.late: list[Attempt] = []
        self.budget_caps: Sequence[ConstraintSpec] = ()
        self.admits_next = False  # whether the next superstep only admits
        self.is_confirmed = False  # whether the planner has just held the plan to the sensors
        self.arguments: dict[str, dict[str, Any]] = {}
        self.history: list[ActionResult] = list(state["execution_history"])
        self.lacking: list[str] = state.get("missing_inputs", [])
        self._spent = state["spent"]
        self._stored = StoredSteps(state.get("steps", {}))
        records = self._stored.load()
        self.known = Knowledge(self.catalog, state["world_state"], state.get("own", {}), records)
        self._aim_at(state["goal"])
        self.plan = migrate_run(state, self.known, self.grounding, self.writer)
        session.run_id = self.progress.run_id
        if self.progress.undoing:
            ground_undos(self.grounding, graph.undos)
        session.cleanups.append(self._abandon_calls)

    def _abandon_calls(self) -> None:
        for attempt in self.attempts.values():
            attempt.abandon()

    # What the run is for.

    def _aim_at(self, goal: Goal) -> None:
        self.given_goal = goal = with_functions(goal, self.graph.goal)
        self.goal = with_constraints(goal, self.graph.constraints)
        self.routes = Route.all_of(self.goal)
        self.known.aim_at(self.catalog.facts_for(goal), {*outputs_of(goal), *self.progress.public})
        for part in goal.goals:
            self.known.secrets.learn(part.inputs)
        self.grounding = Grounding(self.known, goal)
        self.grounding.expand()
        # After a resume too, a change must reach the arguments that were computed from it.
        for name in {it.name for it in self.known.records.values()}:
            self.grounding.find(name)

    def set_goal(self, goal: Goal) -> None:
        self._aim_at(goal)
        self.writer.goal(goal)
        self.progress.stage = self.progress.route = 0

    @property
    def route(self) -> Route:
        """The way to the goal that the current plan takes."""
        return self.routes[self.progress.route]

    def missing(self, part: GoalSpec) -> list[str]:
        """What a goal asks for that does not hold."""
        return part.missing(self.known.for_goal(part.keys))

    def route_that_is_met(self) -> Route | None:
        routes = (it for it in self.routes if self.progress.stage == len(it.parts) - 1)
        return next((it for it in routes if not self.missing(it.parts[-1])), None)

    def pass_stages(self) -> None:
        """Go past each goal of a series that holds. The steps behind it were not in vain."""
        parts, progress, holders = self.route.parts, self.progress, self.known.provenance.holders
        while progress.stage < len(parts) - 1 and not self.missing(parts[progress.stage]):
            for step in (holders[key].step for key in parts[progress.stage].keys if key in holders):
                self.known.records[step].needed = True
                self.known.touched.add(step)
            progress.stage += 1

    # Where it is.

    @cached_property
    def frontier(self) -> Frontier:
        assert self.plan is not None
        records = (self.known.records.get(it.id) for it in self.plan.steps)
        return Frontier(
            self.plan, {at for at, it in enumerate(records) if it and it.phase in RETURNED}
        )

    def set_plan(self, plan: Plan) -> None:
        self.progress.first_step += len(self.plan.actions) if self.plan else 0
        self.plan = plan
        vars(self).pop("frontier", None)
        vars(self).pop("assumed", None)
        self.writer.plan(plan)
        for place, step in enumerate(plan.steps) if self.has(Phase.WAITING) else ():
            if record := self.known.in_phase(Phase.WAITING).get(step.id):
                record.position = self.progress.first_step + place
                self.known.touched.add(record.id)

    @cached_property
    def assumed(self) -> dict[str, list[tuple[str, Any]]]:
        """For each output, the computed facts that rest on it and that the plan counts on."""
        assert self.plan is not None
        values, found = self.known.values, dict[str, list[tuple[str, Any]]]()
        steps = filter(None, (self.grounding.find(it.name) for it in self.plan.steps))
        for fact in dict.fromkeys(fact for step in steps for fact in step.preconditions.items()):
            for source in values.sources(fact[0]) if values.is_computed(fact[0]) else ():
                if not self.known.is_fact(source):
                    found.setdefault(source, []).append(fact)
        return found

    def place_of(self, record: StepRecord) -> int:
        """Where a step that has been taken up stands in the current plan."""
        return record.position - self.progress.first_step

    def step_of(self, record: StepRecord) -> GroundAction | None:
        """A record's ground action, unless its definition is gone."""
        return self.grounding.find(record.name)

    def has(self, phase: Phase) -> bool:
        return bool(self.known.in_phase(phase))

    def first(self, phase: Phase) -> StepRecord | None:
        """The same step before and after a resume, so that an answer meets its own question."""
        # One whose own interrupt() has reached the graph comes before those that ask through it.
        records = self.known.in_phase(phase).values()
        return min(
            records,
            key=lambda it: (phase is Phase.PAUSED and bool(it.asked), it.position),
            default=None,
        )

    @property
    def is_calling(self) -> bool:
        return bool(self.known.in_phase(Phase.STARTED) or self.known.in_phase(Phase.PAUSED))

    @property
    def halted(self) -> bool:
        """Whether something must be dealt with before another step starts."""
        progress, in_phase = self.progress, self.known.in_phase
        if in_phase(Phase.UNKNOWN) or in_phase(Phase.PAUSED) or in_phase(Phase.ASKING):
            return True
        return bool(progress.recheck or progress.replan or progress.ending) and not progress.undoing

    @cached_property
    def rng(self) -> Random:
        return self.graph.rng or Random(0)

    @property
    def checkpoints(self) -> Checkpoints:
        assert self.session.saver is not None
        return Checkpoints(self.session.saver, self.config)

    def has_asked(self) -> Logic[bool]:
        """Whether this superstep has paused before. If not, no waiting answer is meant for it."""
        return self.session.saver is not None and (yield from self.checkpoints.has_asked())

    def tick(self) -> None:
        self.progress.seconds += self.session.lap()

    # What must happen once the calls under way have ended. The first cause of each kind stands.

    def end(self, status: str, reason: str) -> None:
        self.progress.ending = self.progress.ending or [status, self.known.secrets.mask(reason)]

    def recheck(self, reason: str, *, counts: bool) -> None:
        """Check the rest of the plan. If that leads to a replan, it `counts` as for `replan`."""
        self.progress.recheck = self.progress.recheck or {"reason": reason, "counts": counts}

    def replan(
        self, reason: str, *, counts: bool, kind: Literal["sure", "tentative", "list"] = "sure"
    ) -> None:
        """Plan again.

        Args:
            reason: Why.
            counts: Whether against `max_replans`. One that a failure causes bounds itself.
            kind: A `"tentative"` one is no replan if it finds the same steps. One for a `"list"`
                that has arrived is none in any case.
        """
        if self.progress.replan is None or self.progress.replan["kind"] == "list":
            self.progress.replan = {"reason": reason, "counts": counts, "kind": kind}

    def lack(self, keys: list[str]) -> None:
        self.lacking = sorted(set(keys))
        self.writer.set(missing_inputs=self.lacking)

    def give_up_on(self, action_name: str) -> None:
        if action_name not in self.blacklist:
            self.blacklist = [*self.blacklist, action_name]
            self.writer.set(blacklisted_actions=self.blacklist)

    def writes(self) -> dict[str, Any]:
        """What has changed since this was last called, as writes to the graph's channels."""
        known, writer = self.known, self.writer
        self.tick()
        for key, value in known.values.written.items():
            writer.merge("own" if is_scoped(key) else "world_state", key, value, value is ABSENT)
        known.values.written.clear()
        if self.session.saver:  # otherwise the run ends with this invocation
            for step in known.touched:
                if record := known.records.get(step):
                    for key, entry in self._stored.dump(record):
                        writer.merge("steps", key, entry)
        known.touched.clear()
        if (spent := known.ledger.spent) != self._spent:
            writer.set(spent=spent)
            self._spent = spent
        writer.set(progress=self.progress.dump())
        return writer.take()
