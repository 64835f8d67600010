"""The claims that any cluster has, whatever its network plugin and its load balancer."""

from collections.abc import Iterator
from typing import Any

from webhook.engine.allocator import BALANCERS, PINNED, balancer_of, pins
from webhook.engine.claim import NODE_IPAM, Claim, Claimant, claimant
from webhook.model.config import Config
from webhook.model.configmaps import KubeadmConfig
from webhook.model.core import Node, Pod
from webhook.model.meta import Object
from webhook.model.net import Span, cidr, read_ip, read_spans
from webhook.model.service import Service
from webhook.model.text import quoted

ASSIGNED, EXTERNAL = "the load-balancer address", "the external IP"
EXTERNAL_IPS = "externalIPs"  # in place of a product: no pool hands one out


@claimant(Node, "pods", product=NODE_IPAM, required=True)
def pod_cidrs(node: Node) -> Iterator[Claim]:
    for prefix in dict.fromkeys(node.pod_prefixes):
        yield Claim(prefix.span, "pods", True, "the pod CIDR", node, "spec.podCIDRs")


@claimant(Node, "nodes", required=True)
def node_addresses(node: Node) -> Iterator[Claim]:
    for ip in dict.fromkeys(node.ips):
        yield Claim(Span(ip, ip), "nodes", True, "the address", node, "status.addresses")


@claimant(Pod, "pods")
def pod_addresses(pod: Pod) -> Iterator[Claim]:
    for ip in map(read_ip, pod.ips):
        if ip is not None and not pod.spec.host_network:
            yield Claim(Span(ip, ip), "pods", True, "the address", pod, "status.podIPs")


@claimant(KubeadmConfig, "pods", pools=True, product=NODE_IPAM)
def pod_subnet(config: KubeadmConfig) -> Iterator[Claim]:
    for span in read_spans(config.pod_subnet):
        yield Claim(span, "pods", False, "the pod subnet", config, "data.ClusterConfiguration", declared=True)


def _exposed(obj: Object) -> Iterator[Claim]:
    """What a Service or a Gateway has or asks for in its own fields. Each allocator adds its annotations."""
    found = []
    if balancer := balancer_of(obj):
        found += [(ASSIGNED, "status.loadBalancer.ingress", ip) for ip in balancer.assigned]
        found += [(PINNED, *pin) for pin in balancer.plain_pins]
    if isinstance(obj, Service):
        found += [
            (EXTERNAL, *pin)
            for i, text in enumerate(obj.spec.external_ips)
            for pin in pins(f"spec.externalIPs[{i}]", text)
        ]
    for what, field, ip in found:
        yield Claim(Span(ip, ip), "load-balancers", True, what, obj, field, EXTERNAL_IPS if what == EXTERNAL else "")


CLAIMANTS: list[Claimant[Any]] = [pod_cidrs, node_addresses, pod_addresses, pod_subnet]
CLAIMANTS += [Claimant(kind, ("load-balancers",), _exposed) for kind in BALANCERS]


def reserved(config: Config) -> Iterator[Claim]:
    for network in config.reserved:
        yield Claim(cidr(network.cidr).span, "reserved", False, f"the reserved network {quoted(network.name)}")
