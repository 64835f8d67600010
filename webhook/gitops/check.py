"""Judges the change to one cluster as a whole, whatever the order of its files."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from msgspec.structs import replace

from webhook.addressplan.allocation.forecast import forecast_of_commit
from webhook.addressplan.announcements.rules import not_announced
from webhook.addressplan.networks.view import Networks
from webhook.engine.address_plan import ROLES
from webhook.engine.claim import Claim, Declaration, Place
from webhook.engine.context import Context, Known
from webhook.engine.finding import Finding, Related
from webhook.engine.policy import Policy
from webhook.engine.rule import Rule, Violation
from webhook.gitops import allocator_settings, gateway_classes, namespaces
from webhook.gitops.announcement_findings import AnnouncementCheck
from webhook.gitops.changeset import ChangeSet, Step, applied, change_set, state_before
from webhook.gitops.claims import Claims
from webhook.gitops.definitions import Definitions
from webhook.gitops.deletions import Deletions
from webhook.gitops.derived_claims import DeclaredChange, released_by_gateways
from webhook.gitops.evidence import lower_for_guessed_objects
from webhook.gitops.handovers import Handovers
from webhook.gitops.manifest import Identity, Manifest
from webhook.gitops.network_findings import network_findings, without_repeats
from webhook.gitops.nodeports.change import PortChange
from webhook.gitops.nodeports.judge import node_port_findings
from webhook.gitops.nodeports.sources import declared_ports
from webhook.gitops.other_allocators import may_share_without_a_key
from webhook.gitops.rules import manifests, objects
from webhook.gitops.sharers_in_values import sharing_key_findings
from webhook.integrations.mesh import rules as mesh_rules
from webhook.integrations.mesh.services import MESH_KINDS
from webhook.model.core import Namespace, Pod
from webhook.model.gateway import Gateway
from webhook.model.kinds import ANNOUNCING, subject_named
from webhook.model.meta import Change, Object, key_of
from webhook.model.net import Span, format_ip, read_spans
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.providers.kubeadm import KubeadmConfig
from webhook.model.service import Service
from webhook.repository.contents import texts_of
from webhook.repository.unit import UpdatePolicy
from webhook.state.clock import Clock
from webhook.state.state import State, kind_of
from webhook.state.store import Store
from webhook.tools.pruning import Pruning

# The API server accepts a manifest that these rules deny. It refuses one that any other rule about a manifest's form
# denies, so such a manifest changes nothing.
_APPLIED_ANYWAY = (manifests.duplicate_key, manifests.finalizer_in_manifest, mesh_rules.export_to)


def kinds_needed(claims: Claims, policy: Policy, with_derived: bool) -> set[type[Object]]:
    """Return the kinds that must be read from a cluster in order to judge its sources."""
    manifests, declares = (
        [side.manifests for side in (claims.after, claims.before)],
        any(side.declared for side in (claims.after, claims.before)),
    )
    present = {manifest.kind.model for side in manifests for manifest in side}
    rules = [rule for rule in policy.rules if present.intersection(rule.kinds) or (declares and rule.on_declarations)]
    read = {kind_of(unit) for rule in rules for unit in (*policy.sources_of(rule), *rule.gets, *rule.consults)}
    has_releases = any(contents.values for contents in claims.sides.new)
    balancer_kinds = {Service, Gateway, *ANNOUNCING, *policy.features.pool_kinds} & present
    if not_announced in policy.rules and (balancer_kinds or declares or has_releases):
        read.update(not_announced.consults, (Service, Gateway), policy.features.pool_kinds)
    new, old = (
        {(manifest.identity, manifest.unit.identity) for manifest in side if manifest.kind.model is ServiceCIDR}
        for side in manifests
    )
    if old - new:
        read.update(MESH_KINDS)  # the plan says who depends on a removed range
    if (
        any(declared.declaration.facts for side in (claims.after, claims.before) for declared in side.declared)
        or policy.config.networks
    ):
        read.update(claimant.kind for claimant in policy.catalog.claimants if claimant.kind not in (Pod, Declaration))
    if Service in present or claims.installations or any(declared_ports(claims.sides.new, ())):
        read.update((Service, KubeadmConfig))  # for the node ports in use, and the node port range
    if with_derived:
        read.update(derivation.derived for derivation in policy.features.derivations if derivation.source in present)
    return read.union(present, [ServiceCIDR, IPAddress])


class BothNetworks(NamedTuple):
    """This holds a cluster's networks after the change and before it."""

    after: Networks
    before: Networks


class Check:
    """A check runs the rules over the change to one cluster, and keeps both the change and the findings."""

    def __init__(self, claims: Claims, live: State, policy: Policy, now: float) -> None:
        self.policy, self._live, self._claims = policy, live, claims
        new, old, sides, pruning = claims.after, claims.before, claims.sides, Pruning(claims.sides.new)
        self._definitions = definitions = Definitions(
            new.manifests,
            old.manifests,
            [contents.unit for contents in sides.new],
            live,
            claims.comparison.maybe_applied,
        )
        self.findings: list[Finding] = []
        self.checked, self.skipped = len(new.declared), sum(contents.skipped for contents in sides.new)

        self._namespaces = namespaces.defined_in(sides.new)
        lacking, relabelled = namespaces.changes_of(self._namespaces, namespaces.defined_in(sides.old), live)
        live = gateway_classes.with_classes(live.after(lacking), sides)
        declared = DeclaredChange(new.declared, old.declared, policy.plan_of(live), pruning, definitions.new)
        self._old_objects = definitions.base_objects()
        synced = {
            identity for identity, versions in definitions.new.items() if _update_policy(versions[-1]) == "always"
        }
        self._before = state_before(live, self._old_objects, synced).after(
            Change(None, declaration) for declaration in declared.before.values()
        )
        steps, rivals = self._applications()
        deletions = Deletions(definitions, sides, pruning, self._before, live)
        steps += ((change, None) for change in relabelled)
        self.kept = deletions.kept
        self.checked += len(deletions.steps)
        for manifest, why in deletions.unjudged:
            self._inspect(objects.not_judged, manifest, Violation("metadata.name", why))
        self.changes: ChangeSet = change_set(self._before, steps + deletions.steps + declared.steps)

        self.context = ctx = Context(self.changes.after, Clock(now), policy, base=self._before, locate=self.locate)
        ctx.released = {*declared.released, *released_by_gateways(self.changes.steps, ctx.before.plan)}
        self.makers = {(kind.KIND, key): (Declaration.KIND, by) for (kind, key, _), by in declared.released.items()}
        ctx.knows = known = list(self._shown_by_the_repository())
        # Most targets of a large repository are not touched by a commit, and the forecast is most of their cost.
        self.is_unchanged = not (self.changes.steps or rivals or ctx.released)
        has_live_balancers = bool(live.store(Service) or live.store(Gateway))
        announcements = AnnouncementCheck(claims, ctx, live, policy, self.changes.steps)
        is_needed = has_live_balancers or announcements.has_edits or not self.is_unchanged
        self.forecast = forecast_of_commit(ctx) if is_needed or allocator_settings.have_changed(ctx) else None
        self.findings += allocator_settings.settings_findings(self.forecast, ctx, policy)
        self.findings += announcements.findings()
        if self.forecast and announcements.has_edits:
            self.findings += sharing_key_findings(self.forecast, ctx, policy, sides.new)
        for change, cause in self.changes.steps + rivals:
            ctx.knows = [*known, "forced"] if cause and cause.unit.link and cause.unit.link.forces else known
            with _undone(change, ctx.state):
                findings = policy.evaluate(change, ctx).findings
            # Where a rule lacks the state to judge a Declaration, it judges the objects that are made from it instead.
            if cause is None:
                findings = [finding for finding in findings if finding.level != "unchecked"]
            self.findings += (self._placed(finding, change, cause) for finding in findings)
        for reference, place, violation in Handovers(sides, pruning, ctx, live).of(
            definitions, policy.features.pool_kinds
        ):
            findings = policy.inspect(objects.deleted_on_the_way, reference, violation)
            self.findings += (replace(finding, **place._asdict()) for finding in findings)
        self.node_ports = PortChange(claims, definitions, self.changes, live)
        refused = {finding.object for finding in self.findings if finding.level == "deny"}
        self.findings += node_port_findings(self.node_ports, policy, refused)
        self.networks = BothNetworks(Networks(ctx, self.locate), Networks(ctx.before))
        about_networks = list(network_findings(policy, *self.networks, self.locate, claims.is_applied))
        self.findings = policy.unwaived(without_repeats(self.findings, about_networks))
        self.findings = lower_for_guessed_objects(self.findings, definitions.doubts())

    def _shown_by_the_repository(self) -> Iterator[Known]:
        """Yield the facts that the repository proves and that rules may rely on, such as that all pools are known."""
        sources = self._claims.sides.new
        if not may_share_without_a_key(sources, self.policy.allocators):
            yield "no-keyless-sharing"
        if not self._claims.is_whole:
            return
        if self._claims.is_complete:
            yield "all-pools"
        texts = texts_of(resource for contents in sources for resource in contents.objects if not resource.kind)
        texts += (layer for contents in sources for values in contents.values for layer in values.layers)
        if not any(re.search(r"mergeGateways\W+true", text) for text in texts):
            yield "no-merged-gateways"

    def locate(self, claim: Claim, manifest: Manifest | None = None, is_old: bool = False) -> Place | None:
        """Return the file and line where a claim's address is written, or None if only the cluster has it."""
        if claim.origin.place or claim.owner is None:
            return claim.origin.place
        defined = self._definitions.old if is_old else self._definitions.new
        manifest = manifest or next(reversed(defined.get((type(claim.owner), claim.owner.key), ())), None)
        if manifest is None or claim.field.startswith("status"):
            return None
        return self._place_in(manifest, claim.field, claim.span, is_old)

    def _place_in(self, manifest: Manifest, field: str, span: Span | None, is_old: bool = False) -> Place:
        """Return where a field's address is written.

        For a rendered manifest, that may be a patch, a values file or a variable.
        """
        near = manifest.place(field)
        if span is None or not (manifest.origin or manifest.unit.variables):
            return near
        locator = (self._claims.before if is_old else self._claims.after).locator
        return locator.place(format_ip(span.first), field, manifest.unit, near)

    def _placed(self, finding: Finding, change: Change[Any], manifest: Manifest | None) -> Finding:
        claims = (
            claim
            for form in change.versions[::-1]
            for claim in self.context.plan.claims_of(form, (*ROLES, "copy"))
            if claim.field == finding.field
        )
        if isinstance(change.subject, Namespace) and change.subject.name in self._namespaces:
            return replace(finding, **self._namespaces[change.subject.name][1].place(finding.field)._asdict())
        is_at_its_field = manifest and not (manifest.origin or manifest.unit.variables)
        fitting = (claim for claim in claims if finding.addresses in (None, str(claim.span)))
        claim = None if is_at_its_field else next(fitting, None)
        place = self.locate(claim, manifest, is_old=change.new is None) if claim else None
        file, line = place or (manifest.place(finding.field) if manifest else (None, None))
        related = tuple(map(self._placed_related, finding.related))
        return replace(
            finding, object=manifest.reference if manifest else finding.object, file=file, line=line, related=related
        )

    def placed(self, finding: Finding) -> Finding:
        """Return a finding about a stored object with the file and line of that object's manifest, if it has one."""
        place = self._placed_related(Related("", finding.addresses or "", finding.object, finding.field))
        return replace(
            finding, file=place.file, line=place.line, related=tuple(map(self._placed_related, finding.related))
        )

    def _placed_related(self, related: Related) -> Related:
        named = related.object
        kind = named and subject_named(named.kind, named.api_version.rpartition("/")[0], named.name)
        versions = (
            self._definitions.new.get((kind.model, key_of(named.namespace or "", named.name)))
            if named and kind
            else None
        )
        if not versions or related.file or related.field.startswith("status"):
            return related
        file, line = self._place_in(versions[-1], related.field, next(read_spans(related.addresses), None))
        return replace(related, file=file, line=line)

    def vacated_pins(self) -> list[Claim]:
        """Return the pins of the base whose address nothing has after the change, with one pin for each address."""
        plan = self.context.plan
        changed = (
            change.old for change, _ in self.changes.steps if change.old and not isinstance(change.old, Declaration)
        )
        declarations = (declared.declaration for declared in self._claims.before.declared)
        pins = (pin for owner in (*changed, *declarations) for pin in plan.claims_of(owner, ("pin",)))
        return list({pin.span: pin for pin in pins if not any(plan.taken(pin.span, pin.use))}.values())

    def _inspect(self, rule: Rule, manifest: Manifest, thing: object) -> list[Finding]:
        findings = self.policy.unwaived(_placed(self.policy.inspect(rule, manifest.reference, thing), manifest))
        self.findings += findings
        return findings

    def _applications(self) -> tuple[list[Step], list[Step]]:
        """Return the steps that applying the manifests takes, and the rival steps.

        If an object is defined several times, the last definition wins. A rival step is what another one would do.
        """
        steps: list[Step] = []
        rivals: list[Step] = []
        for identity, versions in self._definitions.new.items():
            for manifest, duplicate in self._definitions.duplicates(identity):
                self._inspect(objects.duplicate_object, manifest, duplicate)
            for manifest in versions:
                chosen = manifest is versions[-1]
                if self._is_accepted(manifest) and (change := self._change(identity, manifest)):
                    if chosen:
                        steps.append((change, manifest))
                    elif self._definitions.is_changed(manifest) and manifest.obj != versions[-1].obj:
                        rivals.append((change, manifest))
        return steps, rivals

    def _is_accepted(self, manifest: Manifest) -> bool:
        """Report the new faults in how a manifest is written, and return whether the other rules should see it."""
        denials = []
        for rule, violation in self._definitions.new_violations(manifest):
            findings = self.policy.unwaived(
                _placed(self.policy.report(rule, manifest.reference, [violation]), manifest)
            )
            self.findings += findings
            denials += [rule for finding in findings if finding.level == "deny" and rule not in _APPLIED_ANYWAY]
        if self._definitions.is_new_version(manifest):
            asked = (manifest.kind, manifest.reference.api_version, self._live)
            findings = self._inspect(objects.version_unserved, manifest, asked)
            denials += [objects.version_unserved for finding in findings if finding.level == "deny"]
        if manifest.unresolved and self._definitions.has_new_unknown_pins(manifest):
            self._inspect(objects.not_judged, manifest, manifest.unresolved)
        if manifest.obj is None and not denials:
            self.skipped += 1
            if manifest.unreadable and self._definitions.is_changed(manifest):
                self._inspect(objects.not_judged, manifest, manifest.unreadable)
        elif manifests.unrendered_template in denials:
            self.skipped += 1
        else:
            self.checked += 1
        return manifest.obj is not None and not denials

    def _change(self, identity: Identity, manifest: Manifest) -> Change[Any] | None:
        assert manifest.obj is not None
        new, old = manifest.obj.as_manifest(), self._before.store(identity[0]).get(identity[1])
        if _update_policy(manifest) == "never" or (old and _update_policy(manifest) == "only-creates"):
            return None
        if old and new == self._old_objects.get(identity):  # any drift from the cluster predates the change
            return None
        new = applied(new, old, self._old_objects.get(identity)) if old else new
        return Change(old, new) if new != old else None


def _update_policy(manifest: Manifest) -> UpdatePolicy:
    return manifest.unit.lifecycle.update_policy(manifest.obj.marks if manifest.obj else {})


def _undone(change: Change[Any], after: State) -> AbstractContextManager[None]:
    """Temporarily take one change out of the state, because a rule expects a state without the change it judges."""
    key, store = change.subject.key, after.store(type(change.subject))
    return store.without(key) if change.old is None and store.get(key) else _replaced(store, key, change.old)


@contextmanager
def _replaced(store: Store[Any], key: str, old: Object | None) -> Iterator[None]:
    final = store.put(old) if old else store.remove(key)
    try:
        yield
    finally:
        if final:
            store.put(final)
        else:
            store.remove(key)


def _placed(findings: list[Finding], manifest: Manifest) -> Iterator[Finding]:
    for finding in findings:
        file, line = manifest.place(finding.field)
        yield replace(finding, object=manifest.reference, file=file, line=line)
