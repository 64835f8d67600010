"""Reads one manifest: its typed form if it has one, the faults in how it is written, and where its fields are."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from webhook.engine.allocator import PinText
from webhook.engine.claim import Place
from webhook.engine.finding import Reference
from webhook.engine.rule import Rule, Violation
from webhook.files.items import Item
from webhook.gitops.rules import addresses, manifests
from webhook.integrations.calico import validation as calico
from webhook.integrations.mesh import rules as mesh
from webhook.model.bgp import COMPARED_FIELDS
from webhook.model.gateway import Gateway
from webhook.model.kind import Kind
from webhook.model.meta import NO_NAMESPACE, Object, key_of
from webhook.model.networking import ServiceCIDR
from webhook.model.providers import LOAD_BALANCER_ANNOTATIONS
from webhook.model.providers.calico import CalicoIPPool, Installation
from webhook.model.service import Service
from webhook.model.shape import field_errors, steps_of, strings_at, value_at
from webhook.model.templates import TEMPLATE, UNKNOWN
from webhook.model.text import listing, quoted
from webhook.repository.contents import Contents, Resource
from webhook.repository.embedded import EmbeddedIn
from webhook.repository.gaps import computed_pins, fingerprint_of, searchable
from webhook.repository.origin import WrittenIn, as_applied
from webhook.repository.unit import Output, Unit
from webhook.tools.pruning import Source

Identity = tuple[type[Object], str]

EXTERNAL_IPS_FIELD = "spec.externalIPs"
_NAME = re.compile(r"^metadata:.*\n(?:[ {#].*\n){0,50}? {1,4}name: +(.*)|metadata: *\{ *name: *([^,}]*)", re.MULTILINE)
_NAMESPACE = re.compile(r"^ {1,4}namespace: +[\"']?([a-z0-9-]+)", re.MULTILINE)
_DECORATION = ("metadata.labels", "metadata.annotations", "metadata.finalizers", "metadata.creationTimestamp")


class Manifest(Struct, eq=False):
    """An object of a kind that rules judge, as a source gives it."""

    kind: Kind
    reference: Reference
    item: Item
    unit: Unit
    origin: WrittenIn | None = None  # None unless a tool rendered it
    obj: Object | None = None  # None if what the rules need of it cannot be read
    violations: list[tuple[Rule, Violation]] = []
    unreadable: Violation | None = None  # why there is no `obj`, if it could bear on an address
    unresolved: Violation | None = None  # a load balancer's pin that is still a template. The rest is judged
    unknown_pins: tuple[str, ...] = ()  # the texts and ciphertexts behind such pins, to notice that one may change
    doubt: str = ""  # of an object inside another, why it is a guess that the cluster gets it
    line: int = 0  # in a document that is not YAML, where it stops being that
    namespace_known: bool = True
    # True for a manifest of the base that may never have been applied. It can show a deletion, but not that a fault
    # is old.
    maybe_unapplied: bool = False

    @property
    def identity(self) -> Identity:
        return self.kind.model, key_of(self.reference.namespace or "", self.reference.name)

    @property
    def content(self) -> str:
        """The manifest's text and the variables behind it. This is equal in both revisions if nothing has changed."""
        text = self.item.document.text if self.item.data is None else searchable(as_applied(self.item.data))
        return text + "".join(self.unit.variables.fingerprint_for(text) if self.unit.variables else ())

    @property
    def annotations(self) -> dict[str, str]:
        """Every annotation that is written. `obj` has only those that rules read."""
        return strings_at(self.item.data, "metadata.annotations")

    @property
    def source(self) -> Source:
        if isinstance(self.origin, EmbeddedIn) and not self.doubt:
            return "values"
        return "file" if not self.origin or self.origin.path else "remote"

    def place(self, field: str = "") -> Place:
        if self.item.data is None:
            return Place(self.item.document.file, self.item.document.first_line + self.line)
        if self.origin:
            return self.origin.place(self.item, field)
        return Place(self.item.document.file, self.item.line(field))

    def move_to(self, namespace: str) -> None:
        self.reference = msgspec.structs.replace(self.reference, namespace=namespace)
        self.obj = self.obj and self.obj.with_meta(namespace=namespace)
        self.namespace_known = True


def _matters(field: str, kind: Kind) -> bool:
    """Return whether the rules that guard addresses need this field."""
    if kind.model in (Service, Gateway):
        return field in ("", "metadata", "spec", "metadata.name") or field.startswith("spec.clusterIP")
    return not field.startswith((*_DECORATION, "status", "spec.interfaces"))  # no rule looks an interface up


def _needs_its_value(field: str, kind: Kind) -> bool:
    """Return whether a template in this field keeps the object from being judged."""
    is_about_bgp = kind.announces or kind.model is Installation
    return _matters(field, kind) and not (is_about_bgp and COMPARED_FIELDS.intersection(steps_of(field)))


def _without(data: dict[str, Any], fields: list[str]) -> dict[str, Any]:
    """Remove fields from the data in place, and return it. A field inside a list removes the whole list."""
    for field in fields:
        steps = steps_of(field)
        holder = data
        while len(steps) > 1 and isinstance(holder.get(steps[0]), dict):
            holder = holder[steps.pop(0)]
        holder.pop(steps[0] if steps else "", None)
    return data


def _typed(data: dict[str, Any], kind: Kind) -> Object | None:
    try:
        return msgspec.convert(data, kind.model)
    except msgspec.ValidationError:
        return None


def manifests_in(contents: Contents) -> list[Manifest]:
    unit = contents.unit
    return [
        (_unparsed if resource.not_yaml else _examine)(resource, resource.kind, unit)
        for resource in contents.objects
        if resource.kind
    ]


def _examine(resource: Resource, kind: Kind, unit: Unit) -> Manifest:
    item, output, origin = resource.item, resource.output, resource.written_in
    data = as_applied(item.data)
    metadata = data["metadata"] if isinstance(data.get("metadata"), dict) else {}
    known = _settle_namespace(metadata, kind, unit, output)
    where = str(metadata["namespace"]) if kind.namespaced else None
    reference = Reference(str(data.get("apiVersion", "")), kind.name, where, str(metadata.get("name", "")))
    obj = _typed(data, kind)
    if obj and kind.optional and not known and kind.model is not Gateway:
        obj = obj.with_meta(annotations=obj.metadata.annotations | {NO_NAMESPACE: "true"})
    errors = manifests.shape_errors(data, kind, obj is not None)
    if obj is None:  # a label or a port of the wrong type must not hide the rest
        wrong = [error.field for error in field_errors(data, kind.model)] or ["metadata.creationTimestamp", "status"]
        obj = None if any(_matters(field, kind) for field in wrong) else _typed(_without(data, wrong), kind)
    # Searching the text of a whole List for each of its items would take quadratic time.
    templates = bool(item.path) or unit.templated or any(mark in item.document.text for mark in ("{{", "${", "ENC["))
    written = manifests.WrittenManifest(data, kind, errors, obj, item.document.duplicates_in(item.path), templates)
    manifest = Manifest(kind, reference, item, unit, origin, obj, _violations(written), namespace_known=known)
    manifest.doubt = resource.doubt
    _note_unknown_pins(manifest, _pin_texts(obj) if obj else ())
    if isinstance(obj, Service):
        if templates:
            annotations = obj.metadata.annotations.items()
            kept = {key: text for key, text in annotations if not TEMPLATE.search(text)} | obj.balancer_annotations
            manifest.obj = obj.with_meta(annotations=kept)
        if violation := mesh.unquoted_nobody(item.data):
            manifest.violations.append((mesh.export_to, violation))
    manifest.violations += _address_violations(data, obj) if obj else ()
    if manifest.violations or output.unrendered:
        _weigh_violations(manifest, output)
    return manifest


def _address_violations(data: dict[str, Any], obj: Object) -> Iterator[tuple[Rule, Violation]]:
    """Yield the refusals that depend on what the typed object lacks, such as its API version."""
    for violation in addresses.violations_in(data, type(obj)):
        yield addresses.invalid_address, violation
    if isinstance(obj, CalicoIPPool):
        for violation in calico.pool_violations(obj, str(data.get("apiVersion"))):
            yield calico.pool_invalid, violation


def _pin_texts(obj: Object) -> Iterator[PinText]:
    """Yield the text of each field in which a load balancer may ask for an address."""
    if isinstance(obj, Gateway):
        yield from (PinText("spec.addresses", address.value) for address in obj.spec.addresses)
        annotations = {
            "metadata.annotations": obj.metadata.annotations,
            "spec.infrastructure": obj.spec.infrastructure.annotations,
        }
    elif isinstance(obj, Service) and (obj.is_exposed or UNKNOWN.search(obj.spec.type)):
        yield PinText("spec.loadBalancerIP", obj.spec.load_balancer_ip)
        yield from (PinText(EXTERNAL_IPS_FIELD, text) for text in obj.spec.external_ips)
        annotations = {"metadata.annotations": obj.metadata.annotations}
    else:
        return
    for field, written in annotations.items():
        for key, text in written.items():
            if key.startswith(LOAD_BALANCER_ANNOTATIONS) and key.lower().endswith("ips"):
                yield PinText(field, text)


def _note_unknown_pins(manifest: Manifest, written: Iterable[PinText]) -> None:
    """Note the pins that are encrypted or computed, with all that their values depend on."""
    unknown = [(pin, match) for pin in written if (match := TEMPLATE.search(pin.text) or UNKNOWN.search(pin.text))]
    if not unknown:
        return
    pin, template = min(unknown, key=lambda entry: entry[0].field == EXTERNAL_IPS_FIELD)
    violation = manifests.unrendered(pin.field, template[0] if template.re is TEMPLATE else pin.text)
    manifest.unresolved = Violation(pin.field, _unset(violation, manifest.unit), violation.value)
    texts = [pin.text for pin, _ in unknown]
    names = re.findall(r"\$\{#?(\w+)", " ".join(texts))
    if names and (variables := manifest.unit.variables):
        texts += (variables.encrypted.get(name) or " ".join(variables.missing) for name in names)
    manifest.unknown_pins = tuple(texts)


def _violations(written: manifests.WrittenManifest) -> list[tuple[Rule, Violation]]:
    refusals: dict[str, tuple[Rule, Violation]] = {}
    remarks = []
    for rule in (*manifests.REFUSALS, *manifests.REMARKS):
        for violation in rule.judge(written):
            assert isinstance(violation, Violation)
            if rule in manifests.REMARKS:
                remarks.append((rule, violation))
            else:
                refusals.setdefault(violation.field, (rule, violation))
    return [*refusals.values(), *remarks]


def _settle_namespace(metadata: dict[str, Any], kind: Kind, unit: Unit, output: Output) -> bool:
    """Write the effective namespace into the metadata, and return whether it is known and not just assumed."""
    if not kind.namespaced:
        metadata.pop("namespace", None)  # kustomize adds one to kinds that it does not know; kubectl ignores it
        return True
    written = output.namespace or metadata.get("namespace", "")
    from_helm = written == "default" and unit.type == "helm"  # what it writes when it is told none
    if written == "" or from_helm or (kind.model is Service and TEMPLATE.search(str(written))):
        metadata["namespace"] = unit.namespace or "default"
        return bool(unit.namespace) and written in ("", "default")
    metadata["namespace"] = written
    return True


def _weigh_violations(manifest: Manifest, output: Output) -> None:
    """Decide which templates are violations, and whether enough is left to judge."""
    kind, obj, unit = manifest.kind, manifest.obj, manifest.unit
    templates = [violation for rule, violation in manifest.violations if rule is manifests.unrendered_template]
    blinding = [violation for violation in templates if _needs_its_value(violation.field, kind)]
    no_prefix = isinstance(obj, ServiceCIDR) and not obj.prefixes
    bears_on_an_address = kind.model is not Service or bool(
        fingerprint_of([searchable(value_at(manifest.item.data, "spec"))])
    )
    bears_on_an_address = bears_on_an_address and kind.model is not Gateway
    # A template in a pool is no violation, since the pool's own product may fill it in.
    is_violation = bears_on_an_address and not unit.templated and not kind.optional
    manifest.violations = [
        (rule, violation)
        for rule, violation in manifest.violations
        if not output.unrendered and (violation not in templates or (is_violation and violation in blinding))
    ]
    if obj is None or blinding or no_prefix or not obj.name or output.unrendered:
        manifest.obj = None
        if bears_on_an_address and not output.unrendered:  # for those, the source is reported
            first = next(iter(blinding or [violation for _, violation in manifest.violations]))
            manifest.unreadable = Violation(first.field, _unset(first, unit)) if blinding else first


def _unset(template: Violation, unit: Unit) -> str:
    """Say why a template or a variable has no value, and how to give it one."""
    variables, text = unit.variables, str(template.value)
    if text.startswith("ENC["):
        return "the value is encrypted; decrypt it with --render"
    if variables is None or not text.startswith("${"):
        return template.message
    name = re.sub(r"\W.*", "", text[2:].lstrip("#"))
    if name in variables.encrypted:
        cause = "is encrypted"
    elif variables.missing:
        cause = f"may be set by {listing(variables.missing)}, which is not among the sources"
    else:
        cause = "has no value"
    return f"{quoted(text)} {cause}; give --var {name}=VALUE"


def _unparsed(resource: Resource, kind: Kind, unit: Unit) -> Manifest:
    """Make a Manifest of a document that is not YAML, searching its text for its name and namespace."""
    text, output, cause = resource.item.document.text, resource.output, resource.not_yaml
    name, namespace = _NAME.search(text), _NAMESPACE.search(text)
    where = output.namespace or (namespace[1] if namespace else unit.namespace or "default")
    written = (name[1] or name[2] or "").partition(" #")[0].strip("\"' ") if name else ""
    reference = Reference(kind.api_version(), kind.name, where if kind.namespaced else None, written)
    line = text.count("\n", 0, text.find(cause)) if isinstance(cause, str) else cause.line
    manifest = Manifest(kind, reference, resource.item, unit, line=line)
    if output.unrendered or (kind.model in (Service, Gateway) and not fingerprint_of([text])):
        _note_unknown_pins(manifest, () if output.unrendered else (PinText("", pin) for pin in computed_pins(text)))
        return manifest
    if isinstance(cause, str):
        rule, manifest.unreadable = manifests.unrendered_template, manifests.unrendered("", cause)
        manifest.violations = [] if unit.templated or kind.optional else [(rule, manifest.unreadable)]
    else:
        manifest.unreadable = Violation("", f"it is not YAML: {cause}")
    return manifest
