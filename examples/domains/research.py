"""A research desk: plan searches, find sources, and write a report that cites them."""

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool

from examples.domains.search import ARCHIVE, best_match, web
from examples.models import chat_model
from langgoap import goapify_tool

PLAN = "Give three short web searches for this question, one to a line, and nothing else."
NOTE = "In one sentence, give what this page says that bears on the question."
WRITE = "Answer the question in under 120 words, from the sources alone. Cite them like [1]."
REVISE = "Rewrite the report as the editor asks, from the sources alone. Cite them like [1]."


def script(messages: list[BaseMessage]) -> AIMessage:
    """Stands in for the model. A first draft quotes three sources, and a revision all of them."""
    task, text = messages[0].text, messages[1].text
    if task == PLAN:
        return AIMessage("SQLite concurrent writes\nSQLite server setup\nPostgreSQL replication")
    if task == NOTE:
        return AIMessage(text.splitlines()[-1])
    sources = [line.split(" ", 2) for line in text.splitlines() if line.startswith("[")]
    quotes = [f"{quote} {number}" for number, _, quote in sources]
    return AIMessage("\n".join(quotes if task == REVISE else quotes[:3]))


model = chat_model(script)


def ask(task: str, text: str, sources: list[str] | None = None) -> str:
    numbered = [f"[{number}] {source}" for number, source in enumerate(sources or (), 1)]
    return model.invoke([("system", task), ("user", "\n".join([text, *numbered]))]).text


def gather(search, queries: list[str]) -> list[str]:
    pages = {it["url"]: it["content"] for query in queries[:3] for it in search(query)}
    return [f"{url} {' '.join(text.split())[:500]}" for url, text in pages.items()]


@tool
def plan_queries(question: str) -> list[str]:
    """Turn a question into search queries."""
    return [line for line in ask(PLAN, question).splitlines() if line.strip()]


@tool
def search_web(queries: list[str]) -> list[str]:
    """Find current sources on the web."""
    return gather(web.search, queries)


@tool
def search_archive(queries: list[str]) -> list[str]:
    """Find sources in our archive, which is small and older than the web."""
    return gather(lambda query: best_match(query, ARCHIVE), queries)


@tool
def take_notes(question: str, hit: dict) -> str:
    """Say what one search hit adds, with its address."""
    note = ask(NOTE, f"{question}\n{hit['content'][:2000]}")
    return f"{hit['url']} {' '.join(note.split())}"


@tool
def write_report(question: str, sources: list[str]) -> str:
    """Write a short report that answers the question and cites the sources."""
    return ask(WRITE, question, sources)


@tool
def revise_report(report: str, feedback: str, sources: list[str]) -> str:
    """Rewrite a report as an editor asks."""
    return ask(REVISE, f"Report: {' '.join(report.split())}\nEditor: {feedback}", sources)


TOOLS = [plan_queries, search_web, search_archive, write_report]

# The dollars and the quality points are made-up estimates: measure your own.
ACTIONS = [
    goapify_tool(plan_queries, result_key="queries", resources={"cost_usd": 0.01}),
    goapify_tool(search_web, result_key="sources", resources={"cost_usd": 0.03, "quality": 3}),
    goapify_tool(search_archive, result_key="sources", cost=3, resources={"quality": 1}),
    goapify_tool(write_report, result_key="report", resources={"cost_usd": 0.02}),
]
