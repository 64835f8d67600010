"""Defines the rules that report what a load balancer's allocator will do.

No allocator validates a Service, so one with a bad pin is stored and then stays pending.
"""

from collections.abc import Iterator
from typing import Any

from webhook.addressplan.allocation.forecast import CONSULTED, Forecast, forecast_for, refusals_for
from webhook.addressplan.allocation.outcome import Cause, Outcome, format_ips
from webhook.addressplan.allocation.pool_set import key_of
from webhook.addressplan.pins import static_address_clashes
from webhook.engine.allocator import may_be_exposed
from webhook.engine.claim import Claim, Declaration
from webhook.engine.context import Context
from webhook.engine.rule import DENY, Options, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.core import Namespace
from webhook.model.gateway import Gateway
from webhook.model.meta import Change, Object
from webhook.model.service import Service
from webhook.model.text import listing

_ASKERS = (Service, Gateway)
_OFFLINE = Options(
    default=DENY,
    entry_points=("check", "audit"),
    on_declarations=True,
    claims=("load-balancers", "multus"),
    consults=CONSULTED,
    only_if=may_be_exposed,
)
_PATIENCE = 120  # seconds for which a new Service may be pending for no known reason
_FIXES: dict[Cause, str] = {
    "outside": "pin another address, or add it to a pool that is announced",
    "refused": "pin another address, or make that pool serve it",
    "other-pool": "name the pool that has the address, or none",
    "taken": "pin another address",
    "exhausted": "add addresses to a pool",
    "no-pool": "name a pool that may serve it, or add one and announce it",
    "ignored": "change that, or leave the Service to another allocator",
    "dropped": "pin that address too, or make the Service single-stack",
    "restart": "move it to an announced address that an enabled pool gives",
    "race": "use two changes, so that the address is free before this pin is applied",
}
_FIXES_WITH_NO_PIN = _FIXES | {
    "outside": "",
    "order": "pin its address first, so that it comes back on it",
    "refused": "keep the labels that the pool selects",
    "taken": "keep the settings that let them share the address",
}


def claim_of(obj: Object, ip: int | None, ctx: Context, field: str = "") -> Claim | None:
    """Return the claim by which an object asks for a load-balancer address, or else the one by which it has it.

    If a Declaration has no claim to that address, its first claim is used when `ip` is None or `field` is set.
    """
    key = (claim_of, id(obj))
    if key not in ctx.memo:
        claims = [
            claim for claim in ctx.plan.claims_of(obj, ("pin", "copy", "assigned")) if claim.use == "load-balancers"
        ]
        # Assigned addresses come first, so that a request for the same address replaces them in the mapping.
        ranked = sorted(claims, key=lambda claim: claim.role != "assigned")
        ctx.memo[key] = obj, {claim.span.first: claim for claim in ranked}
    by_address: dict[int, Claim] = ctx.memo[key][1]
    is_declared = isinstance(obj, Declaration) and (ip is None or field)
    return by_address.get(ip or 0) or (next(iter(by_address.values()), None) if is_declared else None)


def consequence(outcome: Outcome) -> str:
    """Describe the harm to a load balancer as a phrase, such as "stays pending". It is empty if there is none."""
    old = listing(format_ips(outcome.before)) or "its address"
    if outcome.after and set(outcome.after) < set(outcome.before):
        return f"loses {listing(format_ips(tuple(ip for ip in outcome.before if ip not in outcome.after)))}"
    if outcome.result == "renumbered":
        return f"gets another address in place of {old}"
    return {"loses": f"loses {old}", "pending": "stays pending"}.get(outcome.result, "")


def _what_it_gets(outcome: Outcome) -> str:
    """Return a clause that says what a Service gets in place of its pins, or an empty string."""
    flaw = outcome.flaw
    if not (flaw and flaw.is_certain and outcome.is_served) or flaw.cause in ("restart", "dropped", "gap"):
        return ""
    if outcome.pins and outcome.after and (flaw.cause == "invalid" or len(outcome.after) < len(outcome.pins)):
        return f"; it has only {listing(format_ips(outcome.after))}"
    if flaw.cause in ("invalid", "unread") and outcome.result == "gets":
        return "; as it is, it gets an automatic address"
    return ""


def reason(outcome: Outcome, forecast: Forecast) -> str:
    """Explain an outcome's flaw. For an address that the allocator refuses, name the allocator too."""
    flaw, allocator = outcome.flaw, outcome.allocator
    assert flaw is not None
    if flaw.cause not in ("outside", "refused", "other-pool") or allocator is None:
        return flaw.why
    pools = forecast.inputs.pool_sets[allocator.product].pools
    spans = listing(
        (str(claim.span) for pool in pools for claim in pool.claims), sum(len(pool.claims) for pool in pools)
    )
    why = flaw.why or (f"its pools are {spans}" if spans else "it has no pool")
    return f"{allocator.product} will not assign {net.format_ip(flaw.ip or 0)}: {why}"


def fix_for(outcome: Outcome, forecast: Forecast) -> str:
    """Say what would mend an outcome's flaw. It is empty where the reason says that already."""
    flaw = outcome.flaw
    assert flaw is not None
    if flaw.cause == "race" and flaw.rival and not forecast.after[key_of(flaw.rival.obj)].pins:
        return "pin that one too: to the address that it has, or to a free one if it is new"
    was = forecast.before.get(key_of(outcome.balancer.obj))
    if flaw.cause == "taken" and was and was.pools and was.allocator is not outcome.allocator:
        return "its allocator changes, so let them share by the new one's rules, or pin another address"
    return (_FIXES if outcome.pins else _FIXES_WITH_NO_PIN).get(flaw.cause, "")


def unexplained(outcome: Outcome) -> tuple[str, str]:
    """Return the reason and the fix for a live Service that is pending, though its outcome has no flaw."""
    who = outcome.allocator.product if outcome.allocator and outcome.pools else ""
    why = f"{who} has an address for it" if who else "no allocator that ipwarden knows has a pool for it"
    return why, "check its Events, and that the load-balancer controller is running and serves its class"


def _violation(outcome: Outcome, forecast: Forecast, ctx: Context, subject: Object) -> Violation:
    flaw, obj = outcome.flaw, outcome.balancer.obj
    assert flaw is not None
    is_own = key_of(obj) == key_of(subject)
    about = claim_of(obj, flaw.ip, ctx, flaw.field) if is_own else None
    about = about if about and about.role != "assigned" else None
    against = claim_of(flaw.rival.obj, flaw.ip, ctx) if flaw.rival else flaw.against
    field = about.field if about and (isinstance(obj, Declaration) or not flaw.field) else flaw.field or "spec.type"
    message, effect = reason(outcome, forecast), consequence(outcome) if flaw.is_certain else ""
    if effect and (outcome.before or not outcome.pins or not is_own):
        has_moved = is_own and outcome.pins and flaw.ip and flaw.ip not in outcome.before and not outcome.is_served
        message = (
            f"{message}, so it gets no address" if has_moved else f"{'it' if is_own else obj.title} {effect}: {message}"
        )
    message += _what_it_gets(outcome)
    # A live Service keeps its address beside a pin that cannot be used. No harm is done yet if the pin is that one.
    is_live = outcome.balancer.assigned or obj.metadata.creation_timestamp
    is_harmless = (
        bool(is_live)
        and flaw.cause in ("invalid", "unread")
        and outcome.result == "keeps"
        and flaw.ip in outcome.before
    )
    fix = fix_for(outcome, forecast)
    advisory = not flaw.is_certain or is_harmless
    return Violation(
        field if is_own else "metadata.labels", message, None, advisory, fix, about, tuple(filter(None, [against]))
    )


def _blamed(change: Change[Any], ctx: Context, *causes: Cause, pinned: bool | None = None) -> Iterator[Violation]:
    """Yield a violation for each flaw that has one of these causes and is blamed on the changed object.

    If `pinned` is given, only load balancers with pins (True) or without them (False) are reported.
    """
    subject = change.subject
    if not (isinstance(subject, Namespace) or ctx.balancer(change.new)):
        return
    forecast = forecast_for(change, ctx)
    for outcome in forecast.blamed.get(key_of(subject), ()):
        assert outcome.flaw is not None
        is_pinned = bool(outcome.pins) and not isinstance(subject, Namespace)
        is_variant = isinstance(subject, Declaration) and subject.variant and outcome.flaw.cause == "outside"
        if outcome.flaw.cause in causes and pinned in (None, is_pinned) and not is_variant:
            yield _violation(outcome, forecast, ctx, subject)


@change_rule("pin-invalid", _ASKERS, **_OFFLINE)
def pin_invalid(change: Change[Any], ctx: Context) -> Violations:
    """A Service or Gateway pins a load-balancer address in a way that its allocator cannot use.

    The pin is not an address, there are two pins of one IP family, its family is not one of the Service's, it is set
    together with `loadBalancerIP` under MetalLB, or it is in another allocator's annotation. Under Cilium, a Service
    also loses an address that it has if its pins leave out that address's family.
    """
    return _blamed(change, ctx, "invalid", "unread", "dropped")


@change_rule("pin-duplicated", _ASKERS, **_OFFLINE)
def pin_duplicated(change: Change[Any], ctx: Context) -> Violations:
    """Two Services or Gateways ask for one address that their allocator does not let them share, so one stays pending
    or loses it.

    The rule also covers pins in a chart's values or an operator's template, and static Multus addresses within one
    network. It only warns if a sharing key or merged Gateways could explain the duplicate. It also only warns if the
    result depends on the order of events, as when pins are swapped or a Service with no pin may get the address first.
    Two pins without an equal sharing key only warn if one chart's values have both, or if their allocator is not known,
    as when its release and its pools are in another repository. An external IP clashes only on the same port.
    """
    yield from _blamed(change, ctx, "taken", "race")
    old = {violation.value for violation in static_address_clashes(change.old, ctx.before)} if change.old else set()
    yield from (violation for violation in static_address_clashes(change.subject, ctx) if violation.value not in old)


@change_rule("pin-outside-pools", _ASKERS, **_OFFLINE)
def pin_outside_pools(change: Change[Any], ctx: Context) -> Violations:
    """A pinned address is in no enabled pool that may serve the Service, so the Service stays pending.

    The pools' selectors, and any pool that the Service names, decide which pools may serve it. The rule only warns if
    there may be pools that neither the state nor the repository shows. It does not judge Services of kube-vip, of a
    cloud or of another load-balancer class.
    """
    return _blamed(change, ctx, "outside", "refused", "other-pool", "exhausted", "no-pool", pinned=True)


@change_rule("load-balancer-pending", (*_ASKERS, Namespace), **_OFFLINE)
def pending(change: Change[Any], ctx: Context) -> Violations:
    """A Service with no pin gets no load-balancer address, or loses the one that it has.

    This happens when its pools are full, when it names a pool that does not exist, or when the pool no longer selects
    it or its Namespace. The rule only warns if an edit costs the address just until another edit is applied. A Service
    with or without a pin is also reported if Cilium is set up to ignore it, or would take its address at the next
    restart. `audit` also warns of a Service that is pending for no visible reason.
    """
    causes: tuple[Cause, ...] = (
        "outside",
        "refused",
        "other-pool",
        "exhausted",
        "no-pool",
        "families",
        "shrunk",
        "switch",
    )
    yield from _blamed(change, ctx, *causes, pinned=False)
    yield from _blamed(change, ctx, "order", "ignored", "restart")
    service, created = change.subject, change.subject.metadata.creation_timestamp
    if ctx.entry_point == "audit" and isinstance(service, Service) and service.spec.type == "LoadBalancer":
        is_waiting = created and ctx.clock.now - created.timestamp() > _PATIENCE and not service.terminating
        outcome = forecast_for(change, ctx).after.get(key_of(service))
        if (
            is_waiting
            and outcome
            and not (service.status.load_balancer.ingress or (outcome.flaw and outcome.flaw.cause != "race"))
        ):
            why, fix = unexplained(outcome)
            yield Violation("status.loadBalancer", f"it is pending, and {why}", advisory=True, fix=fix)


@change_rule(
    "pool-invalid",
    (),
    default=DENY,
    entry_points=("admission", "check", "audit"),
    on_pools=True,
    claims=("load-balancers",),
    consults=CONSULTED,
)
def pool_invalid(change: Change[Any], ctx: Context) -> Violations:
    """A load-balancer pool is one that its allocator refuses, so no pin can get an address from it.

    A pool is refused if an entry is neither a CIDR nor a range, a range is reversed, a selector is malformed, or it
    overlaps another pool of the same product. MetalLB also refuses a bare address, and a pool outside its own
    namespace. A Cilium pool in `cilium.io/v2` is invalid if it has only `spec.cidrs`.
    """
    if not (refusals := refusals_for(change, ctx)):
        return
    (pool_set, earlier), subject = refusals, key_of(change.subject)
    fix = "give each address to one entry"
    for key, refusal in pool_set.refused.items():
        earlier_refusal, other = earlier.refused.get(key) if earlier else None, refusal.other
        if earlier_refusal and earlier_refusal.error.message == refusal.error.message:
            continue
        obj, entries = pool_set.objects[key]
        if key == subject and other:
            message = f"{refusal.error.message}, so {pool_set.allocator.overlaps}"
            yield Violation(refusal.error.field, message, fix=fix, against=(other,))
        elif key == subject:
            message = f"{pool_set.allocator.product} cannot use this pool: {refusal.error.message}"
            yield Violation(refusal.error.field, message)
        # The finding is reported on the other pool itself.
        elif earlier_refusal or not earlier or pool_set.is_changed(obj):
            continue
        elif other and other.owner and key_of(other.owner) == subject:
            newer = tuple(entry for entry in entries if entry.field == refusal.error.field)
            message = f"{other.span} overlaps {obj.title}, which is newer, so {pool_set.allocator.overlaps}"
            yield Violation(other.field, message, fix=fix, against=newer)
