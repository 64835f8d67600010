"""Presents installers' files to their readers, and finds the line where each of their claims is written."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from webhook.engine.claim import Origin, Place
from webhook.engine.declarer import Installer
from webhook.files.builder import Malformed
from webhook.files.documents import documents
from webhook.files.items import Item
from webhook.files.text import read_text
from webhook.model.errors import UserError
from webhook.model.shape import value_at
from webhook.repository.contents import Contents, Resource
from webhook.repository.literal import TEMPLATES, literal_fields
from webhook.repository.origin import where_written
from webhook.repository.tree import Tree
from webhook.repository.unit import Output
from webhook.tools.revision import Entry, Revision


class InstallerFile(Struct, eq=False):
    """One configuration file of an installer, such as kubeadm or Talos, with its parsed documents."""

    path: PurePosixPath  # the same in both revisions
    resources: list[Resource]
    real: Path | None
    tree: Tree
    contents: Contents
    is_sample: bool = False
    opened: dict[str, "InstallerFile"] = {}  # the files that this one has opened, as patches or values

    @property
    def name(self) -> str:
        return self.resources[0].place("").file if self.resources else str(self.path)

    @property
    def documents(self) -> list[Any]:
        return [resource.item.data for resource in self.resources]

    @property
    def is_template(self) -> bool:
        return any(resource.is_template for resource in self.resources)

    def _from(self, text: str, name: str, real: Path | None) -> "InstallerFile | None":
        """Parse text as YAML, or else as a template's literal fields. Return None if neither works."""
        for is_template in (True,) if name.endswith(TEMPLATES) else (False, True):
            try:
                items = [
                    Item(document.value, document)
                    for document in documents(literal_fields(text) if is_template else text, name)
                ]
            except (Malformed, UserError):
                continue
            resources = [Resource(item, None, Output(name), is_template=is_template) for item in items if item.data]
            return InstallerFile(PurePosixPath(name), resources, real, self.tree, self.contents)
        return None

    def inline(self, text: str) -> "InstallerFile | None":
        return self._from(text, "", self.real)

    def read(self, name: str) -> "InstallerFile | None":
        """Open a file that this one names. Return None if it is missing, unreadable or outside the repository."""
        if name not in self.opened and self.real and "\0" not in name:
            real = Path(os.path.realpath(self.real.parent / name))
            is_inside = any(map(real.is_relative_to, self.tree.roots[:1]))
            if is_inside and os.path.isfile(real) and self.tree.real(real):  # noqa: PTH113 (it never raises)
                try:
                    file = self._from(read_text(str(real), name), self.tree.display_name(real), real)
                except UserError:
                    return None
                self.opened |= {name: file} if file else {}
        return self.opened.get(name)


def files_of(installer: Installer, revision: Revision, is_sample: Callable[[Entry], bool]) -> Iterator[InstallerFile]:
    """Yield the files that an installer recognises.

    If the installer describes other clusters, as Cluster API does, each object counts as a file of its own.
    """
    for entry in revision.entries:
        for contents in entry.contents:
            files: dict[object, InstallerFile] = {}
            for index, resource in enumerate(contents.installers):
                if not installer.recognises(PurePosixPath(resource.item.document.file), resource.item.data):
                    continue
                written = resource.written_in.path if resource.written_in else resource.output.path
                real = Path(os.path.realpath(written)) if written and os.path.isfile(written) else None  # noqa: PTH113
                path = PurePosixPath(revision.tree.key(real) if real else resource.output.name)
                file = InstallerFile(path, [], real, revision.tree, contents, is_sample(entry))
                files.setdefault(index if installer.is_remote else path, file).resources.append(resource)
            yield from files.values()


class Places:
    """Finds the file and line where a group of installer files declares something."""

    def __init__(self, files: list[InstallerFile]) -> None:
        every = [*files, *(other for file in files for other in file.opened.values())]
        self._parsed = [resource for file in every for resource in file.resources]
        self._texts: dict[str, str] = {}
        for resource in self._parsed:
            if resource.written_in:
                continue
            document, text = resource.item.document, self._texts.get(resource.item.document.file, "")
            gap = document.first_line - 1 - text.count("\n")  # the file's other documents, which may have secrets
            self._texts[document.file] = text + "\n" * gap + document.text if gap >= 0 else text

    def document(self, field: str, address: str = "") -> Resource:
        """Return the last document that has the field, preferring one where the field has this address.

        If none has the field, return the first document.
        """
        values: list[tuple[Resource, object]] = [
            (resource, value_at(resource.item.data, field)) for resource in self._parsed
        ]
        with_field = [(resource, value) for resource, value in values if value is not None]
        for resource, value in reversed(with_field):
            if address and address in str(value):
                return resource
        return with_field[-1][0] if with_field else self._parsed[0]

    def placed(self, origin: Origin, address: str = "") -> Origin:
        document = self.document(origin.field, address)
        near: Place = document.place(origin.field)
        if address and address not in str(value_at(document.item.data, origin.field)):
            near = where_written(address, origin.field, self._texts.items(), near)
        return origin._replace(place=near)
