"""One call of any chat model for an answer in a JSON schema."""

from collections.abc import Mapping
from json import JSONDecodeError
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import (
    Runnable,
    RunnableBinding,
    RunnableConfig,
    RunnableWithFallbacks,
)
from langchain_core.runnables.config import ensure_config, merge_configs
from langchain_core.runnables.retry import RunnableRetry
from langgraph.constants import TAG_NOSTREAM

from langgoap.drive import Call, Logic
from langgoap.model.errors import DefinitionError
from langgoap.model.values import EMPTY

Model = Runnable[Any, Any]
Schema = dict[str, Any]

# Others take the argument too, but only some of their models accept it, as on Bedrock.
_HAVE_STRICT_MODE = frozenset({"ChatOpenAI", "AzureChatOpenAI"})

# Where providers say why an answer ended, and what they say of one that is not whole.
_STOP_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_OFF = frozenset(
    {
        *("length", "max_tokens", "model_length", "model_context_window_exceeded", "incomplete"),
        *("content_filter", "content_filtered", "guardrail_intervened", "refusal", "pause_turn"),
        *("safety", "recitation", "blocklist", "prohibited_content", "spii", "language", "other"),
        *("error", "error_limit", "failed", "cancelled"),
    }
)


class CutOff(Exception):
    """The provider ended the answer before the model did."""


def chat_model(llm: Model | str) -> Model:
    """`llm`, or the model of that name, if it has structured output."""
    model = init_chat_model(llm) if isinstance(llm, str) else llm
    inner: object = model
    while isinstance(inner, RunnableRetry | RunnableBinding | RunnableWithFallbacks):
        inner = inner.runnable if isinstance(inner, RunnableWithFallbacks) else inner.bound
    if not hasattr(inner, "with_structured_output"):
        raise DefinitionError(
            f"llm must be a chat model or a model's name, not a {type(inner).__name__}."
        )
    return model


def answering_in(schema: Schema, model: Any) -> Model:
    """`model` with structured output, inside the same retries, fallbacks and config."""
    if isinstance(model, RunnableWithFallbacks):
        first, *rest = (answering_in(schema, it) for it in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": rest})
    if isinstance(model, RunnableRetry | RunnableBinding):
        return model.model_copy(update={"bound": answering_in(schema, model.bound), "kwargs": {}})
    strict = {"strict": True} if type(model).__name__ in _HAVE_STRICT_MODE else {}
    structured: Model = model.with_structured_output(schema, **strict)
    return structured


def ask(model: Model, messages: list[BaseMessage], run_name: str) -> Logic[object]:
    """The answer of a model from `answering_in`; `None` if it is not in the form.

    Raises:
        CutOff: LangChain repairs cut-off JSON, so that `1042` could otherwise arrive as `10`.
    """
    # The tag keeps this JSON out of the tokens that a parent agent streams to its user.
    config = RunnableConfig(run_name=run_name, tags=[TAG_NOSTREAM])
    last = _LastReply()
    config = merge_configs(ensure_config(), config, {"callbacks": [last]})
    try:
        answer = yield Call.method(model, "invoke", messages, config)
    except (OutputParserException, JSONDecodeError):
        answer = None
    for field in _STOP_FIELDS:
        if (reason := str(last.metadata.get(field)).lower()) in _CUT_OFF:
            raise CutOff(f"the provider cut the answer off ({reason})")
    return answer


class _LastReply(BaseCallbackHandler):
    """Sees why the model stopped. `include_raw` would too, but it starts threads for each call."""

    run_inline = ignore_chain = True
    metadata: Mapping[str, Any] = EMPTY

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        reply = response.generations[0][0]
        if isinstance(reply, ChatGeneration):
            self.metadata = {**(reply.generation_info or {}), **reply.message.response_metadata}


def closed_object(properties: Schema) -> Schema:
    """An object as strict mode wants it: every property is required, and there is no other."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
