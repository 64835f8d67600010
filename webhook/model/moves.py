"""What `ipwarden move` stores in a cluster: a record on the Service that it is moving, and a label on each bridge."""

from typing import Any, Literal

import msgspec

from webhook.model.decoding import decode_json
from webhook.model.meta import Model, Object
from webhook.model.net import parse_canonical_ip

RECORD = "ipwarden.internal/move"
BRIDGE_FOR = "ipwarden.internal/bridge-for"


class Move(Model, frozen=True):
    """A Service's change of address. Both lists are whole `clusterIPs`, so an address that is kept is in both."""

    old: tuple[str, ...]
    new: tuple[str, ...]
    alias: str  # the Service's externalName while it has no address
    bridge: str = ""  # its name, if there is to be one

    @property
    def leaving(self) -> list[str]:
        return [ip for ip in self.old if ip not in self.new]

    @property
    def arriving(self) -> list[str]:
        return [ip for ip in self.new if ip not in self.old]


class Record(Model, frozen=True):
    """A move, and what its Service loses by becoming an ExternalName.

    Whoever may edit a Service can write one, and `move` may run with more rights. So it can carry no other field.
    """

    move: Move
    type: Literal["ClusterIP", "NodePort"]
    ip_family_policy: str | None = None
    internal_traffic_policy: str | None = None
    external_traffic_policy: str | None = None
    node_ports: dict[str, int] = {}  # by PORT/PROTOCOL
    managed_fields: list[dict[str, Any]] = []


def record_on(service: Object) -> Record | None:
    return parse_record(service.metadata.annotations.get(RECORD, ""))


def parse_record(text: str) -> Record | None:
    """None unless `move` can have written it."""
    try:
        record = decode_json(text.encode(), Record, shallow=True)
    except msgspec.DecodeError:
        return None
    lists = (record.move.old, record.move.new)
    return record if all(ips and None not in map(parse_canonical_ip, ips) for ips in lists) else None
