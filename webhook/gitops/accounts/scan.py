"""Searches a repository's files for addresses that were not judged.

With a base, it reports those that the change touches. With none, it lists the files that seem to have a pool or a pin.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from webhook.files.discover import SUFFIXES
from webhook.files.snapshot import looks_like_snapshot
from webhook.gitops.accounts.block_sizes import block_size_edits
from webhook.gitops.accounts.ledger import Account, Ledger
from webhook.gitops.accounts.meaning import CLAIMS, is_documentation_or_sample, meaning_of
from webhook.gitops.accounts.node_ports import UnreadPorts
from webhook.gitops.accounts.wording import what_happened, why_not_judged
from webhook.gitops.request import Request
from webhook.gitops.result import Judgement
from webhook.gitops.revisions import Revisions, from_config
from webhook.model.text import counted, listing, plain
from webhook.repository.addresses import addresses_in_document, documents_in, header_of, lines_that_may_have_addresses
from webhook.repository.edits import (
    MAX_SCANNED,
    Edit,
    FilePair,
    changed_in_git,
    edits_in,
    files_in,
    paired_by_name,
    scanned_text,
)
from webhook.repository.tree import Tree

_MOST_PER_FILE = 20


class UnjudgedEdit(NamedTuple):
    """An edit that may matter, and was not judged."""

    file: str
    line: int
    what: str  # what the edit did
    why: str  # why it was not judged, and what the user can do
    judgement: Judgement | None = None  # the target that it is to be reported for, if that is known


def _limited_per_file(unknowns: Iterable[UnjudgedEdit]) -> Iterator[UnjudgedEdit]:
    """Yield the first few edits of each file. The last one that is shown says how many were left out."""
    for _, group in groupby(sorted(unknowns, key=lambda unknown: unknown[:2]), lambda unknown: unknown.file):
        in_file = list(group)
        *first, last = in_file[:_MOST_PER_FILE]
        rest = len(in_file) - _MOST_PER_FILE
        yield from first
        yield last._replace(what=f"{last.what}, and {rest:,} more change below it") if rest > 0 else last


class Scan:
    """A scan searches the text of the files for addresses and node ports that no rule has judged."""

    def __init__(self, ledger: Ledger, revisions: Revisions, request: Request) -> None:
        self._ledger, self._revisions, self._request = ledger, revisions, request
        read = revisions.comparison.reads[-1]
        self._head, self._base = read.after.tree, read.before.tree
        # With no PATH, the folder of the config file is searched.
        self._given = Tree.of(request.paths or [from_config(".", request)])
        self._not_scanned = {
            os.path.realpath(path) for path in (*revisions.options.not_manifests, request.config_file) if path
        }

    def _is_wanted(self, name: str, path: Path) -> bool:
        is_excluded = self._revisions.options.is_excluded
        if is_documentation_or_sample(path.name) or str(path) in self._not_scanned:
            return False
        return not (is_excluded and any(map(is_excluded, (name, *map(str, PurePosixPath(name).parents[:-1])))))

    def _is_in_scope(self, file: FilePair) -> bool:
        """Return whether a file belongs to the PATHs and the clusters that the command asked about.

        With `--only`, an unread manifest counts only if its path has that cluster's name.
        """
        getting = [*self._ledger.after.receivers(file.name), *self._ledger.before.receivers(file.old_name)]
        if any(judgement.target.is_cluster for judgement in getting):
            return any(judgement.is_shown for judgement in getting)
        if self._revisions.changed and not self._given.is_in_paths(file.path):
            return False
        path, only = PurePosixPath(file.name), self._request.only
        if only and only not in (*path.parts, path.stem):
            others = {*self._revisions.cluster_names, *self._ledger.cluster_names}
            return path.suffix not in SUFFIXES and others.isdisjoint((*path.parts, path.stem))
        return any(judgement.is_shown for judgement in self._ledger.targets_for(file.name)) or not only

    def _files(self) -> Iterable[FilePair]:
        if changed := self._revisions.changed:
            return changed_in_git(changed, self._head, self._base) if self._head.top and self._base.top else ()
        return paired_by_name(self._given, Tree.of(self._request.base_paths, self._given))

    def _unknown(self, edit: Edit) -> UnjudgedEdit | None:
        file, ledger = edit.file, self._ledger
        before = edit.before and ledger.account(edit.before, file.old_name, is_old=True)
        after = edit.after and ledger.account(edit.after, file.name)
        relevant = next((side for side in (after, before) if side and side.matters), None)
        if before and after and ledger.may_be_a_moved_pin(before, after, file.name):
            relevant = after
        if relevant is None or not self._is_in_scope(file):
            return None
        is_read = bool(ledger.after.receivers(file.name) or ledger.before.receivers(file.old_name))
        what, why = what_happened(before, after), why_not_judged(relevant, file.name, is_read)
        return UnjudgedEdit(
            file.name, (after or relevant).written.line, what, why, self._target_for(relevant, file.name)
        )

    def _target_for(self, account: Account, file: str) -> Judgement | None:
        targets = [account.touch.judgement] if account.touch else self._ledger.targets_for(file)
        return targets[0] if len(targets) == 1 and targets[0].is_shown else None

    def unknown_edits(self) -> Iterator[UnjudgedEdit]:
        versions = []
        for file in self._files():
            if not self._is_wanted(file.name, file.path):
                continue
            old, new = scanned_text(file.old_path), scanned_text(file.path)
            if old is not None and new is not None:
                if not looks_like_snapshot(new or old):
                    versions.append((file, old, new))
            elif self._is_in_scope(file) and not _are_equal(file):
                what = f"it is over the limit of {MAX_SCANNED >> 20} MiB, and was not searched for addresses"
                yield UnjudgedEdit(file.name, 1, what, "if it has none, list it under `exclude` in the config")
        edits = edits_in(versions, counts=lambda written: meaning_of(written) in CLAIMS)
        yield from _limited_per_file(filter(None, map(self._unknown, edits)))
        yield from _limited_per_file(self._unknown_node_ports(versions))
        yield from _limited_per_file(self._unknown_block_sizes(versions))

    def _unknown_block_sizes(self, versions: list[tuple[FilePair, str, str]]) -> Iterator[UnjudgedEdit]:
        ledger, why = self._ledger, "ipwarden does not read it there, so check it by hand"
        for file, old, new in versions:
            for edit in block_size_edits(old, new) if old != new else ():
                is_read = ledger.after.is_installers(file.name) or ledger.before.is_installers(file.old_name)
                if not (is_read or ledger.is_sample(file.name)) and self._is_in_scope(file):
                    yield UnjudgedEdit(file.name, edit.line, edit.what, why)

    def _unknown_node_ports(self, versions: list[tuple[FilePair, str, str]]) -> Iterator[UnjudgedEdit]:
        unread = UnreadPorts(self._ledger)
        for file, old, new in versions:
            for port in unread.in_file(file.name, old, new) if old != new else ():
                if self._is_in_scope(file):
                    what = f"{port.text if port.is_literal else 'a template'} is new here, and seems to set node ports"
                    yield UnjudgedEdit(
                        file.name, port.line, what, "ipwarden does not read it there, so check it by hand"
                    )

    def _seems_to_claim(self, name: str, text: str) -> bool:
        """Return whether a file seems to have a pool or a pin that was not read.

        A document of a kind that rules read whole, such as a pool, is skipped to save time.
        """
        for number, part in documents_in(text) if lines_that_may_have_addresses(text) else ():
            if self._ledger.after.reads_whole(header_of(part), name):
                continue
            for written in addresses_in_document(part, number):
                if meaning_of(written) in ("pool", "pin") and self._ledger.account(written, name).matters:
                    return True
        return False

    def unread_notice(self) -> list[str]:
        """With no base, name the files that seem to have a pool or a pin which was not read."""
        files = []
        for path in files_in(self._given).values():
            name = self._given.display_name(path)
            text = (scanned_text(path) or "") if self._is_wanted(name, path) else ""
            if looks_like_snapshot(text) or not self._seems_to_claim(name, text):
                continue
            if self._is_in_scope(FilePair(name, path, name, path)):
                files.append(plain(name))
        if not files:
            return []
        what = f"{counted(len(files), 'file')} may have a pool or a pin that was not read: {listing(files, shown=5)}"
        return [f"{what}. A change to one is reported, and `ipwarden explain FILE --repo .` shows its addresses"]


def _are_equal(file: FilePair) -> bool:
    from filecmp import cmp

    return file.path.is_file() and file.old_path.is_file() and cmp(file.path, file.old_path, shallow=False)
