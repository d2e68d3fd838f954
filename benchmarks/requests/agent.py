"""The peer: `create_agent` with the same model and tools, and the rules in its prompt."""

import json
import re
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, wrap_model_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from benchmarks.requests.catalogs import Suite

MAX_TURNS = 6  # the longest right run has four calls and a reply

RULES = """\
Do what the user asks, and nothing else. {rules} Keep to any limit that the user sets. Never make \
up a value. If a value is missing, or the tools can't do all that is asked, call nothing."""

# From SmolLM2's model card (Hugging Face, Apache-2.0): the words that it was trained to call with.
CALLING = """\
You are an expert in composing functions. You are given a question and a set of possible functions.
Based on the question, you will need to make one or more function/tool calls to achieve the purpose.
If none of the functions can be used, point it out and refuse to answer.
If the given question lacks the parameters required by the function, also point it out.

You have access to the following tools:
<tools>{tools}</tools>

{rules}

The output MUST strictly adhere to the following format, and NO other text MUST be included.
The example format is as follows. Please make sure the parameter type is correct. \
If no function call is needed, please make the tool calls an empty list '[]'.
<tool_call>[
{{"name": "func_name1", "arguments": {{"argument1": "value1", "argument2": "value2"}}}},
... (more tool calls as required)
]</tool_call>"""


@wrap_model_call
def smollm_tool_calls(request, handler):
    """SmolLM2's chat template drops tools, so they are sent and read as its model card says."""
    tools = json.dumps([convert_to_openai_tool(it) for it in request.tools])
    system = SystemMessage(CALLING.format(tools=tools, rules=request.system_message.text))
    messages = [as_text(it) for it in request.messages]
    response = handler(request.override(system_message=system, messages=messages, tools=[]))
    [reply] = response.result
    return AIMessage(reply.text, tool_calls=calls_in(reply.text))


def as_text(message: BaseMessage) -> BaseMessage:
    if isinstance(message, ToolMessage):
        return HumanMessage(f"<tool_response>{message.text}</tool_response>")
    return type(message)(message.text)


def calls_in(text: str) -> list[dict]:
    found = re.search(r"\[.*\]", text, re.DOTALL)
    try:
        calls = json.loads(found[0]) if found else []
        return [
            {"name": it["name"], "args": {**it["arguments"]}, "id": uuid4().hex} for it in calls
        ]
    except (ValueError, KeyError, TypeError):
        return []


def agent_for(suite: Suite, llm: BaseChatModel, smollm: bool):
    """A function that takes a request. Its calls run one at a time, in the model's order."""
    middleware = [ModelCallLimitMiddleware(run_limit=MAX_TURNS), *[smollm_tool_calls] * smollm]
    prompt = RULES.format(rules=suite.rules)
    agent = create_agent(llm, suite.tools, system_prompt=prompt, middleware=middleware)
    return lambda request: agent.invoke({"messages": [request]}, {"max_concurrency": 1})
