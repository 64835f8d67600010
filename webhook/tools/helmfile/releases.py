"""Turn an entry of a helmfile's `releases` into the chart, values and flags that Helm is given."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from webhook.model.errors import UserError
from webhook.repository.gaps import addresses_in, fingerprint_of, searchable
from webhook.repository.origin import lines_with
from webhook.repository.plain import merged, rough_text
from webhook.tools.helmfile.computed import TOKEN, is_computed
from webhook.tools.helmfile.expressions import Steps
from webhook.tools.helmfile.files import Parsed
from webhook.tools.helmfile.state import ListEntry, State, allows_missing, listed, mapping
from webhook.tools.render.helm import set_flag

_CHANGE_THE_OUTPUT = ("jsonPatches", "strategicMergePatches", "transformers", "postRenderer", "forceNamespace")
_LONGEST_INHERITANCE = 10
_LAST_LINE = 2**31


class Release(Struct):
    """One release in one environment."""

    name: str
    namespace: str = ""
    context: str = ""
    chart: str = ""
    folder: str = ""  # of the chart, if that is in the checkout
    labels: dict[str, Any] = {}
    is_installed: bool = True  # false if helmfile uninstalls it
    values: list[str] = []
    flags: list[str] = []
    unknown: str = ""  # why its values are not all known
    doubt: str = ""  # why not even the values that are known can be relied on
    unread: list[str] = []  # the text that could not be read, which is behind `unknown` and `doubt`
    files: list[str] = []
    places: dict[str, tuple[str, int]] = {}  # the file and the line of some of its addresses
    lacks_a_file: bool = False
    destination: str = ""

    @property
    def content(self) -> object:
        """A value that is equal for two releases if they give a cluster the same objects."""
        return self.chart, self.is_installed, self.values, self.flags, self.unread


def _inherited(settings: dict[str, Any], state: State, depth: int = 0) -> dict[str, Any]:
    """Merge a release or a template over the templates that it inherits. Lists are appended."""
    inherits = listed(settings.get("inherit"))
    if depth == 0:
        named = [mapping(entry).get("template") for entry in inherits]
        inherits = [
            {"template": name} for name in listed(state.settings.get("defaultInherit")) if name not in named
        ] + inherits
    result: dict[str, Any] = {}
    layers = []
    for entry in map(mapping, inherits):
        state.files.computed.spend(1024)
        template = mapping(state.settings.get("templates")).get(str(entry.get("template")))
        if not isinstance(template, dict) or depth > _LONGEST_INHERITANCE:
            layers.append({state.files.computed.token(searchable(entry)): None})
            continue
        excepted = listed(entry.get("except"))
        layers.append(
            {key: value for key, value in _inherited(template, state, depth + 1).items() if key not in excepted}
        )
    for layer in (*layers, settings):
        for key, value in layer.items():
            if isinstance(value, list) and isinstance(result.get(key), list):
                state.files.computed.spend(8 * len(value))
                result[key] = result[key] + value
            elif value is not None or key not in result:
                result[key] = merged(result.get(key), value)
    return result


def _switch(value: Any) -> bool | None:
    """Read a boolean setting that is true by default. Return None if it is computed."""
    return {"true": True, "false": False, "none": True}.get(str(value).lower())


def _condition(condition: Any, state: State) -> bool | None:
    """Return whether a release's `condition` holds, or None if that is not known."""
    if not condition and condition is not False:
        return True
    if not str(condition).endswith(".enabled"):
        return _switch(condition)
    *parents, last = str(condition).split(".")
    value: Any = state.values
    for step in parents:
        value = mapping(value).get(step)
    if not isinstance(value, dict) or is_computed(value.get(last)) or (last not in value and state.scope().is_open):
        return None
    return value.get(last) is True


def _context(release: dict[str, Any], state: State) -> Any:
    """Return a release's kubeContext. A sub-helmfile that names none is taken to use that of the helmfile above it."""
    sources = (state.settings, release, mapping(state.settings.get("helmDefaults")))
    own = next(filter(None, (source.get("kubeContext") for source in sources)), state.context)
    return own or (_context({}, state.parent) if state.parent else "")


class _Reader:
    """This reads one entry of `releases` into a Release."""

    def __init__(self, entry: ListEntry, state: State) -> None:
        self._entry, self._state, self._computed = entry, state, state.files.computed
        self._settings = settings = _inherited(entry.value, state)
        defaults = mapping(state.settings.get("helmDefaults"))
        self._seen: dict[str, Any] = {
            "Name": settings.get("name") or "",
            "Namespace": state.settings.get("namespace") or settings.get("namespace") or "",
            "Chart": settings.get("chart") or "",
            "KubeContext": _context(settings, state),
            "Labels": mapping(settings.get("labels")) | mapping(state.settings.get("commonLabels")),
        }
        for key in ("Labels", "Name", "Namespace", "Chart", "KubeContext"):
            self._seen[key] = self._filled(self._seen[key])
        name, namespace, chart, context = (
            str(self._seen[key]) for key in ("Name", "Namespace", "Chart", "KubeContext")
        )
        labels = self._seen["Labels"] | {"name": name, "namespace": namespace, "chart": chart.rpartition("/")[2]}
        self.release = Release(name, namespace, "" if is_computed(context) else context, chart, labels=labels)
        self.release.files = sorted(map(str, state.sources))
        self._changes = {key: value for key in _CHANGE_THE_OUTPUT if (value := settings.get(key) or defaults.get(key))}

    def _filled(self, value: Any) -> Any:
        return self._state.filled(value, self._seen)

    def _note_lookups(self, lookups: Iterable[Steps]) -> None:
        for steps in lookups:
            value: Any = self._state.values
            for step in steps:
                value = mapping(value).get(step)
            if (addresses := addresses_in(searchable(value))) and (place := self._state.place_of(steps)):
                self._note_lines(addresses, *place, _LAST_LINE)

    def _note_lines(self, addresses: Iterable[str], file: Path, first: int, end: int) -> None:
        text = rough_text(file)
        for address in {address.partition("/")[0] for address in addresses}:
            self._computed.spend(len(text) // 64)
            if lines := [line for line in lines_with(address, text) if first <= line < end]:
                self.release.places[address] = str(file), lines[0]

    def _note_own_lines(self) -> None:
        """Record the line of each address in the release's own entry.

        Several releases may have the same address, and each must be reported at its own line.
        """
        value, part, field, following = self._entry
        if addresses := addresses_in(searchable(value)):
            first, end = part.line(field), part.line(following) if following else _LAST_LINE
            lookups = part.filled.lookups if part.filled else ()
            self._note_lookups(steps for line, steps in lookups if first <= part.first_line + line < end)
            self._note_lines(addresses, part.file, first, end)

    def _add(self, values: dict[str, Any]) -> None:
        text = json.dumps(values)
        self._computed.spend(len(text))
        self.release.values.append(text)

    def _add_part(self, part: Parsed) -> None:
        self._add(part.data)
        self._note_lookups(steps for _, steps in (part.filled.lookups if part.filled else ()))
        if part.unplaced:
            self.release.unknown = f"{part.document.file or part.file.name} is computed"
            self.release.unread += [part.unplaced, *self._computed.evidence_in(part.unplaced)]
            if fingerprint_of(self._computed.evidence_in(part.unplaced)):
                self.release.doubt = self.release.unknown

    def _add_file(self, name: str) -> None:
        release, state = self.release, self._state
        files = state.files.matching(state.file.parent, name)
        handler = self._settings.get("missingFileHandler") or state.settings.get("missingFileHandler")
        if files is None:
            release.unknown = "one of its values files is remote, or has a computed name"
            release.unread += [*release.values, name, *self._computed.evidence_in(name)]
            release.values = []  # the unread file may override any of them
        elif not (files or allows_missing(handler)):
            release.unknown = f"its values file {name} is not in this checkout"
            release.lacks_a_file = True
        for file in files or ():
            release.files.append(str(file))
            for part in state.files.values(file, state.scope(self._seen)):
                self._add_part(part)

    def _add_flag(self, entry: Any, as_string: bool) -> None:
        if not isinstance(entry, dict) or "file" in entry:
            self.release.unknown = "an entry of its `set` is computed, or is read from a file"
            self.release.unread += [searchable(entry), *self._computed.evidence_in(searchable(entry))]
            return
        texts = [
            item if isinstance(item, str) else json.dumps(item)
            for item in listed(entry.get("values", entry.get("value")))
        ]
        if texts and texts != [""]:
            value = "{" + ",".join(texts) + "}" if "values" in entry else texts[0]
            self.release.flags.append(set_flag(str(entry.get("name")), value, as_string))

    def _read_values(self) -> None:
        settings, release = self._settings, self.release
        templated = self._filled(listed(settings.get("valuesTemplate")))
        for entry in (*templated, *listed(settings.get("values")), *listed(settings.get("secrets"))):
            if isinstance(entry, dict):
                self._add(entry)
            else:
                self._add_file(self._filled(str(entry)))
        for entry in (*self._filled(listed(settings.get("setTemplate"))), *listed(settings.get("set"))):
            self._add_flag(entry, as_string=False)
        for entry in listed(settings.get("setString")):
            self._add_flag(entry, as_string=True)
        self._note_own_lines()
        if is_computed(text := "\n".join([*release.values, *release.flags])):
            release.unknown = release.unknown or "some of its values are computed or secret"
            release.unread += [*TOKEN.findall(text), *self._computed.evidence_in(text)]

    def _find_chart(self) -> None:
        tree, chart = self._state.files.reading.tree, self.release.chart
        if chart and not is_computed(chart) and "://" not in chart and "\0" not in chart:
            folder = tree.real(self._state.file.parent / chart)
            if folder and os.path.isdir(folder):  # noqa: PTH112 (it never raises)
                self.release.folder = str(folder)

    def _doubt(self, why: str, about: Any) -> None:
        self.release.doubt = why
        self.release.unread += [searchable(about), *self._computed.evidence_in(searchable(about))]

    def read(self) -> Release | None:
        settings, release, state = self._settings, self.release, self._state
        self._find_chart()
        installed = self._filled(settings.get("installedTemplate", settings.get("installed")))
        condition = self._filled(settings.get("condition"))
        is_on = _condition(condition, state)
        if is_on is False or _switch(installed) is False:
            self._name_its_files()
            release.is_installed = False
            return release if is_on else None
        self._read_values()
        if is_on is None or _switch(installed) is None:
            self._doubt("whether it is installed is computed", [installed, condition])
        if is_computed(place := [release.name, release.namespace, settings.get("kubeContext"), list(settings)]):
            self._doubt("its name, its namespace, its kubeContext or one of its keys is computed", place)
        if state.unread:
            self._doubt("a base or a part of its helmfile could not be read", [entry.value for entry in state.unread])
        if self._changes:
            names = (name for value in self._changes.values() for name in listed(value) if isinstance(name, str))
            files = [file for name in names for file in state.files.matching(state.file.parent, name) or ()]
            texts = [searchable(self._changes), *map(rough_text, files)]
            release.unknown = f"its {next(iter(self._changes))} is not followed"
            release.unread += texts
            release.doubt = release.doubt or (release.unknown if fingerprint_of(texts) else "")
        return release

    def _name_its_files(self) -> None:
        """Record the chart and the values files of a disabled release, so that they are not read as standalone
        manifests.
        """
        files = self._state.files
        for name in listed(self._settings.get("values")):
            if isinstance(name, str):
                files.matching(self._state.file.parent, self._filled(name))
        if self.release.folder:
            files.named.add(Path(self.release.folder))


def release_of(entry: ListEntry, state: State) -> Release | None:
    """Return the release of an entry, or None if its condition switches it off."""
    if isinstance(entry.value, dict):
        release = _Reader(entry, state).read()
        if release is None or release.name:
            return release
    elif is_computed(entry.value):
        return unread(entry, state, "some of its releases are computed")
    raise UserError(
        f"{entry.part.document.file}:{entry.part.line(entry.field)}: a release must be a mapping with a name"
    )


def unread(entry: ListEntry, state: State, why: str) -> Release:
    """Return a placeholder release without a chart, which stands for any number of releases that could not be read."""
    text = searchable(entry.value)
    name = f"{state.file.name}:{entry.field or 'releases'}"
    texts = [text, *state.files.computed.evidence_in(text)]
    context = str(state.filled(_context({}, state)))
    return Release(
        name,
        context="" if is_computed(context) else context,
        doubt=why,
        unread=texts,
        files=sorted(map(str, state.sources)),
    )
