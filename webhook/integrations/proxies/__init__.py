"""Network plugins that replace kube-proxy and keep their own copy of the Service range. Nodes' annotations show
them."""

from webhook.engine.context import Caveat
from webhook.engine.feature import Feature
from webhook.model.core import PLUGIN_ANNOTATIONS, Node
from webhook.model.net import Prefix
from webhook.state.index import Groups, Index
from webhook.state.state import State

OVN, KUBE_OVN, KUBE_ROUTER = PLUGIN_ANNOTATIONS
_SAYS = {
    OVN: "OVN-Kubernetes does not follow a second ServiceCIDR, and OpenShift refuses one",
    KUBE_OVN: "kube-ovn up to v1.16 follows only its --service-cluster-ip-range, and not a second ServiceCIDR",
    KUBE_ROUTER: "kube-router follows only its --service-cluster-ip-range, and not a second ServiceCIDR",
}
BY_PLUGIN = Index(Node, Groups, lambda node: node.plugins)


def _not_followed(state: State, _: Prefix | None) -> str:
    return next((says for plugin, says in _SAYS.items() if state.store(Node).index(BY_PLUGIN).count(plugin)), "")


FEATURE = Feature(caveats=[Caveat(BY_PLUGIN, _not_followed)])
