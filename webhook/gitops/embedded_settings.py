"""Finds pins at any depth in a chart's values or another document, grouped by the Service that they are for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from webhook.engine.allocator import OWN_SHARING_KEY, PLAIN_PIN, Allocator, pins
from webhook.engine.claim import EXTERNAL_IPS, Claim, pin
from webhook.gitops.rules.addresses import is_ambiguous
from webhook.model.providers import LOAD_BALANCER_ANNOTATIONS
from webhook.model.shape import child, children, value_at
from webhook.repository.gaps import WORDS, mentions
from webhook.repository.plain import mappings_in, yaml_in

_MULTUS = "k8s.v1.cni.cncf.io/networks"
# The fields of one Service may be spread under these keys, so they do not start a new Service.
_WRAPPER = re.compile(r"(?i)\w*annotations\w*|metadata|spec|options|infrastructure|patch|value")
_MEANT_AS_AN_ADDRESS = re.compile(r"(?!0\.0\.0\.0)[0-9]+[.,][0-9]+[.,][\w.,/ ]*")
_SHARING_KEY = re.compile(r"(?i)shar(?:ing|ed?)[-_]?(?:key|ip)")
_MOST_NESTED_STRINGS = 3


class EmbeddedSettings(NamedTuple):
    """What a document says about one Service, or about one pod's network attachments."""

    path: str
    claims: list[Claim]
    annotations: dict[str, str] = {}
    ports: frozenset[tuple[str, object]] = frozenset()
    in_a_string: bool = False


class _Field(NamedTuple):
    path: str
    value: Any
    depth: int  # how many strings of embedded YAML the field is nested in


def _as_mapping(items: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yield a list as keys and values.

    An entry of `env` or of a JSON patch gives its name and its value. Any other entry has its index as its key.
    """
    for index, item in enumerate(items):
        name = (item.get("name") or item.get("key") or item.get("path")) if isinstance(item, dict) else None
        if isinstance(name, str) and isinstance(item.get("value"), str):
            yield (name.rpartition("/")[2].replace("~1", "/") if "op" in item else name), item["value"]
        else:
            yield str(index), item


def _gather(value: Any, path: str, service: str, depth: int, by_service: dict[str, dict[str, _Field]]) -> None:
    """Record each key, at any depth, in `by_service` under the path of the Service that it would belong to."""
    if isinstance(value, str) and depth < _MOST_NESTED_STRINGS and ":" in value and mentions(value, (*WORDS, "ipam")):
        for inner in mappings_in(value):
            _gather(inner, path, service, depth + 1, by_service)
    elif isinstance(value, list) or (isinstance(value, dict) and value.get("enabled") not in (False, "false")):
        for key, item in value.items() if isinstance(value, dict) else _as_mapping(value):
            field = f"{path}[{key}]" if key.isdecimal() else child(path, key)
            by_service.setdefault(service, {}).setdefault(key, _Field(field, item, depth))
            _gather(
                item, field, service if _WRAPPER.fullmatch(key) else f"{service}.{key}".lstrip("."), depth, by_service
            )


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


def _addresses(value: Any) -> list[int]:
    texts = [text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)]
    return [parsed.ip for text in texts for parsed in pins("", *(part.partition("/")[0] for part in text.split(",")))]


def _external_ips(field: _Field) -> Iterator[Claim]:
    ambiguous = _addresses([text for text in _text(field.value).split(",") if is_ambiguous(text)])
    for ip in _addresses(field.value):
        topic = "ambiguous" if ip in ambiguous else ""
        yield pin(ip, "load-balancers", field.path, "the external IP", product=EXTERNAL_IPS, topic=topic)


def _attachments(field: _Field, namespace: str) -> Iterator[Claim]:
    networks = yaml_in(field.value) if isinstance(field.value, str) else None
    if not isinstance(networks, list):
        return
    for attachment in networks:
        if not isinstance(attachment, dict):
            continue
        name = str(attachment.get("name"))
        network = name if "/" in name else f"{attachment.get('namespace') or namespace}/{name}"
        yield from (pin(ip, "multus", field.path, product=network) for ip in _addresses(attachment.get("ips")))


def _static_addresses(field: _Field, master: _Field | None) -> Iterator[Claim]:
    """Yield the static addresses of a NetworkAttachmentDefinition.

    Its `master` interface identifies the network. The pins are unattached, because it is not known that a pod uses
    them.
    """
    entries = value_at(field.value, "addresses") if value_at(field.value, "type") == "static" else None
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        for ip in _addresses(value_at(entry, "address")):
            path, network = f"{field.path}.addresses[{index}].address", str(master.value if master else "")
            yield pin(ip, "multus", path, product=network, evidence="unattached")


def _claims(fields: Mapping[str, _Field], products: Mapping[str, str], namespace: str) -> Iterator[Claim]:
    is_balanced = "type" not in fields or fields["type"].value not in ("ClusterIP", "NodePort", "ExternalName")
    for key, field in fields.items():
        is_plain = key.lower() in ("loadbalancerip", "loadbalancerips") and not field.path.endswith(
            f"annotations.{key}"
        )
        if is_balanced and (key in products or is_plain):
            ips, product = _addresses(field.value), products.get(key, "")
            yield from (pin(ip, "load-balancers", field.path, product=product) for ip in ips)
            if not ips and _MEANT_AS_AN_ADDRESS.fullmatch(_text(field.value)):
                yield pin(0, "load-balancers", field.path)._replace(role="copy", topic="unreadable-pin")
        elif key == "externalIPs":
            yield from _external_ips(field)
        elif key.lower() == "clusterip" or (key == "clusterIPs" and "clusterIP" not in fields):
            yield from (pin(ip, "services", field.path, "the ClusterIP") for ip in _addresses(field.value))
        elif key == _MULTUS:
            yield from _attachments(field, namespace)
        elif key == "ipam" and field.depth:
            yield from _static_addresses(field, fields.get("master"))


def _ports(fields: Mapping[str, _Field]) -> Iterator[tuple[str, object]]:
    """Yield a Service's protocols and ports. They may be in a list or a mapping, as entries or as plain numbers."""
    written = fields["ports"].value if "ports" in fields else [{key: field.value for key, field in fields.items()}]
    for _, port in children(written):
        entry = port if isinstance(port, dict) else {"port": port}
        if type(entry.get("port")) is int and entry.get("enabled") is not False:
            yield "UDP" if entry.get("protocol") == "UDP" else "TCP", entry["port"]


def _own_sharing_key(path: str, by_service: Mapping[str, Mapping[str, _Field]]) -> str:
    """Return a sharing key that the chart may give a Service, other than one in that Service's own annotations."""
    steps = path.split(".")
    for holder in (*(".".join(steps[:length]) for length in range(len(steps), -1, -1)), "global"):
        for key, field in by_service.get(holder, {}).items():
            is_read = holder == path and key.startswith(LOAD_BALANCER_ANNOTATIONS)
            if field.value and _SHARING_KEY.search(key) and not is_read:
                return _text(field.value)
    return ""


def settings_by_service(data: Any) -> dict[str, dict[str, Any]]:
    """Return the keys and values that would belong to each Service, by its path."""
    by_service: dict[str, dict[str, _Field]] = {}
    _gather(data, "", "", 0, by_service)
    return {path: {key: field.value for key, field in fields.items()} for path, fields in by_service.items()}


def embedded_settings_in(data: Any, allocators: Sequence[Allocator], namespace: str) -> Iterator[EmbeddedSettings]:
    products = {key: allocator.product for allocator in allocators for key in allocator.pin_keys}
    by_service: dict[str, dict[str, _Field]] = {}
    _gather(data, "", "", 0, by_service)
    is_scaled_down = any(fields["replicas"].value == 0 for fields in by_service.values() if "replicas" in fields)
    for path, fields in by_service.items():
        if claims := list(_claims(fields, products, namespace)):
            claims = [
                claim._replace(evidence="unattached") if is_scaled_down and claim.use == "multus" else claim
                for claim in claims
            ]
            annotations = {
                key: _text(field.value) for key, field in fields.items() if key.startswith(LOAD_BALANCER_ANNOTATIONS)
            }
            plain = {claim.field for claim in claims if claim.use == "load-balancers" and not claim.product}
            if texts := [
                _text(field.value) for key, field in fields.items() if field.path in plain and key not in products
            ]:
                annotations[PLAIN_PIN] = ",".join(
                    part.strip().partition("/")[0] for text in texts for part in text.split(",")
                )
            if sharing_key := _own_sharing_key(path, by_service):
                annotations[OWN_SHARING_KEY] = sharing_key
            in_a_string = any(field.depth for field in fields.values())
            yield EmbeddedSettings(path, claims, annotations, frozenset(_ports(fields)), in_a_string)
