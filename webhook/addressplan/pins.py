"""Pinned load-balancer addresses. No allocator validates one: a bad pin is stored, and its Service stays pending."""

from collections.abc import Iterator
from itertools import islice

from webhook.addressplan.claims import EXTERNAL_IPS
from webhook.addressplan.holders import named_allocators, pods_in, staying
from webhook.engine.allocator import Allocator, Balancer, Pin, balancer_of, pins, repeated_port
from webhook.engine.claim import Claim
from webhook.engine.context import Context, EntryPoint
from webhook.engine.rule import DENY, WARN, Violation, Violations, rule
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing
from webhook.servicecidr.coverage import ADDRESSES, RANGES

_OFFLINE: tuple[EntryPoint, ...] = ("check", "audit")
_MOST_SHARERS = 100  # that are compared for one address


def _pools(allocator: Allocator, ctx: Context) -> list[net.Span]:
    found = (pool for span in net.FAMILIES.values() for pool in ctx.balancer_pools(span, allocator.product))
    return [pool.span for pool in islice(found, 4)]


def _allocators(balancer: Balancer, ctx: Context) -> list[Allocator]:
    """Those that may answer it: the ones that it names, else the ones that have pools. None for a cloud's."""
    named = named_allocators(balancer, ctx)
    if named or balancer.class_name or isinstance(balancer.obj, Gateway):  # a Gateway's class decides for it
        return named
    return [each for each in ctx.policy.features.allocators if each.takes_plain_pins and _pools(each, ctx)]


def _pins(obj: Object, ctx: Context) -> tuple[Balancer | None, list[Pin]]:
    balancer = balancer_of(obj)
    if balancer is None:
        return None, []
    annotated = [pin for each in ctx.policy.features.allocators for pin in balancer.annotated_pins(*each.pin_keys)]
    return balancer, list({pin.ip: pin for pin in (*balancer.plain_pins, *annotated)}.values())


def _external_ips(obj: Object) -> list[Pin]:
    texts = obj.spec.external_ips if isinstance(obj, Service) else ()
    return [pin for index, text in enumerate(texts) for pin in pins(f"spec.externalIPs[{index}]", text)]


def _is_made_for(service: Object, gateway: Object) -> bool:
    return isinstance(service, Service) and isinstance(gateway, Gateway) and service.gateway_name is not None


def _sharers(obj: Object, ip: int, external: bool, ctx: Context) -> Iterator[Object]:
    """The others that have or pin an address. A Gateway and the Service that is made for it count once."""
    claims = staying(net.Span(ip, ip), ctx, "load-balancers", where=lambda s: (s.product == EXTERNAL_IPS) == external)
    seen = {(type(obj), obj.key)}
    for claim in islice(claims, _MOST_SHARERS):
        if (other := claim.owner) and (type(other), other.key) not in seen:
            seen.add((type(other), other.key))
            if not (_is_made_for(other, obj) or _is_made_for(obj, other)):
                yield other


def _conflict(one: Balancer, other: Balancer, ctx: Context) -> str:
    """Why two may not share an address. They may if any allocator that could have both allows it."""
    mine, theirs = _allocators(one, ctx), _allocators(other, ctx)
    if not (mine and theirs):
        return repeated_port(one, other)
    reasons = [allocator.conflict(one, other) for allocator in mine if allocator in theirs]
    if not reasons:
        return f"{mine[0].product} and {theirs[0].product} would both announce it"
    return reasons[0] if all(reasons) else ""


@rule("pin-duplicated", (Service, Gateway), default=DENY, entry_points=_OFFLINE, claims=("load-balancers",))
def pin_duplicated(obj: Object, ctx: Context) -> Violations:
    """Two Services or Gateways ask for one address, and their allocator's rules do not let them share it, so one
    stays pending. An external IP clashes only on the same port. Two Gateways only warn, since some are merged."""
    balancer, asked = _pins(obj, ctx)
    for field, ip in asked:
        assert balancer is not None
        for other in filter(None, map(ctx.balancer, _sharers(obj, ip, False, ctx))):
            # Of a working Service and one that waits for its address, the second is reported.
            if (ip not in balancer.assigned or ip in other.assigned) and (why := _conflict(balancer, other, ctx)):
                advisory = other.obj.guessed or isinstance(obj, Gateway) == isinstance(other.obj, Gateway) is True
                message = f"{other.obj.title} also has {net.format_ip(ip)}, and {why}; pin another address"
                yield Violation(field, message, (ip, other.obj.key), advisory)
                break
    for field, ip in _external_ips(obj):
        for rival in _sharers(obj, ip, True, ctx):
            assert isinstance(obj, Service) and isinstance(rival, Service)
            if ports := sorted(f"{port}/{protocol}" for protocol, port in obj.port_numbers & rival.port_numbers):
                message = f"{rival.title} also has {net.format_ip(ip)} with the port {listing(ports)}"
                yield Violation(field, f"{message}, so one gets the other's traffic; change a port", (ip, rival.key))
                break


def _offers(ip: int, allocators: list[Allocator], ctx: Context) -> Iterator[tuple[Allocator, Claim]]:
    return ((each, pool) for each in allocators for pool in ctx.balancer_pools(net.Span(ip, ip), each.product))


@rule("pin-outside-pools", (Service, Gateway), default=DENY, entry_points=_OFFLINE, claims=("load-balancers",))
def pin_outside_pools(obj: Object, ctx: Context) -> Violations:
    """A pin is in no enabled pool that its allocator would give it from, so it stays pending. It only warns if the
    state does not list those pools. kube-vip, a cloud and another load-balancer class are not judged."""
    balancer, asked = _pins(obj, ctx)
    allocators = _allocators(balancer, ctx) if balancer and asked else []
    if balancer is None or not all(allocator.checks_pins for allocator in allocators):
        return
    allocators = [allocator for allocator in allocators if _pools(allocator, ctx)]
    for field, ip in asked:
        if not allocators or ip in balancer.assigned:
            continue
        if not any(pool.active and not a.pool_refuses(pool, balancer, ip) for a, pool in _offers(ip, allocators, ctx)):
            offers = list(islice(_offers(ip, allocators, ctx), 1))
            known = listing((str(span) for allocator in allocators for span in _pools(allocator, ctx)), shown=3)
            why = f"{offers[0][1]} does not give it to this one" if offers else f"its pools are {known}"
            message = f"{listing(a.product for a in allocators)} will not assign {net.format_ip(ip)}: {why}"
            certain = all(ctx.knows_pools(allocator.product) for allocator in allocators)
            mend = (
                "check that the pool is enabled, serves it, and is the one it names" if offers else "add it to a pool"
            )
            yield Violation(field, f"{message}; pin another address, or {mend}", ip, not certain)


@rule("pin-on-node", (Service, Gateway), default=WARN, entry_points=_OFFLINE, claims=("nodes",))
def pin_on_node(obj: Object, ctx: Context) -> Violations:
    """A pin or an external IP is a Node's own address, which can cut that Node off. Some single-node clusters do this
    on purpose."""
    for field, ip in _pins(obj, ctx)[1] + _external_ips(obj):
        for node in islice(ctx.held(net.Span(ip, ip), "nodes"), 1):
            yield Violation(field, f"this is {node}, which could be cut off; use an address of its own", ip)


@rule(
    "pin-in-cluster-network",
    (Service, Gateway),
    default=DENY,
    entry_points=_OFFLINE,
    reads=(RANGES, ADDRESSES),
    claims=("pods",),
)
def pin_in_cluster_network(obj: Object, ctx: Context) -> Violations:
    """A load balancer's address or an external IP lies in a range, or in the pod network. A load balancer's is denied
    if another Service or a pod has that very address. The rest warns."""
    balancer, asked = _pins(obj, ctx)
    given = [Pin("status.loadBalancer.ingress", ip) for ip in (balancer.assigned if balancer else ())]
    balanced = {pin.ip: pin for pin in (*given, *asked)}
    for field, ip in ({pin.ip: pin for pin in _external_ips(obj)} | balanced).values():
        text, ranges = net.format_ip(ip), ctx.state.store(ServiceCIDR)
        address = ctx.state.store(IPAddress).get(text)
        if address and address.service_key == obj.key:
            continue
        around = ranges.index(RANGES).overlapping(net.Prefix(ip, net.bits(ip)))
        names = (ranges.index(RANGES).keys(prefix)[0] for prefix in around)
        # An audit reports any other range itself.
        name = next((name for name in names if ctx.entry_point != "audit" or name == DEFAULT_RANGE), None)
        pod = min(pods_in(net.Span(ip, ip), ctx), key=lambda claim: claim.span.size, default=None)
        if name:
            where, taken = f"in {ranges[name].title}, where a ClusterIP", address is not None
        elif pod:
            where, taken = f"in the pod network, at {pod}, where a pod", pod.span.size == 1
        else:
            continue
        message = f"{text} is {where} {'has' if taken else 'could get'} the same address; use one outside it"
        yield Violation(field, message, ip, advisory=not (taken and ip in balanced))
