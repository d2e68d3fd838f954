"""Runs for callers who are not the host. The tool, the sub-agent and a served graph share this."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Annotated, Any, cast

from langchain_core.callbacks import CallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import patch_config, var_child_runnable_config
from langgraph.channels import EphemeralValue
from langgraph.errors import GraphBubbleUp
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command
from typing_extensions import TypedDict

from langgoap.compat.checkpoints import Invocation
from langgoap.compat.notes import Notes
from langgoap.drive import Call, Logic, Setting
from langgoap.grounding.scopes import Grounding
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.display import as_json
from langgoap.model.errors import DefinitionError, GoapError, InterpretationError, did_you_mean
from langgoap.model.goal import Goal, given_keys, subgoals_of
from langgoap.model.values import State
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.secrets import Secrets
from langgoap.runtime.conversation import Conversation
from langgoap.runtime.graph import GoapGraph
from langgoap.runtime.runnable import LogicRunnable
from langgoap.runtime.session import HOST, Host
from langgoap.runtime.storage.codec import unpack
from langgoap.runtime.storage.definitions import pack_goal
from langgoap.runtime.storage.migration import NEW_RESULT_KEYS
from langgoap.runtime.summary import asked_for
from langgoap.tracing.tracers import log_error
from langgoap_tools.answer import Answer, report, without_steps
from langgoap_tools.requests.interpreter import Reader
from langgoap_tools.requests.policy import Admitted, RequestPolicy, check_request, check_size
from langgoap_tools.requests.prompt import description_of

logger = logging.getLogger("langgoap")

# The checkpointer is always the parent's, and a breakpoint would look like the end of a run.
_COMPILE_OPTIONS = frozenset({"store", "cache", "context_schema", "debug", "name"})


class Request(TypedDict, total=False):
    """A request in words or a JSON goal, and inputs for either."""

    request: str | None
    goal: dict[str, Any] | None
    inputs: dict[str, Any] | None


class Response(TypedDict):
    """What came of it. The answer is `None` while the run is paused."""

    answer: Answer | None


class _State(Response):
    # Ephemeral, so that the next caller on a thread inherits none of them.
    request: Annotated[Any, EphemeralValue]
    goal: Annotated[Any, EphemeralValue]
    inputs: Annotated[Any, EphemeralValue]
    admitted: dict[str, Any]


class GoapService:
    """A `GoapGraph` behind the request policy. The arguments are `create_goap_tool`'s.

    If the graph has a goal, that goal is fixed, and a caller gives only its inputs.

    Attributes:
        graph: From a `Request` to a `Response`. It inherits a parent's checkpointer.
        goal: The fixed goal, if there is one.
        host_data: The host's world state, with the inputs of a fixed goal.
        policy: What a request may ask for and supply.
        reader: Reads requests in words, if there is a model.
        may_pause: Whether some action needs approval or is `FIRE_ONCE`.
    """

    def __init__(
        self,
        actions: Iterable[ActionSpec] | GoapGraph,
        *,
        llm: BaseChatModel | str | None = None,
        goal: Goal | State | None = None,
        name: str = "goap_planner",
        world_state: State | None = None,
        open_inputs: Sequence[str] = (),
        constraints: Sequence[ConstraintSpec] = (),
        graph_kwargs: State | None = None,
    ) -> None:
        self.name = checks.text("name", name)
        options = dict(checks.mapping("graph_kwargs", graph_kwargs))
        own = {it.name: options.pop(it.name) for it in fields(GoapGraph) if it.name in options}
        for option in options.keys() - _COMPILE_OPTIONS:
            hint = did_you_mean(option, [*_COMPILE_OPTIONS, *(it.name for it in fields(GoapGraph))])
            raise DefinitionError(f"graph_kwargs: {option!r} is not an option here.{hint}")
        graph = _host_graph(actions, goal, constraints, own)
        self.may_pause = graph.has_guarded_actions
        self._catalog = graph.catalog
        self._remembers = any(it.fire_once or it.undo for it in graph.catalog)
        self.goal = cast("Goal | None", graph.goal)
        self._world = checks.mapping("world_state", world_state)
        self.host_data = self._world
        if self.goal is not None:
            self.host_data = self._catalog.start_state(self._world, self.goal)
        self.policy = RequestPolicy(self._catalog, open_inputs, self.goal)
        self.reader = None if llm is None else Reader(llm, self.policy, self.goal)
        self._runner = graph.compile(**options)
        self.graph = self._builder().compile(name=name)

    def _builder(self) -> StateGraph[Any, Any, Any, Any]:
        # The goal is checkpointed between the two nodes, so a resume does not interpret again.
        builder = StateGraph[Any, Any, Any, Any](
            _State, input_schema=Request, output_schema=Response
        )
        builder.add_node("admit", LogicRunnable(self._admit), destinations=("run", END))
        builder.add_node("run", LogicRunnable(self._run))
        return builder.add_edge(START, "admit")

    def describe(self, description: str | None) -> str:
        """What a parent's model is told of this service, which must be able to read its words."""
        if self.reader is None and self.goal is None:
            raise DefinitionError("Give llm= to interpret requests, a fixed goal=, or both.")
        if description is None:
            return description_of(self.policy, self.goal, self._world, bool(self.reader))
        return checks.text("description", description)

    def reply(self, request: str, config: RunnableConfig | None) -> Logic[str]:
        """The answer to a request in words, as JSON text."""
        notes = Notes.of(config) if self._remembers else None
        memory = Conversation(notes) if notes else None
        host = Host(memory=memory)
        config = patch_config(config, configurable={HOST: host})
        try:
            response = yield from self._respond({"request": request}, config)
        except GraphBubbleUp:
            if memory:
                yield from memory.note_standing(host.standing)
            raise
        # Under a parent, a pause goes up to it. Only a call from outside any graph gets here.
        unasked = "The run stopped to ask a person. Call it from an agent with a checkpointer."
        answer = response["answer"] or without_steps("failed", unasked)
        if memory:
            yield from memory.note_standing(host.standing)
            earlier = {
                "unknown_outcomes": (yield from memory.unknown_outcomes()),
                "left_by_earlier_runs": (yield from memory.left_by_dropped_runs()),
            }
            answer = answer | {key: names for key, names in earlier.items() if names}
        return as_json(answer)

    def _respond(self, given: State, config: RunnableConfig) -> Logic[State]:
        """`graph` is there for checkpoints and traces. With neither, its nodes alone are run."""
        call = Invocation(self.graph, config)
        if call.saver or CallbackManager.configure(call.config.get("callbacks")).handlers:
            return cast(State, (yield Call.method(self.graph, "invoke", given, config)))
        with Setting(var_child_runnable_config, call.config):  # the model reads it from there
            state = cast(State, (yield from self._admit(given, config)).update)
        return state if state["answer"] else (yield from self._run(state, config))

    def _admit(self, given: State, config: RunnableConfig | None) -> Logic[Command[str]]:
        try:
            goal, ignored = yield from self._read(given)
            if any(it.expected for it in subgoals_of(goal)):  # two may differ about one step
                catalog = self._catalog
                start = catalog.start_state(self._world, goal)
                Grounding(Knowledge(catalog, start, facts=catalog.facts_for(goal)), goal).expand()
        except GoapError as error:
            return Command(update={"answer": without_steps("refused", str(error))}, goto=END)
        admitted = {"goal": pack_goal(goal, self._catalog), "ignored": ignored}
        return Command(update={"admitted": admitted, "answer": None}, goto="run")

    def _read(self, given: State) -> Logic[Admitted]:
        request, asked = given.get("request"), given.get("goal")
        inputs = checks.mapping("inputs", given.get("inputs"))
        if asked is not None or inputs:
            check_size(as_json([asked, inputs]))
        if asked is not None:
            if request is not None:
                raise InterpretationError("Give a request or a goal, not both.")
            if self.goal is not None:
                raise InterpretationError("The goal is fixed here. Give only its inputs.")
            return self.policy.admit(self._catalog.check_goal(asked), inputs, self._world)
        if request is not None:
            check_request(request)
            if self.reader:
                return (yield from self.reader.read(request, self._world, inputs))
        if self.goal is None:
            raise InterpretationError(
                "Give a request or a goal."
                if self.reader
                else "There is no model here to read a request. Give a goal."
            )
        return self.policy.supply(self.goal, inputs, self._world)

    def _run(self, state: State, config: RunnableConfig | None) -> Logic[Response]:
        admitted = state["admitted"]
        goal = unpack(admitted["goal"])
        hosts = given_keys(self.goal) if self.goal else ()
        host = (config or {}).get("configurable", {}).get(HOST) or Host()
        host.requested = [key for key in given_keys(goal) if key not in hosts]
        config = patch_config(config, configurable={HOST: host})
        try:
            given = {"goal": goal, "world_state": self._world}
            run = {**NEW_RESULT_KEYS, **(yield Call.method(self._runner, "invoke", given, config))}
        except GraphBubbleUp:
            raise
        except Exception as error:  # noqa: BLE001 - the caller gets an answer, whatever happens
            mask = host.secrets.mask if host.secrets else str
            log_error(logger, logging.ERROR, f"A run of {self.name!r} stopped", error, mask)
            # Only our own texts are known to hold no values.
            cause = (
                str(error) if isinstance(error, GoapError) else f"{type(error).__name__}, logged"
            )
            reason = f"The run stopped with an error, and some steps may have run: {cause}"
            return Response(answer=without_steps("failed", mask(reason)))
        if "__interrupt__" in run:  # with no graph above it, a pause is returned
            return Response(answer=None)
        secrets = host.secrets or Secrets(self._catalog, {*host.requested, *asked_for(run)})
        answer = report(run, goal, self.host_data, secrets, self.policy.inputs)
        if admitted["ignored"]:
            answer["ignored_inputs"] = admitted["ignored"]
        return Response(answer=answer)


def _host_graph(
    actions: Iterable[ActionSpec] | GoapGraph,
    goal: Goal | State | None,
    constraints: Sequence[ConstraintSpec],
    options: State,
) -> GoapGraph:
    actions = getattr(actions, "goap_graph", actions)  # a compiled graph
    ready: dict[str, Any] = {"actions": actions}
    if isinstance(actions, GoapGraph):
        ready = {it.name: getattr(actions, it.name) for it in fields(GoapGraph)}
    settings = ready | dict(options)
    # Caps from each place add up: none replaces another.
    settings["constraints"] = [
        cap
        for caps in (ready.get("constraints", ()), options.get("constraints", ()), constraints)
        for cap in checks.instances("constraints", caps, ConstraintSpec)
    ]
    return GoapGraph(**settings if goal is None else settings | {"goal": goal})
