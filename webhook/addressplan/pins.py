"""Compares pins with Nodes and the cluster's networks, and with each other where no allocator hands them out."""

from collections.abc import Iterator
from itertools import islice

from webhook.addressplan.allocation.siblings import are_two_services
from webhook.addressplan.effective import pods_in
from webhook.engine.allocator import may_be_exposed
from webhook.engine.claim import EXTERNAL_IPS, Claim, Declaration, are_exclusive
from webhook.engine.claimant import TAKEN
from webhook.engine.context import Context
from webhook.engine.rule import DENY, WARN, Options, Violation, Violations, rule
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, IPAddress
from webhook.model.service import Service
from webhook.model.text import listing, plain

_ASKERS = (Service, Gateway)
_OFFLINE = Options(entry_points=("check", "audit"), on_declarations=True, only_if=may_be_exposed)
_MOST_SHARERS = 100  # that are compared for one address


def _pins(obj: Object, ctx: Context, external: bool = False) -> list[Claim]:
    """Return the addresses that an object asks an allocator for, or with `external` its external IPs, each once."""
    pins = (pin for pin in ctx.plan.claims_of(obj, ("pin",)) if pin.use == "load-balancers")
    return list({pin.span: pin for pin in pins if (pin.product == EXTERNAL_IPS) == external}.values())


def _may_coexist(one: Object, other: Object) -> bool:
    """Whether a cluster may have both. It does not if they are alternatives in a chart's values."""
    if isinstance(one, Declaration) and isinstance(other, Declaration) and are_two_services(one, other):
        return True
    return not are_exclusive(one, other)


def _sharers(pin: Claim, ctx: Context) -> Iterator[tuple[Claim, Object]]:
    """Yield the other objects that have or pin the address of a pin, each with its claim."""
    assert pin.owner is not None
    obj, external = pin.owner, pin.product == EXTERNAL_IPS
    claims = ctx.plan.taken(pin.span, pin.use, where=lambda group: (group.product == EXTERNAL_IPS) == external)
    seen = {(type(obj), obj.key)}
    for claim in islice(claims, _MOST_SHARERS):
        if (other := claim.owner) and (type(other), other.key) not in seen:
            seen.add((type(other), other.key))
            if _may_coexist(obj, other):
                yield claim, other


def _ports(obj: Object) -> frozenset[tuple[str, object]]:
    """Return the ports of a Service or a Declaration. Other objects have none."""
    if isinstance(obj, Service):
        return obj.port_numbers
    return obj.ports if isinstance(obj, Declaration) else frozenset()


def _port_clashes(pin: Claim, obj: Object, ctx: Context) -> Iterator[Violation]:
    for claim, rival in _sharers(pin, ctx):
        if ports := listing(sorted(f"{port}/{protocol}" for protocol, port in _ports(obj) & _ports(rival))):
            message = f"{rival.title} also has {pin.span} with the port {ports}, so one gets the other's traffic"
            is_advisory = are_exclusive(obj, rival)  # the chart may not make both Services
            yield Violation(pin.field, message, (pin.span, rival.key), is_advisory, "change a port", pin, (claim,))


def _attached_twice(pin: Claim, ctx: Context) -> Iterator[Violation]:
    """Yield a violation for each other object with this static Multus address. `product` names its network."""
    for claim, rival in _sharers(pin, ctx):
        if claim.product == pin.product:
            message = f"{rival.title} also has {pin.span} on the network {plain(pin.product)}"
            is_advisory = pin.owner is not None and are_exclusive(pin.owner, rival)  # the chart may not make both
            fix = "give one another address"
            yield Violation(pin.field, message, (pin.span, rival.key), is_advisory, fix, pin, (claim,))


def static_address_clashes(obj: Object, ctx: Context) -> Iterator[Violation]:
    """Yield a violation for each external IP or static Multus address of an object that clashes with another's."""
    if isinstance(obj, Declaration) or (isinstance(obj, Service) and obj.spec.external_ips):
        for pin in _pins(obj, ctx, external=True):
            yield from islice(_port_clashes(pin, obj, ctx), 1)
        for pin in ctx.plan.claims_of(obj):
            if pin.use == "multus":
                yield from islice(_attached_twice(pin, ctx), 1)


def _exposures(obj: Object, ctx: Context) -> list[Claim]:
    """Return an object's load-balancer addresses, pins and external IPs, each address once, preferring its pin."""
    claims = (claim for claim in ctx.plan.claims_of(obj, TAKEN) if claim.use == "load-balancers")
    ranked = sorted(claims, key=lambda claim: (claim.product != EXTERNAL_IPS, claim.role == "pin"))
    return list({claim.span: claim for claim in ranked}.values())


@rule("pin-on-node", _ASKERS, **_OFFLINE | Options(default=WARN, claims=("nodes",)))
def pin_on_node(obj: Object, ctx: Context) -> Violations:
    """A pin or an external IP is a Node's own address, which can cut that Node off. Some single-node clusters do this
    on purpose."""
    for pin in _pins(obj, ctx) + _pins(obj, ctx, external=True):
        for node in islice(ctx.plan.taken(pin.span, "nodes"), 1):
            message, fix = f"this is {node}, which could be cut off", "use an address of its own"
            yield Violation(pin.field, message, pin.span, False, fix, pin, (node,))


@rule("pin-in-cluster-network", _ASKERS, **_OFFLINE | Options(default=DENY, claims=("pods", "services")))
def pin_in_cluster_network(obj: Object, ctx: Context) -> Violations:
    """A load balancer's address or an external IP lies in a Service range or in the pod network. A load balancer's
    address is denied if another Service or a pod has that very address. Every other case is a warning.
    """
    for claim in _exposures(obj, ctx):
        address = ctx.state.store(IPAddress).get(str(claim.span))
        if address and address.service_key == obj.key:
            continue
        ranges = ((entry, entry.owner) for entry in ctx.plan.pools(claim.span, "services") if entry.owner)
        # An audit reports any other range itself.
        reported = (
            (entry, owner) for entry, owner in ranges if ctx.entry_point != "audit" or owner.name == DEFAULT_RANGE
        )
        if in_range := next(reported, None):
            other, where, taken = in_range[0], f"in {in_range[1].title}, where a ClusterIP", address is not None
        elif pod := min(pods_in(claim.span, ctx), key=lambda block: block.span.size, default=None):
            other, where, taken = pod, f"in the pod network, at {pod}, where a pod", pod.span.size == 1
        else:
            continue
        message = f"{claim.span} is {where} {'has' if taken else 'could get'} the same address"
        advisory = not taken or claim.product == EXTERNAL_IPS
        yield Violation(claim.field, message, claim.span, advisory, "use one outside it", claim, (other,))
