"""The marks that a turn's calls leave, by which a resume tells a crash from a pause."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from langgraph.types import interrupt

from langgoap.drive import Logic
from langgoap.rules.memory import dump, load
from langgoap.rules.records import StepRecord
from langgoap_tools.middleware.thread import Thread


class Attempts:
    """One call's marks, oldest first. Each says that it `began`, `paused` or `asked`."""

    def __init__(self, thread: Thread, call_id: str, history: Iterable[Any] = ()) -> None:
        assert thread.marks
        self._marks, self._call_id = thread.marks, call_id
        self._checkpoint = thread.checkpoint or thread.marks.checkpoint
        self._history = sorted(history, key=itemgetter("place"))
        self._passed = 0  # the answers that this run of the node has taken

    @property
    def is_paused(self) -> bool:
        """Whether its last attempt stopped at an `interrupt` of the tool's own."""
        return self._last() == "paused"

    def begun(self) -> list[StepRecord]:
        """The record of each attempt, as it began. One that goes on after a pause counts once."""
        events = ["", *(it["event"] for it in self._history)]
        return [
            load(it["record"])
            for before, it in zip(events, self._history, strict=False)
            if it["event"] == "began" and before != "paused"
        ]

    def begin(self, record: StepRecord) -> Logic[None]:
        yield from self._mark("began", record=dump(record))

    def pause(self) -> Logic[None]:
        yield from self._mark("paused")

    def answer(self, question: object) -> Logic[object]:
        """The answer to a question that was asked since the last attempt was cut off."""
        asked = [it for it in self._history if it["event"] == "asked"]
        if self._last() in ("began", None) or not asked:
            yield from self.ask(question)
        for _ in range(asked[-1]["passed"]):
            interrupt(question)
        self._passed = asked[-1]["passed"] + 1
        return interrupt(question)

    def ask(self, question: object) -> Logic[None]:
        """Pause for a new answer. This never returns."""
        passed, pause = yield from self._marks.pass_over_answers(question)
        yield from self._mark("asked", passed=self._passed + passed)
        raise pause

    def _last(self) -> str | None:
        return self._history[-1]["event"] if self._history else None

    def _mark(self, event: str, **details: object) -> Logic[None]:
        mark = {"call": self._call_id, "place": len(self._history), "event": event, **details}
        self._history.append(mark)
        yield from self._marks.write(self._checkpoint, mark)


def attempts_in(thread: Thread) -> Logic[dict[str, Attempts]]:
    """The stored marks of each call that the latest turn admitted."""
    assert thread.marks
    found = yield from thread.marks.read(thread.checkpoint or thread.marks.checkpoint)
    return {
        call_id: Attempts(thread, call_id, (it for it in found if it["call"] == call_id))
        for call_id in thread.admitted
    }
