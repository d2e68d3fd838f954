"""Each provider's real LangChain client, against a local mock with scripted answers."""

from contextlib import nullcontext

import pytest
from genai_prices import Usage, calc_price
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from openai import OpenAIError
from pydantic import BaseModel, ValidationError

from langgoap import CostAccumulator, GoapGraph, MaxCostPolicy, MaxTokensPolicy
from langgoap.runtime.costs import metering
from tests.plugins.mocks import serving
from tests.runtime.kit import goal

TOKENS = {"input_tokens": 1000, "output_tokens": 500}
CHAT_USAGE = {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}


class Answer(BaseModel):
    total: int


def answering(answer, status=200):
    """A server that gives one JSON answer, or a list of them as server-sent events."""
    return serving(lambda *request: (status, answer), as_events=isinstance(answer, list))


def metered(make, answer, call=lambda llm: llm.invoke("hi"), raises=None, status=200, **options):
    with (
        answering(answer, status) as url,
        metering(CostAccumulator()) as costs,
        pytest.raises(raises) if raises else nullcontext(),
    ):
        call(make(url, **options))
    assert costs.llm_call_count == 1
    return costs


def assert_priced(costs, model, provider=None, context=None, **usage):
    listed = calc_price(Usage(**TOKENS | usage), model, provider_id=provider, price_context=context)
    assert costs.total_cost_usd == pytest.approx(float(listed.total_price))
    assert (costs.total_tokens, costs.unpriced, costs.unmetered) == (1500, set(), set())


def openai(url, model="gpt-4o", **options):
    return ChatOpenAI(model=model, base_url=url, api_key="key", max_retries=0, **options)


def completion(text="ok", finish="stop", **more):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text},
    }
    return {"id": "1", "model": "gpt-4o", "choices": [choice], "usage": CHAT_USAGE} | more


def chunk(text, finish=None, **more):
    choice = {"index": 0, "finish_reason": finish, "delta": {"role": "assistant", "content": text}}
    return {
        "id": "1",
        "object": "chat.completion.chunk",
        "model": "gpt-4o",
        "choices": [choice],
    } | more


def response(*calls, text="ok"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": "m", "role": "assistant", "content": content}
    output = [*({"id": f"c{n}", "status": "completed"} | it for n, it in enumerate(calls)), message]
    usage = TOKENS | {"total_tokens": 1500}
    return {"id": "resp_1", "model": "gpt-4o", "created_at": 0, "output": output, "usage": usage}


def structured(llm):
    return llm.with_structured_output(Answer).invoke("hi")


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        (completion('{"tot', "length"), {}),
        (completion("", "content_filter"), {}),
        (completion('{"total": "many"}'), {}),
        (response(text='{"tot'), {"use_responses_api": True}),
    ],
)
def test_g20_a_call_that_was_billed_and_then_raised_is_charged(run, answer, options):
    def call(llm):
        run(llm.with_structured_output(Answer), "hi")

    costs = metered(openai, answer, call, (OpenAIError, ValidationError), **options)
    assert_priced(costs, "gpt-4o")


def test_g20_such_calls_stop_at_the_cap(run, calls):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 16_000}  # $0.41
    with answering(completion('{"tot', "length", usage=usage)) as url:
        step = calls.step("extract", does=lambda _: structured(openai(url)), max_retries=5)
        ended = run(GoapGraph([step], termination_policies=[MaxCostPolicy(0.5)]), goal())
    assert (ended["status"], len(calls)) == ("terminated", 2)


@pytest.mark.parametrize("status", [200, 429, 500])
def test_a_refused_call_is_free(status):
    costs = metered(openai, {"error": {"message": "no"}}, raises=Exception, status=status)
    assert (costs.total_cost_usd, costs.unpriced, costs.unmetered) == (0, set(), set())


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ([chunk("o"), chunk("k", "stop")], {"streaming": True}),
        (completion(usage=None), {}),
        (completion(usage=dict.fromkeys(CHAT_USAGE, 0)), {}),
    ],
)
def test_g21_a_call_with_no_usage_is_unmetered(answer, options):
    costs = metered(openai, answer, **options)
    assert costs.unmetered == costs.unpriced == {"gpt-4o"}


def test_g21_a_token_limit_is_not_passed_by_a_stream_with_no_usage(calls):
    with answering([chunk("o"), chunk("k", "stop")]) as url:
        ask = calls.step(
            "ask", gives="asked", does=lambda _: {"text": openai(url).invoke("hi").text}
        )
        graph = GoapGraph(
            [ask, calls.step("more", "asked")], termination_policies=[MaxTokensPolicy(9)]
        )
        parts = graph.compile().stream({"goal": goal()}, stream_mode=["messages", "values"])
        ended = [data for mode, data in parts if mode == "values"][-1]
    assert (ended["status"], calls) == ("failed", ["ask"])
    assert "stream_usage" in ended["reason"]


def test_g21_a_stream_with_usage_is_priced():
    answer = [chunk("ok", "stop"), chunk("", choices=[], usage=CHAT_USAGE)]
    assert_priced(metered(openai, answer, streaming=True, stream_usage=True), "gpt-4o")


@pytest.mark.parametrize(
    "call",
    [
        lambda llm: llm.invoke("hi"),
        lambda llm: list(llm.stream("hi")),
        lambda llm: llm.stream_events("hi", version="v3").output,
        structured,
    ],
)
def test_g21_a_stream_that_breaks_off_is_unmetered(call):
    answer = [chunk('{"tot'), {"error": {"message": "overloaded"}}]
    assert metered(openai, answer, call, OpenAIError, streaming=True).unmetered == {"gpt-4o"}


SEARCH = {"type": "web_search_call", "action": {"type": "search", "query": "owls"}}


@pytest.mark.parametrize("version", ["v0", "responses/v1", "v1"])
def test_g22_openais_searches(version):
    opened = SEARCH | {"action": {"type": "open_page", "url": "https://example.com"}}
    answer = response(SEARCH, SEARCH, opened, {"type": "file_search_call", "queries": ["owls"]})
    costs = metered(openai, answer, use_responses_api=True, output_version=version)
    assert_priced(costs, "gpt-4o", web_searches=2, storage_searches=1)


@pytest.mark.parametrize("version", ["v0", "responses/v1", "v1"])
def test_g22_openais_image_tool_reports_no_usage_so_its_price_is_unknown(version):
    answer = response({"type": "image_generation_call", "id": "ig_1", "result": "aGk="})
    costs = metered(openai, answer, use_responses_api=True, output_version=version)
    assert (costs.unpriced, costs.unmetered, costs.total_tokens) == ({"gpt-4o"}, set(), 1500)


CLAUDE = "claude-sonnet-4-5"
CLAUDE_SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}


def anthropic(url, model=CLAUDE, **options):
    return ChatAnthropic(model=model, base_url=url, api_key="key", max_retries=0, **options)


def message(model=CLAUDE, **usage):
    content = [CLAUDE_SEARCH, {"type": "text", "text": "ok"}]
    whole = {"id": "1", "type": "message", "role": "assistant", "model": model, "content": content}
    return whole | {"stop_reason": "end_turn", "usage": TOKENS | usage}


def test_g22_anthropics_searches_and_cache():
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400}
    costs = metered(anthropic, message(server_tool_use={"web_search_requests": 3}, **usage))
    assert_priced(costs, CLAUDE, web_searches=3, cache_read_tokens=400)


@pytest.mark.filterwarnings("ignore:Received unexpected tool content block")
@pytest.mark.parametrize("version", ["v0", "v1"])
def test_g22_anthropics_searches_in_a_stream(version):
    events = [{"type": "message_start", "message": message() | {"content": []}}]
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    for index, block in enumerate([CLAUDE_SEARCH, found, CLAUDE_SEARCH | {"id": "t"}, found]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": TOKENS})
    events.append({"type": "message_stop"})
    costs = metered(anthropic, events, streaming=True, output_version=version)
    assert_priced(costs, CLAUDE, web_searches=2)


def gemini(url, model):
    return ChatGoogleGenerativeAI(model=model, base_url=url, api_key="key", max_retries=0)


def candidate(model, part, thoughts=0, **more):
    usage = {"promptTokenCount": 1000, "totalTokenCount": 1500, "thoughtsTokenCount": thoughts}
    return {
        "candidates": [
            {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"} | more
        ],
        "usageMetadata": usage | {"candidatesTokenCount": 500 - thoughts},
        "modelVersion": model,
    }


@pytest.mark.parametrize(("model", "billed"), [("gemini-2.5-flash", 1), ("gemini-3.5-flash", 2)])
def test_g22_geminis_searches(model, billed):
    answer = candidate(model, {"text": "ok"}, groundingMetadata={"webSearchQueries": ["a", "b"]})
    assert_priced(metered(gemini, answer, model=model), model, web_searches=billed)


@pytest.mark.parametrize("model", ["gemini-2.5-flash-image", "gemini-3-pro-image-preview"])
def test_g22_geminis_images(model):
    answer = candidate(model, {"inlineData": {"mimeType": "image/png", "data": "aGk="}}, 100)
    assert_priced(metered(gemini, answer, model=model), model, output_image_tokens=400)


def test_bedrock_has_its_own_prices(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    model = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"

    def bedrock(url):
        keys = {"aws_access_key_id": "id", "aws_secret_access_key": "key"}
        return ChatBedrockConverse(model=model, base_url=url, region_name="us-east-1", **keys)

    answer = {
        "output": {"message": {"role": "assistant", "content": [{"text": "ok"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 600, "cacheReadInputTokens": 400, "outputTokens": 500},
        "metrics": {"latencyMs": 1},
    }
    assert_priced(metered(bedrock, answer), model, "aws", cache_read_tokens=400)


@pytest.mark.parametrize(
    ("model", "is_known"),
    [("gpt-4o", True), ("deepseek-r1", True), ("home-made", True), ("gpt-oss:20b-cloud", False)],
)
def test_g22_a_local_ollama_model_is_free(model, is_known):
    answer = {"model": model, "message": {"role": "assistant", "content": "ok"}, "done": True}
    answer |= {"done_reason": "stop", "prompt_eval_count": 1000, "eval_count": 500}
    costs = metered(lambda url: ChatOllama(model=model, base_url=url), answer)
    assert (costs.total_cost_usd, costs.total_tokens, not costs.unpriced) == (0, 1500, is_known)


@pytest.mark.parametrize("fingerprint", ["fp_ollama", "b6123-0a1b2c3d"])
def test_g22_a_local_server_is_free_through_openais_client_too(fingerprint):
    costs = metered(openai, completion(system_fingerprint=fingerprint))
    assert (costs.total_cost_usd, costs.total_tokens, costs.unpriced) == (0, 1500, set())
    assert_priced(metered(openai, completion(system_fingerprint="fp_b705f0c291")), "gpt-4o")
