"""Addresses that are pinned in the values of a chart which cannot be rendered.

What the chart makes of its values is not known. So each pin becomes a Service that is marked as guessed, and whatever
follows from one can only warn.
"""

import re
from collections.abc import Iterator
from typing import Any

from webhook.engine.finding import Reference
from webhook.files.documents import Document
from webhook.files.items import Item
from webhook.gitops.manifest import Manifest
from webhook.gitops.sources.plain import mappings_in, merged, rough_text
from webhook.gitops.sources.source import Source
from webhook.model import net
from webhook.model.kinds import KINDS
from webhook.model.service import LOAD_BALANCER_ANNOTATIONS, Service, ServiceMeta, ServiceSpec

_ADDRESS = re.compile(r"[0-9a-fA-F]*[.:][0-9a-fA-F.:]+")


def _values(texts: list[str]) -> dict[str, Any]:
    """Values files and `--set` flags, merged in order."""
    values: dict[str, Any] = {}
    for text in texts:
        layers = mappings_in(text)
        if text.startswith("--set"):
            name, _, value = text.partition("=")[2].partition("=")
            layer: Any = value.replace("\\,", ",")
            for step in reversed(re.split(r"(?<!\\)\.", name)):
                layer = {step.replace("\\.", "."): layer}
            layers = [layer]
        for layer in layers:
            values = merged(values, layer)
    return values


def _address(value: Any) -> str:
    return value if isinstance(value, str) and net.read_ip(value) else ""


def _services(value: Any, path: str) -> Iterator[tuple[str, dict[str, str], ServiceSpec]]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict) or value.get("enabled") is False:
        return
    inner = value["spec"] if isinstance(value.get("spec"), dict) else {}  # a Service's fields may be one level down
    fields = {str(key).lower(): item for key, item in (value | inner).items()}
    annotations = {
        key: str(text)
        for name, mapping in fields.items()
        if name.endswith("annotations") and isinstance(mapping, dict)
        for key, text in mapping.items()
        if key.startswith(LOAD_BALANCER_ANNOTATIONS)
    }
    cluster_ip, balancer_ip = _address(fields.get("clusterip")), _address(fields.get("loadbalancerip"))
    balanced = balancer_ip or any(_ADDRESS.search(text) for text in annotations.values())
    if cluster_ip or balanced:
        spec = ServiceSpec("LoadBalancer" if balanced else "ClusterIP", cluster_ip, load_balancer_ip=balancer_ip)
        yield path, annotations, spec
    for key, item in value.items():
        if item is not inner:
            yield from _services(item, f"{path}.{key}")


def guessed_services(source: Source) -> Iterator[Manifest]:
    app, namespace = source.app, source.rendering.values_namespace or source.namespace
    file = app.file if app else source.rendering.values_file
    release = app.reference.name if app else source.key.rpartition("/")[2]
    seen: set[str] = set()
    for path, annotations, spec in _services(_values(source.rendering.values), release):
        addresses = _ADDRESS.findall(" ".join([spec.cluster_ip, spec.load_balancer_ip, *annotations.values()]))
        if seen.issuperset(addresses):  # one chart's Services on one address are its own business
            continue
        seen.update(addresses)
        service = Service(ServiceMeta(path, namespace or "default", annotations=annotations), spec).as_guess()
        before, found, _ = rough_text(file).partition(addresses[0])
        line = before.count("\n") + 1 if found else app.line if app else 1
        reference = Reference("v1", "Service", service.namespace, path)
        item = Item(None, Document(file, repr(service), line))
        yield Manifest(KINDS[Service], reference, item, source, obj=service, namespace_known=bool(namespace))
