"""Reads Antrea's pod pools, and the external pools that give addresses to Egresses and load balancers."""

from collections.abc import Iterator

from webhook.engine.allocator import Allocator, Balancer, cidr_errors, parse_pins, range_errors
from webhook.engine.claim import Claim, Use, assigned, pool
from webhook.engine.claimant import claimant
from webhook.engine.context import Context
from webhook.engine.rule import WARN, Violation, Violations, rule
from webhook.model import net
from webhook.model.providers.antrea import AntreaIPPool, Egress, ExternalIPPool
from webhook.model.shape import FieldError, steps_of

_POOL, _SHARED = "service.antrea.io/external-ip-pool", "service.antrea.io/allow-shared-load-balancer-ip"


def _pools(obj: AntreaIPPool | ExternalIPPool, use: Use) -> Iterator[Claim]:
    for index, entry in enumerate(obj.spec.ip_ranges):
        for span in net.read_spans(entry.cidr or f"{entry.start}-{entry.end}"):
            yield pool(span, use, f"spec.ipRanges[{index}]")


@claimant(AntreaIPPool, "pods", pools=True, product="antrea")
def pod_pools(obj: AntreaIPPool) -> Iterator[Claim]:
    return _pools(obj, "pods")


@claimant(AntreaIPPool, "pods", product="antrea")
def pod_addresses(obj: AntreaIPPool) -> Iterator[Claim]:
    for entry in obj.status.ip_addresses:
        for span in net.read_spans(entry.ip_address):
            yield assigned(span, "pods", "status.ipAddresses", "the allocated address")


@claimant(ExternalIPPool, "load-balancers", pools=True, product="antrea")
def external_pools(obj: ExternalIPPool) -> Iterator[Claim]:
    return _pools(obj, "load-balancers")


@claimant(Egress, "egress", product="antrea")
def egress_addresses(egress: Egress) -> Iterator[Claim]:
    for field, text, _ in egress.addresses:
        yield from (assigned(span, "egress", field) for span in net.read_spans(text))


def _conflict(one: Balancer, other: Balancer) -> str:
    return "" if one.annotation(_SHARED) == other.annotation(_SHARED) == "true" else f"not both have {_SHARED}"


def _errors(obj: AntreaIPPool | ExternalIPPool) -> Iterator[FieldError]:
    for index, entry in enumerate(obj.spec.ip_ranges):
        field = f"spec.ipRanges[{index}]"
        yield from cidr_errors(field, entry.cidr) if entry.cidr else range_errors(field, entry.start, entry.end)
        if not entry.cidr and (":" in entry.start) != (":" in entry.end):
            yield FieldError(field, "its start and its end are of different IP families")
    info = obj.spec.subnet_info
    if info and (subnet := net.read_cidr(f"{info.gateway}/{info.prefix_length}")):
        for claim in _pools(obj, "load-balancers"):
            if not subnet.span.contains(claim.span):
                yield FieldError(claim.field, f"{claim.span} is outside {subnet}, which its subnetInfo gives")


@rule("antrea-pool-invalid", AntreaIPPool, default=WARN, entry_points=("check", "audit"))
def pod_pool_invalid(obj: AntreaIPPool, _: Context) -> Violations:
    """An Antrea IPPool has a range that cannot be read, is reversed, or lies outside the subnet of its `subnetInfo`."""
    for error in _errors(obj):
        yield Violation(error.field, f"Antrea's webhook refuses this pool: {error.message}", error.message)


def is_broadcast(claim: Claim, ip: int) -> bool:
    """Whether an address is the last of an IPv4 `cidr` entry, which Antrea never assigns."""
    assert isinstance(claim.owner, ExternalIPPool)
    is_last = ip == claim.span.last and claim.span.size > 2 and net.family_of(ip) == "IPv4"
    return is_last and bool(claim.owner.spec.ip_ranges[int(steps_of(claim.field)[-1])].cidr)


ALLOCATOR = Allocator(
    "antrea",
    annotations=(_POOL,),
    pin_keys=(),
    serves_class=lambda _: False,
    requested_pins=lambda balancer: parse_pins(balancer.generic_pin_texts),
    conflict=_conflict,
    named_pools=lambda balancer: [balancer.annotation(_POOL)],
    skips=is_broadcast,
    pool_errors=_errors,
    serves_by_default=False,
    overlaps="Antrea's webhook refuses it",
    refuses_overlaps=True,
)
