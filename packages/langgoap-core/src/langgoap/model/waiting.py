"""Waiting for something that no tool can bring about."""

from langgoap.model.action import ActionSpec
from langgoap.model.errors import DefinitionError
from langgoap.model.values import EMPTY, State


class _Waiting(ActionSpec):
    __slots__ = ()

    waits = True


def wait_for(name: str, effects: State, *, preconditions: State = EMPTY) -> ActionSpec:
    """Make an action that pauses the run until a sensor or an update shows its facts.

    The pause has `type="goap_waiting"`, and needs a checkpointer. `invoke(None, config)` looks
    again, in any process.

    Args:
        name: The action's name.
        effects: The facts to wait for.
        preconditions: Facts that must hold before the wait is worth it.

    Returns:
        The action.

    Example:
        ```python
        paid = wait_for("transfer", {"paid": True}, preconditions={"invoiced": True})
        graph = GoapGraph([invoice, paid, ship], sensors=[bank]).compile(saver)
        ```
    """
    if callable(effects) or not effects:
        raise DefinitionError(
            f"wait_for({name!r}): effects must be a dict of the facts to wait for."
        )
    return _Waiting(name, preconditions, effects, read_only=True)
