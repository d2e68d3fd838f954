"""Small random tasks, judged by searches that know the rules and nothing of grounding."""

import math
import os
from itertools import count, product
from random import Random
from typing import NamedTuple

import pytest

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    Subgoal,
    condition,
    explain,
    plan,
)

SEEDS = int(os.environ.get("SEEDS", 150))


def some(rng, items, most):
    return rng.sample(list(items), min(len(items), rng.randint(0, most)))


# Subgoals. A result is about the values that it came from. It serves any subgoal with those values,
# and a call with equal arguments, about the same values, is made once.


def task_with_subgoals(rng):
    @condition
    def small(x):
        return x < 3

    actions, facts = [], []
    for level in range(3):
        for way in range(rng.randint(1, 2)):
            needs = dict.fromkeys([*some(rng, facts, 2), *["small"] * (rng.random() < 0.2)], True)
            inputs = dict.fromkeys(some(rng, "xy", 2), int)
            spend = {"usd": rng.randint(0, 3)}
            entry = (f"a{level}{way}", needs, {f"f{level}": True}, rng.randint(1, 5))
            actions.append(ActionSpec(*entry, inputs=inputs, resources=spend))
        facts.append(f"f{level}")
    subgoals = []
    for number in range(rng.randint(1, 3)):
        fact = rng.choice(facts)
        given = {key: rng.randint(1, 3) for key in some(rng, sorted(read_by(fact, actions)), 2)}
        optional = rng.random() < 0.5
        subgoals.append(Subgoal(f"s{number}", {fact: True}, inputs=given, optional=optional))
    caps = [ConstraintSpec("usd", max=rng.randint(2, 9))] * (rng.random() < 0.6)
    return actions, small, GoalSpec(subgoals=subgoals, constraints=caps)


def read_by(fact, actions):
    givers = [it for it in actions if fact in it.effects]
    found = {"x"} if fact == "small" else {key for it in givers for key in it.inputs}
    return found.union(*(read_by(key, actions) for it in givers for key in it.preconditions))


def ways(fact, own, actions):
    """Each way to a fact: the subgoal's values that it is about, and the calls that it takes."""
    if fact == "small":
        if own.get("x", 0) < 3:
            yield frozenset(it for it in own.items() if it[0] == "x"), frozenset()
        return
    for action in (it for it in actions if fact in it.effects):
        for before in product(*(list(ways(key, own, actions)) for key in action.preconditions)):
            arguments = frozenset(it for it in own.items() if it[0] in action.inputs)
            about = arguments.union(*(it[0] for it in before))
            yield about, frozenset([(action.name, about)]).union(*(it[1] for it in before))


def best_with_subgoals(actions, goal):
    """The fewest optional subgoals left unmet, and then the least cost."""
    by_name, cap = {it.name: it for it in actions}, min([math.inf, *(it.max for it in goal.bounds)])
    options = [
        [*{way[1] for way in ways(*it.conditions, it.inputs, actions)}, *[None] * it.optional]
        for it in goal.subgoals
    ]
    found = []
    for chosen in product(*options):
        steps = [by_name[name] for name, _ in set().union(*filter(None, chosen))]
        if sum(it.resources["usd"] for it in steps) <= cap:
            found.append((chosen.count(None), sum(it.cost for it in steps)))
    return min(found, default=None)


def cost_of(result, actions):
    """The optional subgoals that a run left unmet, and the cost of its calls that succeeded."""
    made = [it.action_name for it in result["execution_history"] if it.success and not it.reused]
    entries = [it for it in result["subgoals"].values() if isinstance(it, dict)]
    unmet = [it["status"] for it in entries].count("unmet")
    return unmet, sum(it.cost * made.count(it.name) for it in actions)


def test_subgoals_are_planned_and_run_as_brute_force_says():
    for seed in range(2 * SEEDS):
        actions, small, goal = task_with_subgoals(Random(seed))
        best, start = best_with_subgoals(actions, goal), {"x": 0, "y": 0}
        found = plan(start, goal, [*actions, small])
        if best is None:
            assert found is None, seed
            continue
        rank = sum(len(it.given_up) for it in found.subgoals), found.total_cost
        assert (rank, found.optimal) == (best, True), seed
        result = GoapGraph([*actions, small]).invoke(goal, start)
        assert (result["status"], cost_of(result, actions)) == ("goal_achieved", best), seed


def test_an_explanation_names_only_what_the_user_wrote():
    for seed in range(SEEDS // 2):
        actions, small, goal = task_with_subgoals(Random(seed))
        for action in actions:
            text = str(explain({"x": 0, "y": 0}, goal, [*actions, small], action))
            assert not {"<", "@"} & set(text) and "soft goal" not in text, seed


def test_a_replan_in_the_middle_counts_on_the_calls_that_were_made():
    for seed in range(SEEDS):
        actions, small, goal = task_with_subgoals(Random(seed))
        if (best := best_with_subgoals(actions, goal)) is None:
            continue
        # Each reading differs from the last, so the run plans again before every step.
        ticks = count()
        clock = ActionSpec("wind", effects={"tick": -1})
        graph = GoapGraph(
            [*actions, small, clock], sensors=[lambda _, ticks=ticks: {"tick": next(ticks)}]
        )
        result = graph.invoke(goal, {"x": 0, "y": 0})
        assert (result["status"], cost_of(result, actions)) == ("goal_achieved", best), seed


def test_a_step_is_shared_by_a_list_when_the_provider_before_it_is():
    order = {"order_id": int}
    actions = [
        ActionSpec("check", {}, {"cleared": True}, inputs=order),
        ActionSpec("amnesty", {}, {"cleared": True}, cost=30),
        ActionSpec("notify", {"cleared": True}, {"told": True}),
        ActionSpec("refund", {"told": True}, {"refunded": True}, inputs=order),
    ]
    for orders, cost in ((10, 30), (20, 51)):
        refunds = Subgoal("refunds", {"refunded": True}, for_each={"order_id": [*range(orders)]})
        result = GoapGraph(actions).invoke(GoalSpec(subgoals=[refunds]))
        assert (result["plan"].total_cost, result["plan"].optimal) == (cost, True)
        assert cost_of(result, actions) == (0, cost)


# Long lists, of which one item is planned for all.


def task_with_a_list(rng):
    """Each level's providers take the item, or the level before. Some need a login or a lock."""
    actions = [
        ActionSpec("login", {}, {"in": True}, rng.randint(1, 20), resources={"usd": 1}),
        ActionSpec("lock", {"held": False}, {"held": True}),
    ]
    for level, way in product(range(2), range(2)):
        needs = dict.fromkeys(some(rng, ["in", "held"], 1), True)
        effects = {"held": False} if "held" in needs and rng.random() < 0.3 else {}
        options = {
            "inputs": {f"d{level - 1}" if level else "x": int},
            "outputs": [f"d{level}"],
            "resources": {"usd": rng.randint(0, 3) / 10},
            "about": {"held": []},
        }
        actions.append(ActionSpec(f"a{level}{way}", needs, effects, rng.randint(1, 4), **options))
    items = [*range(8), *some(rng, range(12), 3)]
    caps = [ConstraintSpec("usd", max=rng.randint(2, 8))] * (rng.random() < 0.6)
    return actions, items, caps


def test_a_list_costs_what_its_items_do_as_subgoals_of_their_own():
    for seed in range(SEEDS // 3):
        actions, items, caps = task_with_a_list(Random(seed))
        whole = [Subgoal("all", outputs=["d1"], for_each={"x": items})]
        apart = [Subgoal(f"s{at}", outputs=["d1"], inputs={"x": x}) for at, x in enumerate(items)]
        found, wanted = (
            plan({"held": False}, GoalSpec(subgoals=it, constraints=caps), actions)
            for it in (whole, apart)
        )
        if wanted is None:
            assert found is None, seed
            continue
        assert (found.total_cost, found.optimal) == (wanted.total_cost, True), seed
        assert found.total_cost == sum(it.cost for it in found.actions), seed
        assert not caps or found.metadata.csp.resource_usage.get("usd", 0) <= caps[0].max, seed
        for step, waits in zip(found.steps, found.dependencies, strict=True):
            before = [(found.steps[at].action.name[:2], found.steps[at].item) for at in waits]
            assert (("a0", step.item) in before) == step.action.name.startswith("a1"), seed
            assert (("lo", None) in before) >= bool(step.action.preconditions.get("in")), seed


def test_an_item_that_another_subgoal_serves_does_not_stand_for_the_rest():
    actions = [
        ActionSpec("open", {}, {"opened": True}, inputs={"x": int}),
        ActionSpec("read", {"opened": True}, outputs=["text"]),
    ]
    subgoals = [
        Subgoal("texts", outputs=["text"], for_each={"x": [*range(10)]}),
        Subgoal("first", call="open", inputs={"x": 0}),
    ]
    found = plan({}, GoalSpec(subgoals=subgoals), actions)
    assert sorted(found.action_names) == ["open"] * 10 + ["read"] * 10


# Stale results.


class Result(NamedTuple):
    step: int
    about: frozenset  # keys
    came_from: frozenset  # the (step, key) of each result that its step took as an argument
    after: frozenset  # the steps that its step depends on
    may_be_kept: bool
    stale: bool = False


def task_with_replacements(rng):
    """Each fact has a giver or two, and some of those also give a new `doc` or `note`."""
    facts, actions = {"p": True, "q": True, "r": False}, []
    for number, fact in enumerate([*facts, *rng.choices(list(facts), k=rng.randint(1, 3))]):
        outputs = rng.choice([[], [], ["doc"], ["doc"], ["note"]])
        actions.append(
            ActionSpec(
                f"a{number}",
                {key: facts[key] for key in some(rng, facts, 1) if key != fact},
                {fact: facts[fact]},
                rng.randint(1, 4),
                inputs=dict.fromkeys(rng.choice([[], *[["doc"]] * 4, ["note"]]), str),
                outputs=outputs,
                read_only=rng.random() < 0.4,
                about=[] if rng.random() < 0.1 else None,
            )
        )
    return actions, GoalSpec(facts)


def is_usable(key, held):
    return key in held and not held[key].stale


def take(action, step, held, barred):
    """What is held after a step, and what only a read_only action may give; or None."""
    needs = [*action.preconditions, *action.inputs]
    if not all(is_usable(key, held) and key not in barred for key in needs):
        return None
    about = frozenset(action.inputs).union(*(held[key].about for key in action.preconditions))
    came_from = frozenset((held[key].step, key) for key in needs)
    after = frozenset([step]).union(*(held[key].after for key in needs))
    results = {(it.step, key): it for key, it in held.items()} | held.past
    for replaced in (key for key in action.outputs if is_usable(key, held)):
        spoilt = set()
        for place, it in sorted(results.items()):
            is_hit = replaced in it.about or not spoilt.isdisjoint(it.came_from)
            if is_hit and not (it.may_be_kept and it.step in after):
                spoilt.add(place)
                results[place] = it._replace(stale=True)
    new = Held({key: results[it.step, key] for key, it in held.items()})
    new.past, given = results, [*action.effects, *action.outputs]
    for key in given:
        may_be_kept = not action.read_only and action.effects.get(key) is not False
        narrowed = (about, came_from) if action.about is None else (frozenset(), frozenset())
        new[key] = Result(step, *narrowed, after, may_be_kept)
    stale = {key for key, it in new.items() if it.stale}
    return new, (barred - set(given) if action.read_only else barred) | stale


class Held(dict):
    """The present result for each key. `past` has the earlier ones too, by step and key."""

    past: dict


def start_of_trace():
    held = Held(doc=Result(-1, frozenset(), frozenset(), frozenset(), False))
    held.past = {}
    return held, frozenset()


def meets(goal, held, barred):
    return all(is_usable(key, held) and key not in barred for key in goal.conditions)


def least_cost(actions, goal, bound, steps=5):
    """The cost of the best plan of a few steps, if that is below `bound`."""

    def search(state, step, cost):
        nonlocal bound
        if meets(goal, *state):
            bound = cost
        for action in actions if step < steps else ():
            if cost + action.cost < bound and (then := take(action, step, *state)):
                search(then, step + 1, cost + action.cost)

    search(start_of_trace(), 0, 0)
    return bound


def test_plans_that_replace_values_are_valid_and_the_cheapest():
    valid = 0
    for seed in range(SEEDS * 2):
        actions, goal = task_with_replacements(Random(seed))
        found = plan({"doc": "v"}, goal, actions)
        if found and not lacks_an_input(found):
            state = start_of_trace()
            for step, action in enumerate(found.actions):
                assert (state := take(action, step, *state)), seed
            assert meets(goal, *state), seed
            assert found.optimal, seed
            assert least_cost(actions, goal, found.total_cost) == found.total_cost, seed
            valid += 1
        else:
            assert least_cost(actions, goal, math.inf) == math.inf, seed
    assert valid > SEEDS / 5


def lacks_an_input(found):
    present = {"doc"}
    for action in found.actions:
        if not present.issuperset(action.inputs):
            return True
        present.update(action.outputs)
    return False


# Conditions on counters.


@pytest.mark.parametrize("seed", range(20))
def test_conditions_on_counters_are_planned_exactly(seed):
    rng = Random(seed)
    target, gains = rng.randint(3, 12), {f"add{it}": it for it in rng.sample(range(1, 6), 3)}

    @condition
    def exact(gold):
        return gold == target

    def adding(name):
        def effects(state):
            return {"gold": min(state["gold"] + gains[name], target + 1)}

        return ActionSpec(name, {}, effects, rng.randint(1, 5), effect_keys=["gold"])

    actions, least = [*map(adding, gains)], {0: 0}
    for gold in range(1, target + 1):
        least[gold] = min(least.get(gold - gains[it.name], math.inf) + it.cost for it in actions)
    found = plan({"gold": 0}, GoalSpec({"exact": True}), [*actions, exact])
    assert (found.total_cost if found else math.inf) == least[target]
