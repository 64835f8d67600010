"""Services that pin their ClusterIP.

A pinned address is free and inside a live range. `kubectl --dry-run=server` gets both wrong: it accepts
a taken address, and judges against one range picked at random.
"""

from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.meta import Change
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import plain, quoted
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


@change_rule("service-cluster-ip", Service, default=DENY, entry_points=("check",), reads=(BY_IP, IPAddress, RANGES))
def service_cluster_ip(change: Change[Service], ctx: Context) -> Violations:
    """A pinned `clusterIP` must be in canonical form, and not be taken, pinned twice, or outside every live range.
    In a cluster, the ValidatingAdmissionPolicy judges the form, and the API server the rest."""
    service, before = change.subject, ctx.base or ctx.state
    pins = {ip: net.parse_canonical_ip(ip) for ip in newly_pinned(change)}
    for written, ip in service.misspelt_ips.items():
        if change.old is None or written not in change.old.written_ips:
            yield Violation(field_of(service, ip), f"{quoted(written)} {MISSPELT} {ip}")
            pins.pop(ip, None)
    for ip, value in pins.items():
        field = field_of(service, ip)
        if value is None:
            spelling = net.respell_ip(ip)
            yield Violation(
                field, f"{quoted(ip)} is not a canonical IP address" + (f"; write {spelling}" if spelling else "")
            )
            continue
        # Either list, of Services or of addresses, shows what is taken.
        services = ctx.state.store(Service)
        other = next((services[key] for key in services.index(BY_IP).keys(ip) if key != service.key), None)
        address = (ctx.state.store if Service in ctx.state.complete else ctx.state.all)(IPAddress).get(ip)
        if other:
            was = before.store(Service).get(other.key)
            how = "is taken by" if was and ip in was.cluster_ips else "is also pinned by"
            yield Violation(
                field, f"{ip} {how} {other.title}; pick another address, or leave clusterIP out", advisory=other.guessed
            )
        elif address and address.service_key != service.key:
            missing = " (Service missing)" if Service in ctx.state.complete and address.service_key else ""
            owner = plain(address.service_key or address.spec.parent_ref.name)
            yield Violation(field, f"{ip} is taken by the IPAddress of {owner}{missing}; pick another address")
        elif change.old is None and Service in before.complete and before.store(IPAddress).get(ip):
            yield Violation(
                field,
                f"{ip} has an IPAddress for this Service already (Service missing), as after a restore. The API "
                "server refuses the Service until it has removed that, in a minute or two",
            )
    for ip, value in pins.items():
        if value is not None and not covered(ctx.state, value):
            yield Read(ServiceCIDR)
            yield Violation(
                field_of(service, ip),
                f"no live range holds {ip}, so the Service would be refused; pick an address inside a range "
                f"(not its network or broadcast address), or add a ServiceCIDR.{ctx.caveat(None)}".removesuffix("."),
            )
