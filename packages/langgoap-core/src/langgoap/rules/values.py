"""The values of a run's keys: the stored ones, and those that are computed when they are read."""

from collections.abc import Container, Sequence
from operator import is_
from typing import Any, NamedTuple

from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import Derived, GroundAction, is_scoped
from langgoap.model.values import EMPTY, State, is_fact_value

ABSENT: Any = object()
"""In place of the value of a key that is not there, or is stale."""


class Unusable(NamedTuple):
    """In place of a bound argument whose expression raised."""

    error: str


def are_equal(first: Any, second: Any) -> bool:
    """`==`, for values that may be arrays. Where that can't be told, they differ."""
    if first is second:
        return True
    try:
        same = first == second
        return bool(same.all() if hasattr(same, "all") else same)
    except (ValueError, TypeError, RecursionError):
        return False


class Values:
    """Reads and writes keys, wherever each is kept.

    Attributes:
        world: The world state, as users see it. It keeps stale results.
        own: What has been written to the keys of subgoals.
        inputs: The subgoals' inputs and items, which their definitions give.
        derived: The bound arguments and the conditions.
        written: Each key that has changed since this was last cleared; `ABSENT` if it is gone.
    """

    def __init__(self, world: State, own: State = EMPTY, stale: Container[str] = ()) -> None:
        self.world, self.own = dict(world), dict(own)
        self.inputs: dict[str, Any] = {}
        self.derived: dict[str, Derived] = {}
        self.written: dict[str, Any] = {}
        self._stale = stale
        self._fingerprints: dict[str, tuple[Any, str]] = {}
        self._computed: dict[str, tuple[list[Any], Any]] = {}

    def stored(self, key: str) -> Any:
        """The value that is kept for `key`, even if it is stale."""
        if key in self.world:
            return self.world[key]
        return self.own[key] if key in self.own else self.inputs.get(key, ABSENT)

    def get(self, key: str) -> Any:
        """The value that counts: `ABSENT` if it is stale, or is computed from what is."""
        if key in self.derived and key not in self.own:  # an edit replaces a bound argument
            return self._compute(key, self.derived[key])
        return ABSENT if key in self._stale else self.stored(key)

    def fingerprint(self, key: str) -> str:
        """That of a key's value. A value that many steps take is read once."""
        value, known = self.get(key), self._fingerprints.get(key)
        if known is None or known[0] is not value:
            known = self._fingerprints[key] = value, fingerprint(value)
        return known[1]

    def has(self, key: str) -> bool:
        return self.get(key) is not ABSENT

    def holds(self, key: str, wanted: object) -> bool:
        return is_fact_value(self.get(key), wanted)

    def is_computed(self, key: str) -> bool:
        """Whether it is a condition, or a bound argument that nothing has replaced."""
        return key in self.derived and not (key in self.own or self.derived[key].inherited)

    def sources(self, key: str) -> Sequence[str]:
        """The stored keys that `key` is computed from; itself, if it is stored."""
        if key not in self.derived or not self.is_computed(key):
            return (key,)
        derived = self.derived[key]
        keys = (
            it for name, it in derived.keys.items() if name not in derived.optional or self.has(it)
        )
        return [source for it in keys for source in self.sources(it)]

    def put(self, key: str, value: Any) -> None:
        place = self.own if is_scoped(key) else self.world
        if value is ABSENT:
            place.pop(key, None)
        else:
            place[key] = value
        self.written[key] = value

    def fresh(self, state: State) -> dict[str, Any]:
        """`state`, less what is stale."""
        return {key: it for key, it in state.items() if key not in self._stale}

    def arguments(self, step: GroundAction) -> dict[str, Any]:
        """What a step would be called with. An expression that gives nothing gives no argument."""
        action, found = step.action, {}
        for name in action.argument_types:
            value = self.get(key := step.reads.get(name, name))
            is_void = (value is None or type(value) is Unusable) and self.is_computed(key)
            if not (value is ABSENT or is_void or name == action.human_input_key):
                found[name] = value
        return found

    def seen_by(self, step: GroundAction) -> dict[str, Any]:
        """The world state, with the step's own keys under the names that its action knows."""
        state, action = dict(self.world), step.action
        if step.reads or action.optional_inputs:
            arguments = self.arguments(step)
            for name, key in {**step.writes, **step.reads}.items():
                if name not in arguments and (value := self.get(key)) is not ABSENT:
                    state[name] = value
                else:
                    state.pop(name, None)
            for name in action.argument_types:
                if name != action.human_input_key:
                    state.pop(name, None)
            state |= arguments
        return state

    def _compute(self, key: str, derived: Derived) -> Any:
        given = [self.get(it) for it in derived.keys.values()]
        if any(it in self._stale for it in derived.keys.values()):
            return ABSENT
        known = self._computed.get(key)
        if known is None or not all(map(is_, known[0], given)):
            known = self._computed[key] = given, evaluate(derived, given)
        return known[1]


def evaluate(derived: Derived, given: Sequence[Any]) -> Any:
    """The value of a derived key, from those of the keys that it reads."""
    is_condition, expression = derived.reason is not None, derived.expression
    for value in given:
        if type(value) is Unusable:
            return False if is_condition else value
    state = {name: it for name, it in zip(derived.keys, given, strict=True) if it is not ABSENT}
    if any(name not in state and name not in derived.optional for name in derived.keys):
        return ABSENT
    if callable(expression.source):  # only a function could change what it reads
        from langgoap.model.copies import PrivateState  # it loads Pydantic

        state = PrivateState(state)
    try:
        value = expression.evaluate(state)
        return bool(value) if is_condition else value
    except Exception as error:  # noqa: BLE001 - the edge of user code
        return False if is_condition else Unusable(f"{expression} raised {error!r}")
