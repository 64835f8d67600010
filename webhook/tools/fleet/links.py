"""Follow a GitRepo, or a fleet.yaml that no GitRepo deploys, to a unit for each bundle in each cluster."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import convert
from msgspec.structs import replace

from webhook.engine.finding import Reference
from webhook.model import fleet
from webhook.model.errors import OverBudget
from webhook.model.shape import value_at
from webhook.repository.gaps import fingerprint_of, searchable
from webhook.repository.globs import fixed_part
from webhook.repository.plain import mappings_in, rough_text
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Link, Rendering, Unit, unrendered
from webhook.tools.fields import unknown_fields
from webhook.tools.fleet import options
from webhook.tools.fleet.bundles import Bundle, bundle_at, bundles_below, folders_matching
from webhook.tools.fleet.clusters import DEFAULT_TARGETS, Cluster, Inventory, text_of
from webhook.tools.fleet.render import render
from webhook.tools.references import DEFAULT_BRANCHES, ExternalSource, References
from webhook.tools.release import RELEASE

_API_VERSION = f"{fleet.GROUP}/v1alpha1"
_EVERY_CLUSTER = (fleet.Target(cluster_selector=fleet.Selector()),)
_MOST_DEPLOYMENTS = 20_000


def _bundle_name(*parts: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-") or "bundle"


class _Deployer:
    """A deployer makes the units of one GitRepo."""

    def __init__(self, link: Link, spec: fleet.GitRepoSpec, inventory: Inventory, references: References) -> None:
        self._link, self._spec, self._inventory, self._references = link, spec, inventory, references
        parent = link.parent
        is_entry = parent is not None and parent.link is None and link.reference.kind == "GitRepo"
        self._own_file = frozenset(references.reading.tree.paths(parent.key) if parent and is_entry else ())

    def link(self, name: str, cluster: Cluster) -> Link:
        is_own = self._inventory.is_local or not cluster.title
        return replace(
            self._link,
            reference=Reference(_API_VERSION, "Bundle", self._inventory.namespace, name),
            destination=self._link.destination if is_own else self._inventory.destination(cluster),
        )

    def unit(self, name: str, bundle: Bundle, cluster: Cluster, is_sure: bool = True) -> Unit | None:
        """Return the unit of a bundle in a cluster, or None if the cluster does not get the bundle.

        `is_sure` says whether a target is known to match the cluster.
        """
        settings, reading = bundle.settings, self._references.reading
        ways = options.choices(bundle, cluster, self._inventory)
        if ways and not any(ways):
            return None
        if ways and not is_sure:
            ways.append(None)  # the cluster may not get it at all
        name = text_of(settings.name) or name
        usual = next(filter(None, reversed(ways)), (settings,))
        release, namespace, _ = options.names_of(usual, name, self._spec.target_namespace)
        keeps = self._spec.keep_resources or any(chosen.keep_resources for chosen in usual)
        link = replace(
            self.link(name, cluster),
            cascades=not keeps,
            suspended=self._spec.paused or settings.paused,
            release=() if keeps else (release, namespace, namespace),
            unknown={**self._link.unknown, **bundle.unknown},
        )
        unit = Unit("fleet", bundle.name, Rendering, RELEASE, link, bundle.folder, namespace=namespace)
        deployments = [
            options.deployment(
                bundle, way, options.names_of(way, name, self._spec.target_namespace), cluster, unit, self._references
            )
            if way
            else None
            for way in ways
        ]
        is_remote = link.destination != self._link.destination
        whole = partial(render, bundle, deployments, cluster.title or "its cluster", reading)
        return replace(unit, render=lambda: self._without_own_file(whole()) if is_remote else whole())

    def _without_own_file(self, rendering: Rendering) -> Rendering:
        """Remove the GitRepo's own file from the inputs of a bundle that goes to another cluster.

        A GitRepo may lie in a bundle that it deploys. It must still be read as an entry of the cluster that Fleet runs
        in.
        """
        if self._own_file.isdisjoint(rendering.inputs):
            return rendering
        return replace(rendering, inputs=rendering.inputs - self._own_file)


def _bundles(spec: fleet.GitRepoSpec, references: References) -> Iterator[tuple[str, Bundle | ExternalSource]]:
    reading, revision = references.reading, text_of(spec.revision or spec.branch)
    for path in spec.bundles or [fleet.BundlePath(path) for path in spec.paths or ["."]]:
        place = references.locate(spec.repo, revision, fixed_part(path.base) or ".")
        if isinstance(place, ExternalSource):
            yield path.base, place
            continue
        for name, folder in folders_matching(place[0], path.base, reading):
            if reading.excludes(folder, place[0]):
                continue
            if spec.bundles:
                yield f"{name}/{Path(path.options).stem}", bundle_at(folder, reading, path.options)
            else:
                yield from bundles_below(name, folder, reading)


def _is_downstream(unit: Unit) -> bool:
    """Return whether Fleet sends a unit to a cluster that only runs Fleet's agent. A GitRepo does nothing there."""
    return unit.type == "fleet" and unit.parent is not None and unit.destination != unit.parent.destination


def _link(applier: Applier, parent: Unit, unknown: dict[str, str]) -> Link:
    metadata = applier.data["metadata"]
    marks = {**(metadata.get("labels") or {}), **(metadata.get("annotations") or {})}
    return Link(
        applier.reference,
        applier.file,
        applier.line,
        marks,
        prunes=True,
        cascades=True,
        parent=parent,
        destination=parent.destination,
        unknown=unknown,
    )


def _deploying(git_repo: Applier, bundle: Bundle, inventory: Inventory) -> Iterator[fleet.Options]:
    """Yield the customizations that may match the local cluster and have this same GitRepo in one of their overlays.

    Several management clusters often share one bundle of GitRepos, with an overlay for each. So a GitRepo that deploys
    itself shows which customization its cluster matches.
    """
    fields = ("kind", "metadata.name", "spec.paths")
    wanted = [value_at(git_repo.data, field) for field in fields]
    for customization in bundle.settings.target_customizations:
        if inventory.matches(customization, inventory.clusters["local"]) is None:
            prefixes = tuple(f"overlays/{overlay}/" for overlay in customization.yaml.overlays)
            texts = (rough_text(file) for name, file in bundle.files.items() if name.startswith(prefixes))
            objects = (data for text in texts if fleet.GROUP in text for data in mappings_in(text))
            if any([value_at(data, field) for field in fields] == wanted for data in objects):
                yield customization


def _inventory_for(
    applier: Applier, targets: Sequence[fleet.Target], bundles: Sequence[Bundle], references: References
) -> Inventory:
    """Return the clusters of a GitRepo's namespace, including those that its targets and its bundles imply."""
    inventory = Inventory(applier.namespace, references)
    inventory.learn(
        [*targets, *(target for bundle in bundles for target in bundle.settings.override_targets)],
        [customization for bundle in bundles for customization in bundle.settings.target_customizations],
    )
    if inventory.is_local:
        own = [customization for bundle in bundles for customization in _deploying(applier, bundle, inventory)]
        if len(own) == 1:
            inventory.label_local(own[0])
    return inventory


def git_repo(applier: Applier, parent: Unit, references: References) -> Iterator[Unit]:
    """Yield a unit for each of a GitRepo's bundles in each cluster that may get it."""
    if _is_downstream(parent):
        return
    spec = convert(applier.data.get("spec", {}), fleet.GitRepoSpec)
    unknown = unknown_fields(applier.data.get("spec"), fleet.GitRepoSpec, "spec")
    if (revision := text_of(spec.revision or spec.branch)) not in DEFAULT_BRANCHES:
        unknown["spec.revision" if spec.revision else "spec.branch"] = revision
    sources = dict(_bundles(spec, references))
    bundles = [source for source in sources.values() if isinstance(source, Bundle)]
    targets = spec.targets or DEFAULT_TARGETS
    inventory = _inventory_for(applier, targets, bundles, references)
    # A GitRepo that deploys itself is reached a second time. Only the paths that were not followed before count then.
    above = (unit.link.options for unit in parent.lineage() if unit.link)
    followed = {path for paths in above if str(applier.reference) in paths for path in paths}
    link = replace(_link(applier, parent, unknown), options=(str(applier.reference), *sources))
    sources = {path: source for path, source in sources.items() if path not in followed}
    deployer = _Deployer(link, spec, inventory, references)
    count = 0
    # Go cluster by cluster, so that the units which are rendered in parallel are different bundles.
    for cluster in inventory.clusters.values():
        usual = inventory.matches_any(targets, cluster)
        for path, source in sources.items():
            overrides = source.settings.override_targets if isinstance(source, Bundle) else []
            answer = inventory.matches_any(overrides, cluster) if overrides else usual
            if answer is False:
                continue
            if (count := count + 1) > _MOST_DEPLOYMENTS:
                raise OverBudget(f"it has more bundle deployments than the limit of {_MOST_DEPLOYMENTS:,}")
            name = _bundle_name(applier.reference.name, path)
            if isinstance(source, ExternalSource):
                link = replace(deployer.link(name, cluster), cascades=not spec.keep_resources)
                yield Unit("fleet", applier.file, partial(source.rendering, ()), RELEASE, link)
            elif unit := deployer.unit(name, source, cluster, is_sure=bool(answer)):
                yield unit


class _LoneBundle(dict[str, object]):
    """The manifest of the Bundle that Fleet would make from a folder.

    Its type tells it from a Bundle that is written in the repository.
    """

    bundle: Bundle
    neighbours: Sequence[Path]  # every fleet.yaml in the PATH


def stand_in_for(file: Path, neighbours: Sequence[Path], reading: Reading) -> Rendering:
    """Return the rendering of a fleet.yaml itself: an object that stands for the GitRepo which may deploy it."""
    name = _bundle_name(reading.tree.key(file.parent))
    data = _LoneBundle(apiVersion=_API_VERSION, kind="Bundle", metadata={"name": name})
    data.bundle, data.neighbours = bundle_at(file.parent, reading), neighbours
    applier = Applier(data, "", reading.tree.display_name(file), 1)
    return Rendering(inputs=frozenset({reading.tree.resolved(str(file))}), appliers=(applier,))


def lone_bundle(applier: Applier, parent: Unit, references: References) -> Iterator[Unit]:
    """Follow a bundle whose GitRepo is not in the repository.

    The bundle goes to the clusters that its own fleet.yaml names. It also goes to those that only other fleet.yaml
    files name, but as a guess.
    """
    link = _link(applier, parent, {})
    if not isinstance(applier.data, _LoneBundle):
        why = "a Bundle that is written as a manifest is not followed; use --render"
        gap = partial(unrendered, "unsupported", why, fingerprint_of([searchable(applier.data)]))
        yield Unit("fleet", applier.file, gap, RELEASE, link)
        return
    bundle, name = applier.data.bundle, applier.reference.name
    settings, inventory = bundle.settings, Inventory("", references)
    targets = settings.override_targets or _EVERY_CLUSTER
    others = [bundle_at(file.parent, references.reading).settings for file in applier.data.neighbours]
    inventory.add_implied(target for own in others for target in (*own.override_targets, *own.target_customizations))
    deployer = _Deployer(link, fleet.GitRepoSpec(), inventory, references)
    named = [*settings.override_targets, *settings.target_customizations]
    has_its_own = False
    for cluster in inventory.clusters.values():
        if inventory.matches_any(targets, cluster):
            is_named = any(inventory.singles_out(target, cluster) for target in named)
            has_its_own |= is_named
            if (unit := deployer.unit(name, bundle, cluster)) and unit.link:
                yield replace(unit, link=replace(unit.link, is_guess=not is_named))
    if not has_its_own and (unit := deployer.unit(name, bundle, Cluster(""))):
        yield unit
