"""Groups installers' files by the cluster that they set up, and pairs the groups of the two revisions."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from msgspec import Struct

from webhook.engine.claim import Claim
from webhook.engine.declarer import Identity, Installer, Release
from webhook.engine.settings import Statement
from webhook.tools.installer_files import InstallerFile, files_of
from webhook.tools.revision import Entry, Revision

_OF_PATCHES = re.compile(r"(?i).*patch.*|.*\.d|common|base|shared|global|all")


class Group(Struct, eq=False, dict=True):
    """One cluster's files of one installer, in one revision."""

    installer: Installer
    files: list[InstallerFile]
    identity: Identity | None  # None if they are only patches or nodes' files
    cluster: str  # the cluster that their path or their identity names; empty if neither names one

    @cached_property
    def statements(self) -> list[Statement | Release]:
        return list(self.installer.read(self.files))

    @property
    def ranges(self) -> frozenset[object]:
        return frozenset(
            (claim.use, claim.span)
            for claim in self.statements
            if isinstance(claim, Claim) and claim.role == "network" and claim.use != "nodes"
        )

    @property
    def folder(self) -> PurePosixPath:
        return self.files[0].path.parent


class Installation(Struct, eq=False):
    """One cluster's files of one installer, in both revisions."""

    after: Group | None
    before: Group | None

    @property
    def groups(self) -> list[Group]:
        return [group for group in (self.after, self.before) if group]

    @property
    def latest(self) -> Group:
        return self.groups[0]

    @property
    def cluster(self) -> str:
        return next((group.cluster for group in reversed(self.groups) if group.cluster), "")

    @property
    def makes_a_cluster(self) -> bool:
        latest = self.latest
        return not (latest.installer.is_add_on or latest.files[0].is_sample) and any(
            group.identity is not None for group in self.groups
        )

    @property
    def given_name(self) -> str:
        return (self.latest.identity or Identity()).name


def _named_by(file: InstallerFile, identity: Identity | None, installer: Installer, names: Collection[str]) -> str:
    """Return the known cluster that a file is for, or an empty string.

    The innermost part of its path that is a cluster's name wins. Next comes the name that the file itself gives.
    """
    stem = file.path.name.partition(".")[0]
    parts = () if installer.is_remote else (*reversed(file.path.parent.parts), stem, *re.split("[-_]", stem))
    exact = (name for name in (*parts, *map(str, file.path.parents), identity and identity.name) if name in names)
    # Failing that, a folder may be `prod` where the cluster is `production`.
    short = {
        name
        for name in names
        for part in parts
        if len(part) > 3 and name.startswith(part) and name[len(part) :].isalpha()
    }
    return next(exact, None) or (short.pop() if len(short) == 1 else "")


def _nearest(file: InstallerFile, cluster: str, groups: Collection[Group]) -> Group | None:
    """Return the group whose folder is nearest to a file. Return None if none is near, or two are equally near."""

    def nearness(group: Group) -> tuple[int, bool]:
        shared = next((parent for parent in file.path.parents if group.folder.is_relative_to(parent)), PurePosixPath())
        return len(shared.parts), shared == group.folder

    fitting = sorted((group for group in groups if not cluster or group.cluster in ("", cluster)), key=nearness)
    is_tie = len(fitting) > 1 and nearness(fitting[-1]) == nearness(fitting[-2])
    return fitting[-1] if fitting and not is_tie and any(nearness(fitting[-1])) else None


def _description_of(file: InstallerFile, key: object, groups: dict[object, Group]) -> object:
    """Return the key of a Cluster API object's group.

    Two objects of one kind and name describe alternative clusters.
    """
    kind = file.documents[0].get("kind")
    for known in ((key, file.path.parent), (key, file.path), *groups):
        group = groups.get(known)
        is_namesake = isinstance(known, tuple) and known[0] == key
        lacks_it = group and is_namesake and all(other.documents[0].get("kind") != kind for other in group.files)
        if lacks_it:
            return known
    return (key, file.path) if (key, file.path.parent) in groups else (key, file.path.parent)


def _owners(
    installer: Installer, files: list[InstallerFile], names: Collection[str]
) -> dict[InstallerFile, InstallerFile]:
    """Map each file that others refer to onto the nearest of those. It has no owner if two are equally near."""
    referrers: defaultdict[tuple[str, str], list[InstallerFile]] = defaultdict(list)
    for file in files:
        for name in installer.refers_to(file):
            referrers[name, _named_by(file, None, installer, names)].append(file)
    owners = {}
    for file in files:
        keys = [(name, _named_by(file, None, installer, names)) for name in installer.known_as(file)]
        nearness = {
            other: len(set(other.path.parents) & set(file.path.parents)) + (other.path == file.path)
            for key in keys
            for other in referrers[key]
        }
        nearest = [other for other, shared in nearness.items() if shared == max(nearness.values())]
        if len(nearest) == 1 and nearest[0] is not file:
            owners[file] = nearest[0]
    return {file: owner for file, owner in owners.items() if owner not in owners}


def _with_their_parts(installer: Installer, files: list[InstallerFile], names: Collection[str]) -> list[Group]:
    """Group files by their cluster. One that another refers to goes wherever that one goes."""
    owners = _owners(installer, files, names)
    groups = _grouped(installer, [file for file in files if file not in owners], names)
    group_of = {file: group for group in groups for file in group.files}
    for file, owner in owners.items():
        group_of[owner].files.append(file)
    return groups


def _grouped(installer: Installer, files: list[InstallerFile], names: Collection[str]) -> list[Group]:
    """Group files by cluster. A file that does not name its cluster joins a file beside or above it that does."""
    groups: dict[object, Group] = {}
    identities = {file: installer.identify(file) for file in files}

    def order(file: InstallerFile) -> tuple[object, ...]:
        """Sort the files that identify a cluster first, so that their groups exist when the others look for one."""
        is_a_providers = installer.is_remote and file.documents[0].get("kind") != "Cluster"
        return (
            identities[file] is None,
            not any(identities[file] or ()),
            is_a_providers,
            len(file.path.parts),
            file.path,
        )

    for file in sorted(files, key=order):
        identity, folder = identities[file], file.path.parent
        cluster = _named_by(file, identity, installer, names)
        place = folder if installer.spans_files else file.path
        key: object = cluster if identity is None else (cluster, identity, identity.endpoint or place)
        if identity is None or (installer.spans_files and not any(identity) and key not in groups):
            is_patch = identity is None or bool(_OF_PATCHES.fullmatch(folder.name))
            others = [
                other for other in groups.values() if other.identity is not None and (is_patch or any(other.identity))
            ]
            group = _nearest(file, cluster, others)
            if group and (is_patch or folder.is_relative_to(group.folder)):
                group.files.append(file)
                continue
        if installer.is_remote:
            key = _description_of(file, key, groups)
        groups.setdefault(key, Group(installer, [], identity, cluster)).files.append(file)
    return list(groups.values())


def _is_rendered_from(file: InstallerFile, template: InstallerFile) -> bool:
    """Return whether a file was rendered from a template, as `talos/a.yaml` is from `templates/talos/a.yaml.j2`.

    The rendered file is then the one that is applied.
    """
    if file.is_template or file.path.name != template.path.stem:
        return False
    shared = next((parent for parent in file.path.parents if template.path.is_relative_to(parent)), file.path.parent)
    return f"/{template.path.with_suffix('')}".endswith(f"/{file.path.relative_to(shared)}")


def _groups_in(
    installer: Installer, revision: Revision, names: Collection[str], is_sample: Callable[[Entry], bool]
) -> list[Group]:
    """Group one installer's files in one revision.

    Files that Flux or Argo CD applies are grouped only within their unit, and samples only with other samples.
    """
    apart: defaultdict[object, list[InstallerFile]] = defaultdict(list)
    files = list(files_of(installer, revision, is_sample))
    for file in files:
        file.is_sample |= file.is_template and any(_is_rendered_from(other, file) for other in files)
        apart[file.is_sample, file.contents if file.contents.unit.link else None].append(file)
    return [group for together in apart.values() for group in _with_their_parts(installer, together, names)]


def _match_keys(group: Group) -> list[object]:
    """Return the keys by which a group may be recognised in the other revision, most reliable first."""
    file = group.files[0]
    unit = file.contents.unit.identity if file.contents.unit.link else None
    by_path = [] if group.installer.is_remote else [(unit, file.path), (unit, group.folder, group.cluster)]
    return [(unit, file.path, group.identity), *by_path, (unit, group.identity, group.cluster, file.is_sample)]


def _paired(new: list[Group], old: list[Group]) -> Iterator[Installation]:
    """Pair each new group with the old group that it continues. A group with no match is yielded alone."""
    for rank in range(len(_match_keys(new[0])) if new else 0):
        earlier = {_match_keys(group)[rank]: group for group in old}
        pairs = [(group, earlier.pop(_match_keys(group)[rank], None)) for group in new]
        yield from (Installation(*pair) for pair in pairs if pair[1])
        paired = {was for _, was in pairs}
        new, old = [now for now, was in pairs if was is None], [group for group in old if group not in paired]
    yield from (Installation(group, None) for group in new)
    yield from (Installation(None, group) for group in old)


def installations_in(
    installers: Sequence[Installer],
    head: Revision,
    base: Revision,
    names: Collection[str],
    is_sample: Callable[[Entry], bool],
) -> list[Installation]:
    if not any(contents.installers for revision in (head, base) for contents in revision.contents):
        return []
    return [
        installation
        for installer in installers
        for installation in _paired(
            _groups_in(installer, head, names, is_sample), _groups_in(installer, base, names, is_sample)
        )
    ]
