"""Cilium's pod pools and node blocks."""

from collections.abc import Iterator

from webhook.engine.claim import Claim, assigned, pool
from webhook.engine.claimant import claimant
from webhook.model import net
from webhook.model.providers.cilium import CiliumConfig, CiliumNode, CiliumPodIPPool
from webhook.model.shape import child

# For each family: whether it is enabled, its pool, and the length of a Node's block.
_DEFAULTS = {"ipv4": ("true", "10.0.0.0/8", 24), "ipv6": ("false", "fd00::/104", 120)}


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
