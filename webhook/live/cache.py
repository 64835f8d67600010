"""Keep a store for each watched kind, and tell the registered handlers of every change."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from operator import attrgetter
from typing import Any, Generic

from webhook.kube.api import EVERYTHING, Api, Scope
from webhook.kube.watch import Watcher
from webhook.model.limits import for_cache
from webhook.model.meta import Change, Object, T
from webhook.state.clock import Clock
from webhook.state.index import Index
from webhook.state.state import Source, State, kind_of
from webhook.state.store import Store
from webhook.telemetry import log, metrics

Handler = Callable[[Change[Any]], None]

_WORTH_CACHING = attrgetter("worth_caching")
_BATCH = 100  # how many changes are applied before other tasks get a turn


class Informer(Generic[T]):
    """The cached objects of one kind, which a watch keeps up to date."""

    def __init__(self, api: Api, model: type[T], scope: Scope, notify: Handler, on_status: Callable[[], None]):
        self.store: Store[T] = Store()
        self.watcher = Watcher(api, model, self, scope)
        self.synced = False  # true once the kind has been listed, or found to be absent
        self.watching = False  # the store can be trusted only while this is true
        self.outages = self.changes = 0
        # This is when the watch last came up or delivered an event.
        self.last_contact = time.monotonic()
        self._notify, self._on_status = notify, on_status
        # For each object, when this process first saw each of its `timed_events()`, on the monotonic clock.
        self.first_seen: dict[str, dict[Hashable, float]] = {}

    def see(self, obj: T) -> None:
        """Record when this process first saw each of the object's `timed_events()`, such as its deletion."""
        if events := obj.timed_events():
            known, now = self.first_seen.get(obj.key, {}), asyncio.get_running_loop().time()
            same = events[0] in known  # otherwise this is a new object with the same name
            self.first_seen[obj.key] = {moment: known.get(moment, now) if same else now for moment in events}

    def adopt(self, obj: T) -> T:
        """Return the form of an object to keep in memory.

        If the cache has the same resourceVersion, that is the cached object, so a list does not hold a second copy.
        """
        known = self.store.get(obj.key)
        same = known is not None and known.metadata.resource_version == obj.metadata.resource_version
        return known if known is not None and same else for_cache(obj)

    async def relist(self, pages: AsyncIterator[list[T]]) -> None:
        vanished, changed = self.store.as_dict(), []
        async for page in pages:
            changed += [
                obj for obj in map(self.adopt, filter(_WORTH_CACHING, page)) if vanished.pop(obj.key, None) is not obj
            ]
        # Nothing relies on the store until the watch is up, so other tasks may run between the batches.
        for objects, deleted in ((changed, False), (list(vanished.values()), True)):
            for done, obj in enumerate(objects, 1):
                self._apply(obj, deleted)
                if done % _BATCH == 0:
                    await asyncio.sleep(0)
        if not self.synced:
            self.synced = True
            self._on_status()

    def event(self, obj: T, deleted: bool) -> None:
        self.last_contact = time.monotonic()
        self._apply(for_cache(obj), deleted or not obj.worth_caching)

    def _apply(self, obj: T, deleted: bool) -> None:
        if deleted:
            self.first_seen.pop(obj.key, None)
        else:
            self.see(obj)
        change = Change(self.store.remove(obj.key), None) if deleted else self._put(obj)
        if change.versions:
            self.changes += 1
            self._notify(change)

    def _put(self, obj: T) -> Change[T]:
        try:
            old = self.store.put(obj)
        except Exception as error:
            log.bug("cannot index an object", object=obj.title)
            obj = obj.as_unreadable(f"internal error: {error!r}")
            old = self.store.put(obj)
        if obj.unreadable and not (old and old.unreadable):
            log.warning("cannot read an object, so no rule judges it", object=obj.title, error=obj.unreadable)
        return Change(old, obj)

    def live(self, watching: bool) -> None:
        if watching:
            self.last_contact = time.monotonic()
        if watching != self.watching:
            self.watching = watching
            if not watching:
                self.outages += 1
            self._on_status()


class Cache:
    """Holds an informer for each watched kind, and the handlers that are told of their changes."""

    def __init__(self, api: Api, sources: Iterable[Source], scopes: dict[type[Object], Scope] | None = None):
        self._api = api
        self.informers: dict[type[Object], Informer[Any]] = {}
        self._handlers: list[Handler] = []
        self._status = asyncio.Event()
        for source in sources:
            kind = kind_of(source)
            if kind not in self.informers:
                scope = (scopes or {}).get(kind, EVERYTHING)
                self.informers[kind] = Informer(api, kind, scope, self._notify, self._status_changed)
            if isinstance(source, Index):
                self.informers[kind].store.index(source)  # build the index now, so that no request has to wait for it

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in self.informers.values():
                group.create_task(informer.watcher.run())

    def watching(self, kinds: Iterable[type[Object]]) -> bool:
        return all(self.informers[kind].watching for kind in kinds)

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait until `condition` holds. It is tested again whenever an informer syncs, or a watch goes up or down."""
        while not condition():
            await self._status.wait()

    async def wait_for_outage(self, timeout: float, kinds: Collection[type[Object]]) -> None:
        """Wait until the watch of one of these kinds has been down, however briefly, or for `timeout`."""

        def outages() -> int:
            return sum(self.informers[kind].outages for kind in kinds)

        before = outages()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self.until(lambda: outages() != before)

    def view(self) -> State:
        """Return the cached objects as a State. A kind whose watch is down is left out, since it may be stale."""
        stores, down = {}, []
        for kind, informer in self.informers.items():
            if informer.watching:
                stores[kind] = informer.store
            elif not informer.watcher.idle:
                down.append(kind)
        return State(stores, down, self._api.versions)

    def clock(self) -> Clock:
        return ObservedClock(self._api.transport.now(), self)

    @contextmanager
    def listening(self, handler: Handler) -> Iterator[None]:
        self._handlers.append(handler)
        try:
            yield
        finally:
            self._handlers.remove(handler)

    def export_metrics(self) -> None:
        for kind, informer in self.informers.items():
            metrics.CACHE_OBJECTS.labels(kind.__name__).set(len(informer.store))
            metrics.UNREADABLE.labels(kind.__name__).set(len(informer.store.unreadable))
            absent = informer.watcher.idle or (
                informer.watcher.error is not None and informer.watcher.error.status == 404
            )
            metrics.CACHE_AGE.labels(kind.__name__).set(0 if absent else time.monotonic() - informer.last_contact)

    def _notify(self, change: Change[Any]) -> None:
        for handler in self._handlers:
            try:
                handler(change)
            # The other handlers must still be called, and a controller's next rescan makes up for the missed change.
            except Exception:
                log.bug("a handler failed", object=change.subject.title)

    def _status_changed(self) -> None:
        self._status.set()
        self._status = asyncio.Event()


class ObservedClock(Clock):
    """A clock that measures the time since this process first saw an event, which cannot be before it happened.

    It never compares the clocks of two machines, so a wait is long enough under any skew. A replica that has just
    started waits for the full time again.
    """

    def __init__(self, now: float, cache: Cache) -> None:
        super().__init__(now)
        self._cache, self._monotonic = cache, asyncio.get_running_loop().time()

    def since(self, obj: Object, moment: Hashable, recorded: datetime | str | None) -> float:
        seen = self._cache.informers[type(obj)].first_seen.get(obj.key, {}).get(moment)
        if seen is None:  # neither a watch nor a list has it, so the request is about an object that has gone
            return super().since(obj, moment, recorded)
        return max(0, self._monotonic - seen)
