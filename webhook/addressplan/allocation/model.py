"""Models an allocator as a pure function from pools, Services and Namespaces to each Service's outcome.

Services that hold an address are tested first, then pins are granted, and the other Services get what is left.
"""

from collections.abc import Mapping
from itertools import islice

from webhook.addressplan.allocation import former_sharers, holders, readoption
from webhook.addressplan.allocation.ledger import Ledger
from webhook.addressplan.allocation.outcome import Flaw, Outcome
from webhook.addressplan.allocation.pool_set import Key, key_of
from webhook.addressplan.allocation.requests import AllocationInputs, Request, families_of, request_of
from webhook.addressplan.allocation.unpinned import Unpinned
from webhook.engine.claim import Declaration
from webhook.model import net


def _seniority(request: Request) -> tuple[object, ...]:
    """Return a sort key that puts the winner of a conflict first.

    An edited Service loses to an unedited one. So does a pin in chart values that may not be used.
    """
    obj = request.balancer.obj
    return request.is_edited, isinstance(obj, Declaration) and bool(obj.variant), bool(request.pins), obj.key


def _dropped_family(request: Request, ledger: Ledger) -> Flaw | None:
    """Return a flaw if a Service's first pins leave out a family in which it has an address.

    Under some allocators, a Service that has pins gets only those.
    """
    was = request.was
    if not (request.pool_set and request.pool_set.allocator.grants_singly and request.pins and was) or was.pins:
        return None
    held = {net.family_of(ip): ip for ip in request.assigned}
    offered = {net.family_of(claim.span.first) for pool in request.had_pools for claim in pool.claims}
    had = held.keys() or offered.intersection(families_of(was.balancer, ledger.inputs, False))
    wanted = families_of(request.balancer, ledger.inputs, True) or had
    for family in net.FAMILIES:
        if family in had and family in wanted and family not in map(net.family_of, request.ips):
            why = f"a Service that has pins gets only those, and none is {family}"
            return Flaw("dropped", why, held.get(family), request.pins[0].field, is_certain=bool(held))
    return None


def _granted(request: Request, flaw: Flaw | None, ledger: Ledger) -> tuple[int, ...] | None:
    """Return the pinned addresses that a Service gets in spite of a flaw, or None if it gets no address."""
    if not (flaw and flaw.is_certain):
        return request.ips
    if not (request.pool_set and request.pool_set.allocator.grants_singly) or flaw.cause in ("ignored", "exhausted"):
        return None

    def is_refused(ip: int) -> bool:
        objections = ledger.offers(request, [ip], is_new=True)[1], ledger.rival(request, [ip])
        is_lost = (lost := ledger.lost.get(key_of(request.balancer.obj))) is not None and lost.ip == ip
        return is_lost or any(objection and objection.is_certain for objection in objections)

    return tuple(ip for ip in request.ips if not is_refused(ip)) or None


def _grant(request: Request, ledger: Ledger) -> None:
    """Decide which of its pins a Service gets, and record the outcome."""
    ips, pool_set = request.ips, request.pool_set
    is_checked = pool_set and pool_set.allocator.checks_pins and (pool_set.objects or request.had_pools)
    pools, refusal = ledger.offers(request, ips, is_new=True) if is_checked else (ledger.any_pools(request, ips), None)
    if pool_set and refusal and refusal.cause == "outside":
        refusal = refusal._replace(
            is_certain=pool_set.allocator.product in ledger.inputs.complete_products or refusal.ip in request.assigned
        )
    flaws = [
        request.flaw,
        ledger.of_class(request),
        ledger.of_families(request, ips),
        ledger.rival(request, ips),
        refusal,
        ledger.lost.get(key_of(request.balancer.obj)) if pool_set and pool_set.allocator.readopts else None,
        _dropped_family(request, ledger),
    ]
    if pool_set and is_checked and not any(flaws):
        wanted = ((pool, ip) for ip in ips[:2] if ip not in ledger.users for pool in pools if pool.has(ip))
        for pool, ip in wanted:
            if ledger.room(pool_set, pool, net.family_of(ip)) <= 0:
                why = f"Services with no pin have all of {pool.first}"
                flaws.append(Flaw("exhausted", why, ip, against=pool.first))
    flaw = min(filter(None, flaws), key=lambda candidate: not candidate.is_certain, default=None)
    ledger.record(request, _granted(request, flaw, ledger), pools, flaw)


def _is_for_another(request: Request, ledger: Ledger) -> bool:
    """Return whether a Service seems to be meant for an allocator that is not modelled.

    That is so if its presumed allocator ignores it, nothing ties it to that allocator, and something else may serve it.
    """
    ignored = request.pool_set.ignores(request.balancer) if request.pool_set else None
    if not ignored or ((flaw := ledger.of_class(request)) and flaw.is_certain):
        return False
    return ignored.is_served_otherwise or ledger.has_another_allocator


def _races(requests: list[Request], unpinned: Unpinned, ledger: Ledger) -> None:
    """Add a flaw to each new pin that another Service may hold at the moment when the pin is handled.

    Allocators do not reserve pins. A Service without a pin gets the lowest free address, and may be handled first.
    """
    new = (request for request in requests if request.is_edited or not ledger.is_change)
    pinned = {ip: request for request in new for ip in request.ips if ip not in request.assigned}
    occupied = ledger.users.keys() | ledger.assigned_to_edited
    rivals: dict[int, tuple[Request, str]] = {}
    for (pool, family), (first, *others) in unpinned.contenders.items():
        assert first.pool_set is not None
        free = (ip for ip in first.pool_set.usable(pool, family) if ip in pinned or ip not in occupied)
        rivals |= dict.fromkeys(
            islice(free, 1 + len(others)), (first, "pins nothing, and gets {} if it is handled first")
        )
    for mover in requests:
        if mover.is_edited and mover.pins:
            released = set(mover.assigned) - set(mover.ips)
            rivals |= dict.fromkeys(released, (mover, "has {} until its own edit is handled"))
    for ip in sorted(rivals.keys() & pinned.keys()):
        (rival, what), key = rivals[ip], key_of(pinned[ip].balancer.obj)
        if ledger.outcomes[key].flaw is None and not ledger.can_share(pinned[ip], rival):
            why = f"{rival.balancer.obj.title} {what.format(net.format_ip(ip))}"
            flaw = Flaw("race", why, ip, rival=rival.balancer, is_certain=False)
            ledger.outcomes[key] = ledger.outcomes[key]._replace(flaw=flaw)


def allocate(inputs: AllocationInputs, earlier: Mapping[Key, Outcome] | None = None) -> dict[Key, Outcome]:
    """Return the outcome of every load balancer. `earlier` has the outcomes before the change.

    Without `earlier`, each Service keeps the addresses that it has, and a flaw in them is only recorded.
    """
    is_change, was = earlier is not None, earlier or {}
    asked = (request_of(balancer, inputs, was.get(key_of(balancer.obj)), is_change) for balancer in inputs.balancers)
    requests = sorted(filter(None, asked), key=_seniority)
    ledger = Ledger(inputs, requests, is_change)
    unpinned = Unpinned(ledger)
    waiting = [request for request in requests if not holders.keeps_addresses(request, ledger)]
    # A Service whose address is not known still holds it, so it comes before a new pin.
    for request in sorted(
        waiting, key=lambda request: (not request.has_unknown_address, not request.pins, unpinned.choice(request))
    ):
        skips_its_pin = request.pool_set is not None and request.pool_set.allocator.grants_singly
        if _is_for_another(request, ledger):
            ledger.record(request._replace(pool_set=None), request.ips, (), ledger.rival(request, request.ips))
        elif request.pins or (request.is_invalid and not skips_its_pin):
            _grant(request, ledger)
        else:
            unpinned.serve(request)
    _races(requests, unpinned, ledger)
    former_sharers.judge_parted_sharers(requests, ledger)
    readoption.judge_moves_to_new_pools(requests, ledger)
    readoption.judge_waiting_services(requests, ledger)
    return ledger.outcomes
