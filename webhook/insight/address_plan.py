"""Everything that has addresses, as one tree by containment, and what lies in any CIDR."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from msgspec import Struct

from webhook.addressplan.capacity import Fullness, fullness
from webhook.engine.claim import Claim
from webhook.engine.context import Context
from webhook.engine.policy import Policy
from webhook.model import net
from webhook.model.meta import Change, Object
from webhook.model.networking import ServiceCIDR
from webhook.model.text import abridged, counted, plain
from webhook.servicecidr.coverage import ADDRESSES, RANGES

_SHOWN = 15
_LISTED = 3  # held claims of one sort in one place, before they share a row
_NEIGHBOURHOOD = {"IPv4": 16, "IPv6": 48}
_OVERLAP_RULES = ("range-overlaps-", "range-reserved", "pool-overlaps")


class Collision(Struct, frozen=True):
    rule: str
    level: str
    message: str


class PlanRow(Struct):
    """A range, a pool, a network from the config, or some things that hold addresses."""

    addresses: str
    use: str
    owner: str
    held: bool = False
    product: str = ""
    enabled: bool = True
    used: int | None = None  # addresses. A Node's block counts whole
    size: int = 0
    fullness: str = ""
    collisions: list[Collision] = []
    depth: int = 0


def _name(obj: Object) -> str:
    return f"{obj.KIND} {obj.key}"


def _collisions(owner: Object, ctx: Context) -> dict[tuple[str, str], list[Collision]]:
    """What `audit` says of its overlaps, by field and addresses. One field may have many entries."""
    found: dict[tuple[str, str], dict[Collision, None]] = {}
    for finding in ctx.policy.evaluate(Change(None, owner), ctx).findings:
        if finding.rule.startswith(_OVERLAP_RULES) and finding.level != "unchecked":
            addresses, _, rest = finding.message.partition(" ")
            what = rest.partition(", so ")[0].partition(", wh")[0]
            found.setdefault((finding.field, addresses), {})[Collision(finding.rule, finding.level, what)] = None
    return {place: list(collisions) for place, collisions in found.items()}


def _containers(ctx: Context) -> Iterator[tuple[net.Span, PlanRow]]:
    for range_ in ctx.state.store(ServiceCIDR):
        collisions = _collisions(range_, ctx)
        for field, prefix in range_.fields:
            full = Fullness(ctx.state.index(ADDRESSES).count(prefix.held), prefix.held.size)
            row = PlanRow(
                str(prefix), "services", _name(range_), False, "", not range_.terminating, *full[:2], str(full)
            )
            row.collisions = collisions.get((field, row.addresses), [])
            yield prefix.span, row
    pools = [pool for span in net.FAMILIES.values() for pool in ctx.pools(span)]
    made = {(pool.span, pool.use) for pool in pools if not pool.declared}
    owners = {id(pool.owner): pool.owner for pool in pools if pool.owner}
    judged = {identity: _collisions(owner, ctx) for identity, owner in owners.items()}
    for pool in pools:
        if pool.owner and not (pool.declared and (pool.span, pool.use) in made):
            full = fullness([pool], ctx)
            row = PlanRow(
                str(pool.span), pool.use, _name(pool.owner), False, pool.product, pool.active, *full[:2], str(full)
            )
            row.collisions = judged[id(pool.owner)].get((pool.field, row.addresses), [])
            yield pool.span, row
    for claim in ctx.policy.configured_claims:
        yield claim.span, PlanRow(str(claim.span), claim.use, claim.what.removeprefix("the "), size=claim.span.size)


def _holders(ctx: Context) -> Iterator[tuple[net.Span, PlanRow]]:
    """Things of one sort that lie together share a row."""
    groups: dict[object, dict[net.Span, Claim]] = {}
    for family, everything in net.FAMILIES.items():
        for claim in ctx.held(everything):
            around = net.Prefix.around(claim.span.first, _NEIGHBOURHOOD[family])
            single = claim.use == "load-balancers" and next(ctx.pools(claim.span), None)
            key = (claim.use, type(claim.owner), claim.span.size > 1, single.span if single else around)
            groups.setdefault(key, {}).setdefault(claim.span, claim)
    for group in groups.values():
        claims = list(group.values())
        first = claims[0]
        if len(claims) <= _LISTED:
            rows = {claim.span: _name(claim.owner) if claim.owner else claim.what for claim in claims}
        else:
            count = counted(len(claims), "block" if first.span.size > 1 else "address")
            hull = net.Span(min(group).first, max(each.last for each in group))
            rows = {hull: f"{count} ({first.owner.KIND})" if first.owner else count}
        for span, owner in rows.items():
            size = sum(each.size for each in group if span.contains(each))
            yield span, PlanRow(str(span), first.use, owner, True, first.product, size=size)


def address_plan(ctx: Context) -> list[PlanRow]:
    """Each row, followed by those inside it."""
    ctx = replace(ctx, policy=Policy(ctx.policy.features, ctx.config, "audit"))
    entries = [*_containers(ctx), *_holders(ctx)]
    around: list[net.Span] = []
    entries.sort(key=lambda entry: (entry[0].first, -entry[0].last, entry[1].held, entry[1].owner))
    for span, row in entries:
        while around and (not around[-1].contains(span) or (around[-1] == span and not row.held)):
            around.pop()
        row.depth = len(around)
        if not row.held:
            around.append(span)
    return [row for _, row in entries]


class Occupant(Struct):
    addresses: str
    use: str
    held: bool
    description: str


class SpanExplanation(Struct, rename="camel", tag_field="kind", tag="CIDR"):
    """What lies in a CIDR that is not a range's own."""

    name: str
    free: bool
    cluster_ips: int
    occupants: list[Occupant]
    counts: dict[str, int]  # of all that hold addresses there, by use

    def lines(self) -> Iterator[str]:
        if self.free:
            yield f"{self.name} is free: no range, pool or address that ipwarden knows of lies there."
            return
        totals = [counted(self.cluster_ips, "ClusterIP")] * bool(self.cluster_ips)
        totals += [f"{count:,} held by {use}" for use, count in self.counts.items()]
        yield f"{self.name} is not free{': it has ' + ', '.join(totals) if totals else ''}."
        yield from (f"  * {line}" for line in abridged([each.description for each in self.occupants], _SHOWN))


def explain_span(span: net.Span, ctx: Context) -> SpanExplanation:
    ranges = [(p, r.title) for p in ctx.state.index(RANGES).touching(span) for r in ctx.state.each(RANGES, p)]
    found = [Occupant(str(p), "services", False, plain(f"the range {p} of {title}")) for p, title in ranges]
    claims = sorted(ctx.claims(span), key=lambda claim: claim.held)
    found += [
        Occupant(str(c.span), c.use, c.held, f"{c}{'' if c.active or c.held else ', disabled'}")
        for c in islice(claims, 1000)
    ]
    count = ctx.state.index(ADDRESSES).count(span)
    return SpanExplanation(
        str(span), not (found or count), count, found, dict(Counter(c.use for c in claims if c.held))
    )
