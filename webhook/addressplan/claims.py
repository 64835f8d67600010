"""The claims that any cluster has, whatever its network plugin."""

from collections.abc import Iterator

from webhook.engine.claim import Claim, claimant
from webhook.model.config import Config
from webhook.model.core import Node
from webhook.model.net import Span, cidr
from webhook.model.text import quoted


@claimant(Node, "pods")
def pod_cidrs(node: Node) -> Iterator[Claim]:
    for prefix in dict.fromkeys(node.pod_prefixes):
        yield Claim(prefix.span, "pods", True, "the pod CIDR", node, "spec.podCIDRs")


@claimant(Node, "nodes")
def node_addresses(node: Node) -> Iterator[Claim]:
    for ip in dict.fromkeys(node.ips):
        yield Claim(Span(ip, ip), "nodes", True, "the address", node, "status.addresses")


def reserved(config: Config) -> Iterator[Claim]:
    for network in config.reserved:
        yield Claim(cidr(network.cidr).span, "reserved", False, f"the reserved network {quoted(network.name)}")
