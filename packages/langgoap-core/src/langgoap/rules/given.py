"""The secrets among what a run would start with, for what reports on it before it starts."""

from langgoap.model.catalog import Catalog
from langgoap.model.goal import Goal, outputs_of
from langgoap.model.values import State
from langgoap.rules.secrets import Secrets


def secrets_in(catalog: Catalog, state: State, goal: Goal | None) -> Secrets:
    secrets = Secrets(catalog, outputs_of(goal) if goal else ())
    secrets.learn(state)
    for part in goal.goals if goal else ():
        for inputs in (part.inputs, *(it.inputs for it in part.subgoals)):
            secrets.learn(inputs)
    return secrets
