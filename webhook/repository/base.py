"""Provide the base: the files as they were before the change, either in other folders or in a git revision."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from webhook.repository.changes import ChangedFiles
from webhook.repository.gaps import Gap
from webhook.repository.git import no_fetching
from webhook.repository.globs import expand
from webhook.repository.tree import GivenPath, Tree


class Base(Protocol):
    """A base is the source of the files as they were before the change."""

    def tree_beside(self, head: Tree, paths: Sequence[str], are_given: bool) -> Tree:
        """Return these paths as they were before the change.

        `are_given` is true if they are the command line's PATHs, and false if they are a cluster's paths in the config.
        """

    def matching(self, glob: str) -> list[str]:
        """List the paths that matched a glob before the change, by the names that they would have after it."""

    def unknown(self, paths: Sequence[str], tree: Tree) -> Iterator[Gap]:
        """Yield a gap for each of the paths, and each submodule, whose old content is not known."""

    def changed_files(self) -> ChangedFiles | None: ...


class Folders:
    """This base consists of the paths given with `--base`.

    If there are as many of them as PATHs, each is the old version of the PATH at the same position.
    """

    def __init__(self, old_paths: Sequence[str], new_paths: Sequence[str]) -> None:
        self._old_paths = old_paths
        self.pairs = list(zip(new_paths, old_paths, strict=True)) if len(old_paths) == len(new_paths) else []

    def _earlier(self, path: str) -> str | None:
        return _moved(path, self.pairs)

    def tree_beside(self, head: Tree, paths: Sequence[str], are_given: bool) -> Tree:
        if are_given:
            return Tree.of(self._old_paths, head)
        earlier = ((self._earlier(path), path) for path in paths)
        return Tree([GivenPath(old, old, path) for old, path in earlier if old and Path(old).exists()], beside=head)

    def matching(self, glob: str) -> list[str]:
        earlier = self._earlier(glob)
        return [self.name_after(path) for path in expand(earlier)] if earlier else []

    def name_after(self, path: str) -> str:
        """Return the name that a file of the base has after the change."""
        return _moved(path, [(old, new) for new, old in self.pairs]) or path

    def unknown(self, paths: Sequence[str], tree: Tree) -> Iterator[Gap]:
        return iter(())

    def changed_files(self) -> None:
        return None


def _moved(path: str, moves: Sequence[tuple[str, str]]) -> str | None:
    """Apply the first of the (source, target) moves whose source contains the path. Return None if none does."""
    for source, target in moves:
        if not (rest := os.path.relpath(path, source)).startswith(".."):
            return os.path.normpath(f"{target}/{rest}")
    return None


@contextmanager
def checked_out(revision: str, paths: Sequence[str], offline: bool) -> Iterator[Base]:
    """Write a git revision into a temporary folder, and remove that afterwards."""
    from tempfile import TemporaryDirectory

    from webhook.repository.checkout import Checkout

    with no_fetching(offline), TemporaryDirectory(prefix="ipwarden-") as scratch:
        yield Checkout(revision, paths, Path(scratch).resolve())
