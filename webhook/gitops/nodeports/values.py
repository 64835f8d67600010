"""Finding node ports in a chart's values or another document, and telling whether a Service will have them.

Charts agree on little but the word. So a port is certain only where a Service's type is stated beside it, or the chart
is known. Anything else is a guess.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from webhook.engine.settings import Settings
from webhook.gitops.nodeports.charts import KNOWN_CHARTS, unused_fields, with_defaults
from webhook.model.shape import child, steps_of
from webhook.model.templates import TEMPLATE, UNKNOWN
from webhook.repository.plain import mappings_in

_PORT_KEY = re.compile(r"(?:n|\w*N)odePort(?!Range)(?:[A-Z0-9]\w*)?|nodeport")
_COLLECTION_KEY = re.compile(r"(?:n|\w*N)odePorts")
_OF_PORTS = re.compile(r"\w*[pP]orts|spec")  # what stands below these keys belongs to the Service above them
_UDP = re.compile(r"(?i)udp|quic|http3")
_TYPES = ("nodeport", "loadbalancer", "clusterip", "externalname", "ingress", "route")
_MOST_NESTED_STRINGS = 3


class _Service(NamedTuple):
    """What the mappings around a key say of the Service that it belongs to."""

    path: str = ""
    type: str = ""  # in lower case; empty if it is not stated
    policy: str = ""  # its externalTrafficPolicy
    is_off: bool = False
    is_in_ports: bool = False
    is_in_collection: bool = False  # below a key such as `nodePorts`, where every number is a node port
    protocol: str = ""
    depth: int = 0  # of YAML within strings


class ValuesPort(NamedTuple):
    """A node port in values. `text` is a number, or the template that stands for one."""

    text: str
    field: str
    service: str  # the path of its Service
    protocol: str  # empty for the health check
    is_used: bool
    doubt: str


def _is_false(value: Any) -> bool:
    return value is False or value == "false"


def _is_off(mapping: dict[str, Any]) -> bool:
    exposed = mapping.get("expose")
    is_hidden = all(map(_is_false, exposed.values())) if isinstance(exposed, dict) and exposed else _is_false(exposed)
    return is_hidden or _is_false(mapping.get("enabled"))


def _type_in(settings: Settings) -> str:
    stated = (settings.text(field).lower() for field in ("spec.type", "type", "serviceType"))
    return next((text for text in stated if text in _TYPES), "")


def _entered(outer: _Service, mapping: dict[str, Any], path: str) -> _Service:
    """Return what is known of the Service inside a mapping."""
    settings = Settings(mapping)
    service = outer._replace(is_off=outer.is_off or _is_off(mapping), protocol=settings.text("protocol").upper())
    if outer.is_in_ports:
        return service
    policy = settings.text("spec.externalTrafficPolicy") or settings.text("externalTrafficPolicy")
    if type_ := _type_in(settings):
        return service._replace(path=path, type=type_, policy=policy)
    key = "".join(steps_of(path)[-1:]).lower()
    is_another = key.startswith("service") or key.endswith("service") or key == "internal" or not outer.type
    return service._replace(path=path, type="", policy=policy) if is_another else service


def _below(service: _Service, holder: dict[str, Any], key: str, path: str) -> _Service:
    """Return what is known of the Service below one key. Some charts have `ports` beside `service`, not inside it."""
    if key == "ports" and not service.type and isinstance(holder.get("service"), dict):
        service = _entered(service, holder["service"], child(path, "service"))
    return service._replace(
        is_in_ports=service.is_in_ports or bool(_OF_PORTS.fullmatch(key) and (key != "spec" or service.type)),
        is_in_collection=(service.is_in_collection and "nodePort" not in holder)
        or bool(_COLLECTION_KEY.fullmatch(key)),
    )


def _doubt(service: _Service, is_health_check: bool, is_known: bool) -> str:
    if not service.type:
        return "the Service's type is not stated beside it, so the port may not be used"
    if is_health_check:
        return "" if service.policy else "the Service's externalTrafficPolicy is not stated beside it"
    if service.type == "loadbalancer" and not (service.is_in_ports or is_known):
        return "some charts use this port only if the Service's type is NodePort"
    return ""


def _port(text: str, field: str, service: _Service, is_known: bool) -> ValuesPort:
    is_health_check = "healthchecknodeport" in field.lower()
    is_used = not service.is_off and service.type in ("", "nodeport", "loadbalancer")
    if is_health_check:
        is_used = is_used and service.type != "nodeport" and service.policy != "Cluster"
    protocol = "UDP" if service.protocol == "UDP" or _UDP.search(field.removeprefix(service.path)) else "TCP"
    doubt = _doubt(service, is_health_check, is_known)
    return ValuesPort(text, field, service.path, "" if is_health_check else protocol, is_used, doubt)


def _is_set(value: Any) -> bool:
    """Whether a value is a port, or a template for one. Charts write 0, null or an empty string for none."""
    if isinstance(value, bool) or not isinstance(value, int | str):
        return False
    text = str(value)
    return bool(re.fullmatch("[1-9][0-9]{0,8}", text) or TEMPLATE.search(text) or UNKNOWN.search(text))


def _found(value: Any, path: str, service: _Service, is_port: bool) -> Iterator[tuple[str, str, _Service]]:
    if isinstance(value, dict):
        service = _entered(service, value, path)
        for key, item in value.items():
            inner = _below(service, value, str(key), path)
            is_a_port = inner.is_in_collection or bool(_PORT_KEY.fullmatch(str(key)))
            yield from _found(item, child(path, str(key)), inner, is_a_port)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _found(item, f"{path}[{index}]", service, is_port)
    elif is_port and _is_set(value):
        yield str(value), path, service
    elif isinstance(value, str) and "odePort" in value and ":" in value and service.depth < _MOST_NESTED_STRINGS:
        for inner_values in mappings_in(value):
            yield from _found(inner_values, path, _Service(is_off=service.is_off, depth=service.depth + 1), False)


def _is_below(field: str, path: str) -> bool:
    return field == path or field.startswith((f"{path}.", f"{path}["))


def has_default_ports(charts: Mapping[str, str], text: str) -> bool:
    """Whether a chart may give a Service a node port although its values name none."""
    return "cilium" in charts and ("useAPIServer" in text or "externalWorkloads" in text)


def ports_in(data: Any, charts: Mapping[str, str], is_whole: bool = True) -> Iterator[ValuesPort]:
    """Yield every node port in some values, used or not. `charts` has the key under which each chart's values are."""
    known = [chart for chart in charts if chart in KNOWN_CHARTS]
    unused: list[str] = []
    for chart in known:
        data = with_defaults(data, chart, charts[chart])
        unused += unused_fields(data, chart, charts[chart])
    for text, field, service in _found(data, "", _Service(), False):
        port = _port(text, field, service, bool(known))
        if any(_is_below(field, path) for path in unused):
            port = port._replace(is_used=False)
        if known and not is_whole:
            port = port._replace(doubt="some of the chart's values are out of sight")
        yield port
