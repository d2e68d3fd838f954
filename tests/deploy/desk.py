"""A refund desk to serve. The tools log their calls to a file; only the model is scripted."""

import json
import os
import time
from pathlib import Path

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool

from langgoap import FIRE_ONCE, ConstraintSpec, GoalSpec, goapify_tool
from langgoap_tools.served import serve
from langgoap_tools.testing import ScriptedGoalModel

SECRET = "sk-host-only"
TIMES_OUT = 504


def log(name, order_id):
    with Path(os.environ["DESK_LOG"]).open("a") as file:
        print(json.dumps([name, order_id]), file=file)


@tool
def check_fraud(order_id: int, api_key: str, config: RunnableConfig) -> dict:
    """Check an order for fraud."""
    log("check_fraud", order_id)
    return {"is_fraud": order_id == 666 and not config["configurable"].get("lenient")}


@tool
def quote(order_id: int) -> int:
    """Work out what is owed."""
    log("quote", order_id)
    return 25


@tool
def refund(order_id: int, amount: int, api_key: str) -> str:
    """Refund an order."""
    log("refund", order_id)
    if order_id % 1000 == TIMES_OUT:
        raise TimeoutError("the bank did not answer")
    return f"{amount} back for {order_id}"


@tool
def send_gift(order_id: int) -> str:
    """Send a gift."""
    log("send_gift", order_id)
    return "sent"


ACTIONS = [
    goapify_tool(check_fraud, effects={"is_fraud": False}, resources={"cost_usd": 0.1}),
    goapify_tool(quote, preconditions={"is_fraud": False}, result_key="amount"),
    goapify_tool(
        refund,
        effects={"refunded": True},
        result_key="receipt",
        require_human_approval=True,
        qos=FIRE_ONCE,
    ),
    goapify_tool(send_gift, effects={"gifted": True}, resources={"cost_usd": 50}),
]


def make(**options):
    caps = [ConstraintSpec("cost_usd", max=1)]
    return serve(ACTIONS, world_state={"api_key": SECRET}, constraints=caps, **options)


def make_slow_till():
    def charge(order_id: int) -> None:
        log("charge", order_id)
        time.sleep(600)  # until the server is killed

    return serve([goapify_tool(charge, effects={"paid": True}, qos=FIRE_ONCE)])


def make_with_model():
    return make(llm=ScriptedGoalModel(GoalSpec(outputs=["amount"], inputs={"order_id": 1042})))
