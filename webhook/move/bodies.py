"""The bodies of a move's writes. They are plain JSON, because a model would lose the fields that it does not know."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from webhook.model.discovery import MANAGED_BY, SERVICE_LABEL
from webhook.model.moves import BRIDGE_FOR, RECORD, Move, Record
from webhook.model.net import canonical_ip

Json = dict[str, Any]

FIELD_MANAGER = "ipwarden-move"
TOUCH = "ipwarden.internal/touch"
SLICE_CONTROLLER = "endpointslice-controller.k8s.io"
MIRRORING_CONTROLLER = "endpointslicemirroring-controller.k8s.io"
# They say which proxy serves a Service and whether its Endpoints are mirrored. No tool claims an object by them.
_ROUTING_LABELS = ("service.kubernetes.io/service-proxy-name", "endpointslice.kubernetes.io/skip-mirror")
_ROUTING_FIELDS = ("selector", "sessionAffinity", "sessionAffinityConfig", "publishNotReadyAddresses")
_CLEARED_FIELDS = (
    *("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"),
    *("internalTrafficPolicy", "externalTrafficPolicy"),
)
_WRITTEN_FIELDS = (*_CLEARED_FIELDS, "type", "ports")


def family(ip: str) -> str:
    return "IPv6" if ":" in ip else "IPv4"


def addresses_of(service: Json | None) -> list[str]:
    return [canonical_ip(ip) for ip in service["spec"].get("clusterIPs", ())] if service else []


def _port_key(port: Json) -> str:
    return f"{port['port']}/{port['protocol']}"


def _ports(service: Json, node_ports: dict[str, int]) -> list[Json]:
    return [port | {"nodePort": node_ports.get(_port_key(port), 0)} for port in service["spec"].get("ports", [])]


def _owners(service: Json) -> list[Json]:
    return [entry for entry in service["metadata"].get("managedFields", []) if entry.get("manager") != FIELD_MANAGER]


def record_of(service: Json, move: Move) -> Record:
    spec = service["spec"]
    return Record(
        move,
        spec["type"],
        spec.get("ipFamilyPolicy"),
        spec.get("internalTrafficPolicy"),
        spec.get("externalTrafficPolicy"),
        {_port_key(port): port["nodePort"] for port in spec.get("ports", []) if port.get("nodePort")},
        _owners(service),
    )


def recorded(record: Record) -> Json:
    return {"metadata": {"annotations": {RECORD: msgspec.json.encode(record).decode()}}}


def touched(service: Json) -> Json:
    """A write that means nothing, for the API server's repair loop to see."""
    return {"metadata": {"annotations": {TOUCH: service["metadata"]["resourceVersion"]}}}


def untouched() -> Json:
    return {"metadata": {"annotations": {TOUCH: None}}}


def aliased(service: Json, alias: str) -> Json:
    """Becoming an ExternalName is the only way for a Service to give up its first address."""
    cleared = dict.fromkeys(_CLEARED_FIELDS)
    return {"spec": {"type": "ExternalName", "externalName": alias, "ports": _ports(service, {}), **cleared}}


def _addresses(ips: Sequence[str], families: Sequence[str], policy: str | None) -> Json:
    """The API server chooses for each family that has no address."""
    chosen = {"clusterIP": ips[0], "clusterIPs": list(ips)} if ips else {}
    return {**chosen, "ipFamilies": list(families), "ipFamilyPolicy": policy}


def as_cluster_ip(record: Record) -> Record:
    return replace(record, type="ClusterIP", external_traffic_policy=None, node_ports={})


def without_node_port(record: Record, service: Json, index: int) -> Record:
    """The API server then chooses one, for each port that had the same."""
    lost = record.node_ports.get(_port_key(service["spec"]["ports"][index]))
    return replace(record, node_ports={key: number for key, number in record.node_ports.items() if number != lost})


def node_ports_back(service: Json, record: Record) -> Json | None:
    """For a Service that has an address again, and lacks its node ports. What another writer has chosen stays."""
    spec, others = service["spec"], [entry.get("fieldsV1", {}).get("f:spec", {}) for entry in _owners(service)]
    if record.type != "NodePort" or (spec["type"] != "NodePort" and any("f:type" in fields for fields in others)):
        return None
    now = {_port_key(port): port.get("nodePort", 0) for port in spec.get("ports", [])}
    chosen = any("f:nodePort" in port for fields in others for port in fields.get("f:ports", {}).values())
    wanted = now if chosen else now | {key: record.node_ports[key] for key in now if key in record.node_ports}
    if spec["type"] == "NodePort":
        return {"spec": {"ports": _ports(service, wanted)}} if wanted != now else None
    policy = record.external_traffic_policy
    return {"spec": {"type": "NodePort", "ports": _ports(service, wanted), "externalTrafficPolicy": policy}}


def put_back(service: Json, record: Record, ips: Sequence[str]) -> Json:
    move = record.move
    families = list(map(family, move.old if tuple(ips) == move.old else move.new))
    policy = record.ip_family_policy if families == list(map(family, move.old)) else "SingleStack"
    spec = {
        "type": record.type,
        "externalName": None,
        "ports": _ports(service, record.node_ports),
        "internalTrafficPolicy": record.internal_traffic_policy,
        "externalTrafficPolicy": record.external_traffic_policy,
    }
    return {"spec": spec | _addresses(ips, families, policy)}


def _union(one: Json, other: Json) -> Json:
    """Of two sets of fields."""
    return {key: _union(one.get(key, {}), other.get(key, {})) for key in one | other}


def finished(service: Json, record: Record) -> Json:
    """Removes the record, and gives the fields that the move wrote back to their managers."""

    def key(entry: Json) -> tuple[object, ...]:
        return entry.get("manager"), entry.get("operation"), entry.get("subresource")

    owners = {key(entry): entry for entry in _owners(service)}
    for was in record.managed_fields:
        spec = was.get("fieldsV1", {}).get("f:spec", {})
        if taken := {name: fields for name, fields in spec.items() if name.removeprefix("f:") in _WRITTEN_FIELDS}:
            now: Json = owners.get(key(was), was | {"fieldsV1": {}})
            owners[key(was)] = now | {"fieldsV1": _union(now.get("fieldsV1", {}), {"f:spec": taken})}
    # An empty list would mean "leave them".
    patch: Json = {
        "metadata": {"annotations": {RECORD: None, TOUCH: None}, "managedFields": list(owners.values()) or [{}]}
    }
    if service["spec"].get("externalName") == record.move.alias:  # a GitOps tool put the type back, and left this
        patch["spec"] = {"externalName": None}
    return patch


def _meta(name: str, original: Json, owner: Json, labels: dict[str, str]) -> Json:
    routing = {key: text for key, text in original["metadata"].get("labels", {}).items() if key in _ROUTING_LABELS}
    reference = {"apiVersion": "v1", "kind": "Service", **{key: owner["metadata"][key] for key in ("name", "uid")}}
    return {"name": name, "labels": routing | labels, "ownerReferences": [reference]}


def bridge_spec(service: Json, record: Record, ips: Sequence[str]) -> Json:
    routing = {key: service["spec"].get(key) for key in (*_ROUTING_FIELDS, "trafficDistribution")}
    families = list(map(family, ips or record.move.leaving))
    return {
        **routing,
        **_addresses(ips, families, "RequireDualStack" if len(families) > 1 else "SingleStack"),
        "type": "ClusterIP",
        "externalName": None,
        "ports": _ports(service, {}),
        "internalTrafficPolicy": record.internal_traffic_policy,
    }


def bridge(service: Json, record: Record, ips: Sequence[str]) -> Json:
    meta = _meta(record.move.bridge, service, service, {BRIDGE_FOR: service["metadata"]["name"]})
    return {"apiVersion": "v1", "kind": "Service", "metadata": meta, "spec": bridge_spec(service, record, ips)}


def nudged(bridge: Json) -> Json:
    """A change that makes kube-proxy sync and alters no route: session affinity, for a second or two."""
    was = bridge["spec"].get("sessionAffinityConfig", {}).get("clientIP", {}).get("timeoutSeconds")
    config = {"clientIP": {"timeoutSeconds": 2 if was == 1 else 1}}
    return {"spec": {"sessionAffinity": "ClientIP", "sessionAffinityConfig": config}}


def copied_endpoints(endpoints: Json, name: str, owner: Json) -> Json:
    meta = _meta(name, endpoints, owner, {})
    return {"apiVersion": "v1", "kind": "Endpoints", "metadata": meta, "subsets": endpoints.get("subsets")}


def copied_slices(slices: list[Json], name: str, owner: Json) -> Iterator[Json]:
    for slice_ in slices:
        # With both uids in its name, making a copy again is harmless, and an earlier bridge's copy is not in the way.
        unique = f"{name}-{owner['metadata']['uid'][:8]}-{slice_['metadata']['uid'][:8]}"
        meta = _meta(unique, slice_, owner, {SERVICE_LABEL: name, MANAGED_BY: FIELD_MANAGER})
        body = {key: slice_.get(key) for key in ("addressType", "endpoints", "ports")}
        yield {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": meta, **body}
