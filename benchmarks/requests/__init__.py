"""Requests in words: with a large catalog, and with a real model beside `create_agent`."""

from pathlib import Path

from benchmarks.requests import accuracy, large
from benchmarks.requests.agent import agent_for
from benchmarks.requests.catalogs import SUITES
from benchmarks.requests.model import LOCAL_NAME, real_model


def main(tasks: Path | None) -> None:
    if tasks and (tasks / "nestful").is_dir():
        large.report(tasks / "nestful")
    print(f"\n{accuracy.HEADER}")
    wrong = []
    with real_model() as llm:
        is_local = getattr(llm, "model_name", None) == LOCAL_NAME
        for suite in SUITES:
            ours = list(accuracy.outcomes(suite, accuracy.planner_for(suite, llm)))
            print(accuracy.row(suite.name, "LangGOAP", ours), flush=True)
            theirs = list(accuracy.outcomes(suite, agent_for(suite, llm, smollm=is_local)))
            print(accuracy.row(suite.name, "create_agent", theirs), flush=True)
            wrong += [f"- {it.request!r} led to {it.calls}" for it in ours if not it.right]
    print("\nLangGOAP's wrong runs:", *wrong, sep="\n")
