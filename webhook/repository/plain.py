"""Read plain files and Helm values, which need no program to render them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

from webhook.files.builder import Malformed
from webhook.files.documents import documents, shared_documents
from webhook.files.text import read_bytes, read_text
from webhook.model.errors import UserError
from webhook.model.shape import nested
from webhook.repository.gaps import Fingerprint, beyond_literal_pins, computed_pins, fingerprint_of, searchable
from webhook.repository.reading import Reading
from webhook.repository.unit import Output


def file_output(path: Path, reading: Reading, namespace: str = "", unrendered: bool = False) -> Output:
    name = reading.tree.display_name(path)
    return Output(name, path=str(path), namespace=namespace, unrendered=unrendered)


def rough_text(path: Path | str) -> str:
    """Return a file's text for searching, or "" if it cannot be read.

    Errors are ignored here. The code that parses the file reports them.
    """
    with suppress(UserError):
        return read_bytes(str(path)).replace(b"\0", b"").decode(errors="replace")
    return ""


def yaml_documents(text: str) -> list[Any]:
    """Parse the documents of a file that a tool will read too.

    Return none if it is broken, since the tool will say why.
    """
    with suppress(Malformed, UserError):
        return [document.value for document in documents(text, "")]
    return []


def mappings_in(text: str) -> list[dict[str, Any]]:
    return [value for value in yaml_documents(text) if isinstance(value, dict)]


def yaml_in(text: str) -> Any:
    """Parse the first YAML document in a string. Return None if it is broken."""
    with suppress(Malformed, UserError):
        return next((document.value for document in documents(text, "")), None)
    return None


def settings_in(path: Path) -> dict[str, Any] | None:
    """Parse a file that holds one mapping.

    Return None if it is missing or broken. The mapping is cached, so the caller must not change it.
    """
    with suppress(Malformed, UserError):
        parsed = shared_documents(read_text(str(path), ""), "")
        values = [value for document in parsed if (value := document.value)] or [{}]
        return values[0] if isinstance(values[0], dict) else None
    return None


def merged(under: Any, over: Any) -> Any:
    """Merge `over` into `under`. Mappings are merged to any depth, and any other value is replaced."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: merged(under.get(key), value) for key, value in over.items()}


def merged_values(layers: Iterable[str]) -> dict[str, Any]:
    """Merge the texts of values files and `--set` flags in order, so that a later one wins."""
    values: dict[str, Any] = {}
    for text in layers:
        mappings = mappings_in(text)
        if text.startswith("--set"):
            name, _, value = text.partition("=")[2].partition("=")
            steps = [step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", name.removesuffix("[0]"))]
            is_list = value.startswith("{") and not value.startswith("{{")
            mappings = [nested(steps, value.strip("{}").split(",") if is_list else value.replace("\\,", ","))]
        values = reduce(merged, mappings, values)
    return values


def fingerprint_of_values(layers: Sequence[str]) -> Fingerprint:
    """Return the fingerprint of a chart's values.

    Literal pins are judged directly, so they are left out, unless they are in a layer that is not valid YAML.
    """
    return _fingerprint_of_layers(tuple(layers))


@lru_cache(maxsize=1024)  # most releases have the same values in both revisions
def _fingerprint_of_layers(layers: tuple[str, ...]) -> Fingerprint:
    unparsed = [text for text in layers if not (text.startswith("--") or mappings_in(text))]
    text = searchable(merged_values(layers))
    computed = computed_pins(text) if "{{" in text or "<path:" in text else ()
    return beyond_literal_pins(fingerprint_of([text])) + computed + fingerprint_of(unparsed)
