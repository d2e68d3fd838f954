"""`GoapGraph`: actions and options, ready to compile."""

from __future__ import annotations

from dataclasses import fields
from functools import cached_property
from importlib import import_module
from inspect import signature
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.graph import StateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal, given_keys
from langgoap.model.values import State
from langgoap.runtime.compiled import CompiledGoapGraph
from langgoap.runtime.options import Options
from langgoap.runtime.session import HOST, Host


class GoapGraph(Options):
    """Plans the cheapest way to a goal, runs it, and plans again when a step fails.

    Args:
        actions: What can be done: actions, conditions, and subgoals on offer.
        goal: The goal of a run whose input has none.
        constraints: The host's caps. They bind every run, whatever its goal says.
        strategy: How to plan; the exact planner unless given.
        tracer: A `PlanningTracer`, or any object with some of its hooks.
        history: Remembers failures across runs, so that plans avoid them.
        sensors: Read before each plan and each step. A plain function will do.
        stuck_handlers: Asked in order when no plan exists.
        max_stuck_iterations: How often they may ask for a replan in one run.
        termination_policies: Asked before every attempt; any of them can end the run.
        cost_per_1k_tokens: Prices for models that the price list lacks, as for `CostAccumulator`.
        transition_model: What actions are expected to do, and a draw of what they do.
        rng: The source of those draws. Without it, each run has its own, seeded with 0.
        parallel: Which independent steps overlap: `"read_only"` ones, all, or none.
        max_concurrency: The most steps at once; with subgoals, 32 unless given.
        journal: What runs share, for `budgets` and for actions with `once_per`.
        budgets: Caps over all the runs that share the journal.

    Example:
        ```python
        graph = GoapGraph([check, refund], constraints=[ConstraintSpec("cost_usd", max=1)])
        result = graph.invoke(GoalSpec({"refunded": True}), {"order_id": 7})
        ```
    """

    def compile(
        self, checkpointer: Checkpointer = None, store: BaseStore | None = None, **options: Any
    ) -> CompiledGoapGraph:
        """A LangGraph graph whose input is `{"goal": ..., "world_state": {...}}`.

        Args:
            checkpointer: A saver, which pauses need. A child graph inherits its parent's.
            store: A store for the tools.
            **options: `context_schema`, and whatever `StateGraph.compile` takes.

        Returns:
            A `CompiledStateGraph`, with `invoke`, `stream` and the rest.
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
        """Run to the end, with no saver of its own.

        Args:
            goal: A goal, or its JSON form. By default, the graph's own.
            world_state: What is known at the start. It is not changed.
            config: LangChain's config, for callbacks and tags.

        Returns:
            The result: `status`, `reason`, `world_state`, `execution_history`, `spent` and more.
            A run that falls short of its goal raises nothing.
        """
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
        """Have `llm` turn a request into a goal, and run it. Needs `langgoap-tools`.

        Args:
            request: What is wanted, in words.
            world_state: What is known at the start. The request can't change it.
            llm: A chat model, or its name.
            config: LangChain's config.

        Returns:
            The result, as from `invoke`.

        Raises:
            InterpretationError: If the request gives no goal that the actions can serve.
        """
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
        config = cast(RunnableConfig, config or {})
        options = {**config.get("configurable", {}), HOST: Host(given_keys(goal))}
        return (yield from self._run(goal, world, {**config, "configurable": options}))
