"""The objects that make Cilium announce an address: its L2 policy, and both generations of its BGP objects."""

from msgspec import field

from webhook.model.bgp import BGP_PORT, Number
from webhook.model.kind import announcing
from webhook.model.meta import Model, Object
from webhook.model.selectors import Selector

LOAD_BALANCER_IP = "LoadBalancerIP"


class L2PolicySpec(Model, frozen=True):
    load_balancer_ips: bool = field(default=False, name="loadBalancerIPs")
    interfaces: tuple[str, ...] = ()  # regular expressions
    service_selector: Selector = Selector()
    node_selector: Selector = Selector()


class CiliumL2AnnouncementPolicy(Object, frozen=True):
    spec: L2PolicySpec = L2PolicySpec()


class PeerConfigRef(Model, frozen=True):
    name: str = ""


class Peer(Model, frozen=True):
    peer_config_ref: PeerConfigRef = PeerConfigRef()
    peer_address: str = ""
    peer_asn: Number = field(default=0, name="peerASN")


class Instance(Model, frozen=True):
    peers: tuple[Peer, ...] = ()
    local_asn: Number = field(default=0, name="localASN")


class ClusterConfigSpec(Model, frozen=True):
    node_selector: Selector = Selector()
    bgp_instances: tuple[Instance, ...] = ()


class CiliumBGPClusterConfig(Object, frozen=True):
    spec: ClusterConfigSpec = ClusterConfigSpec()


class PeerFamily(Model, frozen=True):
    afi: str = ""
    advertisements: Selector | None = None  # an absent selector matches nothing, and an empty one everything


class Transport(Model, frozen=True):
    peer_port: Number = BGP_PORT


class PeerConfigSpec(Model, frozen=True):
    families: tuple[PeerFamily, ...] = ()
    transport: Transport = Transport()
    auth_secret_ref: str = ""


class CiliumBGPPeerConfig(Object, frozen=True):
    spec: PeerConfigSpec = PeerConfigSpec()


class ServiceOptions(Model, frozen=True):
    addresses: tuple[str, ...] = ()
    aggregation_length_ipv4: Number = field(default=32, name="aggregationLengthIPv4")
    aggregation_length_ipv6: Number = field(default=128, name="aggregationLengthIPv6")


class Attributes(Model, frozen=True):
    local_preference: Number = 100


class Advertisement(Model, frozen=True):
    advertisement_type: str = ""
    service: ServiceOptions = ServiceOptions()
    selector: Selector | None = None  # an absent one matches nothing
    attributes: Attributes = Attributes()


class AdvertisementSpec(Model, frozen=True):
    advertisements: tuple[Advertisement, ...] = ()


class CiliumBGPAdvertisement(Object, frozen=True):
    spec: AdvertisementSpec = AdvertisementSpec()


class Neighbor(Model, frozen=True):
    peer_address: str = ""
    peer_port: Number = BGP_PORT
    peer_asn: Number = field(default=0, name="peerASN")
    auth_secret_ref: str = ""


class VirtualRouter(Model, frozen=True):
    neighbors: tuple[Neighbor, ...] = ()
    local_asn: Number = field(default=0, name="localASN")
    service_selector: Selector | None = None  # an absent one matches nothing
    service_advertisements: tuple[str, ...] = (LOAD_BALANCER_IP,)


class PeeringPolicySpec(Model, frozen=True):
    node_selector: Selector = Selector()
    virtual_routers: tuple[VirtualRouter, ...] = ()


class CiliumBGPPeeringPolicy(Object, frozen=True):
    spec: PeeringPolicySpec = PeeringPolicySpec()


KINDS = [
    announcing(CiliumL2AnnouncementPolicy, "cilium.io", ("v2alpha1", "v2"), "ciliuml2announcementpolicies"),
    announcing(CiliumBGPClusterConfig, "cilium.io", ("v2", "v2alpha1"), "ciliumbgpclusterconfigs"),
    announcing(CiliumBGPPeerConfig, "cilium.io", ("v2", "v2alpha1"), "ciliumbgppeerconfigs"),
    announcing(CiliumBGPAdvertisement, "cilium.io", ("v2", "v2alpha1"), "ciliumbgpadvertisements"),
    announcing(CiliumBGPPeeringPolicy, "cilium.io", ("v2alpha1",), "ciliumbgppeeringpolicies"),
]
