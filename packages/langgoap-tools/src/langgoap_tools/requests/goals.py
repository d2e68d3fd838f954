"""From a filled-in form to a goal: a plain one if that can say it, or a subgoal for each call."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.errors import InterpretationError
from langgoap.model.goal import GoalSpec
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import State
from langgoap_tools.requests.form import Call, Form
from langgoap_tools.requests.guesses import is_guess
from langgoap_tools.requests.menu import NO_MATCH, Item
from langgoap_tools.requests.policy import cannot_serve
from langgoap_tools.requests.vocabulary import check_known
from langgoap_tools.requests.wording import has_words

_LINK = re.compile(r"\{\{\s*(each\s)?(.*\bcall\d.*)\}\}", re.S)
_RESULT = re.compile(r"\bcall(\d+)\b(\[\])?(?:\.(\w+))?")


@dataclass
class Task:
    """A call of the form, with the values that the request bears out."""

    item: Item
    name: str
    values: dict[str, Any] = field(default_factory=dict)
    bind: dict[str, str] = field(default_factory=dict)
    for_each: dict[str, str] = field(default_factory=dict)
    when: str | None = None
    optional: bool = False
    is_read: bool = False

    @property
    def inputs(self) -> dict[str, Any]:
        return {key: it for key, it in self.values.items() if key not in self.item.counters}

    @property
    def conditions(self) -> dict[str, Any]:
        counts = {key: it for key, it in self.values.items() if key in self.item.counters}
        return {**self.item.conditions, **counts}

    @property
    def outputs(self) -> Sequence[str]:
        # Asking for a deed's by-product would rule out the other actions that do the same deed.
        is_lookup = isinstance(self.item.entry, ActionSpec) and self.item.entry.read_only
        return self.item.outputs if is_lookup or self.is_read or not self.conditions else ()

    @property
    def is_call(self) -> bool:
        """Whether only calling the action can say it: it declares nothing that is wanted here."""
        is_action = isinstance(self.item.entry, ActionSpec)
        return is_action and not self.outputs and (self.is_read or not self.conditions)


def tasks_of(form: Form, items: Mapping[str, Item], request: str, state: State) -> list[Task]:
    """The form's calls and their provisos.

    Raises:
        Forbidden: If the model found no action for something that is asked.
    """
    if unserved := [it.intent for it in form.calls if it.name == NO_MATCH]:
        raise cannot_serve("; ".join(unserved))
    if not form.calls:
        raise cannot_serve("it asks for nothing that they do.")
    check_known("is named", [it.name for it in form.calls], items)
    tasks: list[Task] = []
    for call in form.calls:
        tasks.append(_task(call, items[call.name], tasks, request, state))
    for limit in form.limits:
        if limit.optional_call is not None and has_words(request, limit.words):
            _numbered(tasks, limit.optional_call).optional = True
        if limit.only_if is not None:
            task = _numbered(tasks, limit.for_call or 0)
            when = _expression(limit.only_if.strip("{} "), tasks)
            task.when = when if task.when is None else f"({task.when}) && ({when})"
    return tasks


def goal_of(tasks: Sequence[Task], limits: State) -> GoalSpec:
    """The goal that `tasks` make up, under `limits`."""
    if not _fit_one_goal(tasks):
        return GoalSpec(subgoals=[_subgoal(it) for it in tasks], **limits)
    return GoalSpec(
        {key: value for it in tasks for key, value in it.conditions.items()},
        outputs=list(dict.fromkeys(key for it in tasks for key in it.outputs)),
        inputs={key: value for it in tasks for key, value in it.inputs.items()},
        **limits,
    )


def _task(call: Call, item: Item, earlier: list[Task], request: str, state: State) -> Task:
    name = f"{item.name}_{len(earlier) + 1}"
    while name in item.policy.vocabulary.keys or name in state:
        name += "_"
    task = Task(item, name)
    given = {key: it for key, it in call.arguments.items() if it is not None}
    check_known(f"toward {item.name!r} takes", given, item.parameters)
    for key, value in given.items():
        if not (link := isinstance(value, str) and _LINK.fullmatch(value.strip())):
            if not is_guess(item, key, given, request, state):
                task.values[key] = value
        elif link[1]:
            task.for_each[key] = _expression(link[2], earlier)
        elif key in item.policy.inputs or not any(key in it.item.outputs for it in earlier):
            task.bind[key] = _expression(link[2], earlier)
    # "Write about bees, and publish it" gives the topic once, for the step that both need.
    unset = item.parameters.keys() - item.own_parameters.keys() - given.keys()
    task.values |= {
        key: value for it in earlier for key, value in it.values.items() if key in unset
    }
    return task


def _numbered(tasks: Sequence[Task], number: int) -> Task:
    if not 0 < number <= len(tasks):
        raise InterpretationError(f"There is no call{number} to refer to there.")
    return tasks[number - 1]


def _expression(source: str, tasks: Sequence[Task]) -> str:
    """`source` with each `call1.output` turned into the value of that call's subgoal."""

    def value_of(found: re.Match[str]) -> str:
        task = _numbered(tasks, int(found[1]))
        task.is_read = True
        # A subgoal with one output has that as its value, and no dict around it.
        field = f".{found[3]}" if found[3] and task.item.outputs != (found[3],) else ""
        return f"{json.dumps(task.name)}{found[2] or ''}{field}"

    return _RESULT.sub(value_of, source.strip())


def _fit_one_goal(tasks: Sequence[Task]) -> bool:
    """Whether no two differ on a value. A missing one differs, or it would take another's."""
    seen: dict[str, Any] = {}
    for it in tasks:
        if it.is_call or it.bind or it.for_each or it.when or it.optional:
            return False
        values = dict.fromkeys(it.item.parameters) | it.values | it.conditions
        if any(seen.setdefault(key, value) != value for key, value in values.items()):
            return False
    return True


def _subgoal(task: Task) -> Subgoal:
    ends: dict[str, Any] = {"conditions": task.conditions, "outputs": task.outputs}
    if task.is_call and task.item.entry:
        ends = {"call": task.item.entry.name}
    return Subgoal(
        task.name,
        **ends,
        inputs=task.inputs,
        bind=task.bind,
        for_each=task.for_each,
        when=task.when,
        optional=task.optional,
    )
