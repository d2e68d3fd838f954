"""What a run has learnt, as changes to its task: what is ruled out, stale, or worth another try."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from langgoap.grounding.bookkeeping import have
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask, with_effects
from langgoap.model.action import ActionSpec
from langgoap.model.goal import GoalSpec
from langgoap.model.ground import is_id, is_scoped
from langgoap.model.values import State, is_fact_value
from langgoap.rules.admission import has_happened, warnings_against
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import Phase


def apply_history(task: GroundTask, grounding: Grounding, *, may_retry: bool = True) -> None:
    """Change `task` for what has happened.

    With `may_retry`, the planner may look for new values for a check that did not pass.
    """
    known = grounding.known
    _apply_staleness(task, known)
    doubtful = _rule_out(task, grounding)
    wishes: dict[str, dict[str, Any]] = {}
    for name, keys in doubtful.items():
        for key in keys:
            wishes.setdefault(key, {})[f"{name} has new arguments"] = True
    for key, derived in known.values.derived.items():
        value = task.start.get(key)
        if derived.reason is not None and value is not None and _is_wanted(task, key, not value):
            for source in known.values.sources(key):
                wishes.setdefault(source, {})[key] = not value
    granted = _find_new_values(task, wishes, doubtful, known) if may_retry else set()
    task.barred.update(it for it in doubtful if f"{it} has new arguments" not in granted)


def _is_wanted(task: GroundTask, key: str, value: bool) -> bool:
    return (key, value) in task.catalog.derived(_preconditions) or any(
        part.conditions.get(key) is value for part in task.goal.goals
    )


def _preconditions(actions: Iterable[ActionSpec]) -> set[tuple[str, Any]]:
    return {fact for it in actions for fact in it.preconditions.items()}


def _apply_staleness(task: GroundTask, known: Knowledge) -> None:
    """Only a `read_only` action counts as giving a stale result again."""
    provenance = known.provenance
    renewing: dict[str, list[str]] = {}
    for key in provenance.stale:
        for action in task.givers(key):
            if not action.read_only:
                renewing.setdefault(action.name, []).append(key)
    for name, keys in renewing.items():

        def others(state: State, effects: State, keys: list[str] = keys) -> State:
            return {
                key: value
                for key, value in effects.items()
                if key not in keys or not _is_renewal(key, value, known)
            }

        task.put(task[name])  # which spells out its links by type
        outputs = tuple(key for key in task[name].outputs if key not in keys)
        task.put(with_effects(task[name], others).but(outputs=outputs))
    lost = {key for key in provenance.stale if not task.givers(key)}
    for action, keys in list(task.takers(lost)):
        task.amend(action.name, needs={have(key): True for key in keys if key in action.inputs})
    if excused := [key for key in provenance.stale if key in provenance.holders[key].excused]:
        task.start |= {f"{key}, as it was": known.values.stored(key) for key in excused}
        task.change_goals(lambda part: _excusing(part, excused, known))


def _is_renewal(key: str, value: object, known: Knowledge) -> bool:
    was_a_check = value is False and key in known.provenance.holders[key].cautious
    return was_a_check or is_fact_value(known.values.stored(key), value)


def _excusing(part: GoalSpec, excused: list[str], known: Knowledge) -> GoalSpec:
    def conditions(facts: State) -> State:
        return {
            f"{key}, as it was" if known.is_excused(key, it) else key: it
            for key, it in facts.items()
        }

    return replace(
        part,
        conditions=conditions(part.conditions),
        outputs=[f"{key}, as it was" if key in excused else key for key in part.outputs],
        soft_goals=[replace(it, conditions=conditions(it.conditions)) for it in part.soft_goals],
    )


def _rule_out(task: GroundTask, grounding: Grounding) -> dict[str, list[str]]:
    """Bar what may not run. Returns the checks that may, if one of their keys gets a new value."""
    known, doubtful = grounding.known, {}
    for name, uses in known.uses.items():
        if not uses[-1].action or (step := grounding.find(name)) is None:
            continue
        last, origin = uses[-1], uses[-1].origin
        if last.phase is Phase.DENIED or (step.action.single_use and any(map(has_happened, uses))):
            task.barred.add(name)
        elif last.ruled_out and not (origin and origin.outdated):
            if origin and last.phase is Phase.DONE and step.action.read_only:
                doubtful[name] = [*origin.about, *origin.sources]
            else:
                task.barred.add(name)
    for key, holder in known.provenance.holders.items():
        if holder.warnings and known.warning_on(key):
            subject = [it for _, it in known.provenance.subject(holder, key)]
            for action in task.givers(key):
                if (step := grounding.find(action.name)) and warnings_against(step, known):
                    if action.read_only:
                        doubtful[action.name] = [*subject, *holder.sources]
                    else:
                        task.barred.add(action.name)
    return {name: keys for name, keys in doubtful.items() if name not in task.barred}


def _find_new_values(
    task: GroundTask,
    wishes: dict[str, dict[str, Any]],
    doubtful: Mapping[str, object],
    known: Knowledge,
) -> set[str]:
    """Let a step that gives a key a new value bring about the facts that wait for one.

    A step that is repeated with equal arguments gives nothing new, so a variant of it waits for
    new values in turn. A new id is never sought: that would be another order, not a better one.

    Args:
        task: What is changed.
        wishes: For each key, the facts that a new value of it is assumed to bring about.
        doubtful: The actions that may run only with new arguments.
        known: What is known.

    Returns:
        The facts that some step may now bring about.
    """
    most_uses = min(part.policy.max_replans for part in task.goal.goals)
    keys, repeats = list(wishes), set()
    givers: dict[str, list[str]] = {}
    for key in keys:
        is_sought = known.values.has(key) and not is_id(key)
        for action in task.catalog.producers.get(key, ()) if is_sought else ():
            name = action.name
            # A subgoal's loop is bounded here, and the run's own by its replans.
            if name in task.barred or (is_scoped(name) and known.finished_uses(name) > most_uses):
                continue
            givers.setdefault(name, []).append(key)
            done = [it for it in known.uses.get(name, ()) if it.phase is Phase.DONE]
            origin = done[-1].origin if done else None
            if name not in repeats and origin and not origin.outdated:
                repeats.add(name)
                for argument in (*origin.about, *origin.sources):
                    keys += [] if argument in wishes else [argument]
                    wishes.setdefault(argument, {})[f"{name} has new arguments"] = True

    gives = {
        name: {fact: it for key in own for fact, it in wishes[key].items()}
        for name, own in givers.items()
    }
    granted: set[str] = set()
    useful = [name for name in gives if name not in repeats]
    for name in useful:
        granted.update(new := gives[name].keys() - granted)
        useful += [it for it in repeats if f"{it} has new arguments" in new]
    for name in doubtful:
        if (flag := f"{name} has new arguments") in granted:
            task.amend(name, needs={flag: True})
    for name in useful:
        if name in repeats:
            task.put(task[name])
            task.put(task[name].but(name=f"{name} again"))
            task.stands_for[f"{name} again"] = name
            task.amend(f"{name} again", {f"{name} has new arguments": True}, gives[name])
        else:
            task.amend(name, gives=gives[name])
    return granted
