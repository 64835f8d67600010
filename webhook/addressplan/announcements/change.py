"""Each load balancer's announcement before a change and after it, and what the change takes away."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from webhook.addressplan.allocation.forecast import current_forecast
from webhook.addressplan.allocation.outcome import Outcome
from webhook.addressplan.allocation.pool_set import Key, key_of
from webhook.addressplan.allocation.requests import AllocationInputs
from webhook.addressplan.announcements.addresses import holdings_of, likely_outcome, stand_ins, written_labels
from webhook.addressplan.announcements.status import RepositoryView, Routes, Status
from webhook.engine.allocator import Balancer
from webhook.engine.announcement_scope import Scope, narrowing
from webhook.engine.claim import Claim, Declaration
from webhook.engine.context import Context
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.service import Service
from webhook.model.text import quoted

Statuses = dict[tuple[Key, net.IPFamily], Status]


class Transition(NamedTuple):
    """What a change does to one announcement."""

    before: Status | None
    after: Status

    @property
    def is_loss(self) -> bool:
        return bool(self.before and self.before.is_announced) and self.after.is_announced is False

    @property
    def narrowing(self) -> str:
        """Why it may no longer go out, though it has routes on both sides. One protocol that is as wide is enough."""
        if not (self.before and self.before.routes and self.after.routes):
            return ""
        protocols = sorted({route.protocol for route in self.after.routes})
        reasons = [narrowing(_scopes(self.before, protocol), _scopes(self.after, protocol)) for protocol in protocols]
        return reasons[0] if all(reasons) else ""

    @property
    def why(self) -> str:
        return self.after.why or self.narrowing

    @property
    def is_possible_loss(self) -> bool:
        """Whether a route that may have announced it is gone or altered, and no other is known to take its place."""
        before, after = self
        if self.is_loss or before is None:
            return False
        if not before.routes:
            return before.rests_on_unread and not after.is_announced and not _selectable(before) <= _selectable(after)
        if after.is_announced:
            return bool(self.narrowing)
        return bool(before.is_announced) or not _basis(before) <= _basis(after)

    @property
    def is_newly_unannounced(self) -> bool:
        """Whether it is new, or new to its pool, and was never announced."""
        before, after = self
        if after.is_announced is not False or (before and before.routes):
            return False
        return before is None or list(map(key_of, before.holding.pools)) != list(map(key_of, after.holding.pools))


def _scopes(status: Status, protocol: str) -> list[Scope]:
    routes = (route for route in status.routes if route.protocol == protocol)
    scopes = (scope for route in routes for scope in route.scopes or [Scope(route.objects[0])])
    return [scope for scope in scopes if scope.family in ("", status.holding.addresses[0].family)]


def _selectable(status: Status) -> set[tuple[str, ...]]:
    """Return what an advertisement may select it by, apart from the labels that change with each release."""
    labels = status.holding.addresses[0].labels.known.items()
    found: set[tuple[str, ...]] = {(key, text) for key, text in labels if not key.endswith(("version", "chart"))}
    for pool in status.holding.pools:
        found |= {(pool.title,), *((pool.title, *label) for label in pool.metadata.labels.items())}
    return found


def _basis(status: Status) -> set[str]:
    """Return what an answer of "not known" rests on. If none of it changes, the true answer has not changed."""
    objects = (obj for route in status.routes for obj in route.objects)
    basis = {repr((key_of(obj), obj.checked_fields())) for obj in objects}
    basis |= {
        release.facts.get("announcer-switches", "") for release in status.switches if isinstance(release, Declaration)
    }
    first = status.holding.addresses[0]
    return basis | {repr(label) for label in first.labels.known.items()} | {f"class {first.class_name}"}


def _written(balancer: Balancer | None) -> object:
    if balancer is None:
        return None
    return written_labels(balancer.obj), balancer.class_name, balancer.annotations, balancer.generic_pin_texts


def _is_judged(outcome: Outcome, inputs: AllocationInputs) -> bool:
    """Other allocators announce by themselves. An address in no pool is judged only if a pool may be out of sight."""
    allocator = outcome.allocator
    if not outcome.is_served or (allocator and not allocator.announcer):
        return False
    if outcome.pools:
        return allocator is not None
    products = [allocator.product] if allocator else inputs.pool_sets
    is_foreign = allocator is None and bool(outcome.balancer.class_name)
    return not is_foreign and any(product not in inputs.complete_products for product in products)


class _Revision:
    """The load balancers and the routes on one side of a change."""

    def __init__(
        self, ctx: Context, inputs: AllocationInputs, outcomes: Mapping[Key, Outcome], view: RepositoryView
    ) -> None:
        self.inputs, self.outcomes = inputs, outcomes
        self.routes = Routes(ctx.state, ctx.before.state if ctx.base else ctx.state, ctx.policy.allocators, view)
        self.balancers = {key_of(balancer.obj): balancer for balancer in inputs.balancers} | dict(view.in_values)

    def is_judged_without_outcome(self, key: Key, is_edited: bool, has_live_services: bool) -> bool:
        """Whether to judge a load balancer that has no outcome. Unless it is edited, a live Service stands for it."""
        balancer = self.balancers[key]
        if isinstance(balancer.obj, Service):  # its pin is a template
            return True
        if isinstance(balancer.obj, Gateway) and not balancer.implementation:
            return False
        pin_keys = (pin_key for pool_set in self.inputs.pool_sets.values() for pin_key in pool_set.allocator.pin_keys)
        is_pinned = bool(balancer.generic_pin_texts) or any(pin_key in balancer.annotations for pin_key in pin_keys)
        return is_edited or not (has_live_services or is_pinned)


class Announcements:
    """The status of every load balancer. In `check`, the context has a base, and so there are two revisions."""

    def __init__(self, ctx: Context, after: RepositoryView, before: RepositoryView) -> None:
        forecast = current_forecast(ctx)
        self._has_live_services = Service in ctx.state.complete
        self._new = new = _Revision(ctx, forecast.inputs, forecast.after, after)
        self._old = old = _Revision(ctx.before, forecast.inputs_before, forecast.before, before) if ctx.base else new
        self.routes, self.earlier_routes = new.routes, old.routes
        earlier = self._statuses(old, {}) if ctx.base else {}
        later = self._statuses(new, earlier)
        later |= self._left_to_another_class(earlier, later)
        self.transitions = [self._weighed(Transition(earlier.get(key), status)) for key, status in later.items()]
        self.after: Statuses = {key: transition.after for key, transition in zip(later, self.transitions, strict=True)}
        self.before: Statuses = earlier if ctx.base else self.after

    def _outcome(self, key: Key, revision: _Revision, earlier: Statuses) -> Outcome | None:
        if key in revision.outcomes:
            return revision.outcomes[key]
        is_edited = _written(self._old.balancers.get(key)) != _written(self._new.balancers.get(key))
        if not revision.is_judged_without_outcome(key, is_edited, self._has_live_services):
            return None
        held = [pool for family in net.FAMILIES if (was := earlier.get((key, family))) for pool in was.holding.pools]
        return likely_outcome(revision.balancers[key], revision.inputs, list(map(key_of, held)))

    def _statuses(self, revision: _Revision, earlier: Statuses) -> Statuses:
        statuses: Statuses = {}
        for key, balancer in revision.balancers.items():
            outcome = self._outcome(key, revision, earlier)
            if outcome is None or not (_is_judged(outcome, revision.inputs) or _has_unknown_pin(outcome, revision)):
                continue
            for family, holding in holdings_of(outcome, balancer, self._old.balancers.get(key), revision.inputs):
                statuses[key, family] = revision.routes.status(holding)
        return statuses

    def _left_to_another_class(self, earlier: Statuses, later: Statuses) -> Statuses:
        """A Service that is given a class which no known product answers to may be announced by nothing."""
        left: Statuses = {}
        for (key, family), was in earlier.items():
            balancer = self._new.balancers.get(key)
            if (key, family) in later or not (balancer and balancer.class_name):
                continue
            if not any(
                pool_set.allocator.serves_class(balancer.class_name) for pool_set in self._new.inputs.pool_sets.values()
            ):
                why = f"no allocator that is known serves or announces the class {quoted(balancer.class_name)}"
                left[key, family] = Status(was.holding._replace(obj=balancer.obj), None, (), why)
        return left

    def _weighed(self, transition: Transition) -> Transition:
        """Where no route is taken away, a mere sign of another announcer makes the answer unknown."""
        before, after = transition
        if after.is_announced is not False or (before and before.routes):
            return transition
        view, is_listed = self.routes.view, self.routes.is_listed(after.holding.addresses[0].allocator)
        sign = view.other_product() or ("" if is_listed else view.elsewhere())
        if not sign:
            return transition
        return Transition(before, after._replace(is_announced=None, why=f"{after.why}, but {sign}"))

    def of_pools(self) -> Iterator[Transition]:
        """Yield what becomes of a Service that cannot be seen, in each pool. A renamed pool is the same pool."""
        earlier = list(stand_ins(self._old.inputs)) if self._old is not self._new else []
        by_name = {(key_of(old.obj), family): old for family, old in earlier}
        for family, holding in stand_ins(self._new.inputs):
            spans = net.SpanSet(entry.span for entry in holding.addresses[0].entries)
            same = (
                old
                for old_family, old in earlier
                if old_family == family and any(spans.count(entry.span) for entry in old.addresses[0].entries)
            )
            was = by_name.get((key_of(holding.obj), family)) or next(same, None)
            yield self._weighed(Transition(was and self._old.routes.status(was), self.routes.status(holding)))

    @cached_property
    def _by_pool(self) -> Statuses:
        statuses = (transition.after for transition in self.of_pools())
        return {(key_of(status.holding.obj), status.holding.addresses[0].family): status for status in statuses}

    def of_entry(self, entry: Claim) -> Status | None:
        """Return whether a new Service would be announced on an address of a pool's entry. None if it is not judged."""
        return self._by_pool.get((key_of(entry.owner), net.family_of(entry.span.first))) if entry.owner else None


def _has_unknown_pin(outcome: Outcome, revision: _Revision) -> bool:
    """The allocation model leaves out a Service whose pin is a template."""
    return isinstance(outcome.balancer.obj, Service) and key_of(outcome.balancer.obj) not in revision.outcomes


def repository_views_in(ctx: Context) -> tuple[RepositoryView, RepositoryView]:
    """Return what a repository shows after and before. `check` leaves in the context a function that works it out."""
    work_out: Callable[[], tuple[RepositoryView, RepositoryView]] = ctx.memo.get(
        repository_views_in, lambda: (RepositoryView(), RepositoryView())
    )
    return ctx.once(RepositoryView, work_out)


def announcements_in(ctx: Context) -> Announcements:
    """Return the announcements of a context as it stands."""
    return ctx.once(Announcements, lambda: Announcements(ctx, *repository_views_in(ctx)))
