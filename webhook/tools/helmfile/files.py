"""Find and parse the files that a helmfile names. Only those in the checkout are ever opened."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from webhook.files.builder import Malformed, OverLimit
from webhook.files.documents import Document, shared_documents
from webhook.files.text import NotText, read_text
from webhook.model.errors import OverBudget, UserError
from webhook.repository.gaps import addresses_in
from webhook.repository.globs import files_matching, has_wildcard
from webhook.repository.plain import rough_text
from webhook.repository.reading import Reading
from webhook.tools.helmfile.computed import TOKEN, Computed, is_computed
from webhook.tools.helmfile.expressions import Scope
from webhook.tools.helmfile.template import Filled, fill

_LONE_TOKEN = re.compile(rf"(?m)^[ \t]*+(?:{TOKEN.pattern}[ \t]*+)++$")
_COST_OF_A_FILE = 1024  # the bytes charged to the budget for each file, so that very many small files are refused too


class Parsed(NamedTuple):
    """A parsed YAML mapping, with what is needed to find the line of each of its fields."""

    data: dict[str, Any]
    file: Path
    document: Document
    filled: Filled | None = None  # None if the file is not a template
    first_line: int = 1
    unplaced: str = ""  # the tokens that stand for whole lines, whose keys are not known

    def line(self, field: str) -> int:
        line = self.document.line(field) - self.document.first_line
        return self.first_line + (self.filled.lines[min(line, len(self.filled.lines) - 1)] if self.filled else line)


class Files:
    """This opens the files of one helmfile, and records in `named` every file that the helmfile refers to."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.computed = reading, Computed(reading)
        self.named: set[Path] = set()

    def matching(self, folder: Path, name: str) -> list[Path] | None:
        """Return the files that a name or a glob matches in a folder, or None if the name is computed or is a URL."""
        self.computed.spend(_COST_OF_A_FILE)
        if is_computed(name) or "://" in name or "::" in name or "\0" in name:
            return None
        files: list[Path] = []
        with suppress(OSError):  # a name that no file can have
            if has_wildcard(name) and not name.startswith("/"):
                files = sorted(files_matching(folder, name.removeprefix("./"), self.reading.tree))
            elif (real := self.reading.tree.real(folder / name)) and real.is_file():
                files = [real]
        files = [file for file in files if not self.reading.excludes(file, folder)]
        self.named.update(files)
        return files

    def parts(self, file: Path) -> tuple[Document, ...]:
        name = self.reading.tree.display_name(file)
        text = read_text(str(file), name)
        self.computed.spend(len(text) + _COST_OF_A_FILE)
        return shared_documents(text, name)

    def parse(self, file: Path, part: Document, scope: Scope | None) -> Parsed:
        """Parse one part of a file, as a template if there is a scope. Raises UserError if it is broken."""
        try:
            filled = fill(part.text, scope, self.computed) if scope else None
        except Malformed as error:
            raise part.error(error) from None
        document = Document(part.file, filled.text, 1) if filled else part
        unplaced = ""
        try:
            try:
                data = document.value
            except OverLimit:
                raise
            except Malformed:
                if not (filled and is_computed(filled.text)):
                    raise
                unplaced = " ".join(_LONE_TOKEN.findall(filled.text))
                document = Document(part.file, _LONE_TOKEN.sub("", filled.text), 1)
                data = document.value
            if not isinstance(data, dict | None):
                raise Malformed(0, "expected a mapping")
        except Malformed as error:
            if filled and is_computed(filled.text) and not isinstance(error, OverLimit):
                return Parsed({}, file, document, filled, part.first_line, self.computed.token(filled.text))
            line = filled.lines[min(error.line, len(filled.lines) - 1)] if filled else error.line
            raise UserError(f"{part.file}:{part.first_line + line}: {error}") from None
        return Parsed(self.computed.without_secrets(data or {}), file, document, filled, part.first_line, unplaced)

    def values(self, file: Path, scope: Scope) -> list[Parsed]:
        """Parse a values file.

        A file that cannot be parsed counts as computed, since git-crypt may have encrypted it, for example. UserError
        is raised only if the broken file is text, has an address and is not a template.
        """
        is_template = file.suffix == ".gotmpl"
        try:
            return [self.parse(file, part, scope if is_template else None) for part in self.parts(file)]
        except OverBudget:
            raise
        except UserError as error:
            text = rough_text(file)
            if addresses_in(text) and not (isinstance(error, NotText) or "{{" in text):
                raise
            return [Parsed({}, file, Document("", "", 1), unplaced=self.computed.token(text))]
