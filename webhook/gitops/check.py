"""Judges the change to one cluster as a whole, whatever the order of its files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from msgspec.structs import replace

from webhook.engine.claim import Declaration
from webhook.engine.context import Context
from webhook.engine.finding import Finding
from webhook.engine.policy import Policy
from webhook.engine.rule import Rule, Violation
from webhook.gitops.changeset import ChangeSet, Step, applied, change_set, state_before
from webhook.gitops.compare import Comparison
from webhook.gitops.declarations import Both, Claimed
from webhook.gitops.definitions import Definitions
from webhook.gitops.deletions import Deletions
from webhook.gitops.derived_claims import DeclaredChange, released_by_gateways
from webhook.gitops.manifest import Identity, Manifest
from webhook.gitops.rules import manifests, objects, order
from webhook.integrations.mesh import rules as mesh_rules
from webhook.integrations.mesh.services import MESH_KINDS
from webhook.model import marks
from webhook.model.core import Namespace
from webhook.model.meta import Change, Meta, Object
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.state.clock import Clock
from webhook.state.state import State, kind_of
from webhook.state.store import Store

# With any other denial of how it is written, the API server refuses the manifest, which then changes nothing.
_APPLIED_ANYWAY = (manifests.duplicate_key, manifests.finalizer_in_manifest, mesh_rules.export_to)


def kinds_needed(manifests: Both[Manifest], declares: bool, policy: Policy, with_derived: bool) -> set[type[Object]]:
    """What to read of a cluster in order to judge these manifests, and any Declarations."""
    present = {manifest.kind.model for side in manifests for manifest in side}
    rules = [rule for rule in policy.rules if present.intersection(rule.kinds) or (declares and rule.on_declarations)]
    read = {kind_of(source) for rule in rules for source in (*policy.sources_of(rule), *rule.gets)}
    new, old = ({(m.identity, m.source.identity) for m in side if m.kind.model is ServiceCIDR} for side in manifests)
    if old - new:
        read.update(MESH_KINDS)  # the plan says who depends on a removed range
    if with_derived:
        read.update(derivation.derived for derivation in policy.features.derivations if derivation.source in present)
    return read.union(present, [ServiceCIDR, IPAddress])


class Check:
    """The findings, and the change that they are about."""

    def __init__(self, claimed: Claimed, sources: Comparison, live: State, policy: Policy, now: float) -> None:
        self._policy, self._live = policy, live
        self._definitions = definitions = Definitions(
            *claimed.manifests, [each.source for each in sources.contents], live
        )
        self.findings: list[Finding] = []
        self.checked = self.skipped = 0

        names = {name for each in sources.contents for name in each.namespaces} - live.store(Namespace).keys()
        live = live.after(Change(None, Namespace(Meta(name))) for name in names)
        declared = DeclaredChange(*claimed.declared, Context(live.copy(), Clock(now), policy).plan, sources.pruning)
        self._said = definitions.said()
        self._before = state_before(live, self._said).after(Change(None, each) for each in declared.before.values())
        steps, rivals = self._applications()
        deletions = Deletions(definitions, sources, self._before, live)
        self.kept = deletions.kept
        self.checked += len(deletions.steps)
        for manifest, why in deletions.unjudged:
            self._inspect(objects.not_judged, manifest, Violation("metadata.name", why))
        self.changes: ChangeSet = change_set(self._before, steps + deletions.steps + declared.steps)

        self.context = ctx = Context(self.changes.after, Clock(now), policy, base=self._before)
        ctx.released = declared.released.union(released_by_gateways(self.changes.steps, ctx.before.plan))
        for change, cause in self.changes.steps + rivals:
            with _undone(change, ctx.state):
                findings = policy.evaluate(change, ctx).findings
            if cause is None:
                self.findings += _placed_in(change.subject, findings)
                continue
            if change.new and cause.source.app and cause.source.app.forces:
                findings = [f for f in findings if not f.message.startswith(order.NOT_IN_PLACE)]
            self.findings += _placed(findings, cause)

    def _inspect(self, rule: Rule, manifest: Manifest, thing: object) -> list[Finding]:
        findings = list(_placed(self._policy.inspect(rule, manifest.reference, thing), manifest))
        self.findings += findings
        return findings

    def _applications(self) -> tuple[list[Step], list[Step]]:
        """What applying the manifests changes; and what it would, if another definition of an object won."""
        steps: list[Step] = []
        rivals: list[Step] = []
        for identity, versions in self._definitions.found.items():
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
        """Reports what is newly wrong with how it is written. Returns whether the other rules are to see it."""
        denials = []
        for rule, violation in self._definitions.new_violations(manifest):
            findings = self._policy.report(rule, manifest.reference, [violation])
            self.findings += _placed(findings, manifest)
            denials += [rule for finding in findings if finding.level == "deny" and rule not in _APPLIED_ANYWAY]
        if self._definitions.is_new_version(manifest):
            asked = (manifest.kind, manifest.reference.api_version, self._live)
            findings = self._inspect(objects.version_unserved, manifest, asked)
            denials += [objects.version_unserved for finding in findings if finding.level == "deny"]
        if manifest.unresolved and (manifest.identity, manifest.unresolved) not in self._definitions.old_unresolved:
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
        policy = new.marks.get(marks.FLUX_SSA, "").lower() if manifest.source.type == "flux" else ""
        if policy == "ignore" or (policy == "ifnotpresent" and old):
            return None
        new = applied(new, old, self._said.get(identity)) if old else new
        return Change(old, new) if new != old else None


def _undone(change: Change[Any], after: State) -> AbstractContextManager[None]:
    """For a while, the state has every change but this one, as rules expect."""
    key, store = change.subject.key, after.store(type(change.subject))
    return store.without(key) if change.old is None and store.get(key) else _replaced(store, key, change.old)


@contextmanager
def _replaced(store: Store[Any], key: str, old: Object | None) -> Iterator[None]:
    final = store.put(old) if old else store.remove(key)
    yield
    if final:
        store.put(final)
    else:
        store.remove(key)


def _placed(findings: list[Finding], manifest: Manifest) -> Iterator[Finding]:
    for finding in findings:
        file, line = manifest.place(finding.field)
        yield replace(finding, object=manifest.reference, file=file, line=line)


def _placed_in(declaration: Declaration, findings: list[Finding]) -> Iterator[Finding]:
    places = {claim.field: claim.origin.place for claim in declaration.claims if claim.origin.place}
    for finding in findings:
        if finding.level != "unchecked":
            file, line = places[finding.field]
            yield replace(finding, file=file, line=line)
