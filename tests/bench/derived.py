"""The Cilium controller on 10,000 endpoints, and the cost of one event to the service registry."""

import tempfile
import time
from itertools import cycle

from tests.bench.measure import create_all, ip, medians, ms, say
from tests.harness.controlplane import ControlPlane
from tests.harness.engine import state_of, typed
from tests.harness.objects import cilium_endpoint, endpoint, endpoint_slice, namespace, pod, service
from tests.harness.process import until
from tests.harness.warden import Warden
from webhook.integrations.mesh.registry import Registry
from webhook.model.mesh import Mesh
from webhook.model.meta import Change

ENDPOINTS = 10_000
EVENTS = 100


def cilium():
    """20 namespaces of 10 identities, at the default rate limit."""
    endpoints = [cilium_endpoint(f"n{n // 500}/p{n}", 1 + n // 50, ip(n + 1)) for n in range(ENDPOINTS)]
    with tempfile.TemporaryDirectory(prefix="ipwarden-bench-") as folder, ControlPlane(folder) as cluster:
        cluster.install_crds("ciliumendpoints", "ciliumendpointslices", "ciliumnodes")
        create_all(cluster, (namespace(f"n{n}") for n in range(20)))

        def report(what, warden, started):
            def converged():
                time.sleep(0.5)  # looking costs the API server more than the writes do
                names = [e["name"] for item in cluster.list("CiliumEndpointSlice") for e in item["endpoints"]]
                return len(names) == len(set(names)) == ENDPOINTS

            until(converged, timeout=600)
            taken, writes = time.monotonic() - started, warden.metric("writes_total")
            say(
                f"10,000 endpoints, {what}",
                f"{writes:.0f} writes",
                f"{writes / ENDPOINTS:.3f} each",
                f"converged in {taken:.1f} s",
            )

        config = {"controllers": ["cilium-endpointslice"]}
        with Warden(cluster, config=config).install() as warden:
            started = time.monotonic()
            create_all(cluster, endpoints)
            report(f"arriving over {time.monotonic() - started:.0f} s", warden, time.monotonic())
        for mode in ("identity", "fcfs"):
            cluster.delete("CiliumEndpointSlice", "")
            started = time.monotonic()
            with Warden(cluster, config=config | {"cilium": {"sliceMode": mode}}).install() as warden:
                report(f"there at start, {mode}", warden, started)


def _slice(number, port=8080):
    pods = range(10 * number, 10 * number + 10)
    return endpoint_slice(f"a/s{number}", f"s{number}", *(endpoint(ip(n), f"a/p{n}") for n in pods), port=port)


def _registry(services):
    manifests = [obj for n in range(services) for obj in (service(f"a/s{n}", ip(n, 11)), _slice(n))]
    return Registry(state_of(*manifests, *(pod(f"a/p{n}", ip(n)) for n in range(10 * services))), Mesh())


def registry():
    """Ten pods to a Service. Every event needs a push."""
    registries = [_registry(100), _registry(10_000)]
    kinds = {
        "pod": lambda n, version: pod(f"a/p{10 * n}", ip(10 * n), labels={"version": str(version)}),
        "slice": _slice,
        "Service": lambda n, version: service(f"a/s{n}", ip(n, 11), spec={"ports": [{"port": version}]}),
    }

    def applying(registry, make):
        numbers = range(0, len(registry.services), len(registry.services) // EVENTS)
        batches = cycle([[Change(None, typed(make(n, version))) for n in numbers] for version in (1, 2)])

        def job():
            assert all(len(registry.apply(change)) == 1 for change in next(batches))

        return job

    for kind, make in kinds.items():
        small, large = medians(*(applying(registry, make) for registry in registries), rounds=30)
        say(f"a {kind} event, 100 and 10,000 Services", ms(small / EVENTS), ms(large / EVENTS), f"{large / small:.2f}x")
