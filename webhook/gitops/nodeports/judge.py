"""Judging what a change does to one cluster's node ports."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.addressplan.nodeports.findings import findings_of
from webhook.addressplan.nodeports.ports import HEALTH_CHECK_FIELD, NodePort, has_health_check, ports_of
from webhook.addressplan.nodeports.rules import Fault, clash_faults, node_port_taken, out_of_range_faults
from webhook.engine.finding import Finding, Reference
from webhook.engine.policy import Policy
from webhook.engine.rule import Violation
from webhook.gitops.nodeports.change import PortChange
from webhook.gitops.nodeports.sources import unread_in_manifests, unread_in_values
from webhook.gitops.rules.manifests import invalid_field
from webhook.gitops.rules.objects import not_judged
from webhook.gitops.rules.order import apply_order
from webhook.model.marks import is_recreated
from webhook.model.meta import Change
from webhook.model.service import Service
from webhook.model.text import quoted


def _handovers(change: PortChange) -> list[tuple[NodePort, NodePort]]:
    """Pair each port that is new to its Service with the port of another Service that gives that number up."""
    pairs = []
    for number, ports in change.after.by_number.items():
        takers = [port for port in ports if not (change.before.has(port) or port.is_live or port.doubt)]
        givers = [port for port in change.before.on(number) if not change.after.has(port)]
        # Within one release, or from one file to another, the key may have moved while the Service stays.
        if takers and givers and Reference.to(takers[0].owner) != Reference.to(givers[0].owner):
            pairs.append((takers[0], givers[0]))
    return pairs


def _waits_for_itself(taker: NodePort, waits_for: dict[object, object]) -> bool:
    holder, seen = waits_for[taker.holder], set()
    while holder in waits_for and holder not in seen:
        seen.add(holder)
        holder = waits_for[holder]
    return taker.holder in seen


def _order(change: PortChange) -> Iterator[Fault]:
    pairs = _handovers(change)
    waits_for: dict[object, object] = {taker.holder: giver.holder for taker, giver in pairs}
    for taker, giver in pairs:
        message = f"the node port {taker.number} is free only once {giver.owner.title} has given it up"
        if _waits_for_itself(taker, waits_for):
            message += ", and that waits for a port of this Service, so the API server refuses both"
            fix = "move one of them to a free port in an earlier change"
            yield Fault(node_port_taken, taker, Violation(taker.field, message, None, bool(giver.doubt), fix), giver)
        else:
            fix = "use two commits, because a tool may apply this Service first, and Flux prunes only after the apply"
            yield Fault(apply_order, taker, Violation(taker.field, message, fix=fix), giver)


def _misplaced(service: Service | None) -> Iterator[NodePort]:
    """Yield the node ports that the API server refuses for the Service's type. It ignores an ExternalName's ports."""
    if service is None:
        return
    if service.spec.type in ("", "ClusterIP"):
        for index, port in enumerate(service.spec.ports):
            if port.node_port:
                yield NodePort(port.node_port, service, f"spec.ports[{index}].nodePort")
    is_literal = service.spec.type.isalpha() and service.spec.external_traffic_policy.isalpha()
    if service.spec.health_check_node_port and is_literal and not has_health_check(service):
        yield NodePort(service.spec.health_check_node_port, service, HEALTH_CHECK_FIELD, "")


def _refused_fields(step: Change[Service], change: PortChange) -> Iterator[Fault]:
    old = {port.number for port in _misplaced(step.old)}
    for port in _misplaced(step.new):
        if port.number in old:
            continue
        needs = "the type NodePort or LoadBalancer" if port.protocol else "a LoadBalancer with local external traffic"
        is_dropped = change.before.has(port)  # the update that changes the type drops it, and only that one
        effect = "drops it now, and refuses it at the next apply" if is_dropped else "refuses it"
        message = f"this field needs {needs}, so the API server {effect}"
        yield Fault(invalid_field, port, Violation(port.field, message, advisory=is_dropped, fix="remove it"))


def _changed_health_check(service: Service, change: PortChange) -> Iterator[Fault]:
    for port in ports_of(service):
        if port.protocol or change.before.has(port) or is_recreated(service.marks):
            continue
        for old in change.before.ports:
            if old.holder == port.holder and not old.protocol:
                message = f"the API server refuses this in place: the health check's node port stays {old.number}"
                fix = "keep that number, or delete the Service and create it again"
                yield Fault(apply_order, port, Violation(port.field, message, fix=fix))


def _refused_at_creation(change: PortChange) -> Iterator[Fault]:
    """Yield the faults of new Services that use a node port for TCP and UDP under two different `port` numbers.

    The API server accepts that in an update. In a new Service, it lets only entries with the same `port` share one.
    """
    created = (step.new for step, _ in change.changes.steps if step.old is None and isinstance(step.new, Service))
    for service in created:
        firsts: dict[int, NodePort] = {}
        for port in ports_of(service):
            first = firsts.setdefault(port.number, port)
            if port.protocol not in ("", first.protocol) and port.service_port != first.service_port:
                message = (
                    f"the API server refuses to create a Service that has the node port {port.number} for both "
                    f"port {first.service_port} and port {port.service_port}"
                )
                fix = "give both the same `port`, or each its own node port"
                yield Fault(node_port_taken, port, Violation(port.field, message, fix=fix), first)


def creation_notices(change: PortChange) -> Iterator[str]:
    """Yield a notice for each such Service if there is no state, which alone shows that it does not exist yet."""
    for fault in () if change.has_live_services else _refused_at_creation(change):
        assert isinstance(fault.about, NodePort)
        yield f"{fault.about.owner.title} works only if it exists already: {fault.violation.text}"


def _of_steps(change: PortChange) -> Iterator[Fault]:
    if change.has_live_services:
        yield from _refused_at_creation(change)
    for step, _ in change.changes.steps:
        if isinstance(step.new, Service):
            yield from _refused_fields(step, change)
            if step.old and has_health_check(step.old):
                yield from _changed_health_check(step.new, change)


def _unread(change: PortChange, policy: Policy) -> Iterator[Finding]:
    """Report the node ports that are templates, and that the base does not have in the same words."""
    claims = change.claims
    applied = (manifest for manifest in claims.before.manifests if not manifest.maybe_unapplied)
    before = (*unread_in_manifests(applied), *unread_in_values(change.old_values))
    old = {(unread.reference, unread.evidence) for unread in before}
    for unread in (*unread_in_manifests(claims.after.manifests), *unread_in_values(change.new_values)):
        if (unread.reference, unread.evidence) in old:
            continue
        shown = "an encrypted value" if unread.text.startswith("ENC[") else quoted(unread.text)
        what = "is in a Service that cannot be read whole" if unread.text.isdecimal() else "is not a known number"
        message = f"the node port {shown} {what}, so it is not compared with the others; give --var or --render"
        for finding in policy.inspect(not_judged, unread.reference, Violation(unread.field, message)):
            yield replace(finding, **unread.place._asdict())


def node_port_findings(change: PortChange, policy: Policy, refused: set[Reference]) -> Iterator[Finding]:
    """Yield the findings. The Services in `refused` are already denied for how they are written."""
    after, before = change.after, change.before
    faults = [*clash_faults(after, before), *out_of_range_faults(after, before), *_order(change), *_of_steps(change)]
    yield from findings_of(faults, policy, change.locate)
    yield from (finding for finding in _unread(change, policy) if finding.object not in refused)
