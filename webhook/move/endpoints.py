"""Give a bridge or standby its endpoints.

Kubernetes creates those that follow from a selector, and the rest are copied.
"""

from collections.abc import Iterable

from webhook.model.discovery import MANAGED_BY, SERVICE_LABEL
from webhook.move import bodies
from webhook.move.bodies import Json
from webhook.move.client import Client

POLL_WAITS = (0.2, 0.3, *(0.5,) * 60)  # half a minute in all


async def copy(client: Client, service: Json, helper: str, owner: Json) -> None:
    """Copy to a helper those endpoints of a Service that no controller would create for it."""
    name, controller = service["metadata"]["name"], None
    if service["spec"].get("selector"):
        controller = bodies.SLICE_CONTROLLER
    elif legacy := await client.get(name, "Endpoints"):
        controller = bodies.MIRRORING_CONTROLLER
        await client.create_if_absent(bodies.copied_endpoints(legacy, helper, owner))
    slices = await client.slices_of(name)
    by_hand = [
        slice_ for slice_ in slices if not controller or slice_["metadata"]["labels"].get(MANAGED_BY) != controller
    ]
    for slice_ in bodies.copied_slices(by_hand, helper, owner):
        await client.create_if_absent(slice_)


def served(slices: Iterable[Json]) -> set[tuple[str, str]]:
    """Return a pair of Service name and IP family for each family in which a Service has a ready endpoint."""
    return {
        (slice_["metadata"]["labels"][SERVICE_LABEL], slice_["addressType"])
        for slice_ in slices
        if any(entry.get("conditions", {}).get("ready", True) for entry in slice_.get("endpoints") or ())
    }


def any_lacks_endpoints(service: str, routes: Iterable[tuple[str, str]], ready: set[tuple[str, str]]) -> bool:
    """Return whether any helper lacks a ready endpoint in an IP family in which the Service has one.

    `routes` are pairs of a helper's name and one of its addresses, and `ready` is the result of `served`.
    """
    return any((service, bodies.family(ip)) in ready and (name, bodies.family(ip)) not in ready for name, ip in routes)
