"""One piece of logic for sync and async.

Logic is a generator that yields what it must wait for: a `Call`, a `Sleep`, a `Spawn` or a
`Wait`. `run_sync` and `run_async` do the waiting, and send back the result or throw the error.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Collection, Generator
from contextlib import suppress
from contextvars import Context, ContextVar, Token, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from inspect import isawaitable, iscoroutinefunction
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Thread
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

T = TypeVar("T")
_Outcome: TypeAlias = tuple[Any, BaseException | None]
_Job: TypeAlias = tuple[Context, Callable[[], Any], Callable[[_Outcome], None]]
_MOST_IDLE_THREADS = 256  # enough for a busy server's calls; an idle one holds only its stack
_CLEANUP_SECONDS = 1  # how long Ctrl-C waits for a cancelled coroutine's `finally`


class Effect(Protocol):
    def run(self) -> Any: ...
    def arun(self) -> Awaitable[Any]: ...


Logic: TypeAlias = Generator[Effect, Any, T]


def run_sync(steps: Logic[T]) -> T:
    resume: Callable[[Any], Effect] = steps.send
    given = None
    while True:
        try:
            effect = resume(given)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        try:
            resume, given = steps.send, effect.run()
        except BaseException as error:  # noqa: BLE001 - handed to the logic that asked
            resume, given = steps.throw, error


async def run_async(steps: Logic[T]) -> T:
    resume: Callable[[Any], Effect] = steps.send
    given = None
    while True:
        try:
            effect = resume(given)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        try:
            resume, given = steps.send, await effect.arun()
        except BaseException as error:  # noqa: BLE001 - handed to the logic that asked
            resume, given = steps.throw, error


@dataclass(slots=True)
class Setting(Generic[T]):
    """Gives a context variable a value, for the length of a `with` block."""

    variable: ContextVar[T]
    value: T
    _token: Token[T] = field(init=False)

    def __enter__(self) -> None:
        self._token = self.variable.set(self.value)

    def __exit__(self, *error: object) -> None:
        self.variable.reset(self._token)


@dataclass(slots=True)
class Call:
    """Code that may block, in either form or both. Each driver prefers its own form."""

    sync: Callable[[], Any] | None
    async_: Callable[[], Awaitable[Any]] | None = None

    @classmethod
    def of(cls, sync: Any, async_: Any, /, *args: Any) -> Call:
        """A call of a user's function, which may be a coroutine function in either place."""
        if sync and iscoroutinefunction(sync):
            sync, async_ = None, async_ or sync
        return cls(sync and partial(sync, *args), async_ and partial(async_, *args))

    @classmethod
    def method(cls, owner: object, name: str, /, *args: Any) -> Call:
        """A call of `owner.name`, or of its async form `owner.aname`."""
        return cls.of(getattr(owner, name, None), getattr(owner, f"a{name}", None), *args)

    def run(self) -> Any:
        result = self.sync() if self.sync else self.arun()
        return _await_on_spare_loop(result) if isawaitable(result) else result

    async def arun(self) -> Any:
        if self.async_:
            return await self.async_()
        assert self.sync
        loop = asyncio.get_running_loop()
        done: asyncio.Future[_Outcome] = loop.create_future()
        work = partial(_unless_cancelled, done, self.sync)
        _in_thread(work, partial(_report_to_loop, loop, done))
        result = _taken(await done)
        return await result if isawaitable(result) else result


@dataclass(frozen=True, slots=True)
class Sleep:
    seconds: float

    def run(self) -> None:
        time.sleep(self.seconds)

    async def arun(self) -> None:
        await asyncio.sleep(self.seconds)


@dataclass(slots=True)
class Spawn:
    """Starts other logic in the background, and gives its future."""

    steps: Logic[Any]

    def run(self) -> _Spawned:
        future = _Spawned(self.steps)
        _in_thread(future.work, future.report)
        return future

    async def arun(self) -> asyncio.Task[Any]:
        return asyncio.create_task(run_async(self.steps))


@dataclass(frozen=True, slots=True)
class Wait:
    """Ends when one of the spawned futures is done, or when the time is up."""

    spawned: Collection[Any]
    timeout: float

    def run(self) -> None:
        ended: SimpleQueue[None] = SimpleQueue()
        for it in self.spawned:
            it.waiter = ended
            if it.done():
                return
        with suppress(Empty):
            ended.get(timeout=None if self.timeout > TIMEOUT_MAX else self.timeout)

    async def arun(self) -> None:
        await asyncio.wait(self.spawned, timeout=self.timeout, return_when=asyncio.FIRST_COMPLETED)


class _Spawned:
    """Logic in a thread. Cancelling it cancels any coroutine that it waits for, as with a task.

    A `concurrent.futures.Future` would take longer over its locks than a quick tool takes.
    """

    __slots__ = ("_outcome", "_steps", "is_abandoned", "stop_waiting", "waiter")

    def __init__(self, steps: Logic[Any]) -> None:
        self._steps, self.is_abandoned = steps, False
        self._outcome: _Outcome | None = None
        self.stop_waiting: Callable[[], object] | None = None
        self.waiter: SimpleQueue[None] | None = None

    def work(self) -> Any:
        if self.is_abandoned:
            raise asyncio.CancelledError
        _SPAWNED.set(self)
        return run_sync(self._steps)

    def report(self, outcome: _Outcome) -> None:
        self._outcome = outcome
        if self.waiter:
            self.waiter.put(None)

    def done(self) -> bool:
        return self._outcome is not None

    def result(self) -> Any:
        assert self._outcome is not None
        return _taken(self._outcome)

    def cancel(self) -> None:
        self.is_abandoned = True
        if stop := self.stop_waiting:
            stop()


_SPAWNED: ContextVar[_Spawned | None] = ContextVar("langgoap_spawned", default=None)


def _taken(outcome: _Outcome) -> Any:
    result, error = outcome
    if error is not None:
        raise error
    return result


def _await_on_spare_loop(awaitable: Awaitable[Any]) -> Any:
    ended: SimpleQueue[_Outcome] = SimpleQueue()
    loop, spawned = _spare_loop(os.getpid()), _SPAWNED.get()

    async def work() -> None:
        try:
            ended.put((await awaitable, None))
        except BaseException as error:  # noqa: BLE001 - a SystemExit would stop the shared loop
            ended.put((None, error))

    task = asyncio.run_coroutine_threadsafe(work(), loop)
    # Through the loop's queue, so that `work` has begun by then, and reports it.
    cancel = partial(loop.call_soon_threadsafe, task.cancel)
    if spawned:
        spawned.stop_waiting = cancel
        if spawned.is_abandoned:
            cancel()
    try:
        outcome = ended.get()
    except BaseException:  # Ctrl-C
        cancel()
        with suppress(Empty):
            ended.get(timeout=_CLEANUP_SECONDS)
        raise
    return _taken(outcome)


def _report_to_loop(
    loop: asyncio.AbstractEventLoop, done: asyncio.Future[_Outcome], outcome: _Outcome
) -> None:
    def deliver() -> None:
        if not done.cancelled():
            done.set_result(outcome)

    with suppress(RuntimeError):  # the loop has closed, so nobody waits
        loop.call_soon_threadsafe(deliver)


def _unless_cancelled(done: asyncio.Future[_Outcome], function: Callable[[], Any]) -> Any:
    return None if done.cancelled() else function()


def _in_thread(function: Callable[[], Any], report: Callable[[_Outcome], None]) -> None:
    """Each job is sure of a thread. They share one queue, so a thread takes quick ones in a row."""
    # Not a ThreadPoolExecutor: it joins its threads at exit, so a hung tool would hang the process.
    jobs, idle = _threads(os.getpid())
    try:
        idle.pop()
    except IndexError:
        Thread(target=_serve, args=(jobs, idle), daemon=True).start()
    jobs.put((copy_context(), function, report))


def _serve(jobs: SimpleQueue[_Job], idle: list[None]) -> None:
    stays = True
    while stays:
        context, function, report = jobs.get()
        try:
            outcome: _Outcome = context.run(function), None
        except StopIteration as error:  # it would pass for the end of the logic that waits
            outcome = None, RuntimeError(repr(error))
        except BaseException as error:  # noqa: BLE001 - raised again by whoever waits
            outcome = None, error
        if stays := len(idle) < _MOST_IDLE_THREADS:
            idle.append(None)  # before the report, so that the caller's next call finds it
        report(outcome)
        del context, function, report, outcome  # an idle thread keeps no result alive


@cache
def _threads(process_id: int) -> tuple[SimpleQueue[_Job], list[None]]:
    """The jobs, and a token for each idle thread. A forked process gets its own."""
    return SimpleQueue(), []


@cache
def _spare_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """The one loop for async code under `invoke`, since async clients stay bound to theirs."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop
