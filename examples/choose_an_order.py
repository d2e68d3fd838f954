"""A customer names a product, not an id. A model picks the order, and the planner does the rest.

    uv run python -m examples.choose_an_order

With no OPENAI_API_KEY, a script picks for the model.
"""

from langchain_core.tools import tool

from examples import models
from langgoap import GoalSpec, GoapGraph, choose, goapify_tool

ORDERS = {
    "kim": [
        {"id": 1042, "product": "Electric kettle", "paid": 59.0},
        {"id": 1043, "product": "Desk lamp", "paid": 35.0},
    ],
    "lee": [{"id": 1313, "product": "Floor lamp", "paid": 120.0}],
}


@tool
def list_orders(customer: str) -> list[dict]:
    """List a customer's orders."""
    return ORDERS[customer]


@tool
def refund(order_id: int, amount: float) -> str:
    """Give the customer's money back."""
    return f"We have refunded ${amount:.2f} for order {order_id}."


def main() -> list[str]:
    picks = iter([{"is_listed": True, "number": 2}, {"is_listed": False, "number": None}])
    llm = models.chat_model(lambda _: models.call("choice", **next(picks)))
    desk = GoapGraph(
        [
            goapify_tool(list_orders, result_key="orders", read_only=True),
            # Whatever the message says, this gives one of this customer's own orders, or fails.
            choose(llm, name="pick_order", among="orders", by="message", result_key="order"),
            goapify_tool(
                refund, bind={"order_id": "order.id", "amount": "order.paid"}, result_key="reply"
            ),
        ]
    )
    replies = []
    for message in ("The lamp flickers. I'd like my money back.", "Please refund my toaster."):
        result = desk.invoke(GoalSpec(outputs=["reply"]), {"customer": "kim", "message": message})
        replies.append(result["world_state"].get("reply", "Which of your orders do you mean?"))
        print(f"Customer: {message}\nDesk:     {replies[-1]}\n")
    return replies


if __name__ == "__main__":
    print(models.ABOUT, end="\n\n")
    main()
