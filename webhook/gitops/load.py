"""From paths to manifests. Documents of other kinds are checked for syntax, counted, and otherwise not read."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from webhook.files.builder import Malformed, OverLimit
from webhook.files.discover import KUSTOMIZATIONS, discover, excluded
from webhook.files.documents import Document, documents
from webhook.files.items import Item, folded, group_of, items, kind_meant, kind_of
from webhook.files.snapshot import looks_like_snapshot
from webhook.files.text import STDIN, decode_text, read_bytes
from webhook.gitops.manifest import Manifest, examine
from webhook.model.kinds import KINDS, Kind
from webhook.model.text import nearest
from webhook.model.wire import STRICT
from webhook.policy.catalog import RULES
from webhook.policy.finding import Reference
from webhook.policy.manifests import TEMPLATE, unrendered

if TYPE_CHECKING:
    from webhook.gitops.kustomize import Rendered

_JUDGED = {model for rule in RULES.values() if "check" in rule.entrances for model in rule.kinds}
# Kinds that are not judged themselves, and that are part of the state after the change.
_CONTEXT = {"Namespace"}
_WANTED = {model.__name__.lower(): KINDS[model] for model in _JUDGED}
_API_VERSION = re.compile(r"^apiVersion: +[\"']?([\w./-]+)", re.MULTILINE)
_NAME = re.compile(r"^metadata:.*\n(?: .*\n){0,50}? {1,4}name: +(.*)", re.MULTILINE)
_NAMESPACE = re.compile(r"^ {1,4}namespace: +[\"']?([a-z0-9-]+)", re.MULTILINE)


@dataclass
class Loaded:
    manifests: list[Manifest] = field(default_factory=list)
    namespaces: set[str] = field(default_factory=set)  # those that the files define
    documents: int = 0
    skipped: int = 0


def load(paths: Mapping[str, str], exclude: Sequence[str], namespace: str, states: Sequence[str]) -> Loaded:
    """`paths` gives, for each path to read, the name under which it is reported.

    State that is kept in a folder of manifests is left out, or nothing in it would ever look deleted.
    """
    real_states = {os.path.realpath(state) for state in states}
    state_names = {Path(state).name for state in real_states}
    loader = _Loader(namespace)
    seen = set()
    for path, name in paths.items():
        shown = partial(_shown, path, name)

        def skipped(file: str, path: str = path, shown: Callable[[str], str] = shown) -> bool:
            is_state = (
                file != path and file.endswith(tuple(state_names)) and os.path.realpath(shown(file)) in real_states
            )
            return is_state or excluded(shown(file), exclude)

        files = [file for file in discover(path, skipped) if file not in seen]
        seen.update(files)
        kustomizations = [file for file in files if file.endswith(KUSTOMIZATIONS) and Path(file).name in KUSTOMIZATIONS]
        for file in files:
            if file not in kustomizations:
                text = decode_text(read_bytes(file), shown(file))
                if file == path or not looks_like_snapshot(text):
                    loader.read(text, shown(file))
        if kustomizations:
            loader.render(kustomizations, shown)
    return loader.loaded


def _shown(path: str, name: str, file: str) -> str:
    if path == name:
        return "<stdin>" if file == STDIN else file
    return os.path.normpath(Path(name, os.path.relpath(file, path)))


def _judged_kind(data: Any) -> Kind | None:
    if kind := kind_of(data):
        return kind if kind.model in _JUDGED else None
    # A slip in `kind` or `apiVersion` must not make a range look like someone else's object, and so deleted.
    kind = kind_meant(data)
    if kind is None or kind.model not in _JUDGED:
        return None
    group = group_of(data)
    if "apiVersion" not in data:
        return kind if kind.model in STRICT and "metadata" in data else None
    close = kind.model in STRICT and (not group or nearest(group, [kind.group], 0.8))
    return kind if group == kind.group or close else None


class _Loader:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self.loaded = Loaded()

    def render(self, kustomizations: list[str], shown: Callable[[str], str]) -> None:
        from webhook.gitops.kustomize import Rendered, roots  # with subprocess and tempfile, a fifth of start-up

        for file in roots(kustomizations):
            rendered = Rendered(file, shown)
            self.loaded.documents += 1  # also if it renders to nothing
            self.read(rendered.text, shown(file), rendered)

    def read(self, text: str, name: str, rendered: "Rendered | None" = None) -> None:
        for document in documents(text, name):
            try:
                self._read(document, rendered)
            except Malformed as error:
                template = TEMPLATE.search(document.text)
                if isinstance(error, OverLimit) or not template:
                    raise document.error(error) from None
                self._read_template(document, template)

    def _read(self, document: Document, rendered: "Rendered | None") -> None:
        loaded, evident = self.loaded, document.evident_kind
        if evident and folded(evident) not in _WANTED and evident not in _CONTEXT and not evident.endswith("List"):
            document.check_syntax()
            loaded.documents += 1
            loaded.skipped += 1
            return
        if document.value is None:
            return
        loaded.documents += 1
        for item in items(Item(document.value, document)):
            # SOPS encrypts every value, so that there is nothing to judge.
            kind = _judged_kind(item.data)
            if kind and "sops" not in item.data:
                origin = rendered.origin(item.data) if rendered else None
                manifest = examine(item, kind, self._namespace)
                manifest.rendered, manifest.origin = rendered is not None, origin
                loaded.manifests.append(manifest)
                continue
            loaded.skipped += 1
            if (other := kind_of(item.data)) and other.name in _CONTEXT and isinstance(item.data.get("metadata"), dict):
                loaded.namespaces.add(str(item.data["metadata"].get("name")))

    def _read_template(self, document: Document, template: re.Match[str]) -> None:
        """A document that is not YAML until it is rendered."""
        self.loaded.documents += 1
        version, name, namespace = (pattern.search(document.text) for pattern in (_API_VERSION, _NAME, _NAMESPACE))
        kind = _WANTED.get((document.evident_kind or "").lower())
        if kind is None or (version and not _judged_kind({"apiVersion": version[1], "kind": kind.name})):
            self.loaded.skipped += 1
            return
        where = (namespace[1] if namespace else self._namespace) if kind.namespaced else None
        reference = Reference(kind.api_version(), kind.name, where, name[1].strip("\"' ") if name else "")
        line = document.first_line + document.text.count("\n", 0, template.start())
        place = Item(None, Document(document.file, "", line))
        self.loaded.manifests.append(Manifest(kind, reference, place, faults=[unrendered("", template[0])]))
