"""Steps that write different subgoals' keys, and are one call all the same.

If `approved` comes from `approve(order_id)` or from `approve_all()`, each order has its own key for
it, and so its own step of `approve_all`. A run makes the call once. The others reuse its result.
Whether later steps are one call too depends on which was chosen, so a fact says what each such
result is about.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.grounding.ways import Call, Ways
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.rules.records import Phase

_FREE = {"cost": 0.0, "resources": EMPTY, "duration": None}


def price_shared_calls(task: GroundTask, grounding: Grounding) -> None:
    """Give each such step a variant that is free once the call has been made."""
    if not (steps := list(_may_share(task, grounding))):
        return
    ways = Ways(task, grounding)
    are_sure = [it for it in steps if not ways.of(it)[0]]
    if not task.is_exact:  # then the variants would only slow down a search that proves nothing
        steps = are_sure
    calls = {it.name: {ways.call(it, way) for way in ways.of(it)} for it in steps}
    counts = Counter(call for found in calls.values() for call in found)
    shared = {name: {it for it in found if counts[it] > 1} for name, found in calls.items()}
    for step in steps:
        for record in grounding.known.uses.get(step.name, ()):
            if record.phase is Phase.DONE and record.origin and not record.origin.changed:
                task.start |= _made(ways.call(step, ways.taken_by(record, step)))

    # Backward from the shared calls, to the results whose subject decides on them.
    names = [name for name, found in shared.items() if found and name not in task.barred]
    told: dict[str, list[str]] = {name: [] for name in names}
    for name in names:
        for key in ways.of(it)[0] if (it := ways.step(name)) else ():
            if _subject(key) not in task.start:
                task.start[_subject(key)] = ways.held(key) if key in task.start else None
                for giver in ways.givers(key):
                    names += [giver] * (giver not in told)
                    told.setdefault(giver, []).append(key)
    for name, keys in told.items():
        _add_variants(task, name, ways, shared.get(name, ()), keys, grounding)


def _may_share(task: GroundTask, grounding: Grounding) -> Iterator[GroundAction]:
    actions = {it.action.name: it.action for it in grounding.own.values() if it.like}
    for step in grounding.own.values() if actions else ():
        if step.action.name in actions and not step.value_key:
            yield step
    if len({key for part in task.goal.goals for key in part.keys}) > 1:
        yield from (
            grounding.shared(it) for it in actions.values() if it.name in task.catalog.by_name
        )


def _add_variants(
    task: GroundTask,
    name: str,
    ways: Ways,
    shared: Collection[Call],
    told: list[str],
    grounding: Grounding,
) -> None:
    """One for each way. The step itself stays, for a way that is not foreseen."""
    step, action = ways.step(name), task[name]
    task.amend(name, gives=dict.fromkeys(map(_subject, told)))
    if step is None:
        return

    def add(variant: str, needs: State, gives: State, **changes: object) -> None:
        task.put(action.but(name=variant, **changes))
        task.amend(variant, needs, gives)
        task.stands_for[variant] = step.name

    for number, way in enumerate(ways.of(step)):
        needs = {_subject(key): it for key, it in way.items()}
        gives = {_subject(key): ways.result(step, key, way) for key in told}
        made = _made(call) if (call := ways.call(step, way)) in shared else {}
        if made and not grounding.known.finished_uses(name):
            add(f"<{name} is reused, way {number}>", {**needs, **made}, gives, **_FREE)
        if not needs:
            task.amend(name, gives={**gives, **made})
        elif gives or made:
            add(f"<{name}, way {number}>", needs, {**gives, **made})


def _made(call: Call) -> State:
    return {f"<{call.action}({', '.join(call.about)}) is made>": True}


def _subject(key: str) -> str:
    return f"<what {key} is about>"
