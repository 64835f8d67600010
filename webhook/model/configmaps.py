"""The ConfigMaps that define pools. Each is a kind of its own here, and keeps only the entries that are read."""

import re
from typing import ClassVar, Self

from msgspec.structs import replace

from webhook.model.meta import Object

_POD_SUBNET = re.compile(
    r"""(?m)^(?![ \t]*#)[^#\n]*?\bpodSubnet["']?: *["']?([0-9a-fA-F:./]+(?:, *[0-9a-fA-F:.]+/[0-9]+)?)"""
)


class _ConfigMap(Object, frozen=True):
    KIND = "ConfigMap"
    READ: ClassVar[tuple[str, ...]] = ()  # how the keys that are read start
    data: dict[str, str] = {}

    def substance(self) -> object:
        return self.data

    def trimmed(self) -> Self:
        return replace(self._keeping(labels=()), data={k: v for k, v in self.data.items() if k.startswith(self.READ)})


class CiliumConfig(_ConfigMap, frozen=True):
    READ = ("ipam", "cluster-pool-", "enable-ipv4", "enable-ipv6", "ces-controller-mode", "disable-endpoint-crd")

    @property
    def slices_from_pods(self) -> bool:
        return self.data.get("ces-controller-mode") == "slim" or self.data.get("disable-endpoint-crd") == "true"


class KubeVipConfig(_ConfigMap, frozen=True):
    READ = ("cidr-", "range-")


class KubeadmConfig(_ConfigMap, frozen=True):
    @property
    def pod_subnet(self) -> str:
        found = _POD_SUBNET.search(self.data.get("ClusterConfiguration", ""))
        return found[1] if found else ""

    def trimmed(self) -> Self:
        kept = {"ClusterConfiguration": f'networking: {{podSubnet: "{self.pod_subnet}"}}'}
        return replace(self._keeping(labels=()), data=kept if self.pod_subnet else {})
