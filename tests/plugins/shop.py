"""A small refund desk, and a scripted model to play the parent agent."""

import json
from itertools import count

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

import langgoap
from langgoap import GoalSpec

APPROVE = {"decisions": [{"type": "approve"}]}
REJECT = {"decisions": [{"type": "reject", "message": "Too old."}]}
EDIT = {
    "decisions": [{"type": "edit", "edited_action": {"name": "refund", "args": {"order_id": 7}}}]
}


def strict_saver():
    return InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))


def refund_goal(order_id=1042, **options):
    inputs = {"order_id": order_id, **options.pop("inputs", {})}
    return GoalSpec({"refunded": True}, inputs=inputs, **options)


class Shop:
    """Real tools that record their calls. `options` go to the refund's action."""

    def __init__(self, **options):
        self.calls = []

        @tool
        def check_fraud(order_id: int) -> dict:
            """Check an order for fraud."""
            self.calls.append(("check_fraud", order_id))
            return {"is_fraud": order_id == 666}

        @tool
        def refund(order_id: int) -> str:
            """Refund an order."""
            self.calls.append(("refund", order_id))
            if order_id == 500:
                raise ConnectionError("the bank is down")
            return f"receipt-{order_id}"

        self.tools = [check_fraud, refund]
        self.actions = [
            langgoap.goapify_tool(
                check_fraud,
                effects={"is_fraud": False},
                read_only=True,
                resources={"cost_usd": 0.1},
            ),
            langgoap.goapify_tool(
                refund,
                preconditions={"is_fraud": False},
                effects={"refunded": True},
                result_key="receipt",
                resources={"cost_usd": 0.2},
                **options,
            ),
        ]


def refunded(order_id=1042):
    return [("check_fraud", order_id), ("refund", order_id)]


_ids = count()


class Parent(BaseChatModel):
    """Plays one list of `(tool, arguments)` calls in each turn, and then says "done".

    It counts turns from the last human message, so one instance can serve many threads.
    """

    turns: list

    @property
    def _llm_type(self):
        return "scripted-parent"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        start = max(i for i, it in enumerate(messages) if isinstance(it, HumanMessage))
        turn = sum(isinstance(it, AIMessage) for it in messages[start:])
        calls = self.turns[turn] if turn < len(self.turns) else []
        calls = [{"name": name, "args": args, "id": f"c{next(_ids)}"} for name, args in calls]
        message = AIMessage("" if calls else "done", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


def say(text="go"):
    return {"messages": [HumanMessage(text)]}


def thread(name="1"):
    return {"configurable": {"thread_id": name}}


def replies(result):
    return [it for it in result["messages"] if isinstance(it, ToolMessage)]


def answers(result):
    return [json.loads(it.text) for it in replies(result)]
