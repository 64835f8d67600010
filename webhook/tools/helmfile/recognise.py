"""Tell which files are helmfiles. `helmfile -f` accepts any name, so the content counts as well as the path."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from webhook.files.discover import CHART
from webhook.repository.plain import rough_text
from webhook.repository.reading import Reading

_SUFFIXES = (".yaml", ".yml", ".yaml.gotmpl", ".yml.gotmpl")
_USUAL_NAME = re.compile(r"helmfile\.ya?ml(?:\.gotmpl)?")
_HAS_A_LIST = re.compile(r"^(?:releases|helmfiles|bases) *:(?:\s|#.*)*+(?:-|\[|\{\{)", re.MULTILINE)
_TOP_KEY = re.compile(r"^(\w[\w.-]*+) *:(?!\S)", re.MULTILINE)
_NAME = re.compile(r"[\s{,]name: +\S")
_CHART = re.compile(r"[\s{,]chart: +(?:[^\s{#]|\{\{)")  # in helmfile it is a string, never a mapping
_OF_OTHER_TOOLS = ("values", "helmwave")  # files whose names start like this may have the same keys
_HELMFILE_KEYS = {
    *("releases", "helmfiles", "bases", "repositories", "environments", "templates", "values", "hooks"),
    *("helmDefaults", "commonLabels", "kubeContext", "namespace", "missingFileHandler", "defaultInherit"),
    *("helmBinary", "kustomizeBinary", "lockFilePath", "apiVersions", "kubeVersion"),
}


def _is_named_helmfile(name: str, real: Path, reading: Reading) -> bool:
    """Return whether a file has "helmfile" in its path, and either the usual name or one of a helmfile's lists."""
    if not (real.is_file() and "helmfile" in reading.tree.key(real) + name):
        return False
    text = rough_text(real)
    return bool(_USUAL_NAME.fullmatch(name) or _HAS_A_LIST.search(text)) and "kind" not in _TOP_KEY.findall(text)


def _reads_as_helmfile(path: str) -> bool:
    """Return whether a file lists releases or helmfiles, and has only helmfile's keys at its top level.

    Other tools have a list of `releases` too. A pipe or a symbolic link is not opened.
    """
    if os.path.islink(path) or not os.path.isfile(path):  # noqa: PTH113, PTH114 (every YAML file comes here)
        return False
    text = rough_text(path)
    if not (("releases" in text or "helmfiles" in text) and _HAS_A_LIST.search(text)):
        return False
    keys = set(_TOP_KEY.findall(text))
    has_releases = "releases" in keys and bool(_NAME.search(text) and _CHART.search(text))
    return keys <= _HELMFILE_KEYS and (has_releases or "helmfiles" in keys)


def helmfiles_in(listing: Mapping[Path, Sequence[str]], reading: Reading) -> Iterator[tuple[Path, Path]]:
    """Yield each helmfile in a listing, with its real path."""
    charts = {folder for folder, names in listing.items() if CHART in names}
    for folder, names in listing.items():
        is_in_a_chart = bool(charts) and not charts.isdisjoint([folder, *folder.parents])
        for name in names:
            if not name.endswith(_SUFFIXES):
                continue
            path = f"{folder}/{name}"
            is_by_content = not (is_in_a_chart or name.startswith(_OF_OTHER_TOOLS)) and _reads_as_helmfile(path)
            real = reading.tree.real(Path(path)) if is_by_content or "helmfile" in path else None
            if real and (is_by_content or _is_named_helmfile(name, real, reading)):
                yield folder / name, real
