"""Checkout is down. Try the gentlest fix first, and trust only the health check.

The systems are simulated, and the on-call engineer's answer is scripted.
"""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgoap import FIRE_ONCE, GoalSpec, GoapGraph, goapify_tool

production = {"database": "failing primary"}


def health() -> dict:
    return {"healthy": production["database"] == "replica"}


def save_logs(service: str) -> str:
    return "timeouts since 09:14"


def restart(service: str) -> dict:
    return health()


def roll_back(service: str) -> dict:
    raise RuntimeError("the previous image was deleted")


def fail_over_database(service: str) -> dict:
    """Promote the replica. The last seconds of writes may be lost."""
    production["database"] = "replica"
    return health()


def post_all_clear(service: str, logs: str) -> str:
    return f"{service} has recovered ({logs})"


# A fix wipes the evidence, so each needs the logs saved. Its cost is the harm that it may do.
fix = {"preconditions": {"logs_saved": True}, "effects": {"healthy": True}}
actions = [
    goapify_tool(save_logs, effects={"logs_saved": True}, result_key="logs"),
    goapify_tool(restart, cost=2, **fix),
    goapify_tool(roll_back, cost=5, **fix),
    goapify_tool(fail_over_database, cost=20, require_human_approval=True, qos=FIRE_ONCE, **fix),
    goapify_tool(post_all_clear, preconditions={"healthy": True}, result_key="notice"),
]


class Timeline:
    def on_plan_complete(self, plan, duration_ms):
        print(f"Plan: {' -> '.join(plan.action_names)}")

    def on_action_complete(self, result):
        print(f"  {result.action_name}: {result.error or 'done'}")

    def on_plan_start(self, goal, state, strategy_name):
        print(f"Healthy: {state['healthy']}")


def respond(approve: bool) -> dict:
    graph = GoapGraph(actions, goal=GoalSpec(outputs=["notice"]), tracer=Timeline())
    agent, thread = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "incident"}}
    result = agent.invoke({"world_state": {"service": "checkout", **health()}}, thread)
    for pause in result.get("__interrupt__", ()):
        print(f"May I {pause.value['action']}? On call says {'yes' if approve else 'no'}.")
        result = agent.invoke(Command(resume=approve), thread)
    print(f"{result['status']}: {result['reason'] or result['world_state']['notice']}\n")
    return result


if __name__ == "__main__":
    denied = respond(approve=False)
    approved = respond(approve=True)
