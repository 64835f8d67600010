"""Reading a request's body and timeout, within limits."""

import asyncio
import re

from starlette.types import Receive, Scope

from webhook.admission.limit import Limit
from webhook.admission.review import BadRequest

# An object and its old form of 3 MiB each, and room for the rest.
MAX_BODY = 7 * 2**20
_SMALL_BODY = 2**18
_BODY_SECONDS = 10
_DEFAULT_TIMEOUT, _LONGEST_TIMEOUT = 10, 30
_TIMEOUT = re.compile(rb"(?:^|&)timeout=([0-9]{1,6}(?:\.[0-9]+)?)(ms|s)(?:&|$)")


def timeout_of(scope: Scope) -> float:
    """A little less than the API server waits, so that it hears why there is no verdict."""
    match = _TIMEOUT.search(scope["query_string"])
    seconds = float(match[1]) / (1000 if match[2] == b"ms" else 1) if match else _DEFAULT_TIMEOUT
    # The API server rounds what it has left up to whole seconds.
    return min(seconds, _LONGEST_TIMEOUT) * 0.9


class BodyReader:
    def __init__(self) -> None:
        self._large = Limit(8, "large requests are being received")

    async def read(self, scope: Scope, receive: Receive) -> bytes:
        headers = dict(scope["headers"])
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
            raise BadRequest(415, "the Content-Type must be application/json")
        chunks: list[bytes] = []
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                if not await _receive(receive, chunks, _SMALL_BODY):
                    with self._large:
                        if not await _receive(receive, chunks, MAX_BODY):
                            raise BadRequest(413, f"the body is over {MAX_BODY >> 20} MiB")
        except TimeoutError:
            raise BadRequest(408, f"the body did not arrive within {_BODY_SECONDS}s") from None
        return b"".join(chunks)


async def _receive(receive: Receive, chunks: list[bytes], most: int) -> bool:
    """Whether the body ended. Gives up once it is over `most` bytes."""
    size = sum(map(len, chunks))
    while size <= most:
        message = await receive()
        if message["type"] != "http.request":
            raise BadRequest(400, "the client went away")
        chunks.append(message["body"])
        size += len(message["body"])
        if not message["more_body"]:
            return size <= MAX_BODY
    return False
