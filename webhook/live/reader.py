"""Evaluate on the cache, read what must be current, lay it over, evaluate again."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from webhook.kube.api import Api
from webhook.kube.errors import ApiError, NotServed
from webhook.live.cache import Cache, Informer
from webhook.model.kinds import KINDS
from webhook.model.meta import Object
from webhook.state.state import Read, State
from webhook.state.store import Store
from webhook.telemetry import metrics

# Beyond this many reads of single objects for one answer, list the kind.
_MOST_GETS = 3
# Between two turns of the event loop: objects that are indexed afresh, and changes to the last list.
_PORTION, _MOST_CHANGES_AT_ONCE = 100, 250


class Provisional(Protocol):
    @property
    def reads(self) -> list[Read]: ...


P = TypeVar("P", bound=Provisional)


class _Listing(NamedTuple):
    began: float
    task: asyncio.Task[Store[Any]]


def _brought_up_to_date(
    store: Store[Any], found: list[Object], changed: list[Object], informer: Informer[Any]
) -> Store[Any]:
    """In one step. Whoever holds the store for an earlier list then has a later one, which serves as well."""
    for obj in changed:
        store.put(obj)
        informer.see(obj)
    if len(store) > len(found):
        for key in store.keys() - {obj.key for obj in found}:
            store.remove(key)
    return store


class LiveReader:
    """Makes the reads that a rule or a controller asks for. Requests that need the same list share it."""

    def __init__(self, api: Api, cache: Cache) -> None:
        self._api = api
        self.cache = cache
        self._lists: dict[type[Object], _Listing] = {}  # at most one list of a kind is under way
        self._last_listed: dict[type[Object], Store[Any]] = {}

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
            for read in wanted:  # lists begin at once, and go on beside the reads of single objects
                if read.key is None and read.kind in self.cache.informers:
                    self._begin_list(read.kind)
            begun = dict(self._lists)
            for read in sorted(wanted, key=lambda read: read.key is None):
                try:
                    if not live.has_read(read):
                        await self._read(read, since, live, begun.get(read.kind))
                except ApiError as error:
                    if failures is None:
                        raise
                    failures[read.kind] = error
            result = evaluate(self.cache.view().with_reads(live))
        return result

    async def _read(self, read: Read, since: float, live: State, begun: _Listing | None) -> None:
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
        live.listed(kind, await self._shared_list(kind, since, begun))

    def _begin_list(self, kind: type[Object]) -> _Listing:
        if kind not in self._lists:
            task = asyncio.create_task(self._list(kind))
            self._lists[kind] = _Listing(time.monotonic(), task)
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # callers may have left
        return self._lists[kind]

    async def _shared_list(self, kind: type[Object], since: float, begun: _Listing | None) -> Store[Any]:
        listing = begun or self._begin_list(kind)
        while listing.began < since:  # too early; all who wait share the next
            await asyncio.wait([listing.task])
            listing = self._begin_list(kind)
        return await asyncio.shield(listing.task)

    async def _list(self, kind: type[Object]) -> Store[Any]:
        metrics.LIVE_READS.labels(kind.__name__, "list").inc()
        informer = self.cache.informers[kind]
        changes = informer.changes
        # Where the last list was kept, only the difference from it is indexed.
        before = self._last_listed.get(kind, informer.store)
        found: list[Object] = []
        changed: list[Object] = []
        try:
            async for page in self._api.pages(kind):
                same, different = before.compare(page.items)
                different = [informer.adopt(obj) for obj in different if obj.worth_caching]
                found += same + different
                changed += different
        except ApiError as error:
            absent = isinstance(error, NotServed) and KINDS[kind].custom
            if not (absent or (KINDS[kind].optional and error.status == 403)):
                raise
        finally:
            del self._lists[kind]
        if KINDS[kind].only_blocks and informer.changes == changes and not changed and len(found) == len(before):
            return before  # it need not be indexed again
        if before is not informer.store and len(changed) + abs(len(found) - len(before)) <= _MOST_CHANGES_AT_ONCE:
            return _brought_up_to_date(before, found, changed, informer)
        store = informer.store.blank()
        for done, obj in enumerate(found, 1):
            store.put(obj)
            informer.see(obj)
            if done % _PORTION == 0:
                await asyncio.sleep(0)
        if KINDS[kind].listed_often:
            self._last_listed[kind] = store
        return store

    async def close(self) -> None:
        tasks = [task for _, task in self._lists.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
