"""Gathers a superstep's writes, in the form that the saver can store."""

from typing import Any

from langgoap.compat.checkpoints import Saver
from langgoap.model.bounds import check_value
from langgoap.model.catalog import Catalog
from langgoap.model.errors import GoapError
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.runtime.storage.channels import DELETED
from langgoap.runtime.storage.codec import Unstorable, escape, pack
from langgoap.runtime.storage.definitions import pack_goal, pack_plan


class Writer:
    def __init__(self, saver: Saver | None, catalog: Catalog) -> None:
        self._saver, self._catalog = saver, catalog
        self._writes: dict[str, Any] = {}
        self._checked: dict[int, tuple[Any, Any]] = {}

    def _pack(self, value: Any) -> Any:
        if self._saver is None:
            return escape(value)
        checked = self._checked.get(id(value))
        return checked[1] if checked else pack(value, self._saver.serde)

    def check(self, values: State) -> None:
        """Make sure that values can be stored, before anything rests on them.

        Raises:
            GoapError: It names the key.
        """
        for key, value in values.items():
            if value is not True:
                check_value(f"The value of {key!r}", value)
                try:
                    self._checked[id(value)] = value, self._pack(value)
                except Unstorable as error:
                    raise GoapError(f"The value of {key!r} can't be stored. {error}") from None

    def set(self, **values: Any) -> None:
        self._writes.update({key: self._pack(value) for key, value in values.items()})

    def merge(self, channel: str, key: str, value: Any, is_gone: bool = False) -> None:
        self._writes.setdefault(channel, {})[key] = DELETED if is_gone else self._pack(value)

    def append(self, channel: str, value: Any) -> None:
        self._writes.setdefault(channel, []).append(self._pack(value))

    def goal(self, goal: Goal) -> None:
        self._writes["goal"] = pack_goal(goal, self._catalog) if self._saver else goal

    def plan(self, plan: Plan) -> None:
        self._writes["plan"] = pack_plan(plan) if self._saver else plan

    def take(self) -> dict[str, Any]:
        writes, self._writes, self._checked = self._writes, {}, {}
        return writes
