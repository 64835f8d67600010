"""Keeps one failing task from taking the process with it."""

import asyncio
from collections.abc import Awaitable, Callable

from webhook.telemetry import log

_FIRST_RETRY, _LAST_RETRY = 1, 60


async def supervised(name: str, job: Callable[[], Awaitable[None]]) -> None:
    """Run `job` until it returns or is cancelled. If it raises, log that and run it again, later each time."""
    delay = _FIRST_RETRY
    while True:
        try:
            return await job()
        except Exception:
            log.bug("a task failed, and is started again", task=name)
        await asyncio.sleep(delay)
        delay = min(2 * delay, _LAST_RETRY)
