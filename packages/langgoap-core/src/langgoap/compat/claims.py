"""One caller at a time: a claim on the checkpoint that an invocation resumes from, or starts with.

A claim is a pending write under a task id of its own, which LangGraph ignores. Savers have no
compare-and-set (Redis's overwrites), so each caller writes its claim and then reads the others'.
Of two callers at least one sees the other, and the higher id gives way.

A claim lapses when its process is seen to be gone, or when it has not been renewed for a lease.
"""

from __future__ import annotations

import asyncio
import json
import logging
import os
import time
import uuid
from functools import partial
from threading import Event, Lock
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import SCHEDULED
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from langgraph.pregel._task_status import read_task_statuses
from langgraph.types import Command

from langgoap.compat import claimants
from langgoap.compat.checkpoints import (
    Invocation,
    Saver,
    address_of,
    blank_new_answer,
    read_checkpoint,
    saver_in,
    writes_of,
)
from langgoap.compat.claimants import ClaimState, Entry, has_lapsed
from langgoap.drive import Call, Effect, Logic, Sleep, Spawn, Wait, run_async, run_sync
from langgoap.model.errors import GoapError

# Longer than a busy worker stalls, and short enough to wait out when its machine has died.
LEASE_SECONDS = 10.0
_BEATS_PER_LEASE = 10  # a loser may wait for one beat before it is told
_HANDOVER_SECONDS = 1.0  # for a parent to store the result of a child that has ended
_POLL_SECONDS = 0.02
_CLAIMED_AT = "goap_resumed_from"  # in a checkpoint's metadata: where its writer's claim is

_log = logging.getLogger("langgoap")
_held: dict[tuple[object, ...], _Claim] = {}


class ThreadBusy(GoapError, GraphBubbleUp):
    """Another caller has resumed the thread. A parent graph neither retries nor stores this."""


class CallInDoubt(GoapError):
    """An earlier caller began this call, and its result is not on this branch of the thread."""


class OneCaller:
    """Holds the claim of one invocation, as `with` or `async with`.

    Enter it before LangGraph has read or written anything. If another caller goes on, it raises
    `ThreadBusy`. With new input there is nothing to claim yet: see `put`.
    """

    def __init__(
        self, graph: Pregel[Any, Any, Any, Any], input: object, config: RunnableConfig | None
    ) -> None:
        self._call, self._input = Invocation(graph, config), input
        self._claim: _Claim | None = None

    def __enter__(self) -> OneCaller:
        return run_sync(self._enter())

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._claim:
            run_sync(self._claim.release(self._handover(kind)))

    async def __aenter__(self) -> OneCaller:
        return await run_async(self._enter())

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        if self._claim:
            await run_async(self._claim.release(self._handover(kind)))

    def put(self, saver: Saver, config: RunnableConfig, *stored: Any) -> Logic[RunnableConfig]:
        """Store a checkpoint. A new run claims its first, so nobody resumes it as if crashed."""
        checkpoint, metadata, versions = stored
        anchor = self._claim.anchor if self._claim else checkpoint["id"]
        if not self._call.is_child:
            metadata = {**metadata, _CLAIMED_AT: anchor}
        address = yield Call.method(saver, "put", config, checkpoint, metadata, versions)
        if not (self._claim or self._call.is_child):
            self._claim = _Claim(saver, address)
            yield from self._claim.take_new()
            yield from self._claim.keep()
        return cast(RunnableConfig, address)

    def _handover(self, error: object) -> float:
        return _HANDOVER_SECONDS if self._call.is_child and error is None else 0

    def _enter(self) -> Logic[OneCaller]:
        call = self._call
        options = call.config["configurable"]
        if call.is_child:
            resumes = options.get(keys.CONFIG_KEY_RESUMING)
        else:
            resumes = self._input is None or isinstance(self._input, Command)
        if resumes and call.saver is not None and "thread_id" in options:
            # Given a checkpoint's id and no input, LangGraph forks the thread, as it was asked to.
            may_fork = (
                not call.is_child and self._input is None and bool(options.get("checkpoint_id"))
            )
            claim = _Claim(call.saver, call.config, may_fork=may_fork)
            if (yield from claim.take()):
                self._claim = claim
                yield from claim.keep()
        return self


def claim_answer(config: RunnableConfig) -> Logic[str | None]:
    """In a node of any graph, claim the answer that `interrupt` has just returned.

    The claim lasts until the node's result is stored. If the node raises or asks again instead,
    the next caller waits for one lease.

    Returns:
        The checkpoint of the answer, for `claim_call`; `None` if nothing is stored.

    Raises:
        ThreadBusy: Another caller's answer counts. Let it pass out of the node.
    """
    if saver := saver_in(config):
        claim = _Claim(saver, config, state="handed over")
        if (yield from claim.take()):
            claim.forget()
            return claim.anchor
    return None


def claim_call(
    config: RunnableConfig,
    answered_at: str | None,
    call_id: str,
    call: Effect,
    *,
    has_answered: bool = False,
) -> Logic[Any]:
    """In a later node of the same graph, make the call that the answer allowed.

    A caller who comes just after the answer was stored skips that node, and arrives here too.

    Args:
        config: The node's.
        answered_at: What `claim_answer` gave. With `None` the call is simply made.
        call_id: Tells apart the calls that one answer allowed.
        call: The call, whose result is returned.
        has_answered: Whether it was this caller's answer. If not, that one gets a head start.

    Raises:
        ThreadBusy: Another caller makes the call. Let it pass out of the node.
        CallInDoubt: An earlier one did, and is gone. The answer is used up.
    """
    saver = saver_in(config)
    claim = saver and answered_at and _Claim(saver, config, answered_at, f"call {call_id}")
    if claim and not has_answered:
        yield from claim.wait_for_answerer()
    if not (claim and (yield from claim.take())):
        return (yield call)
    yield from claim.keep()
    try:
        if claim.took_over:
            raise CallInDoubt("It was begun before, and may have happened. It was not repeated.")
        result = yield call
    except BaseException:
        yield from claim.release()
        raise
    yield from claim.release(handover=LEASE_SECONDS)
    return result


class _Claim:
    """One caller's claim: on its graph's checkpoint or, inside a node, on that node's task.

    It is stored at `anchor`, which by default is the checkpoint that the caller runs from.
    """

    def __init__(
        self,
        saver: Saver,
        config: RunnableConfig,
        anchor: str | None = None,
        scope: str | None = None,
        *,
        state: ClaimState = "held",
        may_fork: bool = False,
    ) -> None:
        options = self._options = config["configurable"]
        self._saver, self._state, self._may_fork = saver, state, may_fork
        self._id = str(uuid.uuid4())
        self._task: str = options.get(keys.CONFIG_KEY_TASK_ID, "")
        self._namespace: str = options.get("checkpoint_ns", "")
        self._checkpoint: str = options.get("checkpoint_id") or ""
        if running := self._task and options[keys.CONFIG_KEY_CHECKPOINT_MAP]:
            self._namespace = max(running, key=len)
            self._checkpoint = running[self._namespace]
        self._runs_from_latest = not self._checkpoint
        self.anchor, self._scope = anchor or self._checkpoint, scope or self._task
        self.took_over = False  # from a caller who never released it
        self._lapsed: set[str] = set()
        self._heartbeat: Any = None
        self._beating, self._is_over = Lock(), Event()

    def take(self) -> Logic[bool]:
        """Whether there was anything to claim."""
        if (saved := (yield from self._read(self.anchor))) is None:
            return False
        if not self.anchor:
            self.anchor = self._checkpoint = saved.checkpoint["id"]
        holder = _held.setdefault(self._key(self.anchor), self)
        if (
            holder is not self
            and self._scope == self._task != ""
            and holder._node_run() is self._node_run()
        ):
            return False  # one node runs several graphs side by side
        try:
            if holder is not self:
                raise self._busy()
            yield from self._wait_for_earlier_callers(saved)
            yield from self._contend()
        except BaseException as error:
            self.forget()
            if isinstance(error, ThreadBusy):
                yield from self._drop_answer()
            raise
        return True

    def wait_for_answerer(self) -> Logic[None]:
        """A caller who has just answered is on its way to the call, and must not be the refused."""
        entries = self._all_entries((yield from self._read(self.anchor))).values()
        now = time.monotonic()
        answers = [it.at for it in entries if it.scope == it.task and not has_lapsed(it, now)]
        if answers and not any(it.scope == self._scope for it in entries):
            left = max(answers) + _HANDOVER_SECONDS - time.time()
            yield Sleep(min(max(left, 0), _HANDOVER_SECONDS))

    def take_new(self) -> Logic[None]:
        """Claim a checkpoint that this caller has just stored."""
        if _held.setdefault(self._key(self.anchor), self) is not self:
            raise self._busy()
        yield from self._contend()

    def keep(self) -> Logic[None]:
        """Renew the claim in the background, until it is released."""
        self._heartbeat = yield Spawn(self._beat())

    def release(self, handover: float = 0) -> Logic[None]:
        """Let the next caller in, once the task has had `handover` seconds to store its result."""
        try:
            if self._beating.acquire(blocking=False):
                if self._heartbeat:
                    self._heartbeat.cancel()
            else:  # a renewal is on its way, and must not land on top of the release
                self._state = "released"
                yield Wait([self._heartbeat], LEASE_SECONDS)
            yield from self._try_to_write("handed over" if handover else "released", handover)
        finally:
            self._is_over.set()
            self.forget()

    def forget(self) -> None:
        if _held.get(key := self._key(self.anchor)) is self:
            del _held[key]

    def _wait_for_earlier_callers(self, saved: CheckpointTuple) -> Logic[None]:
        """One may be some steps ahead, in a call that this caller would take for a crash."""
        is_asking = any(it[1] == keys.INTERRUPT and it[2] for it in writes_of(saved))
        earlier = None if self._task or is_asking else saved.metadata.get(_CLAIMED_AT)
        for checkpoint in filter(None, [saved.checkpoint["id"], cast("str | None", earlier)]):
            if _held.get(self._key(checkpoint), self) is not self:
                raise self._busy()
            found = (yield from self._read(checkpoint)) if checkpoint == earlier else saved
            if entries := self._entries(found):
                self._lapsed |= {id for id, it in entries.items() if it.state == "released"}
                if entries.keys() - self._lapsed:
                    yield from self._outlast(checkpoint)
                return

    def _contend(self) -> Logic[None]:
        try:
            yield from self._write(self._state)
            yield from self._outlast(self.anchor, gives_way=True)
        except BaseException:
            yield from self._try_to_write("withdrawn")
            raise

    def _outlast(self, checkpoint: str, gives_way: bool = False) -> Logic[None]:
        """Return once the others' claims have lapsed, and raise at a sign of life."""
        seen: dict[str, tuple[Entry, float]] = {}
        while True:
            saved = yield from self._read(None)
            latest = saved.checkpoint["id"] if saved else ""
            is_over = latest > self._checkpoint or self._has_result(saved)  # ids sort by time
            if is_over and self._runs_from_latest:
                raise self._busy()  # whoever runs the thread by now has claimed a later checkpoint
            if latest != checkpoint:
                saved = yield from self._read(checkpoint)
            entries = self._entries(saved)
            if not self._may_fork and any(self._has_won(it, is_over) for it in entries.values()):
                raise self._busy()
            rivals = {id: it for id, it in entries.items() if id not in self._lapsed}
            for id, entry in rivals.items():
                first, _ = seen.setdefault(id, (entry, time.monotonic()))
                if entry != first or entry.state == "released" or (gives_way and id < self._id):
                    raise self._busy()
            if all(has_lapsed(*seen[id]) for id in rivals):
                self._lapsed |= rivals.keys()
                self.took_over |= bool(rivals)
                return
            yield Sleep(_POLL_SECONDS)

    def _has_won(self, rival: Entry, is_over: bool) -> bool:
        if rival.task == self._task:
            return is_over
        # It made this call on another branch of the thread.
        return rival.state == "handed over" and not has_lapsed(rival, time.monotonic())

    def _beat(self) -> Logic[None]:
        while self._state == "held":
            pause = LEASE_SECONDS / _BEATS_PER_LEASE  # no thread sleeps on after a short run
            yield Call(partial(self._is_over.wait, pause), partial(asyncio.sleep, pause))
            if not self._beating.acquire(blocking=False):
                return
            yield from self._try_to_write("held")
            self._beating.release()

    def _drop_answer(self) -> Logic[None]:
        """Blank the answer that this caller's parent graph stored over the winner's.

        Left there, it would be taken for the answer on the next `invoke(None)`.
        """
        scratchpad = self._options.get(keys.CONFIG_KEY_SCRATCHPAD)
        if scratchpad and (scratchpad.get_null_resume(False) is not None or scratchpad.resume):
            yield from blank_new_answer(self._saver, {"configurable": self._options})

    def _all_entries(self, saved: CheckpointTuple | None) -> dict[str, Entry]:
        found = {
            str(id): Entry(*json.loads(value))
            for id, channel, value in writes_of(saved)
            if channel == SCHEDULED and isinstance(value, str) and str(id) != self._id
        }
        return {id: it for id, it in found.items() if it.state != "withdrawn"}

    def _entries(self, saved: CheckpointTuple | None) -> dict[str, Entry]:
        """The others' claims on the same thing."""
        return {id: it for id, it in self._all_entries(saved).items() if it.scope == self._scope}

    def _has_result(self, saved: CheckpointTuple | None) -> bool:
        status = read_task_statuses(it for it in writes_of(saved) if it[0] == self._task)
        return any(it.finished for it in status.values())

    def _write(self, state: ClaimState, lease: float = 0) -> Logic[None]:
        entry = Entry(
            self._scope,
            self._task,
            state,
            time.time(),
            lease or LEASE_SECONDS,
            claimants.MACHINE,
            os.getpid(),
        )
        # Savers replace a write only on LangGraph's own channels, and this one it no longer uses.
        writes, address = [(SCHEDULED, json.dumps(entry))], self._address(self.anchor)
        yield Call.method(self._saver, "put_writes", address, writes, self._id)

    def _try_to_write(self, state: ClaimState, lease: float = 0) -> Logic[None]:
        try:
            yield from self._write(state, lease)
        except Exception as error:  # noqa: BLE001 - the user's saver; the claim lapses by itself
            _log.warning("A claim on a thread was not stored as %s: %r", state, error)

    def _read(self, checkpoint: str | None) -> Logic[CheckpointTuple | None]:
        return read_checkpoint(self._saver, self._address(checkpoint))

    def _address(self, checkpoint: str | None) -> RunnableConfig:
        return address_of(self._options["thread_id"], self._namespace, checkpoint)

    def _key(self, checkpoint: str | None) -> tuple[object, ...]:
        return os.getpid(), str(self._options["thread_id"]), checkpoint, self._scope

    def _node_run(self) -> object:
        """Something that all the children of one run of a node share."""
        return self._options[keys.CONFIG_KEY_SCRATCHPAD].call_counter

    def _busy(self) -> ThreadBusy:
        return ThreadBusy(
            f"Another caller has resumed thread {str(self._options['thread_id'])!r}, or is running "
            "it, so this call did nothing. get_state(config) shows where the run is now."
        )
