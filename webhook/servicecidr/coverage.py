"""Which range covers which address: interval arithmetic and bisections, never a scan.

A prefix *holds* what can be allocated from it. A range *covers* what it holds unless it is terminating.
Removing a range *orphans* each address that it holds and that no other range covers.
"""

from collections.abc import Iterable, Iterator

from webhook.model.meta import Change
from webhook.model.net import (
    FAMILIES,
    Family,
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
    """The allocated addresses in some disjoint spans, in order."""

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
        """For each family, the smallest prefix that holds them all."""
        points = self._state.store(IPAddress).index(ADDRESSES)
        by_family = [[s for s in self._spans if family_of(s.first) == family] for family in FAMILIES]
        return [
            smallest_holding(next(points.within(spans[0])), next(points.within(spans[-1], reverse=True)))
            for spans in by_family
            if spans
        ]

    def __str__(self) -> str:
        return listing((f"{a.name} ({plain(a.service_key or 'no Service')})" for a in self), self.count)


def exposed(state: State, prefix: Prefix, without: str = "") -> list[Span]:
    """What `prefix` holds and no range covers, leaving out the range of that name."""
    covers, live = [], state.index(LIVE_RANGES)
    for other in live.overlapping(prefix):
        if live.count(other) > 1 or live.keys(other)[0] != without:
            if other.contains(prefix):
                return []
            covers.append(other.allocatable)
    return subtract(prefix.allocatable, covers)


def orphans(state: State, range_: ServiceCIDR) -> Addresses:
    """The addresses that depend on this range alone."""
    return Addresses(state, [s for p in range_.prefixes for s in exposed(state, p, range_.name)])


def holders(state: State, address: int) -> list[ServiceCIDR]:
    """The ranges, live or terminating, that hold an address; narrowest first."""
    found = state.containing(RANGES, Prefix.around(address))
    return [range_ for prefix, range_ in found if prefix.holds(address)]


def live_ranges(state: State, family: Family) -> Iterator[tuple[Prefix, ServiceCIDR]]:
    everything = Prefix(FAMILIES[family].first, 0)
    return state.overlapping(LIVE_RANGES, everything)


def capacity(state: State, family: Family) -> int:
    """How many addresses the live ranges of a family hold."""
    return state.index(LIVE_SPACE).size(family)


def outside_ranges(state: State, within: Span) -> Addresses:
    """The orphaned addresses in a span of one family: those that not even a terminating range holds."""
    return Addresses(state, subtract(within, state.index(RANGE_SPACE).spans(family_of(within.first))))


def covered(state: State, address: int) -> bool:
    return any(prefix.holds(address) for prefix in state.index(LIVE_RANGES).containing(Prefix.around(address)))


def in_any_range(state: State, address: int) -> bool:
    """Whether any range holds it, even a terminating one."""
    return any(prefix.holds(address) for prefix in state.index(RANGES).containing(Prefix.around(address)))


def cover_of(state: State, address: int, without: str = "") -> ServiceCIDR | None:
    """The narrowest live range that holds an address, leaving out the range of that name."""
    found = state.containing(LIVE_RANGES, Prefix.around(address))
    return next((range_ for prefix, range_ in found if prefix.holds(address) and range_.name != without), None)


def recorded(state: State, ip: str) -> bool:
    address = state.store(IPAddress).get(ip)
    return address is not None and address.managed


def unrecorded(state: State) -> Iterator[Change[IPAddress]]:
    """The addresses that the known Services should have, and lack."""
    for service in state.store(Service):
        for ip in service.cluster_ips:
            if not recorded(state, ip):
                yield Change(state.store(IPAddress).get(ip), IPAddress.allocated(ip, service.namespace, service.name))
