"""Steps that write different subgoals' keys, and are one call all the same.

If `approved` comes from `approve(order_id)` or from `approve_all()`, each order has its own key for
it, and so its own step of `approve_all`. A run makes the call once. The others reuse its result.
"""

from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.model.values import EMPTY
from langgoap.rules.records import Phase


def price_shared_calls(task: GroundTask, grounding: Grounding) -> None:
    """Give each such step a variant that is free once the call has been made."""
    for call, copies in _alike(grounding).items():
        if any(grounding.own[it].may_differ for it in copies):
            # Whether they are one call depends on the way that the plan takes to them.
            task.is_exact &= len(copies) == 1 and call not in grounding.own
            continue
        names = [*copies, call] if grounding.find(call) else copies
        if len(names) == 1:
            continue
        made = {f"<{call} is made>": True}
        records = (it for name in names for it in grounding.known.uses.get(name, ()))
        if any(it.phase is Phase.DONE and it.origin and not it.origin.changed for it in records):
            task.start |= made
        for name in (it for it in names if it not in task.barred):
            if not grounding.known.finished_uses(name):
                action, free = task[name], f"<{name} is reused>"
                needs = {**action.preconditions, **made}
                task.put(action.but(name=free, preconditions=needs, **_FREE))
                task.stands_for[free] = name
            task.amend(name, gives=made)


_FREE = {"cost": 0.0, "resources": EMPTY, "duration": None}


def _alike(grounding: Grounding) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, step in grounding.own.items():
        if step.like:
            found.setdefault(step.like, []).append(name)
    return found
