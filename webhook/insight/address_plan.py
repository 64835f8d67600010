"""Everything that has addresses, as one tree by containment, and what lies in any CIDR."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from msgspec import Struct, field, structs

from webhook.engine.address_plan import Branch, Fullness
from webhook.engine.claim import Claim
from webhook.engine.context import Context
from webhook.engine.feature import Features
from webhook.engine.finding import Reference
from webhook.engine.policy import Policy
from webhook.model import net
from webhook.model.meta import Change, Object
from webhook.model.text import abridged, counted
from webhook.servicecidr.coverage import ADDRESSES

_SHOWN = 15
_LISTED = 3  # taken spans of one sort in one place, before they share a row
_OVERLAP_RULES = ("range-overlaps-", "range-reserved", "pool-overlaps")


class Collision(Struct, frozen=True):
    rule: str
    level: str
    message: str


class PlanRow(Struct):
    """A range, a pool, a network from the config, or addresses that are taken."""

    addresses: str
    use: str
    owner: str
    taken: bool = field(default=False, name="held")  # pinned or assigned
    product: str = ""
    enabled: bool = True
    used: int | None = None  # addresses. A Node's block counts whole
    size: int = 0
    fullness: str = ""
    collisions: list[Collision] = []
    depth: int = 0


def _name(claim: Claim) -> str:
    return str(Reference.to(claim.owner)).replace("/", " ", 1) if claim.owner else claim.noun.removeprefix("the ")


def _collisions(owner: Object, ctx: Context) -> dict[tuple[str, str | None], list[Collision]]:
    """What `audit` says of its overlaps, by field and addresses. One field of a pool may have many entries."""
    found: dict[tuple[str, str | None], dict[Collision, None]] = {}
    for finding in ctx.policy.evaluate(Change(None, owner), ctx).findings:
        if finding.rule.startswith(_OVERLAP_RULES) and finding.related:
            other = finding.related[0]
            verb = "has" if net.parse_ip(other.addresses) is not None else "overlaps"
            collision = Collision(finding.rule, finding.level, f"{verb} {other.description}")
            found.setdefault((finding.field, finding.addresses), {})[collision] = None
    return {place: list(collisions) for place, collisions in found.items()}


def _pool_row(pool: Claim, ctx: Context) -> PlanRow:
    if pool.use == "services":
        allocatable = next(net.prefixes_of(pool.span)).allocatable
        full = Fullness(ctx.state.index(ADDRESSES).count(allocatable), allocatable.size)
    else:
        full = ctx.plan.fullness([pool])
    row = PlanRow(str(pool.span), pool.use, _name(pool), False, pool.product, pool.enabled, *full[:2], str(full))
    if pool.owner:
        if (key := (_collisions, type(pool.owner), pool.owner.key)) not in ctx.memo:
            ctx.memo[key] = _collisions(pool.owner, ctx)
        row.collisions = ctx.memo[key].get((pool.field, row.addresses)) or ctx.memo[key].get((pool.field, None), [])
    return row


def _row(branch: Branch, ctx: Context) -> PlanRow:
    first, count = branch.claims[0], len(branch.claims)
    if first.role == "pool":
        return _pool_row(first, ctx)
    owner, size = _name(first), sum(claim.span.size for claim in branch.claims)
    if count > 1:
        owner = counted(count, "block" if first.span.size > 1 else "address")
        owner += f" ({Reference.to(first.owner).kind})" if first.owner else ""
    return PlanRow(str(branch.span), first.use, owner, first.is_taken, first.product, size=size)


def address_plan(ctx: Context, features: Features) -> list[PlanRow]:
    """Each row, followed by those inside it."""
    ctx = replace(ctx, policy=Policy(features, ctx.config, "audit"), memo={})
    return [structs.replace(_row(branch, ctx), depth=branch.depth) for branch in ctx.plan.tree(_LISTED)]


class Occupant(Struct):
    addresses: str
    use: str
    taken: bool = field(name="held")
    description: str


class SpanExplanation(Struct, rename="camel", tag_field="kind", tag="CIDR"):
    """What lies in a CIDR that is not a range's own."""

    name: str
    free: bool
    cluster_ips: int
    occupants: list[Occupant]
    counts: dict[str, int]  # of the addresses and blocks that are taken there, by use

    def lines(self) -> Iterator[str]:
        if self.free:
            yield f"{self.name} is free: no range, pool or address that ipwarden knows of lies there."
            return
        totals = [counted(self.cluster_ips, "ClusterIP")] * bool(self.cluster_ips)
        totals += [f"{count:,} in use by {use}" for use, count in self.counts.items()]
        yield f"{self.name} is not free{': it has ' + ', '.join(totals) if totals else ''}."
        yield from (f"  * {line}" for line in abridged([each.description for each in self.occupants], _SHOWN))


def explain_span(span: net.Span, ctx: Context) -> SpanExplanation:
    claims = sorted([*ctx.plan.pools(span, "services"), *ctx.plan.overlapping(span)], key=lambda claim: claim.is_taken)
    found = [
        Occupant(str(c.span), c.use, c.is_taken, f"{c}{'' if c.enabled or c.is_taken else ', disabled'}")
        for c in islice(claims, 1000)
    ]
    count = ctx.state.index(ADDRESSES).count(span)
    # An address that is both pinned and assigned is one address.
    taken = Counter[str](use for use, _ in dict.fromkeys((claim.use, claim.span) for claim in claims if claim.is_taken))
    return SpanExplanation(str(span), not (found or count), count, found, dict(taken))
