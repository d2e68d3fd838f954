"""How the messages of LangChain's and Deep Agents' own middleware are told. Models are scripted."""

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langgraph.types import Command

from langgoap.compat.messages import is_from_a_person, is_from_a_reviewer
from tests.plugins.shop import (
    APPROVE,
    EDIT,
    REJECT,
    Parent,
    Shop,
    replies,
    say,
    strict_saver,
    thread,
)

RESPOND = {"decisions": [{"type": "respond", "message": "Done by hand."}]}


@pytest.mark.parametrize("answer", [APPROVE, EDIT, REJECT, RESPOND])
def test_a_reply_is_a_reviewers_only_if_the_call_was_not_made(answer):
    shop, reviewer = Shop(), HumanInTheLoopMiddleware({"refund": True})
    model = Parent(turns=[[("refund", {"order_id": 1})]])
    agent = create_agent(model, shop.tools, middleware=[reviewer], checkpointer=strict_saver())
    agent.invoke(say(), thread())
    [reply] = replies(agent.invoke(Command(resume=answer), thread()))
    assert is_from_a_reviewer(reply) == (not shop.calls) == (answer in (REJECT, RESPOND))


def test_a_summary_is_not_from_a_person():
    writer = GenericFakeChatModel(messages=iter(["They said hello."]))
    summarizer = SummarizationMiddleware(writer, trigger=("messages", 3), keep=("messages", 1))
    agent = create_agent(Parent(turns=[]), middleware=[summarizer])
    given = [("user", "Hello."), ("ai", "Hello."), ("user", "Refund it.")]
    summary, request, answer = agent.invoke({"messages": given})["messages"]
    assert (summary.type, "They said hello." in summary.text) == ("human", True)
    assert [*map(is_from_a_person, (summary, request, answer))] == [False, True, False]


def test_a_long_message_that_a_deep_agent_moves_to_a_file_is_still_a_persons(tmp_path):
    backend = FilesystemBackend(tmp_path, virtual_mode=True)
    result = create_deep_agent(Parent(turns=[]), backend=backend).invoke(say("word " * 100_000))
    assert any(tmp_path.iterdir())
    assert is_from_a_person(result["messages"][0])
