"""Calico's BGP peers, which learn the addresses that it announces, and the filters of what they are sent."""

from typing import Any

from msgspec import field

from webhook.model.bgp import Number, SecretName
from webhook.model.kind import announcing
from webhook.model.meta import Model, Object


class Password(Model, frozen=True):
    secret_key_ref: SecretName = SecretName()


class PeerSpec(Model, frozen=True):
    node: str = ""
    node_selector: str = ""  # in Calico's own syntax
    peer_selector: str = ""  # set if the peers are other Nodes of the cluster
    peer_ip: str = field(default="", name="peerIP")
    as_number: Number = 0
    local_as_number: Number = field(default=0, name="localASNumber")
    password: Password = Password()
    filters: tuple[str, ...] = ()


class CalicoBGPPeer(Object, frozen=True):
    KIND = "BGPPeer"
    spec: PeerSpec = PeerSpec()


class CalicoV3BGPPeer(CalicoBGPPeer, frozen=True):
    """The same peers again, as Calico's API server shows them."""


class FilterRule(Model, frozen=True):
    action: str = ""
    cidr: str = ""
    match_operator: str = ""
    source: str = ""
    # These narrow a rule further, and are not evaluated.
    prefix_length: Any = None
    interface: Any = None
    peer_type: Any = None
    communities: Any = None
    as_path_prefix: Any = None
    priority: Any = None

    @property
    def has_other_criteria(self) -> bool:
        return any(
            (self.prefix_length, self.interface, self.peer_type, self.communities, self.as_path_prefix, self.priority)
        )


class FilterSpec(Model, frozen=True):
    export_v4: tuple[FilterRule, ...] = ()
    export_v6: tuple[FilterRule, ...] = ()


class BGPFilter(Object, frozen=True):
    spec: FilterSpec = FilterSpec()


class BGPV3Filter(BGPFilter, frozen=True):
    """The same filters again, as Calico's API server shows them."""


KINDS = [
    announcing(BGPFilter, "crd.projectcalico.org", ("v1",), "bgpfilters"),
    announcing(BGPV3Filter, "projectcalico.org", ("v3",), "bgpfilters")._replace(view_of=BGPFilter),
    announcing(CalicoBGPPeer, "crd.projectcalico.org", ("v1",), "bgppeers"),
    announcing(CalicoV3BGPPeer, "projectcalico.org", ("v3",), "bgppeers")._replace(view_of=CalicoBGPPeer),
]
