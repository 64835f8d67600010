"""The ServiceCIDR loop: finalizers on, finalizers off when that is safe, and conditions that say why not.

It never orphans an address, so it reads neither the break-glass annotation, nor levels, nor waivers.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from msgspec.structs import replace

from webhook.controllers.plan import Controller, Note, Permission, Steps, Turn, Wake, Write
from webhook.derive import release
from webhook.derive.release import ALLOCATION_STOPPED, BLOCKED, Hold
from webhook.model.meta import Change
from webhook.model.net import FAMILIES, Span
from webhook.model.networking import ADDRESS_LEAD_SECONDS, FINALIZER, Condition, IPAddress, RangeStatus, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing
from webhook.policy.damage import orphan_remedy
from webhook.policy.rule import Context
from webhook.state.coverage import ADDRESSES, LIVE_RANGES, RANGES, Addresses, exposed, held, holders, unheld
from webhook.state.state import Read, State

# The stock controller's words, so that tools see no difference with it on or off.
_READY = Condition("Ready", "True", message="Kubernetes Service CIDR is ready")
_NOT_READY = Condition(
    "Ready",
    "False",
    "Terminating",
    "There are still IPAddresses referencing the ServiceCIDR, please remove them or create a new ServiceCIDR",
)
_FAILED = "KubernetesServiceCIDRError"
# Another replica judges the release, and may have seen the deletion a little later.
_LAG_SECONDS = 0.2
_ORPHAN = "orphan:"  # with an address, a key. No range has a colon in its name
_MOST_REMINDERS = 100  # of the orphans of a family, at each rescan. Each new one is reported


def plan(name: str, turn: Turn) -> Steps:
    if name.startswith(_ORPHAN):
        yield from _report_orphan(name.removeprefix(_ORPHAN), turn)
        return
    range_ = turn.state.get(ServiceCIDR, name)
    if range_ is None or range_.unreadable:
        return
    if range_.terminating and range_.guarded:
        yield from _finish_deletion(range_, turn)
    elif range_.terminating:  # released, and kept by someone else's finalizer
        yield from _set_conditions(range_, _blocked(range_, None), turn.clock.now)
    elif range_.guarded:
        yield from _set_conditions(range_, [_READY], turn.clock.now)
    else:
        yield Write(Change(range_, range_.with_finalizer()), on_failure=(_FAILED, range_))


def _finish_deletion(range_: ServiceCIDR, turn: Turn) -> Steps:
    question = (turn.state, range_, turn.clock, turn.grace)
    allocation = _allocation(turn.state, range_)
    hold = release.hold(*question)
    if hold is None and not any(_set_conditions(range_, allocation, turn.clock.now)):
        hold = yield from release.confirmed_hold(*question)
        if hold is None:
            yield Write(Change(range_, range_.without_finalizer(FINALIZER)), on_failure=(_FAILED, range_))
            yield Note(range_, "Released", "No address depends on this range, so its finalizer was removed")
            return
    if hold and hold.wait:
        yield Wake(hold.wait + _LAG_SECONDS)
    blocked = _blocked(range_, hold)
    ready = [_NOT_READY] if hold and hold.addresses else []
    yield from _set_conditions(range_, ready + blocked + allocation, turn.clock.now)
    was = range_.condition(BLOCKED)
    for condition in blocked:
        if condition.status == "True" and (was is None or was.reason != condition.reason):
            yield Note(range_, BLOCKED, condition.message, warning=True)


def _blocked(range_: ServiceCIDR, hold: Hold | None) -> list[Condition]:
    if hold and hold.reason in ("AddressesRemain", "TwinsRemain"):
        return [Condition(BLOCKED, "True", hold.reason, hold.message)]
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


def _report_orphan(ip: str, turn: Turn) -> Steps:
    """The gates cannot stop an API server that wakes from a long pause, and allocates from a range that has gone."""
    state, address = turn.state, turn.state.get(IPAddress, ip)
    if address is None or address.value is None or not address.service_key or held(state, address.value):
        return
    yield Read(ServiceCIDR)
    yield Read(Service, address.service_key)
    service = state.get(Service, address.service_key)
    if service and ip in service.cluster_ips:
        remedy = orphan_remedy(address.value, service.key, Context(state, turn.clock, turn.config, "audit"))
        yield Note(service, "AddressOrphaned", f"ClusterIP {ip} is outside every ServiceCIDR. {remedy}", warning=True)
    elif (address.age(turn.clock.now) or 0) < ADDRESS_LEAD_SECONDS:  # it is written before its Service
        yield Wake(1)


def _orphan_keys(state: State, within: Span) -> Iterator[str]:
    return (_ORPHAN + address.name for address in unheld(state, within))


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
            yield from (_ORPHAN + a.name for a in Addresses(state, [span]) if not held(state, a.value or 0))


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
    plan=plan,
    # Workers mostly wait for a list, and those that wait together share it.
    workers=64,
)
