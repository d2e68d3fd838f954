"""An action: what a tool needs, what it brings about, and what it costs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import timedelta
from inspect import iscoroutinefunction
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from langgoap.model import checks, expression
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.expression import Expression, Source
from langgoap.model.qos import ActionQos, Poll
from langgoap.model.values import EMPTY, FrozenDict, State

if TYPE_CHECKING:
    from pydantic import BaseModel

COST = "cost"
MAKESPAN = "makespan"
COST_USD = "cost_usd"


@dataclass(frozen=True, slots=True, repr=False)
class ActionSpec:
    """One thing that can be done. A `Step` is one use of it.

    Args:
        name: Unique among the actions.
        preconditions: Facts that must hold before the call.
        effects: Facts expected after it, or a pure function of the state that gives them.
        cost: What the planner minimises, or a pure function of the state that gives it.
        description: For people, and for the model that reads a request.
        execute: Takes the world state and returns a dict of updates, or `None`.
        aexecute: The same as a coroutine. Either one serves both `invoke` and `ainvoke`.
        effect_keys: The keys that a callable `effects` may set.
        inputs: Data that must be present for the call, by name and type.
        optional_inputs: Data that the call reads if it is there.
        outputs: Data that the call writes.
        bind: Where arguments come from, if not from the keys of their names: for each, an
            expression such as `"user.address.zip"`.
        about: The arguments that its facts and outputs are about, if not all. `[]` makes them
            hold for the whole run, as a login does. A dict gives a list for each key.
        returns: The type that a tool returns. It feeds inputs of that type.
        effect_validator: Takes the states before and after; false makes the call a failure.
        max_retries: Failures that are forgiven before the action is blacklisted.
        qos: Retries in place, or `FIRE_ONCE`.
        poll: Repeat the call until its result shows the declared effects.
        undo: A tool, function or action that takes the call back. It gets the step's arguments
            and outputs, by name.
        reconcile: A tool, function or action that finds out whether a `FIRE_ONCE` call happened.
            It gets the step's arguments, and returns the result or raises `NotPerformed`.
        once_per: Arguments for whose values the call is made at most once, over all the runs
            that share a `Journal`.
        timeout: How long to wait for one call.
        can_rerun: If false, the action is not planned again once it has succeeded.
        read_only: It changes nothing outside, so it may overlap with others.
        require_human_approval: `True` to ask yes or no, or a Pydantic class to ask with a form.
        human_input_key: Where the form's answer is stored; by default, under the action's name.
        resources: Consumed by each attempt, such as `{"cost_usd": 0.02}`.
        duration: How long a call takes, for scheduling.
        uses: Capacity held while it runs, such as `{"gpu": 1}`.
        utility: Its worth to `UtilityStrategy`, or a function of the state that gives it.
        metadata: Yours; constraint predicates often read it.

    Example:
        ```python
        refund = ActionSpec(
            "refund",
            preconditions={"is_fraud": False},
            effects={"refunded": True},
            inputs={"order_id": int},
            execute=lambda state: {"receipt": shop.refund(state["order_id"])},
            qos=FIRE_ONCE,
        )
        ```
    """

    name: str
    preconditions: State = EMPTY
    effects: State | Callable[[State], State] = EMPTY
    cost: float | Callable[[State], float] = 1.0
    _: KW_ONLY
    description: str = ""
    execute: Callable[[dict[str, Any]], Any] | None = None
    aexecute: Callable[[dict[str, Any]], Awaitable[Any]] | None = None
    effect_keys: Sequence[str] | None = None
    inputs: Mapping[str, Any] = EMPTY
    optional_inputs: Mapping[str, Any] = EMPTY
    outputs: Sequence[str] = ()
    bind: Mapping[str, Source] = EMPTY
    about: Sequence[str] | Mapping[str, Sequence[str]] | None = None
    returns: Any = None
    effect_validator: Callable[[dict[str, Any], dict[str, Any]], bool] | None = None
    max_retries: int = 0
    qos: ActionQos | None = None
    poll: Poll | None = None
    undo: Any = None
    reconcile: Any = None
    once_per: Sequence[str] | None = None
    timeout: timedelta | None = None
    can_rerun: bool = True
    read_only: bool = False
    require_human_approval: bool | type[BaseModel] = False
    human_input_key: str | None = None
    resources: Mapping[str, float] = EMPTY
    duration: timedelta | None = None
    uses: Mapping[str, int] = EMPTY
    utility: float | Callable[[State], float] | None = None
    metadata: Mapping[str, Any] = EMPTY

    waits: ClassVar[bool] = False  # whether `wait_for` made it

    def __post_init__(self) -> None:
        who = f"Action {checks.text('An action name', self.name)!r}:"
        checks.settle(
            self,
            preconditions=checks.facts(f"{who} preconditions", self.preconditions),
            inputs=checks.mapping(f"{who} inputs", self.inputs),
            optional_inputs=checks.mapping(f"{who} optional_inputs", self.optional_inputs),
            outputs=checks.names(f"{who} outputs", self.outputs),
            resources=checks.amounts(f"{who} resources", self.resources),
            uses=checks.counts(f"{who} uses", self.uses),
            metadata=checks.mapping(f"{who} metadata", self.metadata),
        )
        if not callable(self.cost):
            checks.settle(self, cost=checks.amount(f"{who} cost", self.cost))
        checks.span(f"{who} duration", self.duration)
        if COST in self.resources or MAKESPAN in self.resources:
            raise DefinitionError(
                f"{who} resources can't hold the built-in keys {COST!r} and {MAKESPAN!r}; "
                "set cost= or duration= instead."
            )
        self._check_effects(who)
        self._check_call(who)
        self._check_approval(who)
        if self.bind is not EMPTY or self.about is not None:
            self._check_arguments(who)
        if self.poll or self.undo or self.reconcile or self.once_per is not None:
            self._check_side_effects(who)

    def _check_effects(self, who: str) -> None:
        if not callable(self.effects):
            checks.settle(self, effects=checks.facts(f"{who} effects", self.effects))
        elif self.effect_keys is None:
            raise DefinitionError(f"{who} callable effects need effect_keys, the keys they set.")
        else:
            checks.settle(self, effect_keys=checks.names(f"{who} effect_keys", self.effect_keys))

    def _check_call(self, who: str) -> None:
        for field in ("execute", "aexecute", "effect_validator"):
            checks.function(f"{who} {field}", getattr(self, field))
        if iscoroutinefunction(self.effect_validator):
            raise DefinitionError(f"{who} effect_validator can't be async.")
        if self.execute and iscoroutinefunction(self.execute):
            checks.settle(self, aexecute=self.aexecute or self.execute, execute=None)
        checks.count(f"{who} max_retries", self.max_retries)
        checks.span(f"{who} timeout", self.timeout)
        if self.qos is not None:
            checks.instance(f"{who} qos", self.qos, ActionQos)

    def _check_arguments(self, who: str) -> None:
        checks.settle(self, bind=expression.bindings(f"{who} bind", self.bind))
        if undeclared := [it for it in self.bind if it not in self.argument_types]:
            if "args_schema" in self.metadata:  # a tool, whose arguments are all known
                self._refuse_argument(f"{who} bind", undeclared[0])
            checks.settle(self, inputs=FrozenDict(dict.fromkeys(undeclared, Any) | {**self.inputs}))
        if isinstance(self.about, Mapping):
            lists = {
                key: checks.names(f"{who} about[{key!r}]", it) for key, it in self.about.items()
            }
            checks.settle(self, about=FrozenDict(lists))
        elif self.about is not None:
            checks.settle(self, about=checks.names(f"{who} about", self.about))

    def _check_side_effects(self, who: str) -> None:
        for field in ("undo", "reconcile"):
            given = getattr(self, field)
            if not (isinstance(given, ActionSpec) or hasattr(given, "invoke")):
                checks.function(f"{who} {field}, if it is no tool or action,", given)
        if self.once_per is not None:
            checks.settle(self, once_per=checks.names(f"{who} once_per", self.once_per))
            for name in self.once_per:
                if name not in self.argument_types:
                    self._refuse_argument(f"{who} once_per", name)
            if self.qos and self.qos.max_attempts > 1 and not self.qos.at_most_once:
                raise DefinitionError(f"{who} once_per rules out retries in place.")
        if self.poll is not None:
            checks.instance(f"{who} poll", self.poll, Poll)
            if self.fire_once:
                raise DefinitionError(f"{who} poll repeats a call, which FIRE_ONCE rules out.")
        if self.reconcile and not self.fire_once:
            raise DefinitionError(f"{who} reconcile needs qos=FIRE_ONCE, or once_per.")
        if self.undo and self.read_only:
            raise DefinitionError(f"{who} a read_only action changes nothing that undo could.")

    def _refuse_argument(self, field: str, name: str) -> NoReturn:
        hint = did_you_mean(name, self.argument_types)
        raise DefinitionError(f"{field} names {name!r}, which is not an argument.{hint}")

    def _check_approval(self, who: str) -> None:
        gate = self.require_human_approval
        if not isinstance(gate, bool) and not (
            isinstance(gate, type) and hasattr(gate, "model_json_schema")
        ):
            raise DefinitionError(
                f"{who} require_human_approval must be a bool or a Pydantic class, not {gate!r}."
            )
        if self.human_input_key is None and not isinstance(gate, bool):
            checks.settle(self, human_input_key=self.name)
        if self.human_input_key is not None:
            checks.text(f"{who} human_input_key", self.human_input_key)
            if isinstance(gate, bool):
                raise DefinitionError(
                    f"{who} human_input_key needs a Pydantic class in require_human_approval."
                )

    def __repr__(self) -> str:
        return f"ActionSpec({self.name!r}, {self.preconditions}, {self.effects}, {self.cost})"

    @property
    def fire_once(self) -> bool:
        """Whether a call that may have happened must never be repeated."""
        return self.once_per is not None or (self.qos is not None and self.qos.at_most_once)

    @property
    def single_use(self) -> bool:
        """Whether a plan may hold this action only once."""
        return not self.can_rerun or self.fire_once

    @property
    def fact_keys_set(self) -> Sequence[str]:
        """The keys that the declared effects may set."""
        return (self.effect_keys or ()) if callable(self.effects) else tuple(self.effects)

    @property
    def argument_types(self) -> Mapping[str, Any]:
        """All its arguments, required or not, by name."""
        return {**self.inputs, **self.optional_inputs} if self.optional_inputs else self.inputs

    def _asdict(self) -> dict[str, Any]:
        """What LangGraph's serializer stores, as in a result that a `@task` returns."""
        data = {"name": self.name, "preconditions": self.preconditions}
        return data | {
            it: getattr(self, it) for it in ("effects", "cost") if not callable(getattr(self, it))
        }

    def but(self, **changes: Any) -> Self:
        """A copy with other fields, which are not checked. Grounding makes thousands."""
        twin, values = object.__new__(type(self)), list(_read_slots(self))
        for name, value in changes.items():
            values[_PLACES[name]] = value
        for put, value in zip(_SETTERS, values, strict=True):
            put(twin, value)
        return twin

    def keys_for(self, argument: str) -> Sequence[str]:
        """The keys that an argument is read from: its own name, unless it is bound."""
        return Expression.of(self.bind[argument]).keys if argument in self.bind else (argument,)

    def about_of(self, key: str) -> Sequence[str] | None:
        """What one of its facts or outputs is declared to be about, if `about` says."""
        return self.about.get(key) if isinstance(self.about, Mapping) else self.about

    def effects_in(self, state: State) -> State:
        """The declared effects of a call made in `state`."""
        if not callable(self.effects):
            return self.effects
        field = f"Action {self.name!r}: effects"
        effects = checks.facts(field, self.effects(state))
        for key in effects:
            if key not in self.fact_keys_set:
                hint = did_you_mean(key, self.fact_keys_set)
                raise DefinitionError(f"{field} set {key!r}, which is not in effect_keys.{hint}")
        return effects

    def cost_in(self, state: State) -> float:
        """The cost of a call made in `state`."""
        if not callable(self.cost):
            return self.cost
        return checks.amount(f"Action {self.name!r}: cost", self.cost(state))


_PLACES = {it.name: place for place, it in enumerate(fields(ActionSpec))}
_SETTERS = [vars(ActionSpec)[name].__set__ for name in _PLACES]
_read_slots = attrgetter(*_PLACES)


class ToolUpdates(dict[str, Any]):
    """The updates that a tool's `execute` returns, with the raw result that they came from."""

    shown_facts: Sequence[str] = ()  # the keys that the tool's `facts` function gave

    def __init__(self, updates: State, result: object) -> None:
        super().__init__(updates)
        self.result = self.value = result  # `value` is what a key would store

    def for_action(self, action: ActionSpec) -> State:
        """The updates for `action`, which may be a copy of the tool's with other effects."""
        return self
