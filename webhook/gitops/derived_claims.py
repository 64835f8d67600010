"""Matches live objects to the values or Gateways that a controller made them from, and whose changes they follow.

A pin in a chart's values and the Service that the chart made are one pin. So are a Gateway's address and its Service's.
"""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from webhook.engine.address_plan import AddressPlan, ClaimId
from webhook.engine.allocator import OWN_SHARING_KEY, PLAIN_PIN, balancer_of
from webhook.engine.claim import Claim, Declaration
from webhook.gitops.changeset import Step
from webhook.gitops.copies import are_related
from webhook.gitops.declared import Declared
from webhook.gitops.manifest import Identity
from webhook.model import marks
from webhook.model.gateway import Gateway
from webhook.model.meta import Change, Object, key_of
from webhook.model.networking import IPAddress
from webhook.model.service import Service
from webhook.tools.pruning import Pruning


def is_made_from(obj: Object, declared: Declared, was_applied: bool) -> bool:
    """Return whether a live object that has a declared address was made from that Declaration.

    An IPAddress stands in for its Service if the state lacks the Service.
    """
    if declared.stored_as or not isinstance(obj, Service | IPAddress):
        return declared.stored_as is not None and isinstance(obj, declared.stored_as)
    if declared.sort == "gateway":
        return isinstance(obj, Service) and bool(obj.gateway_names)
    service = obj.spec.parent_ref if isinstance(obj, IPAddress) else obj
    if declared.declaration.namespace not in ("", service.namespace) and declared.sort != "values":
        return False
    managers = (obj.marks[key].partition(":")[0] for key in marks.MANAGERS if key in obj.marks)
    known_as = {service.name, *managers, *(owner.name for owner in obj.metadata.owner_references)}
    return was_applied or not known_as.isdisjoint(declared.names) or are_related(declared.names, known_as)


def _id(claim: Claim) -> ClaimId:
    assert claim.owner is not None
    return type(claim.owner), claim.owner.key, claim.span


def _reannotated(service: Service, old: Declaration, new: Declaration) -> Service:
    """Return a live Service as it will be once the values that it was made from have the new annotations."""
    before, after = old.metadata.annotations, new.metadata.annotations
    kept = {key: text for key, text in service.metadata.annotations.items() if key in after or key not in before}
    edited = {key: text for key, text in after.items() if before.get(key) != text}
    annotations = {key: text for key, text in (kept | edited).items() if key not in (PLAIN_PIN, OWN_SHARING_KEY)}
    if before.get(PLAIN_PIN) != after.get(PLAIN_PIN):
        plain_pin = after.get(PLAIN_PIN, "").partition(",")[0]
        service = replace(service, spec=replace(service.spec, load_balancer_ip=plain_pin))
    return service.with_meta(annotations=annotations)


class DeclaredChange:
    """This holds the old Declarations and the steps to the new ones, without claims that the cluster already has."""

    def __init__(
        self,
        new: list[Declared],
        old: list[Declared],
        live: AddressPlan,
        pruning: Pruning,
        defined: Container[Identity],
    ) -> None:
        """Compare the Declarations. An object in `defined` has a manifest, so it was not made from a Declaration."""
        self._live, self._defined = live, defined
        now, was = ({declared.declaration.key: declared for declared in side} for side in (new, old))
        self._applied = {
            (declared.declaration.key, claim.span) for declared in old for claim in declared.declaration.claims
        }
        self.before = {key: kept for key, declared in was.items() if (kept := self._without_live_copies(declared))}
        after = {key: kept for key, declared in now.items() if (kept := self._without_live_copies(declared))}
        changes = (Change(self.before.get(key), after.get(key)) for key in self.before | after)
        self.steps: list[Step] = [(change, None) for change in changes if change.old != change.new]
        lasting = {
            (declared.unit.identity, claim.span)
            for declared in new
            for claim in declared.declaration.claims
            if claim.role != "copy"
        }
        self.released = {  # maps each live claim that is given up to the key of its Declaration
            _id(copy): declared.declaration.key
            for declared in old
            for claim in declared.declaration.claims
            if (declared.unit.identity, claim.span) not in lasting and claim.use != "services"
            if declared.declaration.key in now or pruning.fate(declared.unit, {}).outcome == "pruned"
            for copy in self._live_copies(claim, declared)
        }
        self.steps += self._annotation_steps(was, now)

    def _annotation_steps(self, was: dict[str, Declared], now: dict[str, Declared]) -> list[Step]:
        """Return the steps that carry edited annotations from the values over to the live Services.

        If a pin stays the same, its live Service is judged in place of the values, so the Service must get their edits.
        """
        edits: dict[str, Change[Service]] = {}
        for key, new in now.items():
            old = was.get(key)
            if old is None or old.declaration.metadata.annotations == new.declaration.metadata.annotations:
                continue
            for service in self._lasting_services(new):
                so_far = edits[service.key].subject if service.key in edits else service
                edits[service.key] = Change(service, _reannotated(so_far, old.declaration, new.declaration))
        return [(change, None) for change in edits.values() if change.old != change.new]

    def _lasting_services(self, declared: Declared) -> list[Service]:
        """Return the live Services that have a pin of these values.

        If there are several, prefer those whose names fit.
        """
        claims = (claim for claim in declared.declaration.claims if claim.use == "load-balancers")
        owners = (copy.owner for claim in claims for copy in self._live_copies(claim, declared))
        services = list({owner.key: owner for owner in owners if isinstance(owner, Service)}.values())
        return [service for service in services if is_made_from(service, declared, False)] or services

    def _live_copies(self, claim: Claim, declared: Declared) -> Iterator[Claim]:
        """Yield the claims of the live objects that were made from a declared claim."""
        was_applied = (declared.declaration.key, claim.span) in self._applied
        if claim.role not in ("pin", "pool"):
            return
        for other in self._live.overlapping(claim.span, claim.use):
            owner, key = other.owner, other.owner.service_key if isinstance(other.owner, IPAddress) else None
            if (
                other.span == claim.span
                and owner
                and ((Service, key) if key else (type(owner), owner.key)) not in self._defined
            ):
                service = self._live.state.store(Service).get(key) if key else None
                if is_made_from(service or owner, declared, was_applied):
                    yield other

    def _without_live_copies(self, declared: Declared) -> Declaration | None:
        claims = tuple(claim for claim in declared.declaration.claims if not any(self._live_copies(claim, declared)))
        kept = replace(declared.declaration, claims=claims)
        return None if kept.is_empty else kept


def released_by_gateways(steps: list[Step], before: AddressPlan) -> Iterator[ClaimId]:
    """Yield the claims that a Gateway's Service gives up when the Gateway is deleted or asks for another address."""

    def request(gateway: Object | None) -> object:
        balancer = balancer_of(gateway) if gateway else None
        return balancer and (balancer.generic_pin_texts, balancer.annotations)

    changes = (change for change, _ in steps if isinstance(change.old, Gateway))
    if changed := {change.subject.key for change in changes if request(change.old) != request(change.new)}:
        for service in before.state.store(Service):
            if any(key_of(service.gateway_namespace, name) in changed for name in service.gateway_names):
                yield from map(_id, before.claims_of(service))
