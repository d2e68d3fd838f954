"""An admitted call, checked again as it finally runs, and watched at its tool's body.

A `ToolMessage` can't tell what ran: it is text, and a reviewer or a cache may have written it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.types import Command

from langgoap.compat.tools import intercepted, without_injected
from langgoap.drive import Call, Logic
from langgoap.model.action import COST
from langgoap.model.display import as_json
from langgoap.model.errors import GoapError, UnreadableResult
from langgoap.model.values import State
from langgoap.rules import approval
from langgoap.rules.calls import calling
from langgoap.rules.ledger import Amounts, Report
from langgoap.rules.memory import REPLY, dump, load
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.subjects import digest
from langgoap.runtime.costs import CostAccumulator, metering
from langgoap.runtime.storage.codec import unpack
from langgoap_tools.middleware import admission, outcome, replies
from langgoap_tools.middleware.attempts import Attempts
from langgoap_tools.middleware.fence import Fence, Trespass
from langgoap_tools.middleware.proposal import Proposal
from langgoap_tools.middleware.recovery import recover
from langgoap_tools.middleware.replies import Refusal, Reply
from langgoap_tools.middleware.thread import Thread

Through = Callable[[ToolCallRequest], Call]
"""Hands a request on, to the middleware beneath and then to the tool."""


class AdmittedCall:
    """One run of the `wrap_tool_call` hook."""

    def __init__(self, thread: Thread, request: ToolCallRequest) -> None:
        self._thread, self._request = thread, request
        self._id, self._name = request.tool_call["id"] or "", request.tool_call["name"]
        self._entry = thread.admitted[self._id]
        self._is_strict = self._entry.get("strict", True)
        self._marks = thread.marks if self._is_strict else None
        self._live = live = thread.live
        # Shared with any retry by middleware around the guard, which runs this hook again.
        self._records = live.begun.setdefault(self._id, []) if live else []
        arguments = request.tool_call["args"]
        if "approved" in self._entry and self._is_as_shown(arguments):
            arguments = {**arguments, **unpack(self._entry["approved"])}
        self._arguments = arguments  # final once the tool has been handed them
        self._call: Proposal | None = None
        self._note: str | None = None
        self._stopped: Exception | None = None

    def run(self, through: Through) -> Logic[Reply]:
        request, call, tool = self._request, self._request.tool_call, self._request.tool
        assert tool is not None
        fence, arguments = Fence(self._thread.rules), self._arguments
        tags = [*(tool.tags or ()), fence.tag]
        watched = intercepted(tool, self._around, fence.listens_alone, self._see, tags=tags)
        try:
            with fence.raised():
                reply: Reply = yield through(
                    request.override(tool=watched, tool_call={**call, "args": arguments})
                )
        except Exception as error:
            passes = isinstance(error, GraphBubbleUp) or is_invalid_resume(error)
            if passes or not (self._records or isinstance(error, Trespass | Refusal)):
                raise
            # Raised, it would take the record of this attempt with it.
            reply = replies.error(call, f"{self._name!r} failed: {self._error_text(error)}")
        if isinstance(self._stopped, Refusal):
            reply = replies.answer(call, str(self._stopped), self._stopped.kind)
        elif self._call:
            reply = self._told(self._call, reply)
        if arguments != call["args"]:
            known = self._propose(arguments).known
            shown = as_json(approval.shown(arguments, known.secrets))
            reply = replies.with_note(reply, f"A person changed the arguments to {shown}.")
        if self._marks and not (self._live or self._records):
            return reply  # with no outcome, the next turn asks the marks what came before a crash
        return replies.with_update(
            reply, {"goap_outcomes": {self._id: [*map(dump, self._records)]}}
        )

    def _is_as_shown(self, arguments: State) -> bool:
        return all(digest(arguments.get(key)) == it for key, it in self._entry["shown"].items())

    def _propose(self, written: State) -> Proposal:
        return Proposal(self._thread, self._name, written, self._entry["record"]["position"])

    def _error_text(self, error: Exception) -> str:
        return (self._call or self._propose(self._arguments)).known.secrets.error(error)

    def _told(self, call: Proposal, reply: Reply) -> Reply:
        """The reply, with no secret in an error, and with what the guard made of the result."""
        record = call.record
        if record.phase is Phase.DONE and record.once:
            text = reply.text if isinstance(reply, ToolMessage) else ""
            record.outputs = {**(record.outputs or {}), REPLY: text}
        if record.phase is not Phase.DONE and isinstance(reply, ToolMessage):
            text = call.known.secrets.error(reply.text)
            content = reply.content if text == reply.text else text
            reply = reply.model_copy(update={"content": content, "status": "error"})
        if self._note:
            reply = replies.with_note(reply, self._note)
        if record.phase is Phase.UNKNOWN:
            reply = replies.with_note(reply, "It may have happened all the same.")
        return reply

    # At the tool's body, where no other middleware can change or repeat the call unseen.

    def _see(self, given: Any) -> None:
        own, tool = self._arguments, self._request.tool
        is_alike = isinstance(given, dict) and given.keys() == own.keys()
        if tool and not (is_alike and all(own[it] is given[it] for it in own)):
            self._arguments = without_injected(tool, given)

    def _around(self, body: Logic[Any]) -> Logic[Any]:
        if self._stopped and (self._is_strict or isinstance(self._stopped, Refusal)):
            raise self._stopped
        if self._call and self._is_strict:
            raise GoapError("The call was made already, and is not repeated.")
        try:
            call, attempts = yield from self._begin()
        except Refusal as refusal:  # it passes through any middleware between here and the guard
            self._stopped = refusal
            raise
        if attempts:
            yield from attempts.begin(call.record)
        self._call, self._note, self._stopped = call, None, None
        self._records.append(call.record)
        return (yield from self._attempt(call, body, attempts))

    def _begin(self) -> Logic[tuple[Proposal, Attempts | None]]:
        """The call as it will run, charged; and where to mark it, if a promise needs that."""
        if self._records and self._is_strict:
            raise Refusal(f"It is not repeated. {self._records[-1].error or ''}")
        attempts = None
        if self._marks:
            yield from self._marks.wait_until_stored()
            attempts = Attempts(self._thread, self._id)
        call = self._live.proposals.pop(self._id, None) if self._live else None
        if call and call.is_written(self._arguments):
            return call, attempts
        call = self._propose(self._arguments)
        price = self._checked(call)
        if self._marks and not self._live:
            attempts = yield from recover(call, self._id, price, self._records)
        call.record.attempts += sum(it.calls for it in self._records)
        outcome.begin(call, price)
        return call, attempts

    def _attempt(self, call: Proposal, body: Logic[Any], attempts: Attempts | None) -> Logic[Any]:
        report, meter, result = Report(), CostAccumulator(), None
        try:
            with calling(call.current(report)), metering(meter):
                result = yield from body
        except GraphInterrupt:
            if attempts:
                yield from attempts.pause()
            raise
        except Exception as error:
            if not (isinstance(error, GraphBubbleUp) or is_invalid_resume(error)):
                self._stopped = error
                outcome.failed(call, error)
            raise
        finally:
            update = result.update if isinstance(result, Command) else None
            outcome.charge(call, report, meter, self._request.state, update)
        tool = self._request.tool
        if not (tool and tool.response_format == "content_and_artifact"):
            self._note = outcome.returned(call, result, None)
        elif isinstance(result, tuple) and len(result) == 2:
            self._note = outcome.returned(call, result[0], result[1])
        else:
            self._note = outcome.unreadable(call, UnreadableResult("It gave no artifact."))
        return result

    def _others(self) -> list[StepRecord]:
        return [load(it["record"]) for key, it in self._thread.admitted.items() if key != self._id]

    def _checked(self, call: Proposal) -> Amounts:
        """The price of the call as it will run. Other middleware may have changed its arguments."""
        admitted = load(self._entry["record"])
        if call.digests == self._entry.get("digests"):
            return admitted.charges
        try:
            if "approved" in self._entry:
                approved, final = unpack(self._entry["approved"]), self._arguments
                if any(digest(final.get(key)) != digest(it) for key, it in approved.items()):
                    raise Refusal("A person has approved other ones.")
            elif admission.is_gated(call):
                raise Refusal("With these, it needs a person's approval. Make the call again.")
            admission.check_repeats(call)
            # The calls before this one may have been changed too, to anything.
            others = [
                replace(it, arguments={}, call=None) if it.position < admitted.position else it
                for it in self._others()
            ]
            is_alike = call.record.arguments == admitted.arguments
            price = admission.admit(call, self._others() if is_alike else others)
            if others and price[COST] > admitted.charges[COST] and self._is_strict:
                raise Refusal("It now costs more than was set aside. Make the call again.")
        except Refusal as refusal:
            raise Refusal(f"Its arguments were changed. {refusal}") from None
        return price
