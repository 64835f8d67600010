"""Who occupies which addresses. Overlap rules, suggestions, remedies and `explain` read this, and know no vendor."""

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from itertools import islice
from typing import Generic, Literal, NamedTuple

from webhook.model.meta import Object, T
from webhook.model.net import Span
from webhook.state.index import Filed, Index, Intervals
from webhook.state.state import State

Use = Literal["pods", "load-balancers", "egress", "nodes", "machines", "reserved", "mesh"]
# The product of Node.spec.podCIDRs and of kubeadm's pod subnet. A network plugin with pools of its own ignores both.
NODE_IPAM = "kubernetes"


class Claim(NamedTuple):
    """A span of addresses that something holds now, or that is a pool from which some may be handed out."""

    span: Span
    use: Use
    held: bool
    what: str  # such as "the pod CIDR"
    owner: Object | None = None  # None if it is from the config
    field: str = ""
    product: str = ""  # that hands it out; empty if that is not known
    active: bool = True  # a pool is enabled; a block has an address in use
    block: int = 0  # of a pod pool, the addresses in each Node's block
    declared: bool = False  # a pool that is only asked for here, and made elsewhere
    manual: bool = False  # a pool that only pins take from, which is full by design

    def __str__(self) -> str:
        return f"{self.what} {self.span} of {self.owner.title}" if self.owner else f"{self.what} ({self.span})"

    @property
    def guessed(self) -> bool:
        return self.owner is not None and self.owner.guessed


class Sort(NamedTuple):
    """What a search can ask of claims, at no cost for those that it leaves out."""

    use: Use
    product: str
    active: bool
    declared: bool
    in_blocks: bool

    @classmethod
    def of(cls, claim: Claim) -> "Sort":
        return cls(claim.use, claim.product, claim.active, claim.declared, claim.block > 0)


Where = Callable[[Sort], bool]


def anything(_: Sort) -> bool:
    return True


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
    """A kind whose objects occupy addresses, and the function from an object to its claims."""

    def __init__(
        self,
        kind: type[T],
        uses: tuple[Use, ...],
        claims: Callable[[T], Iterable[Claim]],
        pools: bool = False,
        product: str = "",
        required: bool = False,
    ) -> None:
        """Its claims are all `pools`, or all held. A rule that insists is unchecked without a kind that is
        `required`. Otherwise a kind counts if the state has it."""
        self.kind, self.uses, self._claims = kind, uses, claims
        self.pools, self.product, self._required = pools, product, required
        self.index = Index(kind, _BySort, lambda obj: (Filed(c.span, n, c) for n, c in enumerate(self.claims(obj))))

    def claims(self, obj: T) -> Iterator[Claim]:
        return (claim._replace(product=self.product) if self.product else claim for claim in self._claims(obj))

    def _filed(self, state: State, where: Where, insist: bool = False) -> list[Intervals]:
        needed = (insist and self._required) or state.expects(self.kind)
        store = state.all(self.kind) if needed else state.store(self.kind)
        return store.index(self.index).where(where) if len(store) else []

    def overlapping(self, state: State, span: Span, where: Where = anything, insist: bool = False) -> Iterable[Claim]:
        """Taking the first few costs nothing for the rest, even for those of the same object."""
        found = [each.overlapping(span) for each in self._filed(state, where, insist)]
        if len(found) < 2:
            return found[0] if found else ()
        return merge(*found, key=lambda claim: max(claim.span.first, span.first))

    def samples(self, state: State, span: Span, where: Where) -> Iterator[Claim]:
        for each in self._filed(state, where):
            yield from islice(each.overlapping(span), 1)

    def exactly(self, state: State, span: Span, where: Where) -> Iterator[Claim]:
        for each in self._filed(state, where):
            yield from each.starting(span, (span.first, span.last + 1))


def claimant(
    kind: type[T], *uses: Use, pools: bool = False, product: str = "", required: bool = False
) -> Callable[[Callable[[T], Iterable[Claim]]], Claimant[T]]:
    return lambda claims: Claimant(kind, uses, claims, pools, product, required)


def pool(span: Span, use: Use, owner: Object, field: str) -> Claim:
    return Claim(span, use, False, f"the {'pod' if use == 'pods' else 'load-balancer'} pool", owner, field)
