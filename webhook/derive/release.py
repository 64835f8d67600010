"""When a terminating range may go. The second gate and the loop both ask here, so they cannot disagree.

*Twins* are terminating ranges with an identical prefix. The API server goes on allocating from such a
prefix, so it never drains. One twin, the *keeper*, therefore stays behind while the others go. Even then
allocation stops only at the next write to a range, which the loop makes by setting a condition.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal

from webhook.model.net import Prefix, Span
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.text import counted, listing, quoted
from webhook.state.clock import Clock
from webhook.state.coverage import RANGES, Addresses, exposed
from webhook.state.index import Groups, Index
from webhook.state.state import Read, State

GUARDED = Index(ServiceCIDR, Groups, lambda range_: range_.prefixes if range_.guarded else ())

BLOCKED = "DeletionBlocked"
# False while the range has twins; then true, and with the reason below if it ever had any.
ALLOCATION_STOPPED = "ipwarden.internal/AllocationStopped"
TWINS_GONE = "TwinsGone"
# Two seconds for API servers to see that write, and one because a condition's time is rounded down.
SETTLE_SECONDS = 3


@dataclass(frozen=True)
class Hold:
    """Why a range must stay."""

    reason: Literal["AddressesRemain", "TwinsRemain", "Settling", "GracePeriod"]
    message: str
    wait: float | None = None  # the seconds after which time alone will lift it
    addresses: Addresses | None = None


def twins(state: State, range_: ServiceCIDR) -> dict[Prefix, int]:
    """For each prefix that live ranges do not wholly cover, how many other ranges have it."""
    stored = state.store(ServiceCIDR).get(range_.name)
    return {
        prefix: state.index(RANGES).count(prefix) - bool(stored and prefix in stored.prefixes)
        for prefix in range_.prefixes
        if exposed(state, prefix, range_.name)
    }


def _keeper(state: State, range_: ServiceCIDR, prefix: Prefix) -> ServiceCIDR | None:
    other = next((other for other in state.each(GUARDED, prefix) if other.name != range_.name), None)
    return range_ if range_.guarded and (other is None or range_.name < other.name) else other


def _at_stake(state: State, range_: ServiceCIDR) -> list[Span]:
    """Where an address would be orphaned by the release: nothing covers it and no twin keeps it."""
    return [
        span
        for prefix in twins(state, range_)
        if _keeper(state, range_, prefix) in (range_, None)
        for span in exposed(state, prefix, range_.name)
    ]


def _knows_of_twins(range_: ServiceCIDR) -> bool:
    stopped = range_.condition(ALLOCATION_STOPPED)
    return stopped is not None and stopped.status == "False"


def _twin_hold(state: State, range_: ServiceCIDR, clock: Clock, loop_runs: bool) -> Hold | None:
    shared = twins(state, range_)
    for prefix, others in shared.items():
        keeper = _keeper(state, range_, prefix)
        if keeper is range_ and others:
            names = listing((quoted(name) for name in state.index(RANGES).keys(prefix) if name != range_.name), others)
            return Hold("TwinsRemain", f"{prefix} is still being allocated from, until {names} is gone")
        # The keeper must be marked before a twin goes, or nothing would tell it to wait afterwards.
        # The mark also makes any release of the keeper that is already under way conflict.
        if loop_runs and keeper not in (range_, None) and keeper and not _knows_of_twins(keeper):
            return Hold("Settling", f"{keeper.title} has yet to take over {prefix}")
    stopped = range_.condition(ALLOCATION_STOPPED)
    if not (loop_runs and stopped and range_.guarded and _at_stake(state, range_)):
        return None
    settling = "a range with the same prefix has just gone, and allocation may not have stopped"
    if stopped.status == "False" and not any(shared.values()):
        return Hold("Settling", settling)
    if stopped.reason == TWINS_GONE:
        wait = SETTLE_SECONDS - clock.since(range_, stopped, stopped.last_transition_time)
        return Hold("Settling", settling, wait) if wait > 0 else None
    return None


def hold(state: State, range_: ServiceCIDR, clock: Clock, grace: float, loop_runs: bool = True) -> Hold | None:
    """What keeps a terminating range, as far as `state` knows."""
    if blockers := Addresses(state, _at_stake(state, range_)):
        message = f"{counted(blockers.count, 'address')} would be left outside every range: {blockers}"
        return Hold("AddressesRemain", message, addresses=blockers)
    wait = grace - clock.since(range_, range_.metadata.uid, range_.metadata.deletion_timestamp)
    if wait > 0:
        return Hold("GracePeriod", f"its grace period of {grace:g}s is not over", wait)
    return _twin_hold(state, range_, clock, loop_runs)


def confirmed_hold(
    state: State, range_: ServiceCIDR, clock: Clock, grace: float, loop_runs: bool = True
) -> Generator[Read, None, Hold | None]:
    """`hold`, on consistent reads. Addresses are listed only on the way to a release that needs it."""
    yield Read(ServiceCIDR)
    found = hold(state, range_, clock, grace, loop_runs)
    if found and found.addresses:
        yield Read(IPAddress, found.addresses.first.key)
    elif found is None and _at_stake(state, range_):
        yield Read(IPAddress)
    return found
