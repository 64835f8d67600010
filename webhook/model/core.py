"""Objects of the core API group."""

from typing import Self

from msgspec import field
from msgspec.structs import replace

from webhook.model.meta import Model, Object


class ServiceSpec(Model, frozen=True):
    type: str = "ClusterIP"
    cluster_ip: str = field(default="", name="clusterIP")
    cluster_ips: tuple[str, ...] = field(default=(), name="clusterIPs")


class Service(Object, frozen=True):
    spec: ServiceSpec = ServiceSpec()

    @property
    def cluster_ips(self) -> list[str]:
        """Empty for a headless Service, and for a manifest that leaves the choice to the server."""
        listed = dict.fromkeys((self.spec.cluster_ip, *self.spec.cluster_ips))
        return [ip for ip in listed if ip not in ("", "None")]

    def trimmed(self) -> Self:
        return self._keeping(labels=())

    def inheriting(self, stored: Self) -> Self:
        spec = self.spec
        if spec.type == "ExternalName" or spec.cluster_ips or spec.cluster_ip not in ("", stored.spec.cluster_ip):
            return self
        kept = replace(spec, cluster_ip=stored.spec.cluster_ip, cluster_ips=stored.spec.cluster_ips)
        return replace(self, spec=kept)
