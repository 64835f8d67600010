"""A TCP proxy on loopback: a balancer with several backends, and a source of faults."""

import asyncio
import itertools
import threading
from contextlib import suppress

from tests.harness.process import free_port


class Proxy:
    def __init__(self, *backends, address=None):
        self.backends = list(backends)  # ports; as with a Service, a change affects only new connections
        self.host, self.port = address or ("127.0.0.1", free_port())
        self.refusing = False
        self.stalling = False  # new connections are silent too
        self._turn = itertools.count()
        self._links, self._silent = set(), set()
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()))

    def __enter__(self):
        self._thread.start()
        self._started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def silence(self):
        """The open connections stay open, and carry nothing ever again."""
        self._call(lambda: self._silent.update(self._links))

    def cut(self):
        self._call(lambda: [link.transport.abort() for link in self._links])

    def _call(self, action):
        async def call():
            action()

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, self.host, self.port)
        self._started.set()
        await self._stop.wait()
        server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for link in self._links:
                link.transport.abort()
            await asyncio.wait(others, timeout=0.1)

    async def _connect(self, reader, writer):
        links = {writer}
        self._links.add(writer)
        try:
            backends = list(self.backends)
            if backends and not self.refusing:
                back_reader, back = await asyncio.open_connection(
                    "127.0.0.1", backends[next(self._turn) % len(backends)]
                )
                links.add(back)
                self._links.add(back)
                if self.stalling:
                    self._silent |= links
                await asyncio.gather(self._pump(reader, back), self._pump(back_reader, writer))
        except OSError:
            pass
        finally:
            for link in links:
                link.close()
            self._links -= links
            self._silent -= links

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                if writer not in self._silent:
                    writer.write(data)
                    await writer.drain()
        if writer not in self._silent:
            writer.close()
