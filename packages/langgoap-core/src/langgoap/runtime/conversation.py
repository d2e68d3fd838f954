"""What a parent's thread remembers of the `FIRE_ONCE` calls that runs have made in it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from langchain_core.messages import HumanMessage

from langgoap.compat.notes import Notes
from langgoap.drive import Logic
from langgoap.journal import Claim
from langgoap.model.fingerprint import fingerprint

_OPEN = "open calls"  # one note for all that have no result yet; each result has a note of its own
_PAUSED = "paused runs"
_running: list[str] = []  # the owners that are alive in this process, once for each reason


class Conversation:
    """One invocation's view of that memory. Its claim methods are those of a `Journal`.

    Args:
        notes: Where it is kept.
        keeps_results: If false, only a call that an earlier invocation left unknown stands in
            the way of an equal one. So it is for a plain child graph, whose parent decides.
    """

    def __init__(self, notes: Notes, *, keeps_results: bool = True) -> None:
        self._notes, self._keeps_results = notes, keeps_results
        self._claimed: set[str] = set()

    def look(self, key: str) -> Logic[Claim | None]:
        return self._notes.alone(self._look(key))

    def claim(self, key: str, owner: str, *, replacing: str | None = None) -> Logic[Claim]:
        return self._notes.alone(self._claim(key, owner, replacing))

    def record(self, key: str, owner: str, result: str) -> Logic[None]:
        return self._notes.alone(self._settle(key, owner, result))

    def free(self, key: str, owner: str, *, undone: bool = False) -> Logic[None]:
        return self._notes.alone(self._settle(key, owner, None, undone))

    def mark_unknown(self, key: str, owner: str) -> Logic[None]:
        """An open call whose owner is not running is unknown, so nothing need be stored."""
        self._let_go(owner)
        yield from ()

    @contextmanager
    def holding(self, key: str, owner: str) -> Iterator[None]:
        _running.append(owner)
        try:
            yield
        finally:
            _running.remove(owner)

    def unknown_outcomes(self) -> Logic[list[str]]:
        """The actions of the calls that may have happened, and that nobody has settled."""
        calls = yield from self._notes.alone(self._open_calls())
        return [it["key"].rpartition(":")[0] for it in calls if it["status"] == "unknown"]

    def note_standing(self, runs: Mapping[str, list[str]]) -> Logic[None]:
        """Keep what each run, by its id, leaves standing if it is never resumed."""
        return self._notes.alone(self._note_standing(runs))

    def left_by_dropped_runs(self) -> Logic[list[str]]:
        """What stands of the paused runs that a new message has dropped. Each is told once."""
        runs = (yield from self._notes.read(_PAUSED)) or {}
        dropped = [id for id, it in runs.items() if it["message"] != self._last_message()]
        if dropped:
            yield from self.note_standing({id: [] for id in dropped})
        return [name for id in dropped for name in runs[id]["standing"]]

    def close(self) -> None:
        """The invocation is over, so whatever it has not settled is unknown."""
        for owner in list(self._claimed):
            self._let_go(owner)

    def _let_go(self, owner: str) -> None:
        if owner in self._claimed:
            self._claimed.remove(owner)
            _running.remove(owner)

    def _note_standing(self, runs: Mapping[str, list[str]]) -> Logic[None]:
        before = (yield from self._notes.read(_PAUSED)) or {}
        news = {id: {"standing": it, "message": self._last_message()} for id, it in runs.items()}
        after = {id: it for id, it in (before | news).items() if it["standing"]}
        if after != before:
            yield from self._notes.write(_PAUSED, after)

    def _open_calls(self) -> Logic[list[dict[str, Any]]]:
        calls = (yield from self._notes.read(_OPEN)) or []
        return [
            it | {"status": "running" if it["owner"] in _running else "unknown"} for it in calls
        ]

    def _look(self, key: str, calls: Sequence[Any] | None = None) -> Logic[Claim | None]:
        calls = (yield from self._open_calls()) if calls is None else calls
        for call in calls:
            is_left = call["status"] == "unknown" and call["invocation"] != self._notes.invocation
            if call["key"] == key and (self._keeps_results or is_left):
                return _as_claim(call)
        done = (yield from self._notes.read(key)) if self._keeps_results else None
        return done and _as_claim(done | {"status": "done" if self._is_recent(done) else "earlier"})

    def _claim(self, key: str, owner: str, replacing: str | None) -> Logic[Claim]:
        calls = yield from self._open_calls()
        found = yield from self._look(key, calls)
        if found and not (found.ticket == replacing and found.status != "running"):
            return found
        call = self._entry(key, owner) | {"status": "yours"}
        if owner not in self._claimed:
            self._claimed.add(owner)
            _running.append(owner)
        others = [it for it in calls if it["ticket"] != replacing and it["owner"] != owner]
        yield from self._notes.write(_OPEN, [*others, call])
        return _as_claim(call)

    def _settle(
        self, key: str, owner: str, result: str | None, undone: bool = False
    ) -> Logic[None]:
        try:
            if self._keeps_results and result is not None:
                yield from self._notes.write(key, self._entry(key, owner) | {"result": result})
            elif undone and ((yield from self._notes.read(key)) or {}).get("owner") == owner:
                yield from self._notes.write(key, None)
            calls = yield from self._open_calls()
            if len(others := [it for it in calls if it["owner"] != owner]) < len(calls):
                yield from self._notes.write(_OPEN, others)
        finally:
            self._let_go(owner)

    def _entry(self, key: str, owner: str) -> dict[str, Any]:
        return {
            "key": key,
            "owner": owner,
            "since": datetime.now(UTC).isoformat(),
            "ticket": uuid4().hex,
            "invocation": self._notes.invocation,
            "message": self._last_message(),
        }

    def _is_recent(self, call: dict[str, Any]) -> bool:
        """Whether the person has said nothing since. In doubt they have, and so are asked."""
        if call["invocation"] == self._notes.invocation:
            return True
        return call["message"] is not None and call["message"] == self._last_message()

    def _last_message(self) -> str | None:
        said = [it for it in self._notes.messages() if isinstance(it, HumanMessage)]
        return fingerprint([len(said), said[-1].id]) if said and said[-1].id else None


def _as_claim(call: dict[str, Any]) -> Claim:
    since = datetime.fromisoformat(call["since"])
    return Claim(call["status"], call["owner"], since, call["ticket"], call.get("result"))
