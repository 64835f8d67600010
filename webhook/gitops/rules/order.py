"""Rules about changes that are safe as a whole, but that a GitOps tool can still apply in a harmful way."""

from collections.abc import Iterable
from typing import Any

from webhook.engine.context import Context
from webhook.engine.rule import WARN, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.marks import FLUX_FORCE, SYNC_OPTIONS, SYNC_WAVE, is_recreated, sync_options
from webhook.model.meta import Change, Object
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing, plain
from webhook.servicecidr import commands
from webhook.servicecidr.coverage import ADDRESSES, RANGES, cover_of, covered, live_ranges, orphans
from webhook.servicecidr.gates import gated_deletion
from webhook.servicecidr.moving import obstacle
from webhook.servicecidr.services import field_of, newly_pinned
from webhook.state.state import State


def _wave(obj: Object) -> int:
    text = obj.metadata.annotations.get(SYNC_WAVE, "0")
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 10 else 0


@change_rule("argocd-force-replace", ServiceCIDR, default=WARN, entry_points=("check",))
def argocd_force_replace(change: Change[ServiceCIDR], _: Context) -> Violations:
    """A ServiceCIDR has the sync options `Replace=true` and `Force=true`, so Argo CD deletes and recreates it at every
    sync. That is denied while the range is in use, and a deletion cannot be undone.
    """
    *was_forced, is_forced = ({"Replace=true", "Force=true"} <= sync_options(form.marks) for form in change.versions)
    if is_forced and not any(was_forced):
        message = "with Replace=true and Force=true, Argo CD deletes this range at every sync; remove Force=true"
        yield Violation(f"metadata.annotations[{SYNC_OPTIONS}]", message)


@change_rule(
    "apply-order",
    (ServiceCIDR, Service),
    default=WARN,
    on=("CREATE", "UPDATE", "DELETE"),
    entry_points=("check",),
    reads=(RANGES, ADDRESSES),
)
def apply_order(change: Change[Any], ctx: Context) -> Violations:
    """The change is safe as a whole, but the API server sees one object at a time and accepts it only in a
    certain order. The finding gives the order, and the Argo CD and Flux settings for it."""
    before, after = ctx.base or ctx.state, ctx.state  # before and after the commit's other changes
    if isinstance(change.subject, ServiceCIDR) and gated_deletion(change):
        yield from _prune_last(change.subject, before, after)
    elif isinstance(change.new, Service):
        yield from _service_order(change, ctx)
    after.take_searches()  # the rule that judges the whole change reports what is unknown


def _prune_last(range_: ServiceCIDR, before: State, after: State) -> Violations:
    """Yield a violation if deleting a range is accepted only after other steps of the same commit."""
    if "PruneLast=true" in sync_options(range_.marks) or (orphans(after, range_) and not range_.may_drain):
        return
    first: dict[str, None] = {}
    blockers: Iterable[IPAddress] = [] if range_.may_drain else orphans(before, range_)
    for address in blockers:
        if after.store(IPAddress).get(address.key) is None:
            first[f"remove Service {plain(address.service_key or address.name)}"] = None
        elif cover := cover_of(after, address.value or 0, range_.name):
            first[f"create {cover.title}"] = None
    for family in {prefix.family for prefix in range_.prefixes}:
        only = all(other.name == range_.name for _, other in live_ranges(before, family))
        if only and not first and after.index(ADDRESSES).count(net.FAMILIES[family]):
            first |= {
                f"create {other.title}": None for _, other in live_ranges(after, family) if other.name != range_.name
            }
    if first:
        yield Violation(
            "metadata.name",
            f"deleting {range_.title} is denied unless it comes last. First {listing(first)}.\n"
            "Two commits are safe with any tool: remove the range in the second.\n"
            f"Argo CD: in an earlier commit, annotate the range itself {SYNC_OPTIONS}: PruneLast=true. On the "
            "Application, that option prunes everything at once.\n"
            "Flux: it applies before it prunes, but retries a denied prune only from kustomize-controller 1.9. Before "
            "that it forgets the range, which stays in the cluster.",
        )


def _immutable_change(old: Service, new: Service) -> tuple[str, str] | None:
    """Return the field that an apply cannot change and a description of the change, or None."""
    was, now = (form.spec.cluster_ip or next(iter(form.spec.cluster_ips), "") for form in (old, new))
    if "ExternalName" in (old.spec.type, new.spec.type):
        return None
    if now and now != was and (was or now == "None"):
        return "spec.clusterIP", "to or from headless" if "None" in (was, now) else "of its clusterIP"
    if len(old.cluster_ips) == len(new.cluster_ips) == 2 and old.cluster_ips != new.cluster_ips:
        return "spec.clusterIPs[1]", "of its second clusterIP"
    family = net.family_of(ip) if (ip := net.parse_ip(was)) is not None else None
    if family and new.spec.ip_families and new.spec.ip_families[0] != family:
        return "spec.ipFamilies[0]", "of its first IP family"
    return None


def _way_round(old: Service, new: Service) -> str:
    """Say how to make a change of a Service that the API server refuses in place."""
    pairs = list(zip(old.cluster_ips, new.cluster_ips, strict=False))
    moves = [commands.move(new.key, f"--to={now}") for was, now in pairs if was != now]
    if moves and all((":" in was) == (":" in now) for was, now in pairs) and obstacle(old) in (None, "dns", "pinned"):
        return "\n".join(["move the Service just before this is applied:", *moves])
    return (
        "the Service must be deleted and created, which loses its hand-written endpoints and any load balancer.\n"
        f"Argo CD: annotate it {SYNC_OPTIONS}: Force=true,Replace=true, and remove that after one sync, or it is "
        f"recreated at every sync.\nFlux: annotate it {FLUX_FORCE}: enabled."
    )


def _service_order(change: Change[Service], ctx: Context) -> Violations:
    service, before, after = change.subject, ctx.base or ctx.state, ctx.state
    is_forced = "forced" in ctx.knows or is_recreated(service.marks)
    if change.old and (changed := _immutable_change(change.old, service)) and not is_forced:
        message = f"the API server refuses this in place: for a change {changed[1]}"
        yield Violation(changed[0], f"{message}, {_way_round(change.old, service)}")
    for ip in newly_pinned(change):
        field, value = field_of(service, ip), net.parse_canonical_ip(ip)
        was, now = before.store(IPAddress).get(ip), after.store(IPAddress).get(ip)
        if was and now and was.service_key != service.key == now.service_key:
            yield Violation(
                field,
                f"{ip} is free only once Service {plain(was.service_key or '')} has given it up, so use two commits.\n"
                "Argo CD applies without waiting for a pruned Service to go. Flux prunes only after the apply.",
            )
        if value is None or covered(before, value):
            continue
        new = cover_of(after, value)
        # With no state and no base, everything is new, and nothing is known of what the cluster has.
        if new and len(before.store(ServiceCIDR)) and _wave(new) >= _wave(service):
            yield Violation(
                field,
                f"{ip} can be allocated only once {new.title} exists: create that first.\n"
                f'Argo CD: annotate the range {SYNC_WAVE}: "{_wave(service) - 1}". Flux: put it in a Kustomization '
                "that this one dependsOn.",
            )
