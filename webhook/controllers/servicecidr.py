"""The ServiceCIDR loop: finalizers on, finalizers off when that is safe, and conditions that say why not.

It never orphans an address, so it reads neither the break-glass annotation, nor levels, nor waivers.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from webhook.controllers.plan import Controller, Note, Permission, Steps, Turn, Wake, Write
from webhook.derive import release
from webhook.derive.release import ALLOCATION_STOPPED, BLOCKED, Hold
from webhook.model.meta import Change
from webhook.model.networking import FINALIZER, Condition, RangeStatus, ServiceCIDR
from webhook.model.text import listing
from webhook.state.coverage import ADDRESSES, RANGES, holders
from webhook.state.state import State

# The stock controller's words, so that tools see no difference with it on or off.
_READY = Condition("Ready", "True", message="Kubernetes Service CIDR is ready")
_NOT_READY = Condition(
    "Ready",
    "False",
    "Terminating",
    "There are still IPAddresses referencing the ServiceCIDR, please remove them or create a new ServiceCIDR",
)
_FAILED = "KubernetesServiceCIDRError"


def plan(name: str, turn: Turn) -> Steps:
    range_ = turn.state.get(ServiceCIDR, name)
    if range_ is None:
        return
    if range_.terminating and range_.guarded:
        yield from _finish_deletion(range_, turn)
    elif range_.terminating:  # released, and kept by someone else's finalizer
        yield from _set_conditions(range_, _blocked(range_, None), turn.now)
    elif range_.guarded:
        yield from _set_conditions(range_, [_READY], turn.now)
    else:
        yield Write(Change(range_, range_.with_finalizer()), on_failure=(_FAILED, range_))


def _finish_deletion(range_: ServiceCIDR, turn: Turn) -> Steps:
    question = (turn.state, range_, turn.now, turn.grace)
    allocation = _allocation(turn.state, range_)
    hold = release.hold(*question)
    if hold is None and not any(_set_conditions(range_, allocation, turn.now)):
        hold = yield from release.confirmed_hold(*question)
        if hold is None:
            yield Write(Change(range_, range_.without_finalizer(FINALIZER)), on_failure=(_FAILED, range_))
            yield Note(range_, "Released", "No address depends on this range, so its finalizer was removed")
            return
    if hold and hold.until:
        yield Wake(hold.until)
    blocked = _blocked(range_, hold)
    ready = [_NOT_READY] if hold and hold.addresses else []
    yield from _set_conditions(range_, ready + blocked + allocation, turn.now)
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
    for condition in wanted:
        was = conditions.get(condition.type)
        if was is None or was.status != condition.status:
            conditions[condition.type] = replace(condition, last_transition_time=datetime.fromtimestamp(int(now), UTC))
        elif condition.type != "Ready":  # the stock controller rewrites Ready: comparing its words would loop
            conditions[condition.type] = replace(was, reason=condition.reason, message=condition.message)
    status = RangeStatus(tuple(conditions.values()))
    if status != range_.status:
        yield Write(Change(range_, replace(range_, status=status)), "status", (_FAILED, range_))


def affected(change: Change[Any], state: State) -> Iterator[str]:
    for form in change.forms:
        if isinstance(form, ServiceCIDR):
            yield form.name
            near = [other for prefix in form.prefixes for _, other in state.overlapping(RANGES, prefix)]
        else:
            near = holders(state, form.value) if form.value is not None else []
        yield from (range_.name for range_ in near if range_.terminating)


CONTROLLER = Controller(
    "servicecidr",
    reads=(RANGES, ADDRESSES),
    writes=(Permission(ServiceCIDR, ("patch",)), Permission(ServiceCIDR, ("patch",), "status")),
    keys=lambda state: state.all(ServiceCIDR).keys(),
    affected=affected,
    plan=plan,
    # Workers mostly wait for a list, and those that wait together share it.
    workers=64,
)
