"""Who would be hurt if some addresses went: the Services behind them, the busiest first."""

from collections.abc import Iterable

from msgspec import Struct

from webhook.integrations.mesh.services import MeshService, Modeller
from webhook.model.config import Config
from webhook.model.discovery import EndpointSlice
from webhook.model.mesh import EVERYONE, OWN_NAMESPACE, Mesh
from webhook.model.networking import IPAddress
from webhook.model.service import Service
from webhook.model.text import abridged, counted, listing, plain
from webhook.state.state import State


class Dependant(Struct, rename="camel"):
    service: str | None  # namespace/name
    addresses: list[str]
    hostname: str | None = None  # None if the Service is missing, or Services were not listed
    ready_endpoints: int | None = None  # None if slices were not listed
    pinned: bool = False
    export_to: list[str] | None = None
    visibility: str | None = None
    type: str | None = None
    managed_by: str | None = None
    bridge_for: str | None = None
    meshed: bool = False  # otherwise its hostname and visibility are not worth showing

    def __str__(self) -> str:
        if self.bridge_for:
            return plain(f"{self.service}: {', '.join(self.addresses)}; the bridge for {self.bridge_for}")
        facts = [", ".join(self.addresses) + " (pinned)" * self.pinned]
        if self.ready_endpoints == 0 and not self.hostname:
            facts.append("Service missing")
        elif self.ready_endpoints is not None:
            facts.append(
                counted(self.ready_endpoints, "ready endpoint") if self.ready_endpoints else "no ready endpoint"
            )
        facts += filter(None, [self.type, self.managed_by and f"managed by {self.managed_by}"])
        if self.meshed:
            facts += [str(self.hostname), f"visible to {self.visibility}"]
        return f"{plain(self.service or 'no Service')}: {'; '.join(map(plain, facts))}"


def visibility(service: MeshService) -> str:
    if service.hidden or EVERYONE in service.export_to:
        return "nobody" if service.hidden else "all"
    return listing(dict.fromkeys(service.namespace if name == OWN_NAMESPACE else name for name in service.export_to))


def in_mesh(service: Service, config: Config) -> bool:
    return "mesh" in config.integrations or config.mesh != Mesh() or bool(service.mesh_annotations)


def ready_endpoints(service: MeshService) -> int:
    return len({endpoint.address for endpoint in service.endpoints if endpoint.health == "Healthy"})


def known_ready(service: MeshService, state: State) -> int | None:
    return ready_endpoints(service) if EndpointSlice in state.complete else None


def dependants(addresses: Iterable[IPAddress], state: State, config: Config) -> list[Dependant]:
    """Those with ready endpoints, then those of which that is unknown, then the dead."""
    found: dict[str, Dependant] = {}
    for address in addresses:
        key = address.service_key
        found.setdefault(key or address.name, Dependant(key, [])).addresses.append(address.name)
    modeller = Modeller(state, config.mesh)
    for key, dependant in found.items():
        if service := state.store(Service).get(key):
            model = modeller.service(service)
            dependant.hostname, dependant.pinned = model.hostname, service.pinned
            dependant.export_to, dependant.visibility = model.export_to, visibility(model)
            dependant.ready_endpoints, dependant.meshed = known_ready(model, state), in_mesh(service, config)
            dependant.type, dependant.managed_by = service.spec.type, service.manager or None
            dependant.bridge_for = service.helper_for or None
        elif Service in state.complete:
            dependant.ready_endpoints = 0
    return sorted(found.values(), key=lambda d: (d.ready_endpoints == 0, -(d.ready_endpoints or 0), d.service or ""))


def dependant_lines(found: list[Dependant], shown: int) -> list[str]:
    dead = sum(dependant.ready_endpoints == 0 for dependant in found[shown:])
    return [f"* {line}" for line in abridged(found, shown, f", {dead:,} with no ready endpoint" if dead else "")]
