"""A memory of outcomes that outlives a run, in a LangGraph store."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from operator import itemgetter
from threading import Lock
from typing import Any
from uuid import uuid4

from langgraph.store.base import BaseStore, Item, Op, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from langgoap.compat.stores import loop_of
from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model import checks
from langgoap.model.errors import DefinitionError, GoapError
from langgoap.model.result import ActionResult

_ALL = 1_000_000  # a search must have a limit, and this is the highest that Redis takes
_MEMORY_LOCK = Lock()  # InMemoryStore's search breaks if another thread writes meanwhile


class StoreExecutionHistory:
    """Records each outcome by action name, so that later runs avoid what has just failed.

    Args:
        store: Any LangGraph store, sync or async.
        namespace: Where in the store the records go.
        cooldown: How long after a failed call its action is avoided.

    Example:
        ```python
        history = StoreExecutionHistory(InMemoryStore(), cooldown=timedelta(minutes=10))
        GoapGraph(actions, history=history)
        ```
    """

    def __init__(
        self,
        store: BaseStore,
        *,
        namespace: Sequence[str] = ("langgoap", "history"),
        cooldown: timedelta = timedelta(minutes=5),
    ) -> None:
        who = "StoreExecutionHistory:"
        checks.instance(f"{who} store", store, BaseStore)  # type: ignore[type-abstract]
        checks.span(f"{who} cooldown", checks.instance(f"{who} cooldown", cooldown, timedelta))
        labels = (namespace,) if isinstance(namespace, str) else namespace
        self.namespace = checks.instances(f"{who} namespace", labels, str)
        if not all(label and "." not in label for label in self.namespace):
            raise DefinitionError(f"{who} a namespace label can't be empty or hold a '.'.")
        self.store = store
        self.cooldown = cooldown
        # Redis can't find a label with a capital outside ASCII. Format 1 used it as it was.
        self._home = tuple(it if it.isascii() else _label(it) for it in self.namespace)

    def record(self, result: ActionResult) -> None:
        """Add one outcome."""
        self._batch(self._writes(result))

    async def arecord(self, result: ActionResult) -> None:
        """`record`, as a coroutine."""
        await self._abatch(self._writes(result))

    def failing(self) -> set[str]:
        """The names of the actions whose last call failed within the cooldown."""
        return run_sync(self._failing())

    async def afailing(self) -> set[str]:
        """`failing`, as a coroutine."""
        return await run_async(self._failing())

    def records(self, action_name: str) -> list[dict[str, Any]]:
        """An action's outcomes, oldest first.

        Each has `action_name`, `success`, `error`, `attempts`, and the time `at` in ISO form.
        """
        return run_sync(self._records(action_name))

    async def arecords(self, action_name: str) -> list[dict[str, Any]]:
        """`records`, as a coroutine."""
        return await run_async(self._records(action_name))

    def _writes(self, result: ActionResult) -> list[Op]:
        name, error = result.action_name, result.error
        record = {
            "action_name": name,
            "success": result.success,
            # Postgres refuses a NUL or a lone surrogate, and an error may quote any bytes.
            "error": error and error.encode(errors="replace").decode().replace("\0", "?"),
            "attempts": result.attempts,
            "at": datetime.now(UTC).isoformat(timespec="microseconds"),
        }
        # Nothing is read and written back, so concurrent runs can't lose each other's records.
        puts: list[Any] = [((*self._home, "records", _label(name)), uuid4().hex, record)]
        if result.attempts:  # a denial says nothing about the tool
            # One entry for each action whose last call failed: all that planning has to read.
            entry = None if result.success else record
            puts.append(((*self._home, "failing"), self._key(name), entry))
        ttl = (self.store.ttl_config or {}).get("default_ttl")
        return [PutOp(at, key, value, index=False, ttl=ttl) for at, key, value in puts]

    def _key(self, action_name: str) -> str:
        """Redis replaces a key in every namespace that matches loosely, as `Acme` does `acme`."""
        return _label(".".join([*self.namespace, _label(action_name)]))

    def _found(self, *labels: str, refresh_ttl: bool = True) -> Logic[list[Item]]:
        places = {(*root, *labels) for root in (self._home, self.namespace)}
        searches = [SearchOp(it, limit=_ALL, refresh_ttl=refresh_ttl) for it in places]
        found = yield Call.of(self._batch, self._abatch, searches)
        return [item for items in found for item in items if item.namespace in places]

    def _records(self, action_name: str) -> Logic[list[dict[str, Any]]]:
        items = yield from self._found("records", _label(action_name))
        return sorted((dict(item.value) for item in items), key=itemgetter("at"))

    def _failing(self) -> Logic[set[str]]:
        names, now = set(), datetime.now(UTC)
        for item in (yield from self._found("failing", refresh_ttl=False)):
            name, at = item.value["action_name"], item.value["at"]
            if now - datetime.fromisoformat(at) >= self.cooldown:
                continue
            if item.key != self._key(name):  # from format 1, so no later call has replaced it
                records = yield from self._records(name)
                if any(it["attempts"] and it["at"] > at for it in records):
                    continue
            names.add(name)
        return names

    def _batch(self, ops: list[Op]) -> list[Any]:
        with suppress(RuntimeError):  # no loop is running here
            if asyncio.get_running_loop() is loop_of(self.store):
                raise GoapError(
                    f"{type(self.store).__name__} can't be called synchronously from its own "
                    "event loop. Use ainvoke(), or the history's async methods."
                )
        with _MEMORY_LOCK if isinstance(self.store, InMemoryStore) else nullcontext():
            return self.store.batch(ops)

    async def _abatch(self, ops: list[Op]) -> list[Any]:
        if not isinstance(self.store, InMemoryStore):
            with suppress(NotImplementedError):  # as by SqliteStore
                return await self.store.abatch(ops)
        return await asyncio.to_thread(self._batch, ops)


def _label(action_name: str) -> str:
    """A name in a form that every store takes: no dot, wildcard or length to trip over."""
    return sha256(action_name.encode(errors="surrogatepass")).hexdigest()[:32]
