"""What one client can make `serve` hold. `make bench ARGS=limits` measures the memory."""

import select
import socket
from contextlib import ExitStack, closing, suppress

import pytest

from tests.harness.client import unverified
from tests.harness.objects import external_node, review
from tests.harness.process import until
from webhook.server.http import MAX_CONNECTIONS

POST = b"POST /validate HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
GOOD = review("CREATE", external_node("default/vm", "192.0.2.77"))


def connect(warden, tls=True):
    plain = socket.create_connection(("127.0.0.1", warden.port if tls else warden.health_port), timeout=60)
    return closing(unverified().wrap_socket(plain) if tls else plain)


@pytest.mark.parametrize("tls", [True, False], ids=["webhook", "health"])
@pytest.mark.parametrize(
    ("start", "more"),
    [
        pytest.param(POST, b"a: b\r\n", id="many-headers"),
        pytest.param(POST + b"a: ", b"b", id="one-header"),
        pytest.param(b"GET /", b"a", id="url"),
        pytest.param(POST + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"a: b\r\n", id="trailers"),
        pytest.param(b"", b"GET /metrics HTTP/1.1\r\n\r\n", id="pipelined"),
    ],
)
def test_an_endless_head_is_cut_off(warden, tls, start, more):
    with connect(warden, tls) as connection, pytest.raises(OSError) as cut:
        connection.sendall(start)
        for _ in range(1000):
            connection.sendall(more * (2**16 // len(more)))
    assert not isinstance(cut.value, TimeoutError)
    assert warden.webhook.request("POST", "/validate", GOOD).ok


def test_large_bodies_share_a_limit_that_usual_ones_do_not_need(warden):
    large = review("CREATE", external_node("default/vm", "192.0.2.77", annotations={"a": "x" * 6 * 2**20}))
    with ExitStack() as stack:
        for _ in range(4):
            with suppress(OSError):
                stack.enter_context(connect(warden)).sendall(
                    POST + b"Content-Length: 7000000\r\n\r\n" + b" " * 6 * 10**6
                )
        until(lambda: warden.webhook.request("POST", "/validate", large).status == 429)
        assert warden.webhook.request("POST", "/validate", GOOD).ok
    until(lambda: warden.webhook.request("POST", "/validate", large).ok)


def test_idle_connections_make_way(warden):
    warden.health.close()
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(warden, tls=False)) for _ in range(MAX_CONNECTIONS + 1)]
        until(lambda: select.select(idle, [], [], 0)[0])  # one has been closed
        assert warden.health.request("GET", "/readyz").ok
