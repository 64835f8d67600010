"""For unit tests beside the cluster tests: a clock that only moves when told, and answers from a script."""

import asyncio
import functools
import json
from collections import defaultdict, deque
from contextlib import asynccontextmanager
from types import SimpleNamespace

from tests.harness.engine import NOW
from webhook.kube.api import Api
from webhook.kube.errors import ApiError


class JumpingLoop(asyncio.SelectorEventLoop):
    """Its clock stands still, and jumps to the next timer when there is nothing else to do."""

    now = 0.0

    def __init__(self):
        super().__init__()
        select = self._selector.select

        def jump(timeout):
            assert timeout is not None, "it would wait for ever"
            self.now += timeout
            return select(0)

        self._selector.select = jump

    def time(self):
        return self.now


def paused(test):
    """Run a coroutine test on a JumpingLoop. What it leaves running is cancelled."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=JumpingLoop) as runner:
            runner.run(test(*args, **kwargs))

    return run


def version(obj, number):
    return obj | {"metadata": {"uid": "u"} | obj["metadata"] | {"resourceVersion": str(number)}}


def page(*items, version="1", more=""):
    return {"metadata": {"resourceVersion": version, "continue": more}, "items": items}


class Script:
    """Stands where the transport does. It keeps no objects: each answer is what the test says it is."""

    def __init__(self, **lists):
        """For each plural, the items of its list. The last answer to a request is repeated."""
        self.api, self.requests, self._tasks = Api(self), [], []
        self._answers = {("GET", plural): deque([page(*items)]) for plural, items in lists.items()}
        self._events = defaultdict(asyncio.Queue)

    def answer(self, method, path_end, *answers):
        """Each is a body, an exception to raise, or a coroutine function that gives one of those."""
        self._answers[method, path_end] = deque(answers)

    def send(self, plural, type_, obj):
        """An event on the watch. An exception as `obj` breaks the stream."""
        self._events[plural].put_nowait(obj if isinstance(obj, Exception) else {"type": type_, "object": obj})

    def made(self, method, path_end=""):
        return [r for r in self.requests if r.method == method and r.path.endswith(path_end)]

    async def start(self, *coroutines):
        self._tasks += map(asyncio.create_task, coroutines)
        await asyncio.sleep(0.01)

    async def authenticate(self):
        pass

    def now(self):
        return NOW + asyncio.get_running_loop().time()

    def _note(self, method, path, params, body=None):
        time = asyncio.get_running_loop().time()
        self.requests.append(SimpleNamespace(method=method, path=path, params=params or {}, body=body, time=time))

    async def request(self, method, path, params=None, body=None, content_type="", compressed=False):
        if path.count("/") == 3 and path.startswith("/apis/"):
            return json.dumps({"resources": [{"name": end} for _, end in self._answers]}).encode()
        self._note(method, path, params, body)
        ends = [end for verb, end in self._answers if verb == method and path.endswith(f"/{end}")]
        answers = self._answers[method, ends[0]] if ends else deque([ApiError("not found", 404)])
        answer = answers.popleft() if len(answers) > 1 else answers[0]
        answer = await answer() if callable(answer) else answer
        if isinstance(answer, Exception):
            raise answer
        return json.dumps(answer).encode()

    @asynccontextmanager
    async def open(self, method, path, params, patient):
        self._note("WATCH", path, params)
        events = self._events[path.rpartition("/")[2]]

        async def chunks():
            while True:
                try:
                    async with asyncio.timeout(int(params["timeoutSeconds"])):  # wait_for can swallow a cancellation
                        event = await events.get()
                except TimeoutError:
                    return
                if isinstance(event, Exception):
                    raise event
                line = json.dumps(event).encode() + b"\n"
                yield line[:9]
                yield line[9:]

        yield SimpleNamespace(content=SimpleNamespace(iter_any=chunks))
