"""Counts how full each range and each IP family is. Addresses are counted by bisection, never enumerated."""

from typing import Literal

from msgspec import Struct

from webhook.engine.address_plan import AddressPlan
from webhook.model.net import FAMILIES, IPFamily, Prefix, prefixes_of
from webhook.model.networking import ServiceCIDR
from webhook.servicecidr.coverage import ADDRESSES, LIVE_SPACE, Addresses, capacity, outside_ranges, uncovered_spans
from webhook.state.state import State

RangeState = Literal["live", "draining", "terminating"]


class PrefixUsage(Struct):
    """The usage of one CIDR of one ServiceCIDR."""

    name: str
    cidr: str
    family: IPFamily
    state: RangeState
    capacity: int
    used: int
    free: int
    dependent: int  # addresses that no other range covers
    parent: str | None = None  # the narrowest range that is wider and contains it
    depth: int = 0


class FamilyUsage(Struct):
    """The usage of one IP family, over all ServiceCIDRs."""

    family: IPFamily
    # These three are of live ranges, with overlaps counted once.
    capacity: int
    used: int
    free: int
    draining: int  # addresses that only terminating ranges hold
    orphaned: int


def state_of(range_: ServiceCIDR) -> RangeState:
    if not range_.terminating:
        return "live"
    return "draining" if range_.may_drain else "terminating"


def prefix_usage(state: State, range_: ServiceCIDR, prefix: Prefix) -> PrefixUsage:
    size, used = prefix.allocatable.size, state.index(ADDRESSES).count(prefix.allocatable)
    dependent = Addresses(state, uncovered_spans(state, prefix, range_.name)).count if used else 0
    return PrefixUsage(range_.name, str(prefix), prefix.family, state_of(range_), size, used, size - used, dependent)


def range_tree(plan: AddressPlan) -> list[PrefixUsage]:
    """Return the usage of each CIDR, followed by that of the CIDRs inside it."""
    rows, above = [], dict[int, str]()
    for depth, span, (claim,) in plan.range_tree():
        assert isinstance(claim.owner, ServiceCIDR)
        row = prefix_usage(plan.state, claim.owner, next(prefixes_of(span)))
        row.parent, row.depth, above[depth] = above.get(depth - 1), depth, row.name
        rows.append(row)
    return rows


def family_usage(state: State) -> list[FamilyUsage]:
    """Return the usage of each IP family that has capacity or allocated addresses."""
    rows = []
    for family, everything in FAMILIES.items():
        room, total = capacity(state, family), state.index(ADDRESSES).count(everything)
        used = Addresses(state, state.index(LIVE_SPACE).spans(family)).count
        orphaned = outside_ranges(state, everything).count
        if room or total:
            rows.append(FamilyUsage(family, room, used, room - used, total - used - orphaned, orphaned))
    return rows
