"""The address plan on a real API server. The products are there only as their CRDs."""

import json

import pytest

from tests.harness import pools as p
from tests.harness.controlplane import ControlPlane
from tests.harness.objects import BREAK_GLASS, DRY_RUN, namespace, pod, service_cidr
from tests.harness.process import until
from tests.harness.warden import as_service_account, ipwarden, reported, write_manifests

pytestmark = pytest.mark.xdist_group("pools")
GUARD = {"guard": ["metallb", "cilium", "calico", "antrea"]}
SERVICE_ACCOUNT = ("--as", "system:serviceaccount:ipwarden-system:ipwarden", "--all-namespaces")
PLURALS = [
    *("ipaddresspools", "ciliumloadbalancerippools", "ciliumpodippools", "ciliumnodes", "ipamblocks"),
    *("ippools.crd.projectcalico.org", "ippools.crd.antrea.io", "externalippools", "egresses"),
]
CLAIMS = {
    "172.20.1.0/24": p.calico_pool("172.20.1.0/24"),
    "172.20.2.0/24": p.calico_block("172.20.2.0/26"),
    "172.20.3.0/24": p.cilium_config("172.20.3.0/24"),
    "172.20.4.0/24": p.cilium_node("worker", "172.20.4.0/24"),
    "172.20.5.0/24": p.cilium_pod_pool("172.20.5.0/24"),
    "172.20.6.0/24": p.cilium_pool({"start": "172.20.6.5", "stop": "172.20.6.9"}),
    "172.20.7.0/24": p.antrea_pool("172.20.7.0/24"),
    "172.20.8.0/24": p.external_pool("172.20.8.5", "172.20.8.9"),
    "172.20.9.0/24": p.egress("172.20.9.5"),
    "172.20.10.0/24": p.metallb_pool("172.20.10.5-172.20.10.9"),
    "172.20.11.0/24": p.kube_vip(cidr_global="172.20.11.0/29"),
    "172.20.13.0/24": p.balancer("default/pinned", {p.METALLB_PIN: "172.20.13.5"}),
}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """With only the rights that `manifests` grants."""
    with (
        ControlPlane(tmp_path_factory.mktemp("pools")) as cluster,
        as_service_account(cluster, config=GUARD) as warden,
    ):
        cluster.install_crds(*PLURALS)
        cluster.create(namespace("metallb-system"))
        for claim in CLAIMS.values():
            cluster.create(claim)
        yield warden.restart()


def refusal(cluster, cidr):
    reply = cluster.try_create(service_cidr("probe", cidr), DRY_RUN)
    return "" if reply.ok else reply.message


def test_a_range_keeps_off_each_products_addresses(guarded):
    for cidr, claim in CLAIMS.items():
        message = until(lambda cidr=cidr: refusal(guarded.cluster, cidr), what=f"a denial of {cidr}")
        assert "[range-overlaps-po" in message
        assert claim["metadata"]["name"] in message
    assert not refusal(guarded.cluster, "172.20.14.0/24")
    assert guarded.cluster.kubectl("auth", "can-i", "list", "pods", *SERVICE_ACCOUNT, check=False).returncode
    assert guarded.cluster.kubectl("auth", "can-i", "list", "configmaps", *SERVICE_ACCOUNT, check=False).returncode


def test_a_pool_keeps_off_ranges_and_stays_under_its_holders(guarded):
    cluster, key = guarded.cluster, "metallb-system/edge"
    over_a_range = p.metallb_pool("10.96.5.0/24", name="edge")
    assert "[pool-overlaps]" in until(lambda: cluster.try_create(over_a_range, DRY_RUN).message)
    cluster.create(p.metallb_pool("172.21.0.0/24", name="edge"))
    cluster.create(p.balancer("default/edge"))
    cluster.patch("Service", "default/edge", p.balancer("default/edge", has="172.21.0.200"), "/status")
    until(lambda: not cluster.try_delete("IPAddressPool", key, DRY_RUN).ok)
    assert "default/edge" in cluster.try_delete("IPAddressPool", key).message
    shrunk = cluster.try_patch("IPAddressPool", key, {"spec": {"addresses": ["172.21.0.0/25"]}})
    assert "[pool-in-use] changing" in shrunk.message
    cluster.patch("IPAddressPool", key, {"spec": {"addresses": ["172.21.0.128/25"]}})
    labels = {"pool": f"IPAddressPool/{key}", "product": "metallb"}
    until(lambda: guarded.metric("pool_free_addresses", **labels) == 127)
    assert guarded.metric("pool_used_addresses", **labels) == 1
    cluster.patch("IPAddressPool", key, {"metadata": {"annotations": BREAK_GLASS}})
    cluster.delete("IPAddressPool", key)
    cluster.delete("Service", "default/edge")


def test_the_guard_fails_open_and_is_sent_only_changes_of_spec(guarded):
    cluster = guarded.cluster

    def calls():
        return guarded.metric("admission_requests_total", kind="IPAddressPool")

    before = calls()
    cluster.patch("IPAddressPool", "metallb-system/pool", {"metadata": {"labels": {"a": "b"}}})
    assert calls() == before
    cluster.patch("IPAddressPool", "metallb-system/pool", {"spec": {"avoidBuggyIPs": True}}, DRY_RUN)
    assert calls() == before + 1
    guarded.stop()
    try:
        assert cluster.try_create(p.metallb_pool("10.96.5.0/24", name="over"), DRY_RUN).ok
    finally:
        guarded.start().wait_ready()


def test_commands_see_the_plan_in_the_cluster_and_in_a_snapshot(guarded, tmp_path):
    cluster = guarded.cluster
    cluster.create_pod(pod("default/web", "172.20.20.5"))
    snapshot = tmp_path / "state.json"
    snapshot.write_text(ipwarden("snapshot", env=cluster.env).stdout)
    assert "private-image" not in snapshot.read_text()
    cidrs = [*CLAIMS, "172.20.20.0/24"]
    ranges = write_manifests(tmp_path / "r.yaml", *(service_cidr(f"r{n}", cidr) for n, cidr in enumerate(cidrs)))
    plans = []
    for source in (["--cluster"], ["--state", snapshot]):
        outcome = reported("check", ranges, *source, "--strict", env=cluster.env)
        assert sorted(finding["level"] for finding in outcome.findings) == ["deny"] * len(cidrs) + ["warn"]
        assert "warn static-address-taken" in outcome.rules  # the Egress is told of the range too
        state = source[1:] and source
        plans.append(json.loads(ipwarden("ranges", "--all", "-o", "json", *state, env=cluster.env).stdout)["plan"])
    assert plans[0] == plans[1]


def test_under_any_plugin_it_knows_its_own_address_and_kubeadms_subnet(fresh, monkeypatch):
    monkeypatch.setenv("POD_IPS", "172.20.0.7,fd00:244::7")
    fresh.create(p.kubeadm_config("172.20.12.0/24"))
    with as_service_account(fresh, config={}):
        assert "ipwarden's own pod" in until(lambda: refusal(fresh, "172.20.0.0/24"))
        assert "kubeadm-config" in refusal(fresh, "172.20.12.0/24")
        assert not refusal(fresh, "172.20.1.0/24")


def test_oversized_objects_are_named_and_never_passed_over_in_silence(guarded):
    cluster, pins = guarded.cluster, [f"172.21.{n >> 8}.{n & 255}" for n in range(5000)]
    cluster.create(p.balancer("default/many", {p.METALLB_PIN: ",".join(pins[:1000])}))
    try:
        until(lambda: guarded.metric("unreadable_objects", kind="ExposedService") == 1)
        reply = cluster.try_create(service_cidr("probe", "172.21.0.0/24"), DRY_RUN)
        assert "`ipwarden audit` names it" in " ".join(reply.warnings)
        [finding] = reported("audit", env=cluster.env).of("object-too-large")
        assert finding["object"]["name"] == "many"
    finally:
        cluster.delete("Service", "default/many")
    reply = cluster.try_create(p.metallb_pool(*pins, name="large"), DRY_RUN)
    assert reply.ok
    assert "[object-too-large] not checked" in " ".join(reply.warnings)
