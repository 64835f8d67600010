"""Place the releases that a tool such as helmfile installs into a cluster that also has its own delivery tool.

Such a file usually installs the first releases, which the cluster's own tool then takes over.
"""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from webhook.repository.contents import Contents
from webhook.repository.gaps import addresses_in
from webhook.targets import paths
from webhook.targets.bindings import bound
from webhook.targets.candidates import Candidate
from webhook.targets.target import MAIN, Target
from webhook.tools.registry import RUN_FROM_OUTSIDE


def _is_from_outside(contents: Contents) -> bool:
    return contents.unit.type in RUN_FROM_OUTSIDE


def _charts(contents: Contents) -> set[object]:
    return {name for values in contents.values for name in values.charts}


def _own_names(contents: Contents) -> set[object]:
    """Return a release's own names and its chart's folder. A kustomization's releases go by their charts' names."""
    link = contents.unit.link
    names = _charts(contents) if link is None or contents.unit.type == "kustomize" else set()
    if link:
        names |= {link.reference.name, *link.release[:1], contents.unit.folder}
    return names - {None}


def _names(contents: Contents) -> set[object]:
    """Return the names by which another tool may know a release: its own, its chart's, and its chart's folder."""
    return _own_names(contents) | _charts(contents)


def _addresses(contents: Contents) -> set[str]:
    return {address for values in contents.values for layer in values.layers for address in addresses_in(layer)}


def _is_same_release(bootstrap: Contents, lasting: Contents, singletons: Collection[str]) -> bool:
    """Return whether two tools seem to install the same release.

    Unrelated releases can have one chart, such as app-template. So a common chart is enough only if a cluster has one
    release of it, or if the two also have an address in common.
    """
    if _own_names(bootstrap) & _names(lasting) or _names(bootstrap) & _own_names(lasting):
        return True
    charts = _charts(bootstrap) & _charts(lasting)
    return bool(charts) and bool(charts.intersection(singletons) or _addresses(bootstrap) & _addresses(lasting))


def _lasting(read: Iterable[Contents]) -> list[Contents]:
    """Return the releases that a cluster's own tool manages.

    A chart or a values file that nothing is seen to apply does not count.
    """
    applied = (contents for contents in read if contents.unit.link or contents.unit.type == "kustomize")
    return [contents for contents in applied if not _is_from_outside(contents)]


def _contents(candidates: Iterable[Candidate]) -> list[Contents]:
    return [contents for candidate in candidates for side in candidate.sides for contents in side.contents]


def bootstraps_among(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates that only bootstrap a cluster with its own delivery tool, and so are not clusters
    themselves.

    A file that deploys to several clusters does define those clusters, unless its folder's name or a release that it
    shares with the other tool shows that it is a bootstrap.
    """
    outside = [candidate for candidate in candidates if candidate.outline.is_from_outside]
    others = [candidate for candidate in candidates if not candidate.outline.is_from_outside]
    if not (outside and any(other.outline.links or other.outline.synced for other in others)):
        return []
    is_applying = any(other.outline.applies or other.outline.synced for other in others)
    lasting = {name for contents in _lasting(_contents(others)) for name in _names(contents)}
    bootstraps = []
    for key in dict.fromkeys(candidate.key for candidate in outside):
        same_file = [candidate for candidate in outside if candidate.key == key]
        if (
            (len(same_file) == 1 and is_applying)
            or any(map(paths.BOOTSTRAP.fullmatch, paths.steps_of(same_file[0].folder)))
            or any(not lasting.isdisjoint(_names(contents)) for contents in _contents(same_file))
        ):
            bootstraps += same_file
    return bootstraps


def join(bootstraps: Sequence[Candidate], targets: Sequence[Target], singletons: Collection[str]) -> list[Target]:
    """Bind each bootstrap to the cluster that it names, or to the only cluster. Return a target for each of the rest.

    A bootstrap may have been run only once and long ago, so its binding is a guess. The exception is a chart in
    `singletons`, of which a cluster has only one release.
    """
    clusters = [target for target in targets if target.is_cluster]
    alone = []
    for candidate in bootstraps:
        words = {candidate.destination, *paths.steps_of(candidate.folder)}
        named = [target for target in clusters if target.name and target.name.rpartition("/")[2] in words]
        is_for_one = sum(other.key == candidate.key for other in bootstraps) == 1
        if len(clusters) == 1 and is_for_one:
            binding = bound(candidate, "guessed", "it seems to set up the only cluster")
            certain = {
                contents for contents in _contents([candidate]) if any(name in singletons for name in _names(contents))
            }
            if certain and clusters[0].basis != "guessed":
                after, before = (
                    [contents for contents in side if contents in certain] for side in (binding.after, binding.before)
                )
                reason = "the repository shows no other cluster"
                clusters[0].bindings.append(
                    replace(binding, basis="sole", reason=reason, part=MAIN, after=after, before=before)
                )
                after, before = (
                    [contents for contents in side if contents not in certain]
                    for side in (binding.after, binding.before)
                )
                binding = replace(binding, after=after, before=before)
            clusters[0].bindings.append(binding)
        elif len(named) == 1:
            named[0].bindings.append(bound(candidate, "guessed", "it has the name of this cluster"))
        else:
            binding = bound(candidate, "guessed", "nothing says which cluster it sets up")
            alone.append(Target("", "guessed", [binding], candidate.key, is_cluster=False))
    return alone


def drop_taken_over(target: Target, singletons: Collection[str]) -> None:
    """Remove from a target each bootstrap release that the cluster's own tool also installs, since that tool wins."""
    if not any(_is_from_outside(read) for binding in target.bindings for read in (*binding.after, *binding.before)):
        return
    lasting_after = _lasting(target.after)
    lasting_before = _lasting(contents for binding in target.bindings for contents in binding.before)

    def kept(read: Sequence[Contents], lasting: list[Contents]) -> list[Contents]:
        return [
            contents
            for contents in read
            if not (_is_from_outside(contents) and any(_is_same_release(contents, own, singletons) for own in lasting))
        ]

    target.bindings = [
        replace(binding, after=kept(binding.after, lasting_after), before=kept(binding.before, lasting_before))
        for binding in target.bindings
    ]
