"""Find the bundles at a GitRepo's paths, and read each one's fleet.yaml and list of files."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from msgspec import convert

from webhook.files.builder import Malformed
from webhook.files.discover import SUFFIXES
from webhook.files.documents import documents
from webhook.files.text import read_text
from webhook.files.walk import Walk
from webhook.model.errors import OverBudget, UserError
from webhook.model.fleet import FleetFile
from webhook.model.shape import field_errors, without_nulls
from webhook.repository.globs import has_wildcard
from webhook.repository.plain import rough_text
from webhook.repository.reading import Reading
from webhook.tools.fields import unknown_fields

FLEET_FILES = ("fleet.yaml", "fleet.yml")
_IGNORE_FILE = ".fleetignore"
_MOST_FOLDERS, _MOST_CUSTOMIZATIONS = 20_000, 2_000


class Bundle:
    """A folder that Fleet deploys as one release. If its fleet.yaml is broken, `error` says where."""

    def __init__(self, folder: Path, file: Path | None, reading: Reading) -> None:
        self.folder, self.file, self._reading = folder, file, reading
        self.name = reading.tree.display_name(folder)
        self.settings, self.error = FleetFile(), ""
        self.unknown: dict[str, str] = {}
        try:
            if file:
                self._read(file, reading.tree.display_name(file))
        except OverBudget:
            raise
        except UserError as error:
            self.error = str(error)

    def _read(self, file: Path, name: str) -> None:
        for document in documents(read_text(str(file), name), name):
            try:
                data = document.value
            except Malformed as error:
                raise document.error(error) from None
            if data is None:
                continue
            written = _without_null_settings(data)
            for field, message, *_ in field_errors(written, FleetFile):
                raise UserError(f"{name}:{document.line(field)}: {field or 'the file'} {message}")
            self.settings, self.unknown = convert(written, FleetFile), unknown_fields(written, FleetFile, file.name)
            if len(self.settings.target_customizations) > _MOST_CUSTOMIZATIONS:
                raise OverBudget(f"{name}: it has more targetCustomizations than the limit of {_MOST_CUSTOMIZATIONS:,}")
            return

    @cached_property
    def files(self) -> dict[str, Path]:
        """The bundle's files by their relative paths, except those that are hidden or that a .fleetignore names."""
        files = self._files_in(self.folder, self._reading.tree.walk(), [])
        return {str(file.relative_to(self.folder)): file for file in files}

    def _files_in(self, folder: Path, walk: Walk, globs: list[str]) -> Iterator[Path]:
        """Yield the files below a folder that are not ignored.

        Unlike in a .gitignore, a glob in a .fleetignore is matched against the file's name alone.
        """
        entries = walk.entries(folder)
        if any(entry.name == _IGNORE_FILE for entry in entries):
            lines = (re.sub(r"(?<!\\)#.*", "", line).strip() for line in rough_text(folder / _IGNORE_FILE).split("\n"))
            globs = globs + [line.replace("\\#", "#").replace("[^", "[!") for line in lines if line]
        for entry in entries:
            path, is_folder = Path(entry), os.path.isdir(entry)  # noqa: PTH112 (it never raises)
            is_ignored = any(fnmatchcase(entry.name, glob.removesuffix("/*") if is_folder else glob) for glob in globs)
            if entry.name.startswith(".") or is_ignored or self._reading.excludes(path, self.folder):
                continue
            if is_folder:
                yield from self._files_in(path, walk, globs)
            elif os.path.isfile(entry):  # noqa: PTH113
                yield path


def _without_null_settings(data: object) -> object:
    """Remove the nulls from a fleet.yaml.

    A null in a chart's values is kept, because it removes one of the chart's defaults.
    """
    if isinstance(data, list):
        return [_without_null_settings(item) for item in data]
    if not isinstance(data, dict):
        return without_nulls(data)
    present = ((key, value) for key, value in data.items() if value is not None)
    return {key: value if key == "values" else _without_null_settings(value) for key, value in present}


def bundle_at(folder: Path, reading: Reading, options: str = "") -> Bundle:
    """Return the bundle in a real folder. `options` names a file that takes the place of its fleet.yaml."""
    key = (Bundle, folder, options)
    if key not in reading.parsed:
        paths = (folder / name for name in ([options] if options else FLEET_FILES))
        file = next((real for path in paths if (real := reading.tree.real(path)) and real.is_file()), None)
        reading.parsed[key] = Bundle(folder, file, reading)
    bundle: Bundle = reading.parsed[key]
    return bundle


def folders_matching(root: Path, glob: str, reading: Reading) -> list[tuple[str, Path]]:
    """Return each folder that one of a GitRepo's paths stands for: its path as Fleet sees it, and its real path."""
    names = ["."]
    for step in filter(None, glob.split("/")):
        if has_wildcard(step):
            places = ((name, reading.tree.locate(name, [root])) for name in names)
            names = [
                f"{name}/{entry.name}"
                for name, place in places
                if place
                for entry in reading.tree.walk().entries(place[1])
                if fnmatchcase(entry.name, step)
            ]
        else:
            names = [f"{name}/{step}" for name in names]
        if len(names) > _MOST_FOLDERS:
            raise OverBudget(f"one of its paths matches more than the limit of {_MOST_FOLDERS:,} files and folders")
    places = ((name, reading.tree.locate(name, [root])) for name in names)
    return [(os.path.normpath(name), place[1]) for name, place in places if place]


def bundles_below(path: str, top: Path, reading: Reading) -> Iterator[tuple[str, Bundle]]:
    """Yield the path and the bundle of each folder with a fleet.yaml.

    `top` itself is a bundle too if it has manifests outside those folders.
    """
    walk, todo, has_loose_manifests = reading.tree.walk(), [(top, False)], False
    while todo:
        folder, is_in_a_bundle = todo.pop()
        entries = walk.entries(folder)
        if any(entry.name in FLEET_FILES for entry in entries):
            is_in_a_bundle = True
            yield os.path.normpath(path / folder.relative_to(top)), bundle_at(folder, reading)
        for entry in reversed(entries):
            if entry.is_dir(follow_symlinks=False):
                if not reading.excludes(Path(entry), top):
                    todo.append((Path(entry), is_in_a_bundle))
            elif not is_in_a_bundle and entry.name.endswith(SUFFIXES) and not entry.name.startswith("."):
                has_loose_manifests = True
    if has_loose_manifests:
        yield path, bundle_at(top, reading)
