"""Values don't change: between steps, through any saver, or by a tool's hand."""

import json
import random
import sys
import threading
from dataclasses import dataclass, make_dataclass
from uuid import uuid4

import numpy as np
import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command
from pydantic import BaseModel, create_model

from langgoap import ActionSpec, GoapError, GoapGraph
from langgoap.model.bounds import check_value
from langgoap.model.display import as_json, as_text, plain
from langgoap.model.limits import MAX_DEPTH
from langgoap.runtime.storage.codec import TAG, Unstorable, pack, unpack
from tests.runtime.kit import goal
from tests.storage.values import (
    LEAVES,
    Box,
    Doubled,
    Locked,
    Payment,
    random_value,
    spelt_out,
)

SERDE = JsonPlusSerializer()


def stored(value, serde=SERDE):
    return unpack(serde.loads_typed(serde.dumps_typed(pack(value, serde))))


def nested(depth, wrap=lambda it: [it], core=2**63):
    for _ in range(depth):
        core = wrap(core)
    return core


def handing_on(value, seen, **options):
    """One step gives the value. The next two take it, with a pause between them."""

    def take(state):
        seen.append(state["value"])

    gated = {"require_human_approval": True}
    actions = [
        ActionSpec("give", {}, {"a": True}, execute=lambda _: {"value": value}, outputs=["value"]),
        ActionSpec("take", {"a": True}, {"b": True}, execute=take, **options),
        ActionSpec("take_later", {"b": True}, {"done": True}, execute=take, **gated),
    ]
    return GoapGraph(actions, goal=goal())


def check_handed_on(any_saver, value, **options):
    (saver, call), seen = any_saver, []
    graph = handing_on(value, seen, **options).compile(saver)
    config = {"configurable": {"thread_id": uuid4().hex}}
    call(graph, "invoke", {"world_state": {"given": value}}, config)
    world = call(graph, "invoke", Command(resume="yes"), config)["world_state"]
    return [*seen, world["value"], world["given"]]


def test_random_values_come_back_from_every_saver(any_saver):
    values = [*LEAVES, *(random_value(random.Random(seed)) for seed in range(60))]
    for back in check_handed_on(any_saver, values):
        for mine, theirs in zip(values, back, strict=True):
            assert spelt_out(theirs) == spelt_out(mine)


def test_random_values_come_back_one_by_one():
    for value in [*LEAVES, *(random_value(random.Random(seed), 3) for seed in range(500))]:
        assert spelt_out(stored(value)) == spelt_out(value)


@pytest.mark.parametrize("declared", [{}, {"value": Payment}], ids=["undeclared", "declared"])
def test_g12_validators_and_serializers_change_nothing(any_saver, declared):
    for back in check_handed_on(any_saver, Payment(cents=12, Note="kept"), inputs=declared):
        assert (type(back), back.cents, back.card, back.note) == (Payment, 1200, "4242", "kept")


def test_undeclared_classes_are_found_once_they_are_loaded(monkeypatch):
    value = [Payment(cents=1), Doubled(1), Box[int](item=1)]
    data = json.loads(json.dumps(pack(value)))
    monkeypatch.setattr("langgoap.runtime.storage.classes._KNOWN", {})  # as in a new process
    assert spelt_out(unpack(data)) == spelt_out(value)


def test_within_one_invocation_the_next_step_gets_no_unpacked_copy():
    array, seen = np.arange(3), []
    graph = handing_on((array,), seen).compile(InMemorySaver())
    graph.invoke({}, {"configurable": {"thread_id": "1"}})
    assert seen[0][0] is array


@pytest.mark.parametrize("kind", ["object", "declared", "subclass", "text"])
def test_no_class_is_imported_because_a_checkpoint_names_it(kind, caplog):
    name = f"this.{kind}"
    fields = {"class": name, "names": ["a"], "values": [1]}
    of = fields if kind == "object" else [name, "text", [], ""]
    assert unpack({TAG: kind, "of": of}) == ({"a": 1} if kind == "object" else "text")
    assert "this" not in sys.modules
    assert name in caplog.text


def test_a_private_attribute_that_cannot_be_stored_is_made_again():
    back = stored(Locked(cents=5))
    assert (back.cents, back._lock.locked()) == (5, False)


@pytest.mark.parametrize("is_model", [True, False])
def test_classes_that_share_a_name_stay_apart(is_model):
    def make(field):
        if is_model:
            return create_model("Output", **{field: (int, ...)})(**{field: 1})
        return make_dataclass("Output", [field])(1)

    values = [make("a"), make("b")]
    assert stored(values) == values


def test_a_field_that_was_added_since_has_its_default():
    name = f"Order{uuid4().hex}"
    data = json.loads(
        json.dumps(pack(create_model(name, id=(int, ...))(id=1))).replace(name, "New")
    )
    newer = create_model("New", id=(int, ...), rush=(bool, False))
    assert unpack(data) == newer(id=1)


class Frame:
    """Like a DataFrame, it is nothing that a serializer knows."""


def test_g13_what_cannot_be_stored_is_named(any_saver):
    serde = any_saver[0].serde
    cycle = []
    cycle.append(cycle)
    for value, named in [
        ({"rows": [Frame()]}, "Frame"),
        (Box(item=threading.Lock()), "lock"),
        (OSError("comes back as text"), "OSError"),
        (cycle, "holds itself"),
        (nested(10_000), str(MAX_DEPTH)),
    ]:
        with pytest.raises(Unstorable, match=named):
            pack(value, serde)


def test_what_the_users_serializer_takes_is_stored():
    [back, payment] = stored([Frame(), Payment(cents=1)], JsonPlusSerializer(pickle_fallback=True))
    assert (type(back), payment.cents) == (Frame, 100)


WRAPS = [lambda it: [it], lambda it: {"reply": it}, lambda it: {1: it}, lambda it: Box(item=it)]


@pytest.mark.parametrize("core", [2**63, "plain"])
def test_g14_the_deepest_values_are_stored(any_saver, core):
    values = [nested(MAX_DEPTH - 5, wrap, core) for wrap in WRAPS]
    assert check_handed_on(any_saver, values)[-1] == values


def test_shared_parts_are_stored_and_shown_in_linear_space():
    value = nested(100, lambda it: [it, it])
    check_value("It", value)
    assert len(SERDE.dumps_typed(pack(value))[1]) < 1_000_000
    assert len(as_json(value)) < 50_000_000
    back = stored(value)
    for turn in range(100):
        back = back[turn % 2]
    assert back == 2**63
    assert plain([{"a": 1}] * 1000) == [{"a": 1}] * 1000


@pytest.mark.parametrize("wrap", WRAPS)
def test_g31_limits_are_named(wrap):
    check_value("It", nested(MAX_DEPTH, wrap))
    with pytest.raises(GoapError, match=f"It is nested more than {MAX_DEPTH}"):
        check_value("It", nested(10_000, wrap))
    with pytest.raises(GoapError, match="4,300 digits"):
        check_value("It", wrap(-(10**5000)))
    with pytest.raises(GoapError, match="lone surrogate"):
        check_value("It", {"\ud800": wrap(1)})


def test_g31_anything_can_be_shown():
    cycle, numbers = {}, iter([1])
    cycle["self"] = cycle
    hard = [10**5000, {10**5000: 1}, Box(item=10**5000), {"\ud800": "\udc80"}, Box(item="\udc80")]
    hard += [cycle, [numbers], *(nested(10_000, wrap) for wrap in WRAPS)]
    for value in [*hard, *LEAVES, *(random_value(random.Random(seed)) for seed in range(100))]:
        json.dumps(plain(value), allow_nan=False, ensure_ascii=False).encode()
        as_text(value).encode()
    assert (plain(cycle), list(numbers)) == ({"self": "<dict>"}, [1])
    assert plain([np.int64(3), np.arange(2), "a\udc80"]) == [3, [0, 1], "a\ufffd"]


class Cart(BaseModel):
    items: list
    client: object = None


@dataclass(slots=True)
class Order:
    cart: Cart
    total: int = 0


@pytest.mark.parametrize("saver", [None, InMemorySaver()], ids=["no saver", "saver"])
def test_g16_a_tool_changes_only_its_own_copy(run, calls, saver):
    def spoil(state):
        state["order"].total = 99
        state["order"].cart.items.append("extra")
        raise OSError("down")

    order, seen = Order(Cart(items=["book"])), []
    actions = [
        calls.step("first", does=spoil),
        calls.step("second", cost=2, does=lambda state: seen.append(state["order"])),
    ]
    config = {"configurable": {"thread_id": uuid4().hex}}
    run(GoapGraph(actions, goal=goal()).compile(saver), {"world_state": {"order": order}}, config)
    assert seen == [order] == [Order(Cart(items=["book"]))]


def test_g16_clients_and_arrays_are_not_copied(calls):
    shared, seen = [threading.Lock(), np.arange(3), FakeListChatModel(responses=["a"])], []
    action = calls.step("a", does=lambda state: seen.extend(state["order"].cart.items))
    GoapGraph([action]).invoke(goal(), {"order": Order(Cart(items=shared))})
    assert [*map(id, seen)] == [*map(id, shared)]
