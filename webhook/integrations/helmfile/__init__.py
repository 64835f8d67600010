"""The releases of a helmfile, as far as their values are literal."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from webhook.engine.declarer import File, Installer, Release, documents_in
from webhook.engine.feature import Feature
from webhook.engine.settings import Settings
from webhook.model.shape import nested


def _recognises(path: PurePosixPath, data: Any) -> bool:
    return "helmfile" in str(path) and bool(Settings(data).each("releases"))


def _set(entry: Settings) -> Any:
    value = entry.get("values") or entry.get("value")
    if isinstance(value, str) and value.startswith("{") and not value.startswith("{{"):
        value = value.strip("{}").split(",")
    steps = re.sub(r"\[0\]$", "", entry.text("name")).split(".")
    return nested(steps, value)


def _release(file: File, release: Settings, inherits: bool) -> Release:
    layers: list[Any] = []
    is_whole = not (inherits or file.is_template or release.get("secrets") or release.get("inherit"))
    for entry in release.each("values"):
        named = None if isinstance(entry.data, dict) else file.read(entry.text(""))
        layers += named.documents if named else [entry.data]
        is_whole = is_whole and (isinstance(entry.data, dict) or bool(named and not named.is_template))
    layers += map(_set, release.each("set"))
    name = release.text("chart").rpartition("/")[2].partition(":")[0]
    return Release(name, layers, is_whole, release.text("namespace"))


def _read(files: Sequence[File]) -> Iterator[Release]:
    """A `condition` rests on an environment, and which that is, is not known."""
    for file in files:
        for helmfile in documents_in([file]):
            for release in helmfile.each("releases"):
                if release.is_on("installed", True) and not release.get("condition"):
                    yield _release(file, release, bool(helmfile.get("defaultInherit")))


FEATURE = Feature(installers=[Installer("helmfile", _recognises, _read, is_add_on=True)])
