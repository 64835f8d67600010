"""Finds the load-balancer addresses that a new Service can pin."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import Literal, NamedTuple

from webhook.addressplan.allocation.forecast import Forecast, current_forecast
from webhook.addressplan.allocation.pool_set import PoolSet
from webhook.addressplan.claims import reserved_for
from webhook.engine.address_plan import USES
from webhook.engine.claim import Claim
from webhook.engine.context import Context
from webhook.model import net

# An address is `taken` if it is pinned or assigned in this cluster. REASONS explains the other ways not to be free.
Status = Literal[
    "free",
    "taken",
    "reserved",
    "neighbour",
    "other-use",
    "unreached",
    "unserved-family",
    "unused-pool",
    "unpinned",
    "skipped",
]
REASONS: dict[Status, str] = {
    "reserved": "reserved in ipwarden's config",
    "neighbour": "another cluster that may share the network has it",
    "other-use": "also in a range that is not for load balancers",
    "unreached": "claimed in a folder that no cluster is seen to apply",
    "unserved-family": "the cluster does not serve this IP family",
    "unused-pool": "the pool is disabled, or its load balancer refuses it",
    "unpinned": "a Service with no pin may have it",
    "skipped": "the load balancer never hands it out",
}


class Part(NamedTuple):
    """Some addresses of a pool's entry, which are all free or all not free for the same reason."""

    span: net.Span
    status: Status


class Offer(NamedTuple):
    """A free address, and the pool entry that has it."""

    address: int
    pool: Claim


def is_last_resort(address: int) -> bool:
    """Return whether an address ends in .0, .1 or .255, or in IPv6 in :0 or :1.

    These are often a subnet's network, router and broadcast addresses, so they are offered last.
    """
    if net.family_of(address) == "IPv6":
        return address % 2**16 in (0, 1)
    return address % 256 in (0, 1, 255)


def _stands_in_the_way(claim: Claim, entry: Claim) -> bool:
    """Return whether a claim keeps its addresses from being offered out of this pool entry.

    A LAN or a wide pod pool that contains the whole entry is normal, and does not.
    """
    if claim.is_taken or claim.topic == "neighbour" or claim.use == "services":
        return True
    return claim.use not in (entry.use, "nodes") and not claim.span.contains(entry.span)


def _claims_in_the_way(entry: Claim, ctx: Context) -> Iterator[Claim]:
    return (claim for claim in ctx.plan.overlapping(entry.span, *USES) if _stands_in_the_way(claim, entry))


def _left_to_unpinned(forecast: Forecast) -> list[net.Span]:
    """Return the addresses that Services without a pin may have, where no state says which they have.

    Allocators give out the lowest free address. Such a Service counts once in each pool that could serve it.
    """
    outcomes = forecast.after.values()
    known = {address for outcome in outcomes for address in outcome.after}
    unknown = Counter(pool for outcome in outcomes if outcome.is_served and not outcome.after for pool in outcome.pools)
    spans = []
    for pool, count in unknown.items():
        pool_set = forecast.inputs.pool_sets[pool.first.product]
        for family in net.FAMILIES:
            free = (address for address in pool_set.usable(pool, family) if address not in known)
            spans += [net.Span(address, address) for address in islice(free, count)]
    return spans


def _accepted(entry: Claim, pool_set: PoolSet) -> bool:
    """Return whether the allocator hands out this entry: it is enabled, and its pool was not refused."""
    return any(pool.enabled and pool.owner is entry.owner for pool, _ in pool_set.at(entry.span.first))


def _skipped(entry: Claim, span: net.Span, pool_set: PoolSet) -> Iterator[int]:
    """Yield the addresses of a span that the allocator never hands out, in order.

    An allocator skips only the ends of an entry, or else every address that ends in .0 or .255. So if it gives the
    first two of those, a large entry need not be searched.
    """
    skips = partial(pool_set.allocator.skips, entry)
    first_zero = span.first // 256 * 256 + 256
    zeros = range(first_zero, span.last, 256)
    if not (zeros and (skips(first_zero - 1) or skips(first_zero))):
        zeros = range(0)
    inner = (address for zero in zeros for address in (zero - 1, zero))
    candidates = chain([span.first], inner, [max(span.first, span.last - 1), span.last])
    return filter(skips, (address for address, _ in groupby(candidates)))


def _divided(span: net.Span, obstacles: Sequence[tuple[Status, net.SpanSet]]) -> Iterator[Part]:
    """Cut a span into parts, in order. Where several obstacles have an address, the first gives the status."""
    if not obstacles:
        yield Part(span, "free")
        return
    (status, blocked), position = obstacles[0], span.first
    for gap in blocked.gaps(span):
        if position < gap.first:
            yield Part(net.Span(position, gap.first - 1), status)
        yield from _divided(gap, obstacles[1:])
        position = gap.last + 1
    if position <= span.last:
        yield Part(net.Span(position, span.last), status)


def _around_skipped(span: net.Span, skipped: Iterable[int]) -> Iterator[Part]:
    position = span.first
    for address in skipped:
        if position < address:
            yield Part(net.Span(position, address - 1), "free")
        yield Part(net.Span(address, address), "skipped")
        position = address + 1
    if position <= span.last:
        yield Part(net.Span(position, span.last), "free")


class FreeSpace:
    """Decides which addresses of one cluster's load-balancer pools are free. No other code decides that.

    The context has its neighbours' addresses as reserved claims. `unreached` are folders that may belong to the same
    cluster, so what they claim is not free either.
    """

    def __init__(self, ctx: Context, unreached: Sequence[Context] = ()) -> None:
        self._ctx, self._unreached, self._forecast = ctx, unreached, current_forecast(ctx)
        self._unpinned = net.SpanSet(_left_to_unpinned(self._forecast))

    def _obstacles(self, entry: Claim) -> list[tuple[Status, net.SpanSet]]:
        spans: dict[Status, list[net.Span]] = {"taken": [], "reserved": [], "neighbour": [], "other-use": []}
        configured = dict(reserved_for(self._ctx.config))
        spans["reserved"] += [claim.span for claim, against in configured.items() if entry.use in (against or ())]
        for claim in _claims_in_the_way(entry, self._ctx):
            if claim.is_taken:
                spans["taken"].append(claim.span)
            elif claim.use == "reserved":
                spans["reserved" if claim in configured or claim.owner else "neighbour"].append(claim.span)
            else:
                spans["other-use"].append(claim.span)
        spans["unreached"] = [claim.span for ctx in self._unreached for claim in _claims_in_the_way(entry, ctx)]
        return [(status, net.SpanSet(blocked)) for status, blocked in spans.items() if blocked]

    def parts(self, entry: Claim) -> Iterator[Part]:
        """Cut a pool's entry into the spans that are free and those that are not, in order."""
        inputs, obstacles = self._forecast.inputs, self._obstacles(entry)
        pool_set = inputs.pool_sets[entry.product]
        if net.family_of(entry.span.first) not in (inputs.families or net.FAMILIES):
            obstacles.append(("unserved-family", net.SpanSet([entry.span])))
        elif not _accepted(entry, pool_set):
            obstacles.append(("unused-pool", net.SpanSet([entry.span])))
        for part in _divided(entry.span, [*obstacles, ("unpinned", self._unpinned)]):
            if part.status == "free":
                yield from _around_skipped(part.span, _skipped(entry, part.span, pool_set))
            else:
                yield part


def free_addresses(entries: Sequence[Claim], ctx: Context, unreached: Sequence[Context] = ()) -> Iterator[Offer]:
    """Yield each free address of these pool entries, lowest first, and those of last resort at the end."""
    space, seen, last_resorts = FreeSpace(ctx, unreached), set[int](), []
    for entry in sorted(entries, key=lambda entry: entry.span):
        spans = (part.span for part in space.parts(entry) if part.status == "free")
        for address in chain.from_iterable(range(span.first, span.last + 1) for span in spans):
            if address in seen:
                continue
            seen.add(address)
            if is_last_resort(address):
                last_resorts.append(Offer(address, entry))
            else:
                yield Offer(address, entry)
    yield from last_resorts
