import random

import pytest

from langgoap import ActionSpec, Catalog, GoalSpec, MultiGoal, plan
from langgoap.scheduling import dependencies
from tests.scheduling.judge import conflicts, orders, step


def waits(*steps, **options):
    return dependencies(steps, Catalog({it.name: it for it in steps}.values()), **options)


def test_independent_steps_and_readers_of_one_key_do_not_wait():
    steps = [step("a", "", "x"), step("b", "x", "y"), step("c", "x", "z"), step("d", "y z", "w")]
    assert waits(*steps) == [(), (0,), (0,), (1, 2)]


@pytest.mark.parametrize("reads", ["inputs", "optional_inputs"])
def test_data_orders_steps_both_ways(reads):
    reader = ActionSpec("read", effects={"done": True}, **{reads: {"draft": str}})
    writer = ActionSpec("write", outputs=["draft"])
    assert waits(writer, reader) == waits(reader, writer) == [(), (0,)]


def test_e5_two_steps_that_write_one_key_are_ordered():
    actions = [step("a", "", "x", 1, outputs=["note"]), step("b", "", "y", 1, outputs=["note"])]
    found = plan({}, GoalSpec({"x": True, "y": True}), actions)
    assert found.dependencies == ((), (0,))
    assert found.schedule[0].end <= found.schedule[1].start
    assert plan({}, GoalSpec({"x": True, "y": True}), actions[::-1]) == found


def test_an_action_never_overlaps_itself():
    ping = ActionSpec("ping")
    assert waits(ping, ping, ping) == [(), (0,), (1,)]


def test_a_function_of_the_state_runs_alone():
    priced = ActionSpec("priced", effects={"p": True}, cost=lambda state: 1)
    flags = [step(it, "", it) for it in "abcd"]
    assert waits(*flags[:2], priced, *flags[2:]) == [(), (), (0, 1), (2,), (2,)]


def test_goals_in_a_series_do_not_overlap():
    goal = MultiGoal([GoalSpec({"a": True, "b": True}), GoalSpec({"c": True})])
    assert plan({}, goal, [step(it, "", it) for it in "abc"]).dependencies == ((), (), (0, 1))


def test_a_long_plan_on_one_key_has_few_dependencies():
    steps = [step(f"s{i}", "x", "" if i % 100 else "x") for i in range(10_000)]
    assert sum(map(len, waits(*steps))) < 20_000


def random_action(rng, name):
    def keys():
        return rng.sample("abcdef", rng.choice([0, 0, 1, 1, 2]))

    effects, effect_keys = dict.fromkeys(keys(), True), None
    if rng.random() < 0.1:
        effects, effect_keys = dict, keys()
    return ActionSpec(
        name,
        dict.fromkeys(keys(), True),
        effects,
        effect_keys=effect_keys,
        optional_inputs=dict.fromkeys(keys()[:1], str),
        outputs=keys()[:1],
    )


def run(steps, order):
    """Each step writes all that it could have read, so any race shows."""
    state, seen = {}, {}
    for i in order:
        action = steps[i]
        read = "abcdef" if action.effect_keys else [*action.preconditions, *action.optional_inputs]
        seen[i] = (i, *map(state.get, read))
        state.update(dict.fromkeys([*action.fact_keys_set, *action.outputs], seen[i]))
    return state, seen


def test_exactly_the_orders_without_a_conflict_are_allowed_and_all_end_alike():
    for seed in range(400):
        rng = random.Random(seed)
        steps = rng.choices([random_action(rng, f"s{i}") for i in range(9)], k=5)
        allowed = list(orders(waits(*steps)))
        assert allowed == list(orders(conflicts(steps))), seed
        assert all(run(steps, order) == run(steps, range(5)) for order in allowed), seed
