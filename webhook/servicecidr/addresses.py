"""Define the rules about IPAddress objects.

An IPAddress is the only thing that keeps two Services from getting the same ClusterIP, so it must exist for as long as
its Service does.
"""

from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, change_rule, rule
from webhook.model.meta import Change
from webhook.model.networking import ADDRESS_LEAD_SECONDS, MANAGED_BY, IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import plain
from webhook.servicecidr import commands
from webhook.servicecidr.coverage import RANGES, covered
from webhook.state.state import Read


@change_rule("address-in-use", IPAddress, default=DENY, on=("UPDATE", "DELETE"), gets=(Service,), fails_closed=True)
def address_in_use(change: Change[IPAddress], ctx: Context) -> Violations:
    """An IPAddress that a Service still uses is being deleted, or is losing its `managed-by` label. The API server
    could then give the same ClusterIP to a second Service. An IPAddress that is under 60 seconds old is protected too,
    because the API server writes it before its Service.
    """
    address = change.versions[0]
    if not address.managed or (change.new is not None and change.new.managed):
        return
    field, doing = (
        ("metadata.name", "deleting") if change.new is None else (f"metadata.labels[{MANAGED_BY}]", "relabelling")
    )
    key = address.service_key
    service = None
    if key:
        yield Read(Service, key)
        service = ctx.state.get(Service, key)
    age = address.age(ctx.clock.now)
    if service and (address.name in service.cluster_ips or service.unreadable):
        yield Violation(
            field,
            f"{doing} {address.title} would let another Service take the ClusterIP of {service.title}.\n"
            f"To free the address, give the Service another:\n{commands.move(service.key, '--no-bridge')}",
        )
    elif age is not None and age < ADDRESS_LEAD_SECONDS:
        yield Violation(
            field,
            f"{address.title} is under {ADDRESS_LEAD_SECONDS}s old, and its Service may be on the way "
            f"(Service missing: {plain(key or 'none named')}).\n"
            "Wait: the API server removes a leaked address by itself.",
        )


@rule("address-outside-ranges", IPAddress, default=DENY, entry_points=("check",), reads=(RANGES,))
def address_outside_ranges(address: IPAddress, ctx: Context) -> Violations:
    """A manifest has an IPAddress with the allocator's label that is outside every live ServiceCIDR. The label makes it
    count as a ClusterIP, so it would be orphaned from the start.
    """
    if address.managed and address.value is not None and not covered(ctx.state, address.value):
        yield Read(ServiceCIDR)
        yield Violation(
            "metadata.name",
            f"no live range holds {address.name}, and its label {MANAGED_BY} makes it a ClusterIP; add a "
            "ServiceCIDR, or leave the manifest out: the API server writes the addresses of Services itself",
        )
