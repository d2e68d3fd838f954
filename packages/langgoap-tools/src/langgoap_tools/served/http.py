"""What a graph can't see to by itself, as middleware for the LangGraph server."""

import json
import re
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

_Message = MutableMapping[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]

_REFUSAL = b'{"detail": "A run can\'t be rolled back or deleted: its calls would be forgotten."}'


class GuardRuns:
    """ASGI middleware that keeps the record of each run.

    A rollback deletes a run's checkpoints, and so lets its calls be made again: it is refused.
    An MCP call is a run with no thread, which can't be resumed: it gets a thread that is kept.
    """

    def __init__(self, app: Callable[[_Message, _Receive, _Send], Awaitable[None]]) -> None:
        self.app = app

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        method, path = scope.get("method"), scope.get("path", "").rstrip("/")
        if "runs" not in path.split("/") or method not in ("POST", "PATCH", "DELETE"):
            return await self.app(scope, receive, send)
        chunks = [await receive()]
        while chunks[-1].get("more_body"):
            chunks.append(await receive())
        body, payload = b"".join(chunk.get("body", b"") for chunk in chunks), None
        with suppress(ValueError):  # the server says what is wrong with it
            payload = json.loads(body)
        runs = [
            it for it in (payload if isinstance(payload, list) else [payload]) if type(it) is dict
        ]
        if (
            "rollback" in parse_qs(scope["query_string"].decode("latin-1")).get("action", ())
            or any(run.get("multitask_strategy") == "rollback" for run in runs)
            or (method == "DELETE" and re.search(r"/threads/[^/]+/runs/[^/]+$", path))
        ):
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 403, "headers": headers})
            return await send({"type": "http.response.body", "body": _REFUSAL})
        if path.endswith("/runs/wait") and "/threads/" not in path and isinstance(payload, dict):
            body = json.dumps({"on_completion": "keep", **payload}).encode()
        unread: list[_Message] = [{"type": "http.request", "body": body}]

        async def replay() -> _Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)
