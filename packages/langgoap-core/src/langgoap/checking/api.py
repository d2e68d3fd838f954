"""`check`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from langgoap.checking.arguments import inputs_of_undos, misspelt_inputs, mixed_types
from langgoap.checking.facts import Facts
from langgoap.checking.plans import check_plan
from langgoap.checking.renewal import unmarked_checks
from langgoap.checking.report import CheckReport
from langgoap.model import checks
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.goal import Goal, facts_named_in, given_keys, subgoals_of
from langgoap.model.values import EMPTY, State
from langgoap.rules.given import secrets_in


def check(
    actions: Iterable[Entry] | Any,
    goal: Goal | State | None = None,
    world_state: State | None = None,
) -> CheckReport:
    """Find mistakes in a list of actions, and say what each failure would lead to.

    It looks for facts that nothing sets, actions that can never run, one argument name with
    different types, and checks that are not `read_only` but would need to be. No action is called.

    Args:
        actions: A list of actions, or a `GoapGraph`, compiled or not, whose goal and caps count.
        goal: With one, the report has the plan, and for each step what follows if it fails.
        world_state: A state that a run starts from. With none, the host is taken to give any fact
            or input that no action does.

    Returns:
        The report, which is true if there is no mistake.

    Raises:
        DefinitionError: If the definitions are so wrong that `plan` would refuse them too.

    Example:
        ```python
        def test_the_catalog():
            report = check(ACTIONS, GoalSpec({"refunded": True}))
            assert report.ok, report
            assert not any(it.left_standing for it in report.failures)
        ```
    """
    graph: Any = getattr(actions, "goap_graph", actions)
    graph = graph if hasattr(graph, "expected_catalog") else None
    catalog = graph.expected_catalog if graph else Catalog.of(actions)
    wanted = graph.goal if graph and goal is None else goal
    aim = None if wanted is None else catalog.check_goal(wanted)
    state = EMPTY if world_state is None else checks.mapping("The world state", world_state)
    # A sensor may show any fact, as a host may whose state is not given.
    is_open = world_state is None or bool(graph and graph.sensors)

    subgoals = [*catalog.offered.values(), *(subgoals_of(aim) if aim else ())]
    scoped = {key for it in subgoals for key in it.own_keys}
    inputs = set(given_keys(aim) if aim else ()) - catalog.fact_keys
    given = {*state, *scoped, *inputs, *(it.name for it in subgoals)}
    facts = Facts(catalog, given, is_open=is_open)
    findings = [
        *facts.findings(),
        *mixed_types(catalog, scoped),
        *unmarked_checks(catalog, facts_named_in(aim) if aim else ()),
        *misspelt_inputs(catalog, given),
        *inputs_of_undos(catalog, given),
    ]
    report = check_plan(catalog, aim, state, facts, graph) if aim else CheckReport([])
    mask = secrets_in(catalog, state, aim).mask
    masked = [replace(it, message=mask(it.message)) for it in (*findings, *report.findings)]
    return replace(report, findings=masked)
