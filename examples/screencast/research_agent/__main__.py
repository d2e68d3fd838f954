"""Runs the four ways, and prints what each one used."""

import sys
import time
from textwrap import indent

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda

from examples import models
from examples.domains import search
from examples.screencast.research_agent.ways import WAYS
from langgoap import DEFAULT_COST_PER_1K_TOKENS, CostAccumulator

ROW = "{:<23}{:>12}{:>8}{:>12}{:>14}{:>9}"
SCRIPTED = """\
SCRIPTED: no model ran, and these are not a model's figures. The calls are the script's, the
tokens are estimated from the length of the text, and the seconds hold no model's latency."""


class Narrator(BaseCallbackHandler):
    def on_tool_start(self, serialized, *args, **kwargs) -> None:
        print(f"  {serialized['name']}")

    def on_tool_error(self, error, **kwargs) -> None:
        print(f"    failed: {error}")


def measure(name: str, way) -> tuple[str, bool]:
    """Run one way under the same meter as the others. Gives its row, and whether it finished."""
    print(f"\n{name}")
    search.web.reset()
    meter, began = CostAccumulator(), time.perf_counter()
    try:
        report = RunnableLambda(way).invoke(search.QUESTION, {"callbacks": [meter, Narrator()]})
    except Exception as error:  # noqa: BLE001 - what a failed way spent belongs in the table too
        print(f"  stopped: {error}")
        report = None
    seconds = f"{time.perf_counter() - began:.2f}"
    if report:
        print(indent(report, "  | "))
    cost = "-" if meter.unpriced else f"${meter.total_cost_usd:.5f}"
    used = (meter.llm_call_count, meter.total_tokens, cost, search.web.searches, seconds)
    return ROW.format(name, *used) + ("" if report else "  no report"), bool(report)


def main() -> bool:
    print(f"Brief: {search.QUESTION}", models.ABOUT, search.ABOUT, sep="\n")
    len(DEFAULT_COST_PER_1K_TOKENS)  # loads the price list, so that the first way isn't timed on it
    rows, finished = zip(*(measure(name, way) for name, way in WAYS.items()), strict=True)
    calls = "Model calls" if models.LIVE else "Script calls"
    print("", ROW.format("", calls, "Tokens", "Model cost", "Web searches", "Seconds"), sep="\n")
    print(*rows, "", sep="\n")
    print(f"One run each of {models.NAME}, at list prices." if models.LIVE else SCRIPTED)
    return all(finished)


if __name__ == "__main__" and not main():
    sys.exit(1)
