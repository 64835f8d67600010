"""The settings that decide which Services Cilium's LB-IPAM looks at, from `cilium-config` and the chart's values."""

import re
from collections.abc import Iterator, Mapping

from webhook.engine.allocator import Balancer, Ignored
from webhook.engine.allocator_settings import declared_settings, settings_fact
from webhook.engine.claim import Declaration, Fact
from webhook.engine.settings import Settings
from webhook.model.providers.cilium import CiliumConfig
from webhook.model.shape import child
from webhook.model.templates import UNKNOWN
from webhook.model.text import quoted
from webhook.state.state import State

# Each class is served only while its feature is on.
CLASSES = {
    "io.cilium/bgp-control-plane": "enable-bgp-control-plane",
    "io.cilium/l2-announcer": "enable-l2-announcements",
}
PROTOCOLS_DIFFER = "bpf-lb-proto-diff"
# This is not a key of the ConfigMap. It is absent if no release is in sight, and empty if the releases leave it open.
MINOR_VERSION = "minor-version"
_ONE_MINOR_VERSION = re.compile(r"[~=]?v?1\.([0-9]{1,3})\.(?:[0-9]+|[xX*])")
_ENABLED, _DEFAULT_IPAM, _PROXY_NAME = "enable-lb-ipam", "default-lb-service-ipam", "k8s-service-proxy-name"
_PROXY_LABEL = "service.kubernetes.io/service-proxy-name"
_CHART_KEYS = {
    _ENABLED: "enableLBIPAM",
    _DEFAULT_IPAM: "defaultLBServiceIPAM",
    _PROXY_NAME: "k8s.serviceProxyName",
    PROTOCOLS_DIFFER: "loadBalancer.protocolDifferentiation.enabled",
    "enable-bgp-control-plane": "bgpControlPlane.enabled",
    "enable-l2-announcements": "l2announcements.enabled",
}


def _minor_version(values: Settings) -> str:
    """Return the minor version of the operator that a release runs. It is the chart's, unless the image is replaced."""
    version = _ONE_MINOR_VERSION.fullmatch(values.chart_version)
    has_own_image = values.get("operator.image.tag") or values.get("operator.image.override")
    return version[1] if version and not has_own_image else ""


def settings_in_values(values: Settings) -> Iterator[Fact]:
    yield Fact("cilium-version", _minor_version(values))
    written = {key: values.get(path) for key, path in _CHART_KEYS.items()}
    settings = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in written.items()
        if value is not None
    }
    if settings:
        yield settings_fact("cilium", settings)


def settings_of(state: State) -> Mapping[str, str]:
    """A release's values win over the ConfigMap, which they are about to rewrite. A missing key is not known."""
    settings: dict[str, str] = {}
    for config in state.store(CiliumConfig):
        # The chart leaves out a feature that is off. Without this key, it may be a snapshot that kept none of them.
        if _ENABLED in config.data:
            settings |= dict.fromkeys(CLASSES.values(), "false")
        settings |= config.data
    for declaration in state.store(Declaration):
        settings |= declared_settings(declaration, "cilium")
    versions = {release.facts.get("cilium-version") for release in state.store(Declaration)} - {None}
    if versions:
        settings[MINOR_VERSION] = (versions.pop() or "") if len(versions) == 1 else ""
    return {key: value for key, value in settings.items() if not UNKNOWN.search(value)}


def _for_another_proxy(balancer: Balancer, own_name: str) -> Ignored | None:
    labels, field = balancer.labels, child("metadata.labels", _PROXY_LABEL)
    if not own_name and _PROXY_LABEL in labels.known:
        return Ignored(field, f"Cilium does not see a Service that has the label {_PROXY_LABEL}")
    if own_name and labels.are_all and labels.known.get(_PROXY_LABEL) != own_name:
        return Ignored(field, f"Cilium sees only the Services whose label {_PROXY_LABEL} is {quoted(own_name)}")
    return None


def ignores(balancer: Balancer, settings: Mapping[str, str]) -> Ignored | None:
    field, default = "spec.loadBalancerClass", settings.get(_DEFAULT_IPAM, "lbipam")
    if settings.get(_ENABLED) == "false":
        return Ignored("spec.type", f"Cilium's LB-IPAM is off, since {_ENABLED} is false")
    if (feature := CLASSES.get(balancer.class_name)) and settings.get(feature) == "false":
        return Ignored(field, f"Cilium serves the class {balancer.class_name} only while {feature} is true")
    # Like its labels, the class of a Service that a chart or a Gateway makes is not known.
    if not balancer.class_name and default != "lbipam" and balancer.labels.are_all:
        why = f"Cilium's pools serve no Service without a class, since {_DEFAULT_IPAM} is {quoted(default)}"
        return Ignored(field, why, is_served_otherwise=default == "nodeipam")
    return _for_another_proxy(balancer, settings.get(_PROXY_NAME, ""))
