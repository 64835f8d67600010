"""Measures how full pools and ranges are, and reports those that are nearly full."""

from collections.abc import Iterator
from itertools import groupby

from webhook.addressplan.allocation.forecast import CONSULTED, current_forecast
from webhook.addressplan.pools import POOL_USES
from webhook.addressplan.waiting import waiting_for
from webhook.engine.address_plan import Fullness
from webhook.engine.allocator import balancer_of
from webhook.engine.claim import NODE_IPAM, Claim
from webhook.engine.claimant import TAKEN
from webhook.engine.context import Context
from webhook.engine.rule import WARN, Violation, Violations, rule
from webhook.model import net
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing
from webhook.servicecidr.coverage import ADDRESSES, LIVE_RANGES, LIVE_SPACE, Addresses, capacity, live_ranges


def by_family(pools: list[Claim]) -> Iterator[tuple[net.IPFamily, list[Claim]]]:
    """Group one object's enabled pools by IP family and use. The pools of a group fill up together."""

    def key(pool: Claim) -> tuple[net.IPFamily, str]:
        return net.family_of(pool.span.first), pool.use

    enabled = sorted((pool for pool in pools if pool.enabled), key=key)
    return ((family, list(group)) for (family, _), group in groupby(enabled, key))


def _named_pools(ctx: Context) -> set[tuple[str, str]]:
    """Return the product and the name of each pool that some Service asks for by name."""
    kinds = {
        claimant.kind
        for claimant in ctx.plan.catalog.having(("load-balancers",), TAKEN)
        if issubclass(claimant.kind, Service)
    }
    balancers = filter(None, (balancer_of(service) for kind in kinds for service in ctx.state.store(kind)))
    return {
        (allocator.product, name)
        for balancer in balancers
        for allocator in ctx.policy.allocators
        for name in allocator.named_pools(balancer)
    }


def with_fallbacks(pools: list[Claim], ctx: Context) -> Fullness:
    """Return how full one object's pools are, together with the pools that their Services fall back on."""
    pool = pools[0]
    if pool.owner and (pool.product, pool.owner.name) in ctx.once(_named_pools, lambda: _named_pools(ctx)):
        return ctx.plan.fullness(pools)
    key = (with_fallbacks, net.family_of(pool.span.first), pool.product, pool.use, pool.scope)
    others = (other for other in ctx.plan.similar_pools(pool) if other.enabled and not other.manual)
    return ctx.once(
        key, lambda: ctx.plan.fullness([other for other in others if other.scope in ("", pool.scope)] or pools)
    )


def _of_ranges(range_: ServiceCIDR, ctx: Context) -> Violations:
    """Report an IP family whose ranges are nearly full.

    The API server falls back on any range of the family, so they fill up together and only one is reported.
    """
    state, default = ctx.state, ctx.state.get(ServiceCIDR, DEFAULT_RANGE)
    for field, prefix in range_.fields:
        family = prefix.family
        default_has_family = (
            default and not default.terminating and any(cidr.family == family for cidr in default.prefixes)
        )
        named = default if default_has_family else next((live for _, live in live_ranges(state, family)), None)
        if named and named.name == range_.name:
            full = Fullness(Addresses(state, state.index(LIVE_SPACE).spans(family)).count, capacity(state, family))
            if full.nearly_full:
                advice = (
                    f"Add a range before Services are refused:\nipwarden ranges --suggest "
                    f"/{20 if family == 'IPv4' else 112}"
                )
                yield Violation(
                    field, f"the {family} ranges are nearly full, with {full} in use.{ctx.caveat(None)} {advice}"
                )


def _of_manual_pool(pools: list[Claim], ctx: Context) -> Violations:
    """Report a full pool that serves only Services that name it or pin its addresses, if a Service is waiting."""
    if pools[0].use != "load-balancers":
        return
    outcomes = current_forecast(ctx).after.values()
    flawed = ctx.once(_of_manual_pool, lambda: [outcome for outcome in outcomes if outcome.flaw])
    waiting, full = waiting_for((pool.span for pool in pools), flawed, ctx.plan), ctx.plan.fullness(pools)
    is_exhausted = any(outcome.flaw and outcome.flaw.cause == "exhausted" for outcome in waiting)
    if waiting and (is_exhausted or full.used >= full.size):
        titles = listing(outcome.balancer.obj.title for outcome in waiting)
        message = f"it is full, with {full} in use, and {titles} {'waits' if len(waiting) == 1 else 'wait'} for one"
        yield Violation(pools[0].field, message, fix="add addresses to it, or free one", about=pools[0])


@rule(
    "space-nearly-full",
    ServiceCIDR,
    default=WARN,
    entry_points=("audit",),
    on_pools=True,
    reads=(LIVE_RANGES, LIVE_SPACE, ADDRESSES),
    claims=POOL_USES,
    consults=CONSULTED,
)
def space_nearly_full(obj: Object, ctx: Context) -> Violations:
    """Over 90% of an IP family's live ranges, or of a pool and the pools that its Services can fall back on, is in use.

    A pod pool is counted in node blocks. A pool of one address is full by design. So is one with `autoAssign: false`,
    which is reported only when it is full and Services wait for its addresses.
    """
    if isinstance(obj, ServiceCIDR):
        if IPAddress in ctx.state.complete:
            yield from _of_ranges(obj, ctx)
        return
    for family, pools in by_family(ctx.plan.pools_of(obj)):
        if any(pool.manual for pool in pools):
            yield from _of_manual_pool(pools, ctx)
        elif not any(pool.declared and pool.product != NODE_IPAM for pool in pools):
            full = ctx.plan.fullness(pools)
            if full.nearly_full and full.size > max(full.block, 1) and with_fallbacks(pools, ctx).nearly_full:
                harm = "new Nodes get no block" if full.block else "it runs out"
                yield Violation(
                    pools[0].field, f"its {family} space is nearly full, with {full} in use; add more before {harm}"
                )
