"""Describes MetalLB: its pools, and the rules by which its controller assigns, shares and takes back addresses."""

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
from webhook.engine.claim import Claim, Fact, pool
from webhook.engine.claimant import claimant
from webhook.engine.declarer import chart
from webhook.engine.feature import Feature
from webhook.engine.settings import Settings, Statement
from webhook.integrations.metallb.announcements import ANNOUNCER, switches_in_values
from webhook.model import net
from webhook.model.providers.metallb import PROVIDER, Allocation, IPAddressPool, PoolSpec
from webhook.model.shape import FieldError
from webhook.model.text import quoted


@claimant(IPAddressPool, "load-balancers", pools=True, product="metallb")
def pools(obj: IPAddressPool) -> Iterator[Claim]:
    allocation = obj.spec.service_allocation
    limits = (allocation.namespaces, allocation.namespace_selectors, allocation.service_selectors)
    scope = repr(limits) if any(limits) else ""
    for index, text in enumerate(obj.spec.addresses):
        for span in net.read_spans(text):
            yield pool(span, "load-balancers", f"spec.addresses[{index}]", manual=not obj.spec.auto_assign, scope=scope)


@chart("metallb", "configInline")
def values(settings: Settings) -> Iterator[Statement]:
    """Read the values of MetalLB's chart. Up to 0.12, it wrote the pools under `configInline` to a ConfigMap."""
    yield Fact("allocator", "metallb")
    if not settings.get("loadBalancerClass"):
        yield Fact("default-allocator", "metallb")
    yield switches_in_values(settings)
    for inline_pool in settings.entries("configInline[address-pools]"):
        is_manual = not inline_pool.is_on("auto-assign", True)
        for entry in inline_pool.entries("addresses"):
            spans = net.read_spans(entry.text(""))
            yield from (pool(span, "load-balancers", entry.path, product="metallb", manual=is_manual) for span in spans)


def _errors(obj: IPAddressPool) -> Iterator[FieldError]:
    if not obj.spec.addresses:
        yield FieldError("spec.addresses", "it has no addresses")
    allocation = obj.spec.service_allocation
    selectors = {"namespaceSelectors": allocation.namespace_selectors, "serviceSelectors": allocation.service_selectors}
    for key, entries in {"namespaces": allocation.namespaces, **selectors}.items():
        if len(set(map(repr, entries))) < len(entries):
            yield FieldError(f"spec.serviceAllocation.{key}", "it lists the same entry twice")
    for key, selector_list in selectors.items():
        if not all(term.is_valid for selector in selector_list for term in selector.match_expressions):
            yield FieldError(
                f"spec.serviceAllocation.{key}", "In and NotIn need values, and no other operator takes any"
            )
    for index, text in enumerate(obj.spec.addresses):
        field, (first, dash, last) = f"spec.addresses[{index}]", text.partition("-")
        if dash:
            yield from range_errors(field, first, last)
        elif (ip := net.parse_ip(text.strip())) is not None:
            yield FieldError(field, f"{quoted(text)} is a bare address; write {net.Prefix.around(ip)}")
        elif text != text.strip():  # only the ends of a range are trimmed
            yield FieldError(field, f"{quoted(text)} has a space around it")
        else:
            yield from cidr_errors(field, text)


def _keys(name: str) -> tuple[str, ...]:
    return tuple(prefix + name for prefix in PROVIDER.annotations)


def _asked(balancer: Balancer) -> RequestedPins:
    annotated = balancer.pin_annotation(*_keys("loadBalancerIPs"))
    asked = parse_pins(split_pins(annotated) or balancer.generic_pin_texts, one_per_family=True)
    if (
        annotated
        and any(written.field in ("", "spec.loadBalancerIP") for written in balancer.generic_pin_texts)
        and not asked.error
    ):
        return asked._replace(error=FieldError(annotated.field, "it has loadBalancerIP too; remove that"))
    return asked


def _sharing_key(balancer: Balancer) -> str:
    return balancer.annotation(*_keys("allow-shared-ip"))


def _conflict(balancer: Balancer, other: Balancer) -> str:
    """Return why two Services cannot share an address, or an empty string if they can."""
    if not _sharing_key(balancer) or _sharing_key(balancer) != _sharing_key(other):
        return "they lack an equal metallb.io/allow-shared-ip"
    if (balancer.selector if balancer.local else {}) != (other.selector if other.local else {}):
        return "they need the external traffic policy Cluster, or both Local with equal selectors"
    return repeated_port(balancer, other)


def _spec(claim: Claim) -> PoolSpec:
    return claim.owner.spec if isinstance(claim.owner, IPAddressPool) else PoolSpec()


def _has_namespace(allocation: Allocation, name: str, namespaces: Namespaces, automatic: bool) -> bool | None:
    """Return whether a pool serves a namespace, or None if that is not known.

    It serves the namespaces that it lists and those that it selects. If there are none, it serves any Service that asks
    for it.
    """
    selectors = allocation.namespace_selectors
    if name in allocation.namespaces or not (allocation.namespaces or selectors):
        return True
    is_selected = namespaces.of(name).match(selectors) if name else None
    if is_selected is not False or allocation.namespaces or (automatic and not allocation.service_selectors):
        return is_selected
    has_any = namespaces.any_matches(selectors)
    return None if has_any is None else not has_any


def _serves(claim: Claim, balancer: Balancer, namespaces: Namespaces, automatic: bool) -> bool | None:
    allocation = _spec(claim).service_allocation
    answers = {
        _has_namespace(allocation, balancer.obj.namespace, namespaces, automatic),
        balancer.labels.match(allocation.service_selectors) if allocation.service_selectors else True,
    }
    if False in answers:
        return False
    return None if None in answers else True


def _rank(claim: Claim) -> tuple[int, ...]:
    """Rank pools as MetalLB tries them: by priority, then those limited to some Services, then the rest."""
    priority = _spec(claim).service_allocation.priority
    return not (claim.scope or priority), not priority, priority


ALLOCATOR = Allocator(
    "metallb",
    PROVIDER.annotations,
    _keys("loadBalancerIPs"),
    serves_class=lambda name: "metallb" in name,
    requested_pins=_asked,
    conflict=_conflict,
    sharing_key=_sharing_key,
    named_pools=lambda balancer: list(filter(None, [balancer.annotation(*_keys("address-pool"))])),
    serves=_serves,
    skips=lambda claim, ip: _spec(claim).avoid_buggy_ips and net.family_of(ip) == "IPv4" and ip % 256 in (0, 255),
    rank=_rank,
    pool_errors=_errors,
    one_pool=True,
    shares_first=False,
    one_class=True,
    one_namespace=True,
    overlaps="MetalLB's webhook refuses it, and without the webhook no change of any pool takes effect",
    refuses_overlaps=True,
    announcer=ANNOUNCER,
)
FEATURE = Feature(claimants=[pools], charts=[values], allocators=[ALLOCATOR])
