import random

from langgoap import ActionSpec, GoalSpec, plan


def test_both_engines_prove_the_same_cost_on_600_tools_that_feed_each_other():
    rng, keys = random.Random(1), 150

    def tool(i):
        made = 1 + i % (keys - 1)
        cost = rng.randint(1, 20) / 4
        needs = [f"k{rng.randrange(max(0, made - 40), made)}" for _ in range(rng.randint(1, 3))]
        outputs = [f"k{made}"] + [f"k{rng.randrange(1, keys)}"] * (rng.random() < 0.1)
        return ActionSpec(f"t{i}", cost=cost, inputs=dict.fromkeys(needs, str), outputs=outputs)

    task = {"k0": ""}, GoalSpec(outputs=["k149", "k148"]), [tool(i) for i in range(600)]
    plans = [plan(*task, engine=engine) for engine in (None, "search")]
    assert [(it.total_cost, it.optimal) for it in plans] == [(14, True)] * 2
