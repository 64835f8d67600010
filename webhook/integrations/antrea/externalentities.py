"""Rules for Antrea's ExternalEntities, and for the parts of an ExternalNode that affect only its entity or agent."""

import re

from webhook.engine.context import Context
from webhook.engine.rule import DENY, WARN, Violation, Violations, change_rule, rule
from webhook.integrations.antrea.entities import BY_ENTITY, entity_name, node_key
from webhook.model import net
from webhook.model.meta import Change, key_of
from webhook.model.providers.antrea import ExternalEntity, ExternalNode
from webhook.model.text import quoted
from webhook.state.state import Read

# Linux allows 15 bytes, and the agent appends one. Windows names have capitals or spaces, and may be longer.
_LONG_LINUX_NAME = re.compile(r"[a-z0-9._@:-]{15,}")


@rule("externalentity-port", ExternalEntity, default=DENY, integration="antrea")
def port(entity: ExternalEntity, _: Context) -> Violations:
    """An ExternalEntity's port must be a number from 1 to 65535.

    The CRD also accepts names and huge numbers, and a single such entity keeps Antrea from reading any entity.
    """
    for index, entry in enumerate(entity.spec.ports):
        if entry.port is not None and not (isinstance(entry.port, int) and 0 < entry.port < 2**16):
            readable = isinstance(entry.port, int) and abs(entry.port) < 2**31
            effect = "no traffic would match" if readable else "Antrea could no longer list any ExternalEntity"
            shown = quoted(entry.port) if isinstance(entry.port, str) else entry.port
            yield Violation(
                f"spec.ports[{index}].port", f"with {shown}, {effect}; use a number from 1 to 65535", entry.port
            )


@rule("externalentity-address", ExternalEntity, default=DENY, integration="antrea")
def address(entity: ExternalEntity, _: Context) -> Violations:
    """An endpoint needs an address that Antrea can parse, or policies get an empty peer."""
    for index, endpoint in enumerate(entity.spec.endpoints):
        if net.parse_ip(endpoint.ip) is None:
            what = f"{quoted(endpoint.ip)} is not an IP address" if endpoint.ip else "this endpoint has no ip"
            advice = f"write {net.respell_ip(endpoint.ip) or 'the address of the machine'}"
            yield Violation(
                f"spec.endpoints[{index}].ip", f"{what}, so policies get an empty peer; {advice}", endpoint.ip
            )


@rule("externalentity-name-taken", ExternalEntity, default=DENY, reads=(BY_ENTITY,), integration="antrea")
def name_taken(entity: ExternalEntity, ctx: Context) -> Violations:
    """A hand-made entity must not have the name that an ExternalNode derives. Antrea overwrites it, and deletes
    it with the node."""
    if entity.node:
        return
    for node in ctx.state.iter_found(BY_ENTITY, (entity.namespace, entity.name)):
        yield Read(ExternalNode, node.key)
        yield Violation(
            "metadata.name", f"{node.title} derives this name, so Antrea would overwrite it; choose another"
        )
        return


@change_rule(
    "externalentity-edited",
    ExternalEntity,
    default=WARN,
    on=("UPDATE", "DELETE"),
    entry_points=("check",),
    reads=(ExternalNode,),
)
def edited(change: Change[ExternalEntity], ctx: Context) -> Violations:
    """An entity that is derived from an ExternalNode should not be changed or pruned by a manifest. Antrea does
    not watch entities, so it never repairs one."""
    if (key := node_key(change.versions[0])) and (node := ctx.state.store(ExternalNode).get(key)):
        yield Violation(
            "metadata.name", f"it is derived from {node.title}, and Antrea would not repair it; change the node"
        )


@rule("externalnode-entity-taken", ExternalNode, default=DENY, reads=(ExternalEntity,), integration="antrea")
def entity_taken(node: ExternalNode, ctx: Context) -> Violations:
    """A node must not derive the name of a hand-made ExternalEntity. Antrea overwrites that, and deletes it with
    the node."""
    name = entity_name(node)
    if name and (entity := ctx.state.get(ExternalEntity, key_of(node.namespace, name))) and not entity.node:
        yield Read(ExternalEntity, entity.key)
        message = f"its entity would overwrite the hand-made {entity.title}"
        yield Violation("metadata.name", f"{message}; rename the node or its interface, or delete that entity", name)


@rule("externalnode-interface-name", ExternalNode, default=WARN, integration="antrea")
def interface_name(node: ExternalNode, _: Context) -> Violations:
    """An interface's name should have at most 14 bytes, and no spaces around it.

    On Linux the agent cannot take over a NIC with a longer name. Spaces around a name go into the hash that names the
    entity.
    """
    for index, interface in enumerate(node.spec.interfaces):
        field, name = f"spec.interfaces[{index}].name", interface.name
        if name != name.strip():
            yield Violation(field, f"the spaces around {quoted(name)} change the name of the entity; remove them", name)
        elif _LONG_LINUX_NAME.fullmatch(name):
            yield Violation(
                field, f"{quoted(name)} is over 14 bytes, so on Linux the agent would fail; rename the NIC", name
            )


@rule("externalnode-mapped-address", ExternalNode, default=WARN, integration="antrea")
def mapped_address(node: ExternalNode, _: Context) -> Violations:
    """An ExternalNode should not list an IPv4-mapped IPv6 address.

    Some programs read it as the IPv4 address, and others do not.
    """
    for field, text, ip in node.ips:
        if ip is not None and net.family_of(ip) == "IPv4" and "." not in text:
            yield Violation(field, f"{text} is IPv4-mapped, an ambiguous policy peer; write {net.format_ip(ip)}", text)
