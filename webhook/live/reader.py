"""Make the consistent reads that rules and controllers ask for.

A rule is first evaluated on the cache. The objects that it needs to be current are then read from the API server and
laid over the cache, and the rule is evaluated again.
"""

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

# After this many reads of single objects for one answer, the whole kind is listed instead.
_MOST_GETS = 3
# These limit the work that is done before other tasks get a turn: how many objects are put into a new store, and how
# many changes are applied to the store of the previous list.
_PORTION, _MOST_CHANGES_AT_ONCE = 100, 250


class Provisional(Protocol):
    """The result of an evaluation. It is final once it asks for no more reads."""

    @property
    def reads(self) -> list[Read]: ...


P = TypeVar("P", bound=Provisional)


class _Listing(NamedTuple):
    began: float
    task: asyncio.Task[Store[Any]]


def _brought_up_to_date(
    store: Store[Any], listed: list[Object], changed: list[Object], informer: Informer[Any]
) -> Store[Any]:
    """Update the store of an earlier list to match a new list, without letting another task run in between.

    A request that still holds this store then sees the later list, which is just as valid for it.
    """
    for obj in changed:
        store.put(obj)
        informer.see(obj)
    if len(store) > len(listed):
        for key in store.keys() - {obj.key for obj in listed}:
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
        """Call `evaluate` and make the reads that it asks for, until it asks for none. Return its last result.

        Every read begins after `since`, on the monotonic clock. `result` is that of a first evaluation on the cache, if
        the caller has made one.

        A failed read raises, unless `failures` is given. In that case the error is recorded there, the other reads are
        still made, and the result still lists the reads of the kind that failed.
        """
        live = State()
        result = result or evaluate(self.cache.view())
        while wanted := [read for read in result.reads if read.kind not in (failures or ())]:
            for read in wanted:  # start the lists first, so that they run while single objects are read
                if read.key is None and read.kind in self.cache.informers:
                    self._begin_list(read.kind)
            begun = dict(self._lists)
            # Single objects are read before the lists are awaited.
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
        """Make one read into `live`. If the cache proves wrong about a single object, list its whole kind instead."""
        kind, informer = read.kind, self.cache.informers.get(read.kind)
        gets = live.get_count(kind)
        if informer is None and (read.key is None or gets >= _MOST_GETS):
            raise ApiError(f"{kind.__name__} objects are not watched, and may only be read a few at a time")
        if read.key is not None and gets < _MOST_GETS:
            metrics.LIVE_READS.labels(kind.__name__, "get").inc()
            cached = informer.store.get(read.key) if informer else None
            current = await self._api.get(kind, read.key)
            # A cache that is wrong about this object may be wrong about any.
            if informer is None or (current and informer.adopt(current)) is cached:
                live.record_get(read, current)
                return
        live.listed(kind, await self._shared_list(kind, since, begun))

    def _begin_list(self, kind: type[Object]) -> _Listing:
        if kind not in self._lists:
            task = asyncio.create_task(self._list(kind))
            self._lists[kind] = _Listing(time.monotonic(), task)
            # Retrieve any error, because every caller may have been cancelled, and asyncio would then log it.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._lists[kind]

    async def _shared_list(self, kind: type[Object], since: float, begun: _Listing | None) -> Store[Any]:
        """Return the result of a list that began no earlier than `since`, sharing it with other requests."""
        listing = begun or self._begin_list(kind)
        while listing.began < since:  # this list began too early, so wait for it to end and share the next one
            await asyncio.wait([listing.task])
            listing = self._begin_list(kind)
        return await asyncio.shield(listing.task)

    async def _list(self, kind: type[Object]) -> Store[Any]:
        """List a kind consistently, and return its objects in an indexed store."""
        metrics.LIVE_READS.labels(kind.__name__, "list").inc()
        informer = self.cache.informers[kind]
        changes = informer.changes
        # If the store of the previous list was kept, only the differences from it need to be indexed.
        before = self._last_listed.get(kind, informer.store)
        listed: list[Object] = []
        changed: list[Object] = []
        try:
            async for page in self._api.pages(kind):
                same, different = before.compare(page.items)
                different = [informer.adopt(obj) for obj in different if obj.worth_caching]
                listed += same + different
                changed += different
        except ApiError as error:
            absent = isinstance(error, NotServed) and KINDS[kind].custom
            if not (absent or (KINDS[kind].optional and error.status == 403)):
                raise
        finally:
            del self._lists[kind]
        if KINDS[kind].only_blocks and informer.changes == changes and not changed and len(listed) == len(before):
            return before  # nothing has changed, so nothing needs to be indexed again
        if before is not informer.store and len(changed) + abs(len(listed) - len(before)) <= _MOST_CHANGES_AT_ONCE:
            return _brought_up_to_date(before, listed, changed, informer)
        store = informer.store.blank()
        for done, obj in enumerate(listed, 1):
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
