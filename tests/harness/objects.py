"""Minimal valid manifests, and an oracle for the guarantee that shares no code with the product."""

from ipaddress import ip_address, ip_network

from tests.harness.controlplane import networking_version

FINALIZER = "networking.k8s.io/service-cidr-finalizer"
KARMADA_FINALIZER = "karmada.io/endpointslice-controller"
DRAIN = {"ipwarden.internal/drain": "true"}
BREAK_GLASS = {"ipwarden.internal/allow-orphans": "decommissioning"}
ALLOCATED = {"ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io"}
NO_FINALIZERS = {"metadata": {"finalizers": None}}
BRIDGE_FOR = "ipwarden.internal/bridge-for"
DRY_RUN = "?dryRun=All"
AS_API_SERVER = ("--as=system:apiserver", "--as-group=system:masters")  # for kubectl


def manifest(api_version, kind, key, meta=None, **body):
    namespace, _, name = key.rpartition("/")
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **(meta or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def service_cidr(name, *cidrs, **meta):
    return manifest(f"networking.k8s.io/{networking_version()}", "ServiceCIDR", name, meta, spec={"cidrs": list(cidrs)})


def ip_address_of(ip, service_key, **meta):
    namespace, name = service_key.split("/")
    spec = {"parentRef": {"group": "", "resource": "services", "namespace": namespace, "name": name}}
    return manifest(
        f"networking.k8s.io/{networking_version()}", "IPAddress", ip, {"labels": ALLOCATED, **meta}, spec=spec
    )


def service(key, *ips, spec=None, **meta):
    pinned = {"clusterIP": ips[0], "clusterIPs": list(ips)} if ips else {}
    if len(ips) == 2:
        pinned["ipFamilyPolicy"] = "RequireDualStack"
    return manifest("v1", "Service", key, meta, spec={"ports": [{"port": 80}], **pinned, **(spec or {})})


def helper_of(owner, role="bridge", uid="1"):
    """The name and the metadata of a Service that `move` made for this one."""
    references = [{"apiVersion": "v1", "kind": "Service", "name": owner, "uid": uid}]
    return f"{owner}-{role}-0a1b2c", {"labels": {f"ipwarden.internal/{role}-for": owner}, "ownerReferences": references}


def external_node(key, *ips, interface=None, **meta):
    named = {} if interface is None else {"name": interface}
    interfaces = [{**named, **({"ips": list(ips)} if ips else {})}]
    return manifest("crd.antrea.io/v1alpha1", "ExternalNode", key, meta, spec={"interfaces": interfaces})


def namespace(name, **meta):
    return manifest("v1", "Namespace", name, meta)


def review(operation, new=None, old=None, user="someone", dry_run=False):
    group, _, version = (new or old)["apiVersion"].rpartition("/")
    request = {
        "uid": "3f6c1c0e",
        "kind": {"group": group, "version": version, "kind": (new or old)["kind"]},
        "operation": operation,
        "userInfo": {"username": user},
        "dryRun": dry_run,
        "object": new,
        "oldObject": old,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def holds(cidr, ip):
    network, address = ip_network(cidr), ip_address(ip)
    reserved = [network.network_address, *([network.broadcast_address] if network.version == 4 else [])]
    return address in network and address not in reserved


def orphaned(cluster):
    """The ClusterIPs that no range holds."""
    services = cluster.list("Service")
    cidrs = [cidr for item in cluster.list("ServiceCIDR") for cidr in item["spec"]["cidrs"]]
    ips = [ip for item in services for ip in item["spec"].get("clusterIPs", []) if ip != "None"]
    return sorted(ip for ip in ips if not any(holds(cidr, ip) for cidr in cidrs))


def allocated(key, ip, **meta):
    """A Service, and the IPAddress that the API server wrote for it."""
    return [service(key, ip, **meta), ip_address_of(ip, key)]


def node(name, *pod_cidrs, ip=None):
    addresses = [{"type": "Hostname", "address": name}, *([{"type": "InternalIP", "address": ip}] if ip else [])]
    spec = {"podCIDR": pod_cidrs[0], "podCIDRs": list(pod_cidrs)} if pod_cidrs else {}
    return manifest("v1", "Node", name, spec=spec, status={"addresses": addresses})


def pod(key, ip=None, account="default", **meta):
    spec = {"serviceAccountName": account, "containers": [{"name": "main", "image": "private-image"}]}
    ready = {"phase": "Running", "podIP": ip, "conditions": [{"type": "Ready", "status": "True"}]}
    return manifest("v1", "Pod", key, meta, spec=spec, status=ready if ip else {})


def endpoint(ip, pod=None, **conditions):
    namespace, _, name = (pod or "").partition("/")
    target = {"targetRef": {"kind": "Pod", "namespace": namespace, "name": name}} if pod else {}
    return {"addresses": [ip], "conditions": conditions, **target}


def endpoint_slice(key, service_name, *endpoints, port=8080, family="IPv4"):
    meta = {"labels": {"kubernetes.io/service-name": service_name}} if service_name else {}
    listed = [endpoint(entry) if isinstance(entry, str) else entry for entry in endpoints]
    ports = [{"name": "", "port": port, "protocol": "TCP"}]
    return manifest(
        "discovery.k8s.io/v1", "EndpointSlice", key, meta, addressType=family, endpoints=listed, ports=ports
    )


def exported(key, to, *ips, spec=None):
    return service(key, *ips, spec=spec, annotations={"networking.istio.io/exportTo": to})


def external_entity(key, *ips, owner=None, spec=None, **meta):
    if owner:
        reference = {"apiVersion": "crd.antrea.io/v1alpha1", "kind": "ExternalNode", "name": owner, "uid": "0"}
        meta["ownerReferences"] = [reference]
    body = {"endpoints": [{"ip": ip} for ip in ips], **({"externalNode": owner} if owner else {}), **(spec or {})}
    return manifest("crd.antrea.io/v1alpha2", "ExternalEntity", key, meta, spec=body)


def work(key, *manifests, service_name="web", labels=None, **meta):
    """As Karmada's reporter makes one, for a Service in `default`. A label that is None is left out."""
    labels = {
        "endpointslice.karmada.io/name": service_name,
        "endpointslice.karmada.io/namespace": "default",
        "work.karmada.io/permanent-id": "id-" + key.replace("/", "-"),
        "propagation.karmada.io/instruction": "suppressed",
        **(labels or {}),
    }
    meta = {"labels": {k: v for k, v in labels.items() if v is not None}, "finalizers": [KARMADA_FINALIZER], **meta}
    return manifest("work.karmada.io/v1alpha1", "Work", key, meta, spec={"workload": {"manifests": list(manifests)}})


def cilium_endpoint(key, identity=1, ip="10.0.0.1", pod_uid=None, **status):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": key.rpartition("/")[2], "uid": pod_uid}
    meta = {"ownerReferences": [owner]} if pod_uid else {}
    status = {"identity": {"id": identity}, "networking": {"addressing": [{"ipv4": ip}], "node": "10.9.0.1"}, **status}
    return manifest(
        "cilium.io/v2", "CiliumEndpoint", key, meta, status={k: v for k, v in status.items() if v is not None}
    )


def cilium_slice(name, *endpoints, scope="default"):
    entries = [
        {"name": e["metadata"]["name"], "id": e["status"]["identity"]["id"], "networking": e["status"]["networking"]}
        for e in endpoints
    ]
    return manifest("cilium.io/v2alpha1", "CiliumEndpointSlice", name, namespace=scope, endpoints=entries)
