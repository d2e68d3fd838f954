"""The tokens in a deployment's `.env`."""

import os
import re
from pathlib import Path
from secrets import token_urlsafe

_VARIABLES = {
    "LANGGOAP_CALLER_TOKEN": "Starts runs, and reads its own threads.",
    "LANGGOAP_APPROVER_TOKEN": "Reads all threads, and answers their questions.",
}


def add_tokens(path: Path) -> None:
    """Add a random token for each role that has none. All else in the file stays."""
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(0)
        old = file.read()
        new = "".join(
            f"# {rights}\n{name}={token_urlsafe()}\n"
            for name, rights in _VARIABLES.items()
            if not re.search(rf"(?m)^[ \t]*(export +)?{name} *= *['\"]?[\w-]".encode(), old)
        )
        if new:
            file.write((f"\n{new}" if old else new).encode())
