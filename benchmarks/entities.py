"""Many like jobs under one goal: the tasks that a `for_each` subgoal becomes."""

from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

from langgoap import ActionSpec, ConstraintSpec, GoalSpec, Minimize


class Case(NamedTuple):
    """The arguments of `plan`."""

    start: dict[str, Any]
    goal: GoalSpec
    actions: list[ActionSpec]
    blacklisted: list[str]


def entities(
    count: int,
    *,
    cap: float | None = None,
    login: bool = False,
    lock: bool = False,
    optional: bool = False,
    down: int = 0,
    unreachable: bool = False,
    seed: int | None = None,
) -> Case:
    """Each entity is fetched for $0.03, or from a dearer mirror for $0.01, and then summarized.

    Args:
        count: How many entities.
        cap: The dollars that may be spent, for each entity. A summary takes $0.01.
        login: Whether a fetch needs a shared login.
        lock: Whether a summary is written between a drain and a restore, under a shared lock.
        optional: Whether an entity may be given up.
        down: One in this many fetches is blacklisted.
        unreachable: Whether the first entity has neither provider.
        seed: If given, each entity has costs and prices of its own, with the same means.
    """
    rng = Random(seed)

    def tool(name: str, *facts: dict[str, Any], cost: int, cents: int = 0, **more: Any):
        if seed is not None:
            cost, cents = rng.randint(1, 2 * cost - 1), cents * rng.randint(50, 150) / 100
        spend = {"cost_usd": round(cents / 100, 4)}
        return ActionSpec(name, *facts, cost=cost, resources=spend, **more)

    start: dict[str, Any] = {"lock": "free"} if lock else {}
    needs = {"logged_in": True} if login else {}
    actions = [ActionSpec("login", {}, needs)] if login else []
    for i in range(count):
        page, summary, value = f"page[{i}]", f"summary[{i}]", f"value[{i}]"
        start[url := f"url[{i}]"] = f"https://example.com/{i}"
        reads = {"inputs": {url: str}, "outputs": [page], "read_only": True}
        live, off = ({f"live[{i}]": it} if lock else {} for it in (True, False))
        writes = {"inputs": {page: str}, "outputs": [summary], "read_only": not lock}
        actions += [
            tool(f"fetch[{i}]", needs, cost=2, cents=3, **reads),
            tool(f"mirror[{i}]", cost=5, cents=1, **reads),
            tool(f"summarize[{i}]", off, cost=2, cents=1, **writes),
            ActionSpec(f"reach[{i}]", live, cost=0, inputs={summary: str}, outputs=[value]),
        ]
        if lock:
            start |= live
            actions += [
                tool(f"drain[{i}]", {"lock": "free"} | live, {"lock": "held"} | off, cost=2),
                tool(f"restore[{i}]", {"lock": "held"} | off, {"lock": "free"} | live, cost=2),
            ]
        if optional:
            giving_up = ActionSpec(f"give_up[{i}]", cost=0, outputs=[value])
            actions.append(replace(giving_up, resources={"unmet": 1}))
    values = {f"value[{i}]": object for i in range(count)}
    actions.append(ActionSpec("collect", cost=0, inputs=values, outputs=["values"]))
    goal = GoalSpec(
        outputs=["values"],
        constraints=[ConstraintSpec("cost_usd", max=round(cap * count, 4))] if cap else [],
        objectives={"unmet": Minimize} if optional else {},
    )
    blacklisted = [f"fetch[{i}]" for i in range(0, count, down)] if down else []
    return Case(start, goal, actions, blacklisted + ["fetch[0]", "mirror[0]"] * unreachable)


SHAPES: dict[str, dict[str, Any]] = {
    "plain": {},
    "loose cap": {"cap": 0.05},
    "binding cap": {"cap": 0.0301},
    "binding cap, a tenth down": {"cap": 0.0301, "down": 10},
    "login, cap": {"cap": 0.0301, "login": True},
    "lock": {"lock": True},
    "login, lock, cap": {"cap": 0.0301, "login": True, "lock": True, "down": 10},
    "optional, cap": {"cap": 0.0133, "optional": True},
    "optional, one unreachable": {"optional": True, "unreachable": True},
    "optional, login, lock, cap": {"cap": 0.0133, "optional": True, "login": True, "lock": True},
    "cap too low": {"cap": 0.0133},
    "cap too low, login, lock": {"cap": 0.0133, "login": True, "lock": True},
}
