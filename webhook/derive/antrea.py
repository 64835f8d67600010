"""ExternalNode to ExternalEntity, as Antrea's controller derives it."""

from hashlib import sha1

from webhook.model.antrea import ExternalNode


def entity_name(node: ExternalNode) -> str | None:
    """Only the first interface counts, and its name is hashed exactly as written."""
    if not node.spec.interfaces:
        return None
    interface = node.spec.interfaces[0].name
    if not interface:
        return node.name
    digest = sha1(interface.encode(errors="replace"), usedforsecurity=False).hexdigest()
    return f"{node.name}-{digest[:5]}"
