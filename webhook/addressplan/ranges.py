"""Rules about where a ServiceCIDR may lie, since Kubernetes accepts any CIDR.

Ranges may overlap each other, because that is how a range is widened.
"""

from itertools import islice

from webhook.addressplan.effective import confirm, pods_in
from webhook.engine.address_plan import FULL_PERCENT
from webhook.engine.claim import Use
from webhook.engine.context import Context
from webhook.engine.rule import DENY, WARN, Violation, Violations, change_rule, rule
from webhook.model import net
from webhook.model.meta import Change
from webhook.model.networking import DEFAULT_RANGE, IPAddress, ServiceCIDR
from webhook.model.text import amount, listing
from webhook.servicecidr.coverage import (
    ADDRESSES,
    LIVE_RANGES,
    LIVE_SPACE,
    RANGES,
    capacity,
    live_ranges,
    uncovered_spans,
)

SPECIAL = {"loopback": net.LOOPBACK, "link-local": net.LINK_LOCAL, "multicast": net.MULTICAST}
_GKE = net.cidr("34.118.224.0/20")  # Google keeps it for its clusters' Services
WHOLE_SPACE = "is the whole address space, so a Service could take any address's traffic"
HOLDS_NOTHING = "holds no address that can be allocated"


def touches(what: str, network: net.Prefix) -> str:
    return f"touches {what} space ({network}), where a ClusterIP cannot be reached"


def elsewhere(prefix: net.Prefix) -> str:
    """Return advice on how to find a free range of about the same size."""
    length = min(max(prefix.length, 16), 28) if prefix.family == "IPv4" else min(max(prefix.length, 108), 124)
    return f"Use another CIDR. To find a free one:\nipwarden ranges --suggest /{length}"


def _clashes(range_: ServiceCIDR, ctx: Context, use: Use, victim: str) -> Violations:
    """Report, for each prefix of the range, the first claim of the given use that it overlaps."""
    for field, prefix in range_.fields:
        span = prefix.span
        taken = pods_in(span, ctx, required=True) if use == "pods" else ctx.plan.taken(span, use, required=True)
        for claim in islice(taken, 1):
            yield from confirm(claim)
            verb = "contains" if claim.span.size == 1 else "overlaps"
            message = f"{prefix} {verb} {claim}, so a Service could take {victim} traffic"
            yield Violation(field, message, prefix, fix=elsewhere(prefix), against=(claim,))


def _unusable(prefix: net.Prefix) -> str | None:
    if prefix.length == 0:
        return WHOLE_SPACE
    for what, networks in SPECIAL.items():
        for network in networks:
            if prefix.overlaps(network):
                return touches(what, network)
    return None if prefix.allocatable.size else HOLDS_NOTHING


@rule("range-unusable", ServiceCIDR, default=DENY)
def unusable(range_: ServiceCIDR, _: Context) -> Violations:
    """A range must hold addresses that can be used as ClusterIPs.

    It must not be /0, or touch loopback, link-local or multicast space. An IPv4 /31 or /32 holds no address at all.
    """
    for field, prefix in range_.fields:
        if why := _unusable(prefix):
            yield Violation(field, f"{prefix} {why}", prefix, fix=elsewhere(prefix))


@rule("range-overlaps-pods", ServiceCIDR, default=DENY, claims=("pods",))
def overlaps_pods(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A range must not overlap a Node's pod CIDR or block, or a running pod's address: kube-proxy may drop all traffic
    to addresses in a range that no Service has. `serve` watches no Pods, and knows only its own."""
    return _clashes(range_, ctx, "pods", "a pod's")


@rule("range-overlaps-node", ServiceCIDR, default=DENY, claims=("nodes",))
def overlaps_node(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A range must not contain a Node's address, or a Service could cut that Node off."""
    return _clashes(range_, ctx, "nodes", "that Node's")


@rule("range-overlaps-externalnode", ServiceCIDR, default=DENY, claims=("machines",))
def overlaps_externalnode(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A range must not contain an ExternalNode's address, or a Service could take that machine's traffic."""
    return _clashes(range_, ctx, "machines", "that machine's")


@rule("range-reserved", ServiceCIDR, default=DENY, claims=("reserved",))
def reserved(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A range must stay out of the networks that the configuration lists under `reserved`, unless
    their `against` leaves out `services`."""
    for field, prefix in range_.fields:
        if touched := tuple(ctx.plan.overlapping(prefix.span, "reserved", where=lambda group: group.enabled)):
            message = f"{prefix} overlaps {listing(map(str, touched))}, whose hosts pods could no longer reach"
            yield Violation(field, message, prefix, fix=elsewhere(prefix), against=touched)


@rule("range-not-allowed", ServiceCIDR, default=DENY)
def not_allowed(range_: ServiceCIDR, ctx: Context) -> Violations:
    """If the configuration lists networks under `allowed`, a range must lie inside them. That goes for both
    families."""
    allowed = ctx.config.allowed
    if not allowed:
        return
    for field, prefix in range_.fields:
        if net.subtract(prefix.span, (net.cidr(text).span for text in allowed)):
            message = f"{prefix} is not inside the allowed networks ({listing(allowed, shown=5)})"
            yield Violation(field, message, prefix, fix=elsewhere(prefix))


@rule("range-public", ServiceCIDR, default=WARN)
def public(range_: ServiceCIDR, _: Context) -> Violations:
    """A range should not contain public addresses.

    A ClusterIP there hides the host on the internet that has the same address. Waive this rule for address space that
    you own.
    """
    for field, prefix in range_.fields:
        if not (_unusable(prefix) or _GKE.contains(prefix)) and any(
            prefix.first <= last and first <= prefix.last for first, last in net.PUBLIC
        ):
            yield Violation(
                field, f"{prefix} has public addresses, which pods could no longer reach; use private space", prefix
            )


@rule("range-family-unserved", ServiceCIDR, default=WARN, reads=(RANGES,))
def family_unserved(range_: ServiceCIDR, ctx: Context) -> Violations:
    """A range of an IP family that the API server does not serve is accepted, but never used.

    The API server allocates only the families of its `--service-cluster-ip-range`, which the default range shows.
    """
    default = ctx.state.get(ServiceCIDR, DEFAULT_RANGE) if range_.name != DEFAULT_RANGE else None
    served = {prefix.family for prefix in default.prefixes} if default and not default.terminating else net.FAMILIES
    for field, prefix in range_.fields:
        if prefix.family not in served:
            yield Violation(
                field,
                f"the default range has no {prefix.family} CIDR, so {prefix} is not used until the API server's "
                "--service-cluster-ip-range has one",
                prefix,
            )


@change_rule("default-range-family-added", ServiceCIDR, default=WARN, on=("UPDATE",))
def default_range_family_added(change: Change[ServiceCIDR], _: Context) -> Violations:
    """A second IP family should not be added to the default range by hand.

    The API server adds it by itself, once its flag has one. If it is added by hand before that, the family looks served
    and is not, and a CIDR that differs from the flag's cannot be taken back.
    """
    old, new = change.versions
    if new.name == DEFAULT_RANGE:
        for field, prefix in new.fields[len(old.fields) :]:
            message = f"check that every API server's --service-cluster-ip-range has {prefix} first"
            yield Violation(field, f"{message}: until then no Service gets {prefix.family}, and this cannot be undone")


@rule(
    "range-not-followed",
    ServiceCIDR,
    default=WARN,
    on=("CREATE",),
    entry_points=("admission", "check"),
    reads_caveats=True,
)
def not_followed(range_: ServiceCIDR, ctx: Context) -> Violations:
    """Some network plugins keep their own copy of the Service range, and do not follow a second ServiceCIDR. Services
    in it may be unreachable until the plugin is told. Antrea merges a distant range with the others."""
    default = ctx.state.store(ServiceCIDR).get(DEFAULT_RANGE)
    for field, prefix in range_.fields:
        inside = range_.name == DEFAULT_RANGE or (default and any(cidr.contains(prefix) for cidr in default.prefixes))
        if not inside and (caveat := ctx.caveat(prefix)):
            yield Violation(field, f"the network plugin may not follow {prefix}.{caveat}")


@change_rule(
    "range-nearly-full", ServiceCIDR, default=WARN, on=("DELETE",), reads=(RANGES, LIVE_RANGES, LIVE_SPACE, ADDRESSES)
)
def nearly_full(change: Change[ServiceCIDR], ctx: Context) -> Violations:
    """A deletion should not leave an IP family over 90% full. Services that have to move out of a drained
    range are counted too."""
    range_, state = change.subject, ctx.state
    if range_.terminating:
        return
    for field, prefix in range_.fields:
        used = state.index(ADDRESSES).count(net.FAMILIES[prefix.family])
        # Adding up all ranges is slow, and usually one of the first has room enough by itself.
        first_few = (cidr for cidr, other in islice(live_ranges(state, prefix.family), 3) if other.name != range_.name)
        if any(used * 100 <= other.allocatable.size * FULL_PERCENT for other in first_few):
            continue
        room = capacity(state, prefix.family) - sum(span.size for span in uncovered_spans(state, prefix, range_.name))
        if room > 0 and {ServiceCIDR, IPAddress} <= state.complete and used * 100 > room * FULL_PERCENT:
            yield Violation(
                field,
                f"without {range_.title}, {prefix.family} is {used / room:.0%} full ({amount(used)} of "
                f"{amount(room)} addresses); add a range before Services are refused.{ctx.caveat(None)}",
            )
