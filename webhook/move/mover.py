"""Moving one Service.

    Step      Write                                        Service has     Its bridge has
    record    1. annotate the Service                      old
    reserve   2. create the bridge, and copy endpoints     old             new
    swap      3. make the bridge an ExternalName           old
              4. make the Service an ExternalName
              5. give the bridge the old address                           old
              6. put the Service back                      new             old
    finish    7. restore field ownership, drop the record  new             old

Each step looks at the two objects and makes only the writes that are missing. So it can be run again after a conflict,
a lost answer or a kill.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence

from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model.moves import BRIDGE_FOR, RECORD, Move, Record, parse_record
from webhook.model.text import listing, plain
from webhook.move import addresses, bodies, endpoints
from webhook.move.bodies import Json, addresses_of
from webhook.move.client import Client, is_refusal
from webhook.move.plan import Entry
from webhook.servicecidr import commands

_RETRY_WAITS = (0, 0.1, 0.5, 1, 2, 4)
# An API server takes a moment to learn of a new range, and a quota to show that node ports were given up.
_LAG_WAITS = (0.1, 0.5, 1, 2)
_LOST_NODE_PORT = re.compile(r"spec\.ports\[([0-9]+)\]\.nodePort")

_Write = Callable[[Sequence[str]], Awaitable[None]]


class CannotMove(Exception):
    """The Service is not as the plan found it."""


class Mover:
    """The writes for one Service. It records what came of them in the Service's entry of the plan."""

    def __init__(self, api: Api, entry: Entry, move: Move, record: Record | None) -> None:
        self.entry, self.move = entry, move
        self.namespace, _, self.name = entry.service.partition("/")
        self._api, self._client = api, Client(api, self.namespace)
        self._record = record
        self._service: Json = {}
        self._bridge: Json | None = None
        self._swapped_at = 0.0
        self.failure = ""  # why it goes no further than `finish`

    @property
    def _aliased(self) -> bool:
        spec = self._service["spec"]
        return bool(spec["type"] == "ExternalName" and spec["externalName"] == self.move.alias)

    @property
    def _keys(self) -> tuple[str, str]:
        """Of the Service and its bridge."""
        return self.entry.service, f"{self.namespace}/{self.move.bridge}"

    @property
    def unmoved(self) -> bool:
        return tuple(addresses_of(self._service)) == self.move.old

    @property
    def has_node_ports(self) -> bool:
        return bool(self._service["spec"]["type"] == "NodePort")

    @property
    def begun(self) -> bool:
        return self._record is not None

    @property
    def _stored(self) -> Record:
        assert self._record is not None
        return self._record

    async def load(self) -> None:
        service = await self._client.get(self.name)
        if service is None:
            self._record = None
            raise CannotMove("it has been deleted")
        self._service = service
        if self.move.bridge:
            found = await self._client.get(self.move.bridge)
            ours = found and found["metadata"].get("labels", {}).get(BRIDGE_FOR) == self.name
            self._bridge = found if ours else None

    async def rehearse(self) -> None:
        """A server dry run of each write that can have one. The API server misjudges a pinned address in a dry run."""
        await self.load()
        if self.begun:
            return
        client, record = Client(self._api, self.namespace, dry_run=True), self._new_record()
        await client.patch(self._service, bodies.recorded(record))
        await client.patch(self._service, bodies.aliased(self._service, self.move.alias))
        if self.move.bridge:
            bridge = bodies.bridge(self._service, record, [])
            bridge["spec"] |= {"clusterIP": "None"}
            try:
                await client.create(bridge)
                await endpoints.copy(client, self._service, self.move.bridge, self._service)
            except ApiError as error:
                if not is_refusal(error):
                    raise
                raise CannotMove(f"its bridge would be refused (--no-bridge does without one): {error}") from error

    def _new_record(self) -> Record:
        meta, type_ = self._service["metadata"], self._service["spec"]["type"]
        if not self.unmoved or type_ not in ("ClusterIP", "NodePort") or "deletionTimestamp" in meta:
            raise CannotMove("it has changed since the plan was made")
        if (found := parse_record(meta.get("annotations", {}).get(RECORD, ""))) and found.move != self.move:
            self._record = None
            raise CannotMove("another move is at work on it")
        return bodies.record_of(self._service, self.move)

    async def _persist(self, step: Callable[[], Awaitable[None]]) -> None:
        """Run a step, and after an error that may pass, read both objects and run it again."""
        for attempt, wait in enumerate((*_RETRY_WAITS, None)):
            try:
                if attempt:
                    await self.load()
                await step()
                return
            except (ApiError, CannotMove) as error:
                if wait is None or isinstance(error, CannotMove) or is_refusal(error):
                    self.failure = self.failure or str(error)
                    return
                await asyncio.sleep(wait)

    async def record(self) -> None:
        await self._persist(self._write_record)

    async def reserve(self) -> None:
        await self._persist(self._reserve)

    async def nudge(self) -> None:
        await self._persist(self._nudge)

    async def swap(self) -> None:
        await self._persist(self._swap)
        self._swapped_at = time.monotonic()

    async def _write_record(self) -> None:
        if not self.begun or RECORD not in self._service["metadata"].get("annotations", {}):
            self._record = self._new_record()
            self._service = await self._client.patch(self._service, bodies.recorded(self._record))

    async def _reserve(self) -> None:
        """The bridge starts on the new address. That keeps it free, and has nodes route it before a client learns
        it."""
        if self.move.bridge and self.move.arriving and self.unmoved and not self.failure:
            await self._take(self.move.arriving, self._give_bridge)
            await self._copy_endpoints()

    async def _nudge(self) -> None:
        if addresses_of(self._bridge) and self._bridge:
            self._bridge = await self._client.patch(self._bridge, bodies.nudged(self._bridge))

    async def _copy_endpoints(self) -> None:
        if self._bridge:
            await endpoints.copy(self._client, self._service, self.move.bridge, self._bridge)

    async def _free_bridge(self) -> None:
        if self._bridge and addresses_of(self._bridge):
            self._bridge = await self._client.patch(self._bridge, bodies.aliased(self._bridge, self.move.alias))

    async def _give_bridge(self, ips: Sequence[str]) -> None:
        if addresses_of(self._bridge) == list(ips):
            return
        await self._free_bridge()
        if self._bridge:
            spec = bodies.bridge_spec(self._service, self._stored, ips)
            self._bridge = await self._client.patch(self._bridge, {"spec": spec})
        else:
            self._bridge = await self._client.create(bodies.bridge(self._service, self._stored, ips))
            if list(ips) == self.move.leaving:
                await self._copy_endpoints()

    async def _remove_bridge(self) -> None:
        if self._bridge:
            await self._client.delete(self.move.bridge, self._bridge["metadata"]["resourceVersion"])
            self._bridge = None

    async def _assign(self, ips: Sequence[str], write: _Write) -> None:
        """Writes again if all that was in the way is an IPAddress that this Service or its bridge has given up."""
        try:
            await write(ips)
        except ApiError as error:
            if not _about_addresses(error):
                raise
            given_up = set(ips) - {*addresses_of(self._service), *addresses_of(self._bridge)}
            if not any([await addresses.remove_leftover(self._api, ip, self._keys) for ip in given_up]):
                raise
            await write(ips)

    async def _take(self, ips: Sequence[str], write: _Write) -> None:
        for wait in _LAG_WAITS:
            try:
                await self._assign(ips, write)
                return
            except ApiError as error:
                if not _about_addresses(error) or any([await addresses.holder(self._api, ip) for ip in ips]):
                    raise
                await asyncio.sleep(wait)
        await write(ips)

    async def _swap(self) -> None:
        if self.unmoved:
            if self.failure:
                return
            record = self._new_record()  # anew, in case the Service was edited meanwhile
            await self._free_bridge()
            patch = bodies.recorded(record) | bodies.aliased(self._service, self.move.alias)
            self._record = record
            self._service = await self._client.patch(self._service, patch)
        if self.move.bridge:
            try:
                await self._assign(self.move.leaving, self._give_bridge)
            except ApiError as error:
                if not is_refusal(error):
                    raise
                self.entry.notes.append(f"Its bridge could not have the old address: {plain(str(error))}")
                await self._remove_bridge()
        if self._aliased:
            await self._put_back()

    async def _put_back(self) -> None:
        """With the new addresses; failing that the old; failing that, any. It must not be left without one."""
        move = self.move
        for ips in dict.fromkeys((move.new, move.old, move.new[:1], ())):
            if ips == move.old:
                if await self._is_taken(ips):
                    continue
                await self._remove_bridge()
            try:
                await self._take(ips, self._write_back)
                return
            except ApiError as error:
                if not ips or not _about_addresses(error):
                    raise
                self.failure = self.failure or str(error)

    async def _is_taken(self, ips: Sequence[str]) -> bool:
        """Whether something other than this Service and its bridge has one of these."""
        return any([await addresses.holder(self._api, ip) not in (None, *self._keys) for ip in ips])

    async def _write_back(self, ips: Sequence[str]) -> None:
        """An address matters more than node ports, so it does without those that it cannot have."""
        record, waits = self._stored, list(_LAG_WAITS)
        while True:
            try:
                self._service = await self._client.patch(self._service, bodies.put_back(self._service, record, ips))
                return
            except ApiError as error:
                lost = _LOST_NODE_PORT.search(str(error))
                if lost and (fewer := bodies.without_node_port(record, self._service, int(lost[1]))) != record:
                    record = fewer
                elif "exceeded quota" in str(error) and waits:
                    await asyncio.sleep(waits.pop(0))
                elif is_refusal(error) and not _about_addresses(error) and record.type == "NodePort":
                    record = bodies.as_cluster_ip(record)
                else:
                    raise

    async def _take_node_ports_back(self) -> None:
        if not (patch := bodies.node_ports_back(self._service, self._stored)):
            return
        try:
            self._service = await self._client.patch(self._service, patch)
        except ApiError as error:
            if not (is_refusal(error) and self._service["spec"]["type"] == "NodePort"):
                raise
            self.entry.notes.append(f"A node port has changed: {plain(str(error))}")

    async def _ensure_recorded(self) -> None:
        await asyncio.sleep(self._swapped_at + addresses.REPAIR_SECONDS - time.monotonic())
        self._service, recorded = await addresses.ensure_recorded(self._api, self._client, self._service)
        if self._bridge:
            self._bridge, also = await addresses.ensure_recorded(self._api, self._client, self._bridge)
            recorded &= also
            if bodies.TOUCH in self._bridge["metadata"].get("annotations", {}):
                self._bridge = await self._client.patch(self._bridge, bodies.untouched())
        if not recorded:
            self.entry.notes.append("An address of it or its bridge has no IPAddress yet. See:\nipwarden audit")

    async def finish(self) -> None:
        """Whether it moved or not, leave nothing of the move but a bridge on the old address."""
        failure, self.failure = self.failure, ""
        if self.begun:
            if failure:  # its last write may have been made, though no answer came
                await self._persist(self.load)
            await self._persist(self._finish)
        self._conclude(self.failure or failure)

    async def _finish(self) -> None:
        if not self.begun or self._aliased or self.failure:
            return
        if self.unmoved or addresses_of(self._bridge) != self.move.leaving:
            await self._remove_bridge()
        if RECORD in self._service["metadata"].get("annotations", {}):
            await self._take_node_ports_back()
            await self._ensure_recorded()
            self._service = await self._client.patch(self._service, bodies.finished(self._service, self._stored))
        self._record = None

    def _conclude(self, failure: str) -> None:
        entry, ips = self.entry, addresses_of(self._service)
        if self.begun:
            entry.outcome = "half-moved"
            entry.notes = [
                f"{'It has no ClusterIP now' if self._aliased else 'Its move is unfinished'}: {plain(failure)}\n"
                f"When that is fixed, finish it:\n{commands.move(entry.service, '--yes')}"
            ]
        elif self.unmoved or not ips:
            if failure:
                entry.stays(f"It was not moved: {failure}")
        else:
            entry.outcome = "moved" if tuple(ips) == self.move.new else "moved-elsewhere"
            entry.new, entry.bridge = ips, self.move.bridge if self._bridge else None
            if entry.outcome != "moved":
                why = plain(failure) or "another writer gave it that"
                entry.notes.append(f"It has {listing(ips)}, not {listing(self.move.new)} as planned: {why}")


def _about_addresses(error: ApiError) -> bool:
    return error.status in (422, 500) and ("spec.clusterIP" in str(error) or "failed to allocate" in str(error))
