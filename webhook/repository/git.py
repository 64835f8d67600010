"""Run git, and cache its answers about a working tree."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from webhook.model.errors import UserError
from webhook.model.text import quoted
from webhook.repository.programs import ToolError, run_tool

_environment: dict[str, str] = {}


@contextmanager
def no_fetching(is_offline: bool) -> Iterator[None]:
    """If `is_offline`, forbid git to use any transport within the block.

    Git would otherwise fetch the files that a partial clone lacks.
    """
    if is_offline:
        _environment["GIT_ALLOW_PROTOCOL"] = "none"
    try:
        yield
    finally:
        _environment.clear()


def git(folder: Path, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
    """Run git in a folder and return what it prints. Raises ToolError."""
    env = _environment | (env or {})
    return os.fsdecode(run_tool(["git", "-C", str(folder), "--literal-pathspecs", *args], stdin, env=env))


def _answer(top: Path, *args: str) -> str:
    """Run git and return what it prints, or "" if git is not installed or the folder is not a repository."""
    with suppress(ToolError):
        return git(top, *args)
    return ""


@cache
def remotes(top: Path) -> list[str]:
    """Return the URLs of the repository's remotes."""
    return _answer(top, "config", "--get-regexp", r"^remote\..*\.url$").split()[1::2]


@cache
def current_branch(top: Path) -> str:
    """Return the name of the branch that is checked out, or "" if HEAD is detached."""
    return _answer(top, "symbolic-ref", "--quiet", "--short", "HEAD").strip()


@cache
def ignored_paths(top: Path) -> list[str]:
    """Return the untracked files and folders that git ignores, relative to the top.

    The files inside an ignored folder are not listed separately.
    """
    listed = _answer(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [name.removesuffix("/") for name in listed.split("\0") if name]


@cache
def merge_base(top: Path, revision: str) -> tuple[str, bool]:
    """Return the commit to use as the base, and whether it is a merge base of the revision and HEAD."""
    with suppress(ToolError):
        return git(top, "merge-base", "--end-of-options", revision, "HEAD").strip(), True
    # Fail here if git refuses the repository, so that this is not reported as an unknown revision.
    git(top, "rev-parse", "--git-dir")
    try:
        name = git(top, "rev-parse", "--verify", "--quiet", "--end-of-options", revision).strip()
        git(top, "cat-file", "-e", f"{name}^{{tree}}")
    except ToolError:
        hint = "is not a revision of this repository; see `git branch -a`. A shallow clone must fetch it first"
        raise UserError(f"--base-ref {quoted(revision)} {hint}") from None
    return name, False


def forget_answers() -> None:
    """Clear the cached answers for a new run.

    Within a run, git is asked each question once, however many clusters are read.
    """
    for question in (remotes, current_branch, ignored_paths, merge_base):
        question.cache_clear()
