"""Describes an allocator, which hands out load-balancer addresses.

This module defines how a Service asks one for an address, and the rules by which it answers.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from webhook.engine.announcer import Announcer
from webhook.engine.claim import EXTERNAL_IPS, Claim, Declaration, assigned, pin
from webhook.engine.claimant import Claimant
from webhook.model import net
from webhook.model.gateway import Gateway, Implementation
from webhook.model.meta import Object
from webhook.model.selectors import Labels, Selector
from webhook.model.service import ExposedService, Service
from webhook.model.shape import FieldError, child
from webhook.model.text import quoted
from webhook.state.state import State

PLAIN_PIN = "loadBalancerIP"  # the annotation of a Declaration that stands for spec.loadBalancerIP
# This annotation of a Declaration has a sharing key that is in the chart's own spelling, or is set for all its
# Services.
OWN_SHARING_KEY = "sharingKey"


class Pin(NamedTuple):
    """A specific address that a load balancer asks for, with the field that asks for it."""

    field: str
    ip: int


class PinText(NamedTuple):
    """The text of a pin before it is parsed, with the field that it is written in."""

    field: str
    text: str


class Balancer(NamedTuple):
    """A Service of type LoadBalancer, a Gateway or a Declaration of one, as an allocator sees it."""

    obj: Object
    annotations: Mapping[str, str]
    ports: frozenset[tuple[str, object]]
    generic_pin_texts: tuple[PinText, ...]  # pins in fields that belong to no one allocator
    class_name: str = ""
    local: bool = False  # whether its external traffic policy is Local
    selector: Mapping[str, str] = {}
    assigned: Collection[int] = ()
    families: tuple[str, ...] = ()
    family_policy: str = ""
    implementation: Implementation = ""  # set only for a Gateway
    settings: Mapping[str, str] = {}  # its allocator's settings, filled in once the allocator is chosen

    @property
    def labels(self) -> Labels:
        """The Service's labels. They are unknown if the Service will be created from a Gateway or a chart's values."""
        return Labels.of(self.obj) if isinstance(self.obj, Service) else Labels({}, are_all=False)

    @property
    def generic_pins(self) -> list[Pin]:
        return [parsed_pin for field, text in self.generic_pin_texts for parsed_pin in pins(field, text)]

    def annotation(self, *keys: str) -> str:
        """Return the value of the first of these annotations that is present, or an empty string."""
        return next((self.annotations[key] for key in keys if key in self.annotations), "")

    def pin_annotation(self, *keys: str) -> PinText | None:
        """Return the first of these annotations that is present, with its field. Return None if there is no value."""
        key = next((key for key in keys if key in self.annotations), None)
        if key is None or not self.annotations[key]:
            return None
        inner = isinstance(self.obj, Gateway) and key in self.obj.spec.infrastructure.annotations
        field = child("spec.infrastructure.annotations" if inner else "metadata.annotations", key)
        return PinText(field, self.annotations[key])


def pins(field: str, *texts: str) -> list[Pin]:
    """Return a pin for each text that is an address. 0.0.0.0 is left out, because it asks kube-vip to use DHCP."""
    values = (net.read_ip(text.strip('[]" \n')) for text in texts)
    return [Pin(field, ip) for ip in values if ip]


def may_be_exposed(obj: Object) -> bool:
    """Return whether an object may have an external address. Most Services have only a ClusterIP, and do not."""
    return not isinstance(obj, Service) or obj.is_exposed


def balancer_of(obj: Object, gateway_controllers: Mapping[str, str] = {}) -> Balancer | None:
    """Return the load balancer that an object asks for, or None if it asks for none."""
    if isinstance(obj, Declaration):
        if not any(claim.use == "load-balancers" and claim.role in ("pin", "copy") for claim in obj.claims):
            return None
        texts = obj.metadata.annotations.get(PLAIN_PIN, "").split(",")
        return Balancer(obj, obj.metadata.annotations, obj.ports, tuple(PinText("", text) for text in texts if text))
    if isinstance(obj, Gateway):
        spec = obj.spec
        ports = frozenset(
            ("UDP" if listener.protocol == "UDP" else "TCP", listener.port) for listener in spec.listeners
        )
        asked = (
            PinText(f"spec.addresses[{index}].value", address.value)
            for index, address in enumerate(spec.addresses)
            if address.type == "IPAddress" and address.value
        )
        made_by = obj.implementation(gateway_controllers)
        return Balancer(obj, obj.service_annotations(made_by), ports, tuple(asked), implementation=made_by)
    if not isinstance(obj, Service) or obj.spec.type != "LoadBalancer":
        return None
    return Balancer(
        obj,
        obj.metadata.annotations,
        obj.port_numbers,
        (PinText("spec.loadBalancerIP", obj.spec.load_balancer_ip),) if obj.spec.load_balancer_ip else (),
        obj.spec.load_balancer_class,
        obj.spec.external_traffic_policy == "Local",
        obj.spec.selector or {},
        dict.fromkeys(obj.ingress_ips),
        obj.spec.ip_families,
        obj.spec.ip_family_policy,
    )


def repeated_port(balancer: Balancer, other: Balancer) -> str:
    """Name a port that both load balancers have, which rules out sharing an address, or return an empty string."""
    return next(
        (f"both have the port {port}/{protocol}" for protocol, port in sorted(balancer.ports & other.ports, key=str)),
        "",
    )


class RequestedPins(NamedTuple):
    """The pins that an allocator reads from a Service, and the error that it finds in them, if any."""

    pins: tuple[Pin, ...] = ()
    error: FieldError | None = None


class Ignored(NamedTuple):
    """The reason why an allocator, with its current settings, ignores a Service."""

    field: str
    why: str
    is_served_otherwise: bool = False  # the same setting names something else that gives it an address


def parse_pins(written: Iterable[PinText], one_per_family: bool = False) -> RequestedPins:
    """Parse each text as one address, as Go does, and stop at the first error."""
    by_address: dict[int, Pin] = {}
    for field, text in written:
        if (ip := net.parse_ip(text)) is None:
            hint = f"; write {spelling}" if (spelling := net.respell_ip(text)) else ""
            return RequestedPins(
                tuple(by_address.values()), FieldError(field, f"{quoted(text)} is not an address{hint}")
            )
        if one_per_family and any(net.family_of(other) == net.family_of(ip) for other in by_address):
            return RequestedPins(error=FieldError(field, f"it has two {net.family_of(ip)} addresses; keep one"))
        if ip:
            by_address[net.unmapped(ip)] = Pin(field, net.unmapped(ip))
    return RequestedPins(tuple(by_address.values()))


def split_pins(written: PinText | None) -> list[PinText]:
    """Split a comma-separated list of pins into its entries."""
    return [PinText(written.field, part.strip()) for part in written.text.split(",")] if written else []


def range_errors(field: str, first: str, last: str) -> Iterator[FieldError]:
    """Yield the errors in a pool's entry that is written as a first and a last address."""
    start, end = net.parse_ip(first.strip()), net.parse_ip(last.strip())
    if start is None or end is None:
        yield FieldError(field, f"{quoted((first if start is None else last).strip())} is not an address")
    elif start > end and net.family_of(start) == net.family_of(end):
        yield FieldError(field, f"the range ends before it starts; write {net.Span(end, start)}")


def cidr_errors(field: str, text: str) -> Iterator[FieldError]:
    host, _, length = text.strip().partition("/")
    if net.parse_ip(host) is None or not length.isdecimal() or net.read_cidr(text.strip()) is None:
        yield FieldError(field, f"{quoted(text)} is not a CIDR")


class Namespaces(NamedTuple):
    """The labels of the cluster's namespaces, as far as they are known."""

    labels: Mapping[str, Labels]
    are_all: bool
    memo: dict[int, bool | None]

    def of(self, name: str) -> Labels:
        known = self.labels.get(name, Labels({}, are_all=False))
        return known._replace(known={**known.known, "kubernetes.io/metadata.name": name})

    def any_matches(self, selectors: tuple[Selector, ...]) -> bool | None:
        """Return whether the selectors match any namespace, or None if that is not known."""
        if id(selectors) not in self.memo:
            answers = {self.of(name).match(selectors) for name in self.labels}
            if True in answers:
                self.memo[id(selectors)] = True
            elif None in answers or not self.are_all:
                self.memo[id(selectors)] = None
            else:
                self.memo[id(selectors)] = False
        return self.memo[id(selectors)]


class Allocator(Struct, frozen=True):
    """The rules by which one product hands out load-balancer addresses.

    `addressplan/allocation` runs them to work out each Service's outcome.
    """

    product: str
    annotations: tuple[str, ...]  # the prefixes of its annotations; a Service with any of them is meant for it
    pin_keys: tuple[str, ...]  # the spellings of the annotation that pins an address, preferred one first
    serves_class: Callable[[str], bool]  # whether it serves a loadBalancerClass, for a Service that sets one
    requested_pins: Callable[[Balancer], RequestedPins]
    conflict: Callable[[Balancer, Balancer], str]  # why two cannot share an address; empty if they can
    # Returns why two that have no conflict may still be unable to share, as when that depends on its version.
    sharing_doubt: Callable[[Balancer, Balancer], str] = lambda *_: ""
    # Returns a Service's sharing key, by which Services without pins can also share an address.
    sharing_key: Callable[[Balancer], str] = lambda _: ""
    # Returns a Service with the settings that a pool's object gives it, or None if it takes no address from any pool.
    configured: Callable[[Object, Balancer], Balancer | None] | None = None
    named_pools: Callable[[Balancer], Collection[str]] = lambda _: ()
    # Returns whether a pool may serve a Service, or None if that is not known. The last argument is true if the Service
    # names neither a pool nor an address.
    serves: Callable[[Claim, Balancer, Namespaces, bool], bool | None] = lambda *_: True
    # Returns whether a pool holds back an address, such as one at an end of an entry, or x.0 or x.255.
    skips: Callable[[Claim, int], bool] = lambda *_: False
    rank: Callable[[Claim], tuple[int, ...]] = lambda _: ()  # the pool with the lowest rank is tried first
    pool_errors: Callable[[Any], Iterable[FieldError]] = lambda _: ()  # the errors for which it refuses a pool
    # Returns the span of a pool's entry, including the ends that the pool holds back.
    whole_entry: Callable[[Claim], net.Span] = lambda claim: claim.span
    # Returns the settings of the installation, as far as they are known.
    settings: Callable[[State], Mapping[str, str]] = lambda _: {}
    # Returns why it ignores a Service under those settings, or None if it does not.
    ignores: Callable[[Balancer, Mapping[str, str]], Ignored | None] = lambda *_: None
    serves_by_default: bool = True  # it serves a Service that has no class and none of its annotations
    checks_pins: bool = True  # it refuses a pin outside its pools, and takes back an address that a pool has lost
    shares_without_a_key: bool = False
    # A dual-stack Service gets both addresses from one pool, and a Service's pins must be of its own IP families.
    one_pool: bool = False
    # If false, a Service with a sharing key and no pin takes a lower free address instead of sharing one.
    shares_first: bool = True
    one_class: bool = False  # it serves either the Services of one class, or those of none
    one_namespace: bool = False  # it reads pools from only one namespace
    overlaps: str = ""  # what it does with a pool that overlaps an older one; empty if it takes both
    # It refuses an overlapping pool at once, so an address cannot pass from one pool to another without a gap.
    refuses_overlaps: bool = False
    # It disables the newer of two overlapping pools, whichever was edited, and even if one is already disabled.
    disables_newer: bool = False
    # It grants as many of a Service's pins and IP families as it can, and skips a pin that it cannot read.
    grants_singly: bool = False
    # When it restarts or an entry's bounds change, it forgets the holders. Only an enabled pool takes them back.
    readopts: bool = False
    takes_over: bool = False  # once it has a pool, it takes away the addresses that others gave
    # A Service with no pin joins, in any pool, an address that was given out under its sharing key.
    finds_by_key: bool = False
    announcer: Announcer | None = None  # how the product announces addresses. Without it, its Services are not judged


def balancer_claimants(allocators: Sequence[Allocator]) -> list[Claimant[Any]]:
    """Return the claimants for the addresses that Services and Gateways have or ask for.

    They read each object's own fields, and every allocator's pin annotation.
    """

    def claims(obj: Object) -> Iterator[Claim]:
        if balancer := balancer_of(obj):
            for ip in balancer.assigned:
                yield assigned(ip, "load-balancers", "status.loadBalancer.ingress", "the load-balancer address")
            yield from (pin(ip, "load-balancers", field) for field, ip in balancer.generic_pins)
        for index, text in enumerate(obj.spec.external_ips if isinstance(obj, Service) else ()):
            for field, ip in pins(f"spec.externalIPs[{index}]", text):
                yield pin(ip, "load-balancers", field, "the external IP", product=EXTERNAL_IPS)
        for allocator in allocators:
            if balancer and (written := balancer.pin_annotation(*allocator.pin_keys)):
                for field, ip in pins(written.field, *written.text.split(",")):
                    yield pin(ip, "load-balancers", field, product=allocator.product)

    return [Claimant(kind, ("load-balancers",), claims) for kind in (Service, ExposedService, Gateway)]
