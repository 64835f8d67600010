"""Pinned load-balancer addresses. No allocator validates one: a bad pin is stored, and its Service stays pending."""

from collections.abc import Iterator
from itertools import chain, islice

from webhook.addressplan.claims import EXTERNAL_IPS
from webhook.addressplan.effective import named_allocators, pods_in
from webhook.engine.allocator import Allocator, Balancer, repeated_port
from webhook.engine.claim import Claim, Declaration, are_exclusive
from webhook.engine.claimant import TAKEN
from webhook.engine.context import Context
from webhook.engine.rule import DENY, WARN, Options, Violation, Violations, rule
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, IPAddress
from webhook.model.service import Service
from webhook.model.text import listing, plain

_ASKERS = (Service, Gateway)
_OFFLINE = Options(entry_points=("check", "audit"), on_declarations=True)
_MOST_SHARERS = 100  # that are compared for one address


def _pool_count(allocator: Allocator, ctx: Context) -> int:
    return ctx.plan.count_pools("load-balancers", lambda sort: sort.product == allocator.product)


def _pools(allocator: Allocator, span: net.Span, ctx: Context) -> Iterator[Claim]:
    return ctx.plan.pools(span, "load-balancers", where=lambda sort: sort.product == allocator.product)


def _allocators(balancer: Balancer, ctx: Context) -> list[Allocator]:
    """Those that may answer it: the ones that it names, else the ones that have pools. None for a cloud's."""
    named = named_allocators(balancer, ctx)
    if named or balancer.class_name:
        return named
    # Cilium gives its own Gateways their address. Istio asks for it by loadBalancerIP. Others make it an external IP.
    if isinstance(balancer.obj, Gateway) and "istio" not in (gateway_class := balancer.obj.spec.gateway_class_name):
        return [each for each in ctx.policy.allocators if each.product in gateway_class]
    return [each for each in ctx.policy.allocators if each.takes_plain_pins and _pool_count(each, ctx)]


def _pins(obj: Object, ctx: Context, external: bool = False) -> list[Claim]:
    """What it asks of an allocator, or else its external IPs. Each address once."""
    pins = (pin for pin in ctx.plan.claims_of(obj, ("pin",)) if pin.use == "load-balancers")
    return list({pin.span: pin for pin in pins if (pin.product == EXTERNAL_IPS) == external}.values())


def _is_made_for(service: Object, gateway: Object) -> bool:
    return isinstance(service, Service) and isinstance(gateway, Gateway) and service.gateway_name is not None


def _sharers(pin: Claim, ctx: Context) -> Iterator[tuple[Claim, Object]]:
    """The others that have or pin an address. A Gateway and the Service that is made for it count once."""
    assert pin.owner is not None
    obj, external = pin.owner, pin.product == EXTERNAL_IPS
    claims = ctx.plan.taken(pin.span, pin.use, where=lambda sort: (sort.product == EXTERNAL_IPS) == external)
    seen = {(type(obj), obj.key)}
    for claim in islice(claims, _MOST_SHARERS):
        if (other := claim.owner) and (type(other), other.key) not in seen:
            seen.add((type(other), other.key))
            if not (_is_made_for(other, obj) or _is_made_for(obj, other) or are_exclusive(obj, other)):
                yield claim, other


def _conflict(one: Balancer, other: Balancer, ctx: Context) -> str:
    """Why two may not share an address. They may if any allocator that could have both allows it."""
    mine, theirs = _allocators(one, ctx), _allocators(other, ctx)
    if not (mine and theirs):
        return repeated_port(one, other)
    reasons = [allocator.conflict(one, other) for allocator in mine if allocator in theirs]
    if not reasons:
        return f"{mine[0].product} and {theirs[0].product} would both announce it"
    return reasons[0] if all(reasons) else ""


def _may_be_merged(one: Balancer, other: Balancer, ctx: Context) -> bool:
    """Some implementations put all Gateways of a class behind one Service."""
    if not (isinstance(one.obj, Gateway) and isinstance(other.obj, Gateway)):
        return False
    is_ruled_out = "no-merged-gateways" in ctx.knows and _allocators(one, ctx) and _allocators(other, ctx)
    return one.obj.spec.gateway_class_name == other.obj.spec.gateway_class_name and not is_ruled_out


def _clash(one: Balancer, other: Balancer, ctx: Context) -> tuple[str, bool]:
    """Why two may not share an address, and whether that is only possible."""
    why = _conflict(one, other, ctx)
    if not (isinstance(one.obj, Declaration) or isinstance(other.obj, Declaration)):
        return why, _may_be_merged(one, other, ctx)
    # Of what a chart makes, only the annotations are known for sure, and the ports that are written.
    alike = one._replace(ports=frozenset(), local=False), other._replace(ports=frozenset(), local=False)
    if _conflict(*alike, ctx):
        return why, not (one.obj.namespace and other.obj.namespace) and "namespace" in why
    on_one_port = (each._replace(ports=frozenset({("TCP", 0)})) for each in alike)
    if not why and not (one.ports and other.ports) and _conflict(next(on_one_port), next(on_one_port), ctx):
        return "they can share it only if their ports differ, which is not known", True
    return why, not repeated_port(one, other)


def _duplicates(pin: Claim, balancer: Balancer, ctx: Context) -> Iterator[Violation]:
    ip = pin.span.first
    for claim, owner in _sharers(pin, ctx):
        # Of a working Service and one that waits for its address, the second is reported.
        if (other := ctx.balancer(owner)) and (ip not in balancer.assigned or ip in other.assigned):
            why, advisory = _clash(balancer, other, ctx)
            if why:
                message = f"{owner.title} also has {pin.span}, and {why}"
                yield Violation(pin.field, message, (ip, owner.key), advisory, "pin another address", pin, (claim,))


def _worst(violations: Iterator[Violation]) -> list[Violation]:
    """The first that denies, else the first."""
    first = list(islice(violations, 1))
    return list(islice((each for each in chain(first, violations) if each.level("deny") == "deny"), 1)) or first


def _ports(obj: Object) -> frozenset[tuple[str, object]]:
    return obj.port_numbers if isinstance(obj, Service) else obj.ports if isinstance(obj, Declaration) else frozenset()


def _port_clashes(pin: Claim, obj: Object, ctx: Context) -> Iterator[Violation]:
    for claim, rival in _sharers(pin, ctx):
        if ports := listing(sorted(f"{port}/{protocol}" for protocol, port in _ports(obj) & _ports(rival))):
            message = f"{rival.title} also has {pin.span} with the port {ports}, so one gets the other's traffic"
            yield Violation(pin.field, message, (pin.span, rival.key), False, "change a port", pin, (claim,))


def _attached_twice(pin: Claim, ctx: Context) -> Iterator[Violation]:
    """The product of a Multus address is its network."""
    for claim, rival in _sharers(pin, ctx):
        if claim.product == pin.product:
            message = f"{rival.title} also has {pin.span} on the network {plain(pin.product)}"
            yield Violation(pin.field, message, (pin.span, rival.key), False, "give one another address", pin, (claim,))


@rule("pin-duplicated", _ASKERS, **_OFFLINE | Options(default=DENY, claims=("load-balancers", "multus")))
def pin_duplicated(obj: Object, ctx: Context) -> Violations:
    """Two Services or Gateways ask for one address, and their allocator's rules do not let them share it, so one
    stays pending. So for pins in a chart's values or an operator's template, and for static Multus addresses within
    one network. It only warns where a sharing key or merged Gateways could explain it. An external IP clashes only on
    the same port."""
    if balancer := ctx.balancer(obj):
        for pin in _pins(obj, ctx):
            yield from _worst(_duplicates(pin, balancer, ctx))
    if isinstance(obj, Declaration) or (isinstance(obj, Service) and obj.spec.external_ips):
        for pin in _pins(obj, ctx, external=True):
            yield from islice(_port_clashes(pin, obj, ctx), 1)
        for pin in (pin for pin in ctx.plan.claims_of(obj) if pin.use == "multus"):
            yield from islice(_attached_twice(pin, ctx), 1)


def _offers(pin: Claim, allocators: list[Allocator], ctx: Context) -> Iterator[tuple[Allocator, Claim]]:
    return ((each, pool) for each in allocators for pool in _pools(each, pin.span, ctx))


@rule("pin-outside-pools", _ASKERS, **_OFFLINE | Options(default=DENY, claims=("load-balancers",)))
def pin_outside_pools(obj: Object, ctx: Context) -> Violations:
    """A pin is in no enabled pool that its allocator would give it from, so it stays pending. It only warns if there
    may be pools that neither the state nor the repository shows. kube-vip, a cloud and another load-balancer class are
    not judged."""
    balancer = ctx.balancer(obj)
    pins = [pin for pin in _pins(obj, ctx) if pin.span.first not in balancer.assigned] if balancer else []
    allocators = _allocators(balancer, ctx) if balancer and pins else []
    if (
        balancer is None
        or (isinstance(obj, Declaration) and obj.variant)
        or not all(allocator.checks_pins for allocator in allocators)
    ):
        return
    if not (allocators := [allocator for allocator in allocators if _pool_count(allocator, ctx)]):
        return
    for pin in pins:
        ip = pin.span.first
        if any(pool.enabled and not a.pool_refuses(pool, balancer, ip) for a, pool in _offers(pin, allocators, ctx)):
            continue
        refusing = tuple(pool for _, pool in islice(_offers(pin, allocators, ctx), 1))
        if refusing:
            why = f"{refusing[0]} does not give it to this one"
            fix = "pin another address, or check that the pool is enabled, serves it, and is the one it names"
        else:
            spans = (
                str(p.span)
                for each in allocators
                for family in net.FAMILIES.values()
                for p in _pools(each, family, ctx)
            )
            why = f"its pools are {listing(spans, sum(_pool_count(each, ctx) for each in allocators))}"
            fix = "pin another address, or add it to a pool"
        message = f"{listing(each.product for each in allocators)} will not assign {pin.span}: {why}"
        certain = "all-pools" in ctx.knows or all(ctx.plan.knows_pools(allocator.product) for allocator in allocators)
        yield Violation(pin.field, message, ip, not certain, fix, pin, refusing)


def _exposures(obj: Object, ctx: Context) -> list[Claim]:
    """Its load-balancer addresses, pins and external IPs. Each address once, and as a pin if it is one."""
    if not isinstance(obj, Service) or obj.is_exposed:
        claims = (claim for claim in ctx.plan.claims_of(obj, TAKEN) if claim.use == "load-balancers")
        ranked = sorted(claims, key=lambda claim: (claim.product != EXTERNAL_IPS, claim.role == "pin"))
        return list({claim.span: claim for claim in ranked}.values())
    return []


@rule("pin-on-node", _ASKERS, **_OFFLINE | Options(default=WARN, claims=("nodes",)))
def pin_on_node(obj: Object, ctx: Context) -> Violations:
    """A pin or an external IP is a Node's own address, which can cut that Node off. Some single-node clusters do this
    on purpose."""
    if isinstance(obj, Service) and not obj.is_exposed:
        return
    for pin in _pins(obj, ctx) + _pins(obj, ctx, external=True):
        for node in islice(ctx.plan.taken(pin.span, "nodes"), 1):
            message, fix = f"this is {node}, which could be cut off", "use an address of its own"
            yield Violation(pin.field, message, pin.span, False, fix, pin, (node,))


@rule("pin-in-cluster-network", _ASKERS, **_OFFLINE | Options(default=DENY, claims=("pods", "services")))
def pin_in_cluster_network(obj: Object, ctx: Context) -> Violations:
    """A load balancer's address or an external IP lies in a range, or in the pod network. A load balancer's is denied
    if another Service or a pod has that very address. The rest warns."""
    for claim in _exposures(obj, ctx):
        address = ctx.state.store(IPAddress).get(str(claim.span))
        if address and address.service_key == obj.key:
            continue
        ranges = ((each, each.owner) for each in ctx.plan.pools(claim.span, "services") if each.owner)
        # An audit reports any other range itself.
        reported = (each for each in ranges if ctx.entry_point != "audit" or each[1].name == DEFAULT_RANGE)
        if found := next(reported, None):
            other, where, taken = found[0], f"in {found[1].title}, where a ClusterIP", address is not None
        elif pod := min(pods_in(claim.span, ctx), key=lambda each: each.span.size, default=None):
            other, where, taken = pod, f"in the pod network, at {pod}, where a pod", pod.span.size == 1
        else:
            continue
        message = f"{claim.span} is {where} {'has' if taken else 'could get'} the same address"
        advisory = not taken or claim.product == EXTERNAL_IPS
        yield Violation(claim.field, message, claim.span, advisory, "use one outside it", claim, (other,))
