"""Finds overlaps among declared networks, nodes, the API server's address, pools and reserved networks."""

from collections.abc import Iterator
from itertools import combinations, product

from webhook.addressplan.claims import reserved_for
from webhook.addressplan.networks.infrastructure import fronts_the_api, infrastructure_of, is_fronted
from webhook.addressplan.networks.view import Networks, family
from webhook.engine.claim import EXTERNAL_IPS, NODE_IPAM, Claim, Declaration
from webhook.engine.rule import DENY, Violation, inspection
from webhook.model import net
from webhook.model.text import counted, listing

# A pool is vast if it has this many blocks, as Cilium's 10.0.0.0/8 does. Few clusters get far into such a pool.
_VAST = 2**16
_LAN = {"IPv4": 24, "IPv6": 64}  # the prefix length that is assumed for a Node's subnet


def _overlap(view: Networks, claim: Claim, other: Claim, harm: str, fix: str, advisory: bool = False) -> Violation:
    verb = "contains" if claim.span.contains(other.span) and claim.span != other.span else "overlaps"
    value = (claim.use, claim.role, other.use, other.role, claim.span.common(other.span), advisory)
    return Violation(
        claim.field, f"{view.named(claim)} {verb} {view.named(other)}, so {harm}", value, advisory, fix, claim, (other,)
    )


def _balancer_pools(view: Networks, near: Claim) -> Iterator[Claim]:
    return view.plan.pools(near.span, "load-balancers", where=lambda group: group.enabled)


def _is_only_a_risk(view: Networks, pods: Claim, other: Claim) -> bool:
    """Return whether an overlap may stay harmless, because pods may never be given the overlapping addresses."""
    if pods not in view.in_effect:
        return True
    if any(view.plan.taken(pods.span.common(other.span), "pods", where=lambda group: group.product == pods.product)):
        return False
    if pods.product == NODE_IPAM:
        return False
    return pods.role == "pool" or pods.evidence == "default" or pods.span.size >= pods.block * _VAST


def _has_its_object(view: Networks, network: Claim) -> bool:
    """Whether a declared network also exists as a ServiceCIDR or a pool. If so, the rules for those check it."""
    return network.role == "pool" or any(
        view.plan.pools_at(network.span, network.use, lambda group: group.product == network.product)
    )


def _pods(view: Networks, pods: Claim) -> Iterator[Violation]:
    """Check a pod range against the Service ranges, the nodes and the load-balancer pools."""
    plan, is_used, move = view.plan, pods in view.in_effect, "move one of them to addresses that are free"
    if pods.evidence == "default" and pods.product != NODE_IPAM:
        move = "on a new cluster, set the pool; on a running one, watch how many of its blocks are in use"
    live_ranges = [] if _has_its_object(view, pods) else list(plan.pools(pods.span, "services"))
    overlapping = {
        range_.span: range_ for range_ in (*live_ranges, *view.declared("services")) if range_.span.overlaps(pods.span)
    }
    for services in overlapping.values():
        if services.span.contains(pods.span):
            harm = (
                "no Node gets a block of it" if pods.product == NODE_IPAM else "a pod and a Service can get one address"
            )
            yield _overlap(view, pods, services, harm, move, not is_used)
        elif is_used:
            is_skipped = pods.product == NODE_IPAM and (services.role == "network" or services in view.default_range)
            is_first = services.span.first == pods.span.first
            harm = "Nodes get no blocks there" if is_skipped else "a pod and a Service can get one address"
            is_far = _is_only_a_risk(view, pods, services) and not is_first
            yield _overlap(view, pods, services, harm, move, is_skipped or is_far)
    if not is_used:
        return
    for node in plan.taken(pods.span, "nodes"):
        yield _overlap(view, pods, node, "a pod can take its traffic", move, _is_only_a_risk(view, pods, node))
    if pods.role != "network":
        return
    for other in _balancer_pools(view, pods):
        yield _overlap(view, pods, other, "both can hand out one address", move, _is_only_a_risk(view, pods, other))


def _services(view: Networks, services: Claim) -> Iterator[Violation]:
    """Check a declared Service range against the nodes and the load-balancer pools."""
    move, is_made = "move one of them to addresses that are free", _has_its_object(view, services)
    for node in view.plan.taken(services.span, "nodes"):
        if not is_made or isinstance(node.owner, Declaration):
            yield _overlap(view, services, node, "a Service can take its traffic", move)
    if not is_made:
        for pool in _balancer_pools(view, services):
            yield _overlap(view, services, pool, "both can hand out one address", move)


def _subnets(view: Networks, network: Claim) -> Iterator[Violation]:
    """Check a network against the subnets that kubelets pick their addresses from, where no node's address is known."""
    subnets = view.declared("nodes")
    for subnet in subnets:
        if network.span.contains(subnet.span) and not any(view.plan.taken(subnet.span.common(network.span), "nodes")):
            has_all = all(network.span.contains(other.span) for other in subnets if family(other) == family(network))
            is_far = network.use == "pods" and _is_only_a_risk(view, network, subnet)
            harm, fix = "it can take a node's address", "move it to addresses that are free"
            yield _overlap(view, network, subnet, harm, fix, is_far or not has_all)


def _pins(view: Networks, network: Claim) -> Iterator[Violation]:
    """Warn of load-balancer pins inside a network. A pin that is in a pool is skipped, since the pool is reported."""
    for pin in view.plan.taken(network.span, "load-balancers", where=lambda group: group.product != EXTERNAL_IPS):
        if not (_has_its_object(view, network) or any(view.plan.pools(pin.span, pin.use))):
            who = "a pod" if network.use == "pods" else "a Service"
            yield _overlap(view, network, pin, f"{who} could get that address", "pin one outside it", True)


def _machines(view: Networks) -> Iterator[Violation]:
    """Check the declared addresses of nodes and of the API server against load-balancer pools and each other."""
    for node in view.plan.everything("nodes", roles=("assigned",)):
        if not isinstance(node.owner, Declaration):
            continue
        for pool in _balancer_pools(view, node):
            # A pool as wide as the LAN is common, where all its Services are pinned.
            is_lan = any(machine.topic != "api" for machine in view.plan.taken(pool.span, "nodes"))
            yield _overlap(
                view, pool, node, "a load balancer can take it", "leave that address out", is_lan or pool.manual
            )
        if node.topic == "api":
            for other in view.plan.taken(node.span, "nodes"):
                if other.topic == "api":
                    continue
                is_live = not isinstance(other.owner, Declaration)  # the kubelet may report the address while it has it
                yield _overlap(view, node, other, "two machines answer on it", "give the API one of its own", is_live)


def _balancers_on(view: Networks, host: Claim) -> Iterator[Violation]:
    """Warn of the pins and pools that contain the nodes' gateway or the API's endpoint."""
    loss = "their route" if host.topic == "router" else "the API"
    exposures = view.plan.taken(host.span, "load-balancers")
    rivals = [exposed for exposed in exposures if not fronts_the_api(exposed, host, view.ctx)]
    if rivals:
        rival = min(rivals, key=lambda exposed: exposed.role != "pin")
        harm, fix = f"nodes can lose {loss}", "give the Service an address of its own"
        yield _overlap(view, rival, host, harm, fix, advisory=True)
    if not is_fronted(host, view):
        for pool in _balancer_pools(view, host):
            harm = f"a load balancer can take it, and nodes lose {loss}"
            yield _overlap(view, pool, host, harm, "leave that address out", advisory=True)


def _ranges_over(view: Networks, gateway: Claim) -> Iterator[Violation]:
    """Warn of the ranges that contain the nodes' gateway. A range that also contains a node is reported for that."""
    ranges = [*view.in_effect, *view.declared("services"), *view.plan.pools(gateway.span, "services")]
    for range_ in ranges:
        if range_.span.contains(gateway.span) and not any(view.plan.overlapping(range_.span, "nodes")):
            harm, fix = "nodes can lose their route", "move the range to addresses that are free"
            yield _overlap(view, range_, gateway, harm, fix, advisory=True)


def _infrastructure(view: Networks) -> Iterator[Violation]:
    for host in infrastructure_of(view):
        yield from _balancers_on(view, host)
        if host.topic == "router":  # the API is rightly reached at the first address of the Service range
            yield from _ranges_over(view, host)


def _blocks(view: Networks) -> Iterator[Violation]:
    """Check that the pod ranges have a block for every node.

    Calico is exempt, because it borrows addresses from other Nodes' blocks.
    """
    for family_name in net.FAMILIES:
        ranges = [range_ for range_ in view.in_effect if family(range_) == family_name and range_.block]
        limiting = [range_ for range_ in ranges if range_.product == NODE_IPAM or range_.topic == "append-only"]
        room = sum({range_.span: range_.span.size // range_.block for range_ in ranges}.values())
        if limiting and 0 < room < view.node_count:
            message = (
                f"{listing(map(view.named, ranges))} has {counted(room, 'node block')} for {view.node_count:,} nodes"
            )
            fix = "add an entry" if limiting[0].topic else "widen it around the addresses that it has"
            yield Violation(
                ranges[0].field,
                f"{message}, so some get none",
                (family_name, room, view.node_count),
                False,
                fix,
                ranges[0],
            )


def _is_among_nodes(view: Networks, pool: Claim) -> bool:
    """Return whether either end of a pool seems to be on the same subnet as a node."""
    lan = (net.Prefix.around(ip, _LAN[family(pool)]).span for ip in pool.span)
    return any(any(view.plan.overlapping(span, "nodes")) for span in lan)


def _reserved(view: Networks) -> Iterator[Violation]:
    """Check the cluster's addresses against the networks that the config lists under `reserved`."""
    for reserved, against in reserved_for(view.ctx.config):
        pools = _balancer_pools(view, reserved)
        pods = [
            *view.in_effect,
            *view.plan.pools(reserved.span, "pods", where=lambda group: group.enabled and group.product != NODE_IPAM),
        ]
        services = [range_ for range_ in view.declared("services") if not _has_its_object(view, range_)]
        others = [*services, *pods, *pools]
        if against is not None:
            pins = (
                pin for pin in view.plan.taken(reserved.span, "load-balancers") if not any(view.plan.pools(pin.span))
            )
            others = [
                claim for claim in (*others, *pins, *view.plan.taken(reserved.span, "nodes")) if claim.use in against
            ]
        for other in others:
            if not other.span.overlaps(reserved.span):
                continue
            is_unspecified = against is None and other.use != "services"
            is_on_nodes_lan = other.use == "load-balancers" and (
                any(view.plan.taken(reserved.span, "nodes")) or _is_among_nodes(view, other)
            )
            if not (is_unspecified and is_on_nodes_lan):
                fix = (
                    "move it, or list under the reserved network's `against` only the uses that must stay out"
                    if is_unspecified
                    else "move it to addresses that are free"
                )
                yield _overlap(view, other, reserved, "its addresses may be in use there", fix, is_unspecified)


def _internal(view: Networks) -> Iterator[Violation]:
    """Compare the network plugin's own subnets with each other, the cluster's networks and load-balancer pools."""
    networks = [*view.pod_ranges, *view.declared("services"), *view.declared("nodes")]
    fix = "move one of them to addresses that are free"
    for network, subnet in (*product(networks, view.internal_subnets), *combinations(view.internal_subnets, 2)):
        if network.span.overlaps(subnet.span):
            yield _overlap(view, network, subnet, "the network plugin cannot work", fix)
    for subnet in view.internal_subnets:
        for pool in _balancer_pools(view, subnet):
            yield _overlap(view, pool, subnet, "traffic for a load balancer can be misrouted", fix, advisory=True)


def _refused_by_the_operator(view: Networks) -> Iterator[Violation]:
    """OpenShift refuses any overlap of pod, Service and machine networks, even one that Kubernetes can live with."""
    if not view.fact("operator-managed"):
        return
    for network, other in combinations([*view.pod_ranges, *view.declared("services"), *view.declared("nodes")], 2):
        if network.use != other.use and network.span.overlaps(other.span):
            harm, fix = f"{view.fact('installer')} refuses them", "move one of them to addresses that are free"
            yield _overlap(view, network, other, harm, fix)


def _of_ranges(view: Networks) -> Iterator[Violation]:
    for pods in [*view.in_effect, *(range_ for range_ in view.pod_ranges if range_ not in view.in_effect)]:
        yield from _pods(view, pods)
    for services in view.declared("services"):
        yield from _services(view, services)
    for network in (*view.in_effect, *view.declared("services")):
        yield from (*_subnets(view, network), *_pins(view, network))


@inspection("network-overlap", DENY, "check", "audit")
def network_overlap(view: Networks) -> Iterator[Violation]:
    """Declared pod and Service ranges, nodes, the API's address, pools and reserved networks must not overlap.

    A pod range must also have a block for each node. The rule only warns of a Service range inside a larger pod range,
    and of a pool as wide as Cilium's default until a block reaches the other addresses. It also warns of a pin or a
    pool on the nodes' gateway or the API's endpoint, unless the Service there fronts the API server. On OpenShift, no
    two of the pod, Service and machine networks and OVN-Kubernetes' own subnets may overlap.
    """
    refused = list(_refused_by_the_operator(view))
    pairs = [(violation.about, violation.against) for violation in refused]
    yield from refused
    yield from (violation for violation in _of_ranges(view) if (violation.about, violation.against) not in pairs)
    yield from _internal(view)
    yield from (*_machines(view), *_infrastructure(view), *_blocks(view), *_reserved(view))
