"""MetalLB: its pools, and how a Service pins and shares an address."""

from collections.abc import Iterator

from webhook.engine.allocator import Allocator, Balancer, repeated_port
from webhook.engine.claim import Claim, pool
from webhook.engine.claimant import claimant
from webhook.engine.declarer import chart
from webhook.engine.feature import Feature
from webhook.engine.settings import Settings
from webhook.model import net
from webhook.model.providers.metallb import PROVIDER, IPAddressPool


@claimant(IPAddressPool, "load-balancers", pools=True, product="metallb")
def pools(obj: IPAddressPool) -> Iterator[Claim]:
    for index, text in enumerate(obj.spec.addresses):
        for span in net.read_spans(text):
            yield pool(span, "load-balancers", f"spec.addresses[{index}]", manual=not obj.spec.auto_assign)


@chart("metallb", "configInline")
def inline_pools(values: Settings) -> Iterator[Claim]:
    """Up to 0.12, pools were in a ConfigMap, which the chart made from these."""
    for each in values.each("configInline[address-pools]"):
        for entry in each.each("addresses"):
            for span in net.read_spans(entry.text("")):
                yield pool(
                    span, "load-balancers", entry.path, product="metallb", manual=not each.is_on("auto-assign", True)
                )


def _keys(name: str) -> tuple[str, ...]:
    return tuple(prefix + name for prefix in PROVIDER.annotations)


def _conflict(one: Balancer, other: Balancer) -> str:
    keys = {each.annotation(*_keys("allow-shared-ip")) for each in (one, other)}
    if len(keys) > 1 or "" in keys:
        return "they lack an equal metallb.io/allow-shared-ip"
    if (one.local or other.local) and (one.local != other.local or one.selector != other.selector):
        return "they need the external traffic policy Cluster, or both Local with equal selectors"
    return repeated_port(one, other)


def _refuses(claim: Claim, balancer: Balancer, ip: int) -> bool:
    if not isinstance(claim.owner, IPAddressPool):
        return False
    spec, named = claim.owner.spec, balancer.annotation(*_keys("address-pool"))
    allocation = spec.service_allocation
    elsewhere = (
        allocation.namespaces
        and not allocation.namespace_selectors
        and balancer.obj.namespace not in allocation.namespaces
    )
    buggy = spec.avoid_buggy_ips and net.family_of(ip) == "IPv4" and ip & 255 in (0, 255)
    return named not in ("", claim.owner.name) or bool(elsewhere) or buggy


ALLOCATOR = Allocator(
    "metallb",
    PROVIDER.annotations,
    _keys("loadBalancerIPs"),
    lambda name: "metallb" in name,
    _conflict,
    pool_refuses=_refuses,
)
FEATURE = Feature(claimants=[pools], charts=[inline_pools], allocators=[ALLOCATOR])
