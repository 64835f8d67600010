"""Make the writes that move one Service.

    Phase     Write                                        Service has   Its bridge has   Its standby has
    prepare   1. annotate the Service with the record      old
              2. create the standby, and copy endpoints    old                            spare
              3. create the bridge, and copy endpoints     old           new              spare
    shield    4. give the standby external IPs             old           new              spare, old, new
    swap      5. make the bridge an ExternalName           old                            spare, old, new
              6. make the Service the standby's alias                                     spare, old, new
              7. give the bridge the old address                         old              spare, old, new
              8. put the Service back                      new           old              spare, old, new
    confirm   9. take the standby's external IPs away      new           old              spare
    clean up  10. delete the standby                       new           old
              11. restore field ownership, drop the record new           old

Each phase looks at the three objects and makes only the writes that are missing. So it can be run again after a
conflict, a lost answer or a kill. `run.py` has the waits between the phases.

If another Service takes the new address first, this one keeps its old address. If another takes the old address, or
the bridge cannot be written, this one moves without a bridge. If others take both addresses, or a node port, the API
server chooses a replacement.

A node port that no other Service has is taken back before the last write. `node_ports.py` says why it can be missing.

An admission policy that refuses the change back from an ExternalName is not caught by the dry run, so `run.py` stops
the run if several Services in a row are left without an address.
"""

import asyncio
import re
from collections.abc import Sequence

from msgspec.structs import replace

from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model.moves import RECORD, Record, helper_name, record_on
from webhook.model.net import IPFamily
from webhook.move import addresses, bodies, node_ports, outcome
from webhook.move.bodies import Json, addresses_of
from webhook.move.client import Client, is_refusal
from webhook.move.helper import Helper
from webhook.move.plan import Stay
from webhook.move.planner import Job
from webhook.move.retries import Phase, retry

_LOST_NODE_PORT = re.compile(r"spec\.ports\[([0-9]+)\]\.nodePort")


class CannotMove(Exception):
    """A Service or its bridge is no longer as it was when the plan was made."""


class Mover:
    """Makes the writes for one Service, and records their outcome in the Service's entry of the plan."""

    def __init__(self, api: Api, job: Job) -> None:
        self.job, self.entry, self.move = job, job.entry, job.move
        self._api, self.client = api, Client(api, job.service.namespace)
        self.service: Json = {}
        self.bridge = Helper(self.client, "bridge", job.move.bridge)
        self.standby = Helper(self.client, "standby", helper_name("standby", job.service.key, job.move.old))
        # A record restores what a swap removed. If the Service was never swapped, its stored record is therefore
        # ignored.
        self._record = Record(job.move, "ClusterIP") if job.record and job.stage == "begun" else job.record
        self.failure = job.undo.message if job.undo else ""  # once this is set, the move skips to cleaning up
        self.shielded = False  # whether the standby is to get external IPs
        self._why_no_bridge = ""  # why a planned bridge could not be given the old address
        self._bridge_is_new = self._was_put_back = False

    @property
    def is_starting(self) -> bool:
        """Return whether this run is going to take the Service's address away, rather than finish or undo a move."""
        return self.job.stage == "begun" and not self.job.undo

    @property
    def aliased(self) -> bool:
        """Return whether the Service is in mid-swap, as an ExternalName without an address."""
        spec = self.service["spec"]
        return bool(spec["type"] == "ExternalName" and spec["externalName"] == self.move.alias)

    @property
    def unmoved(self) -> bool:
        return tuple(addresses_of(self.service)) == self.move.old

    @property
    def families(self) -> list[IPFamily]:
        """Return the IP families of all the Service's addresses, old and new."""
        return list(dict.fromkeys(map(bodies.family, (*self.move.old, *self.move.new))))

    @property
    def _keys(self) -> tuple[str, str]:
        """Return the keys of the Service and of its bridge."""
        return self.entry.service, f"{self.job.service.namespace}/{self.move.bridge}"

    @property
    def _stored(self) -> Record:
        assert self._record is not None
        return self._record

    def be_alias_of(self, name: str, domain: str) -> None:
        """Choose the Service that this one's DNS name points to while it is an ExternalName."""
        self.move = replace(self.move, alias=f"{name}.{self.job.service.namespace}.svc.{domain}")

    def hold_back(self, stay: Stay) -> None:
        """Keep the Service where it is, because a check has failed.

        If an earlier run began its move, that is undone. Otherwise it would be in the way of every later run.
        """
        if self.is_starting and self._record and self.service and self.unmoved:
            self.job, self.failure = self.job.undone(stay), stay.message
        else:
            self.entry.stays(stay)

    async def load(self, helpers: bool = True) -> None:
        service = await self.client.get(self.job.service.name)
        if service is None or service["metadata"]["uid"] != self.job.service.metadata.uid:
            self._record = None
            raise CannotMove("it has been deleted")
        self.service = service
        if self._record and node_ports.owed(service):  # it was swapped, even if it is on its old address again
            self._record = record_on(bodies.typed(service))
        if helpers:
            await self.bridge.load(service)
            await self.standby.load(service)

    def new_record(self) -> Record:
        """Return a record of the Service as it is now. Raise CannotMove if it no longer matches the plan."""
        service = bodies.typed(self.service)
        if not self.unmoved or service.spec.type not in ("ClusterIP", "NodePort") or service.terminating:
            raise CannotMove("it has changed since the plan was made")
        if (existing := record_on(service)) and existing.move != self.move and existing != record_on(self.job.service):
            self._record = None
            raise CannotMove("another move is at work on it")
        record = replace(bodies.record_of(self.service, self.move), scope=self.job.scope)
        return node_ports.carried_over(self.service, record)

    async def attempt(self, phase: Phase, patient: bool = False, stale: bool = False) -> None:
        """Run a phase with retries, and keep the first failure in `failure`.

        This never raises, because other Services may be in mid-swap.
        """
        failure = await retry(phase, self.load, patient, stale)
        self.failure = self.failure or failure

    async def prepare(self, spares: Sequence[str]) -> None:
        """Write the record, and create the standby and the bridge.

        The bridge starts on the new address. That reserves the address, and makes nodes route it before any client
        learns of it.
        """
        self._record, written = self.new_record(), record_on(bodies.typed(self.service))
        if written is None or written.move != self.move:
            self.service = await self.client.patch(self.service, bodies.recorded(self._record))
        if self.entry.standby:
            if not self.standby.ips:
                await self._create_standby(spares)
            await self.standby.follow(self.service)
            await self.standby.copy_endpoints(self.service)
        if self.move.bridge and self.move.arriving:
            await self._take(self.move.arriving, self._give_bridge)
            await self.bridge.copy_endpoints(self.service)

    async def _create_standby(self, spares: Sequence[str]) -> None:
        async def write(ips: Sequence[str]) -> None:
            await self.standby.give(ips, self.service, self._stored, self.families)

        try:
            await addresses.take(self._api, spares, write, {})
        except ApiError as error:
            if not addresses.is_about_addresses(error):
                raise
            await write(())  # another Service has taken the spare address, so let the API server pick one

    async def shield(self) -> None:
        """Give the standby the old and the new addresses as external IPs, if it is to have them.

        An external IP does not reserve an address, but by now both are allocated, to the Service and to its bridge.
        """
        self.new_record()  # this raises if the Service has changed since the plan was made
        await self.standby.set_external_ips([*self.move.old, *self.move.arriving] if self.shielded else [])

    async def _give_bridge(self, ips: Sequence[str]) -> None:
        await self.bridge.give(ips, self.service, self._stored)

    async def _take(self, ips: Sequence[str], write: addresses.Write) -> None:
        given_up = set(ips) - {*addresses_of(self.service), *self.bridge.ips}
        await addresses.take(self._api, ips, write, dict.fromkeys(given_up, self._keys))

    async def swap(self) -> None:
        """Take the old address from the Service, give it to the bridge, and put the Service back on the new address.

        An address matters more than a bridge, so the Service is put back even if writing the bridge fails.
        """
        await self.attempt(self._give_up_address, patient=True)
        if not self.failure:
            self._why_no_bridge = await retry(self._bridge_the_old_address, self.load, patient=True)
            await self.attempt(self._put_back, patient=True, stale=bool(self._why_no_bridge))

    @property
    def _may_put_back(self) -> bool:
        return self.aliased and self.job.stage != "swapped"  # never if the plan found that the swap was already over

    async def _give_up_address(self) -> None:
        if self.unmoved and self.is_starting:
            record = self.new_record()  # built again, in case the Service was edited meanwhile
            await self.standby.follow(self.service)
            await self.bridge.free()
            self._record, patch = record, bodies.recorded(record) | bodies.aliased(self.service, self.move.alias)
            self.service = await self.client.patch(self.service, patch)

    async def _bridge_the_old_address(self) -> None:
        if self.unmoved or not (self.move.bridge and (self.bridge.stored or self._may_put_back or self.is_starting)):
            return
        if self.bridge.name_is_taken:
            raise CannotMove(f"{self.move.bridge} is a Service that `move` did not make")
        self._bridge_is_new |= self.bridge.stored is None
        await self._take(self.move.leaving, self._give_bridge)
        if self._bridge_is_new:
            await self.bridge.copy_endpoints(self.service)

    async def _put_back(self) -> None:
        """Turn the ExternalName back into a Service with an address, since it must not be left without one.

        This tries the new addresses, then the old ones, then the first new one alone, and finally any address.
        """
        if not self._may_put_back:
            return
        move = self.move
        for ips in dict.fromkeys((move.new, move.old, move.new[:1], ())):
            if ips == move.old:
                if any([await addresses.holder(self._api, ip) not in (None, *self._keys) for ip in ips]):
                    continue
                if self.bridge.ips:
                    await self.bridge.remove()
            try:
                await self._take(ips, self._write_back)
                return
            except ApiError as error:
                if not ips or not addresses.is_about_addresses(error):
                    raise
                self.failure = self.failure or str(error)

    async def _write_back(self, ips: Sequence[str]) -> None:
        """Restore the Service on these addresses, leaving out any node ports that it cannot have yet.

        An address matters more than node ports.
        """
        record, waits = self._stored, list(addresses.LAG_WAITS)
        while True:
            try:
                self.service = await self.client.patch(self.service, bodies.put_back(self.service, record, ips))
                self._was_put_back = True
                return
            except ApiError as error:
                lost = _LOST_NODE_PORT.search(str(error))
                if lost and (fewer := bodies.without_node_port(record, self.service, int(lost[1]))) != record:
                    record = fewer
                elif "exceeded quota" in str(error) and waits:
                    await asyncio.sleep(waits.pop(0))
                elif is_refusal(error) and not addresses.is_about_addresses(error) and record.type == "NodePort":
                    record = bodies.as_cluster_ip(record)
                else:
                    raise

    async def unshield(self) -> None:
        await self.standby.set_external_ips([])

    async def confirm(self) -> None:
        """Remove the standby's external IPs, and see that the Service's and the bridge's addresses have IPAddresses."""
        await self.unshield()
        if self.aliased:
            return
        self.service, recorded = await addresses.ensure_recorded(self._api, self.client, self.service)
        if self.bridge.stored:
            self.bridge.stored, bridge_recorded = await addresses.ensure_recorded(
                self._api, self.client, self.bridge.stored
            )
            recorded &= bridge_recorded
            if bodies.TOUCH in self.bridge.stored["metadata"].get("annotations", {}):
                await self.bridge.patch(bodies.untouched())
        if not recorded:
            self.entry.notes.append("It or its bridge has an address with no IPAddress yet. To check:\nipwarden audit")
        await self.standby.follow(self.service)

    async def clean_up(self) -> None:
        """Remove everything that the move created, except a bridge on the old address, whether or not it succeeded.

        A Service that has no address keeps its record, and the standby that its DNS name points to. A Service that is
        waiting for a node port keeps its record.
        """
        record, failure, self.failure = self._record, self.failure, ""
        if record:
            if failure:  # the last write may have been applied even though no answer came
                await self.attempt(self.load)
            await self.attempt(self._clean_up)
            if self.failure:  # if the standby cannot be deleted, it must not keep external IPs that nothing reserves
                await self.attempt(self.unshield)
        self._conclude(record, self.failure or failure)

    async def _clean_up(self) -> None:
        if self._record is None or self.aliased or self.failure:
            return
        await self.standby.remove()
        if self.unmoved or self._why_no_bridge or self.bridge.ips != self.move.leaving:
            await self.bridge.remove()
        await self.bridge.follow(self.service)  # if the Service has changed since it was read, the next write conflicts
        self.service = await node_ports.take_back(self._api, self.client, self.service, self._record)
        if RECORD in self.service["metadata"].get("annotations", {}):
            self.service = await self.client.patch(self.service, bodies.finished(self.service, self._record))
        self._record = None

    def _conclude(self, record: Record | None, failure: str) -> None:
        """Write the outcome of the move, and any difference from the plan, into the Service's entry."""
        entry, ips = self.entry, addresses_of(self.service)
        if self._record:
            outcome.half_moved(entry, self.aliased, failure)
            return
        if ips and not self.unmoved:
            outcome.moved(entry, self.move, ips, failure, self._was_put_back)
            outcome.note_bridge(entry, self.move, bool(self.bridge.stored), self._why_no_bridge or failure)
        elif failure or not self.is_starting:
            outcome.not_moved(entry, self.job.undo, failure)
        if record and ips:
            outcome.note_lost_node_ports(entry, self.job.service, self.service, record)
