"""One brief and one set of tools, run four ways. Each function returns the report."""

import json
from typing import TypedDict

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import START, StateGraph

from examples import models
from examples.domains import research, search
from langgoap import GoalSpec, create_goap_agent


def react(question: str) -> str:
    """The model picks each step, and carries each result to the next tool."""
    prompt = "Research the question with your tools. Have write_report write the answer. Return it."
    agent = create_agent(models.chat_model(react_script), research.TOOLS, system_prompt=prompt)
    return agent.invoke({"messages": [question]}, {"recursion_limit": 30})["messages"][-1].text


def react_script(messages: list[BaseMessage]) -> AIMessage:
    """Stands in for the model in the ReAct loop, and takes the shortest path."""
    question = next(it.text for it in messages if it.type == "human")
    match [it.text for it in messages if it.type == "tool"]:
        case []:
            return models.call("plan_queries", question=question)
        case [queries]:
            return models.call("search_web", queries=json.loads(queries))
        case [_, sources]:
            return models.call("write_report", question=question, sources=json.loads(sources))
        case results:
            return AIMessage(results[-1])


class State(TypedDict, total=False):
    question: str
    queries: list[str]
    sources: list[str]
    report: str


def hand_wired(question: str) -> str:
    """You pick each step, ahead of time. A way around a failure is one more edge to write."""
    builder = StateGraph(State).add_sequence(
        [
            ("plan", lambda state: {"queries": research.plan_queries.invoke(state)}),
            ("search", lambda state: {"sources": research.search_web.invoke(state)}),
            ("write", lambda state: {"report": research.write_report.invoke(state)}),
        ]
    )
    return builder.add_edge(START, "plan").compile().invoke({"question": question})["report"]


def planned(question: str) -> str:
    """The planner picks the steps, from what each tool takes and gives."""
    agent = create_goap_agent(
        research.TOOLS,
        GoalSpec(outputs=["report"]),
        result_keys={
            "plan_queries": "queries",
            "search_web": "sources",
            "search_archive": "sources",
            "write_report": "report",
        },
        costs={"search_archive": 3},  # it is free, but its sources are worse
    )
    result = agent.invoke({"world_state": {"question": question}})
    if result["status"] != "goal_achieved":
        raise RuntimeError(result["reason"])
    return result["world_state"]["report"]


def planned_with_key_revoked(question: str) -> str:
    """The same agent, but the search key stops working after its first search."""
    search.web.reset(revoke_after=1)
    return planned(question)


WAYS = {
    "ReAct agent": react,
    "Hand-wired StateGraph": hand_wired,
    "LangGOAP": planned,
    "LangGOAP, key revoked": planned_with_key_revoked,
}
