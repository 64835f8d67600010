"""All that a rule or a controller may know."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from random import Random
from typing import TYPE_CHECKING, Any, Literal

from webhook.engine.claim import Claim, Use
from webhook.model.config import DEFAULT_GRACE_SECONDS, Config
from webhook.model.meta import Object
from webhook.model.net import Span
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

    def claims(self, span: Span, *uses: Use) -> Iterator[Claim]:
        """The claims that overlap a span: for these uses, or for any."""
        for claimant in self.policy.features.claimants:
            if not uses or not set(uses).isdisjoint(claimant.uses):
                yield from (claim for claim in claimant.overlapping(self.state, span) if not uses or claim.use in uses)
        yield from (c for c in self.policy.configured_claims if (not uses or c.use in uses) and c.span.overlaps(span))

    def would_deny(self, obj: Object) -> bool:
        """Whether advice to create this would be denied, as far as the state shows. It needs no further read."""
        return self.policy.denies(obj, replace(self, state=self.state.copy()))

    def mention(self, other: Object, to: Object) -> str:
        """Someone who may write in one namespace is not told what is in another."""
        if self.entry_point == "admission" and to.namespace and other.namespace not in ("", to.namespace):
            return f"another namespace's {type(other).__name__}"
        return other.title
