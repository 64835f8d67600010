"""The paths as they were at a git revision."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from webhook.files.discover import KUSTOMIZATIONS
from webhook.files.text import STDIN
from webhook.gitops.tools import run_tool
from webhook.model.errors import UserError
from webhook.model.text import quoted


@contextmanager
def at_revision(paths: Sequence[str], revision: str) -> Iterator[dict[str, str]]:
    """A temporary copy of each path that existed then, and the path that it is a copy of.

    The repository's own index and working tree are not touched.
    """
    if STDIN in paths:
        raise UserError("standard input has no history; with -, give --base and not --base-ref")
    failure = f"--base-ref {quoted(revision)}"
    real = [
        Path(path).absolute().parent.resolve() / Path(path).name if Path(path).is_file() else Path(path).resolve()
        for path in paths
    ]
    start = real[0] if real[0].is_dir() else real[0].parent
    top = Path(os.fsdecode(run_tool(["git", "-C", str(start), "rev-parse", "--show-toplevel"], failure)).rstrip("\n"))
    if outside := [path for path, where in zip(paths, real, strict=True) if not where.is_relative_to(top)]:
        raise UserError(f"{failure}: {outside[0]} is outside the repository {top}")
    inside = [str(where.relative_to(top)) for where in real]
    git = ["git", "-C", str(top), "--literal-pathspecs"]
    unknown = f"{failure} is not a revision of this repository; a shallow clone must fetch it first"
    tree = run_tool([*git, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}"], unknown)
    with TemporaryDirectory(prefix="ipwarden-") as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_LFS_SKIP_SMUDGE": "1"}
        run_tool([*git, "read-tree", tree.decode().strip()], failure, b"", **env)
        staged = run_tool([*git, "ls-files", "-z", "--stage", "--", *inside], failure, b"", **env).split(b"\0")[:-1]
        files = [entry.partition(b"\t")[2] for entry in staged]
        # A kustomization or a link may lead anywhere in the repository.
        linked = any(entry.startswith(b"120000") for entry in staged)
        whole = linked or any(Path(os.fsdecode(file)).name in KUSTOMIZATIONS for file in files)
        which = ["--all"] if whole else ["-z", "--stdin"]
        run_tool([*git, "checkout-index", f"--prefix={folder}/tree/", *which], failure, b"\0".join(files), **env)
        copies = {Path(folder, "tree", relative): path for relative, path in zip(inside, paths, strict=True)}
        yield {str(copy): path for copy, path in copies.items() if copy.exists()}
