"""The claims that any cluster has, whatever its network plugin and its load balancer."""

from collections.abc import Iterator
from typing import Any

from webhook.engine.allocator import BALANCERS, balancer_of, external_ips
from webhook.engine.claim import NODE_IPAM, Claim, assigned, pin
from webhook.engine.claimant import Claimant, claimant
from webhook.model.config import Config, Routed
from webhook.model.core import Node, Pod
from webhook.model.meta import Object
from webhook.model.net import cidr, read_ip
from webhook.model.text import quoted

EXTERNAL_IPS = "externalIPs"  # in place of a product: no pool hands one out


@claimant(Node, "pods", product=NODE_IPAM, required=True)
def pod_cidrs(node: Node) -> Iterator[Claim]:
    return (assigned(each.span, "pods", "spec.podCIDRs", "the pod CIDR") for each in dict.fromkeys(node.pod_prefixes))


@claimant(Node, "nodes", required=True)
def node_addresses(node: Node) -> Iterator[Claim]:
    return (assigned(ip, "nodes", "status.addresses") for ip in dict.fromkeys(node.ips))


@claimant(Pod, "pods")
def pod_addresses(pod: Pod) -> Iterator[Claim]:
    for ip in map(read_ip, pod.ips):
        if ip is not None and not pod.spec.host_network:
            yield assigned(ip, "pods", "status.podIPs")


def _exposed(obj: Object) -> Iterator[Claim]:
    """What a Service or a Gateway has or asks for in its own fields. Each allocator adds its annotations."""
    if balancer := balancer_of(obj):
        for ip in balancer.assigned:
            yield assigned(ip, "load-balancers", "status.loadBalancer.ingress", "the load-balancer address")
        yield from (pin(ip, "load-balancers", field) for field, ip in balancer.plain_pins)
    for field, ip in external_ips(obj):
        yield pin(ip, "load-balancers", field, "the external IP", product=EXTERNAL_IPS)


CLAIMANTS: list[Claimant[Any]] = [pod_cidrs, node_addresses, pod_addresses]
CLAIMANTS += [Claimant(kind, ("load-balancers",), _exposed) for kind in BALANCERS]


def reserved_for(config: Config) -> Iterator[tuple[Claim, tuple[Routed, ...] | None]]:
    """Each reserved network, and what must keep out of it if that is said. One for named clusters is not among them
    until the config has been narrowed to such a cluster."""
    for network in (each for each in config.reserved if not each.clusters):
        noun = f"the reserved network {quoted(network.name)}"
        yield (
            Claim(cidr(network.cidr).span, "reserved", "reserved", noun, enabled=network.stops_ranges),
            network.against,
        )


def reserved(config: Config) -> Iterator[Claim]:
    return (claim for claim, _ in reserved_for(config))
