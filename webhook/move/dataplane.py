"""How a cluster routes and names its Services, as far as its ConfigMaps and kube-proxy's flags tell."""

import re
from typing import NamedTuple
from urllib.parse import urlencode

from webhook.kube.api import Api
from webhook.model.names import is_dns_subdomain
from webhook.model.net import FAMILIES, Family
from webhook.move.bodies import Json, family
from webhook.move.client import get_if_allowed, items_if_allowed

_CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps/{}"
_CILIUM_CONFIGS = "/api/v1/configmaps?" + urlencode({"fieldSelector": "metadata.name=cilium-config"})
_FELIX = "/apis/crd.projectcalico.org/v1/felixconfigurations/default"
_PROXY_PODS = "/api/v1/namespaces/kube-system/pods?limit=1&labelSelector={}%3Dkube-proxy"


class Dataplane(NamedTuple):
    is_known: bool = False  # kube-proxy's settings were found
    ipvs: bool = False
    no_external_ips: str = ""  # why they would do harm here
    domain: str = ""
    pod_families: tuple[Family, ...] = tuple(FAMILIES)  # in which kube-proxy can tell a pod's connection from others


def dataplane_of(
    config: str, flags: str, cilium: dict[str, str], corefile: str, antrea: str = "", felix: Json | None = None
) -> Dataplane:
    """`config` and `flags` are kube-proxy's, and `felix` is the spec of Calico's FelixConfiguration."""

    def setting(key: str, flag: str) -> str:
        found = re.search(rf"""(?m)(?:^["']?{key}["']?:[ \t]*|--{flag}[= ])["']?([^\s"'#]*)""", f"{config}\n{flags}")
        return found[1] if found else ""

    is_known = bool(re.search("KubeProxyConfiguration|clusterCIDR", config) or (flags and "--config" not in flags))
    detection = setting("detectLocalMode", "detect-local-mode")
    cidrs = setting("clusterCIDR", "cluster-cidr").split(",")
    by_cidr = is_known and detection in ("", "ClusterCIDR")
    pod_families = tuple(family(cidr) for cidr in cidrs if cidr) if by_cidr else tuple(FAMILIES)
    why = ""
    if cilium.get("kube-proxy-replacement", "").lower() in ("true", "strict"):
        why = "Cilium replaces kube-proxy, and lets only one Service have an address and port"
    elif felix and felix.get("bpfEnabled"):
        why = "Calico's eBPF mode replaces kube-proxy, and they are untested there"
    elif re.search(r"(?m)^\s*proxyAll:\s*true\b", antrea):
        why = "Antrea's proxyAll routes them in place of kube-proxy, and they are untested there"
    elif not pod_families:
        why = "kube-proxy has no clusterCIDR, so it would drop pods' connections to an external IP"
    found = re.search(r"(?m)^\s*kubernetes\s+([a-z0-9.-]*[a-z0-9])", corefile)
    domain = found[1] if found and is_dns_subdomain(found[1]) else ""
    return Dataplane(is_known, setting("mode", "proxy-mode") == "ipvs", why, domain, pod_families)


async def read_dataplane(api: Api) -> Dataplane:
    async def text(*names: str) -> str:
        found = [await get_if_allowed(api, _CONFIG_MAPS.format(name)) for name in names]
        return "\n".join(value for each in found for value in each.get("data", {}).values())

    lists = [await get_if_allowed(api, _PROXY_PODS.format(label)) for label in ("k8s-app", "component")]
    containers = [pod["spec"]["containers"][0] for each in lists for pod in each.get("items") or ()]
    flags = " ".join(word for each in containers for word in (*each.get("command", ()), *each.get("args", ())))
    cilium = await items_if_allowed(api, _CILIUM_CONFIGS) or [
        await get_if_allowed(api, _CONFIG_MAPS.format("cilium-config"))
    ]
    config = await text("kube-proxy", "kube-proxy-config")
    corefile, antrea, felix = await text("coredns"), await text("antrea-config"), await get_if_allowed(api, _FELIX)
    return dataplane_of(config, flags, cilium[0].get("data", {}), corefile, antrea, felix.get("spec"))
