"""Find the files, kustomizations and charts in the PATHs. Reading starts from these."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from webhook.files.discover import CHART, KUSTOMIZATIONS, discover
from webhook.files.text import STDIN, decode_text, read_bytes
from webhook.model.config import CONFIG_FILES
from webhook.model.errors import UserError
from webhook.model.secrets import shortened
from webhook.repository.gaps import Gap, fingerprint_of, names_a_network
from webhook.repository.literal import TEMPLATES
from webhook.repository.plain import rough_text
from webhook.repository.programs import run_tool
from webhook.repository.reading import Reading
from webhook.repository.tree import GivenPath
from webhook.repository.unit import Output, Rendering, Unit, Variables
from webhook.tools.interface import OwnFile
from webhook.tools.registry import TOOLS, UNKNOWN_TOOL
from webhook.tools.release import RELEASE

# ipwarden cannot render these files, but must still notice a change to an address in one.
_TEMPLATES = (*TEMPLATES, ".jsonnet", ".libsonnet", ".cue", ".tf", ".tfvars", ".tftpl")
_RENDER = "<render>"
LINK_OUT = "it is a link out of the checkout; to have it followed, give its target as a PATH too"


class Start(Struct, frozen=True, eq=False, dict=True):
    """A start is a file, a kustomization or a chart in a PATH.

    It is a unit by itself, unless another unit includes or applies it.
    """

    path: str  # where to read the file, or the folder of the kustomization or the chart
    unit: Unit
    given: str = ""  # the PATH that it is in, as both revisions know that
    given_name: str = ""  # the same PATH, as a report names it
    includes: frozenset[Path] = frozenset()  # all the files and folders that a kustomization or a chart takes in
    bases: frozenset[Path] = frozenset()  # of those, the kustomizations that are not components
    is_component: bool = False
    is_one_of_several: bool = False  # its chart is read once for each cluster
    is_own_file: bool = False  # it is a delivery tool's own file, such as a helmfile

    @cached_property
    def real(self) -> Path:
        return Path(os.path.realpath(self.path))


def starts_in(reading: Reading) -> list[Start]:
    """Return the starts in all the PATHs. With `--render`, the output of that command is the only one."""
    options = reading.options
    if options.render:
        return [Start("", _unit("render", _RENDER, _RENDER, partial(_run_command, reading), reading, strict=True))]
    starts: dict[str, Start] = {}
    for given in reading.tree.entries:
        walk = reading.tree.walk() if os.path.isdir(given.path) else None  # noqa: PTH112 (never raises)
        for file in discover(given.path, _skipper(given, reading), _TEMPLATES if options.has_base else TEMPLATES, walk):
            if file not in starts:
                starts[file] = _start(file, given, reading)
        listing = walk.names if walk else {Path(given.path).parent: [Path(given.path).name]}
        own_files = [(tool.name, own_file) for tool in TOOLS for own_file in tool.own_files(listing, reading)]
        starts |= {start.path: start for start in _own_files(own_files, given, reading)}
        if repeats := tuple(f"{Path(own_file.file).parent}/" for _, own_file in own_files if own_file.is_repeat):
            starts = {file: start for file, start in starts.items() if not os.path.normpath(file).startswith(repeats)}
        for folder in walk.folders if walk else ():
            for file in (os.path.normpath(f"{folder}/{name}") for name in CONFIG_FILES):
                if os.path.lexists(file):
                    reading.tree.config_files[file] = given.name
    return [installed for start in starts.values() for installed in _for_each_cluster(start, reading)]


def _for_each_cluster(start: Start, reading: Reading) -> list[Start]:
    """Return one start for each cluster if this is a chart of a delivery tool's objects with a values file for each.

    Otherwise return the start as it is.
    """
    chart = start.unit.folder
    if chart is None or start.unit.type != "helm" or reading.options.values:
        return [start]
    starts = []
    for tool in TOOLS:
        for cluster, file, render in tool.for_each_cluster(chart, reading):
            key = os.path.normpath(start.unit.key / file.relative_to(chart))
            unit = replace(start.unit, key=key, render=render, installed_in=cluster)
            starts.append(replace(start, unit=unit, is_one_of_several=True))
    return starts or [start]


def _own_files(own_files: Sequence[tuple[str, OwnFile]], given: GivenPath, reading: Reading) -> Iterator[Start]:
    """Yield the delivery tools' own files. Each takes the place of the plain file that it would otherwise be."""
    is_skipped = _skipper(given, reading)
    for tool, own in own_files:
        file = os.path.normpath(own.file)
        if not is_skipped(file) and reading.tree.may_read(Path(file)):
            name, key = _renamed(file, given, given.name), _renamed(file, given, given.key)
            yield Start(
                file, _unit(tool, name, key, own.render, reading), given.key, given.name, own.includes, is_own_file=True
            )


def refused_links(reading: Reading) -> list[Start]:
    """Return a unit for each link out of the checkout, so that the report says that its target was not read."""
    starts = []
    for link in sorted(reading.tree.refused_links):
        name, key = reading.tree.display_name(link), reading.tree.key(link)
        rendering = partial(Rendering, gaps=(Gap("unsupported", LINK_OUT, (key,), partial=True, file=name),))
        starts.append(Start(str(link), _unit("plain", name, key, rendering, reading), os.path.dirname(key), name))  # noqa: PTH120
    return starts


def _unit(type_: str, name: str, key: str, render: Callable[[], Rendering], reading: Reading, **more: Any) -> Unit:
    options = reading.options
    variables = Variables(dict(options.variables)) if options.variables else None
    lifecycle = RELEASE if type_ == "helm" else UNKNOWN_TOOL
    return Unit(type_, name, render, lifecycle, key=key, namespace=options.namespace, given_variables=variables, **more)


def _renamed(file: str, given: GivenPath, name: str) -> str:
    """Return what a file would be called if its PATH were called `name`."""
    if given.path == name or file == STDIN:
        return "<stdin>" if file == STDIN else file
    if file.startswith(f"{given.path}/"):  # the usual case, handled here because `relpath` is slow
        return os.path.normpath(name + file[len(given.path) :])
    return os.path.normpath(Path(name, os.path.relpath(file, given.path)))


def _skipper(given: GivenPath, reading: Reading) -> Callable[[str], bool]:
    """Return a function that says whether to skip a file in a PATH.

    Besides excluded files, it skips a state file or old manifests that are kept among the manifests. If those were
    read, no object would ever look deleted.
    """
    others = {os.path.realpath(path) for path in reading.options.not_manifests}
    names, is_excluded = tuple(Path(path).name for path in others), reading.options.is_excluded

    def is_skipped(file: str) -> bool:
        if (
            file != given.path
            and file.endswith(names)
            and os.path.realpath(_renamed(file, given, given.name)) in others
        ):
            return True
        return is_excluded is not None and is_excluded(_renamed(file, given, given.name))

    return is_skipped


def _start(file: str, given: GivenPath, reading: Reading) -> Start:
    folder, _, base = file.rpartition("/")
    name, key = _renamed(file, given, given.name), _renamed(file, given, given.key)
    is_path = file == given.path
    if base in KUSTOMIZATIONS or base == CHART:
        real = reading.tree.resolved(folder or ".")
        is_path = is_path or real == reading.tree.resolved(given.path)
        name, key = os.path.dirname(name) or ".", os.path.dirname(key) or "."  # noqa: PTH120
        start = (_chart if base == CHART else _kustomization)(real, name, key, is_path, reading)
        return replace(start, given=key if is_path else given.key, given_name=given.name)
    if file.lower().endswith(_TEMPLATES):
        render = partial(_template, file, name, reading, is_path)
    else:
        render = partial(_as_written, file, name, reading)
    unit = _unit(
        "plain", name, key, render, reading, strict=file == STDIN or (is_path and len(reading.tree.entries) == 1)
    )
    return Start(file, unit, key, name) if is_path else Start(file, unit, given.key, given.name)


def _as_written(file: str, name: str, reading: Reading) -> Rendering:
    output = Output(name, path=file, is_repeated=reading.options.has_base)
    return Rendering([output], frozenset({reading.tree.resolved(file)}))


def _template(file: str, name: str, reading: Reading, is_path: bool) -> Rendering:
    """Render a template or a program as far as possible without evaluating it."""
    text, is_yaml = rough_text(file), file.lower().endswith(TEMPLATES)
    if is_path and not names_a_network(text):
        return _as_written(file, name, reading)
    why = "it is a template or a program, and seems to have a pool or a pin; to judge it, use --render"
    fingerprint = fingerprint_of([text]) if reading.options.has_base else ()
    gaps = (Gap("unread", why, fingerprint, partial=True, file=name),) if fingerprint else ()
    outputs = [Output(name, text, os.path.realpath(file), is_template=True)] if is_yaml else []
    return Rendering(outputs, frozenset({reading.tree.resolved(file)}), gaps)


# The modules for kustomize and helm are imported late, because that is a third of the time to check one file.


def _kustomization(folder: Path, name: str, key: str, is_path: bool, reading: Reading) -> Start:
    from webhook.tools.render import kustomize, reuse

    settings = kustomize.settings_of(folder, reading)
    inputs = cache(partial(kustomize.inputs_of, folder, settings, reading))
    unit = _unit(
        "kustomize", name, key, partial(kustomize.render_alone, folder, inputs, reading), reading, folder=folder
    )
    is_component = not is_path and (settings or {}).get("kind") == "Component"
    included = reuse.included_by(folder, inputs, reading)
    return Start(str(folder), unit, includes=included.paths, bases=included.bases, is_component=is_component)


def _chart(folder: Path, name: str, key: str, is_path: bool, reading: Reading) -> Start:
    from webhook.tools.render import helm

    files = [file for path in reading.options.values if is_path and (file := reading.tree.version_of(path))]
    values = [read_bytes(str(file)) for file in files]
    release = helm.Release("", reading.options.namespace, values, ["--include-crds"], files=files)
    unit = _unit("helm", name, key, partial(helm.render_alone, folder, release, reading), reading, folder=folder)
    return Start(str(folder), unit, includes=helm.local_dependencies(folder))


def _run_command(reading: Reading) -> Rendering:
    options, root = reading.options, reading.tree.roots[0]
    try:
        output = run_tool(["/bin/sh", "-c", options.render], cwd=root, env={"IPWARDEN_CLUSTER": options.cluster})
        return Rendering([Output(_RENDER, decode_text(output, _RENDER))])
    except UserError as error:
        raise UserError(f"--render: {shortened(str(error), 2000)}") from None
