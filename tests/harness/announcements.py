"""Minimal manifests of what announces load balancers' addresses."""

from tests.harness.objects import manifest


def labelled(obj, **labels):
    return obj | {"metadata": obj["metadata"] | {"labels": labels}}


def matching(**labels):
    return {"matchLabels": labels}


def l2(name="lan", namespace="metallb-system", **spec):
    return manifest("metallb.io/v1beta1", "L2Advertisement", f"{namespace}/{name}", **({"spec": spec} if spec else {}))


def bgp(**spec):
    return manifest("metallb.io/v1beta1", "BGPAdvertisement", "metallb-system/routed", spec=spec)


def peer(name="router", **spec):
    return manifest("metallb.io/v1beta2", "BGPPeer", f"metallb-system/{name}", spec={"myASN": 64512, **spec})


def l2_policy(**spec):
    return manifest("cilium.io/v2alpha1", "CiliumL2AnnouncementPolicy", "lan", spec={"loadBalancerIPs": True, **spec})


def cluster_config(peer_config="router", **spec):
    instance = {"peers": [{"name": "router", "peerAddress": "10.0.0.1", "peerConfigRef": {"name": peer_config}}]}
    return manifest("cilium.io/v2", "CiliumBGPClusterConfig", "all", spec={"bgpInstances": [instance], **spec})


def peer_config(afi="ipv4"):
    family = {"afi": afi, "safi": "unicast", "advertisements": matching(advertise="bgp")}
    return manifest("cilium.io/v2", "CiliumBGPPeerConfig", "router", spec={"families": [family]})


def cilium_advertisement(address="LoadBalancerIP", **entry):
    entry = {"advertisementType": "Service", "service": {"addresses": [address]}, **entry}
    advertisement = manifest("cilium.io/v2", "CiliumBGPAdvertisement", "services", spec={"advertisements": [entry]})
    return labelled(advertisement, advertise="bgp")


def peering_policy(name="old", **router):
    router = {"neighbors": [{"peerAddress": "10.0.0.1/32"}], **router}
    return manifest("cilium.io/v2alpha1", "CiliumBGPPeeringPolicy", name, spec={"virtualRouters": [router]})


def calico_peer(name="tor", api="projectcalico.org/v3", **spec):
    return manifest(api, "BGPPeer", name, spec={"peerIP": "192.168.9.1", "asNumber": 64512, **spec})


def calico_bgp(*cidrs):
    spec = {"serviceLoadBalancerIPs": [{"cidr": cidr} for cidr in cidrs]}
    return manifest("projectcalico.org/v3", "BGPConfiguration", "default", spec=spec)
