"""Clocks, cores, and a load generator that is cheaper than any server that it drives."""

import asyncio
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import uvloop

from tests.harness.binaries import conda
from tests.harness.client import unverified

REGO = Path(__file__).parent / "rego"
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, OTHER_CORES = CORES[:1], CORES[1:] or CORES


def peer(name):
    return conda("opa==1.17.0", "conftest==0.68.0") / name


def say(what, *figures):
    print(f"{what:<50}", "; ".join(figures), flush=True)


def ms(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.2f} s"


def ip(number, first=10):
    return f"{first}.{number >> 16}.{number >> 8 & 255}.{number & 255}"


@contextmanager
def on(cores):
    """This thread, and the processes that it starts meanwhile, stay on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def medians(*jobs, rounds):
    """The jobs take turns, so that a change in the machine's speed falls on all alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            taken.append(time.perf_counter() - started)
    return [median(taken[1:]) for taken in times]


def create_all(cluster, objects):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(cluster.create, objects))


class Load(NamedTuple):
    latencies: list[float]
    seconds: float
    answers: list[dict]  # each different response

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    @property
    def median(self):
        return median(self.latencies)

    @property
    def p99(self):
        return quantiles(self.latencies, n=100)[-1]


def load(port, path, body, connections=1, seconds=2.0, until=None):
    """Each connection sends its next request when the last is answered; for some seconds, or until told."""
    data = json.dumps(body).encode()
    request = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    request = f"{request}Content-Length: {len(data)}\r\n\r\n".encode() + data
    latencies, bodies = [], set()

    async def drive(reader, writer, over):
        while not over():
            started = time.perf_counter()
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            answer = await reader.readexactly(int(head.partition(b"content-length:")[2].split(None, 1)[0]))
            latencies.append(time.perf_counter() - started)
            assert head.startswith(b"http/1.1 200"), answer
            bodies.add(answer)
        writer.close()

    async def main():
        streams = [await asyncio.open_connection("127.0.0.1", port, ssl=unverified()) for _ in range(connections)]
        started = time.perf_counter()
        over = until or (lambda: time.perf_counter() > started + seconds)
        await asyncio.gather(*(drive(*stream, over) for stream in streams))
        return time.perf_counter() - started

    with on(OTHER_CORES):
        taken = uvloop.run(main())
    return Load(latencies, taken, [json.loads(answer)["response"] for answer in bodies])
