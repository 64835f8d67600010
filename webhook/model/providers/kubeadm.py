"""kubeadm's record of the pod subnet."""

import re
from typing import Self

from msgspec.structs import replace

from webhook.model.configmaps import ConfigMap
from webhook.model.kind import Provider, config_map

_POD_SUBNET = re.compile(
    r"""(?m)^(?![ \t]*#)[^#\n]*?\bpodSubnet["']?: *["']?([0-9a-fA-F:./]+(?:, *[0-9a-fA-F:.]+/[0-9]+)?)"""
)


class KubeadmConfig(ConfigMap, frozen=True):
    @property
    def pod_subnet(self) -> str:
        found = _POD_SUBNET.search(self.data.get("ClusterConfiguration", ""))
        return found[1] if found else ""

    def trimmed(self) -> Self:
        kept = {"ClusterConfiguration": f'networking: {{podSubnet: "{self.pod_subnet}"}}'}
        return replace(self._keeping(labels=()), data=kept if self.pod_subnet else {})


PROVIDER = Provider("kubeadm", [config_map(KubeadmConfig, "kubeadm-config")])
