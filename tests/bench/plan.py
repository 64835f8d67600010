"""A large address plan: 5,000 Nodes with their blocks, 150,000 pods and 2,000 load balancers, and a tenth of that."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.bench.measure import create_all, ip, medians, ms, say
from tests.bench.offline import growth
from tests.harness import pools as p
from tests.harness.announcements import l2
from tests.harness.controlplane import ControlPlane
from tests.harness.engine import context, state_of, typed
from tests.harness.objects import DRY_RUN, FINALIZER, namespace, node, pod, service_cidr
from tests.harness.process import until
from tests.harness.warden import IPWARDEN, Warden, write_state
from webhook.model.meta import Change

CALLS = 200
CASES = {"approval": "192.168.0.0/16", "denial": "10.128.0.0/10"}


def _infrastructure(nodes):
    yield p.calico_pool("10.128.0.0/10")
    yield p.metallb_pool("172.20.0.0/16")
    yield l2()
    for n in range(nodes):
        yield node(f"n{n}", f"{ip(192 << 16 | n << 8)}/24", ip=ip(16 << 16 | n + 1, 172))
        yield p.calico_block(f"{ip(128 << 16 | n << 6)}/26", [*range(30), *[None] * 34], f"n{n}")
    for n in range(nodes * 2 // 5):
        address = ip(20 << 16 | n + 1, 172)
        yield p.balancer(f"default/lb{n}", {p.METALLB_PIN: address}, address, allocateLoadBalancerNodePorts=False)


def _objects(nodes):
    pods = (pod(f"a/p{n}-{i}", ip(128 << 16 | n << 6 | i)) for n in range(nodes) for i in range(30))
    return [service_cidr("kubernetes", "10.96.0.0/16", finalizers=[FINALIZER]), *_infrastructure(nodes), *pods]


def _judging(ctx, case):
    change = Change(None, typed(service_cidr("new", CASES[case])))

    def job():
        for _ in range(CALLS):
            assert bool(ctx.policy.evaluate(change, ctx).findings) == (case == "denial")

    return job


def _serve(folder):
    """It watches no Pods, so there are none."""
    with ControlPlane(folder) as cluster:
        cluster.install_crds("ipaddresspools", "l2advertisements", "ippools.crd.projectcalico.org", "ipamblocks")
        cluster.create(namespace("metallb-system"))
        create_all(cluster, _infrastructure(5000))
        with Warden(cluster).install() as warden:
            until(lambda: not cluster.try_create(service_cidr("new", CASES["denial"]), DRY_RUN).ok)
            until(lambda: warden.metric("pool_used_addresses", product="metallb") == 2000)
            say("serve, 5,000 Nodes: peak memory", f"{warden.memory('VmHWM'):.0f} MB")


def run():
    with tempfile.TemporaryDirectory(prefix="ipwarden-bench-") as name:
        commands, contexts = [], []
        for nodes in (500, 5000):
            objects = _objects(nodes)
            commands.append([IPWARDEN, "audit", "--state", write_state(Path(name, f"{nodes}"), *objects), "-o", "json"])
            assert json.loads(subprocess.check_output(commands[-1]))["findings"] == []
            contexts.append(context(state_of(*objects), "check"))
        growth("audit, 500 and 5,000 Nodes", *commands)
        for case in CASES:
            small, large = medians(*(_judging(ctx, case) for ctx in contexts), rounds=10)
            say(f"a new range's {case}, the same", ms(small / CALLS), ms(large / CALLS), f"{large / small:.2f}x")
        _serve(Path(name))
