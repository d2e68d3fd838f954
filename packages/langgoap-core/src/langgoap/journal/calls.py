"""Who makes a call that is made at most once, and how it ended. `Journal` documents each step."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from uuid import uuid4

from sqlalchemy import Connection, bindparam, select

from langgoap.journal.database import Database
from langgoap.journal.model import Claim
from langgoap.journal.tables import calls, digest

_MICROSECOND = timedelta(microseconds=1)
_THE_CALL = calls.c.call == bindparam("key")
_OWN = _THE_CALL & (calls.c.owner == bindparam("caller"))
_READ = select(calls).where(_THE_CALL)
_ADD = calls.insert()
_REPLACE = calls.update().where(_THE_CALL)
_SET_LEASE = calls.update().where(_OWN, calls.c.lease_ends.is_not(None))
_FREE_UNDONE = calls.delete().where(_OWN)
_FREE = _FREE_UNDONE.where(calls.c.result.is_(None))


def look(database: Database, key: str) -> Claim | None:
    with database.transaction() as (connection, now):
        row = _read(connection, digest(key))
    return _standing(row, now) if row else None


def claim(
    database: Database, key: str, owner: str, replacing: str | None, lease: timedelta
) -> Claim:
    call = digest(key)
    with database.transaction([call]) as (connection, now):
        row = _read(connection, call)
        repeated = False
        if row:
            found = _standing(row, now)
            repeated = row["owner"] == owner and row["lease_ends"] is not None
            is_replaced = found.status == "unknown" and found.ticket == replacing
            if not (repeated or is_replaced):
                return found
            repeated = not is_replaced
        since = row["since"] if row and repeated else now
        ends = now + lease // _MICROSECOND
        row = _write(connection, call, row, owner=owner, since=since, lease_ends=ends, result=None)
        return replace(_standing(row, now), status="yours", repeated=repeated)


def record(database: Database, key: str, owner: str, result: str) -> None:
    call = digest(key)
    with database.transaction([call]) as (connection, now):
        row = _read(connection, call)
        if not row or row["result"] is None:
            _write(connection, call, row, owner=owner, since=now, lease_ends=None, result=result)


def set_lease(database: Database, claims: list[tuple[str, str]], lease: timedelta | None) -> None:
    """Renew the lease of each key that its owner still has, or with `None` end it."""
    own = [{"key": digest(key), "caller": owner} for key, owner in claims]
    with database.transaction([it["key"] for it in own]) as (connection, now):
        ends = now + lease // _MICROSECOND if lease else None
        connection.execute(_SET_LEASE, [{**it, "lease_ends": ends} for it in own])


def free(database: Database, key: str, owner: str, undone: bool) -> None:
    call = digest(key)
    with database.transaction([call]) as (connection, _):
        connection.execute(_FREE_UNDONE if undone else _FREE, {"key": call, "caller": owner})


def _read(connection: Connection, call: str) -> dict[str, Any]:
    return dict(connection.execute(_READ, {"key": call}).mappings().first() or {})


def _write(connection: Connection, call: str, old: object, **row: Any) -> dict[str, Any]:
    row["ticket"] = uuid4().hex
    if old:
        connection.execute(_REPLACE, {"key": call, **row})
    else:
        connection.execute(_ADD, {"call": call, **row})
    return row


def _standing(row: dict[str, Any], now: int) -> Claim:
    status: Literal["done", "running", "unknown"] = "done"
    if row["result"] is None:
        status = "running" if (row["lease_ends"] or 0) > now else "unknown"
    since = datetime.fromtimestamp(row["since"] / 1e6, UTC)
    return Claim(status, row["owner"], since, row["ticket"], row["result"])
