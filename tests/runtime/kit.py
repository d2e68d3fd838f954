"""Short ways to write actions and runs."""

from typing import Any, TypedDict
from uuid import uuid4

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from langgoap import ActionSpec, ConstraintSpec, GoalSpec, GoapGraph, add_goap_subgraph


def facts(names):
    return dict.fromkeys(names.split(), True) if isinstance(names, str) else names


def goal(names="done", usd=None, **options):
    if usd is not None:
        options["constraints"] = [ConstraintSpec("cost_usd", max=usd)]
    return GoalSpec(facts(names), **options)


class Calls(list):
    """The names of the calls made, by the actions that `step` builds."""

    def step(self, name, needs="", gives="done", cost=1, *, does=None, usd=None, **options):
        """`does` is a function of the state, or a list of outcomes whose last one repeats."""

        def execute(state):
            self.append(name)
            if callable(does):
                return does(state)
            outcome = does[min(self.count(name), len(does)) - 1] if does else None
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        if usd is not None:
            options["resources"] = {"cost_usd": usd}
        return ActionSpec(name, facts(needs), facts(gives), cost, execute=execute, **options)


class Thread:
    """One thread of a checkpointed graph, driven through the `run` fixture."""

    def __init__(self, run, actions, saver=None, **options):
        self.run = run
        self.saver = saver or InMemorySaver()
        self.config = {"configurable": {"thread_id": uuid4().hex}}
        self.redeploy(actions, **options)

    def redeploy(self, actions, **options):
        self.graph = GoapGraph(actions, **options).compile(self.saver)

    def send(self, given):
        return self.run(self.graph, given, self.config)

    def start(self, wanted=None, **world):
        return self.send({"goal": wanted or goal(), "world_state": world})

    def answer(self, answer):
        return self.send(Command(resume=answer))

    def update(self, **world):
        self.graph.update_state(self.config, {"world_state": world})


def question(result):
    (pause,) = result["__interrupt__"]
    assert result.get("status", "executing") == "executing"
    return pause.value


def outcomes(result):
    return [(entry.action_name, entry.success) for entry in result["execution_history"]]


class Parent(TypedDict, total=False):
    world_state: dict[str, Any]
    plan_result: dict[str, Any]


def under_a_parent(actions, wanted, saver, **options):
    parent = StateGraph(Parent)
    add_goap_subgraph(parent, name="goap", actions=actions, goal=wanted, **options)
    return parent.add_edge(START, "goap").compile(saver)
