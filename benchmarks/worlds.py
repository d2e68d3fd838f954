"""Seeded stochastic worlds, and their optimum by value iteration."""

from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from langgoap import ActionSpec, GoalPolicy, GoalSpec, GoapGraph

PATIENT = 1000
"""Enough retries and replans that no run gives up."""


class Dice:
    """A transition model: an action with `odds` misses that often, and has its `miss` instead."""

    def expected(self, state, action):
        return action.effects_in(state)

    def sample(self, state, action, rng):
        if rng.random() < action.metadata.get("odds", 0):
            return action.metadata["miss"]
        return action.effects_in(state)


class World(NamedTuple):
    start: dict[str, Any]
    goal: GoalSpec
    actions: list[ActionSpec]


def move(name, source, target, cost, odds=0.0, lands=None, **options) -> ActionSpec:
    """A step from one place to another. A miss stays put, unless it `lands` somewhere."""
    metadata = {"odds": odds, "miss": {"at": source if lands is None else lands}}
    options.setdefault("max_retries", PATIENT)
    return ActionSpec(name, {"at": source}, {"at": target}, cost, metadata=metadata, **options)


def _world(source, target, actions: list[ActionSpec]) -> World:
    return World({"at": source}, GoalSpec({"at": target}, policy=GoalPolicy(PATIENT)), actions)


def flaky(seed: int = 0, stages: int = 4) -> World:
    """Each stage has a cheap tool that usually fails, a middling one, and a sure one."""
    rng, actions = Random(seed), []
    for at in range(stages):
        actions += [
            move(f"cheap{at}", at, at + 1, 1, rng.uniform(0.6, 0.9)),
            move(f"middling{at}", at, at + 1, 2, rng.uniform(0.1, 0.6)),
            move(f"sure{at}", at, at + 1, rng.randint(3, 5)),
        ]
    return _world(0, stages, actions)


def setbacks(seed: int = 0, places: int = 8) -> World:
    """A sure road, with shortcuts that throw a run back some way when they fail."""
    rng = Random(seed)
    actions = [move(f"road{at}", at, at + 1, rng.randint(2, 4)) for at in range(places)]
    for at in range(places):
        target, lands = min(at + rng.randint(1, 3), places), rng.randint(0, at)
        actions.append(move(f"jump{at}", at, target, 1, rng.uniform(0.4, 0.8), lands))
    return _world(0, places, actions)


def cliff(seed: int = 0, width: int = 6, height: int = 3) -> World:
    """A grid whose bottom row is the short way, and the most slippery. A slip leads back home."""
    rng, actions = Random(seed), []
    cells = [(x, y) for x in range(width) for y in range(height)]
    for x, y in cells:
        odds = rng.uniform(0.2, 0.4) / 10**y
        for there in {(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)}.intersection(cells):
            actions.append(move(f"{x, y} to {there}", (x, y), there, 1, odds, (0, 0)))
    return _world((0, 0), (width - 1, 0), actions)


def expected_cost(world: World, choose=None) -> float:
    """The least expected cost, by value iteration; or that of taking `choose(place)` everywhere."""
    options: dict[Any, list[ActionSpec]] = {}
    for action in world.actions:
        options.setdefault(action.preconditions["at"], []).append(action)
    options.pop(world.goal.conditions["at"], None)
    if choose:
        options = {place: [choose(place)] for place in options}
    values: dict[Any, float] = {}

    def value(action: ActionSpec) -> float:
        odds, miss = action.metadata["odds"], action.metadata["miss"]["at"]
        hit = action.effects["at"]
        return action.cost + odds * values.get(miss, 0) + (1 - odds) * values.get(hit, 0)

    for _ in range(100_000):
        before, values = values, {place: min(map(value, it)) for place, it in options.items()}
        if before and all(abs(values[place] - before[place]) < 1e-9 for place in values):
            break
    return values[world.start["at"]]


def mean_cost(world: World, strategy: Any, runs: int = 200) -> float:
    """The mean cost of real runs, with every attempt counted."""
    graph = GoapGraph(world.actions, strategy=strategy, transition_model=Dice(), rng=Random(0))
    costs = []
    for _ in range(runs):
        result = graph.invoke(world.goal, world.start)
        if result["status"] != "goal_achieved":
            raise SystemExit(f"A run ended short of its goal: {result['reason']}")
        taken = [graph.catalog.by_name[it.action_name] for it in result["execution_history"]]
        costs.append(sum(action.cost for action in taken))
    return fmean(costs)
