"""Collect the files that a kustomization needs, and note what is remote or missing. Nothing is rendered here."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from webhook.files.discover import CHART, KUSTOMIZATIONS
from webhook.model.errors import OverBudget
from webhook.repository.gaps import searchable
from webhook.repository.plain import mappings_in, rough_text, settings_in
from webhook.repository.reading import Reading
from webhook.tools.render.hosts import DATA_FIELDS, REMOTE, UNKNOWN_HOST, hosts_in
from webhook.tools.render.upstream import is_upstream

_RESOURCES = ("resources", "bases", "components")
PLUGINS = ("generators", "transformers", "validators")
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902")
_TRANSFORMS = (*_PATCHES, "transformers", "replacements", "vars")
_GENERATORS = ("configMapGenerator", "secretGenerator")
Absent = Literal["remote patch", "remote file", "remote resource", "plugin", "chart"]
CHARTS = ("helmCharts", "helmChartInflationGenerator", "helmGlobals")
_MOST_NESTED = 100
_MOST_INCLUDED = 5_000  # a kustomization that is reached in two ways is built twice, and counts twice


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATIONS if os.path.isfile(folder / name)), None)  # noqa: PTH113


def entries(settings: dict[str, Any], *keys: str) -> list[Any]:
    """Return the items of the lists under these keys. A value that is not a list is skipped."""
    return [entry for key in keys if isinstance(settings.get(key), list) for entry in settings[key]]


def _strings(value: Any) -> Iterator[str]:
    """Yield every string in some settings that may be the name of a file."""
    if isinstance(value, str) and value.isprintable():
        yield from {value, value.partition("=")[2]} - {""}  # a generator's file may be given as KEY=FILE
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key not in DATA_FIELDS])


class Inputs:
    """The inputs of a kustomization: its settings, and everything that it lists, to any depth.

    With `local_only`, remote resources, plugins and charts are left out, and noted in `left_out`.
    """

    def __init__(
        self,
        folder: Path,
        settings: dict[str, Any] | None,
        reading: Reading,
        ignored: Callable[[Path], bool],
        local_only: bool = False,
    ) -> None:
        self.folder, self._settings = folder, settings
        self._reading, self._ignored, self._local_only = reading, ignored, local_only
        self.kustomizations: dict[Path, dict[str, Any]] = {}  # by folder
        self.files: set[Path] = set()
        # The files of objects, each with the namespace that its objects are put in.
        self.resources: dict[Path, str] = {}
        self.charts: set[Path] = set()
        self.chart_values: list[str] = []  # the values of its charts as JSON, each nested under its chart's name
        self.chart_names: dict[str, str] = {}
        self.has_all_values = True
        self._values_files: set[Path] = set()
        self._inline_values: list[Any] = []
        self.excluded: set[Path] = set()
        self.left_out: dict[tuple[Absent, str], str] = {}  # with the text by which to tell whether it has changed
        self.broken: list[str] = []  # the reasons for which kustomize would refuse it
        self.hosts: set[str] = set()  # the hosts that kustomize would contact
        self._builds: Counter[Path] = Counter()
        # Every path that a setting may refer to, and the targets of those that are links.
        self._named: set[Path] = set()
        self.includes_twice = False
        self._add(folder, settings)

    def local_part(self) -> "Inputs":
        return Inputs(self.folder, self._settings, self._reading, self._ignored, local_only=True)

    @property
    def accounted_for(self) -> frozenset[Path]:
        return frozenset({*self.kustomizations, *self.files, *self.excluded, *(file.parent for file in self.charts)})

    @property
    def watched(self) -> frozenset[Path] | None:
        """Every path whose change could change kustomize's output, or None if they are not all known."""
        return None if self.broken or self.needs_more_than_its_files else self.accounted_for | self._named

    @property
    def bases(self) -> frozenset[Path]:
        """The folders of the other kustomizations that it includes, apart from components."""
        included = self.kustomizations.items()
        return frozenset(folder for folder, settings in included if settings.get("kind") != "Component") - {self.folder}

    @property
    def needs_more_than_its_files(self) -> bool:
        """Whether it has a remote resource or patch, a plugin or a chart."""
        return bool(self.hosts) or any(
            entries(settings, *PLUGINS, *CHARTS) for settings in self.kustomizations.values()
        )

    @property
    def refused_hosts(self) -> list[str]:
        """The hosts that kustomize would contact for it, and is not allowed to."""
        allowed = self._reading.options.allowed_hosts
        return [] if allowed is None else sorted(host for host in self.hosts if host not in allowed)

    @property
    def transforms(self) -> bool:
        """Whether an object may end up with another name or content than its file has."""
        keys = (*_TRANSFORMS, "namePrefix", "nameSuffix")
        return any(settings.get(key) for settings in self.kustomizations.values() for key in keys)

    def settings_texts(self, values: bool = True) -> list[str]:
        """Return the texts of everything except the resources: the patches, values and local charts.

        These may affect the objects that were left out.
        """
        inline = [
            entry for settings in self.kustomizations.values() for entry in entries(settings, *_PATCHES, "replacements")
        ]
        files = self.files - self.resources.keys() - (set() if values else self._values_files)
        if values:
            inline += self._inline_values
        return [*map(searchable, inline), *(rough_text(file) for file in sorted(files) if file.name != CHART)]

    def _add(self, folder: Path, settings: dict[str, Any] | None, namespace: str = "", depth: int = 0) -> None:
        if folder in self.kustomizations:
            self.includes_twice = True
            return
        if settings is None or depth > _MOST_NESTED:
            why = "is not valid YAML" if settings is None else f"is nested over {_MOST_NESTED} deep"
            self.broken.append(f"the kustomization in {self._reading.tree.display_name(folder)} {why}")
            settings = {}
        settings = self.kustomizations[folder] = dict(settings)
        namespace = namespace or str(settings.get("namespace") or "")
        for key in (*_RESOURCES, *PLUGINS):
            if isinstance(settings.get(key), list):
                kept = (self._entry(folder, key, entry, namespace, depth) for entry in settings[key])
                settings[key] = [entry for entry in kept if entry is not None]
        if self._local_only and isinstance(settings.get("patches"), list):
            remote = [
                patch for patch in settings["patches"] if isinstance(patch, dict) and "://" in str(patch.get("path"))
            ]
            self.left_out |= {("remote patch", patch["path"]): searchable(patch) for patch in remote}
            settings["patches"] = [patch for patch in settings["patches"] if patch not in remote]
        for key in _GENERATORS:
            if self._local_only and settings.get(key):
                settings[key] = list(map(self._without_remote_files, entries(settings, key)))
        if any(settings.get(key) for key in CHARTS):
            self._add_charts(folder, settings)
        self._add_named(folder, {key: value for key, value in settings.items() if key not in _RESOURCES + PLUGINS})
        self.hosts.update(hosts_in({key: value for key, value in settings.items() if self._is_loaded(key)}))

    def _is_loaded(self, key: str) -> bool:
        """Return whether kustomize loads what a field names. It refuses charts unless a flag allows them."""
        return key not in CHARTS or any("--enable-helm" in flag for flag in self._reading.options.kustomize_options)

    def _without_remote_files(self, generator: Any) -> Any:
        if not isinstance(generator, dict):
            return generator
        remote = [file for file in entries(generator, "files") if "://" in str(file)]
        if not remote:
            return generator
        self.left_out |= {("remote file", str(file)): str(file) for file in remote}
        return generator | {"files": [file for file in generator["files"] if file not in remote]}

    def _entry(self, folder: Path, key: str, entry: Any, namespace: str, depth: int) -> Any:
        """Add one entry of a list such as `resources`.

        Return it as kustomize should get it, or None to leave it out.
        """
        if not isinstance(entry, str) or not entry.isprintable():  # a plugin's configuration may be inline
            return self._plugin(folder, entry, str(entry)) if key in PLUGINS else entry
        path = Path(os.path.normpath(folder / entry))
        if self._reading.excludes(path, folder):
            self.excluded.add(path)
            return None
        is_absent = not os.path.exists(path) or self._ignored(path) or self._reading.tree.ignores(path)  # noqa: PTH110
        if is_absent or "://" in entry:
            if not REMOTE.match(entry):
                self.broken.append(f"{self._reading.tree.display_name(path)} is missing")
            elif self._local_only:
                self.left_out["remote resource", entry] = (
                    "" if is_upstream(entry, self._reading.tree.remotes) else entry
                )
                return None
            return entry
        if path.is_dir():
            if self._may_read(folder, path):
                return self._folder(folder, key, self._reading.tree.resolved(str(path)), namespace, depth)
            return entry
        self._add_file(folder, path)
        if path not in self.files:
            return entry
        if key in PLUGINS:
            return self._plugin(folder, entry, rough_text(path))
        self.includes_twice |= path in self.resources
        self.resources.setdefault(path, namespace)
        return f"./{entry}" if REMOTE.match(entry) else entry

    def _folder(self, folder: Path, key: str, target: Path, namespace: str, depth: int) -> str | None:
        entry, known = os.path.relpath(target, folder), set(self.resources)
        entry = f"./{entry}" if REMOTE.match(entry) else entry  # a folder such as github.com/a/b is not to be cloned
        kustomizations = set(self.kustomizations)
        if file := kustomization_in(target):
            self._add(target, settings_in(file) if self._may_read(target, file) else {}, namespace, depth + 1)
            self._builds[folder] += 1 + self._builds[target]
            if self._builds[folder] > _MOST_INCLUDED:
                raise OverBudget(f"it includes more kustomizations than the limit of {_MOST_INCLUDED:,}")
        else:
            self.broken.append(f"{self._reading.tree.display_name(target)} has no kustomization")
        if key not in PLUGINS:
            return entry
        making_them = (self.kustomizations[added] for added in self.kustomizations.keys() - kustomizations)
        if any(settings.get(field) for settings in making_them for field in _TRANSFORMS):
            self.hosts.add(UNKNOWN_HOST)  # a patch can put any URL into a plugin's configuration
        configs = [file for file in self.resources if file not in known]
        for file in configs:
            del self.resources[file]
        return self._plugin(folder, entry, "\n---\n".join(map(rough_text, configs)))

    def _plugin(self, folder: Path, entry: str, text: str) -> str | None:
        configs = mappings_in(text)
        self._add_named(folder, configs)
        outside = [
            config
            for config in configs
            if config.get("apiVersion") != "builtin" or "HelmChart" in str(config.get("kind"))
        ]
        outside += [config for config in configs if any(hosts_in(config))]
        if not (outside and self._local_only):
            self.hosts.update(hosts_in([config for config in configs if config.get("apiVersion") == "builtin"]))
            return entry
        # ksops only decrypts Secrets, so a change to its configuration cannot affect an address.
        self.left_out["plugin", f"{outside[0].get('kind')} of {entry.splitlines()[0]}"] = (
            "" if all(config.get("kind") == "ksops" for config in outside) else text
        )
        return None

    def _add_charts(self, folder: Path, settings: dict[str, Any]) -> None:
        shared = settings["helmGlobals"] if isinstance(settings.get("helmGlobals"), dict) else {}
        charts = [chart for chart in entries(settings, *CHARTS) if isinstance(chart, dict)]
        for chart in charts:
            home = Path(os.path.normpath(folder / str(shared.get("chartHome") or "charts")))
            name = chart.get("name") or chart.get("chartName")
            for local in (home / str(name), home / f"{name}-{chart.get('version')}"):
                for file in self._reading.tree.chart_files(local):
                    self._add_file(folder, file)
                    self.charts.add(file)
            if self._local_only:
                self.left_out["chart", str(name)] = ""
            files = [chart.get("valuesFile"), *entries(chart, "additionalValuesFiles")]
            paths = [Path(os.path.normpath(folder / str(file))) for file in files if file]
            parsed = {path: mappings_in(rough_text(path)) if self._may_read(folder, path) else [] for path in paths}
            self._values_files.update(path for path in paths if parsed[path])
            self.has_all_values &= all(path.is_file() for path in paths)
            layers = [layer for path in paths for layer in parsed[path]]
            self.chart_names[str(name)] = str(name)
            self.chart_values += [
                json.dumps({str(name): layer}) for layer in [*layers, chart.get("valuesInline") or {}]
            ]
        self._add_named(folder, charts)
        if self._local_only:
            self._inline_values += [chart.get("valuesInline") for chart in charts]
            for key in CHARTS:
                settings.pop(key, None)

    def _add_named(self, folder: Path, value: Any) -> None:
        for text in _strings(value):
            path = Path(os.path.normpath(folder / text))
            if not text.startswith("/"):  # as the path of a JSON patch does
                self._named.add(path)
            if os.path.isfile(path) and not self._ignored(path):  # noqa: PTH113 (it never raises)
                self._add_file(folder, path)
                if text.startswith("/"):
                    self.broken.append(f"{text} is an absolute path")

    def _may_read(self, folder: Path, path: Path) -> bool:
        """Return whether a path may be read, and record it as broken if not.

        As in Flux, a file may be anywhere in the repository. A symbolic link may not lead out of it.
        """
        if os.path.dirname(path) == str(folder) and path.name != ".git" and not os.path.islink(path):  # noqa: PTH114, PTH120
            return True  # the usual case, handled here because resolving a path is slow
        tree, real = self._reading.tree, self._reading.tree.resolved(str(path))
        self._named.update((path, real))
        is_inside = tree.is_in_checkout_or_paths(real) or (real.is_relative_to(folder) and ".git" not in real.parts)
        if is_inside or (real == path and (tree.top is None or kustomization_in(path))):
            return True
        self.broken.append(f"{tree.display_name(path)} is outside the repository")
        return False

    def _add_file(self, folder: Path, path: Path) -> None:
        if self._may_read(folder, path):
            self.files.add(path)
