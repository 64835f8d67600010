"""kubeadm: the pod subnet, in its file and in the record that it keeps in the cluster."""

from collections.abc import Iterator
from typing import Any

from webhook.engine.claim import NODE_IPAM, Claim, Origin
from webhook.engine.claimant import claimant, declarer
from webhook.engine.feature import Feature
from webhook.model.net import read_spans
from webhook.model.providers.kubeadm import KubeadmConfig
from webhook.model.shape import value_at


def _pod_subnet(text: str, field: str) -> Iterator[Claim]:
    for span in read_spans(text):
        yield Claim(span, "pods", "pool", "the pod subnet", Origin(field), product=NODE_IPAM, declared=True)


@claimant(KubeadmConfig, "pods", pools=True, product=NODE_IPAM)
def recorded(config: KubeadmConfig) -> Iterator[Claim]:
    return _pod_subnet(config.pod_subnet, "data.ClusterConfiguration")


@declarer("ClusterConfiguration", "kubeadm.k8s.io", stored_as=KubeadmConfig)
def written(document: dict[str, Any]) -> Iterator[Claim]:
    return _pod_subnet(str(value_at(document, "networking.podSubnet")), "networking.podSubnet")


FEATURE = Feature(claimants=[recorded], declarers=[written])
