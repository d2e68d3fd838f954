"""Small random problems, and their answers by trying everything. No planner code is used here."""

from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from random import Random

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    Maximize,
    Minimize,
    MultiGoal,
    Objective,
    SoftGoal,
)

COSTS = [0, 0.1, 0.2, 0.3, 1, 1, 2, 5]
AWKWARD = [0, 1 / 3, 2 / 3, 0.1 + 0.2, 1e-9 / 7, 1, 12345.678]


def random_problem(seed, features):
    """A start, a goal and actions, with the named features."""
    rng = Random(f"{seed} {sorted(features)}")
    undo, amounts = "undo" in features, AWKWARD if "awkward" in features else COSTS
    keys = "abcd" if undo else "abcdef"

    def facts(least, most):
        chosen = rng.sample(keys, rng.randint(least, most))
        return {key: rng.choice([True, True, False, "x"]) if undo else True for key in chosen}

    def data(chance):
        return [key for key in ("doc", "url") if "data" in features and rng.random() < chance]

    def action(name):
        needs, effects, cost, options = facts(0, rng.randint(1, 2)), facts(1, 2), None, {}
        cost = rng.choice(amounts)
        if "callables" in features:
            read, written, prices = rng.choice(keys + "z"), rng.choice(keys), rng.sample(amounts, 2)
            if rng.random() < 0.3:
                cost = lambda state: prices[state.get(read) is True]  # noqa: E731
            if rng.random() < 0.2:
                effects = lambda state: {written: state.get(read) is not True}  # noqa: E731
                options["effect_keys"] = [written]
        return ActionSpec(
            name,
            needs,
            effects,
            cost,
            resources={"usd": rng.choice(amounts), "quality": rng.choice(amounts)},
            can_rerun="once" not in features or rng.random() < 0.5,
            inputs=dict.fromkeys(data(0.2), str),
            outputs=data(0.2),
            **options,
        )

    def measure():
        where = (lambda action: action.name < "t3") if rng.random() < 0.2 else None
        return {"key": rng.choice(["usd", "quality", "cost"]), "where": where}

    def limit():
        return sum(rng.choices(amounts, k=2))

    def goal():
        bounds, directions = [], []
        if "caps" in features:
            bounds += [ConstraintSpec(**measure(), max=limit()) for _ in range(rng.randint(1, 2))]
        if "min" in features:
            bounds.append(ConstraintSpec(**measure(), min=limit()))
        if "soft" in features:
            for side in rng.choices(["max", "max", "min"], k=2):
                options = {side: limit(), "level": "soft", "weight": rng.choice([0.3, 1, 4])}
                bounds.append(ConstraintSpec(**measure(), **options))
        if "minimize" in features:
            directions += [Minimize] * rng.randint(1, 2)
        if "maximize" in features:
            directions.insert(rng.randint(0, len(directions)), Maximize)
        wishes = rng.randint(1, 2) * ("wishes" in features)
        return GoalSpec(
            facts(1, 2 if undo or "series" in features else 3),
            outputs=data(0.2),
            constraints=bounds,
            objectives={
                f"aim{i}": Objective(direction=it, **measure()) for i, it in enumerate(directions)
            },
            soft_goals=[SoftGoal(facts(1, 2), rng.choice([0.2, 1, 6])) for _ in range(wishes)],
        )

    actions = [action(f"t{i}") for i in range(rng.randint(5, 8))]
    spend = {"usd": rng.choice(amounts), "quality": rng.choice(amounts)}
    twin = replace(rng.choice(actions), name="twin", cost=rng.choice(amounts), resources=spend)
    actions.append(twin)
    return facts(0, 2), MultiGoal([goal(), goal()]) if "series" in features else goal(), actions


def _exact(amount):
    return Fraction(str(amount))


@dataclass(frozen=True)
class Outcome:
    names: tuple
    cost: Fraction
    wishes: frozenset
    within_caps: bool
    rank: tuple

    def pads(self, core):
        """Whether this is `core`, with more steps that bring nothing."""
        smaller = Counter(core.names) < Counter(self.names)
        return smaller and core.wishes >= self.wishes and core.cost <= self.cost


def _holds(state, conditions):
    return conditions.items() <= state.items()


def _judge(goal, steps, state):
    def used(measure):
        counted = [(it, cost) for it, cost in steps if not measure.where or measure.where(it)]
        return sum(_exact(it.resources.get(measure.key, cost)) for it, cost in counted)

    cost = penalty = sum(_exact(cost) for _, cost in steps)
    within, wishes, objectives = True, set(), {}
    for part in goal.goals:
        objectives = {**objectives, **part.ranking, **objectives}
        for bound in part.constraints:
            over = 0 if bound.max is None else used(bound) - _exact(bound.max)
            under = 0 if bound.min is None else _exact(bound.min) - used(bound)
            within &= not bound.hard or max(over, under) <= 0
            penalty += 0 if bound.hard else max(over, under, 0) * _exact(bound.weight)
        for wish in part.soft_goals:
            if _holds(state, wish.conditions):
                wishes.add(id(wish))
            else:
                penalty += _exact(wish.weight)
    levels = [used(it) * (-1 if it.direction is Maximize else 1) for it in objectives.values()]
    names = tuple(it.name for it, _ in steps)
    return Outcome(names, cost, frozenset(wishes), within, (*levels, penalty))


def every_plan(start, goal, actions):
    """Each plan, except those that reach a state by more of the same steps than another did."""

    def reached(part, state, data):
        return _holds(state, part.conditions) and data >= set(part.outputs)

    def waits_for(action):
        made = {key for other in actions if other is not action for key in other.outputs}
        return made & set(action.inputs)

    def gives(action, conditions, data):
        effects = action.effects
        facts = {k: conditions.get(k) for k in action.effect_keys} if callable(effects) else effects
        return facts.items() & conditions.items() or set(action.outputs) & set(data)

    def too_early(action, stage):
        """It gives a later goal, and does not lead to any goal up to this one."""
        if not any(gives(action, it.conditions, it.outputs) for it in goal.goals[stage + 1 :]):
            return False
        needs, left = [(it.conditions, it.outputs) for it in goal.goals[: stage + 1]], list(actions)
        for need in needs:
            needs += [(it.preconditions, waits_for(it)) for it in left if gives(it, *need)]
            left = [it for it in left if not gives(it, *need)]
        return action in left

    found, seen = [], {}
    queue = [(start, frozenset(), 0, ())]
    for state, data, stage, steps in queue:
        while stage < len(goal.goals) - 1 and reached(goal.goals[stage], state, data):
            stage += 1
        here = (frozenset(state.items()), data, stage)
        tally = Counter((it.name, cost) for it, cost in steps)
        if any(earlier <= tally for earlier in seen.setdefault(here, [])):
            continue
        seen[here].append(tally)
        if stage == len(goal.goals) - 1 and reached(goal.goals[-1], state, data):
            found.append(_judge(goal, steps, state))
            if len(found[-1].wishes) == sum(len(part.soft_goals) for part in goal.goals):
                continue
        for action in actions:
            spent = not action.can_rerun and any(it is action for it, _ in steps)
            ready = _holds(state, action.preconditions) and data >= waits_for(action)
            if ready and not spent and not too_early(action, stage):
                after = {**state, **action.effects_in(state)}
                step = (action, action.cost_in(state))
                queue.append((after, data | set(action.outputs), stage, (*steps, step)))
    return found


def good_plans(start, goal, actions):
    """The plans that keep the hard bounds and hold no padding, best first."""
    lean = []
    for outcome in every_plan(start, goal, actions):  # The shorter ones come first.
        if not any(outcome.pads(core) for core in lean):
            lean.append(outcome)
    return sorted((it for it in lean if it.within_caps), key=lambda it: it.rank)
