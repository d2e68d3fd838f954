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

    It takes the same arguments as `create_goap_tool`, and gives the same answer. It reads only
    the task's text, and writes no key of the parent's state, so several calls may run at once.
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
