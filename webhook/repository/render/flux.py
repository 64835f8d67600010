"""The source of a Flux Kustomization or HelmRelease, as kustomize-controller and helm-controller build it."""

import json
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import convert
from msgspec.structs import replace
from pathspec import GitIgnoreSpec

from webhook.engine.finding import Reference
from webhook.files.text import read_bytes
from webhook.model import flux
from webhook.model.flux import HelmRelease, Kustomization, SourceRef
from webhook.model.shape import value_at
from webhook.repository.plain import rough_text
from webhook.repository.references import ENCRYPTED, REMOTE_CHART, Elsewhere, References
from webhook.repository.render import helm, kustomize, shortcut
from webhook.repository.render.build import fault_in
from webhook.repository.render.kustomization import entries, kustomization_in
from webhook.repository.source import App, AppObject, Output, Reading, Rendering, Source, Variables
from webhook.repository.tools import ToolError
from webhook.repository.unread import Unread, fingerprint_of, searchable

# Of Flux's default list, what could hold a manifest. One pattern of the user's replaces the whole list.
_IGNORED_BY_DEFAULT = GitIgnoreSpec.from_lines([".github/", ".circleci/"])


def _app(found: AppObject, obj: Kustomization | HelmRelease, prunes: bool, cascades: bool, forces: bool = False) -> App:
    reference = Reference(found.data["apiVersion"], found.data["kind"], found.namespace or None, obj.metadata.name)
    marks = obj.metadata.labels | obj.metadata.annotations
    return App(reference, found.file, found.line, marks, prunes, cascades, obj.spec.suspend, forces=forces)


def _destination(kube_config: dict[str, Any] | None, parent: Source) -> str:
    if kube_config is None:
        return parent.destination
    names = [str(ref.get("name")) for ref in kube_config.values() if isinstance(ref, dict)]
    return flux.REMOTE + "".join(names[:1])


def _locate(
    ref: SourceRef, path: str, found: AppObject, parent: Source, refs: References
) -> tuple[Path, Path, str] | Elsewhere:
    """The root, the folder and the patterns to ignore; or why the source is not in this checkout."""
    if ref.kind == "ExternalArtifact" and (copied := _copied_from(ref.name, path, refs)):
        ref, path = copied
    if (ref.kind, ref.name) == ("OCIRepository", "flux-system") and (own := refs.reading.tree.locate_in_artifact(path)):
        return (*own, "")  # Flux was set up from it
    if ref.kind != "GitRepository":
        return Elsewhere(f"its {ref.kind or 'source'} {ref.name} is not in this checkout")
    written = refs.find(ref.kind, ref.namespace or found.namespace, ref.name, parent) or {}
    repository = convert(written.get("spec") or {}, flux.GitRepositorySpec)
    revision = "" if ref.name == "flux-system" else repository.ref.revision  # that one is what Flux was set up from
    place = refs.locate(repository.url, revision, path)
    return place if isinstance(place, Elsewhere) else (*place, repository.ignore)


def _copied_from(artifact: str, path: str, refs: References) -> tuple[SourceRef, str] | None:
    """Where a folder comes from that an ArtifactGenerator copies whole."""
    wanted, choices = Path(path.lstrip("/")), []
    for data in refs.every("ArtifactGenerator"):
        spec = convert(data.get("spec") or {}, flux.ArtifactGeneratorSpec)
        for copy in (copy for each in spec.artifacts if each.name == artifact for copy in each.copy):
            alias, _, origin = copy.origin.removeprefix("@").partition("/")
            target = Path(copy.to.removeprefix("@artifact").lstrip("/"))
            if origin.endswith(("**", "/")) and wanted.is_relative_to(target):
                folder = str(Path(origin.removesuffix("**"), wanted.relative_to(target)))
                choices += [(ref, folder) for ref in spec.sources if ref.alias == alias]
    tree = refs.reading.tree
    return next((choice for choice in choices if tree.locate(choice[1]) or tree.locate_in_artifact(choice[1])), None)


def _ignorer(root: Path, patterns: str) -> Callable[[Path], bool]:
    """`.sourceignore` files from the root down, then the GitRepository's `ignore`. The last match wins."""

    @cache
    def specs_down_to(folder: Path) -> list[tuple[Path, GitIgnoreSpec]]:
        own = GitIgnoreSpec.from_lines(rough_text(folder / ".sourceignore").splitlines())
        return ([] if folder == root else specs_down_to(folder.parent)) + [(folder, own)] * bool(len(own))

    last, inside = GitIgnoreSpec.from_lines(patterns.splitlines()), os.path.join(root, "")  # noqa: PTH118

    def ignored(path: Path) -> bool:
        text = str(path)  # this is asked for every file, and text is many times faster than a Path
        if not text.startswith(inside) or path == root:
            return False
        specs = specs_down_to(path.parent) + [(root, last)] * bool(len(last))
        if not specs and "/." not in text:  # the default list has only hidden folders
            return False
        slash = "/" * path.is_dir()
        specs = specs or [(root, _IGNORED_BY_DEFAULT)]
        answers = [spec.check_file(f"{path.relative_to(folder)}{slash}").include for folder, spec in specs]
        return next((answer for answer in reversed(answers) if answer is not None), False)

    return ignored


def _listed(folder: Path, left_out: Callable[[Path], bool], seen: set[Path]) -> Iterator[Path]:
    """What Flux lists when it writes the kustomization itself. `seen` gains what it passes over too."""
    for path in sorted(folder.iterdir()):
        if path.name == ".git" or (path.is_dir() and path.resolve() in seen):
            continue
        seen.add(path.resolve())
        if path.is_dir() and not kustomization_in(path):
            yield from _listed(path, left_out, seen)
        elif left_out(path):
            continue
        elif path.is_dir() or (
            path.suffix in (".yaml", ".yml") and "apiVersion" in rough_text(path) and path.name != "Chart.yaml"
        ):
            yield path


def _build(
    root: Path, folder: Path, ignore: str, spec: flux.KustomizationSpec, variables: Variables | None, reading: Reading
) -> Rendering:
    ignored, seen = reading.ignorers.setdefault((root, ignore), _ignorer(root, ignore)), {folder}
    if kustomization_in(folder):
        settings = kustomize.settings_of(folder)
    else:
        listed = _listed(folder, lambda path: ignored(path) or reading.excludes(path, folder), seen)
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
        annotations = {**(settings.get("commonAnnotations") or {}), **spec.common_metadata.annotations}
        settings |= {"labels": labels, "commonAnnotations": annotations}
    rendering = kustomize.render(kustomize.inputs_of(folder, settings, reading, ignored), reading, variables)
    return replace(rendering, inputs=rendering.inputs | seen)


def _build_once(
    root: Path, folder: Path, ignore: str, spec: flux.KustomizationSpec, variables: Variables | None, reading: Reading
) -> Rendering:
    """A later pass gets the same, unless it was skipped and has been referred to since."""
    key = (folder, repr((root, ignore, spec, variables)))
    known = reading.renderings.get(key)
    if known is None or (known.skipped and shortcut.is_referred_to(known.skipped, reading.options.referred)):
        known = reading.renderings[key] = _build(root, folder, ignore, spec, variables, reading)
    return known


def _variables(
    post_build: flux.PostBuild | None, found: AppObject, parent: Source, refs: References
) -> Variables | None:
    if post_build is None:
        return None
    values: dict[str, str] = {}
    missing, files = [], []
    for ref in post_build.substitute_from:
        data = refs.data(ref.kind, found.namespace, ref.name, parent)
        values |= data or {}
        files += refs.files_of(ref.kind, found.namespace, ref.name, parent)
        if data is None and not ref.optional:
            missing.append(f"{ref.kind} {ref.name}")
    values |= refs.reading.options.variables
    values |= {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in post_build.substitute.items()
    }
    if not (values or missing or post_build.substitute_strategy == "Always"):
        return None
    encrypted = {name: value for name, value in values.items() if value.startswith(ENCRYPTED)}
    known = {name: value.replace("\n", "") for name, value in values.items() if name not in encrypted}
    return Variables(known, encrypted, tuple(missing), files[::-1])


def kustomization(found: AppObject, parent: Source, refs: References) -> Iterator[Source]:
    obj, reading = convert(found.data, Kustomization), refs.reading
    spec = obj.spec
    cascades = spec.prune if spec.deletion_policy == "MirrorPrune" else spec.deletion_policy != "Orphan"
    app, destination = _app(found, obj, spec.prune, cascades, spec.force), _destination(spec.kube_config, parent)
    place = _locate(spec.source_ref, spec.path, found, parent, refs)
    if isinstance(place, Elsewhere):
        fingerprint = fingerprint_of([searchable(spec.patches)]) + ((spec.path,) if "${" in spec.path else ())
        yield Source("flux", found.file, partial(place.rendering, fingerprint), app, parent, destination=destination)
    elif not reading.excludes(place[1], place[0]):
        variables = _variables(spec.post_build, found, parent, refs)
        yield Source(
            "flux",
            reading.tree.shown(place[1]),
            partial(_build_once, *place, spec, variables, reading),
            app,
            parent,
            place[1],
            namespace=spec.target_namespace,
            destination=destination,
            variables=variables,
            templated=variables is not None,
        )


def _release(obj: HelmRelease, files: list[Path], found: AppObject, parent: Source, refs: References) -> helm.Release:
    spec, flags, unknown, may_have_more = obj.spec, [], "", False
    values = [read_bytes(str(file)) for file in files if file.is_file()]
    for ref in spec.values_from:
        text = (refs.data(ref.kind, found.namespace, ref.name, parent) or {}).get(ref.values_key)
        files = files + refs.files_of(ref.kind, found.namespace, ref.name, parent)
        if text is None or text.startswith(ENCRYPTED):
            values.append(f"# {text}".encode())
            may_have_more = True
            if text or not ref.optional:
                unknown = f"its values in {ref.kind} {ref.name} are encrypted or not among the sources; use --render"
        elif ref.target_path:
            flags.append(helm.set_flag(ref.target_path, text))
        else:
            values.append(text.encode())
    values.append(json.dumps(spec.values).encode())
    name = spec.release_name or "-".join(filter(None, [spec.target_namespace, obj.metadata.name]))
    return helm.Release(name, spec.target_namespace or found.namespace, values, flags, unknown, files, may_have_more)


def _template(
    folder: Path, release: helm.Release, post_renderers: list[flux.PostRenderer], reading: Reading
) -> Rendering:
    rendering = helm.render(folder, release, reading)
    patches = [patch for each in post_renderers for patch in entries(each.kustomize, "patches")]
    if not (patches and rendering.outputs and all(each.partial for each in rendering.unread)):
        return rendering
    (output,) = rendering.outputs
    try:
        text = kustomize.patched(output.text, patches, folder, reading)
    except ToolError as error:
        fingerprint = fingerprint_of([output.text, searchable(patches)])
        unread = Unread("broken" if fault_in(error) else "failed", f"its postRenderers failed: {error}", fingerprint)
        return Rendering((), rendering.inputs, (unread,))
    return replace(rendering, outputs=[Output(output.name, text, origin=lambda *_: folder / "Chart.yaml")])


def _chart_of(obj: HelmRelease, found: AppObject, parent: Source, refs: References) -> str:
    """The name of the chart that a `chartRef` leads to."""
    ref = obj.spec.chart_ref
    url = value_at(refs.find(ref.kind, ref.namespace or found.namespace, ref.name, parent), "spec.url")
    return url.rstrip("/") if isinstance(url, str) else ref.name


def helm_release(found: AppObject, parent: Source, refs: References) -> Iterator[Source]:
    obj, reading = convert(found.data, HelmRelease), refs.reading
    chart = obj.spec.chart.spec
    app, destination = _app(found, obj, True, True), _destination(obj.spec.kube_config, parent)
    local = chart.source_ref.kind in ("GitRepository", "ExternalArtifact")
    place = _locate(chart.source_ref, chart.chart, found, parent, refs) if local else REMOTE_CHART
    if isinstance(place, Elsewhere):
        release = _release(obj, [], found, parent, refs)
        patches = fingerprint_of([searchable([each.kustomize for each in obj.spec.post_renderers])])
        render = partial(place.rendering, patches, release.given_to(chart.chart or _chart_of(obj, found, parent, refs)))
        yield Source("helm", found.file, render, app, parent, destination=destination)
    elif not reading.excludes(place[1], place[0]):
        root, folder, _ = place
        files = [file for name in chart.values_files if (file := (root / name).resolve()).is_relative_to(root)]
        release = _release(obj, files, found, parent, refs)
        yield Source(
            "helm",
            reading.tree.shown(folder),
            partial(_template, folder, release, obj.spec.post_renderers, reading),
            app,
            parent,
            folder,
            namespace=release.namespace,
            destination=destination,
            templated=parent.templated,
        )
