"""Scores order lexicographically, and higher is better."""

import operator
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgoap import (
    ActionSpec,
    BendableScore,
    ConstraintSpec,
    GoalSpec,
    HardSoftScore,
    Maximize,
    SimpleScore,
    plan,
)

ORDERINGS = [operator.lt, operator.le, operator.gt, operator.ge]
KINDS = {
    "simple": (1, lambda levels: SimpleScore(*levels)),
    "hard-soft": (2, lambda levels: HardSoftScore(*levels)),
    "bendable": (5, lambda levels: BendableScore(levels[:2], levels[2:])),
}
# Few distinct values, so that ties on the first levels are common.
level = st.sampled_from([-1, -0.0, 0, 1]) | st.floats(allow_nan=False)
quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(data=st.data())
def test_the_first_level_that_differs_decides(kind, data):
    size, make = KINDS[kind]
    left, right = (data.draw(st.lists(level, min_size=size, max_size=size)) for _ in range(2))
    deciding = next(((a, b) for a, b in zip(left, right, strict=True) if a != b), (0, 0))
    for compare in [*ORDERINGS, operator.eq, operator.ne]:
        assert compare(make(left), make(right)) == compare(*deciding)
    if make(left) == make(right):
        assert hash(make(left)) == hash(make(right))


@quick
@given(level, level, level, level)
def test_a_feasible_score_beats_an_infeasible_one(hard, soft, other_hard, other_soft):
    one, other = HardSoftScore(hard, soft), HardSoftScore(other_hard, other_soft)
    assert one.is_feasible() == (hard >= 0)
    assert SimpleScore(soft).is_feasible()
    assert BendableScore([hard, other_hard], [soft]).is_feasible() == (min(hard, other_hard) >= 0)
    if one.is_feasible() and not other.is_feasible():
        assert one > other


@pytest.mark.parametrize("compare", ORDERINGS)
def test_two_kinds_or_shapes_have_no_order(compare):
    scores = [SimpleScore(0), HardSoftScore(0, 0), BendableScore([0], [0])]
    scores += [BendableScore([], [0, 0]), BendableScore([0], [0, 0]), 0]
    for left, right in permutations(scores, 2):
        assert left != right
        with pytest.raises(TypeError):
            compare(left, right)


def test_a_plan_scores_its_penalties_below_zero_and_its_rewards_above():
    actions = [ActionSpec("write", {}, {"done": True}, 2, resources={"usd": 3, "quality": 7})]

    def score(**options):
        return plan({}, GoalSpec({"done": True}, **options), actions).score

    assert score() == SimpleScore(-2)
    soft_cap = ConstraintSpec("usd", max=1, level="soft", weight=10)
    assert score(constraints=[soft_cap]) == HardSoftScore(0, -22)
    assert score(objectives={"quality": Maximize}) == BendableScore([0], [7, -2])
