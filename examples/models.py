"""The examples' chat models: OpenAI if `OPENAI_API_KEY` is set, and otherwise a script."""

import os
from collections.abc import Callable
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult

from langgoap import GoalSpec
from langgoap_tools.testing import ScriptedGoalModel

LIVE = bool(os.environ.get("OPENAI_API_KEY"))
NAME = os.environ.get("OPENAI_MODEL", "gpt-4o-mini")
ABOUT = f"Model: {NAME}" if LIVE else "Model: scripted (set OPENAI_API_KEY for a real one)"

# Under a dollar cap, a model with no known price is an error rather than free.
PRICES = {"scripted": {"input": 0, "output": 0}}

Script = Callable[[list[BaseMessage]], AIMessage]


class ScriptedModel(BaseChatModel):
    """Answers with a function of the conversation. Its token counts are estimates from length."""

    script: Script

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs) -> ChatResult:
        reply = self.script(messages)
        read, written = count_tokens_approximately(messages), count_tokens_approximately([reply])
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        reply.usage_metadata, reply.response_metadata = usage, {"model_name": "scripted"}
        return ChatResult(generations=[ChatGeneration(message=reply)])


def chat_model(script: Script) -> BaseChatModel:
    """A model to talk to. With no key, `script` speaks for it."""
    return _openai() if LIVE else ScriptedModel(script=script)


def goal_model(*goals: GoalSpec | str) -> BaseChatModel:
    """A model to read requests. With no key, it answers with `goals`, in order."""
    return _openai() if LIVE else ScriptedGoalModel(*goals)


def call(name: str, **arguments) -> AIMessage:
    """A turn that calls one tool."""
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": uuid4().hex}])


def turns(*replies: AIMessage | str) -> Script:
    """A script that gives these replies in order."""

    def script(messages: list[BaseMessage]) -> AIMessage:
        reply = replies[sum(message.type == "ai" for message in messages)]
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy()

    return script


def _openai() -> BaseChatModel:
    from langchain_openai import ChatOpenAI  # slow to load

    return ChatOpenAI(model=NAME)
