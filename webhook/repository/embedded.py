"""Extracts whole objects that are embedded in a remote chart's values, or in a document that wraps them.

Such an object is taken out and read as a manifest. What is left is read as usual. So nothing is counted twice, and an
object that was taken out is not reported as unread.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from webhook.engine.claim import Place
from webhook.files.discover import KUSTOMIZATIONS
from webhook.files.documents import Document
from webhook.files.items import Item, is_list, kind_of
from webhook.model.kind import Kind
from webhook.model.service import Service
from webhook.model.shape import steps_of, value_at
from webhook.model.templates import TEMPLATE
from webhook.repository.gaps import Fingerprint, Gap
from webhook.repository.origin import WrittenIn
from webhook.repository.plain import fingerprint_of_values, mappings_in, merged_values, rough_text, yaml_documents
from webhook.repository.reading import Reading
from webhook.repository.unit import Rendering, Unit, Values

# What stands under these keys changes, selects or tests another object, however much it looks like one.
_NOT_APPLIED = re.compile(
    r"(?i)patch|overlay|override|postrender|mutate|validate|selector|^(?:target|match|exclude|assert|examples?|tests?)$"
)
# Outside a release's values, an object counts only under a key that says that it is applied.
_APPLIED = re.compile(r"(?i)(?:objects?|objectDefinition|resources|manifests?|extraDeploy|templates)$")
# By convention, a chart emits what stands under these keys at the top of its values. It may do anything with others.
_EMITTED = re.compile(r"(?i)(?:extra|additional|raw)?_?(?:k8s)?(?:objects|resources|manifests|deploy|templates)")
_RELEASE_NAMESPACE = re.compile(r"\{\{-?\s*\$?\.Release\.Namespace\s*-?\}\}")
_MOST_NESTED_STRINGS = 3


class EmbeddedIn(WrittenIn, frozen=True):
    """This says where an embedded object is written. It may be in a string, so its fields are found by text search."""

    line: int = 1

    def place(self, rendered: Item, field: str) -> Place:
        lines, number = rough_text(self.path).split("\n") if self.path else [], self.line
        for step in steps_of(field):
            key = re.compile(rf"""(?<![\w./-]){re.escape(step)}["']?:""")
            number = next((index + 1 for index in range(number - 1, len(lines)) if key.search(lines[index])), number)
        return Place(self.name, number)


class Embedded(NamedTuple):
    """An object that was extracted from a chart's values or from another document."""

    item: Item
    kind: Kind
    written_in: EmbeddedIn
    doubt: str  # why it is a guess that the cluster gets it as it is written; empty if that is known


def _is_whole(data: dict[str, Any], kind: Kind) -> bool:
    """Return whether the data is a complete object, and not a reference, a patch or a template.

    A reference has no body, and a patch of a Service seldom has ports. A template stays in place, so that it is
    reported as unread.
    """
    metadata, body = data.get("metadata"), data.get("spec") or data.get("data")
    if kind.announces and not body:  # an advertisement with no spec covers every pool
        body = {}
    if not (isinstance(metadata, dict) and isinstance(metadata.get("name"), str) and isinstance(body, dict)):
        return False
    if kind.model is Service and not body.get("ports"):
        return False
    text = _RELEASE_NAMESPACE.sub("", json.dumps(data | {"metadata": metadata | {"labels": None}}))
    return not TEMPLATE.search(text) and '"$patch"' not in text


def _is_switched_off(mapping: dict[str, Any]) -> bool:
    is_forbidden = str(mapping.get("complianceType")).lower() == "mustnothave"
    return is_forbidden or mapping.get("enabled") in (False, "false")


class _Extractor:
    """Collects the whole objects in a value."""

    def __init__(self, reading: Reading, opens_wrappers: bool = False) -> None:
        self._opens_wrappers = opens_wrappers
        self._judged = reading.options.vocabulary.judged
        self.found: list[tuple[dict[str, Any], Kind]] = []

    def without_objects(self, value: Any, is_applied: bool, strings: int = 0) -> Any:
        """Return a copy that has null for each object, so that the other items of a list keep their paths."""
        if isinstance(value, list):
            return [self.without_objects(item, is_applied, strings) for item in value]
        if isinstance(value, str) and "apiVersion" in value and strings < _MOST_NESTED_STRINGS:
            count = len(self.found)
            rest = self.without_objects(yaml_documents(value), is_applied, strings + 1)
            return value if count == len(self.found) else "\n---\n".join(json.dumps(part, indent=0) for part in rest)
        if not isinstance(value, dict) or _is_switched_off(value):
            return value
        kind = kind_of(value) if "apiVersion" in value else None
        if kind and kind in self._judged:
            if not (is_applied and _is_whole(value, kind)):
                return value
            self.found.append((value, kind))
            return None
        if is_applied and "metadata" in value and "kind" in value and not is_list(value):
            if not self._opens_wrappers:
                return value  # an object of another kind may send what it holds elsewhere
            is_applied = False
        return {
            key: item
            if _NOT_APPLIED.search(key)
            else self.without_objects(item, is_applied or bool(_APPLIED.search(key)), strings)
            for key, item in value.items()
        }


def _first_line(data: dict[str, Any], lines: Sequence[str], start: int) -> int | None:
    """Find the block of text that has an object's kind and name, at or after a line."""
    kind = re.compile(rf"""["']?\bkind["']?: *["']?{re.escape(data["kind"])}\b""")
    name = re.compile(rf"""\bname["']?: *["']?{re.escape(data["metadata"]["name"])}(?![\w.-])""")
    for index in range(start - 1, len(lines)):
        if not (match := kind.search(lines[index])):
            continue
        first, last, margin = index, index + 1, " " * match.start()
        while first and lines[first].startswith(margin) and lines[first].strip() != "---":
            first -= 1
        while last < len(lines) and (lines[last].startswith(margin) or not lines[last].strip()):
            if lines[last].strip() == "---":
                break
            last += 1
        if any(map(name.search, lines[first:last])):
            return first + 1
    return None


def _written_in(data: dict[str, Any], files: Sequence[tuple[Path, int]], near: Place, reading: Reading) -> EmbeddedIn:
    for path, start in files:
        if line := _first_line(data, rough_text(path).split("\n"), start):
            return EmbeddedIn(path, reading.tree.display_name(path), reading.tree, line)
    return EmbeddedIn(next(iter(reading.tree.paths(near.file)), None), near.file, reading.tree, near.line)


def _embedded(data: dict[str, Any], kind: Kind, namespace: str, written_in: EmbeddedIn, doubt: str) -> Embedded:
    metadata = dict(data["metadata"])
    if not metadata.get("namespace") or _RELEASE_NAMESPACE.search(str(metadata["namespace"])):
        metadata["namespace"] = namespace
    data = data | {"metadata": metadata}
    document = Document(written_in.name, json.dumps(data, indent=0), written_in.line)
    return Embedded(Item(data, document), kind, written_in, doubt)


def out_of_document(item: Item, near: Place, reading: Reading) -> tuple[Item, list[Embedded]]:
    """Return what is left of a document of another kind, and the objects that it wraps.

    A wrapper may send them to another cluster, or to none, so they are guesses.
    """
    extractor = _Extractor(reading, opens_wrappers=True)
    rest = extractor.without_objects(item.data, is_applied=False)
    if not extractor.found:
        return item, []
    doubt = f"nothing says which cluster gets the objects inside {near.file}"
    files = [(path, min(near.line, item.document.first_line)) for path in reading.tree.paths(near.file)]
    objects = [
        _embedded(data, kind, "", _written_in(data, files, near, reading), doubt) for data, kind in extractor.found
    ]
    return item._replace(data=rest), objects


def _files_with(values: Values, unit: Unit, rendering: Rendering, reading: Reading) -> Iterator[tuple[Path, int]]:
    """Yield the files in which some values may be written, each with the line to search from."""
    yield from ((file, 1) for file in reversed(values.files))
    for path in sorted(rendering.inputs):
        files = [path / name for name in KUSTOMIZATIONS] if path.is_dir() else [path]
        yield from ((file, 1) for file in files if file.is_file())
    if unit.link:
        yield from ((path, start) for path in reading.tree.paths(unit.link.file) for start in (unit.link.line, 1))


def _with_part_replaced(gap: Gap, old: Fingerprint, new: Fingerprint) -> Gap:
    for start in range(len(gap.fingerprint) - len(old) + 1):
        if gap.fingerprint[start : start + len(old)] == old:
            return replace(gap, fingerprint=(*gap.fingerprint[:start], *new, *gap.fingerprint[start + len(old) :]))
    return gap


def _doubt_about(values: Values, gaps: Iterable[Gap]) -> str:
    if values.variant:
        return f"nothing says which cluster gets {values.variant}"
    if not values.is_whole:
        return "other values that could not be read may replace the objects in these values"
    if any(layer.startswith("--set") and "[" in layer for layer in values.layers):
        return "a parameter may change the objects in these values"
    if any(gap.has_pools for gap in gaps):
        return "a patch or a value that was not read may change the objects in these values"
    return ""


def _take_objects(data: dict[str, Any], keys: Iterable[str], listed: _Extractor, others: _Extractor) -> None:
    """Move the objects out of the values under each chart's key. `listed` gets those that a chart is sure to emit."""
    for key in keys:
        own = data.get(key) if key else data
        if isinstance(own, dict) and not _is_switched_off(own):
            own |= {name: listed.without_objects(own[name], True) for name in own if _EMITTED.fullmatch(name)}
            own |= others.without_objects(own, is_applied=True) or {}


def out_of_values(unit: Unit, rendering: Rendering, reading: Reading) -> tuple[Rendering, list[Embedded]]:
    """Return a rendering without the objects that it gives to charts which were not rendered, and those objects."""
    objects: list[Embedded] = []
    near = Place(unit.link.file, unit.link.line) if unit.link else Place(unit.name, 1)
    # No cluster gets the objects of two variants. If several have any, they stay in the gap and are reported.
    rivals = [values for values in rendering.values if values.variant and "apiVersion" in values.layers[-1]]
    for index, values in enumerate(rendering.values):
        # What a variant only inherits from the chart's own values is read there.
        inherited, layers = (values.layers[:-1], values.layers[-1:]) if values.variant else ((), values.layers)
        if not any("apiVersion" in layer for layer in layers) or (values.variant and len(rivals) > 1):
            continue
        listed, others, data = _Extractor(reading), _Extractor(reading), merged_values(layers)
        _take_objects(data, values.charts.values() or ([""] if values.variant else []), listed, others)
        if not (listed.found or others.found):
            continue
        unparsed = [layer for layer in layers if not (layer.startswith("--") or mappings_in(layer))]
        remains = [*unparsed, json.dumps(data, indent=0)]
        rest = replace(values, layers=[*inherited, *remains])
        old, new = fingerprint_of_values(layers), fingerprint_of_values(remains)
        gaps = tuple(_with_part_replaced(gap, old, new) for gap in rendering.gaps)
        files, doubt = list(_files_with(values, unit, rendering, reading)), _doubt_about(values, gaps)
        for extractor, why in ((listed, doubt), (others, "the chart may not apply this part of its values as it is")):
            for obj, kind in extractor.found:
                objects.append(_embedded(obj, kind, values.namespace, _written_in(obj, files, near, reading), why))
        rendering = replace(
            rendering, gaps=gaps, values=(*rendering.values[:index], rest, *rendering.values[index + 1 :])
        )
    return rendering, objects


def is_copy_of(embedded: Embedded, rendered: Item) -> bool:
    """Return whether a chart's own templates have emitted this object already."""
    fields = ("kind", "metadata.name")
    namespaces = {value_at(item.data, "metadata.namespace") or "" for item in (embedded.item, rendered)} - {""}
    return len(namespaces) < 2 and all(
        value_at(embedded.item.data, field) == value_at(rendered.data, field) for field in fields
    )
