"""Lets the planner seek new values for a check or a condition that did not pass.

It assumes that a new value will pass, and the run checks. So a failed review leads to revise, and
then to review again. A step that is repeated with equal arguments gives nothing new, so it must
wait for new values in turn. A new id is never sought: that is another order, not a better one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from langgoap.grounding.task import GroundTask
from langgoap.model.ground import is_id, is_scoped
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.provenance import Origin
from langgoap.rules.records import Phase

Hopes = dict[str, dict[str, Any]]
"""For each key, or each action, the facts that a new value from it is assumed to bring about."""


def seek_new_values(
    task: GroundTask, failed: Mapping[str, Sequence[str]], known: Knowledge
) -> None:
    """Change `task` so that a failed check runs again only after one of its keys has a new value.

    Args:
        task: What is changed.
        failed: The checks that did not pass, each with the keys that it was about.
        known: What is known.
    """
    hopes = _for_conditions(task, known)
    for name, keys in failed.items():
        _hope_for_arguments(hopes, name, keys)
    gives, repeats = _givers(task, hopes, known)

    # A repeat is of use only if some step can give it new arguments.
    possible, waiting = set[str](), {_has_new_arguments(it): it for it in repeats}
    useful = [name for name in gives if name not in repeats]
    for name in useful:
        possible.update(new := gives[name].keys() - possible)
        useful += [waiting[fact] for fact in sorted(new) if fact in waiting]

    for name in failed:
        if _has_new_arguments(name) in possible:
            task.amend(name, needs={_has_new_arguments(name): True})
        else:
            task.barred.add(name)
    for name in useful:
        if name in repeats:
            task.put(task[name])  # which spells out its links by type, for the copy
            task.put(task[name].but(name=(again := f"<{name} again>")))
            task.stands_for[again] = name
            task.amend(again, needs={_has_new_arguments(name): True}, gives=gives[name])
        else:
            task.amend(name, gives=gives[name])


def _has_new_arguments(name: str) -> str:
    return f"<{name} has new arguments>"


def _hope_for_arguments(hopes: Hopes, name: str, keys: Sequence[str]) -> None:
    for key in keys:
        hopes.setdefault(key, {})[_has_new_arguments(name)] = True


def _for_conditions(task: GroundTask, known: Knowledge) -> Hopes:
    """Each condition that is wanted the other way round, under the keys that it reads."""
    derived, hopes = known.values.derived, Hopes()
    settled = [key for key, it in derived.items() if it.reason is not None and key in task.start]
    if not settled:
        return hopes
    wanted = {fact for it in task.catalog for fact in it.preconditions.items()}
    wanted.update(fact for part in task.goal.goals for fact in part.conditions.items())
    for key in settled:
        if (key, opposite := not task.start[key]) in wanted:
            for source in known.values.sources(key):
                hopes.setdefault(source, {})[key] = opposite
    return hopes


def _givers(task: GroundTask, hopes: Hopes, known: Knowledge) -> tuple[Hopes, set[str]]:
    """The actions that give a key of `hopes`; and those of them that would be mere repeats."""
    most_uses = min(part.policy.max_replans for part in task.goal.goals)
    keys, repeats = list(hopes), set[str]()
    givers: dict[str, list[str]] = {}
    for key in keys:
        is_sought = known.values.has(key) and not is_id(key)
        for name in [it.name for it in task.catalog.producers.get(key, ())] if is_sought else ():
            # A subgoal's loop is bounded here, and the run's own by its replans.
            if name in task.barred or (is_scoped(name) and known.finished_uses(name) > most_uses):
                continue
            givers.setdefault(name, []).append(key)
            if name not in repeats and (last := _last_use(name, known)) and not last.outdated:
                repeats.add(name)
                arguments = [*dict.fromkeys([*last.about, *last.sources])]
                keys += [it for it in arguments if it not in hopes]
                _hope_for_arguments(hopes, name, arguments)
    gives = {
        name: {fact: value for key in given for fact, value in hopes[key].items()}
        for name, given in givers.items()
    }
    return gives, repeats


def _last_use(name: str, known: Knowledge) -> Origin | None:
    done = [it for it in known.uses.get(name, ()) if it.phase is Phase.DONE]
    return done[-1].origin if done else None
