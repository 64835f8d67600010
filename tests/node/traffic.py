"""Steady connections to Services, from the node, while their addresses change."""

import errno
import itertools
import json
import selectors
import socket
import struct
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager

from tests.harness.binaries import binary

ECHO = """
import asyncio, uvloop
class Echo(asyncio.Protocol):
    def connection_made(self, transport): self.transport = transport
    def data_received(self, data): self.transport.write(data)
async def main():
    await (await asyncio.get_running_loop().create_server(Echo, "0.0.0.0", 8080, backlog=4096)).serve_forever()
uvloop.run(main())
"""
RATE = 600  # new connections a second
# TCP sends a lost SYN again after a second, so a connection that needed that counts as failed.
PATIENCE = 0.9
# With no version, the API server waits for its cache to catch up with all of etcd, and may give up.
WATCH = "/api/v1/namespaces/default/services?watch=1&labelSelector=crowd&resourceVersion=0"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


def _echoes(connection):
    try:
        connection.sendall(b"x")
        return connection.recv(1) == b"x"
    except OSError:
        return False


def answers(ip):
    with socket.socket() as connection:
        connection.settimeout(PATIENCE)
        return connection.connect_ex((ip, 80)) == 0 and _echoes(connection)


def _connect_in_turn(targets, newest, counts, over):
    """`newest` has addresses that are to be tried at once."""
    waiting, started = selectors.DefaultSelector(), time.monotonic()

    def connect(ip, age):
        connection = socket.socket()
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        counts[age] += 1
        if connection.connect_ex((ip, 80)) in (0, errno.EINPROGRESS):
            waiting.register(connection, selectors.EVENT_WRITE, (age, time.monotonic()))
        else:
            counts[f"{age} failed"] += 1
            connection.close()

    def end(key, failed):
        counts[f"{key.data[0]} failed"] += failed
        waiting.unregister(key.fileobj)
        key.fileobj.close()

    turns, made = itertools.count(), 0
    while not over.is_set() or waiting.get_map():
        while newest:
            connect(newest.pop(), "new")
        while not over.is_set() and made < (time.monotonic() - started) * RATE:
            connect(*targets[next(turns) % len(targets)])
            made += 1
        now = time.monotonic()
        for key, _ in waiting.select(0):
            end(key, bool(key.fileobj.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)))
        for key in [key for key in waiting.get_map().values() if now > key.data[1] + PATIENCE]:
            end(key, True)
        time.sleep(0.01)
    waiting.close()


@contextmanager
def steady(node, addresses, during):
    """An open connection to each address, and new ones to them and to each address that a watch shows them to get."""
    addresses, counts, over = list(addresses), Counter(), threading.Event()
    targets, newest = [(ip, "old") for ip in addresses], []
    held = [socket.create_connection((ip, 80), timeout=10) for ip in addresses]
    watch = subprocess.Popen([binary("kubectl"), "get", "--raw", WATCH], env=node.env, stdout=subprocess.PIPE)

    def follow():
        known = set(addresses)
        for line in watch.stdout:
            event = json.loads(line)
            assert event["type"] != "ERROR", event
            if (ip := event["object"]["spec"].get("clusterIP")) and ip not in known:
                known.add(ip)
                newest.append(ip)
                targets.append((ip, "new"))

    threads = [
        threading.Thread(target=follow),
        threading.Thread(target=_connect_in_turn, args=(targets, newest, counts, over)),
    ]
    for thread in threads:
        thread.start()
    started = time.monotonic()
    try:
        yield counts
        taken = time.monotonic() - started
        time.sleep(3)  # the traffic goes on through kube-proxy's last syncs
    finally:
        over.set()
        watch.terminate()
        for thread in threads:
            thread.join()
        watch.communicate()
    counts["open lost"] = sum(not _echoes(connection) for connection in held)
    for connection in held:
        connection.close()
    print(f"\n{during}, {taken:.0f} s: {dict(sorted(counts.items()))}")
