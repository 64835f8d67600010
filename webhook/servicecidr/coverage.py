"""Work out which range covers which address, by interval arithmetic and bisection instead of scanning addresses.

A prefix *holds* the addresses that can be allocated from it. A range *covers* the addresses that it holds, unless it is
terminating. Removing a range *orphans* each address that it holds and that no other range covers.
"""

from collections.abc import Iterable, Iterator

from webhook.model.meta import Change
from webhook.model.net import (
    FAMILIES,
    IPFamily,
    Prefix,
    Span,
    family_of,
    format_ip,
    parse_canonical_ip,
    smallest_holding,
    subtract,
)
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing, plain
from webhook.state.index import Index, Points, Prefixes, Space
from webhook.state.state import State


def _allocated(address: IPAddress) -> tuple[int, ...]:
    value = parse_canonical_ip(address.metadata.name) if address.managed else None
    return () if value is None else (value,)


RANGES = Index(ServiceCIDR, Prefixes, lambda range_: range_.prefixes)
LIVE_RANGES = Index(ServiceCIDR, Prefixes, lambda range_: () if range_.terminating else range_.prefixes)
RANGE_SPACE = Index(ServiceCIDR, Space, lambda range_: range_.prefixes)
LIVE_SPACE = Index(ServiceCIDR, Space, lambda range_: () if range_.terminating else range_.prefixes)
ADDRESSES = Index(IPAddress, Points, _allocated)


class Addresses:
    """The allocated IPAddresses that lie in some disjoint spans. It can count them, and iterate over them in order."""

    def __init__(self, state: State, spans: Iterable[Span]) -> None:
        self._state = state
        counts = [(span, state.index(ADDRESSES).count(span)) for span in sorted(spans)]
        self._spans = [span for span, count in counts if count]
        self.count = sum(count for _, count in counts)

    def __bool__(self) -> bool:
        return self.count > 0

    def __iter__(self) -> Iterator[IPAddress]:
        store = self._state.store(IPAddress)
        for span in self._spans:
            for value in store.index(ADDRESSES).within(span):
                yield store[format_ip(value)]

    @property
    def first(self) -> IPAddress:
        return next(iter(self))

    def covering(self) -> list[Prefix]:
        """Return, for each IP family, the smallest prefix that holds all of these addresses."""
        points = self._state.store(IPAddress).index(ADDRESSES)
        by_family = [[span for span in self._spans if family_of(span.first) == family] for family in FAMILIES]
        return [
            smallest_holding(next(points.within(spans[0])), next(points.within(spans[-1], reverse=True)))
            for spans in by_family
            if spans
        ]

    def __str__(self) -> str:
        return listing(
            (f"{address.name} ({plain(address.service_key or 'no Service')})" for address in self), self.count
        )


def uncovered_spans(state: State, prefix: Prefix, without: str = "") -> list[Span]:
    """Return the spans that `prefix` holds and that no live range covers, ignoring the range named `without`."""
    covers, live = [], state.index(LIVE_RANGES)
    for other in live.overlapping(prefix):
        if live.count(other) > 1 or live.keys(other)[0] != without:
            if other.contains(prefix):
                return []
            covers.append(other.allocatable)
    return subtract(prefix.allocatable, covers)


def orphans(state: State, range_: ServiceCIDR) -> Addresses:
    """Return the addresses that removing this range would orphan, because no other range covers them."""
    return Addresses(
        state, [span for prefix in range_.prefixes for span in uncovered_spans(state, prefix, range_.name)]
    )


def holders(state: State, address: int) -> list[ServiceCIDR]:
    """Return the ranges that hold an address, whether live or terminating, narrowest first."""
    containing = state.containing(RANGES, Prefix.around(address))
    return [range_ for prefix, range_ in containing if prefix.holds(address)]


def live_ranges(state: State, family: IPFamily) -> Iterator[tuple[Prefix, ServiceCIDR]]:
    everything = Prefix(FAMILIES[family].first, 0)
    return state.overlapping(LIVE_RANGES, everything)


def capacity(state: State, family: IPFamily) -> int:
    """Return how many addresses the live ranges of an IP family hold."""
    return state.index(LIVE_SPACE).size(family)


def outside_ranges(state: State, within: Span) -> Addresses:
    """Return the allocated addresses in a span that no range holds, not even a terminating one.

    The span must lie within one IP family.
    """
    return Addresses(state, subtract(within, state.index(RANGE_SPACE).spans(family_of(within.first))))


def covered(state: State, address: int) -> bool:
    """Return whether a range that is not terminating holds the address."""
    return any(prefix.holds(address) for prefix in state.index(LIVE_RANGES).containing(Prefix.around(address)))


def in_any_range(state: State, address: int) -> bool:
    """Return whether any range holds the address, even a terminating one."""
    return any(prefix.holds(address) for prefix in state.index(RANGES).containing(Prefix.around(address)))


def cover_of(state: State, address: int, without: str = "") -> ServiceCIDR | None:
    """Return the narrowest live range that holds an address, ignoring the range named `without`."""
    containing = state.containing(LIVE_RANGES, Prefix.around(address))
    return next((range_ for prefix, range_ in containing if prefix.holds(address) and range_.name != without), None)


def recorded(state: State, ip: str) -> bool:
    """Return whether the address has an IPAddress with the allocator's label."""
    address = state.store(IPAddress).get(ip)
    return address is not None and address.managed


def unrecorded(state: State) -> Iterator[Change[IPAddress]]:
    """Yield a change that adds the allocator's IPAddress for each ClusterIP of a known Service that lacks one."""
    for service in state.store(Service):
        for ip in service.cluster_ips:
            if not recorded(state, ip):
                yield Change(state.store(IPAddress).get(ip), IPAddress.allocated(ip, service.namespace, service.name))
