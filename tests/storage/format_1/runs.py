"""The runs that the dumps in this folder were stored from. Only public names are used.

The dumps must keep opening with these definitions: add to this file, and change nothing.
"""

import os
import signal
from datetime import date, timedelta
from typing import Any, TypedDict

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langgoap import (
    FIRE_ONCE,
    ActionQos,
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    GoapMiddleware,
    StoreExecutionHistory,
    add_goap_subgraph,
    create_goap_tool,
    goapify_tool,
)
from langgoap_tools.testing import ScriptedGoalModel

CONFIG = {"configurable": {"thread_id": "format-1"}}
ORDER = {"world_state": {"order_id": 1042}}
APPROVE = {"decisions": [{"type": "approve"}]}
REJECT = {"decisions": [{"type": "reject", "message": "Too old."}]}
FOREVER = timedelta(days=36_500)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def time_out():
    raise TimeoutError("read timed out")


def cap(usd):
    return [ConstraintSpec("cost_usd", max=usd)]


class Slot(BaseModel):
    day: date


class Order(BaseModel):
    id: int
    placed: date


class Host(TypedDict, total=False):
    world_state: dict[str, Any]
    plan_result: dict[str, Any]


class Caller(BaseChatModel):
    """Calls the tools that the last human message lists, as in "check 1, refund 1", in turn."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        start = max(i for i, it in enumerate(messages) if isinstance(it, HumanMessage))
        turn = sum(isinstance(it, AIMessage) for it in messages[start:])
        calls = []
        for wanted in messages[start].text.split(", ")[turn : turn + 1]:
            name, number = wanted.split()
            args = {"request": wanted} if name == "goap_planner" else {"order_id": int(number)}
            calls.append({"name": name, "args": args, "id": f"call-{len(messages)}"})
        message = AIMessage("" if calls else "done", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


def say(text):
    return {"messages": [HumanMessage(text)]}


class Desk:
    """A refund desk on one saver. `trouble` maps a tool's name to what goes wrong in its call."""

    def __init__(self, saver, **trouble):
        self.saver, self.trouble, self.calls = saver, trouble, []

    def called(self, name, order_id):
        self.calls.append((name, order_id))
        self.trouble.get(name, lambda: None)()

    def action(self, name, needs, gives, usd, cost=1, does=None, **options):
        def execute(state):
            self.called(name, state["order_id"])
            return does(state) if does else None

        options.setdefault("inputs", {"order_id": int})
        options["resources"] = {"cost_usd": usd}
        return ActionSpec(name, needs, gives, cost, execute=execute, **options)

    def actions(self, **refund_options):
        """Check for $0.10, refund for $0.20, and notify for $0.05."""

        def look_up(state):
            return {"order": Order(id=state["order_id"], placed=date(2027, 1, 4))}

        refund_options.setdefault("does", lambda state: {"receipt": f"r-{state['order_id']}"})
        checked, refunded = {"checked": True}, {"refunded": True}
        looks = {"outputs": ["order"], "read_only": True, "does": look_up}
        takes = {"order_id": int, "order": Order}
        return [
            self.action("check", {}, checked, 0.1, **looks),
            self.action("refund", checked, refunded, 0.2, outputs=["receipt"], **refund_options),
            self.action("notify", refunded, {"notified": True}, 0.05, inputs=takes),
        ]

    def graph(self, *others, usd=1, **refund_options):
        goal = GoalSpec({"notified": True}, constraints=cap(usd))
        return GoapGraph([*others, *self.actions(**refund_options)], goal=goal).compile(self.saver)

    def gated(self):
        return self.graph(require_human_approval=True)

    def gated_twice(self):
        """An approval of the amount comes before the refund's own."""
        takes = {"order_id": int, "amount": int}
        gated = {"inputs": takes, "require_human_approval": True}
        actions = [
            self.action("hold", {}, {"held": True}, 0.1, **gated),
            self.action("refund", {"held": True}, {"refunded": True}, 0.2, **gated),
        ]
        return GoapGraph(actions, goal=GoalSpec({"refunded": True})).compile(self.saver)

    def gated_with_a_cheap_check(self):
        cheap = self.action("cheap_check", {}, {"checked": True}, 0.3, 0.5, outputs=["order"])
        by_post = self.action("refund_by_post", {"checked": True}, {"refunded": True}, 0.6, 5)
        return self.graph(cheap, by_post, require_human_approval=True)

    def with_a_form(self):
        return self.graph(require_human_approval=Slot, human_input_key="slot", max_retries=1)

    def firing_once(self):
        return self.graph(qos=FIRE_ONCE)

    def retrying(self):
        return self.graph(qos=ActionQos(3, backoff_initial_ms=10))

    def asking(self):
        return self.graph(does=lambda state: {"receipt": interrupt("Which receipt?")})

    def parallel(self):
        """Two calls overlap, and a third needs both."""
        actions = [
            self.action("fast", {}, {"a": True}, 0.1),
            self.action("slow", {}, {"b": True}, 0.2, qos=FIRE_ONCE),
            self.action("join", {"a": True, "b": True}, {"c": True}, 0.05),
        ]
        return GoapGraph(actions, goal=GoalSpec({"c": True}), parallel=True).compile(self.saver)

    def under_a_graph(self):
        host = StateGraph(Host)
        actions = self.actions(require_human_approval=True, qos=FIRE_ONCE)
        add_goap_subgraph(host, name="goap", actions=actions, goal=GoalSpec({"notified": True}))
        return host.add_edge(START, "goap").compile(self.saver)

    def under_an_agent(self, *goals):
        actions = self.actions(require_human_approval=True, qos=FIRE_ONCE)
        planner = create_goap_tool(actions, llm=ScriptedGoalModel(*goals))
        return create_agent(Caller(), [planner], checkpointer=self.saver)

    def guarded(self):
        """An agent and its middleware, with $0.75 to spend."""

        @tool
        def check(order_id: int) -> dict:
            """Check an order for fraud."""
            self.called("check", order_id)
            return {"is_fraud": False}

        @tool
        def refund(order_id: int) -> str:
            """Refund an order."""
            self.called("refund", order_id)
            return f"r-{order_id}"

        @tool
        def gift(order_id: int) -> str:
            """Send a voucher."""
            self.called("gift", order_id)
            return "sent"

        @tool
        def close(order_id: int) -> str:
            """Close the account."""
            self.called("close", order_id)
            return "closed"

        def action(tool, usd, **options):
            return goapify_tool(tool, resources={"cost_usd": usd}, **options)

        rules = {"preconditions": {"is_fraud": False}, "effects": {"refunded": True}}
        actions = [
            action(check, 0.1, effects={"is_fraud": False}, read_only=True),
            action(refund, 0.3, **rules, result_key="receipt"),
            action(gift, 0.05, effects={"gifted": True}, can_rerun=False),
            action(close, 0.01, effects={"closed": True}, require_human_approval=True),
        ]
        self.guard = GoapMiddleware(actions, constraints=cap(0.75))
        tools = [check, refund, gift, close]
        return create_agent(Caller(), tools, middleware=[self.guard], checkpointer=self.saver)

    def remembering(self, store):
        history = StoreExecutionHistory(store, namespace=("Acme", "history"), cooldown=FOREVER)
        cheap = self.action("cheap_check", {}, {"checked": True}, 0.3, 0.5, outputs=["order"])
        return GoapGraph(
            [cheap, *self.actions()], goal=GoalSpec({"checked": True}), history=history
        )


def edit(name, **args):
    edited = {"name": name, "args": args}
    return Command(resume={"decisions": [{"type": "edit", "edited_action": edited}]})
