"""Explains a load balancer's address, or why it has none, according to the allocation model."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from webhook.addressplan.allocation.forecast import Forecast, current_forecast
from webhook.addressplan.allocation.outcome import Outcome, format_ips
from webhook.addressplan.allocation.pool_set import Key, key_of
from webhook.addressplan.announcements.change import announcements_in
from webhook.addressplan.announcements.rules import fix_for as announcement_fix
from webhook.addressplan.announcements.status import Status
from webhook.addressplan.outcomes import consequence, fix_for, reason, unexplained
from webhook.addressplan.waiting import forecast_before, waiting_for, wanted_by
from webhook.engine.claim import Declaration
from webhook.engine.context import Context
from webhook.insight.address_plan import at
from webhook.model import net
from webhook.model.service import Service
from webhook.model.text import abridged, listing, plain

# An outcome describes the cluster as it is, the cluster once Git is applied to it, or Git alone without a cluster.
When = Literal["now", "after-sync", "in-git"]
_HOLDERS_SHOWN = 20
_OPENINGS: dict[When, str] = {"now": "", "after-sync": "After the next sync, ", "in-git": "By Git alone, "}
_NOT_KNOWN = "has a pin that is a variable or is encrypted, so what it gets is not known"
_GIVE_VARIABLE = "give the value with --var NAME=VALUE"


class AddressHolder(Struct):
    """A load balancer that has an address which another one waits for."""

    name: str
    addresses: list[str]  # empty where the allocator chooses, and no state shows its choice
    place: str

    def __str__(self) -> str:
        return f"{self.name} has {listing(self.addresses) or 'one of its addresses'}{self.place}"


class BalancerExplanation(Struct, rename="camel"):
    """This describes one outcome of the allocation model for the user."""

    name: str
    when: When
    summary: str  # completes a sentence that starts with the name
    pending: bool | None = None  # None if that is not known
    allocator: str | None = None
    addresses: list[str] = []
    pins: list[str] = []
    pools: list[str] = []
    reason: str | None = None
    holders: list[AddressHolder] = []
    fix: str | None = None
    announced: bool | None = None  # None if that is not known, or it has no address
    announcement: str | None = None  # completes "It is"

    def lines(self) -> Iterator[str]:
        yield f"{_OPENINGS[self.when]}{self.name} {self.summary}."
        if self.pins:
            yield f"  It pins {listing(self.pins)}."
        if self.pools:
            yield f"  {'Its pool is' if len(self.pools) == 1 else 'It may be served by'} {listing(self.pools)}."
        if self.announcement:
            yield f"  It is {self.announcement}."
        if self.reason:
            yield f"  Reason: {self.reason}."
        yield from (f"  * {line}" for line in abridged(self.holders, _HOLDERS_SHOWN))
        if self.fix:
            yield f"  Fix: {self.fix}."


class Waiter(Struct):
    """A load balancer that waits for an address."""

    name: str
    when: When
    reason: str

    def __str__(self) -> str:
        return f"{_OPENINGS[self.when]}{self.name} waits for it: {self.reason}."


def _forecast(ctx: Context, when: When) -> Forecast:
    """Return the forecast for the cluster as it is now, or else for the context's state, which has Git applied."""
    return forecast_before(ctx) if when == "now" else current_forecast(ctx)


def _moments(ctx: Context, has_state: bool) -> dict[When, dict[Key, Outcome]]:
    times: list[When] = ["now", "after-sync"] if ctx.base else ["now"]
    if not has_state:
        times = ["in-git"]
    return {when: _forecast(ctx, when).after for when in times}


def _place(outcome: Outcome, ctx: Context) -> str:
    pins = ctx.plan.claims_of(outcome.balancer.obj, ("pin",))
    return at(ctx.locate(pins[0])) if pins else ""


def _holders(outcome: Outcome, outcomes: dict[Key, Outcome], ctx: Context) -> Iterator[AddressHolder]:
    flaw = outcome.flaw
    if flaw is None:
        return
    full_pool = flaw.against.owner if flaw.cause == "exhausted" and flaw.against else None
    entries = ctx.plan.pools_of(full_pool) if full_pool else []
    wanted = net.SpanSet([*wanted_by(outcome, ctx.plan), *(entry.span for entry in entries)])
    for other in outcomes.values():
        has_one = any(wanted.count(net.Span(ip, ip)) for ip in other.after)
        may_have_one = not other.after and any(pool.owner is full_pool for pool in other.pools)
        is_rival = flaw.rival is not None and key_of(flaw.rival.obj) == key_of(other.balancer.obj)
        if other is not outcome and other.is_served and (has_one or may_have_one or is_rival):
            yield AddressHolder(other.balancer.obj.title, format_ips(other.after), _place(other, ctx))


def _is_pending(outcome: Outcome, when: When) -> bool:
    """Return whether a load balancer lacks an address. For a live Service, its status decides, and not the model."""
    obj = outcome.balancer.obj
    if when == "now" and isinstance(obj, Service):
        return not obj.status.load_balancer.ingress
    return not outcome.is_served


def _summary(outcome: Outcome, when: When) -> str:
    obj = outcome.balancer.obj
    if when == "now" and isinstance(obj, Service):
        entries = [plain(entry.ip or entry.hostname) for entry in obj.status.load_balancer.ingress]
        return f"has the load-balancer address {listing(entries)}" if entries else "is pending"
    if not outcome.is_served:
        return consequence(outcome)
    if outcome.allocator is None and not outcome.after:
        return "is left to an allocator that ipwarden does not know, such as a cloud's"
    verb = "keeps" if outcome.result == "keeps" else "gets"
    return f"{verb} {listing(format_ips(outcome.after)) or 'an address that the allocator chooses'}"


def _reason_and_fix(outcome: Outcome, forecast: Forecast, when: When) -> tuple[str, str]:
    if outcome.flaw:
        doubt = "" if outcome.flaw.is_certain else " (this is not certain from what was read)"
        fix = fix_for(outcome, forecast) or (f"correct {plain(outcome.flaw.field)}" if outcome.flaw.field else "")
        if outcome.pins and outcome.flaw.cause in ("taken", "outside", "refused"):
            fix += "; `ipwarden ranges --suggest-address` prints a free one"
        return reason(outcome, forecast) + doubt, fix
    return unexplained(outcome) if _is_pending(outcome, when) else ("", "")


def _announcement(key: Key, when: When, ctx: Context) -> Status | None:
    """Return the worst announcement status among a load balancer's IP families: unannounced, then unknown."""
    announcements = announcements_in(ctx)
    statuses = announcements.before if when == "now" else announcements.after
    own = [statuses[key, family] for family in net.FAMILIES if (key, family) in statuses]
    return min(own, key=lambda status: (False, None, True).index(status.is_announced), default=None)


def _explained(key: Key, when: When, outcomes: dict[Key, Outcome], ctx: Context) -> BalancerExplanation:
    outcome = outcomes[key]
    why, fix = _reason_and_fix(outcome, _forecast(ctx, when), when)
    status = None if _is_pending(outcome, when) else _announcement(key, when, ctx)
    if status and status.is_announced is False:
        fix = fix or announcement_fix(status, announcements_in(ctx))
    return BalancerExplanation(
        outcome.balancer.obj.title,
        when,
        _summary(outcome, when),
        _is_pending(outcome, when),
        outcome.allocator.product if outcome.allocator else None,
        format_ips(outcome.before if when == "now" else outcome.after),
        format_ips(tuple(pin.ip for pin in outcome.pins)),
        list(dict.fromkeys(pool.owner.title for pool in outcome.pools)),
        why or None,
        list(_holders(outcome, outcomes, ctx)),
        fix or None,
        status.is_announced if status else None,
        ": ".join(filter(None, (status.text, status.why))) if status else None,
    )


def _may_make(obj: object, service_key: str) -> bool:
    """Return whether some values are likely to make this Service. A chart names its Services after the release."""
    if not isinstance(obj, Declaration):
        return False
    namespace, _, name = service_key.partition("/")
    return obj.namespace in ("", namespace) and f"{name}-".startswith(f"{obj.written_in[3]}-")


def _comparable(outcome: Outcome) -> object:
    return outcome.is_served, outcome.after, outcome.pins, outcome.flaw and outcome.flaw.cause


def explain_balancer(service_key: str, ctx: Context, has_state: bool) -> list[BalancerExplanation]:
    """Explain a Service as it is, and as the next sync leaves it if that differs.

    The list is empty if the Service is not a load balancer.
    """
    explanations, explained = [], []
    for when, outcomes in _moments(ctx, has_state).items():
        own = (Service.KIND, service_key)
        made = [key for key, outcome in outcomes.items() if _may_make(outcome.balancer.obj, service_key)]
        service = ctx.state.store(Service).get(service_key)
        if when != "now" and own not in outcomes and service and service.spec.type == "LoadBalancer":
            explanations.append(BalancerExplanation(service.title, when, _NOT_KNOWN, fix=_GIVE_VARIABLE))
        for key in [own] if own in outcomes else made:
            status = _announcement(key, when, ctx)
            comparable = key, _comparable(outcomes[key]), status is not None and status.is_announced is False
            if comparable not in explained:
                explained.append(comparable)
                explanations.append(_explained(key, when, outcomes, ctx))
    return explanations


def waiters(span: net.Span, ctx: Context, has_state: bool) -> list[Waiter]:
    """Return the load balancers that wait for an address in a span, now or after the next sync."""
    waiting: dict[Key, Waiter] = {}
    for when, outcomes in _moments(ctx, has_state).items():
        for outcome in waiting_for([span], outcomes.values(), ctx.plan):
            obj = outcome.balancer.obj
            waiting.setdefault(key_of(obj), Waiter(obj.title, when, reason(outcome, _forecast(ctx, when))))
    return list(waiting.values())
