"""The Gateway API's Gateway, as far as it asks for an address."""

from typing import Self

from msgspec.structs import replace

from webhook.model.meta import Model, Object
from webhook.model.providers import LOAD_BALANCER_ANNOTATIONS


class GatewayAddress(Model, frozen=True):
    type: str = "IPAddress"
    value: str = ""


class GatewayListener(Model, frozen=True):
    port: int | str = 0
    protocol: str = ""


class Infrastructure(Model, frozen=True):
    annotations: dict[str, str] = {}  # for the Service that is made for it


class GatewaySpec(Model, frozen=True):
    gateway_class_name: str = ""
    addresses: tuple[GatewayAddress, ...] = ()
    listeners: tuple[GatewayListener, ...] = ()
    infrastructure: Infrastructure = Infrastructure()


class Gateway(Object, frozen=True):
    spec: GatewaySpec = GatewaySpec()

    def substance(self) -> object:
        return self.spec, self.metadata.annotations

    def trimmed(self) -> Self:
        written = self.spec.infrastructure.annotations
        kept = Infrastructure({key: text for key, text in written.items() if key.startswith(LOAD_BALANCER_ANNOTATIONS)})
        return replace(self._keeping(LOAD_BALANCER_ANNOTATIONS, ()), spec=replace(self.spec, infrastructure=kept))
