"""Keeps a long-running process's memory near what it uses.

Each TLS connection has large buffers. As connections come and go, those leave holes in glibc's heap, which it
does not return unless asked. Mapping each buffer by itself would avoid that, but lose a quarter of the throughput.
"""

import asyncio
import ctypes

_SECONDS = 10


async def keep_trimmed() -> None:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await asyncio.sleep(_SECONDS)
        trim(0)
