"""Predicts each Service's outcome before and after a change, and finds the object to blame for each new flaw."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from webhook.addressplan.allocation.model import allocate
from webhook.addressplan.allocation.outcome import Outcome
from webhook.addressplan.allocation.pool_set import Key, PoolSet, key_of
from webhook.addressplan.allocation.requests import AllocationInputs
from webhook.addressplan.balancers import as_allocators_see
from webhook.engine.allocator import Balancer, Namespaces
from webhook.engine.claim import Claim, Declaration
from webhook.engine.context import Context
from webhook.model import net
from webhook.model.core import Namespace
from webhook.model.gateway import Gateway, GatewayClass
from webhook.model.meta import Change, Object
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.providers.cilium import CiliumConfig
from webhook.model.selectors import Labels
from webhook.model.service import Service

# The model also reads these kinds, for labels, the cluster's IP families, Gateways' controllers and Cilium's settings.
CONSULTED: tuple[type[Object], ...] = (Namespace, ServiceCIDR, GatewayClass, CiliumConfig)

_OWN_CAUSES = ("invalid", "taken", "race", "order", "families", "ignored", "dropped")  # an edit can cause these


def _with(objects: Iterable[Object], change: Change[Any] | None) -> list[Object]:
    """Return the objects as they are once the change, if there is one, has been applied."""
    if change is None:
        return list(objects)
    return [*(obj for obj in objects if key_of(obj) != key_of(change.subject)), *filter(None, [change.new])]


def _balancers(ctx: Context, change: Change[Any] | None, near: Change[Any] | None) -> list[Balancer]:
    """Return the load balancers to model. The webhook takes only those with an address in the pool that is edited."""
    if near and ctx.entry_point == "admission":
        spans = net.merged(pool.span for pool in ctx.plan.pools_of(near.versions[0]))
        owners = (claim.owner for span in spans for claim in ctx.plan.taken(span, "load-balancers"))
        objects = list({key_of(owner): owner for owner in owners if owner}.values())
    else:
        objects = _with((obj for kind in (Service, Gateway, Declaration) for obj in ctx.state.store(kind)), change)
    ended = {(kind.KIND, key) for kind, key, _ in ctx.released}  # each is represented by what it was made from
    return as_allocators_see((obj for obj in objects if key_of(obj) not in ended), ctx)


def _families(ctx: Context) -> tuple[str, ...]:
    """Return the IP families of the default ServiceCIDR, or else of the installer's Service ranges."""
    default = ctx.state.store(ServiceCIDR).get(DEFAULT_RANGE)
    declared = [
        claim for declaration in ctx.state.store(Declaration) for claim in declaration.claims if claim.role == "network"
    ]
    spans = (
        [prefix.span for prefix in default.prefixes]
        if default
        else [claim.span for claim in declared if claim.use == "services"]
    )
    return tuple(dict.fromkeys(net.family_of(span.first) for span in spans))


def _inputs(
    ctx: Context, change: Change[Any] | None, near: Change[Any] | None, earlier: AllocationInputs | None
) -> AllocationInputs:
    """Collect the pools, load balancers and Namespaces that the allocators see, with `change` applied."""
    plan, kinds = ctx.plan, ctx.plan.catalog.having(("load-balancers",), ("pool",))
    any(plan.pools(net.Span(0, 0), "load-balancers"))  # this search makes a live read fetch the pool kinds
    pools: defaultdict[str, dict[Key, tuple[Object, list[Claim]]]] = defaultdict(dict)
    products = {claimant.kind: claimant.product for claimant in kinds}
    for obj in _with((obj for kind in products for obj in ctx.state.store(kind)), change):
        if type(obj) in products and not obj.unreadable:
            claims = plan.pools_of(obj)
            own = [claim for claim in claims if claim.use == "load-balancers"]
            if own or not (claims or isinstance(obj, Declaration) or obj.KIND in ("ConfigMap", "Installation")):
                pools[own[0].product if own else products[type(obj)]][key_of(obj)] = obj, own
    install_namespaces = {
        declaration.facts["allocator"]: declaration.namespace
        for declaration in ctx.state.store(Declaration)
        if "allocator" in declaration.facts
    }
    pool_sets = {
        allocator.product: PoolSet(
            allocator,
            pools[allocator.product],
            install_namespaces.get(allocator.product, ""),
            earlier and earlier.pool_sets[allocator.product],
            allocator.settings(ctx.state),
        )
        for allocator in ctx.policy.allocators
    }
    namespaces = (obj for obj in _with(ctx.state.store(Namespace), change) if isinstance(obj, Namespace))
    return AllocationInputs(
        _balancers(ctx, change, near),
        pool_sets,
        Namespaces(
            {namespace.name: Labels.of(namespace) for namespace in namespaces}, Namespace in ctx.state.complete, {}
        ),
        _families(ctx),
        [
            product
            for product in pool_sets
            if "all-pools" in ctx.knows or plan.knows(product, "load-balancers", ("pool",))
        ],
        ctx.knows,
        {
            declaration.facts["default-allocator"]
            for declaration in ctx.state.store(Declaration)
            if "default-allocator" in declaration.facts and not declaration.variant
        },
    )


def _is_old(now: Outcome, was: Outcome | None) -> bool:
    """Return whether a Service had the same flaw, at least as certainly, before the change."""
    if not (now.flaw and was and was.flaw):
        return False
    is_same = (now.flaw.cause, now.flaw.ip, now.is_served) == (was.flaw.cause, was.flaw.ip, was.is_served)
    return (
        is_same
        and was.flaw.is_certain >= now.flaw.is_certain
        and (now.flaw.cause != "invalid" or now.flaw.why == was.flaw.why)
    )


class Forecast:
    """The outcome of every load balancer before and after a change. Without `after`, both are the present state."""

    def __init__(self, before: AllocationInputs, after: AllocationInputs | None = None) -> None:
        self.inputs_before, self.inputs = before, after or before
        self.before = allocate(before)
        self.after = allocate(after, self.before) if after else self.before
        self.blamed: defaultdict[Key, list[Outcome]] = defaultdict(list)  # the outcomes with a new flaw
        for key, now in self.after.items():
            was = self.before.get(key) if after else None
            if (
                now.flaw
                and not _is_old(now, was)
                and (culprit := next(self._culprits(now, was), None) if after else key)
            ):
                self.blamed[culprit].append(now)

    def _first_pool(self, claim: Claim | None) -> Key | None:
        """Return the key of the entry's pool if its allocator gets its first pools, and no other loses its last."""
        pool_sets = self.inputs.pool_sets
        if claim and claim.owner and pool_sets[claim.product].gains_first_pool:
            return None if any(pool_set.is_emptied for pool_set in pool_sets.values()) else key_of(claim.owner)
        return None

    def _culprits(self, now: Outcome, was: Outcome | None) -> Iterator[Key]:
        """Yield the keys of the objects whose change may have caused a new flaw, the most likely first."""
        assert now.flaw is not None
        obj = now.balancer.obj
        is_asked_for = now.flaw.ip is not None and now.flaw.ip not in now.before and bool(now.pins)
        is_own = now.flaw.cause in _OWN_CAUSES or is_asked_for
        is_unknown = not now.flaw.is_certain and now.flaw.cause == "refused"
        if now.is_edited and is_own and not is_unknown:
            yield key_of(obj)
        if now.flaw.cause == "switch" and (taker := self._first_pool(now.flaw.against)):
            yield taker
        if was:
            for pool in was.pools:
                pool_set = self.inputs.pool_sets[pool.first.product]
                if (kept := pool_set.objects.get(key_of(pool.owner))) is None or pool_set.is_changed(kept[0]):
                    yield key_of(pool.owner)
        if is_unknown:  # labels that are not known are worth a word only when the pool's selector changes
            return
        if now.is_edited:
            yield key_of(obj)
        if now.flaw.rival and self.after[key_of(now.flaw.rival.obj)].is_edited:
            yield key_of(now.flaw.rival.obj)
        old, new = self.inputs_before.namespaces.labels, self.inputs.namespaces.labels
        yield from ((Namespace.KIND, name) for name in (obj.namespace, *new) if old.get(name) != new.get(name))
        for pool_set in self.inputs.pool_sets.values():
            yield from (key for key, (pool, _) in pool_set.objects.items() if pool_set.is_changed(pool))
            yield from (sorted(pool_set.earlier.objects.keys() - pool_set.objects.keys()) if pool_set.earlier else ())


def forecast_of_commit(ctx: Context) -> Forecast:
    """Forecast a whole commit for `check`, and store the result in the context, where rules find it."""
    before = _inputs(ctx.before, None, None, None)
    ctx.memo[Forecast] = forecast = Forecast(before, _inputs(ctx, None, None, before))
    return forecast


def current_forecast(ctx: Context) -> Forecast:
    """Return the outcomes in the context's state. In `check`, that is the state after the whole commit."""
    return ctx.once(Forecast, lambda: Forecast(_inputs(ctx, None, None, None)))


def forecast_for(change: Change[Any], ctx: Context) -> Forecast:
    """Return the forecast that a rule should use for a change: the shared one, or at admission one of its own."""
    if Forecast in ctx.memo or ctx.entry_point == "audit":
        return current_forecast(ctx)
    before = _inputs(ctx, None, change, None)
    return Forecast(before, _inputs(ctx, change, change, before))


def refusals_for(change: Change[Any], ctx: Context) -> tuple[PoolSet, PoolSet | None] | None:
    """Return the pools of the changed object's allocator, after and before the change, if it refuses any of them."""
    if ctx.entry_point == "admission":
        no_pool = Change(None, Namespace())
        before = _inputs(ctx, None, no_pool, None)
        both_inputs: tuple[AllocationInputs, AllocationInputs | None] = _inputs(ctx, change, no_pool, before), before
    else:
        forecast = forecast_for(change, ctx)
        both_inputs = forecast.inputs, None if forecast.inputs is forecast.inputs_before else forecast.inputs_before
    key = key_of(change.subject)
    product = next(
        (name for name, pool_set in both_inputs[0].pool_sets.items() if pool_set.refused and key in pool_set.objects),
        None,
    )
    return (
        (both_inputs[0].pool_sets[product], both_inputs[1] and both_inputs[1].pool_sets[product]) if product else None
    )
