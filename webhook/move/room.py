"""Free addresses for Services that move."""

from collections.abc import Iterator, Sequence
from itertools import islice

from webhook.model import net
from webhook.model.moves import RECORD, record_on
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.state.state import State

_DNS_OFFSET = 10  # by convention, DNS has the tenth address of its range


def _largest_first(ranges: Sequence[ServiceCIDR]) -> list[net.Prefix]:
    return sorted({prefix for range_ in ranges for prefix in range_.prefixes}, key=lambda p: (-p.allocatable.size, p))


class Room:
    """Hands out the free addresses of some ranges, each once.

    It goes down from the top of a range, so the same cluster gives the same plan. That also spares the bottom, which
    Kubernetes keeps for pinned addresses.
    """

    def __init__(self, state: State, ranges: Sequence[ServiceCIDR], others: Sequence[ServiceCIDR] = ()) -> None:
        used = [*state.store(IPAddress).keys(), *(ip for each in state.store(Service) for ip in each.cluster_ips)]
        records = (record_on(each) for each in state.store(Service) if RECORD in each.metadata.annotations)
        used += [ip for record in records if record for ip in (*record.move.old, *record.move.new)]
        self._taken = {ip for ip in map(net.parse_ip, used) if ip is not None}
        self._free = {prefix: self._descending(prefix) for prefix in _largest_first(ranges)}
        self._others = {prefix: self._descending(prefix) for prefix in _largest_first(others)}
        self._live = _largest_first([range_ for range_ in state.store(ServiceCIDR) if not range_.terminating])

    def _descending(self, prefix: net.Prefix) -> Iterator[int]:
        return (ip for ip in range(prefix.allocatable.last, prefix.first, -1) if ip not in self._taken)

    def reserve(self, ip: int) -> bool:
        """Whether it was free."""
        if free := ip not in self._taken and any(prefix.holds(ip) for prefix in self._free):
            self._taken.add(ip)
        return free

    def take(self, family: net.Family, instead_of: int, for_dns: bool) -> int | None:
        """From the largest range, and if possible not from one that holds the old address."""
        for prefix in sorted((p for p in self._free if p.family == family), key=lambda p: p.holds(instead_of)):
            if for_dns and self.reserve(prefix.first + _DNS_OFFSET):
                return prefix.first + _DNS_OFFSET
            if (ip := next(self._free[prefix], None)) is not None:
                self._taken.add(ip)
                return ip
        return None

    def take_extra(self, family: net.Family) -> int | None:
        """An address that replaces none, so it may be in one of the other ranges."""
        sources = (*self._free.items(), *self._others.items())
        ip = next((ip for prefix, free in sources if prefix.family == family for ip in free), None)
        if ip is not None:
            self._taken.add(ip)
        return ip

    def spares(self, family: net.Family, wanted: int) -> list[str]:
        """For standbys, which come and go. They leave half of what is free to other Services, and are in a range that
        is being emptied only if no other has room."""
        for prefixes in (self._free, self._live):
            free = (ip for prefix in prefixes if prefix.family == family for ip in self._descending(prefix))
            if found := list(dict.fromkeys(islice(free, 2 * wanted))):
                return list(map(net.format_ip, found[: (len(found) + 1) // 2]))
        return []
