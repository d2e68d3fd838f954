"""From a request in words to a goal."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from langchain_core.language_models import LanguageModelLike
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from langgoap.drive import Logic, run_async, run_sync
from langgoap.model import checks
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.display import as_json, clip
from langgoap.model.errors import DefinitionError, InterpretationError
from langgoap.model.goal import Goal, GoalSpec
from langgoap.model.values import EMPTY, State
from langgoap_tools.requests import form, goals, structured
from langgoap_tools.requests.doubts import check_nothing_lost, doubts_about
from langgoap_tools.requests.limits import limits_of
from langgoap_tools.requests.menu import Item
from langgoap_tools.requests.policy import (
    Admitted,
    Forbidden,
    RequestPolicy,
    cannot_serve,
    check_request,
)
from langgoap_tools.requests.prompt import Prompt
from langgoap_tools.requests.wording import without_made_up_ids

MAX_ERROR_CHARS = 500
KEPT_FORMS = 16  # a large catalog has another form for nearly every request

_CORRECTION = (
    "That answer is not valid. {problem} Answer again. If the functions can't do all that was "
    'asked, call "unavailable"; don\'t drop a part of the request to make it pass.'
)
_SECOND_LOOK = "Give the whole answer again."


class GoalInterpreter:
    """Reads a request, and gives the goal that it asks for, with its inputs and limits.

    It makes one model call, and one more only if the answer is invalid or doubtful. The model sees
    the actions' names, descriptions and argument types, and never the values of data keys.

    Args:
        llm: A chat model with structured output, or a name such as `"openai:gpt-4o-mini"`.
        actions: What can be done.
        open_inputs: Outputs of actions for which a request's own value may stand in.

    Example:
        ```python
        interpreter = GoalInterpreter("openai:gpt-4o-mini", actions)
        goal = interpreter.interpret("Refund orders 1 and 2, for under $2")
        GoapGraph(actions).invoke(goal)
        ```
    """

    def __init__(
        self,
        llm: LanguageModelLike | str,
        actions: Iterable[Entry],
        *,
        open_inputs: Iterable[str] = (),
    ) -> None:
        self._reader = Reader(llm, RequestPolicy(Catalog.of(actions), open_inputs))

    def interpret(self, request: str, world_state: State | None = None) -> GoalSpec:
        """The goal of `request`.

        Args:
            request: What someone wants, in words.
            world_state: The host's facts and data, which the request can't replace.

        Returns:
            A goal, with a subgoal for each thing if the request names several.

        Raises:
            InterpretationError: If the request is empty or too long, if the actions can't serve
                it, if it gives a value other than the host's, or if the model fails.
        """
        return run_sync(self._interpret(request, world_state))

    async def ainterpret(self, request: str, world_state: State | None = None) -> GoalSpec:
        """The same as `interpret`, as a coroutine."""
        return await run_async(self._interpret(request, world_state))

    def _interpret(self, request: str, world_state: State | None) -> Logic[GoalSpec]:
        state = checks.mapping("The world state", world_state)
        admitted = yield from self._reader.read(request, state)
        return admitted.goal.goals[0]


class Reader:
    """The exchange with the model. Given a fixed `goal`, it takes only that goal's inputs."""

    def __init__(
        self, llm: LanguageModelLike | str, policy: RequestPolicy, goal: Goal | None = None
    ) -> None:
        self._policy, self._goal = policy, goal
        self._llm = structured.chat_model(llm)
        self._prompt = Prompt(policy, goal)
        self._answering = lru_cache(KEPT_FORMS)(self._with_form)

    def read(self, request: str, state: State, inputs: State = EMPTY) -> Logic[Admitted]:
        """The goal of `request`. `inputs` came with it, and win over those that the model reads."""
        self._policy.sort(inputs, state)  # a model can't correct these
        check_request(request)
        items, messages = self._prompt.for_request(request, state)
        # What the model is not meant to give. A fixed goal's own inputs are the host's too.
        known = {**inputs, **(self._goal.goals[0].inputs if self._goal else EMPTY), **state}
        by_name, problem, doubted = {it.name: it for it in items}, "", None
        for is_first in (True, False):
            answer = yield from self._ask(items, messages, problem)
            try:
                filled = _parsed(answer, doubted)
                if isinstance(filled, GoalSpec):
                    goal = filled
                elif is_first and (doubts := doubts_about(filled, by_name, request)):
                    doubted, reply = filled, " ".join([*doubts, _SECOND_LOOK])
                    messages = _followed_by(reply, messages, answer)
                    continue
                else:
                    goal = self._goal_in(filled, by_name, request, known)
                return self._admit(without_made_up_ids(goal, request), inputs, state)
            except Forbidden:
                raise
            except (InterpretationError, DefinitionError) as error:
                problem = str(error)
                messages = _followed_by(_CORRECTION.format(problem=problem), messages, answer)
        raise InterpretationError(f"The request could not be turned into a goal. {problem}")

    def _with_form(self, items: tuple[Item, ...]) -> structured.Model:
        return structured.answering_in(form.schema_of(items, self._policy.catalog), self._llm)

    def _ask(
        self, items: tuple[Item, ...], messages: list[BaseMessage], problem: str
    ) -> Logic[object]:
        try:
            return (
                yield from structured.ask(self._answering(items), messages, "interpret_request")
            )
        except Exception as error:
            cause = clip(f"{type(error).__name__}: {error}", MAX_ERROR_CHARS)
            before = f"The model's first answer was not valid. {problem} " if problem else ""
            raise InterpretationError(
                f"{before}The model that reads requests failed with {cause}"
            ) from error

    def _goal_in(
        self, filled: form.Form, by_name: Mapping[str, Item], request: str, state: State
    ) -> GoalSpec:
        tasks = goals.tasks_of(filled, by_name, request, state)
        limits = limits_of(filled, request, self._policy.catalog)
        if self._goal is not None and limits["constraints"]:
            raise cannot_serve("the goal is fixed here, and so are its limits.")
        return goals.goal_of(tasks, limits)

    def _admit(self, goal: GoalSpec, inputs: State, state: State) -> Admitted:
        if self._goal is None:
            return self._policy.admit(goal, inputs, state)
        if goal.subgoals:
            raise cannot_serve("the goal is fixed here, and takes one value for each input.")
        return self._policy.supply(self._goal, {**goal.inputs, **inputs}, state)


def _parsed(answer: object, doubted: form.Form | None) -> form.Form | GoalSpec:
    # A scripted model can't know the catalog's items, so it gives the goal itself.
    if isinstance(answer, Mapping) and isinstance(goal := answer.get(form.FORM_NAME), GoalSpec):
        return goal
    filled = form.parse(answer)
    if doubted:
        check_nothing_lost(doubted, filled)
    return filled


def _followed_by(reply: str, messages: list[BaseMessage], answer: object) -> list[BaseMessage]:
    return [*messages, AIMessage(as_json(answer)), HumanMessage(reply)]
