"""Finds the edits that part Services which may share an address, where no state shows which address they have."""

from collections import defaultdict
from collections.abc import Sequence

from webhook.addressplan.allocation.ledger import Ledger
from webhook.addressplan.allocation.outcome import Flaw
from webhook.addressplan.allocation.pool_set import key_of
from webhook.addressplan.allocation.requests import Request

_MOST_COMPARED = 100  # of the Services that had one sharing key


def _before(request: Request) -> Request:
    assert request.was is not None
    return request._replace(balancer=request.was.balancer)


def _may_have_shared(one: Request, other: Request, ledger: Ledger) -> bool:
    """Return whether two Services with one key may have had one address. Known addresses are judged as holders."""
    assert one.pool_set is not None
    if one is other or (one.assigned and other.assigned):
        return False
    has_common_pool = one.pool_set.allocator.finds_by_key or not set(one.had_pools).isdisjoint(other.had_pools)
    return has_common_pool and ledger.can_share(_before(one), _before(other))


def _asks_for_another_address(request: Request) -> bool:
    assert request.pool_set is not None
    named_pools = request.pool_set.allocator.named_pools
    is_repinned = bool(request.pins) and request.ips != request.assigned
    return is_repinned or named_pools(request.balancer) != named_pools(_before(request).balancer)


def _parting(edited: Request, group: Sequence[Request], ledger: Ledger) -> Flaw | None:
    """Return a flaw if the edit, applied before those of the others, makes a Service give up the shared address."""
    for other in group[:_MOST_COMPARED]:
        if _may_have_shared(edited, other, ledger) and not ledger.can_share(edited, _before(other)):
            who = (
                "the first to be edited lets go" if other.is_edited else "then it lets go, as they can no longer share"
            )
            why = f"it may share an address with {other.balancer.obj.title} by their sharing key, and {who}"
            return Flaw("order", why, rival=other.balancer, is_certain=False)
    return None


def judge_parted_sharers(requests: Sequence[Request], ledger: Ledger) -> None:
    """Add a flaw to one edited Service of each sharing key. It is never certain, since a key does not force sharing."""
    groups: defaultdict[object, list[Request]] = defaultdict(list)
    for request in requests:
        is_comparable = request.had_pools and not request.is_switched
        if (
            request.pool_set
            and is_comparable
            and (key := request.pool_set.allocator.sharing_key(_before(request).balancer))
        ):
            groups[request.pool_set, key].append(request)
    for group in groups.values():
        edited = (request for request in group if request.is_edited and not _asks_for_another_address(request))
        for request in sorted(edited, key=lambda request: bool(request.pins)):
            outcome = ledger.outcomes[key_of(request.balancer.obj)]
            if outcome.flaw is None and (flaw := _parting(request, group, ledger)):
                ledger.outcomes[key_of(request.balancer.obj)] = outcome._replace(flaw=flaw)
                break
