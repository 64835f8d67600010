"""IPAddress objects.

An address is the only thing that keeps two Services from one ClusterIP, so it stays while its Service does.
"""

from webhook.model.core import Service
from webhook.model.meta import Change
from webhook.model.networking import ADDRESS_LEAD_SECONDS, MANAGED_BY, IPAddress
from webhook.model.text import plain
from webhook.policy import commands
from webhook.policy.rule import DENY, Context, Fault, Faults, transition
from webhook.state.state import Read


@transition("address-in-use", IPAddress, default=DENY, on=("UPDATE", "DELETE"), gets=(Service,))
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
    age = address.age(ctx.now)
    if service and address.name in service.cluster_ips:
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
