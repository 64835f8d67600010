"""The Applications of an Argo CD ApplicationSet, where its generators need only the checkout."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import ValidationError, convert

from webhook.engine.finding import Reference
from webhook.model import argocd
from webhook.model.argocd import ApplicationSet, GitGenerator, GitPath
from webhook.model.errors import OverBudget
from webhook.model.shape import value_at, without_nulls
from webhook.model.text import listing, plain
from webhook.repository.fields import unknown_fields
from webhook.repository.globs import files_matching, fixed_part, matches, matches_by_step
from webhook.repository.plain import merged, rough_text, yaml_in
from webhook.repository.references import References
from webhook.repository.render.parameters import NotExpanded, filled, normalized
from webhook.repository.source import App, AppObject, Rendering, Source
from webhook.repository.unread import Unread, fingerprint_of, searchable

Parameters = dict[str, Any]
MOST_APPLICATIONS, _MOST_BYTES = 5_000, 32 * 2**20  # of one set
_DELETES = ("sync", "create-delete")


def _flat(value: Any, prefix: str = "") -> Parameters:
    """Without Go templates, a nested parameter has dots in its name."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else None
    if items is None:
        return {prefix.removesuffix("."): value}
    return {name: each for key, inner in items for name, each in _flat(inner, f"{prefix}{key}.").items()}


class _Generators:
    def __init__(self, is_go: bool, refs: References) -> None:
        self._is_go, self._refs, self._tree = is_go, refs, refs.reading.tree

    def parameters(self, generator: Any) -> Iterator[Parameters]:
        """One set for each Application."""
        keys = set(generator) if isinstance(generator, dict) else set()
        (kind, spec), *_ = generator.items() if len(keys) == 1 else [("", None)]
        match kind, spec:
            case "list", {"elements": list(elements), **more} if not any(more.values()):
                yield from (each if self._is_go else _flat(each) for each in elements if isinstance(each, dict))
            case "git", dict():
                yield from self._git(convert({k: v for k, v in spec.items() if v}, GitGenerator))
            case "matrix", {"generators": [first, second], **more} if not any(more.values()):
                for outer in self.parameters(first):
                    for inner in self.parameters(filled(second, outer, self._is_go)):
                        yield merged(inner, outer)
            case _:
                raise NotExpanded(
                    f"its generator with {listing(sorted(map(plain, keys)))} needs more than the checkout"
                )

    def _git(self, git: GitGenerator) -> Iterator[Parameters]:
        wanted = [each.path for each in git.directories or git.files if not each.exclude]
        if self._refs.is_this_repository(git.repo_url) is False:
            raise NotExpanded("its generator reads another repository")
        starts = [fixed_part(each) if git.directories else fixed_part(os.path.dirname(each)) for each in wanted]  # noqa: PTH120
        if not (place := next(filter(None, map(self._tree.locate, starts)), None)):
            if self._refs.is_this_repository(git.repo_url) is None:
                raise NotExpanded("this checkout lacks its generator's paths")
            return
        files = {file for start in starts for file in files_matching(place[0], f"{start}/**".lstrip("/"), self._tree)}
        names = sorted(str(file.relative_to(place[0])) for file in files if file.is_relative_to(place[0]))
        for path, content in (
            self._folders(names, git.directories) if git.directories else self._files(place[0], names, git.files)
        ):
            own = self._of_path(path, is_file=not git.directories)
            own = own if not git.path_param_prefix else {git.path_param_prefix: own}
            found = content | own if self._is_go else _flat(content | own)
            values = {"values": filled(git.values, found, self._is_go)} if git.values else {}
            yield found | (values if self._is_go else _flat(values))

    def _folders(self, files: list[str], wanted: list[GitPath]) -> Iterator[tuple[PurePosixPath, Parameters]]:
        """Git has only the folders that have files. Argo CD passes over hidden ones."""
        for folder in sorted({each for file in files for each in PurePosixPath(file).parents[:-1]}):
            excludes = {each.exclude for each in wanted if matches_by_step(str(folder), each.path)}
            if excludes == {False} and not any(step.startswith(".") for step in folder.parts):
                yield folder, {}

    def _files(self, root: Path, files: list[str], wanted: list[GitPath]) -> Iterator[tuple[PurePosixPath, Parameters]]:
        for name in files:
            if {each.exclude for each in wanted if matches(name, each.path)} == {False}:
                content = yaml_in(text := rough_text(root / name))
                if content is None and text.strip():
                    raise NotExpanded(f"its generator's file {plain(name)} is neither YAML nor JSON")
                for each in content if isinstance(content, list) else [content]:
                    yield PurePosixPath(name), each if isinstance(each, dict) else {}

    def _of_path(self, path: PurePosixPath, is_file: bool) -> Parameters:
        folder = path.parent if is_file else path
        names = {"basename": folder.name, "basenameNormalized": normalized(folder.name)}
        names |= {"filename": path.name, "filenameNormalized": normalized(path.name)} if is_file else {}
        if self._is_go:
            return {"path": {"path": str(folder), "segments": list(folder.parts), **names}}
        steps = {f"path[{index}]": step for index, step in enumerate(folder.parts)}
        return {"path": str(folder), **steps, **{f"path.{key}": name for key, name in names.items()}}


def _applications(found: AppObject, spec: argocd.ApplicationSetSpec, refs: References) -> Iterator[AppObject]:
    if spec.template_patch:
        raise NotExpanded("it has a templatePatch")
    if not any(value_at(spec.template, f"spec.{key}") for key in ("source", "sources", "sourceHydrator")):
        raise NotExpanded("its template has no source")
    generators, size = _Generators(spec.go_template, refs), 0
    every = (each for generator in spec.generators for each in generators.parameters(without_nulls(generator)))
    for count, parameters in enumerate(every, 1):
        data = filled(spec.template, parameters, spec.go_template)
        size += len(repr(data))
        if count > MOST_APPLICATIONS or size > _MOST_BYTES:
            raise OverBudget(
                f"it makes more than the limit of {MOST_APPLICATIONS:,} Applications or {_MOST_BYTES >> 20} MiB"
            )
        if not (spec.sync_policy.preserve_resources_on_deletion or value_at(data, "metadata.finalizers")):
            data = merged(data, {"metadata": {"finalizers": [argocd.FINALIZER]}})
        data |= {"apiVersion": found.data["apiVersion"], "kind": "Application"}
        yield AppObject(data, found.namespace, found.file, found.line)


def _rendering(found: AppObject, spec: argocd.ApplicationSetSpec, refs: References) -> Rendering:
    try:
        return Rendering(apps=tuple(_applications(found, spec, refs)))
    except (NotExpanded, ValidationError) as error:
        why = f"this ApplicationSet is not expanded, as {error}; its folders are read by themselves"
        changed = (
            "the generators or the template of an ApplicationSet that is not expanded have changed, which may prune a "
            "range or a pool; check that it still applies each"
        )
        parts = tuple(
            map(searchable, (spec.generators, spec.template, spec.template_patch, found.data["spec"].get("syncPolicy")))
        )
        return Rendering(
            unread=(
                Unread("not-expanded", why, fingerprint_of([searchable(found.data)])),
                Unread("generators", changed, parts),
            )
        )


def application_set(found: AppObject, parent: Source, refs: References) -> Iterator[Source]:
    obj = convert(found.data, ApplicationSet)
    app = App(
        Reference(found.data["apiVersion"], found.data["kind"], found.namespace or None, obj.metadata.name),
        found.file,
        found.line,
        obj.metadata.labels | obj.metadata.annotations,
        prunes=obj.spec.sync_policy.applications_sync in _DELETES,
        cascades=True,
        unknown=unknown_fields(found.data.get("spec"), argocd.ApplicationSetSpec, "spec"),
    )
    render = partial(_rendering, found, obj.spec, refs)
    yield Source("argocd", found.file, render, app, parent, destination=parent.destination)
