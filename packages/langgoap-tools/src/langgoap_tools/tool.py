"""A planner as one tool of an agent."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import StructuredTool
from langgraph.prebuilt import ToolRuntime
from pydantic import BaseModel, Field

from langgoap.compat import tasks
from langgoap.drive import Logic, run_async, run_sync
from langgoap.model.action import ActionSpec
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.display import as_json
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.runtime.graph import GoapGraph
from langgoap_tools.answer import without_steps
from langgoap_tools.service import GoapService

Runtime: TypeAlias = ToolRuntime[Any, Any]

_NO_RUNTIME: Any = None
_MAY_PAUSE = "langgoap_may_pause"
_ONE_AT_A_TIME = (
    "Nothing ran. Only one call that may need a person's answer can run in a turn here. "
    "Make this call again in the next turn."
)


class _Arguments(BaseModel):
    request: str = Field(description="The end result wanted, with its details and any limits.")


def create_goap_tool(
    actions: Iterable[ActionSpec] | GoapGraph,
    *,
    llm: BaseChatModel | str | None = None,
    goal: Goal | State | None = None,
    name: str = "goap_planner",
    description: str | None = None,
    world_state: State | None = None,
    open_inputs: Sequence[str] = (),
    constraints: Sequence[ConstraintSpec] = (),
    graph_kwargs: State | None = None,
) -> StructuredTool:
    """Make a tool that takes a `request` in words, plans for it, and runs the plan.

    It answers in JSON with the status, the steps and their results, and any reason for falling
    short. An approval pauses the parent agent, and resumes through it.

    Args:
        actions: What can be done, or a ready `GoapGraph`.
        llm: The chat model that reads requests, or a name such as `"openai:gpt-4o-mini"`.
        goal: A fixed goal; by default a ready graph's own. `llm` then takes only inputs.
        name: The tool's name.
        description: What the parent's model is told; by default, what the actions can do.
        world_state: The facts and data that each run starts from. No request can change them.
        open_inputs: Outputs of actions for which a request's own value may stand in.
        constraints: Caps on each run. A request can add to them, and never loosen them.
        graph_kwargs: Options of `GoapGraph`, and of its `compile`.

    Returns:
        The tool, for `create_agent` or a `ToolNode`.

    Raises:
        DefinitionError: There is neither `llm` nor a goal, or an option is wrong.

    Example:
        ```python
        planner = create_goap_tool(actions, llm="openai:gpt-4o-mini")
        agent = create_agent("openai:gpt-4o", tools=[planner], checkpointer=InMemorySaver())
        ```
    """
    service = GoapService(
        actions,
        llm=llm,
        goal=goal,
        name=name,
        world_state=world_state,
        open_inputs=open_inputs,
        constraints=constraints,
        graph_kwargs=graph_kwargs,
    )

    def respond(request: str, runtime: Runtime | None) -> Logic[str]:
        config = ensure_config()
        if runtime and runtime.tool_call_id and tasks.shares_a_saved_task(config):
            if service.may_pause and _follows_one_that_may_pause(runtime):
                return as_json(without_steps("refused", _ONE_AT_A_TIME))
            config = tasks.with_namespace(config, runtime.tool_call_id)
        return (yield from service.reply(request, config))

    # A ToolNode injects the runtime only under this exact annotation. A direct call has none.
    def call(request: str, runtime: Runtime = _NO_RUNTIME) -> str:
        return run_sync(respond(request, runtime))

    async def acall(request: str, runtime: Runtime = _NO_RUNTIME) -> str:
        return await run_async(respond(request, runtime))

    return StructuredTool(
        name=name,
        description=service.describe(description),
        args_schema=_Arguments,
        func=call,
        coroutine=acall,
        metadata={_MAY_PAUSE: service.may_pause},
    )


def _follows_one_that_may_pause(runtime: Runtime) -> bool:
    """One task shows one question. If two of its calls paused, either might take the answer."""
    state = runtime.state
    messages = (
        state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    )
    turn = next((it for it in reversed(list(messages or ())) if isinstance(it, AIMessage)), None)
    names = {tool.name for tool in runtime.tools if (tool.metadata or {}).get(_MAY_PAUSE)}
    ids = [call["id"] for call in turn.tool_calls if call["name"] in names] if turn else []
    return runtime.tool_call_id in ids[1:]
