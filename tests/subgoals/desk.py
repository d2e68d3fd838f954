"""Makes actions of functions, notes their calls, and runs them."""

import asyncio
from functools import wraps
from inspect import signature
from typing import Any

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgoap import ActionSpec, GoalSpec, GoapGraph, goapify_tool

THREAD = {"configurable": {"thread_id": "1"}}


class Desk:
    """With `way="resumed"`, a run stops after each superstep and goes on from its checkpoint."""

    def __init__(self, kind="tools", way="invoke"):
        self.kind, self.way = kind, way
        self.calls, self.questions = [], []

    def action(self, name, body=lambda: None, needs=None, effects=None, gives=None, **options):
        """`body` takes the arguments by name. Its result is stored under `gives`."""

        @wraps(body)
        def noted(**arguments):
            self.calls.append((name, *(arguments[it] for it in signature(body).parameters)))
            return body(**arguments)

        options |= {"preconditions": needs or {}, "effects": effects or {}}
        inputs = noted.__annotations__ = dict.fromkeys(signature(body).parameters, Any)
        if self.kind == "tools":
            return goapify_tool(tool(name, description=name)(noted), result_key=gives, **options)

        def execute(state):
            result = noted(**{key: state[key] for key in inputs})
            return {gives: result} if gives else result

        outputs = [gives] if gives else []
        return ActionSpec(name, execute=execute, inputs=inputs, outputs=outputs, **options)

    def called(self, name):
        """The arguments of each call of an action; one argument stands alone."""
        return [it[1] if len(it) == 2 else it[1:] for it in self.calls if it[0] == name]

    @property
    def names(self):
        return [it[0] for it in self.calls]

    def run(self, actions, goal, world=None, answer=None, **options):
        """`goal` may be a list of subgoals. `answer` is given each question."""
        goal = GoalSpec(subgoals=goal) if isinstance(goal, list) else goal
        graph = GoapGraph(actions, goal=goal, **options)
        saver = InMemorySaver() if answer or self.way == "resumed" else None
        stops = []
        if self.way == "resumed":  # a run that writes ahead takes no breakpoint at its executor
            has_caps = graph.constraints or any(it.bounds for it in graph.goal.goals)
            stops = ["planner"] + ["executor"] * (not (graph.has_guarded_actions or has_caps))
        given = {"world_state": world or {}}
        while True:
            app = graph.compile(saver, interrupt_after=stops)
            if self.way == "ainvoke":
                result = asyncio.run(app.ainvoke(given, THREAD))
            else:
                result = app.invoke(given, THREAD)
            if questions := result.get("__interrupt__"):
                self.questions.append(questions[0].value)
                given = Command(resume=answer(questions[0].value))
            elif saver and app.get_state(THREAD).next:
                given = None
            else:
                return result

    def shop(self, **refund_options):
        """A refund needs a login and a check. Order 13 is fraud."""
        return [
            self.action("login", effects={"logged_in": True}),
            self.action(
                "check",
                lambda order_id: {"is_fraud": order_id == 13},
                effects={"is_fraud": False},
                read_only=True,
            ),
            self.action(
                "refund",
                lambda order_id: None,
                {"logged_in": True, "is_fraud": False},
                {"refunded": True},
                **refund_options,
            ),
        ]

    def research(self, urls, down=(), price=0, on_fetch=lambda url: None):
        """search gives `hits`, each of which is fetched and summarized. write takes `summaries`."""

        def fetch(url):
            on_fetch(url)
            if url in down:
                raise ConnectionError("down")
            return f"page {url}"

        reads = {"read_only": True}
        paid = {"resources": {"cost_usd": price}, **reads}
        return [
            self.action("search", lambda: [{"url": it} for it in urls], gives="hits", **reads),
            self.action("fetch", fetch, gives="page", **paid),
            self.action("mirror", lambda url: f"page {url}", gives="page", cost=3, **paid),
            self.action("summarize", lambda page: page.upper(), gives="summary", **reads),
            self.action("write", lambda summaries: list(summaries), gives="report"),
        ]


def reached(result):
    """The world state of a run that must have reached its goal."""
    assert result["status"] == "goal_achieved", result.get("reason")
    return result["world_state"]


def statuses(result, name):
    found = result["subgoals"][name]
    return [it["status"] for it in found] if isinstance(found, list) else found["status"]
