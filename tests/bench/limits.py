"""`serve`'s memory under clients that go to its limits, and commands on input that repeats one thing."""

import json
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.bench.measure import ip, say
from tests.bench.offline import growth
from tests.harness.client import unverified
from tests.harness.controlplane import ControlPlane
from tests.harness.engine import ago
from tests.harness.objects import (
    FINALIZER,
    allocated,
    endpoint_slice,
    external_node,
    review,
    service,
    service_cidr,
    work,
)
from tests.harness.proxy import Proxy
from tests.harness.warden import IPWARDEN, Warden, write_manifests, write_state


def _heads(warden):
    with ExitStack() as stack:
        for number in range(1200):
            with suppress(OSError):
                client = socket.create_connection(("127.0.0.1", (warden.port, warden.health_port)[number % 2]))
                client = stack.enter_context(client if number % 2 else unverified().wrap_socket(client))
                client.sendall(b"POST /validate HTTP/1.1\r\na: " + b"b" * (30_000 if number > 20 else 100 * 2**20))


def _bodies(warden, proxy):
    filler = {
        "text": {"annotations": {"a": "x" * 6 * 2**20}},
        "labels": {"labels": {f"{n:x}": "" for n in range(450_000)}},
    }
    proxy.stalling = True
    proxy.silence()
    for meta in filler.values():
        body = json.dumps(
            review("DELETE", old=service_cidr("a", "10.1.0.0/24", finalizers=[FINALIZER], **meta))
        ).encode()
        with ThreadPoolExecutor(60) as pool:
            list(pool.map(lambda _, body=body: warden.webhook.request("POST", "/validate?timeout=5s", body), range(60)))


def memory():
    with (
        tempfile.TemporaryDirectory(prefix="ipwarden-bench-") as name,
        ControlPlane(Path(name)) as cluster,
        Proxy(cluster.port) as proxy,
    ):
        cluster.install_crds("externalnodes")
        for number in range(14):
            cluster.create(external_node(f"default/vm{number}", *(ip(number << 16 | n, 11) for n in range(50_000))))
        with Warden(
            cluster, kubeconfig=cluster.write_kubeconfig("proxied", proxy.port, cluster.token)
        ).install() as warden:
            say("peak: 14 ExternalNodes of 50,000 addresses", f"{warden.memory('VmHWM'):.0f} MB")
            _heads(warden)
            say("then 1,200 connections with unfinished heads", f"{warden.memory('VmHWM'):.0f} MB")
            _bodies(warden, proxy)
            say("then 60 bodies of 6 MiB, the API server stalled", f"{warden.memory('VmHWM'):.0f} MB")


def _repeated(folder, size):
    used = [obj for n in range(size) for obj in allocated(f"a/s{n}", ip(n + 1))]
    live = [service_cidr(f"r{n}", "10.0.0.0/16", finalizers=[FINALIZER]) for n in range(size)]
    ending = [
        service_cidr(f"r{n}", "10.0.0.0/16", finalizers=[FINALIZER], deletionTimestamp=ago(99)) for n in range(size)
    ]
    same_id = {"work.karmada.io/permanent-id": "one"}
    works = [work(f"karmada-es-m/w{n}", endpoint_slice(f"default/s{n}", "web"), labels=same_id) for n in range(size)]
    twice = "- {apiVersion: v1, kind: Service, metadata: {name: s%d}, spec: {}, spec: {}}\n"
    (folder / "list.yaml").write_text("kind: List\nitems:\n" + "".join(twice % n for n in range(size)))
    state = write_state(folder / "live.json", *live, *used)
    return {
        "audit, identical ranges": ["audit", "--state", state],
        "audit, identical terminating ranges": ["audit", "--state", write_state(folder / "end.json", *ending, *used)],
        "check, deleting them": [
            *("check", write_manifests(folder / "none.yaml"), "--state", state),
            *("--base", write_manifests(folder / "old.yaml", *live)),
        ],
        "check, Services on one address": [
            "check",
            write_manifests(folder / "pins.yaml", *(service(f"a/s{n}", "10.0.0.9") for n in range(size))),
        ],
        "audit, Services on one address": [
            *("audit", "--state"),
            write_state(folder / "pins.json", live[0], *(service(f"a/s{n}", "10.0.0.9") for n in range(size))),
        ],
        "check, a List with duplicate keys": ["check", folder / "list.yaml"],
        "audit, Works with one id": ["audit", "--state", write_state(folder / "works.json", *works)],
    }


def repeats():
    """Four times the input should take at most four times as long."""
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        small, large = _repeated(Path(one), 2000), _repeated(Path(other), 8000)
        for what in small:
            growth(what, *([IPWARDEN, *commands[what], "-o", "json"] for commands in (small, large)))
