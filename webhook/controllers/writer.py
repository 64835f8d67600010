"""Make a controller's writes, and return from each one only when the cache shows it.

A reconcile therefore always sees the controller's earlier writes. The watch event that reports a write is called its
echo here.
"""

import asyncio
from typing import Any

from webhook.controllers.pacing import ConflictDetector, TokenBucket
from webhook.engine.controller import Controller, Write
from webhook.kube.api import Api
from webhook.live.cache import Cache
from webhook.model.config import Config
from webhook.model.meta import Change, Object
from webhook.telemetry import log, metrics

_ECHO_SECONDS = 5


def _digest(obj: Object) -> int:
    return hash(repr(obj.checked_fields()))


class Writer:
    """Makes the writes of one controller, within that controller's rate limit."""

    def __init__(self, controller: Controller, api: Api, cache: Cache, config: Config) -> None:
        self._controller, self._api, self._cache, self._config = controller, api, cache, config
        self._bucket = TokenBucket()
        self._rivalry = ConflictDetector()
        self._echoes: dict[str, asyncio.Event] = {}
        # For each object from which the API server pruned fields of the last write: the resourceVersion that the write
        # produced, and a digest of what was sent.
        self._pruned: dict[str, tuple[str, int]] = {}
        self.contested: Object | None = None  # the object over which another writer fights, once that is detected

    def observe(self, change: Change[Any]) -> None:
        """Handle a change in the cache. It is either the echo of a write of ours, or the work of another writer."""
        target = change.subject.title
        if change.new is None:
            self._pruned.pop(target, None)
        if echo := self._echoes.pop(target, None):
            echo.set()
        elif self._controller.rival_advice:
            cosmetic = (
                change.operation == "UPDATE" and change.versions[0].checked_fields() == change.subject.checked_fields()
            )
            if not cosmetic and self._rivalry.undone(target, asyncio.get_running_loop().time()):
                self.contested = change.subject

    def _would_be_pruned(self, change: Change[Any]) -> bool:
        """Return whether this change repeats a write from which the API server has already pruned fields.

        The API server drops the fields that a CRD does not define, so writing them again would change nothing.
        """
        old, new, last = change.old, change.new, self._pruned.get(change.subject.title)
        if not (last and old and new and old.metadata == new.metadata):
            return False
        return last == (old.metadata.resource_version, _digest(new))

    async def write(self, key: str, write: Write) -> None:
        controller, change = self._controller, write.change
        if self._would_be_pruned(change):
            return
        if controller.rate:
            rate = controller.rate(self._cache.view(), self._config)
            await asyncio.sleep(self._bucket.reserve(asyncio.get_running_loop().time(), *rate))
        subject = change.old or change.subject
        target, informer = subject.title, self._cache.informers[type(subject)]
        echo = self._echoes[target] = asyncio.Event()
        try:
            written = await self._api.write(change, write.subresource)
            metrics.WRITES.labels(controller.name, change.operation).inc()
            log.info("wrote", controller=controller.name, operation=change.operation, object=subject.title)
            if written and change.new and written.checked_fields() != change.new.checked_fields():
                self._pruned[target] = written.metadata.resource_version, _digest(change.new)
            if controller.rival_advice:
                self._rivalry.wrote(target, key, asyncio.get_running_loop().time())
            # A write that changes nothing causes no watch event, so there is nothing to wait for. Removing the last
            # finalizer does not produce a new resourceVersion either.
            if written is None or written.metadata.resource_version != subject.metadata.resource_version:
                async with asyncio.timeout(_ECHO_SECONDS):
                    await echo.wait()
        except TimeoutError:
            if informer.watching:  # the watch seems to be up, but it has missed this write
                informer.watcher.restart()
                await self._cache.wait_for_outage(_ECHO_SECONDS, [type(subject)])
        finally:
            self._echoes.pop(target, None)
