"""Seeing that the API server keeps an IPAddress for each address that a move has assigned.

It writes the IPAddress before it updates the Service. Its repair loop may look in between, find a Service without that
address, and delete the IPAddress. The loop puts it back when the Service is next written, or after three minutes. Until
then the address could be handed out again, and would not keep its range from going.
"""

import asyncio

from webhook.kube.api import Api
from webhook.model.meta import key_of
from webhook.model.networking import IPAddress
from webhook.move import bodies
from webhook.move.bodies import Json
from webhook.move.client import Client

REPAIR_SECONDS = 0.5  # for the repair loop to have done with a write
_MOST_TOUCHES = 10


async def holder(api: Api, ip: str) -> str | None:
    """The name of what its IPAddress belongs to, with the namespace. None if it has none."""
    address = await api.get(IPAddress, ip)
    return key_of(address.spec.parent_ref.namespace, address.spec.parent_ref.name) if address else None


async def ensure_recorded(api: Api, client: Client, service: Json) -> tuple[Json, bool]:
    """The Service as it is afterwards, and whether each of its addresses has its IPAddress."""
    key = key_of(service["metadata"]["namespace"], service["metadata"]["name"])
    for _ in range(_MOST_TOUCHES):
        if all([await holder(api, ip) == key for ip in bodies.addresses_of(service)]):
            return service, True
        service = await client.patch(service, bodies.touched(service))
        await asyncio.sleep(REPAIR_SECONDS / 2)
    return service, False
