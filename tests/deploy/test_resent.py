"""A served run that is sent again after all its checkpoints were lost. Only the journal is left."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from langgoap import FIRE_ONCE, GoapError, Journal
from langgoap_tools.served import serve
from tests.runtime.kit import goal

RUN = {"configurable": {"thread_id": "t", "run_id": "r"}}


@pytest.fixture
def restart(tmp_path):
    def start(actions, wanted=None):
        journal = Journal(f"sqlite:///{tmp_path}/journal.db")
        graph = serve(actions, goal=wanted or goal(), graph_kwargs={"journal": journal})
        return graph.copy({"checkpointer": InMemorySaver()})

    return start


def test_j11_a_finished_call_is_not_made_again_and_still_counts(run, calls, restart):
    actions = [
        calls.step("pay", "", "paid", does=[{"receipt": "r1"}], usd=5, qos=FIRE_ONCE),
        calls.step("ship", "paid"),
    ]
    first, second = (run(restart(actions), {}, RUN)["answer"] for _ in "ab")
    assert (first, calls) == (second, ["pay", "ship", "ship"])
    assert second["spent"] == {"cost_usd": 5}
    run(restart(actions), {}, {"configurable": {"thread_id": "t", "run_id": "another"}})
    assert calls.count("pay") == 2


def test_a_call_that_was_undone_is_undone_again_if_it_is_made_again(run, calls, restart):
    actions = [
        calls.step("pay", "", "paid", qos=FIRE_ONCE, undo=calls.step("refund", qos=FIRE_ONCE)),
        calls.step("ship", "paid", does=[OSError("no")]),
    ]
    for _ in "ab":
        assert run(restart(actions), {}, RUN)["answer"]["undone"] == ["pay"]
    assert calls == ["pay", "ship", "refund"] * 2


def test_j11_a_run_goes_on_once_its_journal_is_back(run, calls, restart, tmp_path):
    book = calls.step("book", "", "booked", undo=calls.step("cancel"))
    graph = restart([book, calls.step("pay", "booked", qos=FIRE_ONCE)])
    (tmp_path / "journal.db").write_text("This is no database. " * 100)
    with pytest.raises(GoapError, match="journal"):
        run(graph, {}, RUN)
    (tmp_path / "journal.db").write_text("")
    assert run(graph, None, RUN)["answer"]["status"] == "goal_achieved"
    assert [it for it in calls if it != "book"] == ["pay"]
