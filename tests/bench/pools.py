"""Large objects: a pool of 1,000 entries, 1,000 pools, and Services and Gateways of 1,000 pins."""

import resource
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.bench.measure import create_all, ip, ms, say
from tests.harness import pools as p
from tests.harness.controlplane import ControlPlane
from tests.harness.objects import DRY_RUN, FINALIZER, namespace, review, service_cidr
from tests.harness.process import until
from tests.harness.warden import Warden, ipwarden, write_state


def _entries(count):
    return [f"{ip(n << 2, 172)}/30" for n in range(count)]


def _cpu(*args):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    assert ipwarden(*args).returncode in (0, 1)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def commands():
    """Four times the input should take at most four times as long."""
    shapes = {
        "entries": lambda size: [p.metallb_pool(*_entries(size))],
        "pools": lambda size: [p.metallb_pool(entry, name=f"p{n}") for n, entry in enumerate(_entries(size))],
    }
    default = service_cidr("kubernetes", "10.96.0.0/16", finalizers=[FINALIZER])
    with tempfile.TemporaryDirectory(prefix="ipwarden-bench-") as name:
        for what, pools in shapes.items():
            states = []
            for size in (1000, 4000):
                users = (p.balancer(f"a/s{n}", has=ip(n << 2, 172)) for n in range(size))
                states.append(write_state(Path(name, f"{size}.json"), default, *pools(size), *users))
            for command in (["audit"], ["ranges", "--all"]):
                small, large = (_cpu(*command, "--state", state) for state in states)
                say(f"{' '.join(command)}, 1,000 and 4,000 {what}: CPU", ms(small), ms(large), f"{large / small:.1f}x")


@contextmanager
def _cluster():
    with tempfile.TemporaryDirectory(prefix="ipwarden-bench-") as name, ControlPlane(Path(name)) as cluster:
        cluster.install_crds("ipaddresspools", "gateways")
        cluster.create(namespace("metallb-system"))
        yield cluster


def edit():
    with _cluster() as cluster:
        old = cluster.create(p.metallb_pool(*_entries(1000)))
        body = review("UPDATE", old=old, new=old | {"spec": {"addresses": _entries(1001)}})
        with Warden(cluster, config={"guard": ["metallb"]}).install() as warden:
            before = warden.cpu_seconds()
            assert warden.webhook.request("POST", "/validate?timeout=25s", body).body["response"]["allowed"]
            say("a guarded edit of a pool of 1,000 entries: CPU", ms(warden.cpu_seconds() - before))


def _service(number, pins):
    return p.balancer(f"default/s{number}", {p.METALLB_PIN: ",".join(pins)}, allocateLoadBalancerNodePorts=False)


def _gateway(number, pins):
    return p.gateway(f"default/g{number}", *pins)


def _peak(make, size):
    """The greater of a replica that sees them arrive and one that lists them."""
    with _cluster() as cluster, Warden(cluster).install() as warden:

        def peak():
            until(lambda: sum(warden.metric("cache_objects", kind=k) for k in ("ExposedService", "Gateway")) == 600)
            assert cluster.try_create(service_cidr("new", "192.168.0.0/24"), DRY_RUN).ok
            return warden.memory("VmHWM")

        create_all(cluster, (make(n, [ip(n << 10 | i, 172) for i in range(size)]) for n in range(600)))
        watched = peak()
        warden.restart()
        return max(watched, peak())


def pins():
    for what, make in {"Services": _service, "Gateways": _gateway}.items():
        for size in (1000, 240):
            say(f"serve, 600 {what} of {size:,} pins: peak", f"{_peak(make, size):.0f} MB")
