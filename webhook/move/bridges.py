"""`move --finish`: removing bridges."""

from collections.abc import Callable
from datetime import datetime

from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model import net
from webhook.model.core import Pod
from webhook.model.moves import RECORD
from webhook.model.service import Service
from webhook.model.text import counted, listing, plain
from webhook.move.client import Client
from webhook.move.plan import Entry, Plan
from webhook.move.request import Request
from webhook.move.run import each
from webhook.servicecidr import commands
from webhook.servicecidr.moving import is_cluster_dns
from webhook.state.state import State


def bridges_for(request: Request, state: State) -> list[Service]:
    """A name is that of a bridge or of its Service."""
    return [
        bridge
        for bridge in sorted(state.store(Service), key=lambda service: service.key)
        if bridge.bridge_for
        and (not request.names or {bridge.key, bridge.bridge_for} & set(request.names))
        and (not request.source or any(request.selects(net.parse_ip(ip) or 0) for ip in bridge.cluster_ips))
    ]


async def _pods_from_before(api: Api, when: datetime) -> list[str]:
    return [
        pod.key
        async for page in api.pages(Pod)
        for pod in page.items
        if pod.addresses_only() and (pod.metadata.creation_timestamp or when) <= when
    ]


async def _why_it_stays(api: Api, bridge: Service, request: Request, state: State) -> str | None:
    service = state.store(Service).get(bridge.bridge_for)
    if service and RECORD in service.metadata.annotations:
        return f"Its Service is half moved. Finish that first:\n{commands.move(service.key)}"
    created = bridge.metadata.creation_timestamp
    if service and created and is_cluster_dns(service) and service.key not in request.names:
        by_name = f"To remove it all the same, name the Service:\n{commands.move(service.key, '--finish')}"
        if Pod not in state.complete:
            return f"Pods that started before DNS moved still use it, and you may not list pods. {by_name}"
        if pods := await _pods_from_before(api, created):
            return (
                f"It is the DNS server of {counted(len(pods), 'pod')} that started before the move: "
                f"{listing(map(plain, pods))}. Set the kubelets' clusterDNS, and restart them. {by_name}"
            )
    return None


class Removal:
    """The plan to remove bridges, and its deletes."""

    def __init__(self, api: Api, request: Request, state: State) -> None:
        self._api, self._request, self._state = api, request, state
        self.plan = Plan([Entry(b.key, b.cluster_ips) for b in bridges_for(request, state)], finishing=True)
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    async def check(self, _: object) -> None:
        for entry in self.plan.services:
            bridge = self._state.store(Service)[entry.service]
            if why := await _why_it_stays(self._api, bridge, self._request, self._state):
                entry.stays(why)
        await each(self.plan.having("planned"), lambda entry: self._delete(entry, dry_run=True))

    async def carry_out(self, progress: Callable[[int, int], None]) -> None:
        planned = self.plan.having("planned")

        async def remove(entry: Entry) -> None:
            await self._delete(entry, dry_run=False)
            progress(len(self.plan.having("removed")), len(planned))

        await each(planned, remove, lambda: self._stopping)

    async def _delete(self, entry: Entry, dry_run: bool) -> None:
        bridge = self._state.store(Service)[entry.service]
        try:
            await Client(self._api, bridge.namespace, dry_run).delete(bridge.name, bridge.metadata.resource_version)
        except ApiError as error:
            entry.stays(f"It cannot be removed: {plain(str(error))}")
        else:
            entry.outcome = "planned" if dry_run else "removed"
