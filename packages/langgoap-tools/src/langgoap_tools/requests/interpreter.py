"""From a request in words to a goal."""

from collections.abc import Iterable
from inspect import signature
from json import JSONDecodeError

from langchain.chat_models import init_chat_model
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from pydantic import ValidationError

from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec, Minimize
from langgoap.model.display import as_json, clip
from langgoap.model.errors import DefinitionError, InterpretationError
from langgoap.model.goal import Goal, GoalSpec
from langgoap.model.goal_json import field_errors
from langgoap.model.values import EMPTY, State
from langgoap_tools.requests import prompt
from langgoap_tools.requests.policy import Admitted, Forbidden, RequestPolicy, check_request

MAX_ERROR_CHARS = 500

_CORRECTION = (
    "That answer is not valid. {problem} Answer again. If the actions can't do all that was "
    "asked, give a refusal; don't drop a part of the request to make it pass."
)


class GoalInterpreter:
    """Reads a request, and gives the goal that it asks for, with its inputs and limits.

    It makes one model call, and one more only to correct an invalid answer. The model sees
    the actions' names, descriptions and facts, and never the values of data keys.

    Args:
        llm: A chat model with structured output, or a name such as `"openai:gpt-4o-mini"`.
        actions: What can be done.
    """

    def __init__(self, llm: BaseChatModel | str, actions: Iterable[ActionSpec]) -> None:
        self._reader = Reader(llm, RequestPolicy(Catalog.of(actions)))

    def interpret(self, request: str, world_state: State | None = None) -> GoalSpec:
        """The goal of `request`.

        Raises:
            InterpretationError: If the request is empty or too long, if the actions can't
                serve it, or if the model fails.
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
        self, llm: BaseChatModel | str, policy: RequestPolicy, goal: Goal | None = None
    ) -> None:
        model = init_chat_model(llm) if isinstance(llm, str) else llm
        if not hasattr(model, "with_structured_output"):
            raise DefinitionError(
                f"llm must be a chat model or a model's name, not a {type(llm).__name__}."
            )
        self._goal = goal
        self._policy = policy
        self._instructions = prompt.instructions(self._policy, goal)
        schema = prompt.form_schema(self._policy, fixed=goal is not None)
        # Providers that have no strict mode reject the argument.
        if "strict" in signature(model.with_structured_output).parameters:
            self._model = model.with_structured_output(schema, strict=True)
        else:
            self._model = model.with_structured_output(schema)

    def read(self, request: str, state: State, inputs: State = EMPTY) -> Logic[Admitted]:
        """The goal of `request`. `inputs` came with it, and win over those that the model reads."""
        self._policy.sort(inputs, state)  # a model can't correct these
        situation = prompt.situation(self._policy, state, inputs)
        messages: list[BaseMessage] = [
            SystemMessage(f"{self._instructions}\n\n{situation}"),
            HumanMessage(check_request(request)),
        ]
        problem = ""
        for _ in range(2):
            answer = yield from self._ask(messages, problem)
            try:
                form = _parse(answer)
                if not (refusal := (form.refusal or "").strip()):
                    return self._admit(form, state, inputs)
            except Forbidden:
                raise
            except (InterpretationError, DefinitionError) as error:
                problem = str(error)
                correction = HumanMessage(_CORRECTION.format(problem=problem))
                messages = [*messages, AIMessage(as_json(answer)), correction]
            else:
                raise InterpretationError(f"The actions can't serve this request: {refusal}")
        raise InterpretationError(f"The request could not be turned into a goal. {problem}")

    def _ask(self, messages: list[BaseMessage], problem: str) -> Logic[object]:
        # The tag keeps this JSON out of the tokens that a parent agent streams to its user.
        config = RunnableConfig(run_name="interpret_request", tags=[TAG_NOSTREAM])
        try:
            return (
                yield Call(
                    lambda: self._model.invoke(messages, config),
                    lambda: self._model.ainvoke(messages, config),
                )
            )
        except (OutputParserException, JSONDecodeError):
            return None
        except Exception as error:
            cause = clip(f"{type(error).__name__}: {error}", MAX_ERROR_CHARS)
            before = f"The model's first answer was not valid. {problem} " if problem else ""
            raise InterpretationError(
                f"{before}The model that reads requests failed with {cause}"
            ) from error

    def _admit(self, form: prompt.Form, state: State, given: State) -> Admitted:
        read = [(it.key, it.value) for it in form.inputs if it.value is not None]
        inputs = {**unique("input", read), **given}
        if self._goal is not None:
            return self._policy.supply(self._goal, inputs, state)
        facts = [(it.key, self._policy.vocabulary.fact(it.key, it.value)) for it in form.conditions]
        goal = GoalSpec(
            unique("fact", facts),
            outputs=form.outputs,
            constraints=[ConstraintSpec(it.key, max=it.max) for it in form.limits],
            objectives=dict.fromkeys(form.minimize, Minimize),
        )
        return self._policy.admit(goal, inputs, state)


def unique(field: str, pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise InterpretationError(f"The {field} {key!r} has two values, but a run takes one.")
    return found


def _parse(answer: object) -> prompt.Form:
    if answer is None:
        raise InterpretationError("The model gave no answer in the required form.")
    try:
        return prompt.Form.model_validate(answer)
    except ValidationError as error:
        raise InterpretationError(f"The model's answer is wrong: {field_errors(error)}.") from None
