"""Returned errors and unreadable results, as pure decisions."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from langgoap import ActionSpec
from langgoap.rules.results import misreading, returned_error

CHECK = ActionSpec("check", effects={"is_fraud": False})


class Reply(BaseModel):
    error: str | None = None
    data: object = None


@dataclass
class Status:
    ok: bool


class Client:
    is_fraud = True


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (KeyError(), "KeyError"),
        (OSError("down"), "down"),
        ("Error: user not found", "Error: user not found"),
        ("\nERROR: no", "ERROR: no"),
        ({"error": "quota"}, "quota"),
        ({"error": {"code": 429}}, '{"code": 429}'),
        ({"error": True, "message": "no"}, '{"error": true, "message": "no"}'),
        ('{"error": "quota"}', "quota"),
        ('\ufeff {"success": false}', '{"success": false}'),
        ({"ok": np.False_}, "ok"),
        (Reply(error="quota"), "quota"),
        (Status(ok=False), '{"ok": false}'),
    ],
)
def test_g1_a_returned_error_gives_its_text(result, text):
    assert text in returned_error(result, CHECK)


@pytest.mark.parametrize(
    "result",
    [
        *(None, False, "Errors: 0", "No error: fine", "{broken", [{"error": "a row"}], Reply()),
        *({"error": None}, {"error": ""}, {"ok": True}, {"success": None}, {"ok": np.ones(2)}),
    ],
)
def test_other_results_are_no_errors(result):
    assert returned_error(result, CHECK) is None


def test_an_actions_own_keys_are_no_errors():
    fit = ActionSpec("fit", effects={"ok": True}, outputs=["error"])
    assert returned_error({"ok": False, "error": 0.03}, fit) is None
    assert returned_error({"ok": False, "success": False}, fit)


@pytest.mark.parametrize(
    "result",
    [
        *({name: True} for name in ("isFraud", "IS-FRAUD", "Is Fraud", "fraud", "is_frad")),
        {"isFraud": "yes"},
        {"data": {"is_fraud": True}},
        {"body": '{"isFraud": true}'},
        [{"is_fraud": False}, {"is_fraud": True}],
        '[{"is_fraud": true}]',
        Reply(data=SimpleNamespace(is_fraud=True)),
        Client(),
        "{'is_fraud': True}",
        '```json\n{"is_fraud": true}\n```',
    ],
)
def test_g2_a_fact_that_is_held_elsewhere_is_unreadable(result):
    why = misreading(result, CHECK)
    assert "'is_fraud'" in why
    assert "facts=" in why


@pytest.mark.parametrize(
    ("effects", "result"),
    [
        ({"is_fraud": False}, {"isFraud": False}),
        ({"is_fraud": False}, {"is_fraud": False, "last": {"is_fraud": True}}),
        ({"is_fraud": False}, {"fraud_checked": True, 7: np.ones(2)}),
        ({"refunded": True}, {"refund_id": "r1", "refund": 12.0}),
        ({"has_report": True}, {"report": "text"}),
        ({"shipped": True}, {"skipped": False}),
        ({"verified": True}, {"unverified": False}),
        ({"stage_1_finished": True}, {"stage_2_finished": False}),
        ({"title": True, "count": 1}, "some text"),
    ],
)
def test_other_keys_and_equal_values_are_readable(effects, result):
    assert misreading(result, ActionSpec("act", effects=effects)) is None


def test_callable_effects_and_known_keys():
    mine = ActionSpec("mine", effects=lambda state: {"gold": 1}, effect_keys=["gold"])
    assert misreading({"bag": {"gold": 0}}, mine) is None
    assert misreading({"bag": {"gold": 0}}, mine, declared={"gold": 1})
    assert misreading({"bag": {"gold": 0}}, mine, declared={"gold": 1}, known={"bag"}) is None


def test_a_fact_is_found_in_the_last_of_many_rows_and_in_escaped_text():
    action = ActionSpec("check", effects={"is_fraud": False})
    rows = [{"id": it, "name": "a", "tags": ("b", [it])} for it in range(1000)]
    assert misreading(rows, action) is None
    for last in ({"more": ({"isFraud": True},)}, '["\\u007b\\"is_fraud\\": true}"]'):
        assert "nested" in misreading([*rows, last], action)


def test_a_circular_or_very_deep_result_is_walked():
    ring, deep = {}, {"is_fraud": True}
    ring["self"] = ring
    for _ in range(20_000):
        deep = [deep]
    assert misreading(ring, CHECK) is None
    assert misreading(deep, CHECK)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["dict", "list", "model", "text"]), min_size=1), st.booleans())
def test_a_warning_is_found_under_any_wrapping(layers, is_fraud):
    result = {"data": {"is_fraud": is_fraud}}
    for layer in layers[:6]:
        result = {
            "dict": lambda it: {"inner": it, "n": 1},
            "list": lambda it: [0, it],
            "model": lambda it: Reply(data=it),
            "text": lambda it: json.dumps([it], default=vars),
        }[layer](result)
    assert bool(misreading(result, CHECK)) is is_fraud
