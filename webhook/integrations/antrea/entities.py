"""Derives an ExternalEntity from each ExternalNode, as Antrea's controller does.

The entity has the node's labels, an endpoint for each address, and the node as its first owner. It has the node's name.
If the interface is named, `-` and five hex digits of the SHA-1 of that name are appended.

Unlike Antrea, this code creates the new entity before it deletes the old one on a rename, repairs edits, leaves alone
an entity that it does not own, and carries on after an invalid node.
"""

from collections.abc import Iterator
from hashlib import sha1
from typing import Any

from msgspec.structs import replace

from webhook.engine.derivation import Derivation, Differences, Drift, not_derived
from webhook.model.kinds import KINDS
from webhook.model.meta import Change, Meta, Owner, key_of
from webhook.model.names import LONGEST_NAME
from webhook.model.providers.antrea import EntityEndpoint, EntitySpec, ExternalEntity, ExternalNode
from webhook.model.text import listing, quoted
from webhook.state.index import Groups, Index
from webhook.state.state import Read, State


def entity_name(node: ExternalNode) -> str | None:
    """Return the name of the node's ExternalEntity, or None if the node has no interface.

    Only the first interface counts, and its name is hashed exactly as written.
    """
    if not node.spec.interfaces:
        return None
    interface = node.spec.interfaces[0].name
    if not interface:
        return node.name
    digest = sha1(interface.encode(errors="replace"), usedforsecurity=False).hexdigest()
    return f"{node.name}-{digest[:5]}"


def node_key(entity: ExternalEntity) -> str | None:
    return key_of(entity.namespace, entity.node.name) if entity.node else None


BY_ENTITY = Index(ExternalNode, Groups, lambda node: [(node.namespace, entity_name(node))])
BY_NODE = Index(ExternalEntity, Groups, lambda entity: filter(None, [node_key(entity)]))


def entity_of(node: ExternalNode) -> ExternalEntity | None:
    """Return the entity that a node should have, or None if it has no address or the name would be too long."""
    name = entity_name(node)
    if not name or len(name) > LONGEST_NAME or not node.spec.interfaces[0].ips:
        return None
    interface = node.spec.interfaces[0]
    owner = Owner(KINDS[ExternalNode].api_version(), ExternalNode.__name__, node.name, node.metadata.uid)
    return ExternalEntity(
        Meta(name, node.namespace, labels=node.metadata.labels, owner_references=(owner,)),
        EntitySpec(tuple(EntityEndpoint(ip, interface.name) for ip in interface.ips or ()), external_node=node.name),
    )


def _repair(stored: ExternalEntity, wanted: ExternalEntity, node: ExternalNode) -> Differences:
    """Yield the drift of a stored entity from the wanted one, and the write that repairs it."""
    owners = (*wanted.metadata.owner_references, *stored.metadata.owner_references[1:])
    matches = {
        "metadata.labels": stored.metadata.labels == wanted.metadata.labels,
        # Antrea does not write when only the order of the addresses changes.
        "spec.endpoints": set(stored.spec.endpoints) == set(wanted.spec.endpoints),
        "spec.ports": not stored.spec.ports,
        "spec.externalNode": stored.spec.external_node == node.name,
        "metadata.ownerReferences": node.metadata.uid in ("", stored.metadata.owner_references[0].uid),
    }
    if fields := [field for field, same in matches.items() if not same]:
        message = f"it differs from {node.title} in {listing(fields, shown=5)}, so policies may miss the machine"
        yield Drift("differs", stored, fields[0], message)
    repaired = replace(stored, spec=wanted.spec).with_meta(labels=wanted.metadata.labels, owner_references=owners)
    if repaired != stored:
        yield Change(stored, repaired)


def differences(key: str, state: State, *_: object) -> Differences:
    """Yield the drift and the writes for the ExternalNode with this key.

    A new entity is created before the old one is deleted, so that policies never lapse.
    """
    node, current = state.get(ExternalNode, key), None
    if node:
        if node.terminating or node.unreadable:  # its entity is being collected, or its spec is unknown
            return
        if (wanted := entity_of(node)) is None:
            yield not_derived(node, "it has no address, or the name of its ExternalEntity would be too long")
            return
        current = state.get(ExternalEntity, wanted.key)
        if current is None:
            message = f"its ExternalEntity {quoted(wanted.name)} is missing, so no policy selects the machine"
            yield Drift("missing", node, "metadata.name", message)
            yield Change(None, wanted)
        elif node_key(current) == key:
            yield from _repair(current, wanted, node)
        else:
            yield not_derived(node, f"{current.title} exists and is not this node's, so it is left alone")
            return
    for entity in state.find(BY_NODE, key):
        if entity is not current and not entity.terminating:
            yield Read(ExternalNode, key)
            why = (
                f"the entity of {node.title} is {quoted(entity_name(node) or '')}"
                if node
                else "its ExternalNode is gone"
            )
            yield Drift(
                "duplicated" if current else "stale",
                entity,
                "metadata.name",
                f"{why}, but policies still select this entity",
            )
            yield Change(entity, None)


def keys(state: State) -> set[str]:
    return {*state.all(ExternalNode).keys(), *state.index(BY_NODE).values()}


def affected(change: Change[Any], state: State) -> Iterator[str]:
    """Yield the keys of the ExternalNodes that must be reconciled after a change of a node or an entity."""
    for form in change.versions:
        if isinstance(form, ExternalNode):
            yield form.key
        else:
            yield from filter(None, [node_key(form)])
            yield from state.index(BY_ENTITY).keys((form.namespace, form.name))


DERIVATION = Derivation(
    "externalentity",
    ExternalNode,
    ExternalEntity,
    (BY_ENTITY, BY_NODE),
    keys,
    affected,
    differences,
    "antrea-controller",
)
