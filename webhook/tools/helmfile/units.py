"""Make the unit of a helmfile release.

Its chart is rendered if it is in the checkout. Otherwise its values are read.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import convert
from msgspec.structs import replace

from webhook.files.discover import CHART, SUFFIXES
from webhook.repository.gaps import Fingerprint, Gap, addresses_in, computed_pins, fingerprint_of, names_a_pool_kind
from webhook.repository.plain import file_output, rough_text
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Link, Rendering, Unit
from webhook.tools.helmfile.computed import TOKEN
from webhook.tools.helmfile.releases import Release
from webhook.tools.references import REMOTE_CHART
from webhook.tools.release import RELEASE
from webhook.tools.render import helm, kustomize
from webhook.tools.render.kustomization import kustomization_in


def _as_template(text: str) -> str:
    """Wrap each token in `{{ }}`, which is how the later stages recognise a computed value."""
    return TOKEN.sub(r"{{ \g<0> }}", text)


def _manifests(folder: Path, reading: Reading) -> Rendering:
    """Render a release whose chart is a kustomization or a folder of manifests, as helmfile allows."""
    if kustomization_in(folder):
        return kustomize.render(kustomize.inputs_of(folder, kustomize.settings_of(folder, reading), reading), reading)
    files = [file for file in reading.tree.files_below(folder) if file.suffix in SUFFIXES]
    files = [file for file in files if not reading.excludes(file, folder)]
    return Rendering([file_output(file, reading) for file in files], frozenset({folder, *files}))


def _fingerprint(texts: list[str], folder: Path | None, reading: Reading) -> Fingerprint:
    """Return the fingerprint of a release's unread texts.

    If they have a pin or a pool, or the chart's templates make one from values, then every address and token in them
    counts.
    """
    templates = map(rough_text, reading.tree.files_below(folder / "templates")) if folder and texts else ()
    text = "\n".join(texts)
    fingerprint = fingerprint_of(texts) + computed_pins(text)
    if fingerprint or any(computed_pins(template) or names_a_pool_kind(template) for template in templates):
        return (*fingerprint, *TOKEN.findall(text), *(f"may be {address}" for address in addresses_in(text)))
    return ()


def _render(release: Release, folder: Path | None, files: list[Path], reading: Reading) -> Rendering:
    if not release.is_installed:
        return Rendering()
    why = release.doubt or release.unknown
    values = [_as_template(text).encode() for text in release.values]
    flags = [*map(_as_template, release.flags), "--include-crds"]
    given = helm.Release(release.name, release.namespace, values, flags, why and f"{why}; use --render", files)
    if folder is None:
        rendering = REMOTE_CHART.rendering((), given.given_to(release.chart.rpartition("/")[2].partition(":")[0]))
    elif (folder / CHART).is_file():
        rendering = helm.render(folder, given, reading)
    else:
        rendering = _manifests(folder, reading)
    rendering = replace(rendering, inputs=rendering.inputs.union(files), watched=None)
    if not why:
        return rendering
    fingerprint = tuple(part for gap in rendering.gaps for part in gap.fingerprint)
    if not release.doubt:
        fingerprint += _fingerprint(release.unread, folder, reading)
        gap = Gap("unsupported" if folder else "remote-chart", why, fingerprint, needs_render=True)
        return replace(rendering, gaps=(gap,))
    written = [output.text or rough_text(output.path) for output in rendering.outputs if not output.unrendered]
    fingerprint += _fingerprint([*release.unread, *given.texts, *written], folder, reading)
    gap = Gap("unsupported" if release.chart else "elsewhere", why, fingerprint, needs_render=True)
    return Rendering(inputs=rendering.inputs, gaps=(gap,))


def unit_of(applier: Applier, parent: Unit, reading: Reading) -> Iterator[Unit]:
    """Yield the unit of a release.

    A release that is removed from the helmfile stays in the cluster, so its link does not cascade. A release with
    `installed: false` has a unit without objects.
    """
    release, tree = convert(applier.data["spec"], Release), reading.tree
    folder = tree.real(Path(release.folder)) if release.folder and release.is_installed else None
    if folder and reading.excludes(folder, tree.roots[0]):
        return
    files = [file for name in release.files if (file := tree.real(Path(name)))]
    link = Link(
        applier.reference,
        applier.file,
        applier.line,
        {},
        prunes=True,
        cascades=False,
        parent=parent,
        destination=release.destination,
    )
    yield Unit(
        "helmfile",
        tree.display_name(folder) if folder else applier.file,
        partial(_render, release, folder, files, reading),
        RELEASE,
        link,
        folder,
        namespace=release.namespace,
        places={address: (tree.display_name(Path(file)), line) for address, (file, line) in release.places.items()},
    )
