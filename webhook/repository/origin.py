"""Trace a rendered object, or an address in it, back to the file and the line where it is written."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from webhook.engine.claim import Place
from webhook.files.builder import Malformed
from webhook.files.documents import shared_documents
from webhook.files.items import Item, items
from webhook.model.errors import UserError
from webhook.model.shape import steps_of, value_at, without_nulls
from webhook.repository.tree import Tree

ANNOTATION = "config.kubernetes.io/origin"  # where kustomize notes the file that an object comes from
_COMMENT = re.compile(r"(?:^|\s)#")
_LINES_FROM_KEY = 3  # a value is looked for within this many lines of its key
_LINES_FROM_TOP = 400  # the parent keys of a value are looked for within this many lines above it
_MOST_RANKED = 20  # of the lines of one file that have the same address
_KEY = re.compile(r"""[\s-]*("[^"]*"|'[^']*'|[\w./$-]+) *:(?:\s|$)""")


def as_applied(written: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of an object without nulls, and without the metadata that kustomize and SOPS add."""
    data: dict[str, Any] = without_nulls(written)
    data.pop("sops", None)
    if isinstance(annotations := value_at(data, "metadata.annotations"), dict):
        annotations.pop(ANNOTATION, None)
    return data


class WrittenIn(Struct, frozen=True):
    """The file that a rendered object was written in."""

    path: Path | None  # None if it was generated, or is in another repository
    name: str
    tree: Tree

    def place(self, rendered: Item, field: str) -> Place:
        """Return the file and the line where a field of the rendered object is written."""
        if self.path is None:
            return Place(self.name, 1)
        text = ""
        with suppress(Malformed, UserError):
            text = self.tree.read_text(str(self.path), self.name)
            if written := _namesake(rendered.data, text, self.name):
                value = value_at(written.data, field)
                if field.startswith("metadata.name") or value == value_at(rendered.data, field) or "${" in str(value):
                    return Place(self.name, written.line(field))
                if "{{" not in text:
                    return Place(rendered.document.file, 1)  # a patch changed the value
        # The file is a template, so use the first line that has the field's key.
        key = re.search(rf"^\s*{re.escape(field.rpartition('.')[2].partition('[')[0])}:", text, re.MULTILINE)
        return Place(self.name, 1 + (text.count("\n", 0, key.end()) if key else 0))


@lru_cache(maxsize=16)
def _by_name(kind: str, text: str, file: str) -> dict[str, Item]:
    objects = [item for document in shared_documents(text, file) for item in items(Item(document.value, document))]
    objects = [item for item in objects if isinstance(item.data, dict) and item.data.get("kind") == kind]
    return {str(value_at(item.data, "metadata.name")): item for item in objects}


def _namesake(rendered: dict[str, Any], text: str, file: str) -> Item | None:
    """Find a rendered object in the text of its source file.

    Rendering may have added a prefix or suffix to its name.
    """
    named, own = _by_name(str(rendered["kind"]), text, file), str(value_at(rendered, "metadata.name"))
    fitting = [own] if own in named else [name for name in named if name in own or len(named) == 1]
    return named[max(fitting, key=len)] if fitting else None


@lru_cache(maxsize=16)
def _lines(text: str) -> list[str]:
    return text.split("\n")


@lru_cache(maxsize=64)  # many objects of a file may share an address
def lines_with(address: str, text: str) -> list[int]:
    """Return the numbers, from 1, of the lines that have exactly this address outside a comment."""
    text, ip = text.lower() if ":" in address else text, re.escape(address)
    if address not in text:
        return []
    # A pattern that starts with the address itself is found many times faster, and a file may have thousands of pins.
    matches = re.finditer(rf"{ip}(?<![\w.]{ip})(?!\w|\.[0-9]|:[0-9a-f]*:)", text)
    numbers, line, done = list[int](), 1, 0
    for start in (match.start() for match in matches):
        line, done = line + text.count("\n", done, start), start
        if line not in numbers[-1:] and not _COMMENT.search(text[text.rfind("\n", 0, start) + 1 : start]):
            numbers.append(line)
    return numbers


@lru_cache(maxsize=256)
def _variables_beside(key: str, text: str) -> frozenset[str]:
    """Return the names of the variables that the text uses in the value of a key."""
    uses = re.findall(rf"{key}\W+(\$\{{.*)", text) if "${" in text else ()
    return frozenset(name for use in uses for name in re.findall(r"\$\{(\w+)", use))


def keys_above(lines: list[str], number: int) -> list[str]:
    """Return the key of a line of YAML and then its parent keys, innermost first, judging by indentation."""
    keys, depth = [], len(lines[number - 1]) + 1
    for line in reversed(lines[max(number - _LINES_FROM_TOP, 0) : number]):
        if (key := _KEY.match(line)) and (indent := key.start(1)) < depth:
            keys.append(key[1].strip("\"'"))
            depth = indent
        if depth == 0:
            break
    return keys


def _candidates(address: str, text: str, file: str, near: Place) -> list[int]:
    """Return the numbers of up to `_MOST_RANKED` lines of a file that have an address.

    If there are more, those around `near` are chosen in its own file, and the first ones in any other file.
    """
    numbers = lines_with(address, text)
    start = max(bisect_left(numbers, near.line) - _MOST_RANKED // 2, 0) if file == near.file else 0
    return numbers[start : start + _MOST_RANKED] if len(numbers) > _MOST_RANKED else numbers


def where_written(
    address: str, field: str, files: Iterable[tuple[str, str]], near: Place, of_others: Container[str] = ()
) -> Place:
    """Return the line that gives a field this address, or `near` if none does. `files` are pairs of name and text.

    If several lines have the address, these are preferred, in order: a line beside the field's key in `near`'s file;
    one that sets a variable which that file uses for the key; one outside the files `of_others`, which define other
    objects; one beside the key in any file; and one that sets a variable which any file uses for the key. Among equals,
    the line wins that is nested under most of the keys in the field's path.
    """
    steps = [step for step in steps_of(field) if not step.isdecimal()]
    key, texts = re.escape(steps[-1] if steps else ""), dict(files)

    def variables_in(*texts: str) -> str:
        return "|".join({rf"\b{name}\b" for text in texts for name in _variables_beside(key, text)}) or "(?!)"

    places = [Place(file, number) for file, text in texts.items() for number in _candidates(address, text, file, near)]
    if len(places) < 2:
        return places[0] if places else near
    own, others = variables_in(texts.get(near.file, "")), variables_in(*texts.values())

    def rank(place: Place) -> tuple[object, ...]:
        lines = _lines(texts[place.file])
        before = lines[max(place.line - _LINES_FROM_KEY, 0) : place.line]
        line, beside_key = before[-1], re.search(key, "\n".join(before).replace("~1", "/"))
        signs = (
            beside_key and place.file == near.file,
            re.search(own, line),
            place.file not in of_others,
            beside_key,
            re.search(others, line),
        )
        shared_keys = len(set(steps).intersection(keys_above(lines, place.line)))
        return [not sign for sign in signs], -shared_keys, place.file == near.file and place.line < near.line

    return min(places, key=rank)
