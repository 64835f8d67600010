"""Find the addresses that a change adds, removes or replaces, in text files of any format."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from webhook.files.text import STDIN
from webhook.repository.addresses import WrittenAddress, addresses_written, lines_that_may_have_addresses
from webhook.repository.changes import ChangedFiles
from webhook.repository.plain import rough_text
from webhook.repository.tree import Tree

MAX_SCANNED = 16 * 2**20  # bytes of one file
_SNIFFED = 8000  # like git, treat a file as binary if this many bytes at its start contain a NUL
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class FilePair(NamedTuple):
    """The paths of one file in both revisions. The file may be missing from either."""

    name: str  # as a report names it
    path: Path
    old_name: str
    old_path: Path


class Edit(NamedTuple):
    """An address that was added, was removed, or replaced another under the same key."""

    file: FilePair
    before: WrittenAddress | None
    after: WrittenAddress | None


def scanned_text(path: Path) -> str | None:
    """Return a file's text; "" if it is absent, binary or behind a link; or None if it is over the limit."""
    if os.path.realpath(path) != str(path) or not path.is_file() or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as stream:
        start = stream.read(_SNIFFED)
    if b"\0" in start and not start.startswith(_UTF16_MARKS):
        return ""
    return rough_text(path).replace("\r\n", "\n").lstrip("\ufeff\ufffd") if path.stat().st_size <= MAX_SCANNED else None


def files_in(tree: Tree) -> dict[str, Path]:
    """List the files of a tree's PATHs, by the names that they have in both revisions."""
    files = {}
    for given in tree.entries:
        if given.path == STDIN:
            continue
        top = Path(os.path.realpath(given.path))
        for file in tree.files_below(top) if top.is_dir() else [top]:
            files[tree.key(file)] = file
    return files


def changed_in_git(changed: ChangedFiles, head: Tree, base: Tree) -> Iterator[FilePair]:
    """Pair the two versions of each file that git reports as changed.

    A changed submodule or folder is expanded into the files in it.
    """
    assert head.top
    assert base.top
    names = dict.fromkeys(file.name for file in changed.files)
    for name in list(names):
        for tree, top in ((head, head.top), (base, base.top)):
            if (top / name).is_dir() and not (top / name).is_symlink():
                names |= dict.fromkeys(str(file.relative_to(top)) for file in tree.files_below(top / name))
    for name in names:
        yield FilePair(
            head.display_name(head.top / name), head.top / name, base.display_name(base.top / name), base.top / name
        )


def paired_by_name(head: Tree, base: Tree) -> Iterator[FilePair]:
    """Pair all the files of two trees by name. This is for a base that is a folder and not a git revision."""
    new, old, absent = files_in(head), files_in(base), Path(os.devnull)
    for key in new | old:
        name = head.display_name(new[key]) if key in new else base.display_name(old[key])
        yield FilePair(
            name, new.get(key, absent), base.display_name(old[key]) if key in old else name, old.get(key, absent)
        )


_Placed = tuple[FilePair, WrittenAddress]


def _matched(
    old: list[_Placed], new: list[_Placed], identity: Callable[[FilePair, WrittenAddress], Hashable]
) -> tuple[list[tuple[_Placed, _Placed]], list[_Placed], list[_Placed]]:
    """Pair old and new addresses that have equal identities, in order.

    Return the pairs, the unpaired old addresses and the unpaired new ones.
    """
    waiting: defaultdict[Hashable, deque[_Placed]] = defaultdict(deque)
    for placed in old:
        waiting[identity(*placed)].append(placed)
    pairs, added = [], []
    for placed in new:
        if queue := waiting.get(identity(*placed)):
            pairs.append((queue.popleft(), placed))
        else:
            added.append(placed)
    return pairs, [placed for queue in waiting.values() for placed in queue], added


def _value(written: WrittenAddress) -> Hashable:
    return written.span or written.text


def edits_in(versions: Iterable[tuple[FilePair, str, str]], counts: Callable[[WrittenAddress], bool]) -> list[Edit]:
    """Return the edits to some files, each of which comes with its old and its new text.

    An encrypted or computed value is compared only if `counts` accepts it. Addresses in comments are ignored. So is an
    address that only moves, within its file or to another, and keeps its key.
    """
    old: list[_Placed] = []
    new: list[_Placed] = []
    for file, *texts in versions:
        if _may_differ(*texts):
            for side, text in zip((old, new), texts, strict=True):
                uncommented = (
                    written for written in addresses_written(text, with_hidden=True) if not written.is_comment
                )
                side += ((file, written) for written in uncommented if written.span or counts(written))
    _, old, new = _matched(
        old, new, lambda file, written: (file.name, written.header.kind, written.keys, _value(written))
    )
    replaced, old, new = _matched(old, new, lambda file, written: (file.name, written.header.kind, written.keys))
    _, old, new = _matched(
        old, new, lambda file, written: (file.path.suffix, written.header.kind, written.key, _value(written))
    )
    return [
        *(Edit(file, before, after) for (_, before), (file, after) in replaced),
        *(Edit(file, None, after) for file, after in new),
        *(Edit(file, before, None) for file, before in old),
    ]


def _may_differ(old: str, new: str) -> bool:
    return old != new and lines_that_may_have_addresses(old, with_hidden=True) != lines_that_may_have_addresses(
        new, with_hidden=True
    )
