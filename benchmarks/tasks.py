"""Planning tasks as JSON data: read from a folder, or generated from a seed.

A task is `{"name", "start", "goal", "actions", "caps"?, "optimal_cost"?}`, and each action is
the keyword arguments of an `ActionSpec`.
"""

import gzip
import json
from decimal import Decimal
from itertools import pairwise
from math import inf
from pathlib import Path
from random import Random
from typing import Any

from langgoap import ActionSpec, ConstraintSpec, GoalSpec

Task = dict[str, Any]


def load(folder: Path) -> dict[str, list[Task]]:
    """The planning tasks under `folder`, by the name of the folder that holds each."""
    sets: dict[str, list[Task]] = {}
    for path in sorted(folder.rglob("*.json*")):
        data = path.read_bytes()
        task = json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)
        if "actions" in task:
            sets.setdefault(path.parent.name, []).append(task)
    return sets


def arguments(task: Task) -> tuple[dict[str, Any], GoalSpec, list[ActionSpec]]:
    """The start, goal and actions to hand to `plan`."""
    caps = [ConstraintSpec(key, max=cap) for key, cap in task.get("caps", {}).items()]
    actions = [ActionSpec(**entry) for entry in task["actions"]]
    return task["start"], GoalSpec(task["goal"], constraints=caps), actions


def checked_cost(task: Task, names: list[str]) -> float | None:
    """What a plan costs, or `None` if it is not valid. This shares no code with the planner."""
    by_name = {entry["name"]: entry for entry in task["actions"]}
    steps, state = [by_name[name] for name in names], dict(task["start"])
    for step in steps:
        if not step["preconditions"].items() <= state.items():
            return None
        state.update(step["effects"])
    for key, cap in task.get("caps", {}).items():
        if sum(Decimal(str(it.get("resources", {}).get(key, 0))) for it in steps) > Decimal(
            str(cap)
        ):
            return None
    cost = float(sum(Decimal(str(step["cost"])) for step in steps))
    return cost if task["goal"].items() <= state.items() else None


def moved(task: Task, steps: int = 30) -> Task:
    """The same task from another start: where a seeded walk of random steps ends."""
    rng, state = Random(task["name"]), dict(task["start"])
    for _ in range(steps):
        ready = [it for it in task["actions"] if it["preconditions"].items() <= state.items()]
        if (
            ready
            and not task["goal"].items() <= (after := state | rng.choice(ready)["effects"]).items()
        ):
            state = after
    kept = {key: task[key] for key in ("goal", "actions")}
    return {"name": f"{task['name']}-moved", "start": state, **kept}


class _Maker:
    """Collects the actions of one generated task."""

    def __init__(self, name: str, seed: int) -> None:
        self.name, self.actions = name, []
        self.rng = Random(f"{name} {seed}")

    def add(self, needs: Any, gives: Any, **more: Any) -> None:
        """Add an action. A list of keys stands for those facts being true."""
        entry = {
            "name": f"tool_{len(self.actions)}",
            "preconditions": _facts(needs),
            "effects": _facts(gives),
            "cost": round(10 ** self.rng.uniform(-1.5, 1), 2),
        }
        self.actions.append(entry | more)

    def task(self, start: Any, goal: Any, **more: Any) -> Task:
        self.rng.shuffle(self.actions)
        ends = {"start": _facts(start), "goal": _facts(goal)}
        return {"name": self.name, "actions": self.actions, **ends, **more}


def _facts(facts: Any) -> dict[str, Any]:
    return facts if isinstance(facts, dict) else dict.fromkeys(facts, True)


def chain(stages: int, bystanders: int, seed: int = 0) -> Task:
    """Stages with rival providers and shortcuts, among tools that the goal does not need."""
    made = _Maker(f"chain-{stages}+{bystanders}", seed)
    for stage in range(stages):
        for jump in (1, 1, made.rng.randint(1, 3)):
            made.add([f"s{stage}"], [f"s{min(stage + jump, stages)}"])
    for i in range(bystanders):
        made.add([f"s{made.rng.randrange(stages)}"], [f"other{i}"])
    return made.task(["s0"], [f"s{stages}"])


def report(sources: int, seed: int = 0) -> Task:
    """Each source is read through a shared login or scraped, and a report needs them all."""
    made = _Maker(f"report-{sources}", seed)
    sites = [f"login{i}" for i in range(sources // 5 + 1)]
    for site in sites:
        made.add([], [site])
    for i in range(sources):
        made.add([made.rng.choice(sites)], [f"text{i}"])
        made.add([], [f"page{i}"])
        made.add([f"page{i}"], [f"text{i}"])
    made.add([f"text{i}" for i in range(sources)], ["report"])
    return made.task([], ["report"])


def mesh(tools: int, seed: int = 0) -> Task:
    """Layers of tools, each with up to three inputs and outputs."""
    made = _Maker(f"mesh-{tools}", seed)
    layers = [[f"d{depth}_{i}" for i in range(tools // 20 + 3)] for depth in range(6)]
    for before, after in pairwise(layers):
        for i in range(tools // 5):
            needs = made.rng.sample(before, made.rng.randint(1, 3))
            made.add(needs, [after[i % len(after)], *made.rng.sample(after, made.rng.randrange(3))])
    return made.task(layers[0], layers[-1][:3])


def web(tools: int, seed: int = 0, *, extra: float = 0, cap: float | None = None) -> Task:
    """A dense mesh: four tools for each key, each taking up to three of the 40 keys before it.

    The share `extra` of the tools also give some other key. Under a `cap`, cheap tools spend most.
    """
    made, keys = _Maker(f"web-{tools}" + "-cyclic" * bool(extra), seed), tools // 4
    for i in range(tools):
        rng, key = made.rng, 1 + i % (keys - 1)
        needs = [f"k{rng.randrange(max(0, key - 40), key)}" for _ in range(rng.randint(1, 3))]
        gives = [f"k{key}"] + [f"k{rng.randrange(1, keys)}"] * (rng.random() < extra)
        cost, price = rng.randint(1, 20) / 4, rng.uniform(1, 3)
        spend = {"resources": {"usd": round(price / cost, 2)}} if cap else {}
        made.add(needs, gives, cost=cost, **spend)
    caps = {"name": f"{made.name}-capped", "caps": {"usd": cap}} if cap else {}
    return made.task(["k0"], [f"k{keys - 1}", f"k{keys - 2}"], **caps)


def tight_web(tools: int, seed: int = 0) -> Task:
    """A dense mesh, under a cap that a greedy choice of each key's thriftiest tool just meets."""
    task = web(tools, seed, cap=1)
    spend, provider = {"k0": 0.0}, {}
    for entry in sorted(task["actions"], key=lambda it: int(next(iter(it["effects"]))[1:])):
        total = entry["resources"]["usd"] + sum(spend[it] for it in entry["preconditions"])
        if total < spend.get(key := next(iter(entry["effects"])), inf):
            spend[key], provider[key] = total, entry
    keys = list(task["goal"])
    for key in keys:
        keys += [it for it in provider[key]["preconditions"] if it != "k0" and it not in keys]
    return task | {"caps": {"usd": round(sum(provider[it]["resources"]["usd"] for it in keys), 2)}}


def capped(stages: int, seed: int = 0) -> Task:
    """A chain in which the cheap providers spend the most, under two caps."""
    made = _Maker(f"capped-{stages}", seed)
    for stage in range(stages):
        for cost in made.rng.sample(range(1, 30), 4):
            spend = {
                "usd": round(made.rng.uniform(1, 3) / cost, 3),
                "tokens": made.rng.randrange(900),
            }
            made.add([f"s{stage}"], [f"s{stage + 1}"], cost=cost, resources=spend)
    some_plan = [made.rng.choice(made.actions[i : i + 4]) for i in range(0, 4 * stages, 4)]
    caps = {key: round(sum(it["resources"][key] for it in some_plan), 3) for key in spend}
    return made.task(["s0"], [f"s{stages}"], caps=caps)


def migration(tables: int, seed: int = 0) -> Task:
    """One connection moves among databases, and each table is locked, changed and unlocked."""
    made = _Maker(f"migration-{tables}", seed)
    for database in range(3):
        made.add({"link": None}, {"link": database})
        made.add({"link": database}, {"link": None})
    for i in range(tables):
        link, lock = {"link": made.rng.randrange(3)}, f"locked{i}"
        made.add(link | {lock: False}, {lock: True})
        made.add(link | {lock: True}, {lock: False})
        made.add({"link": made.rng.randrange(3)}, [f"script{i}"])
        made.add(link | {lock: True, f"script{i}": True}, [f"changed{i}"])
    start = {"link": None} | {f"locked{i}": False for i in range(tables)}
    return made.task(start, start | {f"changed{i}": True for i in range(tables)})


def generate(seed: int = 0) -> dict[str, list[Task]]:
    """Catalogs of five shapes, each in several sizes."""
    tasks = [chain(*size, seed) for size in ((3, 3), (10, 1_000), (10, 10_000), (1_000, 0))]
    tasks += [report(sources, seed) for sources in (5, 30, 300)]
    tasks += [mesh(tools, seed) for tools in (30, 300, 1_500)]
    tasks += [capped(stages, seed) for stages in (3, 20, 60)]
    tasks += [migration(tables, seed) for tables in (2, 5, 10)]
    return {"generated": tasks}
