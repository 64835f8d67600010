"""Joining installers' files to the clusters that a repository's sources show, or making clusters of them."""

import os
from collections.abc import Collection

from msgspec.structs import replace

from webhook.gitops.clusters import Claims, Cluster
from webhook.gitops.installations import Installation, installations_in, of_the_only_cluster
from webhook.repository.clusters import is_below


def _paths(installation: Installation, every: list[Installation]) -> set[str]:
    """Its folder, if that has no other cluster's files."""
    group = installation.sides[0]
    if group is None or group.installer.is_remote or group.files[0].contents.source.app:
        return set()
    names = {file.name for file in group.files}
    folder = os.path.commonpath([os.path.dirname(name) or "." for name in names]) or "."  # noqa: PTH120
    others = (file.name for each in every if each is not installation for file in each.latest.files)
    return names if folder == "." or any(is_below(name, folder) for name in others) else {folder}


def _near(installation: Installation, alone: list[Cluster]) -> Cluster | None:
    """Of the clusters that only an installer shows, the one in whose folder it lies."""
    folder = str(installation.latest.folder)
    around = [each for each in alone if is_below(folder, str(each.installations[0].latest.folder))]
    return around[0] if len(around) == 1 else None


def with_installations(
    clusters: list[Cluster], claims: Claims, named: Collection[str], is_given: bool
) -> list[Cluster]:
    """`named` are the clusters that the config knows. `is_given` if it says that all these files are the first's."""
    clusters = [replace(each, installations=[]) for each in clusters]
    applied = {each.name: each for each in reversed(clusters) if each.is_applied}
    every = installations_in(
        claims.features.installers, claims.sources.head, claims.sources.base, {*applied, *named} - {""}
    )
    if not every:
        return clusters
    homes = {
        contents: each for each in applied.values() for side in each.sides for contents in side if contents.source.app
    }
    local = [each for each in every if each.makes_a_cluster and not each.latest.installer.is_remote]
    only = clusters[0] if is_given or len(applied) == 1 else None
    # Beside the only cluster, a name that just the config has does not make a lone installation another one.
    unplaced = [each for each in local if not each.cluster or each.cluster in applied or len(local) == 1]
    joining = local if is_given else of_the_only_cluster(unplaced) if only else []
    self_named = {each.cluster for each in local if each.cluster and each.given_name == each.cluster}
    alone: dict[tuple[str, bool], Cluster] = {}

    def is_stray(installation: Installation) -> bool:
        """It lies in the folder of a cluster that another file sets up."""
        return installation.cluster in self_named and installation.given_name not in ("", installation.cluster)

    def home_of(installation: Installation) -> Cluster | None:
        group = installation.latest
        if group.installer.is_remote:
            return applied.get(installation.cluster) if installation.cluster else None
        if home := homes.get(group.files[0].contents):
            return home
        if group.files[0].is_sample and not is_given:
            return None
        if is_stray(installation):
            return None
        if (
            installation in joining
            and only
            and (is_given or only.name not in named or installation.cluster in ("", only.name))
        ):
            return only
        if installation.makes_a_cluster or (installation.cluster and len(applied) + len(alone) > 1):
            name = installation.cluster
            return (applied.get(name) or alone.get((name, True))) if name else None
        return _near(installation, [each for each in alone.values() if each.is_applied]) or only

    for installation in sorted(every, key=lambda each: not each.makes_a_cluster):
        if (home := home_of(installation)) is None:
            is_applied = installation.makes_a_cluster
            name = installation.given_name if is_stray(installation) else installation.own_name
            if not is_applied or (name != installation.cluster and (name in applied or (name, True) in alone)):
                name = str(installation.latest.files[0].path if is_applied else installation.latest.folder)
            home = alone.setdefault(
                (name, is_applied), Cluster(name, claims, is_applied=is_applied, is_only_declared=True)
            )
        home.installations.append(installation)
        home.paths.update(_paths(installation, every))
    if only and not is_given and (name := next((each.cluster for each in only.installations if each in joining), "")):
        clusters = [replace(each, name=name) if each is only else each for each in clusters]  # as the config calls it
    return [*clusters, *(alone[key] for key in sorted(alone))]
