"""Edits of BGP sessions, filters, preferences and Calico's switch, each beside its harmless twin."""

import pytest

from tests.announcements.test_announcement_edits import (
    CALICO,
    CHAIN,
    DENIED,
    LAN,
    METALLB,
    PEERING,
    ROUTED,
    UNJUDGED,
    objects,
)
from tests.harness import announcements as a
from tests.harness.objects import manifest
from tests.harness.repository import release


def router(name="router", **spec):
    return {name: a.peer(name, **{"peerAddress": "192.168.9.1", "peerASN": 64513} | spec)}


def second(**spec):
    return {"second": manifest("metallb.io/v1beta1", "BGPAdvertisement", "metallb-system/second", spec=spec)}


def cilium_peer(**fields):
    cluster = a.cluster_config()
    cluster["spec"]["bgpInstances"][0]["peers"][0] |= {"peerAddress": "10.0.0.1", "peerASN": 64513} | fields
    return {"cluster": cluster}


def neighbor(address):
    return {"l2": a.peering_policy(serviceSelector=LAN, neighbors=[{"peerAddress": address, "peerASN": 64513}])}


def export(*rules):
    spec = {
        "exportV4": [{"action": action, "matchOperator": operator, "cidr": cidr} for action, operator, cidr in rules]
    }
    return {"filter": manifest("projectcalico.org/v3", "BGPFilter", "out", spec=spec)}


def installation(bgp):
    spec = {"calicoNetwork": {"bgp": bgp}}
    return {"installation": manifest("operator.tigera.io/v1", "Installation", "default", spec=spec)}


def chart(name, **network):
    return {"chart": release("tigera-operator/calico", name, installation={"calicoNetwork": network})}


EBGP = ROUTED | {"peer": None} | router()
IBGP = EBGP | router(peerASN=64512)
TOR = CALICO | {"peer": a.calico_peer()}
FILTERED = CALICO | {"peer": a.calico_peer(filters=["out"])} | export()
REJECT_ALL = ("Reject", "In", "0.0.0.0/0")
EDITS = {
    "a peer's address": (EBGP, router(peerAddress="192.168.9.2"), "peerAddress"),
    "its ASN": (EBGP, router(peerASN=64514), "peerASN"),
    "its timers and a default": (EBGP, router(holdTime="30s", peerPort=179), []),
    "a peer is added": (EBGP, router("other", peerAddress="192.168.9.2"), []),
    "another peer stays": (EBGP | router("other", peerAddress="192.168.9.3"), router(peerAddress="192.168.9.2"), []),
    "L2 stays": (EBGP | METALLB, router(peerAddress="192.168.9.2"), []),
    "a templated peer goes": (EBGP | router(peerASN="${ASN}"), {"router": None}, DENIED),
    "localPref within an AS": (IBGP, {"bgp": a.bgp(localPref=50)}, "localPref"),
    "localPref that is not sent": (EBGP, {"bgp": a.bgp(localPref=50)}, []),
    "localPref clashes": (EBGP, second(localPref=50), "MetalLB refuses"),
    "localPref for another pool": (EBGP, second(localPref=50, ipAddressPools=["other"]), []),
    "the aggregation length": (EBGP, {"bgp": a.bgp(aggregationLength=28)}, "aggregationLength"),
    "that of the other family": (EBGP, {"bgp": a.bgp(aggregationLengthV6=64)}, []),
    "Cilium's peer": (CHAIN | cilium_peer(), cilium_peer(peerASN=64514), "peerASN"),
    "Cilium's older neighbor": (PEERING | neighbor("10.0.0.1/32"), neighbor("10.0.0.2/32"), "peerAddress"),
    "it moves to the newer objects": (PEERING | neighbor("10.0.0.1/32"), CHAIN | cilium_peer(), []),
    "Calico's peer": (TOR, {"peer": a.calico_peer(peerIP="192.168.9.2")}, "peerIP"),
    "a filter rejects it": (FILTERED, export(REJECT_ALL), "rejects the route 10.1.0.0/24"),
    "it is accepted first": (FILTERED, export(("Accept", "In", "10.1.0.0/16"), REJECT_ALL), []),
    "a filter rejects other routes": (FILTERED, export(("Reject", "In", "10.9.0.0/16")), []),
    "a filter that no peer has": (TOR, export(REJECT_ALL), []),
    "a peer gets a filter that is not in sight": (TOR, {"peer": FILTERED["peer"]}, "not in sight"),
    "BGP is turned off": (TOR | installation("Enabled"), installation("Disabled"), DENIED),
    "it is off, and MetalLB announces": (METALLB | installation("Enabled"), installation("Disabled"), []),
    "it is turned off in values": (TOR | chart("tigera-operator"), chart("tigera-operator", bgp="Disabled"), DENIED),
    "the operator's default is on": (TOR | chart("tigera-operator", bgp="Enabled"), chart("tigera-operator"), []),
    "RKE2's default is off": (TOR | chart("rke2-calico", bgp="Enabled"), chart("rke2-calico"), DENIED),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_with_no_state(check, name):
    """A text stands for one `not-judged` finding that has it."""
    before, change, expected = EDITS[name]
    result = check(*objects(before | change), base=objects(before))
    assert result.rules == (UNJUDGED if isinstance(expected, str) else expected)
    if isinstance(expected, str):
        assert expected in result.findings[0]["message"]


def test_a_snapshot_without_the_settings_of_a_peer_shows_no_edit_of_them(check):
    stored = manifest("metallb.io/v1beta2", "BGPPeer", "metallb-system/router")
    base = objects(EBGP | {"router": None})
    assert check(*objects(EBGP), base=base, state=[*base, stored]).rules == []
