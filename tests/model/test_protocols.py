"""`isinstance` is true for whatever a graph would take in that role."""

from types import SimpleNamespace

import pytest

import langgoap
from langgoap import LoggingTracer, NullTracer, PlanningTracer, Sensor, StuckHandler


@pytest.mark.parametrize(
    ("protocol", "methods"),
    [
        (PlanningTracer, ["on_replan"]),
        (PlanningTracer, ["aon_action_start"]),
        (Sensor, ["sense"]),
        (Sensor, ["asense"]),
        (StuckHandler, ["handle"]),
        (StuckHandler, ["ahandle"]),
        (langgoap.PlanningStrategy, ["plan"]),
        (langgoap.TransitionModel, ["expected", "sample"]),
    ],
)
def test_an_object_with_the_methods_is_an_instance(protocol, methods):
    kind = type("Mine", (), dict.fromkeys(methods, print))
    assert isinstance(kind(), protocol) and issubclass(kind, protocol)
    assert isinstance(SimpleNamespace(**dict.fromkeys(methods, print)), protocol)
    assert not isinstance(SimpleNamespace(on_lunch=print), protocol)


def test_the_built_in_ones_are_instances_and_ordinary_classes():
    assert isinstance(langgoap.MultiTracer([]), PlanningTracer)
    assert isinstance(langgoap.FunctionalSensor("s", dict), Sensor)
    assert isinstance(langgoap.FunctionalStuckHandler("h", print), StuckHandler)
    assert isinstance(NullTracer(), PlanningTracer) and not isinstance(NullTracer, PlanningTracer)
    assert not isinstance(NullTracer(), LoggingTracer) and not issubclass(NullTracer, LoggingTracer)
