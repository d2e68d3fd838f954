"""Termination policies: limits on a run that are asked before every attempt."""

import math
from dataclasses import dataclass, field

from langgoap.model import checks
from langgoap.model.errors import DefinitionError
from langgoap.model.values import EMPTY, State, total


@dataclass(frozen=True, slots=True)
class Usage:
    """What a run has used so far.

    Attributes:
        cost_usd: For each attempt, the larger of its declared `cost_usd`, and what it reported
            plus its model calls.
        next_cost_usd: The declared `cost_usd` of the attempt that is about to start, and of
            the undos that may have to follow.
        seconds: Time spent running, without pauses.
        llm_calls: Model calls made inside actions.
        tokens: Their input and output tokens.
        actions: Attempts started, failed ones and retries too.
        world_state: The world state, to read.
    """

    cost_usd: float = 0.0
    next_cost_usd: float = 0.0
    seconds: float = 0.0
    llm_calls: int = 0
    tokens: int = 0
    actions: int = 0
    world_state: State = field(default=EMPTY, compare=False, repr=False)


class TerminationPolicy:
    """The base of the policies. One of your own overrides `stop_reason`.

    Example:
        ```python
        class KeepSomeQuota(TerminationPolicy):
            def stop_reason(self, usage: Usage) -> str | None:
                return "low quota" if usage.world_state["quota_left"] < 10 else None
        ```
    """

    @property
    def caps_dollars(self) -> bool:
        """Whether a model with no known price must be an error."""
        return False

    @property
    def caps_tokens(self) -> bool:
        """Whether a model that reports no usage must be an error."""
        return False

    def stop_reason(self, usage: Usage) -> str | None:
        """Say whether the next attempt may start.

        Args:
            usage: What the run has used so far, and its world state.

        Returns:
            Why it may not, or `None` if it may.
        """
        raise NotImplementedError

    def seconds_left(self, usage: Usage) -> float:
        """How long a call that starts now may be waited for."""
        return 0 if self.stop_reason(usage) else math.inf


@dataclass(frozen=True)
class MaxCostPolicy(TerminationPolicy):
    """No attempt starts whose declared `cost_usd` would take the run past `usd`.

    Args:
        usd: The most that one run may spend.

    Example:
        ```python
        GoapGraph(actions, termination_policies=[MaxCostPolicy(2.50)])
        ```
    """

    usd: float

    def __post_init__(self) -> None:
        checks.settle(self, usd=checks.amount("MaxCostPolicy: usd", self.usd))

    @property
    def caps_dollars(self) -> bool:
        return True

    def stop_reason(self, usage: Usage) -> str | None:
        needed = total([usage.cost_usd, usage.next_cost_usd])
        if needed <= self.usd:
            return None
        return f"the cost would be ${needed:g}, over the limit of ${self.usd:g}"


@dataclass(frozen=True)
class MaxWallClockPolicy(TerminationPolicy):
    """Ends the run after `seconds`, even in mid-call. Time spent paused is not counted.

    Args:
        seconds: How long one run may take.
    """

    seconds: float

    def __post_init__(self) -> None:
        checks.settle(self, seconds=checks.amount("MaxWallClockPolicy: seconds", self.seconds))

    def stop_reason(self, usage: Usage) -> str | None:
        return _reached(usage.seconds, self.seconds, "seconds")

    def seconds_left(self, usage: Usage) -> float:
        return self.seconds - usage.seconds


@dataclass(frozen=True)
class MaxLLMCallsPolicy(TerminationPolicy):
    """No attempt starts once the actions have made `max_calls` model calls.

    Args:
        max_calls: The limit for one run.
    """

    max_calls: int

    def __post_init__(self) -> None:
        checks.count("MaxLLMCallsPolicy: max_calls", self.max_calls)

    def stop_reason(self, usage: Usage) -> str | None:
        return _reached(usage.llm_calls, self.max_calls, "model calls")


@dataclass(frozen=True)
class MaxTokensPolicy(TerminationPolicy):
    """No attempt starts once the actions' model calls have used `tokens`.

    Args:
        tokens: The limit for one run, on input and output tokens together.
    """

    tokens: int

    def __post_init__(self) -> None:
        checks.count("MaxTokensPolicy: tokens", self.tokens)

    @property
    def caps_tokens(self) -> bool:
        return True

    def stop_reason(self, usage: Usage) -> str | None:
        return _reached(usage.tokens, self.tokens, "tokens")


@dataclass(frozen=True)
class MaxActionsPolicy(TerminationPolicy):
    """At most `max_actions` attempts start, failed ones and retries included.

    Args:
        max_actions: The limit for one run.
    """

    max_actions: int

    def __post_init__(self) -> None:
        checks.count("MaxActionsPolicy: max_actions", self.max_actions)

    def stop_reason(self, usage: Usage) -> str | None:
        return _reached(usage.actions, self.max_actions, "actions")


class _Combined(TerminationPolicy):
    def __init__(self, *policies: TerminationPolicy) -> None:
        name = type(self).__name__
        self.policies = checks.instances(name, policies, TerminationPolicy)
        if not policies:
            raise DefinitionError(f"{name} needs at least one policy.")

    @property
    def caps_dollars(self) -> bool:
        return any(policy.caps_dollars for policy in self.policies)

    @property
    def caps_tokens(self) -> bool:
        return any(policy.caps_tokens for policy in self.policies)


class FirstOfPolicy(_Combined):
    """Stops the run when any of its policies would.

    Args:
        *policies: One or more policies.
    """

    def stop_reason(self, usage: Usage) -> str | None:
        return next(filter(None, (policy.stop_reason(usage) for policy in self.policies)), None)

    def seconds_left(self, usage: Usage) -> float:
        return min(policy.seconds_left(usage) for policy in self.policies)


class AllOfPolicy(_Combined):
    """Stops the run only when all of its policies would.

    Args:
        *policies: One or more policies.
    """

    def stop_reason(self, usage: Usage) -> str | None:
        reasons = [policy.stop_reason(usage) or "" for policy in self.policies]
        return " and ".join(reasons) if all(reasons) else None

    def seconds_left(self, usage: Usage) -> float:
        return max(policy.seconds_left(usage) for policy in self.policies)


def _reached(used: float, limit: float, unit: str) -> str | None:
    return f"the limit on {unit} ({limit:,.10g}) is reached" if used >= limit else None
