"""What has been spent under each budget.

Each charge carries its account's running total. So a window's sum is the difference of two rows,
however many lie between them.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import MAX_PREC, Context, Decimal, localcontext

from sqlalchemy import Connection, bindparam, select

from langgoap.journal.database import Database
from langgoap.journal.model import Budget
from langgoap.journal.tables import charges, digest
from langgoap.model import checks
from langgoap.model.values import State, exact

_EXACT = Context(prec=MAX_PREC)
_END_OF_TIME = 2**63 - 1
_LATEST = (
    select(charges.c.at, charges.c.running_total)
    .where(charges.c.account == bindparam("account"), charges.c.at <= bindparam("until"))
    .order_by(charges.c.at.desc())
    .limit(1)
)
_OF_ATTEMPT = select(charges.c.amount).where(charges.c.attempt == bindparam("attempt"))
_ADD = charges.insert()


def left(database: Database, budget: Budget, state: State) -> float:
    account = _account(budget, state)
    with database.transaction() as (connection, now), localcontext(_EXACT):
        start = _total_before_window(connection, account, budget, now)
        room = max(Decimal(0), exact(budget.max) - (_latest(connection, account)[1] - start))
    # Rounded down, so that a plan that fits it can be reserved.
    return float(room) if exact(float(room)) <= room else math.nextafter(float(room), 0)


def charge(
    database: Database,
    attempt: str,
    amounts: Mapping[str, float],
    budgets: Sequence[Budget],
    state: State,
    *,
    may_pass: bool,
) -> Budget | None:
    """Bring an attempt's charges up to `amounts`, or give the budget that stands in the way."""
    accounts: dict[str, list[Budget]] = {}
    for budget in budgets:
        if checks.amount(f"The amount of {budget.key!r}", amounts.get(budget.key, 0)):
            accounts.setdefault(_account(budget, state), []).append(budget)
    if not accounts:
        return None
    with database.transaction(accounts) as (connection, now), localcontext(_EXACT):
        rows = []
        for account, sharing in accounts.items():
            entry = {"attempt": digest(account, attempt)}
            charged = sum(map(Decimal, connection.scalars(_OF_ATTEMPT, entry)))
            if (amount := exact(amounts[sharing[0].key]) - charged) <= 0:
                continue
            last_at, total = _latest(connection, account)
            total += amount
            for budget in () if may_pass else sharing:
                spent = total - _total_before_window(connection, account, budget, now)
                if spent > exact(budget.max):
                    return budget
            at = max(now, last_at + 1)  # in order, even if the clock is set back
            sums = {"amount": str(amount), "running_total": str(total)}
            rows.append({"account": account, "at": at, **entry, **sums})
        if rows:
            connection.execute(_ADD, rows)
    return None


def _account(budget: Budget, state: State) -> str:
    return digest(budget.key, budget.by, budget.subject(state))


def _latest(connection: Connection, account: str, until: int = _END_OF_TIME) -> tuple[int, Decimal]:
    """The time of the account's last charge up to `until`, and its running total."""
    row = connection.execute(_LATEST, {"account": account, "until": until}).first()
    return (row.at, Decimal(row.running_total)) if row else (0, Decimal(0))


def _total_before_window(connection: Connection, account: str, budget: Budget, now: int) -> Decimal:
    if budget.per is None:
        return Decimal(0)
    return _latest(connection, account, max(0, now - budget.per // timedelta(microseconds=1)))[1]
