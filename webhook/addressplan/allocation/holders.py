"""Decides whether a Service keeps its addresses. An allocator tests them again at every edit of it or of a pool."""

from collections.abc import Sequence

from webhook.addressplan.allocation.ledger import Ledger
from webhook.addressplan.allocation.outcome import Flaw
from webhook.addressplan.allocation.pool_set import Pool, PoolSet, key_of
from webhook.addressplan.allocation.readoption import not_taken_back
from webhook.addressplan.allocation.requests import Request
from webhook.engine.allocator import Allocator
from webhook.engine.claim import Declaration
from webhook.model import net
from webhook.model.service import Service
from webhook.model.text import listing


def _lost_annotations(request: Request, former: Allocator) -> str:
    """Name the sharing key and the pools that a Service states only in the annotations of the allocator it leaves."""
    assert request.pool_set is not None
    new, balancer, lost = request.pool_set.allocator, request.balancer, []
    if former.sharing_key(balancer) and not (new.sharing_key(balancer) or new.shares_without_a_key):
        lost.append("sharing key")
    if former.named_pools(balancer) and not (new.named_pools(balancer) or request.pins):
        lost.append("pool annotation")
    return f", and does not read its {listing(lost)}" if lost else ""


def handover_flaw(request: Request, pools: Sequence[Pool], ledger: Ledger) -> Flaw | None:
    """Return a flaw if the address moves to another allocator, or to a pool that cannot exist beside its old one."""
    pool_set, was, ip = request.pool_set, request.was, next(iter(request.assigned), None)
    if not (pool_set and was and was.allocator and was.pools and pools):
        return None
    rivals = (
        rival
        for rival in ledger.inputs.pool_sets.values()
        if rival is not pool_set and not request.balancer.annotations.keys() & pool_set.allocator.pin_keys
    )
    former_allocators = (
        rival.allocator
        for rival in rivals
        if ip and rival.earlier and any(rival.earlier.at(ip)) and not any(rival.at(ip))
    )
    if (former := next(former_allocators, was.allocator)) is not pool_set.allocator:
        why = f"{pool_set.allocator.product} takes it over from {former.product}{_lost_annotations(request, former)}"
        return Flaw("switch", why, ip, against=pools[0].first, is_certain=False)
    before = {key_of(pool.owner) for pool in was.pools}
    others = (pool for pool in pools if key_of(pool.owner) not in before and pool_set.is_changed(pool.owner))
    moved = next((pool for pool in others if ip or any(map(pool.overlaps, was.pools))), None)
    if moved and pool_set.allocator.overlaps and not any(isinstance(pool.owner, Declaration) for pool in was.pools):
        is_all = bool(ip) or not any(key in pool_set.objects for key in before)
        is_certain = pool_set.allocator.refuses_overlaps and not request.pins and is_all
        return Flaw("gap", f"its address passes to {moved.owner.title}", ip, against=moved.first, is_certain=is_certain)
    return None


def _taken_over(request: Request, ledger: Ledger) -> Flaw | None:
    """Return a flaw if an allocator that gets its first pool takes the Service's address away.

    Such an allocator may claim every Service without a class, whichever allocator gave that Service its address.
    """
    balancer, ip = request.balancer, request.assigned[0]
    if balancer.class_name or not isinstance(balancer.obj, Service):
        return None
    for pool_set in ledger.inputs.pool_sets.values():
        if not (pool_set.allocator.takes_over and pool_set.gains_first_pool and pool_set.pools) or pool_set.ignores(
            balancer
        ):
            continue
        if ledger.offers(request._replace(pool_set=pool_set), request.assigned, is_new=False)[1]:
            product = pool_set.allocator.product
            why = (
                f"once it has a pool, {product} claims every Service without a class, and takes away an address that "
                "none of its pools has for that Service"
            )
            # Where two allocators are meant to run side by side, a setting that is out of sight may keep them apart.
            is_certain = pool_set is request.pool_set and product in ledger.inputs.complete_products
            return Flaw("switch", why, ip, against=pool_set.pools[0].first, is_certain=is_certain)
    return None


def _stays_by_its_key(request: Request, ledger: Ledger) -> bool:
    """Return whether a Service that its pool does not select gets its address back through its sharing key.

    It does so at once if it shares the address with a Service that the pool does select.
    """
    if request.pins or not (request.pool_set and request.pool_set.allocator.finds_by_key):
        return False
    return any(
        key_of(other.balancer.obj) != key_of(request.balancer.obj)
        and other.pool_set is request.pool_set
        and ledger.can_share(request, other)
        and ledger.offers(other, request.assigned, is_new=False)[1] is None
        for other in ledger.holders[request.assigned[0]]
    )


def _test_pools(request: Request, pool_set: PoolSet, ledger: Ledger) -> tuple[Sequence[Pool], Flaw | None]:
    pools, flaw = ledger.offers(request, request.assigned, is_new=False)
    if flaw and flaw.cause == "refused" and _stays_by_its_key(request, ledger):
        flaw = None
    if pool_set.allocator.readopts and (pools or request.had_pools) and (flaw is None or flaw.cause == "outside"):
        flaw = not_taken_back(pool_set, request.assigned) or flaw
    return pools, flaw


def _test(request: Request, ledger: Ledger) -> tuple[Sequence[Pool], Flaw | None]:
    """Return the pools that have a Service's current addresses, and the reason why it may lose them, if any."""
    assigned, pool_set = request.assigned, request.pool_set
    if pool_set and pool_set.allocator.checks_pins:
        pools, flaw = _test_pools(request, pool_set, ledger)
    else:  # whether it needs a pool is not known, or it keeps the address only until it is made anew
        pools = ledger.any_pools(request, assigned)
        flaw = None if pools or (pool_set and request.pins) else Flaw("outside", "", assigned[0], is_certain=False)
    if not (pools or request.had_pools):  # a cloud or an unknown allocator gave the address
        flaw = None
    elif flaw is None or not flaw.is_certain:
        flaw = ledger.of_families(request, assigned) or flaw
    if flaw is None or not request.had_pools:
        flaw = _taken_over(request, ledger) or flaw
    is_tested_again = request.is_edited or request.is_switched or (request.pins and not ledger.is_change)
    if (flaw is None or not flaw.is_certain) and is_tested_again:
        flaw = ledger.rival(request, assigned) or flaw
    return pools, flaw


def _halfway(request: Request, ledger: Ledger) -> Flaw | None:
    """Return a flaw if the Service loses its address while the change is only partly applied.

    Its edit may be valid only together with an edit of its pool, or of a Service that shares the address, and one of
    the two is applied first.
    """
    if not (
        request.is_edited
        and request.was
        and request.pool_set
        and request.pool_set.allocator.checks_pins
        and request.had_pools
    ):
        return None
    old, ip = request._replace(balancer=request.was.balancer), request.assigned[0]
    flaw = ledger.offers(old, request.assigned, is_new=False)[1]
    if flaw and flaw.is_certain and not (request.was.flaw or _stays_by_its_key(old, ledger)):
        why = f"it lets go of {net.format_ip(ip)} if the pool is applied before it"
        return Flaw("order", why, ip, against=flaw.against, is_certain=False)
    for other in (user for user in ledger.users.get(ip, ()) if user.is_edited and user.was):
        assert other.was is not None
        clashes = [
            not ledger.can_share(request, other._replace(balancer=other.was.balancer)),
            not ledger.can_share(old, other),
        ]
        if any(clashes):
            why = f"it shares {net.format_ip(ip)} with {other.balancer.obj.title}, and the first to be edited lets go"
            return Flaw(
                "order", why, ip, rival=other.balancer, is_certain=all(clashes) and not (request.pins or other.pins)
            )
    return None


def _asks_for_what_it_has(request: Request) -> bool:
    allocator = request.pool_set.allocator if request.pool_set else None
    if not request.pins or (request.is_invalid and not (allocator and allocator.grants_singly)):
        return True
    if allocator and (allocator.one_pool or allocator.grants_singly) and request.is_edited:  # it gets only its pins
        return set(request.ips) == set(request.assigned)
    return set(request.ips) <= set(request.assigned)


def _left_alone(request: Request, ledger: Ledger) -> Flaw | None:
    """Return a flaw if an edit makes the allocator ignore a Service that holds an address.

    The address stays in the Service's status, but the allocator counts it as free.
    """
    flaw = ledger.of_class(request)
    if not (flaw and request.is_edited and request.had_pools):
        return None
    why = f"{flaw.why}, so {net.format_ip(request.assigned[0])} may be given to another"
    return flaw._replace(why=why, is_certain=False)


def keeps_addresses(request: Request, ledger: Ledger) -> bool:
    """Return whether a Service keeps the addresses that it holds. If it does, record its outcome in the ledger."""
    if not request.assigned or not _asks_for_what_it_has(request):
        return False
    if request.pool_set and request.pool_set.ignores(request.balancer):
        ledger.record(request, request.assigned, (), _left_alone(request, ledger))
        return True
    (pools, flaw), old = _test(request, ledger), request.was and request.was.flaw
    is_old = flaw and old and old.is_certain and (old.cause, old.ip) == (flaw.cause, flaw.ip)
    is_taken_now = flaw and flaw.cause != "restart" and (flaw.is_certain or flaw.cause == "families")
    if flaw and ledger.is_change and not is_old and is_taken_now:
        ledger.lost[key_of(request.balancer.obj)] = flaw
        return False
    ledger.record(
        request,
        request.assigned,
        pools,
        request.flaw or flaw or handover_flaw(request, pools, ledger) or _halfway(request, ledger),
    )
    return True
