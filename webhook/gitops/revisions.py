"""Reading both revisions: once for each of the config's clusters, and once for whatever else the PATHs have."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from webhook.files.discover import excluded
from webhook.files.text import STDIN
from webhook.gitops.compare import Comparison, RevisionPair, Unjudged
from webhook.gitops.request import Request, StateSource
from webhook.model.config import Cluster, Config
from webhook.model.errors import UserError
from webhook.model.text import listing, plain
from webhook.repository.base import Base, Folders, checked_out
from webhook.repository.changes import ChangedFiles
from webhook.repository.globs import expand, fixed_part, has_wildcard, ignore_patterns
from webhook.repository.reading import Options
from webhook.repository.tree import Tree
from webhook.targets.layout import DeclaredLayout, FoundLayout
from webhook.tools.reader import read_revisions


class Revisions(NamedTuple):
    """All that a run has read."""

    comparison: Comparison
    declared: list[Cluster]  # the config's clusters that were read
    only_compared: set[str]  # the names of those that were read only because they share a network with the others
    unknown: list[Unjudged]  # paths whose content, or old content, is not known
    notices: list[str]
    options: Options
    is_set_aside: Callable[[str], bool]  # whether a cluster's `exclude` names a path
    changed: ChangedFiles | None  # None unless the base is a git revision
    cluster_names: list[str]  # of all the config's clusters, whether or not they were read


def from_config(path: str, request: Request) -> str:
    """Return a path in the config as a path from the working directory."""
    return os.path.normpath(Path(request.config_file).parent / path)


def _fixed_paths(cluster: Cluster, request: Request) -> list[str]:
    return [fixed_part(from_config(path, request)) or "." for path in cluster.paths]


def _wanted_clusters(request: Request, config: Config) -> list[Cluster]:
    """Return the config's clusters that lie wholly in the PATHs, or of those the one that `--only` names."""
    if not request.config_file or (request.paths and request.options.render):
        return []
    if request.base_paths and len(request.base_paths) != len(request.paths):
        return []
    given = [Path(os.path.realpath(path)) for path in request.paths]

    def is_inside(cluster: Cluster) -> bool:
        paths = (Path(os.path.realpath(path)) for path in _fixed_paths(cluster, request))
        return not given or all(any(map(path.is_relative_to, given)) for path in paths)

    inside = [cluster for cluster in config.clusters if is_inside(cluster)]
    return [cluster for cluster in inside if cluster.name == request.only] or inside


def clusters_to_read(request: Request, config: Config) -> list[Cluster]:
    """Return the config's clusters that are asked for, and then those that share a network with them."""
    wanted = _wanted_clusters(request, config)
    neighbours = {name for cluster in wanted for name in config.neighbours(cluster.name)}
    return wanted + [cluster for cluster in config.clusters if cluster.name in neighbours and cluster not in wanted]


def open_base(request: Request, clusters: Sequence[Cluster]) -> AbstractContextManager[Base | None]:
    for path in request.paths:
        if path != STDIN and not os.path.exists(path):  # noqa: PTH110 (Path takes "" for ".")
            raise UserError(f"{path}: no such file or folder")
    if request.base_ref is None:
        return nullcontext(Folders(request.base_paths, request.paths) if request.base_paths else None)
    paths = [*request.paths, *(path for cluster in clusters for path in _fixed_paths(cluster, request))]
    return checked_out(request.base_ref, paths, request.options.offline)


@contextmanager
def errors_prefixed_with(cluster: str) -> Iterator[None]:
    """Put the name of one of the config's clusters before the message of an error."""
    try:
        yield
    except UserError as error:
        raise UserError(f"cluster {cluster}: {error}" if cluster else str(error)) from None


def _matcher(patterns: Sequence[str], request: Request, base: Base | None) -> Callable[[str], bool]:
    """Return whether a file or folder, by its name in a report, matches one of the config's lists of patterns."""
    if not patterns:
        return lambda name: False
    spec, folder = ignore_patterns(pattern.removeprefix("./") for pattern in patterns), Path(request.config_file).parent

    def matches(name: str) -> bool:
        relative = os.path.relpath(base.name_after(name) if isinstance(base, Folders) else name, folder)
        return relative != "." and bool(
            spec.match_file(relative) or (Path(name).is_dir() and spec.match_file(f"{relative}/"))
        )

    return matches


def _allowed_hosts(options: Options, before: Tree | None) -> Container[str] | None:
    if options.offline:
        return ()
    if before is None:
        return None
    from webhook.tools.render.hosts import KnownHosts

    return KnownHosts(before)


def _refuse_if_empty(read: RevisionPair, request: Request) -> None:
    """Raise UserError if the input has no document.

    A failed `helm template |` looks just like an empty input, which must neither pass nor delete everything.
    """
    paths = read.after.tree.entries
    is_in_git = request.base_ref is not None and not request.options.render
    had_any = any(contents.documents for contents in read.before.contents)
    if is_in_git and had_any and all(Path(given.path).is_dir() for given in paths):  # the last manifest was removed
        return
    if not any(contents.documents or contents.unit.type not in ("plain", "render") for contents in read.after.contents):
        what = "--render" if request.options.render else listing(given.name for given in paths) or "its paths"
        raise UserError(f'{what}: no document found; to say "nothing", give an empty List')


def _names_read(read: RevisionPair) -> Iterator[str]:
    for revision in (read.after, read.before):
        yield from map(revision.tree.display_name, revision.reached)
        yield from (entry.start.unit.name for entry in revision.entries)


class _Reader:
    def __init__(self, request: Request, config: Config, base: Base | None) -> None:
        self._request, self._base = request, base
        in_config = _matcher(config.exclude, request, base)
        self.options = replace(request.options, has_base=base is not None, clusters=config.clusters)
        if request.exclude or config.exclude:
            self.options = replace(
                self.options, is_excluded=lambda name: excluded(name, request.exclude) or in_config(name)
            )
        self.changed = base.changed_files() if base else None
        if not self.options.render:
            self.options = replace(self.options, changed=self.changed)
        self.unknown: list[Unjudged] = []
        self.notices: list[str] = []

    def _matches(self, glob: str) -> list[str]:
        """Return the paths that a glob matches in either revision.

        Unlike a path that is named outright, a match must not be ignored by git or link out of the checkout.
        """
        tree = Tree.of([fixed_part(glob) or "."])
        now = [path for path in expand(glob) if tree.real(Path(path).absolute())]
        return sorted({*now, *(self._base.matching(glob) if self._base else ())})

    def _paths_of(self, cluster: Cluster) -> list[str]:
        paths = []
        for written in cluster.paths:
            path = from_config(written, self._request)
            paths += self._matches(path) if has_wildcard(path) and not os.path.lexists(path) else [path]
        return list(dict.fromkeys(paths))

    def _note_absent_paths(self, cluster: Cluster, paths: list[str], trees: Sequence[Tree | None]) -> None:
        """Report a cluster's paths that exist in neither revision. A path that the change removes is no fault."""
        present = {given.key for tree in trees if tree for given in tree.entries}
        file = self._request.config_file
        if not present:
            raise UserError(f"{file}: none of its paths exists: {listing(map(plain, cluster.paths))}")
        if absent := [plain(path) for path in paths if path not in present]:
            why = f"cluster {plain(cluster.name)} lists {listing(absent)}, which does not exist; correct or remove that"
            if self._base:
                self.notices.append(f"{plain(file)}: {why}")
            else:
                self.unknown.append(Unjudged.path(file, why))

    def cluster(self, cluster: Cluster, state: StateSource | None) -> RevisionPair:
        request, paths = self._request, self._paths_of(cluster)
        head = Tree.of([path for path in paths if Path(path).exists()], near=request.config_file)
        before = self._base.tree_beside(head, paths, are_given=False) if self._base else None
        self._note_absent_paths(cluster, paths, (head, before))
        options = replace(
            self.options,
            cluster=cluster.name,
            variables={**cluster.vars, **self.options.variables},
            allowed_hosts=_allowed_hosts(self.options, before),
            is_passed_over=_matcher(cluster.exclude, request, self._base),
            live_config_map=state.config_map if state else self.options.live_config_map,
        )
        read = RevisionPair(cluster.name, *read_revisions(head, before, options, DeclaredLayout()))
        self._note_unknown((), before)
        return read

    def given_paths(self, earlier: Sequence[RevisionPair]) -> RevisionPair:
        """Read the PATHs, apart from what the config's clusters have."""
        request, head = self._request, Tree.of(self._request.paths)
        before = self._base.tree_beside(head, request.paths, are_given=True) if self._base else None
        options = replace(self.options, allowed_hosts=_allowed_hosts(self.options, before))
        if earlier:
            options = replace(
                options, is_passed_over={name for read in earlier for name in _names_read(read)}.__contains__
            )
        elif request.state:
            options = replace(options, live_config_map=request.state.config_map)
        read = RevisionPair("", *read_revisions(head, before, options, FoundLayout(request.only)))
        self._note_unknown(request.paths, before)
        return read

    def _note_unknown(self, paths: Sequence[str], before: Tree | None) -> None:
        if self._base and before and not self.options.render:
            gaps = (Unjudged.path(gap.file, gap.why) for gap in self._base.unknown(paths, before))
            self.unknown += (unjudged for unjudged in gaps if unjudged not in self.unknown)


def read_all(request: Request, config: Config, clusters: list[Cluster], base: Base | None) -> Revisions:
    reader, reads, wanted = _Reader(request, config, base), [], _wanted_clusters(request, config)
    for cluster in clusters:
        with errors_prefixed_with(cluster.name):
            # Its variables may come from a state, but not from one that may be another cluster's.
            state = request.state if request.state and wanted == [cluster] else None
            reads.append(reader.cluster(cluster, state or (request.state_of(cluster) if cluster in wanted else None)))
    if request.paths and not any(cluster.name == request.only for cluster in clusters):
        reads.append(reader.given_paths(reads))
    matchers = [_matcher(cluster.exclude, request, base) for cluster in config.clusters if cluster.exclude]

    def is_set_aside(name: str) -> bool:
        return any(matches(name) for matches in matchers)

    comparison = Comparison(reads)
    for read in reads[: len(clusters) or 1]:  # beside the config's clusters, the rest of the PATHs may be empty
        with errors_prefixed_with(read.listed_by):
            _refuse_if_empty(read, request)
    only_compared = {cluster.name for cluster in clusters if cluster not in wanted}
    return Revisions(
        comparison,
        clusters,
        only_compared,
        reader.unknown,
        reader.notices,
        reader.options,
        is_set_aside,
        reader.changed,
        [cluster.name for cluster in config.clusters],
    )
