"""Seeded catalogs whose tools fail in every way, against a service that keeps its own books."""

import os
import random
import signal
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from langgraph.types import Command

from langgoap import (
    FIRE_ONCE,
    Budget,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    Journal,
    NotPerformed,
    RetryLater,
    Subgoal,
    current_call,
    goapify_tool,
)
from tests.runtime.kit import under_a_parent
from tests.safety.savers import connect

STAGES = "abc"
KILL_POINTS = {"write": 25, "call": 8, "undo": 4, "reconcile": 2, "reserve": 8, "claim": 6}
"""Where a worker can be killed, and about how often a run comes by there."""


class Fuse:
    """Sends `kill -9` to this process, the nth time that it comes by one kind of point."""

    def __init__(self, point=None, nth=0):
        self.point, self.left = point, nth

    def burn(self, point):
        self.left -= point == self.point
        if point == self.point and self.left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def around(self, point, function):
        def blocking(*args, **kwargs):
            self.burn(point)
            return (function(*args, **kwargs), self.burn(point))[0]

        return blocking

    def attach(self, saver):
        put, aput = saver.put, saver.aput

        async def awaited(*args, **kwargs):
            self.burn("write")
            return (await aput(*args, **kwargs), self.burn("write"))[0]

        saver.put, saver.aput = self.around("write", put), awaited


@dataclass
class Books:
    """One line for each thing that the service was asked to do, or did."""

    path: Path

    def add(self, event, name, item):
        with self.path.open("a") as file:
            file.write(f"{event} {name} {item} {current_call().idempotency_key}\n")

    def lines(self, event):
        lines = self.path.read_text().splitlines() if self.path.exists() else ()
        return [tuple(it.split()[1:]) for it in lines if it.startswith(f"{event} ")]

    def count(self, event):
        return Counter((name, item) for name, item, _ in self.lines(event))


class Case:
    """Three stages. Each has two providers, and each of those must prepare before it commits."""

    def __init__(self, seed, folder, fuse=None):
        self.rng = rng = random.Random(seed)
        self.books, self.fuse = Books(Path(folder) / f"{seed}.log"), fuse or Fuse()
        self.once, self.actions = set(), []
        for at, stage in enumerate(STAGES):
            before = {it: True for it in STAGES[:at] if rng.random() < 0.6}
            for cost, provider in enumerate((f"{stage}1", f"{stage}2"), 1):
                self.actions += [
                    self.action(f"prepare_{provider}", before, provider, cost),
                    self.action(f"commit_{provider}", {provider: True}, stage, cost),
                ]
        self.items = rng.choice([None, ["x", "y"]])
        self.is_optional = bool(self.items) and rng.random() < 0.4
        self.cap, self.budget = (
            rng.choice([14, 20, 30, 99]) * len(self.items or "x") for _ in "12"
        )
        self.parallel, self.is_child = rng.random() < 0.5, rng.random() < 0.3
        self.journal = Journal(f"sqlite:///{folder}/journal.db")
        self.budgets = [Budget("cost_usd", max=self.budget, by="user")]
        self.world = {"user": seed} | ({} if self.items else {"item": "x"})

    def action(self, name, needs, gives, cost):
        rng, books, fuse = self.rng, self.books, self.fuse
        once = rng.random() < 0.6
        troubles = ["declined", "down", "later", *["reply lost", "request lost"] * once]
        trouble = {it: rng.choice(troubles) if rng.random() < 0.4 else None for it in "xy"}
        undo_fails = rng.random() < 0.1

        def call(item: str, user: int) -> None:
            fuse.burn("call")
            books.add("billed", name, item)
            is_first = books.count("billed")[name, item] == 1
            if trouble[item] == "declined":
                raise NotPerformed("declined")
            if trouble[item] == "down" or (is_first and trouble[item] == "request lost"):
                raise OSError("down")
            if is_first and trouble[item] == "later":
                raise RetryLater(after=timedelta(milliseconds=1))
            books.add("done", name, item)
            fuse.burn("call")
            if trouble[item] == "reply lost":
                raise OSError("no reply")

        def undo(item: str) -> None:
            fuse.burn("undo")
            books.add("billed", f"undo_{name}", item)
            if undo_fails:
                raise OSError("too late")
            books.add("undone", name, item)
            fuse.burn("undo")

        def find(item: str) -> None:
            fuse.burn("reconcile")
            books.add("billed", f"find_{name}", item)
            fuse.burn("reconcile")
            if (name, item, current_call().idempotency_key) not in books.lines("done"):
                raise NotPerformed("not found")

        priced = {"resources": {"cost_usd": 1}}
        options = {**priced, "require_human_approval": rng.random() < 0.05}
        if rng.random() < 0.8:
            qos = FIRE_ONCE if once else None
            options["undo"] = goapify_tool(undo, name=f"undo_{name}", qos=qos, **priced)
        if once:
            self.once.add(name)
            options |= rng.choice([{"qos": FIRE_ONCE}, {"once_per": ["user", "item"]}])
        if once and rng.random() < 0.6:
            options["reconcile"] = goapify_tool(find, name=f"find_{name}", **priced)
        effects = {gives: True}
        return goapify_tool(
            call, name=name, preconditions=needs, effects=effects, cost=cost, **options
        )

    def graph(self, saver):
        facts, caps = dict.fromkeys(STAGES, True), [ConstraintSpec("cost_usd", max=self.cap)]
        wanted = GoalSpec(facts)
        if self.items:
            each = Subgoal("all", facts, for_each={"item": self.items}, optional=self.is_optional)
            wanted = GoalSpec(subgoals=[each])
        for point, method in (
            ("reserve",) * 2,
            ("claim",) * 2,
            ("claim", "record"),
            ("claim", "free"),
        ):
            setattr(self.journal, method, self.fuse.around(point, getattr(self.journal, method)))
        options = {"parallel": self.parallel, "journal": self.journal, "budgets": self.budgets}
        if self.is_child:
            return under_a_parent(self.actions, wanted, saver, constraints=caps, **options)
        return GoapGraph(self.actions, goal=wanted, constraints=caps, **options).compile(saver)

    def finish(self, saver, call):
        """Take the thread from wherever it stopped to its end, as a truthful person would."""
        graph, config = self.graph(saver), {"configurable": {"thread_id": str(self.books.path)}}
        given = None if call(graph, "get_state", config).created_at else {"world_state": self.world}
        while "__interrupt__" in (result := call(graph, "invoke", given, config)):
            given = Command(resume=self.answer(result["__interrupt__"][0].value))
        result = result.get("plan_result", result)
        keys = ("status", "reason", "spent", "undone", "left_standing", "subgoals")
        return {key: result[key] for key in keys}

    def answer(self, asked):
        if asked["type"] != "goap_outcome_unknown":
            return "yes"
        name = asked["action"].removeprefix("undo_")
        deeds = self.books.count("done" if name == asked["action"] else "undone")
        return {"happened": (name, asked["arguments"]["item"]) in deeds}

    def check(self, result):
        done, undone = self.books.count("done"), self.books.count("undone")
        for deeds in (done, undone):
            assert all(count == 1 for (name, _), count in deeds.items() if name in self.once)
        # Any other tool may be called again, with a key by which the service knows the repeat.
        assert len(set(self.books.lines("done"))) == len(done)
        assert undone.keys() <= done.keys()
        assert Counter(result["undone"]) <= Counter(name for name, _ in undone)
        standing = done.keys() - undone.keys()
        for item in self.reached(result):
            for stage in STAGES:
                ways = [{(f"{it}_{stage}{n}", item) for it in ("prepare", "commit")} for n in "12"]
                standing -= next(way for way in ways if way <= standing)
        assert Counter(name for name, _ in standing) <= Counter(result["left_standing"])
        billed = len(self.books.lines("billed"))
        assert billed <= result["spent"].get("cost_usd", 0) <= self.cap
        roomy = Budget("cost_usd", max=10**6, by="user")
        assert billed <= roomy.max - self.journal.left(roomy, self.world) <= self.budget

    def reached(self, result):
        if result["status"] != "goal_achieved":
            return []
        entries = zip(self.items or (), result["subgoals"].get("all", ()), strict=True)
        return [item for item, it in entries if it["status"] == "reached"] if self.items else ["x"]


def work(kind, url, is_async, seed, folder, *kill_at):
    fuse = Fuse(*kill_at)
    with connect(kind, url, is_async) as (saver, call):
        fuse.attach(saver)
        return Case(seed, folder, fuse).finish(saver, call)
