"""Support Flux's Kustomizations, HelmReleases and ResourceSets, and find the folder that Flux was set up from."""

import re
from collections.abc import Iterable, Iterator

from webhook.model.flux import REMOTE
from webhook.model.shape import value_at
from webhook.repository.contents import Contents, texts_of
from webhook.repository.plain import merged_values
from webhook.repository.unit import Applier, Unit
from webhook.tools.flux.instance import flux_instance, root_patches
from webhook.tools.flux.lifecycle import KUSTOMIZATION
from webhook.tools.interface import DeliveryTool
from webhook.tools.references import References


def _follow(applier: Applier, parent: Unit, references: References) -> Iterable[Unit]:
    # These are imported late, because importing the renderers is a third of the time to check one file.
    from webhook.tools.flux import links, resourceset

    follow = {
        "Kustomization": links.kustomization,
        "HelmRelease": links.helm_release,
        "ResourceSet": resourceset.resource_set,
        "FluxInstance": flux_instance,
    }
    return follow[applier.data["kind"]](applier, parent, references)


def _synced_paths(contents: Contents) -> Iterator[object]:
    """Yield the paths that `flux bootstrap` or the Flux Operator was told to apply."""
    is_patched_root = contents.unit.link is not None and contents.unit.link.reference.kind == "FluxInstance"
    for applier in contents.appliers:
        if applier.data["kind"] == "FluxInstance" and value_at(applier.data, "spec.sync") and not root_patches(applier):
            yield value_at(applier.data, "spec.sync.path") or "."
        elif is_patched_root or (applier.data["kind"], applier.reference.name) == ("Kustomization", "flux-system"):
            yield value_at(applier.data, "spec.path") or "."
    # A ConfigMap or Secret may hold the values of the operator's chart, even if no release is seen to use it.
    for text in texts_of(contents.references):
        if "sync:" in text and re.search(r"FluxInstance|\binstance:", text):
            yield from re.findall(r"""(?s)\bsync:.{0,500}?\bpath: *["']?([\w./-]+)""", text)
    for values in contents.values:
        if any("instance" in layer and "sync" in layer for layer in values.layers):
            yield value_at(merged_values(values.layers), "instance.sync.path")


def _synced_folders(contents: Contents) -> Iterator[str]:
    unit, tree = contents.unit, contents.tree
    if unit.type == "flux" and unit.folder and unit.parent is None:  # a Kustomization that applies its own folder
        yield tree.key(unit.folder)
    for path in _synced_paths(contents):
        if isinstance(path, str) and (place := tree.locate(path) or tree.locate_in_artifact(path)):
            yield tree.key(place[1])


TOOL = DeliveryTool(
    kinds={
        "Kustomization": "kustomize.toolkit.fluxcd.io",
        "HelmRelease": "helm.toolkit.fluxcd.io",
        "FluxInstance": "fluxcd.controlplane.io",
        "ResourceSet": "fluxcd.controlplane.io",
    },
    root_kinds=("Kustomization",),
    follow=_follow,
    lifecycle=KUSTOMIZATION,
    words=(
        *("kustomize.toolkit.fluxcd.io/v", "GitRepository", "ExternalArtifact", "ArtifactGenerator"),
        *("valuesFrom", "FluxInstance", "flux-instance", "ResourceSet"),
    ),
    reference_kinds=("GitRepository", "OCIRepository", "HelmChart", "ArtifactGenerator", "ResourceSetInputProvider"),
    synced_folders=_synced_folders,
    is_always_remote=lambda destination: destination.startswith(REMOTE),
)
