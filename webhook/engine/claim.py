"""Who occupies which addresses. Overlap rules, suggestions, remedies and `explain` read this, and know no vendor."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Literal, NamedTuple

from webhook.model.meta import Object, T
from webhook.model.net import Span, prefixes_of
from webhook.state.index import Index, Prefixes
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
        self.index = Index(kind, Prefixes, lambda obj: (p for claim in claims(obj) for p in prefixes_of(claim.span)))

    def claims(self, obj: T) -> Iterator[Claim]:
        return (claim._replace(product=self.product) if self.product else claim for claim in self._claims(obj))

    def overlapping(self, state: State, span: Span, insist: bool = False) -> Iterator[Claim]:
        """Taking the first few costs nothing for the rest."""
        needed = (insist and self._required) or state.expects(self.kind)
        store = state.all(self.kind) if needed else state.store(self.kind)
        if not len(store):
            return
        index, seen = store.index(self.index), set()
        for key in (
            key for each in prefixes_of(span) for found in index.overlapping(each) for key in index.keys(found)
        ):
            if key not in seen:
                seen.add(key)
                yield from (claim for claim in self.claims(store[key]) if claim.span.overlaps(span))


def claimant(
    kind: type[T], *uses: Use, pools: bool = False, product: str = "", required: bool = False
) -> Callable[[Callable[[T], Iterable[Claim]]], Claimant[T]]:
    return lambda claims: Claimant(kind, uses, claims, pools, product, required)


def pool(span: Span, use: Use, owner: Object, field: str) -> Claim:
    return Claim(span, use, False, f"the {'pod' if use == 'pods' else 'load-balancer'} pool", owner, field)
