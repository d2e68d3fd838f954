"""Errors that are returned, and checks that fail closed, in planned runs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from langchain.agents import create_agent
from langchain_core.tools import ToolException, tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

from langgoap import ActionSpec, DefinitionError, GoapGraph, GoapMiddleware, goapify_tool
from langgoap.model.errors import UnreadableResult
from langgoap.tools import adapter_of, as_action
from tests.plugins.shop import Parent, say
from tests.runtime.kit import goal, outcomes
from tests.tools.test_adapter import SHOP, Verdict, giving, updates

CLEAN = {"is_fraud": False}


@pytest.mark.parametrize(
    "result",
    [
        "Error: user not found",
        {"error": "user not found"},
        '{"ok": false, "why": "user not found"}',
        LookupError("user not found"),
    ],
)
def test_g1_a_returned_error_is_a_failure_and_the_fallback_runs(run, calls, result):
    actions = [goapify_tool(giving(result), effects={"done": True}), calls.step("other", cost=2)]
    ended = run(GoapGraph(actions), goal())
    assert outcomes(ended) == [("check", False), ("other", True)]
    assert "user not found" in ended["execution_history"][0].error


def test_an_error_beside_an_artifact_is_a_failure():
    with pytest.raises(ToolException, match="no rows"):
        updates(giving(("Error: no rows", []), response_format="content_and_artifact"))


def test_fails_if_replaces_the_default_test_and_comes_before_parse():
    options = {"fails_if": lambda raw: raw.startswith("E"), "parse": json.loads, "result_key": "it"}
    assert updates(giving('{"error": 0.03}'), **options) == {"it": {"error": 0.03}}
    with pytest.raises(ToolException, match="E42"):
        updates(giving("E42"), **options)


def test_the_parsed_result_is_read_stored_and_linked():
    options = {"parse": Verdict.model_validate_json, "effects": CLEAN, "result_key": "verdict"}
    found = updates(giving('{"is_fraud": true}'), **options)
    assert found == {"is_fraud": True, "verdict": Verdict(is_fraud=True)}
    assert goapify_tool(giving(""), **options).returns is Verdict
    assert updates(giving("0.9"), parse=float, facts=lambda it: {"odds": it}) == {"odds": 0.9}


@pytest.mark.parametrize(
    "result",
    [
        *(True, np.True_, "true", '{"is_fraud": true}', b'{"is_fraud": true}'),
        *({"isFraud": True}, {"data": {"is_fraud": True}}, '{"data": {"isFraud": true}}'),
    ],
)
def test_g2_no_shape_of_a_warning_lets_the_refund_through(run, calls, result):
    actions = [goapify_tool(giving(result), effects=CLEAN), calls.step("refund", CLEAN)]
    assert run(GoapGraph(actions), goal())["status"] != "goal_achieved"
    assert calls == []


@pytest.mark.parametrize(
    "result",
    [CLEAN, "Error: down", {"error": "down"}, True, '{"is_fraud": true}', {"isFraud": True}],
)
def test_g1_g2_the_middleware_reads_a_result_in_the_same_way(run, calls, result):
    @tool
    def refund():
        """Refund."""
        calls.append("refund")

    check = giving(result)
    actions = [goapify_tool(check, effects=CLEAN), goapify_tool(refund, preconditions=CLEAN)]
    model = Parent(turns=[[("check", {})], [("refund", {})]])
    run(create_agent(model, [check, refund], middleware=[GoapMiddleware(actions)]), say())
    assert calls == (["refund"] if result is CLEAN else [])


@pytest.mark.parametrize("result", [True, False, {"isFraud": True}])
def test_an_unreadable_result_names_the_remedy(result):
    with pytest.raises(UnreadableResult, match=r"is_fraud.*facts="):
        updates(giving(result), effects=CLEAN, read_only=True)


def test_a_bool_is_the_value_of_each_effect_that_is_declared_true():
    effects = {"logged_in": True, "role": "user"}
    assert updates(giving(False), effects=effects) == {"logged_in": False}
    assert updates(giving(False), effects=effects, result_key="new") == {"new": False}
    assert updates(giving(True), effects=CLEAN, facts=lambda it: {"is_fraud": it})["is_fraud"]


def test_json_text_gives_outputs_and_is_stored_as_it_came():
    text = '{"url": "u", "approved": true}'
    assert updates(giving(text), outputs=["url"], result_key="raw") == {"url": "u", "raw": text}


@pytest.mark.parametrize("option", ["parse", "facts", "fails_if"])
def test_an_exception_in_a_reader_is_unreadable_unless_the_tool_only_reads(option):
    options = {option: lambda result: result["missing"]}
    with pytest.raises(UnreadableResult, match=rf"{option} function raised KeyError.*read_only"):
        updates(giving({}), **options)
    with pytest.raises(KeyError):
        updates(giving({}), read_only=True, **options)
    with pytest.raises(DefinitionError, match=f"{option} must be callable"):
        goapify_tool(giving({}), **{option: "status"})


def test_callable_effects_are_checked_against_the_state_of_the_call():
    options = {"effects": lambda state: {"gold": state["gold"] + 1}, "effect_keys": ["gold"]}
    assert updates(giving({"bag": {"gold": 2}}), {"gold": 1}, **options) == {}
    with pytest.raises(UnreadableResult):
        updates(giving({"bag": {"gold": 1}}), {"gold": 1}, **options)


def test_a_copy_of_the_action_is_read_against_its_own_effects():
    action = goapify_tool(giving('{"is_fraud": true}'))
    assert action.execute({}).for_action(replace(action, effects=CLEAN)) == {"is_fraud": True}


def test_another_tools_result_can_be_read_as_this_ones():
    charge = goapify_tool(giving(None), parse=json.loads, result_key="receipt")
    found = as_action(lambda: '{"id": 7}').execute({})
    assert adapter_of(charge).read_result(found) == {"receipt": {"id": 7}}
    ready = ActionSpec("ready")
    assert as_action(ready) is ready


async def test_g3_g11_results_of_a_real_mcp_server(calls):
    async with MultiServerMCPClient({"shop": SHOP}).session("shop") as session:
        tools = {it.name: it for it in await load_mcp_tools(session)}

        async def call(name, state, **options):
            return await goapify_tool(tools[name], result_key="it", **options).aexecute(state)

        for name in (it for it in tools if it.startswith("check")):
            for order_id, made in ((13, []), (1, ["refund"])):
                calls.clear()
                check = goapify_tool(tools[name], effects=CLEAN, read_only=True)
                graph = GoapGraph([check, calls.step("refund", CLEAN)])
                await graph.ainvoke(goal(), {"order_id": order_id})
                assert calls == made, name
        with pytest.raises(UnreadableResult):
            await call("is_fraud", {"order_id": 13}, effects=CLEAN)
        with pytest.raises(ToolException, match="index is down"):
            await call("search", {})
        for name in ("check_as_text", "check_untyped"):
            assert (await call(name, {"order_id": 1}, parse=json.loads))["it"] == CLEAN

        found = [(await call("rows", {"count": count}))["it"] for count in range(3)]
        assert found == [[], {"id": 0}, [{"id": 0}, {"id": 1}]]
        for count in range(3):
            assert len((await call("typed_rows", {"count": count}))["it"]) == count
        assert (await call("numbers", {}))["it"] == [1, 2.5]

        given = dict.fromkeys(["config", "callbacks", "run_manager"], "staging")
        assert (await call("deploy", given))["it"] == "staging staging staging"
        with pytest.raises(DefinitionError, match="'runtime'"):
            goapify_tool(tools["launch"])
