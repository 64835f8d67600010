"""Represent the files of one revision: where they are read from, and what they are called in a report."""

import os
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from webhook.files.discover import CHART, KUSTOMIZATIONS
from webhook.files.text import STDIN, read_text
from webhook.files.walk import Walk
from webhook.repository.git import current_branch, ignored_paths, remotes

_LONGEST_RESOLVED_IN_STEPS = 300  # each step is a recursive call, and a manifest may name a path of any depth


class GivenPath(NamedTuple):
    """One PATH of the command line or the config, as it exists in one revision."""

    path: str  # where to read it
    name: str  # what a report calls it
    key: str  # identifies the PATH across revisions


def repository_of(path: Path) -> Path | None:
    """Return the top of the git working tree that contains a path, or None.

    This looks for `.git` and does not ask git, which in a hook may report any folder as the top.
    """
    return next((folder for folder in (path, *path.parents) if os.path.lexists(folder / ".git")), None)


def _files_among(inputs: frozenset[Path], more: tuple[Path, ...]) -> list[Path]:
    """List the files among a unit's inputs, followed by those in `more`. A folder is replaced by its kustomization."""
    files: list[Path] = []
    for path in dict.fromkeys((*sorted(inputs), *more)):
        files += filter(Path.is_file, [path / name for name in KUSTOMIZATIONS]) if path.is_dir() else [path]
    return files


class Tree:
    """A tree is one revision's PATHs, together with the repository around them."""

    def __init__(
        self, entries: Sequence[GivenPath], copy: tuple[Path, Path] | None = None, beside: "Tree | None" = None
    ):
        """Make the tree of some PATHs.

        For a git base, `copy` has the top of the temporary checkout and the top of the working tree. For a base that is
        given with `--base`, `beside` is the tree that it is compared with.
        """
        self.entries, self._copy, self._beside = entries, copy, beside
        self.refused_links: set[Path] = set()
        self.config_files: dict[str, str] = {}  # maps each ipwarden config file that was seen to the PATH that it is in
        # These are cached, because they are called with the same file or folder for every object in it.
        self.read_text = lru_cache(maxsize=16)(read_text)
        self.resolved = cache(self._resolved)
        self.files_among = cache(_files_among)  # many clusters get the same rendering
        self._located = cache(self._located_below)
        # When two folders of one repository are compared, each is treated as a whole repository.
        self._stands_alone = beside is not None and beside.top == self.top
        if beside:
            beside._stands_alone = self._stands_alone

    @classmethod
    def of(cls, paths: Sequence[str], beside: "Tree | None" = None, near: str = "") -> "Tree":
        """Return the tree of some paths. If there are no paths, the repository is the one that has the file `near`."""
        if not paths and near:
            empty = cls([])
            empty.top = repository_of(Path(os.path.realpath(near)))
            return empty
        paired = beside is not None and len(beside.entries) == len(paths)
        keys = [entry.key for entry in beside.entries] if beside and paired else paths
        return cls([GivenPath(path, path, key) for path, key in zip(paths, keys, strict=True)], beside=beside)

    @cached_property
    def _real(self) -> list[tuple[Path, GivenPath]]:
        return [(Path(os.path.realpath(entry.path)), entry) for entry in self.entries if entry.path != STDIN]

    @cached_property
    def top(self) -> Path | None:
        """The top folder of the repository that the files are in, or None if they are in none."""
        return self._copy[0] if self._copy else repository_of(self._real[0][0] if self._real else Path.cwd())

    @property
    def working_tree(self) -> Path | None:
        """The folder in which to run git. For a temporary checkout, that is the original repository."""
        return self._copy[1] if self._copy else self.top

    @cached_property
    def remotes(self) -> list[str]:
        """The URLs of the repository's remotes."""
        return remotes(self.working_tree) if self.working_tree else []

    @cached_property
    def branch(self) -> str:
        return current_branch(self.working_tree) if self.working_tree else ""

    @cached_property
    def roots(self) -> list[Path]:
        """The folders that a path in a Flux or Argo CD object may be relative to, the most likely first.

        Normally the first is the top of the repository. Outside a repository, or when two folders of one are compared,
        the PATHs come first and then the folders above them.
        """
        starts = [real for real, _ in self._real] or [Path.cwd()]
        around = [folder for start in starts for folder in (start, *start.parents)]
        around = [
            folder
            for folder in dict.fromkeys(around)
            if folder != folder.parent and folder.is_relative_to(self.top or folder) and folder.is_dir()
        ]
        return around if self.top is None or self._stands_alone else list(dict.fromkeys([self.top, *around]))

    @property
    def own_roots(self) -> list[Path]:
        """The folders that hold only this revision: the whole checkout if it is a temporary copy, or else the PATHs."""
        return [self._copy[0]] if self._copy else [real for real, _ in self._real]

    def locate_in_artifact(self, path: str) -> tuple[Path, Path] | None:
        """Return the root and the folder for a path in an OCI artifact, or None if the checkout has no such folder.

        An artifact is taken to be built from the repository, or from one folder at its top. A path that is only the
        artifact's root is not accepted, because every folder would match it.
        """
        tops = [child for root in self.roots[:1] for child in sorted(root.iterdir()) if child.name[0] != "."]
        place = self.locate(path) or self.locate(path, tops)
        return place if place and place[0] != place[1] else None

    def locate(self, path: str, roots: Sequence[Path] = ()) -> tuple[Path, Path] | None:
        """Find the folder for a path that is relative to the repository's root.

        Return the root and the folder, or None.
        """
        for root in roots or self.roots:
            if "\0" not in path and (folder := self._located(root, path)):
                return root, folder
        return None

    def _located_below(self, root: Path, path: str) -> Path | None:
        folder = self.resolved(str(root / path.lstrip("/")))
        is_inside = folder.is_relative_to(root) and ".git" not in folder.parts[len(root.parts) :]
        return folder if is_inside and os.path.isdir(folder) and not self.ignores(folder) else None  # noqa: PTH112

    def _within(self, path: Path) -> tuple[GivenPath, str] | None:
        """Return the PATH that contains a real path, and the path relative to it.

        Return None if no PATH contains it.
        """
        text = f"{path}/"  # compared as text for speed, because this runs for every rendered object
        inside = ((entry, text[len(f"{real}/") : -1]) for real, entry in self._real if text.startswith(f"{real}/"))
        return next(inside, None)

    def is_in_paths(self, path: Path) -> bool:
        """Return whether a real path is in one of the PATHs."""
        return self._within(path) is not None

    def is_in_checkout_or_paths(self, path: Path) -> bool:
        """Return whether a real path is in the checkout or a PATH.

        Files in `.git` do not count, because they may hold credentials.
        """
        if self.top and path.is_relative_to(self.top):
            return ".git" not in path.relative_to(self.top).parts
        return self.is_in_paths(path)

    def real(self, path: Path) -> Path | None:
        """Resolve a path's symbolic links. Return None if the result is outside this tree, or git ignores it."""
        real = Path(os.path.realpath(path))
        if self.ignores(real):
            return None
        return (
            real
            if self.is_in_checkout_or_paths(real) or (self.top is None and any(map(real.is_relative_to, self.roots)))
            else None
        )

    def _resolved(self, path: str) -> Path:
        """Return the real path of a file or folder.

        It builds on the real path of the parent, which is usually cached.
        """
        folder, name = os.path.split(path)
        if name in ("", ".", "..") or len(path) > _LONGEST_RESOLVED_IN_STEPS or os.path.islink(path):  # noqa: PTH114
            return Path(os.path.realpath(path))
        return self.resolved(folder) / name

    def may_read(self, path: Path) -> bool:
        """Return whether a path may be read.

        A symbolic link out of the checkout may not, and is recorded in `refused_links`.
        """
        if not os.path.islink(path) or self.is_in_checkout_or_paths(Path(os.path.realpath(path))):  # noqa: PTH114 (it never raises)
            return True
        self.refused_links.add(Path(os.path.realpath(path.parent), path.name))
        return False

    @cached_property
    def _ignored(self) -> frozenset[str]:
        """The real paths that git ignores, which no cluster ever receives.

        An ignored folder that contains a PATH is not listed, so that it is read anyway.
        """
        if self._copy or self.top is None:
            return frozenset()
        named = {str(folder) for real, _ in self._real for folder in (real, *real.parents)}
        ignored = [f"{self.top}/{name}" for name in ignored_paths(self.top)]
        return frozenset(ignored) - named

    def ignores(self, path: Path) -> bool:
        """Return whether git ignores a real path or a folder above it."""
        return bool(self._ignored) and any(str(step) in self._ignored for step in (path, *path.parents))

    def walk(self) -> Walk:
        """Start a walk that follows no link out of the checkout, and passes over what git ignores."""
        return Walk(self.may_read, self._ignored)

    def files_below(self, folder: Path) -> list[Path]:
        """List the files at any depth, in a stable order."""
        return list(self.walk().files(folder)) if self.may_read(folder) else []

    def chart_files(self, folder: Path) -> list[Path]:
        """List a chart's files with its built dependencies, which are deployed though git usually ignores them."""
        built = folder / "charts"
        dependencies = Walk(self.may_read).files(built) if self.may_read(built) else ()
        return list(dict.fromkeys([*self.files_below(folder), *dependencies]))

    def is_given_folder(self, folder: Path) -> bool:
        """Return whether a PATH is exactly this folder, or its kustomization or Chart.yaml."""
        return folder in self._named_folders

    @cached_property
    def _named_folders(self) -> frozenset[Path]:
        return frozenset(real.parent if real.name in (*KUSTOMIZATIONS, CHART) else real for real, _ in self._real)

    def paths(self, key: str) -> list[Path]:
        """Return the real paths that a key stands for in this revision. This is the inverse of `key`."""
        relative = [(real, os.path.relpath(key, entry.key)) for real, entry in self._real]
        return [self.resolved(str(real / rest)) for real, rest in relative if not rest.startswith("..")]

    def key(self, path: Path) -> str:
        """Return the name that identifies a real path across revisions."""
        place = self._within(path)
        return os.path.normpath(f"{place[0].key}/{place[1]}") if place else self.display_name(path)

    @property
    def is_whole(self) -> bool:
        """Whether a PATH is the whole repository. Outside a repository, any folder counts as whole."""
        return any(real == (self.top or real) and real.is_dir() for real, _ in self._real)

    def display_name(self, path: Path) -> str:
        """Return the name that a report gives to a real path."""
        if place := self._within(path):
            return os.path.normpath(f"{place[0].name}/{place[1]}")
        if self._copy and path.is_relative_to(self._copy[0]):
            path = self._copy[1] / path.relative_to(self._copy[0])
        return str(path) if any(entry.name.startswith("/") for entry in self.entries) else os.path.relpath(path)

    def version_of(self, file: str) -> Path | None:
        """Return this revision's version of a file that a flag names, or None if the file does not exist in it."""
        path = Path(os.path.realpath(file))
        if self._copy and path.is_relative_to(self._copy[1]):
            path = self._copy[0] / path.relative_to(self._copy[1])
        elif self._beside and (place := self._beside._within(path)):
            path = next((real / place[1] for real, entry in self._real if entry.key == place[0].key), path)
        return path if path.exists() else None
