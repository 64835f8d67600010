"""What the API server itself would refuse in a manifest, and mistakes in how one is written.

Only `check` needs these rules: at admission, such an object never arrives.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from webhook.engine.rule import DENY, WARN, Violation, inspection
from webhook.files.builder import Duplicate
from webhook.model import names, net
from webhook.model.gateway import Gateway
from webhook.model.kind import Kind
from webhook.model.meta import Meta, Object
from webhook.model.networking import FINALIZER, IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.shape import FieldError, child, cidr_complaint, field_errors
from webhook.model.templates import PLACEHOLDER, TEMPLATE, UNKNOWN
from webhook.model.text import did_you_mean, quoted
from webhook.model.wire import STRICT

_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
_PINS = {"clusterip": "clusterIP", "clusterips": "clusterIPs"}
_MOST_ANNOTATION_BYTES = 256 * 1024


class WrittenManifest(msgspec.Struct):
    """A manifest as these rules see it."""

    data: dict[str, Any]
    kind: Kind
    errors: list[FieldError]  # in the names and types of its fields
    obj: Object | None  # what can be read of it
    duplicates: list[Duplicate]
    may_have_templates: bool


def _versions(kind: Kind) -> list[str]:
    return [kind.api_version(version) for version in kind.versions]


def _in_unknown_version(data: dict[str, Any], kind: Kind) -> bool:
    return (kind.model in STRICT or not kind.custom) and data.get("apiVersion") not in _versions(kind)


def shape_errors(data: dict[str, Any], kind: Kind, fits_model: bool) -> list[FieldError]:
    strict = STRICT.get(kind.model)
    if _in_unknown_version(data, kind) or (fits_model and not strict):
        return []
    with suppress(msgspec.ValidationError):
        msgspec.convert(data, strict or kind.model)
        return []
    return list(field_errors(data, strict or kind.model)) or [FieldError("", f"it cannot be read as a {kind.name}")]


def unrendered(field: str, template: str) -> Violation:
    flags = "--var or --render" if template.startswith("${") else "--render"
    message = f"{quoted(template)} is an unrendered template; give {flags}, or --exclude this file"
    return Violation(field, message, template)


def _templates(value: Any, is_pool: bool, path: str = "") -> Iterator[Violation]:
    """Yield a violation for each template in a value, except in labels and annotations, where tools keep some."""
    if isinstance(value, str) and (template := TEMPLATE.search(value)) and path != "spec.externalName":
        yield unrendered(path, template[0])
    elif isinstance(value, str) and is_pool and UNKNOWN.search(value) and len(value.split()) == 1:
        yield unrendered(path, value)  # no schema refuses it there, as it would in a range
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _templates(item, is_pool, f"{path}[{index}]")
    elif isinstance(value, dict) and not path.endswith(("labels", "annotations")):
        for key, item in value.items():
            yield from _templates(item, is_pool, child(path, key))


@inspection("unrendered-template", DENY, "check")
def unrendered_template(written: WrittenManifest) -> Iterator[Violation]:
    """A manifest would be applied with `{{ }}` or `${VAR}` in its name or its addresses. Give `--var` or `--render`,
    or leave templates out with `--exclude`. A Service that pins no address is not reported."""
    for error in written.errors:
        if isinstance(error.value, str) and (match := TEMPLATE.search(error.value) or PLACEHOLDER.search(error.value)):
            yield unrendered(error.field, match[0])
    is_pool = written.kind.optional and written.kind.model is not Gateway
    if written.obj and (written.may_have_templates or is_pool):
        yield from _templates(msgspec.to_builtins(written.obj.as_manifest().for_snapshot()), is_pool)


@inspection("unknown-field", DENY, "check")
def unknown_field(written: WrittenManifest) -> Iterator[Violation]:
    """A manifest has a field that its kind does not have, which is usually a misspelling. kubectl refuses it, and other
    clients drop it silently. Every field of a ServiceCIDR, IPAddress or ExternalNode is checked. In a Service, only
    misspellings of `clusterIP` and `clusterIPs` are found.
    """
    yield from (Violation(error.field, error.message) for error in written.errors if error.unknown)
    if written.kind.model is Service and isinstance(written.data.get("spec"), dict):
        for key in written.data["spec"]:
            if (meant := _PINS.get(key.lower().replace("_", ""), key)) != key:
                yield Violation(f"spec.{key}", f"unknown field {quoted(key)}; did you mean {quoted(meant)}?")


@inspection("invalid-field", DENY, "check")
def invalid_field(written: WrittenManifest) -> Iterator[Violation]:
    """A field has the wrong type, is required and missing, or has a value that the API server refuses. Of kinds other
    than ServiceCIDR, IPAddress and ExternalNode, only the types of what rules read are checked."""
    data, kind, obj = written.data, written.kind, written.obj
    if data["kind"] != kind.name:
        yield Violation("kind", f"there is no kind {quoted(data['kind'])}; write {kind.name}")
    if _in_unknown_version(data, kind):
        version = str(data.get("apiVersion", ""))
        yield Violation(
            "apiVersion", f"{kind.name} is not in {quoted(version)}{did_you_mean(version, _versions(kind))}"
        )
    yield from (Violation(error.field, error.message) for error in written.errors if not error.unknown)
    if obj and obj.name and kind.model in STRICT:
        yield from _metadata_violations(obj.metadata, kind)
    if isinstance(obj, IPAddress):
        yield from _parent_violations(obj)


@inspection("invalid-name", DENY, "check")
def invalid_name(written: WrittenManifest) -> Iterator[Violation]:
    """A name must be a lower-case DNS subdomain, a namespace a DNS label, and the name of an IPAddress the canonical
    spelling of its address."""
    if written.obj and not written.obj.name:
        yield Violation("metadata.name", "a name is required, because that is how a manifest is applied")
    elif written.obj and written.kind.model in STRICT:
        yield from _name_violations(written.obj)


@inspection("invalid-cidr", DENY, "check")
def invalid_cidr(written: WrittenManifest) -> Iterator[Violation]:
    """A ServiceCIDR's `spec.cidrs` must have one CIDR, or two of different families, in canonical form: no host bits,
    leading zeros, netmask, zone, IPv4-mapped address, or upper-case or uncompressed IPv6.
    """
    if isinstance(written.obj, ServiceCIDR):
        yield from _cidr_violations(written.obj)


@inspection("duplicate-key", WARN, "check")
def duplicate_key(written: WrittenManifest) -> Iterator[Violation]:
    """A mapping in a manifest has the same key twice. kubectl silently takes the last value."""
    for field, first, second in written.duplicates:
        yield Violation(
            field, f"this key is given on lines {first} and {second}, and kubectl takes the last; remove one"
        )


@inspection("finalizer-in-manifest", WARN, "check")
def finalizer_in_manifest(written: WrittenManifest) -> Iterator[Violation]:
    """A ServiceCIDR's manifest lists the ServiceCIDR finalizer. That makes the GitOps tool the finalizer's owner, so
    the tool fights over it, or strips it when the line is removed.
    """
    if isinstance(written.obj, ServiceCIDR) and written.obj.guarded:
        field = f"metadata.finalizers[{written.obj.metadata.finalizers.index(FINALIZER)}]"
        yield Violation(field, f"leave {FINALIZER} out: it is added for you, and your GitOps tool would fight over it")


# The API server would refuse the manifest. For each field, only the first violation of these is reported.
REFUSALS = (unrendered_template, unknown_field, invalid_field, invalid_name, invalid_cidr)
REMARKS = (duplicate_key, finalizer_in_manifest)


def _write(spelling: str | None, otherwise: str) -> str:
    return f"write {spelling}" if spelling else otherwise


def _name_violations(obj: Object) -> Iterator[Violation]:
    name = obj.name
    if isinstance(obj, IPAddress):
        if net.parse_canonical_ip(name) is None:
            advice = _write(net.respell_ip(name), "an IPAddress is named by its address")
            yield Violation("metadata.name", f"{quoted(name)} is not a canonical IP address; {advice}")
    elif not names.is_dns_subdomain(name):
        spelling = names.respell_name(name)
        advice = _write(spelling if names.is_dns_subdomain(spelling) else None, "use up to 253 of a-z, 0-9, - and .")
        yield Violation("metadata.name", f"{quoted(name)} is not a lower-case DNS subdomain; {advice}")
    if obj.namespace and not names.is_dns_label(obj.namespace):
        spelling = names.respell_name(obj.namespace.replace(".", "-"))
        advice = _write(spelling if names.is_dns_label(spelling) else None, "use up to 63 of a-z, 0-9 and -")
        yield Violation("metadata.namespace", f"{quoted(obj.namespace)} is not a DNS label; {advice}")


def _metadata_violations(meta: Meta, kind: Kind) -> Iterator[Violation]:
    form = "up to 63 letters, digits, -, _ and ., with a letter or digit at each end"
    for key, value in meta.labels.items():
        if not names.is_qualified_name(key):
            yield Violation(child("metadata.labels", key), f"a key is an optional DNS prefix and /, then {form}")
        elif not names.is_label_value(value):
            template = " (it is an unrendered template)" if TEMPLATE.search(value) else ""
            yield Violation(child("metadata.labels", key), f"{quoted(value)} is not {form}{template}")
    for key in meta.annotations:
        if not names.is_qualified_name(key.lower()):
            yield Violation(child("metadata.annotations", key), f"a key is an optional DNS prefix and /, then {form}")
    if (
        sum(len((key + value).encode(errors="replace")) for key, value in meta.annotations.items())
        > _MOST_ANNOTATION_BYTES
    ):
        yield Violation("metadata.annotations", "the annotations are over 256 KiB")
    for index, name in enumerate(meta.finalizers):
        if not names.is_qualified_name(name) or not (kind.custom or "/" in name or name in _STANDARD_FINALIZERS):
            yield Violation(f"metadata.finalizers[{index}]", f"{quoted(name)} is not of the form example.com/name")


def _cidr_violations(range_: ServiceCIDR) -> Iterator[Violation]:
    cidrs = range_.spec.cidrs
    if len(cidrs) not in (1, 2):
        yield Violation("spec.cidrs", f"there are {len(cidrs)} CIDRs; give one, or one of each family")
    elif len(range_.prefixes) == 2 and len({prefix.family for prefix in range_.prefixes}) == 1:
        yield Violation("spec.cidrs[1]", f"both CIDRs are {range_.prefixes[0].family}; make a second ServiceCIDR")
    for index, text in enumerate(cidrs):
        if net.parse_cidr(text) is None:
            yield Violation(f"spec.cidrs[{index}]", cidr_complaint(text))


def _parent_violations(address: IPAddress) -> Iterator[Violation]:
    parent = address.spec.parent_ref
    if parent.group and not names.is_dns_subdomain(parent.group):
        yield Violation("spec.parentRef.group", f"{quoted(parent.group)} is not an API group")
    for field, text in {"resource": parent.resource, "name": parent.name, "namespace": parent.namespace}.items():
        if text in (".", "..") or "/" in text or "%" in text or (not text and field != "namespace"):
            yield Violation(f"spec.parentRef.{field}", f"{quoted(text)} is not a name")
