import time
from datetime import UTC, datetime, timedelta

from langgoap import Journal

BRIEF = timedelta(seconds=0.02)


def lapsed(url, key="refund", owner="a"):
    Journal(url, lease=BRIEF).claim(key, owner)
    time.sleep(2 * BRIEF.total_seconds())


def test_one_owner_makes_the_call_and_later_runs_get_its_result(journal):
    first, again, other = (journal.claim("refund", owner) for owner in "aab")
    assert (first.status, first.repeated) == ("yours", False)
    assert (again.status, again.repeated) == ("yours", True)
    assert (other.status, other.owner, other.since) == ("running", "a", first.since)
    assert abs(datetime.now(UTC) - first.since) < timedelta(minutes=5)
    journal.record("refund", "a", '{"id": "é"}')
    journal.record("refund", "b", "null")
    for owner in "ab":
        found = journal.claim("refund", owner)
        assert (found.status, found.owner, found.result) == ("done", "a", '{"id": "é"}')
    assert journal.claim("another refund", "b").status == "yours"


def test_only_its_owner_frees_a_call_and_only_an_undo_frees_a_result(journal):
    journal.claim("refund", "a")
    journal.free("refund", "b")
    journal.mark_unknown("refund", "b")
    assert journal.claim("refund", "b").status == "running"
    journal.free("refund", "a")
    assert journal.claim("refund", "b").status == "yours"
    journal.record("refund", "b", "1")
    journal.free("refund", "b")
    journal.mark_unknown("refund", "b")
    journal.free("refund", "a", undone=True)
    assert journal.claim("refund", "c").status == "done"
    journal.free("refund", "b", undone=True)
    assert journal.claim("refund", "c").status == "yours"


def test_of_two_runs_that_hear_it_did_not_happen_one_calls(journal):
    journal.claim("refund", "a")
    journal.mark_unknown("refund", "a")
    seen = [journal.claim("refund", owner) for owner in "abc"]
    assert {it.status for it in seen} == {"unknown"}
    taken = journal.claim("refund", "b", replacing=seen[1].ticket)
    assert (taken.status, taken.repeated) == ("yours", False)
    assert journal.claim("refund", "c", replacing=seen[2].ticket).status == "running"
    journal.mark_unknown("refund", "b")
    # That answer was about the first call, not this one.
    assert journal.claim("refund", "c", replacing=seen[2].ticket).status == "unknown"


def test_an_owner_that_comes_back_is_not_replaced(url, journal):
    lapsed(url)
    seen = journal.claim("refund", "b")
    assert seen.status == "unknown"
    assert journal.claim("refund", "a").repeated
    assert journal.claim("refund", "b", replacing=seen.ticket).status == "running"


def test_a_late_result_settles_an_unknown_outcome(url, journal):
    lapsed(url)
    seen = journal.claim("refund", "b")
    journal.record("refund", "a", "1")
    assert journal.claim("refund", "b", replacing=seen.ticket).status == "done"
