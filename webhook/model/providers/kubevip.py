"""The pools of kube-vip's cloud provider."""

from webhook.model.configmaps import ConfigMap
from webhook.model.kind import Provider, config_map


class KubeVipConfig(ConfigMap, frozen=True):
    READ = ("cidr-", "range-")


PROVIDER = Provider("kube-vip", [config_map(KubeVipConfig, "kubevip")], annotations=("kube-vip.io/",))
