"""The runtime's bookkeeping, as it is stored in each checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from langgoap.model.errors import GoapError
from langgoap.model.values import State

FORMAT = 1


@dataclass
class Progress:
    """Plain data. A field is replaced and never changed in place: earlier states share it."""

    run_id: str
    format: int = FORMAT

    # Where the run is in its plan.
    first_step: int = 0  # steps in the earlier plans
    cursor: int = 0  # each step before this one is done
    ahead: Sequence[int] = field(default_factory=list)  # and so are these
    writers: Mapping[str, int] = field(default_factory=dict)  # the keys that those wrote
    stage: int = 0  # the subgoals of a sequential goal that have been reached
    route: int = 0  # which goal of an "any" the plan is for

    # Steps under way, by action name.
    started: Mapping[str, int] = field(default_factory=dict)  # charged, and perhaps called
    fired: Sequence[str] = field(default_factory=list)  # those of them that are FIRE_ONCE
    paused: Mapping[str, int] = field(default_factory=dict)  # stopped by their own interrupt()
    interrupts: State = field(default_factory=dict)  # what those asked from the background
    attempts: Mapping[str, int] = field(default_factory=dict)  # calls so far, with retries in place
    retrying: Mapping[str, State] = field(default_factory=dict)  # between two: "step" and "error"
    unknown: Mapping[str, State] = field(default_factory=dict)  # FIRE_ONCE: "step" and "error"
    question: State | None = None  # an approval to ask for: "action", "step" and "arguments"
    approval: State | None = None  # the question that was approved
    form_errors: Mapping[str, str] = field(default_factory=dict)

    # What the run has learnt about its actions.
    strikes: Mapping[str, int] = field(default_factory=dict)
    blame: Mapping[str, str] = field(default_factory=dict)  # why each one is blacklisted
    used_up: Sequence[str] = field(default_factory=list)

    # What must happen once the calls under way have ended.
    doubt: State | None = None  # check the rest of the plan: "reason" and "failure"
    replan: str | None = None  # why
    stuck: str | None = None  # why there is no plan
    ending: Sequence[str] | None = None  # the status and the reason
    free_replans: int = 0  # replans that no failure caused
    stuck_iterations: int = 0

    # The ledger, apart from `spent`.
    cost: float = 0.0
    itemised: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    actions: int = 0
    llm_calls: int = 0
    tokens: int = 0
    model_usd: float = 0.0
    seconds: float = 0.0
    seconds_in_calls: float = 0.0

    @classmethod
    def load(cls, data: State) -> Self:
        if data["format"] != FORMAT:
            raise GoapError(
                f"This run was stored in format {data['format']}, and this release of LangGOAP "
                f"reads format {FORMAT}. Resume it with a newer release."
            )
        return cls(**data)

    def dump(self) -> dict[str, Any]:
        """The fields that are set. Most are not, and checkpoints are written at every step."""
        return {name: value for name, value in vars(self).items() if value}

    @property
    def halted(self) -> bool:
        """Whether something must be dealt with before another step starts."""
        waiting = self.unknown or self.paused or self.question
        return bool(waiting or self.doubt or self.replan or self.ending)


def without(entries: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key != name}
