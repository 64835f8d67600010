"""Check, before the first write, for anything that would stop a move halfway."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model.meta import key_of
from webhook.model.moves import HELPER_LABELS, RECORD
from webhook.model.selectors import Selector
from webhook.model.service import Service
from webhook.model.text import counted, plain, quoted
from webhook.move import bodies, endpoints, traffic_policy
from webhook.move.bodies import Json
from webhook.move.client import Client, get_if_allowed, is_refusal, items_if_allowed
from webhook.move.helper import Helper
from webhook.move.mover import Mover
from webhook.move.plan import Stay

_REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"
_AUTHORIZATION_POLICIES = "/apis/security.istio.io/v1beta1/namespaces/{}/authorizationpolicies"


class Limits(NamedTuple):
    """The rights, quotas and Istio policies that limit a move in one namespace."""

    may_manage: bool = True  # the caller may patch and delete any Service there
    quotas: list[Json] = []
    authorization_policies: list[Json] | None = []

    def room(self, *resources: str) -> tuple[float, str]:
        """Return how many more of these resources the tightest quota allows, and that quota's kind and name."""
        left = (
            (_left(quota.get("status", {}), resource), f"ResourceQuota {quoted(quota['metadata']['name'])}")
            for quota in self.quotas
            for resource in resources
        )
        return min(left, default=(float("inf"), ""))

    def room_for_services(self) -> tuple[float, str]:
        return self.room("services", "count/services")


def _left(status: dict[str, Any], resource: str) -> float:
    """Return how much of a resource a quota's status has left, or infinity if it sets no limit on it."""
    # Kubernetes writes 1000 as 1k.
    amounts = [status.get(side, {}).get(resource, "").replace("k", "000") for side in ("hard", "used")]
    return int(amounts[0]) - int(amounts[1]) if all(map(str.isdecimal, amounts)) else float("inf")


async def limits_of(api: Api, namespace: str) -> Limits:
    return Limits(
        all([await Client(api, namespace).may(verb) for verb in ("patch", "delete")]),
        await items_if_allowed(api, f"/api/v1/namespaces/{namespace}/resourcequotas") or [],
        await items_if_allowed(api, _AUTHORIZATION_POLICIES.format(namespace)),
    )


def exceeded_limit(limits: Limits, service: Json, bridge: bool, bridges: int) -> Stay | None:
    """Return why a Service cannot move within the limits of its namespace, or None if it can.

    `bridge` says whether this Service gets a bridge, and `bridges` is how many are to be created in the namespace.
    """
    (room, quota), (node_ports, port_quota) = limits.room_for_services(), limits.room("services.nodeports")
    if node_ports < 0 and service["spec"]["type"] == "NodePort":
        why = f"its namespace is over {port_quota}, so it could not take its node ports back. Raise that."
        return Stay("quota", f"It cannot be moved: {why}")
    if not bridge:
        return None
    if not limits.may_manage:
        why = "for a bridge, you need the right to delete Services there and to patch them"
        return Stay("rights", f"It cannot be moved: {why}")
    if room < bridges:
        why = f"{quota} has no room for {counted(bridges, 'bridge')}. Raise it, or use --no-bridge."
        return Stay("quota", f"It cannot be moved: {why}")
    if why := traffic_policy.cannot_be_carried(service, limits.authorization_policies):
        return Stay("traffic-policy", f"It can have no bridge: {why}. With --no-bridge, the old address stops at once.")
    return None


async def namespace_is_missing(api: Api, namespace: str) -> bool:
    """Return whether a namespace is known not to exist. The answer is False if the user may not read it."""
    try:
        return await api.find(f"/api/v1/namespaces/{namespace}") is None
    except ApiError as error:
        if error.status != 403:
            raise
        return False


async def recorded_by_move(api: Api, services: Iterable[Service]) -> set[str]:
    """Return the keys of the half-moved Services whose record was written by `move`, according to managedFields."""
    half_moved = [service for service in services if RECORD in service.metadata.annotations]
    stored = {service.key: await Client(api, service.namespace).get(service.name) for service in half_moved}
    return {key for key, service in stored.items() if service and bodies.wrote_record(service)}


async def rehearse(api: Api, mover: Mover) -> Stay | None:
    """Try the swap and the bridge as server-side dry runs. Return why the bridge would be refused, or None.

    If the swap itself would be refused, this raises ApiError.
    """
    patch = bodies.recorded(mover.new_record()) | bodies.aliased(mover.service, mover.move.alias)
    await Client(api, mover.job.service.namespace, dry_run=True).patch(mover.service, patch)
    if mover.move.bridge and (refusal := await refusal_of(api, mover, mover.bridge)):
        why = f"its bridge would be refused (--no-bridge does without one): {refusal}"
        return Stay("refused", f"It cannot be moved: {why}")
    return None


async def refusal_of(api: Api, mover: Mover, helper: Helper, external_ips: bool = False) -> str:
    """Return why the API server would refuse to create a helper, or an empty string if it would accept it.

    The API server misjudges a requested ClusterIP in a dry run, so the helper is tried without one.
    """
    client = Client(api, mover.job.service.namespace, dry_run=True)
    families = mover.families if helper.role == "standby" else list(map(bodies.family, mover.move.leaving))
    spec = bodies.helper_spec(mover.service, mover.new_record(), [], families) | {"clusterIP": "None"}
    spec |= bodies.external_ips([*mover.move.old, *mover.move.arriving]) if external_ips else {}
    try:
        if helper.stored is None:
            await client.create(bodies.helper(helper.role, helper.name, mover.service, spec))
        elif external_ips:
            await client.patch(helper.stored, {"spec": bodies.external_ips(spec["externalIPs"])})
        if helper.role == "bridge" or not mover.move.bridge:  # a standby's endpoints are the same as the bridge's
            await endpoints.copy(client, mover.service, helper.name, mover.service)
    except ApiError as error:
        if not is_refusal(error) and error.status != 409:
            raise
        return plain(str(error))
    return ""


async def webhooks_on_services(api: Api) -> dict[str, list[Json]]:
    """Return the fail-closed webhooks that admit writes to Services, by the key of the Service that serves them."""
    hooks_by_service = defaultdict(list)
    for kind in ("validating", "mutating"):
        for registration in await items_if_allowed(api, _REGISTRATIONS.format(kind)) or ():
            for hook in registration.get("webhooks", ()):
                service = hook["clientConfig"].get("service")
                if (
                    service
                    and hook.get("failurePolicy") != "Ignore"
                    and any(map(_is_on_services, hook.get("rules", ())))
                ):
                    hooks_by_service[key_of(service["namespace"], service["name"])].append(hook)
    return hooks_by_service


def _is_on_services(rule: Json) -> bool:
    wanted = {"apiGroups": ("", "*"), "resources": ("services", "*", "*/*"), "operations": ("CREATE", "UPDATE", "*")}
    is_namespaced = rule.get("scope") != "Cluster"
    return is_namespaced and all(not set(values).isdisjoint(rule.get(field, ())) for field, values in wanted.items())


def _own_labels(service: Json) -> Iterator[Mapping[str, str]]:
    """Yield the labels of a Service, and then the labels that each of its helpers would have."""
    yield service["metadata"].get("labels", {})
    for label in HELPER_LABELS.values():
        yield traffic_policy.carried(service)["labels"] | {label: service["metadata"]["name"]}


def judges_itself(hook: Json, service: Json, namespace_labels: Mapping[str, str] | None) -> bool:
    """Return whether a webhook would be called for the writes that move its own Service.

    If the labels of the namespace are unknown, its selector is assumed to match.
    """
    namespaces, objects = (
        msgspec.convert(hook.get(f"{target}Selector", {}), Selector) for target in ("namespace", "object")
    )
    in_scope = namespace_labels is None or namespaces.matches(namespace_labels)
    return in_scope and any(map(objects.matches, _own_labels(service)))


async def own_webhook(api: Api, mover: Mover, hooks: list[Json]) -> Stay | None:
    """Return why a Service cannot move if one of the webhooks that it serves must admit its move, or else None."""
    if not hooks:
        return None
    namespace = await get_if_allowed(api, f"/api/v1/namespaces/{mover.job.service.namespace}")
    for hook in hooks:
        if judges_itself(hook, mover.service, namespace["metadata"].get("labels", {}) if namespace else None):
            return Stay(
                "webhook",
                f"It cannot be moved: it serves the webhook {quoted(hook['name'])}, which must admit the move's own "
                "writes. Set that webhook's failurePolicy to Ignore while it moves.",
            )
    return None
