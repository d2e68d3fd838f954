"""What a thread's tool calls have brought about and spent, as plain data."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any, Self

from langgoap.model.action import COST, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.display import as_text
from langgoap.model.values import State, total
from langgoap.runtime.storage.codec import unpack

NOT_CALLED: State = {"attempts": 0}


@dataclass
class Book:
    """Only the model's turn writes it. Tool calls run side by side, and report outcomes to it.

    An outcome has `attempts`; `returned` if the tool did not raise; `updates` (packed) and `about`
    if its result counts; and `missed` if it did not bring about what the action declares.
    """

    learnt: dict[str, Any] = field(default_factory=dict)  # facts and outputs, packed
    about: dict[str, dict[str, str]] = field(default_factory=dict)  # the inputs each holds for
    doubted: list[str] = field(default_factory=list)  # facts that a lost call may have changed
    charges: dict[str, dict[str, float]] = field(default_factory=dict)  # by action, with its cost
    used_up: list[str] = field(default_factory=list)

    # The latest turn, by call id. Admitted calls are written here before they are made.
    admitted: dict[str, dict[str, Any]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    has_asked: bool = False

    # These last until the person's next message.
    message_id: str | None = None
    denied: list[str] = field(default_factory=list)
    strikes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls, data: State | None) -> Self:
        return cls(**deepcopy(data or {}))  # earlier checkpoints share the data

    def dump(self) -> dict[str, Any]:
        # Not vars(self): on Python 3.13.0 that dict lost its values once the book was freed.
        return {it.name: getattr(self, it.name) for it in fields(self)}

    def world(self, start: State) -> dict[str, Any]:
        known = {**start, **{key: unpack(value) for key, value in self.learnt.items()}}
        return {key: value for key, value in known.items() if key not in self.doubted}

    def about_others(self, inputs: State) -> dict[str, str]:
        """What was learnt for other inputs than these: each key, with the input that differs."""
        return {
            key: name
            for key, subject in self.about.items()
            for name, text in subject.items()
            if inputs.get(name, text) != text
        }

    def used(self, cap: ConstraintSpec, catalog: Catalog) -> float:
        """What counts against a cap, this turn's calls included."""

        def counts(name: str) -> bool:
            action = catalog.by_name.get(name)
            return not (cap.where and action) or cap.where(action)

        return total(charge.get(cap.key, 0.0) for name, charge in self._charged() if counts(name))

    def spent(self) -> dict[str, float]:
        charges = [charge for _, charge in self._charged()]
        keys = dict.fromkeys(key for charge in charges for key in charge if key != COST)
        return {key: total(charge.get(key, 0.0) for charge in charges) for key in keys}

    def _charged(self) -> Iterator[tuple[str, State]]:
        yield from self.charges.items()
        yield from ((call["action"], call["charge"]) for call in self.admitted.values())

    def settle(self, outcomes: State, catalog: Catalog) -> None:
        """Close the latest turn. A call with no outcome was cut off, and may have happened."""
        for call_id, call in self.admitted.items():
            name, outcome = call["action"], outcomes.get(call_id)
            attempts = 1 if outcome is None else outcome["attempts"]
            sums = self.charges.setdefault(name, {})
            for key, amount in call["charge"].items() if attempts else ():
                sums[key] = total([sums.get(key, 0.0), *[amount] * attempts])
            if attempts and (action := catalog.by_name.get(name)):
                self._apply(action, outcome)
        self.admitted, self.refused, self.has_asked = {}, {}, False

    def _apply(self, action: ActionSpec, outcome: State | None) -> None:
        if outcome is None:
            self.doubted = sorted({*self.doubted, *action.fact_keys_set})
        elif updates := outcome.get("updates"):
            self.learnt.update(updates)
            self.about.update(dict.fromkeys(updates, outcome["about"]))
            self.doubted = [key for key in self.doubted if key not in updates]
        if outcome and outcome.get("missed"):
            self.strikes[action.name] = self.strikes.get(action.name, 0) + 1
        if action.single_use and (outcome is None or outcome.get("returned")):
            self.used_up.append(action.name)


def subject_of(action: ActionSpec, arguments: State, catalog: Catalog) -> dict[str, str]:
    """What a call is about: the required inputs that a planned run would hold fixed."""
    return {
        key: as_text(arguments[key])
        for key in action.inputs
        if key in arguments and key not in catalog.producers and key not in catalog.fact_keys
    }
