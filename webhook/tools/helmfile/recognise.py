"""Tell which files are helmfiles. `helmfile -f` accepts any name, so the content counts as well as the path."""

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
_NAME, _CHART = (re.compile(rf"(?<=[\s{{,]){key} *: +[^\s{{]|(?<=[\s{{,]){key} *: +\{{\{{") for key in ("name", "chart"))
_HELMFILE_KEYS = {
    *("releases", "helmfiles", "bases", "repositories", "environments", "templates", "values", "hooks"),
    *("helmDefaults", "commonLabels", "kubeContext", "namespace", "missingFileHandler", "defaultInherit"),
    *("helmBinary", "kustomizeBinary", "lockFilePath", "apiVersions", "kubeVersion"),
}


def _is_named_helmfile(name: str, text: str) -> bool:
    """Decide about a file that has "helmfile" in its path."""
    return bool(_USUAL_NAME.fullmatch(name) or _HAS_A_LIST.search(text)) and "kind" not in _TOP_KEY.findall(text)


def _reads_as_helmfile(text: str) -> bool:
    """Decide about any other file. Other tools have a list of `releases` too, so every key must be helmfile's."""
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
            real = reading.tree.real(folder / name) if name.endswith(_SUFFIXES) else None
            if not (real and real.is_file()):
                continue
            if "helmfile" in f"{folder}/{name}" and "helmfile" in reading.tree.key(real) + name:
                is_helmfile = _is_named_helmfile(name, rough_text(real))
            else:
                is_helmfile = not (is_in_a_chart or name.startswith(("values", "helmwave")))
                is_helmfile = is_helmfile and _reads_as_helmfile(rough_text(real))
            if is_helmfile:
                yield folder / name, real
