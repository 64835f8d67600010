"""From the PATHs to the files, kustomizations and charts in them, each as a source by itself."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from msgspec import Struct

from webhook.files.discover import CHART, KUSTOMIZATIONS, discover, excluded
from webhook.files.snapshot import looks_like_snapshot
from webhook.files.text import STDIN, decode_text, read_bytes, read_text
from webhook.gitops.sources.source import Output, Reading, Rendering, Source
from webhook.gitops.tree import Entry
from webhook.model.errors import UserError


class Unit(Struct):
    """Something in a PATH that is a source by itself, unless another source reaches it."""

    path: str  # the file, or the folder of a kustomization or a chart
    source: Source  # not read yet
    lists: set[Path] = set()  # of a kustomization: all that it includes
    is_component: bool = False

    @property
    def real(self) -> Path:
        return Path(os.path.realpath(self.path))


def scan(reading: Reading) -> list[Unit]:
    options = reading.options
    if options.render:
        return [_command(reading)]
    units: dict[str, Unit] = {}
    for entry in reading.tree.entries:
        for file in discover(entry.path, _skipper(entry, reading)):
            if file not in units:
                units[file] = _unit(file, entry, reading)
    return list(units.values())


def _renamed(file: str, entry: Entry, name: str) -> str:
    if entry.path == name or file == STDIN:
        return "<stdin>" if file == STDIN else file
    return os.path.normpath(Path(name, os.path.relpath(file, entry.path)))


def _skipper(entry: Entry, reading: Reading) -> Callable[[str], bool]:
    """State or old manifests that are kept among the manifests are left out, or nothing would ever look deleted."""
    others = {os.path.realpath(path) for path in reading.options.not_manifests}
    names = tuple(Path(path).name for path in others)

    def skipped(file: str) -> bool:
        shown = _renamed(file, entry, entry.name)
        other = file != entry.path and file.endswith(names) and os.path.realpath(shown) in others
        return other or excluded(shown, reading.options.exclude)

    return skipped


def _unit(file: str, entry: Entry, reading: Reading) -> Unit:
    folder, _, base = file.rpartition("/")
    if base in KUSTOMIZATIONS or base == CHART:
        real = Path(os.path.realpath(folder or "."))
        given = real == Path(os.path.realpath(entry.path)) or file == entry.path
        unit = _chart(real, given, reading) if base == CHART else _kustomization(real, given, reading)
        unit.source.name = os.path.dirname(_renamed(file, entry, entry.name)) or "."  # noqa: PTH120
        unit.source.key = os.path.dirname(_renamed(file, entry, entry.key)) or "."  # noqa: PTH120
    else:
        name, alone = _renamed(file, entry, entry.name), file == entry.path
        # A PATH may be a pipe, which can be read only once.
        output = Output(name, cache(partial(read_text, file, name)) if alone else partial(_read_manifests, file, name))
        strict = file == STDIN or (alone and len(reading.tree.entries) == 1)
        source = Source(
            "plain", name, partial(Rendering, [output]), key=_renamed(file, entry, entry.key), strict=strict
        )
        source.entry = name if alone else entry.name
        unit = Unit(file, source)
    return _with_flags(unit, reading)


def _with_flags(unit: Unit, reading: Reading) -> Unit:
    unit.source.namespace = reading.options.namespace
    if reading.options.variables:
        from webhook.gitops.sources.envsubst import Variables

        unit.source.variables = Variables(dict(reading.options.variables))
    return unit


def _read_manifests(file: str, name: str) -> str:
    text = read_text(file, name)
    return "" if looks_like_snapshot(text) else text


# kustomize, helm and all that they need are imported only here: they would be a third of the time to check one file.


def _kustomization(folder: Path, given: bool, reading: Reading) -> Unit:
    from webhook.gitops.sources import kustomize

    settings = kustomize.settings_of(folder)
    inputs = kustomize.inputs_of(folder, settings, reading)

    def render() -> Rendering:
        if not kustomize.tool():
            raise UserError(f"{reading.tree.shown(folder)}: {kustomize.NO_TOOL}; or pipe the output to `check -`")
        return kustomize.render(inputs, reading)

    is_component = not given and (settings or {}).get("kind") == "Component"
    return Unit(
        str(folder), Source("kustomize", "", render, folder=folder), inputs.accounted_for - {folder}, is_component
    )


def _chart(folder: Path, given: bool, reading: Reading) -> Unit:
    from webhook.gitops.sources import helm

    files = [file for name in reading.options.values if given and (file := reading.tree.earlier(name))]
    release = helm.Release(
        namespace=reading.options.namespace, flags=["--include-crds"], values=[read_bytes(str(file)) for file in files]
    )
    source = Source("helm", "", partial(helm.render_alone, folder, release, reading), folder=folder)
    return Unit(str(folder), source, helm.local_dependencies(folder))


def _command(reading: Reading) -> Unit:
    from webhook.gitops.tools import run_tool

    options, root = reading.options, reading.tree.roots[0]
    try:
        output = run_tool(["/bin/sh", "-c", options.render], cwd=root, env={"IPWARDEN_CLUSTER": options.cluster})
        text = decode_text(output, "<render>")
        source = Source("render", "<render>", lambda: Rendering([Output("<render>", lambda: text)]), strict=True)
    except UserError as error:
        source = Source("render", "<render>", Rendering, error=UserError(f"--render: {error}"))
    source.key = "<render>"
    return _with_flags(Unit("", source), reading)
