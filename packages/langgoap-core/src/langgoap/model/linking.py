"""Linking by type: which arguments an action's result feeds, though no name says so."""

from collections.abc import Mapping, Sequence

from langgoap.model.action import ActionSpec


def fed_by_type(actions: Sequence[ActionSpec], named: set[str]) -> Mapping[str, Sequence[str]]:
    """For each action with `returns`, the inputs of that type that are not in `named`.

    Args:
        actions: The catalog.
        named: The keys that an action or a subgoal writes by name.
    """
    sources = [action for action in actions if action.returns]
    wanted: dict[type, set[str]] = {}
    for action in actions if sources else ():
        for key, kind in action.inputs.items():
            if isinstance(kind, type) and key not in named and key not in action.bind:
                wanted.setdefault(kind, set()).add(key)
    return {it.name: sorted(wanted[it.returns]) for it in sources if it.returns in wanted}
