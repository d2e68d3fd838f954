"""The middleware: each turn's calls are admitted together, and then watched one by one."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, is_invalid_resume

from langgoap.compat import tasks
from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model import checks
from langgoap.model.action import COST, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.display import as_json
from langgoap.model.errors import DefinitionError
from langgoap.model.values import State
from langgoap.runtime import approval
from langgoap.runtime.attempt import error_text
from langgoap_tools.middleware.book import NOT_CALLED, Book
from langgoap_tools.middleware.outcome import Reply, outcome_of, with_note, with_update
from langgoap_tools.middleware.rules import Refusal, Rules
from langgoap_tools.middleware.watch import Trespass, Watch, fenced


def _collect(outcomes: dict[str, Any], more: dict[str, Any] | None) -> dict[str, Any]:
    return {} if more is None else outcomes | more


class GuardedState(AgentState[Any]):
    """Private keys: a caller's input can't set them, and a sub-agent can't write them."""

    goap_book: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    goap_outcomes: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, _collect]]


class GoapMiddleware(AgentMiddleware[GuardedState, Any]):
    """Brings preconditions, caps and approvals to a `create_agent` or Deep Agents loop.

    It tracks facts from the tool calls. A call whose preconditions or caps don't hold is
    refused, with a message that gives the cheapest way to make it possible. Facts and spend
    belong to the thread. Tools that have no action are left alone.

    Args:
        actions: The rules for the agent's tools, matched by name.
        world_state: The facts and data that each thread starts from.
        constraints: Hard caps on each thread's sum of a resource, or of `"cost"`.

    Raises:
        DefinitionError: An action or a constraint makes a promise that only a planned run can
            keep: `FIRE_ONCE`, retries in place, a timeout, a form, or a bound that is no hard cap.
    """

    state_schema = GuardedState

    def __init__(
        self,
        actions: Iterable[ActionSpec],
        *,
        world_state: State | None = None,
        constraints: Sequence[ConstraintSpec] = (),
    ) -> None:
        self._catalog = Catalog.of(actions)
        self._rules = Rules(self._catalog, checks.mapping("world_state", world_state), constraints)

    def world_state(self, values: State) -> dict[str, Any]:
        """A thread's facts and outputs, from its `agent.get_state(config).values`."""
        return self._settled(values).world(self._rules.start)

    def spent(self, values: State) -> dict[str, float]:
        """The resources charged to a thread, from its `agent.get_state(config).values`."""
        return self._settled(values).spent()

    def after_model(self, state: GuardedState, runtime: object) -> dict[str, Any]:
        return run_sync(self._admit_turn(state))

    async def aafter_model(self, state: GuardedState, runtime: object) -> dict[str, Any]:
        return await run_async(self._admit_turn(state))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        return run_sync(self._call(request, lambda it: Call(lambda: handler(it))))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await run_async(self._call(request, lambda it: Call(None, lambda: handler(it))))

    def _settled(self, state: State) -> Book:
        book = Book.load(state.get("goap_book"))
        # HumanInTheLoopMiddleware may answer a call in the tool's place after it was admitted.
        outcomes = {
            it.tool_call_id: NOT_CALLED
            for it in state.get("messages", ())
            if isinstance(it, ToolMessage)
            and it.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"
        }
        book.settle(outcomes | state.get("goap_outcomes", {}), self._catalog)
        return book

    def _admit_turn(self, state: GuardedState) -> Logic[dict[str, Any]]:
        """Decide and charge in one place, before any call starts, so that no two calls race."""
        book, messages = self._settled(state), state["messages"]
        asked = next((it.id for it in reversed(messages) if isinstance(it, HumanMessage)), None)
        if asked != book.message_id:
            book.message_id, book.denied, book.strikes = asked, [], {}
        calls = _open_calls(messages)
        ids = Counter(call["id"] for call in calls)
        for call in calls:
            if (action := self._catalog.by_name.get(call["name"])) and (call_id := call["id"]):
                try:
                    if ids[call_id] > 1:
                        raise Refusal("Two calls of this turn have the same id.")
                    book.admitted[call_id] = yield from self._admit(book, action, call["args"])
                except Refusal as refusal:
                    book.refused[call_id] = str(refusal)
        return {"goap_book": book.dump(), "goap_outcomes": None}

    def _admit(self, book: Book, action: ActionSpec, arguments: State) -> Logic[dict[str, Any]]:
        entry: dict[str, Any] = yield Call.of(self._rules.admit, None, book, action, arguments)
        if not action.require_human_approval:
            return entry
        # LangGraph would hand the first question's answer to a second one on `invoke(None)`.
        if book.has_asked:
            raise Refusal("A person is asked about one call in a turn. Make it again in the next.")
        book.has_asked = True
        answer = yield from tasks.ask(approval.request(action, arguments))
        editable = replace(action, optional_inputs={**arguments, **action.optional_inputs})
        verdict = approval.read_answer(editable, arguments, answer, self._catalog.fact_keys)
        if verdict.error:
            book.denied.append(action.name)
            raise Refusal(f"A person denied it ({verdict.error}).")
        approved = {**arguments, **verdict.updates}
        if verdict.updates:
            entry = yield Call.of(self._rules.admit, None, book, action, approved)
        return entry | {"approved": approved}

    def _call(
        self, request: ToolCallRequest, through: Callable[[ToolCallRequest], Call]
    ) -> Logic[Reply]:
        call, call_id = request.tool_call, request.tool_call["id"] or ""
        action = self._catalog.by_name.get(call["name"])
        if action is None or request.tool is None:
            return (yield from self._unguarded(request, through))
        book = Book(**request.state.get("goap_book", {}))
        entry = book.admitted.get(call_id)
        is_spent = call_id in request.state.get("goap_outcomes", {})
        if entry is None or entry["action"] != action.name or is_spent:
            why = book.refused.get(call_id, "It did not come from the model's last turn.")
            return _error(call, f"{action.name!r} was not called. {why}")

        arguments = entry.get("approved", call["args"])
        made = {"arguments": arguments, "about": entry["about"]}

        def check(final: State) -> None:
            if final != arguments:
                made.update(arguments=final, about=self._readmit(book, call_id, final))

        once = action.single_use or self._rules.is_capped(action, entry["charge"][COST])
        watch = Watch(request.tool, check, once=once)
        watched = request.override(tool=watch.tool, tool_call={**call, "args": arguments})
        try:
            with fenced(self._catalog, watch):
                reply = yield through(watched)
        except Exception as error:
            passes = isinstance(error, GraphBubbleUp) or is_invalid_resume(error)
            if passes or not (watch.attempts or isinstance(error, Trespass)):
                raise
            # Raised, it would take the record of this attempt with it.
            reply = _error(call, f"{action.name!r} failed: {error_text(error)}")
        outcome, problem = outcome_of(watch, action, self._rules, book, made["arguments"])
        if problem:
            reply = with_note(reply, f"This result does not count: {problem}", failed=True)
        if arguments != call["args"]:
            reply = with_note(reply, f"A person changed the arguments to {as_json(arguments)}.")
        return with_update(reply, {"goap_outcomes": {call_id: {**outcome, "about": made["about"]}}})

    def _readmit(self, book: Book, call_id: str, arguments: State) -> Any:
        """What a call is about, once other middleware has changed its arguments."""
        others = dict(book.admitted)
        entry = others.pop(call_id)
        action = self._catalog.by_name[entry["action"]]
        try:
            again = self._rules.admit(replace(book, admitted=others), action, arguments)
        except Refusal as refusal:
            raise Trespass(f"Its arguments were changed. {refusal}") from None
        if again["charge"][COST] > entry["charge"][COST]:
            raise Trespass("Its arguments were changed to ones that cost more. Call it with those.")
        return again["about"]

    def _unguarded(
        self, request: ToolCallRequest, through: Callable[[ToolCallRequest], Call]
    ) -> Logic[Reply]:
        call = request.tool_call
        if request.tool is None:  # the agent says that it has no such tool
            return with_update(
                (yield through(request)), {"goap_outcomes": {call["id"]: NOT_CALLED}}
            )
        idle = self._catalog.by_name.keys() - {tool.name for tool in request.runtime.tools}
        for name in get_close_matches(call["name"], sorted(idle), n=1, cutoff=0.9):
            raise DefinitionError(
                f"Action {name!r} names no tool of this agent, so it guards nothing. "
                f"Did you mean {call['name']!r}?"
            )
        try:
            with fenced(self._catalog):
                reply: Reply = yield through(request)
        except Trespass as trespass:
            return _error(call, f"{call['name']!r} did not finish. {trespass}")
        return reply


def _open_calls(messages: Sequence[AnyMessage]) -> list[ToolCall]:
    """The calls of the model's last turn that nothing has answered yet."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []


def _error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")
