"""Work out from the command line which addresses are to move, and where to."""

from collections.abc import Sequence
from dataclasses import dataclass

from webhook.model import net
from webhook.model.errors import UserError
from webhook.model.moves import RECORD, Scope, record_on
from webhook.model.networking import ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import did_you_mean, quoted
from webhook.servicecidr.coverage import cover_of, covered
from webhook.servicecidr.services import BY_IP
from webhook.state.state import State


def find_range(text: str, state: State) -> ServiceCIDR:
    """Return the ServiceCIDR that has this name or CIDR, preferring one that is not terminating."""
    ranges, prefix = state.store(ServiceCIDR), net.read_cidr(text)
    name = text.partition("/")[2] if text.lower().startswith(("servicecidr/", "servicecidrs/")) else text
    matches = [range_ for range_ in ranges if range_.name == name or prefix in range_.prefixes]
    if not matches:
        hint = did_you_mean(text, ranges.keys(), 0.6) or "; `ipwarden ranges` lists them"
        if any(RECORD in service.metadata.annotations for service in state.store(Service)):
            hint += "\nsome Services are half moved; `ipwarden move` with no arguments finishes them"
        raise UserError(f"there is no ServiceCIDR {quoted(text)}{hint}")
    return min(matches, key=lambda range_: (range_.terminating, range_.name))


def range_to_finish(text: str | None, state: State) -> str | None:
    """Return the `--from` argument of `move --finish`, or None if it is not given or there are no helpers to remove.

    A drained range disappears once nothing depends on it, which may be before `--finish --from` is run. So a missing
    range is an error only while some helper is left.
    """
    if text is None or not any(service.helper for service in state.store(Service)):
        return None
    try:
        find_range(text, state)
    except UserError as error:
        raise UserError(f"{error}\nif it has gone, `ipwarden move --finish` lists the bridges that are left") from None
    return text


def check_names(names: Sequence[str], state: State) -> None:
    services = state.store(Service)
    for key in names:
        if services.get(key) is None:
            if state.store(ServiceCIDR).get(key):
                raise UserError(f"{quoted(key)} is a ServiceCIDR; to move its Services, use --from {key}")
            namesakes = sorted(service.key for service in services if service.name == key)
            hint = did_you_mean(key, namesakes or services.keys(), 0 if namesakes else 0.7)
            raise UserError(f"there is no Service {quoted(key)}{hint or '; write NAMESPACE/NAME'}")


@dataclass(frozen=True)
class Request:
    """The arguments of `move`, with the ranges that they name looked up in the cluster."""

    names: Sequence[str] = ()
    source: ServiceCIDR | None = None
    target: ServiceCIDR | None = None
    address: int | None = None  # the address that the one named Service is to get
    dropped: net.IPFamily | None = None
    bridges: bool = True
    namespace: str = ""  # if this is set, only Services in this namespace move
    external_ips: bool | None = None  # whether standbys get them; by default, if kube-proxy's settings allow

    @property
    def scope(self) -> Scope:
        """Return the request in the form that a record stores. The planner adds the names of the Services."""
        source, target = self.source.name if self.source else "", self.target.name if self.target else ""
        if self.address is not None:
            target = net.format_ip(self.address)
        return Scope({}, self.namespace, source, target, self.dropped, self.bridges, self.external_ips)

    @property
    def has_address_flags(self) -> bool:
        return bool(self.source or self.target or self.dropped or self.address is not None)

    def services(self, state: State) -> list[Service]:
        """Return the Services that the request may apply to. With no arguments, those are the half-moved ones."""
        store = state.store(Service)
        if self.names:
            return [store[key] for key in sorted(set(self.names))]
        in_namespace = (service for service in store if self.namespace in ("", service.namespace))
        everything = sorted(in_namespace, key=lambda service: service.key)
        if self.source is None and self.dropped is None:
            return [service for service in everything if RECORD in service.metadata.annotations]
        return [service for service in everything if any(map(self.selects, _addresses_before(service)))]

    def selects(self, ip: int) -> bool:
        in_source = self.source is None or any(prefix.holds(ip) for prefix in self.source.prefixes)
        return in_source and self.dropped in (None, net.family_of(ip))

    def leaving(self, service: Service, state: State) -> list[int]:
        """Return the addresses that this Service is to give up."""
        ips = [ip for ip in map(net.parse_ip, service.cluster_ips) if ip is not None and self.selects(ip)]
        if self.address is not None:
            return [ip for ip in ips if net.family_of(ip) == net.family_of(self.address) and ip != self.address]
        if self.dropped:
            return ips
        if self.source:
            return [ip for ip in ips if self.names or cover_of(state, ip, self.source.name) is None]
        if self.target:
            families = {prefix.family: prefix for prefix in self.target.prefixes}
            return [ip for ip in ips if (prefix := families.get(net.family_of(ip))) and not prefix.holds(ip)]
        return [ip for ip in ips if not covered(state, ip) or is_shared(ip, state)] or ips


def is_shared(ip: int, state: State) -> bool:
    return state.index(BY_IP).count(net.format_ip(ip)) > 1


def _addresses_before(service: Service) -> list[int]:
    """Return a Service's addresses or, if it is half moved, those that it had before the move."""
    record = record_on(service) if RECORD in service.metadata.annotations else None
    return [ip for ip in map(net.parse_ip, record.move.old if record else service.cluster_ips) if ip is not None]


def _qualified(name: str, namespace: str) -> str:
    key = name if "/" in name or not namespace else f"{namespace}/{name}"
    if namespace and key.partition("/")[0] != namespace:
        raise UserError(f"{quoted(name)} is not in the namespace {namespace}")
    return key


def request_of(
    names: Sequence[str],
    namespace: str,
    source: str | None,
    to: str | None,
    dropped: net.IPFamily | None,
    bridges: bool,
    state: State,
    external_ips: bool | None = None,
) -> Request:
    names = [_qualified(name, namespace) for name in names]
    check_names(names, state)
    address = net.read_ip(to) if to and state.store(ServiceCIDR).get(to) is None else None
    target = find_range(to, state) if to is not None and address is None else None
    origin = find_range(source, state) if source is not None else None
    if address is not None and (len(set(names)) != 1 or dropped):
        raise UserError("--to takes an address only for one named Service, and not with --drop-family")
    if address is not None:
        service = state.store(Service)[names[0]]
        if net.family_of(address) not in map(net.family_of, _addresses_before(service)):
            raise UserError(f"{service.title} has no {net.family_of(address)} address to change")
    if target and target.terminating:
        raise UserError(f"{target.title} is terminating, so it gives out no addresses; choose another for --to")
    if target and target is origin:
        raise UserError("--from and --to name the same range")
    return Request(names, origin, target, address, dropped, bridges, namespace, external_ips)
