"""The runner and the writer, with a controller that labels Nodes."""

import asyncio

from tests.harness.engine import context, state_of
from tests.harness.objects import node
from tests.harness.scripted import Script, paused, version
from webhook.controllers.runner import Runner
from webhook.engine.controller import Controller, Write
from webhook.kube.errors import ApiError
from webhook.live.cache import Cache
from webhook.live.reader import LiveReader
from webhook.model.core import Node
from webhook.model.meta import Change
from webhook.telemetry.supervise import supervised

BARE = version(node("a"), 1)


def done(number, name="a"):
    return version(node(name, "10.1.0.0/24"), number)


def reconcile(key, ctx):
    stored = ctx.state.get(Node, key)
    if not stored.spec.pod_cidr:
        yield Write(Change(stored, stored.with_meta(finalizers=("a/b",))), on_failure=("Failed", stored))


async def run(script, keys=lambda state: state.all(Node).keys(), **pace):
    controller = Controller("test", (Node,), (), keys, lambda change, _: [change.subject.key], reconcile, **pace)
    cache = Cache(script.api, [Node])
    runner = Runner(controller, script.api, LiveReader(script.api, cache), context(state_of()).policy, 10)
    script.answer("POST", "events", {})
    await script.start(cache.run(), supervised("test", runner.run))


def echoed(script, obj, after=0):
    """An answer to a write, which the watch shows too."""

    async def answer():
        asyncio.get_running_loop().call_later(after, script.send, "nodes", "MODIFIED", obj)
        return obj

    return answer


@paused
async def test_a_write_is_conditional_and_is_not_repeated_while_the_cache_lags():
    script = Script(nodes=[BARE])
    script.answer("PATCH", "nodes/a", echoed(script, done(2), after=3))
    await run(script)
    await asyncio.sleep(120)
    assert [request.body["metadata"] for request in script.made("PATCH")] == [
        {"finalizers": ("a/b",), "resourceVersion": "1"}
    ]


@paused
async def test_a_watch_that_does_not_show_a_write_is_started_again():
    script = Script(nodes=[BARE])
    script.answer("PATCH", "nodes/a", done(2))
    await run(script)
    await asyncio.sleep(6)
    assert [round(request.time) for request in script.made("WATCH")] == [0, 5]


@paused
async def test_a_failure_backs_off_and_raises_one_event_and_a_conflict_none():
    script = Script(nodes=[BARE])
    script.answer("PATCH", "nodes/a", ApiError("conflict", 409), *[ApiError("no", 403)] * 3, echoed(script, done(2)))
    await run(script, backoff=(1, 100), delay=0)
    await asyncio.sleep(50)
    assert [round(request.time) for request in script.made("PATCH", "nodes/a")] == [0, 1, 3, 7, 15]
    assert [(event.body["reason"], event.body["message"]) for event in script.made("POST")] == [("Failed", "no")]


@paused
async def test_writes_keep_to_the_rate():
    script = Script(nodes=[version(node(name), 1) for name in "abcd"])
    for name in "abcd":
        script.answer("PATCH", f"nodes/{name}", echoed(script, done(2, name)))
    await run(script, rate=lambda *_: (0.5, 2), delay=0)
    await asyncio.sleep(10)
    assert [round(request.time) for request in script.made("PATCH")] == [0, 0, 2, 4]


@paused
async def test_it_stops_when_another_writer_keeps_undoing_its_work():
    script = Script(nodes=[BARE])
    script.answer("PATCH", "nodes/a", echoed(script, done(2)))
    await run(script, rival_advice="Stop the other one.")
    for number in range(3, 20):
        await asyncio.sleep(1)
        script.send("nodes", "MODIFIED", version(BARE, number))
    assert (len(script.made("PATCH")), script.made("POST")[0].body["reason"]) == (5, "AnotherWriter")


@paused
async def test_an_unreadable_object_is_not_written_and_a_controller_that_fails_starts_again():
    script = Script(nodes=[version(node("odd") | {"spec": 7}, 1), BARE])
    script.answer("PATCH", "nodes/a", echoed(script, done(2)))
    failures = [KeyError("bug")]

    def keys(state):
        if failures:
            raise failures.pop()
        return state.all(Node).keys()

    await run(script, keys)
    await asyncio.sleep(5)
    assert [request.path for request in script.made("PATCH")] == ["/api/v1/nodes/a"]
