"""Carrying out a plan: the checks before the first write, and the order and timing of the writes.

While a Service swaps addresses with its bridge, neither has the old one. A kube-proxy that syncs just then drops new
connections to it until its next sync. But an idle kube-proxy syncs at once when something changes, and then not for a
second. So Services with traffic move in rounds: a harmless change, then as many swaps as fit in that second.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import groupby
from typing import TypeVar

from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model.discovery import EndpointSlice
from webhook.model.moves import record_on
from webhook.model.service import Service
from webhook.model.text import plain
from webhook.move import bodies, endpoints
from webhook.move.checks import objections
from webhook.move.client import Client, is_refusal
from webhook.move.mover import CannotMove, Mover
from webhook.move.planner import Planner
from webhook.servicecidr.moving import is_cluster_dns
from webhook.state.state import State

T = TypeVar("T")

_WORKERS, _BATCH = 4, 50
_FINISHERS = 16  # finishing is mostly waiting for the API server's repair loop
_QUIET = 1.0  # kube-proxy's default minSyncPeriod
_LEAD = 0.2  # for the change to reach it, and its sync to begin
_IDLE = 2.3  # from a change until it is idle again: two syncs, each with its quiet second
_MOST_A_ROUND = 30  # the burst of writes that the EndpointSlice controller is allowed by default
_ENDPOINTS_SECONDS, _POLL_SECONDS = 30, 0.1


async def each(
    items: Iterable[T], job: Callable[[T], Awaitable[None]], until: Callable[[], bool] = bool, workers: int = _WORKERS
) -> None:
    """A few at a time. None is begun once `until` holds."""
    waiting = iter(items)

    async def work() -> None:
        while not until() and (item := next(waiting, None)) is not None:
            await job(item)

    await asyncio.gather(*(work() for _ in range(workers)))


class Run:
    """One plan's movers. `stop` ends it as soon as that leaves no Service half moved."""

    def __init__(self, api: Api, planner: Planner, state: State) -> None:
        self._api, self._services = api, state.store(Service)
        self._movers = [
            Mover(api, entry, planner.moves[entry.service], record_on(self._services[entry.service]))
            for entry in planner.plan.having("planned")
        ]
        for mover in self._movers:
            mover.failure = planner.to_undo.get(mover.entry.service, "")
        slices = state.store(EndpointSlice)
        self._busy = {s.service_key for s in slices if any(e.conditions.ready is not False for e in s.endpoints)}
        self._slices_known = EndpointSlice in state.complete
        self._idle_at = 0.0
        self._stopping = False
        self._progress: Callable[[int, int], None] = lambda done, total: None
        self._done = 0

    def stop(self) -> None:
        self._stopping = True

    async def check(self, progress: Callable[[int, int], None]) -> None:
        """A Service that the caller may not move, or whose dry run is refused, stays."""
        self._progress, self._done = progress, 0

        async def rehearse(mover: Mover) -> None:
            try:
                await mover.rehearse()
            except (ApiError, CannotMove) as error:
                if isinstance(error, ApiError) and not is_refusal(error) and error.status not in (404, 409):
                    raise
                mover.entry.stays(f"It cannot be moved: {plain(str(error))}")
            self._count()

        await each(self._movers, rehearse)
        untouched = [mover for mover in self._movers if mover.entry.outcome == "planned" and not mover.begun]
        async for mover, why in objections(self._api, untouched):
            mover.entry.stays(f"It cannot be moved: {why}")
        self._movers = [mover for mover in self._movers if mover.entry.outcome == "planned"]

    def _count(self) -> None:
        self._done += 1
        self._progress(self._done, len(self._movers))

    def _is_paced(self, mover: Mover) -> bool:
        has_traffic = mover.entry.service in self._busy or not self._slices_known
        return has_traffic and mover.unmoved and not mover.failure and bool(mover.move.bridge and mover.move.arriving)

    async def carry_out(self, progress: Callable[[int, int], None]) -> None:
        self._progress, self._done = progress, 0
        dns = [mover for mover in self._movers if is_cluster_dns(self._services[mover.entry.service]) and mover.unmoved]
        for movers in ([mover for mover in self._movers if mover not in dns], dns):
            paced = list(filter(self._is_paced, movers))
            if quick := [mover for mover in movers if not self._is_paced(mover)]:
                await self._at_once(quick)
                self._idle_at = time.monotonic() + _IDLE
            await self._in_rounds(deque(paced))

    async def _at_once(self, movers: list[Mover]) -> None:
        """In batches, since finishing waits a moment after the swap."""
        swapped: list[Mover] = []

        async def swap(mover: Mover) -> None:
            await mover.record()
            await mover.reserve()
            await mover.swap()
            if mover.failure:  # learn at once whether it is half moved
                await self._finish(mover)
            else:
                swapped.append(mover)

        for start in range(0, len(movers), _BATCH):
            await each(movers[start : start + _BATCH], swap, lambda: self._stopping)
            await each(swapped, self._finish, workers=_FINISHERS)
            swapped.clear()

    async def _finish(self, mover: Mover) -> None:
        await mover.finish()
        self._count()
        if mover.entry.outcome == "half-moved":  # whatever is wrong would do the same to the next
            self.stop()

    async def _in_rounds(self, waiting: deque[Mover]) -> None:
        """A round swaps the Services whose bridges an earlier round made, and makes bridges for the next."""
        ready: list[Mover] = []
        while (waiting or ready) and not self._stopping:
            # With two rounds' worth in hand, no round runs short, and bridges are made as fast as they are used.
            wanted = min(_MOST_A_ROUND, 2 * _MOST_A_ROUND - len(ready), len(waiting))
            coming = [waiting.popleft() for _ in range(wanted)]
            await each(coming, Mover.record)
            await asyncio.sleep(self._idle_at - time.monotonic())
            done = [] if self._stopping else await self._round(ready, coming)
            done += [mover for mover in coming if mover.failure]
            ready = [mover for mover in (*ready, *coming) if mover not in done]
            await each(done, self._finish, workers=_FINISHERS)
        await each(ready, Mover.finish)  # after a stop, which undoes what was prepared

    async def _round(self, ready: list[Mover], coming: list[Mover]) -> list[Mover]:
        if ready:
            await ready[0].nudge()
        began, longest, done = time.monotonic(), 0.0, []

        async def swap(mover: Mover) -> None:
            nonlocal longest
            started = time.monotonic()
            await mover.swap()
            longest = max(longest, time.monotonic() - started)
            done.append(mover)

        def time_is_up() -> bool:
            return (
                self._stopping
                or any(mover.failure for mover in done)
                or (bool(done) and time.monotonic() + longest > began + _QUIET - _LEAD / 2)
            )

        # Where making bridges is slow, it must not use up the time for the swaps.
        reserving = asyncio.create_task(self._reserve(coming))
        await asyncio.sleep(_LEAD if ready else 0)
        await each(ready, swap, time_is_up)
        last_change = max(time.monotonic(), await reserving)
        self._idle_at = (began if last_change < began + _QUIET else last_change) + _IDLE
        return done

    async def _reserve(self, movers: list[Mover]) -> float:
        """Returns when their bridges had endpoints. One without would refuse the connections to the old address."""
        await each(movers, Mover.reserve)
        asked, movers = time.monotonic(), [mover for mover in movers if not mover.failure]
        deadline = asked + _ENDPOINTS_SECONDS
        while movers and not self._stopping:
            asked = time.monotonic()
            with suppress(ApiError):
                movers = await self._lacking_endpoints(movers)
            if asked > deadline:
                for mover in movers:
                    mover.failure = "its bridge got no endpoints; is kube-controller-manager running?"
                break
            await asyncio.sleep(_POLL_SECONDS if movers else 0)
        return asked

    async def _lacking_endpoints(self, movers: list[Mover]) -> list[Mover]:
        lacking = []
        for namespace, group in groupby(movers, lambda mover: mover.namespace):
            here = list(group)
            names = [name for mover in here for name in (mover.name, mover.move.bridge)]
            served = endpoints.served(await Client(self._api, namespace).slices_of(*names))
            for mover in here:
                families = set(map(bodies.family, mover.move.arriving))
                if any((mover.name, f) in served and (mover.move.bridge, f) not in served for f in families):
                    lacking.append(mover)
        return lacking
