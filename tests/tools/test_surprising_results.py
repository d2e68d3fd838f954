import json

from langgoap import FIRE_ONCE, GoapGraph, create_goap_tool, goapify_tool
from tests.runtime.kit import goal, outcomes


def test_a_generator_that_is_handed_on_is_read_as_part_of_the_call(run):
    def broken():
        yield 1
        raise OSError("down")

    async def never_read():
        yield 1

    def rows():
        yield from (1, 2)

    def handing_on(generator):
        return lambda: generator()

    actions = [
        goapify_tool(handing_on(tool), name=tool.__name__, cost=cost, result_key="rows")
        for cost, tool in enumerate((broken, never_read, rows))
    ]
    result = run(GoapGraph(actions), goal("", outputs=["rows"]))
    assert outcomes(result) == [("broken", False), ("never_read", False), ("rows", True)]
    assert result["world_state"] == {"rows": [1, 2]}


def test_a_typo_in_facts_does_not_open_the_gate(run, calls):
    def check():
        return 0.9

    actions = [
        goapify_tool(
            check, effects={"is_fraud": False}, facts=lambda odds: {"is_frad": odds > 0.5}
        ),
        calls.step("refund", {"is_fraud": False}),
    ]
    result = run(GoapGraph(actions), goal())
    assert calls == []
    assert "Did you mean 'is_fraud'" in result["reason"]


def test_the_tool_pays_nothing_towards_a_plan_that_lacks_an_input(run, calls):
    def pay():
        calls.append("pay")

    def ship(address: str):
        calls.append("ship")

    actions = [
        goapify_tool(pay, effects={"paid": True}, qos=FIRE_ONCE),
        goapify_tool(ship, preconditions={"paid": True}, effects={"done": True}),
    ]
    tool = create_goap_tool(GoapGraph(actions, goal=goal()).compile())
    answer = json.loads(run(tool, {"request": "Ship it"}))
    assert (answer["status"], answer["missing_inputs"], calls) == ("no_plan", ["address"], [])
