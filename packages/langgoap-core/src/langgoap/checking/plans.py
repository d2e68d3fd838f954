"""Whether a goal has a plan that can start, with stand-ins for what only a run would know."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langgoap.checking.facts import Facts
from langgoap.checking.failures import failures
from langgoap.checking.rehearsal import Rehearsal
from langgoap.checking.report import CheckReport, Finding
from langgoap.grounding.reasons import missing_inputs, why_no_plan
from langgoap.grounding.scopes import Grounding
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError, PlanningLimitError
from langgoap.model.expression import Expression
from langgoap.model.goal import Goal, GoalSpec, map_goals, with_constraints
from langgoap.model.plan import Plan
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, State
from langgoap.planning import listed
from langgoap.render.labels import tally
from langgoap.rules.knowledge import Knowledge

_GIVE_A_STATE = "That may depend on the state: give the one that a run starts from."


def check_plan(catalog: Catalog, goal: Goal, state: State, facts: Facts, graph: Any) -> CheckReport:
    """The plan and its failures, or why there is none. `graph` is a `GoapGraph`, or `None`."""
    goal = with_constraints(goal, graph.constraints if graph else ())
    assumed = facts.assumed(goal) if facts.is_open else EMPTY
    remarks = [f"It assumes {tally([f'{k} = {v!r}' for k, v in assumed.items()])}."] * bool(assumed)
    start = catalog.start_state({**assumed, **state}, goal)
    grounding, goal = _with_stand_ins(catalog, goal, start, remarks)
    rehearsal = partial(
        Rehearsal, grounding, goal, grounding.catalog, overlaps=graph and graph.overlaps
    )
    search = rehearsal(has_input=lambda key: facts.is_open)
    try:
        found = search.run()
        if not found.plans:
            problems = (it.problem for it in grounding.expansions.values())
            reasons = [*filter(None, problems)] or why_no_plan(search, found)
            is_sure = not (facts.is_open and facts.has_other_starts(assumed))
            message = " ".join([*reasons, *([] if is_sure else [_GIVE_A_STATE])])
            return CheckReport([Finding("no_plan", is_sure, message)])
        plan = found.plans[0]
        fullest = plan
        if not facts.is_open and any(it.given_up for it in plan.subgoals):
            # What is optional is given up for a missing input, which the plan then does not show.
            fullest = [*rehearsal(has_input=lambda key: True).run().plans, plan][0]
        lacking = [] if facts.is_open else list(_lacking(fullest, grounding))
        if lacking:  # the failures are worked out as if those were there
            search = search.given({it.key for it in lacking})
        return CheckReport(lacking, plan, list(failures(search, plan, remarks)), remarks)
    except PlanningLimitError as error:
        return CheckReport([Finding("no_plan", True, str(error))])
    except DefinitionError as error:
        if not (facts.is_open and isinstance(error.__cause__, KeyError)):
            raise
        message = f"A cost or an effect reads {error.__cause__}. {_GIVE_A_STATE}"
        return CheckReport([Finding("no_plan", False, message)])


def _lacking(plan: Plan, grounding: Grounding) -> Iterator[Finding]:
    takers: dict[str, dict[str, int]] = {}
    for position, name, key in missing_inputs(plan, grounding):
        takers.setdefault(key, {}).setdefault(name, position)
    if not takers:
        return
    from langgoap.tools import first_to_write_anything  # it loads LangChain

    last = first_to_write_anything(plan.actions)
    for key, positions in takers.items():
        message = f"Nothing gives the input {key!r}, for {listed(list(positions))}"
        is_sure = min(positions.values()) <= last
        message += "." if is_sure else ", unless an earlier step writes it without declaring it."
        yield Finding("missing_input", is_sure, message, key, tuple(positions))


def _with_stand_ins(
    catalog: Catalog, goal: Goal, start: State, remarks: list[str]
) -> tuple[Grounding, Goal]:
    """Ground the goal, with one item for each list that is known only in the run."""

    def ground(catalog: Catalog, goal: Goal) -> Grounding:
        grounding = Grounding(Knowledge(catalog, start, facts=catalog.facts_for(goal)), goal)
        grounding.expand()
        return grounding

    grounding = ground(catalog, goal)
    pending = {name for name, it in grounding.expansions.items() if it.awaited}
    if not pending:
        return grounding, goal

    def stand_in(entry: Any) -> Any:
        if not (isinstance(entry, Subgoal) and entry.name in pending):
            return entry
        awaited = grounding.expansions[entry.name].awaited
        *tried, last = _stand_ins(entry, [it for it in awaited if it in catalog.producers])
        for candidate in tried:
            with suppress(DefinitionError):  # no step reads the item itself
                others = Catalog(it for it in catalog.entries if it is not entry)
                Grounding(Knowledge(others, EMPTY), GoalSpec(subgoals=[candidate]))
                return candidate
        return last

    goal = map_goals(goal, lambda it: replace(it, subgoals=[*map(stand_in, it.subgoals)]))
    grounding = ground(Catalog(map(stand_in, catalog.entries)), goal)
    remarks.append(
        f"Only a run can tell the items or the `when` of {listed(sorted(pending))}: "
        "one item stands for them here."
    )
    return grounding, goal


def _stand_ins(subgoal: Subgoal, fetched: list[str]) -> list[Subgoal]:
    """The subgoal for one item that is not known yet: it is bound to where the list comes from."""
    sources = [*subgoal.for_each.values(), subgoal.when]
    unknown = next(it for it in sources if isinstance(it, str) or callable(it))
    bind = {
        name: unknown if subgoal.for_each.keys() & Expression.of(it).keys else it
        for name, it in subgoal.bind.items()
    }
    item = dict.fromkeys(subgoal.for_each, unknown)
    outputs = () if subgoal.call else (*subgoal.outputs, *fetched)
    return [
        replace(subgoal, outputs=outputs, for_each=EMPTY, when=None, bind=it)
        for it in (bind | item, bind)
    ]
