"""Serves the Services that pin no address. The model counts each against its pool, and does not guess its address."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from webhook.addressplan.allocation.holders import handover_flaw
from webhook.addressplan.allocation.ledger import Ledger, is_named, sharing_doubt
from webhook.addressplan.allocation.outcome import Flaw
from webhook.addressplan.allocation.pool_set import Pool, PoolSet, key_of
from webhook.addressplan.allocation.readoption import in_disabled_pool
from webhook.addressplan.allocation.requests import Request, families_of
from webhook.model import net
from webhook.model.service import Service
from webhook.model.text import listing, quoted

_MOST_GROUPS = 100  # of one sharing key, that a Service is tried with
Placement = list[tuple[Pool, net.IPFamily]]


class Sharers(NamedTuple):
    """Services that have one address together."""

    ip: int | None
    pools: list[Pool]  # that it may be in
    members: list[Request]


def _is_found_by_its_key(request: Request, ip: int) -> bool:
    """Return whether a new Service would find this holder's address through their sharing key.

    Cilium files an address under a sharing key as it gives it out, and not when a holder gains that key later.
    """
    if not (request.pool_set and request.pool_set.allocator.finds_by_key and request.was and ip in request.assigned):
        return True
    key = request.pool_set.allocator.sharing_key
    return request.is_switched or key(request.was.balancer) == key(request.balancer)


class Unpinned:
    """Assigns Services without a pin to pools, and records their outcomes in the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._inputs = ledger, ledger.inputs
        # For each pool: the last Service that took an address, and all that would take one if they were handled first.
        self._placed: dict[tuple[Pool, net.IPFamily], Request] = {}
        self.contenders: defaultdict[tuple[Pool, net.IPFamily], list[Request]] = defaultdict(list)
        self._eligible: dict[object, list[Pool]] = {}

    def choice(self, request: Request) -> tuple[bool, int]:
        """Return a sort key that puts first the Services which the fewest pools could serve.

        A Service that no pool could serve goes last, since it may still share another's address.
        """
        count = len(self._pools_for(request, request.pool_set)) if request.pool_set and not request.pins else 0
        return not count, count

    def _serves(self, pool: Pool, request: Request, pool_set: PoolSet, automatic: bool) -> bool:
        return pool_set.allocator.serves(pool.first, request.balancer, self._inputs.namespaces, automatic) is not False

    def _pools_for(self, request: Request, pool_set: PoolSet) -> list[Pool]:
        """Return the pools that could serve a Service, in the allocator's order of preference."""
        balancer, names = request.balancer, tuple(pool_set.allocator.named_pools(request.balancer))
        key = (pool_set, names, pool_set.has_scopes and balancer.obj.key)
        if key not in self._eligible:
            own = request._replace(pool_set=pool_set)
            offered = (
                pool
                for pool in pool_set.pools
                if pool.enabled and (is_named(pool, own) if names else not pool.first.manual)
            )
            self._eligible[key] = [pool for pool in offered if self._serves(pool, request, pool_set, not names)]
        return self._eligible[key]

    def _holding(self, request: Request, pool_set: PoolSet) -> list[Pool]:
        """Return the pools that would let a Service keep its address, if which address it has is not known."""
        keys = {key_of(pool.owner) for pool in request.had_pools} if request.has_unknown_address else ()
        return (
            [
                pool
                for pool in pool_set.pools
                if key_of(pool.owner) in keys and self._serves(pool, request, pool_set, False)
            ]
            if keys
            else []
        )

    @cached_property
    def _groups(self) -> defaultdict[object, list[Sharers]]:
        """The groups of Services that share an address, by allocator and sharing key."""
        groups: defaultdict[object, list[Sharers]] = defaultdict(list)
        for ip, (first, *others) in self._ledger.users.items():
            is_found = any(_is_found_by_its_key(member, ip) for member in (first, *others))
            if first.pool_set and is_found and (key := first.pool_set.allocator.sharing_key(first.balancer)):
                groups[first.pool_set, key].append(
                    Sharers(ip, [pool for pool, _ in first.pool_set.at(ip)], [first, *others])
                )
        return groups

    def _shares(self, request: Request, pool_set: PoolSet, pools: list[Pool]) -> bool:
        """Add a Service to a group with its sharing key, and return whether it fits one. It then needs no address."""
        in_any_pool, key = pool_set.allocator.finds_by_key, pool_set.allocator.sharing_key(request.balancer)
        if not (key and (pools or in_any_pool)):
            return False
        families = families_of(request.balancer, self._inputs, request.is_edited) or net.FAMILIES
        for ip, theirs, members in self._groups[pool_set, key][:_MOST_GROUPS]:
            is_passed_over = (
                ip and not pool_set.allocator.shares_first and self._ledger.has_lower_free(pool_set, theirs, ip)
            )
            is_open = in_any_pool or not (is_passed_over or set(theirs).isdisjoint(pools))
            is_open &= ip is None or net.family_of(ip) in families
            if is_open and all(self._ledger.can_share(request, other) for other in members):
                members.append(request)
                # Until that edit is handled, there may be no sharing.
                if ip in self._ledger.assigned_to_edited and pools and not request.assigned:
                    self.contenders[pools[0], net.family_of(ip)].append(request)
                return True
        if pools:
            self._groups[pool_set, key].append(Sharers(None, pools, [request]))
        return False

    def _if_unable_to_share(self, request: Request, pool_set: PoolSet, pools: list[Pool]) -> Flaw | None:
        """Return a flaw if a Service has joined a group that it may not fit, and there is no other address for it."""
        groups = self._groups.get((pool_set, pool_set.allocator.sharing_key(request.balancer)), [])[:_MOST_GROUPS]
        members = next((group.members for group in groups if group.members[-1] is request), [])
        for other in members[:-1]:
            if (doubt := sharing_doubt(request, other)) and not any(
                self._placements(request, pool_set, pools, self._ledger.room)
            ):
                why = f"no address is free for it but that of {other.balancer.obj.title}, and {doubt}"
                return Flaw("exhausted", why, rival=other.balancer, is_certain=False)
        return None

    def _placements(
        self,
        request: Request,
        pool_set: PoolSet,
        pools: list[Pool],
        count: Callable[[PoolSet, Pool, net.IPFamily], int],
    ) -> Iterator[Placement]:
        """Yield each choice of pools that gives a Service the IP families it needs, the preferred one first."""
        wanted = [
            family
            for family in net.FAMILIES
            if family in families_of(request.balancer, self._inputs, request.is_edited)
        ]
        if wanted and pool_set.allocator.one_pool:
            fitting = (pool for pool in pools if all(count(pool_set, pool, family) > 0 for family in wanted))
            yield from ([(pool, family) for family in wanted] for pool in fitting)
        elif wanted:
            firsts = [
                next(((pool, family) for pool in pools if count(pool_set, pool, family) > 0), None) for family in wanted
            ]
            if all(firsts):
                yield list(filter(None, firsts))
        if not wanted or request.balancer.family_policy == "PreferDualStack":
            yield from (
                [(pool, family)]
                for family in wanted or net.FAMILIES
                for pool in pools
                if count(pool_set, pool, family) > 0
            )

    def serve(self, request: Request) -> None:
        """Find a pool for a Service that pins nothing, and record its outcome."""
        ledger, obj, was = self._ledger, request.balancer.obj, request.was
        if not (isinstance(obj, Service) or request.flaw):  # a Gateway's Service stands for it
            return
        pool_sets = (self._inputs.pool_sets[allocator.product] for allocator in request.candidates)
        usable = [
            candidate
            for candidate in pool_sets
            if candidate.objects or (was and was.allocator is candidate.allocator and was.pools)
        ]
        has_host_name = isinstance(obj, Service) and obj.status.load_balancer.ingress and not request.balancer.assigned
        if not usable or has_host_name:
            ledger.record(request, (), (), None)
            return
        lost, ignored = ledger.lost.get(key_of(obj)), ledger.of_class(request)
        if ignored:
            ledger.record(request, None, (), self._weighed(request, ignored))
            return
        for pool_set in sorted(usable, key=lambda candidate: candidate is not request.pool_set):
            own, pools = (
                request._replace(pool_set=pool_set),
                self._holding(request, pool_set) or self._pools_for(request, pool_set),
            )
            placement = (
                []
                if self._shares(own, pool_set, pools)
                else next(self._placements(own, pool_set, pools, ledger.room), None)
            )
            if placement is not None:
                flaw = self._unasked(own, pool_set, lost, pools) or self._if_unable_to_share(own, pool_set, pools)
                for pool, family in placement:
                    ledger.take_any(pool, family)
                    self.contenders[pool, family].append(own)
                    self._placed[pool, family] = own
                ledger.record(own, (), pools, request.flaw or flaw)
                if own.is_edited:
                    self._starve(own, pool_set, pools, placement)
                return
        self._serve_in_part(request, usable[0], lost if lost and lost.is_certain else self._unserved(request, usable))

    def _weighed(self, request: Request, ignored: Flaw) -> Flaw:
        """Make the flaw of an ignored Service certain if the live cluster is known and shows no other allocator."""
        assert request.pool_set is not None
        is_live = any(obj.metadata.creation_timestamp for obj, _ in request.pool_set.objects.values())
        is_alone = is_live and "no-keyless-sharing" in self._inputs.knows
        return ignored._replace(is_certain=ignored.is_certain or is_alone)

    def _serve_in_part(self, request: Request, pool_set: PoolSet, flaw: Flaw) -> None:
        """Record a Service that cannot have all that it needs. Some allocators still give it one of its families."""
        pools = self._pools_for(request, pool_set) if pool_set.allocator.grants_singly else []
        wanted = families_of(request.balancer, self._inputs, request.is_edited)
        for family in net.FAMILIES:
            pool = next((pool for pool in pools if self._ledger.room(pool_set, pool, family) > 0), None)
            if pool and family in wanted:
                kept = [ip for ip in request.assigned if pool.has(ip) and ip not in self._ledger.users]
                if not kept:
                    self._ledger.take_any(pool, family)
                why = flaw.why if request.assigned else f"it gets only an {family} address: {flaw.why}"
                self._ledger.record(request, kept, pools, flaw._replace(why=why))
                return
        self._ledger.record(request, None, (), request.flaw if request.is_invalid else flaw)

    def _starve(self, request: Request, pool_set: PoolSet, pools: list[Pool], placement: Placement) -> None:
        """Add a flaw to other Services whose only pool this Service may use up if it is handled first."""
        ledger, rank = self._ledger, pool_set.allocator.rank
        for chosen, family in placement:
            for pool in pools:
                if pool is chosen or rank(pool.first) > rank(chosen.first):
                    continue
                self.contenders[pool, family].append(request)
                other = self._placed.get((pool, family))
                if other and other.is_edited and ledger.room(pool_set, pool, family) <= 0:
                    outcome = ledger.outcomes[key := key_of(other.balancer.obj)]
                    if outcome.flaw is None and len(outcome.pools) == 1:
                        why = f"{request.balancer.obj.title} may take the last address of {pool.owner.title} first"
                        flaw = Flaw("exhausted", why, against=pool.first, is_certain=False)
                        ledger.outcomes[key] = outcome._replace(flaw=flaw)

    def _unasked(self, request: Request, pool_set: PoolSet, lost: Flaw | None, pools: list[Pool]) -> Flaw | None:
        """Return the reason why a Service gets another address than it had, unless it asked by naming another pool."""
        was = request.was
        if lost and lost.cause == "families":  # it asks anew, and may be given the same
            wanted = families_of(request.balancer, self._inputs, request.is_edited)
            kept_ips = (ip for ip in request.assigned if net.family_of(ip) in wanted)
            return lost._replace(is_certain=any(self._ledger.has_lower_free(pool_set, pools, ip) for ip in kept_ips))
        if lost or not (was and was.pools) or was.after:
            return None if lost and lost.cause == "other-pool" and request.is_edited else lost
        disabled = next((pool for pool in pools if not pool.enabled), None)
        if pool_set.allocator.readopts and disabled:
            return in_disabled_pool(pool_set, disabled.first, None)
        if passed := handover_flaw(request, self._pools_for(request, pool_set), self._ledger):
            return passed
        is_asked = pool_set.allocator.named_pools(was.balancer) != pool_set.allocator.named_pools(request.balancer)
        kept = net.SpanSet(span for pool in (pool_set.pools if is_asked else pools) for span in pool.spans.spans)
        gone = next((gap for pool in was.pools for span in pool.spans.spans for gap in kept.gaps(span)), None)
        is_certain = not is_asked and not any(pool.overlaps(old) for pool in pools for old in was.pools)
        why = f"it may have an address in {gone}"
        return Flaw("shrunk", why, is_certain=is_certain) if gone and pool_set.allocator.checks_pins else None

    def _unserved(self, request: Request, pool_sets: list[PoolSet]) -> Flaw:
        """Return the reason why no pool gives a Service an address."""
        pool_set, balancer = pool_sets[0], request.balancer
        pools, names = self._pools_for(request, pool_set), pool_set.allocator.named_pools(balancer)
        is_certain = bool(request.had_pools) or all(
            candidate.allocator.product in self._inputs.complete_products for candidate in pool_sets
        )
        is_certain &= bool(names or balancer.class_name or request.had_pools) or not self._ledger.has_another_allocator
        if any(self._placements(request, pool_set, pools, self._ledger.size)):
            why = f"every address of {listing(pool.owner.title for pool in pools)} is in use"
            return Flaw("exhausted", why, against=pools[0].first, is_certain=is_certain)
        if pools:
            why = f"no single pool that serves it has {listing(families_of(balancer, self._inputs, request.is_edited))}"
            if pool_set.allocator.grants_singly:
                offered = {net.family_of(claim.span.first) for pool in pools for claim in pool.claims}
                why = f"no pool that serves it has {listing(sorted(net.FAMILIES.keys() - offered))}"
        elif names and not any(pool.owner.name in names for pool in pool_set.pools):
            why = f"it names the pool {listing(map(quoted, names))}, which {pool_set.allocator.product} does not have"
        else:
            reasons = "each is unusable, is manual, or selects other Services"
            why = f"no enabled pool of {pool_set.allocator.product} is for it: {reasons}"
        return Flaw("no-pool", why, is_certain=is_certain)
