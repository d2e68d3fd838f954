"""What `check` found, as data and as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from langgoap.model.plan import Plan
from langgoap.render.labels import headline, printable, tally

_MOST_OF_A_KIND = 10  # in the text: one typo can stop a thousand actions


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that is wrong, or that is worth knowing.

    Attributes:
        kind: What sort of thing it is.
        is_mistake: False for a note: what is right or wrong depending on the host.
        message: What it is, and what to do about it.
        key: The fact or the argument that it is about.
        actions: The names of the actions that it is about.
    """

    kind: Literal[
        "unset_fact", "never_runs", "mixed_types", "not_read_only", "missing_input", "no_plan"
    ]
    is_mistake: bool
    message: str
    key: str | None = None
    actions: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Failure:
    """What follows if one step fails for good, after the steps before it went as planned.

    Attributes:
        step: The step's label.
        stands_for: How many steps it stands for: more than 1 as the last item of a long list.
        fallback: The labels of the steps that the new plan adds; `None` if there is no new plan.
        total_cost: What the whole run costs with that plan, the failed attempt included.
        given_up: The optional subgoals and items that the new plan leaves unmet in addition.
        undone: The labels of the steps that are undone, in that order.
        left_standing: Those of the steps that stay done, in vain.
        fire_once: Whether the run must first learn that the call did not happen.
    """

    step: str
    stands_for: int = 1
    fallback: Sequence[str] | None = None
    total_cost: float | None = None
    given_up: Sequence[str] = ()
    undone: Sequence[str] = ()
    left_standing: Sequence[str] = ()
    fire_once: bool = False

    def __str__(self) -> str:
        if self.fallback is None:
            parts = ["no fallback"]
        else:
            parts = [f"falls back on {tally(self.fallback)}"] if self.fallback else []
            parts += [f"gives up {tally(self.given_up)}"] if self.given_up else []
            parts = [f"{' and '.join(parts) or 'goes on without it'}, cost {self.total_cost:.12g}"]
        parts += [f"undoes {tally(self.undone)}"] if self.undone else []
        parts += [f"leaves {tally(self.left_standing)} standing"] if self.left_standing else []
        others = f", like {self.stands_for - 1:,} before it" if self.stands_for > 1 else ""
        doubt = ", if known not to have happened" if self.fire_once else ""
        return f"{self.step}{others}{doubt}: {'; '.join(parts)}"


@dataclass(frozen=True, slots=True, repr=False)
class CheckReport:
    """What `check` found. It is true if there is no mistake, and `str()` gives it as text.

    Attributes:
        findings: The mistakes and the notes.
        plan: The best plan, if there is a goal and a plan.
        failures: What follows from the failure of each step, in the plan's order.
        remarks: What the plan and the failures leave out or assume.
    """

    findings: Sequence[Finding]
    plan: Plan | None = None
    failures: Sequence[Failure] = ()
    remarks: Sequence[str] = ()

    @property
    def mistakes(self) -> list[Finding]:
        return [it for it in self.findings if it.is_mistake]

    @property
    def ok(self) -> bool:
        """Whether there is no mistake."""
        return not self.mistakes

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON data."""
        return {
            "ok": self.ok,
            "findings": [*map(_as_data, self.findings)],
            "plan": self.plan.to_dict() if self.plan else None,
            "failures": [*map(_as_data, self.failures)],
            "remarks": list(self.remarks),
        }

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        mistakes = self.mistakes
        yield f"{len(mistakes) or 'No'} mistake{'s' * (len(mistakes) != 1)}"
        yield from _listing(mistakes)
        if notes := [it for it in self.findings if not it.is_mistake]:
            yield from ("", "Notes", *_listing(notes))
        if self.plan:
            yield from ("", f"Plan: {headline(self.plan)}", *self.remarks)
        if self.failures:
            yield from ("If a step fails", *(f"  {it}" for it in self.failures))


def _listing(findings: Sequence[Finding]) -> Iterator[str]:
    counts = Counter[str]()
    for it in findings:
        counts[it.kind] += 1
        if counts[it.kind] <= _MOST_OF_A_KIND:
            yield f"  {it.kind}: {it.message}"
    for kind, count in counts.items():
        if count > _MOST_OF_A_KIND:
            yield f"  {kind}: {count - _MOST_OF_A_KIND:,} more, which the JSON form lists."


def _as_data(record: Finding | Failure) -> dict[str, Any]:
    return {key: list(it) if isinstance(it, tuple) else it for key, it in asdict(record).items()}
