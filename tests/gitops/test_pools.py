"""A commit is judged with what controllers will do about it."""

from tests.harness import pools as p
from tests.harness.objects import service_cidr

DEFAULT = service_cidr("kubernetes", "10.96.0.0/16")


def test_a_gateways_service_follows_it(check):
    old = [p.metallb_pool("172.20.0.0/24"), p.gateway("a/gw", "172.20.0.5")]
    made = p.balancer("a/gw-istio", has="172.20.0.5")
    made["metadata"]["labels"] = {"gateway.networking.k8s.io/gateway-name": "gw"}
    commit = {"base": old, "state": [DEFAULT, *old, made]}
    assert check(**commit).rules == []
    assert check(p.metallb_pool("172.21.0.0/24"), p.gateway("a/gw", "172.21.0.5"), **commit).rules == []
    assert check(old[0], p.balancer("a/lb", {p.METALLB_PIN: "172.20.0.5"}), **commit).rules == []
    assert check(old[1], **commit).rules == ["deny pool-in-use"]


def test_a_pool_goes_with_its_entry_in_the_installation(check):
    old, new = p.installation("172.20.0.0/16", "172.21.0.0/16"), p.installation("172.21.0.0/16")
    commit = {"base": [old], "state": [DEFAULT, old, p.calico_pool("172.20.0.0/16")]}
    assert check(new, service_cidr("extra", "172.20.0.0/20"), **commit).rules == []
    assert check(old, service_cidr("extra", "172.20.0.0/20"), **commit).rules == ["deny range-overlaps-pool"]


def test_an_ipv4_mapped_block_of_cilium_overlaps_no_ipv4(repo):
    pool = p.cilium_pool("192.168.3.0/24", "::ffff:192.168.3.0/112")
    assert repo.write({"pool.yaml": pool}).check(".", live=None).rules == []
