"""Everything that one revision gives a cluster: what the PATHs hold, and what their Flux and Argo CD objects name."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, ValidationError
from msgspec.structs import replace

from webhook.gitops.sources.parse import parse
from webhook.gitops.sources.scan import Unit, scan
from webhook.gitops.sources.source import Found, Reading, Rendering, Source, unrendered
from webhook.gitops.tree import Tree
from webhook.model.errors import UserError

if TYPE_CHECKING:
    from webhook.gitops.sources.references import References

MOST_SOURCES = 20_000  # that Flux and Argo CD objects name, in one revision
# A variable may come from a ConfigMap that is rendered later, and that one's content from another variable.
_MOST_PASSES = 5


class Revision(Struct):
    """The sources of one revision, read."""

    sources: list[Source] = []
    tree: Tree = Tree([])
    reached: dict[Path, Source] = {}  # each file and folder that a source includes

    def reacher(self, key: str) -> Source | None:
        """The source that includes the file or folder of that key."""
        paths = self.tree.paths(key) if self.reached else ()
        return next((self.reached[path] for path in paths if path in self.reached), None)


class _Family(Struct):
    """A unit, and all that is followed from it."""

    unit: Unit
    sources: list[Source]
    reaches: dict[Path, Source]


def read_revision(reading: Reading) -> Revision:
    units = scan(reading)
    listed = _listed(units)
    units = [unit for unit in units if not unit.is_component and not (listed and unit.real in listed)]
    walk = _Walk(reading, None)
    families = walk.families(units)
    for _ in range(_MOST_PASSES):
        if not (later := walk.wiser([source for family in families for source in family.sources])):
            break
        walk, families = later, later.families(units)
    reached = listed | {path: source for family in families for path, source in family.reaches.items()}
    return Revision([source for family in families for source in family.sources], reading.tree, reached)


def _listed(units: list[Unit]) -> dict[Path, Source]:
    """What kustomizations and charts include. Those that include each other all stay, for the tool to refuse."""
    lists = {unit.real: unit for unit in units if unit.lists}
    return {
        path: unit.source
        for folder, unit in lists.items()
        for path in unit.lists
        if not (path in lists and folder in lists[path].lists)
    }


def _unread(source: Source) -> Source:
    return replace(source, manifests=[], apps=[], references=[], namespaces=[], suspects=[], documents=0, skipped=0)


def _render(source: Source) -> None:
    try:
        source.rendering = source.render()
    except UserError as error:
        source.rendering, source.error = Rendering(), error
    except (OSError, ValueError) as error:  # a folder that may not be listed, or a name that no file can have
        source.rendering = unrendered(str(error), (str(error),))()


class _Walk:
    """One pass over the units."""

    def __init__(self, reading: Reading, references: "References | None") -> None:
        self._reading, self._references = reading, references
        self._learning = references is None  # the first pass knows only what it has read so far
        self._read_so_far: list[Source] = []
        self._followed = 0

    def wiser(self, sources: list[Source]) -> "_Walk | None":
        """The next pass, if one that knew all of `sources` would get another answer about a reference."""
        if self._references is None:
            return None
        from webhook.gitops.sources.references import References

        references = References(self._reading, sources)
        return None if references.agrees_with(self._references) else _Walk(self._reading, references)

    def families(self, units: list[Unit]) -> list[_Family]:
        """Units that name sources go first, so that those sources are not built by themselves in vain."""
        files = [unit for unit in units if unit.source.folder is None]
        alone = dict(zip(map(id, files), self._read([_unread(unit.source) for unit in files]), strict=True))
        leaders = [unit for unit in files if alone[id(unit)].apps]
        leaders += sorted(filter(_may_name_sources, units), key=lambda unit: unit.path.count("/"))
        families: list[_Family] = []
        tried: set[int] = set()
        for batch in [*([unit] for unit in leaders), units]:
            reached = {path for family in families for path in family.reaches}
            batch = [unit for unit in batch if id(unit) not in tried and not (reached and unit.real in reached)]
            tried.update(map(id, batch))
            folders = iter(self._read([_unread(unit.source) for unit in batch if id(unit) not in alone]))
            for unit in batch:
                family = self._family(unit, alone.get(id(unit)) or next(folders))
                if family.reaches:  # it replaces what was read by itself before
                    families = [other for other in families if other.unit.real not in family.reaches]
                families.append(family)
        return families

    def _family(self, unit: Unit, first: Source) -> _Family:
        sources = self._follow(first)
        # Flux and Argo CD are often set up to apply the very folder that has their first object.
        if loop := next((source for source in sources[1:] if unit.real in source.rendering.inputs), None):
            sources = self._follow(self._read([replace(_unread(loop), parent=None)])[0])
        reaches = {path: source for source in sources if source.app for path in source.rendering.inputs}
        return _Family(unit, sources, reaches)

    def _follow(self, first: Source) -> list[Source]:
        sources, level = [first], [first]
        seen = set()
        while level:
            children = []
            for parent in level:
                above = {source.app.reference for source in parent.lineage() if source.app}
                for found in parent.apps:
                    # An object that two sources have is followed once, and one that names itself not again.
                    if (key := repr((found.namespace, found.data, parent.destination))) not in seen:
                        seen.add(key)
                        named = self._named_by(found, parent)
                        children += [child for child in named if not (child.app and child.app.reference in above)]
            self._followed += len(children)
            if self._followed > MOST_SOURCES:
                raise UserError(f"{first.name}: it leads to more sources than the limit of {MOST_SOURCES:,}")
            sources += (level := self._read(children))
        return sources

    def _named_by(self, found: Found, parent: Source) -> Iterator[Source]:
        from webhook.gitops.sources import argocd, flux
        from webhook.gitops.sources.references import References

        self._references = self._references or References(self._reading)
        while self._learning and self._read_so_far:
            self._references.learn(self._read_so_far.pop())
        follow = {
            "Kustomization": flux.kustomization,
            "HelmRelease": flux.helm_release,
            "Application": argocd.application,
            "ApplicationSet": argocd.application_set,
        }[found.data["kind"]]
        try:
            yield from list(follow(found, parent, self._references))
        except (ValidationError, UserError, OSError, ValueError) as error:
            parent.rendering.problem = f"the {found.data['kind']} at {found.file}:{found.line} cannot be read: {error}"
            parent.rendering.stake += (repr(found.data),)
            parent.rendering.failed = True

    def _read(self, sources: list[Source]) -> list[Source]:
        builds = [source for source in sources if source.folder]
        if len(builds) > 1:
            from concurrent.futures import ThreadPoolExecutor

            # One more than there are cores, since each build spends part of its time in this process.
            with ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, 16)) as pool:
                list(pool.map(_render, builds))
        for source in sources:
            if len(builds) <= 1 or not source.folder:
                _render(source)
            if source.parent and source.parent.variables:
                source.rendering.stake += source.parent.variables.behind("".join(source.rendering.stake))
            parse(source, self._reading)
        self._read_so_far += sources
        return sources


def _may_name_sources(unit: Unit) -> bool:
    if unit.source.folder is None:
        return False
    from webhook.gitops.sources.plain import files_below, rough_text

    files = files_below(unit.source.folder / "templates") if unit.source.type == "helm" else unit.lists
    texts = (rough_text(file) for file in files if file.suffix in (".yaml", ".yml", ".json"))
    return any("toolkit.fluxcd.io/v" in text or "argoproj.io/v1alpha1" in text for text in texts)
