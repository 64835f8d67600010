import asyncio
import time

import pytest

from tests.harness.objects import node
from tests.harness.scripted import Script, page, paused, version
from webhook.engine.reads import advance
from webhook.kube.errors import ApiError
from webhook.live.cache import Cache
from webhook.live.reader import LiveReader
from webhook.model.core import Namespace, Node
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
