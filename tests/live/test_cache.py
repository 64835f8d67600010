"""The watcher and the cache."""

import asyncio

import pytest

from tests.harness.engine import ago, typed
from tests.harness.objects import node, service_cidr
from tests.harness.scripted import Script, page, paused, version
from webhook.kube.errors import ApiError, TooLarge
from webhook.live.cache import Cache
from webhook.model.core import Node
from webhook.model.networking import ServiceCIDR
from webhook.state.index import Groups, Index

A, B = version(node("a"), 1), version(node("b"), 2)


async def started(script, *sources):
    cache = Cache(script.api, sources or [Node])
    await script.start(cache.run())
    return cache


def names(cache):
    return sorted(cache.view().store(Node).keys())


@paused
async def test_a_watch_resumes_from_its_last_bookmark():
    script = Script(nodes=[A])
    cache = await started(script)
    script.send("nodes", "ADDED", B)
    script.send("nodes", "BOOKMARK", {"metadata": {"resourceVersion": "7"}})
    await asyncio.sleep(16)
    assert names(cache) == ["a", "b"]
    assert [watch.params["resourceVersion"] for watch in script.made("WATCH")] == ["1", "7"]
    assert len(script.made("GET")) == 1


@paused
async def test_after_a_410_nothing_is_believed_until_a_whole_list_has_come():
    script, heard = Script(nodes=[A]), []
    cache = await started(script)
    script.answer("GET", "nodes", page(B, more="x"), ApiError("gone", 410), page(B))
    with cache.listening(lambda change: heard.append((change.operation, change.subject.name))):
        script.send("nodes", "ERROR", {"message": "too old"})
        await asyncio.sleep(0.11)
        assert (Node in cache.view().complete, heard) == (False, [])
        await asyncio.sleep(1)
    assert (names(cache), heard) == (["b"], [("CREATE", "b"), ("DELETE", "a")])


@paused
async def test_failures_back_off_honour_retry_after_and_are_logged_each_time_they_recur(capfd):
    script = Script(nodes=[])
    script.answer("GET", "nodes", ApiError("busy", 429, 20), page(A))
    await started(script)
    await asyncio.sleep(21)
    assert [round(request.time) for request in script.made("GET")] == [0, 20]
    for _ in range(2):
        script.send("nodes", "", ApiError("cut"))
        await asyncio.sleep(5)
    assert capfd.readouterr().err.count('"error":"cut"') == 2


@paused
async def test_a_page_that_is_too_large_is_asked_for_in_smaller_ones():
    script = Script(nodes=[])
    script.answer("GET", "nodes", TooLarge("large"), TooLarge("large"), page(A, more="x"), page(B))
    assert names(await started(script)) == ["a", "b"]
    assert [request.params["limit"] for request in script.made("GET")] == ["1000", "100", "10", "10"]


@pytest.mark.parametrize("failing", ["watcher", "handler", "index"])
@paused
async def test_a_failure_is_contained(failing, capfd):
    def values(obj):
        return [1 / (failing != "index" or obj.name != "a" or bool(obj.unreadable))]

    script = Script(nodes=[])
    cache = await started(script, Index(Node, Groups, values))
    script.answer("GET", "nodes", page(A))
    with cache.listening(lambda _: 1 / (failing != "handler")):
        script.send("nodes", "ADDED", KeyError("bug") if failing == "watcher" else A)
        script.send("nodes", "ADDED", B)
        await asyncio.sleep(1)
    assert names(cache) == ["a", "b"]
    assert cache.view().store(Node).unreadable == ({"a"} if failing == "index" else set())
    assert "Traceback" in capfd.readouterr().err


@paused
async def test_a_wait_counts_from_first_sight_whatever_the_object_says():
    ending = version(service_cidr("a", "10.1.0.0/24", deletionTimestamp=ago(3600)), 1)
    script = Script(servicecidrs=[ending])
    cache = await started(script, ServiceCIDR)

    def waited(obj):
        return round(cache.clock().since(typed(obj), obj["metadata"]["uid"], typed(obj).metadata.deletion_timestamp))

    await asyncio.sleep(4)
    script.send("servicecidrs", "MODIFIED", version(ending, 2))
    await asyncio.sleep(1)
    assert waited(ending) == 5
    namesake = ending | {"metadata": ending["metadata"] | {"uid": "other"}}
    script.send("servicecidrs", "MODIFIED", version(namesake, 3))
    await asyncio.sleep(1)
    assert waited(namesake) == 1
