"""Probes to a crowd from every node, under churn and lag."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.harness.binaries import binary
from tests.node import prober
from tests.node.fleet import within
from tests.node.results import Results
from tests.node.unrest import churn_and_lag

# With no version, the API server waits for its cache to catch up with all of etcd, and may give up.
WATCH = "/api/v1/namespaces/{}/services?watch=1&resourceVersion=0"


@contextmanager
def _child(*argv, env=None):
    with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def _tell(children, message):
    for child in children:
        print(json.dumps(message), file=child.stdin, flush=True)


def _follow(watch, crowd, probers, results):
    """Tells the probers of each change to the crowd, as soon as a watch shows it."""
    routes = {name: (ip, None, None) for name, ip in crowd.addresses.items()}
    for line in watch.stdout:
        event = json.loads(line)
        assert event["type"] != "ERROR", event
        meta, spec = event["object"]["metadata"], event["object"]["spec"]
        name, owner = meta["name"], meta.get("ownerReferences", [meta])[0]["name"]
        route = tuple(spec.get(key) for key in ("clusterIP", "externalName", "externalIPs"))
        if event["type"] == "DELETED":
            route = (None, None, None)
        if routes.get(name) != route:
            routes[name] = route
            results.changes.append((time.time(), owner, f"{name}: {[part for part in route if part] or 'deleted'}"))
            if name in crowd.addresses:
                _tell(probers, [name, route[0]])


@contextmanager
def probing(fleet, crowd, during):
    """From a pod on each node, and from the lagging nodes themselves. The results are complete once it has ended."""
    clients = [(node.pod, node.pod_address, node) for node in fleet.nodes]
    clients += [(node.name, node.address, node) for node in fleet.lagging]
    results = Results()
    for node in fleet.nodes:
        node.forget_connections()
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        probers = [
            stack.enter_context(_child(*within(namespace), sys.executable, "-P", prober.__file__, ip, node.address))
            for namespace, ip, node in clients
        ]
        _tell(probers, crowd.targets())
        assert [child.stdout.readline() for child in probers] == ["ready\n"] * len(probers)
        watch = stack.enter_context(_child(binary("kubectl"), "get", "--raw", WATCH.format(crowd.name), env=fleet.env))
        following = pool.submit(_follow, watch, crowd, probers, results)
        with churn_and_lag(fleet):
            started = time.monotonic()
            yield results
            taken = time.monotonic() - started
            fleet.catch_up()
        assert watch.poll() is None
        watch.kill()
        following.result()
        for child in probers:
            child.stdin.close()
        for (namespace, _, node), child in zip(clients, probers, strict=True):
            results.add(namespace, node.mode, json.loads(child.stdout.read()))
    print(f"\n{during}, {taken:.0f} s\n{results.table()}")
