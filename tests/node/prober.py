"""One client, in a network namespace of the fleet. Its arguments are its own address and its node's.

The first line of its input lists the Services. Each later line names one that has changed, with its address.
It prints `ready`, probes until its input ends and cached DNS answers have expired, and prints the results as JSON.
"""

import asyncio
import errno
import json
import random
import socket
import struct
import sys
import time
from collections import Counter

import uvloop

DNS, DNS_PORTS, TTL = "10.96.0.10", {"name": 53, "uncached name": 54}, 5
RATE = 40  # probes a second, besides those that a change sets off
PATIENCE = 5
LONGEST_RUN = 300
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_TOTAL_RETRANSMITS = struct.Struct("100xI")  # in Linux's tcp_info


class Failure(Exception):
    """The reason, and any detail."""


def new_socket(kind):
    made = socket.socket(type=kind)
    made.setblocking(False)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
    return made


async def connect(connection, address):
    await asyncio.wait_for(asyncio.get_running_loop().sock_connect(connection, address), PATIENCE)


async def exchange(connection, request=b"?"):
    connection.send(request)
    return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(connection, 512), PATIENCE)


async def resolve(name, port):
    question = b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0\0\1\0\1"
    with new_socket(socket.SOCK_DGRAM) as resolver:
        resolver.connect((DNS, port))
        try:
            reply = await exchange(resolver, struct.pack("!6H", random.getrandbits(16), 0x100, 1, 0, 0, 0) + question)
        except (OSError, TimeoutError) as error:
            raise Failure("no DNS reply", repr(error)) from None
    _, flags, _, answers = struct.unpack_from("!4H", reply)
    at = 12 + len(question)
    for _ in range(answers):
        while 0 < reply[at] < 0xC0:  # a name is labels, and then a zero or a pointer
            at += 1 + reply[at]
        at += 2 if reply[at] else 1
        kind, _, _, length = struct.unpack_from("!HHIH", reply, at)
        at += 10 + length
        if kind == 1:
            return socket.inet_ntoa(reply[at - 4 : at])
    raise Failure("no DNS record", f"rcode {flags & 15}, {answers} aliases")


def ways_to(target):
    addresses = ["old", "new"] if "new" in target else ["old"]
    over_udp = [f"{way} UDP" for way in addresses] if target["udp"] else []
    return [*addresses, *DNS_PORTS, *over_udp, *(["node port"] if target["node port"] else [])]


class Prober:
    def __init__(self, address, node, targets):
        self.address, self.node, self.targets = address, node, targets
        self.made, self.failures, self.tasks = Counter(), [], set()
        self.end = time.monotonic() + LONGEST_RUN

    def start(self, work):
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(lambda done: done.exception() or self.tasks.remove(done))

    def fail(self, name, way, started, address, error):
        if isinstance(error, Failure):
            reason, detail = error.args
        else:
            reason, detail = "timed out" if isinstance(error, TimeoutError) else errno.errorcode[error.errno], ""
        failure = {"service": name, "way": way, "time": started, "to": address, "reason": reason, "detail": detail}
        self.failures.append(failure)

    async def check_answer(self, connection, target, masqueraded=False):
        backend, _, client = (await exchange(connection)).decode().partition(" ")
        if backend != target["backend"]:
            raise Failure("another backend", backend)
        if client != self.address and not masqueraded:
            raise Failure("masqueraded", client)

    async def address_of(self, target, way):
        if way in DNS_PORTS:
            return await resolve(target["name"], DNS_PORTS[way]), 80
        return (self.node, target["node port"]) if way == "node port" else (target[way.removesuffix(" UDP")], 80)

    async def probe(self, name, way):
        target, started, address, udp = self.targets[name], time.time(), None, way.endswith("UDP")
        self.made[way] += 1
        try:
            address = await self.address_of(target, way)
            with new_socket(socket.SOCK_DGRAM if udp else socket.SOCK_STREAM) as connection:
                await connect(connection, address)
                if not udp:
                    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TOTAL_RETRANSMITS.size)
                    if resent := _TOTAL_RETRANSMITS.unpack(info)[0]:
                        raise Failure("SYN sent again", f"{resent} times")
                await self.check_answer(connection, target, masqueraded=way == "node port")
        except (Failure, OSError, TimeoutError) as error:
            self.fail(name, way, started, address, error)

    async def keep_open(self, name, connection):
        self.made["open"] += 1
        with connection:
            try:
                while time.monotonic() < self.end:
                    await asyncio.sleep(random.uniform(1, 3))
                    await self.check_answer(connection, self.targets[name])
            except (Failure, OSError, TimeoutError) as error:
                self.fail(name, "open", time.time(), None, error)

    async def follow(self):
        """A Service is tried at once when it changes, since that is when it is most likely to fail."""
        changes = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(changes), sys.stdin)
        async for line in changes:
            name, address = json.loads(line)
            if address and address != self.targets[name]["old"]:
                self.targets[name]["new"] = address
            for way in ways_to(self.targets[name]):
                self.start(self.probe(name, way))
        self.end = time.monotonic() + TTL + 1

    async def run(self):
        for name, target in self.targets.items():
            await connect(connection := new_socket(socket.SOCK_STREAM), (target["old"], 80))
            self.start(self.keep_open(name, connection))
        self.start(self.follow())
        print("ready", flush=True)
        turns = []
        while time.monotonic() < self.end:
            if not turns:
                turns = [(name, way) for name, target in self.targets.items() for way in ways_to(target)]
                random.shuffle(turns)
            self.start(self.probe(*turns.pop()))
            await asyncio.sleep(1 / RATE)
        await asyncio.wait_for(asyncio.gather(*self.tasks), 4 * PATIENCE)
        print(json.dumps({"made": self.made, "failures": self.failures}))


if __name__ == "__main__":
    uvloop.run(Prober(*sys.argv[1:], json.loads(input())).run())
