"""What a request may ask for and bring along, whether a model read it or it came as JSON."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from langgoap.model.catalog import Catalog
from langgoap.model.display import as_text
from langgoap.model.errors import DefinitionError, InterpretationError, did_you_mean
from langgoap.model.goal import Goal, GoalPolicy, GoalSpec, map_goals
from langgoap.model.limits import MAX_REQUEST_CHARS
from langgoap.model.values import State
from langgoap_tools.inputs import InputType


def check_request(request: object) -> str:
    """`request`, if it is text of a size that can be read."""
    if not isinstance(request, str):
        raise InterpretationError(f"The request must be text, not a {type(request).__name__}.")
    if not request.strip():
        raise InterpretationError("The request is empty. Say what should be done.")
    check_size(request)
    return request


def check_size(text: str) -> None:
    if len(text) > MAX_REQUEST_CHARS:
        raise InterpretationError(
            f"The request has {len(text):,} characters; the limit is {MAX_REQUEST_CHARS:,}."
        )


class Admitted(NamedTuple):
    """A goal within a request's rights, and the names of the inputs that were left out of it."""

    goal: Goal
    ignored: list[str]


class Rights:
    """The facts, outputs and inputs of a catalog that are open to a request.

    Attributes:
        facts: For each fact that an action sets, the values that it may get.
        computed: The facts that a callable effect sets, whose values can't be listed.
        inputs: For each name that a request may supply, its type in each action that takes it.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.facts: dict[str, dict[Any, None]] = {}
        self.computed: set[str] = set()
        self.inputs: dict[str, dict[str, InputType]] = {}
        for action in catalog:
            for key in action.fact_keys_set:
                values = self.facts.setdefault(key, {})
                if callable(action.effects):
                    self.computed.add(key)
                else:
                    values[action.effects[key]] = None
            for key in (*action.inputs, *action.optional_inputs):
                if not self._is_earned(key) and (kind := InputType(action, key)).schema is not None:
                    self.inputs.setdefault(key, {})[action.name] = kind

    def _is_earned(self, key: str) -> bool:
        return key in self.catalog.fact_keys or key in self.catalog.producers

    def admit(self, goal: Goal, inputs: State, state: State) -> Admitted:
        """A request's own goal, checked, with its inputs.

        Raises:
            InterpretationError: If it asks for what no action gives, or for more rights.
        """
        try:
            self.catalog.check_goal(goal)
        except DefinitionError as error:
            raise InterpretationError(str(error)) from None
        brought = {key: value for part in goal.goals for key, value in part.inputs.items()}
        return self.supply(map_goals(goal, self._checked), {**brought, **inputs}, state)

    def supply(self, goal: Goal, inputs: State, state: State) -> Admitted:
        """`goal`, which is trusted, with a request's inputs."""
        held = {key for it in goal.goals for key in (*it.inputs, *it.conditions, *it.outputs)}
        held.update(key for it in goal.goals for soft in it.soft_goals for key in soft.conditions)
        typed = self.take(inputs, held.union(state))
        if typed:
            goal = map_goals(goal, lambda part: replace(part, inputs={**typed, **part.inputs}))
        return Admitted(goal, [key for key in inputs if key not in typed])

    def take(self, inputs: State, held: Collection[str]) -> dict[str, Any]:
        """The inputs, typed, less the facts, the actions' outputs and the keys that are `held`."""
        return {
            key: self._input(key, value)
            for key, value in inputs.items()
            if key not in held and not self._is_earned(key)
        }

    def fact(self, key: str, value: object) -> Any:
        """The value of a fact that `value` stands for: JSON has no tuples or enums."""
        _check_known("sets the fact", [key], self.facts)
        values = self.facts[key]
        same = [it for it in values if it == value]
        same = same or [it for it in values if as_text(it) == as_text(value)]
        if same or key in self.computed:
            return same[0] if same else value
        raise InterpretationError(
            f"No action gives {key!r} that value; it can be {as_text(list(values))}."
        )

    def _checked(self, goal: GoalSpec) -> GoalSpec:
        if goal.capacities:
            raise InterpretationError("A request can't set capacities; they are the host's.")
        if goal.policy.max_replans > (most := GoalPolicy().max_replans):
            raise InterpretationError(f"A request can't raise max_replans above {most}.")
        # Asking for any other key would be a way to read the host's data, or to guess at it.
        _check_known("produces the output", goal.outputs, self.catalog.producers)
        soft = [replace(it, conditions=self._facts(it.conditions)) for it in goal.soft_goals]
        return replace(goal, conditions=self._facts(goal.conditions), soft_goals=soft, inputs={})

    def _facts(self, conditions: State) -> State:
        return {key: self.fact(key, value) for key, value in conditions.items()}

    def _input(self, key: str, value: object) -> Any:
        _check_known("takes the input", [key], self.inputs)
        # Unrelated tools may use one name for different types. Each checks its own at the call.
        problems: dict[str, None] = {}
        for kind in self.inputs[key].values():
            try:
                return kind.read(value)
            except ValueError as error:
                problems[str(error)] = None
        raise InterpretationError(f"The input {key!r} is not valid: {', or '.join(problems)}.")


def unique(field: str, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """`pairs` as a dict, unless that would drop one: "orders 1 and 2" is not "order 2"."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise InterpretationError(f"The {field} {key!r} has two values, but a run takes one.")
    return found


def _check_known(verb: str, keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise InterpretationError(f"No action {verb} {key!r}.{did_you_mean(key, known)}")
