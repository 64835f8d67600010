"""Sharing an address where Cilium's version, or the address itself, may not be known."""

import pytest

from tests.allocators.test_cilium import manifests
from tests.harness import pools as p
from tests.harness.repository import release

PIN = "192.168.50.1"
POOL = {"pool main": {"blocks": ["192.168.50.0/28"]}}
WARNED, DENIED = ["warn pin-duplicated"], ["deny pin-duplicated"]


def local(permit="true", **fields):
    annotations = {"lbipam.cilium.io/sharing-permit-different-pods": permit}
    return {"key": "k", "externalTrafficPolicy": "Local", "annotations": annotations} | fields


def cilium(version, **values):
    chart = release("kube-system/cilium", "cilium", **values)
    chart["spec"]["chart"]["spec"]["version"] = version
    return chart


@pytest.mark.parametrize(
    ("charts", "joining", "expected"),
    [
        ([], local(), DENIED),
        ([cilium("1.19.4")], local(), DENIED),
        ([cilium(">=1.19.4")], local(), WARNED),
        ([cilium("1.19.4", operator={"image": {"tag": "latest"}})], local(), WARNED),
        ([cilium("1.21.0")], local(), []),
        ([cilium("1.21.0")], local("false"), DENIED),
        ([cilium("1.21.0")], local(selector={}), DENIED),
    ],
)
def test_the_permit_counts_where_a_release_may_be_new_enough(check, charts, joining, expected):
    base = [*charts, *manifests(POOL | {"service a": local(pin=PIN)})]
    joiner = manifests({"service b": joining | {"pin": PIN, "port": 81}})
    assert check(*base, *joiner, base=base).rules == expected


@pytest.mark.parametrize(("block", "expected"), [(PIN, ["warn load-balancer-pending"]), ("192.168.50.0/28", [])])
def test_an_unpinned_service_needs_the_permit_only_in_a_full_pool(check, block, expected):
    base = [cilium("1.20.0"), *manifests({"pool main": {"blocks": [block]}, "service a": local(pin=PIN)})]
    assert check(*base, *manifests({"service b": local(port=81)}), base=base).rules == expected


def test_two_that_the_state_shows_to_share_by_the_permit_may_be_edited(check):
    def cluster(port, **held):
        return manifests(POOL | {"service a": local(pin=PIN, **held), "service b": local(pin=PIN, port=port, **held)})

    assert check(*cluster(82), base=cluster(81), state=cluster(81, has=PIN)).rules == []


SHARERS = {"service a": {"key": "k"}, "service b": {"key": "k", "port": 81}}
PARTINGS = {
    "both keys are renamed": (SHARERS, {"service a": {"key": "n"}, "service b": {"key": "n", "port": 81}}, True),
    "one key goes": (SHARERS, {"service a": {}}, True),
    "the pinned one's key goes": (SHARERS | {"service a": {"key": "k", "pin": PIN}}, {"service a": {"pin": PIN}}, True),
    "a port changes": (SHARERS, {"service a": {"key": "k", "port": 82}}, False),
    "the other goes too": (SHARERS, {"service a": {"key": "n"}, "service b": None}, False),
    "they could not share": (SHARERS | {"service b": {"key": "k"}}, {"service a": {"key": "n"}}, False),
}


@pytest.mark.parametrize(("before", "change", "warns"), PARTINGS.values(), ids=PARTINGS)
def test_parting_sharers_with_no_state(check, before, change, warns):
    result = check(*manifests(POOL | before | change), base=manifests(POOL | before))
    assert result.rules == (["warn load-balancer-pending"] if warns else [])


def test_renaming_the_key_of_metallbs_sharers_with_no_state(check):
    def cluster(key):
        annotations = {"metallb.io/allow-shared-ip": key}
        sharers = (p.balancer(f"a/s{port}", annotations, ports=[{"port": port}]) for port in (80, 81))
        return [p.metallb_pool("192.168.50.0/28"), *sharers]

    result = check(*cluster("new"), base=cluster("old"))
    assert result.rules == ["warn load-balancer-pending"]
    assert "the first to be edited lets go" in result.findings[0]["message"]


@pytest.mark.parametrize(("names", "expected"), [("ab", ["warn load-balancer-pending"]), ("a", [])])
def test_renaming_the_key_in_charts_values(check, names, expected):
    def cluster(key):
        service = {"type": "LoadBalancer", "annotations": {"lbipam.cilium.io/sharing-key": key}}
        return [*manifests(POOL), *(release(f"apps/{name}", service=service) for name in names)]

    assert check(*cluster("new"), base=cluster("old")).rules == expected
