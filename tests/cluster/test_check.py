"""`check` against the real thing: the same verdicts as the API server with the webhook, the same YAML as kubectl."""

import json
import random

from tests.harness.controlplane import minor_version
from tests.harness.objects import external_node, manifest, service, service_cidr
from tests.harness.warden import ipwarden, reported, write_manifests
from webhook.files.documents import documents

CIDRS = [
    *["10.250.0.0/24", "10.251.0.0/16", "fd00:250::/112", "10.250.0.0/24", "fd00:251::/64"] * 4,
    *["10.250.0.1/24", "010.250.0.0/24", "10.250.0.0/024", "10.250.0.0/33", "10.250.0.0", " 10.250.0.0/24", ""],
    *["10.250.0.0/255.255.0.0", "FD00:250::/112", "fd00:250:0::/112", "::ffff:10.250.0.0/120", "fe80::%eth0/64"],
    *["0.0.0.0/0", "127.0.0.0/24", "10.250.0.0/31", "224.0.0.0/24", "8.8.8.0/24", "::102:300/120"],
]
IPS = [
    *["192.0.2.1", "192.0.2.2", "2001:db8::1", "2001:DB8:0:0:0:0:0:1"] * 4,
    *["192.0.2.01", "192.0.2.0/24", "host", "", " 192.0.2.1", "::ffff:192.0.2.1", "::ffff:c000:201", "fe80::1%a"],
    *["0.0.0.0", "::1", "224.0.0.1", "255.255.255.255", "169.254.0.1", "10.96.0.77", "::1.2.3.4", 7],
]
SCALARS = (
    "= 2001:0:0:0:0:0:0:1 2026-01-01 2026-13-45 y Y n no No NO nO on off ~ null Null 010 08 0o10 0x1F 0b11 1e3 1E3 "
    "1_000 +1 -0 -010 1.0 1.50 .5 1. 12:30 10.0.0.1 1.2.3 true tRUE 0x 1e +.5 _1 9223372036854775807 1e400 <<"
)


def generated(rng, number, namespace):
    name = rng.choice(["{}"] * 12 + ["{}.a", "A{}", "{}_", "{}-", "{}" + "x" * 240, "{}" + "x" * 260])
    name = name.format(f"{namespace}-{number:03}")
    meta = rng.choice(
        [{}] * 12 + [{"labels": {"a": "b c"}}, {"label": {}}, {"finalizers": ["x"]}, {"labels": {"a": 1}}]
    )
    if number % 2:
        return service_cidr(name, *rng.sample(CIDRS, rng.choice([1] * 8 + [0, 2, 2, 2, 3])), **meta)
    ips = rng.sample(IPS, rng.choice([1] * 6 + [0, 2, 2]))
    node = external_node(f"{namespace}/{name}", *ips, interface=rng.choice([None, "", "eth0", "Ethernet 2"]), **meta)
    interfaces = node["spec"]["interfaces"]
    node["spec"]["interfaces"] = rng.choice([interfaces] * 12 + [[], interfaces * 2, [{"ip": ips}], [{"ips": []}]])
    return node


def test_check_agrees_with_the_api_server(cluster, corner, tmp_path):
    rng = random.Random(3)
    objects = [generated(rng, number, corner.namespace) for number in range(600)]
    if minor_version() < 33:  # which still takes an IPv4-mapped CIDR; `check` judges as later versions do
        objects = [obj for obj in objects if "::ffff:10.250.0.0/120" not in obj["spec"].get("cidrs", ())]
    denied = set()
    # A kind at a time: `check` judges a change as a whole, and would hold the new ranges against the new nodes.
    for kind in {obj["kind"] for obj in objects}:
        file = write_manifests(tmp_path / "all.yaml", *(obj for obj in objects if obj["kind"] == kind))
        findings = reported("check", file, "--cluster", env=cluster.env).findings
        denied |= {finding["object"]["name"] for finding in findings if finding["level"] == "deny"}
    for obj in objects:
        reply = cluster.try_create(obj, "?dryRun=All&fieldValidation=Strict")
        assert reply.ok == (obj["metadata"]["name"] not in denied), (obj, reply.message)
    assert 100 < len(denied) < 500


def test_yaml_is_read_as_kubectl_reads_it(cluster):
    text = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nvalues:\n"
    text += "".join(f"- {scalar}\n" for scalar in SCALARS.split())
    text += "a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nmerged: [{<<: *a, x: 3}, {x: 3, <<: *a}, {<<: [*a, *b]}]\n"
    text += "twice: {k: 1, k: 2}\nkeys: {1: a, no: b}\ntagged: [!!str 010, !!int '7']\n"
    theirs = json.loads(cluster.kubectl("annotate", "--local", "-f-", "-ojson", "a=b", stdin=text).stdout)
    (ours,) = documents(text, "-")
    assert ours.value | {"metadata": None} == theirs | {"metadata": None}


def test_a_snapshot_kubectl_and_the_cluster_give_one_verdict(cluster, corner, tmp_path):
    name = corner.range("old", "0.0/24")
    private = {"annotations": {"note": "hunter2"}, "labels": {"team": "hunter2"}}
    cluster.create(service(f"{corner.namespace}/web", corner.ip("0.9"), **private))
    base = write_manifests(tmp_path / "base.yaml", service_cidr(name, corner.ip("0.0/24")))
    states = {
        "snapshot.json": ipwarden("snapshot", env=cluster.env).stdout,
        "snapshot.yaml": ipwarden("snapshot", "-o", "yaml", env=cluster.env).stdout,
        "kubectl.yaml": cluster.kubectl("get", "servicecidrs,ipaddresses,services", "-A", "-oyaml").stdout,
    }
    assert "hunter2" not in states["snapshot.json"]
    change = ("check", write_manifests(tmp_path / "new.yaml", manifest("v1", "ConfigMap", "a")), "--base", base)
    live = reported(*change, "--cluster", env=cluster.env)
    assert live.findings[0]["message"].split("\n")[1] in cluster.try_delete("ServiceCIDR", name).message
    for file, text in states.items():
        (tmp_path / file).write_text(text)
        assert reported(*change, "--state", tmp_path / file).findings == live.findings
