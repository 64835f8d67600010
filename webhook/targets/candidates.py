"""Summarise each entry in the few facts that decide its cluster."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from webhook.model.service import Service
from webhook.model.shape import value_at
from webhook.repository.contents import Contents, Resource
from webhook.repository.gaps import WORDS, addresses_in, fingerprint_of, mentions, searchable, without_comments
from webhook.repository.node_ports import literal_node_ports
from webhook.repository.origin import as_applied
from webhook.repository.unit import Values
from webhook.targets.paths import steps_of
from webhook.tools.registry import ROOT_KINDS, RUN_FROM_OUTSIDE
from webhook.tools.revision import Entry

_OTHER_PINS = re.compile(r"externalIPs|cni\.cncf\.io")


class ObjectKey(NamedTuple):
    """The kind, namespace and name that identify an object within one cluster."""

    kind: str
    namespace: str  # empty if it has none, or if that is not known
    name: str


class Definition(NamedTuple):
    """A definition is one entry's version of one object."""

    addresses: frozenset[str]
    content: Any = None  # equal for two definitions that do not contradict each other
    is_pool: bool = False  # true for a ServiceCIDR too
    written_in: str = ""  # the file, if the entry's own kustomization includes it


Definitions = Mapping[ObjectKey, Definition]


class Outline(Struct, frozen=True):
    """An outline says where an entry is and what it links to. It needs no variables, and is enough to find roots."""

    key: str  # its file or folder
    folder: str
    given: str = "."  # the PATH that it is in. The names of the folders above that are ignored
    is_built: bool = False  # it is a kustomization or a chart
    bases: frozenset[str] = frozenset()  # the kustomizations that it includes
    # These are its own objects that apply folders. Each is paired with the destinations of all that the entry applies.
    links: frozenset[tuple[ObjectKey, frozenset[str]]] = frozenset()
    applies: frozenset[str] = frozenset()  # the folders that its links apply, to any depth
    synced: frozenset[str] = frozenset()  # the folders that it shows a delivery tool to have been set up from
    is_open: bool = False  # it applies folders that cannot be listed, as an ApplicationSet may
    alias_of: str = ""  # its real path, if a symbolic link to a folder leads to it
    is_from_outside: bool = False  # it is the file of a tool that runs outside the cluster, such as helmfile
    is_own_file: bool = False  # it is a tool's own file, such as a fleet.yaml, and not an object in a cluster

    def merged(self, other: "Outline") -> "Outline":
        """Combine what both revisions show, so that the entry is in the same cluster before and after."""
        return Outline(
            self.key,
            self.folder,
            self.given,
            self.is_built or other.is_built,
            self.bases | other.bases,
            self.links | other.links,
            self.applies | other.applies,
            self.synced | other.synced,
            self.is_open or other.is_open,
            self.alias_of or other.alias_of,
            self.is_from_outside or other.is_from_outside,
            self.is_own_file or other.is_own_file,
        )


class Side(Struct, frozen=True):
    """An entry's units for one destination, in one revision."""

    defines: Definitions = {}
    contents: Sequence[Contents] = ()
    has_gaps: bool = False  # something that may affect an address was not read


class Candidate(Struct, frozen=True, eq=False, dict=True):
    """An entry's units for one destination, in both revisions. It goes to a cluster as a whole, or not at all."""

    outline: Outline
    after: Side | None = None
    before: Side | None = None
    destination: str = ""  # empty for the cluster that the entry itself is applied to
    listed_by: str = ""  # the config's cluster whose paths it was found in
    is_set_aside: bool = False  # a cluster's `exclude` names it, so it was left out on purpose

    @property
    def key(self) -> str:
        return self.outline.key

    @property
    def folder(self) -> str:
        return self.outline.folder

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.after, self.before) if side]

    @property
    def is_guess(self) -> bool:
        """Whether its links only guess at its destination."""
        return any(read.unit.link and read.unit.link.is_guess for side in self.sides for read in side.contents)

    @cached_property
    def addresses(self) -> frozenset[str]:
        return frozenset().union(*(definition.addresses for side in self.sides for definition in side.defines.values()))

    @cached_property
    def new_addresses(self) -> frozenset[str]:
        """The addresses that the entry did not have before the change."""
        return self.addresses.difference(*_addresses_by_object(self.before).values())

    @cached_property
    def objects(self) -> frozenset[ObjectKey]:
        """The entry's objects that have an address or are pools."""
        defined = (item for side in self.sides for item in side.defines.items())
        return frozenset(key for key, definition in defined if definition.addresses or definition.is_pool)

    @cached_property
    def has_pools(self) -> bool:
        return any(definition.is_pool for side in self.sides for definition in side.defines.values())

    @property
    def bears_on_addresses(self) -> bool:
        return bool(self.objects) or any(side.has_gaps for side in self.sides)

    @property
    def changes_addresses(self) -> bool:
        after, before = (_addresses_by_object(side) for side in (self.after, self.before))
        return after != before


def _addresses_by_object(side: Side | None) -> dict[ObjectKey, frozenset[str]]:
    defined = side.defines.items() if side else ()
    return {key: definition.addresses for key, definition in defined if definition.addresses}


def _alias_of(entry: Entry) -> str:
    """Return the key of an entry's real path if it was reached through a symbolic link to a folder, or else ""."""
    unit, tree = entry.start.unit, entry.contents[0].tree
    if not entry.start.path or entry.key == entry.start.given:
        return ""
    real = unit.folder or tree.resolved(entry.start.path)
    is_linked_file = not unit.folder and Path(entry.start.path).is_symlink()
    return "" if is_linked_file or (key := tree.key(real)) == entry.key else key


def outline_of(entry: Entry) -> Outline:
    first, tree = entry.contents[0], entry.contents[0].tree
    if len(entry.contents) == 1 and not (first.appliers or first.references or first.values or entry.start.bases):
        return Outline(entry.key, entry.folder, entry.start.given, entry.start.unit.folder is not None)
    linked = [contents.unit for contents in entry.contents if contents.unit.link]
    applying = (
        unit
        for unit in linked
        if unit.type != "helm" and (unit.parent is first.unit or (unit.link and unit.link.reference.kind in ROOT_KINDS))
    )
    destinations = frozenset(unit.destination for unit in applying) or frozenset({""})
    references = (applier.reference for applier in first.appliers if applier.data["kind"] in ROOT_KINDS)
    return Outline(
        entry.key,
        entry.folder,
        entry.start.given,
        is_built=entry.start.unit.folder is not None,
        bases=frozenset(map(tree.key, entry.start.bases)),
        links=frozenset((ObjectKey(link.kind, link.namespace or "", link.name), destinations) for link in references),
        applies=frozenset(tree.key(unit.folder) for unit in linked if unit.folder),
        synced=entry.synced_folders,
        is_open=any(gap.cause == "not-expanded" for contents in entry.contents for gap in contents.gaps),
        is_from_outside=entry.start.unit.type in RUN_FROM_OUTSIDE,
        is_own_file=entry.start.is_own_file,
    )


def _addresses(text: str) -> frozenset[str]:
    """Return a text's addresses. A node port counts as one, since a cluster gives that out only once too."""
    return frozenset(addresses_in(without_comments(text))) | literal_node_ports(text)


@lru_cache(maxsize=2**12)  # the same text comes in both revisions, and through each symbolic link
def _pinned_addresses(text: str) -> frozenset[str]:
    """Return all the addresses in a chart's values or a document of an unknown kind, if it has any pin or pool."""
    has_any = mentions(text, WORDS) and (_OTHER_PINS.search(text) or fingerprint_of([text]))
    return _addresses(text) if has_any else literal_node_ports(text)


def _of_resource(resource: Resource, contents: Contents, pool_kinds: Collection[type]) -> tuple[ObjectKey, Definition]:
    data, kind = resource.item.data, resource.kind
    text = searchable(data) if resource.item.path else resource.item.document.text
    namespace = resource.output.namespace or value_at(data, "metadata.namespace") or contents.unit.namespace
    # A values file has no name, so it gets one that no other object shares.
    name = value_at(data, "metadata.name") or contents.unit.name
    key = ObjectKey(
        kind.name if kind else str(value_at(data, "kind")),
        str(namespace) if not kind or kind.namespaced else "",
        str(name),
    )
    addresses = _addresses(text) if kind else _pinned_addresses(text)
    content: Any = addresses
    if kind and kind.model is Service:
        content = (addresses, value_at(data, "spec")) if addresses else addresses
    elif kind and isinstance(data, dict):
        content = as_applied(data) | {"apiVersion": ""}
    is_included = contents.unit.type == "kustomize" and bool(addresses)
    file = (resource.written_in.name if resource.written_in else resource.output.name) if is_included else ""
    return key, Definition(addresses, content, bool(kind and kind.model in pool_kinds), file)


def _of_values(values: Values, contents: Contents, singletons: Collection[str]) -> tuple[ObjectKey, Definition]:
    """Return the key and the definition of the release that some values configure.

    A cluster has only one release of a chart in `singletons`, such as its network plugin. So without a link, the key of
    such a release is the chart's name, whatever the release is called.
    """
    unit = contents.unit
    if unit.link:
        reference = unit.link.reference
        key = ObjectKey(reference.kind, reference.namespace or "", " ".join([reference.name, *sorted(values.charts)]))
    elif known := sorted(set(values.charts).intersection(singletons)):
        key = ObjectKey("chart", "", known[0])
    else:
        key = ObjectKey(
            "chart", values.namespace, "".join(steps_of(unit.key)[-1:]) if unit.type == "helm" else unit.key
        )
    text = "\n".join(values.layers)
    addresses = _addresses(text) if set(values.charts).intersection(singletons) else _pinned_addresses(text)
    if values.variant:  # nothing says that this file is used, so it contradicts nothing
        key = key._replace(name=f"{unit.key} {values.variant}")
    return key, Definition(addresses, addresses)


class Summariser:
    """A summariser turns entries into candidates. `pool_kinds` are the models of pools and ranges."""

    def __init__(self, pool_kinds: Collection[type], singleton_charts: Collection[str]) -> None:
        self._pool_kinds, self._singletons = pool_kinds, singleton_charts

    def _definitions(self, contents: Contents) -> Iterator[tuple[ObjectKey, Definition]]:
        installers = [resource.item for resource in contents.installers]
        for resource in contents.objects:
            if resource.item not in installers:
                yield _of_resource(resource, contents, self._pool_kinds)
        for values in contents.values:
            yield _of_values(values, contents, self._singletons)
        link, folder = contents.unit.link, contents.unit.folder
        if link and contents.unit.type in RUN_FROM_OUTSIDE:
            # Two files that install one release are for different clusters.
            key = ObjectKey("release", link.reference.namespace or "", link.reference.name)
            yield key, Definition(frozenset(), list(contents.unit.lineage())[-1].key)
        elif link and folder and link.reference.kind in ROOT_KINDS:
            # Two links of one name that apply different folders contradict each other, like any other objects.
            key = ObjectKey(link.reference.kind, link.reference.namespace or "", link.reference.name)
            yield key, Definition(frozenset(), contents.tree.key(folder))

    def _sides(self, read: Sequence[Contents]) -> dict[str, Side]:
        by_destination: defaultdict[str, list[Contents]] = defaultdict(list)
        for contents in read:
            by_destination[contents.unit.destination].append(contents)
        is_from_outside = len(by_destination) > 1 and read[0].unit.type in RUN_FROM_OUTSIDE
        if is_from_outside and by_destination[""] == [read[0]] and not read[0].gaps:
            del by_destination[""]  # the file itself goes to no cluster
        return {
            destination: Side(
                dict(definition for contents in group for definition in self._definitions(contents)),
                group,
                any(gap.fingerprint for contents in group for gap in contents.problems),
            )
            for destination, group in by_destination.items()
        }

    def candidates(self, after: Sequence[Entry], before: Sequence[Entry], listed_by: str = "") -> list[Candidate]:
        outlines: dict[str, Outline] = {}
        read_after: defaultdict[str, list[Contents]] = defaultdict(list)
        read_before: defaultdict[str, list[Contents]] = defaultdict(list)
        for entries, read in ((after, read_after), (before, read_before)):
            for entry in entries:
                outline = replace(outline_of(entry), alias_of=_alias_of(entry))
                outlines[entry.key] = outlines[entry.key].merged(outline) if entry.key in outlines else outline
                read[entry.key] += entry.contents
        candidates = []
        for key, outline in outlines.items():
            new, old = self._sides(read_after[key]), self._sides(read_before[key])
            for destination in new | old:
                candidates.append(
                    Candidate(outline, new.get(destination), old.get(destination), destination, listed_by)
                )
        return candidates
