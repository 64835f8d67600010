"""From a kind's objects to their claims, and the index of those."""

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from typing import Any, Generic, NamedTuple, get_args

from webhook.engine.claim import Claim, Declaration, Origin, Role, Use
from webhook.model.meta import T
from webhook.model.net import Span
from webhook.state.index import Filed, Index, Intervals
from webhook.state.store import Store

TAKEN: tuple[Role, ...] = ("pin", "assigned")
POOLS: tuple[Role, ...] = ("pool",)
WIDE: tuple[Role, ...] = ("pool", "network", "reserved")


class Sort(NamedTuple):
    """What a search can ask of claims, at no cost for those that it leaves out."""

    use: Use
    role: Role
    product: str
    enabled: bool
    declared: bool
    in_blocks: bool

    @classmethod
    def of(cls, claim: Claim) -> "Sort":
        return cls(claim.use, claim.role, claim.product, claim.enabled, claim.declared, claim.block > 0)


Where = Callable[[Sort], bool]


class _BySort:
    """Claims by sort, and then by span."""

    def __init__(self) -> None:
        self._sorts: dict[Sort, Intervals] = {}

    def add(self, value: Filed, key: str) -> None:
        if (sort := Sort.of(value.item)) not in self._sorts:
            self._sorts[sort] = Intervals()
        self._sorts[sort].add(value, key)

    def remove(self, value: Filed, key: str) -> None:
        self._sorts[Sort.of(value.item)].remove(value, key)

    def where(self, wanted: Where) -> list[Intervals]:
        return [self._sorts[sort] for sort in sorted(self._sorts) if wanted(sort)]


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
        """A search that says `required` is unchecked without a kind that is. Otherwise a kind counts if the state has
        it."""
        self.kind, self.uses, self.roles, self._claims = kind, uses, roles, claims
        self.product, self.required = product, required
        self.index: Index[T, Any] = Index(kind, _BySort, self._filed)

    def _filed(self, obj: T) -> Iterator[Filed]:
        return (Filed(claim.span, position, claim) for position, claim in enumerate(self.claims(obj)))

    def claims(self, obj: T) -> Iterator[Claim]:
        is_stored = obj.metadata.creation_timestamp is not None
        for claim in self._claims(obj):
            is_planned = claim.evidence == "live" and claim.role != "assigned" and not is_stored
            yield claim._replace(
                origin=Origin(claim.field, obj, claim.origin.place),
                product=self.product or claim.product,
                evidence="rendered" if is_planned else claim.evidence,
            )

    def by_sort(self, store: Store[T], where: Where) -> list[Intervals]:
        found: list[Intervals] = store.index(self.index).where(where)
        return found

    def overlapping(self, store: Store[T], span: Span, where: Where) -> Iterable[Claim]:
        """Taking the first few costs nothing for the rest, even for those of the same object."""
        found = [each.overlapping(span) for each in self.by_sort(store, where)]
        if len(found) < 2:
            return found[0] if found else ()
        return merge(*found, key=lambda claim: max(claim.span.first, span.first))


def claimant(
    kind: type[T], *uses: Use, pools: bool = False, product: str = "", required: bool = False
) -> Callable[[Callable[[T], Iterable[Claim]]], Claimant[T]]:
    return lambda claims: Claimant(kind, uses, claims, POOLS if pools else TAKEN, product, required)


DECLARED = Claimant(Declaration, get_args(Use), lambda declaration: declaration.claims, get_args(Role))
