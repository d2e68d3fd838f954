"""A claim as it is stored, and how a live claimant is told from a dead one."""

import os
import socket
import time
import uuid
from pathlib import Path
from typing import Literal, NamedTuple

_CLOCK_SKEW_SECONDS = 60  # machines' clocks are trusted this far, and no further

ClaimState = Literal["held", "handed over", "released", "withdrawn"]


class Entry(NamedTuple):
    scope: str  # what is claimed: a task, a tool call, or with "" the whole graph
    task: str
    state: ClaimState
    at: float  # when it was last written
    lease: float  # the seconds for which it holds without being written again
    machine: str
    process_id: int


def has_lapsed(entry: Entry, first_seen: float) -> bool:
    """`first_seen` is when, on this process's monotonic clock, the entry was first read."""
    return (
        time.monotonic() - first_seen > entry.lease
        or time.time() - entry.at > entry.lease + _CLOCK_SKEW_SECONDS
        or (entry.machine == MACHINE and _is_gone(entry))
    )


def _is_gone(entry: Entry) -> bool:
    if entry.process_id == os.getpid():
        return entry.state == "held"  # a live claim of this process is known without the saver
    if os.name != "posix":  # on Windows, signal 0 is no mere question
        return False
    try:
        os.kill(entry.process_id, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _machine() -> str:
    """Equal for two processes only if a process id means the same to both."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return f"{socket.gethostname()} {uuid.getnode()}"


MACHINE = _machine()
