"""Rules that compare a manifest with its other revision, its other definitions and its cluster."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.engine.claim import Claim, Place
from webhook.engine.context import Context
from webhook.engine.rule import DENY, WARN, Violation, Violations, change_rule, inspection
from webhook.model.kind import Kind
from webhook.model.meta import Change, Object
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.service import Service
from webhook.model.text import listing, plain
from webhook.state.state import State


@change_rule("immutable-field", (ServiceCIDR, IPAddress), default=DENY, on=("UPDATE",), entry_points=("check",))
def immutable_field(change: Change[Any], _: Context) -> Violations:
    """A change edits a ServiceCIDR's CIDRs or an IPAddress's parent, which are immutable. Only appending a CIDR of the
    other family is allowed.
    """
    old, new = change.versions
    if isinstance(old, IPAddress) and old.spec != new.spec:
        yield Violation("spec.parentRef", "the parent of an IPAddress cannot be changed")
    elif isinstance(old, ServiceCIDR) and new.spec.cidrs[: len(old.spec.cidrs)] != old.spec.cidrs:
        changed = [
            index for index, (was, now) in enumerate(zip(old.spec.cidrs, new.spec.cidrs, strict=False)) if was != now
        ]
        yield Violation(
            f"spec.cidrs[{changed[0]}]" if changed else "spec.cidrs",
            f"the CIDRs of {old.title} cannot be changed from {plain(', '.join(old.spec.cidrs))}; "
            "add a ServiceCIDR with another name, and remove this one",
        )


class Duplicate(NamedTuple):
    """Two definitions of one object, of which one is new or has changed."""

    objects: tuple[Object, Object]
    places: tuple[str, str]


@inspection("duplicate-object", DENY, "check")
def duplicate_object(duplicate: Duplicate) -> Iterator[Violation]:
    """An object is defined twice, differently, so the result depends on the order of files. Check each cluster's
    manifests by themselves. An old duplicate is not reported, nor a Service that pins no address."""
    one, other = duplicate.objects
    differ = one != other
    if isinstance(one, Service) and isinstance(other, Service):
        differ = bool(one.cluster_ips or other.cluster_ips) and one.spec != other.spec
    if differ:
        message = "it is defined differently by {} and by {}".format(*duplicate.places)
        yield Violation("metadata.name", f"{message}; keep one, or check each cluster by itself")


@inspection("version-unserved", DENY, "check")
def version_unserved(asked: tuple[Kind, str, State]) -> Iterator[Violation]:
    """The cluster does not serve the manifest's `apiVersion`. It only warns of an older version if the state does not
    say which versions are served, as kubectl's output does not."""
    kind, api_version, live = asked
    version, best = api_version.rpartition("/")[2], live.versions.get(kind.model)
    served = live.served.get(kind.model, ())
    if best is None or version == best or version in served or version not in kind.versions:
        return
    proved = bool(served) or kind.versions.index(version) < kind.versions.index(best)
    what = "does not serve" if proved else "may not serve"
    message = f"the cluster {what} {kind.name} in {api_version}; write {kind.api_version(best)}"
    yield Violation("apiVersion", message, advisory=not proved)


@inspection("deleted-on-the-way", DENY, "check")
def deleted_on_the_way(handover: Violation) -> Iterator[Violation]:
    """A range or a pool that is in use stays in the repository, but its delivery tool deletes it while applying the
    change. That happens when its Helm release is renamed or moved, or when it becomes a hook. It is only a warning
    where the deletion depends on a race: a Kustomization or an Application is renamed, or the object moves between two.
    """
    yield handover


@inspection("not-judged", "unchecked", "check")
def not_judged(cause: Violation) -> Iterator[Violation]:
    """Something changed that may bear on an address, and could not be rendered or read. With no base,
    everything counts as changed. The finding gives the cause and the way out. It fails a run with `--strict`."""
    yield cause


@inspection("address-still-mentioned", WARN, "check")
def still_mentioned(mentions: tuple[Claim, list[Place]]) -> Iterator[Violation]:
    """A pin has moved or gone, and another file of its cluster still has the old address, such as a DNS record or a
    client's settings."""
    pin, places = mentions
    where = listing(plain(f"{file}:{line}") for file, line in places)
    message = f"{pin.span} is no longer pinned{f' by {pin.owner.title}' if pin.owner else ''}, and is still in {where}"
    yield Violation(pin.field, message, fix="change it there too, unless it means something else", about=pin)
