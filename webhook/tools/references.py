"""Look up what a delivery tool's object refers to: other objects, and a repository that may be this one."""

import os
import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from webhook.files.builder import Malformed
from webhook.files.discover import SUFFIXES
from webhook.files.documents import Document
from webhook.model.secrets import without_url_credentials
from webhook.repository.contents import Contents, Resource
from webhook.repository.envsubst import substitute
from webhook.repository.gaps import Cause, Fingerprint, Gap, fingerprint_of
from webhook.repository.plain import fingerprint_of_values, rough_text
from webhook.repository.reading import Reading
from webhook.repository.unit import Rendering, Unit, Values

_URL = re.compile(r"(?:(?!file:)\w+://[^/]+/|[\w.@-]+:(?!//))(.+?)(?:\.git)?/*")
DEFAULT_BRANCHES = ("", "HEAD", "main", "master")
ENCRYPTED = "ENC["  # how SOPS starts a value


class Lookup(NamedTuple):
    """One lookup of an object. It is kept so that it can be repeated once the clusters are known."""

    kind: str
    namespace: str
    name: str
    destination: str
    near: tuple[str, ...]  # the path components of the units from the entry down to the one that asks


class ExternalSource(Struct, frozen=True):
    """A source that is taken not to be in this checkout, with the reason."""

    why: str
    fingerprint: Fingerprint = ()  # that of the local folder with the same path, in case the source is here after all
    cause: Cause = "elsewhere"
    needs_render: bool = True

    def rendering(
        self, fingerprint: Fingerprint, values: Values | None = None, inputs: Iterable[Path] = ()
    ) -> Rendering:
        fingerprint = self.fingerprint + fingerprint + (fingerprint_of_values(values.layers) if values else ())
        return Rendering(
            (),
            frozenset(inputs),
            (Gap(self.cause, self.why, fingerprint, needs_render=self.needs_render),),
            (values,) if values else (),
        )


REMOTE_CHART = ExternalSource("its chart is remote", cause="remote-chart")


def _repository_name(url: str) -> str | None:
    """Return OWNER/NAME for a repository's URL, or None for a local folder.

    The host and the protocol are dropped, because one repository may have several.
    """
    match = _URL.fullmatch(url.strip())
    return "/".join(match[1].lower().split("/")[-2:]) if match else None


def _ancestry(unit: Unit) -> tuple[str, ...]:
    """Return the path components of each unit's name, from the entry down to this unit."""
    return tuple(reversed([part for ancestor in unit.lineage() for part in reversed(ancestor.name.split("/"))]))


class _Held(NamedTuple):
    """An object in the catalogue, with the unit's contents that it is in."""

    contents: Contents
    resource: Resource
    holder: object  # the entry that it is in, once that is known


class Catalogue:
    """A catalogue holds the ConfigMaps, Secrets and sources that have been read, by kind.

    They are parsed only when they are asked for.
    """

    def __init__(self) -> None:
        # Each object is filed under every prefix of its ancestry, so that a cluster finds its own without scanning
        # those of all the others.
        self._filed: dict[tuple[str, tuple[str, ...]], list[_Held]] = {}

    def add(self, read: Iterable[Contents], holder: object = None) -> None:
        for contents in read:
            ancestry = _ancestry(contents.unit) if contents.references else ()
            for resource in contents.references:
                kind, held = resource.item.document.evident_kind or "", _Held(contents, resource, holder)
                for length in range(len(ancestry) + 1):
                    self._filed.setdefault((kind, ancestry[:length]), []).append(held)

    def every(self, kind: str) -> list[_Held]:
        return self._filed.get((kind, ()), [])

    def around(self, kind: str, ancestry: tuple[str, ...]) -> Iterator[list[_Held]]:
        """Yield ever larger lists of objects: first those that share the longest prefix of an ancestry, and finally
        all.
        """
        size = 0
        for length in range(len(ancestry), -1, -1):
            circle = self._filed.get((kind, ancestry[:length]), [])
            if len(circle) > size:
                size = len(circle)
                yield circle


class References:
    """This looks up the objects and folders that one entry's links refer to.

    It keeps its answers, so that they can be checked against later ones.
    """

    def __init__(
        self,
        reading: Reading,
        catalogue: Catalogue,
        is_visible: Callable[[object], bool] | None = None,
        has_the_state: bool = True,
    ) -> None:
        """Prepare to look up objects in a catalogue.

        Without `is_visible`, the clusters are not known yet, and every object may be found.
        """
        self.reading, self._catalogue = reading, catalogue
        self._is_visible, self._has_the_state = is_visible, has_the_state
        self._answers: dict[Lookup, dict[str, Any] | None] = {}
        self._files: dict[Lookup, list[Path]] = {}
        self._all: dict[str, list[dict[str, Any]]] = {}
        self._having: dict[Lookup, list[tuple[dict[str, Any], Path | None]]] = {}
        self._used_the_state = False

    def unasked(self) -> "References":
        """Return a copy with the same scope, and without the recorded answers."""
        return References(self.reading, self._catalogue, self._is_visible, self._has_the_state)

    def learn(self, read: Iterable[Contents]) -> None:
        if self._is_visible is None:
            self._catalogue.add(read)

    @property
    def asked(self) -> bool:
        return bool(self._answers or self._all or self._having)

    def agrees_with(self, earlier: "References") -> bool:
        """Return whether each of the earlier lookups gives the same answer here, from the same files."""
        if earlier._used_the_state and not self._has_the_state:
            return False
        for question, answer in earlier._answers.items():
            if self._search(question) != answer or self._files.get(question) != earlier._files.get(question):
                return False
        if any(list(self._search_text(question)) != answer for question, answer in earlier._having.items()):
            return False
        return all(self.every(kind) == answer for kind, answer in earlier._all.items())

    def find(self, kind: str, namespace: str, name: str, near: Unit) -> dict[str, Any] | None:
        """Return an object, without its metadata, from the cluster that the unit `near` is applied to."""
        question = Lookup(kind, namespace, name, near.destination, _ancestry(near))
        if question not in self._answers:
            self._answers[question] = self._search(question)
        return self._answers[question]

    def having(self, kind: str, namespace: str, text: str, near: Unit) -> list[tuple[dict[str, Any], Path | None]]:
        """Return the objects that have some text, each with its file, in the cluster that `near` is applied to."""
        question = Lookup(kind, namespace, text, near.destination, ())
        if question not in self._having:
            self._having[question] = list(self._search_text(question))
        return self._having[question]

    def _search_text(self, question: Lookup) -> Iterator[tuple[dict[str, Any], Path | None]]:
        among = [
            held for held in self._catalogue.every(question.kind) if question.name in held.resource.item.document.text
        ]
        for _, held, data in self._fitting(question._replace(name=""), among):
            output = held.resource.output
            text = held.resource.item.document.text
            yield data, output.origin(text, data) if output.origin else Path(os.path.realpath(output.path))

    def files_of(self, kind: str, namespace: str, name: str, near: Unit) -> list[Path]:
        """Return the file in which an object that was looked up is written.

        For a generated object, return all the files that it may come from.
        """
        return self._files.get(Lookup(kind, namespace, name, near.destination, _ancestry(near)), [])

    def _search(self, question: Lookup) -> dict[str, Any] | None:
        """Find one object. If several fit, the one whose path and links are nearest to the asking unit's wins."""
        circles = self._catalogue.around(question.kind, question.near)
        fitting = next(filter(None, (list(self._fitting(question, circle)) for circle in circles)), None)
        if fitting is None:
            return None
        _, held, data = max(fitting, key=lambda candidate: candidate[0])
        output = held.resource.output
        file = output.origin("", data) if output.origin else Path(os.path.realpath(output.path))
        self._files[question] = [file] if file else sorted(held.contents.inputs)
        return {key: value for key, value in data.items() if key != "metadata"}

    def _fitting(self, question: Lookup, among: list[_Held]) -> Iterator[tuple[bool, _Held, dict[str, Any]]]:
        """Yield each object that may be the one asked for.

        The first item of each says whether its namespace matches exactly.
        """
        for held, data in self._named(question.name, among):
            unit = held.contents.unit
            namespace = held.resource.output.namespace or data["metadata"].get("namespace") or unit.namespace
            fits = namespace == question.namespace or not (namespace and question.namespace)
            if fits and unit.destination == question.destination:
                yield namespace == question.namespace, held, data

    def _named(self, name: str, among: list[_Held]) -> Iterable[tuple[_Held, dict[str, Any]]]:
        for held in among:
            document = held.resource.item.document
            if name not in document.text or (self._is_visible and not self._is_visible(held.holder)):
                continue
            if "${" in document.text and (variables := held.contents.unit.variables):
                document = Document(document.file, substitute(document.text, variables, self.reading), 1)
            with suppress(Malformed):
                match document.value:
                    case {"metadata": {"name": str(written)}} if name in ("", written):
                        yield held, document.value

    def every(self, kind: str) -> list[dict[str, Any]]:
        if kind not in self._all:
            self._all[kind] = [data for _, data in self._named("", self._catalogue.every(kind))]
        return self._all[kind]

    def _live_config_map(self, namespace: str, name: str, near: Unit) -> dict[str, str] | None:
        if not self._has_the_state or near.destination:
            return None
        data = self.reading.options.live_config_map(namespace, name)
        self._used_the_state |= data is not None
        return data

    def data(self, kind: str, namespace: str, name: str, near: Unit, usual_namespace: str) -> dict[str, str] | None:
        """Return the entries of a ConfigMap or a Secret in the repository, or else of a ConfigMap in the live state."""
        self.reading.referred.add(name)
        obj = self.find(kind, namespace, name, near)
        if obj is None:
            return self._live_config_map(namespace or usual_namespace, name, near) if kind == "ConfigMap" else None
        entries = {}
        for section in ("data", "stringData"):
            if not isinstance(obj.get(section), dict):
                continue
            for key, value in obj[section].items():
                entries[key] = "" if value is None else str(value)
                if kind == "Secret" and section == "data" and not entries[key].startswith(ENCRYPTED):
                    try:
                        entries[key] = b64decode(entries[key]).decode()
                    except ValueError:
                        entries[key] = ENCRYPTED + entries[key]
        return entries

    @property
    def _own_names(self) -> set[str]:
        return {name for url in self.reading.tree.remotes if (name := _repository_name(url))}

    def is_this_repository(self, url: str) -> bool | None:
        """Return whether a URL is this repository's, or None if the URL is not known or the checkout has no remote."""
        name = _repository_name(url) if "${" not in url else None
        return name in self._own_names if name and self._own_names else None

    def locate(self, url: str, branch: str, path: str) -> tuple[Path, Path] | ExternalSource:
        """Return the root and the folder of a source in this checkout, or the reason why it is not here."""
        tree = self.reading.tree
        ours, place = self.is_this_repository(url), tree.locate(path)
        if place is None and ours is not False:
            elsewhere = f", or it is in another repository, {url}" if url and not ours else ""
            why = f"this checkout has no folder {path}{elsewhere}"
            if elsewhere:
                return ExternalSource(why)
            return ExternalSource(
                f"{why}; add it or correct the path, or use --render if it is generated", needs_render=False
            )
        # Any repository has a root, so there the path says nothing about whether this is the right one.
        is_root = place is not None and place[0] == place[1]
        if ours is False:
            shown = without_url_credentials(url)
            why = f"it is in another repository, {shown}; if that is this one, add it as a git remote"
        elif is_root and branch not in (*DEFAULT_BRANCHES, tree.branch):
            why = f"it is the root of revision {branch}, which may not be this checkout; if it is, give . as the PATH"
        else:
            assert place is not None
            return place
        # This checkout may be a fork, or a change for that branch. So a change in the local folder must be reported.
        if (
            place is None
            or not self.reading.options.has_base
            or tree.is_in_paths(place[1])
            or (is_root and ours is False)
        ):
            return ExternalSource(why, needs_render=False)
        files = [file for file in tree.files_below(place[1]) if file.suffix in SUFFIXES]
        fingerprint = tuple(part for file in files for part in fingerprint_of([rough_text(file)]))
        return ExternalSource(why, fingerprint, needs_render=False)
