"""The entries of `clusters` that say what was found without a config."""

from collections.abc import Callable, Iterator

from webhook.gitops.clusters import Cluster
from webhook.repository.clusters import is_below


def _paths(cluster: Cluster) -> Iterator[str]:
    """Those that lead to it, and the files with its variables that none of them reaches."""
    yield from cluster.paths
    tree, reached = cluster.claims.sources.head.tree, {path for each in cluster.sides.new for path in each.inputs}
    variables = (each.source.variables for each in cluster.sides.new if each.source.variables)
    yield from (tree.shown(file) for each in variables for file in each.files if file not in reached)


def entries_for(clusters: list[Cluster], from_root: Callable[[str], str]) -> list[dict[str, object]]:
    entries: list[dict[str, object]] = []
    for cluster in (each for each in clusters if each.is_applied and (each.paths or not each.is_only_declared)):
        paths = sorted(set(map(from_root, _paths(cluster)))) or ["."]
        outermost = [path for path in paths if not any(other != path and is_below(path, other) for other in paths)]
        entries.append({"name": cluster.name or "default", "paths": outermost})
        if cluster.destination:
            entries[-1]["destination"] = cluster.destination
    return entries
