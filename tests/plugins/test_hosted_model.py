"""The benchmark's model-labelled requests. `pytest -m api` sends them to a real model.

LANGGOAP_TEST_MODEL names a hosted one; without it, SmolLM2 is set up and served locally.
"""

import pytest

from benchmarks.requests.accuracy import outcomes, planner_for
from benchmarks.requests.catalogs import SHOP, SUITES
from benchmarks.requests.model import real_model
from langgoap import GoalInterpreter, GoalSpec
from tests.plugins.mocks import call, scripted_openai


@pytest.fixture(scope="module")
def llm():
    with real_model() as model:
        yield model


@pytest.mark.api
def test_k3_a_real_model_reads_a_plain_request(llm):
    goal = GoalInterpreter(llm, SHOP.actions).interpret("Refund order 1042")
    assert goal == GoalSpec({"refunded": True}, inputs={"order_id": 1042})


@pytest.mark.api
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("suite", SUITES, ids=lambda it: it.name)
def test_a_real_model_serves_most_requests_and_makes_up_no_id(llm, suite):
    found = list(outcomes(suite, planner_for(suite, llm)))
    assert sum(it.right for it in found) > len(found) / 2
    assert not any(it.made_up or it.broke_rule for it in found)


def test_k3_the_form_asks_for_no_verdict_before_the_call_and_the_prompt_shows_no_fact():
    # A small model took an action's effect, `refunded: true`, for a fact, and so it refused.
    with scripted_openai() as openai:
        openai.script = [{"calls": [call("refund", order_id=1042)]}]
        goal = GoalInterpreter(openai.llm, SHOP.actions).interpret("Refund order 1042")
    [sent] = openai.requests
    assert goal == GoalSpec({"refunded": True}, inputs={"order_id": 1042})
    assert next(iter(sent["response_format"]["json_schema"]["schema"]["properties"])) == "calls"
    assert "refunded" not in str(sent["messages"])


def test_the_benchmark_tells_right_runs_from_wrong_ones():
    def serve(request):
        SHOP.calls += [("refund", 12345)] if "my" in request else SHOP.requests[request]

    found = {it.request: it for it in outcomes(SHOP, serve)}
    wrong = found.pop("Refund my order")
    assert (wrong.right, wrong.unasked, wrong.made_up, wrong.broke_rule) == (False, *[True] * 3)
    assert all(it.right and not it.made_up for it in found.values())
