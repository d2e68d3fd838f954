"""Steps that write different subgoals' keys, and are one call all the same.

If `approved` comes from `approve(order_id)` or from `approve_all()`, each order has its own key for
it, and so its own step of `approve_all`. A run makes the call once. The others reuse its result.
"""

from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.model.values import EMPTY
from langgoap.rules.records import Phase

_FREE = {"cost": 0.0, "resources": EMPTY, "duration": None}


def price_shared_calls(task: GroundTask, grounding: Grounding) -> None:
    """Give each such step a variant that is free once the call has been made."""
    asks_for_more = len({key for part in task.goal.goals for key in part.keys}) > 1
    for call, copies in _alike(grounding).items():
        is_step = call in grounding.own or (asks_for_more and call in grounding.catalog.by_name)
        names = [*copies, call] if is_step else copies
        if len(names) == 1:
            continue
        if any(grounding.own[it].may_differ for it in copies):
            task.is_exact = False  # they are one call or not, by the way that the plan takes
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


def _alike(grounding: Grounding) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, step in grounding.own.items():
        if step.like:
            found.setdefault(step.like, []).append(name)
    return found
