"""Builds a target for each cluster that the config lists under `clusters`."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from webhook.model.config import Cluster
from webhook.targets.bindings import all_bound
from webhook.targets.candidates import Candidate
from webhook.targets.target import Target

# The usual name for the cluster that a delivery tool runs in, as opposed to the clusters that it deploys to.
IN_CLUSTER = "in-cluster"


def _own_destination(
    cluster: Cluster,
    by_destination: dict[str, list[Candidate]],
    claimed: set[str],
    is_always_remote: Callable[[str], bool],
) -> str:
    """Return the destination that is this cluster. It is "" unless the paths are those of a hub that deploys to it."""
    remote = [destination for destination in by_destination if destination]
    if (cluster.destination or cluster.name) in remote:
        return cluster.destination or cluster.name
    is_hub_idle = not any(candidate.objects for candidate in by_destination.get("", ()))
    if len(remote) == 1 and is_hub_idle and remote[0] not in claimed and not is_always_remote(remote[0]):
        return remote[0]
    return ""


def _place_lone_bundles(by_destination: dict[str, list[Candidate]], own: str) -> None:
    """Give a cluster each fleet.yaml that the config lists for it, and that names no cluster itself.

    Such a bundle has no destination, but that does not put it in a hub. It may have a copy for this cluster already.
    """
    if not own:
        return
    has_a_destination = {member.key for name, members in by_destination.items() if name for member in members}
    for candidate in list(by_destination.get("", ())):
        if candidate.outline.is_own_file and not candidate.outline.is_from_outside:
            by_destination[""].remove(candidate)
            if candidate.key not in has_a_destination:
                by_destination[own].append(candidate)


def declared_targets(
    candidates: Sequence[Candidate],
    read: Sequence[Cluster],
    configured: Sequence[Cluster],
    is_always_remote: Callable[[str], bool],
) -> dict[Target, list[Candidate]]:
    """Return each cluster that was `read`, and each other cluster that its links deploy to, with its members."""
    by_cluster: defaultdict[str, dict[str, list[Candidate]]] = defaultdict(dict)
    for candidate in candidates:
        by_cluster[candidate.listed_by].setdefault(candidate.destination, []).append(candidate)
    by_destination = {cluster.destination or cluster.name: cluster for cluster in configured}
    targets = {
        cluster.name: Target(cluster.name, "declared", is_whole=True, listed_by=cluster.name) for cluster in read
    }
    owned = {
        cluster.name: _own_destination(cluster, by_cluster[cluster.name], set(by_destination), is_always_remote)
        for cluster in read
    }
    for name, own in owned.items():
        _place_lone_bundles(by_cluster[name], own)
    members: dict[Target, list[Candidate]] = {target: [] for target in targets.values()}
    in_hubs = {candidate.key for name in owned if not owned[name] for candidate in by_cluster[name].get("", ())}
    others: dict[str, Target] = {}
    for cluster in read:
        reason = f"the config lists it for cluster {cluster.name}"
        for destination, listed in by_cluster[cluster.name].items():
            is_own = destination == owned[cluster.name]
            # A link itself is applied to the hub, which may list it too.
            included = [candidate for candidate in listed if is_own or destination or candidate.key not in in_hubs]
            if is_own:
                targets[cluster.name].bindings += all_bound(included, "declared", reason)
                members[targets[cluster.name]] += included
                continue
            hubs = (other for other in read if not owned[other.name] and set(cluster.paths) <= set(other.paths))
            owner = by_destination.get(destination) if destination else next(hubs, by_destination.get(IN_CLUSTER))
            if not included or (owner and set(cluster.paths) <= set(owner.paths)):
                continue  # that cluster lists these paths too, and gets this in its own turn
            has_no_hub = all(
                own.outline.is_from_outside for own in by_cluster[cluster.name].get(owned[cluster.name], ())
            )
            if has_no_hub and not destination and not any(candidate.bears_on_addresses for candidate in included):
                continue
            name = destination or IN_CLUSTER
            if owner and owner.name in targets:
                target = targets[owner.name]
            else:
                new = Target(name, "traced", is_whole=owner is None, destination=name, listed_by=cluster.name)
                target = others.setdefault(name, new)
            known = {binding.key for binding in target.bindings if binding.basis == "traced"}
            fresh = [candidate for candidate in included if candidate.key not in known]
            members.setdefault(target, []).extend(fresh)
            target.bindings += all_bound(fresh, "traced", f"{reason}, and its link deploys it to {name}")
    return members
