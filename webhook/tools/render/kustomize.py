"""Render a kustomization: all of it if possible, and otherwise only its local part."""

import json
import os
import re
import shutil
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from webhook.files.discover import KUSTOMIZATIONS
from webhook.model.errors import UserError
from webhook.model.secrets import without_url_credentials
from webhook.model.text import listing
from webhook.repository.gaps import Gap, fingerprint_of
from webhook.repository.origin import ANNOTATION
from webhook.repository.plain import file_output, fingerprint_of_values, rough_text, settings_in
from webhook.repository.programs import ToolError
from webhook.repository.reading import Reading
from webhook.repository.unit import Output, Rendering, Values, Variables
from webhook.tools.render import reuse, shortcut
from webhook.tools.render.build import BrokenSource, build, fault_in
from webhook.tools.render.hosts import hosts_in
from webhook.tools.render.kustomization import Inputs, entries, kustomization_in
from webhook.tools.render.staging import files_for_kustomize

NO_TOOL = "rendering it needs kustomize or kubectl on the PATH"
_URL_AS_A_PATH = re.compile(r"[ /]\w+:/")  # kustomize may join a URL to a folder, which leaves it only one slash
_FROM_CHART = ".ipwarden-chart.yaml"
_APPENDED = ("patches", "components")


class RefusedHosts(ToolError):
    """kustomize was not run, because it would contact hosts that are not allowed in this run."""

    def __init__(self, hosts: list[str], offline: bool) -> None:
        if offline:
            super().__init__(f"--offline does not contact {listing(hosts)}; to render it all, run without that flag")
        else:
            super().__init__(
                f"the base does not name the host {listing(hosts)}, so it is not contacted. "
                "If you trust it, check this source once without a base"
            )


@cache
def _tool(search_path: str) -> list[str]:
    choices = (["kustomize", "build"], ["kubectl", "kustomize"])
    return next((argv for argv in choices if shutil.which(argv[0], path=search_path)), [])


def tool() -> list[str]:
    return _tool(os.environ.get("PATH", os.defpath))


def settings_of(folder: Path, reading: Reading) -> dict[str, Any] | None:
    file = kustomization_in(folder)
    return settings_in(file) if file and reading.tree.may_read(file) else None


def annotated(settings: Any, annotations: dict[str, Any]) -> Any:
    """Add annotations to a kustomization's `commonAnnotations`.

    If that field is not a mapping, it is left for kustomize to refuse.
    """
    own = (settings or {}).get("commonAnnotations") or {}
    is_mergeable = annotations and settings is not None and isinstance(own, dict)
    return settings | {"commonAnnotations": own | annotations} if is_mergeable else settings


def overlaid(settings: dict[str, Any] | None, folder: Path, skip_missing: bool, **overlay: Any) -> Any:
    """Apply the settings of a Flux or Argo CD object to a kustomization.

    Both tools edit the kustomization itself: they append to its patches and components, and replace its other fields.
    """
    if settings is None:
        return None
    if skip_missing:
        overlay["components"] = [name for name in overlay["components"] if os.path.isdir(folder / name)]  # noqa: PTH112
    edits = {key: [*entries(settings, key), *value] if key in _APPENDED else value for key, value in overlay.items()}
    return settings | {key: value for key, value in edits.items() if value}


def inputs_of(
    folder: Path, settings: dict[str, Any] | None, reading: Reading, ignored: Callable[[Path], bool] = lambda _: False
) -> Inputs:
    if settings is not None:
        wanted = {*map(str, entries(settings, "buildMetadata")), "originAnnotations"}
        settings = settings | {"buildMetadata": sorted(wanted)}
    return Inputs(folder, settings, reading, ignored)


def render(whole: Inputs, reading: Reading, variables: Variables | None = None) -> Rendering:
    """Render a kustomization, falling back step by step.

    kustomize is not run if the files show that it need not be. If the whole build fails, only the local part is built.
    If that fails too, the resources are returned as they are written. Both fallbacks come with a gap.
    """
    watched = whole.watched
    if not reading.tree.is_given_folder(whole.folder):
        if skipped := shortcut.skipped(whole, variables, reading):
            return Rendering(inputs=whole.accounted_for, skipped=skipped, watched=watched)
        is_reusable = reading.base is None and watched is not None and reuse.is_unchanged(watched, reading)
        if is_reusable and tool() and (files := shortcut.listed_files(whole, reading)) is not None:
            return Rendering(files, whole.accounted_for, watched=watched)
    try:
        return Rendering([_build(whole, reading)], whole.accounted_for, watched=watched)
    except ToolError as error:
        failure = error
    local = whole.local_part()
    absent = {what for what, _ in local.left_out}
    cause = str(failure)
    may_need_its_plugin = "plugin" in absent and not whole.broken
    fault = "" if may_need_its_plugin else fault_in(failure)
    left_out = tuple(filter(None, local.left_out.values()))
    if local.left_out:
        try:
            output = _build(local, reading)
        except ToolError as error:
            cause, fault = str(error), fault or fault_in(error, complete=False)
        else:
            gap = _gap_of_local_build(local, failure, fault, reading)
            return Rendering([output], whole.accounted_for, (gap,), _chart_values(local))
    written = [file_output(file, reading, namespace, local.transforms) for file, namespace in local.resources.items()]
    rest = fingerprint_of([*map(rough_text, local.resources), *local.settings_texts(), *_renames(local)])
    way_out = "; fix that, or leave it out with --exclude"
    if not fault or "plugin" in absent or "chart" in absent:
        way_out = "; if it needs a flag, give --kustomize-options; otherwise use --render, or --exclude it"
    if cause == NO_TOOL or local.refused_hosts:
        way_out = ""
    gap = Gap(
        "broken" if fault else "failed",
        (fault or cause) + way_out,
        (*local.broken, *left_out, *sorted(local.hosts), *rest),
    )
    return Rendering(written, whole.accounted_for, (gap,))


def _gap_of_local_build(local: Inputs, failure: ToolError, fault: str, reading: Reading) -> Gap:
    """Return the gap for the parts that a build of only the local part lacks.

    `failure` is the error of the whole build. `fault` is its message if the source is to blame, and is otherwise empty.
    """
    if isinstance(failure, RefusedHosts):
        way_out = str(failure)
    elif fault:
        way_out = f"the full build fails: {fault}"
    else:
        way_out = _way_out(local, reading, str(failure))
    parts = (f"the {what} {without_url_credentials(name)}" for what, name in local.left_out)
    why = f"rendered without {listing(parts)}; {way_out}"
    fingerprint = tuple(filter(None, local.left_out.values())) + fingerprint_of(local.settings_texts(values=False))
    fingerprint += fingerprint_of_values(local.chart_values)
    if fault:
        return Gap("broken", why, fingerprint, partial=True)
    lacks_only_charts = all(what == "chart" for what, _ in local.left_out)
    return Gap("remote-chart" if lacks_only_charts else "elsewhere", why, fingerprint, partial=True)


def _chart_values(local: Inputs) -> tuple[Values, ...]:
    """Return the values of the charts that were left out of a build, if there are any."""
    if not local.chart_values:
        return ()
    namespace = str(local.kustomizations[local.folder].get("namespace") or "")
    return (Values(local.chart_values, namespace, local.chart_names, is_whole=local.has_all_values),)


def render_alone(folder: Path, inputs: Callable[[], Inputs], reading: Reading) -> Rendering:
    """Render a kustomization that no delivery tool names."""
    if not tool():
        raise UserError(f"{reading.tree.display_name(folder)}: {NO_TOOL}; or pipe the output to `check -`")
    variables = Variables(dict(reading.options.variables))
    return reuse.render_once([folder], None, variables, reading, lambda: render(inputs(), reading, variables))


def patched(text: str, patches: list[Any], folder: Path, reading: Reading) -> str:
    """Apply patches to some manifests with kustomize, and return the result. Raises ToolError."""
    if not tool():
        raise ToolError(NO_TOOL)
    if hosts := sorted(set(hosts_in(patches))):  # Flux takes only inline patches, so nothing is lost
        raise ToolError(f"a patch is not inline, and names {listing(hosts)}")
    settings = json.dumps({"resources": ["all.yaml"], "patches": patches}, ensure_ascii=False)
    files = {folder / "all.yaml": text.encode(), folder / KUSTOMIZATIONS[0]: settings.encode()}
    return build([*tool(), "."], folder, files, reading)


def _renames(inputs: Inputs) -> list[str]:
    keys = ("namespace", "namePrefix", "nameSuffix")
    return [str(settings.get(key)) for settings in inputs.kustomizations.values() for key in keys]


def _way_out(local: Inputs, reading: Reading, cause: str) -> str:
    """Return advice on how to render the parts that were left out."""
    needs = {"chart": "--enable-helm", "plugin": "--enable-alpha-plugins --enable-exec"}
    given = reading.options.kustomize_options
    flags = [flag for what, flag in needs.items() if what in dict(local.left_out.keys())]
    if missing := [flag for flag in flags if flag.split()[0] not in given]:
        return f'to render it all, give --kustomize-options="{" ".join(missing)}"'
    return f"the full build fails: {cause}" if flags else "to render it all, run with the network"


def after_chart(inputs: Inputs, manifests: str, reading: Reading) -> Output:
    """Build a kustomization with a chart's manifests first among its resources. Raises ToolError."""
    settings = inputs.kustomizations[inputs.folder]
    settings["resources"] = [_FROM_CHART, *entries(settings, "resources")]
    return _build(inputs, reading, {inputs.folder / _FROM_CHART: manifests.encode()})


def _build(inputs: Inputs, reading: Reading, more: Mapping[Path, bytes] = {}) -> Output:
    if not tool():
        raise ToolError(NO_TOOL)
    if inputs.broken:
        raise BrokenSource(listing(inputs.broken), malformed=True)
    if inputs.refused_hosts:
        raise RefusedHosts(inputs.refused_hosts, reading.options.offline)
    folder, options = inputs.folder, reading.options.kustomize_options
    files = {**files_for_kustomize(inputs, reading.options.vocabulary), **more}
    plugins = any(option.startswith(("--enable-alpha-plugins", "--enable-exec")) for option in options)
    if plugins and any(entries(settings, "generators", "transformers") for settings in inputs.kustomizations.values()):
        # A plugin may read any file near it.
        near = {
            file
            for included in inputs.kustomizations
            for file in reading.tree.files_below(included)
            if file.name not in KUSTOMIZATIONS
        }
        files = {file: file.read_bytes() for file in near} | files
    text = build([*tool(), ".", "--load-restrictor=LoadRestrictionsNone", *options], folder, files, reading)
    name = reading.tree.display_name(kustomization_in(folder) or folder)
    return Output(name, text, origin=partial(_origin, folder))


def _origin(folder: Path, _: str, data: Any) -> Path | None:
    """Return the file that a built object comes from, or None if it was generated or is from another repository."""
    match data:
        case {"metadata": {"annotations": dict(annotations)}}:
            note = str(annotations.get(ANNOTATION, "")).rstrip("\n")
            if (
                note.startswith("path: ")
                and "\n" not in note
                and not _URL_AS_A_PATH.search(note)
                and _FROM_CHART not in note
            ):
                return Path(os.path.normpath(f"{folder}/{note.removeprefix('path: ')}"))
    return None
