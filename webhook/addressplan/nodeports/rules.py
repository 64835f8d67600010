"""The rules about node ports. Each compares a cluster after a change with what it was before.

Only `check` and `audit` have them. At admission the API server has already refused such a Service.
"""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.addressplan.allocation.siblings import are_two_services
from webhook.addressplan.nodeports.ports import NodePort, NodePorts, PortRange
from webhook.engine.claim import Declaration, are_exclusive
from webhook.engine.rule import DENY, Rule, Violation, inspection
from webhook.model.ports import VALID_PORTS
from webhook.model.service import Service
from webhook.model.text import counted


class Fault(NamedTuple):
    """A violation with its rule, the port or range that is to blame, and the other one that it involves."""

    rule: Rule
    about: NodePort | PortRange
    violation: Violation
    against: NodePort | PortRange | None = None


@inspection("node-port-taken", DENY, "check", "audit")
def node_port_taken(violation: Violation) -> Iterator[Violation]:
    """Two Services have one node port, whatever the protocols, and the API server refuses the second. A
    `healthCheckNodePort` counts, and so does a port that a live Service was given. One Service may use a number for TCP
    and UDP, but not twice for one protocol, nor for a port and its health check."""
    yield violation


@inspection("node-port-out-of-range", DENY, "check", "audit")
def node_port_out_of_range(violation: Violation) -> Iterator[Violation]:
    """A node port is outside the installer's `service-node-port-range`, or that range shrinks and leaves one out. Where
    no range is stated, a port outside the default 30000-32767 only warns."""
    yield violation


def _violation(field: str, message: str, fix: str, doubt: str = "") -> Violation:
    note = f". This only warns, because {doubt}" if doubt else ""
    return Violation(field, message, advisory=bool(doubt), fix=fix + note)


def _doubt_about(port: NodePort, rival: NodePort) -> str:
    one, other = port.owner, rival.owner
    are_siblings = isinstance(one, Declaration) and isinstance(other, Declaration) and are_two_services(one, other)
    if are_exclusive(one, other) and not are_siblings:
        return "the chart may not make both"
    return port.doubt or rival.doubt


def _are_alternatives(port: NodePort, rival: NodePort) -> bool:
    """Whether two ports are in values files for different environments."""
    variants = {owner.variant if isinstance(owner, Declaration) else "" for owner in (port.owner, rival.owner)}
    return len(variants - {""}) == 2


def _on_two_services(ports: list[NodePort], before: NodePorts) -> Iterator[Fault]:
    """Of the Services on one number, blame those that are new to it. If all are new, the first may have it."""
    earlier: list[NodePort] = []
    for port in sorted(ports, key=lambda port: (not before.has(port), not port.is_live, bool(port.doubt))):
        if any(map(port.is_of_the_same_service, earlier)):
            continue
        rival = next((rival for rival in earlier if not _are_alternatives(port, rival)), None)
        earlier.append(port)
        if rival and not before.has(port):
            use = "" if rival.protocol else " for its health check"
            how = ", which it keeps although its manifest does not state it" if rival.is_kept else ""
            message = f"{rival.owner.title} has the node port {port.number}{use}{how}, so the API server refuses this"
            fix = "choose another, or leave it out to be given a free one"
            yield Fault(node_port_taken, port, _violation(port.field, message, fix, _doubt_about(port, rival)), rival)


def _repeats(ports: list[NodePort]) -> Iterator[tuple[NodePort, NodePort]]:
    """Of the ports on one number, yield each that its own Service cannot have beside an earlier one, with that one."""
    by_service: dict[object, dict[str, NodePort]] = {}
    for port in ports:
        own = by_service.setdefault(port.holder, {})
        rivals = (
            first for protocol, first in own.items() if protocol == port.protocol or "" in (protocol, port.protocol)
        )
        if first := next(rivals, None):
            yield port, first
        own.setdefault(port.protocol, port)


def _within_one_service(ports: list[NodePort], before: NodePorts) -> Iterator[Fault]:
    old = {port.holder for port, _ in _repeats(list(before.on(ports[0].number)))}
    for port, first in _repeats(ports):
        if port.holder in old:
            continue
        use = f"twice for {port.protocol}" if port.protocol == first.protocol else "for a port and for its health check"
        message = f"the node port {port.number} is used {use}, which the API server refuses"
        doubt = port.doubt if isinstance(port.owner, Service) else "the chart may not use both, or not in one protocol"
        yield Fault(node_port_taken, port, _violation(port.field, message, "give each its own", doubt), first)


def clash_faults(after: NodePorts, before: NodePorts) -> Iterator[Fault]:
    """Yield a fault for each Service that newly has a number which it cannot have."""
    for ports in after.by_number.values():
        if len(ports) > 1:
            yield from _on_two_services(ports, before)
            yield from _within_one_service(ports, before)


def _is_outside(port: NodePort, cluster: NodePorts) -> bool:
    """A live port shows that the range is not the default, so only a stated range counts against it."""
    return bool(cluster.excluding(port.number)) and (bool(cluster.ranges) or not port.is_live)


def _doubt_about_range(port: NodePort, cluster: NodePorts) -> str:
    if port.number not in VALID_PORTS:
        return port.doubt
    if not cluster.ranges:
        return "no installer's file is seen to state the cluster's service-node-port-range"
    if len(cluster.excluding(port.number)) < len(cluster.ranges):
        return "another file states a range that has it"
    return port.doubt


def _asked_outside(port: NodePort, cluster: NodePorts) -> Fault:
    range_ = cluster.excluding(port.number)[0]
    whose = "the cluster's" if range_.source else "the default"
    message = f"the node port {port.number} is outside {whose} range {range_}"
    fix = "choose one inside it, or leave it out to be given a free one"
    violation = _violation(port.field, message, fix, _doubt_about_range(port, cluster))
    return Fault(node_port_out_of_range, port, violation, range_ if range_.source else None)


def _left_outside(ports: list[NodePort], after: NodePorts) -> Fault:
    """Report once that a new range lacks ports which Services have already."""
    port = min(ports, key=lambda port: bool(_doubt_about_range(port, after)))
    range_ = after.excluding(port.number)[0]
    more = f" and {counted(len(ports) - 1, 'more node port')}" if len(ports) > 1 else ""
    message = (
        f"the range {range_} leaves out the node port {port.number} of {port.owner.title}{more}. "
        "A Service with such a port cannot be created again"
    )
    fix = "keep the range wide enough, or move those ports in an earlier change"
    about = range_ if range_.source else port
    violation = _violation(about.field, message, fix, _doubt_about_range(port, after))
    return Fault(node_port_out_of_range, about, violation, port if range_.source else None)


def out_of_range_faults(after: NodePorts, before: NodePorts) -> Iterator[Fault]:
    """Yield the faults of ports that are newly outside the range, because they are new or because the range is."""
    left_out = []
    for ports in after.by_number.values():
        for port in {port.holder: port for port in reversed(ports)}.values():
            if not _is_outside(port, after):
                continue
            if not before.has(port):
                yield _asked_outside(port, after)
            elif not _is_outside(port, before):
                left_out.append(port)
    if left_out:
        yield _left_outside(left_out, after)


def stored_faults(cluster: NodePorts) -> Iterator[Fault]:
    """Yield the faults among stored Services. Ports outside the default are one finding, as they share one cause."""
    yield from clash_faults(cluster, NodePorts())
    yield from out_of_range_faults(cluster, NodePorts())
    outside = [] if cluster.ranges else [port for port in cluster.ports if cluster.excluding(port.number)]
    if outside:
        port = outside[0]
        more = f", as are {len(outside) - 1:,} more" if len(outside) > 1 else ""
        message = f"the node port {port.number} is outside the default range {PortRange()}{more}"
        fix = "a cluster that is rebuilt needs a service-node-port-range that has them"
        yield Fault(node_port_out_of_range, port, _violation(port.field, message, fix, "the range is not known"))
