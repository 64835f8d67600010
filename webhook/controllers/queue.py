"""A work queue with client-go's guarantees."""

import asyncio
from collections.abc import Callable
from itertools import count


class WorkQueue:
    """Keys to reconcile. Each is queued once, and has one worker at a time."""

    def __init__(self, backoff: tuple[float, float], urgent: Callable[[str], bool] = lambda _: False) -> None:
        self._backoff, self._urgent = backoff, urgent
        self._loop = asyncio.get_running_loop()
        # Keys that are not due yet. Of two deadlines for a key, the earlier wins.
        self._timers: dict[str, tuple[float, asyncio.TimerHandle]] = {}
        # Keys that are due. Each is in `_ready` once, unless it is in `_working`: then `done` puts it there.
        self._due: set[str] = set()
        # Urgent keys first, and otherwise in the order of arrival.
        self._ready: asyncio.PriorityQueue[tuple[bool, int, str]] = asyncio.PriorityQueue()
        self._arrivals = count()
        self._urgent_ready: set[str] = set()
        # Keys that a worker has. No second worker gets them.
        self._working: set[str] = set()
        # When an event first asked for each key that has not been taken since.
        self._asked: dict[str, float] = {}
        self._failures: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._due)

    def add(self, key: str, delay: float = 0) -> None:
        """Something happened to the key."""
        self._asked.setdefault(key, self._loop.time())
        if key not in self._due:
            self.schedule(key, delay)

    def schedule(self, key: str, delay: float) -> None:
        """Run the key after `delay` at the latest."""
        deadline = self._loop.time() + delay
        if key in self._timers:
            if self._timers[key][0] <= deadline:
                return
            self._timers[key][1].cancel()
        self._timers[key] = (deadline, self._loop.call_later(max(delay, 0), self._fall_due, key))

    def retry(self, key: str, at_least: float = 0) -> None:
        """Run it again, later with each failure, and for ever."""
        failures = self._failures[key] = self._failures.get(key, -1) + 1
        first, longest = self._backoff
        self.schedule(key, max(at_least, min(first * 2 ** min(failures, 32), longest)))

    def failures(self, key: str) -> int:
        """In a row."""
        return self._failures.get(key, -1) + 1

    def forget(self, key: str) -> None:
        self._failures.pop(key, None)

    async def take(self) -> tuple[str, float]:
        """A key, and how long it has waited since an event."""
        *_, key = await self._ready.get()
        self._urgent_ready.discard(key)
        self._due.remove(key)
        self._working.add(key)
        now = self._loop.time()
        return key, now - self._asked.pop(key, now)

    def done(self, key: str) -> None:
        self._working.remove(key)
        if key in self._due:
            self._make_ready(key)

    def should_give_way(self, key: str) -> bool:
        """Whether an urgent key waits, and this one is not urgent."""
        return bool(self._urgent_ready) and not self._urgent(key)

    def _make_ready(self, key: str) -> None:
        if urgent := self._urgent(key):
            self._urgent_ready.add(key)
        self._ready.put_nowait((not urgent, next(self._arrivals), key))

    def close(self) -> None:
        for _, timer in self._timers.values():
            timer.cancel()

    def _fall_due(self, key: str) -> None:
        del self._timers[key]
        if key not in self._due:
            self._due.add(key)
            if key not in self._working:
                self._make_ready(key)
