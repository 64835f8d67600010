"""Ranges and pools that both revisions have, and that their tool deletes on the way from one to the other."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from webhook.engine.context import Context
from webhook.engine.rule import Violation
from webhook.gitops.definitions import Definitions
from webhook.gitops.manifest import Manifest
from webhook.gitops.prune import Pruning
from webhook.model import marks
from webhook.model.meta import Object
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.text import counted, listing, plain
from webhook.repository.source import Source
from webhook.servicecidr.coverage import orphans

# For each tool, what keeps an object while it changes hands. It has to be applied before the change.
_KEEPS = {
    "Kustomization": "kustomize.toolkit.fluxcd.io/prune: disabled",
    "HelmRelease": f"{marks.HELM_POLICY}: keep",
    "Application": f"{marks.SYNC_OPTIONS}: Prune=false,Delete=false",
}


class Handover(NamedTuple):
    how: str  # it comes to be deleted
    fix: str
    is_certain: bool  # otherwise it is a race


def _hook(manifest: Manifest) -> str:
    """Flux's Kustomizations know no hooks, and Helm none of Argo CD's."""
    source = manifest.source
    keys = {"flux": (), "helm": (marks.HELM_HOOK,)}.get(source.type, (marks.ARGO_HOOK, marks.HELM_HOOK))
    return next((key for key in keys if manifest.annotations.get(key, "Skip") not in ("Skip", "crd-install")), "")


def _handover(old: Manifest, new: Manifest, stored: Object, pruning: Pruning) -> Handover | None:
    if (key := _hook(new)) and not _hook(old):
        how = f"it becomes a hook by {key}, and a hook is deleted before it is created"
        has_policy = any(name.endswith("/hook-delete-policy") for name in new.annotations)
        is_certain = new.source.type == "helm" or (new.source.type == "argocd" and not has_policy)
        return Handover(how, "order it with a sync wave or dependsOn, and not as a hook", is_certain)
    return _change_of_owner(old.source, new.source, pruning, stored.marks, old.annotations)


def _change_of_owner(
    old: Source, new: Source, pruning: Pruning, found: Mapping[str, str], written: Mapping[str, str]
) -> Handover | None:
    """Of an object that `old` had and `new` has, or of what applies it."""
    before, after, is_reinstalled = old.app, new.app, pruning.is_reinstalled(old)
    if not (before and after):
        return None
    tool = before.reference.kind
    fix = f"first give its manifest the annotation {_KEEPS.get(tool)} and have that applied, then make this change"
    if old.identity == new.identity and not is_reinstalled:
        if not (old.parent and new.parent and pruning.goes_with_its_app(old, found, written)):
            return None
        above = _change_of_owner(old.parent, new.parent, pruning, before.marks, before.marks)
        return above and Handover(f"it goes with {plain(before.title)}, and {above.how}", fix, False)
    if pruning.fate(old, found, written=written).outcome == "kept":
        return None
    if tool == "HelmRelease" and (is_reinstalled or not pruning.successors(old)):
        why = "its release's name or namespace changes" if is_reinstalled else "it is removed or renamed"
        return Handover(f"{plain(before.title)} is uninstalled, since {why}", fix, True)
    return Handover(f"{plain(before.title)} may prune it before {plain(after.title)} takes it over", fix, False)


def _users(stored: Object, ctx: Context) -> str | None:
    """Who needs it. None if that is not known."""
    if isinstance(stored, ServiceCIDR):
        if count := orphans(ctx.state, stored).count:
            return f"no other range covers {counted(count, 'address')} of it"
        return "" if IPAddress in ctx.state.complete else None
    taken = (claim for pool in ctx.plan.pools_of(stored) for claim in ctx.plan.taken(pool.span, pool.use))
    if owners := dict.fromkeys(claim.owner.title for claim in taken if claim.owner):
        return f"it is used by {listing(owners)}"
    return "" if ServiceCIDR in ctx.before.state.complete else None


def handovers(
    definitions: Definitions, pruning: Pruning, pool_kinds: Container[type[Object]], ctx: Context
) -> Iterator[tuple[Manifest, Violation]]:
    for identity, versions in definitions.found.items():
        kind, key = identity
        if kind is not ServiceCIDR and kind not in pool_kinds:
            continue
        earlier = [each for each in definitions.old.get(identity, ()) if not each.maybe_unapplied]
        stored = ctx.before.state.store(kind).get(key)
        if not (stored and earlier and (kind is ServiceCIDR or ctx.plan.pools_of(stored))):
            continue
        pairs = ((old, now) for old in earlier for now in versions if old.source.identity == now.source.identity)
        old, new = next(pairs, (earlier[-1], versions[-1]))
        if (found := _handover(old, new, stored, pruning)) and (users := _users(stored, ctx)) != "":
            what = "is deleted" if found.is_certain else "may be deleted"
            message = f"{stored.title} {what} on the way, and {users or 'it may be in use'}: {found.how}"
            yield new, Violation("metadata.name", message, fix=found.fix, advisory=not (found.is_certain and users))
