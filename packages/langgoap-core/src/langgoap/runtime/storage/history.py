"""A memory of outcomes that outlives a run, in a LangGraph store."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from threading import Lock
from typing import Any
from uuid import uuid4

from langgraph.store.base import BaseStore, Op, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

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
        # One entry for each action whose last call failed: all that planning has to read.
        self._failures = SearchOp((*self.namespace, "failing"), limit=_ALL, refresh_ttl=False)

    def record(self, result: ActionResult) -> None:
        """Add one outcome."""
        self._batch(self._writes(result))

    async def arecord(self, result: ActionResult) -> None:
        """`record`, as a coroutine."""
        await self._abatch(self._writes(result))

    def failing(self) -> set[str]:
        """The names of the actions whose last call failed within the cooldown."""
        return self._recent(self._batch([self._failures]))

    async def afailing(self) -> set[str]:
        """`failing`, as a coroutine."""
        return self._recent(await self._abatch([self._failures]))

    def records(self, action_name: str) -> list[dict[str, Any]]:
        """An action's outcomes, oldest first.

        Each has `action_name`, `success`, `error`, `attempts`, and the time `at` in ISO form.
        """
        return _in_order(self._batch([self._search(action_name)]))

    async def arecords(self, action_name: str) -> list[dict[str, Any]]:
        """`records`, as a coroutine."""
        return _in_order(await self._abatch([self._search(action_name)]))

    def _search(self, action_name: str) -> SearchOp:
        return SearchOp((*self.namespace, "records", _label(action_name)), limit=_ALL)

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
        puts: list[Any] = [(self._search(name).namespace_prefix, uuid4().hex, record)]
        if result.attempts:  # a denial says nothing about the tool
            entry = None if result.success else record
            puts.append((self._failures.namespace_prefix, _label(name), entry))
        ttl = (self.store.ttl_config or {}).get("default_ttl")
        return [PutOp(at, key, value, index=False, ttl=ttl) for at, key, value in puts]

    def _recent(self, found: list[Any]) -> set[str]:
        now = datetime.now(UTC)
        return {
            item.value["action_name"]
            for item in found[0]
            if item.namespace == self._failures.namespace_prefix
            and now - datetime.fromisoformat(item.value["at"]) < self.cooldown
        }

    def _batch(self, ops: list[Op]) -> list[Any]:
        with suppress(RuntimeError):  # no loop is running here
            if asyncio.get_running_loop() is getattr(self.store, "_loop", None):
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
    return sha256(action_name.encode()).hexdigest()[:32]


def _in_order(found: list[Any]) -> list[dict[str, Any]]:
    return sorted((dict(item.value) for item in found[0]), key=lambda record: record["at"])
