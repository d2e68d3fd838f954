"""Transactions, locks and the clock: all that differs between SQLite and Postgres."""

import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Lock
from weakref import WeakSet, finalize

from sqlalchemy import URL, Connection, Engine, create_engine, func, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError, SQLAlchemyError

from langgoap.journal import tables
from langgoap.journal.model import JournalError
from langgoap.model.errors import DefinitionError

# A transaction takes milliseconds, so a database that keeps one waiting this long is down.
_PATIENCE_SECONDS = 30
_CONNECT_SECONDS = 10
_RETRY_SECONDS = 0.01
_FORMS = 'Give "sqlite:///runs.db" or "postgresql://user:password@host/database".'

# The second limit frees the locks of a worker that froze, or lost its network, while it held them.
_POSTGRES_LIMITS = text(
    f"SELECT set_config('lock_timeout', '{_PATIENCE_SECONDS}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{_PATIENCE_SECONDS // 2}s', true)"
)
_POSTGRES_LOCK = text("SELECT pg_advisory_xact_lock(:number)")
_POSTGRES_CLOCK = text("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")

_engines: WeakSet[Engine] = WeakSet()
# SQLite has one writer, and the others poll for their turn. A process's threads queue here instead.
_sqlite_turn = Lock()


class Database:
    """A connection pool. It connects, and creates the tables, in its first transaction."""

    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.name = self.url.set(query={}).render_as_string(hide_password=True)
        self._is_sqlite = self.url.drivername == "sqlite"
        self._engine = _sqlite(self.url) if self._is_sqlite else _postgres(self.url)
        self._is_ready = False
        _engines.add(self._engine)
        finalize(self, self._engine.dispose).atexit = False

    @contextmanager
    def transaction(self, locks: Collection[str] = ()) -> Iterator[tuple[Connection, int]]:
        """Gives a connection and the time, once no other transaction holds one of `locks`.

        Each lock is a `tables.digest`. A transaction that writes must take one.
        """
        try:
            with _sqlite_turn if self._is_sqlite else nullcontext():
                if not self._is_ready:
                    self._create_tables()
                with self._engine.begin() as connection:
                    self._lock(connection, locks)
                    yield connection, self._now(connection)
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            reason = str(cause).partition("\n")[0]
            raise JournalError(f"The journal at {self.name} can't be used: {reason}") from error

    def _lock(self, connection: Connection, locks: Collection[str]) -> None:
        if self._is_sqlite:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if locks else "BEGIN")
        elif locks:
            connection.execute(_POSTGRES_LIMITS)
            for lock in sorted(locks):  # one order for all, so no deadlock
                connection.execute(_POSTGRES_LOCK, {"number": int(lock[:15], 16)})

    def _now(self, connection: Connection) -> int:
        # Workers' clocks differ. Those that share a SQLite file are on one machine.
        if self._is_sqlite:
            return time.time_ns() // 1000
        return int(connection.execute(_POSTGRES_CLOCK).scalar_one())

    def _create_tables(self) -> None:
        with self._engine.begin() as connection:
            if self._is_sqlite:
                _use_write_ahead_log(connection)
            self._lock(connection, [tables.digest("tables")])
            tables.version.create(connection, checkfirst=True)
            found = connection.scalar(select(func.max(tables.version.c.format)))
            if found is None:
                tables.metadata.create_all(connection)
                connection.execute(tables.version.insert(), {"format": tables.FORMAT})
            elif found > tables.FORMAT:
                raise JournalError(
                    f"The journal at {self.name} has format {found}, and this release of LangGOAP "
                    f"reads up to format {tables.FORMAT}. Upgrade LangGOAP."
                )
        self._is_ready = True


def _parse(given: str) -> URL:
    # No message quotes the URL: in a malformed one, any part may be the password.
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        raise DefinitionError(f"Journal: that is not a database URL. {_FORMS}") from None
    if url.get_backend_name() == "sqlite":
        if url.host or url.database in (None, "", ":memory:") or "uri" in url.query:
            raise DefinitionError(f"Journal: SQLite needs the path of a file. {_FORMS}")
        return URL.create("sqlite", database=str(Path(str(url.database)).expanduser().absolute()))
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise DefinitionError(f"Journal: the database must be SQLite or Postgres. {_FORMS}")
    if given.count("@") > 1:
        raise DefinitionError("Journal: write an @ in the user's name or password as %40.")
    return url.set(drivername="postgresql")


def _sqlite(url: URL) -> Engine:
    # The driver's own BEGIN comes at the first write: too late to guard what was read before it.
    options = {"timeout": _PATIENCE_SECONDS, "isolation_level": None}
    return create_engine(url, connect_args=options, hide_parameters=True)


def _postgres(url: URL) -> Engine:
    limits = {
        "connect_timeout": str(_CONNECT_SECONDS),
        "tcp_user_timeout": str(_PATIENCE_SECONDS * 1000),
    }
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg", query={**limits, **url.query}),
            isolation_level="READ COMMITTED",  # so a read after a lock sees its last holder's rows
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError as error:
        raise DefinitionError(
            'A journal on Postgres needs psycopg: pip install "psycopg[binary]".'
        ) from error


def _use_write_ahead_log(connection: Connection) -> None:
    # SQLite does not wait for its turn at this one statement.
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except OperationalError as error:
            is_busy = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            if not is_busy or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_SECONDS)


def _before_fork() -> None:
    """Close SQLite's files: a child would believe that it held its parent's locks on them."""
    _sqlite_turn.acquire()
    for engine in list(_engines):
        if engine.name == "sqlite":
            engine.dispose()


def _in_child() -> None:
    _sqlite_turn.release()
    for engine in list(_engines):
        engine.dispose(close=False)  # the sockets are still the parent's


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_sqlite_turn.release, after_in_child=_in_child
    )
