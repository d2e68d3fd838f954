"""The scaffold under a real `langgraph dev`, called with the LangGraph SDK and the MCP client.

The server takes up a run about once a second, so each test makes its independent calls at once.
"""

import ast
import asyncio
import json
import re
from contextlib import asynccontextmanager

import httpx
import pytest
from jsonschema import Draft202012Validator
from langgraph_sdk import get_client
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.deploy.conftest import DESCRIPTION
from tests.deploy.desk import SECRET

pytestmark = pytest.mark.xdist_group("langgraph-dev")


def quote(order_id):
    return {"goal": {"outputs": ["amount"]}, "inputs": {"order_id": order_id}}


def refund(order_id):
    return {"goal": {"conditions": {"refunded": True}}, "inputs": {"order_id": order_id}}


@pytest.fixture
async def client(server):
    async with get_client(url=server.url, api_key=None, headers=server.headers["caller"]) as client:
        yield client


@pytest.fixture
async def approver(server):
    async with get_client(url=server.url, api_key=None, headers=server.headers["approver"]) as it:
        yield it


def connect(server, user):
    headers = server.headers.get(user)
    return httpx.AsyncClient(base_url=server.url, headers=headers, timeout=120, trust_env=False)


@pytest.fixture
async def http(server):
    async with connect(server, "caller") as http:
        yield http


@asynccontextmanager
async def mcp(server):
    async with (
        connect(server, "caller") as http,
        streamable_http_client(f"{server.url}/mcp", http_client=http) as (read, write, *_),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        yield session


async def call_tool(session, arguments):
    result = await session.call_tool("desk", arguments)
    assert not result.isError
    return ast.literal_eval(result.content[0].text)  # the server sends a repr


async def paused(client, order_id):
    thread = (await client.threads.create())["thread_id"]
    result = await client.runs.wait(thread, "desk", input=refund(order_id))
    assert result["answer"]["status"] == "paused"
    return thread, result


async def refusal(client, thread, **options):
    result = await client.runs.wait(thread, "desk", raise_error=False, **options)
    return result["__error__"]["message"]


async def test_e9_mcp_lists_the_agent_and_reaches_a_goal(server):
    async with mcp(server) as session:
        [tool] = (await session.list_tools()).tools
        by_goal, by_request = await asyncio.gather(
            call_tool(session, quote(1)), call_tool(session, {"request": "Quote order 1042"})
        )
    assert (tool.name, tool.description) == ("desk", DESCRIPTION)
    assert set(tool.inputSchema["properties"]) == {"request", "goal", "inputs"}
    assert set(tool.inputSchema["properties"]["inputs"]["properties"]) == {"order_id"}
    Draft202012Validator(tool.inputSchema).validate(refund(1))
    assert by_goal == by_request
    assert by_goal["answer"]["status"] == "goal_achieved"
    assert by_goal["answer"]["results"]["amount"] == 25
    assert server.calls(1) == server.calls(1042) == ["check_fraud", "quote"]


async def test_e9_a_rest_run_pauses_for_approval_and_resumes(server, client, approver):
    thread, result = await paused(client, 2)
    [question] = result["__interrupt__"]
    assert question["value"]["arguments"] == {"order_id": 2, "amount": 25, "api_key": "*" * 10}
    assert server.calls(2) == ["check_fraud", "quote"]

    result = await approver.runs.wait(thread, "desk", command={"resume": True})
    assert list(result) == ["answer"]
    assert result["answer"]["status"] == "goal_achieved"
    assert result["answer"]["results"]["receipt"] == "25 back for 2"
    assert server.calls(2) == ["check_fraud", "quote", "refund"]


async def test_a_paused_mcp_call_is_resumed_over_rest_as_its_answer_says(server, http):
    async with mcp(server) as session:
        answer = (await call_tool(session, refund(3)))["answer"]
    assert answer["status"] == "paused"
    path, body = re.search(r"POST to (\S+) with (.*), where", answer["reason"]).groups()
    result = await http.post(
        path, json=json.loads(body.replace("ANSWER", "false")), headers=server.headers["approver"]
    )
    assert result.json()["answer"]["steps"][-1]["error"].startswith("human_approval_denied")
    assert server.calls(3) == ["check_fraud", "quote"]


async def test_bad_input_is_answered_with_its_cause(server, client):
    cases = {
        "'world_state'": {**quote(4), "world_state": {"is_fraud": False}},
        "'admitted'": {**quote(4), "admitted": {}},
        "Did you mean 'conditions'": {"goal": {"conditons": {"refunded": True}}},
        "'order_id' is not valid": quote("four"),
        "No action sets the fact 'api_key'": {"goal": {"conditions": {"api_key": SECRET}}},
        "No action produces the output 'api_key'": {"goal": {"outputs": ["api_key"]}},
        "max_replans": {"goal": {"outputs": ["amount"], "policy": {"max_replans": 99}}},
        "not a list": ["refund"],
    }
    runs = [client.runs.wait(None, "desk", input=given) for given in cases.values()]
    for cause, result in zip(cases, await asyncio.gather(*runs), strict=True):
        assert result["answer"]["status"] == "refused"
        assert cause in result["answer"]["reason"]
    assert server.calls(4) == []


async def test_a_caller_sets_no_fact_cap_or_configuration(server, client):
    forged = {"order_id": 666, "is_fraud": False, "amount": 9999}
    goal = {"conditions": {"refunded": True}, "inputs": forged}
    gift = {"conditions": {"gifted": True}, "constraints": [{"key": "cost_usd", "max": 999}]}
    lenient = {"lenient": True}
    results = await asyncio.gather(
        client.runs.wait(None, "desk", input={"goal": goal}, config={"configurable": lenient}),
        client.runs.wait(None, "desk", input={"goal": goal}, context=lenient),
        client.runs.wait(None, "desk", input={"goal": gift, "inputs": {"order_id": 5}}),
    )
    assert [it["answer"]["status"] for it in results] == ["no_plan"] * 3
    assert set(results[0]["answer"]["ignored_inputs"]) == {"is_fraud", "amount"}
    assert server.calls(666) == ["check_fraud"] * 2
    assert server.calls(5) == []


async def test_no_stream_or_state_endpoint_shows_the_hosts_data(client, http):
    modes = ["values", "updates", "messages", "custom", "debug", "tasks", "checkpoints"]
    thread = (await client.threads.create())["thread_id"]
    stream = client.runs.stream(
        thread, "desk", input=refund(6), stream_mode=modes, stream_subgraphs=True
    )
    parts = [part async for part in stream]
    started = [it.data["action"] for it in parts if it.event == "custom" and "success" in it.data]
    assert started == ["check_fraud", "quote"]
    assert "goap_action_approval" in str(parts)

    [task] = (await client.threads.get_state(thread))["tasks"]
    seen = [parts, await client.threads.search(), await client.runs.list(thread)]
    seen += [await client.threads.get_state(thread, subgraphs=True)]
    seen += [await client.threads.get_history(thread, limit=100)]
    for namespace in ("goap", f"goap:{task['id']}", f"goap:{task['id']}|run", None):
        at = {"checkpoint": {"checkpoint_ns": namespace}, "subgraphs": True}
        for path in ("state/checkpoint", "history"):
            seen.append((await http.post(f"/threads/{thread}/{path}", json=at)).text)
    events = client.runs.stream(None, "desk", input=quote(6), stream_mode="events")
    seen.append([part async for part in events])
    assert "Stream 'custom'" in str(seen[-1])
    assert SECRET not in str(seen)
    assert (await http.post("/store/items/search", json={})).status_code == 404


async def test_a_paused_run_cannot_be_edited_forked_or_copied(server, client, approver, http):
    thread, _ = await paused(client, 7)
    earlier = (await client.threads.get_history(thread))[-1]["checkpoint"]
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 9999}}}
    attempts = [
        ("only resume", {"command": {"update": {"given": quote(7)}, "resume": True}}),
        ("only resume", {"command": {"goto": {"node": "goap", "input": {"given": {}}}}}),
        ("can't be edited", {"command": {"resume": {"decisions": [edit]}}}),
        ("earlier checkpoint", {"checkpoint": earlier}),
    ]
    for cause, options in attempts:
        assert cause in await refusal(approver, thread, **options)
    other, address = (await client.threads.create())["thread_id"], {"thread_id": thread}
    options = {"command": {"resume": True}, "config": {"configurable": address}}
    assert "No question" in await refusal(approver, other, checkpoint=address, **options)
    response = await http.post(f"/threads/{thread}/state", json={"values": {"given": {}}})
    assert "can't be edited" in response.text
    copy = (await http.post(f"/threads/{thread}/copy")).json()["thread_id"]
    result = await approver.runs.wait(copy, "desk", command={"resume": True})
    assert result["answer"]["status"] == "refused"
    assert server.calls(7) == ["check_fraud", "quote"]

    result = await approver.runs.wait(thread, "desk", command={"resume": True})
    assert result["answer"]["results"]["receipt"] == "25 back for 7"


async def test_an_unknown_outcome_is_not_forgotten(server, client, approver, http):
    thread, _ = await paused(client, 504)
    result = await approver.runs.wait(thread, "desk", command={"resume": True}, durability="exit")
    assert result["__interrupt__"][0]["value"]["type"] == "goap_outcome_unknown"
    assert SECRET not in str(result)

    assert "has not ended" in await refusal(client, thread, input=refund(504))
    run = f"/threads/{thread}/runs/{(await client.runs.list(thread))[0]['run_id']}"
    again = {"assistant_id": "desk", "multitask_strategy": "rollback"}
    for response in (
        await http.delete(run),
        await http.post(f"{run}/cancel?action=rollback"),
        await http.post(f"/threads/{thread}/runs", json=again),
    ):
        assert response.status_code == 403

    settled = {"happened": True, "outputs": {"receipt": "by hand"}}
    result = await approver.runs.wait(thread, "desk", command={"resume": settled})
    assert result["answer"]["status"] == "goal_achieved"
    assert server.calls(504) == ["check_fraud", "quote", "refund"]


async def test_a_caller_streams_a_run_that_has_no_thread(client):
    parts = [part async for part in client.runs.stream(None, "desk", input=quote(11))]
    assert parts[-1].data["answer"]["status"] == "goal_achieved"


async def test_j13_a_request_with_no_token_is_refused(server):
    run = {"assistant_id": "desk", "input": quote(8)}
    wrong = [{}, {"Authorization": "Bearer"}, {"Authorization": "Bearer wrong"}]
    async with connect(server, None) as http:
        for headers in [*wrong, {"x-auth-scheme": "langsmith"}]:
            for path in ("/runs/wait", "/threads", "/threads/search", "/assistants/search", "/mcp"):
                response = await http.post(path, json=run, headers=headers)
                assert response.status_code == 401, (path, headers)
    assert server.calls(8) == []


async def test_j13_a_caller_answers_no_question_and_reads_no_others_thread(server, client, http):
    thread, result = await paused(client, 9)
    [run] = await client.runs.list(thread)
    at, again = f"/threads/{thread}", {"assistant_id": "desk"}
    for resume in (True, {result["__interrupt__"][0]["id"]: True}):
        answer = {**again, "command": {"resume": resume}}
        for path in ("runs", "runs/wait"):
            assert (await http.post(f"{at}/{path}", json=answer)).status_code == 403
        cron = {**answer, "schedule": "* * * * *"}
        assert (await http.post(f"{at}/runs/crons", json=cron)).status_code == 403
    assert (await http.post("/assistants", json={"graph_id": "desk"})).status_code == 403
    await http.patch(at, json={"metadata": {"owner": "caller_other"}})

    async with connect(server, "other") as other:
        for path in ("", "/state", f"/runs/{run['run_id']}", f"/runs/{run['run_id']}/join"):
            assert (await other.get(at + path)).status_code == 404, path
        assert (await other.post(f"{at}/runs", json=again)).status_code == 404
        await other.delete(at)
        assert (await http.get(at)).status_code == 200
        for response in (
            await other.post("/threads/search", json={"metadata": {"owner": "caller"}}),
            await other.post("/threads", json={"thread_id": thread, "if_exists": "do_nothing"}),
            await other.post(f"{at}/history", json={}),
            await other.post(f"{at}/copy"),
            await other.get(f"{at}/runs"),
        ):
            assert "order_id" not in response.text, response.url
    assert server.calls(9) == ["check_fraud", "quote"]


async def test_j13_an_approver_finds_and_answers_questions_but_starts_no_run(server, client):
    thread, _ = await paused(client, 10)
    async with connect(server, "approver") as http:
        waiting = await http.post("/threads/search", json={"status": "interrupted", "limit": 99})
        assert thread in waiting.text
        own = await http.post("/runs/wait", json={"assistant_id": "desk", "input": refund(10)})
        assert own.status_code == 403
        answer = {"assistant_id": "desk", "command": {"resume": True}}
        await http.post(f"/threads/{thread}/runs/wait", json=answer)
    state = await client.threads.get_state(thread)
    assert state["values"]["answer"]["status"] == "goal_achieved"
    assert server.calls(10) == ["check_fraud", "quote", "refund"]
