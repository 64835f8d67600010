"""Warns when a remote chart's values change the sharing key of a Service that has no pin.

Such a Service makes no claim, so the allocation model does not see it.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from webhook.addressplan.allocation.forecast import Forecast
from webhook.addressplan.allocation.pool_set import key_of
from webhook.addressplan.announcements.change import repository_views_in
from webhook.addressplan.outcomes import pending
from webhook.engine.allocator import Allocator, Balancer
from webhook.engine.context import Context
from webhook.engine.finding import Finding, Reference
from webhook.engine.policy import Policy
from webhook.engine.rule import Violation
from webhook.gitops.announcement_views import place_of
from webhook.repository.contents import Contents


def _partner(own: Balancer, others: Sequence[Balancer], allocator: Allocator) -> Balancer | None:
    """Find another load balancer with the same key. One live Service in its namespace may be the chart's own."""
    key = allocator.sharing_key(own)
    sharers = [
        other for other in others if key_of(other.obj) != key_of(own.obj) and allocator.sharing_key(other) == key
    ]
    maybe_own = next((other for other in sharers if other.assigned and other.obj.namespace == own.obj.namespace), None)
    return next((other for other in sharers if other is not maybe_own), None)


def _violations(forecast: Forecast, ctx: Context) -> Iterator[tuple[Balancer, Violation]]:
    after, before = (view.in_values for view in repository_views_in(ctx))
    earlier = {key: outcome.balancer for key, outcome in forecast.before.items()} | dict(before)
    remaining = [balancer for key, balancer in earlier.items() if key in after or key in forecast.after]
    for allocator in ctx.policy.allocators:
        reported = {""}
        for key, was in before.items():
            old_key = allocator.sharing_key(was)
            if key not in after or key in forecast.after or old_key in reported:
                continue
            if allocator.sharing_key(after[key]) != old_key and (partner := _partner(was, remaining, allocator)):
                reported.add(old_key)
                message = f"it may share an address with {partner.obj.title}, and lets go of it when its key changes"
                fix = "pin its address first, so that it comes back on it"
                yield was, Violation("metadata.name", message, advisory=True, fix=fix)


def sharing_key_findings(
    forecast: Forecast, ctx: Context, policy: Policy, read: Sequence[Contents]
) -> Iterator[Finding]:
    """Yield one warning for each key that changes, at the release whose values have it."""
    for balancer, violation in _violations(forecast, ctx):
        unit = next(contents.unit for contents in read if balancer.obj.name.startswith(f"{contents.unit.identity} "))
        for finding in policy.report(pending, Reference.to(balancer.obj), [violation]):
            yield replace(finding, **place_of(unit)._asdict())
