"""What a run takes back, in which order, and what it says is left standing."""

import time
from datetime import timedelta

import pytest

from langgoap import (
    FIRE_ONCE,
    ActionQos,
    ActionSpec,
    Budget,
    ConstraintSpec,
    GoalSpec,
    GoapError,
    GoapGraph,
    Journal,
    MaxActionsPolicy,
    MaxCostPolicy,
    MaxWallClockPolicy,
    NotPerformed,
    RetryLater,
    Subgoal,
    goapify_tool,
)
from tests.effects.travel import THINGS, TRIP, Agency
from tests.runtime.kit import Thread, goal, question

ROME = {"city": "Rome"}
BOOKED = [f"book_{it}" for it in THINGS]
IDS = [f"{it}-Rome" for it in THINGS]


def travel(run, actions, wanted=TRIP, **options):
    return run(GoapGraph(actions, **options), wanted, ROME)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("options", [{}, {"qos": FIRE_ONCE}, {"outputs": ["booking_id"]}])
def test_j1_a_declined_card_cancels_each_booking_once(run, options, parallel):
    agency = Agency()
    result = travel(run, agency.actions(**options), parallel=parallel)
    assert result["status"] == "no_plan" and "declined" in result["reason"]
    assert sorted(agency.cancelled) == sorted(IDS)
    assert (sorted(result["undone"]), result["left_standing"]) == (sorted(BOOKED), [])
    assert result["world_state"] == ROME
    if not parallel:
        assert agency.cancelled == IDS[::-1]


def test_j2_a_failed_email_does_not_cancel_a_paid_trip(run):
    agency = Agency({"email": OSError("no mail")})
    result = travel(run, agency.actions())
    assert (agency.cancelled, result["undone"]) == ([], [])
    assert result["left_standing"] == [*BOOKED, "pay"]


def test_a_payment_that_may_have_happened_keeps_the_trip(run):
    agency = Agency({"pay": TimeoutError("no answer")})
    result = travel(run, agency.actions())
    assert (result["status"], agency.cancelled) == ("failed", [])
    assert result["left_standing"] == [*BOOKED, "pay"]


def test_j3_what_another_way_abandoned_is_removed(run, calls):
    def provider(name, cost, deploy):
        remove = calls.step(f"remove_{name}")
        return [
            calls.step(f"create_{name}", "account", f"db_{name}", cost, undo=remove),
            calls.step(f"deploy_{name}", f"db_{name}", does=[deploy]),
        ]

    account = calls.step("sign_up", "", "account", undo=calls.step("close"))
    actions = [account, *provider("a", 1, OSError("down")), *provider("b", 2, None)]
    result = run(GoapGraph(actions), goal())
    assert (result["status"], result["reason"]) == ("goal_achieved", None)
    assert calls == ["sign_up", "create_a", "deploy_a", "create_b", "deploy_b", "remove_a"]
    assert (result["undone"], result["left_standing"]) == (["create_a"], [])
    assert result["world_state"] == {"account": True, "db_b": True, "done": True}


def test_j4_a_policy_that_ends_the_run_does_not_stop_the_undoing(run):
    agency = Agency({})
    result = travel(run, agency.actions(), termination_policies=[MaxActionsPolicy(3)])
    assert (result["status"], agency.cancelled) == ("terminated", IDS[::-1])


def test_an_undo_keeps_its_backoff_after_the_time_limit(run, calls):
    times = []

    def cancel(state):
        times.append(time.monotonic())
        if len(times) == 1:
            raise RetryLater(after=timedelta(seconds=0.2))

    book = calls.step("book", "", "booked", undo=calls.step("cancel", does=cancel))
    slow = calls.step("pay", "booked", does=lambda _: time.sleep(5))
    result = run(GoapGraph([book, slow], termination_policies=[MaxWallClockPolicy(1)]), goal())
    assert (result["status"], result["undone"]) == ("terminated", ["book"])
    assert result["left_standing"] == ["pay"]
    assert times[1] - times[0] > 0.19


def test_j4_one_failed_undo_does_not_stop_the_others(run):
    agency = Agency({"pay": NotPerformed("declined"), "cancel_hotel": OSError("desk closed")})
    result = travel(run, agency.actions())
    assert agency.cancelled == ["car-Rome", "flight-Rome"]
    assert result["left_standing"] == ["book_hotel"]
    assert "Undoing 'book_hotel' failed: desk closed." in result["reason"]
    assert result["world_state"]["hotel"] is True


@pytest.mark.parametrize("said", [False, "Error: too late", {"ok": False}])
def test_an_undo_that_says_it_failed_has_failed(run, calls, said):
    book = calls.step("book", "", "booked", undo=lambda: said)
    result = run(GoapGraph([book, calls.step("pay", "booked", does=[OSError("no")])]), goal())
    assert (result["undone"], result["left_standing"]) == ([], ["book"])


def test_a_step_stays_if_one_that_relied_on_it_could_not_be_undone(run, calls):
    actions = [
        calls.step("network", "", "network", undo=calls.step("drop_network")),
        calls.step("db", "network", "db", undo=calls.step("drop_db", does=[OSError("busy")])),
        calls.step("deploy", "db", does=[OSError("no")]),
    ]
    result = run(GoapGraph(actions), goal())
    assert (calls[-1], result["left_standing"]) == ("drop_db", ["network", "db"])


def test_an_undo_never_gets_the_id_of_another_step(run):
    cancelled = []

    def cancel(booking_id: str):
        cancelled.append(booking_id)

    def booking(name, needs, returned):
        return ActionSpec(
            name,
            needs,
            {name: True},
            execute=lambda _: returned,
            outputs=["booking_id"],
            undo=cancel,
        )

    actions = [booking("flight", {}, {"booking_id": "f"}), booking("hotel", {"flight": True}, {})]
    actions.append(ActionSpec("pay", {"hotel": True}, {"done": True}, execute=lambda _: 1 / 0))
    result = run(GoapGraph(actions), goal())
    assert (cancelled, result["left_standing"]) == ([], ["flight", "hotel"])
    assert "'booking_id'" in result["reason"]


@pytest.mark.parametrize("parallel", [False, True])
def test_a_point_of_no_return_comes_last_and_alone(run, calls, parallel):
    def sold_out(state):
        time.sleep(0.05)
        raise OSError("sold out")

    actions = [
        calls.step("announce", "", "announced", qos=FIRE_ONCE),
        calls.step("hall", "", "hall", undo=calls.step("release")),
        calls.step("band", "", "band", does=sold_out),
    ]
    result = run(GoapGraph(actions, parallel=parallel), goal("announced hall band"))
    assert "announce" not in calls
    assert (result["undone"], result["left_standing"]) == (["hall"], [])


def test_a_point_of_no_return_waits_for_an_item_that_is_to_be_retried(run, calls):
    later = RetryLater(after=timedelta(milliseconds=30))
    options = {"inputs": {"city": str}, "undo": calls.step("release")}
    actions = [
        calls.step("announce", qos=FIRE_ONCE),
        calls.step("hall", "", "hall", does=[later, OSError("sold out")], **options),
    ]
    halls = Subgoal("halls", {"hall": True}, for_each={"city": ["Rome"]})
    run(GoapGraph(actions), goal(subgoals=[halls]))
    assert calls == ["hall", "hall"]


def stays(agency, full, **options):
    def check_in(city: str) -> None:
        if city in full:
            raise OSError("full")

    return [
        agency.booking("hotel", **options),
        goapify_tool(check_in, preconditions={"hotel": True}, effects={"in": True}),
    ]


def tour(**options):
    cities = {"city": ["Rome", "Oslo", "Lima"]}
    return GoalSpec(subgoals=[Subgoal("stays", {"in": True}, for_each=cities, **options)])


@pytest.mark.parametrize("parallel", [False, True])
def test_each_item_of_a_failed_list_is_undone_with_its_own_values(run, parallel):
    agency = Agency()
    result = run(GoapGraph(stays(agency, ["Lima"]), parallel=parallel), tour())
    assert sorted(agency.cancelled) == ["hotel-Lima", "hotel-Oslo", "hotel-Rome"]
    assert result["undone"] == ["book_hotel"] * 3
    # In parallel, Lima may fail before another guest has been checked in.
    done = [it.action_name for it in result["execution_history"] if it.success]
    assert result["left_standing"] == ["check_in"] * (done.count("check_in") if parallel else 2)


def test_a_subgoal_whose_steps_were_undone_is_unmet(run, calls):
    hotels = Subgoal("hotels", {"hotel": True}, for_each={"city": ["Rome", "Oslo"]})
    pay = calls.step("pay", inputs={"hotels": list}, does=[OSError("no")])
    result = run(GoapGraph([Agency().booking("hotel"), pay]), goal(subgoals=[hotels]))
    assert [it["status"] for it in result["subgoals"]["hotels"]] == ["unmet"] * 2
    assert result["world_state"] == {}


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("full", ["Rome", "Oslo", "Lima"])
def test_only_an_optional_item_that_was_given_up_is_undone(run, full, parallel):
    agency = Agency()
    result = run(GoapGraph(stays(agency, [full]), parallel=parallel), tour(optional=True))
    assert (result["status"], agency.cancelled) == ("goal_achieved", [f"hotel-{full}"])
    assert (result["undone"], result["left_standing"]) == (["book_hotel"], [])
    assert result["world_state"]["stays"].count(True) == 2


def test_equal_undos_of_two_steps_are_both_made(run, calls):
    release = calls.step("release", qos=FIRE_ONCE)
    seat = calls.step("seat", "", "seated", inputs={"guest": str}, undo=release)
    seats = Subgoal("seats", {"seated": True}, for_each={"guest": ["a", "b"]})
    pay = calls.step("pay", inputs={"seats": list}, does=[OSError("no")])
    result = run(GoapGraph([seat, pay]), goal(subgoals=[seats]))
    assert (calls.count("release"), result["undone"]) == (2, ["seat", "seat"])


PRICED = {"resources": {"cost_usd": 2}, "undo": {"resources": {"cost_usd": 1}}}


def limited(kind, usd, tmp_path):
    if kind == "budget":
        journal = Journal(f"sqlite:///{tmp_path}/journal.db")
        return {"journal": journal, "budgets": [Budget("cost_usd", max=usd)]}
    if kind == "policy":
        return {"termination_policies": [MaxCostPolicy(usd)]}
    return {"constraints": [ConstraintSpec("cost_usd", max=usd)]}


@pytest.mark.parametrize("kind", ["cap", "policy", "budget"])
@pytest.mark.parametrize("usd", [8, 9])
def test_a_limit_keeps_room_for_undoing(run, tmp_path, kind, usd):
    agency = Agency()
    result = travel(run, agency.actions(**PRICED), **limited(kind, usd, tmp_path))
    booked = len(agency.log) - len(agency.cancelled)
    assert booked == len(agency.cancelled) == (3 if usd == 9 else 2 if kind == "policy" else 0)
    assert result["spent"].get("cost_usd", 0) == 3 * booked


def test_the_retries_of_one_undo_leave_the_others_their_room(run, tmp_path):
    agency = Agency({"pay": NotPerformed("declined"), "cancel_car": OSError("busy")})
    undo = {**PRICED["undo"], "qos": ActionQos(5, backoff_initial_ms=1)}
    result = travel(run, agency.actions(**PRICED | {"undo": undo}), **limited("cap", 10, tmp_path))
    assert (result["spent"], result["left_standing"]) == ({"cost_usd": 10}, ["book_car"])


def test_a_gated_undo_asks_and_a_no_leaves_its_step(run):
    agency = Agency()
    thread = Thread(run, agency.actions(undo={"require_human_approval": True}))
    asked = question(thread.start(TRIP, **ROME))
    assert (asked["action"], asked["arguments"]["booking_id"]) == ("cancel_car", "car-Rome")
    with pytest.raises(GoapError, match="may have to be undone"):
        thread.start(TRIP, **ROME)
    assert question(thread.answer("yes"))["action"] == "cancel_hotel"
    assert question(thread.answer("no"))["action"] == "cancel_flight"
    result = thread.answer("yes")
    assert agency.cancelled == ["car-Rome", "flight-Rome"]
    assert (result["status"], result["left_standing"]) == ("no_plan", ["book_hotel"])


def test_a_denial_undoes_what_came_before_it(run, calls):
    book = calls.step("book", "", "booked", undo=calls.step("cancel"))
    thread = Thread(run, [book, calls.step("pay", "booked", require_human_approval=True)])
    thread.start()
    assert (thread.answer("no")["undone"], calls) == (["book"], ["book", "cancel"])


@pytest.mark.parametrize("happened", [True, False])
def test_a_lost_undo_of_a_fire_once_step_is_asked_about(calls, happened):
    refunds = []

    def refund():
        refunds.append(1)
        if len(refunds) == 1:
            raise KeyboardInterrupt

    pay = calls.step("pay", "", "paid", qos=FIRE_ONCE, undo=refund)
    ship = calls.step("ship", "paid", does=[OSError("no")])
    thread = Thread(lambda graph, *args: graph.invoke(*args), [pay, ship])
    with pytest.raises(KeyboardInterrupt):
        thread.start()
    assert question(thread.send(None))["action"] == "refund"
    assert thread.answer({"happened": happened})["undone"] == ["pay"]
    assert len(refunds) == 2 - happened


def test_a_step_that_only_an_earlier_plan_made_stays_if_the_goal_rests_on_it(run, calls):
    actions = [
        calls.step("hall", "", "hall", undo=calls.step("release")),
        calls.step("band", "hall", "music", does=[OSError("ill")]),
        calls.step("dj", "", "music", 5),
    ]
    result = run(GoapGraph(actions), goal("hall music"))
    assert (result["status"], result["undone"], result["left_standing"]) == (
        "goal_achieved",
        [],
        [],
    )
