"""A helper's endpoints. Kubernetes makes those that follow from a selector; the rest are copied."""

from collections.abc import Iterable

from webhook.model.discovery import MANAGED_BY, SERVICE_LABEL
from webhook.move import bodies
from webhook.move.bodies import Json
from webhook.move.client import Client

POLL_WAITS = (0.2, 0.3, *(0.5,) * 60)  # half a minute in all


async def copy(client: Client, service: Json, helper: str, owner: Json) -> None:
    name, automatic = service["metadata"]["name"], None
    if service["spec"].get("selector"):
        automatic = bodies.SLICE_CONTROLLER
    elif legacy := await client.get(name, "Endpoints"):
        automatic = bodies.MIRRORING_CONTROLLER
        await client.create_if_absent(bodies.copied_endpoints(legacy, helper, owner))
    slices = await client.slices_of(name)
    by_hand = [each for each in slices if not automatic or each["metadata"]["labels"].get(MANAGED_BY) != automatic]
    for slice_ in bodies.copied_slices(by_hand, helper, owner):
        await client.create_if_absent(slice_)


def served(slices: Iterable[Json]) -> set[tuple[str, str]]:
    """Each Service's name, with each family in which it has a ready endpoint."""
    return {
        (slice_["metadata"]["labels"][SERVICE_LABEL], slice_["addressType"])
        for slice_ in slices
        if any(entry.get("conditions", {}).get("ready", True) for entry in slice_.get("endpoints") or ())
    }


def lacking(service: str, routes: Iterable[tuple[str, str]], ready: set[tuple[str, str]]) -> bool:
    """Whether a helper, given by its name and an address, lacks the ready endpoints that the Service has."""
    return any((service, bodies.family(ip)) in ready and (name, bodies.family(ip)) not in ready for name, ip in routes)
