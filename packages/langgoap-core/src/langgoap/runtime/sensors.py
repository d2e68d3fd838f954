"""Sensors keep the world state in step with the world."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from langgoap.model import checks
from langgoap.model.protocols import AnyMethod
from langgoap.model.values import State


@runtime_checkable
class Sensor(Protocol, metaclass=AnyMethod):
    """Is read before each plan and each step. If it raises, the run ends `"failed"`."""

    def sense(self, world_state: dict[str, Any], /) -> State | None:
        """Updates to the world state. It may be a coroutine, also under the name `asense`."""


class FunctionalSensor:
    """A sensor made of a function, sync or async, from the world state to its updates.

    Args:
        name: What tracers and errors call it.
        fn: Takes the world state, and returns a dict of updates or `None`.
    """

    def __init__(self, name: str, fn: Callable[[dict[str, Any]], Any]) -> None:
        self.name = checks.text("A sensor's name", name)
        checks.function(f"Sensor {name!r}: fn", fn)
        self.sense = fn
