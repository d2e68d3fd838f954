"""The plugins' own state, through the savers that change what they store."""

import json
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.redis import RedisSaver
from langgraph.types import Command

from langgoap import ConstraintSpec, GoapMiddleware, create_goap_tool
from langgoap_tools.testing import ScriptedGoalModel
from tests.plugins.shop import APPROVE, Parent, Shop, refund_goal, refunded, replies, say, thread


@pytest.fixture(params=[("postgres_url", PostgresSaver), ("redis_url", RedisSaver)])
def saver(request):
    url, kind = request.param
    with kind.from_conn_string(request.getfixturevalue(url)) as saver:
        saver.setup()
        yield saver


def test_the_tool_and_the_middleware_resume_from_a_database(saver):
    shop, config = Shop(require_human_approval=True), thread(uuid4().hex)
    caps = [ConstraintSpec("cost_usd", max=0.3)]
    planner = create_goap_tool(
        shop.actions, llm=ScriptedGoalModel(refund_goal(1, constraints=caps))
    )
    order = {"order_id": 2}
    calls = [
        (planner.name, {"request": "Refund order 1"}),
        *[(it, order) for it in ("check_fraud", "refund")],
    ]
    agent = create_agent(
        Parent(turns=[[call] for call in (*calls, calls[-1])]),
        [planner, *shop.tools],
        middleware=[GoapMiddleware(shop.actions, constraints=caps)],
        checkpointer=saver,
    )
    # The sync Redis saver can lose a pause's writes under the default durability.
    for given in (say(), Command(resume=APPROVE), Command(resume=APPROVE)):
        result = agent.invoke(given, config, durability="sync")
    answer, *_, over_cap = replies(result)
    assert json.loads(answer.text)["status"] == "goal_achieved"
    assert "0 is left" in over_cap.text
    assert shop.calls == [*refunded(1), *refunded(2)]
