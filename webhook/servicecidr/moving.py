"""Moving Services: which ones cannot simply move, and what a move may leave behind."""

from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from webhook.engine.context import Context
from webhook.engine.kubectl import kubectl
from webhook.engine.rule import DENY, WARN, Violation, Violations, rule
from webhook.model import net
from webhook.model.moves import BRIDGE_FOR, RECORD, record_on
from webhook.model.service import Service
from webhook.model.text import duration, listing, plain
from webhook.servicecidr import commands

API_SERVICE = "default/kubernetes"
REPLACE_BALANCER = "add a second LoadBalancer Service for the same pods, send its clients there, and delete the first"
_DNS_NAMESPACES = ("kube-system", "openshift-dns")
_BRIDGE_REMINDER_SECONDS = 24 * 3600
_WIDEST_COVER_BITS = 8

Obstacle = Literal["api-server", "bridge", "terminating", "load-balancer", "dns", "pinned"]


def is_cluster_dns(service: Service) -> bool:
    serves_dns = service.name == "kube-dns" or any(port.port == 53 for port in service.spec.ports)
    return service.namespace in _DNS_NAMESPACES and serves_dns and not service.bridge_for


def obstacle(service: Service) -> Obstacle | None:
    """Why it does not move with its range. The last two give way when the Service is named."""
    applies: dict[Obstacle, bool] = {
        "api-server": service.key == API_SERVICE,
        "bridge": bool(service.bridge_for),
        "terminating": service.terminating,
        "load-balancer": service.spec.type == "LoadBalancer",
        "dns": is_cluster_dns(service),
        "pinned": service.pinned,
    }
    return next((name for name, holds in applies.items() if holds), None)


def small_covers(addresses: Iterable[int], ctx: Context) -> list[net.Prefix] | None:
    """For Services that stay: the smallest prefix for those of each block of 256. None if a rule would deny one."""
    blocks = (list(block) for _, block in groupby(sorted(addresses), lambda ip: ip >> _WIDEST_COVER_BITS))
    covers = list(dict.fromkeys(net.smallest_holding(block[0], block[-1]) for block in blocks))
    return covers if all(commands.may_cover([prefix], ctx) for prefix in covers) else None


def damaged_record(service: Service) -> str:
    return (
        f"its annotation {RECORD} is not one that `ipwarden move` wrote.\n"
        f"Check the Service's type and addresses, then remove the annotation:\n"
        f"{kubectl('annotate', service, f'{RECORD}-')}"
    )


@rule("move-unfinished", Service, default=DENY, entry_points=("audit",))
def move_unfinished(service: Service, _: Context) -> Violations:
    """`ipwarden move` was killed, or is still at work, on this Service. It is denied if the Service has no address
    now, and otherwise a warning."""
    if RECORD not in service.metadata.annotations:
        return
    field, record = f"metadata.annotations[{RECORD}]", record_on(service)
    if record is None:
        yield Violation(field, damaged_record(service), advisory=True)
        return
    state = "It works meanwhile" if service.cluster_ips else "It has no ClusterIP now"
    yield Violation(
        field,
        f"{service.title} is half moved, from {listing(record.move.old)} to {listing(record.move.new)}. {state}.\n"
        f"Unless a move is running, finish it:\n{commands.move(service.key, '--yes')}",
        advisory=bool(service.cluster_ips),
    )


@rule("bridge-left", Service, default=WARN, entry_points=("audit",))
def bridge_left(bridge: Service, ctx: Context) -> Violations:
    """A bridge that `ipwarden move` made is over a day old. It keeps its range from going, and does not follow later
    changes to its Service."""
    created = bridge.metadata.creation_timestamp
    if bridge.bridge_for and created and (age := ctx.clock.now - created.timestamp()) > _BRIDGE_REMINDER_SECONDS:
        yield Violation(
            f"metadata.labels[{BRIDGE_FOR}]",
            f"this bridge has kept the old address of Service {plain(bridge.bridge_for)} for {duration(age)}.\n"
            f"Once no client uses that address, remove it:\n{commands.move(bridge.key, '--finish', '--yes')}",
        )
