"""Small random tasks, and a judge of plans that shares no code with the planner."""

from dataclasses import replace
from datetime import timedelta
from random import Random

from langgoap import ActionSpec, ConstraintSpec, GoalSpec, Maximize, Minimize, MultiGoal, SoftGoal

FACTS = "abcde"


def act(name, needs="", gives="", cost=1, **options):
    """An action over true facts, named in a string."""
    needs, gives = (dict.fromkeys(it.split(), True) for it in (needs, gives))
    return ActionSpec(name, needs, gives, cost, **options)


def fails(state):
    raise RuntimeError("down")


def ran(result):
    return [it.action_name for it in result["execution_history"]]


def random_task(seed):
    """The start, goal, actions and blacklist of a task that mixes the model's features."""
    rng = Random(seed)

    def facts(least, most):
        return {key: rng.random() < 0.8 for key in rng.sample(FACTS, rng.randint(least, most))}

    def some(chance, value):
        return [value] if rng.random() < chance else []

    def action(number):
        cost = rng.randrange(6)
        return ActionSpec(
            f"tool{number}",
            facts(0, 2),
            facts(1, 2),
            (lambda state: cost + state.get("a", 0)) if rng.random() < 0.05 else cost,
            inputs=dict.fromkeys(some(0.2, "text") if number else (), str),
            outputs=some(0.2, "text") if number else ["text"],
            can_rerun=rng.random() < 0.8,
            resources={"usd": rng.randrange(4), "score": rng.randrange(3)},
            duration=timedelta(seconds=rng.randrange(3)),
            utility=rng.randrange(-2, 8),
            max_retries=rng.choice([0, 1, 50]),
            metadata={"odds": rng.choice([0, 0.2, 0.7]), "miss": facts(0, 1)},
        )

    def part():
        narrowed = ConstraintSpec("usd", max=2, where=lambda it: it.name < "tool4")
        bounds = [*some(0.4, ConstraintSpec("usd", max=rng.randrange(2, 9))), *some(0.1, narrowed)]
        bounds += some(0.1, ConstraintSpec("cost", max=8))
        bounds += some(0.1, ConstraintSpec("score", min=2))
        bounds += some(0.1, ConstraintSpec("usd", max=1, level="soft"))
        return GoalSpec(
            facts(1, 3),
            outputs=some(0.2, "text"),
            constraints=bounds,
            objectives=dict(some(0.1, rng.choice([("usd", Minimize), ("score", Maximize)]))),
            soft_goals=some(0.15, SoftGoal(facts(1, 1), 3)),
            deadline=timedelta(seconds=4) if rng.random() < 0.1 else None,
        )

    actions = [action(number) for number in range(9)]
    actions[1:] = [replace(it, outputs=()) if it.inputs else it for it in actions[1:]]
    mode = rng.choice([None, None, "sequential", "any"])
    goal = MultiGoal([part(), part()], mode) if mode else part()
    return facts(0, 2), goal, actions, [it.name for it in rng.sample(actions, rng.randrange(3))]


def routes_of(goal):
    return [[it] for it in goal.goals] if getattr(goal, "mode", "") == "any" else [goal.goals]


def _follow(start, parts, steps):
    """The last state and each step's cost; `None` unless the steps reach the parts in order."""
    state, costs, states = dict(start), [], [dict(start)]
    for step in steps:
        if not (step.preconditions.items() <= state.items() and step.inputs.keys() <= state.keys()):
            return None
        costs.append(step.cost_in(state))
        state |= step.effects | dict.fromkeys(step.outputs)
        states.append(dict(state))
    for part in parts[:-1]:
        while states and not part.is_met(states[0]):
            states.pop(0)
    return (state, costs) if states and parts[-1].is_met(state) else None


def serves(start, parts, steps):
    """Whether the steps reach the parts within their hard bounds on sums."""
    if not (end := _follow(start, parts, steps)):
        return False
    hard = [bound for part in parts for bound in part.constraints if bound.hard]
    return not any(it.excess(sum(map(it.amount, steps, end[1]))) for it in hard)


def is_padded(start, parts, steps):
    """Whether one step can go, with the goals reached and no soft goal lost."""
    state = _follow(start, parts, steps)[0]
    wishes = [soft.conditions.items() for part in parts for soft in part.soft_goals]
    met = [it for it in wishes if it <= state.items()]
    shorter = (_follow(start, parts, steps[:i] + steps[i + 1 :]) for i in range(len(steps)))
    return any(end and all(it <= end[0].items() for it in met) for end in shorter)
