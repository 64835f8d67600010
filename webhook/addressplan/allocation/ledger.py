"""Tracks the outcomes and the addresses in use during one run of the model, and says why an address is refused."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from webhook.addressplan.allocation.outcome import Flaw, Outcome, Result
from webhook.addressplan.allocation.pool_set import Key, Pool, PoolSet, key_of
from webhook.addressplan.allocation.requests import AllocationInputs, Request, families_of
from webhook.addressplan.allocation.sharing import clash
from webhook.engine.claim import Claim, Declaration
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.text import listing, quoted

_MOST_COMPARED = 100  # of the pools that have an address, and of the Services that share it


def is_named(pool: Pool, request: Request) -> bool:
    """Return whether the pools that a Service names, if any, include this one.

    A pool in a chart's values has no object whose name could be compared, so it always matches.
    """
    names = request.pool_set.allocator.named_pools(request.balancer) if request.pool_set else ()
    return not names or pool.owner.name in names or isinstance(pool.owner, Declaration)


def sharing_doubt(one: Request, other: Request) -> str:
    """Say why two Services that have no conflict may be unable to share, unless the cluster shows that they can."""
    if one.pool_set is None or one.pool_set is not other.pool_set:
        return ""
    doubt = one.pool_set.allocator.sharing_doubt
    first, second = (request.was.balancer if request.was else request.balancer for request in (one, other))
    is_proven = not set(first.assigned).isdisjoint(second.assigned) and doubt(first, second)
    return "" if is_proven else doubt(one.balancer, other.balancer)


class Ledger:
    """The record of one run of the model: each Service's outcome so far, and the addresses that are in use."""

    def __init__(self, inputs: AllocationInputs, requests: Sequence[Request], is_change: bool) -> None:
        self.inputs, self.is_change = inputs, is_change
        self.outcomes: dict[Key, Outcome] = {}
        self.lost: dict[Key, Flaw] = {}  # why a holder has to ask again
        # An edited Service's addresses stay taken until the allocator has handled the edit.
        self.assigned_to_edited = {ip for request in requests if request.is_edited for ip in request.assigned}
        # For each allocator, whether the Services that it has served have a class.
        self._served: defaultdict[PoolSet | None, set[bool]] = defaultdict(set)
        for request in requests:
            if request.balancer.assigned and not request.is_edited:
                self._served[request.pool_set].add(bool(request.balancer.class_name))
        self.holders: defaultdict[int, list[Request]] = defaultdict(list)  # before the change
        for request in requests:
            for ip in request.assigned:
                self.holders[ip].append(request)
        self.users: defaultdict[int, list[Request]] = defaultdict(list)
        self._used: Counter[tuple[Pool, str]] = Counter()
        self._unknown: Counter[tuple[Pool, str]] = Counter()  # how many used addresses are not known
        self._sizes: dict[tuple[Pool, str], int] = {}

    def _take(self, request: Request, ips: Sequence[int]) -> None:
        for ip in ips:
            if ip not in self.users and request.pool_set:
                self._used.update((pool, net.family_of(ip)) for pool, _ in islice(request.pool_set.at(ip), 1))
            self.users[ip].append(request)

    def take_any(self, pool: Pool, family: net.IPFamily) -> None:
        """Count one more address of a pool as used, without saying which."""
        self._used[pool, family] += 1
        self._unknown[pool, family] += 1

    def size(self, pool_set: PoolSet, pool: Pool, family: net.IPFamily) -> int:
        if (pool, family) not in self._sizes:
            self._sizes[pool, family] = pool_set.size(pool, family)
        return self._sizes[pool, family]

    def room(self, pool_set: PoolSet, pool: Pool, family: net.IPFamily) -> int:
        """Return how many addresses of a family are still free in a pool."""
        return self.size(pool_set, pool, family) - self._used[pool, family]

    def has_lower_free(self, pool_set: PoolSet, pools: Iterable[Pool], ip: int) -> bool:
        """Return whether a Service that asks now would be given another address before this one."""
        for pool in (pool for pool in pools if pool.has(ip)):
            free = (
                address
                for address in pool_set.usable(pool, net.family_of(ip))
                if address == ip or address not in self.users
            )
            return ip not in islice(free, 1 + self._unknown[pool, net.family_of(ip)])
        return True

    def rival(self, request: Request, ips: Sequence[int]) -> Flaw | None:
        """Return a flaw if a Service that this one cannot share with uses one of the addresses.

        A certain conflict is preferred to a possible one.
        """
        flaws = []
        for ip in ips:
            for other in self.users.get(ip, ())[:_MOST_COMPARED]:
                own = (request.balancer, request.candidates)
                why, is_certain = clash(own, (other.balancer, other.candidates), self.inputs.knows)
                if not why:
                    why, is_certain = sharing_doubt(request, other), False
                if why:
                    message = f"{other.balancer.obj.title} also has {net.format_ip(ip)}, and {why}"
                    flaws.append(Flaw("taken", message, ip, rival=other.balancer, is_certain=is_certain))
                    if is_certain and not (isinstance(other.balancer.obj, Declaration) and other.balancer.obj.variant):
                        return flaws[-1]
        return flaws[0] if flaws else None

    def _objection(self, request: Request, pool: Pool, claim: Claim, ip: int, is_new: bool) -> Flaw | None:
        """Return the reason why a pool would not give this address to the Service, if there is one."""
        assert request.pool_set is not None
        allocator = request.pool_set.allocator
        if is_new and not pool.enabled:
            return Flaw("refused", f"{claim} is {'refused' if claim.enabled else 'disabled'}", ip, against=claim)
        if allocator.skips(claim, ip):
            return Flaw("refused", f"{claim} leaves that address out", ip, against=claim)
        if not is_named(pool, request):
            names = listing(map(quoted, allocator.named_pools(request.balancer)))
            return Flaw("other-pool", f"it is in {claim}, and the Service names the pool {names}", ip, against=claim)
        if (serves := allocator.serves(claim, request.balancer, self.inputs.namespaces, False)) is not True:
            why = (
                f"{claim} is for other Services" if serves is False else f"{claim} selects by labels that are not known"
            )
            return Flaw("refused", why, ip, against=claim, is_certain=serves is False)
        return None

    def _offer(self, request: Request, ip: int, is_new: bool) -> tuple[Pool | None, Flaw | None]:
        assert request.pool_set is not None
        objections = []
        for pool, claim in islice(request.pool_set.at(ip), _MOST_COMPARED):
            if (flaw := self._objection(request, pool, claim, ip, is_new)) is None:
                return pool, None
            objections.append((pool, flaw))
        return min(objections, key=lambda entry: entry[1].is_certain) if objections else (None, Flaw("outside", "", ip))

    def offers(self, request: Request, ips: Sequence[int], is_new: bool) -> tuple[tuple[Pool, ...], Flaw | None]:
        """Return the pools that have these addresses, and the reason why they would not give them, if there is one.

        An address that the Service already holds never counts as new.
        """
        assert request.pool_set is not None
        answers = [self._offer(request, ip, is_new and ip not in request.assigned) for ip in ips]
        pools = tuple(dict.fromkeys(pool for pool, _ in answers if pool))
        flaws = sorted((flaw for _, flaw in answers if flaw), key=lambda flaw: not flaw.is_certain)
        is_split = request.pool_set.allocator.one_pool and len(pools) > 1 and not (flaws and flaws[0].is_certain)
        if is_split and not any(all(map(pool.has, ips)) for pool in pools):
            why = f"both addresses must be in one pool, and these are in {listing(pool.owner.title for pool in pools)}"
            return pools, Flaw("refused", why, ips[-1], against=pools[0].first)
        return pools, flaws[0] if flaws else None

    def any_pools(self, request: Request, ips: Sequence[int]) -> tuple[Pool, ...]:
        """Return the pools that have the first address, without asking whether they would give it.

        This is for a load balancer whose allocator checks nothing or is not known, as may be the case for a Gateway.
        """
        is_open = isinstance(request.balancer.obj, Gateway) and not request.pool_set
        pool_sets = self.inputs.pool_sets.values() if is_open else filter(None, [request.pool_set])
        return tuple(pool for pool_set in pool_sets for ip in ips[:1] for pool, _ in islice(pool_set.at(ip), 1))

    def of_class(self, request: Request) -> Flaw | None:
        """Return a flaw if the allocator does not serve the Service, because of its class or of a setting."""
        pool_set, has_class = request.pool_set, bool(request.balancer.class_name)
        if pool_set and (ignored := pool_set.ignores(request.balancer)):
            has_annotation = any(key.startswith(pool_set.allocator.annotations) for key in request.balancer.annotations)
            is_meant = has_class or has_annotation or any(any(pool_set.at(ip)) for ip in request.ips)
            return Flaw("ignored", ignored.why, field=ignored.field, is_certain=is_meant)
        if pool_set and pool_set.allocator.one_class and self._served[pool_set] == {not has_class}:
            why = f"{pool_set.allocator.product} serves only the Services that have {'no' if has_class else 'a'} class"
            return Flaw("no-pool", why, field="spec.loadBalancerClass")
        return None

    def of_families(self, request: Request, ips: Sequence[int]) -> Flaw | None:
        """Return a flaw if the addresses are not of exactly the Service's IP families, which MetalLB requires."""
        balancer, own = request.balancer, set(map(net.family_of, ips))
        families = families_of(balancer, self.inputs, request.is_edited)
        prefers = balancer.family_policy == "PreferDualStack"
        if not (request.pool_set and request.pool_set.allocator.one_pool and ips) or own == set(families):
            return None
        if request.pins and families:
            why = f"the Service is {listing(families)}, so its pins must be of exactly the same IP families"
            return Flaw("invalid", why, ips[0], request.pins[0].field)
        if (
            request.pins
            and prefers
            and len(own) == 1
            and request.was
            and request.was.balancer.family_policy != "PreferDualStack"
        ):
            why = "if the cluster is dual-stack, it loses its address unless it pins one of each family"
            return Flaw("invalid", why, ips[0], request.pins[0].field, is_certain=False)
        is_content = not families or (prefers and own <= set(families))
        return None if is_content else Flaw("families", "its IP families have changed", ips[0], is_certain=False)

    @cached_property
    def has_another_allocator(self) -> bool:
        """Whether something gives addresses outside the known pools to Services that name no allocator."""
        return any(
            outcome.allocator and outcome.before and not (outcome.pools or outcome.flaw)
            for outcome in self.outcomes.values()
        )

    def can_share(self, one: Request, other: Request) -> bool:
        return not clash((one.balancer, one.candidates), (other.balancer, other.candidates), self.inputs.knows)[0]

    def record(self, request: Request, after: Sequence[int] | None, pools: Sequence[Pool], flaw: Flaw | None) -> None:
        """Record a Service's outcome. `after` is None if it gets no address, and empty if its address is not known."""
        assigned, old = request.assigned, request.had_pools
        result: Result = "loses" if assigned or old else "pending"
        if after is not None:
            is_same = (
                set(assigned) <= set(after)
                if assigned
                else not after and any(pool.overlaps(old_pool) for pool in pools for old_pool in old)
            )
            if result == "pending":
                result = "gets"
            elif is_same:
                result = "keeps"
            else:
                result = "renumbered"
            self._take(request, after)
        allocator = request.pool_set.allocator if request.pool_set else None
        self.outcomes[key_of(request.balancer.obj)] = Outcome(
            request.balancer,
            allocator,
            result,
            assigned,
            tuple(after or ()),
            tuple(pools),
            request.pins,
            flaw,
            request.is_edited,
        )
