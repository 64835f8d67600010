"""What some well-known charts do with the node ports in their values: their defaults, and the ports they leave out."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from webhook.engine.settings import Settings
from webhook.model.shape import child, nested
from webhook.repository.plain import merged

_LOAD_BALANCER, _CLUSTER_IP = {"type": "LoadBalancer"}, {"type": "ClusterIP"}
_OFF = {"enabled": False}
_EXPOSED = {"expose": {"default": True}}


class _Chart(NamedTuple):
    defaults: Callable[[Settings], dict[str, Any]]  # as far as they decide whether a node port is used
    unused: Callable[[Settings], Iterator[Settings]]  # the values that it leaves out because of a setting elsewhere


def _children(values: Settings) -> dict[str, Settings]:
    keys = map(str, values.data) if isinstance(values.data, dict) else ()
    return {key: values.at(child("", key)) for key in keys}


def _traefiks_defaults(_: Settings) -> dict[str, Any]:
    return {"service": _LOAD_BALANCER, "ports": {"web": _EXPOSED, "websecure": _EXPOSED}}


def _traefiks_unused(values: Settings) -> Iterator[Settings]:
    """Only `web` and `websecure` are on a Service without being told so."""
    return (port for port in _children(values.at("ports")).values() if not port.get("expose"))


def _nginxs_defaults(values: Settings) -> dict[str, Any]:
    internal = _OFF | {"type": values.text("controller.service.type", "LoadBalancer")}
    metrics = _OFF | {"service": _CLUSTER_IP}
    return {"controller": {"service": _LOAD_BALANCER | {"internal": internal}, "metrics": metrics}}


def _nginxs_unused(values: Settings) -> Iterator[Settings]:
    service, internal = values.at("controller.service"), values.at("controller.service.internal")
    if service.text("external.enabled").lower() == "false":
        yield from (service.at("nodePorts"), service.at("healthCheckNodePort"))
    if not internal.get("annotations"):
        yield internal
    for ports in (service.at("nodePorts"), internal.at("nodePorts")):
        for name, switch in (("http", "enableHttp"), ("https", "enableHttps")):
            if service.text(switch).lower() == "false" or service.text("type") == "ClusterIP":
                yield ports.at(name)
        for protocol in ("tcp", "udp"):
            forwarded = _children(values.at(protocol))
            yield from (port for number, port in _children(ports.at(protocol)).items() if number not in forwarded)


def _ciliums_defaults(_: Settings) -> dict[str, Any]:
    return {
        "ingressController": _OFF | {"service": _LOAD_BALANCER},
        "clustermesh": {"apiserver": {"service": {"type": "NodePort", "nodePort": 32379}}},
        "hubble": {name: _OFF | {"service": _CLUSTER_IP} for name in ("relay", "ui")},
    }


def _ciliums_unused(values: Settings) -> Iterator[Settings]:
    mesh = values.at("clustermesh.apiserver.service")
    is_made = values.is_on("clustermesh.useAPIServer") or values.is_on("externalWorkloads.enabled")
    if not is_made or mesh.is_on("externallyCreated") or mesh.text("type") != "NodePort":
        yield mesh
    if values.is_on("ingressController.hostNetwork.enabled"):
        yield values.at("ingressController.service")


KNOWN_CHARTS = {
    "traefik": _Chart(_traefiks_defaults, _traefiks_unused),
    "ingress-nginx": _Chart(_nginxs_defaults, _nginxs_unused),
    "cilium": _Chart(_ciliums_defaults, _ciliums_unused),
}


def _own_values(data: Any, key: str) -> Settings:
    return Settings(data).at(child("", key)) if key else Settings(data)


def with_defaults(data: Any, chart: str, key: str) -> Any:
    """Merge some values over a known chart's defaults. `key` is the one under which the chart has its own, if any."""
    defaults = KNOWN_CHARTS[chart].defaults(_own_values(data, key))
    return merged(nested([key] if key else [], defaults), data)


def unused_fields(data: Any, chart: str, key: str) -> list[str]:
    """Return the paths in some values below which a known chart gives no Service a node port."""
    return [values.path for values in KNOWN_CHARTS[chart].unused(_own_values(data, key))]
