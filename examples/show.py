"""Prints a run or a conversation in a few lines."""

from textwrap import shorten


def show(result: dict) -> None:
    """Each step of a run, and how the run ended."""
    for step in result["execution_history"]:
        mark, error = ("ok", "") if step.success else ("FAILED", f": {step.error}")
        print(f"{mark:<7}{step.action_name}{error}")
    if "__interrupt__" in result:
        print("=> paused")
    else:
        print(f"=> {result['status']}" + (f": {result['reason']}" if result["reason"] else ""))


def show_chat(result: dict) -> None:
    """An agent's messages, one to a line."""
    for message in result["messages"]:
        calls = [f"{it['name']}({it['args']})" for it in getattr(message, "tool_calls", ())]
        print(f"{message.type:>5}: {shorten(', '.join(calls) or message.text, 200)}")
