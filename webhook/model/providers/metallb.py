"""Models MetalLB's pools, advertisements and BGP peers."""

from msgspec import field

from webhook.model.bgp import BGP_PORT, Number, SecretName
from webhook.model.kind import Provider, announcing, custom
from webhook.model.meta import Model, Object
from webhook.model.selectors import Selector


class Allocation(Model, frozen=True):
    priority: int = 0
    namespaces: tuple[str, ...] = ()
    namespace_selectors: tuple[Selector, ...] = ()
    service_selectors: tuple[Selector, ...] = ()


class PoolSpec(Model, frozen=True):
    addresses: tuple[str, ...] = ()
    auto_assign: bool = True
    avoid_buggy_ips: bool = field(default=False, name="avoidBuggyIPs")
    service_allocation: Allocation = Allocation()


class IPAddressPool(Object, frozen=True):
    spec: PoolSpec = PoolSpec()


class AdvertisementSpec(Model, frozen=True):
    ip_address_pools: tuple[str, ...] = ()
    ip_address_pool_selectors: tuple[Selector, ...] = ()
    node_selectors: tuple[Selector, ...] = ()
    service_selectors: tuple[Selector, ...] = ()
    interfaces: tuple[str, ...] = ()  # only in an L2Advertisement
    peers: tuple[str, ...] = ()  # only in a BGPAdvertisement, like the fields below
    local_pref: Number = 0
    aggregation_length: Number = 32
    aggregation_length_v6: Number = 128


class L2Advertisement(Object, frozen=True):
    spec: AdvertisementSpec = AdvertisementSpec()


class BGPAdvertisement(Object, frozen=True):
    spec: AdvertisementSpec = AdvertisementSpec()


class PeerSpec(Model, frozen=True):
    node_selectors: tuple[Selector, ...] = ()
    peer_address: str = ""
    peer_port: Number = BGP_PORT
    peer_asn: Number = field(default=0, name="peerASN")
    my_asn: Number = field(default=0, name="myASN")
    dynamic_asn: str = field(default="", name="dynamicASN")
    source_address: str = ""
    interface: str = ""
    vrf: str = ""
    password_secret: SecretName = SecretName()


class BGPPeer(Object, frozen=True):
    spec: PeerSpec = PeerSpec()


PROVIDER = Provider(
    "metallb",
    [
        custom(IPAddressPool, "metallb.io", ("v1beta1",), "ipaddresspools", namespaced=True),
        announcing(L2Advertisement, "metallb.io", ("v1beta1",), "l2advertisements", namespaced=True),
        announcing(BGPAdvertisement, "metallb.io", ("v1beta1",), "bgpadvertisements", namespaced=True),
        announcing(BGPPeer, "metallb.io", ("v1beta2", "v1beta1"), "bgppeers", namespaced=True),
    ],
    annotations=("metallb.io/", "metallb.universe.tf/"),
)
