"""Keep track of one kind by listing it and then watching it.

When a watch ends, it is resumed where that is possible, and otherwise the kind is listed again. Each failure is
followed by a backoff.
"""

import asyncio
import random
from collections.abc import AsyncIterator
from typing import Generic, Protocol

import msgspec

from webhook.kube.api import EVERYTHING, Api, Scope, stored
from webhook.kube.errors import ApiError, NotServed
from webhook.model.decoding import decode_json
from webhook.model.kinds import KINDS
from webhook.model.meta import T
from webhook.telemetry import log

# A dead connection looks like a quiet cluster until the stream outlives its timeout, so the timeout is short.
_STREAM_SECONDS = (10, 15)
_SLACK_SECONDS = 3
_FIRST_RETRY, _LAST_RETRY = 0.1, 3.0
# Most clusters lack most of the optional kinds, so asking for those at the usual pace would be a burst at each start.
_FIRST_IDLE_RETRY, _LAST_IDLE_RETRY = 3.0, 10.0


class Sink(Protocol[T]):
    """Receives the objects and events that a Watcher reads."""

    async def relist(self, pages: AsyncIterator[list[T]]) -> None:
        """Replace all objects with those in `pages`. If the list fails partway, none of it may be applied."""

    def event(self, obj: T, deleted: bool) -> None: ...

    def live(self, watching: bool) -> None: ...


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class _Status(msgspec.Struct):
    message: str = ""


class Watcher(Generic[T]):
    """Lists and watches one kind, and passes what it sees to a sink."""

    def __init__(self, api: Api, model: type[T], sink: Sink[T], scope: Scope = EVERYTHING) -> None:
        self._api, self._model, self._sink, self._scope = api, model, sink, scope.of(model)
        self._version = ""  # the resourceVersion to resume from, or empty if a list must come first
        self._stream: asyncio.Timeout | None = None
        self.error: ApiError | None = None  # why the watch is down, or None while it is up
        self.idle = False  # True if the kind is optional, and the cluster lacks it or does not allow listing it.

    def restart(self) -> None:
        """Give up on the current stream, which is known to be missing events."""
        if self._stream and not self._stream.expired():
            self._stream.reschedule(0)

    async def run(self) -> None:
        delay = _FIRST_RETRY
        while True:
            try:
                if not self._version:
                    await self._sink.relist(self._pages())
                await self._watch()
                delay = _FIRST_RETRY
                continue
            except ApiError as error:
                failure = error
            except Exception as error:
                failure = ApiError(f"internal error: {error!r}", 410)
                if str(failure) != str(self.error):
                    log.bug("the watcher failed", kind=self._model.__name__)
            await self._failed(failure)
            if self.idle:
                delay = max(delay, _FIRST_IDLE_RETRY)
            await asyncio.sleep(max(failure.retry_after, delay * random.uniform(0.5, 1)))
            delay = min(2 * delay, _LAST_IDLE_RETRY if self.idle else _LAST_RETRY)

    async def _failed(self, error: ApiError) -> None:
        self._sink.live(False)
        absent = isinstance(error, NotServed) and KINDS[self._model].custom
        if str(error) != str(self.error):
            (log.info if absent else log.warning)("not watching", kind=self._model.__name__, error=error)
        self.error, self.idle = error, KINDS[self._model].optional and error.status in (403, 404)
        if error.status == 404:
            self._api.rediscover(self._model)
        if error.status in (404, 410, 504):  # 504: the version is newer than the server's, as after a restore
            self._version = ""
        if absent:
            await self._sink.relist(_nothing())

    async def _pages(self) -> AsyncIterator[list[T]]:
        async for page in self._api.pages(self._model, self._scope):
            yield page.items
        self._version = page.metadata.resource_version

    async def _watch(self) -> None:
        seconds = random.randint(*_STREAM_SECONDS)
        params = {
            **self._scope.params,
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        path = await self._api.path(self._model, self._scope.namespace)
        # This is done before the timeout starts, because an exec plugin may take far longer than the API server.
        await self._api.transport.authenticate()
        clock = asyncio.get_running_loop().time
        started = clock()
        try:
            async with (
                asyncio.timeout(_SLACK_SECONDS) as self._stream,
                self._api.transport.open("GET", path, params, patient=False) as response,
            ):
                if not self._stream.expired():
                    self._stream.reschedule(clock() + seconds + _SLACK_SECONDS)
                self.error, self.idle = None, False
                self._sink.live(True)
                partial = bytearray()  # one line can be megabytes
                async for chunk in response.content.iter_any():
                    partial += chunk
                    if b"\n" in chunk:
                        *lines, partial = partial.split(b"\n")
                        for line in lines:
                            self._handle(line)
        except TimeoutError:
            raise ApiError("the watch went silent") from None
        finally:
            self._stream = None
        if clock() - started < 1:
            raise ApiError("the watch closed at once")

    def _handle(self, line: bytearray) -> None:
        try:
            event = decode_json(line, _Event)
            if event.type == "ERROR":
                raise ApiError(decode_json(event.object, _Status).message, 410)
        except msgspec.DecodeError as error:
            raise ApiError(f"the watch sent an unreadable event: {error}", 410) from error
        obj = stored(event.object, self._model)
        self._version = obj.metadata.resource_version
        if event.type != "BOOKMARK":
            self._sink.event(obj, event.type == "DELETED")


async def _nothing() -> AsyncIterator[list[T]]:
    yield []
