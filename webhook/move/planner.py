"""Plans a move from the state of a cluster: which Services move, to which addresses, and which must stay."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from msgspec.structs import replace

from webhook.engine.context import Context
from webhook.engine.kubectl import compact, kubectl
from webhook.model import net
from webhook.model.moves import RECORD, Move, Record, Scope, helper_name, record_on
from webhook.model.networking import DEFAULT_RANGE, IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import counted, listing, plain
from webhook.move import bodies, unstarted
from webhook.move.plan import Entry, Plan, Stay
from webhook.move.request import Request, is_shared
from webhook.move.room import Room
from webhook.servicecidr import commands, moving
from webhook.servicecidr.coverage import LIVE_RANGES, covered, in_any_range


class Job(NamedTuple):
    """The work to be done for one Service. `move` makes no change that is not in a Job."""

    service: Service
    entry: Entry
    move: Move
    record: Record | None = None  # the record that an earlier run left on the Service
    stage: moving.Stage = "begun"
    undo: Stay | None = None  # why a move that was begun can no longer be made
    scope: Scope | None = None  # the scope of the run that started the move

    def undone(self, why: Stay) -> "Job":
        """Return the job that undoes a move which had begun, and update the plan's entry to show that."""
        self.entry.new, self.entry.bridge, self.entry.standby = [], None, None
        self.entry.notes = ["An earlier move had only begun, and can no longer be made. It is undone.", why.message]
        return self._replace(undo=why)


class Planner:
    """Makes the plan for one request, and a Job for each Service that is planned.

    `recorded_by_move` has the keys of the Services whose record the API server shows `move` to have written.
    """

    def __init__(self, request: Request, ctx: Context, recorded_by_move: Container[str] = ()) -> None:
        self._request, self._ctx, self._state = request, ctx, ctx.state
        self._recorded_by_move = recorded_by_move
        live = [range_ for range_ in ctx.state.store(ServiceCIDR) if not range_.terminating]
        lasting = [range_ for range_ in live if not range_.may_drain or request.address is not None]
        others = [range_ for range_ in lasting if range_ is not request.source]
        self.room = Room(ctx.state, [request.target] if request.target else others, others)
        self._short: Counter[net.IPFamily] = Counter()
        self.plan = Plan()
        self.jobs: list[Job] = []
        self._make()

    def _make(self) -> None:
        services = self._request.services(self._state)
        resumed = {
            service.key for service in services if RECORD in service.metadata.annotations and self._resume(service)
        }
        # DNS goes last, so that it is undisturbed while clients look up the others.
        for service in sorted(services, key=moving.is_cluster_dns):
            if service.key not in resumed and service.helper_for not in resumed:
                self._consider(service)
        if self._request.dropped and not self._request.names:
            self._note_headless(self._request.dropped)
        if self._short:
            self._refuse_for_lack_of_room()
        unstarted.report(self.plan, (job.scope for job in self.jobs if job.record), self._state)
        self._give_new_jobs_their_scope()

    def _give_new_jobs_their_scope(self) -> None:
        scope = self._request.scope
        if self._request.names:
            named = {job.service.metadata.uid: job.move.old for job in self.jobs if not job.record}
            scope = replace(scope, named=named)
        self.jobs = [job if job.record else job._replace(scope=scope) for job in self.jobs]

    def _note_headless(self, dropped: net.IPFamily) -> None:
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

    def _planned(self, job: Job) -> None:
        self.jobs.append(job)
        job.entry.new, job.entry.bridge = list(job.move.new), job.move.bridge or None

    def _bridge_of(self, service: Service, move: Move) -> Service | None:
        bridge = self._state.store(Service).get(f"{service.namespace}/{move.bridge}")
        return bridge if bridge and bridge.helps(service) else None

    def _was_begun(self, service: Service, move: Move) -> bool:
        """Whether there is evidence that `move` began this move.

        A record alone is no reason to move a working Service, since anyone who can edit the Service can write one.
        """
        return service.key in self._recorded_by_move or self._bridge_of(service, move) is not None

    def _resume(self, service: Service) -> bool:
        """Plan the rest of an interrupted move. Return False if the Service is to be planned like any other."""
        record = record_on(service)
        stage = moving.stage_of(service, record) if record else None
        if record and stage == "begun" and not self._was_begun(service, record.move):
            if self._request.has_address_flags:
                return False
            record = None
        if record is None or stage is None:
            self._entry(service, service.cluster_ips).stays(Stay("record-invalid", moving.damaged_record(service)))
            return True
        move = replace(record.move, external_ips=False) if self._request.external_ips is False else record.move
        job = Job(service, self._entry(service, list(move.old)), move, record, stage, scope=record.scope)
        job.entry.notes.append(self._what_is_left(job, record))
        self._planned(job)
        if stage == "begun" and (why := self._why_not_go_on(service, record.move)):
            self.jobs[-1] = job.undone(why)
        elif stage == "swapped":
            job.entry.new = service.cluster_ips
            job.entry.bridge = job.move.bridge if self._bridge_of(service, job.move) else None
        return True

    def _why_not_go_on(self, service: Service, move: Move) -> Stay | None:
        """Say why a move that had only begun can no longer be made, or return None if it can go on."""
        own = (service.key, f"{service.namespace}/{move.bridge}")
        for ip in move.arriving:
            address = self._state.store(IPAddress).get(ip)
            if not covered(self._state, net.parse_ip(ip) or 0) or (address and address.service_key not in own):
                return Stay("address-unavailable", f"{ip} is taken, or in no live range. Run this again.")
        leaving = [net.parse_ip(ip) or 0 for ip in move.leaving]
        return self._why_no_address(service, leaving, bridge=bool(move.bridge))

    def _what_is_left(self, job: Job, record: Record) -> str:
        if job.stage == "begun":
            return "An earlier move had begun, and goes on."
        managers = listing(dict.fromkeys(plain(entry.get("manager", "")) for entry in record.managed_fields), shown=10)
        tidying = "Its record and any standby are removed"
        if managers:
            tidying += f", and {managers} get back their fields"
        bridge = f" The bridge {job.move.bridge} keeps the old address."
        if job.stage == "mid-swap":
            restored = f"An earlier move left it without an address. It gets {moving.restored_as(record)}."
            return f"{restored}{bridge if job.move.bridge else ''} {tidying}."
        has_bridge = self._bridge_of(job.service, job.move) is not None
        swapped = "An earlier move has swapped it, and its addresses stay as they are."
        return f"{swapped}{bridge if has_bridge else ''} {tidying}."

    def _consider(self, service: Service) -> None:
        """Plan the move of a Service that has an address to give up, or record why it must stay."""
        leaving = self._request.leaving(service, self._state)
        if service.helper and not self._request.names:
            return
        if not leaving:
            if self._request.names and not service.cluster_ips:
                self.plan.notes.append(f"{service.title} has no ClusterIP.")
            return
        entry = self._entry(service, service.cluster_ips)
        if stay := self._why_it_stays(service, leaving):
            entry.stays(stay)
        elif new := self._new_addresses(service, leaving):
            old = tuple(service.cluster_ips)
            bridge = helper_name("bridge", service.key, old) if self._request.bridges else ""
            external_ips = self._request.external_ips is not False
            self._planned(Job(service, entry, Move(old, tuple(new), bodies.NO_ALIAS, bridge, external_ips)))
            entry.notes += self._what_else_must_change(service, new)
        elif self._request.address is not None:
            why = f"{net.format_ip(self._request.address)} is taken, or in no live range. Choose another."
            entry.stays(Stay("address-unavailable", why))

    def _new_addresses(self, service: Service, leaving: list[int]) -> list[str]:
        """Choose a Service's `clusterIPs` after the move. The list is empty if there is no room."""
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
            ip = self._take_address(service, family, old)
            if ip is None:
                return []
            new.append(net.format_ip(ip))
        if gained := self._family_gained(service):
            if (ip := self.room.take_extra(gained)) is None:
                self._short[gained] += 1
                return []
            new.append(net.format_ip(ip))
        return new

    def _take_address(self, service: Service, family: net.IPFamily, old: int) -> int | None:
        """Reserve the address that was asked for, or else a free one. Return None if there is none to be had."""
        if self._request.address is not None:
            return self._request.address if self.room.reserve(self._request.address) else None
        ip = self.room.take(family, old, moving.is_cluster_dns(service))
        if ip is None:
            self._short[family] += 1
        return ip

    def _family_gained(self, service: Service) -> net.IPFamily | None:
        """Return the second IP family that a PreferDualStack Service will gain when it moves, if any.

        A Service from before its cluster was dual-stack keeps a single address only until it is given a new one. The
        default range shows which families the API server allocates.
        """
        default = self._state.store(ServiceCIDR).get(DEFAULT_RANGE)
        if default is None or self._request.dropped or service.spec.ip_family_policy != "PreferDualStack":
            return None
        families = set(map(bodies.family, service.cluster_ips))
        return next((prefix.family for prefix in default.prefixes if prefix.family not in families), None)

    def _refuse_for_lack_of_room(self) -> None:
        """Cancel every new move.

        Moving only some Services would not empty the range, and would leave no room for any new Service.
        """
        self.jobs = [job for job in self.jobs if job.record]
        resumed = {job.entry.service for job in self.jobs}
        for entry in self.plan.having("planned"):
            if entry.service not in resumed:
                entry.stays(Stay("no-room", "There is not enough room for all of them."))
        where = self._request.target.title if self._request.target else "the other live ranges"
        for family, count in self._short.items():
            length = (32 if family == "IPv4" else 128) - max(8, (2 * len(self.plan.services)).bit_length())
            self.plan.notes.append(
                f"There is no room for {counted(count, f'{family} address')} in {where}. To find a free range:\n"
                f"ipwarden ranges --suggest /{length}"
            )

    def _why_it_stays(self, service: Service, leaving: list[int]) -> Stay | None:
        obstacle = moving.obstacle(service)
        if obstacle and not (self._request.names and obstacle in ("operator", "dns", "pinned")):
            return Stay(obstacle, self._way_round(obstacle, service, leaving))
        if self._request.dropped and len(service.cluster_ips) == 1 and not service.spec.selector:
            return Stay(
                "manual-endpoints",
                f"Its endpoints are written by hand, and it has only {self._request.dropped}. Make it dual-stack, "
                "give it endpoints of the other family, and run this again.",
            )
        return self._why_no_address(service, leaving, self._request.bridges)

    def _way_round(self, obstacle: moving.Obstacle, service: Service, leaving: list[int]) -> str:
        """Explain an obstacle to moving a Service, and say what the user can do about it."""
        match obstacle:
            case "api-server":
                renumber = f"ipwarden explain {DEFAULT_RANGE}"
                return f"The API server gives it its address. To change that, renumber:\n{renumber}"
            case "bridge":
                return f"It is a {service.helper}. Remove it instead:\n{commands.move(service.key, '--finish')}"
            case "terminating":
                return f"It is being deleted, and waits for its finalizers: {listing(service.metadata.finalizers)}."
            case "load-balancer":
                return f"A move would tear down its load balancer. {self._balancer_way_out(service, leaving)}"
            case "operator":
                advice = (
                    f"{moving.kept_by_operator(service)} It moves only if it is named. Have its operator replace it."
                )
                return advice + self._or_cover(leaving)
            case "dns":
                by_name = self._by_name(service)
                return f"Kubelets and pods are configured with its address. Move it last, by name:\n{by_name}"
            case "pinned":
                return (
                    "It sets spec.clusterIP itself, so its manifest must change too, and clients may have the address. "
                    'If the manifest has clusterIP: "", which looks the same after a server-side apply, it can stay. '
                    f"To move it, name it:\n{self._by_name(service)}"
                )

    def _why_no_address(self, service: Service, leaving: list[int], bridge: bool) -> Stay | None:
        """Say why a Service must stay if the API server would not give an old address back to it or to its bridge."""
        for ip in filter(None, map(net.parse_ip, service.cluster_ips)):
            if covered(self._state, ip) and not is_shared(ip, self._state):
                continue
            where = "is in a terminating range" if in_any_range(self._state, ip) else "is outside every range"
            fact = f"{net.format_ip(ip)} {'is shared with another Service' if is_shared(ip, self._state) else where}"
            if ip not in leaving:
                bare = commands.move(service.key, "--no-bridge")
                why = f"{fact}, so the Service could not take it back. Move that address too:\n{bare}"
                return Stay("address-unavailable", why)
            if bridge:
                again = self._by_name(service, bridge=False)
                why = f"{fact}, so it can have no bridge. Without one, the old address stops at once:\n{again}"
                return Stay("address-unavailable", why)
        return None

    def _by_name(self, service: Service, bridge: bool = True) -> str:
        scope = replace(self._request.scope, namespace="", bridges=bridge and self._request.bridges)
        return commands.move(service.key, *scope.flags)

    def _balancer_way_out(self, service: Service, leaving: list[int]) -> str:
        if self._request.dropped and service.cluster_ips[0] != net.format_ip(leaving[0]):
            patch = compact({"spec": {"ipFamilyPolicy": "SingleStack"}})
            return f"It can give up its second address by itself:\n{kubectl('patch', service, '-p', patch)}"
        return f"To free its address, {moving.REPLACE_BALANCER}.{self._or_cover(leaving)}"

    def _or_cover(self, leaving: list[int]) -> str:
        """Return advice on keeping these addresses under a small range, or an empty string if that cannot help."""
        covers = None if self._request.dropped else moving.small_covers(leaving, self._ctx)
        if covers is None or any(self._state.index(LIVE_RANGES).count(prefix) for prefix in covers):
            return ""  # no range may cover it, or it has the smallest already
        cover = commands.new_range(commands.COVER, covers, self._state)
        return (
            "\nOr keep it under a small range. New Services may get its other addresses until you drain that too, "
            "when `audit` says so:\n" + "\n".join(commands.create_to_drain(cover, self._state))
        )

    def _what_else_must_change(self, service: Service, new: list[str]) -> list[str]:
        notes = []
        if why := moving.kept_by_operator(service):
            notes.append(f"{why} It moves because you named it.")
        elif service.operator:
            notes.append(f"{plain(service.operator)} owns it. See that its operator has not stored the old address.")
        if gained := self._family_gained(service):
            notes.append(
                f"It is PreferDualStack, so the API server gives it an {gained} address too. To have just one, set its "
                "ipFamilyPolicy to SingleStack first."
            )
        if service.pinned:
            notes.append(
                f"Write {listing(new)} in its manifest, or leave clusterIP out or empty. While it has the old address, "
                "an apply may be refused."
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
