"""Counts model calls, and prices them with genai-prices, offline."""

from langgoap.runtime.costs.meter import CostAccumulator, metering, rates_among
from langgoap.runtime.costs.prices import DEFAULT_COST_PER_1K_TOKENS, Rates

__all__ = ["DEFAULT_COST_PER_1K_TOKENS", "CostAccumulator", "Rates", "metering", "rates_among"]
