"""With keys set, the examples' real clients talk to local stand-ins for OpenAI and Tavily."""

import json
from types import SimpleNamespace

import pytest

from tests.examples.kit import steps, table
from tests.plugins.mocks import OpenAI, call, serving

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
QUERIES = "first\n\nsecond\nthird\none too many"


def calls(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call_{name}", "type": "function", "function": function}]}


def refund(order_id):
    return {"calls": [call("refund", order_id=order_id, amount=None)]}


@pytest.fixture
def services(monkeypatch):
    """`replies` answer chat calls and `goals` the interpreter. All must be used up."""
    interpreter = OpenAI()
    state = SimpleNamespace(replies=[], goals=interpreter.script, searches=[])

    def respond(path, headers, body):
        request = json.loads(body)
        if headers["Authorization"] != f"Bearer {'tvly' if path == '/search' else 'sk'}-test":
            return 401, {"detail": {"error": "Unauthorized"}}
        if path == "/search":
            state.searches.append(query := request["query"])
            return 200, {"results": [{"url": f"https://example.com/{query}", "content": "A\nB"}]}
        if "response_format" in request:
            return interpreter(path, headers, body)
        if (reply := state.replies.pop(0)) is None:
            return 400, {"error": {"message": "too long"}}
        message = {"role": "assistant"} | ({"content": reply} if isinstance(reply, str) else reply)
        choices = [{"index": 0, "finish_reason": "stop", "message": message}]
        return 200, {"id": "1", "model": request["model"], "choices": choices, "usage": USAGE}

    with serving(respond) as url:
        for service, key in (("OPENAI", "sk-test"), ("TAVILY", "tvly-test")):
            monkeypatch.setenv(f"{service}_API_KEY", key)
            monkeypatch.setenv(f"{service}_BASE_URL", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
    assert state.replies == state.goals == []


def test_screencast(services, script):
    services.replies += [calls("plan_queries", question="?"), QUERIES]
    services.replies += [calls("search_web", queries=["first"])]
    services.replies += [calls("write_report", question="?", sources=["A"]), "Report", "Report"]
    services.replies += [QUERIES, "Report"] * 3
    printed = script("screencast.research_agent").printed

    assert "Model: gpt-4o-mini\nSearch: Tavily" in printed and "script" not in printed.lower()
    # At $0.15 and $0.60 for a million tokens, each call costs $0.00021.
    assert [row[:4] for row in table(printed).values()] == [
        ["6", "6600", "$0.00126", "1"],
        ["2", "2200", "$0.00042", "3"],
        ["2", "2200", "$0.00042", "3"],
        ["2", "2200", "$0.00042", "1"],
    ]
    assert services.searches == ["first", *["first", "second", "third"] * 2, "first"]
    assert "failed: 401 Unauthorized\n  search_archive" in printed


def test_screencast_shows_a_way_that_failed_and_goes_on(services, script, capsys):
    services.replies += [None, *[QUERIES, "Report"] * 3]
    with pytest.raises(SystemExit, match="1"):
        script("screencast.research_agent")
    rows = table(capsys.readouterr().out).values()
    assert [row[-1] == "no report" for row in rows] == [True, False, False, False]


def test_natural_language_goals(services, notebook):
    no_match = {"intent": "No flights here.", "name": "unavailable"}
    services.goals += [refund(1042), refund(1313), {"calls": [no_match]}]
    nb = notebook("natural_language_goals")
    assert nb.goal.inputs == {"order_id": 1042}
    assert nb.result["status"] == "no_plan" and "No flights here." in nb.printed


def test_react_tool_and_middleware(services, notebook):
    services.goals += [refund(1042)]
    services.replies += [calls("refund_desk", request="1042"), "Done"]
    services.replies += [calls("refund", order_id=1043, amount=480), "I can't."]
    assert notebook("react_tool_and_middleware").shop.payouts == [(1042, 59)]


def test_deep_agents_subagent(services, notebook):
    services.goals += [refund(1042)]
    services.replies += [calls("task", subagent_type="refund_desk", description="1042"), "Done"]
    assert notebook("deep_agents_subagent").shop.payouts == [(1042, 50)]


def test_cost_bounded_research_agent(services, notebook):
    services.replies += [QUERIES, "Draft", "Edited", QUERIES]
    result = notebook("cost_bounded_research_agent").result
    assert steps(result)[1] == "search_web!"
    assert (result["world_state"]["report"], result["spent"]["cost_usd"]) == ("Edited", 0.08)


def test_deep_research_agent(services, notebook):
    report = "[1] [2] [3] [4] [5]"
    services.goals += [{"calls": [call("run", question="Which database?")]}]
    services.replies += [calls("task", subagent_type="researcher", description="Which database?")]
    services.replies += [QUERIES, *["A note"] * 5, "No citations", report, "Done"]
    assert notebook("deep_research_agent").wiki == [report]


def test_code_review_agent_mcp_deployment(services, notebook):
    services.replies += ["Please drop the eval."]
    answer = notebook("code_review_agent_mcp_deployment").answers["full review"]
    assert answer["results"]["review"] == "Please drop the eval."
