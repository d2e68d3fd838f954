"""The checks whose results may go stale, and that only `read_only` would let run again."""

from collections.abc import Iterable, Iterator

from langgoap.checking.report import Finding
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.ground import is_id

_REMEDY = "Mark it read_only if it changes nothing, or narrow its about=."


def unmarked_checks(catalog: Catalog, goal_facts: Iterable[str]) -> Iterator[Finding]:
    """A check clears a fact that no action raises, or gives what a condition is computed from."""
    needing: dict[str, list[ActionSpec]] = {key: [] for key in goal_facts}
    raised = set[str]()
    for action in catalog:
        for key in action.preconditions:
            needing.setdefault(key, []).append(action)
        raised.update(key for key, it in _effects(action) if it is not False)
    tested = {key: name for name, it in catalog.conditions.items() for key in it.keys}
    for action in catalog:
        if not (action.read_only or action.fire_once or action.undo):
            cleared = [
                key
                for key, value in _effects(action)
                if value is False and key in needing
                if key not in raised and key not in action.preconditions
            ]
            found = [
                *(_on_fact(action, key, needing[key], catalog) for key in cleared),
                *(
                    _on_loop(action, it, catalog)
                    for it in catalog.outputs_of(action)
                    if it in tested
                ),
            ]
            yield from sorted(filter(None, found), key=lambda it: not it.is_mistake)[:1]


def _effects(action: ActionSpec) -> Iterable[tuple[str, object]]:
    return () if callable(action.effects) else action.effects.items()


def _subject(action: ActionSpec, result: str) -> list[str]:
    about = action.about_of(result)
    names = action.argument_types if about is None else about
    return [key for name in names for key in action.keys_for(name)]


def _on_fact(
    check: ActionSpec, fact: str, takers: list[ActionSpec], catalog: Catalog
) -> Finding | None:
    subject = _subject(check, fact)
    for key, taker in ((key, it) for key in subject for it in takers):
        if taker.require_human_approval and key in taker.argument_types:
            return _finding(check, fact, f"the approver of {taker.name!r} edits {key!r}")
        hands_back = is_id(key) and key in taker.inputs
        if key in catalog.outputs_of(taker) and len(takers) > 1 and not hands_back:
            return _finding(check, fact, f"{taker.name!r} replaces {key!r}")
    cause = f"a sensor or an update replaces {subject[0]!r}" if subject else None
    return _finding(check, fact, cause, is_mistake=False) if cause else None


def _on_loop(review: ActionSpec, result: str, catalog: Catalog) -> Finding | None:
    """A step that rewrites a draft makes its review stale, or keeps it if it has read it."""
    for key in _subject(review, result):
        for other in () if is_id(key) else catalog.producers.get(key, ()):
            if other is review or key not in other.argument_types:
                continue
            conditions = filter(None, map(catalog.conditions.get, other.preconditions))
            if result not in (*_subject(other, key), *(it for c in conditions for it in c.keys)):
                return _finding(review, result, f"{other.name!r} replaces {key!r}")
            message = (
                f"After {other.name!r} replaces {key!r}, the old {result!r} from {review.name!r} "
                f"still counts, as a payment would. {_REMEDY}"
            )
            return Finding("not_read_only", False, message, result, (review.name,))
    return None


def _finding(check: ActionSpec, result: str, cause: str, *, is_mistake: bool = True) -> Finding:
    message = f"If {cause}, {check.name!r} can't run again to renew {result!r}. {_REMEDY}"
    return Finding("not_read_only", is_mistake, message, result, (check.name,))
