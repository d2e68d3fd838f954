"""Counts model calls, and prices them with genai-prices, offline."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from itertools import product
from threading import Lock
from typing import Any, TypeAlias
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, Callbacks
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.tracers.context import register_configure_hook

from langgoap.model import checks
from langgoap.model.errors import DefinitionError
from langgoap.model.values import EMPTY, FrozenDict, State, exact

Rates: TypeAlias = Mapping[str, Mapping[str, float]]
"""Dollars for 1,000 tokens, by model: `{"my-model": {"input": 0.001, "output": 0.002}}`."""

_SIDES = ("input", "output")
_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")


class _ModelCallback(BaseCallbackHandler):
    ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(self) -> None:
        # The first call to be priced loads the price list, which must not block an event loop.
        self.run_inline = "genai_prices.data" in sys.modules

    def on_chat_model_start(self, serialized: dict[str, Any], messages: Any, **kwargs: Any) -> None:
        self.on_llm_start(serialized, [], **kwargs)


class CostAccumulator(_ModelCallback):
    """A LangChain callback that adds up model calls, their tokens and their price.

    Args:
        world_state: A dict in which the three totals are kept up to date, under their names.
        cost_per_1k_tokens: Your own prices, which come before the known ones:
            `{"my-model": {"input": 0.001, "output": 0.002}}`.

    Attributes:
        total_cost_usd: The price of the calls that could be priced.
        total_tokens: Input and output tokens.
        llm_call_count: Calls started, failed ones too.
        unpriced: The models that had no known price, or reported no usage.
    """

    def __init__(
        self,
        world_state: MutableMapping[str, Any] | None = None,
        *,
        cost_per_1k_tokens: Rates | None = None,
    ) -> None:
        super().__init__()
        self.cost_per_1k_tokens = _checked(cost_per_1k_tokens)
        self.total_cost_usd = 0.0
        self.total_tokens = 0
        self.llm_call_count = 0
        self.unpriced: set[str] = set()
        self._world_state = world_state
        self._lock = Lock()
        # For each call under way, its metadata, once for each route by which it reaches us.
        self._open: dict[UUID | None, list[State]] = {}
        self._add()

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **kwargs: Any) -> None:
        """Count the call now: one that is abandoned never ends."""
        with self._lock:
            routes = self._open.setdefault(kwargs.get("run_id"), [])
            routes.append(kwargs.get("metadata") or EMPTY)
            self._add(calls=len(routes) == 1)

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        """Add the call's tokens and price."""
        if (request := self._close(kwargs.get("run_id"))) is not None:
            self._charge(request, response)

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        """Charge a failed call only if it had begun to answer."""
        request, partial = self._close(kwargs.get("run_id")), kwargs.get("response")
        if request is None or partial is None:
            return
        if _report(partial)[0] or any(it.text for row in partial.generations for it in row):
            self._charge(request, partial)

    def _close(self, run_id: UUID | None) -> State | None:
        """The call's metadata, or `None` if its end will arrive by another route too."""
        with self._lock:
            if run_id not in self._open:
                self._add(calls=1)
                return EMPTY
            request = self._open[run_id].pop()
            if self._open[run_id]:
                return None
            del self._open[run_id]
            return request

    def _charge(self, request: State, response: LLMResult) -> None:
        usage, reply = _report(response)
        if usage.get("total_cost") == 0:  # LangChain's mark on an answer from its own cache
            return
        given = (reply.get("model_name"), reply.get("model"), request.get("ls_model_name"))
        names = [name for name in given if name and isinstance(name, str)]
        price = None
        try:
            if usage:
                price = self._own_price(names, usage)
            if usage and price is None:
                price = _known_price(names, request.get("ls_provider"), usage, reply)
        finally:  # LangChain only logs a callback's error, and the call must not pass as free.
            with self._lock:
                if price is None:
                    self.unpriced.add(names[0] if names else "an unnamed model")
                self._add(tokens=usage.get("total_tokens", 0), usd=price or Decimal())

    def _own_price(self, names: list[str], usage: State) -> Decimal | None:
        for name in (*names, *(_DATE.sub("", name) for name in names)):
            if rate := self.cost_per_1k_tokens.get(name):
                parts = (exact(rate[side]) * usage.get(f"{side}_tokens", 0) for side in _SIDES)
                return sum(parts, Decimal()) / 1000
        return None

    def _add(self, calls: int = 0, tokens: int = 0, usd: Decimal = Decimal()) -> None:
        self.llm_call_count += calls
        self.total_tokens += tokens
        if usd:
            self.total_cost_usd = float(exact(self.total_cost_usd) + usd)
        if self._world_state is not None:
            for key in ("total_cost_usd", "total_tokens", "llm_call_count"):
                self._world_state[key] = getattr(self, key)


def rates_among(callbacks: Callbacks) -> Rates:
    """The prices that were given to any `CostAccumulator` among these callbacks."""
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks
    meters = [it for it in handlers or () if isinstance(it, CostAccumulator)]
    return {name: rate for it in meters for name, rate in it.cost_per_1k_tokens.items()}


def _checked(rates: Rates | None) -> Rates:
    found = checks.mapping("cost_per_1k_tokens", rates)
    for name, rate in found.items():
        field = f"cost_per_1k_tokens[{name!r}]"
        if not isinstance(rate, Mapping) or set(rate) != set(_SIDES):
            raise DefinitionError(f'{field} must look like {{"input": 0.001, "output": 0.002}}.')
        checks.amounts(field, rate)
    return found


def _report(response: LLMResult) -> tuple[State, State]:
    """A call's usage, and its metadata. Of several choices, each holds the usage of all."""
    reply = response.llm_output or {}
    first = next((it for row in response.generations for it in row), None)
    if isinstance(first, ChatGeneration):
        reply = reply | first.message.response_metadata
        if usage := getattr(first.message, "usage_metadata", None):
            return usage, reply
    old = reply.get("token_usage") or {}
    if "prompt_tokens" not in old:
        return EMPTY, reply
    read, written = old["prompt_tokens"], old.get("completion_tokens", 0)
    return {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}, reply


def _known_price(
    names: list[str], provider: str | None, usage: State, reply: State
) -> Decimal | None:
    from genai_prices import Usage, calc_price  # slow to load

    tier = reply.get("service_tier")
    details: Counter[str] = Counter()
    for kind, tokens in (usage.get("input_token_details") or {}).items():
        details[kind.removeprefix(f"{tier}_")] += tokens or 0
    for_an_hour = details["ephemeral_1h_input_tokens"]
    written = max(details["cache_creation"], details["ephemeral_5m_input_tokens"] + for_an_hour)
    billed = Usage(
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cache_read_tokens=details["cache_read"],
        cache_write_tokens=written,
        cache_write_1h_tokens=for_an_hour,
        input_audio_tokens=details["audio"],
        cache_audio_read_tokens=0,  # not reported, so audio is charged in full
        output_audio_tokens=(usage.get("output_token_details") or {}).get("audio"),
    )
    context = {"service_tier": tier} if tier else None
    # One provider's client often speaks to another's server, so the name alone is tried too.
    for name, host in product(names, (provider, None)):
        with suppress(LookupError):
            return calc_price(billed, name, provider_id=host, price_context=context).total_price
    return None


class _ListPrices(Rates):
    @cached_property
    def _rates(self) -> Rates:
        from genai_prices.data_snapshot import get_snapshot

        def per_1k(per_million: Any) -> float:
            return float(getattr(per_million, "base", per_million or 0) / 1000)

        rates, now = {}, datetime.now(UTC)
        for provider in reversed(get_snapshot().providers):  # the first one wins, as in lookups
            for model in provider.models:
                price = model.get_prices(now)
                by_maker = provider.model_match and provider.model_match.is_match(model.id)
                if by_maker and price.input_mtok is not None:
                    rates[model.id] = FrozenDict(
                        input=per_1k(price.input_mtok), output=per_1k(price.output_mtok)
                    )
        return rates

    def __getitem__(self, model: str) -> Mapping[str, float]:
        return self._rates[model]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rates)

    def __len__(self) -> int:
        return len(self._rates)


DEFAULT_COST_PER_1K_TOKENS: Rates = _ListPrices()
"""The makers' list prices from genai-prices: `{"gpt-4o": {"input": ..., "output": ...}, ...}`."""


class _Meter(_ModelCallback):
    """Passes model calls to every accumulator that is open, so that runs may nest."""

    def __init__(self, *accumulators: CostAccumulator) -> None:
        super().__init__()
        self.accumulators = accumulators

    def on_llm_start(self, *args: Any, **kwargs: Any) -> None:
        for accumulator in self.accumulators:
            accumulator.on_llm_start(*args, **kwargs)

    def on_llm_end(self, *args: Any, **kwargs: Any) -> None:
        for accumulator in self.accumulators:
            accumulator.on_llm_end(*args, **kwargs)

    def on_llm_error(self, *args: Any, **kwargs: Any) -> None:
        for accumulator in self.accumulators:
            accumulator.on_llm_error(*args, **kwargs)


_METER: ContextVar[_Meter | None] = ContextVar("langgoap_meter", default=None)
register_configure_hook(_METER, inheritable=True)


@contextmanager
def metering(accumulator: CostAccumulator) -> Iterator[CostAccumulator]:
    """Count each LangChain model call that is made in this context, once, with no wiring."""
    outer = _METER.get()
    token = _METER.set(_Meter(accumulator, *(outer.accumulators if outer else ())))
    try:
        yield accumulator
    finally:
        _METER.reset(token)
