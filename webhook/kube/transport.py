"""HTTP to the API server. Bodies stay raw: the client library's models cost 4 times the time of a list."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import aiohttp
import msgspec

from webhook import __version__
from webhook.kube.credentials import Credentials
from webhook.kube.errors import ApiError

_CONNECT_SECONDS = 3
_SILENCE_SECONDS = 30
_HEADERS = {
    "User-Agent": f"ipwarden/{__version__}",
    "Accept": "application/json",
    "Accept-Encoding": "identity",  # the API server takes longer to compress a list than to send it
}


class Transport:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._session = aiohttp.ClientSession(headers=_HEADERS, cookie_jar=aiohttp.DummyCookieJar())

    async def close(self) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
    ) -> bytes:
        async with self.open(method, path, params, body, content_type) as response:
            return await response.read()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response. Whatever goes wrong, also while it is read, is an ApiError."""
        credentials = self._credentials
        timeout = aiohttp.ClientTimeout(
            connect=_SILENCE_SECONDS, sock_connect=_CONNECT_SECONDS, sock_read=_SILENCE_SECONDS
        )
        try:
            for last_try in (False, True):
                await credentials.refresh()
                async with self._session.request(
                    method,
                    credentials.server + path,
                    params=params,
                    data=None if body is None else msgspec.json.encode(body),
                    headers={**credentials.headers, "Content-Type": content_type},
                    timeout=timeout,
                    allow_redirects=False,
                    **credentials.options,
                ) as response:
                    if response.status == 401 and not last_try:
                        credentials.expire()  # the token may have rotated
                        continue
                    if response.status >= 300:
                        raise _refusal(response, await response.read())
                    yield response
                    return
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(f"no answer from the API server at {credentials.server}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or type(error).__name__


def _refusal(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    message = f"{response.method} {response.url.path}: HTTP {response.status}"
    with suppress(msgspec.DecodeError, KeyError, TypeError):
        message = str(msgspec.json.decode(body)["message"])
    wait = response.headers.get("Retry-After", "")
    return ApiError(message, response.status, float(wait) if wait.isdecimal() else 0)
