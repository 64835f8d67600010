"""The ValidatingAdmissionPolicy, with no webhook running, against the Python rules."""

import json
import random
import re
from ipaddress import ip_network

import pytest

from tests.harness.controlplane import minor_version
from tests.harness.engine import judge
from tests.harness.objects import AS_API_SERVER, DRY_RUN, service, service_cidr
from tests.harness.process import until
from tests.harness.warden import ipwarden

STATELESS = {"range-unusable", "range-reserved", "range-not-allowed"}
NEAR = ["0.0.0.0", "10.0.0.0", "10.200.0.0", "126.255.255.0", "127.0.0.1", "169.254.1.0", "172.16.0.0", "224.0.0.0"]
NEAR += ["239.255.255.252", "::", "::1", "fd00::", "fd00:1::", "fe80::", "febf::", "ff00::"]
PLAN = {
    "reserved": [
        {"name": 'it\'s "ours" \\ \n \U0001f600', "cidr": "10.200.0.0/16"},
        {"name": "v6", "cidr": "fd00:1::/64"},
    ],
    "allowed": ["10.0.0.0/9", "10.128.0.0/9", "127.0.0.0/8", "fd00::/8"],
}
CONFIGS = [
    {},
    PLAN,
    PLAN | {"mode": "warn"},
    PLAN | {"rules": {"range-reserved": "warn", "range-unusable": "off"}},
    PLAN | {"waivers": [{"rule": rule, "object": "ServiceCIDR/r1", "reason": "x"} for rule in STATELESS]},
    {"reserved": [{"name": f"n{n}", "cidr": f"10.{n // 256}.{n % 256}.0/24"} for n in range(1500)]},
]


def install(cluster, config):
    """Returns once the API server holds it, which a range that only this config reserves shows."""
    marker = f"marker-{random.SystemRandom().randrange(10**9)}"
    config = config | {"reserved": [{"name": marker, "cidr": "10.111.0.0/16"}, *config.get("reserved", ())]}
    cluster.kubectl(
        "apply", "--server-side", "-f-", stdin=ipwarden("manifests", "--config=-", stdin=json.dumps(config)).stdout
    )
    cluster.kubectl("delete", "validatingwebhookconfiguration,mutatingwebhookconfiguration", "ipwarden")

    def answers(cidr):
        reply = cluster.try_create(service_cidr("probe", cidr), DRY_RUN)
        return " ".join([reply.message, *reply.warnings])

    until(lambda: marker in (said := answers("10.111.0.0/24")) and said.count("marker-") == 1)
    return config


def random_cidr(rng):
    address = rng.choice(NEAR)
    lengths = (
        [0, 1, 7, 8, 9, 10, 64, 112, 127, 128] if ":" in address else [0, 1, 3, 4, 7, 8, 9, 15, 16, 24, 30, 31, 32]
    )
    return str(ip_network(f"{address}/{rng.choice(lengths)}", strict=False))


def named(texts):
    return set(re.findall(r"\[([a-z-]+)\]", " ".join(texts)))


def test_it_agrees_with_the_rules(fresh):
    rng, denied = random.Random(7), 0
    for config in CONFIGS:
        config = install(fresh, config)
        for number in range(120):
            cidrs = {":" in cidr: cidr for cidr in (random_cidr(rng) for _ in range(rng.choice([1, 1, 2])))}.values()
            obj = service_cidr(f"r{number % 3}", *cidrs)
            findings = [finding for finding in judge(None, obj, **config) if finding.rule in STATELESS]
            denials, warnings = ({f.rule for f in findings if f.level == level} for level in ("deny", "warn"))
            reply = fresh.try_create(obj, DRY_RUN)
            assert (reply.ok, named(reply.warnings)) == (not denials, warnings), (config, obj, reply)
            assert len(named([reply.message]) & denials) == bool(denials)  # the API server gives the first
            denied += bool(denials)
    assert 200 < denied < 600


@pytest.mark.parametrize("waived", [False, True], ids=["enforced", "waived"])
def test_a_misspelt_cluster_ip_is_refused_with_its_spelling(fresh, waived):
    fresh.create(service("default/old", "fd00:96::CD", spec={"ipFamilies": ["IPv6"]}))
    install(fresh, {"waivers": [{"rule": "service-cluster-ip", "object": "Service/default/a", "reason": "x"}] * waived})
    spellings = {"fd00:96::AB": "fd00:96::ab", "fd00:96:0::ac": "fd00:96::ac", "10.96.0.077": "10.96.0.77"}
    for written, right in (spellings | {"::ffff:10.96.0.78": "10.96.0.78"}).items():
        reply = fresh.try_create(service("default/a", written), DRY_RUN)
        assert reply.ok if waived else re.search(rf"\[service-cluster-ip\] {written} .* write {right}$", reply.message)
        assert fresh.try_create(service("default/b", right), DRY_RUN).ok
    for spec in ({}, {"clusterIP": "None"}, {"type": "ExternalName", "externalName": "example.com"}):
        assert fresh.try_create(service("default/c", spec=spec), DRY_RUN).ok
    assert fresh.try_patch("Service", "default/old", {"spec": {"ipFamilyPolicy": "PreferDualStack"}}).ok


def test_it_spares_unchanged_values_and_the_api_server(fresh):
    fresh.create(service_cidr("old", "127.0.0.0/24"))
    install(fresh, {})
    assert fresh.try_patch("ServiceCIDR", "old", {"metadata": {"labels": {"a": "b"}}}).ok
    if minor_version() >= 33:
        assert (
            "fe80::/112"
            in fresh.try_patch("ServiceCIDR", "old", {"spec": {"cidrs": ["127.0.0.0/24", "fe80::/112"]}}).message
        )
        assert fresh.try_patch("ServiceCIDR", "old", {"spec": {"cidrs": ["127.0.0.0/24", "fd00:7::/112"]}}).ok
    fresh.kubectl("create", *AS_API_SERVER, "-f-", stdin=service_cidr("its", "127.0.1.0/24"))
