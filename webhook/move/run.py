"""Carry out a plan: run the checks before the first write, then each Service's phases and the waits between them.

Many Services are under way at once, so their waits overlap. Only a few of them write at a time.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model.moves import RECORD
from webhook.model.net import FAMILIES
from webhook.model.text import plain
from webhook.move import addresses, checks, endpoints, node_ports
from webhook.move.bodies import Json
from webhook.move.dataplane import Dataplane, read_dataplane
from webhook.move.helper import Helper
from webhook.move.mover import CannotMove, Mover
from webhook.move.plan import Stay
from webhook.move.planner import Planner
from webhook.move.standby import Standbys
from webhook.servicecidr.moving import is_cluster_dns, node_ports_text

T = TypeVar("T")
Progress = Callable[[int, int], None]

_WRITERS = 4
# The EndpointSlice controller has one queue for the whole cluster, and by default makes 20 writes a second. So the
# helpers of this many Services delay other endpoints by about a second.
_MOST_AWAITING_ENDPOINTS = 12
_MOST_UNDER_WAY = 500
_MOST_STRANDED_IN_A_ROW = 3
_DNS_SETTLES = 3  # The standby stays for this many times --settle. By default that is 30 s, which is kubeadm's DNS TTL.


class Options(NamedTuple):
    settle: float  # seconds that nodes get to learn a change
    domain: str  # the cluster's DNS domain, used unless its Corefile names one
    trusts_proxy: bool = False  # give standbys external IPs even if kube-proxy's settings are not found


async def run_jobs(items: Iterable[T], job: Callable[[T], Awaitable[None]], workers: int = _WRITERS) -> None:
    """Run `job` on every item. The jobs start in order, and at most `workers` of them run at once."""
    waiting = iter(items)

    async def work() -> None:
        while (item := next(waiting, None)) is not None:
            await job(item)

    await asyncio.gather(*(work() for _ in range(workers)))


class Run:
    """Checks and carries out the moves of one plan. `stop` ends it as soon as no Service would be left half moved."""

    def __init__(self, api: Api, planner: Planner, options: Options) -> None:
        self._api, self._planner, self._options = api, planner, options
        self._movers = [Mover(api, job) for job in planner.jobs]
        self._serve_webhooks: set[str] = set()
        self._spares: dict[str, asyncio.Queue[str]] = {family: asyncio.Queue() for family in FAMILIES}
        self._writing, self._preparing = asyncio.Semaphore(_WRITERS), asyncio.Semaphore(_MOST_AWAITING_ENDPOINTS)
        self._swapping_alone, self._stranded = asyncio.Lock(), 0
        self._stopping = asyncio.Event()

    def stop(self) -> None:
        self._stopping.set()

    async def check(self, progress: Progress) -> None:
        """Decide which Services can move, and which standby each one gets. Nothing is written."""
        if not self._movers:
            return
        api, starting = self._api, [mover for mover in self._movers if mover.is_starting]
        webhooks = await checks.webhooks_on_services(api)
        namespaces = {mover.job.service.namespace for mover in starting}
        limits = {name: await checks.limits_of(api, name) for name in namespaces}
        bridges = Counter(
            mover.job.service.namespace for mover in starting if mover.move.bridge and not mover.job.record
        )
        dataplane = await read_dataplane(api) if starting else Dataplane()
        if self._options.trusts_proxy:
            dataplane = dataplane._replace(is_known=True)
        spares: dict[str, list[str]] = {
            family: self._planner.room.spares(family, min(len(starting), _MOST_UNDER_WAY)) for family in FAMILIES
        }
        standbys, checked = Standbys(api, dataplane, self._options.domain, spares), 0

        async def check(mover: Mover) -> None:
            nonlocal checked
            try:
                stay = await self._objection(mover, limits, bridges, webhooks, standbys)
            except (ApiError, CannotMove) as error:
                stay = Stay("refused", f"It cannot be moved: {plain(str(error))}")
            if stay:
                mover.hold_back(stay)
            progress(checked := checked + 1, len(self._movers))

        await run_jobs(self._movers, check)
        self._movers = [mover for mover in self._movers if mover.entry.outcome == "planned"]
        self._planner.plan.notes += standbys.notes([mover for mover in self._movers if mover.is_starting])
        self._serve_webhooks = set(webhooks)
        for family, ips in spares.items():
            for ip in ips:
                self._spares[family].put_nowait(ip)

    async def _objection(
        self,
        mover: Mover,
        limits: dict[str, checks.Limits],
        bridges: Counter[str],
        webhooks: dict[str, list[Json]],
        standbys: Standbys,
    ) -> Stay | None:
        """Return why a Service cannot move. If nothing stops it, arrange its standby and return None.

        `limits` and the number of new `bridges` are by namespace, and `webhooks` are by the Service that serves them.
        """
        service = mover.job.service
        await mover.load(helpers=RECORD in service.metadata.annotations)
        if owed := node_ports.owed(mover.service):
            mover.entry.notes.append(f"It takes back its node port {node_ports_text(owed)}, if that is free.")
        if not mover.is_starting:
            return None
        limits_here, bridges_here = limits[service.namespace], bridges[service.namespace]
        stay = (
            checks.exceeded_limit(limits_here, mover.service, bool(mover.move.bridge), bridges_here)
            or await checks.own_webhook(self._api, mover, webhooks.get(service.key, []))
            or await checks.rehearse(self._api, mover)
        )
        if stay is None:
            await standbys.arrange(mover, limits_here, bridges_here)
        return stay

    def _batch_of(self, mover: Mover) -> int:
        """Return the batch in which a Service moves. Batches run one after another, from the lowest number.

        Services that the other moves rely on go last: webhooks admit their writes, and DNS serves their clients.
        """
        if not mover.is_starting:
            return 0
        if is_cluster_dns(mover.job.service):
            return 2
        return 1 if mover.entry.service in self._serve_webhooks else 0

    async def carry_out(self, progress: Progress) -> None:
        done = 0

        async def move(mover: Mover) -> None:
            nonlocal done
            await self._move(mover)
            progress(done := done + 1, len(self._movers))

        for batch in sorted(set(map(self._batch_of, self._movers))):
            await run_jobs([mover for mover in self._movers if self._batch_of(mover) == batch], move, _MOST_UNDER_WAY)

    async def _move(self, mover: Mover) -> None:
        """Take one Service through the phases in `mover.py`.

        After a failure or a stop, a Service that still has its address keeps it.
        """
        async with self._spare_addresses(mover) as spares:
            if mover.is_starting:
                async with self._preparing:
                    await self._write(mover, partial(mover.prepare, spares))
                    has_traffic = await self._await_endpoints(mover, mover.standby, mover.bridge)
                await self._write(mover, mover.shield)
                if has_traffic and not mover.failure and (mover.standby.stored or mover.bridge.stored):
                    await self._sleep_unless_stopped(self._options.settle)
            else:
                has_traffic = bool(mover.standby.stored) and not mover.job.undo and await self._await_endpoints(mover)
            if await self._swap(mover):
                dns_forgets = time.monotonic() + _DNS_SETTLES * self._options.settle
                await self._confirm(mover)
                if has_traffic and mover.standby.stored and not mover.aliased:
                    await asyncio.sleep(dns_forgets - time.monotonic())
            async with self._writing:
                await mover.clean_up()

    @asynccontextmanager
    async def _spare_addresses(self, mover: Mover) -> AsyncIterator[list[str]]:
        """Borrow a spare address in each IP family for a Service's standby.

        If all are in use, this waits until another standby gives one up. Every Service takes the families in the same
        order, so no two can deadlock.
        """
        wanted = sorted(mover.families) if mover.entry.standby else []
        spares = {family: await self._spares[family].get() for family in wanted}
        try:
            yield [spares[family] for family in mover.families if family in spares]
        finally:
            for family, ip in spares.items():
                self._spares[family].put_nowait(ip)

    async def _write(self, mover: Mover, phase: Callable[[], Awaitable[None]]) -> None:
        async with self._writing:
            if not (mover.failure or self._stopping.is_set()):
                await mover.attempt(phase)

    async def _sleep_unless_stopped(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    async def _await_endpoints(self, mover: Mover, *helpers: Helper) -> bool:
        """Wait until the helpers have ready endpoints wherever the Service has. Until then they refuse connections.

        Return whether the Service has any ready endpoints. If the wait ends without an answer, assume that it has.
        """
        name, served = mover.job.service.name, set[tuple[str, str]]()
        routes = [(helper.name, ip) for helper in helpers for ip in helper.ips]
        for wait in endpoints.POLL_WAITS:
            if mover.failure or (self._stopping.is_set() and mover.unmoved):
                return True
            with suppress(ApiError):
                served = endpoints.served(await mover.client.slices_of(name, *(helper for helper, _ in routes)))
                if not endpoints.any_lacks_endpoints(name, routes, served):
                    return any(service == name for service, _ in served)
            await asyncio.sleep(wait)
        if mover.unmoved:
            mover.failure = "its bridge or standby got no endpoints; is kube-controller-manager running?"
        return True

    async def _swap(self, mover: Mover) -> bool:
        """Swap a Service's address, and return whether that was attempted.

        A Service that an earlier run left without an address is swapped even after a stop.

        Whatever leaves one Service without an address may do the same to the next. So after that happens, Services are
        swapped one at a time, and if it keeps happening, the run stops.
        """
        async with self._writing, self._swapping_alone if self._stranded and mover.is_starting else nullcontext():
            if mover.failure or (self._stopping.is_set() and mover.is_starting):
                return False
            await mover.swap()
            if mover.is_starting:
                self._stranded = self._stranded + 1 if mover.aliased else 0
            if self._stranded >= _MOST_STRANDED_IN_A_ROW and not self._stopping.is_set():
                self.stop()
                self._planner.plan.next_steps.append(
                    f"It stopped, since {self._stranded} Services in a row were left without an address."
                )
            if mover.failure or mover.bridge.ips != mover.move.leaving:  # an address may be another Service's by now
                await mover.attempt(mover.unshield)
        return True

    async def _confirm(self, mover: Mover) -> None:
        await asyncio.sleep(addresses.REPAIR_SECONDS)
        if not mover.move.arriving or not mover.is_starting:  # its bridge may be new
            await self._await_endpoints(mover, mover.bridge)
        await mover.attempt(mover.confirm)
