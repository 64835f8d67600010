"""Works out which allocator serves a load balancer, and which addresses the load balancer asks for."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from webhook.addressplan.allocation.outcome import Flaw, Outcome
from webhook.addressplan.allocation.pool_set import Pool, PoolSet
from webhook.engine.allocator import Allocator, Balancer, Namespaces, Pin, pins
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.service import Service
from webhook.model.templates import UNKNOWN
from webhook.model.text import listing


class AllocationInputs(NamedTuple):
    """Everything that the allocators base their decisions on, at one point in time."""

    balancers: Sequence[Balancer]
    pool_sets: Mapping[str, PoolSet]  # by product, for every allocator
    namespaces: Namespaces
    families: tuple[str, ...]  # of the cluster's Services, the primary first; empty if they are not known
    complete_products: Collection[str]  # the products of which every pool is known
    knows: Collection[str] = ()
    installed: Collection[str] = ()  # the products that a release installs to serve Services without a class


class Request(NamedTuple):
    """What one load balancer asks for, which allocator it asks, and what it had before the change."""

    balancer: Balancer
    candidates: Sequence[Allocator]
    pool_set: PoolSet | None  # the pools of the most likely candidate
    pins: tuple[Pin, ...]
    flaw: Flaw | None
    assigned: tuple[int, ...]
    was: Outcome | None
    is_edited: bool

    @property
    def ips(self) -> tuple[int, ...]:
        return tuple(pin.ip for pin in self.pins)

    @property
    def is_invalid(self) -> bool:
        return self.flaw is not None and self.flaw.cause == "invalid"

    @property
    def is_switched(self) -> bool:
        """Whether the change hands it from one allocator to another."""
        return bool(self.pool_set and self.was and self.had_pools and self.was.allocator is not self.pool_set.allocator)

    @property
    def had_pools(self) -> tuple[Pool, ...]:
        """The pools that its addresses came from before the change."""
        return self.was.pools if self.was and self.was.is_served else ()

    @property
    def has_unknown_address(self) -> bool:
        return bool(self.had_pools) and not (self.assigned or self.is_edited)


def _is_replaced(pool_set: PoolSet, inputs: AllocationInputs, was: Outcome | None) -> bool:
    """Return whether the change removes an allocator's last pool, and another allocator's pools take their place."""
    if not pool_set.is_emptied:
        return False
    old_pools = was.pools if was else ()
    return any(
        other.gains_first_pool or any(pool.overlaps(old) for pool in other.pools for old in old_pools)
        for other in inputs.pool_sets.values()
    )


def _candidates(balancer: Balancer, inputs: AllocationInputs, was: Outcome | None) -> list[Allocator]:
    """Return the allocators that may serve a load balancer: those that it names, or else those that have pools.

    The list is empty for a cloud's load balancer.
    """
    known = [pool_set.allocator for pool_set in inputs.pool_sets.values()]
    if balancer.class_name:
        return [allocator for allocator in known if allocator.serves_class(balancer.class_name)]
    with_pools = [allocator for allocator in known if inputs.pool_sets[allocator.product].objects]
    willing = [allocator for allocator in with_pools if not inputs.pool_sets[allocator.product].ignores(balancer)]
    with_pools = willing if any(allocator.serves_by_default for allocator in willing) else with_pools
    unasked = [allocator for allocator in with_pools if allocator.serves_by_default]
    if named := [
        allocator for allocator in known if any(key.startswith(allocator.annotations) for key in balancer.annotations)
    ]:
        replaced = [allocator for allocator in named if _is_replaced(inputs.pool_sets[allocator.product], inputs, was)]
        present = [
            allocator
            for allocator in named
            if allocator in with_pools or not (allocator.checks_pins or allocator in replaced)
        ]
        is_gone = all(
            (allocator.product in inputs.complete_products or allocator in replaced) and allocator.serves_by_default
            for allocator in named
        )
        return present or (unasked if is_gone else []) or named
    # Cilium gives its own Gateways their address. Istio asks for it by loadBalancerIP. Others make it an external IP.
    if isinstance(balancer.obj, Gateway) and balancer.implementation != "istio":
        return [allocator for allocator in known if allocator.product == balancer.implementation]
    return unasked or (
        [was.allocator] if was and was.allocator and was.allocator.serves_by_default and was.pools else []
    )


def _installed_for(balancer: Balancer, inputs: AllocationInputs) -> list[Allocator]:
    """Return the allocators that are known only from their release, and would serve a load balancer.

    Their pools are out of sight, as when a hook applies them, but their rules for sharing an address still hold.
    """
    if balancer.class_name or isinstance(balancer.obj, Gateway):
        return []
    return [pool_set.allocator for product, pool_set in inputs.pool_sets.items() if product in inputs.installed]


def _chosen(
    candidates: list[Allocator], ips: Sequence[int], inputs: AllocationInputs, was: Outcome | None
) -> PoolSet | None:
    """Return the pools of the most likely candidate.

    That is the one whose pools have the address, or else the one that served it before, or else one that needs no pool.
    """
    former = was.allocator if was and was.pools else None
    pool_sets = [
        inputs.pool_sets[allocator.product]
        for allocator in sorted(candidates, key=lambda allocator: (allocator is not former, allocator.checks_pins))
    ]
    return next(
        (pool_set for pool_set in pool_sets if any(any(pool_set.at(ip)) for ip in ips[:2])),
        pool_sets[0] if pool_sets else None,
    )


def _unread(balancer: Balancer, pool_set: PoolSet, inputs: AllocationInputs, was: Outcome | None) -> Flaw | None:
    """Return a flaw if the pin is in the annotation of an allocator that the cluster does not have."""
    for other in (rival.allocator for rival in inputs.pool_sets.values() if rival is not pool_set):
        if (written := balancer.pin_annotation(*other.pin_keys)) and (stray_pins := pins("", *written.text.split(","))):
            own = listing(pool_set.allocator.pin_keys[:1] or ["spec.loadBalancerIP"])
            why = (
                f"{pool_set.allocator.product} does not read this annotation of {other.product}; write the pin as {own}"
            )
            # Unless it is seen to go, that allocator may be set up from elsewhere.
            has_gone = was is not None and was.allocator is other and bool(was.pools)
            return Flaw("unread", why, stray_pins[0].ip, written.field, is_certain=has_gone)
    return None


def families_of(balancer: Balancer, inputs: AllocationInputs, is_edited: bool) -> tuple[str, ...]:
    """Return a Service's IP families, or nothing if they are not known.

    The API server adds a second family when the policy is edited.
    """
    if not isinstance(balancer.obj, Service):
        return ()
    if balancer.family_policy == "RequireDualStack":
        return tuple(net.FAMILIES)
    if balancer.family_policy == "PreferDualStack" and (is_edited or not balancer.families):
        return inputs.families or (balancer.families if len(balancer.families) > 1 else ())
    return balancer.families or inputs.families[:1]


def _signature(balancer: Balancer) -> object:
    """Return the fields that an allocator looks at. A load balancer counts as edited if they change."""
    obj = balancer.obj
    asks = obj.balancer_annotations if isinstance(obj, Service) else balancer.annotations
    selector = balancer.selector if balancer.local else {}
    return (
        asks,
        balancer.generic_pin_texts,
        balancer.ports,
        balancer.class_name,
        balancer.local,
        selector,
        balancer.family_policy,
        obj.metadata.labels,
    )


def request_of(balancer: Balancer, inputs: AllocationInputs, was: Outcome | None, is_change: bool) -> Request | None:
    """Build a load balancer's request. Return None if one of its pins is still a template."""
    keys = [key for pool_set in inputs.pool_sets.values() for key in pool_set.allocator.pin_keys]
    annotated = [balancer.annotations[key] for key in keys if key in balancer.annotations]
    if any(UNKNOWN.search(text) for text in (*annotated, *(field.text for field in balancer.generic_pin_texts))):
        return None
    assigned = was.after if was else tuple(balancer.assigned)
    is_edited = is_change and (
        was is None or (was.balancer.obj is not balancer.obj and _signature(was.balancer) != _signature(balancer))
    )
    candidates = _candidates(balancer, inputs, was)
    written = [pin.ip for text in annotated for pin in pins("", *text.split(","))] + [
        pin.ip for pin in balancer.generic_pins
    ]
    pool_set = _chosen(candidates, written or assigned, inputs, was)
    if pool_set is None:
        candidates = _installed_for(balancer, inputs)
        return Request(balancer, candidates, None, tuple(balancer.generic_pins), None, assigned, was, is_edited)
    balancer = balancer._replace(settings=pool_set.settings) if pool_set.settings else balancer
    asked, error = pool_set.allocator.requested_pins(balancer)
    flaw = error and Flaw("invalid", error.message, asked[0].ip if asked else None, error.field)
    return Request(
        balancer,
        candidates,
        pool_set,
        asked,
        flaw or (None if asked else _unread(balancer, pool_set, inputs, was)),
        assigned,
        was,
        is_edited,
    )
