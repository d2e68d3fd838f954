"""Exact linear sums in CP-SAT, whose own integers are too short for a price such as 1/3."""

from collections.abc import Sequence
from math import gcd

from ortools.sat.python import cp_model

Term = tuple[int, cp_model.IntVar, int]
"""A coefficient, a variable that is zero or more, and the most that the variable can be."""

_SAFE = 1 << 50
_BASE = 1 << 20


def _split(
    model: cp_model.CpModel, terms: Sequence[Term], constant: int
) -> list[cp_model.LinearExpr]:
    """The digits of a sum, as in long addition. The first has the sign and as much as fits."""
    digits: list[cp_model.LinearExpr] = []
    terms = [(factor, variable, most) for factor, variable, most in terms if factor and most]
    while sum(abs(factor) * most for factor, _, most in terms) + abs(constant) > _SAFE:
        terms = [short for term in terms for short in _shortened(model, term)]
        low = [(factor % _BASE, variable, most) for factor, variable, most in terms]
        most = sum(factor * most for factor, _, most in low) // _BASE + 1
        digit, carry = model.new_int_var(0, _BASE - 1, ""), model.new_int_var(0, most, "")
        model.add(_sum(low) + constant % _BASE == digit + _BASE * carry)
        digits.append(digit)
        terms = [(factor // _BASE, variable, top) for factor, variable, top in terms]
        terms.append((1, carry, most))
        constant //= _BASE
    return [_sum(terms) + constant, *reversed(digits)]


def _shortened(model: cp_model.CpModel, term: Term) -> list[Term]:
    """The same term, in variables that are short enough to be multiplied by a digit."""
    factor, variable, most = term
    if most * _BASE <= _SAFE or not factor:
        return [term]
    low, high = model.new_int_var(0, _BASE - 1, ""), model.new_int_var(0, most // _BASE, "")
    model.add(variable == low + _BASE * high)
    return [(factor, low, _BASE - 1), *_shortened(model, (factor * _BASE, high, most // _BASE))]


def _sum(terms: Sequence[Term]) -> cp_model.LinearExpr:
    return cp_model.LinearExpr.weighted_sum([it[1] for it in terms], [it[0] for it in terms])


def _reduced(terms: Sequence[Term]) -> tuple[list[Term], int]:
    step = gcd(*[factor for factor, _, _ in terms]) or 1
    return [(factor // step, variable, most) for factor, variable, most in terms], step


def levels(model: cp_model.CpModel, terms: Sequence[Term]) -> tuple[list[cp_model.LinearExpr], int]:
    """Expressions that, minimised in order, minimise the sum; and what the last one counts in."""
    terms, step = _reduced(terms)
    return _split(model, terms, 0), step


def at_most(model: cp_model.CpModel, terms: Sequence[Term], limit: int) -> cp_model.Constraint:
    """Bound a sum. The constraint that is returned may be made conditional."""
    terms, step = _reduced(terms)
    return model.add(_split(model, terms, -(limit // step) - 1)[0] < 0)


def excess(model: cp_model.CpModel, terms: Sequence[Term], limit: int) -> list[Term]:
    """A sum that, when minimised, is the amount by which `terms` pass `limit`, or zero."""
    step = gcd(limit, *[factor for factor, _, _ in terms]) or 1
    room = max(sum(max(factor, 0) * most for factor, _, most in terms) - limit, 0) // step
    if room < _BASE << 8:
        over = [(step, model.new_int_var(0, room, ""), room)]
        at_most(model, [*terms, *negated(over)], limit)
        return over
    # No variable can hold it. So it is a copy of the sum, which is zero unless the limit is passed.
    passed = model.new_bool_var("")
    at_most(model, terms, limit).only_enforce_if(~passed)
    at_most(model, negated(terms), -limit).only_enforce_if(passed)
    over = [(-limit, passed, 1)]
    for factor, variable, most in terms:
        over.append((factor, copy := model.new_int_var(0, most, ""), most))
        model.add(copy == variable).only_enforce_if(passed)
        model.add(copy == 0).only_enforce_if(~passed)
    return over


def negated(terms: Sequence[Term]) -> list[Term]:
    return [(-factor, variable, most) for factor, variable, most in terms]
