"""Decide when a terminating range may be released, which means that its finalizer is removed.

The rule `early-release` and the ServiceCIDR controller (the loop) both use this module, so they cannot disagree.

*Twins* are terminating ranges with an identical prefix. The API server goes on allocating from such a
prefix, so it never drains. One twin, the *keeper*, therefore stays behind while the others go. Even then
allocation stops only at the next write to a range, which the loop makes by setting a condition.

A range is in the first of these stages that fits.

    Stage             Holds while                                       Ends when
    IN_USE            an address depends on it                          its Services go, or a range covers them
    GRACE_PERIOD      API servers may not have seen the deletion        time passes
    TWINS_REMAIN      it is the keeper, and has twins                   they go
    KEEPER_UNMARKED   its keeper lacks AllocationStopped=False          the loop writes that
    STILL_ALLOCATING  its last twin has gone, with no write since       the loop writes AllocationStopped=True
    SETTLING          API servers may not have seen that write          time passes
    RELEASABLE
"""

from collections.abc import Generator
from enum import Enum, auto

from msgspec import Struct

from webhook.engine.reads import ConcurrentRead
from webhook.model.net import Prefix, Span
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.text import counted, listing, quoted
from webhook.servicecidr.coverage import RANGES, Addresses, uncovered_spans
from webhook.state.clock import Clock
from webhook.state.index import Groups, Index
from webhook.state.state import Read, State

GUARDED = Index(ServiceCIDR, Groups, lambda range_: range_.prefixes if range_.guarded else ())

BLOCKED = "DeletionBlocked"
# This condition is False while the range has twins, and True otherwise. Its reason is TWINS_GONE if it ever had any.
ALLOCATION_STOPPED = "ipwarden.internal/AllocationStopped"
TWINS_GONE = "TwinsGone"
# API servers get two seconds to see the write of that condition. One more is added because a condition's time is
# rounded down.
SETTLE_SECONDS = 3


class Stage(Enum):
    IN_USE = auto()
    GRACE_PERIOD = auto()
    TWINS_REMAIN = auto()
    KEEPER_UNMARKED = auto()
    STILL_ALLOCATING = auto()
    SETTLING = auto()
    RELEASABLE = auto()


class ReleaseStatus(Struct, frozen=True):
    """The stage that a terminating range has reached on its way to release, and why it is no further."""

    stage: Stage
    message: str = ""
    wait: float | None = None  # the seconds until this stage ends, if only time needs to pass
    addresses: Addresses | None = None


def twins(state: State, range_: ServiceCIDR) -> dict[Prefix, int]:
    """Map each of the range's prefixes that live ranges do not wholly cover to the number of other ranges with it."""
    stored = state.store(ServiceCIDR).get(range_.name)
    return {
        prefix: state.index(RANGES).count(prefix) - bool(stored and prefix in stored.prefixes)
        for prefix in range_.prefixes
        if uncovered_spans(state, prefix, range_.name)
    }


def _keeper(state: State, range_: ServiceCIDR, prefix: Prefix) -> ServiceCIDR | None:
    """Return the range that keeps a prefix: of those that have both it and the finalizer, the first by name."""
    other = next((other for other in state.iter_found(GUARDED, prefix) if other.name != range_.name), None)
    return range_ if range_.guarded and (other is None or range_.name < other.name) else other


def _exposed_by_release(state: State, range_: ServiceCIDR) -> list[Span]:
    """Return the spans of a range that no other range covers and no twin keeps. A release orphans addresses there."""
    return [
        span
        for prefix in twins(state, range_)
        if _keeper(state, range_, prefix) in (range_, None)
        for span in uncovered_spans(state, prefix, range_.name)
    ]


def _is_marked(keeper: ServiceCIDR) -> bool:
    stopped = keeper.condition(ALLOCATION_STOPPED)
    return stopped is not None and stopped.status == "False"


def _waiting_for_twins(state: State, range_: ServiceCIDR, loop_runs: bool) -> ReleaseStatus | None:
    for prefix, others in twins(state, range_).items():
        keeper = _keeper(state, range_, prefix)
        if keeper is range_ and others:
            names = listing((quoted(name) for name in state.index(RANGES).keys(prefix) if name != range_.name), others)
            return ReleaseStatus(Stage.TWINS_REMAIN, f"{prefix} is still being allocated from, until {names} is gone")
        # The keeper must be marked before a twin goes, or nothing would tell it to wait afterwards.
        # The mark also makes any release of the keeper that is already under way conflict.
        if loop_runs and keeper and keeper is not range_ and not _is_marked(keeper):
            return ReleaseStatus(Stage.KEEPER_UNMARKED, f"{keeper.title} has yet to take over {prefix}")
    return None


def _waiting_for_allocators(state: State, range_: ServiceCIDR, clock: Clock) -> ReleaseStatus | None:
    """Return the status of a keeper whose twins have gone, while API servers may still allocate from it, or None."""
    stopped = range_.condition(ALLOCATION_STOPPED)
    if not (stopped and range_.guarded and _exposed_by_release(state, range_)):
        return None
    message = "a range with the same prefix has just gone, and allocation may not have stopped"
    if stopped.status == "False" and not any(twins(state, range_).values()):
        return ReleaseStatus(Stage.STILL_ALLOCATING, message)
    wait = SETTLE_SECONDS - clock.since(range_, stopped, stopped.last_transition_time)
    return ReleaseStatus(Stage.SETTLING, message, wait) if stopped.reason == TWINS_GONE and wait > 0 else None


def status_of(state: State, range_: ServiceCIDR, clock: Clock, grace: float, loop_runs: bool = True) -> ReleaseStatus:
    """Return the release status of a terminating range according to `state`, which may be a cache.

    If `loop_runs` is false, the stages that only the controller can end are skipped.
    """
    if blockers := Addresses(state, _exposed_by_release(state, range_)):
        message = f"{counted(blockers.count, 'address')} would be left outside every range: {blockers}"
        return ReleaseStatus(Stage.IN_USE, message, addresses=blockers)
    wait = grace - clock.since(range_, range_.metadata.uid, range_.metadata.deletion_timestamp)
    if wait > 0:
        return ReleaseStatus(Stage.GRACE_PERIOD, f"its grace period of {grace:g}s is not over", wait)
    waiting = _waiting_for_twins(state, range_, loop_runs)
    if waiting is None and loop_runs:
        waiting = _waiting_for_allocators(state, range_, clock)
    return waiting or ReleaseStatus(Stage.RELEASABLE)


def confirmed_status(
    state: State, range_: ServiceCIDR, clock: Clock, grace: float, loop_runs: bool = True
) -> Generator[Read, None, ReleaseStatus]:
    """Return the release status of a terminating range, after yielding the consistent reads that must confirm it.

    All addresses are listed only if the range seems releasable and its release could orphan one.
    """
    status = status_of(state, range_, clock, grace, loop_runs)
    if status.addresses:
        yield ConcurrentRead(ServiceCIDR)
        yield Read(IPAddress, status.addresses.first.key)
    # No read could end the grace period, and kube-controller-manager asks often during it.
    elif status.stage is not Stage.GRACE_PERIOD:
        yield Read(ServiceCIDR)
        if status.stage is Stage.RELEASABLE and _exposed_by_release(state, range_):
            yield Read(IPAddress)
    return status
