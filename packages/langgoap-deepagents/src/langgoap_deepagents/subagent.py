"""A planner that a Deep Agent delegates to."""

from collections.abc import Iterable, Sequence

from deepagents import CompiledSubAgent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from langgoap.drive import Logic
from langgoap.model.action import ActionSpec
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.runtime.graph import GoapGraph
from langgoap.runtime.runnable import LogicRunnable
from langgoap_tools.service import GoapService


def create_goap_subagent(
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
) -> CompiledSubAgent:
    """Make a sub-agent that plans for the task it is given, and runs the plan.

    It gives the same answer as `create_goap_tool`. It reads only the task's text, and writes no key
    of the parent's state, so several calls may run at once.

    Args:
        actions: What can be done, or a ready `GoapGraph`.
        llm: The chat model that reads tasks, or a name such as `"openai:gpt-4o-mini"`.
        goal: A fixed goal; by default a ready graph's own. `llm` then takes only inputs.
        name: The sub-agent's name.
        description: What the parent's model is told; by default, what the actions can do.
        world_state: The facts and data that each run starts from. No task can change them.
        open_inputs: Outputs of actions for which a task's own value may stand in.
        constraints: Caps on each run. A task can add to them, and never loosen them.
        graph_kwargs: Options of `GoapGraph`, and of its `compile`.

    Returns:
        The sub-agent, for the `subagents` of `create_deep_agent`.

    Raises:
        DefinitionError: There is neither `llm` nor a goal, or an option is wrong.

    Example:
        ```python
        desk = create_goap_subagent(actions, llm="openai:gpt-4o-mini", name="returns")
        agent = create_deep_agent("openai:gpt-4o", subagents=[desk], checkpointer=InMemorySaver())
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

    def respond(state: State, config: RunnableConfig | None) -> Logic[State]:
        task = convert_to_messages(state.get("messages", [])[-1:])
        answer = yield from service.reply(str(task[0].text) if task else "", config)
        return {"messages": [AIMessage(answer)]}

    return CompiledSubAgent(
        name=name, description=service.describe(description), runnable=LogicRunnable(respond)
    )
