"""The tool gets what was shown: each argument reaches its body, or the definition is refused."""

import asyncio
import math
from functools import lru_cache, partial, wraps
from typing import TYPE_CHECKING, Annotated, Protocol

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, tool
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field

from langgoap import DefinitionError, GoapGraph, NotPerformed, goapify_tool
from tests.runtime.kit import Thread, goal, question
from tests.tools.test_adapter import TEXT, Old, Shout, ashout, made, shout, updates

if TYPE_CHECKING:
    import decimal
    from decimal import Decimal

    from langgraph import prebuilt
    from langgraph.prebuilt import InjectedState, ToolRuntime

NAMES = [
    *("config", "callbacks", "run_manager", "runtime", "args", "kwargs", "self", "cls", "state"),
    *("tool_call_id", "type", "schema", "json", "model_config", "_hidden", "tags", "func"),
]


def logged(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def blocking(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return asyncio.run(function(*args, **kwargs))

    return wrapper


class Loud:
    def __call__(self, text: "str"):
        return shout(text)


class AsyncLoud:
    async def __call__(self, text: str):
        return shout(text)


def by_position(text, mark="!", /):
    return shout(text, mark)


@pytest.mark.parametrize(
    "function",
    [
        *(partial(shout, mark="!"), partial(ashout, mark="!"), partial(Loud())),
        *(Loud(), AsyncLoud(), by_position, lru_cache(shout), lambda text: ashout(text)),
        *(logged(ashout), blocking(ashout), made(logged(ashout)), made(ashout)),
    ],
)
def test_g6_any_callable_is_a_tool_and_its_body_runs(run, function):
    action = goapify_tool(function, result_key="loud")
    ended = run(GoapGraph([action]), goal("", outputs=["loud"]), {"text": "hi"})
    assert ended["world_state"]["loud"] == "HI!"


async def test_a_decorated_coroutine_runs_on_the_callers_loop():
    @logged
    async def where():
        return asyncio.get_running_loop()

    assert (await goapify_tool(where).aexecute({})).result is asyncio.get_running_loop()


def test_a_client_that_gives_itself_when_awaited_is_a_result():
    class Pool:
        def __await__(self):
            yield from ()
            return self

    pool = Pool()
    assert updates(lambda: pool).result is pool


def test_what_a_partial_fixed_is_no_input():
    action = goapify_tool(partial(shout, mark="?"))
    assert (action.name, dict(action.optional_inputs)) == ("shout", {})
    assert action.execute({"text": "hi", "mark": "!"}).result == "HI?"


def test_builtins_and_classes_are_tools_if_they_have_a_signature():
    assert updates(math.sqrt, {"x": 9}).result == 3
    assert goapify_tool(Loud()).name == "Loud"
    with pytest.raises(DefinitionError, match="no signature"):
        goapify_tool(int)
    with pytest.raises(DefinitionError, match=r"Shout\(\)"):
        goapify_tool(Shout)


def deploying(name):
    made = {}
    exec(f"def deploy({name}: str = 'prod'):\n 'Deploy.'\n return {name}", made)
    return made["deploy"]


def with_json_schema(name):
    schema = {"type": "object", "properties": {name: {"type": "string"}}}
    return StructuredTool(name="deploy", args_schema=schema, func=lambda **it: it.get(name, "prod"))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("make", [deploying, with_json_schema])
def test_g7_an_argument_arrives_whatever_its_name(make, name):
    assert updates(make(name), {name: "staging"}).result == "staging"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(set(NAMES) - {"model_config", "_hidden"}))
def test_g7_an_argument_that_langchain_leaves_out_of_the_schema_is_refused(name):
    deploy = tool(deploying(name))
    if name in deploy.args_schema.model_fields:
        assert updates(deploy, {name: "staging"}).result == "staging"
    else:
        with pytest.raises(DefinitionError, match=f"{name!r}.*Rename"):
            goapify_tool(deploy)


def test_g7_an_argument_that_the_body_takes_for_langchains_config_is_refused():
    class Deploy(BaseTool):
        def _run(self, config: RunnableConfig, **kwargs):
            return kwargs

    schema = with_json_schema("config").args_schema
    with pytest.raises(DefinitionError, match="'config'"):
        goapify_tool(Deploy(name="deploy", description="", args_schema=schema))


def test_g7_what_was_approved_is_what_runs(run):
    deploy = goapify_tool(tool(deploying("config")), result_key="to", require_human_approval=True)
    thread = Thread(run, [deploy])
    assert "staging" in str(question(thread.start(goal("", outputs=["to"]), config="staging")))
    assert thread.answer(True)["world_state"]["to"] == "staging"


@pytest.mark.parametrize(
    ("field", "config"),
    [
        ({"validation_alias": AliasChoices("Mark", "sign")}, {}),
        ({"validation_alias": AliasChoices(AliasPath("marks", 0), "sign")}, {}),
        ({"validation_alias": AliasPath("marks", 0)}, {}),
        ({"alias": "Mark"}, {"serialize_by_alias": True}),
        ({"alias": "Mark"}, {"validate_by_alias": False, "validate_by_name": True}),
        ({"exclude": True}, {}),
    ],
)
def test_g8_a_field_arrives_whatever_its_aliases(field, config):
    class Schema(BaseModel):
        model_config = ConfigDict(extra="forbid", **config)
        text: str
        mark: str = Field("!", **field)

    assert updates(made(shout, args_schema=Schema), {"text": "hi", "mark": "?"}).result == "HI?"


@pytest.mark.parametrize("make", [lambda it: it, partial(made, args_schema=TEXT)])
def test_g8_a_hint_for_type_checkers_loses_no_injection(make):
    def sign(
        text: "Decimal | str",
        user: "Annotated[str, InjectedState('name')]",
        runtime: "ToolRuntime[Decimal]",
        config: "RunnableConfig | None" = None,
    ) -> "decimal.Decimal":
        return text, user, runtime.state["name"], "configurable" in config

    action = goapify_tool(make(sign))
    assert list(action.argument_types) == ["text"]
    state = {"text": "hi", "name": "ada", "user": "forged"}
    assert action.execute(state).result == ("hi", "ada", "ada", True)


def test_an_injection_that_cannot_be_resolved_is_refused():
    def sign(state: "Annotated[dict, prebuilt.InjectedState]"): ...

    with pytest.raises(DefinitionError, match="TYPE_CHECKING"):
        goapify_tool(sign)


def test_a_functions_arguments_are_validated_by_their_hints():
    class Client(Protocol):
        def send(self): ...

    def order(
        client: Client,
        old: Old,
        sizes: Annotated[list[int], "The sizes"],
        count: int = Field(2, gt=0, description="How many"),
    ):
        return old, sizes, count

    action, state = goapify_tool(order), {"client": 1, "old": {"text": "a"}, "sizes": ["1"]}
    properties = action.metadata["args_schema"]["properties"]
    assert [properties[it]["description"] for it in ("sizes", "count")] == ["The sizes", "How many"]
    assert action.execute(state).result == (Old(text="a"), [1], 2)
    with pytest.raises(NotPerformed, match=r"sizes\.1: .*; count: .*greater than 0"):
        action.execute(state | {"sizes": [1, "x"], "count": 0})


def rows():
    yield 1


async def async_rows():
    yield 1


@pytest.mark.parametrize("generator", [rows, async_rows, partial(rows), made(rows)])
def test_g24_a_generator_is_refused(generator):
    with pytest.raises(DefinitionError, match="Return a list"):
        goapify_tool(generator)
    with pytest.raises(DefinitionError, match="Return a list"):
        goapify_tool(shout, undo=generator)
