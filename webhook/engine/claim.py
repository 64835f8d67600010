"""Who occupies which addresses. Overlap rules, suggestions, remedies and `explain` all read this, and know no
vendor."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Literal, NamedTuple

from webhook.model.meta import Object, T
from webhook.model.net import Span, prefixes_of
from webhook.state.index import Index, Prefixes
from webhook.state.state import State

Use = Literal["pods", "nodes", "machines", "reserved", "mesh"]


class Claim(NamedTuple):
    """A span of addresses that something has, or may hand out."""

    span: Span
    use: Use
    held: bool  # it is in use now. Otherwise it is a pool
    what: str  # such as "the pod CIDR"
    owner: Object | None = None  # None if it is from the config
    field: str = ""

    def __str__(self) -> str:
        return f"{self.what} {self.span} of {self.owner.title}" if self.owner else f"{self.what} ({self.span})"


class Claimant(Generic[T]):
    """A kind whose objects occupy addresses, for some uses."""

    def __init__(self, kind: type[T], uses: tuple[Use, ...], claims: Callable[[T], Iterable[Claim]]) -> None:
        self.kind, self.uses, self.claims = kind, uses, claims
        self.index = Index(kind, Prefixes, lambda obj: (p for claim in claims(obj) for p in prefixes_of(claim.span)))

    def overlapping(self, state: State, span: Span) -> Iterator[Claim]:
        """Taking the first few costs nothing for the rest."""
        seen = set()
        for prefix in prefixes_of(span):
            for _, obj in state.overlapping(self.index, prefix):
                if obj.key not in seen:
                    seen.add(obj.key)
                    yield from (claim for claim in self.claims(obj) if claim.span.overlaps(span))


def claimant(kind: type[T], *uses: Use) -> Callable[[Callable[[T], Iterable[Claim]]], Claimant[T]]:
    """Declare the function from an object to its claims."""
    return lambda claims: Claimant(kind, uses, claims)
