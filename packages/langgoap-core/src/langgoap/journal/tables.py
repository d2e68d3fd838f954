"""The journal's format. Times are microseconds since 1970, on the database's clock."""

import json
from hashlib import sha256

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

FORMAT = 2

metadata = MetaData()

version = Table("langgoap_journal", metadata, Column("format", Integer, primary_key=True))

# An account is one resource of one subject. Amounts are text, since SQLite has no decimals.
charges = Table(
    "langgoap_charges",
    metadata,
    Column("account", Text, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("attempt", Text, nullable=False, index=True),
    Column("amount", Text, nullable=False),
    Column("running_total", Text, nullable=False),
)

calls = Table(
    "langgoap_calls",
    metadata,
    Column("call", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("ticket", Text, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("lease_ends", BigInteger),  # null once the owner has stopped
    Column("result", Text),  # null until the call is done
)


def digest(*parts: str | None) -> str:
    """A key of one size, which shows no user's id and no call's arguments."""
    return sha256(json.dumps(parts).encode()).hexdigest()[:32]
