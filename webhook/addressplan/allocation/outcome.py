"""The types in which the allocation model gives its result for one Service."""

from typing import Literal, NamedTuple

from webhook.addressplan.allocation.pool_set import Pool
from webhook.engine.allocator import Allocator, Balancer, Pin
from webhook.engine.claim import Claim
from webhook.model import net

Result = Literal["keeps", "gets", "renumbered", "loses", "pending"]
Cause = Literal[
    "invalid",  # its pin cannot be read, or is not of its families
    "unread",  # its pin is in an annotation that this allocator does not read
    "outside",  # no pool has the address
    "refused",  # the pool that has it is not for this Service
    "other-pool",  # it names another pool than the one that has the address
    "families",  # its families are no longer those of its addresses
    "taken",  # a Service that it cannot share with has the address
    "no-pool",  # no pool is for this Service
    "ignored",  # the allocator is set up not to look at it
    "dropped",  # its new pins leave out a family in which it has an address
    "restart",  # it keeps its address only until the allocator restarts
    "exhausted",
    "race",  # it depends on what is handled first
    "order",  # its edit is valid only once another edit has been applied too
    "gap",  # the address is let go of, as it passes to another pool
    "switch",  # another allocator takes it over
    "shrunk",  # it holds an address that is not known, in a pool that has lost some
]


class Flaw(NamedTuple):
    """A reason why a Service does not get an address, or might not."""

    cause: Cause
    why: str
    ip: int | None = None
    field: str = ""
    against: Claim | None = None
    rival: Balancer | None = None
    is_certain: bool = True


class Outcome(NamedTuple):
    """What happens to one load balancer's addresses, and why."""

    balancer: Balancer
    allocator: Allocator | None  # None if its allocator is not modelled, as a cloud's is not
    result: Result
    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()  # also empty if the allocator is free to choose the address
    pools: tuple[Pool, ...] = ()  # the pools that its addresses come from, or may come from
    pins: tuple[Pin, ...] = ()
    flaw: Flaw | None = None  # None if it has what it asks for, and nothing is taken from it
    is_edited: bool = False

    @property
    def is_served(self) -> bool:
        return self.result not in ("loses", "pending")


def format_ips(ips: tuple[int, ...]) -> list[str]:
    return list(map(net.format_ip, ips))
