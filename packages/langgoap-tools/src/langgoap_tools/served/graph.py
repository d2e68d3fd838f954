"""The served graph. The server hands it whatever a caller sent, so every way in is checked.

It has one node, and its state is the caller's own input and the answer. The run itself, with the
host's data, is a child graph that no stream or state endpoint reaches.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any, NoReturn, Self, cast
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import patch_config
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, StateSnapshot

from langgoap.compat.tasks import NODE_FINISHED
from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model.errors import did_you_mean
from langgoap.model.fingerprint import fingerprint
from langgoap.model.values import State
from langgoap.runtime.runnable import LogicRunnable
from langgoap.runtime.session import HOST, Host
from langgoap_tools.answer import without_steps
from langgoap_tools.served import pauses
from langgoap_tools.served.outages import raising_outages
from langgoap_tools.served.schema import input_schema
from langgoap_tools.service import GoapService, Request, Response

# The others show the arguments of tools, and the model calls inside them.
_STREAM_MODES = ("values", "updates", "custom", "debug", "tasks", "checkpoints")
# The server sets these itself. Any other key is the caller's, and would reach the host's tools.
_CONFIG = ("callbacks", "tags", "metadata", "run_id")
_CONFIGURABLE = (
    *("thread_id", "run_id", "assistant_id", "graph_id", NODE_FINISHED),
    *("langgraph_auth_user", "langgraph_auth_user_id", "langgraph_auth_permissions"),
)


class Refused(ValueError):
    """A call that a served graph does not take. The server shows a `ValueError`'s text."""


class _State(Response):
    given: Any
    thread_id: str


class ServedGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """What `serve` returns. It is meant to be the top-level graph."""

    def __init__(self, *, service: GoapService, **attributes: Any) -> None:
        super().__init__(**attributes)
        self.service = service

    @classmethod
    def build(cls, service: GoapService) -> Self:
        def answer(state: State, config: RunnableConfig | None) -> Logic[Response]:
            if problem := _objection(state, config):
                return Response(answer=without_steps("refused", problem))
            options = (config or {}).get("configurable", {})
            # The same if the server sends the run again, so that the journal knows its calls.
            run_id = fingerprint([_thread(config), str(options.get("run_id") or uuid4())])
            config = patch_config(config, configurable={HOST: Host(run_id=run_id)})
            try:
                response = yield Call.method(service.graph, "invoke", state["given"], config)
            except GraphInterrupt as pause:
                shown = [
                    replace(it, value=pauses.for_caller(it.value, service.host_data))
                    for it in pause.args[0]
                ]
                raise GraphInterrupt(shown) from None
            return Response(answer=response["answer"])

        builder = StateGraph[Any, Any, Any, Any](_State, output_schema=Response)
        builder.add_node("goap", LogicRunnable(answer)).add_edge(START, "goap")
        served, plain = cls.__new__(cls), builder.compile()
        vars(served).update(vars(plain), service=service, stream_channels=["answer"])
        return served

    def get_input_jsonschema(self, config: RunnableConfig | None = None) -> dict[str, Any]:
        return input_schema(self.service)

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        arguments = run_sync(self._prepare(input, config or {}, options))
        with raising_outages():
            for part in super().stream(**arguments):
                yield from self._shown(part, arguments["config"], options)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        arguments = await run_async(self._prepare(input, config or {}, options))
        with raising_outages():
            async with aclosing(cast(Any, super().astream(**arguments))) as parts:
                async for part in parts:
                    for chunk in self._shown(part, arguments["config"], options):
                        yield chunk

    def _prepare(self, input: Any, asked: RunnableConfig, options: State) -> Logic[dict[str, Any]]:
        given = asked.get("configurable", {})
        config: Any = {key: it for key, it in asked.items() if key in _CONFIG}
        config["configurable"] = {key: given[key] for key in _CONFIGURABLE if key in given}
        last = (yield Call.method(self, "get_state", config)) if self.checkpointer else None
        latest = last and last.config["configurable"].get("checkpoint_id")
        if given.get("checkpoint_ns") or str(given.get("checkpoint_id") or latest) != str(latest):
            raise Refused("A run can't start from an earlier checkpoint: it would repeat calls.")
        modes = options.get("stream_mode") or self.stream_mode
        modes = [modes] if isinstance(modes, str) else modes
        return {
            "input": _checked(input, config, last),
            "config": config,
            "stream_mode": [mode for mode in _STREAM_MODES if mode in modes],
            "subgraphs": True,
            "durability": "sync" if last else None,
            "control": options.get("control"),
        }

    def _shown(self, part: Any, config: RunnableConfig, options: State) -> list[Any]:
        """What the caller gets of a part of the stream, in the shape that their options ask for."""
        namespace, mode, data = part
        if namespace and mode != "custom":
            return []
        if mode == "values" and "__interrupt__" in data:
            thread = config["configurable"]["thread_id"] if self.checkpointer else None
            assistant = config["configurable"].get("graph_id", self.name)
            data = {**data, "answer": pauses.paused(data["__interrupt__"], thread, assistant)}
        if options.get("version") == "v2":
            waiting = {"interrupts": data.pop("__interrupt__", ())} if mode == "values" else {}
            return [{"type": mode, "ns": (), "data": data, **waiting}]
        head: list[Any] = [()] if options.get("subgraphs") else []
        head += [mode] if isinstance(options.get("stream_mode"), list) else []
        return [(*head, data) if head else data]

    def astream_events(self, *args: Any, **options: Any) -> NoReturn:
        raise Refused("Events would show the host's data. Stream 'custom' for progress.")

    def bulk_update_state(self, *args: Any, **options: Any) -> NoReturn:
        raise Refused("The state of a served graph can't be edited.")

    async def abulk_update_state(self, *args: Any, **options: Any) -> NoReturn:
        self.bulk_update_state()


def _checked(input: Any, config: RunnableConfig, last: StateSnapshot | None) -> Any:
    """The input to run with. `last` is the thread's state, if there is a saver."""
    metadata = config.get("metadata", {})
    run_id = metadata.get("run_id")
    # After a restart, `langgraph dev` sends a run again as its first attempt.
    was_begun = bool(run_id and last and (last.metadata or {}).get("run_id") == run_id)
    if was_begun or metadata.get("run_attempt", 1) > 1:
        if last is None:
            raise Refused("The run was cut short, and some steps may have run. Use a thread.")
        # An answer that is sent again might meet the next question.
        if was_begun or isinstance(input, Command):
            return None
    if isinstance(input, Command):
        if input.update or input.goto or input.graph:
            raise Refused("A command may only resume.")
        if problem := pauses.overreach(input.resume, last.interrupts if last else ()):
            raise Refused(problem)
        return input
    if input is None:
        if not (last and last.created_at):
            raise Refused(
                "There is no run to continue. Give an input; with a fixed goal, {} will do."
            )
        return None
    if last and last.tasks:
        raise Refused(
            "This thread's last run has not ended, and a call in it may have happened. "
            "Answer its question, continue it with no input, or use a new thread."
        )
    return {"given": input, "answer": None, "thread_id": _thread(config)}


def _thread(config: RunnableConfig | None) -> str:
    return str((config or {}).get("configurable", {}).get("thread_id"))


def _objection(state: State, config: RunnableConfig | None) -> str | None:
    given, keys = state["given"], list(Request.__annotations__)
    if state["thread_id"] != _thread(config):
        return "This is a copy of another thread. Only that one can go on with its run."
    if not isinstance(given, Mapping):
        return f"The input must be an object with keys from {keys}, not a {type(given).__name__}."
    for key in given:
        if key not in keys:
            return f"The input takes {keys}, not {key!r}.{did_you_mean(key, keys)}"
    return None
