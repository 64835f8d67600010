"""`serve` with 100,000 addresses. Those are a recorded response, renamed; all else goes to the real API server."""

import asyncio
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from aiohttp import ClientError, ClientSession, ClientTimeout, web

from tests.bench.measure import SERVER_CORE, ip, load, ms, on, say
from tests.harness.objects import review, service_cidr
from tests.harness.process import free_port, until
from tests.harness.warden import Warden

SIZE = 100_000


class Replay:
    def __init__(self, cluster):
        self.port, self._cluster = free_port(), cluster
        recorded = cluster.list("IPAddress")[0]
        text = json.dumps(recorded, separators=(",", ":"))
        name, parent = recorded["metadata"]["name"], recorded["spec"]["parentRef"]["name"]
        self._items = [
            text.replace(f'"{name}"', f'"{ip(n + (96 << 16))}"').replace(f'"{parent}"', f'"service-{n}"').encode()
            for n in range(SIZE)
        ]
        self.expired, self.watches, self.over = False, 0, False

    async def _addresses(self, request):
        if "watch" not in request.query:
            first = int(request.query.get("continue", 0))
            last = first + int(request.query["limit"])
            meta = json.dumps({"resourceVersion": "1", "continue": str(last) if last < SIZE else ""}).encode()
            return web.Response(body=b'{"metadata":%s,"items":[%s]}' % (meta, b",".join(self._items[first:last])))
        response = web.StreamResponse()
        await response.prepare(request)
        self.watches += 1
        end = time.monotonic() + int(request.query["timeoutSeconds"])
        while not (self.expired or self.over) and time.monotonic() < end:
            await asyncio.sleep(0.05)
        if self.expired:
            self.expired, self.watches = False, 0
            await response.write(b'{"type":"ERROR","object":{"code":410,"message":"too old resource version"}}\n')
        return response

    async def _forward(self, request):
        url = f"https://127.0.0.1:{self._cluster.port}{request.path_qs}"
        response = web.StreamResponse()
        with suppress(ClientError, ConnectionError):
            async with self._session.request(
                request.method, url, headers=request.headers, data=await request.read(), ssl=False
            ) as upstream:
                response.set_status(upstream.status)
                await response.prepare(request)
                async for chunk in upstream.content.iter_any():
                    await response.write(chunk)
        return response

    async def serve(self, listening):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._cluster.folder / "pki/tls.crt", self._cluster.folder / "pki/tls.key")
        app = web.Application()
        app.add_routes(
            [web.get(self._cluster.path("IPAddress"), self._addresses), web.route("*", "/{_:.*}", self._forward)]
        )
        runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await runner.setup()
        async with ClientSession(timeout=ClientTimeout()) as self._session:
            await web.TCPSite(runner, "127.0.0.1", self.port, ssl_context=tls).start()
            listening.set()
            while not self.over:
                await asyncio.sleep(0.05)
            await runner.cleanup()


def run(cluster, release):
    cluster.kubectl("delete", "crd", "externalnodes.crd.antrea.io")
    replay, listening = Replay(cluster), threading.Event()
    probe = review("CREATE", service_cidr("new", "10.3.0.0/24"))
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(setattr, replay, "over", True)
        pool.submit(asyncio.run, replay.serve(listening))
        assert listening.wait(60)
        with on(SERVER_CORE):
            kubeconfig = cluster.write_kubeconfig("replay", replay.port, cluster.token)
            warden = stack.enter_context(Warden(cluster, kubeconfig=kubeconfig).install())
        assert warden.metric("cache_objects", kind="IPAddress") == SIZE
        say("100,000 addresses: at rest", f"{warden.memory():.0f} MB")

        def relisted():
            until(lambda: not replay.expired and replay.watches)

        def released():
            assert warden.webhook.request("POST", "/validate?timeout=25s", release).body["response"]["allowed"]

        for what, job in {"a relist": relisted, "the second gate's list": released}.items():
            replay.expired = job is relisted
            running = pool.submit(job)
            result = load(warden.port, "/mutate", probe, until=running.done)
            running.result()
            figures = (f"peak {warden.memory('VmHWM'):.0f} MB", f"slowest call {ms(max(result.latencies))}")
            say(f"100,000 addresses: during {what}", *figures, f"over {ms(result.seconds)}")
