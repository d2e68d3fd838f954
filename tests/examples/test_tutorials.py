"""Each tutorial does what its text says. The model and the web search are scripted."""

from datetime import timedelta

from tests.examples.kit import steps


def test_directory_handler(notebook):
    nb = notebook("directory_handler")
    assert sorted(nb.first) == ["make_folder", "make_logs", "write_config"]
    assert (nb.second, nb.third) == ([], ["make_logs"])


def test_scheduled_delivery_confirmer(notebook):
    nb = notebook("scheduled_delivery_confirmer")
    assert "send_text" in nb.in_time.action_names
    assert nb.in_time.metadata.csp.makespan == timedelta(minutes=40)
    assert "There is no plan" in nb.printed
    assert steps(nb.result)[-2:] == ["phone", "dispatch"]


def test_cost_bounded_research_agent(notebook):
    nb = notebook("cost_bounded_research_agent")
    assert nb.quality == {0.03: 1, 0.05: 2, 0.06: 3, 0.08: 4}
    assert steps(nb.result) == ["plan_queries", "search_web!", "search_archive", "write_and_edit"]
    assert nb.result["spent"]["cost_usd"] == 0.08
    assert (nb.stopped["status"], nb.stopped["spent"]["cost_usd"]) == ("terminated", 0.04)

    nb.search.web.reset(revoke_after=1)
    graph = nb.GoapGraph(nb.actions, cost_per_1k_tokens=nb.models.PRICES)
    assert steps(graph.invoke(nb.best_within(0.07)))[-2:] == ["search_archive", "write_report"]


def test_pareto_tradeoff(notebook):
    nb = notebook("pareto_tradeoff")
    prices = [it.metadata.csp.objective_values["usd"] for it in nb.front]
    assert prices == [410, 460, 890, 1570, 2690]
    assert nb.chosen.action_names == ["rail Shenzhen-Duisburg", "truck Duisburg-Munich"]


def test_deep_research_agent(notebook):
    nb = notebook("deep_research_agent")
    names = [step["action"] for step in nb.answer["steps"]]
    assert names[-5:] == ["write_report", "review", "revise_report", "review", "publish"]
    assert nb.wiki == [nb.request["args"]["report"]] and "[5]" in nb.wiki[0]
    assert nb.answer["spent"] == {"cost_usd": 0.09}
    assert sorted(it["item"] for it in nb.answer["steps"] if "item" in it) == [0, 1, 2, 3, 4]


def test_flexible_job_shop(notebook):
    nb = notebook("flexible_job_shop")
    assert nb.best.optimal
    spans = [it.metadata.csp.makespan for it in (nb.best, nb.faster)]
    assert spans == [timedelta(minutes=40), timedelta(minutes=35)]
    assert nb.result["status"] == "goal_achieved"
    done = [it for it in steps(nb.result) if not it.endswith("!")]
    assert len(done) == 6 and not any("mill" in it for it in done)


def test_supply_chain_disruption_mediator(notebook):
    nb = notebook("supply_chain_disruption_mediator")
    assert steps(nb.paused) == ["place_order"]
    assert steps(nb.result) == ["place_order", "ship_by_air", "deliver"]
    assert (nb.result["spent"], nb.orders) == ({"usd": 8700}, ["PO-1"])


def test_code_review_agent_mcp_deployment(notebook):
    nb = notebook("code_review_agent_mcp_deployment")
    full, security, broken = nb.answers.values()
    assert nb.tool.name == "code_review"
    assert "eval" in full["results"]["review"] and "mutable" in full["results"]["review"]
    assert [it["action"] for it in security["steps"]] == ["check_syntax", "check_security"]
    assert broken["status"] == "no_plan"
