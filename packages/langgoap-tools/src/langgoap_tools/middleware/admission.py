"""Whether a model's call may be made. The rules decide; this puts it in words for the model."""

from collections.abc import Iterable, Sequence

from langgoap.model.action import COST, COST_USD, ActionSpec
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.copies import PrivateState
from langgoap.model.expression import Expression
from langgoap.model.ground import Derived
from langgoap.rules import approval
from langgoap.rules.admission import Cause, has_happened, obstacle, warnings_against, why_unmet
from langgoap.rules.ledger import Amounts, Ledger, declared_price
from langgoap.rules.memory import subject_of
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.subjects import digest, disagreement
from langgoap.rules.values import ABSENT, Unusable, evaluate
from langgoap_tools.middleware import advice
from langgoap_tools.middleware.proposal import Proposal
from langgoap_tools.middleware.replies import Refusal


def admit(call: Proposal, beside: Sequence[StepRecord]) -> Amounts:
    """The price of a call that may be made, while the calls `beside` it are under way.

    Raises:
        Refusal: If it may not.
    """
    check_setbacks(call)
    check_races(call, beside)
    price = price_of(call)
    check_caps(call, price, beside)
    check_preconditions(call, price, beside)
    return price


def check_setbacks(call: Proposal) -> None:
    action = call.action
    if not action.can_rerun and call.memory.use(action.name).has_happened:
        raise Refusal("It has been called already, and may not run again.")
    for record in call.setbacks:
        is_same = record.action == action.name and record.call in (call.record.call, None)
        if record.phase is Phase.DENIED and is_same:
            raise Refusal("A person has denied it. Don't call it again unless the user asks.")
        if record.phase is Phase.UNREADABLE and is_rival(call, record):
            raise Refusal(
                f"The result of {record.action!r} could not be read, and it may have done its "
                "work. Nothing takes its place until the user has been told."
            )


def is_rival(call: Proposal, record: StepRecord) -> bool:
    """Whether a call would do what an earlier one has done, or may have."""
    if record.action == call.action.name:
        return True
    if record.action not in call.rules:
        return False
    return not set(call.rules[record.action].writes).isdisjoint(call.guarded.writes)


def unknown_rival(call: Proposal) -> StepRecord | None:
    """An unknown outcome that a person must settle first: a call would repeat it, or needs it."""
    for record in call.setbacks:
        if record.phase is Phase.UNKNOWN and record.action in call.rules:
            is_needed = not set(call.rules[record.action].writes).isdisjoint(call.guarded.reads)
            is_deed = record.call == call.record.call or not call.action.read_only
            if is_needed or (is_deed and is_rival(call, record)):
                return record
    return None


def check_repeats(call: Proposal) -> None:
    """An edit must not turn a call into one that has been made, or may have been."""
    earlier = call.earlier
    if unknown_rival(call) or (call.record.once and earlier and has_happened(earlier)):
        raise Refusal("With these arguments it has been called before, or may have been.")


def is_gated(call: Proposal) -> bool:
    known = call.known
    for record in call.setbacks:
        if record.phase is Phase.DENIED and record.id not in known.records:
            known.add(record)
    return bool(approval.gate_of(call.step, known))


def check_races(call: Proposal, beside: Iterable[StepRecord]) -> None:
    for other in beside:
        if _could_race(call, other):
            raise Refusal(f"It can't run beside {other.action!r}. Wait for that result.")


def _could_race(call: Proposal, other: StepRecord) -> bool:
    """Whether the order of two calls could matter: those of one turn run in any order."""
    one, two, record = call.guarded, call.rules[other.action], call.record
    if not one.action.uses.keys().isdisjoint(two.action.uses):
        return True
    if one is two and not one.action.can_rerun:
        return True
    if one is two and record.once and other.call in (record.call, None):
        return True
    for key in one.writes:
        matters = key in two.reads or _may_differ(key, one.action, two.action)
        if matters and not disagreement(subject_of(record, key), other.arguments or {}):
            return True
    return any(
        key in one.reads and not disagreement(subject_of(other, key), call.subject)
        for key in two.writes
    )


def _may_differ(key: str, one: ActionSpec, two: ActionSpec) -> bool:
    """Whether both set a fact, and not surely to one value. A check may find a warning."""
    if key not in one.fact_keys_set or key not in two.fact_keys_set:
        return False
    if callable(one.effects) or callable(two.effects):
        return True
    return bool(one.effects[key] != two.effects[key]) or one.effects[key] is False


def price_of(call: Proposal) -> Amounts:
    action = call.action
    try:
        cost = action.cost_in(PrivateState(call.state()) if callable(action.cost) else {})
    except Exception as error:  # noqa: BLE001 - the edge of user code, on a model's arguments
        raise Refusal(f"These arguments give it no cost ({type(error).__name__}).") from None
    return declared_price(action, cost)


def caps_on(call: Proposal, price: Amounts) -> list[ConstraintSpec]:
    """The caps that a call counts against. It may have been charged what it does not declare."""
    use, found = call.memory.use(call.action.name), []
    for cap in call.rules.caps:
        is_unpriced = use.is_unpriced and cap.key == COST_USD
        is_charged = price.get(cap.key) or use.charges.get(cap.key) or is_unpriced
        if is_charged and (cap.where is None or cap.where(call.action)):
            found.append(cap)
    return found


def _ledger(call: Proposal, beside: Iterable[StepRecord]) -> Ledger:
    spent = call.memory.spent(by_action=any(cap.where for cap in call.rules.caps))
    return Ledger(call.rules.catalog, [*spent, *beside])


def _left(call: Proposal, ledger: Ledger) -> list[ConstraintSpec]:
    return [cap.less(ledger.used(cap)) for cap in call.rules.caps]


def check_caps(call: Proposal, price: Amounts, beside: Iterable[StepRecord]) -> None:
    if not (caps := caps_on(call, price)):
        return
    ledger = _ledger(call, beside)
    if cap := ledger.broken_cap(caps, [(call.action, price)]):
        raise Refusal(
            f"It takes {price[cap.key]:g} of {cap.name or cap.key!r}, and "
            f"{cap.less(ledger.used(cap)).max:g} is left of the cap of {cap.max:g}.",
            lambda: advice.instead(call, _left(call, ledger)),
        )
    for cap in (it for it in caps if not price.get(it.key)):
        if cap.key == COST_USD and call.memory.use(call.action.name).is_unpriced:
            raise Refusal(
                "It calls a model with no known price, so the dollar cap can't be kept. Its "
                "action must declare cost_usd, or report it with current_call().charge."
            )
        if cap.max is not None and ledger.used(cap) >= cap.max:
            raise Refusal(f"Nothing is left of the cap of {cap.max:g} on {cap.name or cap.key!r}.")


def check_preconditions(call: Proposal, price: Amounts, beside: Iterable[StepRecord]) -> None:
    known, values = call.known, call.known.values
    found = obstacle(call.step, known)
    unmet = []
    if found and found.cause is Cause.UNMET:
        unmet = list(found.keys)
    elif found and found.cause is Cause.WARNED:
        keys = warnings_against(call.step, known)
        raise Refusal(" ".join(filter(None, (why_unmet(key, known) for key in keys))))
    if unmet or not all(map(values.has, call.guarded.needs)):
        left = _left(call, _ledger(call, beside))
        caps = [it.less(it.amount(call.action, price[COST])) for it in left]
        raise Refusal("", lambda: known.secrets.mask(advice.to_meet(call, unmet, caps)))
    for name in call.action.bind:
        _check_bound(call, name)


def _check_bound(call: Proposal, name: str) -> None:
    """Where the thread knows what an argument is bound to, the model must have written that."""
    expression = Expression.of(call.action.bind[name])
    known = {**call.arguments, **call.stored}
    given = [known.get(key, ABSENT) for key in expression.keys]
    if any(it is ABSENT for it in given) or call.stored.keys().isdisjoint(expression.keys):
        return
    value = evaluate(Derived(expression, {key: key for key in expression.keys}), given)
    if type(value) is Unusable or (value is None and name in call.action.inputs):
        raise Refusal(f"Its argument {name!r} comes from {expression}, which gives nothing.")
    if value is not None and digest(value) != digest(call.arguments.get(name)):
        shown = call.known.secrets.in_brief({name: value})[name]
        raise Refusal(f"Its argument {name!r} must be {shown!r}, which {expression} gives.")
