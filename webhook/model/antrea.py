"""Antrea's objects for machines outside the cluster."""

from webhook.model.meta import Model, Object
from webhook.model.net import parse_ip, unmapped


class Interface(Model, frozen=True):
    name: str = ""
    ips: tuple[str, ...] | None = None


class ExternalNodeSpec(Model, frozen=True):
    interfaces: tuple[Interface, ...] = ()


class ExternalNode(Object, frozen=True):
    spec: ExternalNodeSpec = ExternalNodeSpec()

    @property
    def ips(self) -> list[tuple[str, str, int | None]]:
        """Each address: the path of its field, its text, and its value if it has one."""
        return [
            (f"spec.interfaces[{i}].ips[{j}]", text, None if (ip := parse_ip(text)) is None else unmapped(ip))
            for i, interface in enumerate(self.spec.interfaces)
            for j, text in enumerate(interface.ips or ())
        ]
