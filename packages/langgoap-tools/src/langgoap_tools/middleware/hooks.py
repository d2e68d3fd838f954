"""The middleware: each turn's calls are admitted together, and then watched one by one."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import count
from typing import Any, Never

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langgraph.config import get_config

from langgoap.compat.claims import CallInDoubt, claim_call
from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model.catalog import Entry
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.copies import detached
from langgoap.model.errors import DefinitionError
from langgoap.model.values import State
from langgoap.rules.ledger import Ledger
from langgoap.rules.memory import Memory
from langgoap.runtime.storage.codec import unpack
from langgoap_tools.middleware import replies
from langgoap_tools.middleware.call import AdmittedCall, Through
from langgoap_tools.middleware.definitions import Definitions, refuse_options
from langgoap_tools.middleware.fence import Fence, Trespass
from langgoap_tools.middleware.replies import Refusal, Reply
from langgoap_tools.middleware.thread import GuardedState, Thread
from langgoap_tools.middleware.turn import Turn, close_turn


class GoapMiddleware(AgentMiddleware[GuardedState, Any]):
    """Brings preconditions, conditions, caps and approvals to a `create_agent` or Deep Agents loop.

    It remembers what the tool calls showed, for each set of arguments. A call whose preconditions
    or caps don't hold is refused, with the reason or the cheapest way to make it possible. Results
    and spend belong to the thread. Tools that have no action are left alone.

    Args:
        actions: The rules for the agent's tools, matched by name, and any conditions.
        world_state: The facts and data that each thread starts from.
        constraints: Hard caps on each thread's sum of a resource, or of `"cost"`.

    Raises:
        DefinitionError: An action or a constraint makes a promise that only a planned run can
            keep: `once_per`, retries in place, a timeout, a form, or a bound that is no hard cap.
            So does an option of `GoapGraph`, such as `budgets`.

    Example:
        ```python
        guard = GoapMiddleware(
            [
                goapify_tool(check_fraud, effects={"is_fraud": False}, read_only=True),
                goapify_tool(refund, preconditions={"is_fraud": False}, qos=FIRE_ONCE),
            ]
        )
        agent = create_agent(model, tools=[check_fraud, refund], middleware=[guard])
        ```
    """

    state_schema = GuardedState

    def __init__(
        self,
        actions: Iterable[Entry],
        *,
        world_state: State | None = None,
        constraints: Sequence[ConstraintSpec] = (),
        **of_a_run: Never,
    ) -> None:
        refuse_options(of_a_run)
        self._rules = Definitions(actions, world_state, constraints)

    def world_state(self, values: State) -> dict[str, Any]:
        """A thread's latest facts and outputs, whatever arguments they are about.

        Args:
            values: Its `agent.get_state(config).values`.

        Returns:
            Those, over the middleware's own `world_state`.
        """
        world = dict(self._rules.start)
        for key, result in self._memory(values).latest().items():
            world.pop(key, None)
            if result.kind != "unknown":
                world[key] = detached(unpack(result.value))
        return world

    def spent(self, values: State) -> dict[str, float]:
        """What a thread has been charged.

        Args:
            values: Its `agent.get_state(config).values`.

        Returns:
            The amount of each resource.
        """
        return Ledger(self._rules.catalog, self._memory(values).spent()).spent

    def after_model(self, state: GuardedState, runtime: object) -> dict[str, Any]:
        return run_sync(Turn(self._rules, state, get_config()).run())

    async def aafter_model(self, state: GuardedState, runtime: object) -> dict[str, Any]:
        return await run_async(Turn(self._rules, state, get_config()).run())

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        return run_sync(self._call(request, lambda it: Call(lambda: handler(it))))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await run_async(self._call(request, lambda it: Call(None, lambda: handler(it))))

    def _memory(self, state: State) -> Memory:
        close_turn(thread := Thread.of(state, self._rules), state, {})
        return thread.memory

    def _call(self, request: ToolCallRequest, through: Through) -> Logic[Reply]:
        call, call_id, state = request.tool_call, request.tool_call["id"] or "", request.state
        if call["name"] not in self._rules or request.tool is None:
            return (yield from self._unguarded(request, through))
        thread = Thread.of(state, self._rules, request.runtime.config)
        entry = thread.admitted.get(call_id)
        is_spent = call_id in state.get("goap_outcomes", {})
        if entry is None or entry["record"]["action"] != call["name"] or is_spent:
            stray = "It did not come from the model's last turn.", Refusal.kind
            return replies.answer(call, *thread.answered.get(call_id, stray))

        def run() -> Logic[Reply]:
            return AdmittedCall(thread, request).run(through)

        if not (entry.get("strict") and (thread.has_asked or not thread.live)):
            return (yield from run())
        # Two callers may have resumed the thread. A claim that died with its caller stays behind.
        once = Call(lambda: run_sync(run()), lambda: run_async(run()))
        for crashes in count():
            with suppress(CallInDoubt):
                name = f"{call_id}/{crashes}"
                reply: Reply = yield from claim_call(
                    request.runtime.config,
                    thread.checkpoint,
                    name,
                    once,
                    has_answered=bool(thread.live),
                )
                break
        return reply

    def _unguarded(self, request: ToolCallRequest, through: Through) -> Logic[Reply]:
        call, guarded = request.tool_call, self._rules.catalog.by_name
        if request.tool is None:  # the agent says that it has no such tool
            not_made: dict[str | None, list[Any]] = {call["id"]: []}
            return replies.with_update((yield through(request)), {"goap_outcomes": not_made})
        idle = guarded.keys() - {tool.name for tool in request.runtime.tools}
        for name in get_close_matches(call["name"], sorted(idle), n=1, cutoff=0.9):
            raise DefinitionError(
                f"Action {name!r} names no tool of this agent, so it guards nothing. "
                f"Did you mean {call['name']!r}?"
            )
        try:
            with Fence(guarded).raised():
                reply: Reply = yield through(request)
        except Trespass as trespass:
            return replies.error(call, f"{call['name']!r} did not finish. {trespass}")
        return reply
