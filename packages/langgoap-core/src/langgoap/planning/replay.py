"""Follow a list of steps from the start: the one judge of what a plan does and is worth."""

from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from types import MappingProxyType

import langgoap.scheduling as scheduling
from langgoap.model.action import MAKESPAN, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec, Maximize, Measure
from langgoap.model.goal import Goal, GoalSpec
from langgoap.model.limits import MAX_PLAN_STEPS
from langgoap.model.plan import CSPMetadata, Plan, PlanMetadata
from langgoap.model.score import BendableScore, HardSoftScore, Score, SimpleScore
from langgoap.model.values import State, exact, holds, total, unmet
from langgoap.planning.compile.callables import PENDING, evaluate
from langgoap.planning.compile.relevance import held_back
from langgoap.planning.effort import Effort
from langgoap.planning.route import Route


class Replay:
    """What `steps` do from `start`, judged against one route, in time linear in the steps."""

    def __init__(
        self,
        start: State,
        route: Route,
        catalog: Catalog,
        steps: Sequence[ActionSpec],
        effort: Effort | None = None,
    ) -> None:
        self.route, self.catalog, self.steps, self.effort = route, catalog, steps, effort
        self.state = {key: value for key, value in start.items() if value is not PENDING}
        self.written = start.keys() - self.state.keys()
        self.costs: list[float] = []
        # For each part but the last, how many steps had run when it was reached.
        self.barriers: list[int] = []
        self._held = held_back(route, catalog)
        self._misstep: str | None = None
        # A draft is judged by a quick schedule. Only if it wins is its shortest one sought.
        self.draft = False
        view = MappingProxyType(self.state)
        for position, action in enumerate(steps):
            if len(route.parts) > 1:
                self._pass_parts(position)
            self._misstep = self._misstep or self._blocked(action)
            cost, effects = action.cost, action.effects
            if callable(cost) or callable(effects):
                # A callable may count on its preconditions.
                cost, effects = (0.0, {}) if self._misstep else evaluate(action, view)
            self.costs.append(cost)
            self.state.update(effects)
            self.written.update(catalog.outputs_of(action))
        self._pass_parts(len(steps))

    def _pass_parts(self, position: int) -> None:
        parts, passed = self.route.parts, self.barriers
        while len(passed) < len(parts) - 1 and not self._missing(parts[len(passed)]):
            passed.append(position)

    def _absent(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if key not in self.state and key not in self.written]

    def _missing(self, part: GoalSpec) -> list[str]:
        return unmet(self.state, part.conditions) + self._absent(part.outputs)

    def _blocked(self, action: ActionSpec) -> str | None:
        for key, wanted in action.preconditions.items():
            if not holds(self.state, key, wanted):
                return f"{action.name!r} needs {key} = {wanted!r}, which does not hold by then."
        for key in action.inputs:
            if (
                key not in self.written
                and key not in self.state
                and key in self.catalog.dependencies_of(action)
            ):
                return f"{action.name!r} needs the input {key!r}, which no earlier step writes."
        if self._held and (stage := self._held.get(action.name, 0)) > len(self.barriers):
            return f"{action.name!r} is for a later goal, and comes before goal {stage} is reached."
        if action.uses and (clause := scheduling.over_capacity(action, self.route.capacities)):
            return f"{action.name!r} {clause}."
        return None

    @property
    def flaw(self) -> str | None:
        """Why the steps don't reach the route's goals within its hard bounds, if they don't."""
        if self._misstep:
            return self._misstep
        parts, reached = self.route.parts, len(self.barriers)
        if missing := self._missing(parts[reached]):
            which = f"goal {reached + 1} of {len(parts)}" if len(parts) > 1 else "the goal"
            return f"The steps do not reach {which}: {missing[0]!r} is not as it asks."
        for bound, _ in self.excesses(hard=True):
            used = quantity(bound, self.used(bound))
            return f"The steps come to {used}, which breaks {describe(bound)}."
        return None

    @cached_property
    def dependencies(self) -> list[tuple[int, ...]]:
        return scheduling.dependencies(self.steps, self.catalog, barriers=set(self.barriers))

    @cached_property
    def schedule(self) -> scheduling.Schedule:
        seconds = self.effort.seconds_left if self.effort else None
        if self.draft or (self.effort and not self.effort.allows_cpsat):
            seconds = 0
        capacities = self.route.capacities
        return scheduling.schedule(self.steps, self.dependencies, capacities, seconds=seconds)

    def _sum(self, measure: Measure) -> Decimal:
        if measure.key == MAKESPAN:
            return exact(self.schedule.makespan.total_seconds())
        return _exact_sum(map(measure.amount, self.steps, self.costs))

    def used(self, measure: Measure) -> float:
        """The plan's sum under `measure`, or the length of its schedule in seconds."""
        return float(self._sum(measure))

    def excesses(self, *, hard: bool) -> list[tuple[ConstraintSpec, float]]:
        """The hard or the soft bounds that the plan misses, each with the amount."""
        found = []
        for bound in self.route.bounds:
            if bound.hard == hard:
                used = self._sum(bound)  # As a float, it could be rounded into the bound.
                over = 0 if bound.max is None else used - exact(bound.max)
                if (excess := max(over, exact(bound.min or 0) - used)) > 0:
                    found.append((bound, float(excess)))
        return found

    @cached_property
    def cost(self) -> float:
        return float(_exact_sum(self.costs))

    @cached_property
    def rank(self) -> tuple[float, ...]:
        """The objectives in order, each signed so that less is better. Last comes the cost, with
        the price of each soft excess and of each soft goal that is not met."""
        extras = [
            exact(it.weight) for it in self.route.soft_goals if unmet(self.state, it.conditions)
        ]
        extras += [exact(it.weight) * exact(excess) for it, excess in self.excesses(hard=False)]
        signed = [
            -self.used(objective) if objective.direction is Maximize else self.used(objective)
            for objective in self.route.ranking.values()
        ]
        return (*signed, float(_exact_sum(self.costs) + sum(extras)) if extras else self.cost)

    def _score(self) -> Score:
        if not (self.route.measures or self.route.soft_goals):
            return SimpleScore(0.0 - self.cost)
        levels = [0.0 - level for level in self.rank]
        hard = 0.0 - total(excess for _, excess in self.excesses(hard=True))
        return BendableScore([hard], levels) if self.route.ranking else HardSoftScore(hard, *levels)

    def _csp(self, optimal: bool) -> CSPMetadata | None:
        timed = self.route.timed or any(it.duration is not None for it in self.steps)
        if not (timed or self.route.measures):
            return None
        spent: dict[str, list[float]] = {}
        for action in self.steps:
            for key, amount in action.resources.items():
                spent.setdefault(key, []).append(amount)
        shortest = not timed or self.schedule.optimal or self.route.ranks_makespan
        return CSPMetadata(
            "optimal" if optimal and shortest else "feasible",
            {key: float(_exact_sum(spent[key])) for key in sorted(spent)},
            {name: self.used(objective) for name, objective in self.route.ranking.items()},
            self.schedule.entries if timed else (),
            self.schedule.makespan if timed else None,
        )

    def to_plan(self, *, optimal: bool = False, lower_bound: float = 0.0) -> Plan:
        if self.draft and not self.route.ranks_makespan:
            self.draft = False
            for cached in ("schedule", "rank"):
                vars(self).pop(cached, None)
        return Plan(
            self.steps,
            self.cost,
            optimal=optimal,
            lower_bound=self.cost if optimal else min(self.cost, lower_bound),
            score=self._score(),
            dependencies=self.dependencies,
            metadata=PlanMetadata(self._csp(optimal)),
        )


def _exact_sum(amounts: Iterable[float]) -> Decimal:
    """A long plan repeats a few amounts, and to make one exact is slow."""
    counts: dict[float, int] = {}
    for amount in amounts:
        counts[amount] = counts.get(amount, 0) + 1
    return sum([exact(amount) * count for amount, count in counts.items()], Decimal())


def quantity(bound: ConstraintSpec, amount: float) -> str:
    """An amount of what `bound` counts. A time is in the largest unit that divides it."""
    if bound.key != MAKESPAN:
        return f"{amount:.15g}"
    units = (("day", 86_400), ("hour", 3_600), ("minute", 60))
    unit, size = next((it for it in units if amount and not amount % it[1]), ("second", 1))
    return f"{amount / size:.15g} {unit}{'' if amount == size else 's'}"


def describe(bound: ConstraintSpec) -> str:
    """A bound in words, such as "the bound on cost_usd (at most 1.5)"."""
    if (bound.key, bound.name, bound.min) == (MAKESPAN, "deadline", None):
        return f"the deadline of {quantity(bound, bound.max or 0)}"
    sides = (("at least", bound.min), ("at most", bound.max))
    limits = [f"{words} {quantity(bound, limit)}" for words, limit in sides if limit is not None]
    name = f" {bound.name!r}" if bound.name else ""
    return f"the bound{name} on {bound.key} ({' and '.join(limits)})"


def best_of(replays: Sequence[Replay]) -> Replay:
    """The best of several plans. Objectives rank them only if their routes agree on those."""
    rankings = [list(replay.route.ranking.values()) for replay in replays]
    alike = all(ranking == rankings[0] for ranking in rankings)
    return min(replays, key=lambda replay: replay.rank if alike else replay.rank[-1:])


def _replay(start: State, goal: Goal, catalog: Catalog, steps: Sequence[ActionSpec]) -> Replay:
    """The replay on the route that the steps serve best."""
    start = catalog.start_state(start, goal)
    replays = [Replay(start, route, catalog, steps) for route in Route.all_of(goal)]
    if len(replays) == 1:
        return replays[0]
    return best_of([replay for replay in replays if not replay.flaw] or replays[:1])


def find_flaw(
    start: State,
    goal: Goal,
    catalog: Catalog,
    steps: Sequence[ActionSpec],
    blacklisted: Collection[str] = (),
) -> str | None:
    """Why `steps` are not a valid plan, in a sentence; or `None` if they are one."""
    if len(steps) > MAX_PLAN_STEPS:
        return f"The plan has more than {MAX_PLAN_STEPS:,} steps, the limit."
    barred, seen = set(blacklisted), set()
    for action in steps:
        if not isinstance(action, ActionSpec):
            return f"A step must be an ActionSpec, not a {type(action).__name__}."
        known = catalog.by_name.get(action.name)
        if known is not action and known != action:
            return f"{action.name!r} is not one of the actions."
        if action.name in barred:
            return f"{action.name!r} is blacklisted."
        if action.name in seen and action.single_use:
            return f"{action.name!r} may run only once, and the plan holds it twice."
        seen.add(action.name)
    return _replay(start, goal, catalog, steps).flaw


def build_plan(
    start: State,
    goal: Goal,
    catalog: Catalog,
    steps: Sequence[ActionSpec],
    *,
    optimal: bool = False,
    lower_bound: float = 0.0,
) -> Plan:
    """`steps` as a `Plan`, with its cost, score, dependencies and schedule filled in."""
    return _replay(start, goal, catalog, steps).to_plan(optimal=optimal, lower_bound=lower_bound)
