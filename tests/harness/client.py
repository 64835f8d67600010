"""A small JSON client that keeps one connection per thread."""

import http.client
import json
import select
import ssl
import threading
from typing import Any, NamedTuple


class Reply(NamedTuple):
    status: int
    body: Any
    warnings: list[str]

    @property
    def ok(self):
        return self.status < 300

    @property
    def message(self):
        return self.body.get("message", "") if isinstance(self.body, dict) else self.body


def unverified():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class Client:
    def __init__(self, port, tls=None, token=None, host="127.0.0.1"):
        self._address, self._tls = (host, port), tls
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._connections = {}

    def close(self):
        while self._connections:
            self._connections.popitem()[1].close()

    def raw(self, method, path, body=None, content_type="application/json"):
        """The response and its bytes."""
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = (
                http.client.HTTPSConnection(*self._address, timeout=60, context=self._tls)
                if self._tls
                else http.client.HTTPConnection(*self._address, timeout=60)
            )
        connection = self._connections[thread]
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # the server has closed it as idle
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            connection.request(method, path, data, {**self._headers, "Content-Type": content_type})
            response = connection.getresponse()
            return response, response.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            raise

    def request(self, method, path, body=None, content_type="application/json"):
        """Status 0 means that there was no answer."""
        for _ in range(2 if method == "GET" else 1):  # an idle connection may have been closed
            try:
                response, data = self.raw(method, path, body, content_type)
            except (OSError, http.client.HTTPException) as error:
                failure = repr(error)
                continue
            is_json = "json" in response.getheader("Content-Type", "")
            warnings = [json.loads(w.partition(" - ")[2]) for w in response.headers.get_all("Warning", [])]
            return Reply(response.status or 0, json.loads(data) if is_json else data.decode(), warnings)
        return NoReply(0, failure, [])


class NoReply(Reply):
    ok = False
