"""Book a trip within a budget, never pay for the flight twice, and cancel it if there is no bed.

The airline, the hotels and their prices are made up, and the traveller's answer is scripted.
"""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    NotPerformed,
    SoftGoal,
    plan,
    visualize,
)

charges, cancelled, sold_out = [], [], set()


def booking(name: str, needs: list[str], gives: list[str], usd: int) -> ActionSpec:
    def execute(state: dict) -> None:
        if name in sold_out:
            raise NotPerformed("sold out")
        charges.append(name)
        if name == "fly_direct":
            raise TimeoutError("no answer from the airline")  # but it has charged the card

    return ActionSpec(
        name,
        dict.fromkeys(needs, True),
        dict.fromkeys(gives, True),
        cost=usd,
        resources={"usd": usd},
        qos=FIRE_ONCE,
        execute=execute,
        undo=ActionSpec(f"cancel {name}", execute=lambda state: cancelled.append(name)),
    )


actions = [
    booking("fly_direct", [], ["flight", "nonstop"], 420),
    booking("fly_with_a_stop", [], ["flight"], 300),
    booking("hotel_in_town", ["flight"], ["bed", "central"], 520),
    booking("hotel_by_the_airport", ["flight"], ["bed"], 280),
    booking("food_tour", ["bed"], ["tour"], 60),
]


def trip(usd: int) -> GoalSpec:
    """A flight and a bed are a must. Each wish is worth so many dollars to the traveller."""
    wishes = {"nonstop": 200, "central": 300, "tour": 90}
    return GoalSpec(
        {"flight": True, "bed": True},
        soft_goals=[SoftGoal({wish: True}, weight=worth) for wish, worth in wishes.items()],
        constraints=[ConstraintSpec("usd", max=usd)],
    )


if __name__ == "__main__":
    options = {usd: plan({}, trip(usd), actions) for usd in (600, 800, 1000)}
    for usd, option in options.items():
        print(f"With ${usd:,}: {visualize(option)}\n")

    print("Booking the $800 trip.")
    agent = GoapGraph(actions).compile(InMemorySaver())
    thread = {"configurable": {"thread_id": "trip"}}
    paused = agent.invoke({"goal": trip(800)}, thread)
    print(paused["__interrupt__"][0].value["message"])

    print("The traveller finds the ticket in their inbox, so it happened.")
    result = agent.invoke(Command(resume={"happened": True}), thread)
    print(f"{result['status']} for ${result['spent']['usd']:.0f}. Charged once each: {charges}")

    print("\nThe next traveller has $600, and finds every hotel sold out.")
    sold_out.update(["hotel_in_town", "hotel_by_the_airport"])
    no_bed = agent.invoke({"goal": trip(600)}, {"configurable": {"thread_id": "next trip"}})
    print(f"{no_bed['status']}. Undone: {no_bed['undone']}")
