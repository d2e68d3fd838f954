"""The heartbeat by which others tell a slow call from a dead worker."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock, Thread

from langgoap.journal.model import JournalError

_log = logging.getLogger("langgoap")


class Heartbeat:
    """Renews the leases that one process holds, from a thread that lives while there are any."""

    def __init__(self, renew: Callable[[list[tuple[str, str]]], None], seconds: float) -> None:
        self.process_id = os.getpid()
        self._renew, self._seconds = renew, seconds
        self._held: list[tuple[str, str]] = []
        self._lock = Lock()
        self._is_beating = False

    @contextmanager
    def holding(self, key: str, owner: str) -> Iterator[None]:
        with self._lock:
            if not self._is_beating:
                Thread(target=self._beat, name="langgoap-leases", daemon=True).start()
                self._is_beating = True
            self._held.append((key, owner))
        try:
            yield
        finally:
            with self._lock:
                self._held.remove((key, owner))

    def _beat(self) -> None:
        while True:
            time.sleep(self._seconds)
            with self._lock:
                if not (held := list(self._held)):
                    self._is_beating = False
                    return
            try:
                self._renew(held)
            except JournalError as error:  # the next beat may get through
                _log.warning("A lease was not renewed. %s", error)
