"""The settings of Cilium's BGP sessions and routes that a router must agree with."""

from collections.abc import Iterator

from webhook.model.bgp import BGP_PORT, Session, is_internal, session_of, unless_default
from webhook.model.cilium_announcements import (
    Advertisement,
    CiliumBGPClusterConfig,
    CiliumBGPPeerConfig,
    VirtualRouter,
)

_DEFAULT_PREFERENCE = 100


def chain_sessions(
    cluster: CiliumBGPClusterConfig, config: CiliumBGPPeerConfig, entry: Advertisement, afi: str
) -> Iterator[Session]:
    """Yield a session for each peer that uses a peer config, with what one entry of an advertisement sends it."""
    preference = unless_default(entry.attributes.local_preference, _DEFAULT_PREFERENCE)
    for instance in cluster.spec.bgp_instances:
        for peer in instance.peers:
            if peer.peer_config_ref.name == config.name:
                yield session_of(
                    peerAddress=peer.peer_address,
                    peerASN=peer.peer_asn,
                    localASN=instance.local_asn,
                    peerPort=unless_default(config.spec.transport.peer_port, BGP_PORT),
                    authSecretRef=config.spec.auth_secret_ref,
                    localPreference=is_internal(instance.local_asn, peer.peer_asn) and preference,
                    aggregationLengthIPv4=afi == "ipv4" and unless_default(entry.service.aggregation_length_ipv4, 32),
                    aggregationLengthIPv6=afi == "ipv6" and unless_default(entry.service.aggregation_length_ipv6, 128),
                )


def router_sessions(router: VirtualRouter) -> Iterator[Session]:
    """Yield a session for each neighbor in a peering policy, in the form that the newer objects would give it."""
    for neighbor in router.neighbors:
        yield session_of(
            peerAddress=neighbor.peer_address.partition("/")[0],
            peerASN=neighbor.peer_asn,
            localASN=router.local_asn,
            peerPort=unless_default(neighbor.peer_port, BGP_PORT),
            authSecretRef=neighbor.auth_secret_ref,
        )
