"""A pool must stay under what it has handed out."""

from collections.abc import Iterator
from itertools import islice

from webhook.addressplan.effective import confirm, named_allocators
from webhook.addressplan.pools import POOL_USES
from webhook.engine.address_plan import uses_of
from webhook.engine.claim import NODE_IPAM, Claim
from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.meta import Change, Object
from webhook.model.networking import ALLOW_ORPHANS
from webhook.model.text import listing, quoted
from webhook.state.index import Filed, Intervals

_MOST_HOLDERS = 1000  # that are counted


def _is_from(pool: Claim, claim: Claim, ctx: Context) -> bool:
    balancer = ctx.balancer(claim.owner) if claim.use == "load-balancers" else None
    named = [allocator.product for allocator in named_allocators(balancer, ctx)] if balancer else []
    return claim.enabled and claim.product in ("", pool.product) and (not named or pool.product in named)


def _refuses(pool: Claim, claim: Claim, ctx: Context) -> bool:
    """As when a Service names another pool, or the pool serves other namespaces."""
    balancer = ctx.balancer(claim.owner)
    allocators = (each for each in ctx.policy.allocators if each.product == pool.product)
    return balancer is not None and any(each.pool_refuses(pool, balancer, claim.span.first) for each in allocators)


def _offers(covers: list[Claim]) -> Intervals:
    """A pool refuses by what its object says, so of the entries that have an address, one for each object will do."""
    by_owner: dict[int, list[Claim]] = {}
    for cover in covers:
        by_owner.setdefault(id(cover.owner), []).append(cover)
    offers = Intervals()
    for position, entries in enumerate(by_owner.values()):
        for span, cover in net.shared_out((cover.span, cover) for cover in entries):
            offers.add(Filed(span, position, cover), "")
    return offers


def _stranded(pools: list[Claim], covers: list[Claim], ctx: Context) -> Iterator[tuple[Claim, Claim]]:
    covered, offers = net.SpanSet(cover.span for cover in covers), _offers(covers)
    for span, pool in net.shared_out((pool.span, pool) for pool in pools):
        for lost in covered.gaps(span):
            yield from ((pool, claim) for claim in ctx.plan.taken(lost, *uses_of(pool)))
        if pool.use != "pods" and covered.count(span):
            for claim in ctx.plan.taken(span, "load-balancers"):
                refusals = (_refuses(cover, claim, ctx) for cover in offers.overlapping(claim.span))
                if covered.count(claim.span) and not _refuses(pool, claim, ctx) and all(refusals):
                    yield pool, claim


def _other_pools(pools: list[Claim], old: Object, ctx: Context) -> list[Claim]:
    """Of other objects, those that could stand in for these, which are alike."""
    first, declared = pools[0], {pool.span for pool in pools if pool.declared}
    hull = net.Span(min(pool.span.first for pool in pools), max(pool.span.last for pool in pools))
    return [
        other
        for other in ctx.plan.pools(
            hull, first.use, where=lambda s: s.product == first.product and s.enabled and not s.declared
        )
        if other.owner and (other.owner.KIND, other.owner.key) != (old.KIND, old.key)
        if other.span not in declared  # that is the pool which it declares
    ]


def _holders(change: Change[Object], ctx: Context) -> Iterator[tuple[Claim, Claim]]:
    """Each pool that goes or changes, with each thing that it has handed out and that no pool would give again."""
    old, kept = change.forms[0], ctx.plan.pools_of(change.new) if change.new else []
    groups: dict[tuple[net.Family, str], list[Claim]] = {}
    for pool in ctx.plan.pools_of(old):
        # Not what is only a record; and not if the product itself is being removed.
        if pool.product != NODE_IPAM and not (pool.declared and change.new is None):
            groups.setdefault((net.family_of(pool.span.first), pool.use), []).append(pool)
    for pools in groups.values():
        stranded = _stranded(pools, kept + _other_pools(pools, old, ctx), ctx)
        yield from ((pool, claim) for pool, claim in stranded if _is_from(pool, claim, ctx))


def _may_survive(pool: Claim, claim: Claim, ctx: Context) -> bool:
    """Another product's load-balancer pool has the address, as in a migration."""
    others = ctx.plan.pools(claim.span, pool.use, where=lambda sort: sort.enabled and sort.product != pool.product)
    return not claim.product and pool.use != "pods" and any(others)


@change_rule("pool-in-use", (), default=DENY, on=("UPDATE", "DELETE"), on_pools=True, claims=POOL_USES)
def pool_in_use(change: Change[Object], ctx: Context) -> Violations:
    """A pool must not go or shrink under the pods, blocks or load balancers that have its addresses, unless another
    enabled pool of that product would give them those. It only warns if another product's load-balancer pool has
    them. The annotation `ipwarden.internal/allow-orphans` overrides this."""
    found = list(islice(_holders(change, ctx), _MOST_HOLDERS))
    if not found:
        return
    pool, first = min(found, key=lambda entry: (_may_survive(entry[0], entry[1], ctx), not entry[1].is_certain))
    yield from confirm(first)
    names = {f"{claim.span} ({claim.owner.title if claim.owner else claim.noun})": None for _, claim in found}
    doing = "changing" if change.new else "deleting"
    message = f"{doing} {change.subject.title} would take away addresses that are in use:\n{listing(names)}"
    message += " at least" * (len(found) == _MOST_HOLDERS)
    if reason := next(filter(None, (form.metadata.annotations.get(ALLOW_ORPHANS) for form in change.forms)), ""):
        advice = f"The guard is lifted: {quoted(reason)}"
    elif _may_survive(pool, first, ctx):
        advice = "Check that they get those addresses from another pool."
    else:
        first_ = "" if change.new else ", and apply that first"
        advice = (
            "Move them first, or keep a pool that has those addresses, serves those Services, and has the name that "
            f"they ask for. To go ahead anyway, annotate it {ALLOW_ORPHANS}=REASON{first_}."
        )
    advisory = bool(reason) or _may_survive(pool, first, ctx)
    yield Violation(pool.field, message, None, advisory, f"\n{advice}", pool, (first,))
