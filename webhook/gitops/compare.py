"""Pairs the sources of two revisions: which of them count, and which changed without being rendered."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from webhook.engine.finding import Reference
from webhook.gitops.manifest import Manifest
from webhook.gitops.prune import source_id
from webhook.gitops.sources.source import IN_CLUSTER, Source
from webhook.gitops.sources.walk import Revision
from webhook.model.errors import UserError
from webhook.model.networking import ServiceCIDR
from webhook.output.terminal import warn


class Unjudged(NamedTuple):
    """A source or a PATH that changed, and that could not be judged."""

    reference: Reference
    file: str
    line: int
    why: str

    @classmethod
    def path(cls, name: str, why: str, file: str = "") -> "Unjudged":
        return cls(Reference("", "Source", None, name), file or name, 1, why)


def _first(source: Source) -> Source:
    """The source from which this one was reached."""
    return list(source.lineage())[-1]


class Comparison:
    def __init__(self, head: Revision, base: Revision) -> None:
        keys = {source.key for source in head.sources if source.type != "plain"}
        self.sources = [source for source in head.sources if not _switched_off(_first(source), base, keys)]
        self.old_sources = base.sources
        for source in self.sources:
            if source.error:
                raise source.error
        if broken := list(self._broken(head)):
            raise UserError("\n".join(f"{source.title}: {source.rendering.fault}" for source in broken))
        folders = {source.folder for source in head.sources}
        for source in base.sources:
            first = _first(source)
            switched_on = first.app is None and head.reacher(first.key)
            # A `--base` may lead to the very folder that the PATHs lead to, which says nothing of what was before.
            same_folder = source.folder and source.folder in folders and not base.tree.contains(source.folder)
            for manifest in source.manifests:
                unrendered = source.rendering.failed and not (manifest.obj and manifest.obj.guessed)
                manifest.presumed = bool(switched_on or same_folder or unrendered)

    def _broken(self, head: Revision) -> Iterator[Source]:
        """Those that fail by their own fault, and are a PATH or built at the base. Others may never have been meant to
        build by themselves."""
        built = {key for old in self.old_sources if not old.rendering.failed for key in (source_id(old), old.name)}
        built -= {key for old in self.old_sources if old.rendering.fault for key in (source_id(old), old.name)}
        for source in self.sources:
            given = source.folder and head.tree.names(source.folder)
            if source.rendering.fault and (given or {source_id(source), source.name} & built):
                yield source

    def unjudged(self) -> Iterator[Unjudged]:
        """A source is reported if the part of it that was not rendered could bear on an address, and has changed."""
        before, after = (Counter(s.rendering.stake for s in sources) for sources in (self.old_sources, self.sources))
        reported = set()
        for source in self.sources:
            if source.rendering.stake and after[source.rendering.stake] > before[source.rendering.stake]:
                reported.add(source_id(source))
                yield _unjudged(source, str(source.rendering.problem))
        for source in self.old_sources:
            stake = source.rendering.stake
            if stake and before[stake] > after[stake] and source_id(source) not in reported:
                why = "what it had before the change is not known, so a deletion could be missed"
                yield _unjudged(source, f"{why}. At the base: {source.rendering.problem}")
            elif source.error and not any(manifest.item.data is None for manifest in source.manifests):
                why = "it cannot be read at the base, so a deletion could be missed; compare by hand"
                yield _unjudged(source, f"{why}: {source.error}")
            elif source.error:
                warn(f"at the base, {source.error}")
        yield from self._changed_generators()

    def _changed_generators(self) -> Iterator[Unjudged]:
        """A folder that is read by itself may be one that an ApplicationSet no longer applies."""
        alone = (manifest for source in self.old_sources if source.app is None for manifest in source.manifests)
        if any(manifest.kind.model is ServiceCIDR for manifest in alone):
            now = {source.generators for source in self.sources}
            why = (
                "an ApplicationSet's generators have changed, which may prune a range; check that they still reach each"
            )
            yield from (
                Unjudged.path(s.name, why) for s in self.old_sources if s.generators and s.generators not in now
            )

    def _own_destination(self, name: str, others: Collection[str]) -> str:
        """That called `name`; else the only one that Argo CD is told of; else the one that the tool runs in."""
        everything = self.sources + self.old_sources
        if name and any(source.destination == name for source in everything):
            return name
        named = {source.destination for source in everything if source.manifests} - {""}
        by_argocd = {source.destination for source in everything if source.type == "argocd"}
        return next(iter((named & by_argocd).difference(others)), IN_CLUSTER) if len(named) == 1 else IN_CLUSTER

    def by_cluster(self, name: str, others: dict[str, bool]) -> dict[str, tuple[list[Manifest], list[Manifest]]]:
        """The manifests after and before, for each cluster that they go to. The key of the state's cluster is empty.

        `others` has the rest of the fleet, and whether each has these PATHs too. Then it is checked in its own turn.
        """
        ours = self._own_destination(name, others)
        clusters: dict[str, tuple[list[Manifest], list[Manifest]]] = {"": ([], [])}
        for side, sources in enumerate((self.sources, self.old_sources)):
            for source in sources:
                cluster = "" if source.destination == ours else source.destination
                if source.manifests and not others.get(cluster):
                    clusters.setdefault(cluster, ([], []))[side].extend(source.manifests)
        return clusters


def _switched_off(first: Source, base: Revision, keys: set[str]) -> bool:
    """Whether the change leaves a file or folder in place, and takes away what applied it. Then it is pruned.

    Removing a folder's own kustomization is not that: the tool that applied the folder now reads it as it is.
    """
    reacher = base.reacher(first.key) if first.app is None else None
    if reacher is None:
        return False
    inside = reacher.key == "." or first.key.startswith(f"{reacher.key}/")
    return not (reacher.app is None and inside and reacher.key not in keys)


def _unjudged(source: Source, why: str) -> Unjudged:
    why = why if ";" in why else f"{why}; to judge it, use --render"
    if source.app:
        return Unjudged(source.app.reference, source.app.file, source.app.line, why)
    own = next((output.name for output in source.rendering.outputs if output.origin), "")
    index = {"kustomize": "kustomization.yaml", "helm": "Chart.yaml"}.get(source.type)
    return Unjudged.path(source.name, why, own or (f"{source.name}/{index}".removeprefix("./") if index else ""))
