"""Short ways to write actions and goals. `x` is the fact `x: True`, and `!x` is `x: False`."""

import os
import subprocess
import sys
from pathlib import Path

from langgoap import ActionSpec, ConstraintSpec, GoalSpec


def facts(text):
    return {word.lstrip("!"): not word.startswith("!") for word in text.split()}


def act(text, cost=1, *, can_rerun=True, **resources):
    """`act("name: needs -> effects", cost, usd=...)`."""
    name, rule = text.split(":")
    needs, effects = map(facts, rule.split("->"))
    return ActionSpec(name, needs, effects, cost, can_rerun=can_rerun, resources=resources)


def goal(text, **caps):
    return GoalSpec(facts(text), constraints=[ConstraintSpec(k, max=v) for k, v in caps.items()])


def run_python(script, **environment):
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | environment, "text": True}
    return subprocess.check_output([sys.executable, "-c", script], **options)
