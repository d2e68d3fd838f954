"""What a run has learnt, as changes to its task: what is ruled out, stale, or worth another try."""

from dataclasses import replace

from langgoap.grounding.bookkeeping import have
from langgoap.grounding.retrying import seek_new_values
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask, with_effects
from langgoap.model.goal import GoalSpec
from langgoap.model.values import State, is_fact_value
from langgoap.rules.admission import has_happened, warnings_against
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import Phase


def apply_history(task: GroundTask, grounding: Grounding, *, may_retry: bool = True) -> None:
    """Change `task` for what has happened.

    With `may_retry`, the planner may look for new values for a check that did not pass.
    """
    _apply_staleness(task, grounding.known)
    failed_checks = _rule_out(task, grounding)
    if may_retry:
        seek_new_values(task, failed_checks, grounding.known)
    else:
        task.barred.update(failed_checks)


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
        task.start |= {_as_it_was(key): known.values.stored(key) for key in excused}
        task.change_goals(lambda part: _excusing(part, excused, known))


def _as_it_was(key: str) -> str:
    """The key of a finished deed that a sensor has made stale. It counts for the goal alone."""
    return f"<{key}, as it was>"


def _is_renewal(key: str, value: object, known: Knowledge) -> bool:
    was_a_check = value is False and key in known.provenance.holders[key].cautious
    return was_a_check or is_fact_value(known.values.stored(key), value)


def _excusing(part: GoalSpec, excused: list[str], known: Knowledge) -> GoalSpec:
    def conditions(facts: State) -> State:
        return {
            _as_it_was(key) if known.is_excused(key, it) else key: it for key, it in facts.items()
        }

    return replace(
        part,
        conditions=conditions(part.conditions),
        outputs=[_as_it_was(key) if key in excused else key for key in part.outputs],
        soft_goals=[replace(it, conditions=conditions(it.conditions)) for it in part.soft_goals],
    )


def _rule_out(task: GroundTask, grounding: Grounding) -> dict[str, list[str]]:
    """Bar what may not run. Returns the checks that may, if one of their keys gets a new value."""
    known, failed = grounding.known, {}
    for name, uses in known.uses.items():
        if not uses[-1].action or (step := grounding.find(name)) is None:
            continue
        last, origin = uses[-1], uses[-1].origin
        if last.phase is Phase.DENIED or (step.action.single_use and any(map(has_happened, uses))):
            task.barred.add(name)
        elif last.ruled_out and not (origin and origin.outdated):
            if origin and last.phase is Phase.DONE and step.action.read_only:
                failed[name] = [*origin.about, *origin.sources]
            else:
                task.barred.add(name)
    for key, holder in known.provenance.holders.items():
        if holder.warnings and known.warning_on(key):
            subject = [it for _, it in known.provenance.subject(holder, key)]
            for action in task.givers(key):
                if (step := grounding.find(action.name)) and warnings_against(step, known):
                    if action.read_only:
                        failed[action.name] = [*subject, *holder.sources]
                    else:
                        task.barred.add(action.name)
    return {name: keys for name, keys in failed.items() if name not in task.barred}
