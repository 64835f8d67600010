"""Defines the context, which holds everything that a rule or a controller may know."""

from collections.abc import Callable, Collection, Hashable, Sequence
from random import Random
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from webhook.engine.address_plan import AddressPlan, Catalog, ClaimId
from webhook.engine.allocator import Allocator, Balancer, balancer_of
from webhook.engine.claim import Claim, Place
from webhook.engine.finding import Verdict
from webhook.model.config import DEFAULT_GRACE_SECONDS, Config
from webhook.model.meta import Change, Object
from webhook.model.net import Prefix
from webhook.state.clock import Clock
from webhook.state.state import Source, State

V = TypeVar("V")
EntryPoint = Literal["admission", "check", "audit"]
# Facts that a repository can show, and a list of a cluster's objects cannot.
Known = Literal[
    "all-pools",  # it has every pool of the cluster
    "no-merged-gateways",  # no Gateways share a Service
    "no-keyless-sharing",  # it has no sign of an allocator that lets Services share an address without a key
    "forced",  # the tool that applies this change recreates an object whose immutable field changes
]


class Caveat(NamedTuple):
    """Why a new range may not work in this cluster, though no rule denies it."""

    reads: Source
    warning_for: Callable[[State, Prefix | None], str]  # the warning for a range, or for any if None; may be empty


class Judge(Protocol):
    """What a rule may ask of the policy that runs it."""

    config: Config
    entry_point: EntryPoint
    catalog: Catalog
    allocators: Sequence[Allocator]
    caveats: Sequence[Caveat]

    def denies(self, obj: Object, ctx: "Context") -> bool: ...
    def evaluate(self, change: Change[Any], ctx: "Context") -> Verdict: ...


class Context(Struct):
    """The cluster, the time and the policy under which something is judged or reconciled."""

    # The cluster just before the change that is judged, so it has the object's old form, if there is one.
    # In `check`, every other change of the commit has been made in it.
    state: State
    clock: Clock
    policy: Judge
    dry_run: bool = True
    grace: float = DEFAULT_GRACE_SECONDS
    base: State | None = None  # in `check`, the cluster before the whole commit
    released: Collection[ClaimId] = ()  # in `check`, the live claims that controllers will end after the commit
    knows: Collection[Known] = ()
    locate: Callable[[Claim], Place | None] = lambda claim: claim.origin.place
    random: Random | None = None  # for a controller that makes up names
    # Results that the rules of an audit compute once and share. Elsewhere the state changes under them.
    memo: dict[Hashable, Any] = {}

    @property
    def config(self) -> Config:
        return self.policy.config

    @property
    def entry_point(self) -> EntryPoint:
        return self.policy.entry_point

    @property
    def plan(self) -> AddressPlan:
        return AddressPlan(self.state, self.policy.catalog, self.released, self.memo)

    @property
    def before(self) -> "Context":
        """The context as it was before the whole commit."""
        return replace(self, state=self.base, released=()) if self.base else self

    def once(self, key: Hashable, work_out: Callable[[], V]) -> V:
        """Return the result that is remembered under a key, computing it the first time."""
        if key not in self.memo:
            self.memo[key] = work_out()
        result: V = self.memo[key]
        return result

    def balancer(self, obj: Object | None) -> Balancer | None:
        """Return the load balancer that a claim's owner asks for, if any.

        The result is remembered, because an owner is met once for each of its addresses.
        """
        key = (Balancer, id(obj))
        if key not in self.memo and obj and (balancer := balancer_of(obj)):
            self.memo[key] = balancer  # this keeps the object alive, so its id is not reused
        return self.memo.get(key)

    def caveat(self, prefix: Prefix | None) -> str:
        """Return any warnings to append to the advice to create a range. Each starts with a space."""
        state = self.state.copy()  # searching a copy leaves no rule unchecked if the network plugin is unknown
        return "".join(
            f" {warning}." for caveat in self.policy.caveats if (warning := caveat.warning_for(state, prefix))
        )

    def would_deny(self, obj: Object) -> bool:
        """Whether creating the object would be denied, as far as the state shows. It makes no further read."""
        return self.policy.denies(obj, replace(self, state=self.state.copy()))

    def mention(self, other: Object, to: Object) -> str:
        """Name `other` in a message about `to`.

        At admission, an object in another namespace is not named, because the user may have no right to see it.
        """
        if self.entry_point == "admission" and to.namespace and other.namespace not in ("", to.namespace):
            return f"another namespace's {type(other).__name__}"
        return other.title
