"""Logic for `drive`, as a LangChain runnable."""

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from langgoap.drive import Logic, run_async, run_sync


class LogicRunnable(Runnable[Any, Any]):
    """Unlike a `RunnableLambda`, it adds no run to the trace and no cost to a step."""

    def __init__(self, logic: Callable[[Any, RunnableConfig | None], Logic[Any]]) -> None:
        self._logic = logic

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return run_sync(self._logic(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return await run_async(self._logic(input, config))
