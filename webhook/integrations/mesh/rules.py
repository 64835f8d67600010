"""Rules for settings that a mesh control plane accepts without complaint, and then handles wrongly.

A Service without a mesh annotation may not be in a mesh at all, so these rules skip it and its slices.
"""

from collections.abc import Iterator
from typing import Any

from webhook.engine.claim import Claim
from webhook.engine.context import Context, EntryPoint
from webhook.engine.rule import DENY, WARN, Violation, Violations, change_rule, rule
from webhook.integrations.mesh.services import UNSUPPORTED, export_entries, protocol_named, protocol_of
from webhook.model import mesh
from webhook.model.config import Config
from webhook.model.core import Namespace, Pod
from webhook.model.discovery import MANAGED_BY, SERVICE_LABEL, EndpointSlice
from webhook.model.meta import Change, Object
from webhook.model.names import is_dns_label
from webhook.model.networking import ServiceCIDR
from webhook.model.service import Service
from webhook.model.templates import TEMPLATE
from webhook.model.text import listing, plain, quoted
from webhook.state.state import Read

_OFFLINE: tuple[EntryPoint, ...] = ("check", "audit")
_EXPORT_FIELD = f"metadata.annotations[{mesh.EXPORT_TO}]"
_DISTRIBUTIONS = ("preferclose", "prefersamezone", "prefersamenode")


def _is_annotated(service: Service) -> bool:
    return bool(service.mesh_annotations)


@rule("mesh-export-to", Service, default=DENY, integration="mesh", only_if=_is_annotated)
def export_to(service: Service, _: Context) -> Violations:
    """Each entry of `networking.istio.io/exportTo` is `.`, `*`, `~` or a namespace, and `*` does not go with `~`.
    The mesh validates none of this, and the Service is silently invisible."""
    entries = dict.fromkeys(export_entries(service))
    for entry in entries:
        if not mesh.is_export_target(entry):
            what = "is an unrendered template" if TEMPLATE.search(entry) else "is not ., *, ~ or a namespace"
            message = f"{quoted(entry)} {what}, so it shows the Service to nobody; correct or remove it"
            yield Violation(_EXPORT_FIELD, message, entry)
    if mesh.EVERYONE in entries and mesh.NOBODY in entries:
        yield Violation(_EXPORT_FIELD, "with both * and ~, the Service is public but is never pushed; keep one")


def unquoted_nobody(written: Any) -> Violation | None:
    """Find an `exportTo` that is written as a bare `~`. YAML reads it as null, so the typed object does not have it."""
    match written:
        case {"metadata": {"annotations": {mesh.EXPORT_TO: None}}}:
            return Violation(
                _EXPORT_FIELD, 'YAML reads this as null, so the Service is visible to all; write "~" in quotes'
            )
    return None


@rule("mesh-export-ignored", Service, default=WARN, integration="mesh", only_if=_is_annotated)
def export_ignored(service: Service, _: Context) -> Violations:
    """Beside `*` or `~`, the other entries of `exportTo` have no effect."""
    entries = set(filter(mesh.is_export_target, export_entries(service)))
    sweeping = entries & {mesh.EVERYONE, mesh.NOBODY}
    if len(sweeping) == 1 and (others := sorted(entries - sweeping)):
        message = f"beside {sweeping.pop()}, the mesh ignores {listing(map(quoted, others))}; keep one or the other"
        yield Violation(_EXPORT_FIELD, message, tuple(others))


@rule("mesh-export-namespace", Service, default=WARN, entry_points=_OFFLINE, reads=(Namespace,), only_if=_is_annotated)
def export_namespace(service: Service, ctx: Context) -> Violations:
    """A namespace in `exportTo` that does not exist is often a typo. This is not judged at admission, where it
    would tell a tenant which namespaces there are."""
    for entry in dict.fromkeys(filter(is_dns_label, export_entries(service))):
        if entry != service.namespace and ctx.state.get(Namespace, entry) is None:
            yield Read(Namespace)
            yield Violation(_EXPORT_FIELD, f"there is no namespace {quoted(entry)}; correct it, or create it", entry)


@rule("mesh-service-accounts", Service, default=DENY, integration="mesh", only_if=_is_annotated)
def service_accounts(service: Service, _: Context) -> Violations:
    """The mesh does not trim its lists of service accounts, so a blank or a space makes a malformed identity."""
    for key in mesh.SERVICE_ACCOUNTS:
        text = service.metadata.annotations.get(key, "")
        if text and any(entry.split() != [entry] for entry in text.split(",")):
            spelling = ",".join(text.replace(",", " ").split())
            message = f"a blank or a space makes an identity that no peer has; write {quoted(spelling)}"
            yield Violation(f"metadata.annotations[{key}]", message, (key, text))


@rule("mesh-protocol", Service, default=WARN, integration="mesh", only_if=_is_annotated)
def protocol(service: Service, _: Context) -> Violations:
    """A port's `appProtocol`, or else its name, should be a protocol that the mesh knows (`dubbo` and `tri` are
    not), and the two should agree."""
    for index, port in enumerate(service.spec.ports):
        field, written = ("name", port.name) if port.app_protocol is None else ("appProtocol", port.app_protocol)
        used, by_name = protocol_of(port), protocol_named(port.name)
        if used == UNSUPPORTED and written:
            message = "is no protocol that the mesh knows; set appProtocol to one such as tcp, http, http2 or grpc"
            yield Violation(f"spec.ports[{index}].{field}", f"{quoted(written)} {message}", written)
        elif port.protocol != "UDP" and by_name not in (None, used):
            message = f"this makes the port {used}, though its name {quoted(port.name)} says {by_name}; make them agree"
            yield Violation(f"spec.ports[{index}].{field}", message, (written, port.name))


@rule("mesh-traffic-distribution", Service, default=WARN, integration="mesh", only_if=_is_annotated)
def traffic_distribution(service: Service, _: Context) -> Violations:
    """With a traffic distribution that it does not know, the mesh sends traffic anywhere."""
    text = service.metadata.annotations.get(mesh.TRAFFIC_DISTRIBUTION, "")
    if text and text.lower() not in _DISTRIBUTIONS:
        message = f"{quoted(text)} is ignored; write PreferClose, PreferSameZone or PreferSameNode"
        yield Violation(f"metadata.annotations[{mesh.TRAFFIC_DISTRIBUTION}]", message, text)


def _meshed(slice_: EndpointSlice, ctx: Context) -> bool:
    """Whether a slice is hand-written and belongs to a Service that has a mesh annotation.

    If the slice lacks the Service's label, the Service is guessed from the slice's name.
    """
    if slice_.metadata.labels.get(MANAGED_BY, "").endswith((".k8s.io", ".karmada.io")):
        return False
    services = ctx.state.store(Service)
    keys = [slice_.service_key] if slice_.service_key else [slice_.key, slice_.key.rpartition("-")[0]]
    return any(service.mesh_annotations for service in map(services.get, keys) if service)


@rule("mesh-slice-pod", EndpointSlice, default=DENY, entry_points=_OFFLINE, reads=(Service,))
def slice_pod(slice_: EndpointSlice, ctx: Context) -> Violations:
    """In a hand-written slice, a reference to a Pod must name the slice's own namespace.

    With no namespace the endpoint is lost, and with another namespace it borrows that pod's identity.
    """
    if not _meshed(slice_, ctx):
        return
    for index, entry in enumerate(slice_.endpoints):
        if entry.target_ref and entry.pod_key is not None and entry.target_ref.namespace != slice_.namespace:
            effect = "borrows another namespace's identity" if entry.target_ref.namespace else "is lost"
            message = f"this endpoint {effect}; write {plain(slice_.namespace)}"
            yield Violation(f"endpoints[{index}].targetRef.namespace", message, entry.pod_key)


@rule("mesh-slice-ignored", EndpointSlice, default=WARN, entry_points=_OFFLINE, reads=(Service,))
def slice_ignored(slice_: EndpointSlice, ctx: Context) -> Violations:
    """The mesh gets no usable endpoint from a slice that lacks its Service's label, lists FQDNs, or lacks port
    numbers."""
    if not _meshed(slice_, ctx):
        return
    if not slice_.service_key:
        yield Violation("metadata.labels", f"it belongs to no Service; add the label {SERVICE_LABEL}", "label")
    if slice_.address_type == "FQDN":
        yield Violation(
            "addressType", "the mesh ignores FQDN slices; list IP addresses, or use an ExternalName", "FQDN"
        )
    if slice_.endpoints and not slice_.ports:
        yield Violation("ports", "with no port, the mesh has no endpoint; list the Service's ports", "ports")
    for index, port in enumerate(slice_.ports):
        if not port.port:
            yield Violation(f"ports[{index}].port", "the mesh would connect to port 0; give the number", port)


@change_rule("mesh-slice-moved", EndpointSlice, default=WARN, on=("UPDATE",), entry_points=("check",), reads=(Service,))
def slice_moved(change: Change[EndpointSlice], ctx: Context) -> Violations:
    """When a slice's Service label changes, the mesh leaves its endpoints with the old Service too."""
    old, new = change.versions
    if old.service_key not in (None, new.service_key) and _meshed(old, ctx):
        message = f"Service {plain(old.service_key or '')} would keep these endpoints; give the slice a new name too"
        yield Violation(f"metadata.labels[{SERVICE_LABEL}]", message)


@rule("mesh-network-label", (Pod, Namespace), default=WARN, entry_points=("audit",))
def network_label(obj: Object, ctx: Context) -> Violations:
    """The Dubbo and Istio network labels of a pod should agree.

    On the mesh's system namespace, only Dubbo's label has any effect.
    """
    dubbo, istio = map(obj.metadata.labels.get, mesh.NETWORK_LABELS)
    is_istio_ignored = dubbo if isinstance(obj, Pod) else obj.name == ctx.config.mesh.system_namespace
    if is_istio_ignored and istio and istio != dubbo:
        message = f"{quoted(istio)} is ignored, so endpoints may be in the wrong network"
        yield Violation(f"metadata.labels[{mesh.ISTIO_NETWORK}]", f"{message}; give {mesh.DUBBO_NETWORK} that value")


def networks(config: Config) -> Iterator[Claim]:
    for prefix, name in config.mesh.cidr_networks:
        yield Claim(prefix.span, "mesh", "reserved", f"the mesh network {quoted(name)}")


@rule("range-overlaps-mesh", ServiceCIDR, default=WARN, integration="mesh", claims=("mesh",))
def overlaps_mesh(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A range should not overlap a CIDR of `mesh.meshNetworks`: a ClusterIP would hide an endpoint of that network."""
    for field, prefix in range_.fields:
        if touched := tuple(ctx.plan.overlapping(prefix.span, "mesh")):
            message = f"{prefix} overlaps {listing(map(str, touched))}, whose endpoints a Service could hide"
            yield Violation(field, message, prefix, fix="use another CIDR", against=touched)
