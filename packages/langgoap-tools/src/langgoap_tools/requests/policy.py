"""What a request may ask for and bring along, whether a model read it or it came as JSON."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from langgoap.model import checks
from langgoap.model.catalog import Catalog
from langgoap.model.display import as_text
from langgoap.model.errors import DefinitionError, InterpretationError, did_you_mean
from langgoap.model.expression import Expression
from langgoap.model.goal import Goal, GoalPolicy, GoalSpec, facts_named_in, map_goals, subgoals_of
from langgoap.model.limits import MAX_ITEMS, MAX_REQUEST_CHARS
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import State
from langgoap_tools.requests.vocabulary import Vocabulary, check_known

# Each comma or nested function can double a value's size, so a long expression could fill memory.
MAX_EXPRESSION_CHARS = 300
MAX_EXPRESSION_COMMAS = 8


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


class Forbidden(InterpretationError):
    """The request itself is refused, so a model is not asked to word it another way."""


def cannot_serve(reason: str) -> Forbidden:
    return Forbidden(f"The actions can't serve this request: {reason}")


class Admitted(NamedTuple):
    """A goal that the policy allows, and the names of the inputs that were left out of it."""

    goal: Goal
    ignored: list[str]


class RequestPolicy:
    """Decides what a caller who is not the host may do with a catalog.

    Args:
        catalog: What can be done.
        open_inputs: Outputs for which a request's own value may stand in.
        goal: A fixed goal, whose subgoals may read inputs that no action takes, such as a list.

    Attributes:
        vocabulary: The catalog's facts, outputs and inputs.
        inputs: For each name that a request may supply, its type for each action that takes it.
    """

    def __init__(
        self, catalog: Catalog, open_inputs: Iterable[str] = (), goal: Goal | None = None
    ) -> None:
        self.catalog = catalog
        subgoals = subgoals_of(goal) if goal else ()
        self.vocabulary = Vocabulary(catalog, subgoals) if subgoals else catalog.derived(Vocabulary)
        self.inputs = dict(self.vocabulary.inputs)
        types = self.vocabulary.types
        for key in checks.names("open_inputs", open_inputs):
            if key not in types:
                raise DefinitionError(
                    f"open_inputs names {key!r}, which is not data that an action takes."
                    f"{did_you_mean(key, types)}"
                )
            self.inputs[key] = types[key]

    def admit(self, goal: Goal, inputs: State, state: State) -> Admitted:
        """A request's own goal, checked, with its inputs.

        Raises:
            InterpretationError: If it asks for what no action gives, or for what is the host's.
        """
        try:
            self.catalog.check_goal(goal)
        except DefinitionError as error:
            raise InterpretationError(str(error)) from None
        brought = {key: it for part in goal.goals for key, it in _values(part).items()}
        ignored: list[str] = []
        checked = map_goals(goal, lambda part: self._checked(part, state, ignored))
        admitted = self.supply(checked, {**brought, **inputs}, state)
        return Admitted(admitted.goal, list(dict.fromkeys([*admitted.ignored, *ignored])))

    def supply(self, goal: Goal, inputs: State, state: State) -> Admitted:
        """`goal`, which is trusted, with a request's inputs."""
        if not inputs:
            return Admitted(goal, [])
        asked = facts_named_in(goal).union(*(part.outputs for part in goal.goals))
        # What a goal asks for is never brought along, not even as an open input.
        barred = asked - self.vocabulary.outputs
        host = {**{key: it for part in goal.goals for key, it in part.inputs.items()}, **state}
        given = {key: value for key, value in inputs.items() if key not in barred}
        taken, expected, ignored = self.sort(given, host, closed=asked)
        # A producer may still run for another of its outputs, and must not replace the value.
        expected |= {key: it for key, it in taken.items() if self._is_fetched(key)}

        def fill(part: GoalSpec) -> GoalSpec:
            for key in expected.keys() & part.expected.keys():
                self._check_same(key, expected[key], part.expected[key])
            own = {**expected, **part.expected}
            return replace(part, inputs={**taken, **part.inputs}, expected=own)

        left_out = [key for key in inputs if key in barred or key in ignored]
        return Admitted(map_goals(goal, fill), left_out)

    def sort(
        self, values: State, host: State, closed: Iterable[str] = ()
    ) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """The values that stand, those that an action must confirm, and the names left out.

        Raises:
            InterpretationError: If one has a wrong name or type, or differs from the host's.
        """
        words = self.vocabulary
        taken, expected, ignored = {}, {}, []
        for key, value in values.items():
            if key in self.catalog.fact_keys or (key in words.outputs and key not in words.types):
                ignored.append(key)
            elif key in host:
                self._check_same(key, words.typed(key, value), host[key])
            elif key in words.outputs and (key not in self.inputs or key in closed):
                expected[key] = words.typed(key, value)
                ignored.append(key)
            else:
                taken[key] = words.typed(key, value)
        return taken, expected, ignored

    def _check_same(self, key: str, value: object, hosts: object) -> None:
        # A secret is refused whatever the value, or the answer would confirm a guess.
        if self.vocabulary.is_secret(key) or hasattr(hosts, "get_secret_value"):
            raise Forbidden(f"The request gives {key!r}, which only the host sets. Nothing ran.")
        if not (value is hosts or as_text(value) == as_text(hosts) or _equal(value, hosts)):
            raise Forbidden(
                f"The request's {key!r} differs from the host's, which it can't replace. "
                "Nothing ran."
            )

    def _is_fetched(self, key: str) -> bool:
        """Whether actions give `key`, and none of them is there to rewrite it."""
        producers = self.catalog.producers.get(key, ())
        return bool(producers) and not any(key in it.argument_types for it in producers)

    def _checked(self, goal: GoalSpec, state: State, ignored: list[str]) -> GoalSpec:
        if goal.capacities:
            raise InterpretationError("A request can't set capacities; they are the host's.")
        if goal.policy.max_replans > (most := GoalPolicy().max_replans):
            raise InterpretationError(f"A request can't raise max_replans above {most}.")
        # Asking for any other key would be a way to read the host's data, or to guess at it.
        check_known("produces the output", goal.outputs, self.vocabulary.outputs)
        own = {it.name: it for it in goal.subgoals}
        soft = [replace(it, conditions=self._facts(it.conditions)) for it in goal.soft_goals]
        return replace(
            goal,
            conditions=self._facts(goal.conditions),
            soft_goals=soft,
            subgoals=[self._subgoal(it, own, state, ignored) for it in goal.subgoals],
            inputs={},
            expected={},
        )

    def _facts(self, conditions: State) -> State:
        return {key: self.vocabulary.fact(key, value) for key, value in conditions.items()}

    def _subgoal(
        self, subgoal: Subgoal, own: Mapping[str, Subgoal], state: State, ignored: list[str]
    ) -> Subgoal:
        who = f"Subgoal {subgoal.name!r}:"
        if subgoal.name in self.vocabulary.keys or subgoal.name in state:
            raise InterpretationError(f"{who} its name is already a key. Give it another.")
        if subgoal.max_items > MAX_ITEMS:
            raise InterpretationError(f"A request can't raise max_items above {MAX_ITEMS:,}.")
        check_known("produces the output", subgoal.outputs, self.vocabulary.outputs)
        for key in (key for key in subgoal.outputs if key in state):
            raise Forbidden(f"{who} it asks for {key!r}, which is the host's.")
        for key in (*subgoal.bind, *subgoal.for_each):
            self._check_open(who, key, state)
        for source in (*subgoal.bind.values(), *subgoal.for_each.values(), subgoal.when):
            if source is not None and not isinstance(source, tuple):
                self._check_expression(who, source, own)
        taken, expected, left_out = self.sort(_values(subgoal), state, closed=subgoal.outputs)
        ignored += left_out
        lists = {
            key: [self.vocabulary.typed(key, it) for it in items]
            for key, items in subgoal.for_each.items()
            if isinstance(items, tuple)
        }
        return replace(
            subgoal,
            conditions=self._facts(subgoal.conditions),
            inputs=taken,
            expected=expected,
            for_each=lists or subgoal.for_each,
        )

    def _check_open(self, who: str, key: str, state: State) -> None:
        if key in self.catalog.fact_keys:
            raise Forbidden(f"{who} {key!r} is a fact, which a request can't set.")
        if key in self.vocabulary.outputs and key not in self.inputs:
            raise InterpretationError(
                f"{who} {key!r} is an action's output, which a request can't stand in for unless "
                "it is in open_inputs."
            )
        check_known("takes the input", [key], self.inputs)
        if key in state:
            raise Forbidden(f"{who} {key!r} is the host's, which a request can't replace.")

    def _check_expression(self, who: str, source: object, own: Mapping[str, Subgoal]) -> None:
        if not isinstance(source, str):
            raise Forbidden(f"{who} a request's expression must be JMESPath text.")
        if len(source) > MAX_EXPRESSION_CHARS or source.count(",") > MAX_EXPRESSION_COMMAS:
            raise InterpretationError(
                f"{who} a request's expression has at most {MAX_EXPRESSION_CHARS} characters, and "
                f"{MAX_EXPRESSION_COMMAS} commas."
            )
        keys = Expression.of(source).keys
        if not keys:
            raise InterpretationError(f"{who} {source!r} reads no result. Give it as an input.")
        for key in (key for key in keys if key not in own):
            raise InterpretationError(
                f"{who} it reads {key!r}, but a request's expressions read only the results of "
                "its own subgoals."
            )
        holds = (name for key in keys for name in self._outputs_of(own[key]))
        for name in filter(self.vocabulary.is_secret, (*holds, *re.findall(r"\w+", source))):
            raise Forbidden(f"{who} it reads {name!r}, which is secret.")

    def _outputs_of(self, subgoal: Subgoal) -> Iterable[str]:
        """The keys whose values make up a subgoal's own."""
        if subgoal.call:
            return self.catalog.outputs_of(self.catalog.by_name[subgoal.call])
        offered = (self.catalog.offered.get(key) for key in subgoal.outputs)
        return [*subgoal.outputs, *(key for it in offered if it for key in self._outputs_of(it))]


def _values(goal: GoalSpec | Subgoal) -> dict[str, Any]:
    """A caller's `expected` is one more way to give values, and gets the same checks."""
    return {**goal.expected, **goal.inputs}


def _equal(value: object, hosts: object) -> bool:
    return isinstance(hosts, int | float) and value == hosts  # 20 and 20.0
