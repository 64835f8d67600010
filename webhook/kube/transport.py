"""Send HTTP requests to the API server.

Bodies are returned as raw bytes, because a list takes four times as long with the client library's models.
"""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime

import aiohttp
import msgspec

from webhook import __version__
from webhook.kube.credentials import Credentials
from webhook.kube.errors import ApiError, TooLarge
from webhook.model.secrets import without_url_credentials

MAX_ANSWER = 32 * 2**20  # a page that is larger is asked for again, with fewer objects
_CONNECT_SECONDS = 3
_SILENCE_SECONDS = 30
_MOST_RETRIES, _LONGEST_WAIT = 10, 60  # These limit the retries after a 429, as in client-go.
_TIMEOUT = aiohttp.ClientTimeout(connect=_SILENCE_SECONDS, sock_connect=_CONNECT_SECONDS, sock_read=_SILENCE_SECONDS)
_HEADERS = {
    "User-Agent": f"ipwarden/{__version__}",
    "Accept": "application/json",
    "Accept-Encoding": "identity",  # the API server takes longer to compress a list than to send it
}


class Transport:
    """Makes authenticated requests to the API server, and retries them after a 401 or a 429."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._session = aiohttp.ClientSession(headers=_HEADERS, cookie_jar=aiohttp.DummyCookieJar())
        self._date = ("", 0.0)  # the last Date header, and when it first came, on the monotonic clock
        self._parsed_date = ("", 0.0)

    async def close(self) -> None:
        await self._session.close()
        await self._credentials.close()

    async def authenticate(self) -> None:
        await self._credentials.current()

    def now(self) -> float:
        """Return the time by the API server's clock, which is the one that objects record. It may lag by a second."""
        text, received = self._date
        if text != self._parsed_date[0]:
            with suppress(ValueError):
                self._parsed_date = text, parsedate_to_datetime(text).timestamp()
        known = text and text == self._parsed_date[0]
        return self._parsed_date[1] + time.monotonic() - received if known else time.time()

    async def request(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
        compressed: bool = False,
    ) -> bytes:
        async with self.open(method, path, params, body, content_type, compressed=compressed) as response:
            chunks, size = [], 0
            async for chunk in response.content.iter_any():
                chunks.append(chunk)
                if (size := size + len(chunk)) > MAX_ANSWER:
                    raise TooLarge(f"the answer to {method} {path} is over the limit of {MAX_ANSWER >> 20} MiB")
            return b"".join(chunks)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
        patient: bool = True,
        compressed: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a request, and yield its successful response. Any failure, even while it is read, raises ApiError.

        If `patient` is false, a 429 is not retried here, and the caller must wait and try again.
        """
        renewed = False
        retries = _MOST_RETRIES if patient else 0
        headers = [("Content-Type", content_type)]
        if compressed:
            headers.append(("Accept-Encoding", "gzip"))
        while True:
            access = await self._credentials.current()
            try:
                async with self._session.request(
                    method,
                    access.server + path,
                    params=params,
                    data=None if body is None else msgspec.json.encode(body),
                    headers=[*access.headers, *headers],
                    timeout=_TIMEOUT,
                    allow_redirects=False,
                    **access.options,
                ) as response:
                    if (date := response.headers.get("Date", "")) != self._date[0]:
                        self._date = date, time.monotonic()
                    if response.status < 300:
                        yield response
                        return
                    refusal = _refusal(response, await response.read())
            except (aiohttp.ClientError, OSError) as error:
                message = f"no answer from the API server at {without_url_credentials(access.server)}: {_cause(error)}"
                raise ApiError(without_url_credentials(message)) from error
            if refusal.status == 401 and not renewed:  # the token may have rotated
                renewed = True
                self._credentials.expire(access)
            elif refusal.status == 429 and retries and refusal.retry_after <= _LONGEST_WAIT:
                retries -= 1
                await asyncio.sleep(refusal.retry_after or 1)
            else:
                raise refusal


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status} {error.message}"
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or type(error).__name__


def _refusal(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    message = f"{response.method} {response.url.path}: HTTP {response.status}"
    with suppress(msgspec.DecodeError, KeyError, TypeError):
        message = str(msgspec.json.decode(body)["message"])
    wait = response.headers.get("Retry-After", "")
    return ApiError(message, response.status, float(wait) if wait.isdecimal() else 0)
