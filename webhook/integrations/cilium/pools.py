"""Cilium's pod pools, node blocks and load-balancer pools."""

from collections.abc import Iterator

from webhook.engine.allocator import Allocator, Balancer, repeated_port
from webhook.engine.claim import Claim, assigned, pool
from webhook.engine.claimant import claimant
from webhook.model import net
from webhook.model.providers.cilium import CiliumConfig, CiliumLoadBalancerIPPool, CiliumNode, CiliumPodIPPool
from webhook.model.shape import child

# For each family: whether it is enabled, its pool, and the length of a Node's block.
_DEFAULTS = {"ipv4": ("true", "10.0.0.0/8", 24), "ipv6": ("false", "fd00::/104", 120)}
_CLASSES = ("io.cilium/bgp-control-plane", "io.cilium/l2-announcer")


@claimant(CiliumConfig, "pods", pools=True, product="cilium")
def cluster_pool(config: CiliumConfig) -> Iterator[Claim]:
    data = config.data
    if data.get("ipam", "cluster-pool") != "cluster-pool":
        return
    for family, (enabled, default, length) in _DEFAULTS.items():
        key, mask = f"cluster-pool-{family}-cidr", data.get(f"cluster-pool-{family}-mask-size", "")
        if data.get(f"enable-{family}", "true" if key in data else enabled) == "true":
            for span in net.read_spans(",".join(data.get(key, default).split())):
                block = net.size_of(span, int(mask) if mask.isdecimal() and len(mask) < 4 else length)
                yield pool(span, "pods", child("data", key), block=block, topic="append-only")


@claimant(CiliumPodIPPool, "pods", pools=True, product="cilium")
def pod_pools(obj: CiliumPodIPPool) -> Iterator[Claim]:
    for family, spec in {"ipv4": obj.spec.ipv4, "ipv6": obj.spec.ipv6}.items():
        for index, text in enumerate(spec.cidrs):
            for span in net.read_spans(text):
                field = f"spec.{family}.cidrs[{index}]"
                yield pool(span, "pods", field, block=net.size_of(span, spec.mask_size))


@claimant(CiliumNode, "pods", product="cilium")
def blocks(node: CiliumNode) -> Iterator[Claim]:
    ipam = node.spec.ipam
    for text in (*ipam.pod_cidrs, *(text for entry in ipam.pools.allocated for text in entry.cidrs)):
        yield from (assigned(span, "pods", "spec.ipam", "the block") for span in net.read_spans(text))


@claimant(CiliumLoadBalancerIPPool, "load-balancers", pools=True, product="cilium")
def load_balancer_pools(obj: CiliumLoadBalancerIPPool) -> Iterator[Claim]:
    for key, listed in {"blocks": obj.spec.blocks, "cidrs": obj.spec.cidrs}.items():
        for index, block in enumerate(listed):
            for span in net.read_spans(block.cidr or f"{block.start}-{block.stop or block.start}"):
                if block.cidr and obj.spec.allow_first_last_ips == "No" and span.size > 2:
                    span = net.Span(span.first + 1, span.last - 1)
                yield pool(span, "load-balancers", f"spec.{key}[{index}]", enabled=not obj.spec.disabled)


def _keys(name: str) -> tuple[str, str]:
    return f"lbipam.cilium.io/{name}", f"io.cilium/lb-ipam-{name}"


def _admits(one: Balancer, other: Balancer) -> bool:
    listed = {name.strip() for name in one.annotation(*_keys("sharing-cross-namespace")).split(",")}
    return one.obj.namespace == other.obj.namespace or not listed.isdisjoint(("*", other.obj.namespace))


def _conflict(one: Balancer, other: Balancer) -> str:
    keys = {each.annotation(*_keys("sharing-key")) for each in (one, other)}
    if len(keys) > 1 or "" in keys:
        return "they lack an equal lbipam.cilium.io/sharing-key"
    if not (_admits(one, other) and _admits(other, one)):
        return "each must list the other's namespace in lbipam.cilium.io/sharing-cross-namespace"
    any_pods = all(each.annotation(*_keys("sharing-permit-different-pods")) for each in (one, other))
    if one.local != other.local or (
        one.local and not any_pods and (not one.selector or one.selector != other.selector)
    ):
        return "they need the external traffic policy Cluster, or both Local with equal selectors"
    return repeated_port(one, other)


ALLOCATOR = Allocator("cilium", _keys(""), _keys("ips"), _CLASSES.__contains__, _conflict)
