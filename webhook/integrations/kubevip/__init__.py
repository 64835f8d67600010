"""kube-vip: the API's address, and the pools of its cloud provider. It checks no pin, and lets Services share one."""

from collections.abc import Iterator
from typing import Any

from webhook.engine.allocator import Allocator
from webhook.engine.claim import Claim, pool
from webhook.engine.claimant import claimant
from webhook.engine.declarer import chart
from webhook.engine.feature import Feature
from webhook.engine.settings import API_ADDRESS, Said, Settings
from webhook.model import net
from webhook.model.providers.kubevip import PROVIDER, KubeVipConfig
from webhook.model.shape import child


def _pools(data: dict[str, Any], path: str) -> Iterator[Claim]:
    for key, text in data.items():
        for span in net.read_spans(str(text)):
            if key.startswith(KubeVipConfig.READ) and span != net.Span(0, 0):  # that asks for DHCP
                yield pool(span, "load-balancers", child(path, key), product="kube-vip")


@claimant(KubeVipConfig, "load-balancers", pools=True, product="kube-vip")
def pools(config: KubeVipConfig) -> Iterator[Claim]:
    return _pools(config.data, "data")


@chart("kube-vip-cloud-provider", "cm.data", stored_as=KubeVipConfig)
def provider_values(values: Settings) -> Iterator[Said]:
    data = values.at("cm.data")
    yield from _pools(data.data, data.path) if isinstance(data.data, dict) and not values.get("configMapName") else ()


@chart("kube-vip")
def api_address(values: Settings) -> Iterator[Said]:
    if values.is_on("env.cp_enable"):
        yield from values.addresses("env.address" if values.get("env.address") else "config.address", API_ADDRESS)


ALLOCATOR = Allocator(
    "kube-vip",
    annotations=PROVIDER.annotations,
    pin_keys=("kube-vip.io/loadbalancerIPs",),
    answers_to=lambda name: name == "kube-vip.io/kube-vip-class",
    conflict=lambda *_: "",
    checks_pins=False,
)
FEATURE = Feature(claimants=[pools], charts=[provider_values, api_address], allocators=[ALLOCATOR])
