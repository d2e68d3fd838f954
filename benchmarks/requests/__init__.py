"""Requests in words: with a large catalog, and with a real model beside `create_agent`."""

from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.requests import accuracy, large
from benchmarks.requests.agent import agent_for
from benchmarks.requests.catalogs import SUITES
from benchmarks.requests.heldout import HELD_OUT
from benchmarks.requests.model import LOCAL_NAME, real_model


def main(tasks: Path | None) -> None:
    if tasks and (tasks / "nestful").is_dir():
        large.report(tasks / "nestful")
    with real_model() as llm:
        is_local = getattr(llm, "model_name", None) == LOCAL_NAME
        runners = {
            "LangGOAP": accuracy.planner_for,
            "create_agent": partial(agent_for, smollm=is_local),
        }
        # A run is long, so the rows that matter most come first.
        for runner, suite in (*product(runners, [HELD_OUT]), *product(runners, SUITES)):
            found = list(accuracy.outcomes(suite, runners[runner](suite, llm)))
            wrong = [f"- {it.request!r} led to {it.calls}" for it in found if not it.right]
            row = accuracy.row(suite.name, runner, found)
            print("", accuracy.HEADER, row, "", *wrong, sep="\n", flush=True)
