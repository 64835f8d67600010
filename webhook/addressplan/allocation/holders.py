"""Whether a Service keeps the addresses that it has. An allocator tests them again at every edit of it or of a pool."""

from collections.abc import Sequence

from webhook.addressplan.allocation.ledger import Ledger
from webhook.addressplan.allocation.outcome import Flaw
from webhook.addressplan.allocation.requests import Request
from webhook.addressplan.allocation.stock import Pool, key_of
from webhook.engine.claim import Declaration
from webhook.model import net


def passed_on(request: Request, pools: Sequence[Pool], ledger: Ledger) -> Flaw | None:
    """An address that goes to another allocator, or to a pool that cannot exist beside its old one."""
    stock, was, ip = request.stock, request.was, next(iter(request.assigned), None)
    if not (stock and was and was.allocator and was.pools and pools):
        return None
    rivals = (
        each
        for each in ledger.world.stocks.values()
        if each is not stock and not request.balancer.annotations.keys() & stock.allocator.pin_keys
    )
    left = (
        each.allocator for each in rivals if ip and each.earlier and any(each.earlier.at(ip)) and not any(each.at(ip))
    )
    if (former := next(left, was.allocator)) is not stock.allocator:
        why = f"{stock.allocator.product} takes it over from {former.product}"
        return Flaw("switch", why, ip, against=pools[0].first, is_certain=False)
    before = {key_of(pool.owner) for pool in was.pools}
    others = (pool for pool in pools if key_of(pool.owner) not in before and stock.is_changed(pool.owner))
    moved = next((pool for pool in others if ip or any(map(pool.overlaps, was.pools))), None)
    if moved and stock.allocator.overlaps and not any(isinstance(pool.owner, Declaration) for pool in was.pools):
        is_all = bool(ip) or not any(key in stock.objects for key in before)
        is_certain = stock.allocator.refuses_overlaps and not request.pins and is_all
        return Flaw("gap", f"its address passes to {moved.owner.title}", ip, against=moved.first, is_certain=is_certain)
    return None


def _test(request: Request, ledger: Ledger) -> tuple[Sequence[Pool], Flaw | None]:
    assigned, stock = request.assigned, request.stock
    if stock and stock.allocator.checks_pins:
        pools, flaw = ledger.offers(request, assigned, is_new=False)
    else:  # whether it needs a pool is not known, or it keeps the address only until it is made anew
        pools = ledger.any_pools(request, assigned)
        flaw = None if pools or (stock and request.pins) else Flaw("outside", "", assigned[0], is_certain=False)
    if not (pools or request.had_pools):  # it is a cloud's, or another's that is not known
        flaw = None
    elif flaw is None or not flaw.is_certain:
        flaw = ledger.of_families(request, assigned) or flaw
    if (flaw is None or not flaw.is_certain) and (request.is_edited or (request.pins and not ledger.is_change)):
        flaw = ledger.rival(request, assigned) or flaw
    return pools, flaw


def _halfway(request: Request, ledger: Ledger) -> Flaw | None:
    """An edit may fit only together with that of its pool, or of one that it shares with. One is applied first."""
    if not (
        request.is_edited
        and request.was
        and request.stock
        and request.stock.allocator.checks_pins
        and request.had_pools
    ):
        return None
    old, ip = request._replace(balancer=request.was.balancer), request.assigned[0]
    if (flaw := ledger.offers(old, request.assigned, is_new=False)[1]) and flaw.is_certain and not request.was.flaw:
        why = f"it lets go of {net.format_ip(ip)} if the pool is applied before it"
        return Flaw("order", why, ip, against=flaw.against, is_certain=False)
    for other in (each for each in ledger.users.get(ip, ()) if each.is_edited and each.was):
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


def keeps(request: Request, ledger: Ledger) -> bool:
    """If so, its outcome is recorded."""
    if not request.assigned or not (request.is_invalid or set(request.ips) <= set(request.assigned)):
        return False
    (pools, flaw), old = _test(request, ledger), request.was and request.was.flaw
    is_old = flaw and old and old.is_certain and (old.cause, old.ip) == (flaw.cause, flaw.ip)
    if flaw and ledger.is_change and not is_old and (flaw.is_certain or flaw.cause == "families"):
        ledger.lost[key_of(request.balancer.obj)] = flaw
        return False
    ledger.record(
        request,
        request.assigned,
        pools,
        request.flaw or flaw or passed_on(request, pools, ledger) or _halfway(request, ledger),
    )
    return True
