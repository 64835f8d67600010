"""Pod pools and load-balancer pools, against ranges and each other.

What is normal is left alone: a disabled pool over anything, a load-balancer pool in the Nodes' subnet, a pool and its
own blocks, and a pod subnet that is declared in one place and made in another.
"""

from collections.abc import Iterator
from itertools import islice

from webhook.addressplan.holders import is_withdrawn, node_cidrs_unused, staying
from webhook.addressplan.ranges import elsewhere
from webhook.engine.claim import NODE_IPAM, Claim, Use
from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, rule
from webhook.model import net
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.text import listing
from webhook.servicecidr.coverage import ADDRESSES, RANGES
from webhook.state.state import Read

POOL_USES: tuple[Use, ...] = ("pods", "load-balancers", "egress")
_MOST_POOLS = 20  # that are looked at for one span


def confirm(claim: Claim) -> Iterator[Read]:
    """A denial rests on a live read of what it names."""
    if claim.owner:
        yield Read(type(claim.owner), claim.owner.key)


def uses_of(pool: Claim) -> tuple[Use, ...]:
    return ("pods",) if pool.use == "pods" else ("load-balancers", "egress")


def _is_enabled(pool: Claim, ctx: Context) -> bool:
    unused = pool.product == NODE_IPAM and node_cidrs_unused(pool.span, ctx)
    return pool.active and not unused and not is_withdrawn(pool, ctx)


def _surrounds_default_range(pool: Claim, ctx: Context) -> bool:
    """As Cilium's 10.0.0.0/8 does. Blocks are handed out from the start, and few clusters get as far as the range."""
    default = ctx.state.store(ServiceCIDR).get(DEFAULT_RANGE)
    return pool.use == "pods" and any(
        pool.span.contains(p.span) and p.span != pool.span for p in (default.prefixes if default else ())
    )


def _looks_stale(pool: Claim, ctx: Context) -> bool:
    """kubeadm's record is not updated. It is believed unless Nodes have pod CIDRs, and none is in it."""
    everything = net.FAMILIES[net.family_of(pool.span.first)]
    inside, anywhere = (any(ctx.held(span, "pods", product=NODE_IPAM)) for span in (pool.span, everything))
    return pool.product == NODE_IPAM and anywhere and not inside


def _is_only_a_risk(pool: Claim, prefix: net.Prefix, ctx: Context) -> bool:
    """Whether a pool that overlaps a range is worth a warning and no more."""
    if _surrounds_default_range(pool, ctx) or _looks_stale(pool, ctx):
        return True
    # In an audit, the overlap is there already. It does harm only where it reaches a ClusterIP.
    return ctx.entry_point == "audit" and not ctx.state.index(ADDRESSES).count(pool.span.common(prefix.span))


@rule("range-overlaps-pool", ServiceCIDR, default=DENY, reads=(ADDRESSES,), claims=POOL_USES)
def range_overlaps_pool(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A range must keep off enabled pod and load-balancer pools, and off load balancers' addresses and pins. It only
    warns of a pod pool around the whole default range, as Cilium's default is. `audit` denies only where the overlap
    reaches an address in use."""
    # The default range stays where it is. An audit reports the Services that have an address in it.
    fixed = range_.name == DEFAULT_RANGE and ctx.entry_point == "audit"
    for field, prefix in range_.fields:
        held = () if fixed else staying(prefix.span, ctx, "load-balancers", "egress")
        found = [(claim, claim.guessed) for claim in islice(held, _MOST_POOLS)]
        enabled = (pool for pool in ctx.pools(prefix.span, where=lambda sort: sort.active) if _is_enabled(pool, ctx))
        found += [(pool, _is_only_a_risk(pool, prefix, ctx)) for pool in islice(enabled, _MOST_POOLS)]
        if found:
            claim, advisory = min(found, key=lambda entry: (entry[1], entry[0].declared))
            yield from confirm(claim)
            others = {str(other.span): None for other, _ in found if not other.held and other.span != claim.span}
            also = f" (and the pool {listing(others)})" if others else ""
            effect = "a Service could take its traffic" if claim.held else "both could hand out one address"
            advice = "Move that pool out of the range." if fixed else elsewhere(prefix)
            if range_.name == DEFAULT_RANGE and _surrounds_default_range(claim, ctx) and not claim.held:
                advice = "Watch how full that pool is."
            yield Violation(field, f"{prefix} overlaps {claim}{also}, so {effect}. {advice}", prefix, advisory)


def _own_ipam(ctx: Context, span: net.Span) -> bool:
    everything = net.FAMILIES[net.family_of(span.first)]
    return any(pool.product != NODE_IPAM and pool.active for pool in ctx.samples(everything, "pods"))


def _collision(pool: Claim, other: Claim, ctx: Context) -> Claim | None:
    """Something that the other pool has handed out, and that this one could hand out again."""
    unused = (pool.product, NODE_IPAM if _own_ipam(ctx, pool.span) else pool.product)
    held = ctx.held(pool.span.common(other.span), *uses_of(other), where=lambda sort: sort.product not in unused)
    return next((claim for claim in held if not claim.guessed), None)


def _against_pools(pool: Claim, ctx: Context) -> Violations:
    others = ctx.pools(pool.span, where=lambda sort: sort.active and sort.product != pool.product)
    rivals = (other for other in others if _is_enabled(other, ctx))
    for other in islice(rivals, _MOST_POOLS):
        if NODE_IPAM in (pool.product, other.product) and pool.use == other.use:
            continue  # the pod network, seen twice
        held = _collision(pool, other, ctx)
        # A wide pod pool around a few load balancers collides only once it hands out that block.
        standing = ctx.entry_point == "audit" and pool.use == "pods" != other.use and pool.span.contains(other.span)
        if standing:
            continue  # the other pool is reported
        yield from confirm(held or other)
        effect = f"it could hand out {held}" if held else "both could hand out one address"
        message = f"{pool.span} overlaps {other}, so {effect}; use addresses that `ipwarden explain CIDR` shows as free"
        yield Violation(pool.field, message, (pool.span.common(other.span), other.product), held is None)


def _against_pods(pool: Claim, ctx: Context) -> Violations:
    """Flannel and k3s have no pod pool that could be seen."""
    for claim in islice(ctx.held(pool.span, "pods", but=NODE_IPAM if _own_ipam(ctx, pool.span) else None), 1):
        yield from confirm(claim)
        message = f"{pool.span} overlaps {claim}, so a load balancer could take a pod's traffic"
        yield Violation(pool.field, f"{message}; use addresses outside the pod network", claim.span)


@rule("pool-overlaps", (), default=DENY, on_pools=True, reads=(RANGES,), claims=(*POOL_USES, "nodes"))
def pool_overlaps(obj: Object, ctx: Context) -> Violations:
    """An enabled pool must keep off ranges, and off the pools of other products. Two pools are denied only where the
    overlap reaches an address in use, and otherwise warn. So does a load-balancer pool that has a Node's address."""
    for pool in (pool for pool in ctx.pools_of(obj) if _is_enabled(pool, ctx)):
        ranges = ctx.state.store(ServiceCIDR)
        most = 0 if ctx.entry_point == "audit" else _MOST_POOLS  # an audit reports the range instead
        for prefix in islice(ranges.index(RANGES).touching(pool.span), most):
            range_ = ranges[ranges.index(RANGES).keys(prefix)[0]]
            yield Read(ServiceCIDR, range_.name)
            message = f"{pool.span} overlaps {range_.title} ({prefix}), so both could hand out one address"
            advice = "use addresses outside every range"
            yield Violation(
                pool.field, f"{message}; {advice}", pool.span.common(prefix.span), _is_only_a_risk(pool, prefix, ctx)
            )
        yield from (found := list(_against_pools(pool, ctx)))
        if pool.use != "pods":
            if not any(isinstance(each, Violation) and not each.advisory for each in found):
                yield from _against_pods(pool, ctx)
            for node in islice(ctx.held(pool.span, "nodes"), 1):
                message = f"{pool.span} has {node}, which a load balancer could take; leave that address out"
                yield Violation(pool.field, message, node.span, advisory=True)
