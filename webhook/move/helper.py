"""A bridge or a standby, as last read or written."""

from collections.abc import Sequence

from webhook.model.moves import Helper as Role
from webhook.model.moves import Record
from webhook.move import bodies, endpoints
from webhook.move.bodies import Json, addresses_of
from webhook.move.client import Client


class Helper:
    """It is the only way to another Service than the one that moves, and writes only to one that `move` made."""

    def __init__(self, client: Client, role: Role, name: str) -> None:
        self._client, self.role, self.name = client, role, name
        self.stored: Json | None = None
        self.name_is_taken = False  # by a Service that is not this helper

    @property
    def ips(self) -> list[str]:
        return addresses_of(self.stored)

    async def load(self, owner: Json) -> None:
        found = await self._client.get(self.name) if self.name else None
        self.name_is_taken = found is not None and not bodies.typed(found).helps(bodies.typed(owner))
        self.stored = None if self.name_is_taken else found

    async def give(self, ips: Sequence[str], owner: Json, record: Record, families: Sequence[str] = ()) -> None:
        """Have it on these addresses, or with none, on any of these families."""
        if self.stored and self.ips == list(ips):
            await self.follow(owner)
            return
        await self.free()
        spec = bodies.helper_spec(owner, record, ips, families or list(map(bodies.family, ips)))
        if self.stored:
            await self.patch(bodies.replacing(self.stored, spec))
        else:
            self.stored = await self._client.create(bodies.helper(self.role, self.name, owner, spec))

    async def follow(self, owner: Json) -> None:
        """Have it lead to the pods and ports that its Service has now."""
        wanted = bodies.routing(owner)
        if self.stored and self.ips and wanted["ports"] and bodies.routing(self.stored) != wanted:
            await self.patch(bodies.replacing(self.stored, wanted))

    async def copy_endpoints(self, owner: Json) -> None:
        if self.stored:
            await endpoints.copy(self._client, owner, self.name, self.stored)

    async def free(self) -> None:
        if self.stored and self.ips:
            await self.patch(bodies.aliased(self.stored, bodies.NO_ALIAS))

    async def set_external_ips(self, ips: Sequence[str]) -> None:
        if self.stored and self.stored["spec"].get("externalIPs", []) != list(ips):
            await self.patch({"spec": bodies.external_ips(ips)})

    async def patch(self, patch: Json) -> None:
        assert self.stored is not None
        self.stored = await self._client.patch(self.stored, patch)

    async def remove(self) -> None:
        if self.stored:
            await self._client.delete(self.name, self.stored["metadata"]["resourceVersion"])
            self.stored = None
