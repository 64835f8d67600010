"""Minimal valid manifests, and an oracle for the guarantee that shares no code with the product."""

from ipaddress import ip_address, ip_network

from tests.harness.controlplane import networking_version

FINALIZER = "networking.k8s.io/service-cidr-finalizer"
DRAIN = {"ipwarden.internal/drain": "true"}
BREAK_GLASS = {"ipwarden.internal/allow-orphans": "decommissioning"}
ALLOCATED = {"ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io"}
NO_FINALIZERS = {"metadata": {"finalizers": None}}
DRY_RUN = "?dryRun=All"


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
