"""Working out a move from the state of a cluster: who moves, to which address, and who must stay."""

from collections import Counter
from hashlib import sha256

from webhook.engine.context import Context
from webhook.engine.kubectl import compact, kubectl
from webhook.model import net
from webhook.model.moves import RECORD, Move, record_on
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import counted, listing
from webhook.move.plan import Entry, Plan
from webhook.move.request import Request, is_shared
from webhook.move.room import Room
from webhook.servicecidr import commands, moving
from webhook.servicecidr.coverage import LIVE_RANGES, covered, held

_NO_ALIAS = "ipwarden.invalid"
_LONGEST_NAME = 63


def _bridge_name(service: Service) -> str:
    """A Service that moves twice has two bridges, so the name depends on the addresses."""
    suffix = "-bridge-" + sha256(f"{service.key} {service.cluster_ips}".encode()).hexdigest()[:6]
    return service.name[: _LONGEST_NAME - len(suffix)] + suffix


class Planner:
    """Makes the plan for one request, and a Move for each Service that is planned."""

    def __init__(self, request: Request, ctx: Context) -> None:
        self._request, self._ctx, self._state = request, ctx, ctx.state
        live = [range_ for range_ in ctx.state.store(ServiceCIDR) if not range_.terminating]
        lasting = [range_ for range_ in live if not range_.may_drain or request.address is not None]
        others = [range_ for range_ in lasting if range_ is not request.source]
        self._room = Room(ctx.state, [request.target] if request.target else others)
        self._short: Counter[net.Family] = Counter()
        self.plan = Plan()
        self.moves: dict[str, Move] = {}
        self.to_undo: dict[str, str] = {}  # for a move that was begun and can no longer be made, why
        self._make()

    def _make(self) -> None:
        services = self._request.services(self._state)
        half_moved = [service for service in services if RECORD in service.metadata.annotations]
        for service in half_moved:
            self._resume(service)
        in_use = {(key.partition("/")[0], move.bridge) for key, move in self.moves.items()}
        # DNS goes last, so that it is undisturbed while clients look up the others.
        for service in sorted(services, key=moving.is_cluster_dns):
            if RECORD not in service.metadata.annotations and (service.namespace, service.name) not in in_use:
                self._consider(service)
        if self._request.dropped and not self._request.names:
            self._note_headless(self._request.dropped)
        if self._short:
            self._refuse_for_lack_of_room({service.key for service in half_moved})

    def _note_headless(self, dropped: net.Family) -> None:
        headless = (service for service in self._state.store(Service) if service.spec.cluster_ip == "None")
        if keys := sorted(service.key for service in headless if service.spec.ip_families[:1] == (dropped,)):
            self.plan.notes.append(
                f"These headless Services have no address to move, but their first family is {dropped}. "
                f"Change their ipFamilies: {listing(keys, shown=20)}."
            )

    def _entry(self, service: Service, old: list[str]) -> Entry:
        entry = Entry(service.key, old, managed_by=service.manager or None)
        self.plan.services.append(entry)
        return entry

    def _planned(self, entry: Entry, move: Move) -> None:
        self.moves[entry.service] = move
        entry.new, entry.bridge = list(move.new), move.bridge or None

    def _resume(self, service: Service) -> None:
        record = record_on(service)
        if record is None:
            self._entry(service, service.cluster_ips).stays(moving.damaged_record(service))
            return
        entry = self._entry(service, list(record.move.old))
        entry.notes.append("An earlier move left it half moved.")
        self._planned(entry, record.move)
        only_begun = tuple(service.cluster_ips) == record.move.old and record.move.bridge
        leaving = [net.parse_ip(ip) or 0 for ip in record.move.leaving]
        if only_begun and (why := self._why_no_address(service, leaving)):
            self.to_undo[service.key] = why
            entry.new, entry.notes = [], ["An earlier move had only begun, and can no longer be made. It is undone."]

    def _consider(self, service: Service) -> None:
        leaving = self._request.leaving(service, self._state)
        if service.bridge_for and not self._request.names:
            return
        if not leaving:
            if self._request.names and not service.cluster_ips:
                self.plan.notes.append(f"{service.title} has no ClusterIP.")
            return
        entry = self._entry(service, service.cluster_ips)
        if why := self._why_it_stays(service, leaving):
            entry.stays(why)
        elif new := self._new_addresses(service, leaving):
            bridge = _bridge_name(service) if self._request.bridges else ""
            alias = f"{bridge}.{service.namespace}.svc.{self._ctx.config.mesh.domain_suffix}" if bridge else _NO_ALIAS
            self._planned(entry, Move(tuple(service.cluster_ips), tuple(new), alias, bridge))
            entry.notes += self._what_else_must_change(service, new)
        elif self._request.address is not None:
            entry.stays(f"{net.format_ip(self._request.address)} is taken, or in no live range. Choose another.")

    def _new_addresses(self, service: Service, leaving: list[int]) -> list[str]:
        """Empty if there is no room."""
        request, new = self._request, []
        for text in service.cluster_ips:
            old = net.parse_ip(text) or 0
            family = net.family_of(old)
            if old not in leaving:
                new.append(text)
                continue
            if request.dropped:
                if len(service.cluster_ips) > 1:
                    continue
                family = "IPv6" if family == "IPv4" else "IPv4"
            if request.address is not None:
                ip = request.address if self._room.reserve(request.address) else None
            else:
                ip = self._room.take(family, old, moving.is_cluster_dns(service))
                self._short += Counter([family] * (ip is None))
            if ip is None:
                return []
            new.append(net.format_ip(ip))
        return new

    def _refuse_for_lack_of_room(self, half_moved: set[str]) -> None:
        """Moving some would not empty the range, and would leave no room for any new Service."""
        for entry in self.plan.having("planned"):
            if entry.service not in half_moved:
                entry.stays("There is not room for all of them.")
                self.moves.pop(entry.service, None)
        where = self._request.target.title if self._request.target else "the other live ranges"
        for family, count in self._short.items():
            length = (32 if family == "IPv4" else 128) - max(8, (2 * len(self.plan.services)).bit_length())
            self.plan.notes.append(
                f"There is no room for {counted(count, f'{family} address')} in {where}. To find a free range:\n"
                f"ipwarden ranges --suggest /{length}"
            )

    def _why_it_stays(self, service: Service, leaving: list[int]) -> str | None:
        named, obstacle = bool(self._request.names), moving.obstacle(service)
        if obstacle == "api-server":
            return f"The API server gives it its address. To change that, renumber:\nipwarden explain {DEFAULT_RANGE}"
        if obstacle == "bridge":
            return f"It is a bridge. Remove it instead:\n{commands.move(service.bridge_for, '--finish')}"
        if obstacle == "terminating":
            return f"It is being deleted, and goes with its finalizers: {listing(service.metadata.finalizers)}."
        if obstacle == "load-balancer":
            return f"A move would tear down its load balancer. {self._balancer_way_out(service, leaving)}"
        if obstacle == "dns" and not named:
            return f"Kubelets and pods have its address written down. Move it last, by name:\n{self._by_name(service)}"
        if obstacle == "pinned" and not named:
            return (
                "It sets spec.clusterIP itself, so its manifest must change too, and clients may have the address. "
                f"To move it, name it:\n{self._by_name(service)}"
            )
        if self._request.dropped and len(service.cluster_ips) == 1 and not service.spec.selector:
            return (
                f"Its endpoints are written by hand, and it has only {self._request.dropped}. Make it dual-stack, "
                "give it endpoints of the other family, and run this again."
            )
        return self._why_no_address(service, leaving)

    def _why_no_address(self, service: Service, leaving: list[int]) -> str | None:
        """Where the API server would not give out an old address again, to the Service or to its bridge."""
        for ip in filter(None, map(net.parse_ip, service.cluster_ips)):
            if covered(self._state, ip) and not is_shared(ip, self._state):
                continue
            where = "is in a terminating range" if held(self._state, ip) else "is outside every range"
            fact = f"{net.format_ip(ip)} {'is shared with another Service' if is_shared(ip, self._state) else where}"
            bare = commands.move(service.key, "--no-bridge")
            if ip not in leaving:
                return f"{fact}, so the Service could not take it back. Move that address too:\n{bare}"
            if self._request.bridges:
                again = self._by_name(service, bridge=False)
                return f"{fact}, so it can have no bridge. Without one, the old address stops at once:\n{again}"
        return None

    def _by_name(self, service: Service, bridge: bool = True) -> str:
        request = self._request
        flags = [f"--from={request.source.name}"] if request.source else []
        flags += [f"--to={request.target.name}"] if request.target else []
        flags += [f"--to={net.format_ip(request.address)}"] if request.address is not None else []
        flags += [f"--drop-family={request.dropped}"] if request.dropped else []
        return commands.move(service.key, *flags, *([] if bridge and request.bridges else ["--no-bridge"]))

    def _balancer_way_out(self, service: Service, leaving: list[int]) -> str:
        if self._request.dropped and service.cluster_ips[0] != net.format_ip(leaving[0]):
            patch = compact({"spec": {"ipFamilyPolicy": "SingleStack"}})
            return f"It can give up its second address by itself:\n{kubectl('patch', service, '-p', patch)}"
        covers = None if self._request.dropped else moving.small_covers(leaving, self._ctx)
        replace = f"To free its address, {moving.REPLACE_BALANCER}."
        if covers is None or any(self._state.index(LIVE_RANGES).count(prefix) for prefix in covers):
            return replace  # no range may cover it, or it has the smallest already
        return (
            f"{replace}\nOr keep it under a small range, whose other addresses new Services may get:\n"
            + commands.cover(covers, self._state)
        )

    def _what_else_must_change(self, service: Service, new: list[str]) -> list[str]:
        notes = []
        if service.pinned:
            notes.append(
                f"Write {listing(new)} in its manifest, or leave clusterIP out. Until then an apply may be refused."
            )
        if moving.is_cluster_dns(service):
            notes.append(
                f"Set every kubelet's clusterDNS to {new[0]}, and any node-local DNS cache, then restart all pods. "
                + ("Until then they use the bridge." if self._request.bridges else "Until then they have no DNS.")
            )
        if self._request.dropped:
            notes.append(f"If its manifest asks for {self._request.dropped} or for dual-stack, take that out.")
        if self._request.bridges and not service.spec.selector:
            notes.append("It has no selector, so its bridge gets a copy of its endpoints as they are now.")
        return notes
