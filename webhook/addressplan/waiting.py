"""Which load balancers wait for an address, as read from the allocation model's outcomes."""

from collections.abc import Iterable

from webhook.addressplan.allocation.forecast import Forecast, current_forecast
from webhook.addressplan.allocation.outcome import Outcome
from webhook.engine.address_plan import AddressPlan
from webhook.engine.context import Context
from webhook.model.net import Span, SpanSet


def forecast_before(ctx: Context) -> Forecast:
    """Return the outcomes in the cluster as it is, before a repository is applied to it."""
    forecast = current_forecast(ctx)
    if forecast.inputs_before is forecast.inputs:
        return forecast
    return ctx.once(forecast_before, lambda: Forecast(forecast.inputs_before))


def wanted_by(outcome: Outcome, plan: AddressPlan) -> list[Span]:
    """Return the addresses that a load balancer waits for: its pin, or else the full pool that it would take from."""
    flaw = outcome.flaw
    if flaw is None or (outcome.is_served and (flaw.ip is None or flaw.ip in outcome.after)):
        return []
    if outcome.pins:
        return [Span(pin.ip, pin.ip) for pin in outcome.pins]
    full_pool = flaw.against.owner if flaw.cause == "exhausted" and flaw.against else None
    return [entry.span for entry in plan.pools_of(full_pool)] if full_pool else []


def waiting_for(spans: Iterable[Span], outcomes: Iterable[Outcome], plan: AddressPlan) -> list[Outcome]:
    """Return the outcomes of the load balancers that wait for an address in these spans."""
    addresses = SpanSet(spans)
    return [outcome for outcome in outcomes if any(map(addresses.count, wanted_by(outcome, plan)))]
