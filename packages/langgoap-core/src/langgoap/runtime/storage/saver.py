"""Checkpoints that hold only what changed, on any saver.

A channel's large value is left out of the checkpoint. One more entry, `CHANGES`, holds its latest
link (see `changes`), or the id of the checkpoint that does. A checkpoint is written at once and
never altered, so no crash, fork, or lost or repeated write can change what one means.
LangGraph's `DeltaChannel` has no such promise: it replays pending writes.
"""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple

from langgoap.compat.channels import (
    START_TASK_PATH,
    WrapsSaver,
    graph_path,
    put_writes_accepts_task_path,
)
from langgoap.drive import Call, Logic, run_async, run_sync
from langgoap.model.errors import GoapError
from langgoap.runtime.session import SESSION, Session
from langgoap.runtime.storage import changes
from langgoap.runtime.storage.changes import SMALL_BYTES
from langgoap.runtime.storage.channels import History, Latest, Merged

CHANGES = "__goap_changes__"
_TEXT = "__goap_json__"
Saver: TypeAlias = BaseCheckpointSaver[Any]
_Entries: TypeAlias = dict[str, Any]  # each `CHANGES` read so far, by its checkpoint's id


class StoresChanges(WrapsSaver):
    """A graph whose `Latest` channels cost nothing at a checkpoint while they are unchanged."""

    def wrap_saver(self, saver: Saver, config: RunnableConfig) -> Saver:
        session = config.get("configurable", {}).get(SESSION)
        return ChangeSaver(unwrapped(saver), self.channels, graph_path(config), session)


def unwrapped(saver: Saver) -> Saver:
    """The user's own saver. A graph inside a tool is lent the wrapper of the run that called it."""
    return saver.inner if isinstance(saver, ChangeSaver) else saver


class _Held(NamedTuple):
    value: Any
    chain: list[changes.Link]  # empty if the checkpoint holds the value in the usual way
    size: int = 0  # if so, about how many bytes it takes at most


class ChangeSaver(BaseCheckpointSaver[Any]):
    """Wraps a saver for one invocation of one graph. Other graphs' checkpoints pass through."""

    def __init__(
        self, inner: Saver, channels: Mapping[str, Any], path: str, session: Session | None
    ) -> None:
        self.inner, self._channels, self._path = inner, channels, path
        self._session, self._is_streamed = session, session is None or session.is_streamed
        self._names = {name for name, it in channels.items() if isinstance(it, Latest)}
        self._parents: dict[str, dict[str, _Held]] = {}  # what the next checkpoint may follow

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> Saver:
        return ChangeSaver(
            self.inner.with_allowlist(extra_allowlist),
            self._channels,
            self._path,
            self._session,
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name)

    # Writing.

    def put(self, *args: Any, **options: Any) -> RunnableConfig:
        return run_sync(self._put(*args, **options))

    async def aput(self, *args: Any, **options: Any) -> RunnableConfig:
        return await run_async(self._put(*args, **options))

    def _put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any
    ) -> Logic[RunnableConfig]:
        if graph_path(config) == self._path:
            if self._keeps_history:
                checkpoint, new_versions = self._linked(config, checkpoint, new_versions)
            if self._stores_json:
                values = {k: self._as_text(it) for k, it in checkpoint["channel_values"].items()}
                checkpoint = checkpoint | {"channel_values": values}
            if caller := self._session and self._session.caller:
                stored = config, checkpoint, metadata, new_versions
                return (yield from caller.put(self.inner, *stored))
        return (yield Call.method(self.inner, "put", config, checkpoint, metadata, new_versions))  # type: ignore[no-any-return]

    def _linked(
        self, config: RunnableConfig, checkpoint: Checkpoint, new_versions: Any
    ) -> tuple[Checkpoint, Any]:
        own_id, values = checkpoint["id"], dict(checkpoint["channel_values"])
        parent = self._parents.get(config["configurable"].get("checkpoint_id", ""), {})
        held, links = {}, {}
        for name, value in checkpoint["channel_values"].items():
            if name in self._names:
                held[name] = self._hold(name, value, own_id, parent.get(name), name in new_versions)
                if chain := held[name].chain:
                    del values[name]
                    last = chain[-1]
                    links[name] = last.data if last.holder == own_id else last.holder
        # LangGraph stores checkpoints in order, and none after one that failed.
        self._parents = {own_id: held}
        if links:
            versions = checkpoint["channel_versions"]
            version = {CHANGES: self.inner.get_next_version(max(versions.values()), None)}
            values[CHANGES], new_versions = {"id": own_id, "links": links}, new_versions | version
            versions = versions | version
            checkpoint = checkpoint | {"channel_values": values, "channel_versions": versions}
        return checkpoint, new_versions

    def _hold(
        self, name: str, value: Any, holder: str, old: _Held | None, is_written: bool
    ) -> _Held:
        if old and not is_written and old.size <= SMALL_BYTES:  # a larger one is of format 1
            return _Held(value, old.chain, old.size)
        grows = old and is_written and isinstance(self._channels[name], (Merged, History))
        if old and grows and (edit := changes.edit_between(old.value, value)) is not None:
            if old.chain:
                return _Held(value, changes.extended(old.chain, holder, edit))
            if (size := old.size + changes.size_of([edit])) <= SMALL_BYTES:
                return _Held(value, [], size)
        # Some savers store a channel only when it was written.
        if is_written and (size := changes.size_of([value])) <= SMALL_BYTES:
            return _Held(value, [], size)
        return _Held(value, [changes.link(holder, {"whole": value})])

    @cached_property
    def _keeps_history(self) -> bool:
        """False for savers that drop earlier checkpoints, which therefore get whole values."""
        expires = (getattr(self.inner, "ttl_config", None) or {}).get("default_ttl")
        return not (expires or any("Shallow" in it.__name__ for it in type(self.inner).__mro__))

    @cached_property
    def _stores_json(self) -> bool:
        return self.inner.serde.dumps_typed({})[0] == "json"

    def _as_text(self, value: Any) -> Any:
        """Redis parses the JSON that it is given, which changes the last digit of some floats."""
        if not (value and isinstance(value, (dict, list))):
            return value
        form, data = self.inner.serde.dumps_typed(value)
        return {_TEXT: data.decode()} if form == "json" else value

    def _from_text(self, value: Any) -> Any:
        is_text = type(value) is dict and _TEXT in value and self._stores_json
        return self.inner.serde.loads_typed(("json", value[_TEXT].encode())) if is_text else value

    def put_writes(self, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
        if not self._is_needless(config, writes, task_path):
            self.inner.put_writes(config, writes, task_id, *[task_path] * self._takes_paths)

    async def aput_writes(
        self, config: Any, writes: Any, task_id: str, task_path: str = ""
    ) -> None:
        if not self._is_needless(config, writes, task_path):
            await self.inner.aput_writes(config, writes, task_id, *[task_path] * self._takes_paths)

    def _is_needless(self, config: RunnableConfig, writes: Any, task_path: str) -> bool:
        """Whether a task's writes would only repeat a checkpoint, at the price of a commit.

        The one before the first task holds the input. The one after any other holds its writes,
        and follows at once unless a stream's reader stops in between.
        """
        is_plain = not self._is_streamed and all(name in self._channels for name, _ in writes)
        return (is_plain or task_path == START_TASK_PATH) and graph_path(config) == self._path

    @cached_property
    def _takes_paths(self) -> bool:
        methods = self.inner.put_writes, self.inner.aput_writes
        return all(map(put_writes_accepts_task_path, methods))

    # Reading.

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = self.inner.get_tuple(config)
        return saved and run_sync(self._restored([saved]))[0]

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = await self.inner.aget_tuple(config)
        return saved and (await run_async(self._restored([saved])))[0]

    def _restored(self, found: list[CheckpointTuple]) -> Logic[list[CheckpointTuple]]:
        entries = {it.checkpoint["id"]: self._entry(it) for it in found}
        restored = []
        for saved in found:
            own_id, versions = saved.checkpoint["id"], dict(saved.checkpoint["channel_versions"])
            values = {
                name: self._from_text(value)
                for name, value in saved.checkpoint["channel_values"].items()
                if name != CHANGES
            }
            held = {name: _Held(it, [], changes.size_of([it])) for name, it in values.items()}
            if versions.pop(CHANGES, None) is not None:
                for name in (yield from self._links(saved.config, own_id, entries)):
                    chain = yield from self._read_chain(saved, name, entries)
                    values[name] = changes.value_of(chain)
                    held[name] = _Held(values[name], chain)
            if len(found) == 1 and graph_path(saved.config) == self._path:
                self._parents[own_id] = held
            checkpoint = saved.checkpoint | {"channel_values": values, "channel_versions": versions}
            restored.append(saved._replace(checkpoint=checkpoint))
        return restored

    def _entry(self, saved: CheckpointTuple) -> Any:
        return self._from_text(saved.checkpoint["channel_values"].get(CHANGES))

    def _read_chain(
        self, saved: CheckpointTuple, name: str, entries: _Entries
    ) -> Logic[list[changes.Link]]:
        chain, holder = [], saved.checkpoint["id"]
        while holder:
            data = (yield from self._links(saved.config, holder, entries))[name]
            if isinstance(data, str):
                holder = data
            else:
                chain.append(changes.link(holder, data))
                holder = data.get("after")
        return chain[::-1]

    def _links(self, config: Any, holder: str, entries: _Entries) -> Logic[dict[str, Any]]:
        if holder not in entries:
            address = {"configurable": {**config["configurable"], "checkpoint_id": holder}}
            saved = yield Call.method(self.inner, "get_tuple", address)
            entries[holder] = saved and self._entry(saved)
        if not entries[holder] or entries[holder]["id"] != holder:
            raise GoapError(
                f"Thread {config['configurable']['thread_id']!r} can't be restored: part of its "
                f"state was in checkpoint {holder}, which is gone. Delete whole threads, and "
                "never a thread's earlier checkpoints."
            )
        return entries[holder]["links"]  # type: ignore[no-any-return]

    async def alist(self, *args: Any, **options: Any) -> AsyncIterator[CheckpointTuple]:
        found = [it async for it in self.inner.alist(*args, **options)]
        for saved in await run_async(self._restored(found)):
            yield saved

    def list(self, *args: Any, **options: Any) -> Iterator[CheckpointTuple]:
        return iter(run_sync(self._restored([*self.inner.list(*args, **options)])))


# Whatever else a saver can do is the wrapped one's to answer, and not the base class's.
for _name in vars(BaseCheckpointSaver).keys() - vars(ChangeSaver).keys() - {"get", "aget"}:
    if not _name.startswith("_"):
        setattr(ChangeSaver, _name, property(attrgetter(f"inner.{_name}")))
