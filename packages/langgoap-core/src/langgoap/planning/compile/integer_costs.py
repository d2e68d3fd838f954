"""Costs, resources and bounds as whole numbers of one unit, so that all sums are exact."""

from collections.abc import Iterable, Sequence
from math import lcm
from typing import NamedTuple

from langgoap.model.action import MAKESPAN, ActionSpec
from langgoap.model.constraints import Maximize, Measure
from langgoap.model.values import exact
from langgoap.planning.route import Route

STEPS = 1 << 16
"""More than the ops in any plan."""


class Bound(NamedTuple):
    """Limits on one column. `weight`, a ratio, is the cost of each unit of excess if it is soft."""

    column: int
    least: int | None
    most: int | None
    weight: tuple[int, int] | None


class IntegerCosts:
    """What each op consumes.

    A *price* is one integer that ranks plans as their objectives do (if `route.additive`), then as
    their cost does, and then by how few free steps they hold. Every action has a price above zero,
    so a plan of least price holds no needless step.

    Attributes:
        unit: How many of the whole numbers here make 1.
        measures: What each column but the first sums. Column 0 is cost, with forgone soft goals.
        columns: What each op adds to each sum. A makespan is no sum, and gets 0.
        bounds: The constraints.
        caps: The column and the most of each hard bound on a sum.
        ranking: For each objective, its column and its sign, such that less is better.
        of_op: The price of each op.
    """

    def __init__(
        self,
        route: Route,
        actions: Sequence[ActionSpec],
        costs: Sequence[float | None],
        weights: Sequence[float],
        *,
        dynamic: bool,
    ) -> None:
        """`costs` has `None` for one that is not known yet; `weights` are for bookkeeping ops."""
        self.measures: list[Measure] = route.measures
        self.bounds: list[Bound] = []
        self.ranking: list[tuple[int, int]] = []
        known = [cost or 0.0 for cost in costs]
        columns = [[*known, *weights]]
        columns += [
            [*map(it.amount, actions, known), *[0.0] * len(weights)] for it in self.measures
        ]
        limits = [it for bound in route.bounds for it in (bound.min, bound.max) if it is not None]
        ratios = {it: exact(it).as_integer_ratio() for it in set(limits).union(*columns)}
        soft = {
            it.weight: exact(it.weight).as_integer_ratio() for it in route.bounds if not it.hard
        }
        # Durations are in microseconds, and a callable's cost is taken to 24 decimal places.
        finest = 10**24 if dynamic else 10**6 if route.timed else 1
        self.unit = lcm(finest, *[per for _, per in ratios.values()])
        self.unit *= lcm(*[per for _, per in soft.values()])
        whole = {it: count * self.unit // per for it, (count, per) in ratios.items()}
        self.columns = [list(map(whole.__getitem__, column)) for column in columns]

        for column, bound in enumerate(route.bounds, 1):
            least, most = (None if it is None else whole[it] for it in (bound.min, bound.max))
            self.bounds.append(
                Bound(column, least, most, None if bound.hard else soft[bound.weight])
            )
        for column, objective in enumerate(route.ranking.values(), 1 + len(route.bounds)):
            self.ranking.append((column, -1 if objective.direction is Maximize else 1))
        self.makespans = [i for i, it in enumerate(self.measures, 1) if it.key == MAKESPAN]
        self.caps = [
            (column, most)
            for column, _, most, weight in self.bounds
            if most is not None and not weight and column not in self.makespans
        ]

        self._signs = [*self.ranking, (0, 1)]
        self._signs += [(it.column, 1) for it in self.bounds if it.most is not None]
        self._signs += [(it.column, -1) for it in self.bounds if it.least]

        # A step may pay for itself exactly, by lowering a callable's cost. So then all steps count.
        self._toll = int(dynamic)
        self._levels = [column for column, _ in self.ranking] if route.additive else []
        if self._levels:
            self._radix = STEPS * (10**333 if dynamic else max(whole.values(), default=0) + 1)
            self.of_op = list(map(self.price, zip(*self.columns, strict=True)))
        else:
            self.of_op = [cost * STEPS + self._toll or 1 for cost in self.columns[0]]
        for op, weight in enumerate(weights, len(actions)):
            self.of_op[op] -= not weight

    def price(self, row: Sequence[int]) -> int:
        """The price of an action that adds `row` to the columns."""
        ahead = 0
        for column in self._levels:
            ahead = (ahead + row[column]) * self._radix
        return (ahead + row[0]) * STEPS + self._toll or 1

    def signed(self, row: Sequence[int]) -> tuple[int, ...]:
        """The objectives, the cost, and what the bounds count, signed so that less is better."""
        return tuple([sign * row[column] for column, sign in self._signs])

    def whole(self, amount: float) -> int:
        return int(exact(amount) * self.unit)

    def row(self, action: ActionSpec, cost: float) -> tuple[int, ...]:
        """What a call of `action` at this cost adds to each column."""
        amounts: Iterable[float] = (cost, *[it.amount(action, cost) for it in self.measures])
        return tuple(map(self.whole, amounts))

    def least_cost(self, price: int) -> float:
        """A bound on the cost with forgone soft goals, given a bound on the price."""
        return 0.0 if self._levels else price // STEPS / self.unit
