"""uvicorn, set up for an API server as its client, and stopped by its owner and not by signals."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhook.model.errors import UserError

# The API server keeps an idle connection for 90 s. Closing it sooner races with its next request.
_KEEP_ALIVE_SECONDS = 120
_DRAIN_SECONDS = 20


class _Coalescing:
    """A transport that sends a response's head and body together: apart, they cost a fifth of each request."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._soon = transport, asyncio.get_running_loop().call_soon
        self._pending = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._pending:
            self._soon(self._flush)
        self._pending += data

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        data, self._pending = self._pending, b""
        if data and not self.is_closing():
            self._transport.write(data)


class _Protocol(HttpToolsProtocol):
    def connection_made(self, transport: Any) -> None:
        super().connection_made(cast(asyncio.Transport, _Coalescing(transport)))


class Listener(uvicorn.Server):
    def __init__(self, app: ASGIApp, address: tuple[str, int], tls: ssl.SSLContext | None = None) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_Protocol,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
                ssl_context_factory=(lambda *_: tls) if tls else None,
            )
        )
        self._socket = _bind(*address)

    async def listen(self) -> None:
        await self.serve([self._socket])

    def stop(self, delay: int = 0) -> None:
        """Serve for `delay` seconds more, closing each connection after its next reply, then drain."""
        self.config.timeout_lame_duck = delay
        self.should_exit = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _bind(host: str, port: int) -> socket.socket:
    everywhere = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if everywhere or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=everywhere, backlog=2048)
    except OSError as error:
        raise UserError(f"cannot listen on {host}:{port}: {error.strerror}") from error
