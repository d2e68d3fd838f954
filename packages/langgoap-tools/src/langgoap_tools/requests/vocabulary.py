"""The names in a catalog that a request can use."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from types import GenericAlias
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.display import as_text
from langgoap.model.errors import InterpretationError, did_you_mean
from langgoap.model.subgoal import Subgoal
from langgoap.rules.ledger import TOTALS
from langgoap.rules.secrets import Secrets
from langgoap_tools.inputs import InputType


class Vocabulary:
    """A catalog's facts, outputs and inputs, with those of a fixed goal's `subgoals`.

    Attributes:
        facts: For each fact that a request may ask for, the values that it can get.
        computed: The facts that a callable effect sets, whose values can't be listed.
        outputs: The data that an action or a subgoal gives.
        types: For each data key that is read and that JSON can give, its type for each reader.
        inputs: The part of `types` that is not an output: what any request may supply.
        keys: Every key that the catalog or a run names.
    """

    def __init__(self, catalog: Catalog, subgoals: Iterable[Subgoal] = ()) -> None:
        subgoals = [*catalog.offered.values(), *subgoals]
        self.catalog = catalog
        self.facts: dict[str, dict[Any, None]] = {name: {True: None} for name in catalog.conditions}
        self.computed: set[str] = set()
        self.outputs = {*catalog.producers, *(it.name for it in subgoals)}
        self.types: dict[str, dict[str, InputType]] = {}
        self.keys = {*catalog.fact_keys, *self.outputs, *TOTALS}
        self._secrets = Secrets(catalog)
        for action in catalog:
            self._add_effects(action)
            self._add_reads(action.name, _reads(action))
        for it in subgoals:
            lists = {key: name for name, key in it.for_each.items() if isinstance(key, str)}
            self._add_reads(it.name, ((key, self._list_of(lists.get(key))) for key in it.keys_read))
        self.keys.update(key for it in catalog.conditions.values() for key in it.keys)
        self.inputs = {key: it for key, it in self.types.items() if key not in self.outputs}

    def _list_of(self, item: str | None) -> InputType:
        """The type of a list whose items the actions take as `item`, if that is known."""
        for action in self.catalog:
            if item and item in action.argument_types and item not in action.bind:
                kind = action.argument_types[item]  # a tool with a JSON schema checks its own
                return _typed(list if isinstance(kind, Mapping) else GenericAlias(list, kind))
        return _typed(Any)

    def _add_effects(self, action: ActionSpec) -> None:
        for key in action.fact_keys_set:
            values = self.facts.setdefault(key, {})
            if callable(action.effects):
                self.computed.add(key)
            else:
                values[action.effects[key]] = None

    def _add_reads(self, reader: str, reads: Iterable[tuple[str, InputType]]) -> None:
        for key, kind in reads:
            self.keys.add(key)
            if key not in self.catalog.fact_keys and kind.schema is not None:
                self.types.setdefault(key, {})[reader] = kind

    def is_secret(self, key: str) -> bool:
        """Whether an action takes `key` as a secret, or it has a credential's name."""
        return self._secrets.is_secret(key, "any text")

    def fact(self, key: str, value: object) -> Any:
        """The value of a fact that `value` stands for: JSON has no tuples or enums."""
        check_known("sets the fact", [key], self.facts)
        values = self.facts[key]
        same = [it for it in values if it == value]
        same = same or [it for it in values if as_text(it) == as_text(value)]
        if same or key in self.computed:
            return same[0] if same else value
        raise InterpretationError(
            f"No action gives {key!r} that value; it can be {as_text(list(values))}."
        )

    def typed(self, key: str, value: object) -> Any:
        """`value` as the type that the actions take under `key`."""
        check_known("takes the input", [key], self.types)
        # Unrelated tools may use one name for different types. Each checks its own at the call.
        problems: dict[str, None] = {}
        for kind in self.types[key].values():
            try:
                return kind.read(value)
            except ValueError as error:
                problems[str(error)] = None
        raise InterpretationError(f"The input {key!r} is not valid: {', or '.join(problems)}.")


def check_known(verb: str, keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise InterpretationError(f"No action {verb} {key!r}.{did_you_mean(key, known)}")


def _reads(action: ActionSpec) -> Iterator[tuple[str, InputType]]:
    """The keys that an action reads. One that an expression looks into has no declared type."""
    for name in action.argument_types:
        for key in action.keys_for(name):
            yield (
                key,
                InputType(action, name) if action.bind.get(name, name) == key else _typed(Any),
            )


def _typed(kind: Any) -> InputType:
    return InputType(ActionSpec("any", inputs={"value": kind}), "value")
