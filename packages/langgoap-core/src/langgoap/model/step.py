"""A step: one use of an action."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.values import EMPTY


@dataclass(frozen=True, slots=True)
class Step:
    """One use of an action, with its arguments.

    Attributes:
        id: Unique in a run, and the same through replans and resumes.
        action: The definition.
        arguments: Those of its arguments that were known when it was planned.
        subgoal: The name of the subgoal that it is for; `None` for a step that all share.
        item: Its place in that subgoal's list, under `for_each`.
    """

    id: str
    action: ActionSpec
    arguments: Mapping[str, Any] = field(default=EMPTY, compare=False, repr=False)
    subgoal: str | None = None
    item: int | None = None

    @property
    def name(self) -> str:
        """The id, less the number of a repeated use. Every use in one scope has this name."""
        return name_of(self.id, self.action.name)

    @property
    def label(self) -> str:
        """The action's name and its subgoal, for people: `fetch (pages[3])`."""
        return step_label(self.action.name, self.subgoal, self.item)


def step_id(name: str, earlier_uses: int) -> str:
    return f"{name}#{earlier_uses + 1}" if earlier_uses else name


def name_of(step_id: str, action_name: str) -> str:
    """What `step_id` was made from. An action's own name may hold a `#`."""
    end = step_id.find("#", len(action_name))
    return step_id if end < 0 else step_id[:end]


def scope_label(subgoal: str | None, item: int | None) -> str | None:
    return subgoal if item is None else f"{subgoal}[{item}]"


def step_label(action_name: str, subgoal: str | None, item: int | None) -> str:
    return f"{action_name} ({scope_label(subgoal, item)})" if subgoal else action_name
