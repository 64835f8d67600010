"""The table of kinds. Watches, RBAC, registrations and the readers of files all follow from it."""

from typing import Any, NamedTuple

import msgspec

from webhook.model import (
    antrea,
    calico,
    cilium,
    configmaps,
    core,
    discovery,
    gateway,
    karmada,
    mesh,
    metallb,
    networking,
    plumbing,
    service,
)
from webhook.model.meta import Object


class Kind(NamedTuple):
    """A model, and where the API serves it."""

    model: type[Object]
    group: str
    versions: tuple[str, ...]  # best first; all have the fields that the model reads
    plural: str
    namespaced: bool = False
    custom: bool = False  # comes from a CRD, so a cluster may lack it
    admit_if: str = ""  # CEL that narrows what an integration sends to the webhook
    essential: bool = False  # without it there is nothing to say. Any other kind may merely be unknown
    # One that came and went can only delay a release, so a cache that equals a consistent list may stand in for it.
    # A range that did so would pass for cover.
    only_blocks: bool = False
    # Every release lists it. So its list is compressed, which saves `serve` a third of the work, and the last is kept.
    listed_often: bool = False
    optional: bool = False  # a state without it, or an install without the right to list it, is judged without it
    only_named: str = ""  # the one object, in any namespace, that the model is for
    # Another way to list the objects of that model. `serve` watches it apart; elsewhere its objects are that model's.
    view_of: type[Object] | None = None
    most_values: int = 0  # that `serve` keeps of one object; 0 for no limit. See `limits.py`

    @property
    def name(self) -> str:
        return self.model.KIND

    @property
    def for_kubectl(self) -> str:
        shared = self.name != self.model.__name__ and self.group
        return f"{self.plural}.{self.group}" if shared else self.name.lower()

    def api_version(self, version: str | None = None) -> str:
        return f"{self.group}/{version or self.versions[0]}".removeprefix("/")


_NETWORKING = ("v1", "v1beta1", "v1alpha1")
_ADMISSION = "admissionregistration.k8s.io"
_MESH_ANNOTATED = (
    f"has(object.metadata.annotations) && {list(mesh.ANNOTATIONS)}.exists(key, key in object.metadata.annotations)"
)
_EXPORTS = (
    "[object, oldObject].exists(o, o != null && has(o.metadata.labels) && "
    f"'{karmada.SERVICE_NAME}' in o.metadata.labels)"
)


_FEW = 256  # values, in a kind that applications have
_MANY = 4096  # in a pool or a machine
_MOST = 16384  # in a pool that lists every address that it has handed out


def _provider(
    model: type[Object], group: str, versions: tuple[str, ...], plural: str, namespaced: bool = False, most: int = _MANY
) -> Kind:
    return Kind(model, group, versions, plural, namespaced, custom=True, optional=True, most_values=most)


def _config_map(model: type[Object], name: str) -> Kind:
    return Kind(model, "", ("v1",), "configmaps", namespaced=True, optional=True, only_named=name, most_values=_MANY)


# What rules and controllers read.
SUBJECTS = (
    Kind(networking.ServiceCIDR, "networking.k8s.io", _NETWORKING, "servicecidrs", essential=True, listed_often=True),
    Kind(networking.IPAddress, "networking.k8s.io", _NETWORKING, "ipaddresses", essential=True, only_blocks=True),
    Kind(service.Service, "", ("v1",), "services", namespaced=True, admit_if=_MESH_ANNOTATED, essential=True),
    Kind(core.Namespace, "", ("v1",), "namespaces"),
    Kind(core.Node, "", ("v1",), "nodes", most_values=_MANY),
    Kind(
        antrea.ExternalNode,
        "crd.antrea.io",
        ("v1alpha1",),
        "externalnodes",
        namespaced=True,
        custom=True,
        most_values=_MANY,
    ),
    Kind(antrea.ExternalEntity, "crd.antrea.io", ("v1alpha2",), "externalentities", namespaced=True, custom=True),
    Kind(karmada.Work, "work.karmada.io", ("v1alpha1",), "works", namespaced=True, custom=True, admit_if=_EXPORTS),
    Kind(discovery.EndpointSlice, "discovery.k8s.io", ("v1",), "endpointslices", namespaced=True),
    Kind(core.Pod, "", ("v1",), "pods", namespaced=True),
    Kind(cilium.CiliumEndpoint, "cilium.io", ("v2",), "ciliumendpoints", namespaced=True, custom=True),
    Kind(cilium.CiliumEndpointSlice, "cilium.io", ("v2alpha1",), "ciliumendpointslices", custom=True),
    _provider(cilium.CiliumNode, "cilium.io", ("v2",), "ciliumnodes"),
    _provider(cilium.CiliumPodIPPool, "cilium.io", ("v2alpha1", "v2"), "ciliumpodippools"),
    _provider(cilium.CiliumLoadBalancerIPPool, "cilium.io", ("v2", "v2alpha1"), "ciliumloadbalancerippools"),
    _provider(calico.CalicoIPPool, "crd.projectcalico.org", ("v1",), "ippools"),
    _provider(calico.IPAMBlock, "crd.projectcalico.org", ("v1",), "ipamblocks"),
    _provider(calico.BGPConfiguration, "crd.projectcalico.org", ("v1",), "bgpconfigurations"),
    _provider(calico.Installation, "operator.tigera.io", ("v1",), "installations"),
    _provider(antrea.AntreaIPPool, "crd.antrea.io", ("v1beta1", "v1alpha2"), "ippools", most=_MOST),
    _provider(antrea.ExternalIPPool, "crd.antrea.io", ("v1beta1", "v1alpha2"), "externalippools"),
    _provider(antrea.Egress, "crd.antrea.io", ("v1beta1", "v1alpha2"), "egresses", most=_FEW),
    _provider(metallb.IPAddressPool, "metallb.io", ("v1beta1",), "ipaddresspools", namespaced=True),
    _provider(gateway.Gateway, "gateway.networking.k8s.io", ("v1", "v1beta1"), "gateways", namespaced=True, most=_FEW),
    _config_map(configmaps.CiliumConfig, "cilium-config"),
    _config_map(configmaps.KubeVipConfig, "kubevip"),
    _config_map(configmaps.KubeadmConfig, "kubeadm-config"),
)
VIEWS = (
    _provider(calico.CalicoV3IPPool, "projectcalico.org", ("v3",), "ippools")._replace(view_of=calico.CalicoIPPool),
    Kind(
        service.ExposedService,
        "",
        ("v1",),
        "services",
        namespaced=True,
        optional=True,
        view_of=service.Service,
        most_values=_FEW,
    ),
)
_PLUMBING = (
    Kind(plumbing.Secret, "", ("v1",), "secrets", namespaced=True),
    Kind(plumbing.Lease, "coordination.k8s.io", ("v1",), "leases", namespaced=True),
    Kind(plumbing.ValidatingWebhookConfiguration, _ADMISSION, ("v1",), "validatingwebhookconfigurations"),
    Kind(plumbing.MutatingWebhookConfiguration, _ADMISSION, ("v1",), "mutatingwebhookconfigurations"),
)

KINDS: dict[type[Object], Kind] = {kind.model: kind for kind in SUBJECTS + VIEWS + _PLUMBING}
_BY_TYPE = {(kind.name, kind.group, kind.only_named): KINDS[kind.view_of or kind.model] for kind in SUBJECTS + VIEWS}


def subject_named(name: str, group: str | None = None, object_name: str = "") -> Kind | None:
    """Names are not unique across groups: Knative has a Service too. Without a group, the first of that name."""
    if group is None:
        return next((kind for kind in SUBJECTS if kind.name == name), None)
    return _BY_TYPE.get((name, group, "")) or _BY_TYPE.get((name, group, object_name))


def manifest_of(obj: Object, version: str | None = None) -> dict[str, Any]:
    kind = KINDS[type(obj)]
    return {"apiVersion": kind.api_version(version), "kind": kind.name, **msgspec.to_builtins(obj)}
