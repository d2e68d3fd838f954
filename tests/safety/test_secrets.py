"""A secret's value is in nothing that is sent out."""

import json
import logging
import random
from dataclasses import asdict, dataclass
from urllib.parse import quote_plus

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import SecretStr

from langgoap import (
    FIRE_ONCE,
    ActionQos,
    ActionSpec,
    GoalSpec,
    GoapGraph,
    LoggingTracer,
    MultiTracer,
    StoreExecutionHistory,
    Subgoal,
    create_goap_tool,
    goapify_tool,
)
from langgoap_tools.testing import ScriptedGoalModel
from tests.runtime.kit import Thread, goal, question

MARK = "Zq7Xw9"
SECRET = f"sk/{MARK} 'x\"+"
MASK = "**********"


@dataclass
class Login:
    user: str
    password: str


PLANTINGS = [
    ("key", SecretStr(SECRET), lambda it: it.get_secret_value()),
    ("api_key", SECRET, str),
    ("githubToken", SECRET, str),
    ("aws_secret_access_key", SECRET, str),
    ("headers", {"Authorization": f"Bearer {SECRET}"}, lambda it: it["Authorization"]),
    ("DB_PASSWORD", SECRET, str),
    ("settings", {"auth": [{"client_secret": SECRET}]}, lambda it: it["auth"][0]["client_secret"]),
    ("login", Login("ann", SECRET), lambda it: it.password),
]
QUOTINGS = [str, repr, json.dumps, quote_plus, lambda text: "x" * 3_995 + text]


class Recorder(list):
    def __getattr__(self, name):
        if not name.startswith("on_"):
            raise AttributeError(name)
        return lambda *args: self.append([repr(it) for it in args if not isinstance(it, dict)])


def leaky_actions(rng, key, value, reveal, source):
    def make(stage, spare):
        quote, how = rng.choice(QUOTINGS), rng.choice(["raises", "returns", "echoes", "works"])

        def execute(state):
            text = quote(reveal(state[key]))
            if how == "raises" and not spare:
                raise OSError(f"GET /?k={text}")
            return {"error": text} if how == "returns" and not spare else {f"note{stage}": text}

        return ActionSpec(
            f"s{stage}{spare}",
            {f"f{stage - 1}": True} if stage else {},
            {f"f{stage}": True},
            1 + spare,
            execute=execute,
            inputs=dict.fromkeys([key, *[f"note{stage - 1}"] * bool(stage)], object),
            outputs=[f"note{stage}"],
            qos=rng.choice([None, FIRE_ONCE, ActionQos(2, backoff_initial_ms=0)]),
            require_human_approval=rng.random() < 0.3,
        )

    fetch = ActionSpec("fetch", outputs=[key], execute=lambda state: {key: value})
    return [make(stage, spare) for stage in range(3) for spare in (0, 1)] + [fetch] * (
        source == "step"
    )


@pytest.mark.parametrize("seed", range(90))
def test_g17_a_planted_secret_is_found_in_nothing_that_is_sent_out(seed, caplog):
    caplog.set_level(logging.INFO, "langgoap")
    rng = random.Random(seed)
    (key, value, reveal), source = rng.choice(PLANTINGS), rng.choice(["host", "step", "subgoal"])
    actions = leaky_actions(rng, key, value, reveal, source)
    own = Subgoal("all", {"f2": True}, inputs={key: value})
    wanted = GoalSpec(subgoals=[own]) if source == "subgoal" else goal("f2")
    world = {key: value} if source == "host" else {}
    history, recorder = StoreExecutionHistory(InMemoryStore()), Recorder()
    tracer = MultiTracer([LoggingTracer(), recorder])
    graph = GoapGraph(actions, goal=wanted, history=history, tracer=tracer).compile(InMemorySaver())
    config, given, sent = {"configurable": {"thread_id": "1"}}, {"world_state": world}, []
    while given:
        sent += graph.stream(given, config, stream_mode="custom")
        asked = [it.value for it in graph.get_state(config).interrupts]
        sent += asked
        is_unknown = asked and asked[0]["type"] == "goap_outcome_unknown"
        given = asked and Command(resume={"happened": True} if is_unknown else rng.random() < 0.8)
    end = graph.get_state(config).values
    sent += [end["reason"], end["subgoals"], *map(asdict, end["execution_history"]), caplog.text]
    sent += [history.records(it.name) for it in actions]
    sent += [it for it in recorder if "GoalSpec" not in str(it) or source != "subgoal"]
    ungated = [it.but(require_human_approval=False) for it in actions]
    sent.append(create_goap_tool(ungated, goal=wanted, world_state=world).invoke({"request": "Go"}))
    assert end["execution_history"]
    assert MARK[:3] not in str(sent)


def test_a_credentials_name_hides_neither_what_was_asked_for_nor_what_the_request_gave():
    def quote(token: str) -> str:
        return f"pw-for-{token}"

    wanted = GoalSpec(outputs=["password"], inputs={"token": "ETH-USD"})
    tool = create_goap_tool(
        [goapify_tool(quote, result_key="password")], llm=ScriptedGoalModel(wanted)
    )
    answer = json.loads(tool.invoke({"request": "A password for the token ETH-USD"}))
    assert answer["results"] == {"password": "pw-for-ETH-USD"}


def test_an_edit_that_hands_back_the_mask_changes_nothing(run, calls):
    got = []
    inputs = {"api_key": str, "url": str, "n": int}
    action = calls.step(
        "a", does=lambda it: got.append(dict(it)), inputs=inputs, require_human_approval=True
    )
    thread, world = Thread(run, [action]), {"api_key": "sk-12345", "url": "/?k=sk-12345", "n": 1}
    shown = question(thread.start(**world))["arguments"]
    assert shown == {"api_key": MASK, "url": f"/?k={MASK}", "n": 1}
    thread.answer({"decisions": [{"type": "edit", "edited_action": {"args": shown | {"n": 2}}}]})
    assert got == [world | {"n": 2}]


def test_g18_a_long_error_is_cut(calls):
    tool = create_goap_tool([calls.step("a", does=[OSError("x" * 2_000_000)])], goal=goal())
    assert len(tool.invoke({"request": "Go"})) < 10_000
