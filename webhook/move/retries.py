"""Retry a phase of a move after transient errors of the API server."""

import asyncio
from collections.abc import Awaitable, Callable

from webhook.kube.errors import ApiError
from webhook.move.client import is_refusal

Phase = Callable[[], Awaitable[None]]

_RETRY_WAITS = (0, 0.1, 0.5, 1, 2, 4)
_RESTART_WAITS = (4,) * 15  # further waits, used if the API server is unreachable while the Service has no address


async def retry(phase: Phase, reload: Phase, patient: bool, stale: bool = False) -> str:
    """Run a phase, and retry it after transient errors. Return why it failed, or an empty string on success.

    `reload` reads the objects again before each retry and, if `stale` is true, before the first try. If `patient` is
    true, the retries go on for longer while the API server is unreachable.
    """
    waits = list(_RETRY_WAITS)
    restart_waits = list(_RESTART_WAITS) if patient else []
    while True:
        try:
            if stale:
                await reload()
            await phase()
            return ""
        except Exception as error:
            is_transient = isinstance(error, ApiError) and not is_refusal(error)
            left = waits or (restart_waits if isinstance(error, ApiError) and error.status in (0, 503) else [])
            if not (is_transient and left):
                return str(error) or repr(error)
            await asyncio.sleep(left.pop(0))
            stale = True
