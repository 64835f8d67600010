"""Services that pin their ClusterIP.

A pinned address is free and inside a live range. `kubectl --dry-run=server` gets both wrong: it accepts
a taken address, and judges against one range picked at random.
"""

from collections.abc import Iterator
from typing import Any

from webhook.engine.claim import Claim, Declaration, are_exclusive, pin
from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.meta import Change
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing, plain, quoted
from webhook.servicecidr.coverage import RANGES, covered
from webhook.state.index import Groups, Index
from webhook.state.state import Read

MISSPELT = "is not a canonical IP address, so the API server would lose track of it and hand it out again; write"
BY_IP = Index(Service, Groups, lambda service: service.cluster_ips)


def field_of(service: Service, ip: str) -> str:
    listed = [net.canonical_ip(text) for text in (service.spec.cluster_ip, *service.spec.cluster_ips)]
    return f"spec.clusterIPs[{listed.index(ip) - 1}]" if listed.index(ip) else "spec.clusterIP"


def newly_pinned(change: Change[Service]) -> list[str]:
    return [ip for ip in change.subject.cluster_ips if change.old is None or ip not in change.old.cluster_ips]


def _stand_ins(ctx: Context) -> list[net.Prefix]:
    """Return the installer's Service ranges, which stand for the default ServiceCIDR when there is no state."""
    declared = [] if ServiceCIDR in ctx.state.complete else ctx.plan.everything("services", roles=("network",))
    return [next(net.prefixes_of(claim.span)) for claim in declared if claim.is_certain]


def _are_of_one_chart(one: object, other: object) -> bool:
    """Whether two different Services stand in the same values."""
    if not (isinstance(one, Declaration) and isinstance(other, Declaration)):
        return False
    return (one.written_in, one.variant) == (other.written_in, other.variant) and one.path != other.path


def _taken(ip: str, field: str, change: Change[Any], ctx: Context) -> Violation | None:
    """Return a violation if a pinned ClusterIP is taken. Either the Services or the IPAddresses can show that."""
    subject, before, services = change.subject, ctx.before.state, ctx.state.store(Service)
    other = next((services[key] for key in services.index(BY_IP).keys(ip) if key != subject.key), None)
    stand_ins = _stand_ins(ctx)
    address = (ctx.state.store if stand_ins or Service in ctx.state.complete else ctx.state.all)(IPAddress).get(ip)
    fix, value = "pick another address, or leave clusterIP out", net.parse_ip(ip) or 0
    if other:
        was = before.store(Service).get(other.key)
        how = "is taken by" if was and ip in was.cluster_ips else "is also pinned by"
        return Violation(field, f"{ip} {how} {other.title}", fix=fix)
    if address and address.service_key != subject.key:
        missing = " (Service missing)" if Service in ctx.state.complete and address.service_key else ""
        owner = plain(address.service_key or address.spec.parent_ref.name)
        return Violation(field, f"{ip} is taken by the IPAddress of {owner}{missing}", fix="pick another address")
    if stand_ins and value == stand_ins[0].first + 1 and subject.key != "default/kubernetes":
        return Violation(field, f"{ip} is taken by Service default/kubernetes", fix=fix)
    for claim in ctx.plan.overlapping(net.Span(value, value), "services", roles=("pin",)):
        if claim.owner and (not are_exclusive(claim.owner, subject) or _are_of_one_chart(claim.owner, subject)):
            advisory = are_exclusive(claim.owner, subject)  # the chart may not make both Services
            message = f"{ip} is also pinned by {claim.owner.title}"
            return Violation(field, message, advisory=advisory, fix=fix, against=(claim,))
    if change.old is None and Service in before.complete and before.store(IPAddress).get(ip):
        return Violation(
            field,
            f"{ip} has an IPAddress for this Service already (Service missing), as after a restore. The API "
            "server refuses the Service until it has removed that, in a minute or two",
        )
    return None


def _misspelt(change: Change[Service]) -> Iterator[tuple[str, Violation]]:
    """Yield each address that is newly written in a form that is not canonical, with its violation."""
    service = change.subject
    for written, ip in service.misspelt_ips.items():
        if change.old is None or written not in change.old.written_ips:
            yield ip, Violation(field_of(service, ip), f"{quoted(written)} {MISSPELT} {ip}")
    for ip in newly_pinned(change):
        if net.parse_canonical_ip(ip) is None:
            fix = f"write {spelling}" if (spelling := net.respell_ip(ip)) else ""
            yield ip, Violation(field_of(service, ip), f"{quoted(ip)} is not a canonical IP address", fix=fix)


def _new_pins(change: Change[Any], ctx: Context) -> dict[str, Claim]:
    if isinstance(service := change.subject, Service):
        pins = {ip: pin(net.parse_ip(ip) or 0, "services", field_of(service, ip)) for ip in newly_pinned(change)}
        return {ip: claim._replace(evidence="rendered") for ip, claim in pins.items()}
    forms = [
        {str(claim.span): claim for claim in ctx.plan.claims_of(form, ("pin",)) if claim.use == "services"}
        for form in change.versions
    ]
    return {ip: claim for ip, claim in forms[-1].items() if change.old is None or ip not in forms[0]}


@change_rule(
    "service-cluster-ip",
    Service,
    default=DENY,
    entry_points=("check",),
    on_declarations=True,
    reads=(BY_IP, IPAddress, RANGES),
    claims=("services",),
)
def service_cluster_ip(change: Change[Any], ctx: Context) -> Violations:
    """A pinned `clusterIP` must be in canonical form, and not be taken, pinned twice, or outside every live range.
    In a cluster, the ValidatingAdmissionPolicy judges the form, and the API server the rest."""
    pins = _new_pins(change, ctx)
    if isinstance(change.subject, Service):
        for ip, violation in _misspelt(change):
            pins.pop(ip, None)
            yield violation
    for ip, claim in pins.items():
        if taken := _taken(ip, claim.field, change, ctx):
            yield taken._replace(about=claim)
    for ip, claim in pins.items():
        stand_ins = _stand_ins(ctx)
        if not (
            covered(ctx.state.copy() if stand_ins else ctx.state, claim.span.first)
            or any(prefix.holds(claim.span.first) for prefix in stand_ins)
        ):
            if not stand_ins:
                yield Read(ServiceCIDR)
            declared = f" (the installer's is {listing(map(str, stand_ins))})" if stand_ins else ""
            fix = "pick an address inside a range (not its network or broadcast address), or add a ServiceCIDR."
            yield Violation(
                claim.field,
                f"no live range holds {ip}{declared}, so the Service would be refused",
                fix=(fix + ctx.caveat(None)).removesuffix("."),
                about=claim,
            )
