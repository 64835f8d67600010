"""Listing folders through links, which may loop, multiply, or lead where they must not."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from webhook.model.errors import OverBudget

_MOST_REPEATED, _MOST_NESTED = 20_000, 10
Entry = os.DirEntry[str]


class Walk:
    """One walk down from a folder. `follows` is asked about each link."""

    def __init__(self, follows: Callable[[Path], bool] = lambda _: True) -> None:
        self._follows = follows
        self._real: dict[Path, str] = {}  # of each folder that was listed
        self._listed: set[str] = set()
        self._repeated = 0

    def entries(self, folder: Path, wanted: Callable[[Entry], bool] = lambda _: True) -> list[Entry]:
        """By name. There are none behind a link to a folder above. Raises OSError."""
        real = self._real[folder] = os.path.realpath(folder)
        is_repeated = real in self._listed
        if is_repeated and real in map(self._real.get, folder.parents):
            return []
        self._listed.add(real)
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        self._repeated += (1 + len(entries)) * is_repeated
        nesting = len(folder.absolute().parts) - len(Path(real).parts) if is_repeated else 0
        if self._repeated > _MOST_REPEATED or nesting > _MOST_NESTED:
            limit = f"{_MOST_REPEATED:,} repeated files and {_MOST_NESTED} links within links"
            raise OverBudget(f"{folder}: the links that lead here are over the limit of {limit}")
        return [e for e in entries if e.name != ".git" and wanted(e) and (not e.is_symlink() or self._follows(Path(e)))]

    def files(self, folder: Path) -> Iterator[Path]:
        """At any depth, but not in a folder that may not be listed."""
        with suppress(OSError):
            for entry in self.entries(folder):
                if os.path.isfile(entry):  # noqa: PTH113 (it never raises)
                    yield Path(entry)
                elif os.path.isdir(entry):  # noqa: PTH112
                    yield from self.files(Path(entry))
