"""The compiled graph: LangGraph's own, with the settings that the run's promises rest on."""

from __future__ import annotations

import logging
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.constants import END, START
from langgraph.graph.state import StateGraph
from langgraph.types import Command, StateUpdate

from langgoap.compat.checkpoints import Invocation
from langgoap.compat.claims import OneCaller
from langgoap.compat.notes import Notes
from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model.errors import DefinitionError
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.planning import listed
from langgoap.runtime import inputs
from langgoap.runtime.conversation import Conversation
from langgoap.runtime.costs import rates_among
from langgoap.runtime.nodes.executor import executor
from langgoap.runtime.nodes.observer import observer
from langgoap.runtime.nodes.planner import planner
from langgoap.runtime.options import Options
from langgoap.runtime.run import EXECUTOR, OBSERVER, PLANNER, Run
from langgoap.runtime.runnable import LogicRunnable
from langgoap.runtime.session import HOST, SESSION, Host, Session
from langgoap.runtime.storage.saver import StoresChanges
from langgoap.runtime.storage.state import GoapInput, GoapResult, readable, state_schema

_log = logging.getLogger("langgoap")


def _node(graph: Options, logic: Callable[[Run], Logic[str]]) -> LogicRunnable:
    """A node from its logic, which returns the name of the next node."""

    def steps(state: State, config: RunnableConfig | None) -> Logic[Command[str]]:
        assert config is not None
        session = config["configurable"][SESSION]
        if (run := session.run) is None:
            run = session.run = Run(graph, state, session)
            session.host.secrets = run.known.secrets
        run.config = config
        goto = yield from logic(run)
        return Command(update=run.writes(), goto=goto)

    return LogicRunnable(steps)


def _for_invoke(options: dict[str, Any]) -> dict[str, Any]:
    """LangGraph passes these on to `stream`."""
    is_read = options.get("stream_mode", "values") != "values" or bool(options.get("print_mode"))
    return {**options, "is_streamed": False, "is_read": is_read}


class CompiledGoapGraph(StoresChanges):
    """A `CompiledStateGraph`. Every way to run one goes through `stream` or `astream`."""

    def __init__(self, *, goap_graph: Options, **attributes: Any) -> None:
        super().__init__(**attributes)
        self.goap_graph = goap_graph

    @classmethod
    def build(cls, graph: Options, context_schema: Any = None, **options: Any) -> Self:
        schema = state_schema(graph.expected_catalog)
        builder = StateGraph[Any, Any, Any, Any](schema, context_schema, output_schema=GoapResult)
        for logic, destinations in (
            (planner, (EXECUTOR, OBSERVER)),
            (executor, (EXECUTOR, OBSERVER, PLANNER)),
            (observer, (EXECUTOR, OBSERVER, PLANNER, END)),
        ):
            builder.add_node(logic.__name__, _node(graph, logic), destinations=destinations)
        builder.add_edge(START, PLANNER)
        compiled, plain = cls.__new__(cls), builder.compile(**options)
        vars(compiled).update(vars(plain), goap_graph=graph)
        # Callers give two keys. `_prepare` fills in the rest, so no old value outlives its run.
        builder.input_schema = GoapInput
        return compiled

    @property
    def goap_goal(self) -> Goal | None:
        """The goal of a run whose input has none."""
        return cast("Goal | None", self.goap_graph.goal)

    def invoke(self, *args: Any, **options: Any) -> Any:
        return super().invoke(*args, **_for_invoke(options))

    async def ainvoke(self, *args: Any, **options: Any) -> Any:
        return await super().ainvoke(*args, **_for_invoke(options))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        with OneCaller(self, input, config) as caller:
            session, arguments = run_sync(self._prepare(input, config, options, caller))
            with session, closing(cast(Any, super().stream(**arguments))) as chunks:
                for chunk in chunks:
                    yield readable(chunk, self.channels) if session.is_read else chunk

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        async with OneCaller(self, input, config) as caller:
            session, arguments = await run_async(self._prepare(input, config, options, caller))
            with session:
                async with aclosing(cast(Any, super().astream(**arguments))) as chunks:
                    async for chunk in chunks:
                        yield readable(chunk, self.channels) if session.is_read else chunk

    def _prepare(
        self, input: Any, config: RunnableConfig | None, options: dict[str, Any], caller: OneCaller
    ) -> Logic[tuple[Session, dict[str, Any]]]:
        call, config = Invocation(self, config), config or {}
        stores = call.saver is not None
        host = call.config["configurable"].get(HOST) or Host()
        if stores and "thread_id" not in call.config["configurable"]:
            raise DefinitionError(
                'A checkpointer needs config={"configurable": {"thread_id": ...}}.'
            )
        if isinstance(input, Command):
            if input.update:
                paused = yield Call.method(self, "get_state", call.config)
                update = inputs.edit(self.goap_graph, input.update, paused, call.saver)
                input = replace(input, update=update)
        elif input is not None:
            if not call.is_child:  # a parent's state has keys of its own
                inputs.check_keys(input)
            input = inputs.fresh_state(self.goap_graph, input, call.saver, host)
            if stores and call.may_reuse_thread:
                last = yield Call.method(self, "get_state", call.config)
                inputs.refuse_if_unsettled(self.goap_graph, last.values, call.saver)

        if stores and call.is_child and not (host.memory or host.run_id):
            yield from self._remember_unknown_outcomes(host, call)

        stops = [
            options.get("interrupt_before") or self.interrupt_before_nodes,
            options.get("interrupt_after") or self.interrupt_after_nodes,
        ]
        session = Session(
            call.saver,
            caller,
            host,
            is_streamed=options.pop("is_streamed", True),
            is_read=options.pop("is_read", True) or call.is_in_a_stream,
            breakpoints={it for nodes in stops for it in (self.nodes if nodes == "*" else nodes)},
            waits_for_parents=stores and call.is_child and call.durability != "exit",
            rates={
                **rates_among(call.config.get("callbacks")),
                **(self.goap_graph.cost_per_1k_tokens or {}),
            },
        )
        # A mark is only worth writing ahead if it is stored before the call.
        if stores and (options.get("durability") != "exit" or self.goap_graph.has_guarded_actions):
            options["durability"] = "sync"
        config = {
            **config,
            # A run inside one of this run's tools has another host, or none.
            "configurable": {**config.get("configurable", {}), SESSION: session, HOST: False},
            "recursion_limit": sys.maxsize // 2,  # the run's own limits end it
        }
        return session, {**options, "input": input, "config": config}

    def _remember_unknown_outcomes(self, host: Host, call: Invocation) -> Logic[None]:
        """New input to a parent drops its paused child, and no child can refuse that."""
        graph = self.goap_graph
        if not (graph.has_guarded_actions and any(it.fire_once for it in graph.catalog)):
            return
        if notes := Notes.of(call.config):
            host.memory = Conversation(notes, keeps_results=False)
            if not call.is_resuming and (names := (yield from host.memory.unknown_outcomes())):
                _log.warning(
                    "A new run starts on thread %r, where the outcome of %s is still unknown. "
                    "A person is asked before an equal call is made.",
                    call.config["configurable"]["thread_id"],
                    listed(names),
                )

    def update_state(
        self, config: RunnableConfig, values: Any, *args: Any, **options: Any
    ) -> RunnableConfig:
        """Merge `values["world_state"]` into a paused run. `Overwrite(...)` replaces it."""
        return run_sync(self._update(config, values, *args, **options))

    async def aupdate_state(
        self, config: RunnableConfig, values: Any, *args: Any, **options: Any
    ) -> RunnableConfig:
        """`update_state`, as a coroutine."""
        return await run_async(self._update(config, values, *args, **options))

    def _update(
        self, config: RunnableConfig, values: Any, as_node: str | None = None, task_id: Any = None
    ) -> Logic[RunnableConfig]:
        if isinstance(values, Mapping):
            paused = yield Call.method(self, "get_state", config)
            changed = {
                key: it
                for key, it in values.items()
                if key == "world_state" or it != paused.values.get(key)
            }
            # The nodes route themselves, so an update must say again where the run was going.
            writes = inputs.edit(self.goap_graph, changed, paused, Invocation(self, config).saver)
            values = Command(update=writes, goto=list(paused.next))
            as_node = as_node or OBSERVER
        update = [[StateUpdate(values, as_node, task_id)]]
        return cast(RunnableConfig, (yield Call.method(self, "bulk_update_state", config, update)))
