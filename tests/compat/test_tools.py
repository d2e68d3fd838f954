"""What each private name of LangChain's tools means, so that a change in one is noticed."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler, Callbacks
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables import RunnableConfig as Settings
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, Tool, tool
from langgraph.types import Command
from pydantic import ValidationError

from langgoap.compat.tools import (
    Body,
    Callee,
    has_own_parser,
    intercepted,
    parse_input,
    update_in,
    with_parser,
)


def double(n: int):
    """Double."""
    return 2 * n


async def adouble(n: int):
    """Double."""
    return 2 * n


class Double(BaseTool):
    name: str = "double"
    description: str = "Double."

    def _run(self, n: int, config: RunnableConfig, run_manager=None):
        assert "configurable" in config
        assert not asyncio.iscoroutinefunction(run_manager.on_text)
        return 2 * n


def noting(seen):
    def around(body):
        seen.append((yield from body))
        return seen[-1]

    return around


def test_run_and_arun_hold_a_tools_own_code():
    both, subclass = Body(StructuredTool.from_function(double, adouble)), Double()
    assert (both.sync, both.async_) == (double, adouble)
    assert Body(tool(adouble)).sync is Body(Tool("double", double, "")).async_ is None
    assert (Body(subclass).sync, Body(subclass).async_) == (subclass._run, None)


@pytest.mark.parametrize(
    "some_tool",
    [
        *(tool(double), tool(adouble), Double(), Tool("double", double, "")),
        StructuredTool.from_function(
            lambda n: adouble(n), name="double", description="", args_schema={}
        ),
    ],
)
def test_an_intercepted_body_gives_its_raw_result_and_the_caller_a_message(run, some_tool):
    seen = []
    call = {"type": "tool_call", "name": "double", "args": {"n": 2}, "id": "1"}
    assert run(intercepted(some_tool, noting(seen)), call).content == "4"
    assert seen == [4]


def test_invalid_arguments_do_not_reach_the_interceptor(run):
    seen = []
    with pytest.raises(ValidationError):
        run(intercepted(tool(double), noting(seen)), {"n": "x"})
    assert seen == []


def test_langchain_swallows_an_argument_named_config_and_an_intercepted_tool_does_not(run):
    @tool
    def deploy(config: str = "prod"):
        """Deploy."""
        return config

    assert run(deploy, {"config": "staging"}) == "prod"
    assert run(intercepted(deploy), {"config": "staging"}) == "staging"


def test_the_body_still_gets_the_config_and_callbacks(run):
    @tool
    def look(settings: "Settings", callbacks: Callbacks = None):
        """Look."""
        return settings["configurable"]["user"], callbacks.parent_run_id is not None

    assert Callee(look.func).supplied == {"settings": "config", "callbacks": "callbacks"}
    assert run(intercepted(look), {}, {"configurable": {"user": "ada"}}) == ("ada", True)


def test_injected_arguments_stay_out_of_traces(run):
    class Sign(BaseTool):
        def _run(self, text: str, key: Annotated[str, InjectedToolArg]):
            return key

    class Trace(BaseCallbackHandler):
        def on_tool_start(self, *args, inputs, **kwargs):
            self.inputs = inputs

    trace = Trace()
    sign = intercepted(Sign(name="sign", description=""), callbacks=[trace])
    assert run(sign, {"text": "hi", "key": "k"}) == "k"
    assert trace.inputs == {"text": "hi"}


@pytest.mark.parametrize(
    "result", ["text", {"a": [1]}, None, [{"type": "text", "text": "a"}], Command(update={"a": 1})]
)
def test_a_shortcut_gives_what_the_tools_own_run_would(result):
    def look(n: int, unit: str = "kg"):
        """Look."""
        seen.append((n, unit, ensure_config()["configurable"]["user"]))
        return result

    seen, asked, config = [], [], {"configurable": {"user": "ada"}}
    call = {"type": "tool_call", "name": "look", "args": {"n": "2"}, "id": "1"}
    quick = intercepted(tool(look), shortcut=lambda *it: asked.append(it) or True)
    replies = [it.invoke(call, config) for it in (tool(look), quick)]
    one, two = ({**vars(it), "id": None} for it in replies)
    assert (one, seen, asked) == (two, [(2, "kg", "ada")] * 2, [([],)])
    with pytest.raises(ValidationError):
        quick.invoke({**call, "args": {}}, config)


@pytest.mark.parametrize(
    "fields",
    [
        {"handle_tool_error": True},
        {"handle_validation_error": True},
        {"callbacks": [BaseCallbackHandler()]},
    ],
)
def test_a_later_copy_with_options_of_its_own_takes_no_shortcut(fields):
    quick = intercepted(tool(double), shortcut=lambda *it: pytest.fail("It was asked."))
    call = {"type": "tool_call", "name": "double", "args": {"n": 2}, "id": "1"}
    assert quick.model_copy(update=fields).invoke(call, {"tags": []}).content == "4"


def test_to_args_and_kwargs_is_all_that_stands_between_the_input_and_the_body(run):
    assert parse_input(tool(double), {"n": "2"}, None) == ((), {"n": 2})
    assert run(with_parser(intercepted(tool(double)), lambda *_: (("a",), {})), {}) == "aa"


def test_a_tool_that_overrides_its_parsing_is_told_apart():
    class Trimming(Double):
        def _parse_input(self, tool_input, tool_call_id):
            return {"n": 0}

    assert [has_own_parser(it) for it in (Double(), tool(double), Trimming())] == [0, 0, 1]
    assert intercepted(Trimming()).invoke({"n": 2}) == 0


def test_a_commands_update_is_read_in_each_form():
    @dataclass
    class Update:
        a: int

    for update in ({"a": 1}, [("a", 1)], Update(1)):
        assert update_in(Command(update=update)) == {"a": 1}
    assert (update_in(Command()), update_in(Command(update="text"))) == ({}, None)
