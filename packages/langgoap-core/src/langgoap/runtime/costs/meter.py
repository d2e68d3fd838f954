"""Adds up model calls, through LangChain's callbacks."""

import sys
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Decimal
from threading import Lock
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, Callbacks
from langchain_core.outputs import ChatGenerationChunk, LLMResult
from langchain_core.tracers.context import register_configure_hook

from langgoap.model.values import EMPTY, State, exact
from langgoap.rules.ledger import TOTALS
from langgoap.runtime.costs.bill import Bill, bill_for, bill_for_failure
from langgoap.runtime.costs.prices import Rates, checked_rates, price_of

_UNNAMED = "an unnamed model"


@dataclass
class _OpenCall:
    """A call under way.

    Attributes:
        routes: By how many routes it reaches the accumulator. Each brings every event.
        chunks: What it has streamed, which LangChain does not pass on with an error.
        has_begun: Whether it has streamed a content block as an event, with no chunk.
    """

    request: State = EMPTY
    routes: int = 0
    chunks: list[Any] = field(default_factory=list)
    has_begun: bool = False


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
        unpriced: The models with a call whose price is not known, for want of a rate or of usage.
        unmetered: The models with a call that reported no usage.

    Example:
        ```python
        costs = CostAccumulator()
        llm.invoke("Hello", {"callbacks": [costs]})
        print(costs.total_cost_usd)
        ```
    """

    def __init__(
        self,
        world_state: MutableMapping[str, Any] | None = None,
        *,
        cost_per_1k_tokens: Rates | None = None,
    ) -> None:
        super().__init__()
        self.cost_per_1k_tokens = checked_rates(cost_per_1k_tokens)
        self.total_cost_usd = 0.0
        self.total_tokens = 0
        self.llm_call_count = 0
        self.unpriced: set[str] = set()
        self.unmetered: set[str] = set()
        self._world_state = world_state
        self._lock = Lock()
        self._open: dict[UUID | None, _OpenCall] = {}
        self._add()

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **kwargs: Any) -> None:
        """Count the call now: one that is abandoned never ends."""
        with self._lock:
            request = kwargs.get("metadata") or EMPTY
            call = self._open.setdefault(kwargs.get("run_id"), _OpenCall(request))
            call.routes += 1
            self._add(calls=call.routes == 1)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        """Keep the chunk, in case the stream breaks off."""
        call = self._open.get(kwargs.get("run_id"))
        if call and chunk is not None and not (call.chunks and call.chunks[-1] is chunk):
            call.chunks.append(chunk)

    def on_stream_event(self, event: Any, **kwargs: Any) -> None:
        """Note that the model has begun to answer."""
        if call := self._open.get(kwargs.get("run_id")):
            call.has_begun |= str(event.get("event")).startswith("content-block")

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        """Add the call's tokens and price."""
        if call := self._close(kwargs.get("run_id")):
            with self._never_free(call):
                self._charge(bill_for(call.request, response))

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        """Charge a failed call if its provider had begun to answer."""
        if not (call := self._close(kwargs.get("run_id"))):
            return
        with self._never_free(call):
            response = kwargs.get("response") or LLMResult(generations=[])
            if call.chunks:
                response = LLMResult(generations=[[_joined(call.chunks)]])
            if bill := bill_for_failure(call.request, error, response):
                self._charge(bill)
            elif call.has_begun:
                self._charge(bill_for(call.request, response))

    def _close(self, run_id: UUID | None) -> _OpenCall | None:
        """The call, or `None` if its end will arrive by another route too."""
        with self._lock:
            if run_id not in self._open:
                self._add(calls=1)
                return _OpenCall()
            self._open[run_id].routes -= 1
            return None if self._open[run_id].routes else self._open.pop(run_id)

    @contextmanager
    def _never_free(self, call: _OpenCall) -> Iterator[None]:
        """LangChain only logs a callback's error, and the call must not pass as free."""
        try:
            yield
        except Exception:
            name = call.request.get("ls_model_name") or _UNNAMED
            self.unpriced.add(name)
            self.unmetered.add(name)
            raise

    def _charge(self, bill: Bill) -> None:
        if bill.is_cached:
            return
        usd, is_whole = price_of(bill, self.cost_per_1k_tokens)
        name = bill.names[0] if bill.names else _UNNAMED
        with self._lock:
            if not is_whole:
                self.unpriced.add(name)
            if not bill.tokens:
                self.unmetered.add(name)
            self._add(tokens=bill.tokens, usd=usd)

    def _add(self, calls: int = 0, tokens: int = 0, usd: Decimal = Decimal()) -> None:
        self.llm_call_count += calls
        self.total_tokens += tokens
        if usd:
            self.total_cost_usd = float(exact(self.total_cost_usd) + usd)
        if self._world_state is not None:
            for key in TOTALS:
                self._world_state[key] = getattr(self, key)


def _joined(chunks: list[Any]) -> Any:
    first, *rest = chunks
    # Only a chat chunk takes a list, which it adds in one pass.
    return first + rest if isinstance(first, ChatGenerationChunk) else sum(rest, first)


def rates_among(callbacks: Callbacks) -> Rates:
    """The prices that were given to any `CostAccumulator` among these callbacks."""
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks
    meters = [it for it in handlers or () if isinstance(it, CostAccumulator)]
    return {name: rate for it in meters for name, rate in it.cost_per_1k_tokens.items()}


class _Meter(_ModelCallback):
    """Passes model calls to every accumulator that is open, so that runs may nest."""

    def __init__(self, *accumulators: CostAccumulator) -> None:
        super().__init__()
        self.accumulators = accumulators

    def on_llm_start(self, *args: Any, **kwargs: Any) -> None:
        for accumulator in self.accumulators:
            accumulator.on_llm_start(*args, **kwargs)

    def on_llm_new_token(self, *args: Any, **kwargs: Any) -> None:
        for accumulator in self.accumulators:
            accumulator.on_llm_new_token(*args, **kwargs)

    def on_stream_event(self, *args: Any, **kwargs: Any) -> None:
        for accumulator in self.accumulators:
            accumulator.on_stream_event(*args, **kwargs)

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
