"""Ground actions: what a definition becomes in one scope, with the run's key for each of its own.

A subgoal's own keys are the definitions' keys with a scope appended, as in `order_id@3f9a...`.
The scope is a digest of the inputs that the key depends on, so equal inputs share it.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from langgoap.model.action import ActionSpec
from langgoap.model.expression import Expression
from langgoap.model.values import EMPTY, State

SCOPE_DIGITS = 16
SCOPE = re.compile(rf"@([0-9a-f]{{{SCOPE_DIGITS}}})")


def scoped(name: str, scope: str) -> str:
    return f"{name}@{scope}" if scope else name


def is_scoped(key: str) -> bool:
    return "@" in key and SCOPE.fullmatch(key, len(key) - SCOPE_DIGITS - 1) is not None


def unscoped(key: str) -> str:
    """The name that definitions use for one of the run's keys."""
    return key[: -SCOPE_DIGITS - 1] if is_scoped(key) else key


def is_id(key: str) -> bool:
    """Whether a key says which thing is meant, so that another value means another thing."""
    name = unscoped(key)
    return name == "id" or name.endswith("_id")


@dataclass(frozen=True, slots=True)
class Derived:
    """A key that is computed whenever it is read: a bound argument, or a condition.

    Attributes:
        keys: The run's key for each key that the expression reads.
        reason: For a condition, why it matters; `None` for an argument.
        inherited: It is a subgoal's own fact, which is the run's until a step sets it.
        optional: The names that the expression does without, if their keys are not there.
    """

    expression: Expression
    keys: Mapping[str, str]
    reason: str | None = None
    inherited: bool = False
    optional: Collection[str] = ()


@dataclass(slots=True)
class GroundAction:
    """An action in one scope. A step is one use of it.

    Attributes:
        name: The action's name, with the scope.
        action: The definition.
        reads: The run's key for each key that it reads, where the two differ.
        writes: The same for the keys that it writes.
        subgoal: The first subgoal that it was made for.
        item: The place in that subgoal's list.
        value_key: Where its whole result goes, if it is a subgoal's `call`.
        expected: Values that its outputs must have.
        like: If fewer inputs decide on its call than on its keys, the name for those alone.
        may_differ: Whether the steps before it may make more of them decide.
        own_keys: All the keys of its subgoal, for updates that the action does not declare.
    """

    name: str
    action: ActionSpec
    reads: Mapping[str, str] = EMPTY
    writes: Mapping[str, str] = EMPTY
    subgoal: str | None = None
    item: int | None = None
    value_key: str | None = None
    expected: State = EMPTY
    like: str | None = None
    may_differ: bool = False
    own_keys: Mapping[str, str] = EMPTY

    def read_key(self, name: str) -> str:
        return self.reads.get(name, name)

    def write_key(self, name: str) -> str:
        return self.writes.get(name) or self.own_keys.get(name, name)

    @property
    def preconditions(self) -> State:
        """The action's, under the run's keys."""
        wanted = self.action.preconditions
        if not (wanted and self.reads):
            return wanted
        return {self.read_key(key): it for key, it in wanted.items()}
