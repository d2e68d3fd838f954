"""The demo, the screencast and the case studies, with no key."""

from tests.examples.kit import steps, table


def test_demo(script):
    run = script("demo")
    assert steps(run.result)[1:3] == ["write_article_fast!", "write_article_premium"]
    assert "goal_achieved: https://example.com/" in run.printed


def test_screencast_says_that_its_figures_are_a_scripts(script):
    printed = script("screencast.research_agent").printed
    assert "not a model's figures" in printed and "Model calls" not in printed
    calls, tokens, costs, searches, _ = zip(*table(printed).values(), strict=True)
    assert calls == ("6", "2", "2", "2")
    assert tokens[1] == tokens[2]
    assert set(costs) == {"-"}
    assert searches == ("3", "3", "3", "1")
    assert "failed: 401 Unauthorized\n  search_archive\n  write_report\n  | " in printed


def test_incident_response(script):
    run = script("screencast.incident_response")
    gentle = ["save_logs", "restart", "roll_back!"]
    assert steps(run.denied) == [*gentle, "fail_over_database!"]
    assert run.denied["status"] == "no_plan"
    assert steps(run.approved) == [*gentle, "fail_over_database", "post_all_clear"]


def test_supply_chain(script):
    run = script("screencast.supply_chain")
    assert "would do is 4000" in run.printed
    assert sorted(steps(run.first)) == ["local motors", "regional frames", "regional motors!"]
    assert sorted(steps(run.second)) == ["local motors", "regional frames"]


def test_travel(script):
    run = script("screencast.travel")
    assert [it.total_cost for it in run.options.values()] == [580, 760, 1000]
    assert run.result["status"] == "goal_achieved"
    assert run.charges == ["fly_direct", "hotel_by_the_airport", "food_tour", "fly_with_a_stop"]
    assert run.no_bed["undone"] == run.cancelled == ["fly_with_a_stop"]
