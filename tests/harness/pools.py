"""Minimal manifests of what network plugins and load balancers keep their addresses in."""

from tests.harness.objects import manifest, service

METALLB_PIN, CILIUM_PIN = "metallb.io/loadBalancerIPs", "lbipam.cilium.io/ips"


def calico_pool(cidr, name="pool", **spec):
    return manifest("crd.projectcalico.org/v1", "IPPool", name, spec={"cidr": cidr, **spec})


def calico_block(cidr, allocations=(0, None), node="worker"):
    spec = {
        "cidr": cidr,
        "affinity": f"host:{node}",
        "allocations": list(allocations),
        "unallocated": [],
        "attributes": [],
        "strictAffinity": False,
    }
    return manifest("crd.projectcalico.org/v1", "IPAMBlock", cidr.replace(".", "-").replace("/", "-"), spec=spec)


def installation(*cidrs):
    pools = [{"cidr": cidr} for cidr in cidrs]
    return manifest("operator.tigera.io/v1", "Installation", "default", spec={"calicoNetwork": {"ipPools": pools}})


def bgp_configuration(*cidrs):
    spec = {"serviceClusterIPs": [{"cidr": cidr} for cidr in cidrs]}
    return manifest("crd.projectcalico.org/v1", "BGPConfiguration", "default", spec=spec)


def cilium_config(cidr="10.0.0.0/8", ipam="cluster-pool"):
    data = {"ipam": ipam, "cluster-pool-ipv4-cidr": cidr, "cluster-pool-ipv4-mask-size": "24"}
    return manifest("v1", "ConfigMap", "kube-system/cilium-config", data=data)


def cilium_node(name, *cidrs, **spec):
    return manifest("cilium.io/v2", "CiliumNode", name, spec={"ipam": {"podCIDRs": list(cidrs)}, **spec})


def cilium_pod_pool(cidr):
    return manifest("cilium.io/v2alpha1", "CiliumPodIPPool", "pool", spec={"ipv4": {"cidrs": [cidr], "maskSize": 27}})


def cilium_pool(*blocks, **spec):
    blocks = [{"cidr": block} if isinstance(block, str) else block for block in blocks]
    return manifest("cilium.io/v2", "CiliumLoadBalancerIPPool", "pool", spec={"blocks": blocks, **spec})


def antrea_pool(cidr, name="pool", vlan=0):
    subnet = {"gateway": cidr.partition("/")[0][:-1] + "1", "prefixLength": int(cidr.partition("/")[2]), "vlan": vlan}
    return manifest("crd.antrea.io/v1beta1", "IPPool", name, spec={"ipRanges": [{"cidr": cidr}], "subnetInfo": subnet})


def external_pool(start, end):
    spec = {"ipRanges": [{"start": start, "end": end}], "nodeSelector": {}}
    return manifest("crd.antrea.io/v1beta1", "ExternalIPPool", "pool", spec=spec)


def egress(ip):
    return manifest("crd.antrea.io/v1beta1", "Egress", "out", spec={"appliedTo": {}, "egressIP": ip})


def metallb_pool(*addresses, name="pool", meta=None, **spec):
    spec = {"addresses": list(addresses), **spec}
    return manifest("metallb.io/v1beta1", "IPAddressPool", f"metallb-system/{name}", meta, spec=spec)


def kube_vip(**data):
    return manifest("v1", "ConfigMap", "kube-system/kubevip", data={k.replace("_", "-"): v for k, v in data.items()})


def kubeadm_config(pods, services="10.96.0.0/12"):
    text = f"kind: ClusterConfiguration\nnetworking:\n  podSubnet: {pods}\n  serviceSubnet: {services}\n"
    return manifest("v1", "ConfigMap", "kube-system/kubeadm-config", data={"ClusterConfiguration": text})


def balancer(key, annotations=None, has=None, port=80, **spec):
    """A Service of type LoadBalancer. `has` is the address that it was given."""
    spec = {"type": "LoadBalancer", "ports": [{"port": port}], **spec}
    status = {"status": {"loadBalancer": {"ingress": [{"ip": has}]}}} if has else {}
    return service(key, spec=spec, annotations=annotations or {}) | status


def gateway(key, *addresses, annotations=None):
    spec = {
        "gatewayClassName": "any",
        "listeners": [{"name": "web", "port": 80, "protocol": "HTTP"}],
        "addresses": [{"value": address} for address in addresses],
        "infrastructure": {"annotations": annotations or {}},
    }
    return manifest("gateway.networking.k8s.io/v1", "Gateway", key, spec=spec)
