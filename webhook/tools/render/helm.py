"""Render a chart that is in the checkout, with `helm template`."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from webhook.files.discover import CHART
from webhook.files.text import read_bytes
from webhook.model.errors import OverBudget, UserError
from webhook.model.text import listing
from webhook.repository.gaps import Fingerprint, Gap, addresses_in, fingerprint_of, has_address_kind
from webhook.repository.plain import file_output, fingerprint_of_values, rough_text, settings_in
from webhook.repository.programs import ToolError
from webhook.repository.reading import Reading
from webhook.repository.unit import Output, Rendering, Values
from webhook.tools.render.build import build, fault_in
from webhook.tools.render.kustomization import entries
from webhook.tools.render.schemas import without_remote_schemas

_SOURCE = re.compile(r"^# Source: [^/\n]+/(.+)", re.MULTILINE)
_MOST_CHARTS, _MOST_BYTES = 200, 64 * 2**20  # of a chart with all its dependencies
# A chart may check for these APIs, and `helm template` does not know that a cluster has them.
_CAPABILITIES = [f"--api-versions=networking.k8s.io/v1/{kind}" for kind in ("ServiceCIDR", "IPAddress")]
_BUILD_DEPENDENCIES = "run `helm dependency build` first"
# This matches helm's errors for a template or a schema that needs a value which it was not given.
_WANTS_A_VALUE = re.compile(
    r"execution error at|nil pointer evaluating|untyped nil|of nil pointer|invalid value; expected|wrong type for value"
    r"|nil, not |don't meet the specifications"
)


class Release(Struct, frozen=True):
    """The name, namespace, values and flags that are given to `helm template`."""

    name: str = ""  # by default, the chart's
    namespace: str = ""
    values: Sequence[bytes] = ()  # the content of each values file; a later one wins
    flags: Sequence[str] = ()
    unknown: str = ""  # why the values are not all known
    files: Sequence[Path] = ()  # the files in which the values are written
    may_have_more: bool = False  # the cluster may have values for it that the repository lacks
    replaces_defaults: bool = False  # the chart's own values.yaml is not used
    encrypted: Sequence[str] = ()  # the ciphertexts of values that had to be left out
    is_alone: bool = False  # nothing names the chart, and no values were given for it

    @property
    def is_whole(self) -> bool:
        return not (self.unknown or self.may_have_more)

    @property
    def texts(self) -> list[str]:
        return [*(data.decode(errors="replace") for data in self.values), *self.flags]

    def given_to(self, chart: str, version: str = "") -> Values:
        charts = {chart.rpartition("/")[2]: ""}
        return Values(self.texts, self.namespace, charts, self.files, is_whole=self.is_whole, version=version)


def set_flag(name: str, value: str, as_string: bool = False) -> str:
    """Return the `--set` flag for a value.

    As in Argo CD and Flux, a comma is part of the value, unless the value is a list in braces.
    """
    escaped = value if value.startswith("{") and value.endswith("}") else re.sub(r"(?<!\\),", r"\\,", value)
    flag = "--set-string" if as_string else "--set"
    return f"{flag}={name}={escaped}"


def local_dependencies(folder: Path) -> frozenset[Path]:
    listed = entries(settings_in(folder / CHART) or {}, "dependencies")
    urls = [str(entry.get("repository")) for entry in listed if isinstance(entry, dict)]
    local = (url.removeprefix("file://") for url in urls if url.startswith("file://"))
    return frozenset(Path(os.path.realpath(folder / path)) for path in local)


class _Chart:
    """A chart's files, with the dependencies that are in the checkout and without the others."""

    def __init__(self, folder: Path, reading: Reading) -> None:
        self._reading = reading
        self.files: dict[Path, bytes] = {}
        self.written: dict[Path, Path] = {}  # where each file really is
        self.missing: dict[str, str] = {}  # maps each dependency that is not in the checkout to the key of its values
        self._charts = self._bytes = 0
        self.name = self._add(folder, folder)

    def settings(self, file: Path) -> dict[str, Any]:
        return (settings_in(file) if self._reading.tree.may_read(file) else None) or {}

    def _add(self, folder: Path, place: Path) -> str:
        self._charts += 1
        for file in self._reading.tree.chart_files(folder):
            if not self._reading.excludes(file, folder):
                self.written[place / file.relative_to(folder)] = file
                data = self.files[place / file.relative_to(folder)] = without_remote_schemas(
                    file.name, read_bytes(str(file))
                )
                self._bytes += len(data)
            if self._charts > _MOST_CHARTS or self._bytes > _MOST_BYTES:
                limit = f"{_MOST_CHARTS} charts and {_MOST_BYTES >> 20} MiB"
                raise OverBudget(f"with its dependencies it is over the limit of {limit}; does it depend on itself?")
        for name in (CHART, "requirements.yaml"):
            settings = self.settings(folder / name)
            wanted = [entry for entry in entries(settings, "dependencies") if isinstance(entry, dict)]
            present = [entry for entry in wanted if self._add_dependency(folder, place, entry)]
            if present != wanted:
                versions = {"version": str(settings.get("version", "0.0.0"))} if name == CHART else {}
                self.files[place / name] = json.dumps(settings | versions | {"dependencies": present}).encode()
        return str(self.settings(folder / CHART).get("name", "release"))

    def _add_dependency(self, folder: Path, place: Path, entry: dict[str, Any]) -> bool:
        name, repository = Path(str(entry.get("name"))).name, str(entry.get("repository", ""))
        vendored = re.compile(rf"{re.escape(name)}(-v?[0-9].*\.tgz)?")
        if (folder / "charts").is_dir() and any(
            vendored.fullmatch(path.name) for path in (folder / "charts").iterdir()
        ):
            return True
        local = Path(os.path.realpath(folder / repository.removeprefix("file://")))
        if repository.startswith("file://") and name != ".." and (local / CHART).is_file() and self._is_near(local):
            self._add(local, place / "charts" / name)
            return True
        self.missing[name] = str(entry.get("alias") or name)
        return False

    def _is_near(self, folder: Path) -> bool:
        return self._reading.tree.top is None or self._reading.tree.is_in_checkout_or_paths(folder)

    def texts(self, templates: bool, but: Path | None = None) -> list[str]:
        """Return the texts of the chart's values, and optionally of its templates.

        Chart.yaml is left out, because its version changes with every release.
        """
        wanted = [
            path for path in self.files if path.name == "values.yaml" or (templates and "templates" in path.parts)
        ]
        return [self.files[file].decode(errors="replace") for file in wanted if file != but]


def render(folder: Path, release: Release, reading: Reading) -> Rendering:
    """Render a chart. If that fails, return its templates unrendered, with its values and a gap that says why."""
    try:
        chart = _Chart(folder, reading)
    except OverBudget:
        raise
    except UserError as error:
        return Rendering((), frozenset({folder}), (Gap("failed", str(error), (str(error),)),))
    files = chart.written.values()
    inputs = frozenset({folder, *files, *(file.parent for file in files if file.name == CHART)})
    if chart.settings(folder / CHART).get("type") == "library":
        return Rendering(inputs=inputs)
    if release.replaces_defaults:
        chart.files.pop(folder / "values.yaml", None)
    layers = [chart.files.get(folder / "values.yaml", b"").decode(errors="replace"), *release.texts]
    values = Values(
        layers, release.namespace, chart.missing, [folder / "values.yaml", *release.files], is_whole=release.is_whole
    )
    try:
        text = _build(folder, chart, release, reading)
    except ToolError as error:
        templates = [file for place, file in chart.written.items() if place.is_relative_to(folder / "templates")]
        written = [
            file_output(file, reading, unrendered=True) for file in templates if file.suffix in (".yaml", ".yml")
        ]
        return Rendering(written, inputs, (_failure(error, chart, release),), (values,))
    outputs = [Output(reading.tree.display_name(folder / CHART), text, origin=partial(_origin, folder, chart))]
    gaps = _encrypted_switches(chart, release)
    if not chart.missing:
        return Rendering(outputs, inputs, gaps)
    why = f"rendered without the remote chart {listing(chart.missing)}; to render it all, {_BUILD_DEPENDENCIES}"
    fingerprint = fingerprint_of_values(layers) + fingerprint_of(chart.texts(False, but=folder / "values.yaml"))
    return Rendering(outputs, inputs, (Gap("remote-chart", why, fingerprint, partial=True), *gaps), (values,))


def _failure(error: ToolError, chart: _Chart, release: Release) -> Gap:
    """Return the gap for a chart that failed to render.

    A missing value is not the chart's fault if its cluster may supply values that are not in the repository.
    """
    fingerprint = fingerprint_of([*chart.texts(True), *release.texts])
    if release.unknown or not shutil.which("helm"):
        return Gap("failed", str(error), fingerprint)
    if _WANTS_A_VALUE.search(str(error)) and (release.is_alone or release.may_have_more):
        way_out = "give the chart as the PATH, with --values" if release.is_alone else "use --render"
        return Gap("failed", f"{error}; it needs its cluster's values: to judge it, {way_out}", fingerprint)
    if fault_in(error, complete=not chart.missing):
        return Gap("broken", f"{error}; fix the chart or its values", fingerprint)
    way_out = _BUILD_DEPENDENCIES if chart.missing else "to judge it, use --render"
    return Gap("failed", f"{error}; {way_out}", fingerprint)


def _encrypted_switches(chart: _Chart, release: Release) -> tuple[Gap, ...]:
    """Return a gap if encrypted booleans or numbers were left out, since they may switch a pin or pool on."""
    if not (release.encrypted and fingerprint_of([*chart.texts(True), *release.texts])):
        return ()
    why = "it has addresses, and was rendered without its encrypted booleans and numbers; decrypt them with --render"
    return (Gap("unsupported", why, tuple(release.encrypted), partial=True),)


def render_alone(folder: Path, release: Release, reading: Reading) -> Rendering:
    """Render a chart that no delivery tool names.

    Whoever installs it may use the other values files in its folder, so each of those is read as a variant.
    """
    rendering = render(folder, replace(release, is_alone=not release.values), reading)
    files = [
        file
        for file in reading.tree.files_below(folder)
        if file.suffix in (".yaml", ".yml") and not reading.excludes(file, folder)
    ]
    others = [file for file in files if "values" in str(file.relative_to(folder)) and file != folder / "values.yaml"]
    others = [file for file in others if not {"templates", "charts", "ci"} & set(file.relative_to(folder).parts)]
    if release.values or not others:
        return rendering
    texts = {file: rough_text(file) for file in others}
    templates = [rough_text(file) for file in files if "templates" in file.relative_to(folder).parts]
    if has_address_kind(templates):
        fingerprint = tuple(texts.values())
    else:
        fingerprint = tuple(part for text in texts.values() for part in _beyond_its_pins(text, templates))
    own = (
        rendering.values[0]
        if rendering.values
        else Values([rough_text(file) for file in files if file == folder / "values.yaml"], release.namespace)
    )
    variants = (
        replace(own, layers=[*own.layers, text], files=[file], variant=file.name) for file, text in texts.items()
    )
    names = listing(str(file.relative_to(folder)) for file in others)
    gaps = rendering.gaps
    if fingerprint:
        why = f"rendered without {names}; give the chart as the PATH, with --values for each"
        gaps += (Gap("unsupported", why, fingerprint, partial=True),)
    values = tuple(replace(given, is_whole=False) for given in (*rendering.values, *variants))
    return replace(rendering, gaps=gaps, values=values)


def _beyond_its_pins(values: str, templates: list[str]) -> Fingerprint:
    """Return the fingerprint of a values file without its literal pins.

    If the templates make pins or pools from values, any other address in the file may become one, and is included.
    """
    pins, others = fingerprint_of([values]), fingerprint_of([*templates, values])
    used = (address for address in addresses_in(values) if any(part.endswith(f" {address}") for part in others))
    return fingerprint_of_values([values]) + tuple(f"may be {address}" for address in used if address not in pins)


def _build(folder: Path, chart: _Chart, release: Release, reading: Reading) -> str:
    if release.unknown:
        raise ToolError(release.unknown)
    if not shutil.which("helm"):
        raise ToolError("rendering it needs helm on the PATH")
    values = {f".ipwarden-values-{index}.yaml": data for index, data in enumerate(release.values)}
    argv = ["helm", "template", f"--namespace={release.namespace or 'default'}", *_CAPABILITIES, *release.flags]
    argv += [*(f"--values={name}" for name in values), "--", release.name or chart.name.lower()[:53], "."]
    return build(argv, folder, chart.files | {folder / name: data for name, data in values.items()}, reading)


def _origin(folder: Path, chart: _Chart, text: str, _: Any) -> Path | None:
    match = _SOURCE.search(text)
    return chart.written.get(folder / match[1]) if match else None
