"""A refund desk. No order is refunded before it has passed a fraud check."""

from langchain_core.tools import tool

from langgoap import GoalSpec, goapify_tool

ORDERS = {1042: 59.0, 1043: 480.0, 1313: 999.0}
STOLEN_CARDS = {1313}
payouts: list[tuple[int, float]] = []


@tool
def check_fraud(order_id: int) -> dict:
    """Check an order for fraud."""
    return {"is_fraud": order_id in STOLEN_CARDS}


@tool
def look_up_amount(order_id: int) -> float:
    """Look up what the customer paid."""
    return ORDERS[order_id]


@tool
def refund(order_id: int, amount: float) -> str:
    """Give the customer's money back."""
    payouts.append((order_id, amount))
    return f"${amount:.2f} refunded for order {order_id}"


CHECK = goapify_tool(
    check_fraud, effects={"is_fraud": False}, resources={"cost_usd": 0.05}, read_only=True
)
LOOK_UP = goapify_tool(look_up_amount, result_key="amount", read_only=True)
REFUND = goapify_tool(
    refund,
    preconditions={"is_fraud": False},
    effects={"refunded": True},
    result_key="receipt",
    resources={"cost_usd": 0.30},
)

TOOLS = [check_fraud, look_up_amount, refund]
ACTIONS = [CHECK, LOOK_UP, REFUND]
REFUNDED = GoalSpec({"refunded": True})
