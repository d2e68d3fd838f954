"""Two drivers of the same rules. A test states a goal, and the calls that a model would try."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.types import Command

from langgoap import ConstraintSpec, GoalSpec, GoapGraph, GoapMiddleware, goapify_tool
from tests.plugins.shop import Parent, replies, say, strict_saver, thread


class Driver:
    """Real tools that record their calls. Only the middleware's model is scripted."""

    def __init__(self):
        self.calls, self.tools, self.entries = [], [], []

    def add(self, name, body=lambda order_id: "ok", **options):
        """A tool that takes `order_id`, or, if `body` has hints, whatever that takes."""

        def plain(order_id: int):
            return body(order_id)

        function = body if body.__annotations__ else plain
        made = tool(name, description=name)(function)

        def recording(**arguments):
            self.calls.append((name, *arguments.values()))
            return function(**arguments)

        self.tools.append(made.model_copy(update={"func": recording}))
        self.entries.append(goapify_tool(self.tools[-1], **options))

    def made(self, name):
        return [it[1:] for it in self.calls if it[0] == name]

    def run(self, goal, state, tries, usd=None):
        """`tries` are names of tools, whose arguments come from `state`, or `(name, arguments)`."""
        caps = [] if usd is None else [ConstraintSpec("cost_usd", max=usd)]
        self.result = self.start(goal, state, tries, caps)
        return self

    def resume(self, answer):
        self.result = self.app.invoke(Command(resume=answer), thread())
        return self

    @property
    def question(self):
        return next((it.value for it in self.result.get("__interrupt__", ())), None)


class Planned(Driver):
    def start(self, goal, state, tries, caps):
        self.app = GoapGraph(self.entries).compile(checkpointer=strict_saver())
        return self.app.invoke(
            {"goal": GoalSpec(goal, constraints=caps), "world_state": state}, thread()
        )

    @property
    def told(self):
        errors = [it.error or "" for it in self.result.get("execution_history", ())]
        return " ".join([self.result.get("reason") or "", *errors])

    @property
    def world(self):
        return self.result["world_state"]

    @property
    def spent(self):
        return self.result["spent"]


class Guarded(Driver):
    def start(self, goal, state, tries, caps):
        takes = {it.name: it.args for it in self.tools}

        def call(name):
            return name, {key: state[key] for key in takes[name] if key in state}

        turns = [[call(it) if isinstance(it, str) else it] for it in tries]
        self.guard = GoapMiddleware(self.entries, world_state=state, constraints=caps)
        self.app = create_agent(
            Parent(turns=turns), self.tools, middleware=[self.guard], checkpointer=strict_saver()
        )
        return self.app.invoke(say(), thread())

    @property
    def told(self):
        return " ".join(it.text for it in replies(self.result) if it.status == "error")

    @property
    def world(self):
        return self.guard.world_state(self.app.get_state(thread()).values)

    @property
    def spent(self):
        return self.guard.spent(self.app.get_state(thread()).values)
