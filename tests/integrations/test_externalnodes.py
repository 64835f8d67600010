import pytest

from tests.harness.engine import judge, rules
from tests.harness.objects import external_node


def node(*ips, name="vm", **options):
    return external_node(f"vms/{name}", *ips, **options)


IP = "192.0.2.1"
CASES = [
    (node(IP), None),
    (node("2001:DB8:0:0:0:0:0:1", interface="Ethernet0 2"), None),
    (node(IP, interface=""), None),
    ({**node(), "spec": {"interfaces": []}}, "interface-count"),
    ({**node(), "spec": {"interfaces": [{"ips": [IP]}, {"ips": ["192.0.2.2"]}]}}, "interface-count"),
    (node(interface="eth0"), "no-address"),
    *(
        (node(ip), "malformed-address")
        for ip in ("010.0.0.1", "", "10.0.0.0/8", "host", " 10.0.0.1", "fe80::1%e", "::ffff:10.0.0.1")
    ),
    *(
        (node(ip), "unusable-address")
        for ip in ("0.0.0.0", "::", "127.9.9.9", "::1", "224.0.0.1", "ff02::1", "255.255.255.255", "::ffff:7f00:1")
    ),
    (node(IP, name="n" * 247, interface="ens192"), None),
    (node(IP, name="n" * 248, interface="ens192"), "entity-name-length"),
    (node(IP, name="n" * 253), None),
    (node(IP, name="db-e8be5"), "entity-clash"),
    (node(IP, name="web"), "name-taken"),
    (node("2001:db8::1", "2001:DB8:0::1"), "repeated-address"),
    (node("169.254.0.1"), "link-local-address"),
    (node("192.0.2.9"), "shared-address"),
    (node("::ffff:c000:209"), "shared-address"),
]
OTHERS = [node("192.0.2.8", name="db", interface="ens192"), external_node("other/web", "192.0.2.9")]


@pytest.mark.parametrize(("manifest", "expected"), CASES)
def test_one_change_one_fault(manifest, expected):
    assert rules(judge(None, manifest, OTHERS)) == ([f"externalnode-{expected}"] if expected else [])


def test_an_update_answers_only_for_new_faults():
    findings = judge(node("127.0.0.1"), node(IP, "127.0.0.1", "127.0.0.2"))
    assert [finding.field for finding in findings] == ["spec.interfaces[0].ips[2]"]
