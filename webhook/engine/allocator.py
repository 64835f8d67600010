"""What hands out load balancers' addresses: how it is asked for one, and when two may share it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from webhook.engine.claim import Claim, Declaration, pin
from webhook.engine.claimant import Claimant
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.service import ExposedService, Service
from webhook.model.shape import child

BALANCERS: tuple[type[Object], ...] = (Service, ExposedService, Gateway)


class Pin(NamedTuple):
    """An address that is asked for by name."""

    field: str
    ip: int


class Balancer(NamedTuple):
    """A Service of type LoadBalancer, a Gateway or a Declaration of one, as an allocator sees it."""

    obj: Object
    annotations: Mapping[str, str]
    ports: frozenset[tuple[str, object]]
    plain_pins: tuple[Pin, ...]  # in fields that belong to no one allocator
    class_name: str = ""
    local: bool = False  # its external traffic policy
    selector: Mapping[str, str] = {}
    assigned: Collection[int] = ()

    def annotation(self, *keys: str) -> str:
        """The value of the first of these spellings that it has."""
        return next((self.annotations[key] for key in keys if key in self.annotations), "")

    def annotated_pins(self, *keys: str) -> Iterator[Pin]:
        """From a list with commas, or a JSON array."""
        for key in [key for key in keys if key in self.annotations][:1]:
            inner = isinstance(self.obj, Gateway) and key in self.obj.spec.infrastructure.annotations
            field = child("spec.infrastructure.annotations" if inner else "metadata.annotations", key)
            yield from pins(field, *self.annotations[key].split(","))


def pins(field: str, *texts: str) -> list[Pin]:
    """0.0.0.0 is no address: it asks kube-vip for DHCP."""
    values = (net.read_ip(text.strip('[]" \n')) for text in texts)
    return [Pin(field, ip) for ip in values if ip]


def external_ips(obj: Object) -> list[Pin]:
    texts = obj.spec.external_ips if isinstance(obj, Service) else ()
    return [each for index, text in enumerate(texts) for each in pins(f"spec.externalIPs[{index}]", text)]


def balancer_of(obj: Object) -> Balancer | None:
    if isinstance(obj, Declaration):
        is_exposed = any(claim.use == "load-balancers" and claim.role == "pin" for claim in obj.claims)
        return Balancer(obj, obj.metadata.annotations, obj.ports, ()) if is_exposed else None
    if isinstance(obj, Gateway):
        spec = obj.spec
        ports = frozenset(("UDP" if each.protocol == "UDP" else "TCP", each.port) for each in spec.listeners)
        asked = [
            each
            for index, address in enumerate(spec.addresses)
            if address.type == "IPAddress"
            for each in pins(f"spec.addresses[{index}].value", address.value)
        ]
        return Balancer(obj, obj.metadata.annotations | spec.infrastructure.annotations, ports, tuple(asked))
    if not isinstance(obj, Service) or obj.spec.type != "LoadBalancer":
        return None
    return Balancer(
        obj,
        obj.metadata.annotations,
        obj.port_numbers,
        tuple(pins("spec.loadBalancerIP", obj.spec.load_balancer_ip)),
        obj.spec.load_balancer_class,
        obj.spec.external_traffic_policy == "Local",
        obj.spec.selector or {},
        dict.fromkeys(obj.ingress_ips),
    )


def repeated_port(one: Balancer, other: Balancer) -> str:
    """Why they cannot share an address, if they have a port in common."""
    return next(
        (f"both have the port {port}/{protocol}" for protocol, port in sorted(one.ports & other.ports, key=str)), ""
    )


@dataclass(frozen=True)
class Allocator:
    """One product's way of pinning."""

    product: str
    annotations: tuple[str, ...]  # how its annotations start. Any of them shows that a Service is meant for it
    pin_keys: tuple[str, ...]  # the spellings of the one that pins, best first
    answers_to: Callable[[str], bool]  # a loadBalancerClass, if one is set
    conflict: Callable[[Balancer, Balancer], str]  # why two cannot share an address; empty if they can
    takes_plain_pins: bool = True  # `spec.loadBalancerIP`, from a Service that has none of its annotations
    checks_pins: bool = True  # it refuses one that is in none of its pools
    pool_refuses: Callable[[Claim, Balancer, int], bool] = lambda *_: False  # though it has that address

    def claimants(self) -> list[Claimant[Any]]:
        def claims(obj: Object) -> Iterator[Claim]:
            if balancer := balancer_of(obj):
                for field, ip in balancer.annotated_pins(*self.pin_keys):
                    yield pin(ip, "load-balancers", field)

        return [
            Claimant(kind, ("load-balancers",), claims, product=self.product) for kind in BALANCERS if self.pin_keys
        ]
