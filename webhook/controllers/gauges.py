"""Gauges that are worked out from the cache when Prometheus asks."""

from webhook.live.cache import Cache
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.state.coverage import orphans
from webhook.telemetry import metrics


async def export_gauges(cache: Cache) -> None:
    cache.export_metrics()
    if cache.watching([ServiceCIDR, IPAddress]):
        state = cache.view()
        metrics.BLOCKED.set(sum(r.terminating and bool(orphans(state, r)) for r in state.all(ServiceCIDR)))
