"""The table of kinds. Watches, RBAC, registrations and the readers of files all follow from it."""

from typing import Any, NamedTuple

import msgspec

from webhook.model import antrea, cilium, core, discovery, karmada, mesh, networking, plumbing, service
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

    @property
    def name(self) -> str:
        return self.model.__name__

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

# What rules and controllers read.
SUBJECTS = (
    Kind(networking.ServiceCIDR, "networking.k8s.io", _NETWORKING, "servicecidrs", essential=True),
    Kind(networking.IPAddress, "networking.k8s.io", _NETWORKING, "ipaddresses", essential=True, only_blocks=True),
    Kind(service.Service, "", ("v1",), "services", namespaced=True, admit_if=_MESH_ANNOTATED, essential=True),
    Kind(core.Namespace, "", ("v1",), "namespaces"),
    Kind(core.Node, "", ("v1",), "nodes"),
    Kind(antrea.ExternalNode, "crd.antrea.io", ("v1alpha1",), "externalnodes", namespaced=True, custom=True),
    Kind(antrea.ExternalEntity, "crd.antrea.io", ("v1alpha2",), "externalentities", namespaced=True, custom=True),
    Kind(karmada.Work, "work.karmada.io", ("v1alpha1",), "works", namespaced=True, custom=True, admit_if=_EXPORTS),
    Kind(discovery.EndpointSlice, "discovery.k8s.io", ("v1",), "endpointslices", namespaced=True),
    Kind(core.Pod, "", ("v1",), "pods", namespaced=True),
    Kind(cilium.CiliumEndpoint, "cilium.io", ("v2",), "ciliumendpoints", namespaced=True, custom=True),
    Kind(cilium.CiliumEndpointSlice, "cilium.io", ("v2alpha1",), "ciliumendpointslices", custom=True),
    Kind(cilium.CiliumNode, "cilium.io", ("v2",), "ciliumnodes", custom=True),
)
_PLUMBING = (
    Kind(plumbing.Secret, "", ("v1",), "secrets", namespaced=True),
    Kind(plumbing.Lease, "coordination.k8s.io", ("v1",), "leases", namespaced=True),
    Kind(plumbing.ValidatingWebhookConfiguration, _ADMISSION, ("v1",), "validatingwebhookconfigurations"),
    Kind(plumbing.MutatingWebhookConfiguration, _ADMISSION, ("v1",), "mutatingwebhookconfigurations"),
)

KINDS: dict[type[Object], Kind] = {kind.model: kind for kind in SUBJECTS + _PLUMBING}
_BY_NAME = {kind.name: kind for kind in SUBJECTS}


def subject_named(name: str, group: str | None = None) -> Kind | None:
    """Names are not unique across groups: Knative has a Service too."""
    kind = _BY_NAME.get(name)
    return kind if kind and group in (None, kind.group) else None


def manifest_of(obj: Object, version: str | None = None) -> dict[str, Any]:
    kind = KINDS[type(obj)]
    return {"apiVersion": kind.api_version(version), "kind": kind.name, **msgspec.to_builtins(obj)}
