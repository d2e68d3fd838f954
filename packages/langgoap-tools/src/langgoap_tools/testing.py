"""A stand-in for the chat model, for tests that need no key and no network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field, PrivateAttr

from langgoap.model.display import plain
from langgoap.model.errors import DefinitionError
from langgoap.model.goal import GoalSpec
from langgoap.model.goal_json import parse_goal
from langgoap_tools.requests.form import FORM_NAME
from langgoap_tools.requests.menu import NO_MATCH


class ScriptedGoalModel(BaseChatModel):
    """A chat model that answers the interpreter with these goals, in order.

    The answers pass through the interpreter's own checks, as a real model's do. So an id must be
    in the request's text.

    Args:
        *goals: Each is a `GoalSpec` or a JSON goal. To rehearse trouble, give a string (the model
            declines, with that reason), `None` (it gives no goal) or an exception (it raises).

    Attributes:
        prompts: The messages of each call so far.
    """

    prompts: list[list[BaseMessage]] = Field(default_factory=list)
    _answers: list[Any] = PrivateAttr()
    _lock: Lock = PrivateAttr(default_factory=Lock)

    def __init__(self, *goals: GoalSpec | Mapping[str, Any] | str | Exception | None) -> None:
        super().__init__(cache=False)
        self._answers = [_form(goal) for goal in goals]

    @property
    def _llm_type(self) -> str:
        return "scripted-goal"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        with self._lock:
            turn = len(self.prompts)
            self.prompts.append(messages)
        if turn >= len(self._answers):
            raise IndexError(f"ScriptedGoalModel has no goal left for call {turn + 1}.")
        answer = self._answers[turn]
        if isinstance(answer, Exception):
            raise answer
        calls = [{"name": FORM_NAME, "args": answer, "id": f"goal_{turn}"}] if answer else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def _form(goal: object) -> Any:
    if goal is None or isinstance(goal, Exception):
        return goal
    if isinstance(goal, str):
        return {"calls": [{"intent": goal, "name": NO_MATCH}], "limits": []}
    if isinstance(goal, Mapping):
        goal = parse_goal(goal)
    if not isinstance(goal, GoalSpec):
        raise DefinitionError(f"A scripted goal must be a GoalSpec, not a {type(goal).__name__}.")
    if goal.capacities or any(it.where for it in (*goal.constraints, *goal.ranking.values())):
        raise DefinitionError(
            "A scripted goal can hold only what a model can answer: no capacities, and no `where`."
        )
    return {FORM_NAME: replace(goal, inputs=plain(goal.inputs))}
