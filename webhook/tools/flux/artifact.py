"""Find a Flux source in this checkout, and work out which of its files source-controller leaves out."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import convert
from pathspec import GitIgnoreSpec

from webhook.model import flux
from webhook.model.flux import SourceRef
from webhook.repository.globs import ignore_patterns
from webhook.repository.plain import rough_text
from webhook.repository.reading import Reading
from webhook.repository.unit import Unit
from webhook.tools.fields import unknown_fields
from webhook.tools.references import ExternalSource, References

# These are the entries of Flux's default ignore list that could hold a manifest. Any pattern of the user's replaces the
# whole list.
_IGNORED_BY_DEFAULT = ignore_patterns([".github/", ".circleci/"])


class Artifact(NamedTuple):
    """An artifact is the content of a Flux source, as it is found in this checkout."""

    root: Path
    folder: Path  # the folder that the Kustomization or HelmRelease asks for
    ignore: str = ""
    sparse: tuple[str, ...] = ()  # the folders of a sparse checkout; empty if it has all
    unknown: tuple[tuple[str, str], ...] = ()  # the fields of its GitRepository that ipwarden does not follow

    def ignorer(self, reading: Reading) -> Callable[[Path], bool]:
        """Return a function that says whether the artifact leaves out a path."""
        key = (self.root, self.ignore, self.sparse)
        if key not in reading.ignorers:
            ignored = _ignorer(self.root, self.ignore, reading)
            kept = [self.root / name.strip("/") for name in self.sparse]

            def left_out(path: Path) -> bool:
                return ignored(path) or not any(
                    path.is_relative_to(wanted) or wanted.is_relative_to(path) for wanted in kept
                )

            reading.ignorers[key] = left_out if kept else ignored
        return reading.ignorers[key]


def locate(ref: SourceRef, path: str, namespace: str, near: Unit, references: References) -> Artifact | ExternalSource:
    """Find the folder `path` of a source in this checkout, or say why it is not here."""
    if ref.kind == "ExternalArtifact" and (copied := _copied_from(ref.name, path, references)):
        ref, path = copied
    if (ref.kind, ref.name) == ("OCIRepository", "flux-system") and (
        own := references.reading.tree.locate_in_artifact(path)
    ):
        return Artifact(*own)  # Flux was set up from it
    if ref.kind != "GitRepository":
        return ExternalSource(f"its {ref.kind or 'unit'} {ref.name} is not in this checkout")
    written = (references.find(ref.kind, ref.namespace or namespace, ref.name, near) or {}).get("spec") or {}
    spec = convert(written, flux.GitRepositorySpec)
    # Flux was set up from the flux-system source, so its branch is taken to be this one.
    revision = "" if ref.name == "flux-system" else spec.ref.revision
    place = references.locate(spec.url, revision, path)
    if isinstance(place, ExternalSource):
        return place
    unknown = unknown_fields(written, flux.GitRepositorySpec, "its GitRepository's spec")
    # The content of another revision is not in the checkout.
    unknown["its GitRepository's spec.ref"] = spec.ref.revision
    return Artifact(*place, spec.ignore, tuple(spec.sparse_checkout), tuple(unknown.items()) if written else ())


def _copied_from(artifact: str, path: str, references: References) -> tuple[SourceRef, str] | None:
    """Return the source and the folder from which an ArtifactGenerator copies a path, or None if none does."""
    wanted, choices = Path(path.lstrip("/")), []
    for data in references.every("ArtifactGenerator"):
        spec = convert(data.get("spec") or {}, flux.ArtifactGeneratorSpec)
        for copy in (copy for output in spec.artifacts if output.name == artifact for copy in output.copy):
            alias, _, origin = copy.origin.removeprefix("@").partition("/")
            target = Path(copy.to.removeprefix("@artifact").lstrip("/"))
            if origin.endswith(("**", "/")) and wanted.is_relative_to(target):
                folder = str(Path(origin.removesuffix("**"), wanted.relative_to(target)))
                choices += [(ref, folder) for ref in spec.sources if ref.alias == alias]
    tree = references.reading.tree
    return next((choice for choice in choices if tree.locate(choice[1]) or tree.locate_in_artifact(choice[1])), None)


def _ignorer(root: Path, patterns: str, reading: Reading) -> Callable[[Path], bool]:
    """Return a function that says whether source-controller ignores a path.

    The `.sourceignore` files apply from the root down, and then the GitRepository's `ignore`. The last match wins.
    """

    @cache
    def specs_down_to(folder: Path) -> list[tuple[Path, GitIgnoreSpec]]:
        file = folder / ".sourceignore"
        own = ignore_patterns(rough_text(file).splitlines() if reading.tree.may_read(file) else ())
        above = [] if folder == root else specs_down_to(folder.parent)
        return [*above, (folder, own)] if len(own) else above

    last, inside = ignore_patterns(patterns.splitlines()), os.path.join(root, "")  # noqa: PTH118

    def ignored(path: Path) -> bool:
        text = str(path)  # this runs for every file, and text is many times faster than a Path
        if not text.startswith(inside) or path == root:
            return False
        specs = specs_down_to(path.parent)
        if len(last):
            specs = [*specs, (root, last)]
        if not specs and "/." not in text:  # the default list has only hidden folders
            return False
        slash = "/" if path.is_dir() else ""
        specs = specs or [(root, _IGNORED_BY_DEFAULT)]
        answers = [spec.check_file(f"{path.relative_to(folder)}{slash}").include for folder, spec in specs]
        return next((answer for answer in reversed(answers) if answer is not None), False)

    return ignored
