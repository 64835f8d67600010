"""Keeps the mesh's service registry current, one event at a time, and works out which pushes each event needs.

The cost of an event depends only on the Services that it touches. Only a change of network settings touches them all.
Unlike Dubbo, this registry notices changes of node port, health and port number, and the deletion of the system
namespace.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from webhook.integrations.mesh.services import PODS_BY_IP, SLICES, MeshService, Modeller, attached_to
from webhook.model.core import Namespace, Pod
from webhook.model.discovery import EndpointSlice
from webhook.model.mesh import DUBBO_NETWORK, EXPORT_TO, Mesh
from webhook.model.meta import Change
from webhook.model.net import canonical_ip
from webhook.model.service import Service
from webhook.state.index import Groups, Index
from webhook.state.state import State

PushType = Literal["endpoints", "full"]


class Push(NamedTuple):
    """An update that the control plane must send to its proxies because one Service changed."""

    type: PushType
    cause: str  # the kind that changed, or "config"
    old: MeshService | None
    new: MeshService | None

    @property
    def versions(self) -> list[MeshService]:
        return [version for version in (self.old, self.new) if version]


def _pods_sought(slice_: EndpointSlice) -> Iterator[object]:
    """Yield what each endpoint's pod is looked up by: the pod's key, or else its namespace and address."""
    for entry in slice_.endpoints:
        yield from (
            [(slice_.namespace, canonical_ip(ip)) for ip in entry.addresses]
            if entry.pod_key is None
            else [entry.pod_key]
        )


_SLICES_BY_POD = Index(EndpointSlice, Groups, _pods_sought)


def _settings(service: Service) -> object:
    """Return the parts of a Service that proxies are configured from, such as target ports and node ports."""
    return service.spec, service.status, service.metadata.labels, service.mesh_annotations | {EXPORT_TO: ""}


def _identities(service: MeshService) -> set[str]:
    return {endpoint.pod.identity for endpoint in service.endpoints if endpoint.pod}


def _needed(old: MeshService | None, new: MeshService | None, reconfigured: bool, by_slice: bool) -> PushType | None:
    """Return the type of push that a change to a Service needs, or None if it needs none."""
    if all(form is None or form.hidden for form in (old, new)):
        return None
    if old is None or new is None or reconfigured or replace(old, endpoints=new.endpoints) != new:
        return "full"
    if old.endpoints == new.endpoints:
        return None
    # A headless Service's addresses are its endpoints, and identities are part of a proxy's configuration.
    if by_slice and new.resolution == "Passthrough":
        return "full"
    if new.endpoints and (not old.endpoints or _identities(old) != _identities(new)):
        return "full"
    known = {(endpoint.address, endpoint.port_name) for endpoint in old.endpoints}
    noticed = [
        endpoint
        for endpoint in new.endpoints
        if endpoint.health != "UnHealthy" or (endpoint.address, endpoint.port_name) in known
    ]
    return "endpoints" if noticed != old.endpoints else None


class Registry:
    """The mesh's view of every Service, by key."""

    def __init__(self, state: State, mesh: Mesh) -> None:
        """Model every Service. The registry now owns the state, so change the state only through `apply`."""
        self._state, self._modeller = state, Modeller(state, mesh)
        self.services = {service.key: self._modeller.service(service) for service in state.store(Service)}
        state.index(SLICES)
        state.index(PODS_BY_IP)
        state.index(_SLICES_BY_POD)  # built now, so that the first event costs no more than later ones

    def apply(self, change: Change[Any]) -> list[Push]:
        kind = type(change.subject)
        change = Change(self._state.store(kind).get(change.subject.key), change.new)
        if not change.versions:
            return []
        self._state.apply(change)
        if (
            change.old
            and change.new
            and change.old.with_meta(resource_version=change.new.metadata.resource_version) == change.new
        ):
            return []  # most events of a pod change no field that the cache keeps
        reconfigured = kind is Service and _settings(change.versions[0]) != _settings(change.subject)
        return self._refresh(self._affected(change), kind.__name__, reconfigured)

    def configure(self, mesh: Mesh) -> list[Push]:
        self._modeller = Modeller(self._state, mesh)
        return self._refresh(self.services, "config", False)

    def _affected(self, change: Change[Any]) -> Iterator[str]:
        if isinstance(change.subject, Namespace):
            was, now = (form and form.metadata.labels.get(DUBBO_NETWORK) for form in (change.old, change.new))
            if was != now and change.subject.name == self._modeller.mesh.system_namespace:
                yield from self.services
            return
        for form in change.versions:
            if isinstance(form, Pod):
                for sought in (form.key, *((form.namespace, ip) for ip in form.ips)):
                    yield from (
                        key for slice_ in self._state.find(_SLICES_BY_POD, sought) for key in attached_to(slice_)
                    )
            else:
                yield from attached_to(form) if isinstance(form, EndpointSlice) else [form.key]

    def _refresh(self, keys: Iterable[str], cause: str, reconfigured: bool) -> list[Push]:
        pushes = []
        for key in sorted(set(keys)):
            old, service = self.services.pop(key, None), self._state.store(Service).get(key)
            new = self._modeller.service(service) if service else None
            if new:
                self.services[key] = new
            if needed := _needed(old, new, reconfigured, cause == EndpointSlice.__name__):
                pushes.append(Push(needed, cause, old, new))
        return pushes
