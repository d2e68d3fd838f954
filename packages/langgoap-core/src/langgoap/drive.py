"""One piece of logic for sync and async.

Logic is a generator that yields what it must wait for: a `Call`, a `Sleep`, a `Spawn` or a
`Wait`. `run_sync` and `run_async` do the waiting, and send back the result or throw the error.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Collection, Generator
from concurrent import futures
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, partial
from inspect import iscoroutinefunction
from queue import SimpleQueue
from threading import Thread
from typing import Any, Protocol, TypeAlias, TypeVar

T = TypeVar("T")
_Inbox: TypeAlias = SimpleQueue[Callable[[], None]]
_MOST_IDLE_THREADS = 32


class Effect(Protocol):
    def run(self) -> Any: ...
    def arun(self) -> Awaitable[Any]: ...


Logic: TypeAlias = Generator[Effect, Any, T]


def run_sync(steps: Logic[T]) -> T:
    resume: Callable[[], Effect] = steps.__next__
    while True:
        try:
            effect = resume()
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        try:
            resume = partial(steps.send, effect.run())
        except BaseException as error:  # noqa: BLE001 - handed to the logic that asked
            resume = partial(steps.throw, error)


async def run_async(steps: Logic[T]) -> T:
    resume: Callable[[], Effect] = steps.__next__
    while True:
        try:
            effect = resume()
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        try:
            resume = partial(steps.send, await effect.arun())
        except BaseException as error:  # noqa: BLE001 - handed to the logic that asked
            resume = partial(steps.throw, error)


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
        if self.sync:
            return self.sync()
        return asyncio.run_coroutine_threadsafe(self.arun(), _spare_loop(os.getpid())).result()

    async def arun(self) -> Any:
        if self.async_:
            return await self.async_()
        return await asyncio.wrap_future(_in_thread(self.run))


@dataclass(frozen=True, slots=True)
class Sleep:
    seconds: float

    def run(self) -> None:
        time.sleep(self.seconds)

    async def arun(self) -> None:
        await asyncio.sleep(self.seconds)


@dataclass(frozen=True, slots=True)
class Spawn:
    """Starts other logic in the background, and gives its future."""

    steps: Logic[Any]

    def run(self) -> futures.Future[Any]:
        return _in_thread(partial(run_sync, self.steps))

    async def arun(self) -> asyncio.Task[Any]:
        return asyncio.create_task(run_async(self.steps))


@dataclass(frozen=True, slots=True)
class Wait:
    """Ends when one of the spawned futures is done, or when the time is up."""

    spawned: Collection[Any]
    timeout: float

    def run(self) -> None:
        futures.wait(self.spawned, self.timeout, return_when=futures.FIRST_COMPLETED)

    async def arun(self) -> None:
        await asyncio.wait(self.spawned, timeout=self.timeout, return_when=futures.FIRST_COMPLETED)


def _in_thread(function: Callable[[], T]) -> futures.Future[T]:
    # Not a ThreadPoolExecutor: it joins its threads at exit, so a hung tool would hang the process.
    future: futures.Future[T] = futures.Future()

    def work() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(function())
        except StopIteration as error:  # an asyncio future can't carry one, and would never end
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:  # noqa: BLE001 - raised again by whoever waits
            future.set_exception(error)

    idle = _idle_threads(os.getpid())
    try:
        inbox = idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=_serve, args=(inbox, idle), daemon=True).start()
    inbox.put(partial(copy_context().run, work))
    return future


def _serve(inbox: _Inbox, idle: list[_Inbox]) -> None:
    while True:
        inbox.get()()
        if len(idle) >= _MOST_IDLE_THREADS:
            return
        idle.append(inbox)


@cache
def _idle_threads(process_id: int) -> list[_Inbox]:
    """Starting a thread costs as much as a whole step. A forked process gets its own."""
    return []


@cache
def _spare_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """The one loop for async code under `invoke`, since async clients stay bound to theirs."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop
