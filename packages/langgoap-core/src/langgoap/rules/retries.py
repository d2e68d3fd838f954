"""May a call be made again in place, and after how long?"""

import time
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from random import Random

from langgoap.model.action import ActionSpec
from langgoap.model.errors import RetryLater
from langgoap.model.qos import ActionQos
from langgoap.model.values import unmet
from langgoap.rules.reading import Reading
from langgoap.rules.records import StepRecord

_WHEN_ASKED = ActionQos(max_attempts=6)  # the first call, and five more
_LONGEST_RETRY_AFTER = 3600  # seconds; past that, another way is better than a wait


def seconds_until_retry(action: ActionSpec, record: StepRecord, error: Exception) -> float | None:
    """The wait before the next attempt at a call that raised, or `None` if there is none."""
    qos, attempts = action.qos, record.attempts - record.polled
    if isinstance(error, RetryLater):
        own = qos if qos and qos.max_attempts > 1 else _WHEN_ASKED
        qos = replace(own, retryable_exceptions=(RetryLater,))
    elif action.fire_once:
        return None
    if not (qos and qos.allows_retry(attempts, error)):
        return None
    if isinstance(error, RetryLater) and error.after is not None:
        return max(error.after.total_seconds(), 0)
    asked = max(map(_retry_after, (error, error.__cause__ or error)))
    if asked > _LONGEST_RETRY_AFTER:
        return None
    return max(qos.backoff_ms(attempts, Random()) / 1000, asked)


def _retry_after(error: BaseException) -> float:
    """The seconds that an HTTP error's `Retry-After` asks for, as a number or as a date."""
    response = getattr(error, "response", None)
    headers = getattr(error if response is None else response, "headers", None)
    found = {str(name).lower(): it for name, it in (getattr(headers, "items", list)())}
    with suppress(ValueError):
        return max(0, float(found.get("retry-after", 0)))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(found["retry-after"]).timestamp() - time.time())
    return 0


def seconds_until_poll(action: ActionSpec, record: StepRecord, reading: Reading) -> float | None:
    """The wait before the next look, or `None` if this result stands."""
    poll = action.poll
    if poll is None or not unmet({**reading.effects, **reading.updates}, reading.effects):
        return None
    wait, waited = poll.every.total_seconds(), time.time() - (record.started_at or 0)
    return wait if waited + wait <= poll.timeout.total_seconds() else None
