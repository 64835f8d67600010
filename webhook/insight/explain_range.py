"""Whether a range can be deleted, who keeps it, and each way out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal

from msgspec import Struct

from webhook.engine.context import Context
from webhook.engine.kubectl import apply, kubectl
from webhook.engine.reads import advance
from webhook.insight.impact import Dependant, dependant_lines, dependants
from webhook.insight.suggest import suggest
from webhook.insight.usage import PrefixUsage, RangeState, family_usage, prefix_usage, state_of
from webhook.model.meta import Change
from webhook.model.net import Prefix
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.service import Service, ServiceMeta
from webhook.model.text import abridged, amount, counted, listing, plain
from webhook.servicecidr import commands, gates, release
from webhook.servicecidr.coverage import orphans, unrecorded

_SHOWN = 10
_API_SERVICE = Service(ServiceMeta("kubernetes", "default"))


class Step(Struct):
    text: str
    commands: list[str] = []

    def lines(self, number: int) -> Iterator[str]:
        yield f"  {number}. {self.text}"
        yield from (f"     {line}" for line in abridged(self.commands, _SHOWN + 3))


class RangeExplanation(Struct, rename="camel", tag_field="kind", tag="ServiceCIDR"):
    name: str
    state: RangeState
    usage: list[PrefixUsage]
    deletable: bool  # without orphaning an address, or leaving a family without a range
    reason: str
    blockers: list[Dependant]
    covers: list[str]
    ways: list[Step]  # any one will do
    renumbering: list[Step]  # all, in order

    def lines(self) -> Iterator[str]:
        yield f"ServiceCIDR {plain(self.name)} is {self.state}."
        yield from (f"  {row.cidr}: {amount(row.used)} used, {amount(row.free)} free" for row in self.usage)
        yield from ("", self.reason)
        yield from (f"  {line}" for line in dependant_lines(self.blockers, _SHOWN))
        if self.covers:
            yield f"The smallest cover that would release it: {listing(self.covers)}."
        for title, steps in {"Ways out:": self.ways, "To renumber the cluster:": self.renumbering}.items():
            if steps:
                yield from ("", title)
                yield from (line for number, step in enumerate(steps, 1) for line in step.lines(number))


class _Advice:
    def __init__(self, range_: ServiceCIDR, ctx: Context, blockers: list[Dependant]) -> None:
        self._range, self._ctx = range_, ctx
        self._state = state = ctx.state
        self.usage = [prefix_usage(state, range_, prefix) for prefix in range_.prefixes]
        keys = [b.service for b in blockers if b.service and (b.hostname or Service not in state.complete)]
        services = [Service(ServiceMeta(name, namespace)) for namespace, _, name in (k.rpartition("/") for k in keys)]
        self._recreate = [commands.reallocate(service) for service in services if service != _API_SERVICE]

    def delete(self, annotate: str = "") -> list[str]:
        range_ = self._range
        first = [annotate] if annotate else []
        if range_.terminating:
            return first
        guard = [] if range_.guarded else [commands.add_finalizer(range_)]
        return [*guard, *first, kubectl("delete", range_, "--wait=false")]

    def _drain(self) -> list[str]:
        return self.delete("" if self._range.may_drain or self._range.terminating else commands.drain(self._range))

    def _spare(self, stem: str) -> ServiceCIDR | None:
        """A free range with room for this one's addresses, twice over."""
        prefixes: list[Prefix] = []
        for row in self.usage:
            needed = max(8, (2 * row.used).bit_length())
            length = (32 if row.family == "IPv4" else 128) - needed
            prefixes += suggest(self._ctx, row.family, length, 1).prefixes
        return commands.new_range(stem, prefixes, self._state) if len(prefixes) == len(self._range.prefixes) else None

    def _create(self, spare: ServiceCIDR | None) -> list[str]:
        return [apply(spare, self._state)] if spare else []

    @cached_property
    def _cramped(self) -> bool:
        """Whether the other live ranges lack room for its Services. A Service that is deleted then is lost."""
        rest = self._state.after([Change(self._range, None)])
        free = {row.family: row.free for row in family_usage(rest)}
        return any(row.dependent > free.get(row.family, 0) for row in self.usage)

    def ways(self, covers: list[Prefix], last: bool) -> Iterator[Step]:
        needed = last or self._cramped
        spare = self._create(self._spare("services")) if needed else []
        if not covers:
            if not self._range.terminating:
                yield Step("Add another range, then delete it." if last else "Delete it.", spare + self.delete())
            return
        if commands.may_cover(covers, self._ctx):
            yield Step(
                f"Cover its addresses. Nothing is disturbed.{self._ctx.caveat(covers[0])}",
                [commands.cover(covers, self._state), *self.delete()],
            )
        if self._range.name != DEFAULT_RANGE and (spare or not needed):
            text = f"{'Add room for its Services, then drain' if needed else 'Drain'} it. Each Service is deleted and "
            text += "created again with a new address; unpin the pinned ones in their manifests."
            yield Step(text + self._ctx.caveat(None) * needed, spare + self._drain() + self._recreate)
        annotate = "" if self._range.break_glass_reason else commands.break_glass(self._range)
        yield Step("Orphan its addresses on purpose.", [*self.delete(annotate), commands.remove_finalizer(self._range)])

    def renumbering(self) -> Iterator[Step]:
        yield Step(
            "If ipwarden runs in this cluster, install it again with --api-server and the API server's own address: "
            "step 6 removes the Service through which pods reach it."
        )
        spare = self._spare("temporary") if self._cramped or not self._range.terminating else None
        yield Step("Have a temporary range, outside the old and the new CIDRs.", self._create(spare))
        yield Step("Drain the default range, so that it stops allocating.", self._drain())
        yield Step(
            "Restart every API server with the new --service-cluster-ip-range, and a certificate for its first "
            "address. Before Kubernetes 1.34, also set --feature-gates=DisableAllocatorDualWrite=true, or no Service "
            "can be created."
        )
        yield Step(
            "Recreate each Service. If the cluster's DNS is among them, change the kubelets' clusterDNS too.",
            self._recreate if spare or not self._cramped else [],
        )
        yield Step(
            "Delete the API server's Service. The old range goes, and the API server creates both anew. Restart pods, "
            "which have the old address in their environment.",
            [kubectl("delete", _API_SERVICE)],
        )
        drain = [commands.drain(spare), kubectl("delete", spare, "--wait=false")] if spare else []
        yield Step("Keep the temporary range, or drain it and repeat step 5.", drain)


def _situation(range_: ServiceCIDR, ctx: Context) -> Literal["last"] | release.ReleaseStatus | None:
    if range_.terminating:
        status = release.status_of(ctx.state, range_, ctx.clock, ctx.grace, loop_runs=False)
        return None if status.stage is release.Stage.RELEASABLE else status
    # What is so, whatever levels, waivers and annotations would let through.
    deletion = Change(range_.with_meta(annotations={}), None)
    return "last" if advance(gates.last_range.judge(deletion, ctx), ctx.state).items else None


def explain_range(range_: ServiceCIDR, ctx: Context) -> RangeExplanation:
    # The gates cannot see a Service without an IPAddress, but it would be hurt all the same.
    ctx = replace(ctx, state=ctx.state.after(unrecorded(ctx.state)))
    state, config = ctx.state, ctx.config
    left, situation = orphans(state, range_), _situation(range_, ctx)
    blockers = dependants(left, state, config)
    advice = _Advice(range_, ctx, blockers)
    ways = list(advice.ways(left.covering(), situation == "last"))
    if left:
        verdict = "It cannot go yet" if range_.terminating else "It cannot be deleted"
        reason = f"{verdict}: {counted(left.count, 'address')} would be left outside every range."
    elif situation == "last":
        reason = "It cannot be deleted: it is the last live range of a family that has addresses."
    elif isinstance(situation, release.ReleaseStatus):
        reason = f"No address depends on it, and it waits: {situation.message}."
    elif range_.terminating:
        reason = f"No address depends on it, and only {listing(map(plain, range_.metadata.finalizers))} keeps it."
        ways = [
            Step("Remove its finalizers.", [commands.remove_finalizer(range_, f) for f in range_.metadata.finalizers])
        ]
    else:
        reason = "It can be deleted: no address depends on it alone."
    return RangeExplanation(
        range_.name,
        state_of(range_),
        advice.usage,
        not left and situation != "last",
        reason,
        blockers,
        list(map(str, left.covering())) if commands.may_cover(left.covering(), ctx) else [],
        ways,
        list(advice.renumbering()) if range_.name == DEFAULT_RANGE else [],
    )
