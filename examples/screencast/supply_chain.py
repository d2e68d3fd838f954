"""Restock two parts on one budget and one deadline, and remember which supplier let us down.

The suppliers and their prices are made up.
"""

from datetime import timedelta

from langgraph.store.memory import InMemoryStore

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    NotPerformed,
    StoreExecutionHistory,
    explain,
)

OFFERS = [  # part, supplier, dollars, days
    ("motors", "overseas", 2000, 30),
    ("motors", "regional", 3000, 8),
    ("motors", "local", 4200, 3),
    ("frames", "regional", 1000, 9),
    ("frames", "local", 1600, 2),
]
SOLD_OUT = {("motors", "regional")}


def order(part: str, supplier: str, usd: int, days: int) -> ActionSpec:
    def execute(state: dict) -> None:
        if (part, supplier) in SOLD_OUT:
            raise NotPerformed("sold out")  # nothing was bought, so another supplier is safe

    return ActionSpec(
        f"{supplier} {part}",
        effects={part: True},
        cost=usd,
        resources={"usd": usd},
        duration=timedelta(days=days),
        qos=FIRE_ONCE,
        execute=execute,
    )


actions = [order(*offer) for offer in OFFERS]
history = StoreExecutionHistory(InMemoryStore(), cooldown=timedelta(days=1))
buyer = GoapGraph(actions, history=history, parallel=True)  # the deadline needs overlap


def stocked(usd: int) -> GoalSpec:
    cap = ConstraintSpec("usd", max=usd)
    return GoalSpec(
        {"motors": True, "frames": True}, constraints=[cap], deadline=timedelta(days=10)
    )


def restock(title: str) -> dict:
    print(f"\n{title}")
    result = buyer.invoke(stocked(9000))
    for step in result["execution_history"]:
        print(f"  {step.action_name:<17}{step.error or 'ordered'}")
    print(f"  {result['status']}, with ${result['spent']['usd']:,.0f} on the ledger")
    return result


if __name__ == "__main__":
    print(f"Would $3,500 do?\n  {explain({}, stocked(3500), actions)}")
    first = restock("With $9,000. The ledger charges every attempt, even a refused one.")
    second = restock("The next order, within the day, skips the supplier that failed.")
