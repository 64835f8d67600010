"""Models Calico's pools, blocks and BGP configuration, and its operator's Installation."""

from typing import Self

from msgspec import field
from msgspec.structs import replace

from webhook.model import calico_announcements
from webhook.model.bgp import Number
from webhook.model.kind import Provider, custom
from webhook.model.meta import Model, Object


class PoolSpec(Model, frozen=True):
    cidr: str = ""
    block_size: int = 0
    allowed_uses: tuple[str, ...] = ()
    assignment_mode: str = ""
    disabled: bool = False
    disable_new_allocations: bool = False  # an Installation's name for `disabled`


class CalicoIPPool(Object, frozen=True):
    KIND = "IPPool"
    spec: PoolSpec = PoolSpec()


class CalicoV3IPPool(CalicoIPPool, frozen=True):
    """An IPPool in `projectcalico.org/v3`.

    Calico's API server shows the stored pools again in this version. If the CRDs are in this version, these are the
    only pools.
    """


class BlockSpec(Model, frozen=True):
    cidr: str = ""
    affinity: str | None = None
    allocations: tuple[int | None, ...] = ()
    deleted: bool = False


class IPAMBlock(Object, frozen=True):
    spec: BlockSpec = BlockSpec()

    @property
    def in_use(self) -> bool:
        return any(entry is not None for entry in self.spec.allocations)

    def trimmed(self) -> Self:
        return replace(self._keeping(labels=()), spec=replace(self.spec, allocations=(0,) if self.in_use else ()))


class CalicoNetwork(Model, frozen=True):
    ip_pools: tuple[PoolSpec, ...] | None = None  # None leaves the choice to the operator
    bgp: str = ""


class InstallationSpec(Model, frozen=True):
    calico_network: CalicoNetwork = CalicoNetwork()


class Installation(Object, frozen=True):
    spec: InstallationSpec = InstallationSpec()

    def inheriting(self, stored: Self) -> Self:
        """Keep the stored pools if the manifest lists none, because the operator writes its own choice back."""
        network = self.spec.calico_network
        if network.ip_pools is not None:
            return self
        return replace(self, spec=InstallationSpec(replace(network, ip_pools=stored.spec.calico_network.ip_pools)))


class Advertised(Model, frozen=True):
    cidr: str = ""


class BGPSpec(Model, frozen=True):
    service_cluster_ips: tuple[Advertised, ...] = field(default=(), name="serviceClusterIPs")
    service_load_balancer_ips: tuple[Advertised, ...] = field(default=(), name="serviceLoadBalancerIPs")
    service_load_balancer_aggregation: str = "Enabled"
    as_number: Number = 64512


class BGPConfiguration(Object, frozen=True):
    spec: BGPSpec = BGPSpec()


class BGPV3Configuration(BGPConfiguration, frozen=True):
    """A BGPConfiguration in `projectcalico.org/v3`, as Calico's API server shows it."""


PROVIDER = Provider(
    "calico",
    [
        custom(CalicoIPPool, "crd.projectcalico.org", ("v1",), "ippools"),
        custom(CalicoV3IPPool, "projectcalico.org", ("v3",), "ippools")._replace(view_of=CalicoIPPool),
        custom(IPAMBlock, "crd.projectcalico.org", ("v1",), "ipamblocks"),
        custom(BGPConfiguration, "crd.projectcalico.org", ("v1",), "bgpconfigurations")._replace(announces=True),
        custom(BGPV3Configuration, "projectcalico.org", ("v3",), "bgpconfigurations")._replace(
            view_of=BGPConfiguration
        ),
        custom(Installation, "operator.tigera.io", ("v1",), "installations"),
        *calico_announcements.KINDS,
    ],
    annotations=("projectcalico.org/loadBalancerIPs", "projectcalico.org/ipv"),
)
