import asyncio
import time
from random import Random

import pytest

from tests.harness.objects import node, service_cidr
from tests.harness.scripted import Script, page, paused, version
from webhook.engine.reads import ConcurrentRead, advance
from webhook.kube.errors import ApiError
from webhook.live.cache import Cache
from webhook.live.reader import LiveReader
from webhook.model.core import Namespace, Node
from webhook.model.net import cidr
from webhook.model.networking import ServiceCIDR
from webhook.servicecidr.coverage import RANGES
from webhook.state.state import Read

A = version(node("a"), 1)


async def reader_of(script):
    cache = Cache(script.api, [Node, Namespace])
    await script.start(cache.run())
    script.requests.clear()
    return LiveReader(script.api, cache)


async def names_after(reader, *reads, failures=None):
    def evaluate(state):
        return advance([*reads, *sorted(state.store(Node).keys())], state)

    return (await reader.settle(evaluate, time.monotonic(), None, failures)).items


@pytest.mark.parametrize(("live", "lists"), [(A, 0), (version(A, 2), 1)], ids=["cache-right", "cache-wrong"])
@paused
async def test_a_cache_that_is_wrong_about_one_object_is_replaced_by_a_list(live, lists):
    script = Script(nodes=[A], namespaces=[])
    reader = await reader_of(script)
    script.answer("GET", "nodes/a", live)
    script.answer("GET", "nodes", page(live, version(node("b"), 3)))
    assert await names_after(reader, Read(Node, "a")) == ["a", "b"][: 1 + lists]
    assert len(script.made("GET", "nodes")) == lists


@paused
async def test_reads_of_single_objects_are_bounded():
    script = Script(nodes=[A], namespaces=[])
    await names_after(await reader_of(script), *(Read(Namespace, f"n{number}") for number in range(200)))
    assert [request.path.rpartition("/")[2] for request in script.requests] == ["n0", "n1", "n2", "namespaces"]


@paused
async def test_a_list_is_shared_only_by_those_who_came_before_it_began():
    def slow(*items):
        return lambda: asyncio.sleep(1, page(*items))

    script = Script(nodes=[], namespaces=[])
    reader = await reader_of(script)
    script.answer("GET", "nodes", slow(), slow(A))
    first = asyncio.create_task(names_after(reader, Read(Node)))
    await asyncio.sleep(0.5)
    assert await asyncio.gather(first, *(names_after(reader, Read(Node)) for _ in range(9))) == [[], *[["a"]] * 9]
    assert len(script.made("GET")) == 2


@paused
async def test_a_failed_read_raises_or_is_noted_and_is_never_an_empty_list():
    script, failures = Script(nodes=[A], namespaces=[]), {}
    reader = await reader_of(script)
    script.answer("GET", "nodes", ApiError("forbidden", 403))
    with pytest.raises(ApiError):
        await names_after(reader, Read(Node))
    assert (await names_after(reader, Read(Node), failures=failures), list(failures)) == ([], [Node])


@paused
async def test_reads_that_are_asked_for_together_are_made_at_the_same_time():
    script = Script(nodes=[A], namespaces=[])
    reader = await reader_of(script)
    script.answer("GET", "namespaces", lambda: asyncio.sleep(1, page()))
    script.answer("GET", "nodes/a", lambda: asyncio.sleep(1, A))
    started = asyncio.get_running_loop().time()  # of a paused clock
    assert await names_after(reader, ConcurrentRead(Namespace), Read(Node, "a")) == ["a"]
    assert (round(asyncio.get_running_loop().time() - started), len(script.made("GET"))) == (1, 2)


@paused
async def test_each_list_of_ranges_is_what_the_api_server_sent_whatever_the_last_one_was():
    script, rng = Script(servicecidrs=[]), Random(1)
    cache = Cache(script.api, [RANGES])
    await script.start(cache.run())
    reader, stored = LiveReader(script.api, cache), {}

    def evaluate(state):
        prefixes = sorted((str(p), r.name) for p, r in state.overlapping(RANGES, cidr("10.0.0.0/8")))
        return advance([Read(ServiceCIDR), *prefixes], state)

    for number in range(2, 200):
        name = f"r{rng.randrange(8)}"
        stored[name] = version(service_cidr(name, f"10.{rng.randrange(4)}.0.0/16"), number)
        stored.pop(f"r{rng.randrange(12)}", None)
        script.answer("GET", "servicecidrs", page(*stored.values()))
        listed = (await reader.settle(evaluate, time.monotonic())).items
        assert listed == sorted((obj["spec"]["cidrs"][0], name) for name, obj in stored.items())
