from datetime import timedelta
from xml.etree import ElementTree

import pytest

from langgoap import (
    ActionSpec,
    DefinitionError,
    Plan,
    Step,
    render_ascii,
    render_ascii_gantt,
    render_mermaid_gantt,
    visualize,
)
from langgoap.render import FORMATS
from langgoap.render.labels import clock
from tests.render.plans import ODD_NAMES, branching, chain, listed


def test_ascii_brackets_parallel_steps():
    assert render_ascii(branching(timed=False)).splitlines() == [
        "5 steps, cost 5, optimal",
        "  1. fetch      cost 1",
        "/ 2. summarize  cost 1  after 1",
        "\\ 3. translate  cost 1  after 1",
        "  4. proofread  cost 1  after 3",
        "  5. publish    cost 1  after 2, 4",
    ]


def test_gantt_draws_the_schedule_to_scale():
    assert render_ascii_gantt(branching()).splitlines() == [
        "5 steps, cost 5, takes 8s, optimal",
        "1. fetch      |##########                              |  0s - 2s",
        "2. summarize  |          #########################     |  2s - 7s  after 1",
        "3. translate  |          ###############               |  2s - 5s  after 1",
        "4. proofread  |                         #####          |  5s - 6s  after 3",
        "5. publish    |                                   #####|  7s - 8s  after 2, 4",
    ]
    assert "4. proofread :s4, 5000, 1000ms" in render_mermaid_gantt(branching())


def test_gantt_without_durations_claims_no_times():
    assert "stage 2" in render_ascii_gantt(branching(timed=False))
    assert "axis in stages" in render_mermaid_gantt(branching(timed=False))


def test_auto_is_a_gantt_chart_when_there_is_a_schedule():
    assert visualize(branching()) == render_ascii_gantt(branching())
    assert visualize(branching(timed=False)) == render_ascii(branching(timed=False))


@pytest.mark.parametrize("format", ["ascii", "gantt"])
def test_e7_the_terminal_shows_names_as_they_are(format):
    lines = visualize(chain(ODD_NAMES), format).splitlines()[1:]
    for name, line in zip(ODD_NAMES, lines, strict=True):
        assert (name if name.isprintable() else ascii(name)[1:-1]) in line


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_gets_through(format):
    name = "".join(map(chr, [*range(0xA0), 0x2028, 0x202E, 0x2066, 0xD800]))
    assert all(line.isprintable() for line in visualize(chain([name]), format).split("\n"))


@pytest.mark.parametrize("format", FORMATS)
def test_empty_and_very_long_plans(format):
    assert "Nothing to do" in visualize(Plan([]), format)
    text = visualize(chain(["x" * 10_000, *(f"step{i}" for i in range(9_999))]), format)
    assert "step9998" in text
    assert len(text) < 2_000_000


@pytest.mark.parametrize("format", FORMATS)
def test_a_step_shows_its_subgoal_and_a_long_list_shares_its_boxes(format):
    short = listed(["a", "b"])
    assert all(it.label in visualize(short, format) for it in short.steps)
    text = visualize(listed(range(300)), format)
    assert "digest (pages[0..299])" in text and len(text.splitlines()) < 12


def test_items_that_are_given_up_or_still_to_come_are_shown():
    assert render_ascii(listed(range(20), cap=15)).splitlines() == [
        "31 steps, cost 31, usd 15, optimal, leaves pages[15..19] unmet",
        "  1. fetch (pages[0..14])   15 steps, each cost 1",
        "  2. digest (pages[0..14])  15 steps, each cost 1  after 1",
        "  3. write                  cost 1                 after 2",
    ]
    assert render_ascii(listed("hits")).splitlines()[2:] == [
        "  2. steps to come (pages)  planned during the run  after 1",
        "  3. write                  cost 1                  after 2",
    ]


def test_items_that_take_turns_are_drawn_with_no_circle():
    pair = [ActionSpec("drain"), ActionSpec("restore")]
    steps = [Step(f"{it.name}{n}", it, subgoal="all", item=n) for n in range(12) for it in pair]
    assert render_ascii(Plan(pair * 12, steps=steps)).splitlines()[1:] == [
        "  1. drain (all[0..11])    12 steps, each cost 1",
        "  2. restore (all[0..11])  12 steps, each cost 1  after 1",
    ]


def test_mistakes_are_named():
    with pytest.raises(DefinitionError, match="Did you mean 'mermaid'"):
        visualize(branching(), "mermiad")
    for render in [visualize, *FORMATS.values()]:
        with pytest.raises(DefinitionError, match="must be a Plan, not a NoneType"):
            render(None)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (1e-6, "0.000001s"), (10, "10s"), (36_600, "10h10m")]
)
def test_times_read_naturally(seconds, text):
    assert clock(timedelta(seconds=seconds)) == text


def test_a_notebook_gets_a_picture_that_holds_only_shapes_and_text():
    from IPython.core.formatters import DisplayFormatter

    bundle, _ = DisplayFormatter().format(chain(ODD_NAMES))
    elements = list(ElementTree.fromstring(bundle["image/svg+xml"]).iter())
    assert {it.tag.split("}")[1] for it in elements} == {"svg", "g", "rect", "path", "text"}
    assert {name for name in ODD_NAMES if name.isprintable()} <= {it.text for it in elements}
    assert "1. end" in bundle["text/plain"]


def test_a_plan_too_long_to_draw_shows_as_text():
    assert list(chain([f"s{i}" for i in range(201)])._repr_mimebundle_()) == ["text/plain"]
