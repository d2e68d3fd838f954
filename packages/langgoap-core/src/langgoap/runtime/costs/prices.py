"""The price of a model call: the user's own, or else the one that genai-prices lists."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

from langgoap.model import checks
from langgoap.model.errors import DefinitionError
from langgoap.model.values import FrozenDict, exact
from langgoap.runtime.costs.bill import Bill

Rates: TypeAlias = Mapping[str, Mapping[str, float]]
"""Dollars for 1,000 tokens, by model: `{"my-model": {"input": 0.001, "output": 0.002}}`."""

_SIDES = ("input", "output")
_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")


def checked_rates(rates: Rates | None) -> Rates:
    found = checks.mapping("cost_per_1k_tokens", rates)
    for name, rate in found.items():
        field = f"cost_per_1k_tokens[{name!r}]"
        if not isinstance(rate, Mapping) or set(rate) != set(_SIDES):
            raise DefinitionError(f'{field} must look like {{"input": 0.001, "output": 0.002}}.')
        checks.amounts(field, rate)
    return found


def price_of(bill: Bill, rates: Rates) -> tuple[Decimal, bool]:
    """What is known of a call's price, and whether that is all of it."""
    for name in (*bill.names, *(_DATE.sub("", name) for name in bill.names)):
        if rate := rates.get(name):
            parts = (exact(rate[side]) * bill.usage.get(f"{side}_tokens", 0) for side in _SIDES)
            return sum(parts, Decimal()) / 1000, bool(bill.tokens) or not any(rate.values())
    if bill.is_local:
        return Decimal(), True
    listed = _listed_price(bill) if bill.tokens and not bill.is_ollama_cloud else None
    return listed or Decimal(), listed is not None and bill.is_complete


def _listed_price(bill: Bill) -> Decimal | None:
    from genai_prices import Usage, calc_price  # slow to load

    # A ValueError is for counts that contradict each other.
    with suppress(ValueError):
        usage, context = Usage(**bill.counts), bill.context or None
        # One provider's client often speaks to another's server, so the name alone is tried too.
        for name, host in product(bill.names, (bill.provider, None)):
            with suppress(LookupError):
                return calc_price(usage, name, provider_id=host, price_context=context).total_price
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
