"""`make chaos`: random operations on ranges and Services, while everything under them fails.

The seed fixes the sequence of choices. Timing still differs from run to run.
"""

import argparse
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from tests.harness.controlplane import ControlPlane
from tests.harness.objects import DRAIN, NO_FINALIZERS, holds, service, service_cidr
from tests.harness.process import until
from tests.harness.proxy import Proxy
from tests.harness.warden import Warden

BLOCKS = 12
GROWTH_MB = 5  # allocators keep some of what they free


class Chaos:
    def __init__(self, stack, seed, second_gate):
        self.rng, self.fault_rng = random.Random(seed), random.Random(-seed)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ipwarden-chaos-"))
        self.cluster = cluster = ControlPlane(folder)
        cluster.etcd.argv.remove("--unsafe-no-fsync")  # it is killed, and must not forget what it confirmed
        stack.enter_context(cluster).start_stock_controller()
        self.balancer, self.uplink = stack.enter_context(Proxy()), stack.enter_context(Proxy(cluster.port))
        options = {
            "config": {} if second_gate else {"rules": {"early-release": "off"}},
            "url": f"https://127.0.0.1:{self.balancer.port}",
            "kubeconfig": cluster.write_kubeconfig("proxied", self.uplink.port, cluster.token),
            "grace": "3s",
        }
        # The first is never killed, so that its memory means something.
        self.replicas = [stack.enter_context(Warden(cluster, **options).install()) for _ in range(3)]
        self.balancer.backends = [replica.port for replica in self.replicas]
        self.pool = stack.enter_context(ThreadPoolExecutor(2))
        self.operations, self.faults = Counter(), Counter()
        self.orphans, self.memory = set(), []
        self.ranges, self.services = [], []

    def operate(self):
        """One operation. It counts only if the API server and the webhook both answered."""
        rng, cluster = self.rng, self.cluster
        block, serial = rng.randrange(1, BLOCKS + 1), rng.randrange(10**9)
        ours = [item["metadata"]["name"] for item in self.ranges if item["spec"]["cidrs"][0].startswith(f"10.{block}.")]
        name = rng.choice(ours or ["none"])
        victim = rng.choice(self.services or [None])
        weights = {
            "create range": 3 if len(ours) < 3 else 0,
            "delete range": 2 * bool(ours),
            "delete ranges at once": 1 * (len(ours) > 1),
            "force finalizer": 2 * bool(ours),
            "create service": 5 * bool(ours),
            "delete service": len(self.services) / 4,
            "delete address": 0.5 * bool(victim),
        }
        (what,) = rng.choices(list(weights), list(weights.values()))
        match what:
            case "create range":
                cidr = f"10.{block}.0.{rng.choice(['0/26', '0/27', '0/27', '32/27'])}"
                reply = cluster.try_create(service_cidr(f"r{serial}", cidr, annotations=rng.choice([DRAIN, {}])))
            case "delete range":
                reply = cluster.try_delete("ServiceCIDR", name)
            case "delete ranges at once":
                reply = max(
                    self.pool.map(lambda name: cluster.try_delete("ServiceCIDR", name), ours[:2]),
                    key=lambda r: r.status,
                )
            case "force finalizer":
                reply = cluster.try_patch("ServiceCIDR", name, NO_FINALIZERS)
            case "create service":
                pinned = [f"10.{block}.0.{rng.randrange(1, 63)}"] if rng.random() < 0.7 else []
                reply = cluster.try_create(service(f"default/s{serial}", *pinned))
            case "delete service":
                reply = cluster.try_delete("Service", f"default/{victim['metadata']['name']}")
            case _:
                reply = cluster.try_delete("IPAddress", victim["spec"]["clusterIP"])
        if 0 < reply.status < 500:
            self.operations[what, "done" if reply.ok else "refused"] += 1
        else:
            time.sleep(0.1)

    def look(self):
        """An orphan is a Service that is there before and after a list of ranges in which none holds it."""
        with suppress(AssertionError):  # the API server is down
            before = {item["metadata"]["uid"] for item in self.services}
            ranges, services = self.cluster.list("ServiceCIDR"), self.cluster.list("Service", "default")
            self.ranges, self.services = ranges, [s for s in services if s["metadata"]["name"] != "kubernetes"]
            cidrs = [cidr for item in ranges for cidr in item["spec"]["cidrs"]]
            ips = [item["spec"]["clusterIP"] for item in services if item["metadata"]["uid"] in before]
            self.orphans |= {ip for ip in ips if not any(holds(cidr, ip) for cidr in cidrs)}
            self.orphans |= {f"{ip} (twice)" for ip, count in Counter(ips).items() if count > 1}

    def fault(self):
        rng, cluster = self.fault_rng, self.cluster
        kinds = {"kill replica": 4, "kill API server": 2, "kill etcd": 2, "stall watches": 2, "compact history": 2}
        (what,) = rng.choices(list(kinds), list(kinds.values()))
        match what:
            case "kill replica":
                replica = rng.choice(self.replicas[1:])
                replica.stop(signal.SIGKILL)
                self.balancer.backends.remove(replica.port)
                self.balancer.backends.append(replica.start().wait_ready().port)
            case "kill API server":
                cluster.apiserver.stop()
                cluster.apiserver.start().wait_for(cluster.ready, 180)
            case "kill etcd":
                cluster.etcd.stop()
                cluster.etcd.start().wait_for(cluster.ready, 180)
            case "stall watches":
                self.uplink.silence()
                time.sleep(rng.uniform(2, 20))
                self.uplink.cut()
            case _:
                self.uplink.refusing = True
                self.uplink.cut()
                time.sleep(1)
                cluster.compact()
                self.uplink.refusing = False
        self.faults[what] += 1
        self.memory.append(self.replicas[0].memory())

    def run(self, operations, faults):
        def inject():
            for number in range(faults):
                until(lambda n=number: stop.is_set() or self.operations.total() >= n * operations / faults, 600)
                if stop.wait(self.fault_rng.uniform(1, 4)):
                    return
                self.fault()
                print(
                    f"{self.faults.total()} faults, {self.operations.total()} operations, {len(self.orphans)} orphans, "
                    f"{self.memory[-1]:.1f} MB",
                    flush=True,
                )

        stop = threading.Event()
        with ThreadPoolExecutor(1) as injector:
            injection = injector.submit(inject)
            try:
                while not injection.done() or self.operations.total() < operations:
                    self.operate()
                    self.look()
                    if injection.done():
                        injection.result()
            finally:
                stop.set()

    def stuck(self):
        """The terminating ranges that stay although their Services are gone."""

        def terminating():
            return [
                r["metadata"]["name"] for r in self.cluster.list("ServiceCIDR") if "deletionTimestamp" in r["metadata"]
            ]

        self.look()
        for item in self.services:
            self.cluster.try_delete("Service", f"default/{item['metadata']['name']}")
        with suppress(AssertionError):
            # An API server that was killed leaks addresses, which its repair loop visits every three minutes.
            until(lambda: not terminating(), timeout=420)
        return terminating()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=5000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--without-second-gate", action="store_true", help="passes only if orphans are found")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        chaos = Chaos(stack, args.seed, not args.without_second_gate)
        chaos.run(args.operations, args.faults)
        stuck = chaos.stuck()
    for (what, outcome), count in sorted(chaos.operations.items()):
        print(f"{count:6} {what}: {outcome}")
    print(f"{chaos.operations.total()} operations and {chaos.faults.total()} faults: {dict(chaos.faults)}")
    warm, last = chaos.memory[len(chaos.memory) // 4], chaos.memory[-1]
    print(f"orphaned: {len(chaos.orphans)} {sorted(chaos.orphans)[:10]}\nstuck: {stuck}")
    print(f"memory: {warm:.1f} MB after a quarter of the faults, {last:.1f} MB after all")
    if args.without_second_gate:
        return not chaos.orphans
    return bool(chaos.orphans or stuck or last > warm + GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
