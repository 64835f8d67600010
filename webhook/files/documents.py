"""A file as documents, each parsed only as far as someone asks."""

import json
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from webhook.files.builder import MAX_DEPTH, Builder, Duplicate, Malformed, OverLimit, too_deep
from webhook.model.errors import UserError

_SEPARATOR = re.compile(r"\n(?=---(?:\s|$))")
_KIND = re.compile(r"\nkind: +[\"']?(\w+)[\"']? *(?:#.*)?(?=\n|$)")
_ALIAS = re.compile(r"\*(?<![^\s\[,]\*)[\w-]")
_DIRECTIVES = re.compile(r"(?:\s*+[%#].*+)*+\s*+")
_ESCAPE = re.compile(
    r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE
)  # the group is half a surrogate pair
_ITEM = re.compile(r"(?:items\[[0-9]+\]\.)+")
_SPACE = re.compile(r"\s*")
_LAST_STEP = re.compile(r"\.[^.\[\]]*$|\[[^\[\]]*\]$|^[^.\[]*$")


class Document:
    def __init__(self, file: str, text: str, first_line: int) -> None:
        self.file, self.text, self.first_line = file, text, first_line
        self._has_duplicates = False

    @cached_property
    def value(self) -> Any:
        """Raises Malformed."""
        builder = Builder(self.text)
        value = builder.build()
        self._has_duplicates = bool(builder.duplicates)
        return value

    @property
    def evident_kind(self) -> str | None:
        """The kind, if it can be seen without parsing."""
        kinds = _KIND.findall("\n" + self.text)
        return str(kinds[0]) if len(kinds) == 1 else None

    def check_limits(self) -> None:
        """Raises Malformed. Builds the value only if the limits might be at stake."""
        text = self.text
        if text.count("[") + text.count("{") + text.count("- -") > MAX_DEPTH or _ALIAS.search(text):
            _ = self.value

    @cached_property
    def _located(self) -> Builder:
        builder = Builder(self.text, with_lines=True)
        try:
            builder.build()
        except Malformed:  # JSON that is not YAML, or a template: the lines so far still stand
            builder.lines.setdefault("", 0)
        return builder

    def line(self, field: str = "") -> int:
        """The line of a field's value or, if it is not written, of the nearest thing around it."""
        lines = self._located.lines
        while field and field not in lines:
            field, shortened = _LAST_STEP.subn("", field, 1)
            field = field if shortened else ""
        return self.first_line + lines.get(field, 0)

    @cached_property
    def duplicates(self) -> list[Duplicate]:
        found = self._located.duplicates if self._has_duplicates else []
        return [Duplicate(field, self.first_line + a, self.first_line + b) for field, a, b in found]

    @cached_property
    def _duplicates_by_item(self) -> dict[str, list[Duplicate]]:
        found: dict[str, list[Duplicate]] = {}
        for duplicate in self.duplicates:
            match = _ITEM.match(duplicate.field)
            path = match[0] if match else ""
            found.setdefault(path.rstrip("."), []).append(duplicate._replace(field=duplicate.field.removeprefix(path)))
        return found

    def duplicates_in(self, item: str) -> list[Duplicate]:
        """Those in one item of a List, or else in the document."""
        return self._duplicates_by_item.get(item, []) if self._has_duplicates else []

    def error(self, malformed: Malformed) -> UserError:
        return UserError(f"{self.file}:{self.first_line + malformed.line}: {malformed}")


def documents(text: str, file: str) -> Iterator[Document]:
    """Like kubectl, it splits at `---` first, and takes a file that starts with `{` for JSON if it can."""
    if text[_skip_space(text, 0) :][:1] == "{" and (parsed := _json_documents(text, file)):
        yield from parsed
        return
    line, start = 1, 0
    for end in [*(match.end() for match in _SEPARATOR.finditer(text)), len(text)]:
        part = text[start:end]
        if not _DIRECTIVES.fullmatch(part):
            yield Document(file, part, line)
        line, start = line + part.count("\n"), end


@lru_cache(maxsize=2048)
def shared_documents(text: str, file: str) -> tuple[Document, ...]:
    """For text that comes again, as most does in two revisions. It is parsed once, so no value may be changed."""
    return tuple(documents(text, file))


def _skip_space(text: str, start: int) -> int:
    match = _SPACE.match(text, start)
    return match.end() if match else start


def _json_documents(text: str, file: str) -> list[Document] | None:
    """Several values may follow one another, as `jq` writes them."""
    duplicated = False

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal duplicated
        value = dict(pairs)
        duplicated |= len(value) < len(pairs)
        return value

    text = _ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)  # as Go reads it
    decoder = json.JSONDecoder(object_pairs_hook=mapping)
    found: list[Document] = []
    line, previous, start = 1, 0, _skip_space(text, 0)
    while start < len(text):
        line += text.count("\n", previous, start)
        try:
            value, end = decoder.raw_decode(text, start)
            _check_json(value, 1)
        except (RecursionError, OverLimit):
            raise UserError(f"{file}:{line}: {too_deep(0)}") from None
        except ValueError:
            return None
        document = Document(file, text[start:end], line)
        document.value, document._has_duplicates = value, duplicated
        found.append(document)
        previous, start, duplicated = start, _skip_space(text, end), False
    return found


def _check_json(container: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise too_deep(0)
    if not isinstance(container, dict | list):
        return
    for item in container.values() if isinstance(container, dict) else container:
        if type(item) is dict or type(item) is list:
            _check_json(item, depth + 1)
