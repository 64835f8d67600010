"""What the API server itself would refuse in a manifest, and mistakes in how one is written.

Only `check` needs these rules: at admission, such an object never arrives.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from webhook.model import names, net
from webhook.model.kinds import Kind
from webhook.model.meta import Change, Meta, Object
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.shape import child, cidr_complaint, misfits
from webhook.model.text import did_you_mean, plain, quoted
from webhook.model.wire import STRICT
from webhook.policy.rule import DENY, WARN, Context, Fault, Faults, Rule, reported, transition
from webhook.state.state import State

invalid_name = reported(
    "invalid-name", DENY, "check",
    "A name must be a lower-case DNS subdomain, a namespace a DNS label, and the name of an IPAddress the "
    "canonical spelling of its address.",
)  # fmt: skip
invalid_cidr = reported(
    "invalid-cidr", DENY, "check",
    "`spec.cidrs` has one CIDR, or two of different families, in canonical form: no host bits, leading zeros, "
    "netmask, zone, IPv4-mapped address, or upper-case or uncompressed IPv6.",
)  # fmt: skip
invalid_field = reported(
    "invalid-field", DENY, "check",
    "A field has the wrong type, is required and missing, or has a value that the API server refuses. "
    "Of kinds other than ServiceCIDR, IPAddress and ExternalNode, only the types of what rules read are checked.",
)  # fmt: skip
unknown_field = reported(
    "unknown-field", DENY, "check",
    "kubectl refuses a misspelt field. Other clients drop it silently, and with it what you meant to say. "
    "All fields of a ServiceCIDR, IPAddress or ExternalNode are known, and of a Service only `clusterIP`.",
)  # fmt: skip
unrendered_template = reported(
    "unrendered-template", DENY, "check",
    "A manifest would be applied with `{{ }}` or `${VAR}` in its name or its addresses. Give `--var` or `--render`, "
    "or leave templates out with `--exclude`. A Service that pins no address is not reported.",
)  # fmt: skip
duplicate_key = reported(
    "duplicate-key", WARN, "check", "When a key is given twice, kubectl silently takes the last."
)  # fmt: skip
duplicate_object = reported(
    "duplicate-object", DENY, "check",
    "An object is defined twice, differently, so the result depends on the order of files. Check each "
    "cluster's manifests by themselves. An old duplicate is not reported, nor a Service that pins no address.",
)  # fmt: skip
version_unserved = reported(
    "version-unserved", DENY, "check",
    "The cluster does not serve the manifest's `apiVersion`. It only warns of an older version if the state does "
    "not say which versions are served, as kubectl's output does not.",
)  # fmt: skip

TEMPLATE = re.compile(
    r"\{\{[^\n]{0,200}?\}\}|\{%[^\n]{0,200}?%\}|\$\{[^}\n]{1,200}\}|ENC\[AES256_GCM,|<path:[^>\n]{1,200}>"
)
# What sed or envsubst fills in. Ordinary text may look like this, so it counts only where nothing else fits.
PLACEHOLDER = re.compile(r"\$\(?[A-Za-z_]\w*|__[A-Za-z]\w*__|%[A-Za-z_]\w*%|@[A-Za-z_]\w*@|<[A-Za-z_][\w-]*>")
_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
_PINS = {"clusterip": "clusterIP", "clusterips": "clusterIPs"}
_MOST_ANNOTATION_BYTES = 256 * 1024

Found = Iterator[tuple[Rule, Fault]]


def unrendered(field: str, template: str) -> tuple[Rule, Fault]:
    message = f"{quoted(template)} is an unrendered template; give --var or --render, or --exclude this file"
    return unrendered_template, Fault(field, message, template)


def unserved(kind: Kind, api_version: str, live: State) -> Fault | None:
    version, best = api_version.rpartition("/")[2], live.versions.get(kind.model)
    served = live.served.get(kind.model, ())
    if best is None or version == best or version in served or version not in kind.versions:
        return None
    proved = bool(served) or kind.versions.index(version) < kind.versions.index(best)
    what = "does not serve" if proved else "may not serve"
    message = f"the cluster {what} {kind.name} in {api_version}; write {kind.api_version(best)}"
    return Fault("apiVersion", message, advisory=not proved)


def _fits(data: dict[str, Any], shape: type) -> bool:
    try:
        msgspec.convert(data, shape)
    except msgspec.ValidationError:
        return False
    return True


def type_faults(data: dict[str, Any], kind: Kind, fits_model: bool) -> Found:
    """Faults in `apiVersion`, `kind`, and the names and types of fields."""
    known = [kind.api_version(version) for version in kind.versions]
    if data["kind"] != kind.name:
        yield invalid_field, Fault("kind", f"there is no kind {quoted(data['kind'])}; write {kind.name}")
    strict = STRICT.get(kind.model)
    if (strict or not kind.custom) and (version := str(data.get("apiVersion", ""))) not in known:
        yield (
            invalid_field,
            Fault("apiVersion", f"{kind.name} is not in {quoted(version)}{did_you_mean(version, known)}"),
        )
        return
    if kind.model is Service and isinstance(data.get("spec"), dict):
        for key in data["spec"]:
            if (meant := _PINS.get(key.lower().replace("_", ""), key)) != key:
                yield unknown_field, Fault(f"spec.{key}", f"unknown field {quoted(key)}; did you mean {quoted(meant)}?")
    if not (_fits(data, strict) if strict else fits_model):
        for misfit in misfits(data, strict or kind.model):
            if isinstance(misfit.value, str) and (
                template := TEMPLATE.search(misfit.value) or PLACEHOLDER.search(misfit.value)
            ):
                yield unrendered(misfit.field, template[0])
            else:
                yield unknown_field if misfit.unknown else invalid_field, Fault(misfit.field, misfit.message)


def template_faults(value: Any, path: str = "") -> Found:
    """Labels and annotations are left alone, since other tools keep templates there."""
    if isinstance(value, str) and (template := TEMPLATE.search(value)) and path != "spec.externalName":
        yield unrendered(path, template[0])
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from template_faults(item, f"{path}[{index}]")
    elif isinstance(value, dict) and not path.endswith(("labels", "annotations")):
        for key, item in value.items():
            yield from template_faults(item, child(path, key))


def value_faults(obj: Object, kind: Kind) -> Found:
    if not obj.name:
        yield invalid_name, Fault("metadata.name", "a name is required, because that is how a manifest is applied")
    elif kind.model in STRICT:
        yield from _name_faults(obj)
        yield from ((invalid_field, fault) for fault in _metadata_faults(obj.metadata, kind))
    if isinstance(obj, ServiceCIDR):
        yield from ((invalid_cidr, fault) for fault in _cidr_faults(obj))
    if isinstance(obj, IPAddress):
        yield from ((invalid_field, fault) for fault in _parent_faults(obj))


def _write(spelling: str | None, otherwise: str) -> str:
    return f"write {spelling}" if spelling else otherwise


def _name_faults(obj: Object) -> Found:
    name = obj.name
    if isinstance(obj, IPAddress):
        if net.parse_canonical_ip(name) is None:
            advice = _write(net.respell_ip(name), "an IPAddress is named by its address")
            yield invalid_name, Fault("metadata.name", f"{quoted(name)} is not a canonical IP address; {advice}")
    elif not names.is_dns_subdomain(name):
        spelling = names.respell_name(name)
        advice = _write(spelling if names.is_dns_subdomain(spelling) else None, "use up to 253 of a-z, 0-9, - and .")
        yield invalid_name, Fault("metadata.name", f"{quoted(name)} is not a lower-case DNS subdomain; {advice}")
    if obj.namespace and not names.is_dns_label(obj.namespace):
        spelling = names.respell_name(obj.namespace.replace(".", "-"))
        advice = _write(spelling if names.is_dns_label(spelling) else None, "use up to 63 of a-z, 0-9 and -")
        yield invalid_name, Fault("metadata.namespace", f"{quoted(obj.namespace)} is not a DNS label; {advice}")


def _metadata_faults(meta: Meta, kind: Kind) -> Iterator[Fault]:
    form = "up to 63 letters, digits, -, _ and ., with a letter or digit at each end"
    for key, value in meta.labels.items():
        if not names.is_qualified_name(key):
            yield Fault(child("metadata.labels", key), f"a key is an optional DNS prefix and /, then {form}")
        elif not names.is_label_value(value):
            template = " (it is an unrendered template)" if TEMPLATE.search(value) else ""
            yield Fault(child("metadata.labels", key), f"{quoted(value)} is not {form}{template}")
    for key in meta.annotations:
        if not names.is_qualified_name(key.lower()):
            yield Fault(child("metadata.annotations", key), f"a key is an optional DNS prefix and /, then {form}")
    if sum(len((k + v).encode(errors="replace")) for k, v in meta.annotations.items()) > _MOST_ANNOTATION_BYTES:
        yield Fault("metadata.annotations", "the annotations are over 256 KiB")
    for index, name in enumerate(meta.finalizers):
        if not names.is_qualified_name(name) or not (kind.custom or "/" in name or name in _STANDARD_FINALIZERS):
            yield Fault(f"metadata.finalizers[{index}]", f"{quoted(name)} is not of the form example.com/name")


def _cidr_faults(range_: ServiceCIDR) -> Iterator[Fault]:
    cidrs = range_.spec.cidrs
    if len(cidrs) not in (1, 2):
        yield Fault("spec.cidrs", f"there are {len(cidrs)} CIDRs; give one, or one of each family")
    elif len(range_.prefixes) == 2 and len({prefix.family for prefix in range_.prefixes}) == 1:
        yield Fault("spec.cidrs[1]", f"both CIDRs are {range_.prefixes[0].family}; make a second ServiceCIDR")
    for index, text in enumerate(cidrs):
        if net.parse_cidr(text) is None:
            yield Fault(f"spec.cidrs[{index}]", cidr_complaint(text))


def _parent_faults(address: IPAddress) -> Iterator[Fault]:
    parent = address.spec.parent_ref
    if parent.group and not names.is_dns_subdomain(parent.group):
        yield Fault("spec.parentRef.group", f"{quoted(parent.group)} is not an API group")
    for field, text in {"resource": parent.resource, "name": parent.name, "namespace": parent.namespace}.items():
        if text in (".", "..") or "/" in text or "%" in text or (not text and field != "namespace"):
            yield Fault(f"spec.parentRef.{field}", f"{quoted(text)} is not a name")


@transition("immutable-field", (ServiceCIDR, IPAddress), default=DENY, on=("UPDATE",), entrances=("check",))
def immutable_field(change: Change[Any], _: Context) -> Faults:
    """A range's CIDRs cannot be changed, except to append one of the other family. Nor can the parent of
    an IPAddress."""
    old, new = change.forms
    if isinstance(old, IPAddress) and old.spec != new.spec:
        yield Fault("spec.parentRef", "the parent of an IPAddress cannot be changed")
    elif isinstance(old, ServiceCIDR) and new.spec.cidrs[: len(old.spec.cidrs)] != old.spec.cidrs:
        changed = [i for i, (a, b) in enumerate(zip(old.spec.cidrs, new.spec.cidrs, strict=False)) if a != b]
        yield Fault(
            f"spec.cidrs[{changed[0]}]" if changed else "spec.cidrs",
            f"the CIDRs of {old.title} cannot be changed from {plain(', '.join(old.spec.cidrs))}; "
            "add a ServiceCIDR with another name, and remove this one",
        )
