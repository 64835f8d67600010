"""Finds ranges and pools that both revisions have, but that their delivery tool deletes while it applies the change."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

from webhook.engine.claim import Place
from webhook.engine.context import Context
from webhook.engine.finding import Reference
from webhook.engine.rule import Violation
from webhook.gitops.compare import Sides, Unjudged, unjudged_source
from webhook.gitops.definitions import Definitions
from webhook.gitops.manifest import Manifest
from webhook.model import marks
from webhook.model.meta import Object
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.shape import strings_at, value_at
from webhook.model.text import counted, listing, plain
from webhook.repository.contents import Contents
from webhook.repository.gaps import (
    Fingerprint,
    Gap,
    addresses_in,
    has_address_kind,
    mentions,
    pools_in,
    searchable,
)
from webhook.repository.plain import mappings_in, merged_values
from webhook.repository.unit import Unit
from webhook.servicecidr.coverage import orphans
from webhook.state.state import State
from webhook.tools.pruning import Pruning

_FOR_A_REMOTE_CHART = "keep its names and namespaces, or plan for an outage, with every load balancer's address pinned"
Found = tuple[Reference, Place, Violation]


class Handover(NamedTuple):
    """A way in which an object that stays in the repository is deleted during a sync."""

    how: str  # how it comes to be deleted
    fix: str
    is_certain: bool  # otherwise it is a race


class PoolDependency(NamedTuple):
    """Something that pools depend on, such as their Namespace or CRD. Deleting it deletes them."""

    title: str
    marks: dict[str, str] | None  # its labels and annotations; None if it is in a chart that was not rendered


def _hook(manifest: Manifest) -> str:
    """Return the annotation that makes an object a hook for the tool that applies it, if it has one."""
    keys = manifest.unit.lifecycle.hook_keys
    return next((key for key in keys if manifest.annotations.get(key, "Skip") not in ("Skip", "crd-install")), "")


def _is_replaced(manifest: Manifest) -> bool:
    unit = manifest.unit
    return unit.link is not None and unit.lifecycle.recreates_at_each_sync(unit.link, manifest.annotations)


def _handover(old: Manifest, new: Manifest, stored: Object, pruning: Pruning) -> Handover | None:
    if (key := _hook(new)) and not _hook(old):
        how = f"it becomes a hook by {key}, and a hook is deleted before or after it runs"
        is_certain = new.unit.lifecycle.deletes_hook(new.annotations)
        return Handover(how, "order it with a sync wave or dependsOn, and not as a hook", is_certain)
    has_its_rule = isinstance(stored, ServiceCIDR) and marks.is_recreated(new.annotations)
    if _is_replaced(new) and not (_is_replaced(old) or has_its_rule):
        return Handover("with Force=true and Replace=true, its tool recreates it at a sync", "remove Force=true", False)
    return _change_of_owner(old.unit, new.unit, pruning, stored.marks, old.annotations)


def _change_of_owner(
    old: Unit, new: Unit, pruning: Pruning, live_marks: Mapping[str, str], written: Mapping[str, str]
) -> Handover | None:
    """Return how an object may be deleted as it passes from the unit `old` to `new`, or as their parents change."""
    before, after, is_reinstalled = old.link, new.link, pruning.is_reinstalled(old)
    if not (before and after):
        return None
    annotation = old.lifecycle.keep_advice
    fix = f"first give its manifest the annotation {annotation} and have that applied, then make this change"
    if old.identity == new.identity and not is_reinstalled:
        if not (old.parent and new.parent and pruning.goes_with_its_link(old, live_marks, written)):
            return None
        if new.parent.link and (after.marks.keys() - before.marks.keys()).intersection(new.parent.lifecycle.hook_keys):
            return Handover(f"it goes with {plain(before.title)}, which becomes a hook", fix, False)
        above = _change_of_owner(old.parent, new.parent, pruning, before.marks, before.marks)
        return above and Handover(f"it goes with {plain(before.title)}, and {above.how}", fix, False)
    if pruning.fate(old, live_marks, written=written).outcome == "kept":
        return None
    if old.lifecycle.is_release and (is_reinstalled or not pruning.successors(old)):
        why = "its release's name or namespace changes" if is_reinstalled else "it is removed or renamed"
        return Handover(f"{plain(before.title)} is uninstalled, since {why}", fix, True)
    return Handover(f"{plain(before.title)} may prune it before {plain(after.title)} takes it over", fix, False)


def _users(stored: Object, ctx: Context) -> str | None:
    """Say what uses a range or a pool. Return "" if nothing does, and None if that is not known."""
    if isinstance(stored, ServiceCIDR):
        if count := orphans(ctx.state, stored).count:
            return f"no other range covers {counted(count, 'address')} of it"
        return "" if IPAddress in ctx.state.complete else None
    taken = (claim for pool in ctx.plan.pools_of(stored) for claim in ctx.plan.taken(pool.span, pool.use))
    if owners := dict.fromkeys(claim.owner.title for claim in taken if claim.owner):
        return f"it is used by {listing(owners)}"
    return "" if ServiceCIDR in ctx.before.state.complete else None


def _marks_of(data: Any) -> dict[str, str]:
    return strings_at(data, "metadata.labels") | strings_at(data, "metadata.annotations")


def _needed_by_pools(contents: Contents, pools: list[Object], products: set[str]) -> Iterator[PoolDependency]:
    for resource in contents.namespaces:
        if (name := value_at(resource.item.data, "metadata.name")) in [pool.namespace for pool in pools]:
            yield PoolDependency(f"Namespace {plain(name)} with its pools", _marks_of(resource.item.data))
    for data in (data for document in contents.crds for data in mappings_in(document.text)):
        if (name := value_at(data, "spec.names.kind")) in [pool.KIND for pool in pools]:
            yield PoolDependency(f"the CRD of every {plain(name)}", _marks_of(data))
    for values in contents.values:
        has_pools = any(mentions(layer, ("pool", "-global")) for layer in values.layers)
        if has_pools and (addresses := addresses_in(" ".join(pools_in([searchable(merged_values(values.layers))])))):
            yield PoolDependency(f"the pool of {listing(addresses)} in a chart's values", None)
        elif contents.unit.lifecycle.is_release:
            for name in products.intersection(values.charts):
                yield PoolDependency(f"the release of {name}, which may have its pools' CRDs,", None)


def _hiding_ranges_or_pools(side: list[Contents]) -> Iterator[tuple[Contents, Gap]]:
    """Yield the gaps that may hide a range or a pool. `_needed_by_pools` handles those in a remote chart's values."""
    for contents in side:
        for gap in contents.problems:
            if has_address_kind(gap.fingerprint) or (gap.has_pools and gap.cause != "remote-chart"):
                yield contents, gap


def unread_handovers(sides: Sides) -> Iterator[Unjudged]:
    """Yield unrendered, unchanged text with a range or a pool that may be deleted because its app changes."""
    pruning, earlier = Pruning(sides.new), {unit_contents.unit.identity for unit_contents in sides.old}
    owners: defaultdict[Fingerprint, dict[object, Contents]] = defaultdict(dict)
    for contents, gap in _hiding_ranges_or_pools(sides.new):
        owners[gap.fingerprint][contents.unit.identity] = contents
    for old, gap in _hiding_ranges_or_pools(sides.old):
        having = owners[gap.fingerprint]
        added = (owner for identity, owner in having.items() if identity not in earlier)
        new = having.get(old.unit.identity) or next(added, None)
        if new and (handover := _change_of_owner(old.unit, new.unit, pruning, {}, {})):
            why = f"a range or a pool in it may be deleted on the way: {handover.how}. It was not rendered: {gap.why}"
            yield unjudged_source(new, gap, why)._replace(cause="")  # not merged with others of that cause


class Handovers:
    """Finds the ranges and pools of one target that are deleted while the change is applied."""

    def __init__(self, sides: Sides, pruning: Pruning, ctx: Context, live: State) -> None:
        self._sides, self._pruning, self._ctx, self._live = sides, pruning, ctx, live

    def of(self, definitions: Definitions, pool_kinds: Container[type[Object]]) -> Iterator[Found]:
        pools = []
        for (kind, key), versions in definitions.new.items():
            earlier = [manifest for manifest in definitions.old.get((kind, key), ()) if not manifest.maybe_unapplied]
            stored = self._ctx.before.state.store(kind).get(key) if kind is ServiceCIDR or kind in pool_kinds else None
            if stored and earlier and (kind is ServiceCIDR or self._ctx.plan.pools_of(stored)):
                if kind is not ServiceCIDR:
                    pools.append(stored)
                # An annotation protects an object only once the cluster has it.
                yield from self._of_object(self._live.store(kind).get(key) or stored, earlier, versions)
        yield from self._of_what_pools_need(pools)

    def _of_object(self, stored: Object, earlier: list[Manifest], versions: list[Manifest]) -> Iterator[Found]:
        pairs = ((old, now) for old in earlier for now in versions if old.unit.identity == now.unit.identity)
        old, new = next(pairs, (earlier[-1], versions[-1]))
        if (handover := _handover(old, new, stored, self._pruning)) and (users := _users(stored, self._ctx)) != "":
            what = "is deleted" if handover.is_certain else "may be deleted"
            message = f"{stored.title} {what} on the way, and {users or 'it may be in use'}: {handover.how}"
            violation = Violation(
                "metadata.name", message, fix=handover.fix, advisory=not (handover.is_certain and users)
            )
            yield new.reference, new.place("metadata.name"), violation

    def _of_what_pools_need(self, pools: list[Object]) -> Iterator[Found]:
        """Yield a warning for each thing that pools depend on and that may be deleted. Too little is known to deny."""
        if not self._sides.old:
            return
        products = {claim.product for pool in pools for claim in self._ctx.plan.pools_of(pool)}
        owners: defaultdict[str, list[Unit]] = defaultdict(list)
        for contents in self._sides.new:
            for what, _ in _needed_by_pools(contents, pools, products):
                owners[what].append(contents.unit)
        for old in self._sides.old:
            if not (link := old.unit.link):
                continue
            for what, written in _needed_by_pools(old, pools, products):
                new = max(owners[what], key=lambda unit: unit.identity == old.unit.identity, default=None)
                handover = new and _change_of_owner(old.unit, new, self._pruning, written or {}, written or {})
                if new is None and written is not None and self._pruning.fate(old.unit, written).outcome == "pruned":
                    handover = Handover(f"it has left {plain(link.title)}, which prunes it", "put it back", False)
                if handover:
                    fix = handover.fix if written is not None else _FOR_A_REMOTE_CHART
                    violation = Violation(
                        "", f"{what} may be deleted on the way: {handover.how}", fix=fix, advisory=True
                    )
                    now = (new and new.link) or link
                    yield now.reference, Place(now.file, now.line), violation
