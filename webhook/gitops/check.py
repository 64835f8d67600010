"""Judges a whole change, whatever the order of its files."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.derive import mesh
from webhook.derive.catalog import DERIVATIONS
from webhook.gitops.changeset import ChangeSet, Identity, change_set
from webhook.gitops.load import Loaded
from webhook.gitops.manifest import Manifest
from webhook.model.config import Config
from webhook.model.core import Namespace
from webhook.model.meta import Change, Meta, Object
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.text import plain
from webhook.policy.engine import Policy
from webhook.policy.finding import Finding
from webhook.policy.manifests import duplicate_object
from webhook.policy.rule import Context, Fault
from webhook.state.state import State, kind_of


def _by_identity(loaded: Loaded) -> dict[Identity, Manifest]:
    ordered = sorted(loaded.manifests, key=lambda manifest: manifest.item.document.file)
    return {manifest.identity: manifest for manifest in ordered}


def _placed(findings: list[Finding], manifest: Manifest) -> Iterator[Finding]:
    for finding in findings:
        file, line = manifest.place(finding.field)
        yield replace(finding, object=manifest.reference, file=file, line=line)


class Check:
    def __init__(self, wanted: Loaded, base: Loaded, config: Config) -> None:
        self._loaded, self._config = wanted, config
        self._wanted, self._base = _by_identity(wanted), _by_identity(base)
        self._old_faults = {(m.identity, rule, fault) for m in base.manifests for rule, fault in m.faults}
        self._policy = Policy(config, "check")

    @property
    def checked(self) -> int:
        return len(self._loaded.manifests) + len(self._base.keys() - self._wanted.keys())

    def kinds(self, with_derived: bool) -> set[type[Object]]:
        """What to read of a cluster in order to judge these manifests."""
        present = {kind for kind, _ in self._wanted.keys() | self._base.keys()}
        rules = [rule for rule in self._policy.rules if present.intersection(rule.kinds)]
        read = {kind_of(source) for rule in rules for source in rule.reads + rule.gets}
        if any(kind is ServiceCIDR for kind, _ in self._base.keys() - self._wanted.keys()):
            read.update(mesh.KINDS)  # the plan says who depends on a removed range
        if with_derived:
            read.update(derivation.derived for derivation in DERIVATIONS if derivation.source in present)
        return read.union(present, [ServiceCIDR, IPAddress])

    def change_set(self, live: State) -> ChangeSet:
        namespaces = [Change(None, Namespace(Meta(name))) for name in self._loaded.namespaces]
        live = live.after(change for change in namespaces if live.store(Namespace).get(change.subject.name) is None)
        return change_set(live, self._base, self._wanted)

    def findings(self, changes: ChangeSet, now: float) -> Iterator[Finding]:
        for manifest in self._loaded.manifests:
            faults = [(r, f) for r, f in manifest.faults if (manifest.identity, r, f) not in self._old_faults]
            chosen = self._wanted[manifest.identity]
            if chosen is not manifest and chosen.obj and manifest.obj and chosen.obj != manifest.obj:
                file, line = chosen.place("metadata.name")
                faults.append(
                    (duplicate_object, Fault("metadata.name", f"it is defined differently in {plain(file)}:{line}"))
                )
            for rule, fault in faults:
                yield from _placed(self._policy.report(rule, manifest.reference, fault), manifest)
        ctx = Context(changes.after, now, self._config, "check", before=changes.before)
        for change, manifest in changes.steps:
            yield from _placed(self._policy.evaluate(change, ctx).findings, manifest)
