"""Turns the objects of a kind into address claims, and indexes those claims."""

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from typing import Any, Generic, NamedTuple, get_args

from webhook.engine.claim import Claim, Declaration, Origin, Role, Use
from webhook.model.meta import T
from webhook.model.net import Span
from webhook.state.index import Index, IntervalEntry, Intervals
from webhook.state.store import Store

TAKEN: tuple[Role, ...] = ("pin", "assigned")
POOLS: tuple[Role, ...] = ("pool",)
WIDE: tuple[Role, ...] = ("pool", "network", "reserved")


class ClaimGroup(NamedTuple):
    """The properties by which claims are grouped in an index. A search that filters on them skips whole groups."""

    use: Use
    role: Role
    product: str
    enabled: bool
    declared: bool
    in_blocks: bool

    @classmethod
    def of(cls, claim: Claim) -> "ClaimGroup":
        return cls(claim.use, claim.role, claim.product, claim.enabled, claim.declared, claim.block > 0)


Where = Callable[[ClaimGroup], bool]


class _ByGroup:
    """An index of claims, grouped by ClaimGroup and then ordered by span."""

    def __init__(self) -> None:
        self._groups: dict[ClaimGroup, Intervals] = {}

    def add(self, value: IntervalEntry, key: str) -> None:
        if (group := ClaimGroup.of(value.item)) not in self._groups:
            self._groups[group] = Intervals()
        self._groups[group].add(value, key)

    def remove(self, value: IntervalEntry, key: str) -> None:
        self._groups[ClaimGroup.of(value.item)].remove(value, key)

    def where(self, wanted: Where) -> list[Intervals]:
        return [self._groups[group] for group in sorted(self._groups) if wanted(group)]


class Claimant(Generic[T]):
    """A kind whose objects occupy addresses, the function from an object to its claims, and their index."""

    def __init__(
        self,
        kind: type[T],
        uses: tuple[Use, ...],
        claims: Callable[[T], Iterable[Claim]],
        roles: tuple[Role, ...] = TAKEN,
        product: str = "",
        required: bool = False,
    ) -> None:
        """Build the index for a kind.

        If `required` is set and a state lacks the kind, a search that also sets `required` leaves its rule unchecked.
        Otherwise the kind is searched only if the state has it.
        """
        self.kind, self.uses, self.roles, self._claims = kind, uses, roles, claims
        self.product, self.required = product, required
        self.index: Index[T, Any] = Index(kind, _ByGroup, self._filed)

    def _filed(self, obj: T) -> Iterator[IntervalEntry]:
        return (IntervalEntry(claim.span, position, claim) for position, claim in enumerate(self.claims(obj)))

    def claims(self, obj: T) -> Iterator[Claim]:
        is_stored = obj.metadata.creation_timestamp is not None
        for claim in self._claims(obj):
            is_planned = claim.evidence == "live" and claim.role != "assigned" and not is_stored
            yield claim._replace(
                origin=Origin(claim.field, obj, claim.origin.place),
                product=self.product or claim.product,
                evidence="rendered" if is_planned else claim.evidence,
            )

    def by_group(self, store: Store[T], where: Where) -> list[Intervals]:
        indexes: list[Intervals] = store.index(self.index).where(where)
        return indexes

    def overlapping(self, store: Store[T], span: Span, where: Where) -> Iterable[Claim]:
        """Return the claims that overlap a span, lazily.

        Taking the first few costs nothing for the rest, even for claims of the same object.
        """
        results = [index.overlapping(span) for index in self.by_group(store, where)]
        if len(results) < 2:
            return results[0] if results else ()
        return merge(*results, key=lambda claim: max(claim.span.first, span.first))


def claimant(
    kind: type[T], *uses: Use, pools: bool = False, product: str = "", required: bool = False
) -> Callable[[Callable[[T], Iterable[Claim]]], Claimant[T]]:
    return lambda claims: Claimant(kind, uses, claims, POOLS if pools else TAKEN, product, required)


DECLARED = Claimant(Declaration, get_args(Use), lambda declaration: declaration.claims, get_args(Role))
