"""Conditions: facts that are computed from other keys."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import getdoc
from typing import Any

from langgoap.model import checks, expression
from langgoap.model.errors import DefinitionError


@dataclass(frozen=True, slots=True)
class Condition:
    """What `condition` makes of a function. It can still be called as that function."""

    name: str
    function: Callable[..., Any]
    reason: str = ""

    def __post_init__(self) -> None:
        who = f"Condition {checks.text('A condition name', self.name)!r}"
        expression.checked(who, self.function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys that it reads."""
        return expression.Expression.of(self.function).keys


def condition(function: Callable[..., Any]) -> Condition:
    '''Make a fact of a pure function, whose parameters name the keys that it reads.

    Put it in the list of actions, and name it in preconditions and goals like any fact. The
    planner fetches its keys first. If it raises, it does not hold.

    Args:
        function: Its name is the fact's. Its docstring is the reason that people and models are
            given when it does not hold.

    Returns:
        The condition, which can still be called as the function.

    Example:
        ```python
        @condition
        def refundable(order, amount) -> bool:
            """A refund can't pass the order's total."""
            return amount <= order["total"]


        actions = [refundable, goapify_tool(refund, preconditions={"refundable": True})]
        ```
    '''
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise DefinitionError("condition() takes a function with a name, which is the fact's.")
    return Condition(name, function, " ".join((getdoc(function) or "").split()))
