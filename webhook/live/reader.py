"""Evaluate on the cache, read what must be current, lay it over, evaluate again."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from webhook.kube.api import Api
from webhook.kube.errors import ApiError, NotServed
from webhook.live.cache import Cache
from webhook.model.kinds import KINDS
from webhook.model.meta import Object
from webhook.model.networking import IPAddress
from webhook.state.state import Read, State
from webhook.state.store import Store
from webhook.telemetry import metrics

# Beyond this many reads of single objects for one answer, list the kind.
_MOST_GETS = 3


class Provisional(Protocol):
    reads: list[Read]


P = TypeVar("P", bound=Provisional)


class Reader:
    def __init__(self, api: Api, cache: Cache) -> None:
        self._api = api
        self.cache = cache
        # At most one list of a kind is under way: when it began, and its task.
        self._lists: dict[type[Object], tuple[float, asyncio.Task[Store[Any]]]] = {}

    async def settle(
        self,
        evaluate: Callable[[State], P],
        since: float,
        result: P | None = None,
        failures: dict[type[Object], ApiError] | None = None,
    ) -> P:
        """Evaluate until no read is wanted. Every read begins after `since`, on the monotonic clock.

        `result` is that of a first evaluation on the cache, if there was one. A failed read raises, unless there is
        `failures` to note it in: then the other reads are still made, and the result keeps those of that kind.
        """
        live = State({}, ())
        result = result or evaluate(self.cache.view())
        while wanted := [read for read in result.reads if read.kind not in (failures or ())]:
            for read in wanted:
                try:
                    if read not in live.current and Read(read.kind) not in live.current:
                        await self._read(read, since, live)
                except ApiError as error:
                    if failures is None:
                        raise
                    failures[read.kind] = error
            view = self.cache.view()
            for kind, store in live.stores.items():
                if kind in live.complete or kind not in view.complete:
                    view.stores[kind] = store
            result = evaluate(State(view.stores, view.complete | live.complete, live.current))
        return result

    async def _read(self, read: Read, since: float, live: State) -> None:
        kind, mirror = read.kind, self.cache.mirrors.get(read.kind)
        gets = sum(made.kind is kind for made in live.current)
        if mirror is None and (read.key is None or gets >= _MOST_GETS):
            raise ApiError(f"{kind.__name__} objects are not watched, and may only be read a few at a time")
        if read.key is not None and gets < _MOST_GETS:
            metrics.LIVE_READS.labels(kind.__name__, "get").inc()
            cached = mirror.store.get(read.key) if mirror else None
            found = await self._api.get(kind, read.key)
            # A cache that is wrong about this object may be wrong about any.
            if mirror is None or (found and mirror.adopt(found)) is cached:
                live.current.add(read)
                if found is not None:
                    live.store(kind).put(found)
                return
        live.stores[kind] = await self._shared_list(kind, since)
        live.complete.add(kind)
        live.current.add(Read(kind))

    async def _shared_list(self, kind: type[Object], since: float) -> Store[Any]:
        while kind in self._lists and self._lists[kind][0] < since:
            await asyncio.wait([self._lists[kind][1]])  # it began too early; all who wait share the next
        if kind not in self._lists:
            task = asyncio.create_task(self._list(kind))
            self._lists[kind] = (time.monotonic(), task)
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # callers may have left
        return await asyncio.shield(self._lists[kind][1])

    async def _list(self, kind: type[Object]) -> Store[Any]:
        metrics.LIVE_READS.labels(kind.__name__, "list").inc()
        mirror = self.cache.mirrors[kind]
        changes, portions, known = mirror.changes, [], 0
        try:
            async for page in self._api.pages(kind):
                portions.append([mirror.adopt(obj) for obj in page.items])
                known += sum(mirror.store.get(obj.key) is obj for obj in portions[-1])
        except NotServed:
            if not KINDS[kind].custom:
                raise
        finally:
            del self._lists[kind]
        # A list that is exactly what the cache held throughout need not be indexed again. That cache may yet replay
        # an object that came and went, which is harmless in an address, but in a range would pass for cover.
        if kind is IPAddress and mirror.changes == changes and known == len(mirror.store) == sum(map(len, portions)):
            return mirror.store
        store = mirror.store.blank()
        for portion in portions:
            for obj in portion:
                store.put(obj)
                mirror.see(obj)
            await asyncio.sleep(0)
        return store

    async def close(self) -> None:
        tasks = [task for _, task in self._lists.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
