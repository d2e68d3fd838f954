"""What has been spent. Every attempt is charged before it starts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Protocol, TypeAlias

from langgoap.model.action import COST, COST_USD, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec, Measure
from langgoap.model.values import State, exact, total
from langgoap.rules.records import StepRecord

Amounts: TypeAlias = Mapping[str, float]
"""By resource, and under `"cost"`."""

TOTALS = {"total_cost_usd": "model_usd", "total_tokens": "tokens", "llm_call_count": "llm_calls"}
"""The keys of the world state that add up model calls, each with its name in a record's usage."""


def added(sums: Amounts | None, amounts: Amounts) -> dict[str, float]:
    if not sums:
        return dict(amounts)
    return {**sums, **{key: total([sums.get(key, 0.0), it]) for key, it in amounts.items()}}


def declared_price(action: ActionSpec, cost: float) -> dict[str, float]:
    return {COST: cost, **action.resources}


def price_of_undo(action: ActionSpec) -> Amounts:
    """What the caps keep free for as long as a step of `action` may have to be undone."""
    return action.undo.resources if isinstance(action.undo, ActionSpec) else {}


class Meter(Protocol):
    """The sums of an attempt's model calls."""

    llm_call_count: int
    total_tokens: int
    total_cost_usd: float


@dataclass(slots=True)
class Report:
    """What one attempt turned out to use.

    Attributes:
        charged: What it reported through `current_call().charge`.
        usage: Its model calls, as in a record.
    """

    charged: dict[str, float] = field(default_factory=dict)
    usage: dict[str, float] = field(default_factory=dict)

    def count(self, meter: Meter, before: State, updates: object) -> None:
        """Count an attempt's model calls, and what its `updates` add to the state's totals."""
        if meter.llm_call_count:
            self.usage = {name: getattr(meter, key) for key, name in TOTALS.items()}
        if not isinstance(updates, dict) or TOTALS.keys().isdisjoint(updates):
            return
        own = {
            name: gain
            for key, name in TOTALS.items()
            if key in updates
            and (gain := total([_number(updates[key]), -_number(before.get(key))])) > 0
        }
        # An action with a CostAccumulator of its own reports the very calls that were metered.
        if own.get("llm_calls") and own["llm_calls"] == self.usage.get("llm_calls"):
            self.usage |= {name: max(it, self.usage.get(name, 0)) for name, it in own.items()}
        else:
            self.usage = added(self.usage, own)

    def totals(self, world: State) -> dict[str, float]:
        """The totals of the world state, with this attempt added."""
        sums = {
            key: total([_number(world.get(key)), self.usage.get(name, 0)])
            for key, name in TOTALS.items()
            if self.usage.get(name) or self.usage.get("llm_calls")
        }
        return {key: it if key == "total_cost_usd" else int(it) for key, it in sums.items()}

    def excess(self, action: ActionSpec) -> dict[str, float]:
        """How far it passed what its action declares, which has been charged already."""
        used = added(self.charged, {COST_USD: self.usage.get("model_usd", 0.0)})
        over = {key: total([it, -action.resources.get(key, 0.0)]) for key, it in used.items()}
        return {key: amount for key, amount in over.items() if amount > 0}


def _number(value: object) -> float:
    return float(value) if isinstance(value, Real | Decimal) and float(value) < 1e300 else 0.0


class Ledger:
    """The sums of the records' charges, exact in decimals."""

    def __init__(self, catalog: Catalog, records: Iterable[StepRecord] = ()) -> None:
        self._catalog = catalog
        self._spent: dict[str, Decimal] = defaultdict(Decimal)
        self._reserved: dict[str, Decimal] = defaultdict(Decimal)
        self._by_action: dict[str, dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
        self.calls = 0
        self.usage: dict[str, float] = {}
        for record in records:
            self.calls += record.calls
            self._add(self._spent, record, record.charges)
            if record.usage:
                self.usage = added(self.usage, record.usage)
            if record.reserved:
                self._add(self._reserved, record, record.reserved)

    def _add(self, sums: dict[str, Decimal], record: StepRecord, amounts: Amounts) -> None:
        own = self._by_action[record.action]
        for key, amount in amounts.items():
            sums[key] += (amount_exact := exact(amount))
            own[key] += amount_exact

    def charge(self, record: StepRecord, amounts: Amounts) -> None:
        record.charges = added(record.charges, amounts)
        self._add(self._spent, record, amounts)

    def charge_attempt(self, record: StepRecord, price: Amounts) -> None:
        self.calls += 1
        record.calls += 1
        record.attempts += 1
        self.charge(record, price)

    def charge_report(self, record: StepRecord, action: ActionSpec, report: Report) -> Amounts:
        """An attempt costs what it declared or what it used, whichever is more."""
        if not (report.usage or report.charged):
            return {}
        if report.usage:
            record.usage = added(record.usage, report.usage)
            self.usage = added(self.usage, report.usage)
        self.charge(record, excess := report.excess(action))
        return excess

    def reserve(self, record: StepRecord, amounts: Amounts) -> None:
        """Keep this much room for a step, in place of what was kept for it."""
        if amounts or record.reserved:
            freed = {key: -it for key, it in (record.reserved or {}).items()}
            self._add(self._reserved, record, added(freed, amounts))
            record.reserved = dict(amounts)

    @property
    def spent(self) -> dict[str, float]:
        """The resources that have been charged."""
        return {key: float(it) for key, it in self._spent.items() if key != COST}

    def used(self, measure: Measure) -> float:
        """What counts against a cap: the charges, and the room that is kept for undoing."""
        key, where, known = measure.key, measure.where, self._catalog.by_name
        whole = self._spent.get(key, Decimal()) + self._reserved.get(key, Decimal())
        # Only what is known to lie outside is taken off, so any doubt counts against the cap.
        for name, sums in self._by_action.items() if where else ():
            if where and name in known and not where(known[name]):
                whole -= sums.get(key, Decimal())
        return float(whole)

    def broken_cap(
        self, caps: Iterable[ConstraintSpec], attempts: Sequence[tuple[ActionSpec, Amounts]]
    ) -> ConstraintSpec | None:
        """The cap that these attempts, each an action and its price, would pass."""
        for cap in caps:
            amount = total(
                price.get(cap.key, 0.0)
                for action, price in attempts
                if cap.where is None or cap.where(action)
            )
            if amount and cap.max is not None and total([self.used(cap), amount]) > cap.max:
                return cap
        return None
