"""OPA as a webhook: HTTPS, one core, default logging, and its fastest store."""

import json
from collections import defaultdict
from contextlib import contextmanager

from tests.bench.measure import REGO, SERVER_CORE, on, peer
from tests.harness.client import Client, unverified
from tests.harness.controlplane import write_certificate
from tests.harness.process import Process, free_port


def _data(ranges, addresses, nodes):
    by_entity = defaultdict(dict)
    for node in nodes:
        by_entity[node["metadata"]["namespace"]][node["metadata"]["name"]] = node["metadata"]["name"]
    return {
        "ranges": {item["metadata"]["name"]: item for item in ranges},
        "cidrs": [cidr for item in ranges for cidr in item["spec"]["cidrs"]],
        "addresses": {
            item["metadata"]["name"]: {"metadata": {"labels": item["metadata"]["labels"]}} for item in addresses
        },
        "ips": [item["metadata"]["name"] for item in addresses],
        "nodes": {},
        "by_entity": by_entity,
        "by_name": {node["metadata"]["name"]: node["metadata"]["namespace"] for node in nodes},
        "by_address": {ip: True for node in nodes for ip in node["spec"]["interfaces"][0]["ips"]},
    }


@contextmanager
def opa(folder, ranges, addresses, nodes=()):
    """A rule answers at /v0/data/admission/RULE."""
    write_certificate(folder / "opa", ["127.0.0.1"])
    (folder / "data.json").write_text(json.dumps(_data(ranges, addresses, nodes)))
    port = free_port()
    flags = ["--server", f"--addr=127.0.0.1:{port}", "--disable-telemetry", "--optimize-store-for-read-speed"]
    flags += ["--tls-cert-file=opa/tls.crt", "--tls-private-key-file=opa/tls.key"]
    process = Process([peer("opa"), "run", *flags, REGO / "admission.rego", "data.json"], folder / "opa.log")
    process.port, client = port, Client(port, unverified())
    try:
        with on(SERVER_CORE):
            process.start()
        process.wait_for(lambda: client.request("GET", "/health").ok)
        yield process
    finally:
        client.close()
        process.stop()
