"""Where a run is, apart from its steps. It is stored in each checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

FORMAT = 2


@dataclass(slots=True)
class Progress:
    """Plain data. A field is replaced and never changed in place: earlier states share it."""

    run_id: str
    format: int = FORMAT
    public: Sequence[str] = ()  # the keys that a request gave, whose names make no secrets

    first_step: int = 0  # steps in the earlier plans
    stage: int = 0  # the goals of a series that have been reached
    route: int = 0  # which goal of an "any" the plan is for

    # What must happen once the calls under way have ended.
    recheck: Mapping[str, Any] | None = None  # the rest of the plan: "reason" and "counts"
    postponed: Mapping[str, Any] | None = None  # the same, once enough other items are done
    replan: Mapping[str, Any] | None = None  # "reason", "counts" and "kind"
    stuck: str | None = None  # why there is no plan
    ending: Sequence[str] | None = None  # the status and the reason
    undoing: bool = False

    failures_in_a_row: Mapping[str, int] = field(default_factory=dict)  # by action
    counted_replans: int = 0
    stuck_iterations: int = 0
    seconds: float = 0.0
    seconds_in_calls: float = 0.0

    def dump(self) -> dict[str, Any]:
        """The fields that are set. Most are not, and checkpoints are written at every step."""
        return {name: value for name in _FIELDS if (value := getattr(self, name))}


_FIELDS = [it.name for it in fields(Progress)]
