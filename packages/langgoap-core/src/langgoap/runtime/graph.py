"""`GoapGraph`: actions and options, ready to compile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from importlib import import_module
from inspect import signature
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.graph import StateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.rules.policies import FirstOfPolicy, TerminationPolicy
from langgoap.runtime.compiled import CompiledGoapGraph
from langgoap.runtime.costs import CostAccumulator, Rates
from langgoap.runtime.sensors import Sensor
from langgoap.runtime.storage.history import StoreExecutionHistory
from langgoap.runtime.stuck import StuckHandler
from langgoap.strategies.transitions import TransitionModel, expected_catalog
from langgoap.tracing.tracers import HOOKS

if TYPE_CHECKING:
    from langgoap.strategies import PlanningStrategy


@dataclass(frozen=True, eq=False, repr=False)
class GoapGraph:
    """Plans the cheapest way to a goal, runs it, and plans again when a step fails.

    Attributes:
        actions: What can be done.
        goal: The goal of a run whose input has none.
        constraints: The host's caps. They bind every run, whatever its goal says.
        strategy: How to plan; the exact planner unless given.
        tracer: A `PlanningTracer`, or any object with some of its hooks.
        history: Remembers failures across runs, so that plans avoid them.
        sensors: Read before each plan and each step.
        stuck_handlers: Asked in order when no plan exists.
        max_stuck_iterations: How often they may ask for a replan in one run.
        termination_policies: Asked before every attempt; any of them can end the run.
        cost_per_1k_tokens: Prices for models that the price list lacks, as for `CostAccumulator`.
        transition_model: What actions are expected to do, and a draw of what they do.
        rng: The source of those draws. Without it, each run has its own, seeded with 0.
        parallel: Which independent steps overlap: `"read_only"` ones, all, or none.
        max_concurrency: The most steps at once.
    """

    actions: Sequence[ActionSpec]
    _: KW_ONLY
    goal: Goal | State | None = None
    constraints: Sequence[ConstraintSpec] = ()
    strategy: PlanningStrategy | None = None
    tracer: object = None
    history: StoreExecutionHistory | None = None
    sensors: Sequence[Sensor] = ()
    stuck_handlers: Sequence[StuckHandler] = ()
    max_stuck_iterations: int = 3
    termination_policies: Sequence[TerminationPolicy] = ()
    cost_per_1k_tokens: Rates | None = None
    transition_model: TransitionModel | None = None
    rng: Random | None = None
    parallel: bool | Literal["read_only"] = "read_only"
    max_concurrency: int | None = None

    has_fixed_goal: ClassVar[bool] = False

    def __post_init__(self) -> None:
        catalog = Catalog.of(self.actions)
        policies = self.termination_policies
        checks.settle(
            self,
            actions=catalog,
            goal=None if self.goal is None else catalog.check_goal(self.goal),
            constraints=checks.instances("constraints", self.constraints, ConstraintSpec),
            sensors=_having("sensors", self.sensors, "sense"),
            stuck_handlers=_having("stuck_handlers", self.stuck_handlers, "handle"),
            termination_policies=checks.instances(
                "termination_policies", policies, TerminationPolicy
            ),
        )
        catalog.check_measures(self.constraints)
        checks.count("max_stuck_iterations", self.max_stuck_iterations)
        CostAccumulator(cost_per_1k_tokens=self.cost_per_1k_tokens)  # it checks the prices
        for field, methods in (("strategy", ["plan"]), ("history", ["record"]), ("tracer", HOOKS)):
            if (part := getattr(self, field)) is not None:
                _having(field, [part], *methods)
        if not isinstance(self.parallel, bool):
            checks.choice("parallel, if it is not a bool,", self.parallel, ["read_only"])
        if self.max_concurrency is not None:
            checks.count("max_concurrency", self.max_concurrency, least=1)

    @cached_property
    def catalog(self) -> Catalog:
        """The actions, indexed."""
        return Catalog.of(self.actions)

    @cached_property
    def expected_catalog(self) -> Catalog:
        """The actions as the planner sees them."""
        model = self.transition_model
        return expected_catalog(self.catalog, model) if model else self.catalog

    @cached_property
    def policy(self) -> TerminationPolicy | None:
        """The termination policies as one."""
        return FirstOfPolicy(*self.termination_policies) if self.termination_policies else None

    @cached_property
    def has_guarded_actions(self) -> bool:
        """Whether some action needs approval or is `FIRE_ONCE`."""
        return any(action.fire_once or action.require_human_approval for action in self.catalog)

    def compile(
        self, checkpointer: Checkpointer = None, store: BaseStore | None = None, **options: Any
    ) -> CompiledGoapGraph:
        """A LangGraph graph whose input is `{"goal": ..., "world_state": {...}}`.

        Args:
            checkpointer: A saver, which pauses need. A child graph inherits its parent's.
            store: A store for the tools.
            **options: `context_schema`, and whatever `StateGraph.compile` takes.
        """
        known = {"context_schema", *signature(StateGraph.compile).parameters}
        for option in options.keys() - known:
            hint = did_you_mean(option, [*known, *(it.name for it in fields(self))])
            raise DefinitionError(f"{option!r} is not an option of compile().{hint}")
        return CompiledGoapGraph.build(self, checkpointer=checkpointer, store=store, **options)

    @cached_property
    def _compiled(self) -> CompiledGoapGraph:
        return self.compile()

    def invoke(
        self,
        goal: Goal | State | None = None,
        world_state: State | None = None,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """Run to the end, with no saver of its own, and return the result."""
        return run_sync(self._run(goal, world_state, config))

    async def ainvoke(
        self,
        goal: Goal | State | None = None,
        world_state: State | None = None,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """`invoke`, as a coroutine."""
        return await run_async(self._run(goal, world_state, config))

    def invoke_nl(
        self,
        request: str,
        world_state: State | None = None,
        *,
        llm: Any,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """Have `llm` turn a request into a goal, and run it. Needs `langgoap-tools`."""
        return run_sync(self._run_request(request, world_state, llm, config))

    async def ainvoke_nl(
        self,
        request: str,
        world_state: State | None = None,
        *,
        llm: Any,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """`invoke_nl`, as a coroutine."""
        return await run_async(self._run_request(request, world_state, llm, config))

    def _run(self, goal: object, world: State | None, config: object) -> Logic[dict[str, Any]]:
        given = {"goal": goal, "world_state": world}
        return dict((yield Call.method(self._compiled, "invoke", given, config)))

    def _run_request(
        self, request: str, world: State | None, llm: Any, config: object
    ) -> Logic[dict[str, Any]]:
        interpreter = import_module("langgoap").GoalInterpreter(llm, self.catalog)
        goal = yield Call.method(interpreter, "interpret", request, world)
        return (yield from self._run(goal, world, config))


def _having(field: str, values: object, *methods: str) -> tuple[Any, ...]:
    """`values`, if each is an object with one of these methods, sync or async."""
    parts = checks.instances(field, values, object)
    for part in parts:
        found = any(hasattr(part, name) or hasattr(part, f"a{name}") for name in methods)
        if isinstance(part, type) or not found:
            raise DefinitionError(
                f"{field}: {part!r} is not an object with {'() or '.join(methods)}()."
            )
    return parts
