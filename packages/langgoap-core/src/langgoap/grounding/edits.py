"""An edit inside a subgoal changes that subgoal alone.

Subgoals with an equal input have one key for it, which is how they come to share steps. Before an
edit, the instances that the step is for get a key of their own, and a copy of what they knew.
"""

from collections.abc import Collection

from langgoap.grounding.expansion import APART, Instance
from langgoap.grounding.scopes import Grounding
from langgoap.model.ground import GroundAction, is_scoped, unscoped
from langgoap.model.step import scope_label
from langgoap.model.values import EMPTY
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.values import ABSENT


def set_apart(step: GroundAction, names: Collection[str], grounding: Grounding) -> GroundAction:
    """The step, with these arguments under keys that no other subgoal or item reads."""
    values, before = grounding.known.values, _instances(grounding)
    mine = {label: it for label, it in before.items() if step.name in it.steps}
    others = [it for label, it in before.items() if label not in mine]
    read = {key for it in others for own in _own(it, grounding) for key in own.reads.values()}
    keys = {name: step.read_key(name) for name in names}
    shared = [name for name, key in keys.items() if is_scoped(key) and key in read]
    if not (shared and mine):
        return step
    # An argument that a step fetched is set apart through the inputs that it depends on.
    template = grounding.templates[step.subgoal or ""]
    marks = {it: step.name for name in shared for it in template.of_key(name)}
    apart = values.own.get(APART, EMPTY)
    values.put(APART, {**apart, **{it: {**apart.get(it, EMPTY), **marks} for it in mine}})
    grounding.expansions.clear()
    grounding.expand()
    after, twins = _instances(grounding), dict[str, GroundAction]()
    for label, instance in mine.items():
        twins |= dict(zip(_names(instance, grounding), _own(after[label], grounding), strict=False))
    for name, key in step.reads.items():
        if key in values.own and twins[step.name].read_key(name) != key:
            values.put(twins[step.name].read_key(name), values.own[key])
    _copy_results({name: it for name, it in twins.items() if it.name != name}, grounding)
    return twins[step.name]


def _instances(grounding: Grounding) -> dict[str, Instance]:
    found = grounding.expansions.items()
    return {scope_label(name, it.item) or "": it for name, all in found for it in all.instances}


def _names(instance: Instance, grounding: Grounding) -> list[str]:
    return [name for name in instance.steps if name in grounding.own]


def _own(instance: Instance, grounding: Grounding) -> list[GroundAction]:
    return [grounding.own[name] for name in _names(instance, grounding)]


def _copy_results(twins: dict[str, GroundAction], grounding: Grounding) -> None:
    """Record each twin of a finished step as having reused its result."""
    known = grounding.known
    done = [it for name in twins for it in known.uses.get(name, ()) if it.phase is Phase.DONE]
    for first in sorted(done, key=_order):
        assert first.origin is not None
        twin = twins[first.name]
        record = known.record_for(twin)
        record.reused, record.position = True, first.position
        origin = known.begin(twin, record)
        origin.relied[first.id] = first.id
        origin.cautious = [twin.write_key(unscoped(it)) for it in first.origin.cautious]
        origin.warnings = [twin.write_key(unscoped(it)) for it in first.origin.warnings]
        own = [key for key in first.origin.results if unscoped(key) in twin.writes]
        given = {twin.write_key(unscoped(key)): known.values.get(key) for key in own}
        known.give(origin, {key: it for key, it in given.items() if it is not ABSENT})
        known.move(record, Phase.DONE)


def _order(record: StepRecord) -> int:
    return record.origin.order if record.origin else 0
