"""Render the source of a Flux Kustomization or HelmRelease, as kustomize-controller and helm-controller do."""

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from webhook.files.text import read_bytes
from webhook.files.walk import Walk
from webhook.model import flux, secrets
from webhook.model.flux import HelmRelease, Kustomization
from webhook.model.shape import value_at
from webhook.repository.gaps import Fingerprint, Gap, fingerprint_of, searchable
from webhook.repository.plain import mappings_in, rough_text
from webhook.repository.programs import ToolError
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Link, Output, Rendering, Unit, Values, Variables, unrendered
from webhook.tools.fields import unknown_fields
from webhook.tools.flux import instance
from webhook.tools.flux.artifact import Artifact, locate
from webhook.tools.flux.lifecycle import KUSTOMIZATION
from webhook.tools.flux.values import Entry, targeted
from webhook.tools.references import ENCRYPTED, REMOTE_CHART, ExternalSource, References
from webhook.tools.release import RELEASE
from webhook.tools.render import helm, kustomize, reuse
from webhook.tools.render.build import fault_in
from webhook.tools.render.kustomization import entries, kustomization_in

_USUAL_NAMESPACE = "flux-system"  # where to look in the cluster, for an object that has no namespace
_NO_SUBSTITUTION = re.compile(r"""kustomize\.toolkit\.fluxcd\.io/substitute["']?: *["']?disabled""")


def _link(
    applier: Applier, obj: Kustomization | HelmRelease, place: Artifact | ExternalSource, parent: Unit, **policy: Any
) -> Link:
    marks = obj.metadata.labels | obj.metadata.annotations
    unknown = unknown_fields(applier.data.get("spec"), type(obj.spec), "spec")
    unknown.update(place.unknown if isinstance(place, Artifact) else ())
    return Link(
        applier.reference,
        applier.file,
        applier.line,
        marks,
        parent=parent,
        destination=_destination(obj.spec.kube_config, parent),
        suspended=obj.spec.suspend,
        unknown=unknown,
        **policy,
    )


def _destination(kube_config: dict[str, Any] | None, parent: Unit) -> str:
    if kube_config is None:
        return parent.destination
    names = [str(ref.get("name")) for ref in kube_config.values() if isinstance(ref, dict)]
    return flux.REMOTE + "".join(names[:1])


def _listed(folder: Path, left_out: Callable[[Path], bool], seen: set[Path], walk: Walk) -> Iterator[Path]:
    """Yield the resources that Flux lists when it generates a kustomization for a folder without one.

    Every path that is looked at is added to `seen`, even if it is not listed.
    """
    for path in map(Path, walk.entries(folder)):
        real, is_folder = walk.real(path), os.path.isdir(path)  # noqa: PTH112 (it never raises)
        if is_folder and real in seen:
            continue
        seen.add(real)
        if is_folder and not kustomization_in(path):
            yield from _listed(path, left_out, seen, walk)
        elif left_out(path):
            continue
        elif is_folder or (
            path.suffix in (".yaml", ".yml") and "apiVersion" in rough_text(path) and path.name != "Chart.yaml"
        ):
            yield path


def _build(place: Artifact, spec: flux.KustomizationSpec, variables: Variables | None, reading: Reading) -> Rendering:
    folder, ignored, seen = place.folder, place.ignorer(reading), {place.folder}
    if place.sparse and ignored(folder):
        return unrendered("broken", "its GitRepository's sparseCheckout leaves out its path", place.sparse)
    if kustomization_in(folder):
        settings = kustomize.settings_of(folder, reading)
    else:
        walk = reading.tree.walk()
        listed = _listed(folder, lambda path: ignored(path) or reading.excludes(path, folder), seen, walk)
        settings = {"resources": [os.path.relpath(path, folder) for path in listed]}
    settings = kustomize.overlaid(
        settings,
        folder,
        spec.ignore_missing_components,
        namespace=spec.target_namespace,
        namePrefix=spec.name_prefix,
        nameSuffix=spec.name_suffix,
        patches=spec.patches,
        components=spec.components,
    )
    if settings is not None and spec.common_metadata:
        labels = [*entries(settings, "labels"), {"pairs": spec.common_metadata.labels}]
        settings = kustomize.annotated(settings | {"labels": labels}, spec.common_metadata.annotations)
    rendering = kustomize.render(kustomize.inputs_of(folder, settings, reading, ignored), reading, variables)
    watched = None if rendering.watched is None else rendering.watched | seen
    return reuse.watching(replace(rendering, inputs=rendering.inputs | seen, watched=watched), folder, spec.components)


def _render(place: Artifact, spec: flux.KustomizationSpec, variables: Variables | None, reading: Reading) -> Rendering:
    build = partial(_build, place, spec, variables, reading)
    settings = (place.ignore, place.sparse, replace(spec, post_build=None))
    return reuse.render_once([place.root, place.folder], settings, variables, reading, build)


def _variables(
    post_build: flux.PostBuild | None, applier: Applier, parent: Unit, references: References
) -> Variables | None:
    """Return the variables that a Kustomization substitutes, or None if it does no substitution."""
    if post_build is None:
        return None
    values: dict[str, str] = {}
    missing, files, secret = [], [], set[str]()
    for ref in post_build.substitute_from:
        data = references.data(ref.kind, applier.namespace, ref.name, parent, _USUAL_NAMESPACE)
        values |= data or {}
        if ref.kind == "Secret":
            secret.update(data or ())
        files += references.files_of(ref.kind, applier.namespace, ref.name, parent)
        if data is None and not ref.optional:
            missing.append(f"{ref.kind} {ref.name}")
    values |= references.reading.options.variables
    values |= {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in post_build.substitute.items()
    }
    if not (values or missing or post_build.substitute_strategy == "Always"):
        return None
    encrypted = {name: value for name, value in values.items() if value.startswith(ENCRYPTED)}
    known = {name: value.replace("\n", "") for name, value in values.items() if name not in encrypted}
    return Variables(known, encrypted, tuple(missing), files[::-1], frozenset(secret), _NO_SUBSTITUTION)


def kustomization(applier: Applier, parent: Unit, references: References) -> Iterator[Unit]:
    """Yield the unit that a Kustomization applies."""
    obj, reading = convert(applier.data, Kustomization), references.reading
    spec = obj.spec
    cascades = spec.prune if spec.deletion_policy == "MirrorPrune" else spec.deletion_policy != "Orphan"
    place = locate(spec.source_ref, spec.path, applier.namespace, parent, references)
    link = _link(applier, obj, place, parent, prunes=spec.prune, cascades=cascades, forces=spec.force)
    if isinstance(place, ExternalSource):
        fingerprint = fingerprint_of([searchable(spec.patches)])
        if "${" in spec.path:
            fingerprint += (spec.path,)
        yield Unit("flux", applier.file, partial(place.rendering, fingerprint), KUSTOMIZATION, link)
    elif not reading.excludes(place.folder, place.root):
        variables = _variables(spec.post_build, applier, parent, references)
        yield Unit(
            "flux",
            reading.tree.display_name(place.folder),
            partial(_render, place, spec, variables, reading),
            KUSTOMIZATION,
            replace(link, variables=variables),
            place.folder,
            namespace=spec.target_namespace,
            templated=variables is not None,
        )


def _release_names(obj: HelmRelease, applier: Applier) -> tuple[str, str, str]:
    spec = obj.spec
    name = spec.release_name or "-".join(filter(None, [spec.target_namespace, obj.metadata.name]))
    return name, spec.target_namespace or applier.namespace, spec.storage_namespace or applier.namespace


def _release(
    obj: HelmRelease, files: list[Path], applier: Applier, parent: Unit, references: References
) -> helm.Release:
    spec, given, unknown, may_have_more = obj.spec, [], "", False
    values = [read_bytes(str(file)) for file in files if file.is_file()]
    for ref in spec.values_from:
        text = (references.data(ref.kind, applier.namespace, ref.name, parent, _USUAL_NAMESPACE) or {}).get(
            ref.values_key
        )
        files = files + references.files_of(ref.kind, applier.namespace, ref.name, parent)
        if text and ref.kind == "Secret" and not text.startswith(ENCRYPTED):
            secrets.remember_all(text if ref.target_path else mappings_in(text) or text)
        if text is None or text.startswith(ENCRYPTED):
            values.append(f"# {text}".encode())
            may_have_more = True
            if text:
                unknown = f"its values in {ref.kind} {ref.name} are encrypted; decrypt them with --render"
            elif not ref.optional:
                way_out = "give the folder that has it as a PATH too, or use --render"
                unknown = f"its values in {ref.kind} {ref.name} are not among the sources; {way_out}"
        else:
            given.append(Entry(text, ref.target_path, ref.literal))
            if not ref.target_path:
                values.append(text.encode())
    values.append(json.dumps(spec.values).encode())
    if any(entry.target_path for entry in given):
        values.append(json.dumps(targeted(given, spec.values)).encode())
    name, namespace, _ = _release_names(obj, applier)
    return helm.Release(name, namespace, values, (), unknown, files, may_have_more)


def _template(
    folder: Path, release: helm.Release, post_renderers: list[flux.PostRenderer], reading: Reading
) -> Rendering:
    rendering = helm.render(folder, release, reading)
    patches = [patch for renderer in post_renderers for patch in renderer.kustomize.patches]
    if not (patches and rendering.outputs and all(gap.partial for gap in rendering.gaps)):
        return rendering
    (output,) = rendering.outputs
    try:
        text = kustomize.patched(output.text, patches, folder, reading)
    except ToolError as error:
        fingerprint = fingerprint_of([output.text, searchable(patches)])
        gap = Gap("broken" if fault_in(error) else "failed", f"its postRenderers failed: {error}", fingerprint)
        return Rendering((), rendering.inputs, (gap,))
    return replace(rendering, outputs=[Output(output.name, text, origin=lambda *_: folder / "Chart.yaml")])


def _chart_of(obj: HelmRelease, applier: Applier, parent: Unit, references: References) -> tuple[flux.ChartSpec, str]:
    """Return a HelmRelease's chart, following any `chartRef`, and the namespace in which to look for its source."""
    ref = obj.spec.chart_ref
    if not ref.kind:
        return obj.spec.chart.spec, applier.namespace
    namespace = ref.namespace or applier.namespace
    if ref.kind == "ExternalArtifact":
        return flux.ChartSpec(".", ref), namespace
    spec = value_at(references.find(ref.kind, namespace, ref.name, parent), "spec")
    if ref.kind == "HelmChart" and spec:
        return convert(spec, flux.ChartSpec), namespace
    url = value_at(spec, "url")
    version = value_at(spec, "ref.semver") or value_at(spec, "ref.tag") or ""
    return flux.ChartSpec(url.rstrip("/") if isinstance(url, str) else ref.name, version=version), namespace


def _of_a_remote_chart(place: ExternalSource, patches: Fingerprint, values: Values, applier: Applier) -> Rendering:
    return replace(place.rendering(patches, values), appliers=instance.in_values(values, applier))


def helm_release(applier: Applier, parent: Unit, references: References) -> Iterator[Unit]:
    """Yield the unit that a HelmRelease installs."""
    obj, reading = convert(applier.data, HelmRelease), references.reading
    chart, namespace = _chart_of(obj, applier, parent, references)
    local = chart.source_ref.kind in ("GitRepository", "ExternalArtifact")
    place = locate(chart.source_ref, chart.chart, namespace, parent, references) if local else REMOTE_CHART
    link = _link(applier, obj, place, parent, prunes=True, cascades=True, release=_release_names(obj, applier))
    names = list(filter(None, [chart.values_file, *chart.values_files]))
    if isinstance(place, ExternalSource):
        release = _release(obj, [], applier, parent, references)
        release = replace(release, may_have_more=release.may_have_more or bool(names))
        patches = fingerprint_of(
            [searchable(applier.data["spec"].get("postRenderers"))] if obj.spec.post_renderers else []
        )
        name = obj.spec.chart_ref.name if chart.chart == "." and obj.spec.chart_ref.name else chart.chart
        render = partial(_of_a_remote_chart, place, patches, release.given_to(name, str(chart.version)), applier)
        yield Unit("helm", applier.file, render, RELEASE, link)
    elif not reading.excludes(place.folder, place.root):
        ignored, paths = place.ignorer(reading), (reading.tree.real(place.root / name) for name in names)
        files = [file for file in paths if file and file.is_file() and not ignored(file)]
        release = replace(_release(obj, files, applier, parent, references), replaces_defaults=bool(files))
        if len(files) < len(names) and not chart.ignore_missing_values_files:
            release = replace(release, unknown="one of its valuesFiles is not in its source; fix that")
        if place.sparse and ignored(place.folder):
            release = replace(release, unknown="its GitRepository's sparseCheckout leaves out its chart; fix that")
        yield Unit(
            "helm",
            reading.tree.display_name(place.folder),
            partial(_template, place.folder, release, obj.spec.post_renderers, reading),
            RELEASE,
            link,
            place.folder,
            namespace=release.namespace,
            templated=parent.templated,
        )
