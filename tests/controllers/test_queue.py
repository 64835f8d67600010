import asyncio

import pytest

from tests.harness.scripted import paused
from webhook.controllers.pacing import ConflictDetector, TokenBucket
from webhook.controllers.queue import WorkQueue


def on_paused_clock(test):
    @paused
    async def run():
        await test(WorkQueue(backoff=(1, 100)), asyncio.get_running_loop().time)

    return run


async def assert_empty(queue):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(queue.take(), 1000)


@on_paused_clock
async def test_keys_deduplicate_and_the_earlier_deadline_wins(queue, clock):
    for delay in (5, 2, 9):
        queue.add("a", delay)
    assert (await queue.take(), clock()) == (("a", 2), 2)
    queue.done("a")
    await assert_empty(queue)


@on_paused_clock
async def test_a_key_added_while_in_work_runs_again_but_not_beside_itself(queue, _):
    queue.add("a")
    await queue.take()
    queue.add("a")
    await assert_empty(queue)
    queue.done("a")
    assert (await queue.take())[0] == "a"


@on_paused_clock
async def test_retries_back_off_to_a_cap_and_never_end(queue, clock):
    waits = []
    for attempt in range(2000):
        if attempt == 1999:
            queue.forget("a")
        started = clock()
        queue.retry("a")
        await queue.take()
        queue.done("a")
        waits.append(round(clock() - started))
    assert waits == [1, 2, 4, 8, 16, 32, 64, *[100] * 1992, 1]


def test_the_bucket_allows_a_burst_and_then_the_rate():
    bucket = TokenBucket()
    assert [bucket.reserve(100, rate=10, burst=2) for _ in range(4)] == [0, 0, 0.1, 0.2]
    assert bucket.reserve(200, rate=10, burst=2) == 0


def test_one_sweep_by_hand_is_no_fight_but_undone_repairs_are():
    rivalry, verdicts = ConflictDetector(), []
    for round_ in range(5):
        slices = [f"{round_}-{n}" for n in range(50)]
        for name in slices:
            rivalry.wrote(name, "ns", round_)
        verdicts.append(any([rivalry.undone(name, round_) for name in slices]))  # noqa: C419
    assert verdicts == [False, False, False, False, True]


def test_accidents_far_apart_never_add_up():
    rivalry = ConflictDetector()
    for now in range(0, 2000, 100):
        rivalry.wrote("a", "ns", now)
        assert not rivalry.undone("a", now + 1)
