"""The chat model is scripted; the callbacks and the prices are real."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.language_models.fake_chat_models import FakeListChatModelError
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult, Generation, LLMResult
from langchain_core.runnables import RunnableLambda

from langgoap import DEFAULT_COST_PER_1K_TOKENS, CostAccumulator, DefinitionError
from langgoap.runtime.costs import metering

OWN = {"own": {"input": 0.05, "output": 0.5}}  # $0.10 a call


class Model(BaseChatModel):
    """Reports 1,000 tokens in and 100 out."""

    answers_as: str | None = "own"
    model: str | None = None
    details: dict | None = None
    tier: str | None = None
    choices: int = 1
    down: bool = False

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        if self.down:
            raise ConnectionError("down")
        usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
        reply = AIMessage(
            "ok",
            usage_metadata=usage | {"input_token_details": self.details or {}},
            response_metadata={"model_name": self.answers_as, "service_tier": self.tier},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)] * self.choices)


def totals(costs):
    return costs.llm_call_count, costs.total_tokens, costs.total_cost_usd


def price(model, rates=None):
    with metering(CostAccumulator(cost_per_1k_tokens=rates)) as costs:
        model.invoke("hi")
    assert not costs.unpriced
    return costs.total_cost_usd


def test_totals_are_exact_and_mirrored(run):
    state = {}
    costs = CostAccumulator(state, cost_per_1k_tokens=OWN)
    for _ in range(3):
        run(Model(), "hi", {"callbacks": [costs]})
    assert totals(costs) == (3, 3300, 0.3)
    assert state == {"llm_call_count": 3, "total_tokens": 3300, "total_cost_usd": 0.3}


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("gpt-4o-mini-2024-07-18", "gpt-4o-mini"),
        ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
    ],
)
def test_a_dated_name_has_its_models_list_price(name, listed):
    rate = DEFAULT_COST_PER_1K_TOKENS[listed]
    assert price(Model(answers_as=name)) == pytest.approx(rate["input"] + rate["output"] / 10)


def test_cached_tokens_have_their_own_prices():
    kinds = ["cache_read", "none", "cache_creation", "ephemeral_1h_input_tokens"]
    prices = [price(Model(answers_as="claude-sonnet-4-5", details={it: 500})) for it in kinds]
    assert prices == sorted(set(prices))


def test_a_service_tier_and_audio_have_their_own_prices():
    usual = price(Model(answers_as="gpt-5"))
    cached = Model(answers_as="gpt-5", tier="priority", details={"priority_cache_read": 100})
    assert usual < price(cached) < price(Model(answers_as="gpt-5", tier="priority"))
    heard = Model(answers_as="gemini-2.0-flash", details={"audio": 500, "cache_read": 10})
    assert price(heard) > price(Model(answers_as="gemini-2.0-flash"))


def test_own_prices_come_first_and_fit_only_their_model():
    rates = {"gpt-4o": OWN["own"]}
    assert price(Model(answers_as="gpt-4o-2024-08-06"), rates) == 0.1
    assert price(Model(answers_as=None, model="gpt-4o"), rates) == 0.1
    assert price(Model(answers_as="gpt-4o-mini"), rates) == price(Model(answers_as="gpt-4o-mini"))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Model(answers_as="home-made"), "home-made"),
        (Model(answers_as=None), "an unnamed model"),
        (FakeListChatModel(responses=["no usage"]), "an unnamed model"),
        (Model(answers_as="gpt-4o", details={"cache_read": 5000}), "gpt-4o"),  # more than it read
    ],
)
def test_a_call_with_no_price_is_not_free(model, name):
    with metering(CostAccumulator()) as costs:
        model.invoke("hi")
    assert (costs.unpriced, costs.llm_call_count) == ({name}, 1)


def test_a_failed_call_counts_and_costs_nothing(run):
    with metering(CostAccumulator()) as costs, pytest.raises(ConnectionError):
        run(Model(down=True), "hi")
    assert (totals(costs), costs.unpriced) == ((1, 0, 0), set())


def test_a_stream_that_breaks_off_is_not_free():
    with metering(CostAccumulator()) as costs, pytest.raises(FakeListChatModelError):
        list(FakeListChatModel(responses=["abcdef"], error_on_chunk_number=3).stream("hi"))
    assert costs.llm_call_count == 1
    assert costs.unpriced


def test_neither_several_choices_nor_a_cached_answer_is_charged_again():
    model = Model(choices=3, cache=InMemoryCache())
    assert [price(model, OWN), price(model, OWN)] == [0.1, 0]


def test_a_completion_model_is_priced_from_its_token_usage():
    costs = CostAccumulator(cost_per_1k_tokens=OWN)
    output = {"model_name": "own", "token_usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    costs.on_llm_end(LLMResult(generations=[[Generation(text="ok")]], llm_output=output))
    assert totals(costs) == (1, 1100, 0.1)


def test_nested_meters_each_count_a_call_once_by_whatever_routes(run):
    outer, inner = CostAccumulator(cost_per_1k_tokens=OWN), CostAccumulator(cost_per_1k_tokens=OWN)

    def nested(text):
        with metering(inner), metering(outer):
            return Model(callbacks=[inner]).invoke(text)

    with metering(outer):
        run(RunnableLambda(nested), "hi", {"callbacks": [outer]})
        run(Model(), "hi")
    run(Model(), "not metered")
    assert (totals(outer), totals(inner)) == ((2, 2200, 0.2), (1, 1100, 0.1))


async def test_concurrent_meters_share_nothing():
    async def spend(calls):
        with metering(CostAccumulator(cost_per_1k_tokens=OWN)) as costs:
            await Model().abatch(["hi"] * calls)
        return costs.llm_call_count

    assert await asyncio.gather(*map(spend, range(5))) == [0, 1, 2, 3, 4]


def test_threads_lose_no_call():
    costs = CostAccumulator(cost_per_1k_tokens=OWN)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Model(callbacks=[costs]).invoke, ["hi"] * 200))
    assert totals(costs) == (200, 220_000, 20.0)


@pytest.mark.parametrize("rate", [0.1, {"input": 1}, {"input": 1, "output": -1}])
def test_a_bad_price_is_refused(rate):
    with pytest.raises(DefinitionError, match="own"):
        CostAccumulator(cost_per_1k_tokens={"own": rate})


def test_the_price_list_loads_when_it_is_needed_and_off_the_event_loop():
    code = """
import asyncio, sys, threading
from tests.runtime.test_costs import CostAccumulator, Model, metering

assert "genai_prices" not in sys.modules
threads = set()
sys.addaudithook(
    lambda event, args: event == "import"
    and args[0].startswith("genai_prices")
    and threads.add(threading.current_thread())
)
with metering(CostAccumulator()) as costs:
    asyncio.run(Model(answers_as="gpt-4o").ainvoke("hi"))
assert costs.total_cost_usd > 0
assert threads and threading.main_thread() not in threads
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
