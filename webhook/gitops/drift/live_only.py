"""Finds the pools, ranges and load balancers that the cluster has and Git lacks."""

import re
from collections.abc import Iterator

from webhook.engine.claim import Claim
from webhook.engine.finding import Reference
from webhook.gitops.copies import are_related
from webhook.gitops.drift.manifests import EITHER_SIDE
from webhook.gitops.drift.sides import GitAndCluster, addresses_clause, in_full
from webhook.gitops.drift.values import makers_of, may_come_from
from webhook.gitops.rules.drift import Difference
from webhook.model import marks
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing, plain, shell
from webhook.repository.contents import Contents
from webhook.repository.unit import Unit
from webhook.servicecidr.commands import COVER
from webhook.tools.pruning import Pruning


def _names_of(unit: Unit) -> set[str]:
    """Return the names by which a unit's tool marks the objects that it applies."""
    link = unit.link
    if link is None:
        return {unit.name.rpartition("/")[2]}
    return {link.reference.name, f"{link.reference.namespace}_{link.reference.name}", *link.release[:1]}


def _may_hide(contents: Contents, obj: Object) -> bool:
    """Return whether a live object may come from a part of a unit that was not rendered."""
    names = _names_of(contents.unit)
    is_marked = not names.isdisjoint(makers_of(obj))
    if not (contents.problems or contents.values):
        return False
    is_alike = contents.unit.namespace in ("", obj.namespace) and are_related(names, [obj.name, obj.namespace])
    return is_marked or (is_alike and bool(marks.manager_of(obj.marks) or obj.name in names))


class LiveOnly:
    """Finds the live objects that nothing in Git accounts for."""

    def __init__(self, sides: GitAndCluster) -> None:
        self._sides, claims = sides, sides.judgement.claims
        self._contents, self._declared = claims.sides.new, claims.after.declared
        self._pruning = Pruning(self._contents)
        owners = [
            *(declared.declaration for declared in self._declared),
            *(manifest.obj for manifest in sides.manifests.values()),
        ]
        written = [claim for owner in owners if owner for claim in sides.plan.claims_of(owner)]
        self._pinned = {
            claim.span.first for declared in self._declared for claim in sides.pins_of(declared.declaration)
        }
        self._asked_for = {claim.span for claim in written if claim.role == "network" or claim.declared}
        all_manifests = claims.comparison.manifests_of(claims.comparison.after)
        self._anywhere = {manifest.identity: manifest for manifest in all_manifests}  # whichever cluster it goes to
        self._kinds_in_git = {kind for kind, _ in sides.manifests}

    def differences(self) -> Iterator[Difference]:
        sides = self._sides
        kinds: list[type[Object]] = [ServiceCIDR, *sides.judgement.check.policy.features.pool_kinds]
        for kind in dict.fromkeys(kinds):
            for pool in filter(self._is_undefined, sides.live.store(kind)):
                if (claims := sides.plan.pools_of(pool)) and self._belongs_in_git(pool, claims):
                    yield from self._difference(pool, f"has {in_full(claim.span for claim in claims)}", claims[0])
        for service in filter(self._is_undefined, sides.balancers):
            if self._comes_from_values(service):
                sides.unrendered.append(service)
            elif unit := self._unbuilt_with(service):
                what = f"it is a load balancer in the cluster, where it {addresses_clause([service])}, and none in Git"
                next_sync = sides.next_sync(unit, service, "puts back the type that Git has, if Git writes one")
                yield Difference(Reference.to(service), "spec.type", what, next_sync, EITHER_SIDE)
            elif not service.gateway_names:
                yield from self._difference(service, addresses_clause([service]))
        for gateway in filter(self._is_undefined, sides.live.store(Gateway)):
            if services := sides.made_for_gateways.get(gateway.key):
                yield from self._difference(gateway, addresses_clause(services))

    def _unbuilt_with(self, service: Service) -> Unit | None:
        """Return the unit that defines a Service in a kustomization that was not built, if there is one.

        A kustomization with no address or load balancer is not built, so its text is searched instead.
        """
        name = re.compile(rf"(?m)^kind: Service\nmetadata:\n(?: .*\n)*? +name: {re.escape(service.name)}$")
        unbuilt = (contents for contents in self._contents if contents.unbuilt and name.search(contents.unbuilt.text))
        return next((contents.unit for contents in unbuilt), None)

    def _is_undefined(self, obj: Object) -> bool:
        """Return whether a live object should have a manifest and has none.

        An object with an owner needs none, and one that is being deleted will soon agree with Git.
        """
        is_defined = (type(obj), obj.key) in self._sides.manifests
        return not (is_defined or obj.metadata.owner_references or obj.terminating)

    def _belongs_in_git(self, pool: Object, claims: list[Claim]) -> bool:
        """Return whether Git should define a pool or range.

        Installers, network plugins and `move` make some themselves.
        """
        if any(declared.stored_as and isinstance(pool, declared.stored_as) for declared in self._declared):
            return False
        if all(claim.span in self._asked_for for claim in claims):
            return False
        if isinstance(pool, ServiceCIDR):
            return pool.name != DEFAULT_RANGE and not (pool.may_drain and pool.name.startswith(f"{COVER}-"))
        return claims[0].use == "load-balancers" or type(pool) in self._kinds_in_git

    def _comes_from_values(self, service: Service) -> bool:
        """Return whether a Service is made from values that have a pin. If so, `value_differences` compares the two."""
        pins = (pin.span.first for pin in self._sides.pins_of(service))
        if makers_of(service) and not self._pinned.isdisjoint([*pins, *service.ingress_ips]):
            return True
        fitting = (declared for declared in self._declared if may_come_from(service, declared))
        their_pins = {pin.span.first for declared in fitting for pin in self._sides.pins_of(declared.declaration)}
        if makers_of(service):
            return bool(their_pins)
        # If no tool has marked the Service, a similar name is not enough when other Services have all those pins.
        others = (other for other in self._sides.balancers if other is not service)
        return bool(their_pins and their_pins - {ip for other in others for ip in other.ingress_ips})

    def _difference(self, obj: Object, has: str, claim: Claim | None = None) -> Iterator[Difference]:
        if any(_may_hide(contents, obj) for contents in self._contents):
            self._sides.unrendered.append(obj)
            return
        users = self._users_of(obj)
        in_use = f" {listing(users)} would lose an address without it." if users else ""
        advice = "If it is wanted, add it to Git. Otherwise delete it from the cluster."
        if users:
            advice = "Add it to Git. To delete it instead, first move those Services to another pool that is announced."
        elif isinstance(obj, ServiceCIDR):
            command = shell("ipwarden", "explain", obj.name)
            advice = f"If it is wanted, add it to Git. Otherwise `{command}` says how to delete it."
        doubt = self._doubt_about(obj)
        what = f"it is in the cluster, where it {has}, and not in Git"
        field = claim.field if claim else "metadata.name"
        yield Difference(Reference.to(obj), field, what, self._next_sync(obj) + in_use, advice, None, claim, doubt)

    def _doubt_about(self, obj: Object) -> str:
        if manifest := self._anywhere.get((type(obj), obj.key)):
            return f"{plain(manifest.place().file)} defines it, but nothing is seen to apply that to this cluster."
        is_complete = self._sides.judgement.claims.is_complete
        return "" if is_complete else "It may be defined in a part of the repository that was not read."

    def _users_of(self, pool: Object) -> list[str]:
        outcomes = self._sides.forecast.before.values() if not isinstance(pool, Service | Gateway) else ()
        return [
            outcome.balancer.obj.title
            for outcome in outcomes
            if outcome.before and any((own.owner.KIND, own.owner.key) == (pool.KIND, pool.key) for own in outcome.pools)
        ]

    def _next_sync(self, obj: Object) -> str:
        """Say what the next sync does to an object. A tool prunes only objects that are marked as applied by it."""
        manager, makers = plain(marks.manager_of(obj.marks)), makers_of(obj)
        for unit in (contents.unit for contents in self._contents if contents.unit.link):
            if unit.link and not makers.isdisjoint(_names_of(unit)) and manager:
                fate = self._pruning.fate(unit, obj.marks)
                if fate.outcome == "pruned":
                    return f"It is marked as applied by {plain(unit.link.title)}, whose next sync deletes it."
                verb = "leaves it alone" if fate.outcome == "kept" else "may delete it"
                return f"The next sync {verb}, because {fate.why}."
        if manager:
            return f"It is managed by {manager}, which was not found in Git, so no sync of these files touches it."
        return "No delivery tool has marked it, so a sync leaves it alone. A cluster rebuilt from Git would lack it."
