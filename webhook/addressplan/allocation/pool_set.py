"""Holds the pools of one allocator, and knows which of them it accepts and which contain an address."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from webhook.engine.allocator import Allocator, Balancer, Ignored
from webhook.engine.claim import Claim, Declaration
from webhook.model import net
from webhook.model.meta import NO_NAMESPACE, Object
from webhook.model.shape import FieldError
from webhook.model.text import plain
from webhook.state.index import IntervalEntry, Intervals

Key = tuple[str, str]
_COUNTED = 2**16  # in a larger entry, the few addresses that are skipped do not matter


def key_of(obj: Object) -> Key:
    return obj.KIND, obj.key


class Pool(Struct, eq=False, dict=True):
    """The entries of one object that are for the same Services."""

    owner: Object
    claims: list[Claim]
    enabled: bool  # a disabled pool gives out no new address, and takes none away

    @property
    def first(self) -> Claim:
        return self.claims[0]

    @cached_property
    def entries(self) -> list[tuple[net.Span, Claim]]:
        """The pool's entries in address order, trimmed so that none overlap."""
        return list(net.without_overlaps((claim.span, claim) for claim in self.claims))

    @cached_property
    def spans(self) -> net.SpanSet:
        return net.SpanSet(claim.span for claim in self.claims)

    @cached_property
    def families(self) -> list[net.IPFamily]:
        offered = {net.family_of(claim.span.first) for claim in self.claims}
        return [family for family in net.FAMILIES if family in offered]

    def has(self, ip: int) -> bool:
        return bool(self.spans.count(net.Span(ip, ip)))

    def overlaps(self, other: "Pool") -> bool:
        return any(map(self.spans.count, other.spans.spans))


class Refusal(Struct):
    """Why an allocator does not take a pool."""

    error: FieldError
    other: Claim | None = None  # the entry that the pool overlaps


class PoolSet:
    """All the pools of one allocator.

    A pool that the allocator refuses gives out nothing. If it refuses an edit, the pool stays as it was before.
    """

    def __init__(
        self,
        allocator: Allocator,
        objects: Mapping[Key, tuple[Object, list[Claim]]],
        home: str,
        earlier: "PoolSet | None",
        settings: Mapping[str, str],
    ) -> None:
        """`home` is the namespace that the allocator is installed in, if that is known."""
        self.allocator, self.objects, self.earlier, self.settings = allocator, objects, earlier, settings
        self.pools: list[Pool] = []
        self.refused: dict[Key, Refusal] = {}
        self._index, self._taken_up = Intervals(), Intervals()
        self._homes = self._namespaces(home) if allocator.one_namespace else set()
        for obj, claims in sorted(objects.values(), key=lambda entry: self._seniority(entry[0])):
            if refusal := self._refusal(obj, claims):
                self.refused[key_of(obj)] = refusal
            if not refusal:
                self._add(obj, claims, is_taken=True)
            elif (
                earlier
                and not (refusal.other and allocator.disables_newer)
                and self.is_changed(obj)
                and key_of(obj) in earlier.objects
                and key_of(obj) not in earlier.refused
            ):
                self._add(*earlier.objects[key_of(obj)], is_taken=True)
            else:
                self._add(obj, claims, is_taken=False)
        self.pools.sort(key=lambda pool: allocator.rank(pool.first))
        self.has_scopes = any(pool.first.scope for pool in self.pools)

    def is_changed(self, obj: Object) -> bool:
        was = self.earlier.objects.get(key_of(obj)) if self.earlier else (obj,)
        return was is None or (was[0] is not obj and was[0].checked_fields() != obj.checked_fields())

    def is_new(self, obj: Object) -> bool:
        return self.earlier is not None and key_of(obj) not in self.earlier.objects

    def is_rebuilt(self, claim: Claim) -> bool:
        """Whether the change makes this entry, or gives it other bounds."""
        assert claim.owner is not None
        if not (self.earlier and self.is_changed(claim.owner)):
            return False
        _, old_claims = self.earlier.objects.get(key_of(claim.owner), (None, []))
        return self.allocator.whole_entry(claim) not in map(self.allocator.whole_entry, old_claims)

    @property
    def gains_first_pool(self) -> bool:
        """Whether the change gives the allocator its first pool."""
        return bool(self.objects and self.earlier and not self.earlier.objects)

    @property
    def is_emptied(self) -> bool:
        """Whether the change removes the allocator's last pool."""
        return bool(not self.objects and self.earlier and self.earlier.objects)

    def ignores(self, balancer: Balancer) -> Ignored | None:
        return self.allocator.ignores(balancer, self.settings)

    def _seniority(self, obj: Object) -> tuple[object, ...]:
        """Return a sort key that puts first the pool which the allocator keeps when two overlap."""
        created = obj.metadata.creation_timestamp
        age = created is None, created or 0
        if self.allocator.disables_newer:
            return self.is_new(obj), age, self.is_changed(obj), obj.key
        return self.is_changed(obj), age, obj.key

    def _namespaces(self, home: str) -> set[str]:
        """Return the namespaces in which the allocator reads pools.

        Its own namespace and those of its stored pools count. If neither is known, use those of its pools before the
        change, or else those of its present pools, preferring namespaces that are named after the product.
        """
        for pool_set in filter(None, (self.earlier, self)):
            known = [obj for obj, _ in pool_set.objects.values() if _has_a_namespace(obj)]
            stored = {obj.namespace for obj in known if obj.metadata.creation_timestamp}
            if (
                namespaces := stored
                or ({home} if home else set())
                or {obj.namespace for obj in known if pool_set is not self}
            ):
                return namespaces | {home}
        counts = Counter(obj.namespace for obj, _ in self.objects.values() if _has_a_namespace(obj))
        usual = {name for name in counts if self.allocator.product in name}
        return usual or set(counts)

    def _refusal(self, obj: Object, claims: list[Claim]) -> Refusal | None:
        if isinstance(obj, Declaration) or any(claim.declared for claim in claims):
            return None
        if error := next(iter(self.allocator.pool_errors(obj)), None):
            return Refusal(error)
        if self._homes and _has_a_namespace(obj) and obj.namespace not in self._homes:
            home = plain(max(self._homes))
            return Refusal(
                FieldError("metadata.namespace", f"its pools must be in its own namespace; move it to {home}")
            )
        return self._overlap(claims) if self.allocator.overlaps else None

    def _overlap(self, entries: list[Claim]) -> Refusal | None:
        claims = [claim._replace(span=self.allocator.whole_entry(claim)) for claim in entries]
        for lower, higher in pairwise(sorted(claims, key=lambda claim: claim.span)):
            if lower.span.overlaps(higher.span):
                return Refusal(FieldError(higher.field, f"{higher.span} overlaps its own entry {lower.span}"), lower)
        for claim in claims:
            if not (claim.enabled or self.allocator.disables_newer):
                continue
            if other := next(self._taken_up.overlapping(claim.span), None):
                return Refusal(FieldError(claim.field, f"{claim.span} overlaps {other}"), other)
        return None

    def _add(self, obj: Object, claims: list[Claim], is_taken: bool) -> None:
        groups: dict[object, list[Claim]] = {}
        for claim in claims:
            groups.setdefault((claim.scope, claim.manual, claim.enabled), []).append(claim)
        for group in groups.values():
            self.pools.append(pool := Pool(obj, group, is_taken and group[0].enabled))
            for span, claim in pool.entries:
                self._index.add(IntervalEntry(span, len(self._index), (pool, claim)), "")
                is_in_the_way = is_taken if self.allocator.disables_newer else pool.enabled
                if is_in_the_way and not (claim.declared or isinstance(obj, Declaration)):
                    whole = claim._replace(span=self.allocator.whole_entry(claim))
                    self._taken_up.add(IntervalEntry(whole.span, len(self._taken_up), whole), "")

    def at(self, ip: int) -> Iterator[tuple[Pool, Claim]]:
        """Yield each pool that contains an address, with the entry that does."""
        return self._index.overlapping(net.Span(ip, ip))

    def size(self, pool: Pool, family: net.IPFamily) -> int:
        """Return how many addresses of a family a pool can give out."""
        entries = [(span, claim) for span, claim in pool.entries if net.family_of(span.first) == family]
        skipped = (ip for span, claim in entries for ip in _ends(span) if self.allocator.skips(claim, ip))
        return sum(span.size for span, _ in entries) - sum(1 for _ in skipped)

    def usable(self, pool: Pool, family: net.IPFamily) -> Iterator[int]:
        """Yield a pool's addresses of one family, in the order in which the allocator gives them out."""
        for claim in pool.claims:
            if net.family_of(claim.span.first) != family:
                continue
            yield from (
                ip for ip in range(claim.span.first, claim.span.last + 1) if not self.allocator.skips(claim, ip)
            )


def _has_a_namespace(obj: Object) -> bool:
    return not isinstance(obj, Declaration) and NO_NAMESPACE not in obj.metadata.annotations


def _ends(span: net.Span) -> Iterable[int]:
    """Return the addresses that an allocator might skip: the ends of a span, and those ending in .0 or .255."""
    bounds = range(span.first // 256 * 256 + 256, span.last + 1, 256) if span.size <= _COUNTED else ()
    return {*span, *(ip for bound in bounds for ip in (bound - 1, bound))}
