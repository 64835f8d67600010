"""Calico: its pod and load-balancer pools, their blocks, and the Service ranges that it advertises."""

from collections.abc import Iterator

from webhook.engine.allocator import Allocator
from webhook.engine.claim import Claim, assigned, pool
from webhook.engine.claimant import POOLS, Claimant, claimant
from webhook.engine.context import Caveat
from webhook.engine.feature import Feature
from webhook.integrations.calico import values
from webhook.model import net
from webhook.model.providers.calico import (
    PROVIDER,
    BGPConfiguration,
    CalicoIPPool,
    CalicoV3IPPool,
    Installation,
    IPAMBlock,
    PoolSpec,
)
from webhook.state.state import State

_BLOCK_LENGTHS = {"IPv4": 26, "IPv6": 122}


def _pool(spec: PoolSpec, field: str) -> Iterator[Claim]:
    for span in net.read_spans(spec.cidr):
        for_pods = "LoadBalancer" not in spec.allowed_uses
        length = spec.block_size or _BLOCK_LENGTHS[net.family_of(span.first)]
        yield pool(
            span,
            "pods" if for_pods else "load-balancers",
            field,
            enabled=not (spec.disabled or spec.disable_new_allocations),
            block=net.size_of(span, length) * for_pods,
            manual=spec.assignment_mode == "Manual",
        )


def pools(obj: CalicoIPPool) -> Iterator[Claim]:
    return _pool(obj.spec, "spec.cidr")


@claimant(Installation, "pods", "load-balancers", pools=True, product="calico")
def declared_pools(installation: Installation) -> Iterator[Claim]:
    """The operator makes an IPPool of each, and deletes that when its entry goes."""
    for index, spec in enumerate(installation.spec.calico_network.ip_pools or ()):
        for claim in _pool(spec, f"spec.calicoNetwork.ipPools[{index}].cidr"):
            yield claim._replace(declared=True)


@claimant(IPAMBlock, "pods", product="calico")
def blocks(block: IPAMBlock) -> Iterator[Claim]:
    if block.spec.deleted or block.spec.affinity == "virtual:load-balancer":  # those addresses are their Services'
        return
    for span in net.read_spans(block.spec.cidr):
        yield assigned(span, "pods", "spec.cidr", "the block", enabled=block.in_use)


def _unadvertised(state: State, prefix: net.Prefix | None) -> str:
    config = state.store(BGPConfiguration).get("default")
    listed = [
        span for entry in (config.spec.service_cluster_ips if config else ()) for span in net.read_spans(entry.cidr)
    ]
    if listed and (prefix is None or net.subtract(prefix.span, listed)):
        return 'Calico does not advertise a new range until it is in serviceClusterIPs of BGPConfiguration "default"'
    return ""


FEATURE = Feature(
    claimants=[
        *(
            Claimant(kind, ("pods", "load-balancers"), pools, POOLS, "calico")
            for kind in (CalicoIPPool, CalicoV3IPPool)
        ),
        declared_pools,
        blocks,
    ],
    allocators=[
        Allocator(
            "calico",
            annotations=PROVIDER.annotations,
            pin_keys=("projectcalico.org/loadBalancerIPs",),
            answers_to=lambda name: name == "calico",
            conflict=lambda *_: "Calico lets no two Services share one",
            takes_plain_pins=False,
        )
    ],
    charts=values.CHARTS,
    caveats=[Caveat(BGPConfiguration, _unadvertised)],
)
