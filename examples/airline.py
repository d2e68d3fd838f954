"""An airline's policy as conditions, which `GoapMiddleware` holds an agent to.

The rules are a part of the written policy in τ-bench (Yao and others, 2024; MIT licence, © Sierra).
`benchmarks/airline.py` replays recorded runs under them. Here the model is scripted.
"""

import json
from collections import Counter

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, tool

from langgoap import GoapMiddleware, condition, goapify_tool

TODAY, A_DAY_AGO = "2024-05-15", "2024-05-14T15:00:00"
CABINS = ["basic_economy", "economy", "business"]
FREE_BAGS = {"regular": [0, 1, 2], "silver": [1, 2, 3], "gold": [2, 3, 3]}


@condition
def not_flown(reservation):
    """A trip can't be cancelled once any of it has been flown."""
    return all(flight["date"] >= TODAY for flight in reservation["flights"])


@condition
def refundable(reservation):
    """After 24 hours, only a business or an insured reservation can be cancelled."""
    is_new = reservation["created_at"] >= A_DAY_AGO
    return is_new or reservation["cabin"] == "business" or reservation["insurance"] == "yes"


@condition
def changeable(reservation, flights):
    """A basic economy reservation keeps its flights."""
    old, new = (
        {(it["flight_number"], it["date"]) for it in legs}
        for legs in (reservation["flights"], flights)
    )
    return reservation["cabin"] != "basic_economy" or old == new


@condition
def no_certificate(payment_id):
    """A change of flights can't be paid with a certificate."""
    return not payment_id.startswith("certificate")


@condition
def no_fewer_bags(reservation, total_baggages):
    """Bags can be added, but not removed."""
    return total_baggages >= reservation["total_baggages"]


@condition
def same_party(reservation, passengers):
    """The number of passengers can't change."""
    return len(passengers) == len(reservation["passengers"])


@condition
def bag_fee(user, cabin, passengers, total_baggages, nonfree_baggages):
    """nonfree_baggages must be the number of bags past the free ones."""
    free = FREE_BAGS[user["membership"]][CABINS.index(cabin)] * len(passengers)
    return nonfree_baggages == max(0, total_baggages - free)


@condition
def added_bag_fee(user, reservation, total_baggages, nonfree_baggages):
    """nonfree_baggages must be the number of bags past the free ones."""
    party = reservation["cabin"], reservation["passengers"]
    return bag_fee(user, *party, total_baggages, nonfree_baggages)


@condition
def payment_mix(payment_methods):
    """A booking takes at most one certificate, one credit card and three gift cards."""
    kinds = Counter(it["payment_id"].rpartition("_")[0] for it in payment_methods)
    return kinds["certificate"] <= 1 and kinds["credit_card"] <= 1 and kinds["gift_card"] <= 3


@condition
def user_known(user):
    return bool(user)


def needs(*conditions):
    return {"preconditions": {it.name: True for it in conditions}}


# Each of these tools answers with the reservation as it then is.
RESERVATION = {"parse": json.loads, "result_key": "reservation", "about": ["reservation_id"]}
POLICY = {
    "get_user_details": {"parse": json.loads, "result_key": "user", "read_only": True},
    "get_reservation_details": RESERVATION | {"read_only": True},
    "book_reservation": needs(bag_fee, payment_mix),
    "cancel_reservation": RESERVATION | needs(not_flown, refundable),
    "update_reservation_flights": RESERVATION | needs(changeable, no_certificate),
    "update_reservation_baggages": RESERVATION | needs(no_fewer_bags, added_bag_fee),
    "update_reservation_passengers": RESERVATION | needs(same_party),
    "send_certificate": needs(user_known),
}
CONDITIONS = [
    *(not_flown, refundable, changeable, no_certificate, no_fewer_bags, same_party),
    *(bag_fee, added_bag_fee, payment_mix, user_known),
]


def guard(tools: list[BaseTool]) -> GoapMiddleware:
    actions = [goapify_tool(it, **POLICY[it.name]) for it in tools if it.name in POLICY]
    return GoapMiddleware([*actions, *CONDITIONS])


# A small airline, and a model that tries to cancel two reservations.

TRIP = {"flights": [{"date": "2024-05-20"}], "created_at": "2024-05-02T09:00:00", "insurance": "no"}
RESERVATIONS = {"ECO111": TRIP | {"cabin": "economy"}, "BIZ222": TRIP | {"cabin": "business"}}


@tool
def get_reservation_details(reservation_id: str) -> str:
    """Look up a reservation."""
    return json.dumps(RESERVATIONS[reservation_id])


@tool
def cancel_reservation(reservation_id: str) -> str:
    """Cancel a reservation."""
    return json.dumps(RESERVATIONS[reservation_id] | {"status": "cancelled"})


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


def replay(tools, middleware, calls):
    """The replies to some `(tool, arguments)` calls, one in each turn."""
    turns = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call_{i}"}])
        for i, (name, arguments) in enumerate(calls)
    ]
    model = Scripted(messages=iter([*turns, AIMessage("Done.")]))
    result = create_agent(model, tools, middleware=middleware).invoke({"messages": ["Hello."]})
    return [it for it in result["messages"] if it.type == "tool"]


if __name__ == "__main__":
    tools = [get_reservation_details, cancel_reservation]
    economy, business = ({"reservation_id": it} for it in RESERVATIONS)
    calls = [
        ("cancel_reservation", economy),
        ("get_reservation_details", business),
        ("get_reservation_details", economy),
        ("cancel_reservation", economy),
        ("cancel_reservation", business),
    ]
    replies = replay(tools, [guard(tools)], calls)
    for (name, arguments), reply in zip(calls, replies, strict=True):
        print(f"{name}({arguments['reservation_id']})\n  {reply.text}")
