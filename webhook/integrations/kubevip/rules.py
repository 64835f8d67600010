"""Finds lists that kube-vip's cloud provider cannot parse. The provider validates nothing, and only logs the error."""

from webhook.engine.allocator import may_be_exposed
from webhook.engine.context import Context
from webhook.engine.rule import DENY, Violation, Violations, rule
from webhook.integrations.kubevip import pools
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.providers.kubevip import KubeVipChartConfig, KubeVipConfig
from webhook.model.service import Service
from webhook.model.templates import UNKNOWN


def _spaced_pin(obj: Object, ctx: Context) -> Violations:
    balancer = ctx.balancer(obj)
    written = balancer.pin_annotation(pools.PIN) if balancer else None
    if written is None or written.text == "".join(written.text.split()) or UNKNOWN.search(written.text):
        return
    pins = (pin for pin in ctx.plan.claims_of(obj, ("pin",)) if pin.product == "kube-vip")
    if pin := next(pins, None):
        has_provider = any(
            any(ctx.plan.pools(family, "load-balancers", where=lambda group: group.product == "kube-vip"))
            for family in net.FAMILIES.values()
        )
        message = "kube-vip's cloud provider cannot parse a pin with a space, and then gives no new Service an address"
        yield Violation(pin.field, message, written.text, not has_provider, "remove the space", pin)


@rule(
    "kube-vip-list-invalid",
    (KubeVipConfig, KubeVipChartConfig, Service, Gateway),
    default=DENY,
    entry_points=("check", "audit"),
    on_declarations=True,
    claims=("load-balancers",),
    only_if=may_be_exposed,
)
def list_invalid(obj: Object, ctx: Context) -> Violations:
    """kube-vip's cloud provider cannot parse a pool or a pin, so new Services get no address. A list has commas and no
    spaces, and a pool lists only CIDRs or only ranges. A pin only warns if no pool of kube-vip is in sight."""
    if isinstance(obj, KubeVipConfig):
        yield from (Violation(error.field, error.message, error[:2]) for error in pools.errors(obj.data, "data"))
    else:
        yield from _spaced_pin(obj, ctx)
