"""Decides which roots stand for the same cluster."""

from collections import defaultdict
from collections.abc import Iterable

from webhook.targets import alternatives, paths
from webhook.targets.candidates import Candidate
from webhook.targets.roots import Root


def group_roots(rooted: Iterable[tuple[Candidate, Root]]) -> list[dict[Root, list[Candidate]]]:
    """Return the roots of each cluster, with the candidates under each root."""
    by_root: defaultdict[Root, list[Candidate]] = defaultdict(list)
    for candidate, root in rooted:
        by_root[root].append(candidate)
    _follow_a_rename(by_root)
    return [{root: by_root[root] for root in roots} for roots in _by_cluster(by_root)]


def _follow_a_rename(by_root: dict[Root, list[Candidate]]) -> None:
    """Treat a root that goes and a root that comes as one cluster whose folder has moved.

    This applies only if they share an address, or if either has no address at all.
    """
    removed = [root for root, members in by_root.items() if not any(member.after for member in members)]
    added = [root for root, members in by_root.items() if not any(member.before for member in members)]
    if len(removed) == len(added) == 1:
        old, new = (frozenset().union(*(member.addresses for member in by_root[root])) for root in (*removed, *added))
        if old & new or not (old and new):
            by_root[added[0]] += by_root.pop(removed[0])


def _by_cluster(by_root: dict[Root, list[Candidate]]) -> list[list[Root]]:
    """Group the roots. web/overlays/prod and mail/overlays/prod are taken for one cluster, unless they contradict."""
    namesakes: defaultdict[object, list[Root]] = defaultdict(list)
    for root in by_root:
        is_a_cluster = root.is_synced or paths.variant_folder(root.folder, paths.HOLDS_CLUSTERS)
        namesakes[root if is_a_cluster else paths.short_name(root.folder)].append(root)
    groups = []
    for roots in namesakes.values():
        links = [link for root in roots for link in {link for member in by_root[root] for link in member.outline.links}]
        members = [member for root in roots for member in by_root[root]]
        is_one = len(roots) == 1 or (len(links) == len(set(links)) and not alternatives.rivalries(members, True))
        groups += [roots] if is_one else [[root] for root in roots]
    return groups
