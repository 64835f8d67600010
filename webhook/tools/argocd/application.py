"""Render the sources of an Argo CD Application as Argo CD's repository server does."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from string import Template
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from webhook.files.discover import CHART, SUFFIXES
from webhook.files.text import read_bytes
from webhook.model import argocd
from webhook.model.argocd import Application, AppSource
from webhook.model.shape import without_nulls
from webhook.repository.gaps import Gap, addresses_in, fingerprint_of, may_hold_addresses, searchable, without_versions
from webhook.repository.globs import files_matching, matches
from webhook.repository.plain import file_output, merged, rough_text, settings_in
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Link, Rendering, Unit
from webhook.tools.argocd import helm_secrets
from webhook.tools.argocd.clusters import destination_of, registered
from webhook.tools.argocd.lifecycle import APPLICATION
from webhook.tools.fields import unknown_fields
from webhook.tools.references import DEFAULT_BRANCHES, ENCRYPTED, REMOTE_CHART, ExternalSource, References
from webhook.tools.render import helm, kustomize, reuse
from webhook.tools.render.kustomization import kustomization_in

_SKIP = "+argocd:skip-file-rendering"
_JSONNET = (".jsonnet", ".libsonnet")


def _directory(folder: Path, options: argocd.Directory, reading: Reading) -> Rendering:
    """Render a source that is a directory of plain manifests. Jsonnet files are not evaluated, and become a gap."""
    listed = [] if options.recurse else reading.tree.walk().entries(folder)
    files = reading.tree.files_below(folder) if options.recurse else list(map(Path, filter(os.path.isfile, listed)))
    outputs, jsonnet = [], []
    for file in files:
        name = str(file.relative_to(folder))
        left_out = matches(name, options.exclude) or not matches(name, options.include or "*")
        if left_out or file.name.startswith(".argocd-source") or reading.excludes(file, folder):
            continue
        if file.suffix in _JSONNET:
            jsonnet.append(without_versions(rough_text(file)))
        elif file.suffix in SUFFIXES and _SKIP not in rough_text(file):
            outputs.append(file_output(file, reading))
    inputs = frozenset({folder, *(Path(os.path.realpath(path)) for file in files for path in (file, file.parent))})
    why = "rendered without its Jsonnet; to judge that, use --render"
    gap = Gap("unsupported", why, tuple(jsonnet), partial=True)
    return Rendering(outputs, inputs, (gap,) if jsonnet else ())


def _kustomize(folder: Path, options: argocd.Kustomize, reading: Reading) -> Rendering:
    settings = kustomize.overlaid(
        kustomize.settings_of(folder, reading),
        folder,
        options.ignore_missing_components,
        namespace=options.namespace,
        namePrefix=options.name_prefix,
        nameSuffix=options.name_suffix,
        patches=options.patches,
        components=options.components,
    )
    settings = kustomize.annotated(settings, options.common_annotations)
    rendering = kustomize.render(kustomize.inputs_of(folder, settings, reading), reading)
    return reuse.watching(rendering, folder, options.components)


def _helm_flags(options: argocd.Helm) -> list[str]:
    """Return the flags for `helm template` that a source's options ask for, other than its values."""
    flags = [f"--api-versions={version}" for version in options.api_versions]
    if options.kube_version:
        flags.append(f"--kube-version={options.kube_version}")
    if not options.skip_crds:
        flags.append("--include-crds")
    if options.skip_tests:
        flags.append("--skip-tests")
    if options.skip_schema_validation:
        flags.append("--skip-schema-validation")
    return flags


class _Application:
    """This renders the sources of one Application. `written` has them as they are in its manifest."""

    def __init__(self, applier: Applier, references: References) -> None:
        self._references, self._reading = references, references.reading
        self.obj = convert(applier.data, Application)
        spec = self.obj.spec
        self.written = (
            [spec.source_hydrator.dry_source] if spec.source_hydrator.dry_source else spec.sources or [spec.source]
        )

    def _expanded(self, text: str, source: AppSource) -> str:
        """Substitute the variables of Argo CD's build environment.

        Those whose values are not known are left as they are.
        """
        spec, name = self.obj.spec, self.obj.metadata.name
        known = {"NAME": name, "NAMESPACE": spec.destination.namespace, "PROJECT_NAME": spec.project}
        known |= {"SOURCE_PATH": source.path, "SOURCE_REPO_URL": source.repo_url}
        known["SOURCE_TARGET_REVISION"] = str(source.target_revision)
        return Template(text).safe_substitute({f"ARGOCD_APP_{key}": value for key, value in known.items()})

    def _files(self, name: str, place: tuple[Path, Path] | None) -> list[Path] | None:
        """Return the files that a `valueFiles` entry names, or None if they are outside this checkout."""
        tree = self._reading.tree
        if name.startswith("$"):
            ref, _, name = name[1:].partition("/")
            referenced = next((convert(source, AppSource) for source in self.written if source.get("ref") == ref), None)
            if referenced is None or self._references.is_this_repository(referenced.repo_url) is False:
                return None
            roots = tree.roots
            root = next((root for root in roots if files_matching(root, name.lstrip("/"), tree)), roots[0])
            place = root, root
        if place is None or "://" in name or "ARGOCD_" in name:
            return None
        root, folder = place
        files = files_matching(root if name.startswith("/") else folder, name.lstrip("/"), tree)
        return [file for file in files if file.is_relative_to(root)]

    def release(self, source: AppSource, place: tuple[Path, Path] | None) -> helm.Release:
        """Collect the values and flags that Argo CD gives to Helm for a source.

        `place` has the root and the folder of the chart, and is None if the chart is remote.
        """
        options, read, flags, unknown = source.helm or argocd.Helm(), [], [], ""
        values, encrypted, has_secrets = [], [], False
        for name in options.value_files:
            entry = helm_secrets.values_file(self._expanded(name, source))
            files = self._files(entry.path, place)
            if files is None:
                unknown = f"its values file {name} is not in this checkout; to judge it, use --render"
            elif not (files or options.ignore_missing_value_files or entry.is_optional):
                unknown = f"its values file {name} is not in this checkout; add the file, or correct its path"
            for file in files or []:
                data = read_bytes(str(file))
                if entry.is_encrypted:
                    data, left_out = helm_secrets.readable_part(data)
                    encrypted += left_out
                    has_secrets |= bool(left_out) or ENCRYPTED.encode() in data
                read.append(file)
                values.append(data)
        inline = options.values if options.values_object is None else json.dumps(options.values_object)
        values.append(inline.encode())
        for parameter in options.parameters:
            text = (
                self._expanded(parameter.value, source)
                if isinstance(parameter.value, str)
                else json.dumps(parameter.value)
            )
            flags.append(helm.set_flag(parameter.name, text, parameter.force_string))
        for parameter in options.file_parameters:
            files = self._files(self._expanded(parameter.path, source), place) or []
            flags += [f"--set-literal={parameter.name}={rough_text(file)}" for file in files]
            unknown = (
                unknown if files else f"its file {parameter.path} is not in this checkout; fix that, or use --render"
            )
        flags += _helm_flags(options)
        namespace = options.namespace or self.obj.spec.destination.namespace
        name = options.release_name or self.obj.metadata.name
        return helm.Release(name, namespace, values, flags, unknown, read, has_secrets, encrypted=encrypted)

    def overridden(self, written: dict[str, Any], folder: Path) -> AppSource:
        """Return a source with the overrides from the `.argocd-source*.yaml` files in its folder."""
        for name in (".argocd-source.yaml", f".argocd-source-{self.obj.metadata.name}.yaml"):
            if self._reading.tree.may_read(folder / name):
                written = merged(written, settings_in(folder / name) or {})
        # Argo CD drops a block that has only default values, so such a block does not choose the renderer.
        blocks = {
            key: block for key in ("directory", "kustomize", "helm") if isinstance(block := written.get(key), dict)
        }
        return convert(
            without_nulls(written | {key: None for key in blocks if not any(blocks[key].values())}), AppSource
        )

    def render(self, source: AppSource, root: Path, folder: Path) -> Rendering:
        chosen = source.directory or source.kustomize or source.helm
        if source.kustomize or (not chosen and kustomization_in(folder)):
            build = partial(_kustomize, folder, source.kustomize or argocd.Kustomize(), self._reading)
            rendering = reuse.render_once([folder], source.kustomize, None, self._reading, build)
        elif source.helm or (not chosen and (folder / CHART).is_file()):
            release = self.release(source, (root, folder))
            rendering = helm.render(folder, release, self._reading)
            rendering = replace(rendering, inputs=rendering.inputs.union(release.files))
        else:
            rendering = _directory(folder, source.directory or argocd.Directory(), self._reading)
        return rendering if source.plugin is None else self._without_plugin(rendering, source, folder)

    def _without_plugin(self, rendering: Rendering, source: AppSource, folder: Path) -> Rendering:
        """Return the rendering of a source whose plugin was not run, with a gap for what the plugin may change.

        A failure to build is not held against the source, because it may build with its plugin. If the folder is a
        kustomization or a chart that builds, the plugin is taken to only wrap that tool. Otherwise it may generate
        anything from the files that are not manifests, so those go into the fingerprint. The plugin's settings go into
        it too, if there are such files or if any address is involved.
        """
        tree, judged = self._reading.tree, {output.name for output in rendering.outputs}
        files = [file for file in tree.files_below(folder) if file.suffix != ".md"]
        has_a_tool = kustomization_in(folder) or (folder / CHART).is_file()
        is_wrapper = has_a_tool and not source.directory and all(gap.partial for gap in rendering.gaps)
        opaque = [] if is_wrapper else [rough_text(file) for file in files if tree.display_name(file) not in judged]
        settings = searchable(source.plugin)
        fingerprint = (*(part for gap in rendering.gaps for part in gap.fingerprint), *map(without_versions, opaque))
        texts = [settings, *(rough_text(file) for file in sorted({*files, *rendering.inputs}) if file.is_file())]
        if fingerprint or addresses_in(without_versions(settings)) or may_hold_addresses(texts):
            fingerprint += (without_versions(settings),)
        why, is_partial = (
            "rendered without its plugin; to run that, use --render",
            all(gap.partial for gap in rendering.gaps),
        )
        return replace(rendering, gaps=(Gap("unsupported", why, fingerprint, is_partial),))


def _destination(obj: Application, parent: Unit, references: References) -> str:
    """Return the cluster that an Application deploys to, or the parent's if that is the one that Argo CD runs in."""
    cluster = obj.spec.destination.name or obj.spec.destination.server.rstrip("/")
    is_own = cluster in ("", "in-cluster") or cluster.startswith("https://kubernetes.default")
    if is_own:
        return parent.destination
    return destination_of(cluster, registered("", parent, references), references.reading) or parent.destination


def _link(
    applier: Applier, obj: Application, sources: list[dict[str, Any]], parent: Unit, references: References
) -> Link:
    unknown = unknown_fields(applier.data.get("spec"), argocd.ApplicationSpec, "spec")
    for index, source in enumerate(sources):
        path = f"spec.sources[{index}]" if obj.spec.sources else "spec.source"
        unknown |= unknown_fields(source, AppSource, path)
        if not source.get("chart"):  # the content of another revision is not in the checkout
            revision = str(source.get("targetRevision", ""))
            if revision not in DEFAULT_BRANCHES:
                unknown[f"{path}.targetRevision"] = revision
    policy = obj.spec.sync_policy
    automated, options = policy.automated or argocd.Automated(), policy.sync_options
    return Link(
        applier.reference,
        applier.file,
        applier.line,
        obj.metadata.labels | obj.metadata.annotations,
        prunes=automated.enabled and automated.prune,
        cascades=any(name.startswith(argocd.FINALIZER) for name in obj.metadata.finalizers),
        parent=parent,
        destination=_destination(obj, parent, references),
        options=options,
        prunes_to_nothing=automated.allow_empty,
        forces={"Replace=true", "Force=true"} <= set(options),
        unknown=unknown,
        files=applier.made_from,
    )


def application(applier: Applier, parent: Unit, references: References) -> Iterator[Unit]:
    """Yield a unit for each source of an Application."""
    application, reading = _Application(applier, references), references.reading
    link = _link(applier, application.obj, application.written, parent, references)
    for written in application.written:
        source = convert(written, AppSource)
        if source.ref and not (source.path or source.chart):
            continue
        revision = str(source.target_revision)
        place = REMOTE_CHART if source.chart else references.locate(source.repo_url, revision, source.path)
        if isinstance(place, ExternalSource):
            values = application.release(source, None).given_to(source.chart or source.path, revision)
            render = partial(
                place.rendering, fingerprint_of([searchable(written.get("kustomize"))]), values, values.files
            )
            yield Unit("argocd", applier.file, render, APPLICATION, link)
        elif not reading.excludes(place[1], place[0]):
            source = application.overridden(written, place[1])
            value_files = source.helm.value_files if source.helm else []
            is_decrypted = any(helm_secrets.values_file(name).is_encrypted for name in value_files)
            yield Unit(
                "argocd",
                reading.tree.display_name(place[1]),
                partial(application.render, source, *place),
                APPLICATION,
                link,
                place[1],
                namespace=application.obj.spec.destination.namespace,
                templated=source.plugin is not None or is_decrypted,
            )
