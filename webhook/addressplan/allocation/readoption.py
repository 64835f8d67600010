"""Models a pool's edit under an allocator that forgets who holds its addresses and then takes them back, as Cilium
does.

It forgets all holders when it restarts, and those of an entry when that entry's bounds change or its pool is removed.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from webhook.addressplan.allocation.ledger import Ledger
from webhook.addressplan.allocation.outcome import Flaw
from webhook.addressplan.allocation.pool_set import PoolSet, key_of
from webhook.addressplan.allocation.requests import Request
from webhook.engine.claim import Claim
from webhook.model import net


def in_disabled_pool(pool_set: PoolSet, claim: Claim, ip: int | None) -> Flaw:
    """Return the flaw of a Service that holds an address in a disabled pool."""
    why = f"{claim} is disabled{' by a fault or an overlap' if claim.enabled else ''}"
    if ip and pool_set.is_rebuilt(claim):
        return Flaw("refused", f"{why}, and its bounds change", ip, against=claim)
    why += f", so its holders stay only until {pool_set.allocator.product}'s operator restarts"
    return Flaw("restart", why, ip, against=claim, is_certain=False)


def not_taken_back(pool_set: PoolSet, ips: Sequence[int]) -> Flaw | None:
    """Return a flaw if a holder would not get these addresses back, as their pool is disabled or withholds them."""
    for ip in ips:
        containing = list(pool_set.at(ip))
        if containing and not any(pool.enabled for pool, _ in containing):
            return in_disabled_pool(pool_set, containing[0][1], ip)
        entries = () if containing else (claim for pool in pool_set.pools for claim in pool.claims)
        for claim in entries:
            if ip in (pool_set.allocator.whole_entry(claim).first, pool_set.allocator.whole_entry(claim).last):
                why = f"{claim} holds back its first and last address"
                if pool_set.is_rebuilt(claim):
                    return Flaw("refused", why, ip, against=claim)
                why += f", so a holder stays only until {pool_set.allocator.product}'s operator restarts"
                return Flaw("restart", why, ip, against=claim)
    return None


def _lowest_free(pool_set: PoolSet, request: Request, ip: int, ledger: Ledger) -> int | None:
    """Return the address that a Service would get if it released `ip` and asked again."""
    for pool in pool_set.pools:
        if pool.enabled and pool_set.allocator.serves(pool.first, request.balancer, ledger.inputs.namespaces, True):
            for address in pool_set.usable(pool, net.family_of(ip)):
                if address == ip or address not in ledger.users:
                    return address
    return None


def judge_moves_to_new_pools(requests: Sequence[Request], ledger: Ledger) -> None:
    """Mark as certain the loss of unpinned addresses that move to a new pool.

    A rename or a split releases the holders whichever pool is applied first, and those with no pin ask again in any
    order. A Service is sure to get its address back only if it asks alone and had the lowest free address.
    """
    moved: defaultdict[tuple[PoolSet, str], defaultdict[int, list[Request]]] = defaultdict(lambda: defaultdict(list))
    for request in requests:
        pool_set, outcome = request.pool_set, ledger.outcomes.get(key_of(request.balancer.obj))
        flaw = outcome.flaw if outcome and not request.pins else None
        if not (pool_set and pool_set.allocator.readopts and flaw and flaw.cause == "gap" and flaw.ip):
            continue
        if flaw.against and flaw.against.owner and pool_set.is_new(flaw.against.owner):
            moved[pool_set, net.family_of(flaw.ip)][flaw.ip].append(request)
    for (pool_set, _), by_address in moved.items():
        for ip, holders in by_address.items():
            if len(by_address) > 1 or _lowest_free(pool_set, holders[0], ip, ledger) != ip:
                for holder in holders:
                    outcome = ledger.outcomes[key := key_of(holder.balancer.obj)]
                    assert outcome.flaw is not None
                    ledger.outcomes[key] = outcome._replace(flaw=outcome.flaw._replace(is_certain=True))


def _wanted_first(request: Request, pool_set: PoolSet, count: int, ledger: Ledger) -> list[int]:
    """Return the addresses that a waiting Service may be given while the holders of rebuilt entries are forgotten."""
    if request.pins:
        return list(request.ips)
    pools = ledger.outcomes[key_of(request.balancer.obj)].pools
    entries = (claim for pool in pools for claim in pool.claims if pool_set.is_rebuilt(claim))
    return [ip for claim in entries for ip in islice(range(claim.span.first, claim.span.last + 1), count)]


def judge_waiting_services(requests: Sequence[Request], ledger: Ledger) -> None:
    """Add a flaw to each holder whose address may go to a waiting Service.

    When an entry's bounds change, the Services that were waiting are served before its holders are taken back.
    """
    waiting = [
        (request, request.pool_set)
        for request in requests
        if request.pool_set and request.pool_set.allocator.readopts and request.was and not request.was.is_served
    ]
    for request, pool_set in waiting:
        if pool_set.ignores(request.balancer) or key_of(request.balancer.obj) not in ledger.outcomes:
            continue
        for ip in _wanted_first(request, pool_set, len(waiting), ledger):
            claim = next((claim for _, claim in pool_set.at(ip) if pool_set.is_rebuilt(claim)), None)
            for holder in ledger.holders.get(ip, ()) if claim else ():
                outcome = ledger.outcomes[key := key_of(holder.balancer.obj)]
                if outcome.flaw is None and ip in outcome.after and not ledger.can_share(request, holder):
                    why = (
                        f"{request.balancer.obj.title} is waiting, and may be given {net.format_ip(ip)} while the "
                        "entry is rebuilt (Cilium 1.18.2 fixes this for an entry that only grows)"
                    )
                    ledger.outcomes[key] = outcome._replace(flaw=Flaw("shrunk", why, ip, "", claim, None, False))
