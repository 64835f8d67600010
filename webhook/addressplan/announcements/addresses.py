"""The addresses that load balancers have or may get, in the form in which announcers are asked about them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.addressplan.allocation.outcome import Outcome
from webhook.addressplan.allocation.pool_set import Key, Pool, key_of
from webhook.addressplan.allocation.requests import AllocationInputs, families_of, request_of
from webhook.engine.allocator import Balancer
from webhook.engine.announcer import Address
from webhook.engine.claim import Declaration
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.selectors import Labels
from webhook.model.service import Service


class Holding(NamedTuple):
    """What one load balancer has in one IP family."""

    obj: Object
    addresses: Sequence[Address]
    is_one_of: bool  # it has only one of these, and nothing shows which

    @property
    def pools(self) -> list[Object]:
        return list({key_of(address.pool): address.pool for address in self.addresses if address.pool}.values())

    @property
    def ips(self) -> list[str]:
        return [net.format_ip(address.ip) for address in self.addresses if address.ip is not None]


def written_labels(obj: Object) -> Mapping[str, str]:
    """Return the labels that a load balancer gives its Service."""
    return obj.spec.infrastructure.labels if isinstance(obj, Gateway) else obj.metadata.labels


def _service_of(balancer: Balancer, earlier: Balancer | None) -> Address:
    """Describe the Service, as yet without an address."""
    obj = balancer.obj
    if isinstance(obj, Service):
        return Address("IPv4", None, None, (), "", Labels.of(obj), obj.name, obj.namespace, balancer.class_name)
    labels = written_labels(obj)
    dropped = frozenset(written_labels(earlier.obj).keys() - labels.keys() if earlier else ())
    namespace = obj.namespace if isinstance(obj, Declaration) or balancer.implementation in ("cilium", "istio") else ""
    known = Labels(labels, are_all=False)
    return Address("IPv4", None, None, (), "", known, "", namespace, balancer.class_name or None, dropped)


def _in_pool(service: Address, family: net.IPFamily, ip: int | None, pool: Pool | None) -> Address:
    if pool is None:
        return service._replace(family=family, ip=ip)
    return service._replace(family=family, ip=ip, pool=pool.owner, entries=pool.claims, allocator=pool.first.product)


def holdings_of(
    outcome: Outcome, balancer: Balancer, earlier: Balancer | None, inputs: AllocationInputs
) -> Iterator[tuple[net.IPFamily, Holding]]:
    """`balancer` is the outcome's own, with the labels and the class that a chart's values give it."""
    service = _service_of(balancer, earlier)._replace(allocator=outcome.allocator.product if outcome.allocator else "")
    offered = [family for family in net.FAMILIES if any(family in pool.families for pool in outcome.pools)]
    wanted = families_of(balancer, inputs, outcome.is_edited) or offered[:1] or ["IPv4"]
    for family in net.FAMILIES:
        if outcome.after:
            ips = [ip for ip in outcome.after if net.family_of(ip) == family]
            pools = [next((pool for pool in outcome.pools if pool.has(ip)), None) for ip in ips]
            addresses = [_in_pool(service, family, ip, pool) for ip, pool in zip(ips, pools, strict=True)]
        elif family not in wanted:
            continue
        elif outcome.pools:
            fitting = (pool for pool in outcome.pools if family in pool.families)
            addresses = [_in_pool(service, family, None, pool) for pool in fitting]
        else:
            addresses = [_in_pool(service, family, None, None)]
        if addresses:
            yield family, Holding(balancer.obj, addresses, is_one_of=not outcome.after)


def likely_outcome(balancer: Balancer, inputs: AllocationInputs, held: Collection[Key] = ()) -> Outcome:
    """Find the pools of a load balancer that the allocation model leaves out, such as a chart's Service with no pin.

    It stays in the pools that it has `held`, as long as one of them serves it.
    """
    request = request_of(balancer, inputs, None, is_change=False)
    if request is None or request.pool_set is None:
        return Outcome(balancer, None, "keeps")
    pool_set, allocator = request.pool_set, request.pool_set.allocator
    if request.ips:
        pools = [pool for ip in request.ips for pool, _ in pool_set.at(ip)]
    else:
        names = allocator.named_pools(balancer)
        pools = [
            pool
            for pool in pool_set.pools
            if pool.enabled and (pool.owner.name in names if names else not pool.first.manual)
            if allocator.serves(pool.first, balancer, inputs.namespaces, not names) is not False
        ]
        pools = [pool for pool in pools if key_of(pool.owner) in held] or pools
    return Outcome(balancer, allocator, "keeps", after=request.ips, pools=tuple(pools))


def stand_ins(inputs: AllocationInputs) -> Iterator[tuple[net.IPFamily, Holding]]:
    """Yield for each pool a Service of which nothing is known. It stands for those that cannot be seen."""
    unknown = Address("IPv4", None, None, (), "", Labels({}, are_all=False))
    for pool_set in inputs.pool_sets.values():
        for pool in pool_set.pools if pool_set.allocator.announcer else ():
            for family in pool.families:
                yield family, Holding(pool.owner, [_in_pool(unknown, family, None, pool)], is_one_of=True)
