"""Describes what a change does to each load balancer's address, and which claims it adds, changes or removes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal

from msgspec import Struct

from webhook.addressplan.allocation.outcome import Outcome, Result, format_ips
from webhook.addressplan.outcomes import reason
from webhook.engine.address_plan import AddressPlan
from webhook.engine.allocator import may_be_exposed
from webhook.engine.claim import Claim, Declaration
from webhook.engine.finding import Reference
from webhook.gitops.check import Check
from webhook.model.meta import Object
from webhook.model.networking import ServiceCIDR
from webhook.model.text import listing, plain

Action = Literal["add", "change", "remove"]
SIGNS: dict[Action, str] = {"add": "+", "change": "~", "remove": "-"}


class AddressStep(Struct, frozen=True):
    action: Action
    use: str
    role: str
    object: Reference
    description: str
    before: str | None
    after: str | None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{SIGNS[self.action]} {' -> '.join(filter(None, (self.before, self.after)))}  {plain(self.description)}"


class BalancerStep(Struct, frozen=True):
    service: str
    before: list[str]
    after: list[str]  # empty too where the allocator chooses
    outcome: Result
    reason: str = ""

    def __str__(self) -> str:
        now = {"loses": "none", "pending": "pending"}.get(self.outcome) or listing(self.after) or "any free address"
        was = listing(self.before) or ("an address" if self.outcome in ("loses", "renumbered") else "none")
        sign = {"renumbered": "~", "gets": "+"}.get(self.outcome, "!")
        return f"{sign} {plain(self.service)}  {was} -> {now}"


def _name(outcome: Outcome) -> str:
    obj = outcome.balancer.obj
    return obj.key if obj.KIND == "Service" else obj.title


def balancer_steps(check: Check) -> Iterator[BalancerStep]:
    """Yield a step for each load balancer that the change affects. One that keeps its address or stays pending has
    none.
    """
    forecast = check.forecast
    if forecast is None:
        return
    gone = {key: earlier for key, earlier in forecast.before.items() if key not in forecast.after and earlier.after}
    made = {check.makers[key]: key for key in gone if key in check.makers}  # live Services, by the values of their pins
    for key, now in forecast.after.items():
        was, why = forecast.before.get(key), reason(now, forecast) if now.flaw else ""
        if now.result != "keeps" and key in made:
            live = gone.pop(made[key])
            outcome: Result = "renumbered" if now.is_served else "loses"
            yield BalancerStep(_name(live), format_ips(live.after), format_ips(now.after), outcome, why)
        elif now.result == "renumbered" or (
            now.result != "keeps" and (was is None or (was.is_served, was.after) != (now.is_served, now.after))
        ):
            yield BalancerStep(_name(now), format_ips(now.before), format_ips(now.after), now.result, why)
    for was in gone.values():
        yield BalancerStep(_name(was), format_ips(was.after), [], "loses", "it is removed, or no longer asks for it")


def _claims(obj: Object, plan: AddressPlan) -> dict[object, dict[object, Claim]]:
    groups: defaultdict[object, dict[object, Claim]] = defaultdict(dict)
    for claim in plan.claims_of(obj):
        is_repeated = claim.role == "pool" and claim.declared and isinstance(obj, Declaration)
        if (claim.role != "assigned" or isinstance(obj, Declaration)) and not is_repeated:
            groups[claim.use, claim.role, claim.topic].setdefault(claim.span, claim)
    return groups


def address_steps(check: Check) -> Iterator[AddressStep]:
    """Yield a step for each claim that changes. An object's removed claims are paired with its new ones of the same
    sort.
    """
    for change, manifest in check.changes.steps:
        if isinstance(change.subject, ServiceCIDR) or not any(map(may_be_exposed, change.versions)):
            continue
        old, new = (_claims(form, check.context.plan) if form else {} for form in (change.old, change.new))
        for sort in old | new:
            before, after = old.get(sort, {}), new.get(sort, {})
            removed = (claim for span, claim in before.items() if span not in after)
            added = (claim for span, claim in after.items() if span not in before)
            for was, now in zip_longest(removed, added):
                claim, owner = now or was, Reference.to(change.subject)
                action: Action = "change" if was and now else "add" if now else "remove"
                place = check.locate(claim, manifest, is_old=now is None) or ()
                description = f"{claim.noun.removeprefix('the ')} of {change.subject.title}"
                spans = str(was.span) if was else None, str(now.span) if now else None
                yield AddressStep(action, claim.use, claim.role, owner, description, *spans, *place)
