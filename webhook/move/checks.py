"""What would stop a move halfway, and that a server dry run does not show."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from typing import Any

from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model.meta import key_of
from webhook.model.text import counted, quoted
from webhook.move.bodies import Json
from webhook.move.client import Client
from webhook.move.mover import Mover

_REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"

Objection = tuple[Mover, str]


async def objections(api: Api, movers: list[Mover]) -> AsyncIterator[Objection]:
    """Each Service that must stay, and why."""
    gatekeepers = {key: name async for key, name in _gatekeepers(api)}
    by_namespace = defaultdict(list)
    for mover in movers:
        by_namespace[mover.namespace].append(mover)
        if name := gatekeepers.get(mover.entry.service):
            why = f"it serves the webhook {quoted(name)}, which must admit the move's own writes. "
            yield mover, why + "Set that webhook's failurePolicy to Ignore while it moves."
    for namespace, here in by_namespace.items():
        bridged = [mover for mover in here if mover.move.bridge]
        for verb in ("patch", "delete"):
            if bridged and not await Client(api, namespace).may(verb):
                for mover in bridged:
                    yield mover, f"its bridge needs the right to {verb} Services there"
        for quota in await _listed(api, f"/api/v1/namespaces/{namespace}/resourcequotas"):
            for objection in _over_quota(quota, here, bridged):
                yield objection


async def _listed(api: Api, path: str) -> list[Json]:
    """Nothing, if the caller may not list them."""
    try:
        return list((await api.json("GET", path))["items"] or ())
    except ApiError as error:
        if error.status != 403:
            raise
        return []


def _judges_services(hook: Json) -> bool:
    def has(rule: Json, field: str, *values: str) -> bool:
        return not set(values).isdisjoint(rule.get(field, ()))

    return any(
        has(rule, "apiGroups", "", "*") and has(rule, "resources", "services", "*", "*/*")
        for rule in hook.get("rules", ())
    )


async def _gatekeepers(api: Api) -> AsyncIterator[tuple[str, str]]:
    """The Services behind webhooks without which no Service can be written, each with the webhook's name."""
    for kind in ("validating", "mutating"):
        for registration in await _listed(api, _REGISTRATIONS.format(kind)):
            for hook in registration.get("webhooks", ()):
                service = hook["clientConfig"].get("service")
                if service and hook.get("failurePolicy") != "Ignore" and _judges_services(hook):
                    yield key_of(service["namespace"], service["name"]), hook["name"]


def _left(status: dict[str, Any], resource: str) -> float:
    """Kubernetes writes 1000 as 1k."""
    amounts = [status.get(side, {}).get(resource, "").replace("k", "000") for side in ("hard", "used")]
    return int(amounts[0]) - int(amounts[1]) if all(map(str.isdecimal, amounts)) else float("inf")


def _over_quota(quota: Json, movers: list[Mover], bridged: list[Mover]) -> Iterator[Objection]:
    status, title = quota.get("status", {}), f"ResourceQuota {quoted(quota['metadata']['name'])}"
    if min(_left(status, "services"), _left(status, "count/services")) < len(bridged):
        why = f"{title} has no room for {counted(len(bridged), 'bridge')}. Raise it, or use --no-bridge."
        yield from ((mover, why) for mover in bridged)
    if _left(status, "services.nodeports") < 0:
        why = f"its namespace is over {title}, so it could not take its node ports back. Raise that."
        yield from ((mover, why) for mover in movers if mover.has_node_ports)
