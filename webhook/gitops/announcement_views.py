"""How much of a cluster's announcements one revision of a repository shows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from msgspec.structs import astuple

from webhook.addressplan.allocation.pool_set import Key, key_of
from webhook.addressplan.announcements.status import RepositoryView
from webhook.engine.allocator import Balancer, PinText
from webhook.engine.claim import Declaration, Place
from webhook.engine.feature import Features
from webhook.engine.finding import Reference
from webhook.gitops.claims import Claimed, Claims
from webhook.gitops.embedded_settings import settings_by_service
from webhook.gitops.manifest import Manifest
from webhook.model.meta import Meta
from webhook.model.providers import LOAD_BALANCER_ANNOTATIONS
from webhook.model.shape import value_at
from webhook.model.text import plain
from webhook.repository import announcing
from webhook.repository.contents import Contents, Resource, texts_of
from webhook.repository.gaps import mentions, searchable, without_versions
from webhook.repository.plain import merged_values
from webhook.repository.unit import Unit, Values
from webhook.state.state import State

_OWN_LABELS = ("labels", "extraLabels", "additionalLabels", "serviceLabels")
_OTHER_ANNOUNCER = re.compile(
    r"svc_enable\W+(?:value\W+)?true|advertise-loadbalancer-ip(?!=false)|kind\W+FRRConfiguration"
)
_SWITCH = re.compile(r"l2announcements|bgpControlPlane")


def _strings(value: Any) -> dict[str, str]:
    items = value.items() if isinstance(value, dict) else ()
    return {
        str(key): str(text).lower() if isinstance(text, bool) else str(text) for key, text in items if text is not None
    }


def place_of(unit: Unit) -> Place:
    return Place(unit.link.file, unit.link.line) if unit.link else Place(unit.name, 1)


def _balancer(path: str, settings: Mapping[str, Any], common: dict[str, str], values: Values, unit: Unit) -> Balancer:
    """Its Declaration has the name that its pins give it, if it has any."""
    labels = common | {key: text for field in _OWN_LABELS for key, text in _strings(settings.get(field)).items()}
    annotations = {key: text for key, text in _strings(settings).items() if key.startswith(LOAD_BALANCER_ANNOTATIONS)}
    name = f"{unit.identity} {values.variant} {path}"
    meta = Meta(name, values.namespace or unit.namespace, labels=labels, annotations=annotations)
    reference = unit.link.reference if unit.link else Reference("", "Source", None, unit.name)
    pins = (PinText("", settings["loadBalancerIP"]),) if isinstance(settings.get("loadBalancerIP"), str) else ()
    declaration = Declaration(meta, astuple(reference), path=path)
    class_name = str(settings.get("loadBalancerClass") or "")
    return Balancer(declaration, annotations, frozenset(), tuple(pin for pin in pins if pin.text), class_name)


def _balancers_in(values: Values, unit: Unit) -> Iterator[Balancer]:
    if values.variant or not any(
        mentions(layer, ("loadbalancer", *LOAD_BALANCER_ANNOTATIONS)) for layer in values.layers
    ):
        return
    by_path = settings_by_service(merged_values(values.layers))
    common = _strings(by_path.get("global", {}).get("labels")) | _strings(by_path.get("", {}).get("commonLabels"))
    for path, settings in by_path.items():
        is_for_a_chart = any(key in ("", path.partition(".")[0]) for key in values.charts.values())
        asks = settings.get("loadBalancerIP") or any(key.startswith(LOAD_BALANCER_ANNOTATIONS) for key in settings)
        service_type = settings.get("type") or settings.get("serviceType") or ("LoadBalancer" if asks else "")
        if is_for_a_chart and service_type == "LoadBalancer":
            yield _balancer(path, settings, common, values, unit)


def _may_wrap_one(resource: Resource) -> bool:
    """Another product's kind of the same name is no unread object."""
    if resource.kind or not mentions(resource.item.document.text, announcing.WORDS):
        return False
    return value_at(resource.item.data, "kind") not in announcing.NAMES


def unread_objects(read: Sequence[Contents], manifests: Sequence[Manifest]) -> dict[str, tuple[Reference, Place]]:
    """Find the advertisements and peers that stand in a manifest or another document, and could not be read.

    The keys change when the text does.
    """
    found = {}
    for manifest in manifests:
        if manifest.kind.announces and manifest.obj is None:
            found[manifest.content] = manifest.reference, manifest.place()
    for resource in (resource for contents in read for resource in contents.objects if _may_wrap_one(resource)):
        place = resource.place("")
        for part in announcing.announcements_in([without_versions(searchable(resource.item.data))]):
            found[part] = Reference("", "Source", None, place.file), place
    return found


def loose_switches(read: Sequence[Contents]) -> dict[tuple[str, str], Place]:
    """Find Cilium's switches that are on in values files which no release is seen to use, by file and path."""
    documents = (resource for contents in read for resource in contents.objects if resource.kind is None)
    return {
        (resource.item.document.file, path): resource.place(path)
        for resource in documents
        for path in announcing.SWITCHES
        if str(value_at(resource.item.data, path)).lower() in ("true", "strict")
    }


def _unread_parts(read: Sequence[Contents]) -> dict[str, str]:
    """Return the parts of gaps' fingerprints that stand for advertisements, each with the name of its unit."""
    gaps = ((gap, contents.unit) for contents in read for gap in contents.gaps)
    return {part: unit.name for gap, unit in gaps for part in gap.fingerprint if part.startswith(announcing.PREFIX)}


def _unread(read: Sequence[Contents], claimed: Claimed) -> dict[str, str]:
    objects = unread_objects(read, claimed.manifests)
    return _unread_parts(read) | {text: place.file for text, (_, place) in objects.items()}


def _texts(read: Sequence[Contents]) -> Iterator[str]:
    for contents in read:
        yield from (layer for values in contents.values for layer in values.layers)
        yield from texts_of(resource for resource in contents.objects if resource.kind is None)
        if contents.unbuilt:
            yield contents.unbuilt.text


def _strays(claims: Claims, features: Features) -> Iterator[str]:
    """Yield the files outside the target that have advertisements, which nothing applies and no pool stands beside."""
    yield from _unread_parts(claims.comparison.templates).values()
    if all(binding.basis == "declared" for binding in claims.bindings):
        return
    own = set(claims.sides.new)
    others = [contents for contents in claims.comparison.after if contents.unit.link is None and contents not in own]
    manifests = claims.comparison.manifests_of(others)

    def folder(manifest: Manifest) -> str:
        return manifest.unit.name if manifest.unit.folder else manifest.unit.name.rpartition("/")[0]

    with_pools = {folder(manifest) for manifest in manifests if manifest.kind.model in features.pool_kinds}
    yield from (
        manifest.unit.name for manifest in manifests if manifest.kind.announces and folder(manifest) not in with_pools
    )


def _elsewhere(claims: Claims, live: State, features: Features) -> str:
    if any(map(live.store, features.pool_kinds)):
        return "the state does not list the kinds that announce; a new snapshot has them"
    stray = next(_strays(claims, features), "")
    return stray and f"{plain(stray)} has an advertisement, and may be applied to this cluster"


def _other_product(read: Sequence[Contents]) -> str:
    if any(map(_OTHER_ANNOUNCER.search, _texts(read))):
        return "kube-vip, kube-router or FRR-K8s may announce it"
    variants = (values for contents in read for values in contents.values if values.variant)
    variant = next((values.variant for values in variants if _SWITCH.search(values.layers[-1])), "")
    return variant and f"{plain(variant)} may turn announcements on"


def _in_values(read: Sequence[Contents]) -> dict[Key, Balancer]:
    releases = ((values, contents.unit) for contents in read for values in contents.values)
    return {key_of(balancer.obj): balancer for values, unit in releases for balancer in _balancers_in(values, unit)}


def _why_unread(files: Mapping[str, str]) -> str:
    if not files:
        return ""
    return f"{plain(min(files.values()))} seems to have an advertisement or a peer that cannot be read"


def repository_views_of(claims: Claims, live: State, features: Features) -> tuple[RepositoryView, RepositoryView]:
    """Return what the repository shows after the change, and before it."""
    new, old = claims.sides
    unread_after, unread_before = _unread(new, claims.after), _unread(old, claims.before)
    revisions = claims.after, claims.before
    owners = [manifest.obj for claimed in revisions for manifest in claimed.manifests if manifest.obj]
    owners += [found.declaration for claimed in revisions for found in claimed.declared]
    after = RepositoryView(
        pools={key_of(obj) for obj in owners if type(obj) in features.pool_kinds or isinstance(obj, Declaration)},
        incomplete="" if claims.is_complete else "some of this cluster's objects may be in what was not read",
        unread=_why_unread(unread_after),
        unread_has_changed=bool(old) and unread_after.keys() != unread_before.keys(),
        elsewhere=cache(partial(_elsewhere, claims, live, features)),
        other_product=cache(partial(_other_product, new)),
        in_values=_in_values(new),
    )
    return after, after._replace(unread=_why_unread(unread_before), in_values=_in_values(old))
