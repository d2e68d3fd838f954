"""Subgoals: goals with inputs of their own, inside one run."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from langgoap.model import checks, expression
from langgoap.model.errors import DefinitionError
from langgoap.model.expression import Source, keys_of
from langgoap.model.limits import MAX_ITEMS
from langgoap.model.values import EMPTY, FrozenDict, State


@dataclass(frozen=True, slots=True)
class Subgoal:
    """A goal with inputs of its own, inside one run, one plan and one ledger.

    In a goal's `subgoals` it is demanded. In the list of actions it is offered: it is used when
    something needs the key `name`.

    Args:
        name: The key of its value: the call's result, its one output, a dict of its several
            outputs, or `True`.
        conditions: Facts that must hold for it.
        outputs: Data that must exist for it.
        call: The name of one action to call, in place of `conditions` and `outputs`.
        inputs: Its own values, which hide the run's keys of the same names.
        bind: More of its own values, each as an expression. It sees `inputs`, the item, and what
            steps fetch with those.
        for_each: One name, with a list or an expression that gives one. There is a subgoal for
            each item, and the value is the list of their values.
        when: An expression. If it is false, the subgoal is skipped, and its value is `None`.
            It is asked for each item if it reads the item.
        optional: If it, or one item of it, can't be reached, its value is `None` and the run goes
            on.
        max_items: The longest list that `for_each` takes.
        expected: Values that its steps' outputs must have, as for `GoalSpec`.

    Example:
        ```python
        refunds = Subgoal("refunds", {"refunded": True}, for_each={"order_id": [1, 2]})
        GoapGraph(actions).invoke(GoalSpec(subgoals=[refunds]))
        ```
    """

    name: str
    conditions: State = EMPTY
    _: KW_ONLY
    outputs: Sequence[str] = ()
    call: str | None = None
    inputs: State = EMPTY
    bind: Mapping[str, Source] = EMPTY
    for_each: Mapping[str, Source | Sequence[Any]] = EMPTY
    when: Source | None = None
    optional: bool = False
    max_items: int = MAX_ITEMS
    expected: State = EMPTY

    def __post_init__(self) -> None:
        who = f"Subgoal {checks.text('A subgoal name', self.name)!r}:"
        checks.settle(
            self,
            conditions=checks.facts(f"{who} conditions", self.conditions),
            outputs=checks.names(f"{who} outputs", self.outputs),
            inputs=checks.mapping(f"{who} inputs", self.inputs),
            bind=expression.bindings(f"{who} bind", self.bind),
            max_items=checks.count(f"{who} max_items", self.max_items),
            expected=checks.mapping(f"{who} expected", self.expected),
        )
        checks.instance(f"{who} optional", self.optional, bool)
        self._check_list(who)
        if self.when is not None:
            expression.checked(f"{who} when", self.when)
        if self.call is not None:
            checks.text(f"{who} call, the name of an action,", self.call)
        if bool(self.call) == bool(self.conditions or self.outputs):
            raise DefinitionError(f"{who} give it either a call, or conditions and outputs.")
        names = self.own_keys
        for name in {it for it in names if names.count(it) > 1}:
            raise DefinitionError(f"{who} {name!r} is in two of inputs, bind and for_each.")

    def _check_list(self, who: str) -> None:
        lists = dict(checks.mapping(f"{who} for_each", self.for_each))
        if len(lists) > 1:
            raise DefinitionError(f"{who} for_each takes one list, not {list(lists)}.")
        for name, items in lists.items():
            if not isinstance(items, list | tuple | range):
                expression.checked(f"{who} for_each[{name!r}] is no list, and", items)
            elif len(items) > self.max_items:
                raise DefinitionError(f"{who} {self.too_long(len(items))}")
            else:
                lists[name] = tuple(items)
        checks.settle(self, for_each=FrozenDict(lists) or EMPTY)

    def too_long(self, items: int) -> str:
        """The clause that refuses a list of so many items."""
        return f"its list has {items:,} items, and max_items is {self.max_items:,}."

    @property
    def own_keys(self) -> list[str]:
        """The names that it has values of its own for."""
        return [*self.inputs, *self.bind, *self.for_each]

    @property
    def keys_read(self) -> list[str]:
        """The keys that its expressions read, its own values aside."""
        if not (self.bind or self.for_each or self.when):
            return []
        given = {*self.inputs, *self.for_each}
        listed = [
            it
            for source in self.for_each.values()
            for it in keys_of(source)
            if it not in self.inputs
        ]
        bound = [it for source in self.bind.values() for it in keys_of(source) if it not in given]
        tested = [it for it in keys_of(self.when) if it not in given and it not in self.bind]
        return list(dict.fromkeys([*listed, *tested, *bound]))
