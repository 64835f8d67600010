"""Warning of a change to an allocator's own settings that makes it ignore load balancers which it has served."""

from collections.abc import Iterator

from webhook.addressplan.allocation.forecast import Forecast
from webhook.addressplan.outcomes import pending
from webhook.engine.context import Context
from webhook.engine.finding import Finding
from webhook.engine.policy import Policy
from webhook.engine.rule import Violation
from webhook.gitops.network_findings import findings_of
from webhook.model.text import listing


def have_changed(ctx: Context) -> bool:
    """Return whether the change edits the settings of any allocator."""
    allocators = ctx.policy.allocators
    return any(allocator.settings(ctx.state) != allocator.settings(ctx.before.state) for allocator in allocators)


def _violations(forecast: Forecast) -> Iterator[Violation]:
    """Yield a violation for each allocator, at one of its pools. A Service that is edited has a finding of its own."""
    for product, pool_set in forecast.inputs.pool_sets.items():
        earlier, dropped = forecast.inputs_before.pool_sets[product], []
        for key, was in forecast.before.items() if pool_set.settings != earlier.settings else ():
            now = forecast.after.get(key)
            if not (now and was.allocator is pool_set.allocator and was.is_served and was.pools) or now.is_edited:
                continue
            has_another = now.allocator is not pool_set.allocator and now.pools
            if (ignored := pool_set.ignores(now.balancer)) and not (earlier.ignores(was.balancer) or has_another):
                dropped.append((was, ignored))
        if dropped:
            pool, why = dropped[0][0].pools[0].first, dropped[0][1].why
            names = listing(outcome.balancer.obj.title for outcome, _ in dropped)
            message = f"after this change, its pools no longer serve {names}: {why}"
            fix = "keep that setting as it was, unless something else is to give them addresses"
            yield Violation(pool.field, message, advisory=True, fix=fix, about=pool)


def settings_findings(forecast: Forecast | None, ctx: Context, policy: Policy) -> Iterator[Finding]:
    """These only warn, because what an allocator does with the addresses that it has given out was not observed."""
    for violation in _violations(forecast) if forecast else ():
        yield from findings_of(policy, pending, violation, ctx.locate, ctx.locate)
