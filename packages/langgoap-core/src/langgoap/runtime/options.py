"""What a graph is made of: its actions and its options, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from random import Random
from typing import Any, ClassVar, Literal

from langgoap.grounding.scopes import Grounding
from langgoap.journal import Budget, Journal
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.constraints import ConstraintSpec, Measure
from langgoap.model.errors import DefinitionError
from langgoap.model.goal import Goal
from langgoap.model.qos import FIRE_ONCE
from langgoap.model.values import EMPTY, State
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.policies import FirstOfPolicy, TerminationPolicy
from langgoap.rules.undo import is_point_of_no_return
from langgoap.runtime.costs import CostAccumulator, Rates
from langgoap.runtime.sensors import FunctionalSensor, Sensor
from langgoap.runtime.storage.history import StoreExecutionHistory
from langgoap.runtime.stuck import StuckHandler
from langgoap.strategies import PlanningStrategy
from langgoap.strategies.transitions import TransitionModel, expected_catalog
from langgoap.tools import as_action
from langgoap.tracing.tracers import HOOKS


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    """The fields of `GoapGraph`, which describes them. The nodes see only this much of it."""

    actions: Sequence[Entry]
    _: KW_ONLY
    goal: Goal | State | None = None
    constraints: Sequence[ConstraintSpec] = ()
    strategy: PlanningStrategy | None = None
    tracer: object = None
    history: StoreExecutionHistory | None = None
    sensors: Sequence[Sensor | Any] = ()
    stuck_handlers: Sequence[StuckHandler] = ()
    max_stuck_iterations: int = 3
    termination_policies: Sequence[TerminationPolicy] = ()
    cost_per_1k_tokens: Rates | None = None
    transition_model: TransitionModel | None = None
    rng: Random | None = None
    parallel: bool | Literal["read_only"] = "read_only"
    max_concurrency: int | None = None
    journal: Journal | None = None
    budgets: Sequence[Budget] = ()

    has_fixed_goal: ClassVar[bool] = False

    def __post_init__(self) -> None:
        catalog = Catalog.of(self.actions)
        policies = self.termination_policies
        sensors = map(_as_sensor, checks.instances("sensors", self.sensors, object))
        checks.settle(
            self,
            actions=catalog,
            goal=None if self.goal is None else catalog.check_goal(self.goal),
            constraints=checks.instances("constraints", self.constraints, ConstraintSpec),
            sensors=_having("sensors", sensors, "sense"),
            stuck_handlers=_having("stuck_handlers", self.stuck_handlers, "handle"),
            termination_policies=checks.instances(
                "termination_policies", policies, TerminationPolicy
            ),
            budgets=checks.instances("budgets", self.budgets, Budget),
        )
        catalog.check_measures([*self.constraints, *(Measure(it.key) for it in self.budgets)])
        checks.count("max_stuck_iterations", self.max_stuck_iterations)
        CostAccumulator(cost_per_1k_tokens=self.cost_per_1k_tokens)  # it checks the prices
        for field, methods in (("strategy", ["plan"]), ("history", ["record"]), ("tracer", HOOKS)):
            if (part := getattr(self, field)) is not None:
                _having(field, [part], *methods)
        if not isinstance(self.parallel, bool):
            checks.choice("parallel, if it is not a bool,", self.parallel, ["read_only"])
        if self.max_concurrency is not None:
            checks.count("max_concurrency", self.max_concurrency, least=1)
        self._check_journal(catalog)
        catalog.fed_by_type  # noqa: B018 - building it refuses an ambiguous link
        self.undos  # noqa: B018 - refused now, and not when there is something to undo
        Grounding(Knowledge(catalog, EMPTY), self.goal)  # type: ignore[arg-type]  # checks subgoals

    def _check_journal(self, catalog: Catalog) -> None:
        if self.journal is not None:
            checks.instance("journal", self.journal, Journal)
            return
        remedy = 'needs a journal: GoapGraph(..., journal=Journal("sqlite:///runs.db")).'
        if self.budgets:
            raise DefinitionError(f"A Budget {remedy}")
        for action in (it for it in catalog if it.once_per is not None):
            raise DefinitionError(f"Action {action.name!r} has once_per, which {remedy}")

    @cached_property
    def catalog(self) -> Catalog:
        """The actions, indexed."""
        return Catalog.of(self.actions)

    @cached_property
    def expected_catalog(self) -> Catalog:
        """The actions as the planner sees them."""
        model = self.transition_model
        return expected_catalog(self.catalog, model) if model else self.catalog

    @cached_property
    def undos(self) -> Mapping[str, ActionSpec]:
        """The action that takes back a step of each action that has one."""
        return {it.name: _undo_of(it) for it in self.catalog if it.undo}

    @cached_property
    def policy(self) -> TerminationPolicy | None:
        """The termination policies as one."""
        return FirstOfPolicy(*self.termination_policies) if self.termination_policies else None

    @cached_property
    def has_guarded_actions(self) -> bool:
        """Whether some action needs approval, is `FIRE_ONCE`, has an undo, or waits."""
        return any(
            it.fire_once or it.require_human_approval or it.undo or it.waits for it in self.catalog
        )

    def overlaps(self, action: ActionSpec) -> bool:
        """Whether a step of `action` may run beside others."""
        # A question must be the only one open, and must not go stale while other steps end.
        if self.parallel is False or action.require_human_approval or action.waits:
            return False
        # Beside a point of no return, a failure would come too late to undo anything.
        is_final = bool(self.undos) and is_point_of_no_return(action)
        return action.read_only or (self.parallel is True and not is_final)


def _undo_of(action: ActionSpec) -> ActionSpec:
    """Its place in the run is given, so it has no preconditions and no cost to weigh."""
    undo = as_action(action.undo).but(preconditions=EMPTY, effects=EMPTY, cost=0.0, undo=None)
    # To refund twice is as bad as to pay twice.
    is_once = action.fire_once and not isinstance(action.undo, ActionSpec)
    return undo.but(qos=FIRE_ONCE) if is_once else undo


def _as_sensor(given: Any) -> Any:
    is_function = callable(given) and not isinstance(given, type)
    if is_function and not (hasattr(given, "sense") or hasattr(given, "asense")):
        return FunctionalSensor(getattr(given, "__name__", type(given).__name__), given)
    return given


def _having(field: str, values: object, *methods: str) -> tuple[Any, ...]:
    """`values`, if each is an object with one of these methods, sync or async."""
    parts = checks.instances(field, values, object)
    for part in parts:
        found = any(hasattr(part, name) or hasattr(part, f"a{name}") for name in methods)
        if isinstance(part, type) or not found:
            raise DefinitionError(
                f"{field}: {part!r} is not an object with {'() or '.join(methods)}()."
            )
    return parts
