"""Find where in a revision's files an address is written, or is still mentioned, as it may be in a DNS record."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from webhook.engine.claim import Place
from webhook.model import net
from webhook.repository.contents import Contents
from webhook.repository.origin import lines_with, where_written
from webhook.repository.plain import rough_text
from webhook.repository.tree import Tree
from webhook.repository.unit import Unit

_PROSE = (".md", ".rst", ".adoc")
_LARGEST = 2**20


class Locator:
    """A locator finds the line at which an address is written, in the files that some units are made from."""

    def __init__(self, read: list[Contents]) -> None:
        self._tree = read[0].tree if read else Tree([])
        self._contents = {contents.unit: contents for contents in read}
        self._files: dict[Unit, list[Path]] = {}
        self._texts: dict[Path, tuple[str, str]] = {}

    @cached_property
    def _object_files(self) -> set[str]:
        """The names of the files that define objects. An address in such a file belongs to an object of that file."""
        objects = [resource for read in self._contents.values() for resource in read.objects if resource.kind]
        origins = (resource.written_in for resource in objects)
        as_written = {resource.output.name for resource in objects if resource.output.path}
        return as_written | {origin.name for origin in origins if origin and origin.path}

    def _text(self, file: Path) -> tuple[str, str]:
        """Return a file's name in a report, and its text."""
        if file not in self._texts:
            self._texts[file] = _named_text(file, self._tree)
        return self._texts[file]

    def _files_of(self, unit: Unit) -> list[Path]:
        if unit not in self._files:
            self._files[unit] = files_of(self._contents[unit]) if unit in self._contents else []
        return self._files[unit]

    def line(self, place: Place) -> str:
        """Return the text at a place that this locator has given, or "" if it is in a file that it has not read."""
        text = next((text for name, text in self._texts.values() if name == place.file), "")
        return "".join(text.split("\n")[place.line - 1 : place.line])

    def place(self, address: str, field: str, unit: Unit, near: Place, first: Iterable[Path] = ()) -> Place:
        """Return the line that gives a field this address, or `near` if no file that feeds the unit has it.

        The files in `first` are preferred, then the file of `near`, then the others from the unit up to the root.
        """
        files = list(first)
        preferred = {near.file, *(self._text(file)[0] for file in files)}
        files += (file for source in unit.lineage() for file in self._files_of(source))
        texts = [self._text(file) for file in files if file.suffix not in _PROSE]
        texts.sort(key=lambda text: text[0] not in preferred)
        if address in unit.places:
            return Place(*unit.places[address])
        return where_written(address, field, texts, near, self._object_files - preferred)

    def mentions(self, address: str, files: Iterable[Path]) -> Iterator[Place]:
        """Yield each place in these files that mentions the address, other than as the start or end of a range."""
        for file in files:
            if file.suffix not in _PROSE and file.is_file() and file.stat().st_size <= _LARGEST:
                name, text = self._text(file)
                numbers = lines_with(address, text)
                lines = text.split("\n") if numbers else []
                yield from (Place(name, number) for number in numbers if not _is_a_bound(lines[number - 1], address))


@lru_cache(maxsize=1024)  # many clusters get the same files
def _named_text(file: Path, tree: Tree) -> tuple[str, str]:
    return tree.display_name(file), rough_text(file) if file.is_file() else ""


def files_of(contents: Contents) -> list[Path]:
    """Return the files that a unit is made from: its inputs, its values, and those that set its variables."""
    variables = contents.unit.variables.files if contents.unit.variables else ()
    values = (file for values in contents.values for file in values.files)
    given = contents.unit.link.files if contents.unit.link else ()
    return list(contents.tree.files_among(contents.inputs, (*values, *variables, *given)))


def _is_a_bound(line: str, address: str) -> bool:
    """Return whether the address starts or ends a range on this line.

    An address with /32, /128 or its subnet's prefix length is still a single host.
    """
    ip, line = re.escape(address), line.lower()
    networks = map(net.parse_cidr, re.findall(rf"(?<!//){ip}/[0-9]+\b", line))
    if any(network and network.span.size > 1 for network in networks):
        return True
    return bool(re.search(rf"\b(start|stop|end)\W+{ip}|(?<!//){ip}\s*-\s*[0-9]|[0-9]\s*-\s*{ip}", line))


def loose_files(tree: Tree, read: list[Contents]) -> Iterator[Path]:
    """Yield the files in the PATHs that belong to no unit, except YAML files, links and those in hidden folders."""
    known = {file for contents in read for file in contents.inputs}
    for entry in tree.entries:
        top = Path(os.path.realpath(entry.path))
        for path in tree.files_below(top):
            is_hidden = any(name.startswith(".") for name in path.relative_to(top).parts[:-1])
            if not (is_hidden or path in known or path.suffix in (".yaml", ".yml") or path.is_symlink()):
                yield path
