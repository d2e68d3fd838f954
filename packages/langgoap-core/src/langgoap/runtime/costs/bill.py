"""What one model call used, read from whatever its provider's client reports."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.outputs import ChatGeneration, Generation, LLMResult

from langgoap.model.values import EMPTY, State

_LOCAL_CLIENTS = ("ollama", "llamacpp")
# How Ollama and llama.cpp sign an answer to OpenAI's client. An address would not tell: a proxy
# on this host may lead to a paid model.
_LOCAL_SERVER = re.compile(r"fp_ollama|b\d+-[0-9a-f]{7,}")
_OLLAMA_CLOUD = re.compile(r"[:-]cloud$")
_BILLED_BY_PROMPT = re.compile(r"gemini-[12]\.")  # later ones bill each search query


@dataclass(frozen=True)
class Bill:
    """What a call is charged for.

    Attributes:
        names: What the model is called, by its answer and then by the request.
        provider: LangChain's name for the client's provider.
        usage: LangChain's `usage_metadata`; empty if the call reported none.
        reply: The answer's metadata.
        blocks: The answer's content blocks, which show the provider's own tool calls.
    """

    names: Sequence[str]
    provider: str | None
    usage: State
    reply: State
    blocks: Sequence[State]

    @property
    def is_cached(self) -> bool:
        return self.usage.get("total_cost") == 0  # LangChain's mark on an answer from its own cache

    @property
    def tokens(self) -> int:
        sides = self.usage.get("input_tokens", 0) + self.usage.get("output_tokens", 0)
        return int(max(sides, self.usage.get("total_tokens", 0)))

    @property
    def is_ollama_cloud(self) -> bool:
        return any(map(_OLLAMA_CLOUD.search, self.names))

    @property
    def is_local(self) -> bool:
        signed = _LOCAL_SERVER.match(str(self.reply.get("system_fingerprint")))
        return bool(self.provider in _LOCAL_CLIENTS or signed) and not self.is_ollama_cloud

    @property
    def is_complete(self) -> bool:
        """False if OpenAI's image tool ran, which is billed apart and reports no usage."""
        return not any(str(it.get("id")).startswith("ig_") for it in self.blocks)

    @property
    def context(self) -> dict[str, str]:
        """What selects among a model's prices."""
        found = {
            key: self._raw.get(key) or self.reply.get(key) for key in ("service_tier", "speed")
        }
        return {key: value for key, value in found.items() if isinstance(value, str)}

    @property
    def counts(self) -> dict[str, int]:
        """The usage, under the names that genai-prices has for it."""
        read, written = (self._details(side) for side in ("input", "output"))
        for_an_hour = read["ephemeral_1h_input_tokens"]
        output = self.usage.get("output_tokens", 0)
        images = written["image"]
        if (
            not images
            and self.is_complete
            and any(it.get("type") in ("image", "image_url") for it in self.blocks)
        ):
            # Gemini's client drops the split by kind, so any words are charged as image too.
            images = output - written["reasoning"]
        return {
            "input_tokens": self.usage.get("input_tokens", 0),
            "output_tokens": output,
            "cache_read_tokens": read["cache_read"],
            "cache_write_tokens": max(
                read["cache_creation"], read["ephemeral_5m_input_tokens"] + for_an_hour
            ),
            "cache_write_1h_tokens": for_an_hour,
            "input_audio_tokens": read["audio"],
            "input_image_tokens": read["image"],
            # What part of these was cached is not reported, so they are charged in full.
            "cache_audio_read_tokens": 0,
            "cache_image_read_tokens": 0,
            "output_audio_tokens": written["audio"],
            "output_image_tokens": images,
            "output_reasoning_tokens": min(written["reasoning"], output),
            "web_searches": self._web_searches,
            "storage_searches": self._calls_of("file_search"),
        }

    @property
    def _raw(self) -> State:
        """The provider's own usage, where its client passes that on."""
        return _mapping(self.reply.get("usage"))

    def _details(self, side: str) -> Counter[str]:
        found: Counter[str] = Counter()
        for kind, tokens in _mapping(self.usage.get(f"{side}_token_details")).items():
            found[kind.removeprefix(f"{self.reply.get('service_tier')}_")] += tokens or 0
        return found

    @property
    def _web_searches(self) -> int:
        if (
            told := _mapping(self._raw.get("server_tool_use")).get("web_search_requests")
        ) is not None:
            return int(told)
        if queries := _mapping(self.reply.get("grounding_metadata")).get("web_search_queries"):
            return 1 if any(map(_BILLED_BY_PROMPT.search, self.names)) else len(set(queries))
        return self._calls_of("web_search")

    def _calls_of(self, tool: str) -> int:
        """The calls of a provider's own tool, in OpenAI's, Anthropic's or LangChain's blocks."""
        return sum(
            # To open a page that was found is free.
            _mapping(it.get("action") or it.get("args")).get("type")
            not in ("open_page", "find_in_page")
            for it in self.blocks
            if it.get("type") == f"{tool}_call"
            # In a stream, LangChain may merge the first block into an empty one of text.
            or (it.get("name") == tool and str(it.get("type")).startswith(("server_tool", "text")))
        )


def bill_for(request: State, response: LLMResult) -> Bill:
    """The bill for an answer. Of several choices, each holds the usage of all."""
    reply, usage, blocks = dict(response.llm_output or {}), EMPTY, []
    if isinstance(first := _first(response), ChatGeneration):
        message = first.message
        reply |= (first.generation_info or {}) | message.response_metadata
        usage = getattr(message, "usage_metadata", None) or EMPTY
        blocks = [
            *_blocks(message.content),
            *_blocks(message.additional_kwargs.get("tool_outputs")),
        ]
    return _bill(request, usage or _from_openai(reply.get("token_usage")), reply, blocks)


def bill_for_failure(request: State, error: BaseException, response: LLMResult) -> Bill | None:
    """The bill for a call that raised, if its provider had answered, wholly or in part.

    OpenAI's structured output raises after billing: on its length limit, a content filter, or
    an answer that fails validation.
    """
    bill = bill_for(request, response)
    body = _mapping(bill.reply.get("body") if bill.reply.get("status_code") == 200 else None)
    if not body and hasattr(completion := getattr(error, "completion", None), "model_dump"):
        body = completion.model_dump(warnings=False)  # type: ignore[union-attr]
    if body.get("usage") or (body and not body.get("error") and not bill.usage):
        return _bill(request, _from_openai(body.get("usage")), body, _blocks(body.get("output")))
    return bill if bill.usage or has_content(_first(response)) else None


def has_content(generation: Generation | None) -> bool:
    """Whether a model has written anything: words, reasoning or a tool call."""
    if isinstance(generation, ChatGeneration):
        message = generation.message
        return bool(message.content or getattr(message, "tool_call_chunks", None))
    return bool(generation and generation.text)


def _bill(request: State, usage: State, reply: State, blocks: Sequence[State]) -> Bill:
    given = (reply.get("model_name"), reply.get("model"), request.get("ls_model_name"))
    names = [name for name in given if name and isinstance(name, str)]
    return Bill(names, request.get("ls_provider"), usage, reply, blocks)


def _from_openai(raw: object) -> State:
    """The usage in a body from Chat Completions or Responses, in LangChain's form."""
    if not isinstance(raw, Mapping):
        return EMPTY
    usage: dict[str, Any] = {}
    for side, old in (("input", "prompt"), ("output", "completion")):
        usage[f"{side}_tokens"] = raw.get(f"{old}_tokens") or raw.get(f"{side}_tokens") or 0
        details = _mapping(raw.get(f"{old}_tokens_details") or raw.get(f"{side}_tokens_details"))
        usage[f"{side}_token_details"] = {
            "cache_read": details.get("cached_tokens"),
            "cache_creation": details.get("cache_write_tokens"),
            "audio": details.get("audio_tokens"),
            "reasoning": details.get("reasoning_tokens"),
        }
    return usage


def _first(response: LLMResult) -> Generation | None:
    return next((it for row in response.generations for it in row), None)


def _blocks(content: object) -> list[State]:
    parts: Iterable[Any] = content if isinstance(content, list) else ()
    return [it for it in parts if isinstance(it, Mapping)]


def _mapping(value: object) -> State:
    return value if isinstance(value, Mapping) else EMPTY
