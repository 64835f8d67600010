"""How full pools and ranges are."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from webhook.addressplan.pools import POOL_USES, uses_of
from webhook.addressplan.ranges import FULL_PERCENT
from webhook.engine.claim import NODE_IPAM, Claim
from webhook.engine.context import Context
from webhook.engine.rule import WARN, Violation, Violations, rule
from webhook.model import net
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, IPAddress, ServiceCIDR
from webhook.model.text import amount
from webhook.servicecidr.coverage import ADDRESSES, LIVE_RANGES, LIVE_SPACE, Addresses, capacity, live_ranges


class Fullness(NamedTuple):
    """In addresses. A block counts as used, whole, once a Node has it."""

    used: int
    size: int
    block: int = 0

    @property
    def nearly_full(self) -> bool:
        return self.used * 100 > self.size * FULL_PERCENT

    def __str__(self) -> str:
        unit, noun = (self.block, "node blocks") if self.block else (1, "addresses")
        return f"{amount(self.used // unit)} of {amount(self.size // unit)} {noun}"


def _alike(pool: Claim, ctx: Context) -> Iterator[Claim]:
    everything = net.FAMILIES[net.family_of(pool.span.first)]
    return ctx.pools(everything, pool.use, lambda sort: sort.product == pool.product)


def _taken(pool: Claim, span: net.Span, ctx: Context) -> Iterator[net.Span]:
    product = pool.product if pool.use == "pods" else None  # a pod pool is counted in what its product hands out
    held = ctx.held(span, *uses_of(pool), product=product, where=lambda sort: sort.product in ("", pool.product))
    return (claim.span for claim in held)


def fullness(pools: list[Claim], ctx: Context) -> Fullness:
    """Of some pools of one product, use and family, together. What such pools have handed out is gathered once."""
    first, spans = pools[0], net.merged(pool.span for pool in pools)
    key = (fullness, net.family_of(first.span.first), first.product, first.use)
    if key not in ctx.memo:
        offered = net.merged(pool.span for pool in _alike(first, ctx))
        ctx.memo[key] = net.SpanSet(taken for span in offered for taken in _taken(first, span, ctx))
    block = first.block
    if first.product == NODE_IPAM and not block:
        block = next((taken.common(span).size for span in spans for taken in _taken(first, span, ctx)), 0)
    return Fullness(sum(map(ctx.memo[key].count, spans)), sum(span.size for span in spans), block)


def by_family(pools: list[Claim]) -> Iterator[tuple[net.Family, list[Claim]]]:
    """The enabled pools of one object, in the groups that fill together."""

    def key(pool: Claim) -> tuple[net.Family, str]:
        return net.family_of(pool.span.first), pool.use

    enabled = sorted((pool for pool in pools if pool.active), key=key)
    return ((family, list(group)) for (family, _), group in groupby(enabled, key))


def _with_siblings(pool: Claim, ctx: Context) -> Fullness:
    """Of all the pools that its product goes on to when this one is full."""
    key = (_with_siblings, net.family_of(pool.span.first), pool.product, pool.use)
    if key not in ctx.memo:
        ctx.memo[key] = fullness([other for other in _alike(pool, ctx) if other.active and not other.manual], ctx)
    together: Fullness = ctx.memo[key]
    return together


def _of_ranges(range_: ServiceCIDR, ctx: Context) -> Violations:
    """The API server goes on to any other range of the family, so they fill together, and one is named."""
    state, default = ctx.state, ctx.state.get(ServiceCIDR, DEFAULT_RANGE)
    for field, prefix in range_.fields:
        family = prefix.family
        has_it = default and not default.terminating and any(p.family == family for p in default.prefixes)
        named = default if has_it else next((each for _, each in live_ranges(state, family)), None)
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


@rule(
    "space-nearly-full",
    ServiceCIDR,
    default=WARN,
    entry_points=("audit",),
    on_pools=True,
    reads=(LIVE_RANGES, LIVE_SPACE, ADDRESSES),
    claims=POOL_USES,
)
def space_nearly_full(obj: Object, ctx: Context) -> Violations:
    """Over 90% of an IP family's live ranges, or of one product's pools of that family, is in use. A pod pool is
    counted in node blocks. A pool of one address, or one that only pins take from, is full by design."""
    if isinstance(obj, ServiceCIDR):
        if IPAddress in ctx.state.complete:
            yield from _of_ranges(obj, ctx)
        return
    for family, pools in by_family(ctx.pools_of(obj)):
        if not any(pool.manual or (pool.declared and pool.product != NODE_IPAM) for pool in pools):
            full = fullness(pools, ctx)
            if full.nearly_full and full.size > max(full.block, 1) and _with_siblings(pools[0], ctx).nearly_full:
                who = "new Nodes get no block" if full.block else "it has none to give"
                yield Violation(
                    pools[0].field, f"its {family} space is nearly full, with {full} in use; add some before {who}"
                )
