"""Random catalogs, with random failures, denials, surprises and sensor changes."""

import random
import threading
from collections import Counter

import pytest

from langgoap import (
    FIRE_ONCE,
    ActionQos,
    ActionSpec,
    FunctionalSensor,
    MaxActionsPolicy,
    NotPerformed,
)
from langgoap.model.values import total
from tests.runtime.kit import Thread, goal

FACTS = "pqrstu"


class World:
    """Builds the actions, and notes each promise that a call breaks."""

    def __init__(self, seed):
        self.seed, self.rng, self.lock = seed, random.Random(seed), threading.Lock()
        self.calls, self.allowed, self.broken = Counter(), Counter(), []
        self.actions = {f"a{i}": self.action(f"a{i}") for i in range(14)}
        self.allowed.update(name for name, it in self.actions.items() if it.fire_once)
        self.approved = Counter()

    def facts(self, most, least=0):
        keys = self.rng.sample(FACTS, self.rng.randint(least, most))
        return {key: self.rng.random() < 0.85 for key in keys}

    def action(self, name):
        rng = self.rng
        return ActionSpec(
            name,
            self.facts(2),
            self.facts(2, 1),
            rng.randint(0, 3),
            execute=lambda state: self.call(self.actions[name], state),
            qos=rng.choice([None, None, FIRE_ONCE, ActionQos(2, backoff_initial_ms=0)]),
            max_retries=rng.randint(0, 2),
            can_rerun=rng.random() < 0.8,
            read_only=rng.random() < 0.3,
            require_human_approval=rng.random() < 0.25,
            resources={"cost_usd": rng.choice([0, 0.1, 0.2, 0.3])},
        )

    def call(self, action, state):
        name = action.name
        with self.lock:
            self.calls[name] += 1
            each = action.qos.max_attempts if action.qos else 1
            if any(state.get(key) != value for key, value in action.preconditions.items()):
                self.broken.append(f"{name} ran without its preconditions")
            if action.require_human_approval and self.calls[name] > self.approved[name] * each:
                self.broken.append(f"{name} ran without approval")
            if action.fire_once and self.calls[name] > self.allowed[name]:
                self.broken.append(f"{name} ran twice")
            rng = random.Random(f"{self.seed} {name} {self.calls[name]}")
        luck = rng.random()
        if luck < 0.25:
            raise NotPerformed("no") if luck < 0.05 else OSError("down")
        return {rng.choice(FACTS): rng.random() < 0.5} if luck < 0.4 else None

    def sense(self, state):
        return self.facts(1) if self.rng.random() < 0.15 else None

    def answer(self, question):
        name, yes = question["action"], self.rng.random() < 0.7
        if question["type"] == "goap_outcome_unknown":
            self.allowed[name] += not yes
            return {"happened": yes}
        self.approved[name] += yes
        return "yes" if yes else "no"


@pytest.mark.parametrize("parallel", ["read_only", True])
def test_the_promises_hold_in_random_runs(run, parallel):
    statuses = Counter()
    for seed in range(80):
        world = World(seed)
        cap, wanted = world.rng.choice([0.5, 1, None]), world.facts(4, 3)
        most = world.rng.choice([4, 1000])
        thread = Thread(
            run,
            list(world.actions.values()),
            parallel=parallel,
            sensors=[FunctionalSensor("drift", world.sense)] * (seed % 2),
            termination_policies=[MaxActionsPolicy(most)],
        )
        result = thread.start(goal(wanted, usd=cap), **world.facts(3))
        for _ in range(200):
            if "__interrupt__" in result:
                result = thread.answer(world.answer(result["__interrupt__"][0].value))
        statuses[result["status"]] += 1

        spent = total(world.actions[it].resources["cost_usd"] for it in world.calls.elements())
        assert world.broken == [], seed
        assert spent == result["spent"].get("cost_usd", 0) <= (cap or spent), seed
        assert (
            world.calls.total() == sum(it.attempts for it in result["execution_history"]) <= most
        ), seed
        if result["status"] == "goal_achieved":
            assert wanted.items() <= result["world_state"].items(), seed
        else:
            assert result["reason"], seed
    assert "executing" not in statuses
    assert min(statuses[it] for it in ("goal_achieved", "no_plan", "terminated")) >= 3
