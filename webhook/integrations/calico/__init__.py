"""Reads Calico's pod and load-balancer pools, their blocks, and the Service ranges that it advertises."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from webhook.engine.allocator import Allocator, Balancer, PinText, RequestedPins, cidr_errors, parse_pins
from webhook.engine.claim import Claim, assigned, pool
from webhook.engine.claimant import POOLS, Claimant, claimant
from webhook.engine.context import Caveat
from webhook.engine.feature import Feature, rules_in
from webhook.integrations.calico import announcements, validation, values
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
from webhook.model.shape import FieldError
from webhook.state.state import State

_PIN = "projectcalico.org/loadBalancerIPs"


def _pool(spec: PoolSpec, field: str) -> Iterator[Claim]:
    for span in net.read_spans(spec.cidr):
        for_pods = "LoadBalancer" not in spec.allowed_uses
        length = spec.block_size or validation.BLOCK_LENGTHS[net.family_of(span.first)]
        yield pool(
            span,
            "pods" if for_pods else "load-balancers",
            field,
            enabled=not (spec.disabled or spec.disable_new_allocations),
            block=net.size_of(span, length) if for_pods else 0,
            manual=spec.assignment_mode == "Manual",
        )


def pools(obj: CalicoIPPool) -> Iterator[Claim]:
    return _pool(obj.spec, "spec.cidr")


@claimant(Installation, "pods", "load-balancers", pools=True, product="calico")
def declared_pools(installation: Installation) -> Iterator[Claim]:
    """Yield the pools that an Installation lists.

    The operator creates an IPPool for each entry, and deletes it when the entry is removed.
    """
    for index, spec in enumerate(installation.spec.calico_network.ip_pools or ()):
        for claim in _pool(spec, f"spec.calicoNetwork.ipPools[{index}].cidr"):
            yield claim._replace(declared=True)


@claimant(IPAMBlock, "pods", product="calico")
def blocks(block: IPAMBlock) -> Iterator[Claim]:
    if block.spec.deleted or block.spec.affinity == "virtual:load-balancer":  # Services claim those themselves
        return
    for span in net.read_spans(block.spec.cidr):
        yield assigned(span, "pods", "spec.cidr", "the block", enabled=block.in_use)


def _unadvertised(state: State, prefix: net.Prefix | None) -> str:
    """Return a warning if Calico advertises Service ranges over BGP, but would not advertise this one."""
    config = state.store(BGPConfiguration).get("default")
    listed = [
        span for entry in (config.spec.service_cluster_ips if config else ()) for span in net.read_spans(entry.cidr)
    ]
    if listed and (prefix is None or net.subtract(prefix.span, listed)):
        return 'Calico does not advertise a new range until it is in serviceClusterIPs of BGPConfiguration "default"'
    return ""


def _json_list(text: str) -> list[str] | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=list[str])
    return None


def _asked(balancer: Balancer) -> RequestedPins:
    if (written := balancer.pin_annotation(_PIN)) is None:
        return parse_pins(balancer.generic_pin_texts)  # Calico reads spec.loadBalancerIP from version 3.33
    if (texts := _json_list(written.text)) is None:
        return RequestedPins(error=FieldError(written.field, 'it is not a JSON array, such as ["192.0.2.1"]'))
    return parse_pins((PinText(written.field, text) for text in texts), one_per_family=True)


def _named_pools(balancer: Balancer) -> list[str]:
    """Return the names of the pools that a Service asks for. If it gives any pool as a CIDR, return no names."""
    lists = [_json_list(balancer.annotation(f"projectcalico.org/ipv{version}pools")) or [] for version in "46"]
    names = [name for family_names in lists for name in family_names]
    return [] if any("/" in name for name in names) else names


ALLOCATOR = Allocator(
    "calico",
    annotations=PROVIDER.annotations,
    pin_keys=(_PIN,),
    serves_class=lambda name: name == "calico",
    requested_pins=_asked,
    conflict=lambda *_: "Calico lets no two Services share one",
    named_pools=_named_pools,
    pool_errors=lambda obj: cidr_errors("spec.cidr", obj.spec.cidr) if isinstance(obj, CalicoIPPool) else (),
    overlaps="Calico refuses it, or assigns nothing from it",
    announcer=announcements.ANNOUNCER,
)
FEATURE = Feature(
    rules={"Pools and pins": rules_in(validation)},
    claimants=[
        *(
            Claimant(kind, ("pods", "load-balancers"), pools, POOLS, "calico")
            for kind in (CalicoIPPool, CalicoV3IPPool)
        ),
        declared_pools,
        blocks,
    ],
    allocators=[ALLOCATOR],
    charts=values.CHARTS,
    caveats=[Caveat(BGPConfiguration, _unadvertised)],
)
