"""IPAddress objects.

An address is the only thing that keeps two Services from one ClusterIP, so it stays while its Service does.
"""

from webhook.model.meta import Change
from webhook.model.networking import ADDRESS_LEAD_SECONDS, MANAGED_BY, IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import plain
from webhook.policy import commands
from webhook.policy.rule import DENY, Context, Fault, Faults, rule, transition
from webhook.state.coverage import RANGES, covered
from webhook.state.state import Read


@transition("address-in-use", IPAddress, default=DENY, on=("UPDATE", "DELETE"), gets=(Service,), fails_closed=True)
def address_in_use(change: Change[IPAddress], ctx: Context) -> Faults:
    """Without its IPAddress, or without the `managed-by` label on it, a ClusterIP can be given to a second
    Service. An address under 60 seconds old is kept too, because it is written before its Service."""
    address = change.forms[0]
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
        yield Fault(
            field,
            f"{doing} {address.title} would let another Service take the ClusterIP of {service.title}.\n"
            f"To free the address, delete the Service:\n{commands.kubectl('delete', service)}",
        )
    elif age is not None and age < ADDRESS_LEAD_SECONDS:
        yield Fault(
            field,
            f"{address.title} is under {ADDRESS_LEAD_SECONDS}s old, and its Service may be on the way "
            f"(Service missing: {plain(key or 'none named')}).\n"
            "Wait: the API server removes a leaked address by itself.",
        )


@rule("address-outside-ranges", IPAddress, default=DENY, entrances=("check",), reads=(RANGES,))
def address_outside_ranges(address: IPAddress, ctx: Context) -> Faults:
    """A hand-made IPAddress with the allocator's label counts as a ClusterIP. Outside every live range, it is
    an orphan from the start."""
    if address.managed and address.value is not None and not covered(ctx.state, address.value):
        yield Read(ServiceCIDR)
        yield Fault(
            "metadata.name",
            f"no live range holds {address.name}, and its label {MANAGED_BY} makes it a ClusterIP; add a "
            "ServiceCIDR, or leave the manifest out: the API server writes the addresses of Services itself",
        )
