"""A database error in a served run is no ending: the run stays open, and goes on where it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphBubbleUp

from langgoap.compat.checkpoints import Invocation
from langgoap.drive import Call, Logic
from langgoap.journal import JournalError
from langgoap.model.values import State
from langgoap.runtime.runnable import LogicRunnable
from langgoap_tools.service import GoapService


class _Outage(GraphBubbleUp):
    """Carries the error up through the graphs, which neither store it nor make an answer of it."""


class ResumableService(GoapService):
    """A service whose runs, if they are stored, don't answer `failed` to a database error."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        runner = self._runner

        def run(given: State, config: RunnableConfig | None) -> Logic[Any]:
            try:
                return (yield Call.method(runner, "invoke", given, config))
            except Exception as error:
                if _is_outage(error) and Invocation(runner, config).saver is not None:
                    raise _Outage from error
                raise

        self._runner = cast(Any, LogicRunnable(run))


@contextmanager
def raising_outages() -> Iterator[None]:
    """Raise the database's own error, by whose type the server decides to send the run again."""
    try:
        yield
    except _Outage as outage:
        raise cast(Exception, outage.__cause__) from None


def _is_outage(error: Exception) -> bool:
    # Savers share no error class, so the test is where it was raised.
    owners = (frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__))
    return isinstance(error, JournalError) or any(
        isinstance(it, BaseCheckpointSaver) for it in owners
    )
