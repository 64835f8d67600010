"""Rules that guard the deletion of a range.

A live range may be deleted if every address in it is also in another live range, or if it is annotated to drain.
Admission is not transactional, so that first check can lose a race. The second check, on the removal of the finalizer,
cannot.
"""

from webhook.engine.context import Context
from webhook.engine.reads import ConcurrentRead
from webhook.engine.rule import DENY, WARN, Violation, Violations, change_rule, rule
from webhook.model.meta import Change
from webhook.model.net import FAMILIES
from webhook.model.networking import ALLOW_ORPHANS, DRAIN, FINALIZER, IPAddress, ServiceCIDR
from webhook.model.text import counted, listing, quoted, shell
from webhook.servicecidr import commands
from webhook.servicecidr.coverage import ADDRESSES, LIVE_RANGES, RANGES, Addresses, live_ranges, orphans
from webhook.servicecidr.release import GUARDED, Stage, confirmed_status
from webhook.state.state import Read


def _glass_broken(change: Change[ServiceCIDR]) -> str:
    return next((form.break_glass_reason for form in change.versions if form.break_glass_reason), "")


def gated_deletion(change: Change[ServiceCIDR]) -> bool:
    return change.new is None and not change.subject.terminating and not _glass_broken(change)


def _releases(change: Change[ServiceCIDR]) -> bool:
    """Whether an update drops our finalizer, or the last one from a terminating range."""
    old, new = change.old, change.new
    if old is None or new is None:
        return False
    last = old.terminating and bool(old.metadata.finalizers) and not new.metadata.finalizers
    return last or (old.guarded and not new.guarded)


def _advice(addresses: Addresses, other_way: str, ctx: Context) -> str:
    """Advise creating the smallest range that contains the addresses, unless a rule would deny it, or `other_way`."""
    covers, them = addresses.covering(), "it" if addresses.count == 1 else "them"
    if commands.may_cover(covers, ctx):
        caveat = f"{ctx.caveat(covers[0])}\n".lstrip()
        return f"{caveat}Create a ServiceCIDR that contains {them} ({listing(map(str, covers))}), or {other_way}"
    return f"A range that contains {them} would be denied, so {other_way}"


@change_rule(
    "orphaned-addresses", ServiceCIDR, default=DENY, on=("DELETE",), reads=(LIVE_RANGES, ADDRESSES), fails_closed=True
)
def orphaned_addresses(change: Change[ServiceCIDR], ctx: Context) -> Violations:
    """Deleting a range must not leave an allocated ClusterIP outside every live range. Put its
    addresses in another range first, or move its Services with `ipwarden move`. Annotated
    `ipwarden.internal/drain=true`, it may be deleted: it then stops allocating, and stays until its Services are
    gone."""
    range_ = change.subject
    if not gated_deletion(change) or range_.may_drain:
        return
    if not (orphaned := orphans(ctx.state, range_)):
        if not ctx.dry_run and Addresses(ctx.state, [prefix.allocatable for prefix in range_.prefixes]):
            yield Read(ServiceCIDR)  # confirm that the other ranges that contain its addresses still exist
        return
    yield ConcurrentRead(ServiceCIDR)
    yield Read(IPAddress, orphaned.first.key)
    move = f"move {'its Service' if orphaned.count == 1 else 'their Services'}:\n{commands.move_from(range_)}"
    if ctx.entry_point == "check":
        drain = (
            f'.\nA drain takes two commits: first add the annotation {DRAIN}: "true".\n'
            "Once that is applied, and is in the state if you give one, remove the manifest.\n"
            "Argo CD waits for a pruned range to go, and does not sync that Application meanwhile."
        )
    else:
        drain = (
            f" by this annotation, and delete it again with --wait=false:\n{commands.drain(range_)}\n"
            f"For every step, and for Services that cannot move:\nipwarden explain {shell(range_.name)}"
        )
    yield Violation(
        next(field for field, prefix in range_.fields if prefix.holds(orphaned.first.value or 0)),
        f"deleting {range_.title} would leave {counted(orphaned.count, 'address')} outside every range:\n"
        f"{orphaned}.\n{_advice(orphaned, move, ctx)}\nOnly when every Service has moved, drain the range{drain}",
    )


@change_rule(
    "early-release",
    ServiceCIDR,
    default=DENY,
    on=("UPDATE",),
    entry_points=("admission",),
    reads=(RANGES, LIVE_RANGES, GUARDED, ADDRESSES),
    fails_closed=True,
)
def early_release(change: Change[ServiceCIDR], ctx: Context) -> Violations:
    """A terminating range keeps its finalizer until the grace period is over and a consistent read shows
    that no address depends on it, whoever asks. Stock Kubernetes relies on other terminating ranges
    too, which is how it orphans addresses."""
    range_ = change.versions[0]
    if not (range_.terminating and _releases(change)) or _glass_broken(change):
        return
    loop_runs = "servicecidr" in ctx.config.controllers
    status = yield from confirmed_status(ctx.state, range_, ctx.clock, ctx.grace, loop_runs)
    if status.stage is Stage.RELEASABLE:
        return
    advice = "Wait: the finalizer is removed when that is safe."
    if status.addresses:
        advice = _advice(status.addresses, f"move the Services:\n{commands.move_from(range_)}", ctx)
        advice += f"\nTo orphan them on purpose:\n{commands.break_glass(range_)}"
    yield Violation("metadata.finalizers", f"{range_.title} cannot be released yet: {status.message}.\n{advice}")


@change_rule("finalizer-missing", ServiceCIDR, default=DENY, on=("UPDATE", "DELETE"), entry_points=("admission",))
def finalizer_missing(change: Change[ServiceCIDR], _: Context) -> Violations:
    """A range must not be deleted without its finalizer, and a live range must not lose it.

    Without the finalizer, a range vanishes the moment that it is deleted, with no grace period and no second check.
    """
    range_ = change.versions[0]
    if gated_deletion(change) and not range_.guarded:
        yield Violation(
            "metadata.finalizers",
            f"{range_.title} lacks the finalizer {FINALIZER}, so it would go while Services can still "
            f"be given its addresses.\nAdd it, then delete again:\n{commands.add_finalizer(range_)}",
        )
    elif _releases(change) and not range_.terminating and not _glass_broken(change):
        yield Violation(
            "metadata.finalizers",
            f"without the finalizer {FINALIZER}, deleting {range_.title} could orphan its addresses. "
            "Keep the finalizer in the list.",
        )


@change_rule("last-range", ServiceCIDR, default=DENY, on=("DELETE",), reads=(LIVE_RANGES, ADDRESSES), fails_closed=True)
def last_range(change: Change[ServiceCIDR], ctx: Context) -> Violations:
    """An IP family that has addresses keeps at least one live range, even during a drain. With none,
    no Service of that family can be created, so none could move."""
    range_ = change.subject
    if not gated_deletion(change):
        return
    for field, prefix in range_.fields:
        others = (
            candidate
            for cidr, candidate in live_ranges(ctx.state, prefix.family)
            if candidate.name != range_.name and cidr.allocatable.size
        )
        if other := next(others, None):
            if not ctx.dry_run:  # confirming one range is enough. If the cache is wrong about it, all are listed
                yield Read(ServiceCIDR, other.key)
        elif used := Addresses(ctx.state, [FAMILIES[prefix.family]]):
            yield ConcurrentRead(ServiceCIDR)
            yield Read(IPAddress, used.first.key)
            yield Violation(
                field,
                f"deleting {range_.title} would leave no live {prefix.family} range, with "
                f"{counted(used.count, 'address')} in use: no {prefix.family} Service could be created.\n"
                f"Create another {prefix.family} ServiceCIDR first. To stop using {prefix.family} instead, follow the "
                f"steps that `{shell('ipwarden', 'explain', range_.name)}` prints.",
            )


@change_rule("break-glass", ServiceCIDR, default=WARN, on=("UPDATE", "DELETE"))
def break_glass(change: Change[ServiceCIDR], _: Context) -> Violations:
    """The annotation `ipwarden.internal/allow-orphans: "<reason>"` lifts the four rules that guard a
    range's deletion. Each use is reported, and recorded in the API server's audit log."""
    reason, range_ = _glass_broken(change), change.subject
    if reason and (change.new is None or _releases(change)):
        message = f"the guards on {range_.title} are lifted, so addresses may be orphaned: {quoted(reason)}"
        if change.new is None:
            message += f"\nIf it stays Terminating, remove its finalizer:\n{commands.remove_finalizer(range_)}"
        yield Violation(f"metadata.annotations[{ALLOW_ORPHANS}]", message)


@rule("drain-on-create", ServiceCIDR, default=WARN, on=("CREATE",), entry_points=("admission", "check"))
def drain_on_create(range_: ServiceCIDR, _: Context) -> Violations:
    """A range that is created with the drain annotation can be deleted by accident while in use, and a
    deletion cannot be undone. Add the annotation when you mean to drain."""
    if range_.may_drain:
        yield Violation(
            f"metadata.annotations[{DRAIN}]",
            f"with {DRAIN}, this new range can be deleted while in use; add it only to drain",
        )
