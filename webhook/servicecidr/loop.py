"""The ServiceCIDR loop: finalizers on, finalizers off when that is safe, and conditions that say why not.

It never orphans an address, so it reads neither the break-glass annotation, nor levels, nor waivers.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from math import ceil
from typing import Any

from msgspec.structs import replace

from webhook.engine.context import Context
from webhook.engine.controller import Controller, Event, Permission, Requeue, Steps, Write
from webhook.model.meta import Change
from webhook.model.net import FAMILIES, Span
from webhook.model.networking import ADDRESS_LEAD_SECONDS, FINALIZER, Condition, IPAddress, RangeStatus, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing
from webhook.servicecidr import release
from webhook.servicecidr.coverage import (
    ADDRESSES,
    LIVE_RANGES,
    RANGES,
    Addresses,
    exposed,
    holders,
    in_any_range,
    outside_ranges,
)
from webhook.servicecidr.damage import orphan_remedy
from webhook.servicecidr.release import ALLOCATION_STOPPED, BLOCKED, ReleaseStatus, Stage
from webhook.state.state import Read, State

# The stock controller's words, so that tools see no difference with it on or off.
_READY = Condition("Ready", "True", message="Kubernetes Service CIDR is ready")
_NOT_READY = Condition(
    "Ready",
    "False",
    "Terminating",
    "There are still IPAddresses referencing the ServiceCIDR, please remove them or create a new ServiceCIDR",
)
_BLOCKING = {Stage.IN_USE: "AddressesRemain", Stage.TWINS_REMAIN: "TwinsRemain"}  # the reasons of DeletionBlocked
_FAILED = "KubernetesServiceCIDRError"
# Another replica judges the release, and may have seen the deletion a little later.
_LAG_SECONDS = 0.2
_ORPHAN = "orphan:"  # with an address, a key. No range has a colon in its name
_MOST_REMINDERS = 100  # of the orphans of a family, at each rescan. Each new one is reported


def reconcile(name: str, ctx: Context) -> Steps:
    if name.startswith(_ORPHAN):
        yield from _report_orphan(name.removeprefix(_ORPHAN), ctx)
        return
    range_ = ctx.state.get(ServiceCIDR, name)
    if range_ is None or range_.unreadable:
        return
    if range_.terminating and range_.guarded:
        yield from _finish_deletion(range_, ctx)
    elif range_.terminating:  # released, and kept by someone else's finalizer
        yield from _set_conditions(range_, _blocked(range_, None), ctx.clock.now)
    elif range_.guarded:
        yield from _set_conditions(range_, [_READY], ctx.clock.now)
    else:
        yield Write(Change(range_, range_.with_finalizer()), on_failure=(_FAILED, range_))


def _finish_deletion(range_: ServiceCIDR, ctx: Context) -> Steps:
    question = (ctx.state, range_, ctx.clock, ctx.grace)
    allocation = _allocation(ctx.state, range_)
    status = release.status_of(*question)
    if status.stage is Stage.RELEASABLE and not any(_set_conditions(range_, allocation, ctx.clock.now)):
        status = yield from release.confirmed_status(*question)
        if status.stage is Stage.RELEASABLE:
            yield Write(Change(range_, range_.without_finalizer(FINALIZER)), on_failure=(_FAILED, range_))
            yield Event(range_, "Released", "No address depends on this range, so its finalizer was removed")
            return
    if status.wait:
        # On to the next whole second, so that ranges that were deleted in a row share their lists.
        due = ctx.clock.now + status.wait + _LAG_SECONDS
        yield Requeue(ceil(due) - ctx.clock.now)
    blocked = _blocked(range_, status)
    ready = [_NOT_READY] if status.addresses else []
    yield from _set_conditions(range_, ready + blocked + allocation, ctx.clock.now)
    was = range_.condition(BLOCKED)
    for condition in blocked:
        if condition.status == "True" and (was is None or was.reason != condition.reason):
            yield Event(range_, BLOCKED, condition.message, warning=True)


def _blocked(range_: ServiceCIDR, status: ReleaseStatus | None) -> list[Condition]:
    if status and status.stage in _BLOCKING:
        return [Condition(BLOCKED, "True", _BLOCKING[status.stage], status.message)]
    if range_.condition(BLOCKED):
        return [Condition(BLOCKED, "False", "NoBlockers", "No address depends on this range")]
    return []


def _allocation(state: State, range_: ServiceCIDR) -> list[Condition]:
    """Writing this condition is what stops the allocator after a twin has gone."""
    twins = release.twins(state, range_)
    if not twins:
        return []
    if shared := [str(prefix) for prefix, others in twins.items() if others]:
        return [Condition(ALLOCATION_STOPPED, "False", "Twins", f"Another range also has {listing(shared)}")]
    was = range_.condition(ALLOCATION_STOPPED)
    reason = "NoTwins" if was is None or was.reason == "NoTwins" else release.TWINS_GONE
    return [Condition(ALLOCATION_STOPPED, "True", reason, f"No other range has {listing(map(str, twins))}")]


def _set_conditions(range_: ServiceCIDR, wanted: list[Condition], now: float) -> Iterator[Write]:
    conditions = {condition.type: condition for condition in range_.status.conditions}
    written = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}"
    for condition in wanted:
        was = conditions.get(condition.type)
        if was is None or was.status != condition.status:
            conditions[condition.type] = replace(condition, last_transition_time=written)
        elif condition.type != "Ready":  # the stock controller rewrites Ready: comparing its words would loop
            conditions[condition.type] = replace(was, reason=condition.reason, message=condition.message)
    status = RangeStatus(tuple(conditions.values()))
    if status != range_.status:
        yield Write(Change(range_, replace(range_, status=status)), "status", (_FAILED, range_))


def _report_orphan(ip: str, ctx: Context) -> Steps:
    """The gates cannot stop an API server that wakes from a long pause, and allocates from a range that has gone."""
    state, address = ctx.state, ctx.state.get(IPAddress, ip)
    if address is None or address.value is None or not address.service_key or in_any_range(state, address.value):
        return
    yield Read(ServiceCIDR)
    yield Read(Service, address.service_key)
    service = state.get(Service, address.service_key)
    if service and ip in service.cluster_ips:
        remedy = orphan_remedy(address.value, service.key, ctx)
        yield Event(service, "AddressOrphaned", f"ClusterIP {ip} is outside every ServiceCIDR. {remedy}", warning=True)
    elif (address.age(ctx.clock.now) or 0) < ADDRESS_LEAD_SECONDS:  # it is written before its Service
        yield Requeue(1)


def _orphan_keys(state: State, within: Span) -> Iterator[str]:
    return (_ORPHAN + address.name for address in outside_ranges(state, within))


def keys(state: State) -> Iterator[str]:
    yield from state.all(ServiceCIDR).keys()
    for everything in FAMILIES.values():
        yield from islice(_orphan_keys(state, everything), _MOST_REMINDERS)


def affected(change: Change[Any], state: State) -> Iterator[str]:
    for form in change.forms:
        if isinstance(form, ServiceCIDR):
            yield form.name
            near = [other for prefix in form.prefixes for _, other in state.overlapping(RANGES, prefix)]
        else:
            near = holders(state, form.value) if form.value is not None else []
        yield from (range_.name for range_ in near if range_.terminating)
    subject = change.subject
    if isinstance(subject, IPAddress):
        if change.new and subject.managed and not near:
            yield _ORPHAN + subject.name
    elif change.new is None:
        for span in (span for prefix in subject.prefixes for span in exposed(state, prefix)):
            yield from (_ORPHAN + a.name for a in Addresses(state, [span]) if not in_any_range(state, a.value or 0))


CONTROLLER = Controller(
    "servicecidr",
    reads=(RANGES, LIVE_RANGES, release.GUARDED, ADDRESSES),
    writes=(
        Permission(ServiceCIDR, ("patch",)),
        Permission(ServiceCIDR, ("patch",), "status"),
        Permission(Service, ("get",)),
    ),
    keys=keys,
    affected=affected,
    reconcile=reconcile,
    # Workers mostly wait for a list, and those that wait together share it.
    workers=64,
)
