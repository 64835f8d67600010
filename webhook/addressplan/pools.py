"""Rules that compare pod pools and load-balancer pools with Service ranges and with each other.

Normal overlaps are not reported: a disabled pool over anything, a load-balancer pool in the Nodes' subnet, a pool and
its own blocks, and a pod subnet that is declared in one place and made in another.
"""

from itertools import islice

from webhook.addressplan.effective import confirm, is_withdrawn, node_cidrs_unused
from webhook.addressplan.ranges import elsewhere
from webhook.engine.address_plan import family_around, uses_of
from webhook.engine.claim import NODE_IPAM, Claim, Use
from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, rule
from webhook.model import net
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.text import listing
from webhook.servicecidr.coverage import ADDRESSES

POOL_USES: tuple[Use, ...] = ("pods", "load-balancers", "egress")
_MOST_POOLS = 20  # that are looked at for one span
_NAMED = 3


def _is_enabled(pool: Claim, ctx: Context) -> bool:
    unused = pool.product == NODE_IPAM and node_cidrs_unused(pool.span, ctx)
    return pool.enabled and not unused and not is_withdrawn(pool, ctx)


def _surrounds_default_range(pool: Claim, ctx: Context) -> bool:
    """Return whether a pod pool contains the whole default range, as Cilium's default of 10.0.0.0/8 does.

    Blocks are handed out from the start of the pool, and few clusters get as far as the range.
    """
    default = ctx.state.store(ServiceCIDR).get(DEFAULT_RANGE)
    return pool.use == "pods" and any(
        pool.span.contains(prefix.span) and prefix.span != pool.span for prefix in (default.prefixes if default else ())
    )


def _looks_stale(pool: Claim, ctx: Context) -> bool:
    """Return whether kubeadm's record of the pod range seems out of date: Nodes have pod CIDRs, and none is in it."""

    def has_node_cidrs(span: net.Span) -> bool:
        return any(ctx.plan.taken(span, "pods", where=lambda group: group.product == NODE_IPAM))

    return pool.product == NODE_IPAM and has_node_cidrs(family_around(pool.span)) and not has_node_cidrs(pool.span)


def _is_only_a_risk(pool: Claim, range_: net.Span, ctx: Context) -> bool:
    """Whether a pool that overlaps a range is worth a warning and no more."""
    if _surrounds_default_range(pool, ctx) or _looks_stale(pool, ctx):
        return True
    # In an audit, the overlap is there already. It does harm only where it reaches a ClusterIP.
    return ctx.entry_point == "audit" and not ctx.state.index(ADDRESSES).count(pool.span.common(range_))


def _other_pools(pools: list[Claim], named: Claim) -> str:
    others = list(dict.fromkeys(str(pool.span) for pool in pools if pool.span != named.span))
    if not others:
        return ""
    if len(pools) == _MOST_POOLS:  # there may be more than were looked at
        return f" (and more pools, such as {listing(others[:_NAMED])})"
    return f" (and the pool {listing(others, shown=_NAMED)})"


@rule("range-overlaps-pool", ServiceCIDR, default=DENY, reads=(ADDRESSES,), claims=POOL_USES)
def range_overlaps_pool(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A Service range must not overlap an enabled pod or load-balancer pool, or a load balancer's address or pin. A pod
    pool that contains the whole default range, as Cilium's default pool does, is only a warning. `audit` denies only
    where the overlap reaches an address in use.
    """
    # The default range stays where it is. An audit reports the Services that have an address in it.
    fixed = range_.name == DEFAULT_RANGE and ctx.entry_point == "audit"
    for field, prefix in range_.fields:
        taken = () if fixed else ctx.plan.taken(prefix.span, "load-balancers", "egress")
        overlaps = [(claim, not claim.is_certain) for claim in islice(taken, _MOST_POOLS)]
        candidates = ctx.plan.pools(prefix.span, *POOL_USES, where=lambda group: group.enabled)
        pools = list(islice((pool for pool in candidates if _is_enabled(pool, ctx)), _MOST_POOLS))
        overlaps += [(pool, _is_only_a_risk(pool, prefix.span, ctx)) for pool in pools]
        if overlaps:
            claim, advisory = min(overlaps, key=lambda entry: (entry[1], entry[0].declared))
            yield from confirm(claim)
            effect = "a Service could take its traffic" if claim.is_taken else "both could hand out one address"
            fix = "Move that pool out of the range." if fixed else elsewhere(prefix)
            if range_.name == DEFAULT_RANGE and _surrounds_default_range(claim, ctx) and not claim.is_taken:
                fix = "Watch how full that pool is."
            message = f"{prefix} overlaps {claim}{_other_pools(pools, claim)}, so {effect}"
            yield Violation(field, message, prefix, advisory, fix, against=(claim,))


def _ignored_products(pool: Claim, ctx: Context) -> tuple[str, ...]:
    """Return the products whose claims do not count. A plugin with pod pools of its own ignores Nodes' pod CIDRs."""
    samples = ctx.plan.sample_pools(family_around(pool.span), "pods")
    return (NODE_IPAM,) if any(sample.product != NODE_IPAM and sample.enabled for sample in samples) else ()


def _collision(pool: Claim, other: Claim, ctx: Context) -> Claim | None:
    """Return an address or block that the other pool has handed out, and that this pool could hand out again."""
    unused = (pool.product, *_ignored_products(pool, ctx))
    taken = ctx.plan.taken(
        pool.span.common(other.span), *uses_of(other), where=lambda group: group.product not in unused
    )
    return next((claim for claim in taken if claim.is_certain), None)


def _against_ranges(pool: Claim, ctx: Context) -> Violations:
    for range_ in islice(ctx.plan.pools(pool.span, "services"), _MOST_POOLS):
        yield from confirm(range_)
        message = f"{pool.span} overlaps {range_}, so both could hand out one address"
        advisory, fix = _is_only_a_risk(pool, range_.span, ctx), "use addresses outside every range"
        yield Violation(pool.field, message, pool.span.common(range_.span), advisory, fix, pool, (range_,))


def _against_pools(pool: Claim, ctx: Context) -> Violations:
    others = ctx.plan.pools(pool.span, *POOL_USES, where=lambda group: group.enabled and group.product != pool.product)
    rivals = (other for other in others if _is_enabled(other, ctx))
    for other in islice(rivals, _MOST_POOLS):
        if NODE_IPAM in (pool.product, other.product) and pool.use == other.use:
            continue  # the pod network, seen twice
        # A wide pod pool around a few load balancers collides only once it hands out that block.
        if ctx.entry_point == "audit" and pool.use == "pods" != other.use and pool.span.contains(other.span):
            continue  # the other pool is reported
        taken = _collision(pool, other, ctx)
        yield from confirm(taken or other)
        effect = f"it could hand out {taken}" if taken else "both could hand out one address"
        yield Violation(
            pool.field,
            f"{pool.span} overlaps {other}, so {effect}",
            (pool.span.common(other.span), other.product),
            advisory=taken is None,
            fix="use addresses that `ipwarden explain CIDR` shows as free",
            about=pool,
            against=(other, taken) if taken else (other,),
        )


def _against_pods(pool: Claim, ctx: Context) -> Violations:
    """Compare a pool with the addresses that pods already have, since Flannel and k3s have no pod pool to compare."""
    ignored = _ignored_products(pool, ctx)
    for claim in islice(ctx.plan.taken(pool.span, "pods", where=lambda group: group.product not in ignored), 1):
        yield from confirm(claim)
        message = f"{pool.span} overlaps {claim}, so a load balancer could take a pod's traffic"
        yield Violation(pool.field, message, claim.span, False, "use addresses outside the pod network", pool, (claim,))


@rule("pool-overlaps", (), default=DENY, on_pools=True, on_declarations=True, claims=(*POOL_USES, "services", "nodes"))
def pool_overlaps(obj: Object, ctx: Context) -> Violations:
    """An enabled pool must not overlap a Service range or another product's pool. An overlap of two pools is denied
    only where it reaches an address in use, and is otherwise a warning. A load-balancer pool that contains a Node's
    address is a warning too.
    """
    for pool in ctx.plan.pools_of(obj):
        if pool.use not in POOL_USES or not _is_enabled(pool, ctx):
            continue
        if ctx.entry_point != "audit":  # an audit reports the range instead
            yield from _against_ranges(pool, ctx)
        conflicts = list(_against_pools(pool, ctx))
        yield from conflicts
        if pool.use != "pods":
            if not any(isinstance(item, Violation) and not item.advisory for item in conflicts):
                yield from _against_pods(pool, ctx)
            for node in islice(ctx.plan.taken(pool.span, "nodes"), 1):
                message = f"{pool.span} has {node}, which a load balancer could take"
                yield Violation(pool.field, message, node.span, True, "leave that address out", pool, (node,))
