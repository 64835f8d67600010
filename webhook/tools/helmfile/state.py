"""Load a helmfile for one environment: its parts, its bases, its state values and its sub-helmfiles."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from webhook.files.builder import Malformed
from webhook.files.documents import Document
from webhook.model.errors import OverBudget, UserError
from webhook.repository.plain import merged
from webhook.tools.helmfile.computed import is_computed
from webhook.tools.helmfile.expressions import Scope, Steps
from webhook.tools.helmfile.files import Files, Parsed
from webhook.tools.helmfile.template import fill

DEFAULT = "default"
_DEEPEST = 10
# Before helmfile 1.0, every helmfile was a template. This matches syntax that only a template can have, to recognise
# one whose name does not end in .gotmpl.
_OLD_TEMPLATE = re.compile(r"(?m)^[^#\n]*?(?:(?:^|[:-] )[ \t]*+\{\{|\{\{ ?`)")
_SHAPES = {"environments": dict, "templates": dict, "helmDefaults": dict, "commonLabels": dict}
_LISTS = ("releases", "helmfiles", "bases", "values")


class ListEntry(NamedTuple):
    """An entry of a list, with the part of a helmfile that has it."""

    value: Any
    part: Parsed
    field: str
    following: str = ""  # the field of the next entry


class Layer(NamedTuple):
    """One layer of state values. A later layer overrides an earlier one."""

    data: dict[str, Any]
    part: Parsed
    field: str = ""  # where they are in the part
    is_open: bool = False  # they could not all be read, and so may replace any of the layers before


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _entries(value: Any, part: Parsed, field: str) -> list[ListEntry]:
    entries = listed(value)
    return [
        ListEntry(entry, part, f"{field}[{index}]", f"{field}[{index + 1}]" if index + 1 < len(entries) else "")
        for index, entry in enumerate(entries)
    ]


class State:
    """One helmfile in one environment. `overrides` are the state values that the helmfile above gives it."""

    def __init__(
        self, file: Path, environment: str, files: Files, overrides: Sequence[Layer] = (), above: Sequence[Path] = ()
    ) -> None:
        self.file, self.environment, self.files = file, environment, files
        self._overrides, self._above = overrides, above
        self.settings: dict[str, Any] = {}
        self.lists: dict[str, list[ListEntry]] = {"releases": [], "helmfiles": []}
        self.unread: list[ListEntry] = []  # whatever may add or change releases, and could not be read
        self.sources: set[Path] = set()
        self.parent: State | None = None
        self._defaults: list[Layer] = []
        self._of_environment: list[Layer] = []
        self._merge_values()
        self._load(file, above, is_base=False)

    @property
    def environments(self) -> list[str]:
        return [str(name) for name in mapping(self.settings.get("environments")) if not is_computed(str(name))]

    @property
    def context(self) -> Any:
        return mapping(mapping(self.settings.get("environments")).get(self.environment)).get("kubeContext")

    @property
    def has_own_values(self) -> bool:
        """Whether the environment adds any state values."""
        return bool(self._of_environment)

    def _merge_values(self) -> None:
        self.layers = [*self._defaults, *self._of_environment, *self._overrides]
        self.values: dict[str, Any] = {}
        for layer in self.layers:
            self.files.computed.spend(64 + len(self.values) + 16 * len(layer.data))
            self.values = merged({} if layer.is_open else self.values, layer.data)

    def scope(self, release: dict[str, Any] | None = None) -> Scope:
        environment = {"Name": self.environment, "Values": self.values, "KubeContext": self.context or ""}
        data = {"Values": self.values, "StateValues": self.values, "Environment": environment}
        is_open = bool(self.unread) or any(layer.is_open for layer in self.layers)
        return Scope(data | ({"Release": release} if release else {}), is_open, self.files.computed)

    def filled(self, value: Any, release: dict[str, Any] | None = None) -> Any:
        """Fill in the strings of a value as templates, as helmfile does with some fields after it has parsed them."""
        if isinstance(value, dict):
            return {key: self.filled(inner, release) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.filled(inner, release) for inner in value]
        if not (isinstance(value, str) and "{{" in value):
            return value
        try:
            return fill(value, self.scope(release), self.files.computed).text
        except Malformed:
            return self.files.computed.token(value)

    def place_of(self, steps: Steps) -> tuple[Path, int] | None:
        """Return the file and the line that give a state value."""
        for layer in reversed(self.layers):
            value: Any = layer.data
            for step in steps:
                value = mapping(value).get(step)
            if value is not None:
                return layer.part.file, layer.part.line(".".join(filter(None, [layer.field, *steps])))
        return None

    def _layers(self, entries: list[ListEntry], may_be_missing: bool = False) -> Iterator[Layer]:
        for entry in entries:
            if isinstance(entry.value, dict):
                yield Layer(entry.value, entry.part, entry.field)
                continue
            files = self.files.matching(self.file.parent, self.filled(str(entry.value)))
            if files is None or not (files or may_be_missing):
                yield Layer({}, entry.part, is_open=True)
            for file in files or ():
                self.sources.add(file)
                if file.suffix == ".hcl":
                    yield Layer({}, entry.part, is_open=True)
                    continue
                for part in self.files.values(file, self.scope()):
                    yield Layer(part.data, part, is_open=bool(part.unplaced))

    def _read_values(self, part: Parsed) -> None:
        self._defaults += self._layers(_entries(part.data.get("values"), part, "values"))
        environments = part.data.get("environments")
        own = mapping(environments).get(self.environment)
        if isinstance(environments, str) or isinstance(own, str) or any(map(is_computed, mapping(environments))):
            self._of_environment.append(Layer({}, part, is_open=True))
        own, field = mapping(own), f"environments.{self.environment}"
        may_be_missing = allows_missing(own.get("missingFileHandler"))
        for key in ("defaults", "values", "secrets"):
            entries = _entries(own.get(key), part, f"{field}.{key}")
            if key == "values" and own.get("mergeStrategy") == "fallback":
                entries.reverse()
            for entry in entries:  # a values file that is a template sees the values before it
                self._of_environment += self._layers([entry], may_be_missing)
                self._merge_values()
        self._merge_values()

    def _check(self, part: Parsed) -> None:
        for key, shape in (_SHAPES | dict.fromkeys(_LISTS, list)).items():
            value = part.data.get(key)
            if not (value is None or isinstance(value, shape) or is_computed(value)):
                expected = "a list" if shape is list else "a mapping"
                raise UserError(f"{part.document.file}:{part.line(key)}: {key} must be {expected}")

    def _load(self, file: Path, above: Sequence[Path], is_base: bool) -> None:
        if len(above) > _DEEPEST:
            raise OverBudget(f"its bases and helmfiles nest deeper than the limit of {_DEEPEST}; is there a cycle?")
        self.sources.add(file)
        parts = self.files.parts(file)
        is_template = file.suffix == ".gotmpl" or any(
            "{{" in part.text and _OLD_TEMPLATE.search(part.text) for part in parts
        )
        for part in parts:
            self._load_part(file, part, is_template, [*above, file], is_base)

    def _load_part(self, file: Path, text: Document, is_template: bool, above: list[Path], is_base: bool) -> None:
        part = self.files.parse(file, text, self.scope() if is_template else None)
        self._check(part)
        earlier = {key: len(entries) for key, entries in self.lists.items()}
        for base in _entries(part.data.get("bases"), part, "bases"):
            files = self.files.matching(self.file.parent, self.filled(str(base.value)))
            if not files:
                self.unread.append(base)
            for other in files or ():
                self._load(other, above, is_base=True)
        self._read_values(part)
        if is_template and file.suffix != ".gotmpl":  # before helmfile 1.0, a part also saw its own environments
            part = self.files.parse(file, text, self.scope())
        if part.unplaced:
            self.unread.append(ListEntry(part.unplaced, part, ""))
        self.settings = merged(self.settings, {key: value for key, value in part.data.items() if value is not None})
        for key, entries in self.lists.items():
            entries += _entries(part.data.get(key), part, key)
            if not is_base and len(entries) > earlier[key]:  # a part replaces the lists of the parts before it
                del entries[: earlier[key]]

    def children(self) -> Iterator[tuple["State", list[Any]] | ListEntry]:
        """Yield each sub-helmfile with its selectors, or its entry if it cannot be read."""
        for entry in self.lists["helmfiles"]:
            settings = entry.value if isinstance(entry.value, dict) else {"path": entry.value}
            files = self.files.matching(self.file.parent, self.filled(str(settings.get("path"))))
            if not files or is_computed(settings.get("selectors")):
                yield entry
                continue
            overrides = list(self._layers(_entries(settings.get("values"), entry.part, f"{entry.field}.values")))
            if settings.get("inherits"):
                yield entry
                continue
            for file in files:
                if file != self.file:
                    child = State(
                        file, self.environment, self.files, [*self._overrides, *overrides], [*self._above, self.file]
                    )
                    child.sources |= self.sources
                    child.parent = self
                    yield child, listed(settings.get("selectors"))


def allows_missing(handler: Any) -> bool:
    return handler in ("Warn", "Info", "Debug")
