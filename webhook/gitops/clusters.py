"""The clusters of a run of `check`: which sources each has, and which of them a state is of."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from webhook.engine.address_plan import AddressPlan
from webhook.engine.feature import Features
from webhook.gitops.compare import Comparison, Sides
from webhook.gitops.copies import without_copies
from webhook.gitops.declarations import Reader
from webhook.gitops.declared import Declared
from webhook.gitops.installations import Installation
from webhook.gitops.installer_claims import installed
from webhook.gitops.manifest import Manifest
from webhook.model.flux import REMOTE
from webhook.model.meta import Object
from webhook.model.net import Span, read_spans
from webhook.model.service import Service
from webhook.repository.clusters import Home, folder_of, homes_of, is_below, names_of, where_they_part
from webhook.repository.locator import Locator
from webhook.repository.read import Family
from webhook.repository.source import IN_CLUSTER


class Claimed(NamedTuple):
    """All that some sources of one revision claim."""

    manifests: list[Manifest]
    declared: list[Declared]
    locator: Locator


class Claims:
    """Turns sources into what they claim."""

    def __init__(self, sources: Comparison, features: Features, plan: AddressPlan) -> None:
        self.sources, self.features, self.plan = sources, features, plan

    def of(self, sides: Sides, installations: Sequence[Installation] = ()) -> tuple[Claimed, Claimed]:
        claimed: list[Claimed] = []
        for revision, contents in zip((self.sources.head, self.sources.base), sides, strict=True):
            reader, manifests = Reader(self.features, revision, contents), self.sources.manifests_of(contents)
            declared = [
                each for each in reader.declared() if not (claimed and self.sources.is_maybe_unapplied(each.source))
            ]
            groups = [each.sides[len(claimed)] for each in installations]
            declared += installed(groups, self.features, reader.charts_read)
            claimed.append(Claimed(manifests, without_copies(declared, manifests, self.plan), reader.locator))
        return claimed[0], claimed[1]


class Cluster(Struct, frozen=True, eq=False, dict=True):
    """Sources that are judged together."""

    name: str  # empty if nothing names it
    claims: Claims
    sides: Sides = field(default_factory=lambda: Sides([], []))
    paths: set[str] = set()  # that lead to it
    destination: str = ""  # if a tool sends them to it from elsewhere
    is_whole: bool = False  # they are all that the repository has for it
    is_applied: bool = True  # otherwise no root reaches them, and they are judged by themselves
    installations: list[Installation] = []
    is_only_declared: bool = False  # nothing shows it but an installer's files

    @cached_property
    def claimed(self) -> tuple[Claimed, Claimed]:
        return self.claims.of(self.sides, self.installations)

    @property
    def has_addresses(self) -> bool:
        return any(side.manifests or side.declared for side in self.claimed)

    def likeness(self, live: AddressPlan) -> int:
        """How many of its objects and pins a cluster has, with the same addresses."""
        count = 0
        for side in self.claimed:
            for obj in (manifest.obj for manifest in side.manifests if manifest.obj):
                stored = live.state.store(type(obj)).get(obj.key)
                count += stored is not None and _spans(obj, live) <= _spans(stored, live) and bool(_spans(obj, live))
            claims = (claim for each in side.declared for claim in each.declaration.claims if claim.role != "copy")
            count += sum(any(other.span == c.span for other in live.overlapping(c.span, c.use)) for c in claims)
        return count

    def joined(self, others: Iterable["Cluster"]) -> "Cluster":
        parts = [self, *others]
        return replace(self, sides=Sides(*([each for part in parts for each in part.sides[side]] for side in (0, 1))))


def _spans(obj: Object, plan: AddressPlan) -> frozenset[Span]:
    cluster_ips = (span for ip in obj.cluster_ips for span in read_spans(ip)) if isinstance(obj, Service) else ()
    return frozenset({*cluster_ips, *(claim.span for claim in plan.claims_of(obj))})


def _conflicting_folders(families: list[Family], claims: Claims) -> set[str]:
    """Where the folders part that give one pool, range, Service or release different addresses."""
    definitions: defaultdict[object, defaultdict[frozenset[Span], set[str]]] = defaultdict(lambda: defaultdict(set))
    for family in families:
        contents = [each for each in family.contents if each in claims.sources.manifests]
        if not any(each.objects or each.values for each in contents):
            continue
        destinations = {each.source: each.source.destination for each in contents}
        claimed = claims.of(Sides(contents, []))[0]
        for manifest in claimed.manifests:
            if manifest.obj and (spans := _spans(manifest.obj, claims.plan)):
                definitions[manifest.identity, destinations[manifest.source]][spans].add(folder_of(family))
        for each in claimed.declared:
            spans = frozenset(claim.span for claim in each.declaration.claims if claim.evidence != "default")
            definitions[each.declaration.key, destinations[each.source]][spans].add(folder_of(family))
    differing = (set().union(*folders.values()) for folders in definitions.values() if len(folders) > 1)
    return {part for folders in differing if len(folders) > 1 for part in where_they_part(folders)}


def _folder_homes(families: list[Family], conflicting: Collection[str]) -> dict[Family, str]:
    """Each folder beside one that conflicts is taken for a cluster. Folders of one name are taken for the same."""
    parents = sorted({str(PurePosixPath(folder).parent) for folder in conflicting}, key=len, reverse=True)
    homes = {}
    for family in families:
        folder = folder_of(family)
        if parent := next((each for each in parents if is_below(folder, each) and folder != each), None):
            homes[family] = str(PurePosixPath(parent, PurePosixPath(folder).relative_to(parent).parts[0]))
    return homes


class Found(NamedTuple):
    clusters: list[Cluster]
    conflicting: Collection[str] = ()  # the folders that define one object differently


def _renamed(homes: dict[Family, Home], sources: Comparison) -> dict[Family, Home]:
    """If one root goes and one comes, the cluster's folder has moved."""
    new, old = (
        {homes[each].root for each in side.families if homes[each].standing == "rooted"}
        for side in (sources.head, sources.base)
    )
    if len(new - old) == len(old - new) == 1:
        (now,), (was,) = new - old, old - new
        return {family: Home("rooted", now) if home == ("rooted", was) else home for family, home in homes.items()}
    return homes


def find_clusters(claims: Claims, has_state: bool) -> Found:
    sources = claims.sources
    homes = _renamed(homes_of([sources.head, sources.base]), sources)
    names = names_of({home.root for home in homes.values() if home.root})
    has_roots = any(home.standing == "rooted" for home in homes.values())
    # A state is of one cluster, so without Flux roots all is taken to be for that.
    applied = {"rooted", "assumed", *(["unreached"] if has_state and not names else [])}
    conflicting: set[str] = set()
    if not (names or has_state) and len(set(map(folder_of, homes))) > 1:
        for revision in (sources.head, sources.base):
            conflicting |= _conflicting_folders(
                [each for each in revision.families if homes[each].standing in applied], claims
            )
    folders = _folder_homes([each for each in homes if homes[each].standing in applied], conflicting)

    def cluster_of(family: Family) -> tuple[Cluster, str]:
        source, home = family.unit.source, homes[family]
        if home.standing not in applied:
            return Cluster(folder_of(family), claims, is_applied=False), source.name
        if family in folders:
            return Cluster(PurePosixPath(folders[family]).name, claims), folders[family]
        is_whole = not conflicting and (has_roots or sources.head.tree.is_whole)
        path = home.root or (folder_of(family) if has_roots or conflicting else family.unit.entry)
        return Cluster(names.get(home.root, ""), claims, is_whole=is_whole), path

    return Found(_gathered(sources, cluster_of), conflicting)


def one_cluster(claims: Claims, name: str, is_applied: bool = True) -> list[Cluster]:
    """All goes to the cluster of that name, or where its tools send it. Or nothing is known to be applied."""

    def cluster_of(family: Family) -> tuple[Cluster, str]:
        return Cluster(
            name if is_applied else folder_of(family), claims, is_whole=is_applied, is_applied=is_applied
        ), family.unit.entry

    return _gathered(claims.sources, cluster_of)


def _gathered(sources: Comparison, cluster_of: Callable[[Family], tuple[Cluster, str]]) -> list[Cluster]:
    """Each destination is a cluster of its own."""
    clusters: dict[object, Cluster] = {}
    for side, revision in enumerate((sources.head, sources.base)):
        for family in revision.families:
            home, path = cluster_of(family)
            for contents in (each for each in family.contents if each in sources.manifests):
                destination = contents.source.destination if home.is_applied else ""
                if destination in ("", IN_CLUSTER):
                    cluster = clusters.setdefault((home.name, home.is_applied), home)
                else:
                    elsewhere = Cluster(destination, home.claims, destination=destination, is_whole=home.is_whole)
                    cluster = clusters.setdefault(destination, elsewhere)
                if not (side and not home.is_applied and sources.is_maybe_unapplied(contents.source)):
                    cluster.sides[side].append(contents)
                cluster.paths.update([path] * (side == 0))
    return list(clusters.values())


def of_the_state(clusters: list[Cluster], live: AddressPlan) -> list[Cluster]:
    """The only one with addresses, else the only one that its tools run in, else those that the state is most like."""
    candidates = [each for each in clusters if each.is_applied and not each.destination.startswith(REMOTE)]
    busy = [each for each in candidates if each.has_addresses]
    busy = [each for each in busy if not each.is_only_declared] or [each for each in busy if each.likeness(live)]
    local = [each for each in busy if not each.destination]
    if len(busy) < 2:
        return busy or candidates[:1]
    scores = {each: each.likeness(live) for each in busy}
    if best := max(scores.values()):
        return [each for each in busy if scores[each] == best]
    return local if len(local) == 1 else []
