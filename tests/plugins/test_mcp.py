"""Tools from a real local MCP server, behind the sub-agent and the middleware."""

import sys
from pathlib import Path

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langgraph.types import Command

from langgoap import GoapMiddleware, create_goap_subagent, goapify_tool
from langgoap_tools.testing import ScriptedGoalModel
from tests.plugins.shop import (
    APPROVE,
    Parent,
    Shop,
    answers,
    refund_goal,
    replies,
    say,
    strict_saver,
    thread,
)

DESK = {
    "transport": "stdio",
    "command": sys.executable,
    "args": [str(Path(__file__).with_name("mcp_desk.py"))],
}
SHOP = DESK | {"args": [str(Path(__file__).parents[1] / "tools" / "mcp_server.py")]}


async def test_g3_the_middleware_reads_json_text_and_blocks():
    async with MultiServerMCPClient({"shop": SHOP}).session("shop") as session:
        checks = [it for it in await load_mcp_tools(session) if it.name.startswith("check")]
        assert {"check_as_text", "check_with_a_note"} < {it.name for it in checks}
        for check in checks:
            shop = Shop()
            checking = goapify_tool(check, effects={"is_fraud": False}, read_only=True)
            guard = GoapMiddleware([checking, shop.actions[1]])
            names = check.name, "refund"
            turns = [[(name, {"order_id": order})] for order in (13, 1) for name in names]
            agent = create_agent(Parent(turns=turns), [check, shop.tools[1]], middleware=[guard])
            statuses = [it.status for it in replies(await agent.ainvoke(say()))]
            assert statuses == ["success", "error", "success", "success"], check.name
            assert shop.calls == [("refund", 1)], check.name


async def test_mcp_tools_take_typed_inputs_and_show_facts():
    async with MultiServerMCPClient({"desk": DESK}).session("desk") as session:
        check, refund = await load_mcp_tools(session)
        actions = [
            goapify_tool(check, effects={"is_fraud": False}),
            goapify_tool(
                refund,
                preconditions={"is_fraud": False},
                effects={"refunded": True},
                result_key="receipt",
                require_human_approval=True,
            ),
        ]
        llm = ScriptedGoalModel(
            refund_goal(inputs={"account": '{"number": 1}'}),
            refund_goal("1042", inputs={"account": '{"iban": "NO93"}'}),
        )
        task = "task", {"description": "Refund 1042 to NO93", "subagent_type": "goap_planner"}
        agent = create_deep_agent(
            Parent(turns=[[task]]),
            subagents=[create_goap_subagent(actions, llm=llm)],
            checkpointer=strict_saver(),
        )
        await agent.ainvoke(say(), thread())
        [answer] = answers(await agent.ainvoke(Command(resume=APPROVE), thread()))
        assert answer["results"]["receipt"] == "1042 to NO93"
        assert "iban" in llm.prompts[0][1].text
        assert "'account' is not valid" in llm.prompts[1][-1].text

        order = {"order_id": 666}
        turns = [[("check_fraud", order)], [("refund", {**order, "account": {"iban": "NO93"}})]]
        guard = GoapMiddleware(actions)
        agent = create_agent(Parent(turns=turns), [check, refund], middleware=[guard])
        checked, refused = replies(await agent.ainvoke(say()))
        assert checked.status == "success"
        assert "'refund' was not called" in refused.text
