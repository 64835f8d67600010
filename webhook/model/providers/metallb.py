"""MetalLB's pools."""

from msgspec import field

from webhook.model.kind import Provider, custom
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


PROVIDER = Provider(
    "metallb",
    [custom(IPAddressPool, "metallb.io", ("v1beta1",), "ipaddresspools", namespaced=True)],
    annotations=("metallb.io/", "metallb.universe.tf/"),
)
