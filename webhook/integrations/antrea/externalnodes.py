"""Rules for Antrea's ExternalNodes.

A node has one interface with at least one usable address, and a name that is unique in the cluster.
The interface's name may be anything: Antrea only hashes it, and Windows names have spaces.
"""

from collections.abc import Iterator
from itertools import islice

from webhook.engine.claim import Claim, assigned
from webhook.engine.claimant import claimant
from webhook.engine.context import Context
from webhook.engine.rule import DENY, WARN, Violation, Violations, change_rule, rule
from webhook.integrations.antrea.entities import BY_ENTITY, entity_name
from webhook.model import net
from webhook.model.core import Node
from webhook.model.meta import Change
from webhook.model.names import LONGEST_NAME
from webhook.model.networking import ServiceCIDR
from webhook.model.providers.antrea import MOST_ADDRESSES, ExternalNode
from webhook.model.text import quoted
from webhook.servicecidr.coverage import RANGES
from webhook.state.index import Groups, Index
from webhook.state.state import Read

BY_NAME = Index(ExternalNode, Groups, lambda node: [node.name])


@claimant(ExternalNode, "machines", required=True)
def addresses(node: ExternalNode) -> Iterator[Claim]:
    for field, _, ip in node.ips:
        if ip is not None:
            yield assigned(ip, "machines", field)


_STOPS_ANTREA = "Antrea's ExternalNode controller would stop at its next restart"
_UNUSABLE = [
    (prefix.span, what)
    for what, prefixes in {
        "the unspecified": net.UNSPECIFIED,
        "a loopback": net.LOOPBACK,
        "a multicast": net.MULTICAST,
        "the broadcast": net.BROADCAST,
    }.items()
    for prefix in prefixes
]
_LINK_LOCAL = [prefix.span for prefix in net.LINK_LOCAL]


@rule("externalnode-interface-count", ExternalNode, default=DENY)
def interface_count(node: ExternalNode, _: Context) -> Violations:
    """An ExternalNode must have exactly one interface.

    With none, Antrea's controller stops, and Antrea never enforces policy on a second one.
    """
    count = len(node.spec.interfaces)
    if count != 1:
        effect = _STOPS_ANTREA if count == 0 else "Antrea would enforce policy on the first alone"
        yield Violation("spec.interfaces", f"with {count} interfaces, {effect}; list exactly one", count)


@rule("externalnode-too-many-addresses", ExternalNode, default=DENY)
def too_many_addresses(node: ExternalNode, _: Context) -> Violations:
    """A node may list at most 1,024 addresses. ipwarden does not read those of a node that has more, so no other
    rule could guard them."""
    if node.address_count > MOST_ADDRESSES:
        message = f"it lists {node.address_count:,} addresses, over the limit of {MOST_ADDRESSES:,}"
        yield Violation("spec.interfaces", f"{message}; list only those of the machine")


@rule("externalnode-no-address", ExternalNode, default=DENY)
def no_address(node: ExternalNode, _: Context) -> Violations:
    """An ExternalNode's interface must list an address.

    Antrea finds the NIC by its IP, and a single node without one stops Antrea's controller at the next restart.
    """
    for index, interface in enumerate(node.spec.interfaces[:MOST_ADDRESSES]):
        if not interface.ips:
            message = f"with no ips, {_STOPS_ANTREA}; list at least one address of the machine"
            yield Violation(f"spec.interfaces[{index}].ips", message, index)


@rule("externalnode-malformed-address", ExternalNode, default=DENY)
def malformed_address(node: ExternalNode, _: Context) -> Violations:
    """An address must be one that Antrea can parse. The CRD lets IPv4 with leading zeros through, which
    Antrea reads as no address at all."""
    for field, text, ip in node.ips:
        if ip is None or (":" in text and "." in text):
            spelling = net.respell_ip(text)
            advice = f"write {spelling}" if spelling else "write one such as 192.0.2.10"
            yield Violation(field, f"{quoted(text)} is not a plain IP address, so no NIC would match; {advice}", text)


@rule("externalnode-unusable-address", ExternalNode, default=DENY)
def unusable_address(node: ExternalNode, _: Context) -> Violations:
    """An unspecified, loopback, multicast or broadcast address matches no NIC, or the wrong one."""
    for field, text, ip in node.ips:
        for (first, last), what in _UNUSABLE:
            if ip is not None and first <= ip <= last:
                message = f"{text} is {what} address, so Antrea would find no NIC or the wrong one"
                yield Violation(field, f"{message}; list an address of the machine", ip)


@rule("externalnode-entity-name-length", ExternalNode, default=DENY)
def entity_name_length(node: ExternalNode, _: Context) -> Violations:
    """The name of a node's ExternalEntity must fit in 253 characters.

    A named interface adds six characters to the node's name. An entity with a longer name cannot be created, which
    stops Antrea's controller at the next restart.
    """
    length = len(entity_name(node) or "")
    if length > LONGEST_NAME:
        yield Violation(
            "metadata.name",
            f"its ExternalEntity's name would have {length} characters, over {LONGEST_NAME}, and "
            f"{_STOPS_ANTREA}; use a name of at most {LONGEST_NAME - 6}, or leave the interface unnamed",
        )


@rule("externalnode-entity-clash", ExternalNode, default=DENY, reads=(BY_ENTITY,))
def entity_clash(node: ExternalNode, ctx: Context) -> Violations:
    """Two ExternalNodes must not derive the same ExternalEntity.

    They would overwrite it in turn, and deleting either node would remove it.
    """
    name = entity_name(node)
    if not name:
        return
    for other in ctx.state.iter_found(BY_ENTITY, (node.namespace, name)):
        if other.name != node.name:
            yield Read(ExternalNode, other.key)
            yield Violation(
                "metadata.name",
                f"its ExternalEntity {quoted(name)} would overwrite that of {other.title}; "
                "rename the node or its interface",
                name,
            )
            return


@rule("externalnode-name-taken", ExternalNode, default=DENY, on=("CREATE",), reads=(BY_NAME,))
def name_taken(node: ExternalNode, ctx: Context) -> Violations:
    """Node names must be unique across namespaces: Antrea keeps one cluster-scoped AntreaAgentInfo for
    each name, and deletes it with either node."""
    for other in ctx.state.iter_found(BY_NAME, node.name):
        if other.namespace != node.namespace:
            yield Read(ExternalNode, other.key)
            yield Violation(
                "metadata.name",
                f"{ctx.mention(other, node)} is also named {quoted(node.name)}, and the two would share one "
                "AntreaAgentInfo; choose a name that is unique in the cluster",
            )
            return


@rule("externalnode-node-name", ExternalNode, default=DENY, on=("CREATE",), reads=(Node,))
def node_name(node: ExternalNode, ctx: Context) -> Violations:
    """An ExternalNode must not have the name of a Node.

    The two would share one AntreaAgentInfo, which is deleted with either of them.
    """
    if ctx.state.get(Node, node.name):
        yield Read(Node, node.name)
        message = f"a Node is also named {quoted(node.name)}, and the two would share one AntreaAgentInfo"
        yield Violation("metadata.name", f"{message}; choose another name")


@rule("externalnode-in-range", ExternalNode, default=DENY, reads=(RANGES,))
def in_range(node: ExternalNode, ctx: Context) -> Violations:
    """An ExternalNode's address must not be inside a ServiceCIDR.

    A Service could be given the address, and would then take the machine's traffic.
    """
    for field, text, ip in node.ips:
        if ip is None:
            continue
        for prefix, range_ in ctx.state.containing(RANGES, net.Prefix.around(ip)):
            yield Read(ServiceCIDR, range_.name)
            yield Violation(
                field,
                f"{text} is inside {range_.title} ({prefix}), so a Service could be given it and take the "
                "machine's traffic; use an address outside every range",
                ip,
            )
            break


@rule("externalnode-repeated-address", ExternalNode, default=WARN)
def repeated_address(node: ExternalNode, _: Context) -> Violations:
    """An address that is listed twice becomes two endpoints, and is often a typo for another address."""
    seen = set()
    for field, text, ip in node.ips:
        if ip is not None and ip in seen:
            yield Violation(field, f"{text} is listed twice; remove one", ip)
        seen.add(ip)


@rule("externalnode-link-local-address", ExternalNode, default=WARN)
def link_local_address(node: ExternalNode, _: Context) -> Violations:
    """A link-local address is unique only on its link, so as a policy peer it may match other machines."""
    for field, text, ip in node.ips:
        if ip is not None and any(first <= ip <= last for first, last in _LINK_LOCAL):
            yield Violation(field, f"{text} is link-local and may match other machines; use a routable address", ip)


@rule("externalnode-shared-address", ExternalNode, default=WARN, claims=("machines",))
def shared_address(node: ExternalNode, ctx: Context) -> Violations:
    """When two nodes list one address, a policy that selects either applies to the traffic of both."""
    for field, text, ip in node.ips:
        if ip is None:
            continue
        for claim in ctx.plan.taken(net.Span(ip, ip), "machines", required=True):
            if (other := claim.owner) and other.key != node.key:
                yield Read(ExternalNode, other.key)
                yield Violation(
                    field, f"{ctx.mention(other, node)} also has {text}; policies cannot tell them apart", ip
                )
                break


@rule("externalnode-cluster-address", ExternalNode, default=WARN, claims=("nodes", "pods"))
def cluster_address(node: ExternalNode, ctx: Context) -> Violations:
    """An ExternalNode should not list the address of a Node or a pod.

    A policy that selects the machine would apply to that Node or pod too.
    """
    for field, text, ip in node.ips:
        if ip is not None:
            for claim in islice(ctx.plan.taken(net.Span(ip, ip), "nodes", "pods"), 1):
                what = f"an address of the cluster's {claim.use}" if ctx.entry_point == "admission" else claim
                yield Violation(field, f"{text} collides with {what}; list an address of the machine alone", ip)


@change_rule("externalnode-interface-renamed", ExternalNode, default=WARN, on=("UPDATE",))
def interface_renamed(change: Change[ExternalNode], _: Context) -> Violations:
    """Renaming the interface renames the ExternalEntity, and Antrea deletes the old one before it creates
    the new one. In between, policies do not select the machine."""
    old, new = (entity_name(form) for form in change.versions)
    if old and new and old != new:
        yield Violation(
            "spec.interfaces[0].name",
            f"ExternalEntity {quoted(old)} is replaced by {quoted(new)}; policies lapse briefly",
        )
