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
from webhook.state.state import Read, State
from webhook.state.store import Store
from webhook.telemetry import metrics

# Beyond this many reads of single objects for one answer, list the kind.
_MOST_GETS = 3


class Provisional(Protocol):
    @property
    def reads(self) -> list[Read]: ...


P = TypeVar("P", bound=Provisional)


class LiveReader:
    """Makes the reads that a rule or a controller asks for. Requests that need the same list share it."""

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
        live = State()
        result = result or evaluate(self.cache.view())
        while wanted := [read for read in result.reads if read.kind not in (failures or ())]:
            for read in wanted:
                try:
                    if not live.has_read(read):
                        await self._read(read, since, live)
                except ApiError as error:
                    if failures is None:
                        raise
                    failures[read.kind] = error
            result = evaluate(self.cache.view().with_reads(live))
        return result

    async def _read(self, read: Read, since: float, live: State) -> None:
        kind, informer = read.kind, self.cache.informers.get(read.kind)
        gets = live.gets_made(kind)
        if informer is None and (read.key is None or gets >= _MOST_GETS):
            raise ApiError(f"{kind.__name__} objects are not watched, and may only be read a few at a time")
        if read.key is not None and gets < _MOST_GETS:
            metrics.LIVE_READS.labels(kind.__name__, "get").inc()
            cached = informer.store.get(read.key) if informer else None
            found = await self._api.get(kind, read.key)
            # A cache that is wrong about this object may be wrong about any.
            if informer is None or (found and informer.adopt(found)) is cached:
                live.got(read, found)
                return
        live.listed(kind, await self._shared_list(kind, since))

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
        informer = self.cache.informers[kind]
        changes, portions, known = informer.changes, [], 0
        try:
            async for page in self._api.pages(kind):
                portions.append([informer.adopt(obj) for obj in page.items if obj.worth_caching])
                known += sum(informer.store.get(obj.key) is obj for obj in portions[-1])
        except ApiError as error:
            absent = isinstance(error, NotServed) and KINDS[kind].custom
            if not (absent or (KINDS[kind].optional and error.status == 403)):
                raise
        finally:
            del self._lists[kind]
        unchanged = informer.changes == changes and known == len(informer.store) == sum(map(len, portions))
        if unchanged and KINDS[kind].only_blocks:  # it need not be indexed again
            return informer.store
        store = informer.store.blank()
        for portion in portions:
            for obj in portion:
                store.put(obj)
                informer.see(obj)
            await asyncio.sleep(0)
        return store

    async def close(self) -> None:
        tasks = [task for _, task in self._lists.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
