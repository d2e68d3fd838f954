"""The journal, as the runtime uses it.

The modules that need SQLAlchemy are imported by the methods, so a run with no journal loads none.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import partial
from typing import Any

from langgoap.journal.leases import Heartbeat
from langgoap.journal.model import Budget, Claim
from langgoap.model import checks
from langgoap.model.errors import DefinitionError
from langgoap.model.values import State

# Longer than a busy worker stalls, and short enough to wait out when one has died.
_LEASE = timedelta(seconds=20)
_BEATS_PER_LEASE = 4  # so a few may be late or lost


class Journal:
    """A SQLite or Postgres database that runs and workers share, for `once_per` and `Budget`s.

    It connects on first use, and creates its own tables. Threads can share one, and it survives
    a fork and a pickle. Its methods are the runtime's: each blocks, is one transaction, may be
    repeated after a crash, and raises a `GoapError` (`JournalError`) if the database fails.

    Args:
        url: `"sqlite:///runs.db"` for the processes of one machine, or
            `"postgresql://user:password@host/database"`, which needs psycopg 3.
        lease: How long other runs wait for a worker that has gone silent in a `once_per` call,
            before they take its outcome as unknown. A live worker's call may take any time.

    Example:
        ```python
        daily = Budget("cost_usd", max=50, per=timedelta(days=1), by="user_id")
        graph = GoapGraph(actions, journal=Journal("sqlite:///runs.db"), budgets=[daily])
        ```
    """

    def __init__(self, url: str, *, lease: timedelta = _LEASE) -> None:
        from langgoap.journal.database import Database

        if checks.instance("Journal: lease", lease, timedelta) <= timedelta(0):
            raise DefinitionError("Journal: lease must be longer than zero.")
        self._database = Database(checks.instance("Journal: url", url, str).strip())
        self._lease = lease
        self._heartbeat = self._new_heartbeat()

    def __repr__(self) -> str:
        return f"Journal({self._database.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        url = self._database.url.render_as_string(hide_password=False)
        return partial(type(self), lease=self._lease), (url,)

    def left(self, budget: Budget, state: State) -> float:
        """What is left of a budget now, to plan with. Only `reserve` makes sure of it.

        Args:
            budget: The budget.
            state: The world state, or any mapping that has the key `budget.by`.

        Returns:
            Zero or more.
        """
        from langgoap.journal import accounts

        return accounts.left(self._database, budget, state)

    def reserve(
        self, attempt: str, amounts: Mapping[str, float], budgets: Sequence[Budget], state: State
    ) -> Budget | None:
        """Charge an attempt, before it starts, under all the budgets or under none.

        Args:
            attempt: An id that no other attempt of any run has. A repeat adds nothing.
            amounts: What it declares of each resource. A budget that it takes nothing from is
                not consulted.
            budgets: The run's budgets.
            state: The world state, or any mapping that has each budget's key `by`.

        Returns:
            `None` if it may start, or else a budget that it would pass.
        """
        from langgoap.journal import accounts

        return accounts.charge(self._database, attempt, amounts, budgets, state, may_pass=False)

    def charge(
        self, attempt: str, amounts: Mapping[str, float], budgets: Sequence[Budget], state: State
    ) -> None:
        """Raise an attempt's charge to what it turned out to cost, even past a budget.

        The arguments are those of `reserve`, but `amounts` is the attempt's whole cost: only what
        passes its earlier charges is added, and nothing is given back. It need not have reserved.
        """
        from langgoap.journal import accounts

        accounts.charge(self._database, attempt, amounts, budgets, state, may_pass=True)

    def look(self, key: str) -> Claim | None:
        """Where a call stands, without claiming it; `None` if nobody has."""
        from langgoap.journal import calls

        return calls.look(self._database, key)

    def claim(self, key: str, owner: str, *, replacing: str | None = None) -> Claim:
        """Ask for the right to make a call. Of all who ask, one gets it.

        Whoever gets `"yours"` makes the call inside `holding`, and then calls `record`, `free` or
        `mark_unknown`. Until then the same owner gets `"yours"` again, with `repeated` set.

        Args:
            key: Names the call over all runs: its action and its `once_per` arguments.
            owner: Names the run and the step.
            replacing: The `ticket` of an `"unknown"` claim whose call is now known not to have
                happened. It is taken over only if it still stands as it did, so of two runs that
                both hear so, one gets `"yours"`, and the other `"running"`.

        Returns:
            Where the call stands.
        """
        from langgoap.journal import calls

        return calls.claim(self._database, key, owner, replacing, self._lease)

    def holding(self, key: str, owner: str) -> AbstractContextManager[None]:
        """Keep a claim `"running"` for as long as the `with` block lasts. This does not block.

        A claim lasts for one `lease` by itself. After that, outside such a block, others find it
        `"unknown"`: so it is when its worker dies, or its run is cancelled.
        """
        if self._heartbeat.process_id != os.getpid():
            self._heartbeat = self._new_heartbeat()
        return self._heartbeat.holding(key, owner)

    def record(self, key: str, owner: str, result: str) -> None:
        """Store a call's result, for every later run. The first result stands.

        Args:
            key: The call.
            owner: Who made it. To settle another's unknown outcome, give that claim's `owner`.
            result: JSON text.
        """
        from langgoap.journal import calls

        calls.record(self._database, key, owner, checks.instance("A result", result, str))

    def mark_unknown(self, key: str, owner: str) -> None:
        """Say that the owner's call may have happened, so that no one waits for it.

        From then on the owner finds it `"unknown"` too. If the call is done, or no longer this
        owner's, nothing changes.
        """
        from langgoap.journal import calls

        calls.set_lease(self._database, [(key, owner)], None)

    def free(self, key: str, owner: str, *, undone: bool = False) -> None:
        """Give up the owner's claim, since its call did not happen. Another's is left alone.

        Args:
            key: The call.
            owner: Who claimed it.
            undone: The call did happen, and was undone. Without this, a result is kept.
        """
        from langgoap.journal import calls

        calls.free(self._database, key, owner, undone)

    def _new_heartbeat(self) -> Heartbeat:
        from langgoap.journal import calls

        renew = partial(calls.set_lease, self._database, lease=self._lease)
        return Heartbeat(renew, self._lease.total_seconds() / _BEATS_PER_LEASE)
