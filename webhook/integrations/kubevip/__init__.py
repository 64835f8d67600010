"""kube-vip: the pools of its cloud provider. It checks no pin, and lets any Services share one."""

from collections.abc import Iterator

from webhook.engine.allocator import Allocator
from webhook.engine.claim import Claim, pool
from webhook.engine.claimant import claimant
from webhook.engine.feature import Feature
from webhook.model import net
from webhook.model.providers.kubevip import PROVIDER, KubeVipConfig
from webhook.model.shape import child


@claimant(KubeVipConfig, "load-balancers", pools=True, product="kube-vip")
def pools(config: KubeVipConfig) -> Iterator[Claim]:
    for key, text in config.data.items():
        for span in net.read_spans(text):
            if key.startswith(config.READ) and span != net.Span(0, 0):  # that asks for DHCP
                yield pool(span, "load-balancers", child("data", key))


ALLOCATOR = Allocator(
    "kube-vip",
    annotations=PROVIDER.annotations,
    pin_keys=("kube-vip.io/loadbalancerIPs",),
    answers_to=lambda name: name == "kube-vip.io/kube-vip-class",
    conflict=lambda *_: "",
    checks_pins=False,
)
FEATURE = Feature(claimants=[pools], allocators=[ALLOCATOR])
