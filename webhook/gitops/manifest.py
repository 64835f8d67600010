"""One manifest: its typed form if it has one, its faults, and where its fields are written."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from webhook.files.items import Item
from webhook.model.kinds import Kind
from webhook.model.meta import Object, key_of
from webhook.model.service import Service
from webhook.model.shape import without_nulls
from webhook.policy import gitops, manifests, mesh
from webhook.policy.finding import Reference
from webhook.policy.rule import Fault, Rule

_STEP = re.compile(r"\[([^\]]*)\]|([^.\[]+)")
# These faults leave an object that can still be judged.
_HARMLESS = (manifests.duplicate_key, gitops.finalizer_in_manifest, mesh.export_to)


@dataclass(slots=True)
class Manifest:
    kind: Kind
    reference: Reference
    item: Item
    obj: Object | None = None  # None if the API server would not take it
    faults: list[tuple[Rule, Fault]] = field(default_factory=list)
    rendered: bool = False
    origin: Item | None = None  # of a rendered manifest

    @property
    def identity(self) -> tuple[type[Object], str]:
        return self.kind.model, key_of(self.reference.namespace or "", self.reference.name)

    def place(self, field: str = "") -> tuple[str, int]:
        if not self.rendered:
            return self.item.document.file, self.item.line(field)
        if self.origin and (
            field.startswith("metadata.name") or _at(self.origin.data, field) == _at(self.item.data, field)
        ):
            return self.origin.document.file, self.origin.line(field)
        return self.item.document.file, 1  # the kustomization changed the value


def _at(data: Any, field: str) -> Any:
    for bracketed, name in _STEP.findall(field):
        try:
            data = data[int(bracketed)] if isinstance(data, list) else data[bracketed or name]
        except (LookupError, TypeError, ValueError):
            return None
    return data if field else None


def examine(item: Item, kind: Kind, namespace: str) -> Manifest:
    data = without_nulls(item.data)
    metadata = data["metadata"] if isinstance(data.get("metadata"), dict) else {}
    if not kind.namespaced:
        metadata.pop("namespace", None)  # kustomize adds one to kinds that it does not know; kubectl ignores it
    elif metadata.get("namespace", "") == "":
        metadata["namespace"] = namespace
    where = str(metadata["namespace"]) if kind.namespaced else None
    reference = Reference(str(data.get("apiVersion", "")), kind.name, where, str(metadata.get("name", "")))
    obj, complaint = None, ""
    try:
        obj = msgspec.convert(data, kind.model)
    except msgspec.ValidationError as error:
        complaint = str(error)
    manifest = Manifest(kind, reference, item, faults=list(manifests.type_faults(data, kind, obj is not None)))
    if obj is not None:
        manifest.faults += _content_faults(obj, manifest)
    elif not manifest.faults:
        manifest.faults.append((manifests.invalid_field, Fault("", complaint)))
    prefix = f"{item.path}." if item.path else ""
    for name, first, second in item.document.duplicates:
        if name.startswith(prefix):
            message = f"this key is given on lines {first} and {second}, and kubectl takes the last; remove one"
            manifest.faults.append((manifests.duplicate_key, Fault(name.removeprefix(prefix), message)))
    if all(rule in _HARMLESS for rule, _ in manifest.faults):
        manifest.obj = obj
    return manifest


def _content_faults(obj: Object, manifest: Manifest) -> list[tuple[Rule, Fault]]:
    text = manifest.item.document.text
    # Searching the text of a whole List for each of its items would take quadratic time.
    suspect = bool(manifest.item.path) or "{{" in text or "${" in text
    templates = list(manifests.template_faults(msgspec.to_builtins(obj.for_snapshot()))) if suspect else []
    explained = {fault.field for _, fault in manifest.faults + templates}
    found = templates + [(r, f) for r, f in manifests.value_faults(obj, manifest.kind) if f.field not in explained]
    if fault := gitops.listed_finalizer(obj):
        found.append((gitops.finalizer_in_manifest, fault))
    if isinstance(obj, Service) and (fault := mesh.unquoted_nobody(manifest.item.data)):
        found.append((mesh.export_to, fault))
    return found
