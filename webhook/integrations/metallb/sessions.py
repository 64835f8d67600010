"""The settings of MetalLB's BGP sessions and routes that a router must agree with, and clashes of `localPref`."""

from collections.abc import Sequence

from webhook.model import net
from webhook.model.bgp import BGP_PORT, Session, is_internal, session_of, unless_default
from webhook.model.core import Node
from webhook.model.providers.metallb import AdvertisementSpec, BGPAdvertisement, BGPPeer


def session(advertisement: BGPAdvertisement, peer: BGPPeer, family: net.IPFamily) -> Session:
    route, spec = advertisement.spec, peer.spec
    carries_preference = spec.dynamic_asn == "internal" or is_internal(spec.my_asn, spec.peer_asn)
    return session_of(
        peerAddress=spec.peer_address,
        peerPort=unless_default(spec.peer_port, BGP_PORT),
        peerASN=spec.peer_asn,
        myASN=spec.my_asn,
        dynamicASN=spec.dynamic_asn,
        sourceAddress=spec.source_address,
        interface=spec.interface,
        vrf=spec.vrf,
        passwordSecret=spec.password_secret.name,
        localPref=carries_preference and route.local_pref,
        aggregationLength=family == "IPv4" and unless_default(route.aggregation_length, 32),
        aggregationLengthV6=family == "IPv6" and unless_default(route.aggregation_length_v6, 128),
    )


def _have_a_common_node(one: AdvertisementSpec, other: AdvertisementSpec, nodes: Sequence[Node]) -> bool:
    """Where the Nodes are not known, different selectors are taken to be for different Nodes."""
    if not (one.node_selectors and other.node_selectors):
        return True
    if not nodes:
        return any(selector in other.node_selectors for selector in one.node_selectors)
    return any(
        all(any(selector.matches(node.metadata.labels) for selector in spec.node_selectors) for spec in (one, other))
        for node in nodes
    )


def preferences_clash(one: AdvertisementSpec, other: AdvertisementSpec, nodes: Sequence[Node]) -> bool:
    """Return whether two advertisements would give one route two local preferences, if they cover the same pool."""
    if str(one.local_pref) == str(other.local_pref):
        return False
    if one.aggregation_length != other.aggregation_length and one.aggregation_length_v6 != other.aggregation_length_v6:
        return False
    if one.peers and other.peers and set(one.peers).isdisjoint(other.peers):
        return False
    return _have_a_common_node(one, other, nodes)
