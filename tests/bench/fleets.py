"""Repositories of many clusters: comparing them, and opening their map."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.bench.measure import say
from tests.harness import pools
from tests.harness.binaries import renderer
from tests.harness.repository import Repository, fleet
from tests.harness.warden import IPWARDEN


@contextmanager
def _repository(clusters, pins):
    def files(n):
        ips = (f"10.{n}.{pin >> 8}.{pin & 255}" for pin in range(1, pins + 1))
        services = [pools.balancer(f"a/s{ip.replace('.', '-')}", {pools.METALLB_PIN: ip}) for ip in ips]
        return {"all.yaml": [pools.metallb_pool(f"10.{n}.0.0/16"), *services]}

    with tempfile.TemporaryDirectory() as folder:
        sites = {f"site{n}": files(n) for n in range(clusters)}
        config = {"networks": [{"name": "core", "clusters": list(sites)}]}
        yield Repository(Path(folder, "repo")).write(fleet(**sites) | {".ipwarden.yaml": config}).folder


def _timed(folder, *args):
    env, start = os.environ | {"PATH": f"{renderer('kustomize').parent}:{os.environ['PATH']}"}, time.monotonic()
    output = subprocess.run([IPWARDEN, *args], cwd=folder, env=env, check=True, stdout=subprocess.PIPE).stdout
    return time.monotonic() - start, output


def clusters():
    for count in (50, 100, 200):
        with _repository(count, 10) as folder:
            seconds = median(_timed(folder, "check", ".", "--strict")[0] for _ in range(3))
            say(f"{count} clusters of one network: {seconds:.1f} s, {1000 * seconds / count:.0f} ms each")


def map_():
    from tests.harness.browser import chromium

    with _repository(20, 499) as folder, chromium() as browser:
        seconds, page_text = _timed(folder, "ranges", "--all", "--repo", ".", "-o", "html")
        (folder / "map.html").write_bytes(page_text)
        times = []
        for _ in range(5):
            page, start = browser.new_page(), time.monotonic()
            page.goto((folder / "map.html").as_uri())
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            times.append(time.monotonic() - start)
        totals = page.inner_text("#totals")
        say(f"{totals}: written in {seconds:.1f} s, {len(page_text) >> 10:,} KiB, painted in {median(times):.2f} s")
