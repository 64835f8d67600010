"""The labels and annotations that say how a Service's traffic is routed. Its helpers get these, and no others, so that
no GitOps tool or ServiceMonitor claims them."""

from collections.abc import Iterable
from typing import Any

from webhook.model.text import quoted

# How the keys start.
_CARRIED = (
    *("service.kubernetes.io/service-proxy-name", "service.kubernetes.io/topology-"),
    "endpointslice.kubernetes.io/skip-mirror",
    *("istio.io/use-waypoint", "istio.io/ingress-use-waypoint", "networking.istio.io/"),
    *("service.cilium.io/", "config.linkerd.io/", "balancer.linkerd.io/"),
)
# Other clusters' endpoints join such a Service by its name.
_GLOBAL = ("service.cilium.io/global", "io.cilium/global-service", "istio.io/global")
_WAYPOINT = "istio.io/use-waypoint"


def carried(obj: dict[str, Any]) -> dict[str, dict[str, str]]:
    return {
        part: {key: text for key, text in obj["metadata"].get(part, {}).items() if key.startswith(_CARRIED)}
        for part in ("labels", "annotations")
    }


def cannot_be_carried(service: dict[str, Any], authorization_policies: Iterable[dict[str, Any]] | None) -> str:
    """Why a helper would not be treated as the Service is; empty if it would. The policies are Istio's, of the
    Service's namespace, or None if they cannot be listed."""
    meta = service["metadata"]
    marks = meta.get("labels", {}) | meta.get("annotations", {})
    if key := next((key for key in _GLOBAL if marks.get(key, "").lower() == "true"), None):
        return f"it is global ({key}), and a Service of another name would get no endpoints from other clusters"
    if authorization_policies is None and marks.get(_WAYPOINT, "none") != "none":
        return "it has a waypoint, and you may not list the AuthorizationPolicies that a bridge would get around"
    for policy in authorization_policies or ():
        spec = policy.get("spec", {})
        targets = [spec.get("targetRef") or {}, *(spec.get("targetRefs") or ())]
        if any((target.get("kind"), target.get("name")) == ("Service", meta["name"]) for target in targets):
            return f"AuthorizationPolicy {quoted(policy['metadata']['name'])} names it, and would not guard a bridge"
    return ""
