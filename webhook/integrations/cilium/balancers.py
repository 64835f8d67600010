"""Describes Cilium's LB-IPAM: its pools, and how its operator assigns, shares and takes back addresses."""

from collections.abc import Iterator

from webhook.engine.allocator import (
    Allocator,
    Balancer,
    Namespaces,
    RequestedPins,
    cidr_errors,
    parse_pins,
    range_errors,
    repeated_port,
    split_pins,
)
from webhook.engine.claim import Claim, pool
from webhook.engine.claimant import claimant
from webhook.integrations.cilium.announcements import ANNOUNCER
from webhook.integrations.cilium.balancer_settings import CLASSES, MINOR_VERSION, PROTOCOLS_DIFFER, ignores, settings_of
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.providers.cilium import Block, CiliumLoadBalancerIPPool
from webhook.model.selectors import Selector
from webhook.model.service import Service
from webhook.model.shape import FieldError, steps_of
from webhook.model.text import quoted

_PERMIT = "sharing-permit-different-pods"
_LAST_WITHOUT_PERMIT, _FIRST_WITH_PERMIT = 19, 21  # minor versions; whether 1.20 reads it is not confirmed
_TRUE = ("1", "t", "T", "true", "True", "TRUE")  # as Go parses a boolean


def _blocks(obj: CiliumLoadBalancerIPPool) -> Iterator[tuple[str, Block]]:
    for key, listed in {"blocks": obj.spec.blocks, "cidrs": () if obj.drops_cidrs else obj.spec.cidrs}.items():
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


def _whole_block(claim: Claim) -> net.Span:
    """Return the block that a claim comes from, including a first and last address that the pool holds back."""
    assert isinstance(claim.owner, CiliumLoadBalancerIPPool)
    spec, (_, key, index) = claim.owner.spec, steps_of(claim.field)
    block = (spec.blocks if key == "blocks" else spec.cidrs)[int(index)]
    return next(net.read_spans(block.cidr), claim.span)


def _block_errors(field: str, block: Block) -> Iterator[FieldError]:
    texts = [block.cidr] if block.cidr else [block.start, block.stop or block.start]
    yield from cidr_errors(field, *texts) if block.cidr else range_errors(field, *texts)
    for text in texts:
        if text != text.strip():
            yield FieldError(field, f"{quoted(text)} has a space around it")
    if len({":" in text for text in texts}) > 1:
        yield FieldError(field, "start and stop are of different IP families")


def _errors(obj: CiliumLoadBalancerIPPool) -> Iterator[FieldError]:
    if obj.drops_cidrs and obj.spec.cidrs and not obj.spec.blocks:
        yield FieldError("spec.cidrs", "the API server drops this field, which leaves it empty; write spec.blocks")
    for field, block in _blocks(obj):
        yield from _block_errors(field, block)
    if not all(term.is_valid for term in obj.spec.service_selector.match_expressions):
        yield FieldError("spec.serviceSelector", "In and NotIn need values, and no other operator takes any")


def _keys(name: str) -> tuple[str, str]:
    return f"lbipam.cilium.io/{name}", f"io.cilium/lb-ipam-{name}"


def _asked(balancer: Balancer) -> RequestedPins:
    """Read the pins of both `spec.loadBalancerIP` and the annotation. An entry that cannot be read is skipped."""
    written = (*balancer.generic_pin_texts, *split_pins(balancer.pin_annotation(*_keys("ips"))))
    entries = [parse_pins([entry]) for entry in written if entry.text]
    pins = {pin.ip: pin for entry in entries for pin in entry.pins}
    return RequestedPins(tuple(pins.values()), next((entry.error for entry in entries if entry.error), None))


def _sharing_key(balancer: Balancer) -> str:
    return balancer.annotation(*_keys("sharing-key"))


def _admits(balancer: Balancer, other: Balancer) -> bool:
    """Return whether a Service allows sharing its address with Services in the other one's namespace."""
    listed = set(balancer.annotation(*_keys("sharing-cross-namespace")).split(","))
    return balancer.obj.namespace == other.obj.namespace or not listed.isdisjoint(("*", other.obj.namespace))


def _needs_permit(balancer: Balancer, other: Balancer) -> bool:
    return balancer.local and other.local and balancer.selector != other.selector


def _policy_conflict(balancer: Balancer, other: Balancer) -> str:
    why = "they need the external traffic policy Cluster, or both Local with equal selectors"
    if balancer.local != other.local or (balancer.local and not (balancer.selector and other.selector)):
        return why
    if not _needs_permit(balancer, other):
        return ""
    if not all(service.annotation(*_keys(_PERMIT)) in _TRUE for service in (balancer, other)):
        return why
    # With no release in sight, Cilium is taken to behave as it was observed to, unless the two already share.
    do_share = not set(balancer.assigned).isdisjoint(other.assigned)
    version = balancer.settings.get(MINOR_VERSION, "" if do_share else str(_LAST_WITHOUT_PERMIT))
    if version and int(version) <= _LAST_WITHOUT_PERMIT:
        return f"{why} (Cilium 1.{version} does not read {_PERMIT})"
    return ""


def _sharing_doubt(balancer: Balancer, other: Balancer) -> str:
    version = balancer.settings.get(MINOR_VERSION)
    if not _needs_permit(balancer, other) or (version and int(version) >= _FIRST_WITH_PERMIT):
        return ""
    return (
        f"they can share it only if Cilium reads {_PERMIT}, which 1.{_LAST_WITHOUT_PERMIT} does not and "
        f"1.{_FIRST_WITH_PERMIT} does"
    )


def _port_conflict(balancer: Balancer, other: Balancer) -> str:
    common = {port for _, port in balancer.ports} & {port for _, port in other.ports}
    if common and balancer.settings.get(PROTOCOLS_DIFFER) == "false":
        return f"both have the port {min(common, key=str)}, whose protocol does not count without {PROTOCOLS_DIFFER}"
    return repeated_port(balancer, other)


def _conflict(balancer: Balancer, other: Balancer) -> str:
    """Return why two Services cannot share an address, or an empty string if they can."""
    if not _sharing_key(balancer) or _sharing_key(balancer) != _sharing_key(other):
        return "they lack an equal lbipam.cilium.io/sharing-key"
    if not (_admits(balancer, other) and _admits(other, balancer)):
        return "each must list the other's namespace in lbipam.cilium.io/sharing-cross-namespace, without spaces"
    return _policy_conflict(balancer, other) or _port_conflict(balancer, other)


def _serves(claim: Claim, balancer: Balancer, _: Namespaces, __: bool) -> bool | None:
    assert isinstance(claim.owner, CiliumLoadBalancerIPPool)
    obj, labels = balancer.obj, balancer.labels
    implied = {"io.kubernetes.service.name": obj.name} if isinstance(obj, Service) else {}
    if obj.namespace and not isinstance(obj, Gateway):  # a Gateway's Service may be in another namespace
        implied["io.kubernetes.service.namespace"] = obj.namespace
    return labels._replace(known={**labels.known, **implied}).match([claim.owner.spec.service_selector])


ALLOCATOR = Allocator(
    "cilium",
    _keys(""),
    _keys("ips"),
    serves_class=CLASSES.__contains__,
    requested_pins=_asked,
    conflict=_conflict,
    sharing_doubt=_sharing_doubt,
    sharing_key=_sharing_key,
    serves=_serves,
    pool_errors=_errors,
    overlaps="Cilium disables all of the newer pool",
    whole_entry=_whole_block,
    settings=settings_of,
    ignores=ignores,
    disables_newer=True,
    grants_singly=True,
    readopts=True,
    takes_over=True,
    finds_by_key=True,
    announcer=ANNOUNCER,
)
