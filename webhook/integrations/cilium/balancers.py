"""Cilium's LB-IPAM: its pools, and the rules by which its operator assigns, shares and takes back an address."""

from collections.abc import Iterator

from webhook.engine.allocator import (
    Allocator,
    Balancer,
    Namespaces,
    cidr_errors,
    parsed,
    range_errors,
    repeated_port,
    split,
)
from webhook.engine.claim import Claim, pool
from webhook.engine.claimant import claimant
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.providers.cilium import Block, CiliumLoadBalancerIPPool
from webhook.model.selectors import Selector
from webhook.model.service import Service
from webhook.model.shape import FieldError

_CLASSES = ("io.cilium/bgp-control-plane", "io.cilium/l2-announcer")


def _blocks(obj: CiliumLoadBalancerIPPool) -> Iterator[tuple[str, Block]]:
    for key, listed in {"blocks": obj.spec.blocks, "cidrs": obj.spec.cidrs}.items():
        yield from ((f"spec.{key}[{index}]", block) for index, block in enumerate(listed))


@claimant(CiliumLoadBalancerIPPool, "load-balancers", pools=True, product="cilium")
def pools(obj: CiliumLoadBalancerIPPool) -> Iterator[Claim]:
    scope = "" if obj.spec.service_selector == Selector() else repr(obj.spec.service_selector)
    for field, block in _blocks(obj):
        for span in net.read_spans(block.cidr or f"{block.start}-{block.stop or block.start}"):
            if ":" in block.cidr + block.start and net.family_of(span.first) == "IPv4":
                continue  # to Cilium, an IPv4-mapped block is IPv6, and has none of the IPv4 addresses
            if block.cidr and obj.spec.allow_first_last_ips == "No" and span.size > 2:
                span = net.Span(span.first + 1, span.last - 1)
            yield pool(span, "load-balancers", field, enabled=not obj.spec.disabled, scope=scope)


def _errors(obj: CiliumLoadBalancerIPPool) -> Iterator[FieldError]:
    for field, block in _blocks(obj):
        yield from (
            cidr_errors(field, block.cidr)
            if block.cidr
            else range_errors(field, block.start, block.stop or block.start)
        )


def _keys(name: str) -> tuple[str, str]:
    return f"lbipam.cilium.io/{name}", f"io.cilium/lb-ipam-{name}"


def _sharing_key(balancer: Balancer) -> str:
    return balancer.annotation(*_keys("sharing-key"))


def _admits(one: Balancer, other: Balancer) -> bool:
    listed = {name.strip() for name in one.annotation(*_keys("sharing-cross-namespace")).split(",")}
    return one.obj.namespace == other.obj.namespace or not listed.isdisjoint(("*", other.obj.namespace))


def _conflict(one: Balancer, other: Balancer) -> str:
    if not _sharing_key(one) or _sharing_key(one) != _sharing_key(other):
        return "they lack an equal lbipam.cilium.io/sharing-key"
    if not (_admits(one, other) and _admits(other, one)):
        return "each must list the other's namespace in lbipam.cilium.io/sharing-cross-namespace"
    any_pods = all(each.annotation(*_keys("sharing-permit-different-pods")) for each in (one, other))
    if one.local != other.local or (
        one.local and not any_pods and (not one.selector or one.selector != other.selector)
    ):
        return "they need the external traffic policy Cluster, or both Local with equal selectors"
    return repeated_port(one, other)


def _serves(claim: Claim, balancer: Balancer, _: Namespaces, __: bool) -> bool | None:
    assert isinstance(claim.owner, CiliumLoadBalancerIPPool)
    obj, labels = balancer.obj, balancer.labels
    implied = {"io.kubernetes.service.name": obj.name} if isinstance(obj, Service) else {}
    if obj.namespace and not isinstance(obj, Gateway):  # whose Service may be made in another
        implied["io.kubernetes.service.namespace"] = obj.namespace
    return labels._replace(known={**labels.known, **implied}).match([claim.owner.spec.service_selector])


ALLOCATOR = Allocator(
    "cilium",
    _keys(""),
    _keys("ips"),
    answers_to=_CLASSES.__contains__,
    asked=lambda balancer: parsed(
        [*balancer.plain, *(each for each in split(balancer.annotated(*_keys("ips"))) if each.text)]
    ),
    conflict=_conflict,
    sharing_key=_sharing_key,
    serves=_serves,
    pool_errors=_errors,
    overlaps="Cilium disables all of the newer pool",
)
