"""Defines `pool-in-use`, which stops a change of a pool from taking away addresses that it has handed out."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from webhook.addressplan.allocation.forecast import CONSULTED, forecast_for
from webhook.addressplan.allocation.outcome import Outcome
from webhook.addressplan.allocation.pool_set import key_of
from webhook.addressplan.effective import confirm
from webhook.addressplan.outcomes import claim_of, consequence
from webhook.addressplan.pools import POOL_USES
from webhook.engine.claim import NODE_IPAM, Claim, Origin
from webhook.engine.context import Context
from webhook.engine.kubectl import kubectl
from webhook.engine.rule import DENY, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.meta import Change, Object
from webhook.model.networking import ALLOW_ORPHANS
from webhook.model.service import Service
from webhook.model.text import listing, quoted

# At most this many pods and egresses are counted. Load balancers have no limit, since each may need a command.
_MOST_HOLDERS = 1000


class Stranded(NamedTuple):
    """An address that a pool has handed out and would no longer provide after the change."""

    pool: Claim
    holder: Claim
    is_certain: bool = True
    outcome: Outcome | None = None  # set if the holder is a load balancer

    def __str__(self) -> str:
        who = self.holder.owner.title if self.holder.owner else self.holder.noun
        return f"{self.holder.span if self.holder.role != 'copy' else 'an address that is not known'} ({who})"


def _other_pools(pools: list[Claim], old: Object, ctx: Context) -> list[Claim]:
    """Return the pools of other objects that could take over from `pools`, which share a use and an IP family."""
    first, declared = pools[0], {pool.span for pool in pools if pool.declared}
    hull = net.Span(min(pool.span.first for pool in pools), max(pool.span.last for pool in pools))
    return [
        other
        for other in ctx.plan.pools(
            hull, first.use, where=lambda s: s.product == first.product and s.enabled and not s.declared
        )
        if other.owner and key_of(other.owner) != key_of(old)
        if other.span not in declared  # such a pool was created from this declaration, so it cannot replace it
    ]


def _pods_and_egresses(change: Change[Object], ctx: Context) -> Iterator[Stranded]:
    """Yield the pod and egress addresses that no pool covers after the change."""
    old, kept = change.versions[0], ctx.plan.pools_of(change.new) if change.new else []
    groups: dict[tuple[net.IPFamily, str], list[Claim]] = {}
    for pool in ctx.plan.pools_of(old):
        # Skip a pool that only records a setting, and a declared pool whose product is itself being removed.
        if pool.product != NODE_IPAM and not (pool.declared and change.new is None):
            groups.setdefault((net.family_of(pool.span.first), pool.use), []).append(pool)
    for pools in groups.values():
        covered = net.SpanSet(cover.span for cover in (*kept, *_other_pools(pools, old, ctx)))
        for span, pool in net.without_overlaps((pool.span, pool) for pool in pools):
            claims = (
                claim
                for lost in covered.gaps(span)
                for claim in ctx.plan.taken(lost, "pods" if pool.use == "pods" else "egress")
            )
            yield from (
                Stranded(pool, claim) for claim in claims if claim.enabled and claim.product in ("", pool.product)
            )


def _load_balancers(change: Change[Object], ctx: Context) -> Iterator[Stranded]:
    """Yield the load balancers that the allocator's forecast shows to be harmed by the change."""
    pools_by_form = [
        [claim for claim in ctx.plan.pools_of(form) if claim.use == "load-balancers"] for form in change.versions
    ]
    if not any(pools_by_form):
        return
    entries = list(net.without_overlaps((pool.span, pool) for pool in pools_by_form[0] or pools_by_form[-1]))
    for outcome in forecast_for(change, ctx).blamed.get(key_of(change.subject), ()):
        flaw, obj = outcome.flaw, outcome.balancer.obj
        assert flaw is not None
        ip = flaw.ip or next(iter(outcome.before), 0)
        holder = claim_of(obj, ip, ctx) or Claim(
            net.Span(ip, ip), "load-balancers", "assigned" if ip else "copy", "the address", Origin("", obj)
        )
        pool = entries[max(bisect_right(entries, ip, key=lambda entry: entry[0].first) - 1, 0)][1]
        # The webhook would refuse the step that lets go of the address.
        is_guarded = flaw.cause == "gap" and pool.product in ctx.config.guard
        yield Stranded(pool, holder, flaw.is_certain or is_guarded, outcome)


def _certain_first(loss: Stranded) -> tuple[bool, net.Span]:
    """Sort the certain losses first, because the first loss decides whether the finding may deny."""
    return not (loss.is_certain and loss.holder.is_certain), loss.holder.span


def _rename(losses: list[Stranded], ctx: Context) -> str:
    """Return numbered steps that move addresses to a new pool which cannot exist at the same time as the old one."""
    unpinned = [loss.outcome for loss in losses if loss.outcome and not loss.outcome.pins]
    commands = [
        kubectl(
            "annotate",
            outcome.balancer.obj,
            f"{outcome.allocator.pin_keys[0]}={','.join(map(net.format_ip, outcome.before))}",
        )
        for outcome in unpinned
        if outcome.allocator
        and outcome.allocator.pin_keys
        and outcome.before
        and isinstance(outcome.balancer.obj, Service)
    ]
    steps = []
    if unpinned:
        steps.append("\n".join(["Pin each holder to the address that it has, in its manifest or by hand.", *commands]))
    allocator = losses[0].outcome.allocator if losses[0].outcome else None
    if allocator and allocator.announcer and allocator.announcer.for_a_renamed_pool:
        steps.append(allocator.announcer.for_a_renamed_pool)
    steps += ["See that no other Service is pending, since it could take a holder's address."]
    if ctx.entry_point == "admission" or losses[0].pool.product in ctx.config.guard:
        steps.append(f"Annotate the old pool {ALLOW_ORPHANS}=REASON, and apply that.")
    steps.append("Delete or shrink the old pool, then create the new one. The holders have no address in between.")
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def _advice(change: Change[Object], losses: list[Stranded], ctx: Context) -> str:
    """Return the fix for a finding. The first of the losses decides which advice is given."""
    first = losses[0].outcome
    if first and first.flaw and first.flaw.cause == "gap":
        why = "The two pools cannot exist together, so a holder with no pin may come back on another address."
        return f"{why}\n{_rename(losses, ctx)}"
    if first and first.flaw and first.flaw.cause == "restart":
        return "Move them to announced addresses that an enabled pool gives, before the next restart."
    if first and first.flaw and first.flaw.cause == "switch" and change.old is None:
        return "Put those addresses in a pool that selects them, or set Cilium's defaultLBServiceIPAM to none first."
    if first and first.flaw and first.flaw.cause in ("unread", "taken") and losses[0].is_certain:
        return "Give them the annotations that their allocator reads, in this change or before it."
    if first and not losses[0].is_certain:
        return "Check that they keep those addresses. With the cluster's state, ipwarden can tell which they have."
    anyway = f"To go ahead anyway, annotate it {ALLOW_ORPHANS}=REASON{'' if change.new else ', and apply that first'}."
    if first and first.allocator and first.allocator.refuses_overlaps:
        renaming = f"\nTo rename or split it:\n{_rename(losses, ctx)}" if ctx.entry_point == "admission" else ""
        moving = "Move them first, to a pool that is announced"
        return f"{moving}, or keep those addresses in this pool, for those Services. {anyway}{renaming}"
    destination = ", to addresses that are announced" if first else ""
    return f"Move them first{destination}, or keep a pool that has those addresses and serves them. {anyway}"


@change_rule(
    "pool-in-use",
    (),
    default=DENY,
    on=("CREATE", "UPDATE", "DELETE"),
    on_pools=True,
    on_declarations=True,
    claims=POOL_USES,
    consults=CONSULTED,
)
def pool_in_use(change: Change[Object], ctx: Context) -> Violations:
    """A pool must not be deleted, shrink or stop selecting the pods, blocks or load balancers that have its addresses.

    When a pool of MetalLB or Cilium is renamed or split, its load balancers lose their addresses for a moment. If they
    are pinned, that is only a warning. A move to another product's pool also only warns, unless a pin or a sharing key
    is left in annotations that the new product does not read. Disabling a Cilium pool warns, and Cilium's first pool
    must not take away addresses that something else assigned. The annotation `ipwarden.internal/allow-orphans`
    overrides this rule.
    """
    if change.old is None and ctx.entry_point == "admission":
        return
    others = _pods_and_egresses(change, ctx) if change.old else ()
    losses = [*islice(others, _MOST_HOLDERS), *_load_balancers(change, ctx)]
    if not losses:
        return
    losses.sort(key=_certain_first)
    pool, holder, is_certain, outcome = losses[0]
    yield from confirm(holder)
    doing = {"CREATE": "adding", "UPDATE": "changing", "DELETE": "deleting"}[change.operation]
    may = "would" if is_certain else "may"
    names = listing(dict.fromkeys(map(str, losses)))
    if len(losses) >= _MOST_HOLDERS:
        names += " at least"
    message = f"{doing} {change.subject.title} {may} take away addresses that are in use:\n{names}"
    if outcome and outcome.flaw and outcome.flaw.cause != "outside":
        message += f".\n{f'{outcome.balancer.obj.title} {consequence(outcome)}'.rstrip()}: {outcome.flaw.why}"
    override_reason = next(filter(None, (form.metadata.annotations.get(ALLOW_ORPHANS) for form in change.versions)), "")
    advice = f"The guard is lifted: {quoted(override_reason)}" if override_reason else _advice(change, losses, ctx)
    yield Violation(pool.field, message, None, bool(override_reason) or not is_certain, f"\n{advice}", pool, (holder,))
