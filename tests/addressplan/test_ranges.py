import pytest

from tests.harness.engine import ago, judge, rules
from tests.harness.objects import DRAIN, FINALIZER, external_node, ip_address_of, node, service_cidr

CLUSTER = [
    service_cidr("kubernetes", "10.96.0.0/16"),
    node("a", "10.244.1.0/24", ip="192.168.0.7"),
    external_node("vms/db", "172.16.5.5"),
]
RESERVED = [{"name": "office", "cidr": "10.200.0.0/16"}]


@pytest.mark.parametrize(
    ("cidr", "expected", "named"),
    [
        ("10.96.0.0/12", [], ""),
        ("10.96.4.0/24", [], ""),
        ("100.64.0.0/20", [], ""),
        ("240.0.0.0/20", [], ""),
        ("10.244.0.0/16", ["range-overlaps-pods"], '10.244.1.0/24 of Node "a"'),
        ("10.244.1.128/25", ["range-overlaps-pods"], "10.244.1.0/24"),
        ("192.168.0.0/29", ["range-overlaps-node"], "192.168.0.7"),
        ("172.16.0.0/16", ["range-overlaps-externalnode"], "vms/db"),
        ("10.200.3.0/24", ["range-reserved"], '"office"'),
        ("127.1.0.0/16", ["range-unusable"], "loopback"),
        ("169.254.169.0/24", ["range-unusable"], "link-local"),
        ("239.0.0.0/8", ["range-unusable"], "multicast"),
        ("10.1.0.0/31", ["range-unusable"], "holds no address"),
        ("::/0", ["range-unusable", "range-family-unserved"], "whole address space"),
        ("fd00::1/128", ["range-unusable", "range-family-unserved"], "holds no address"),
        ("8.8.8.0/24", ["range-public"], "public"),
        ("172.32.0.0/16", ["range-public"], "public"),
        ("2600::/112", ["range-public", "range-family-unserved"], "public"),
        ("a00::/112", ["range-family-unserved"], "IPv6"),
    ],
)
@pytest.mark.parametrize("entrance", ["admission", "check", "audit"])
def test_where_a_range_may_lie(cidr, expected, named, entrance):
    new = service_cidr("new", cidr, finalizers=[FINALIZER])
    findings = judge(new=new, state=CLUSTER, entrance=entrance, reserved=RESERVED)
    assert rules(findings) == expected
    assert all(named in finding.message and finding.field == "spec.cidrs[0]" for finding in findings[:1])


@pytest.mark.parametrize(
    ("cidr", "inside"), [("10.0.0.0/24", True), ("10.0.0.0/23", True), ("10.0.0.0/22", False), ("fd00::/112", False)]
)
def test_allowed_networks_count_together(cidr, inside):
    findings = judge(new=service_cidr("new", cidr), allowed=["10.0.0.0/24", "10.0.1.0/24"])
    assert rules(findings) == ([] if inside else ["range-not-allowed"])


def test_going_dual_stack_answers_only_for_the_new_cidr():
    old = service_cidr("r", "127.0.0.0/24")
    assert judge(old, service_cidr("r", "127.0.0.0/24", "fd00::/112")) == []
    assert [f.field for f in judge(old, service_cidr("r", "127.0.0.0/24", "fe80::/112"))] == ["spec.cidrs[1]"]


@pytest.mark.parametrize(("used", "expected"), [(12, []), (13, ["range-nearly-full"])])
@pytest.mark.parametrize("block", ["10.0.0", "10.1.0"], ids=["staying", "moving"])
def test_a_deletion_that_leaves_little_room_warns(used, expected, block):
    doomed = service_cidr("doomed", "10.1.0.0/24", finalizers=[FINALIZER], annotations=DRAIN)
    state = [service_cidr(name, "10.0.0.0/28") for name in ("small", "its-twin")]
    state += [service_cidr("going", "10.2.0.0/24", deletionTimestamp=ago(1))]
    state += [ip_address_of(f"{block}.{n + 1}", f"default/s{n}") for n in range(used)]
    assert rules(judge(doomed, state=state)) == expected


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (external_node("vms/x", "10.96.0.9"), "externalnode-in-range"),
        (external_node("vms/a", "172.16.0.9"), "externalnode-node-name"),
        (ip_address_of("10.5.0.1", "default/web"), "address-outside-ranges"),
        (ip_address_of("10.96.0.0", "default/web"), "address-outside-ranges"),
        (ip_address_of("10.96.0.1", "default/web"), None),
        (ip_address_of("10.5.0.1", "default/web", labels={}), None),
    ],
)
def test_other_objects_keep_to_the_plan(new, expected):
    assert rules(judge(new=new, state=CLUSTER, entrance="check")) == ([expected] if expected else [])
