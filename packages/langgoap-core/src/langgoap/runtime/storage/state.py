"""The graph's state: its keys, and the channel behind each."""

from collections.abc import Mapping
from typing import Annotated, Any

from typing_extensions import TypedDict

from langgoap.model.catalog import Catalog
from langgoap.model.plan import Plan
from langgoap.runtime.storage.channels import History, Latest, Merged, Text
from langgoap.runtime.storage.codec import register_classes
from langgoap.runtime.storage.definitions import unpack_plan


class GoapInput(TypedDict, total=False):
    """What starts a run."""

    goal: dict[str, Any]
    world_state: dict[str, Any]


class GoapResult(TypedDict):
    """What a run gives back."""

    goal: Any
    status: str
    reason: str | None
    world_state: dict[str, Any]
    plan: Any
    replan_count: int
    blacklisted_actions: list[str]
    execution_history: list[Any]
    spent: dict[str, float]
    subgoals: dict[str, Any]
    undone: list[str]
    left_standing: list[str]
    missing_inputs: list[str]


_PRIVATE = ("progress", "steps", "own")


def state_schema(catalog: Catalog) -> Any:
    """The result keys, and the runtime's own: `progress`, a record of each step, subgoals' keys."""
    register_classes(catalog)

    def load_plan(data: Any) -> Plan | None:
        return unpack_plan(data, catalog) if isinstance(data, dict) else data

    channels = {key: Latest() for key in (*GoapResult.__annotations__, "progress")}
    channels |= {key: Merged() for key in ("world_state", "subgoals", "steps", "own")}
    channels.update(execution_history=History(), plan=Latest(load_plan), reason=Text())
    fields = {key: Annotated[Any, channel] for key, channel in channels.items()}
    return TypedDict("GoapState", fields)  # type: ignore[operator]


def readable(chunk: Any, channels: Mapping[Any, Any]) -> Any:
    """A chunk of a stream. One of "updates" holds writes as stored; show them as results are."""
    data = chunk[-1] if isinstance(chunk, tuple) else chunk
    if isinstance(data, dict) and data.get("type") == "updates":
        data = data.get("data")
    if isinstance(data, dict) and len(data) == 1:
        [(node, update)] = data.items()
        match update:
            case {"progress": {"run_id": _, "format": _}, **writes}:
                data[node] = {
                    k: channels[k].from_checkpoint(it).get()
                    for k, it in writes.items()
                    if k not in _PRIVATE
                }
    return chunk
