"""All that a rule or a controller may know."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from random import Random
from typing import TYPE_CHECKING, Any, Literal

from webhook.engine.allocator import Balancer, balancer_of
from webhook.engine.claim import Claim, Sort, Use, Where, anything
from webhook.model.config import DEFAULT_GRACE_SECONDS, Config
from webhook.model.meta import Object
from webhook.model.net import Prefix, Span
from webhook.state.clock import Clock
from webhook.state.state import State

if TYPE_CHECKING:
    from webhook.engine.policy import Policy

EntryPoint = Literal["admission", "check", "audit"]


@dataclass(slots=True)
class Context:
    """The cluster, the time and the policy under which something is judged or reconciled."""

    # The cluster just before the change that is judged, so it has the object's old form, if there is one.
    # In `check`, every other change of the commit has been made in it.
    state: State
    clock: Clock
    policy: "Policy"
    dry_run: bool = True
    grace: float = DEFAULT_GRACE_SECONDS
    base: State | None = None  # in `check`, the cluster before the whole commit
    random: Random | None = None  # for a controller that makes up names
    # What the rules of an audit work out once and share. Elsewhere the state changes under them.
    memo: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return self.policy.config

    @property
    def entry_point(self) -> EntryPoint:
        return self.policy.entry_point

    def held(
        self,
        span: Span,
        *uses: Use,
        product: str | None = None,
        but: str | None = None,
        where: Where = anything,
        insist: bool = False,
    ) -> Iterator[Claim]:
        """What holds addresses in a span: for these uses, or for any; of one `product`, or of all `but` one."""
        for claimant in self.policy.holders(uses):
            if product in (None, claimant.product) and claimant.product != but:
                yield from claimant.overlapping(self.state, span, where, insist)
        if product is None and self.policy.configured_claims:
            yield from (claim for claim in self.configured(span, *uses) if claim.held and where(Sort.of(claim)))

    def pools(self, span: Span, use: Use | None = None, where: Where = anything) -> Iterator[Claim]:
        for claimant in self.policy.claimants:
            if claimant.pools and use in (None, *claimant.uses):
                yield from claimant.overlapping(self.state, span, lambda sort: use in (None, sort.use) and where(sort))

    def samples(self, span: Span, use: Use) -> Iterator[Claim]:
        """One pool of each sort that there is in a span."""
        for claimant in self.policy.claimants:
            if claimant.pools and use in claimant.uses:
                yield from claimant.samples(self.state, span, lambda sort: sort.use == use)

    def pools_at(self, span: Span, where: Where) -> Iterator[Claim]:
        """Those that are this very span."""
        for claimant in self.policy.claimants:
            if claimant.pools:
                yield from claimant.exactly(self.state, span, where)

    def balancer_pools(self, span: Span, product: str) -> Iterator[Claim]:
        for claimant in self.policy.claimants:
            if claimant.pools and claimant.product == product and "load-balancers" in claimant.uses:
                yield from claimant.overlapping(self.state, span, lambda sort: sort.use != "pods")

    def balancer(self, obj: Object | None) -> Balancer | None:
        """Of a claim's owner, which is met once for each of its addresses and read only once."""
        key = (Balancer, id(obj))
        if key not in self.memo and obj and (balancer := balancer_of(obj)):
            self.memo[key] = balancer  # it refers to the object, so no other gets that id
        return self.memo.get(key)

    def configured(self, span: Span, *uses: Use) -> Iterator[Claim]:
        """The claims in a span that no object makes."""
        return (c for c in self.policy.configured_claims if (not uses or c.use in uses) and c.span.overlaps(span))

    def claims(self, span: Span) -> Iterator[Claim]:
        """All that lies in a span, other than ranges and their addresses."""
        return chain(self.held(span), self.pools(span), (claim for claim in self.configured(span) if not claim.held))

    def pools_of(self, obj: Object) -> list[Claim]:
        return [
            pool for each in self.policy.claimants if each.pools and each.kind is type(obj) for pool in each.claims(obj)
        ]

    def knows_pools(self, product: str) -> bool:
        """Whether the state lists a product's load-balancer pools."""
        kinds = (each for each in self.policy.claimants if each.pools and each.product == product)
        return any(each.kind in self.state.complete for each in kinds if "load-balancers" in each.uses)

    def caveat(self, prefix: Prefix | None) -> str:
        """A sentence to go with the advice to create a range, or nothing. It starts with a space."""
        state = self.state.copy()  # what is not known of the network plugin leaves no rule unchecked
        return "".join(f" {says}." for caveat in self.policy.features.caveats if (says := caveat.says(state, prefix)))

    def would_deny(self, obj: Object) -> bool:
        """Whether advice to create this would be denied, as far as the state shows. It needs no further read."""
        return self.policy.denies(obj, replace(self, state=self.state.copy()))

    def mention(self, other: Object, to: Object) -> str:
        """Someone who may write in one namespace is not told what is in another."""
        if self.entry_point == "admission" and to.namespace and other.namespace not in ("", to.namespace):
            return f"another namespace's {type(other).__name__}"
        return other.title
