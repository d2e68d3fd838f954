"""Why a plan is what it is: what it leaves open, and how one action stands in it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from langgoap.grounding.bookkeeping import in_words, is_bookkeeping
from langgoap.grounding.reasons import missing_inputs, why_no_plan
from langgoap.grounding.search import Found, Search
from langgoap.grounding.task import GroundTask
from langgoap.model.errors import PlanningLimitError, did_you_mean
from langgoap.model.goal import GoalSpec, routes
from langgoap.model.ground import unscoped
from langgoap.model.plan import Plan
from langgoap.planning import Explanation, explain, listed
from langgoap.planning.explanation.reasons import in_brief, summary
from langgoap.scheduling.ordering import writes

_THROUGH = "<the action in question has run>"
_MOST_INPUTS = 3


def explain_search(search: Search, name: str | None) -> Explanation:
    """The best plan or the cause of there being none, and how the action `name` stands."""
    try:
        found = search.run()
    except PlanningLimitError as error:
        return Explanation(None, (str(error),))
    if not found.plans:
        return Explanation(None, tuple(why_no_plan(search, found)))
    sentences = [*_summary(found.plans[0], search)]
    with suppress(PlanningLimitError):
        for it in _about(name, found, search) if name else ():
            sentences.append(it)
    return Explanation(found.plans[0], tuple(map(search.grounding.readable, sentences)))


def _summary(plan: Plan, search: Search) -> Iterator[str]:
    grounding = search.grounding
    yield summary(plan)
    for it in plan.subgoals:
        expansion = grounding.expansions[it.name]
        if it.pending:
            keys = listed([*dict.fromkeys(map(unscoped, expansion.awaited))])
            yield f"The steps of {it.name!r} are planned once {keys} is known."
        if it.given_up:
            items = f"{'item' if len(it.given_up) == 1 else 'items'} {listed(it.given_up)} of "
            yield f"It leaves {items * expansion.is_list}the optional {it.name!r} unmet."
    yield from _lacks(plan, search)


def _lacks(plan: Plan, search: Search) -> Iterator[str]:
    lacking = dict.fromkeys(it[1:] for it in missing_inputs(plan, search.grounding))
    for name, key in list(lacking)[:_MOST_INPUTS]:
        yield (
            f"{name!r} needs the input {key!r}, which is not in the state and which no earlier "
            f"step writes.{did_you_mean(key, search.grounding.known.values.world)}"
        )


def _about(name: str, found: Found, search: Search) -> Iterator[str]:
    if name in search.blacklisted:
        yield f"{name!r} is blacklisted."
    elif name in found.plans[0].action_names:
        yield f"{name!r} was picked because {_purpose(name, found, search)}."
        other = replace(search, blacklisted={*search.blacklisted, name}).run().plans
        if other:
            yield f"Without it, the best plan is {in_brief(other[0])}."
        else:
            yield "There is no plan without it."
    else:
        yield f"{name!r} is not in the plan."
        if other := search.run(lambda task: _through(name, task, search)).plans:
            yield f"The best plan through it is {in_brief(other[0])}."
            yield from _lacks(other[0], search)
        else:
            yield "No plan can hold it."
            task = _through(name, search.task(may_give_up=True, to_explain=True), search)
            told = explain(task.start, task.goal, task.catalog, blacklisted_actions=task.barred)
            needed = f"The goal needs the output {_THROUGH!r}"
            for cause in map(in_words, told.reasons[1:]):
                yield cause.replace(f"{needed} from", "It takes").replace(needed, "It has to run")


def _purpose(name: str, found: Found, search: Search) -> str:
    task, grounding, copies = found.task, search.grounding, search.ground_names([name], found.task)
    steps = [task[it] for it in found.ground[0].action_names]
    first = next(at for at, it in enumerate(steps) if it.name in copies)
    written = (key for it in steps if it.name in copies for key in writes(it, task.catalog))
    gives, needs = {key for key in written if not is_bookkeeping(key)}, []
    for it in steps[first + 1 :]:
        subgoal = task.bookkeeping.get(it.name, ("",))[0]
        step = grounding.find(task.stands_for.get(it.name, it.name))
        who = repr(step.name) if step else "a soft goal"
        needs.append(
            (f"the subgoal {subgoal!r}" if subgoal else who, [*it.preconditions, *it.inputs])
        )
    for part in task.goal.goals:
        needs.append(("the goal", part.keys))
        needs += [("a soft goal", list(it.conditions)) for it in part.soft_goals]
    for who, keys in needs:
        if shared := [*dict.fromkeys(unscoped(key) for key in keys if key in gives)]:
            is_called = shared[0] in grounding.subgoals
            return f"{who} calls it" if is_called else f"{who} needs {listed(shared)}"
    return "it changes what a later step costs or does"


def _through(name: str, task: GroundTask, search: Search) -> GroundTask:
    """`task`, with a goal that takes one step of an action, in any scope."""
    last = [way[-1] for way in routes(task.goal)]

    def marked(part: GoalSpec) -> GoalSpec:
        return replace(part, outputs=(*part.outputs, _THROUGH)) if part in last else part

    task.needed = lambda: task.definitions
    for it in map(task.__getitem__, sorted(search.ground_names([name], task))):
        task.put(it.but(outputs=(*it.outputs, _THROUGH)))
    task.change_goals(marked)
    return task
