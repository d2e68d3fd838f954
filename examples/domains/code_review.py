"""A reviewer of Python source. It parses the code that it is sent, and never runs it."""

import ast

from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from examples.models import PRICES, chat_model
from langgoap import ConstraintSpec, goapify_tool
from langgoap_tools.served import serve

model = chat_model(lambda messages: AIMessage(f"(scripted) Please fix: {messages[-1].text}"))


@tool
def check_syntax(source: str) -> dict:
    """Check that the source is valid Python."""
    try:
        ast.parse(source)
    except SyntaxError:
        return {"parses": False}
    return {"parses": True}


@tool
def check_style(source: str) -> list[str]:
    """Find mutable default arguments."""
    return [
        f"line {default.lineno}: a mutable default argument"
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.arguments)
        for default in node.defaults + node.kw_defaults
        if isinstance(default, ast.List | ast.Dict | ast.Set)
    ]


@tool
def check_security(source: str) -> list[str]:
    """Find calls that run text as code."""
    return [
        f"line {node.lineno}: a call to {name}"
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call)
        and (name := ast.unparse(node.func)) in ("eval", "exec", "os.system")
    ]


@tool
def write_review(style: list[str], security: list[str]) -> str:
    """Turn the findings into a comment for the author."""
    if not (findings := security + style):
        return "No findings."
    task = "Write a kind, two-sentence code review comment from these findings."
    return model.invoke([("system", task), ("user", "; ".join(findings))]).text


ACTIONS = [
    goapify_tool(check_syntax, effects={"parses": True}),
    goapify_tool(check_style, preconditions={"parses": True}, result_key="style"),
    goapify_tool(check_security, preconditions={"parses": True}, result_key="security"),
    goapify_tool(write_review, result_key="review", resources={"cost_usd": 0.01}),
]


def make_agent():
    cap = ConstraintSpec("cost_usd", max=0.05)
    return serve(ACTIONS, constraints=[cap], graph_kwargs={"cost_per_1k_tokens": PRICES})
