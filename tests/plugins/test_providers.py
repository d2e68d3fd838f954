"""Each provider's real LangChain client, against a local mock that may cut its answer off."""

import json
from contextlib import contextmanager

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

from langgoap import ConstraintSpec, GoalInterpreter, InterpretationError
from tests.plugins.mocks import call, serving
from tests.plugins.shop import Shop, refund_goal

REQUEST = "Refund order 1042 or 10, for under $2"
LIMIT = {"words": "under $2", "at_most": 2, "unit": "dollars"}
WHOLE = {"calls": [call("refund", order_id=1042)], "limits": [LIMIT]}
GOAL = refund_goal(constraints=[ConstraintSpec("cost_usd", max=2)])
TEXT = json.dumps(WHOLE)
TOKENS = {"input_tokens": 1, "output_tokens": 1}


def chat_completions(text, data, is_cut):
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "finish_reason": "length" if is_cut else "stop", "message": message}
    return {"id": "1", "model": "m", "choices": [choice]}


def responses(text, data, is_cut):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "id": "m", "role": "assistant", "content": content}]
    status = "incomplete" if is_cut else "completed"
    return {"id": "resp_1", "model": "m", "created_at": 0, "output": output, "status": status}


def anthropic(text, data, is_cut):
    content = [{"type": "tool_use", "id": "t", "name": "goal", "input": data}]
    reason = "max_tokens" if is_cut else "tool_use"
    head = {"id": "1", "type": "message", "role": "assistant", "model": "m", "usage": TOKENS}
    return head | {"content": content, "stop_reason": reason}


def bedrock(text, data, is_cut):
    content = [{"toolUse": {"toolUseId": "t", "name": "goal", "input": data}}]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "max_tokens" if is_cut else "tool_use",
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
        "metrics": {"latencyMs": 1},
    }


def gemini(text, data, is_cut):
    content = {"role": "model", "parts": [{"text": text}]}
    return {
        "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if is_cut else "STOP"}]
    }


def ollama(text, data, is_cut):
    message = {"role": "assistant", "content": text}
    reason = "length" if is_cut else "stop"
    return {"model": "m", "message": message, "done": True, "done_reason": reason}


def openai_at(url, **options):
    return ChatOpenAI(model="gpt-4o", base_url=url, api_key="-", max_retries=0, **options)


CLIENTS = {
    chat_completions: openai_at,
    responses: lambda url: openai_at(url, use_responses_api=True),
    anthropic: lambda url: ChatAnthropic(model="claude-sonnet-4-5", base_url=url, api_key="-"),
    bedrock: lambda url: ChatBedrockConverse(
        model="amazon.nova-pro-v1:0",
        base_url=url,
        region_name="us-east-1",
        aws_access_key_id="-",
        aws_secret_access_key="-",
    ),
    gemini: lambda url: ChatGoogleGenerativeAI(model="gemini-2.5-flash", base_url=url, api_key="-"),
    ollama: lambda url: ChatOllama(model="m", base_url=url),
}


@contextmanager
def client(provider, *answer, failures=0):
    """The provider's client, and the bodies that it sent."""
    sent = []

    def respond(path, headers, body):
        sent.append(body.decode())
        return (400, {"error": "no"}) if len(sent) <= failures else (200, provider(*answer))

    with serving(respond) as url:
        yield CLIENTS[provider](url), sent


@pytest.mark.parametrize("provider", CLIENTS)
def test_k5_the_form_suits_each_provider_and_only_openai_is_sent_strict(provider):
    with client(provider, TEXT, WHOLE, False) as (llm, sent):
        assert GoalInterpreter(llm, Shop().actions).interpret(REQUEST) == GOAL
    [body] = sent
    assert ('"strict"' in body) == (provider in (chat_completions, responses))
    assert "ideally_at_most" in body


@pytest.mark.parametrize("provider", CLIENTS)
@pytest.mark.parametrize("end", ["10", '"limits": ['])
def test_k2_an_answer_that_was_cut_off_is_an_error(provider, end):
    text = TEXT[: TEXT.index(end) + len(end)]
    repaired = {"calls": [call("refund", order_id=10 if end == "10" else 1042)], "limits": []}
    with (
        client(provider, text, repaired, True) as (llm, sent),
        pytest.raises(InterpretationError, match=r"cut the answer off|length limit"),
    ):
        GoalInterpreter(llm, Shop().actions).interpret(REQUEST)
    assert len(sent) == 1


@pytest.mark.parametrize(
    "wrap",
    [
        lambda llm: llm.with_retry(wait_exponential_jitter=False),
        lambda llm: llm.with_config(tags=["a"]).with_retry(wait_exponential_jitter=False),
        lambda llm: llm.with_fallbacks([llm.with_retry()]),
    ],
)
async def test_k5_a_wrapped_model_keeps_its_retries_and_fallbacks(wrap):
    with client(chat_completions, TEXT, WHOLE, False, failures=1) as (llm, sent):
        assert await GoalInterpreter(wrap(llm), Shop().actions).ainterpret(REQUEST) == GOAL
    assert len(sent) == 2
