"""Implement the ServiceCIDR controller, which the docs call the loop.

It adds the finalizer to each range, and removes it from a terminating range once that is safe. Until then it sets
conditions that say why the range must stay. It never orphans an address, so it ignores the `allow-orphans` annotation,
rule levels and waivers.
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
    holders,
    in_any_range,
    outside_ranges,
    uncovered_spans,
)
from webhook.servicecidr.damage import orphan_remedy
from webhook.servicecidr.release import ALLOCATION_STOPPED, BLOCKED, ReleaseStatus, Stage
from webhook.state.state import Read, State

# These conditions have the same text as kube-controller-manager's, so tools see no difference whether its controller is
# on or off.
_READY = Condition("Ready", "True", message="Kubernetes Service CIDR is ready")
_NOT_READY = Condition(
    "Ready",
    "False",
    "Terminating",
    "There are still IPAddresses referencing the ServiceCIDR, please remove them or create a new ServiceCIDR",
)
_BLOCKING = {Stage.IN_USE: "AddressesRemain", Stage.TWINS_REMAIN: "TwinsRemain"}  # the reasons of DeletionBlocked
_FAILED = "KubernetesServiceCIDRError"
# The controller waits this much longer than it must, because the replica that admits the finalizer's removal may have
# seen the deletion a little later.
_LAG_SECONDS = 0.2
_ORPHAN = "orphan:"  # This prefix and an address make the queue key of an orphan. No range has a colon in its name.
# A rescan reports at most this many orphans of each IP family again. Every new orphan is reported.
_MOST_REMINDERS = 100


def reconcile(name: str, ctx: Context) -> Steps:
    """Yield the steps for one queue key, which is the name of a range or the key of an orphaned address."""
    if name.startswith(_ORPHAN):
        yield from _report_orphan(name.removeprefix(_ORPHAN), ctx)
        return
    range_ = ctx.state.get(ServiceCIDR, name)
    if range_ is None or range_.unreadable:
        return
    if range_.terminating and range_.guarded:
        yield from _finish_deletion(range_, ctx)
    elif range_.terminating:  # our finalizer is gone, and someone else's keeps the range
        yield from _set_conditions(range_, _blocked(range_, None), ctx.clock.now)
    elif range_.guarded:
        yield from _set_conditions(range_, [_READY], ctx.clock.now)
    else:
        yield Write(Change(range_, range_.with_finalizer()), on_failure=(_FAILED, range_))


def _finish_deletion(range_: ServiceCIDR, ctx: Context) -> Steps:
    """Remove a terminating range's finalizer if consistent reads show that it is safe. Otherwise report why not."""
    status_args = (ctx.state, range_, ctx.clock, ctx.grace)
    allocation = _allocation(ctx.state, range_)
    status = release.status_of(*status_args)
    if status.stage is Stage.RELEASABLE and not any(_set_conditions(range_, allocation, ctx.clock.now)):
        status = yield from release.confirmed_status(*status_args)
        if status.stage is Stage.RELEASABLE:
            yield Write(Change(range_, range_.without_finalizer(FINALIZER)), on_failure=(_FAILED, range_))
            yield Event(range_, "Released", "No address depends on this range, so its finalizer was removed")
            return
    if status.wait:
        # Round up to the next whole second, so that ranges that were deleted in quick succession share their lists.
        due = ctx.clock.now + status.wait + _LAG_SECONDS
        yield Requeue(ceil(due) - ctx.clock.now)
    blocked = _blocked(range_, status)
    ready = [_NOT_READY] if status.addresses else []
    yield from _set_conditions(range_, ready + blocked + allocation, ctx.clock.now)
    previous = range_.condition(BLOCKED)
    for condition in blocked:
        if condition.status == "True" and (previous is None or previous.reason != condition.reason):
            yield Event(range_, BLOCKED, condition.message, warning=True)


def _blocked(range_: ServiceCIDR, status: ReleaseStatus | None) -> list[Condition]:
    """Return the DeletionBlocked condition to set. There is none for a range that has never been blocked."""
    if status and status.stage in _BLOCKING:
        return [Condition(BLOCKED, "True", _BLOCKING[status.stage], status.message)]
    if range_.condition(BLOCKED):
        return [Condition(BLOCKED, "False", "NoBlockers", "No address depends on this range")]
    return []


def _allocation(state: State, range_: ServiceCIDR) -> list[Condition]:
    """Return the AllocationStopped condition to set. There is none if live ranges cover the whole range.

    Writing this condition is what stops the API server's allocator after a twin has gone. `release.py` explains twins.
    """
    twins = release.twins(state, range_)
    if not twins:
        return []
    if shared := [str(prefix) for prefix, others in twins.items() if others]:
        return [Condition(ALLOCATION_STOPPED, "False", "Twins", f"Another range also has {listing(shared)}")]
    previous = range_.condition(ALLOCATION_STOPPED)
    reason = "NoTwins" if previous is None or previous.reason == "NoTwins" else release.TWINS_GONE
    return [Condition(ALLOCATION_STOPPED, "True", reason, f"No other range has {listing(map(str, twins))}")]


def _set_conditions(range_: ServiceCIDR, wanted: list[Condition], now: float) -> Iterator[Write]:
    """Yield a write of the range's status, unless it already has the wanted conditions."""
    conditions = {condition.type: condition for condition in range_.status.conditions}
    written = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}"
    for condition in wanted:
        previous = conditions.get(condition.type)
        if previous is None or previous.status != condition.status:
            conditions[condition.type] = replace(condition, last_transition_time=written)
        # kube-controller-manager rewrites the text of Ready, so correcting that text would start an endless loop.
        elif condition.type != "Ready":
            conditions[condition.type] = replace(previous, reason=condition.reason, message=condition.message)
    status = RangeStatus(tuple(conditions.values()))
    if status != range_.status:
        yield Write(Change(range_, replace(range_, status=status)), "status", (_FAILED, range_))


def _report_orphan(ip: str, ctx: Context) -> Steps:
    """Record an Event on the Service of an address that is outside every range.

    Admission cannot prevent every orphan: an API server that wakes from a long pause can allocate from a range that has
    gone.
    """
    state, address = ctx.state, ctx.state.get(IPAddress, ip)
    if address is None or address.value is None or not address.service_key or in_any_range(state, address.value):
        return
    yield Read(ServiceCIDR)
    yield Read(Service, address.service_key)
    service = state.get(Service, address.service_key)
    if service and ip in service.cluster_ips:
        remedy = orphan_remedy(address.value, service.key, ctx)
        yield Event(service, "AddressOrphaned", f"ClusterIP {ip} is outside every ServiceCIDR. {remedy}", warning=True)
    elif (address.age(ctx.clock.now) or 0) < ADDRESS_LEAD_SECONDS:  # an IPAddress is written before its Service
        yield Requeue(1)


def _orphan_keys(state: State, within: Span) -> Iterator[str]:
    return (_ORPHAN + address.name for address in outside_ranges(state, within))


def _orphaned_by_removal(state: State, removed: ServiceCIDR) -> Iterator[str]:
    """Yield the queue keys of the addresses that a removed range held, and that no remaining range holds."""
    for prefix in removed.prefixes:
        for span in uncovered_spans(state, prefix):
            for address in Addresses(state, [span]):
                if not in_any_range(state, address.value or 0):
                    yield _ORPHAN + address.name


def keys(state: State) -> Iterator[str]:
    """Yield the queue keys for a rescan: every range, and a limited number of orphaned addresses."""
    yield from state.all(ServiceCIDR).keys()
    for everything in FAMILIES.values():
        yield from islice(_orphan_keys(state, everything), _MOST_REMINDERS)


def affected(change: Change[Any], state: State) -> Iterator[str]:
    """Yield the queue keys to reconcile after a change to a range or to an address."""
    for form in change.versions:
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
        yield from _orphaned_by_removal(state, subject)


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
