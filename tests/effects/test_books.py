"""The service's books agree with what runs say. LANGGOAP_SEEDS and LANGGOAP_KILLS scale these."""

import os
import random
from collections import Counter

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from tests.effects.books import KILL_POINTS, Case, work
from tests.safety.savers import address
from tests.safety.test_crashes import was_killed

SEEDS = int(os.environ.get("LANGGOAP_SEEDS", 10))
KILLS = int(os.environ.get("LANGGOAP_KILLS", 1))


def test_random_catalogs_and_failures_keep_every_promise(run, request, tmp_path):
    def call(graph, method, *args):
        return run(graph, *args) if method == "invoke" else getattr(graph, method)(*args)

    endings, first = Counter(), 10**6 * ("ainvoke" in request.node.name)
    for seed in range(first, first + SEEDS):
        print("seed", seed)
        case = Case(seed, tmp_path)
        case.check(result := case.finish(InMemorySaver(), call))
        endings[result["status"] == "goal_achieved", bool(result["undone"])] += 1
    assert endings[True, True] and endings[False, True]


@pytest.mark.parametrize("point", KILL_POINTS)
def test_j4_no_kill_repeats_a_deed_hides_one_or_passes_a_limit(request, tmp_path, point):
    rng, kills = random.Random(point), 0
    while kills < KILLS:
        seed, kind = rng.randrange(10**6), rng.choice(["sqlite", "sqlite", "postgres", "redis"])
        job = (kind, address(kind, request), rng.random() < 0.5, seed, tmp_path)
        print(kills, job)
        for _ in range(4):
            if not was_killed(work, *job, point, rng.randint(1, KILL_POINTS[point])):
                break
            kills += 1
        Case(seed, tmp_path).check(work(*job))
    print("kills", kills)
