"""A pool must stay under what it has handed out."""

from collections.abc import Iterator
from itertools import islice

from webhook.addressplan.holders import named_allocators, staying
from webhook.addressplan.pools import POOL_USES, confirm, uses_of
from webhook.engine.allocator import balancer_of
from webhook.engine.claim import NODE_IPAM, Claim
from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.meta import Change, Object
from webhook.model.networking import ALLOW_ORPHANS
from webhook.model.text import listing, quoted

_MOST_HOLDERS = 1000  # that are counted


def _is_from(pool: Claim, claim: Claim, ctx: Context) -> bool:
    balancer = balancer_of(claim.owner) if claim.owner and claim.use == "load-balancers" else None
    named = [allocator.product for allocator in named_allocators(balancer, ctx)] if balancer else []
    return claim.active and claim.product in ("", pool.product) and (not named or pool.product in named)


def _refuses(pool: Claim, claim: Claim, ctx: Context) -> bool:
    """As when a Service names another pool, or the pool serves other namespaces."""
    balancer = balancer_of(claim.owner) if claim.owner else None
    allocators = (each for each in ctx.policy.features.allocators if each.product == pool.product)
    return balancer is not None and any(each.pool_refuses(pool, balancer, claim.span.first) for each in allocators)


def _stranded(pool: Claim, covers: list[Claim], ctx: Context) -> Iterator[Claim]:
    for lost in net.subtract(pool.span, [cover.span for cover in covers]):
        yield from staying(lost, ctx, *uses_of(pool))
    if pool.use != "pods" and covers:
        for claim in staying(pool.span, ctx, "load-balancers"):
            offers = [cover for cover in covers if cover.span.contains(claim.span)]
            if offers and all(_refuses(cover, claim, ctx) for cover in offers) and not _refuses(pool, claim, ctx):
                yield claim


def _holders(change: Change[Object], ctx: Context) -> Iterator[tuple[Claim, Claim]]:
    """Each pool that goes or changes, with each thing that it has handed out and that no pool would give again."""
    old, kept = change.forms[0], ctx.pools_of(change.new) if change.new else []
    for pool in ctx.pools_of(old):
        if pool.product == NODE_IPAM or (pool.declared and change.new is None):
            continue  # only a record; or the product itself is being removed
        covers = [
            other
            for other in ctx.pools(pool.span)
            if other.product == pool.product and other.use == pool.use and other.active and not other.declared
            if other.owner and (other.owner.KIND, other.owner.key) != (old.KIND, old.key)
            if not (pool.declared and other.span == pool.span)  # that is the pool which it declares
        ]
        yield from ((pool, claim) for claim in _stranded(pool, kept + covers, ctx) if _is_from(pool, claim, ctx))


def _may_survive(pool: Claim, claim: Claim, ctx: Context) -> bool:
    """It is only a guess, or another product's load-balancer pool has the address, as in a migration."""
    others = (other for other in ctx.pools(claim.span) if other.product != pool.product and other.active)
    return claim.guessed or (not claim.product and any(other.use == pool.use != "pods" for other in others))


@change_rule("pool-in-use", (), default=DENY, on=("UPDATE", "DELETE"), on_pools=True, claims=POOL_USES)
def pool_in_use(change: Change[Object], ctx: Context) -> Violations:
    """A pool must not go or shrink under the pods, blocks or load balancers that have its addresses, unless another
    enabled pool of that product would give them those. It only warns if another product's load-balancer pool has
    them. The annotation `ipwarden.internal/allow-orphans` overrides this."""
    found = list(islice(_holders(change, ctx), _MOST_HOLDERS))
    if not found:
        return
    pool, first = min(found, key=lambda entry: _may_survive(entry[0], entry[1], ctx))
    yield from confirm(first)
    names = {f"{claim.span} ({claim.owner.title if claim.owner else claim.what})": None for _, claim in found}
    doing = "changing" if change.new else "deleting"
    message = f"{doing} {change.subject.title} would take away addresses that are in use:\n{listing(names)}"
    message += " at least." if len(found) == _MOST_HOLDERS else "."
    if reason := next(filter(None, (form.metadata.annotations.get(ALLOW_ORPHANS) for form in change.forms)), ""):
        advice = f"The guard is lifted: {quoted(reason)}"
    elif _may_survive(pool, first, ctx):
        advice = "Check that they get those addresses from another pool."
    else:
        advice = (
            "Move them first, or keep a pool that has those addresses, serves those Services, and has the name that "
            f"they ask for. To go ahead anyway, annotate it {ALLOW_ORPHANS}=REASON."
        )
    yield Violation(pool.field, f"{message}\n{advice}", advisory=bool(reason) or _may_survive(pool, first, ctx))
