"""Runs each request, and compares the calls that were made with its label."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableLambda

from benchmarks.requests.catalogs import Call, Suite
from langgoap import create_goap_tool

HEADER = (
    "| Catalog | Run by | Right, of those that can be served | Right, of all | With a call not "
    "asked for | With a made-up id | With a broken rule | Model calls | Tokens in | Tokens out |"
    f"\n{'|---' * 10}|"
)


class Outcome(NamedTuple):
    request: str
    calls: list[Call]
    can_be_served: bool
    right: bool
    unasked: bool
    made_up: bool
    broke_rule: bool
    usage: Counter


class Usage(BaseCallbackHandler):
    def __init__(self) -> None:
        self.total = Counter()

    def on_chat_model_start(self, *args: object, **kwargs: object) -> None:
        self.total["calls"] += 1

    def on_llm_end(self, response: LLMResult, **kwargs: object) -> None:
        used = response.generations[0][0].message.usage_metadata or {}
        self.total.update({key: used.get(key, 0) for key in ("input_tokens", "output_tokens")})


def planner_for(suite: Suite, llm: BaseChatModel) -> Callable[[str], object]:
    return create_goap_tool(suite.actions, llm=llm).invoke


def outcomes(suite: Suite, serve: Callable[[str], object]) -> Iterator[Outcome]:
    for request, label in suite.requests.items():
        suite.calls.clear()
        usage = Usage()
        RunnableLambda(lambda text: serve(text)).invoke(
            request, {"callbacks": [usage], "recursion_limit": 100}
        )
        calls = list(suite.calls)
        made, wanted = (Counter(map(folded, it)) for it in (calls, label))
        broke_rule = breaks_a_rule(suite, calls)
        yield Outcome(
            request,
            calls,
            can_be_served=bool(label),
            right=made == wanted and not broke_rule,
            unasked=bool(made - wanted),
            made_up=any(not_in(request, suite, call) for call in calls),
            broke_rule=broke_rule,
            usage=usage.total,
        )


def folded(call: Call) -> Call:
    return tuple(it.casefold() if isinstance(it, str) else it for it in call)


def breaks_a_rule(suite: Suite, calls: list[Call]) -> bool:
    """Whether a call came without one that must precede it, for the same subject."""
    takes = {tool.name: next(iter(tool.args)) for tool in suite.tools}
    return any(
        not any(
            earlier in suite.first[name] and (takes[earlier] != takes[name] or about == subject)
            for earlier, about, *_ in calls[:place]
        )
        for place, (name, subject, *_) in enumerate(calls)
        if name in suite.first
    )


def not_in(request: str, suite: Suite, call: Call) -> bool:
    """Whether a call has an id or an e-mail address that the request does not."""
    name, *values = call
    [keys] = [tool.args for tool in suite.tools if tool.name == name]
    words = re.findall(r"\w(?:[\w@.-]*\w)?", request.casefold())
    return any(
        str(value).casefold() not in words
        for key, value in zip(keys, values, strict=False)
        if key.endswith(("_id", "email"))
    )


def row(catalog: str, runner: str, found: list[Outcome]) -> str:
    def share(count: int, among: list[Outcome]) -> str:
        return f"{count} of {len(among)} ({count / len(among):.0%})"

    servable = [it for it in found if it.can_be_served]
    used = sum((it.usage for it in found), Counter())
    cells = [
        share(sum(it.right for it in servable), servable),
        share(sum(it.right for it in found), found),
        share(sum(it.unasked for it in found), found),
        sum(it.made_up for it in found),
        sum(it.broke_rule for it in found),
        *(f"{used[key]:,}" for key in ("calls", "input_tokens", "output_tokens")),
    ]
    return f"| {catalog} | {runner} | {' | '.join(map(str, cells))} |"
