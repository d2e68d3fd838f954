"""goapify_tool on every kind of tool, outside any graph."""

import asyncio
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import (
    BaseTool,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
    tool,
)
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.types import Command
from pydantic import BaseModel, Field, ValidationError, v1

from langgoap import (
    DefinitionError,
    GoalSpec,
    GoapError,
    NotPerformed,
    create_goap_agent,
    goapify_tool,
)

SHOP = {
    "transport": "stdio",
    "command": sys.executable,
    "args": [str(Path(__file__).with_name("mcp_server.py"))],
}


class Verdict(BaseModel):
    is_fraud: bool
    approved: bool = True


def giving(result, **options):
    """A tool that returns `result`."""
    return StructuredTool(name="check", args_schema={}, func=lambda: result, **options)


def updates(some_tool, state=None, **options):
    action = goapify_tool(some_tool, **options)
    if action.execute:
        return action.execute(state or {})
    return asyncio.run(action.aexecute(state or {}))


def test_arguments_become_inputs_with_their_schema():
    class Client:
        pass

    @tool
    def refund(
        order_id: Annotated[int, Field(gt=0, description="The order")],
        verdicts: list[Verdict],
        client: Client,
        speed: Literal["slow", "fast"] = "slow",
        *args,
        **kwargs,
    ) -> Verdict:
        """Refund an order."""

    action = goapify_tool(refund, result_key="receipt", metadata={"team": "billing"})
    assert (action.name, action.description) == ("refund", "Refund an order.")
    assert action.inputs == {"order_id": int, "verdicts": list[Verdict], "client": Client}
    assert action.optional_inputs == {"speed": Literal["slow", "fast"]}
    assert (action.outputs, action.returns) == (("receipt",), Verdict)
    assert action.metadata["team"] == "billing"
    schema = json.loads(json.dumps(action.metadata["args_schema"]))
    assert schema["properties"] == {
        "order_id": {"type": "integer", "exclusiveMinimum": 0, "description": "The order"},
        "verdicts": {"type": "array", "items": {"$ref": "#/$defs/Verdict"}},
        "client": {},
        "speed": {"type": "string", "enum": ["slow", "fast"]},
    }
    assert list(schema["$defs"]) == ["Verdict"]


def shout(text: str, mark: str = "!"):
    return text.upper() + mark


async def ashout(text: str, mark: str = "!"):
    return shout(text, mark)


class Shout(BaseTool):
    name: str = "shout"
    description: str = "Shout."
    calls: int = 0

    def _run(self, text: str, config: RunnableConfig, run_manager=None):
        self.calls += 1
        return shout(text)


class AsyncShout(BaseTool):
    name: str = "shout"
    description: str = "Shout."

    def _run(self, text: str):
        raise NotImplementedError("async only")

    async def _arun(self, text: str):
        return shout(text)


class Shouter:
    def shout(self, text: str):
        return shout(text)


class Text(BaseModel):
    text: str


class Aliased(BaseModel):
    text: str = Field(alias="Text")


class Old(v1.BaseModel):
    text: str


TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def made(func=None, coroutine=None, **options):
    return StructuredTool.from_function(func, coroutine, description="Shout.", **options)


@pytest.mark.parametrize(
    ("some_tool", "bodies"),
    [
        (shout, "sync"),
        (ashout, "async"),
        (Shouter().shout, "sync"),
        (made(shout), "sync"),
        (made(None, ashout), "async"),
        (made(shout, ashout), "sync async"),
        (made(shout, args_schema=TEXT), "sync"),
        (made(shout, args_schema=Aliased), "sync"),
        (made(shout, args_schema=Old), "sync"),
        (Shout(), "sync"),
        (AsyncShout(), "async"),
        (
            tool("shout", RunnableLambda(lambda it: shout(**it)).with_types(input_type=Text)),
            "sync async",
        ),
    ],
)
def test_every_kind_of_tool_is_called_by_the_bodies_that_it_has(some_tool, bodies):
    action = goapify_tool(some_tool, result_key="loud")
    state = {"text": "hi", "unrelated": object()}
    assert list(action.inputs) == ["text"]
    results = {}
    if action.execute:
        results["sync"] = action.execute(state)
    if action.aexecute:
        results["async"] = asyncio.run(action.aexecute(state))
    assert results == {body: {"loud": "HI!"} for body in bodies.split()}


def test_an_optional_argument_is_read_if_it_is_there():
    assert updates(shout, {"text": "hi", "mark": "?"}).result == "HI?"


def test_a_single_input_tool_reads_the_key_that_langchain_names():
    assert updates(Tool("shout", shout, "Shout."), {"tool_input": "hi"}).result == "HI!"


def test_arguments_that_look_like_a_tool_call_stay_arguments():
    def log(type: str, id: int):
        return type, id

    assert updates(log, {"type": "tool_call", "id": 7}).result == ("tool_call", 7)


def test_the_tool_keeps_its_own_state_settings_and_callbacks():
    ended = []

    class Watch(BaseCallbackHandler):
        def on_tool_end(self, output, **kwargs):
            ended.append(output)

    counter = Shout(handle_tool_error=True, callbacks=[Watch()])
    updates(counter, {"text": "hi"})
    assert (counter.calls, counter.handle_tool_error, ended) == (1, True, ["HI!"])


@dataclass
class Data:
    is_fraud: bool
    approved: bool = True


class Row(NamedTuple):
    is_fraud: bool
    approved: bool = True


@pytest.mark.parametrize("kind", [dict, Verdict, Data, Row])
def test_a_result_overrides_only_the_declared_effects_that_it_names(kind):
    result = kind(is_fraud=True, approved=True)
    effects = {"is_fraud": False, "checked": True, "copy": True, "count": 1}
    assert updates(giving(result), effects=effects) == {"is_fraud": True}


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.text(max_size=3) | st.just('{"approved": true}'),
        lambda inner: (
            st.lists(inner)
            | st.dictionaries(
                st.sampled_from(["error", "approved", "update", "type", "raw"]), inner
            )
        ),
    )
)
def test_no_data_that_a_tool_returns_sets_an_undeclared_key(result):
    found = updates(giving(result), effects={"done": True}, outputs=["error"], result_key="raw")
    assert found.keys() <= {"error", "raw"}
    assert found["raw"] == result


def test_facts_replaces_the_reading_of_the_result():
    check = giving({"score": 0.9, "checked": False})
    options = {"effects": {"is_fraud": False, "checked": True}}
    assert updates(check, facts=lambda it: {"is_fraud": it["score"] > 0.5}, **options) == {
        "is_fraud": True
    }
    with pytest.raises(GoapError, match="facts gave a bool"):
        updates(check, facts=lambda it: False, **options)


def test_declared_outputs_are_taken_from_the_result():
    assert updates(giving({"url": "u", "size": 3, "x": 1}), outputs=["url", "size"]) == {
        "url": "u",
        "size": 3,
    }


def test_an_artifact_is_the_result():
    @tool(response_format="content_and_artifact")
    def check() -> tuple[str, Verdict]:
        """Check."""
        return "looks bad", Verdict(is_fraud=True)

    found = updates(check, effects={"is_fraud": False}, result_key="verdict")
    assert found == {"is_fraud": True, "verdict": Verdict(is_fraud=True)}
    assert goapify_tool(check).returns is Verdict

    rows = updates(giving(("2 rows", [1, 2]), response_format="content_and_artifact"))
    assert rows.result == "2 rows"  # what a model may be shown
    with pytest.raises(GoapError, match="pair"):
        updates(giving("alone", response_format="content_and_artifact"))


def reply(text, **fields):
    return ToolMessage(text, tool_call_id="1", **fields)


def test_a_command_writes_its_update_and_its_message_is_the_result():
    command = Command(update={"note": "n", "messages": [reply("saved")]})
    assert updates(giving(command), result_key="raw") == {"note": "n", "raw": "saved"}
    assert updates(giving(command), result_key="note") == {"note": "n"}
    assert updates(giving([Command(update={"a": 1}), reply("ok")])) == {"a": 1}
    with pytest.raises(GoapError, match="only hold an update"):
        updates(giving(Command(goto="elsewhere")))


@pytest.mark.parametrize(
    "result",
    [reply("no", status="error"), Command(update={"messages": [reply("no", status="error")]})],
)
def test_an_error_message_is_a_failure(result):
    with pytest.raises(ToolException, match="no"):
        updates(giving(result))


@pytest.mark.parametrize("schema", [None, Old])
def test_bad_arguments_name_the_field_and_not_the_value(schema):
    handling = made(shout, args_schema=schema, handle_validation_error=True)
    with pytest.raises(NotPerformed, match=r"'shout'.*text") as caught:
        updates(handling, {"text": ["sk-secret"]})
    assert "sk-secret" not in str(caught.value)
    assert caught.value.__suppress_context__


def test_a_validation_error_in_the_body_does_not_claim_that_nothing_happened():
    def charge():
        return Verdict.model_validate({"the provider's": "odd reply"})

    with pytest.raises(ValidationError):
        updates(made(charge, handle_validation_error=True))


def test_injected_arguments_are_filled_in_and_are_no_inputs():
    @tool
    def look(
        state: Annotated[dict, InjectedState],
        owner: Annotated[str, InjectedState("user")],
        token: Annotated[str, InjectedToolArg],
        call_id: Annotated[str, InjectedToolCallId],
        runtime: ToolRuntime,
        config: RunnableConfig,
        store: Annotated[BaseStore | None, InjectedStore] = None,
    ):
        """Look."""
        assert call_id == runtime.tool_call_id != "forged"
        assert (store, runtime.store, runtime.state) == (None, None, state)
        return {"is_fraud": (owner, token, state["user"])}

    action = goapify_tool(look, effects={"is_fraud": False})
    assert not (action.inputs or action.optional_inputs)
    assert action.metadata["args_schema"]["properties"] == {}
    state = {"user": "ada", "token": "t", "call_id": "forged", "store": "forged"}
    assert action.execute(state) == {"is_fraud": ("ada", "t", "ada")}
    with pytest.raises(NotPerformed, match="'look' needs 'user'"):
        action.execute({"token": "t"})


def test_injection_works_beside_a_hand_written_schema():
    def sign(text: str, runtime: ToolRuntime, user: Annotated[str, InjectedState("user")]):
        return text, runtime.state["user"], user

    for schema in (TEXT, Aliased):
        found = updates(made(sign, args_schema=schema), {"text": "hi", "user": "ada"})
        assert found.result == ("hi", "ada", "ada")


def test_a_missing_store_is_named():
    def save(store: Annotated[BaseStore, InjectedStore]):
        raise AssertionError

    with pytest.raises(NotPerformed, match="store="):
        updates(save)


def test_an_argument_may_be_named_runtime():
    def film(runtime: int):
        return runtime

    assert updates(film, {"runtime": 90}).result == 90


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tool": "shout"}, "not a str"),
        ({"max_retry": 1}, "Did you mean 'max_retries'"),
        ({"execute": print}, "not an option"),
        ({"result_key": "done", "effects": {"done": True}}, "also one of its effects"),
        ({"result_key": ""}, "result_key"),
        ({"facts": {"done": True}}, "facts must be callable"),
        ({"facts": ashout}, "async"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(DefinitionError, match=cause):
        goapify_tool(**{"tool": shout} | options)


async def test_tools_of_a_real_mcp_server():
    async with MultiServerMCPClient({"shop": SHOP}).session("shop") as session:
        tools = {it.name: it for it in await load_mcp_tools(session)}

        async def call(name, state, **options):
            return await goapify_tool(tools[name], **options).aexecute(state)

        price = goapify_tool(tools["price"])
        assert price.execute is None
        assert price.inputs["order_id"]["description"] == "The order"
        assert list(price.optional_inputs) == ["tax"]
        assert await call("price", {"order_id": 3, "tax": 0.5}, result_key="total") == {
            "total": 3.5
        }
        assert (await call("receipt", {"total": 3.5})).result == "Paid 3.5"
        for name in ("check", "check_untyped"):
            found = await call(name, {"order_id": 13}, effects={"is_fraud": False})
            assert found == {"is_fraud": True}
        assert await call("settle", {}, effects={"result": "paid"}) == {"result": "declined"}
        with pytest.raises(ToolException, match="jammed"):
            await call("broken", {})


def test_an_mcp_tool_runs_in_a_graph(run):
    tools = asyncio.run(MultiServerMCPClient({"shop": SHOP}).get_tools())
    tools = [it for it in tools if it.name != "launch"]
    agent = create_goap_agent(tools, GoalSpec(outputs=["total"]), result_keys={"price": "total"})
    assert run(agent, {"world_state": {"order_id": 3}})["world_state"]["total"] == 3
