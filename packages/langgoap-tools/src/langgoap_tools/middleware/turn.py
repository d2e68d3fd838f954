"""A model's turn: the last one is closed, and this one's calls are admitted and charged.

That happens in one place, before any call starts, so that no two calls race for a cap.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig

from langgoap.compat import tasks
from langgoap.compat.claims import claim_answer
from langgoap.compat.messages import is_from_a_person, is_from_a_reviewer
from langgoap.drive import Call, Logic
from langgoap.model.values import State
from langgoap.rules import approval
from langgoap.rules.admission import has_happened
from langgoap.rules.ledger import Amounts
from langgoap.rules.memory import REPLY, dump, load
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.subjects import digest, disagreement
from langgoap.runtime.storage.codec import pack
from langgoap_tools.middleware import admission, outcome
from langgoap_tools.middleware.attempts import attempts_in
from langgoap_tools.middleware.definitions import Definitions
from langgoap_tools.middleware.proposal import Proposal
from langgoap_tools.middleware.replies import Refusal, Reused
from langgoap_tools.middleware.thread import Thread
from langgoap_tools.middleware.unknown import Unknown


def close_turn(thread: Thread, state: State, marked: dict[str, list[StepRecord]]) -> None:
    """Remember the latest turn's calls. `marked` is what their marks show, where known."""
    ended = state.get("goap_outcomes", {})
    for call_id, entry in thread.admitted.items():
        if thread.live:  # it has none if other middleware answered for it
            records = thread.live.begun.get(call_id, [])
        elif call_id in ended:
            records = [*map(load, ended[call_id])]
        elif call_id in marked:
            records = marked[call_id]
        else:
            records = [] if _is_answered(call_id, state["messages"]) else [load(entry["record"])]
        for it in records:
            is_lost = it.phase is Phase.STARTED
            thread.remember(outcome.cut_off(it, thread.rules.catalog) if is_lost else it)
    thread.admitted, thread.answered, thread.has_asked = {}, {}, False


def _is_answered(call_id: str, messages: Sequence[AnyMessage]) -> bool:
    """Whether HumanInTheLoopMiddleware has answered an admitted call in its tool's place."""
    replies = (it for it in reversed(messages) if isinstance(it, ToolMessage))
    reply = next((it for it in replies if it.tool_call_id == call_id), None)
    return bool(reply and is_from_a_reviewer(reply))


class Turn:
    """One run of the `after_model` hook."""

    def __init__(self, rules: Definitions, state: State, config: RunnableConfig) -> None:
        self._state, self._config = state, config
        self._thread = Thread.of(state, rules, config)
        self._admitted: dict[str, Proposal] = {}

    def run(self) -> Logic[dict[str, Any]]:
        thread, messages = self._thread, self._state["messages"]
        close_turn(thread, self._state, {} if thread.live else (yield from self._lost_attempts()))
        self._note_message(messages)
        thread.checkpoint = thread.marks.checkpoint if thread.marks else None
        calls = _open_calls(messages)
        ids = [call["id"] for call in calls]
        for call in calls:
            if call["name"] in thread.rules and (call_id := call["id"]):
                try:
                    if ids.count(call_id) > 1:
                        raise Refusal("Two calls of this turn have the same id.")
                    yield from self._admit(call_id, call["name"], call["args"])
                except Refusal as refusal:
                    thread.answered[call_id] = [str(refusal), refusal.kind]
        return thread.as_update(self._state, self._admitted)

    def _lost_attempts(self) -> Logic[dict[str, list[StepRecord]]]:
        """What the marks show of the calls that a crash or new input left with no outcome."""
        thread, ended = self._thread, self._state.get("goap_outcomes", {})
        if not (thread.marks and thread.checkpoint and thread.admitted.keys() - ended.keys()):
            return {}
        begun = {key: it.begun() for key, it in (yield from attempts_in(thread)).items()}
        # Only a strict call is sure to have left a mark.
        return {key: it for key, it in begun.items() if it or thread.admitted[key].get("strict")}

    def _note_message(self, messages: Sequence[AnyMessage]) -> None:
        thread = self._thread
        for it in reversed(messages):
            if it.id is not None and it.id == thread.seen:
                break
            if is_from_a_person(it):
                if it.id != thread.message:
                    thread.message, thread.since = it.id, thread.position
                break
        thread.seen = messages[-1].id if messages else None

    def _propose(self, name: str, written: State) -> Proposal:
        return Proposal(self._thread, name, written, self._thread.next_position())

    def _admit(self, call_id: str, name: str, written: State) -> Logic[None]:
        thread, call = self._thread, self._propose(name, written)
        while lost := admission.unknown_rival(call):
            yield from self._settle(lost)
            call = self._propose(name, written)
        earlier = call.earlier
        is_repeat = bool(call.record.once and earlier and has_happened(earlier))
        if is_repeat and earlier and self._may_reuse(call, earlier):
            raise Reused((earlier.outputs or {}).get(REPLY, ""))
        if call.record.once and thread.serde and not thread.marks:
            raise Refusal('It is FIRE_ONCE, and under durability="exit" a crash leaves no trace.')

        price = yield from self._checked(call)
        entry: dict[str, Any] = {}
        if admission.is_gated(call) or is_repeat:
            approved = yield from self._approve(call, is_repeat)
            shown = {key: digest(value) for key, value in written.items()}
            entry = {"shown": shown, "approved": pack(approved)}
            if approved != written:
                call = self._propose(name, approved)
                admission.check_repeats(call)
                price = yield from self._checked(call)
        is_strict = bool(entry or call.action.single_use or admission.caps_on(call, price))
        self._admitted[call_id] = call
        thread.admitted[call_id] = entry | {
            "record": dump(outcome.begin(call, price)),
            "digests": call.digests,
            "strict": is_strict,
        }

    def _may_reuse(self, call: Proposal, earlier: StepRecord) -> bool:
        if earlier.position < self._thread.since or earlier.phase is not Phase.DONE:
            return False
        inherited = {
            name: it
            for name, it in (call.record.arguments or {}).items()
            if name not in call.subject and name not in call.guarded.writes
        }
        return not disagreement(inherited, earlier.arguments or {})

    def _checked(self, call: Proposal) -> Logic[Amounts]:
        """Under `ainvoke`, user code and the planner run in a thread."""
        beside = [it.record for it in self._admitted.values()]
        price: Amounts
        try:
            if call.guarded.runs_user_code:
                price = yield Call.of(admission.admit, None, call, beside)
            else:
                price = admission.admit(call, beside)
        except Refusal as refusal:
            raise Refusal((yield Call.of(str, None, refusal))) from None
        return price

    def _ask(self, question: State) -> Logic[object]:
        # LangGraph would hand the first question's answer to a second one on `invoke(None)`.
        if self._thread.has_asked:
            raise Refusal("A person is asked about one call in a turn. Make it again in the next.")
        self._thread.has_asked = True
        answer = yield from tasks.ask(question)
        yield from claim_answer(self._config)
        return answer

    def _approve(self, call: Proposal, is_repeat: bool) -> Logic[State]:
        """The arguments that a person has said yes to."""
        written, known = call.written, call.known
        preface = "This call has been made before." if is_repeat else None
        answer = yield from self._ask(
            approval.request(call.action, written, known, preface=preface)
        )
        arguments = {**dict.fromkeys(written, Any), **call.action.optional_inputs}
        editable = call.action.but(optional_inputs=arguments)
        verdict = approval.read_answer(editable, written, answer, known)
        if not verdict.error:
            return {**written, **verdict.updates}
        self._thread.remember(outcome.denied(call, verdict.error))
        raise Refusal(f"A person denied it ({call.record.error}).")

    def _settle(self, lost: StepRecord) -> Logic[None]:
        unknown = Unknown(self._thread, lost, self._thread.next_position())
        yield from unknown.settle(self._ask if self._thread.serde else None)
        if not unknown.is_settled:
            raise Refusal(
                f"An earlier call of {lost.action!r} may have happened ({lost.error}). "
                "A person must find out first. Tell the user."
            )
        self._thread.remember(unknown.record)


def _open_calls(messages: Sequence[AnyMessage]) -> list[ToolCall]:
    """The calls of the model's last turn that nothing has answered yet."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []
