"""Searches one cluster's address claims for overlap, containment and free space, and arranges them as a tree."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, get_args

from webhook.engine.claim import NODE_IPAM, Claim, Role, Use
from webhook.engine.claimant import POOLS, TAKEN, WIDE, Claimant, ClaimGroup, Where
from webhook.model import net
from webhook.model.meta import Object
from webhook.model.net import Span
from webhook.model.text import amount
from webhook.state.index import Intervals
from webhook.state.state import State
from webhook.state.store import Store

FULL_PERCENT = 90
USES: tuple[Use, ...] = get_args(Use)
ROLES: tuple[Role, ...] = (*WIDE, *TAKEN)  # a copy occupies nothing
# Ranges overlap each other by design, and ClusterIPs are many. So a search skips both unless it names "services".
_OTHER_USES = tuple(use for use in USES if use != "services")
NEIGHBOURHOOD = {"IPv4": 16, "IPv6": 48}

# Identifies a live object's claim by the object's kind and key, and the claim's span.
ClaimId = tuple[type[Object], str, Span]


def _anything(_: ClaimGroup) -> bool:
    return True


def uses_of(pool: Claim) -> tuple[Use, ...]:
    """Return the uses of the addresses that a pool hands out."""
    return ("load-balancers", "egress") if pool.use == "load-balancers" else (pool.use,)


def family_around(span: Span) -> Span:
    return net.FAMILIES[net.family_of(span.first)]


class Fullness(NamedTuple):
    """How many of a pool's addresses are in use. A whole block counts as used once a Node has it."""

    used: int
    size: int
    block: int = 0

    @property
    def nearly_full(self) -> bool:
        return self.used * 100 > self.size * FULL_PERCENT

    def __str__(self) -> str:
        unit, noun = (self.block, "node blocks") if self.block else (1, "addresses")
        return f"{amount(self.used // unit)} of {amount(self.size // unit)} {noun}"


class Branch(NamedTuple):
    """One row of the address tree: a pool, a reserved network, or a group of similar addresses that are taken."""

    depth: int
    span: Span
    claims: list[Claim]


class Catalog:
    """The sources of claims at one entry point: its claimants, and claims that no object makes, such as the
    config's."""

    def __init__(self, claimants: Sequence[Claimant[Any]], configured: Sequence[Claim]) -> None:
        self.claimants, self.configured = claimants, configured
        self._found: dict[Hashable, list[Claimant[Any]]] = {}

    def having(self, uses: tuple[Use, ...], roles: tuple[Role, ...], kind: type | None = None) -> list[Claimant[Any]]:
        if (matches := self._found.get((uses, roles, kind))) is None:
            fitting = (
                claimant
                for claimant in self.claimants
                if set(uses) & set(claimant.uses) and set(roles) & set(claimant.roles)
            )
            matches = self._found[uses, roles, kind] = [
                claimant for claimant in fitting if kind in (None, claimant.kind)
            ]
        return matches


class AddressPlan(NamedTuple):
    """All the address claims of one cluster.

    This is a view of a state's indexes, so creating one costs nothing. Searches are lazy, and cost time only for the
    results that the caller takes.
    """

    state: State
    catalog: Catalog
    released: Collection[ClaimId]  # live claims that a commit ends, though it does not change their objects
    memo: dict[Hashable, Any]

    def _stores(
        self, uses: tuple[Use, ...], roles: tuple[Role, ...], required: bool = False
    ) -> Iterator[tuple[Claimant[Any], Store[Any]]]:
        state = self.state
        for claimant in self.catalog.having(uses, roles):
            needed = (required and claimant.required) or state.expects(claimant.kind)
            if store := (state.all if needed else state.store)(claimant.kind):
                yield claimant, store

    def overlapping(
        self, span: Span, *uses: Use, roles: tuple[Role, ...] = ROLES, where: Where = _anything, required: bool = False
    ) -> Iterator[Claim]:
        """Yield the claims of the given uses and roles that overlap a span.

        With `required`, the calling rule is reported as unchecked unless the state lists the kinds that always have
        such claims.
        """
        uses = uses or _OTHER_USES

        def wanted(group: ClaimGroup) -> bool:
            return group.use in uses and group.role in roles and where(group)

        for claimant, store in self._stores(uses, roles, required):
            claims = claimant.overlapping(store, span, wanted)
            yield from filter(self._lasts, claims) if self.released else claims
        yield from (
            claim for claim in self.catalog.configured if claim.span.overlaps(span) and wanted(ClaimGroup.of(claim))
        )

    def _lasts(self, claim: Claim) -> bool:
        return claim.owner is None or (type(claim.owner), claim.owner.key, claim.span) not in self.released

    def pools(self, span: Span, *uses: Use, where: Where = _anything) -> Iterator[Claim]:
        return self.overlapping(span, *uses, roles=POOLS, where=where)

    def taken(self, span: Span, *uses: Use, where: Where = _anything, required: bool = False) -> Iterator[Claim]:
        """Yield the pinned or assigned claims that overlap a span."""
        return self.overlapping(span, *uses, roles=TAKEN, where=where, required=required)

    def everything(self, *uses: Use, roles: tuple[Role, ...]) -> list[Claim]:
        return [claim for span in net.FAMILIES.values() for claim in self.overlapping(span, *uses, roles=roles)]

    def _pools_by_sort(self, use: Use, where: Where) -> Iterator[Intervals]:
        for claimant, store in self._stores((use,), POOLS):
            yield from claimant.by_group(store, lambda group: (group.use, group.role) == (use, "pool") and where(group))

    def sample_pools(self, span: Span, use: Use) -> Iterator[Claim]:
        """Yield one pool of each sort that overlaps a span."""
        return (pool for index in self._pools_by_sort(use, _anything) for pool in islice(index.overlapping(span), 1))

    def pools_at(self, span: Span, use: Use, where: Where) -> Iterator[Claim]:
        """Yield the pools that have exactly this span."""
        after = (span.first, span.last + 1)
        return (pool for index in self._pools_by_sort(use, where) for pool in index.starting(span, after))

    def knows(self, product: str, use: Use, roles: tuple[Role, ...]) -> bool:
        """Whether the state lists the kinds in which a product has such claims."""
        kinds = (claimant.kind for claimant in self.catalog.having((use,), roles) if claimant.product == product)
        return not self.state.complete.isdisjoint(kinds)

    def claims_of(self, obj: Object, roles: tuple[Role, ...] = ROLES) -> list[Claim]:
        claimants = self.catalog.having(USES, roles, type(obj))
        return [claim for claimant in claimants for claim in claimant.claims(obj) if claim.role in roles]

    def pools_of(self, obj: Object) -> list[Claim]:
        return self.claims_of(obj, POOLS)

    def free(self, span: Span) -> list[Span]:
        """Return the parts of a span that nothing claims. A whole pool counts as claimed, however empty it is."""
        wide = net.SpanSet(claim.span for claim in self.overlapping(span, *USES, roles=WIDE))
        return [
            part
            for gap in wide.gaps(span)
            for part in net.subtract(gap, (claim.span for claim in self.taken(gap, *USES)))
        ]

    def similar_pools(self, pool: Claim) -> Iterator[Claim]:
        """Yield the pools that have the same product, use and IP family as this one."""
        return self.pools(family_around(pool.span), pool.use, where=lambda group: group.product == pool.product)

    def _handed_out(self, pool: Claim, span: Span) -> Iterator[Span]:
        products = (pool.product,) if pool.use == "pods" else ("", pool.product)
        return (claim.span for claim in self.taken(span, *uses_of(pool), where=lambda group: group.product in products))

    def fullness(self, pools: list[Claim]) -> Fullness:
        """Return how full some pools are together.

        They must have the same product, use and IP family. The addresses that such pools have handed out are gathered
        once and remembered.
        """
        first, spans = pools[0], net.merged(pool.span for pool in pools)
        key = (Fullness, net.family_of(first.span.first), first.product, first.use)
        if key not in self.memo:
            offered = net.merged(pool.span for pool in self.similar_pools(first))
            self.memo[key] = net.SpanSet(taken for span in offered for taken in self._handed_out(first, span))
        block = first.block
        if first.product == NODE_IPAM and not block:
            block = next((taken.common(span).size for span in spans for taken in self._handed_out(first, span)), 0)
        return Fullness(sum(map(self.memo[key].count, spans)), sum(span.size for span in spans), block)

    def _leaves(self, everything: Span, most_apart: int, apart: Sequence[Claim]) -> Iterator[tuple[Span, list[Claim]]]:
        groups: dict[object, dict[Span, Claim]] = {}
        pins = [claim for claim in apart if everything.contains(claim.span)]
        yield from {(id(pin.owner), pin.span): (pin.span, [pin]) for pin in pins}.values()
        pinned = {pin.span for pin in pins}
        for claim in self.taken(everything):
            if claim.span in pinned:
                continue
            around = net.Prefix.around(claim.span.first, NEIGHBOURHOOD[net.family_of(everything.first)])
            pool = next(self.pools(claim.span), None) if claim.use == "load-balancers" else None
            key = (claim.use, type(claim.owner), claim.span.size > 1, pool.span if pool else around)
            groups.setdefault(key, {}).setdefault(claim.span, claim)
        for group in groups.values():
            if len(group) <= most_apart:
                yield from ((span, [claim]) for span, claim in group.items())
            else:
                yield Span(min(group).first, max(span.last for span in group)), list(group.values())

    def tree(self, most_apart: int, apart: Sequence[Claim] = ()) -> list[Branch]:
        """Return the address tree as a list in which each branch is followed by those inside it.

        Taken spans of one sort in one place share a branch if there are more than `most_apart` of them. Each claim in
        `apart` gets its own branch. ClusterIPs appear only if they are in `apart`.
        """
        entries: list[tuple[Span, list[Claim]]] = []
        for everything in net.FAMILIES.values():
            wide = list(self.overlapping(everything, *USES, roles=WIDE))
            made = {(claim.span, claim.use) for claim in wide if not claim.declared}
            declared = {
                (claim.span, claim.use): claim
                for claim in wide
                if claim.declared and (claim.span, claim.use) not in made
            }
            existing = [claim for claim in wide if not claim.declared]
            entries += [(claim.span, [claim]) for claim in (*existing, *declared.values())]
            entries += self._leaves(everything, most_apart, apart)

        def outer_first(entry: tuple[Span, list[Claim]]) -> tuple[int, int, bool, str]:
            span, (claim, *_) = entry
            return span.first, -span.last, claim.is_taken, claim.owner.title if claim.owner else claim.noun

        return list(_nested(sorted(entries, key=outer_first)))

    def range_tree(self) -> list[Branch]:
        """Return the address tree of the Service ranges alone."""
        ranges = (claim for everything in net.FAMILIES.values() for claim in self.pools(everything, "services"))
        by_name = sorted(ranges, key=lambda claim: claim.owner.name if claim.owner else "")
        outer_first = sorted(by_name, key=lambda claim: (claim.span.first, -claim.span.last))
        return list(_nested((claim.span, [claim]) for claim in outer_first))


def _nested(entries: Iterable[tuple[Span, list[Claim]]]) -> Iterator[Branch]:
    around: list[Span] = []
    for span, claims in entries:
        is_leaf = claims[0].is_taken
        while around and (not around[-1].contains(span) or (around[-1] == span and not is_leaf)):
            around.pop()
        yield Branch(len(around), span, claims)
        if not is_leaf:
            around.append(span)
