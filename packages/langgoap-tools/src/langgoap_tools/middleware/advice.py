"""What a refused call lacks, and the cheapest way forward, which the planner finds."""

from collections.abc import Collection, Iterator, Sequence

from langgoap.grounding.reasons import why_no_plan
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.search import Search
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.display import as_json
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import GoalSpec
from langgoap.rules.admission import why_unmet
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.subjects import disagreement
from langgoap.rules.values import ABSENT
from langgoap_tools.middleware.proposal import Proposal


def to_meet(call: Proposal, unmet: Sequence[str], caps: Sequence[ConstraintSpec]) -> str:
    """What stands in the way of a call. `caps` are what would be left for the calls before it."""
    known, wanted, catalog = call.known, call.action.preconditions, call.rules.catalog
    values = known.values
    conditions = [key for key in unmet if values.is_computed(key)]
    broken = [key for key in conditions if values.has(key)]
    reasons = [
        why_unmet(key, known) or f"The condition {key!r} holds, and must not." for key in broken
    ]
    # The planner could offer to change the data until it passes, which is no advice for a model.
    if any(catalog.setters.keys().isdisjoint(values.sources(key)) for key in broken):
        return " ".join(reasons)

    facts = {key: wanted[key] for key in unmet if key not in conditions}
    read = [it for key in conditions for it in values.sources(key)]
    absent = [key for key in dict.fromkeys([*call.guarded.needs, *read]) if not values.has(key)]
    if facts:
        reasons.append(f"It needs {as_json(facts)}.")
    for key in absent:
        is_given = key in catalog.producers or key in catalog.setters
        reasons.append(f"It needs {key!r}{' from another tool' if is_given else ''}.")
    reasons += _known_of_others(call, [*facts, *absent])
    goal = GoalSpec(wanted, outputs=call.guarded.needs, constraints=caps)
    return " ".join([*reasons, _way(call, goal, absent)])


def _known_of_others(call: Proposal, keys: Sequence[str]) -> Iterator[str]:
    for key in keys:
        other = key not in call.results and call.memory.result(key, {})
        if other and (name := disagreement(other.subject, call.subject)):
            yield f"What is known of {key!r} is for another {name!r}."


def _way(call: Proposal, goal: GoalSpec, absent: Sequence[str]) -> str:
    known, producers = call.all_known(), call.rules.catalog.producers
    # A booking returns a reservation too, but the way to learn of one is to look it up.
    deeds = {
        it.name
        for key in absent
        if any(it.read_only for it in producers.get(key, ()))
        for it in producers[key]
        if not it.read_only
    }
    try:
        for barred in (deeds, ()) if deeds else ((),):
            found = (search := _search(call, known, goal, barred)).run()
            if found.plans and not _lacks_data(known, absent):
                names = [*found.plans[0].action_names, call.action.name]
                return f"The cheapest way: call {_in_turn(names)}."
        reasons = () if found.plans else why_no_plan(search, found)
    except PlanningLimitError:
        return "No way to get there was found in time."
    return " ".join(["There is no way to get there.", *reasons])


def _lacks_data(known: Knowledge, absent: Sequence[str]) -> bool:
    catalog = known.catalog
    return any(key not in catalog.producers and key not in catalog.setters for key in absent)


def instead(call: Proposal, caps: Sequence[ConstraintSpec]) -> str:
    """Another way to what a call would give, within `caps`."""
    action, known = call.action, call.all_known()
    effects = {} if callable(action.effects) else action.effects
    outputs = known.catalog.outputs_of(action)
    if not (effects or outputs):
        return ""
    for key in (*effects, *outputs):
        known.values.put(key, ABSENT)
    try:
        found = _search(call, known, GoalSpec(effects, outputs=outputs, constraints=caps)).run()
    except PlanningLimitError:
        return ""
    if not found.plans:
        return "No other way to its result fits."
    return f"The cheapest way to the same result: call {_in_turn(found.plans[0].action_names)}."


def _search(
    call: Proposal, known: Knowledge, goal: GoalSpec, barred: Collection[str] = ()
) -> Search:
    catalog, memory = call.rules.for_advice, call.memory
    used_up = [it.name for it in catalog if not it.can_rerun and memory.use(it.name).has_happened]
    ruled_out = {call.action.name, *barred, *used_up, *(it.action for it in call.setbacks)}
    records = known.records.values()
    grounding = Grounding(Knowledge(catalog, known.values.world, records=records))
    return Search(grounding, goal, catalog, blacklisted=ruled_out & catalog.by_name.keys())


def _in_turn(names: Sequence[str]) -> str:
    return ", then ".join(map(repr, names))
