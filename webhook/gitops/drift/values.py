"""Finds drift in the pins and pools that Git has only in a chart's values or an operator's template."""

from collections.abc import Iterator

from webhook.engine.claim import Claim
from webhook.engine.finding import Reference
from webhook.gitops.copies import are_related
from webhook.gitops.declared import Declared
from webhook.gitops.drift.manifests import EITHER_SIDE, unheld_advice
from webhook.gitops.drift.sides import GitAndCluster, addresses_clause, in_full
from webhook.gitops.rules.drift import Difference
from webhook.model import marks, net
from webhook.model.meta import Object
from webhook.model.service import Service


def makers_of(obj: Object) -> set[str]:
    """Return the names of the releases, delivery tools' objects and owners that a live object says it comes from."""
    keys = (*marks.MANAGERS, "app.kubernetes.io/instance")
    names = {obj.marks[key].partition(":")[0] for key in keys if key in obj.marks}
    return names | {owner.name for owner in obj.metadata.owner_references}


def may_come_from(service: Service, declared: Declared) -> bool:
    """Whether a live Service's namespace, name and marks fit the values that have a pin."""
    if declared.sort == "gateway":
        return bool(service.gateway_names)
    if declared.declaration.namespace not in ("", service.namespace) and declared.sort != "values":
        return False
    name = declared.declaration.written_in[3]
    return name in makers_of(service) or are_related({name, *declared.names}, [service.name])


def _difference(
    sides: GitAndCluster, declared: Declared, claim: Claim, what: str, next_sync: str, advice: str
) -> Difference:
    subject, doubt = Reference.to(declared.declaration), sides.doubt_about(declared.unit)
    return Difference(subject, claim.field, what, next_sync, advice, claim.origin.place, claim, doubt)


def _is_stray(sides: GitAndCluster, service: Service, pinned: set[int]) -> bool:
    """Whether neither a manifest nor another of Git's pins accounts for a live Service."""
    asked = (pin.span.first for pin in sides.pins_of(service))
    return (Service, service.key) not in sides.manifests and pinned.isdisjoint([*asked, *service.ingress_ips])


def _of_pin(sides: GitAndCluster, declared: Declared, pin: Claim, pinned: set[int]) -> Iterator[Difference]:
    """Compare a pin with the Services that were made from its values. `pinned` has all that Git pins anywhere."""
    takers = [claim.owner for claim in sides.plan.taken(pin.span, pin.use) if isinstance(claim.owner, Service)]
    if any(pin.span.first in service.ingress_ips and may_come_from(service, declared) for service in takers):
        return
    made = [service for service in sides.balancers if may_come_from(service, declared)]
    # A chart or an operator may give its Service any name, so one that a tool has made counts if none fits better.
    renamed = [service for service in takers if makers_of(service) and (Service, service.key) not in sides.manifests]
    askers = [service for service in takers if service in made] or ([] if made else renamed)
    if any(pin.span.first in service.ingress_ips for service in askers):
        return
    if askers:
        what = f"Git pins {pin.span}, and {askers[0].title} {addresses_clause(askers[:1])}"
        next_sync = f"Syncing it changes nothing, since the cluster has the same pin. {sides.why_not_held(askers[0])}"
        yield _difference(sides, declared, pin, what, next_sync, unheld_advice(askers[0]))
    elif strays := [service for service in made if _is_stray(sides, service, pinned)]:
        instead = in_full(f"{service.title} {addresses_clause([service])}" for service in strays)
        what = f"Git pins {pin.span}, which nothing made from these values asks for in the cluster: {instead}"
        next_sync = sides.next_sync(declared.unit, strays[0], f"asks for {pin.span} in its place")
        yield _difference(sides, declared, pin, what, next_sync + _obstacle(sides, declared), EITHER_SIDE)
    else:
        what = f"Git pins {pin.span}, and no Service that is made from these values has it or asks for it"
        next_sync = sides.next_sync(declared.unit, None, "creates a Service with this pin, if the values turn one on")
        advice = "If it should exist, sync it, and see why the last sync did not. Otherwise remove the pin from Git."
        yield _difference(sides, declared, pin, what, next_sync + _obstacle(sides, declared), advice)


def _obstacle(sides: GitAndCluster, declared: Declared) -> str:
    """Say what would keep the pin from being granted, if anything."""
    declaration = declared.declaration
    outcome = sides.forecast.after.get((declaration.KIND, declaration.key))
    return sides.effects_of_applying(declaration) if outcome and outcome.flaw else ""


def _of_pools(sides: GitAndCluster, declared: Declared) -> Iterator[Difference]:
    """Compare a chart's load-balancer pools with the object that the chart stores them in."""
    pools = [pool for pool in declared.declaration.claims if (pool.role, pool.use) == ("pool", "load-balancers")]
    if not (pools and declared.stored_as and sides.lists(declared.stored_as)):
        return
    live_pools = sides.plan.everything("load-balancers", roles=("pool",))
    stored = [pool for pool in live_pools if pool.product == pools[0].product]
    if net.merged(pool.span for pool in pools) != net.merged(pool.span for pool in stored):
        git, cluster = (in_full(pool.span for pool in side) or "no pool" for side in (pools, stored))
        next_sync = sides.next_sync(declared.unit, stored[0].owner if stored else None, "puts back what Git has")
        what = f"Git has {git}, and the cluster has {cluster}"
        yield _difference(sides, declared, pools[0], what, next_sync, EITHER_SIDE)


def value_differences(sides: GitAndCluster) -> Iterator[Difference]:
    applied = [declared for declared in sides.judgement.claims.after.declared if sides.is_applied(declared.unit)]
    owners = [*(declared.declaration for declared in applied), *(manifest.obj for manifest in sides.manifests.values())]
    pinned = {pin.span.first for owner in owners if owner for pin in sides.pins_of(owner)}
    for declared in applied:
        yield from _of_pools(sides, declared)
        for pin in {pin.span: pin for pin in sides.pins_of(declared.declaration)}.values():
            if pin.is_certain and sides.lists(Service):
                yield from _of_pin(sides, declared, pin, pinned)
